"""One linear model of the levels of several categories, and of pairs of them.

Each column's scores hold the weights of its own level, and half of those of each pair that it is in. That is its
Shapley value, so whatever takes features column by column (importance, reasons, distillation) credits both of a pair.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lazybag.encoding.column import Graph
from lazybag.encoding.lookup import Lookup
from lazybag.utils.checks import require
from lazybag.utils.threads import blocks

MOST_LEVELS = 2**22 - 2
SPAN = MOST_LEVELS + 2
TOGETHER = 2**17  # keys looked up at once


def term_keys(terms: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """From (columns, rows) of levels, -1 where unknown, to int64 (terms, rows). No weight is an unknown level's."""
    first, second = levels[terms.T].astype(np.int64) + 1
    return (np.arange(len(terms))[:, None] * SPAN + first) * SPAN + second


class Combinations(NamedTuple):
    terms: np.ndarray  # int64 (terms, 2): places among the scored columns. A column by itself is there twice.
    keys: np.ndarray
    weights: np.ndarray

    def scores(self, levels: np.ndarray) -> np.ndarray:
        """From (columns, rows) to float64 (columns, scores, rows)."""
        lookup, (n_columns, n_rows) = Lookup(self.keys, self.weights), levels.shape
        scores = np.empty((n_columns, self.weights.shape[1], n_rows))
        for rows in blocks(n_rows, TOGETHER // len(self.terms) + 1):
            keys = term_keys(self.terms, levels[:, rows])
            weights = lookup.sums(np.arange(keys.size), keys.ravel(), keys.size).reshape(-1, *keys.shape)
            scores[:, :, rows] = (shares(self.terms) @ weights).swapaxes(0, 1)
        return scores

    def nodes(self, graph: Graph, levels: Sequence[str]) -> list[str]:
        """From each column's int64 (rows, 1) to its double (rows, scores)."""
        joined = graph("Concat", *levels, axis=1)
        first, second = (graph("Gather", joined, own, axis=1) for own in self.terms.T)
        offsets = term_keys(self.terms, np.zeros((len(levels), 1), dtype=int))[:, 0]
        keys = graph("Add", graph("Add", graph("Mul", first, np.int64(SPAN)), second), offsets)
        # No Transpose: ONNX Runtime before 1.26 fuses one with MatMul into a node that it lacks for doubles.
        scores = graph("MatMul", shares(self.terms), Lookup(self.keys, self.weights).node(graph, keys))
        return [graph("Gather", scores, np.int64(at), axis=1) for at in range(len(levels))]

    def check(self, n_scores: list[int]) -> None:
        """Against each scored column's number of scores."""
        Lookup(self.keys, self.weights).check()
        terms = self.terms
        require(terms.dtype == np.int64 and terms.ndim == 2 and terms.shape[1] == 2, "combinations")
        require(np.array_equal(np.unique(terms), np.arange(len(n_scores))) and len(terms) < 2**18, "combinations")
        require(set(n_scores) == {self.weights.shape[1]}, "combinations")


def shares(terms: np.ndarray) -> np.ndarray:
    """(columns, terms): how much of each term goes to each column."""
    return (terms == np.arange(terms.max() + 1)[:, None, None]).mean(axis=2)
