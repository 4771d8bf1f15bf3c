"""The rows that members train on."""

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
        raise ValueError(
            "Training diverged: the weights are no longer finite. Lower the learning rate or the momentum."
        )
