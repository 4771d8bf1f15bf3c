"""Whether cross-fitted scores tell anything that the nets' other features do not."""

from functools import cached_property

import numpy as np

from lazybag.bagging.scores.linear import Design, Folds, cross_fit, sparse
from lazybag.encoding.scaling import sample_rows

CELLS, LEAST_ROWS = 1_000_000, 5_000  # features times outputs times rows, and rows, on which this is judged
BINS = 8
LEAST_GAIN = 0.003  # of the squared error that is left
SURE = 4.0  # standard errors. Rows serve each other as training and as test, so that is 2.8 independent ones.


class Judge:
    """The nets are stood in for by a linear model of binned features, and by the scores that were kept before."""

    def __init__(self, features: np.ndarray, levels: np.ndarray, folds: Folds) -> None:
        size = max(4 * CELLS // max(features.shape[1] * folds.targets.shape[1], 1), LEAST_ROWS)
        self.rows = sample_rows(len(features), size)
        self._features, self._levels, self._folds = features, levels, folds.take(self.rows)
        self._kept: list[np.ndarray] = []

    def keep(self, scores: np.ndarray) -> None:
        self._kept.append(scores[self.rows])

    def gains(self, scores: np.ndarray) -> bool:
        """Most that gain nothing are no better than chance, which is quicker to see."""
        own = scores[self.rows]
        return gains(own, self._folds, self._kept) and gains(own, self._folds, [*self._kept, *self._additive])

    def residuals(self) -> np.ndarray:
        """(`rows`, outputs): what the linear model leaves of the targets, times the roots of the rows' weights."""
        left = self._folds.targets - self._additive[1]
        return (left - np.average(left, axis=0, weights=self._folds.weights)) * np.sqrt(self._folds.weights)[:, None]

    @cached_property
    def _additive(self) -> list[np.ndarray]:
        features, sizes = self._features[self.rows], np.where(self._levels, self._levels + 1, BINS)
        if not len(sizes):
            return []
        bins = features.T + 1
        for at in np.flatnonzero(self._levels == 0):
            bins[at] = np.quantile(bins[at], np.arange(1, BINS) / BINS).searchsorted(bins[at])
        tokens = (bins.T.astype(int) + np.cumsum(sizes) - sizes).ravel()
        units = sparse(np.repeat(np.arange(len(features)), len(sizes)), tokens, (len(features), sizes.sum()))
        scores = cross_fit(Design(units, np.arange(sizes.sum())), self._folds).scores
        means = np.average(self._folds.targets, axis=0, weights=self._folds.weights)
        return [scores, means / (means + (1 - means) * np.exp(-scores.clip(-30, 30)))]


def gains(scores: np.ndarray, folds: Folds, known: list[np.ndarray]) -> bool:
    """Whether what `known` leaves unexplained in the scores goes with what it leaves in the targets."""
    roots, products, sizes = np.sqrt(folds.weights)[:, None], np.zeros(len(scores)), np.zeros(2)
    for output in range(scores.shape[1]):
        given = roots * np.column_stack([np.ones(len(scores)), *(own[:, output] for own in known)])
        left = roots * np.column_stack([scores[:, output], folds.targets[:, output]]).astype(float)
        left -= given @ np.linalg.lstsq(given, left, rcond=1e-6)[0]
        left[:, 0] *= np.std(left[:, 1]) / (np.std(left[:, 0]) + 1e-6)
        products, sizes = products + left.prod(axis=1), sizes + np.square(left).sum(axis=0)
    total, cases = products.sum(), products if folds.groups is None else np.bincount(folds.groups, products)
    return bool(total > SURE * np.sqrt(np.square(cases - cases.mean()).sum()) and total**2 > LEAST_GAIN * sizes.prod())
