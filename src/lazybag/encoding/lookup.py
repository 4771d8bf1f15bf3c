"""A linear model of tokens, as a table of weights by key. Its scores are features of the nets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lazybag.encoding.column import Graph
from lazybag.encoding.scaling import Part
from lazybag.utils.checks import require

MOST_SCORES = 32
NO_KEYS, NO_WEIGHTS = np.empty(0, dtype=np.int64), np.empty((0, 0), dtype=np.float16)
SCORE = "score"  # how the name of each such feature's part starts


class Lookup(NamedTuple):
    """Sums of float16 weights are exact in float64, so a row's scores do not depend on the order of adding."""

    keys: np.ndarray  # int64 (tokens,), ascending
    weights: np.ndarray  # float16 (tokens, scores)

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of `keys` are known, and the place of each of those."""
        order, places = keys.argsort(), np.empty(len(keys), np.intp)  # in order, searches stay in cache
        places[order] = np.minimum(self.keys.searchsorted(keys[order]), len(self.keys) - 1)
        known = np.flatnonzero(self.keys[places] == keys)
        return known, places[known]

    def sums(self, owners: np.ndarray, keys: np.ndarray, n_owners: int) -> np.ndarray:
        """(scores, owners): the total weight of each one's tokens."""
        known, places = self.find(keys)
        return add_up(owners[known], self.weights[places].T, n_owners)

    def node(self, graph: Graph, keys: str) -> str:
        """double, with the scores as one more axis."""
        places = recode(graph, keys, self.keys.tolist(), range(1, len(self.keys) + 1))
        return graph.double(graph("Gather", np.pad(self.weights, [(1, 0), (0, 0)]), places))

    def check(self) -> None:
        keys, weights = self
        require(isinstance(keys, np.ndarray) and keys.dtype == np.int64 and keys.ndim == 1, "tokens")
        require(isinstance(weights, np.ndarray) and weights.dtype == np.float16 and weights.ndim == 2, "tokens")
        require(len(keys) == len(weights) and (keys[1:] > keys[:-1]).all() and np.isfinite(weights).all(), "tokens")
        require(weights.shape[1] <= MOST_SCORES and bool(len(keys)) == bool(weights.shape[1]), "tokens")


def add_up(owners: np.ndarray, values: np.ndarray, n_owners: int) -> np.ndarray:
    """From (scores, entries) to float64 (scores, owners)."""
    return np.array([np.bincount(owners, own, n_owners) for own in values], dtype=float)


def score_parts(what: str, count: int, first_source: int) -> dict[str, Part]:
    return {f"{SCORE} of {what} {at}": Part(source=first_source + at) for at in range(count)}


def pick_score(graph: Graph, scores: str, part: str) -> str:
    """From (rows, scores), the one that a name from `score_parts` stands for."""
    return graph("Gather", scores, [int(part.rpartition(" ")[2])], axis=1)


def recode(graph: Graph, operand: str, keys: Sequence[str | int], codes: Sequence[int], other: int = 0) -> str:
    """int64: the code of each string or whole number."""
    given = {"keys_strings" if isinstance(keys[0], str) else "keys_int64s": keys}
    return graph("LabelEncoder", operand, domain="ai.onnx.ml", values_int64s=list(codes), default_int64=other, **given)
