"""The rows that members train on, and the order in which they see them."""

from typing import NamedTuple

import numpy as np


class Rows(NamedTuple):
    """An encoded training table. It goes to each worker once."""

    cells: np.ndarray  # float32 (rows, cells)
    labels: np.ndarray  # int32 (rows,)
    weights: np.ndarray | None  # above zero, with a mean of one
    levels: np.ndarray  # int32 (cells,)
    n_classes: int
    units: np.ndarray | None = None  # int32 (rows,): rows that share a number are drawn together
    folds: np.ndarray | None = None  # int8 (draws, rows), for the default recipe
    watched: np.ndarray = np.empty(0, dtype=int)  # the rows whose votes steer that recipe

    def weights_of(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.ones(len(self.labels[rows])) if self.weights is None else self.weights[rows]


def check_finite(weights: np.ndarray) -> None:
    if not np.isfinite(weights).all():
        raise ValueError("Training diverged: the weights are no longer finite. Lower the learning rate or the momentum.")


def draw_epochs(rows: np.ndarray, weights: np.ndarray | None, n_epochs: int, rng: np.random.Generator, shuffle: bool = True) -> np.ndarray:
    """(epochs, rows): a fresh order of `rows` for each epoch.

    A row appears in proportion to its weight. Scaling its error instead would let one heavy row
    throw the weights far off.
    """
    if weights is None:
        epochs = np.tile(rows, (n_epochs, 1))
    else:
        edges = np.cumsum(weights[rows])
        points = (np.arange(len(rows)) + rng.random((n_epochs, 1))) * (edges[-1] / len(rows))
        epochs = rows[np.minimum(edges.searchsorted(points), len(rows) - 1)]
    return rng.permuted(epochs, axis=1, out=epochs) if shuffle else epochs


def draw_rows(rows: np.ndarray, weights: np.ndarray | None, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` of `rows` in random order, each once before any comes twice."""
    if size < len(rows) and weights is None:
        return rng.choice(rows, size, replace=False)
    return draw_epochs(rows, weights, -(-size // len(rows)), rng).ravel()[:size]
