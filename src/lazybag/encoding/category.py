"""A category is its code, or -1 if it is rare."""

import re
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from lazybag.encoding.column import ColumnEncoder, Graph
from lazybag.encoding.scaling import Feature, Part, Scaling
from lazybag.tables.frames import Raw, as_text
from lazybag.tables.infer import IDENTIFIES
from lazybag.tables.reader import Reader
from lazybag.tables.schema import RARE, Column
from lazybag.tables.words import GAP_WORDS, tidy


class Category(ColumnEncoder):
    def is_identifier(self, sources: list[np.ndarray]) -> bool:
        return self.note == IDENTIFIES

    def is_constant(self, sources: list[np.ndarray], scaling: Scaling) -> bool:
        return bool(sources[0].min() == sources[0].max())

    def fit_features(self, at: int, sources: list[np.ndarray], scaling: Scaling) -> list[Feature]:
        return [Feature(at, "code", self.n_categories)] if self.n_categories else []

    @property
    def parts(self) -> dict[str, Part]:
        return {"code": Part(self.n_categories, scaled=False)}

    def sources(self, raw: Raw, reader: Reader) -> list[np.ndarray]:
        return [as_text(raw).map(self.code)]

    @property
    def inputs(self) -> dict[str, type]:
        return {"": str}

    def node(self, graph: Graph, inputs: Sequence[str], part: str) -> str:
        return code_node(graph, self, inputs[0])


def code_node(graph: Graph, column: Column, strings: str, other: int = RARE) -> str:
    """The graph knows each spelling seen in training, and its plainest variations. Any other gets the code `other`."""
    words = {*column.codes, *map(tidy, column.codes), *GAP_WORDS}
    words |= {word[:-1] for word in words if re.fullmatch(r"-?\d+\.\d{3}0", word)}  # as `spell_exactly` lengthened them
    words |= {normalize("NFD", word) for word in words}
    spellings = sorted({form for word in words for form in (word, word.lower(), word.upper(), word.capitalize())})
    codes = graph(
        "LabelEncoder",
        strings,
        domain="ai.onnx.ml",
        keys_strings=spellings,
        values_int64s=[max(column.code(spelling), other) for spelling in spellings],
        default_int64=other,
    )
    return graph.double(codes)
