"""The rows that members train on."""

from typing import NamedTuple

import numpy as np


class Link(NamedTuple):
    """Lets a net work on a standardised target: its scores count `gain` times, around `centre`."""

    gain: float = 1.0
    centre: float = 0.0  # added to the last score
    boost: float = 1.0  # a factor on the errors

    @classmethod
    def of(cls, shares: np.ndarray, weights: np.ndarray | None) -> Link:
        mean = float(np.clip(np.average(shares.astype(float), weights=weights), 1e-12, 1 - 1e-7))
        spread = max(float(np.sqrt(np.average(np.square(shares - mean, dtype=float), weights=weights))), 1e-12)
        return cls(min(spread / (mean * (1 - mean)), 1.0), float(np.log(mean / (1 - mean))), 0.5 / spread)


class Rows(NamedTuple):
    """An encoded training table. It goes to each worker once."""

    features: np.ndarray  # float32 (rows, features)
    labels: np.ndarray  # int32 (rows,). In a regression, the target's quartiles, by which rows are dealt.
    weights: np.ndarray | None  # above zero, with a mean of one
    levels: np.ndarray  # int32 (features,)
    n_classes: int
    groups: np.ndarray | None = None  # int32 (rows,): rows that share a number are drawn together
    periods: np.ndarray | None = None  # int32 (rows,), numbered as the groups are: see `lazybag.bagging.splits`
    folds: np.ndarray = np.empty((0, 0), dtype=np.int8)  # int8 (draws, rows), for the default recipe
    period_folds: np.ndarray | None = None  # likewise, the fold of each row's period
    validation: np.ndarray = np.empty(0, dtype=int)  # the rows whose votes steer that recipe
    targets: np.ndarray = np.empty((0, 0), dtype=np.float32)  # (rows, classes): outputs to learn in place of labels
    link: Link | None = None  # in a regression, whose `targets` are the shares of the two ends
    signs: np.ndarray | None = None  # int8 (features,): see `lazybag.model.monotone`

    def regressing(self, targets: np.ndarray) -> Rows:
        return self._replace(n_classes=2, targets=targets.astype(np.float32), link=Link.of(targets[:, 1], self.weights))

    def class_shares(self) -> np.ndarray:
        if self.link:
            return np.average(self.targets.astype(float), axis=0, weights=self.weights)
        totals = np.bincount(self.labels, self.weights, minlength=self.n_classes)
        return totals / totals.sum()

    def classes_in_one_group(self) -> np.ndarray:
        """bool (classes,): those that no member can both learn and be judged on."""
        labels = self.labels
        if self.link:
            return np.zeros(self.n_classes, dtype=bool)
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
