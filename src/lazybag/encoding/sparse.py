"""The columns of a wide sparse table, taken together: their scores, and how many are not zero."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lazybag.encoding.column import ColumnEncoder, Graph
from lazybag.encoding.lookup import NO_KEYS, NO_WEIGHTS, Lookup, add_up, pick_score, recode, score_parts
from lazybag.encoding.scaling import Feature, Part, Scaling, infinity_error, scaled_feature
from lazybag.tables.frames import Raw, position_names
from lazybag.tables.new_rows import Reader
from lazybag.utils.checks import fits, require
from lazybag.utils.limits import MAX_SPARSE_COLUMNS

LARGEST = 1e6  # times its usual size, past which a value counts no more


@dataclass(frozen=True)
class Sparse(ColumnEncoder):
    width: int = 0
    first: int = 0  # the index in the first column's name
    keys: np.ndarray = field(default_factory=NO_KEYS.copy)  # positions of columns
    weights: np.ndarray = field(default_factory=NO_WEIGHTS.copy)
    units: np.ndarray = field(default_factory=lambda: np.empty(0))  # float64, for each key: its column's usual size

    @cached_property
    def names(self) -> list[str]:
        return position_names(self.width + 1)[1:] if self.first else position_names(self.width)

    def fit_features(self, at: int, sources: list[np.ndarray], scaling: Scaling) -> list[Feature]:
        return [scaled_feature(at, name, sources[part.source], scaling) for name, part in self.parts.items()]

    @property
    def parts(self) -> dict[str, Part]:
        return {"value": Part()} | score_parts("columns", self.weights.shape[1], 1)

    def sources(self, raw: Raw, reader: Reader) -> list[np.ndarray]:
        return list(self.measure(reader.table.sparse))

    def values(self, matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, the place among the keys and the value of each cell that counts. A gap does not.

        A value is the logarithm of its size, as with counts of words, and then each row's length is about one.
        """
        if len(infinite := np.flatnonzero(np.isinf(matrix.data))):
            raise infinity_error(self.names[matrix.indices[infinite[0]]])
        cells, places = Lookup(self.keys, self.weights).find(matrix.indices) if len(self.keys) else (NO_KEYS, NO_KEYS)
        rows, values = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))[cells], matrix.data[cells]
        with np.errstate(over="ignore"):
            values = np.nan_to_num(np.sign(values) * np.log1p(np.minimum(np.abs(values) / self.units[places], LARGEST)))
        return rows, places, values / np.sqrt(1 + np.bincount(rows, np.square(values), matrix.shape[0]))[rows]

    def measure(self, matrix: Any) -> np.ndarray:
        """(1 + scores, rows)."""
        rows, places, values = self.values(matrix)
        scores = (add_up(rows, own[None, places] * values, matrix.shape[0]) for own in self.weights.T)
        return np.vstack([np.diff(matrix.indptr).astype(float), *scores])

    def node(self, graph: Graph, inputs: Sequence[str], part: str) -> str:
        """`inputs` are the positions and the values of each row's cells, padded with values of zero."""
        if part == "value":
            return graph("ReduceSum", graph.double(graph("Not", graph("Equal", inputs[1], 0.0))), [1])
        return pick_score(graph, graph.once(self._scores_node, *inputs), part)

    def _scores_node(self, graph: Graph, positions: str, values: str) -> str:
        places = recode(graph, positions, self.keys.tolist(), range(1, len(self.keys) + 1))
        values = graph("Where", graph("IsNaN", values), 0.0, values)
        sizes = graph(
            "Min", graph("Div", graph("Abs", values), graph("Gather", np.append(np.inf, self.units), places)), LARGEST
        )
        values = graph("Mul", graph("Sign", values), graph("Log", graph("Add", sizes, 1.0)))
        lengths = graph("Sqrt", graph("Add", graph("ReduceSum", graph("Mul", values, values), [1]), 1.0))
        weights = Lookup(self.keys, self.weights).node(graph, positions)
        totals = graph("ReduceSum", graph("Mul", weights, graph("Unsqueeze", values, [2])), [1], keepdims=0)
        return graph("Div", totals, lengths)

    def check(self) -> None:
        super().check()
        Lookup(self.keys, self.weights).check()
        require(fits(vars(self), {"width": int, "first": int}) and self.first in (0, 1), "sparse columns")
        require(0 < self.width <= MAX_SPARSE_COLUMNS and self.units.dtype == float, "sparse columns")
        require(self.units.shape == self.keys.shape and (self.units > 0).all(), "sparse columns")
