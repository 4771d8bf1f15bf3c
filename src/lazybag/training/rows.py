"""The rows that members train on."""

from typing import NamedTuple

import numpy as np


class Rows(NamedTuple):
    """An encoded training table. It goes to each worker once."""

    features: np.ndarray  # float32 (rows, features)
    labels: np.ndarray  # int32 (rows,)
    weights: np.ndarray | None  # above zero, with a mean of one
    levels: np.ndarray  # int32 (features,)
    n_classes: int
    groups: np.ndarray | None = None  # int32 (rows,): rows that share a number are drawn together
    periods: np.ndarray | None = None  # int32 (rows,), numbered as the groups are: see `lazybag.bagging.splits`
    folds: np.ndarray = np.empty((0, 0), dtype=np.int8)  # int8 (draws, rows), for the default recipe
    period_folds: np.ndarray | None = None  # likewise, the fold of each row's period
    validation: np.ndarray = np.empty(0, dtype=int)  # the rows whose votes steer that recipe
    targets: np.ndarray = np.empty((0, 0), dtype=np.float32)  # (rows, classes): outputs to learn in place of labels

    def class_shares(self) -> np.ndarray:
        totals = np.bincount(self.labels, self.weights, minlength=self.n_classes)
        return totals / totals.sum()

    def classes_in_one_group(self) -> np.ndarray:
        """bool (classes,): those that no member can both learn and be judged on."""
        labels = self.labels
        if self.groups is not None:
            labels = np.unique(self.groups.astype(np.int64) * self.n_classes + labels) % self.n_classes
        return np.bincount(labels, minlength=self.n_classes) == 1

    def effective_groups(self) -> float:
        """How many groups of equal size would hold as much information (Kish, 1965)."""
        if self.groups is None:
            return len(self.labels)
        return float(len(self.labels) ** 2 / np.square(np.bincount(self.groups), dtype=float).sum())

    def has_large_groups(self, enough: int) -> bool:
        """Whether the groups count as fewer than `enough`, and as under half the rows."""
        return self.effective_groups() < min(enough, len(self.labels) / 2)

    def weights_of(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.ones(len(self.labels[rows])) if self.weights is None else self.weights[rows]


def where(mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(mask).astype(np.int32)


def check_finite(weights: np.ndarray) -> None:
    if not np.isfinite(weights).all():
        raise ValueError(
            "Training diverged: the weights are no longer finite. Lower the learning rate or the momentum."
        )
