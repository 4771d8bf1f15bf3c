"""Which rows each member trains on, and which it judges. A group, or a set of copies, is never split.

For later rows there are periods too, and each period owns one group. A member leaves out both, so
it judges only rows whose group and whose time are new to it. Where a group's rows lie in other
periods than its own, those rows serve for training alone.
"""

from typing import NamedTuple

import numpy as np

from lazybag.training.rows import Rows


class Split(NamedTuple):
    """A member of the default recipe leaves out one fold of one draw."""

    draw: int
    fold: int

    def trained_on(self, data: Rows) -> np.ndarray:
        kept = data.folds[self.draw] != self.fold
        return kept if data.period_folds is None else kept & (data.period_folds[self.draw] != self.fold)

    def left_out(self, data: Rows, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The rows that it judges."""
        out = data.folds[self.draw, rows] == self.fold
        return out if data.periods is None else out & can_be_judged(data, rows)


def can_be_judged(data: Rows, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    if data.periods is None or data.groups is None:
        return np.ones(len(data.labels[rows]), dtype=bool)
    return data.periods[rows] == data.groups[rows]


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


def with_folds(data: Rows, folds: np.ndarray) -> Rows:
    if data.periods is None or data.groups is None:
        return data._replace(folds=folds)
    firsts = np.unique(data.groups, return_index=True)[1]
    return data._replace(folds=folds, period_folds=folds[:, firsts][:, data.periods])


def draw_bootstrap(data: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """How often each row comes in a draw of all the groups with replacement, and which rows are left out."""
    size = n_groups(data)
    counts = np.bincount(rng.integers(size, size=size), minlength=size)
    own = counts if data.groups is None else counts[data.groups]
    if data.periods is None:
        return own, own == 0
    if counts.all():  # which is likely enough with so few
        return draw_bootstrap(data, rng)
    return own * (counts[data.periods] > 0), (own == 0) & (counts[data.periods] == 0)
