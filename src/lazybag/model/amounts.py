"""Regression: a number as a mix of two ends, and how good such answers are.

A target from `low` to `high` is the share (target - low) / (high - low) of the high end. The bag learns
that share as it would the probability of the second of two classes, so everything between the encoder
and the head is the classifier's. Cross-entropy is least at the mean share, whatever the distribution.
Near the low end it is Poisson regression, which suits skewed targets and those with many zeros.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

PADDING = 0.1  # beyond each end of the target's range, as a share of that end's distance from the mean
PARTS = 10  # into which rows are cut by the size of their prediction
COVERAGES = (0.5, 0.8, 0.9, 0.95)


class Errors(NamedTuple):
    """The baseline is the best constant answer for these rows: their mean for RMSE, and their median for MAE."""

    rows: int
    effective_rows: float
    rmse: float
    mae: float
    r2: float
    baseline_rmse: float
    baseline_mae: float
    bias: float  # the mean prediction less the mean target
    # By the size of the prediction: its mean, the target's, the MAE, and the 90% intervals' width and coverage
    sizes: list[list[float]]
    coverage: list[list[float]]  # stated, found, and the intervals' mean width

    @property
    def score(self) -> float:
        return self.r2

    def figures(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("rmse", "mae", "r2", "baseline_rmse", "baseline_mae")}


class Amount(NamedTuple):
    """From the two ends' probabilities to a number."""

    low: float
    high: float

    @classmethod
    def around(cls, y: np.ndarray) -> Amount:
        """A little beyond the target's range, where the bag can reach, but never across zero."""
        least, mean, most = float(y.min()), float((y / len(y)).sum()), float(y.max())
        low, high = least - PADDING * (mean - least), most + PADDING * (most - mean)
        return cls(max(low, 0.0) if least >= 0 else low, min(high, 0.0) if most <= 0 else high)

    @property
    def span(self) -> float:
        return self.high - self.low

    def targets(self, y: np.ndarray) -> np.ndarray:
        return np.column_stack([(self.high - y) / self.span, (y - self.low) / self.span])

    def decide(self, proba: np.ndarray) -> np.ndarray:
        return np.minimum(self.low + self.span * proba[:, 1], self.high)

    def scores(self, proba: np.ndarray) -> np.ndarray:
        """What reasons sum to: (rows, 1)."""
        return self.decide(proba)[:, None]

    def loss(self, proba: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> float:
        """The RMSE."""
        return self.span * float(
            np.sqrt(np.average(np.square(proba[:, 1] - (y - self.low) / self.span), weights=weights))
        )

    def distance(self, one: np.ndarray, other: np.ndarray) -> float:
        """How far two answers for the same rows are apart: their mean squared difference over their variances."""
        return float(np.square(one - other)[:, 1].mean() / (one[:, 1].var() + other[:, 1].var() + 1e-300))

    def interval(self, proba: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """(rows, 2), from how far each row's reaches on either side, as a share of the span."""
        return np.clip(self.decide(proba)[:, None] + self.span * reach[:, None] * [-1, 1], self.low, self.high)

    def measure(
        self, proba: np.ndarray, y: np.ndarray, weights: np.ndarray | None, reach: Callable[[float], np.ndarray]
    ) -> Errors:
        """`reach` gives that of the rows' intervals for a coverage."""
        weights = np.ones(len(y)) / len(y) if weights is None else weights / weights.sum()
        answers, order = self.decide(proba), np.argsort(y)
        mean, median = weights @ y, y[order[np.cumsum(weights[order])[:-1].searchsorted(0.5)]]
        rmse, spread = self.loss(proba, y, weights), self.loss(self.targets(np.full(len(y), mean)), y, weights)
        parts = np.unique(np.quantile(answers, np.arange(1, PARTS) / PARTS)).searchsorted(answers)
        by_coverage = {}
        for stated in COVERAGES:
            low, high = self.interval(proba, reach(stated)).T
            by_coverage[stated] = high - low, (low <= y) & (y <= high)
        sizes = np.bincount(parts, weights)
        sums = np.array(
            [np.bincount(parts, weights * own) for own in (answers, y, np.abs(answers - y), *by_coverage[0.9])]
        )
        return Errors(
            rows=len(y),
            effective_rows=float(1 / np.square(weights).sum()),
            rmse=rmse,
            mae=float(weights @ np.abs(answers - y)),
            r2=1 - (rmse / spread) ** 2 if spread else float(not rmse),
            baseline_rmse=spread,
            baseline_mae=float(weights @ np.abs(y - median)),
            bias=float(weights @ answers - mean),
            sizes=(sums[:, sizes > 0] / sizes[sizes > 0]).T.tolist(),
            coverage=[
                [stated, float(weights @ inside), float(weights @ width)]
                for stated, (width, inside) in by_coverage.items()
            ],
        )
