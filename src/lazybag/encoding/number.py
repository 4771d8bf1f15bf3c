"""A number is its scaled value, and a flag for gaps if training had any."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from lazybag.encoding.column import ColumnEncoder, Graph
from lazybag.encoding.scaling import Feature, Part, Scaling, scaled_feature
from lazybag.tables.infer import is_key

PARTS = {"value": Part(), "gap": Part(derive=np.isnan, scaled=False)}


class Number(ColumnEncoder):
    styles: ClassVar[Sequence[str]] = ("point", "comma")

    def is_identifier(self, sources: list[np.ndarray]) -> bool:
        return is_key(self.name, sources[0])

    def is_constant(self, sources: list[np.ndarray], scaling: Scaling) -> bool:
        """The papers' nets keep a constant input."""
        return scaling != "range" and bool(sources[0].min() == sources[0].max())

    def fit_features(self, at: int, sources: list[np.ndarray], scaling: Scaling) -> list[Feature]:
        values = sources[0][~np.isnan(sources[0])] if self.gaps else sources[0]
        if not len(values):
            return []
        return self._value_features(at, values, scaling) + [Feature(at, "gap")] * bool(self.gaps)

    def _value_features(self, at: int, values: np.ndarray, scaling: Scaling) -> list[Feature]:
        return [scaled_feature(at, "value", values, scaling)]

    @property
    def parts(self) -> dict[str, Part]:
        return PARTS

    @property
    def inputs(self) -> dict[str, type]:
        return {"": float}

    def node(self, graph: Graph, inputs: Sequence[str], part: str) -> str:
        return inputs[0] if part == "value" else graph.double(graph("IsNaN", inputs[0]))
