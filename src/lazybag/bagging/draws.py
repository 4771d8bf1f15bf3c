"""Which rows each member trains on. A unit, such as a group or a set of copies, is never split."""

import numpy as np

from lazybag.training.rows import Rows


def n_units(data: Rows) -> int:
    return len(data.labels) if data.units is None else int(data.units.max()) + 1


def draw_folds(data: Rows, n_folds: int, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """int8 (draws, rows): several deals of the units into folds, each stratified by class."""
    size = n_units(data)
    labels = np.empty(size, dtype=np.int16)
    labels[slice(None) if data.units is None else data.units] = data.labels
    order = rng.permutation(size)
    order = order[np.argsort(labels[order], kind="stable")]
    hands = np.tile(np.arange(n_folds, dtype=np.int8), (-(-size // n_folds), 1))
    folds = np.empty((n_draws, size), dtype=np.int8)
    for draw in folds:
        draw[order] = rng.permuted(hands, axis=1).ravel()[:size]
    return folds if data.units is None else folds[:, data.units]


def draw_bootstrap(data: Rows, rng: np.random.Generator) -> np.ndarray:
    """How many times each row is drawn, when as many units as there are are drawn with replacement."""
    size = n_units(data)
    counts = np.bincount(rng.integers(size, size=size), minlength=size)
    return counts if data.units is None else counts[data.units]


def where(mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(mask).astype(np.int32)
