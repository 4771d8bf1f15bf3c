"""A category is its code, or -1 if it is rare. A large one may have scores too: see `lazybag.encoding.combinations`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from lazybag.encoding.column import ColumnEncoder, Graph
from lazybag.encoding.lookup import MOST_SCORES, SCORE, recode, score_parts
from lazybag.encoding.scaling import Feature, Part, Scaling, scaled_feature
from lazybag.tables.frames import Raw, as_text
from lazybag.tables.infer import IDENTIFIES, Inspector
from lazybag.tables.new_rows import Reader
from lazybag.tables.schema import RARE, Column
from lazybag.tables.words import GAP_WORDS, tidy
from lazybag.utils.checks import fits, require


@dataclass(frozen=True)
class Category(ColumnEncoder):
    n_coded: int = 0  # if it has scores, so many of its levels are the nets' codes. To them the others are rare.
    n_scores: int = 0

    @property
    def n_categories(self) -> int:
        return self.n_coded or super().n_categories

    def coded(self, levels: np.ndarray) -> np.ndarray:
        return np.where(levels < self.n_coded, levels, RARE)

    def is_identifier(self, sources: list[np.ndarray]) -> bool:
        return self.note == IDENTIFIES

    def identifies(self, inspector: Inspector, at: int) -> bool:
        return inspector.read(at, "category")[0].note == IDENTIFIES

    def is_constant(self, sources: list[np.ndarray], scaling: Scaling) -> bool:
        return bool(sources[0].min() == sources[0].max())

    def fit_features(self, at: int, sources: list[np.ndarray], scaling: Scaling) -> list[Feature]:
        scores = {name: part for name, part in self.parts.items() if name.startswith(SCORE)}
        features = [Feature(at, "code", self.n_categories)] if self.n_categories else []
        return features + [scaled_feature(at, name, sources[part.source], scaling) for name, part in scores.items()]

    @property
    def parts(self) -> dict[str, Part]:
        return {"code": Part(self.n_categories, scaled=False)} | score_parts("levels", self.n_scores, 1)

    def sources(self, raw: Raw, reader: Reader) -> list[np.ndarray]:
        """Its levels stand in for its scores, which the encoder works out from those of several columns."""
        levels = as_text(raw).map(self.code)
        return [self.coded(levels), *[levels] * self.n_scores] if self.n_scores else [levels]

    @property
    def inputs(self) -> dict[str, type]:
        return {"": str}

    def node(self, graph: Graph, inputs: Sequence[str], part: str) -> str:
        levels = graph.once(self.levels_node, inputs[0])
        return (
            graph("Where", graph("Less", levels, float(self.n_coded)), levels, float(RARE)) if self.n_coded else levels
        )

    def levels_node(self, graph: Graph, strings: str) -> str:
        return code_node(graph, self, strings)

    def check(self) -> None:
        super().check()
        require(fits(vars(self), {"n_coded": int, "n_scores": int}), "categories")
        require(0 <= self.n_coded <= len(self.codes) and 0 <= self.n_scores <= MOST_SCORES, "categories")
        require(self.n_coded or not self.n_scores, "categories")


def code_node(graph: Graph, column: Column, strings: str, other: int = RARE) -> str:
    """The graph knows each spelling seen in training, and its plainest variations. Any other gets the code `other`."""
    words = {*column.codes, *map(tidy, column.codes), *GAP_WORDS, "NaN", " "}
    words |= {word[:-1] for word in words if re.fullmatch(r"-?\d+\.\d{3}0", word)}  # as `spell_exactly` lengthened them
    words |= {normalize("NFD", word) for word in words}
    spellings = sorted({form for word in words for form in (word, word.lower(), word.upper(), word.capitalize())})
    codes = [max(column.code(spelling), other) for spelling in spellings]
    return graph.double(recode(graph, strings, spellings, codes, other))
