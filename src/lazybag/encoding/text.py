"""Text is the scores of its tokens, and its number of words. Values that recur have codes too, as in a category."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from lazybag.encoding.category import Category, code_node
from lazybag.encoding.column import Graph
from lazybag.encoding.lookup import NO_KEYS, NO_WEIGHTS, Lookup, add_up, pick_score, score_parts
from lazybag.encoding.scaling import Feature, Part, Scaling, scaled_feature
from lazybag.encoding.tokens import Tokens, tokenise
from lazybag.encoding.tokens_graph import token_nodes
from lazybag.tables.frames import Raw, as_text
from lazybag.tables.infer import IDENTIFIES, Inspector
from lazybag.tables.new_rows import Reader
from lazybag.tables.schema import RARE, Column
from lazybag.utils.checks import require
from lazybag.utils.threads import blocks

TOGETHER = 4_096  # cells


@dataclass(frozen=True)
class Text(Category):
    keys: np.ndarray = field(default_factory=NO_KEYS.copy)
    weights: np.ndarray = field(default_factory=NO_WEIGHTS.copy)
    letters: np.ndarray = field(default_factory=NO_KEYS.copy)  # the code points in its tokens, which a graph needs

    @classmethod
    def fit(cls, inspector: Inspector, at: int, chosen: str) -> tuple[Self, list[np.ndarray]]:
        """Its weights need the labels, so `lazybag.bagging.scores` adds them."""
        category, (codes,) = Category.fit(inspector, at, "category")
        column, text = cls.of(category), as_text(inspector.table.column(at))
        return column, [codes, column.measure(tokenise(text.spellings))[0, text.codes]]

    @classmethod
    def of(cls, column: Column) -> Self:
        if isinstance(column, Category) and column.note != IDENTIFIES:
            return cls(**replace(column, type="text", note="").describe())
        return cls(column.name, "text", gaps=column.gaps)

    def with_weights(self, lookup: Lookup, letters: np.ndarray) -> Self:
        return replace(self, keys=lookup.keys, weights=lookup.weights, letters=letters)

    def fit_features(self, at: int, sources: list[np.ndarray], scaling: Scaling) -> list[Feature]:
        sizes = sources[1 + self.n_scores]
        present = sizes[sizes == sizes]
        features = [scaled_feature(at, "value", present if len(present) else np.zeros(1), scaling)]
        return (
            features + [Feature(at, "gap")] * (len(present) < len(sizes)) + super().fit_features(at, sources, scaling)
        )

    @property
    def parts(self) -> dict[str, Part]:
        first = 1 + self.n_scores
        own = {"value": Part(source=first), "gap": Part(0, first, np.isnan, scaled=False)}
        return super().parts | own | score_parts("words", self.weights.shape[1], first + 1)

    def sources(self, raw: Raw, reader: Reader) -> list[np.ndarray]:
        text = as_text(raw)
        parts = [self.measure(tokenise(text.spellings[own])) for own in blocks(len(text.spellings), TOGETHER)]
        codes = super().sources(text, reader) if self.codes else [np.full(len(text.codes), RARE)]
        return [*codes, *np.hstack(parts)[:, text.codes]]

    def measure(self, tokens: Tokens) -> np.ndarray:
        """(1 + scores, cells): the number of words, NaN if there is none, and then the scores."""
        sizes, lookup = np.where(tokens.sizes, tokens.sizes, np.nan), Lookup(self.keys, self.weights)
        if not len(self.keys):
            return sizes[None]
        of_words = lookup.sums(*tokens.parts(), len(tokens.letters))
        totals = add_up(tokens.cells, of_words[:, tokens.words], len(sizes)) + lookup.sums(*tokens.pairs(), len(sizes))
        return np.vstack([sizes, totals / np.sqrt(tokens.sizes + 1)])

    def node(self, graph: Graph, inputs: Sequence[str], part: str) -> str:
        if part == "code":
            return super().node(graph, inputs, part)
        sizes, scores = graph.once(self._nodes, inputs[0])
        if part in ("value", "gap"):
            empty = graph("Equal", sizes, 0.0)
            return graph.double(empty) if part == "gap" else graph("Where", empty, np.nan, sizes)
        return pick_score(graph, scores, part)

    def _nodes(self, graph: Graph, strings: str) -> tuple[str, str]:
        filled = graph("Neg", code_node(graph, Column("", "category", codes={"": 0}), strings))
        sizes, totals = token_nodes(graph, strings, Lookup(self.keys, self.weights), self.letters)
        return graph("Mul", sizes, filled), graph(
            "Mul", graph("Div", totals, graph("Sqrt", graph("Add", sizes, 1.0))), filled
        )

    def check(self) -> None:
        super().check()
        Lookup(self.keys, self.weights).check()
        require(self.letters.dtype == np.int64 and self.letters.ndim == 1, "tokens")
        require(((self.letters > 0) & (self.letters <= sys.maxunicode)).all(), "tokens")
