"""A number is its scaled value, and a flag for gaps if training had any. Words that recur among numbers get codes."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from lazybag.encoding.category import code_node
from lazybag.encoding.column import ColumnEncoder, Graph
from lazybag.encoding.scaling import Feature, Part, Scaling, scaled_feature
from lazybag.tables.frames import Raw
from lazybag.tables.infer import Inspector, is_key
from lazybag.tables.new_rows import Reader
from lazybag.tables.notations import NUMBER

PARTS = {"value": Part(), "gap": Part(derive=np.isnan, scaled=False)}


class Number(ColumnEncoder):
    styles: ClassVar[Sequence[str]] = ("point", "comma")
    found_styles: ClassVar[Sequence[str]] = ("hours", "minutes")

    def is_identifier(self, sources: list[np.ndarray]) -> bool:
        values = self._present(sources)
        return self.notation is NUMBER and 2 * len(values) > len(sources[0]) and is_key(self.name, values)

    def identifies(self, inspector: Inspector, at: int) -> bool:
        if self.notation is not NUMBER:  # a date or a time is never one, and is slow to read
            return False
        values = self.typed_values(raw := inspector.table.column(at))
        return self.is_identifier([self.cells(raw).values if values is None else values])

    def _present(self, sources: list[np.ndarray]) -> np.ndarray:
        return sources[0][~np.isnan(sources[0])] if self.gaps or self.codes else sources[0]

    def is_constant(self, sources: list[np.ndarray], scaling: Scaling) -> bool:
        """The papers' nets keep a constant input."""
        return scaling != "range" and bool(sources[0].min() == sources[0].max())

    def fit_features(self, at: int, sources: list[np.ndarray], scaling: Scaling) -> list[Feature]:
        values = self._present(sources)
        features = self._value_features(at, values if len(values) else np.zeros(1), scaling)
        features += [Feature(at, "gap")] if len(values) < len(sources[0]) else []
        return [*features, Feature(at, "code", self.n_categories)] if self.codes else features

    def _value_features(self, at: int, values: np.ndarray, scaling: Scaling) -> list[Feature]:
        return [scaled_feature(at, "value", values, scaling)]

    @property
    def parts(self) -> dict[str, Part]:
        return PARTS | {"code": Part(self.n_categories, source=1, scaled=False)} if self.codes else PARTS

    def sources(self, raw: Raw, reader: Reader) -> list[np.ndarray]:
        return reader.values(self, raw)

    @property
    def inputs(self) -> dict[str, type]:
        return {"": float, "_word": str} if self.codes else {"": float}

    def node(self, graph: Graph, inputs: Sequence[str], part: str) -> str:
        if part == "code":
            return code_node(graph, self, inputs[1], other=0)
        return inputs[0] if part == "value" else graph.double(graph("IsNaN", inputs[0]))
