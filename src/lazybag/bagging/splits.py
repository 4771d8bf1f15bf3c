"""Which rows each member trains on. A group, or a set of copies, is never split."""

import numpy as np

from lazybag.training.rows import Rows


def n_groups(data: Rows) -> int:
    return len(data.labels) if data.groups is None else int(data.groups.max()) + 1


def draw_folds(data: Rows, n_folds: int, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """int8 (draws, rows): several deals of the groups into folds, each stratified by class."""
    size = n_groups(data)
    labels = np.empty(size, dtype=np.int16)
    labels[slice(None) if data.groups is None else data.groups] = data.labels
    folds, turns = np.empty((n_draws, size), dtype=np.int8), (np.arange(size) % n_folds).astype(np.int8)
    for draw in folds:
        order = rng.permutation(size)
        draw[order[np.argsort(labels[order], kind="stable")]] = turns
    return folds if data.groups is None else folds[:, data.groups]


def draw_bootstrap(data: Rows, rng: np.random.Generator) -> np.ndarray:
    """How many times each row is drawn, when as many groups as there are are drawn with replacement."""
    size = n_groups(data)
    counts = np.bincount(rng.integers(size, size=size), minlength=size)
    return counts if data.groups is None else counts[data.groups]
