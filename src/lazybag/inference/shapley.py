"""Shapley values of the raw columns, by paths from background rows to the row.

A path starts at a background row and takes the row's own cells one column at a time. Each column is
credited with the change in the score. Every row is given the same paths, so its reasons depend on
it alone. Each order of the columns is also taken backwards, which is exact for two columns that act
together. Exact values average to zero over the background, so whatever ours average to there is the
error of the paths' choice of background rows, and is taken off.
"""

from importlib import import_module

import numpy as np

from lazybag.encoding.scaling import sample_rows
from lazybag.inference.predictor import Predictor
from lazybag.model.profile import column_slices
from lazybag.utils.threads import blocks, count_threads, each

MOST_BACKGROUND = 256  # rows; a larger background is sampled
FEWEST_PATHS, MOST_PATHS = 10, 128
PATH_WORK = 6_000  # paths times the square of the columns
WIDE = 40  # columns, past which it pays to compile a kernel that takes a step without starting anew
BLOCK = 2**19  # features held at once by a thread


class Explainer:
    """Called with features, it gives float64 (rows, used columns, scores). With `base` they sum to the scores."""

    def __init__(self, predictor: Predictor, background: np.ndarray | None = None, n_jobs: int | None = None) -> None:
        model, rng = predictor.model, np.random.default_rng(0)
        if background is None:
            if model.profile is None:
                raise ValueError(
                    "This model was saved by an older lazybag, which kept no profile of its columns. "
                    "Fit it again or, in Python, give explain a background of some training rows."
                )
            background = model.profile.background
        background = background[sample_rows(len(background), MOST_BACKGROUND)]
        self._predictor, self._n_threads = predictor, count_threads(n_jobs)
        columns = list(column_slices(model.encoder).values())
        sizes = [own.stop - own.start for own in columns]
        n_pairs = int(np.clip(PATH_WORK // max(len(sizes), 1) ** 2, FEWEST_PATHS, MOST_PATHS)) // 2
        forwards = rng.permuted(np.tile(np.arange(len(sizes)), (n_pairs, 1)), axis=1)
        self._turns = np.vstack([forwards, len(sizes) - 1 - forwards])  # (paths, columns): when each is taken
        self._feature_turns = np.repeat(self._turns, sizes, axis=1)
        self._starts = np.tile(_starts(background, columns, n_pairs, rng), (2, 1))
        self._walker = None
        if len(columns) > WIDE and not model.bag.sigmoid_units:
            self._walker = import_module("lazybag.inference.paths").Walker(
                model, columns, self._starts[:n_pairs], self._turns
            )
        self._start_scores = self.scores(self._starts)
        self.base, self._error = self.scores(background).mean(axis=0), np.zeros(1)
        self._error = self(background).mean(axis=0)

    def scores(self, features: np.ndarray) -> np.ndarray:
        return self._predictor.model.decision.scores(self._predictor.from_features(features, 1))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        n_classes, n_members = len(self._predictor.model.classes), self._predictor.model.bag.n_members
        each_step = n_members * n_classes // 16 if self._walker else features.shape[1]
        size = BLOCK // max(self._turns.size * max(each_step, len(self.base)), 1) + 1
        parts = each(lambda rows: self._along_paths(features[rows]), blocks(len(features), size), self._n_threads)
        return np.concatenate(parts) - self._error

    def _along_paths(self, features: np.ndarray) -> np.ndarray:
        (n_paths, n_columns), (n_rows, n_features) = self._turns.shape, features.shape
        scores = np.empty((n_rows, n_paths, n_columns + 1, len(self.base)))
        if self._walker:
            scores[:, :, 1:] = self._predictor.model.decision.scores(self._walker(features)).reshape(
                n_rows, n_paths, n_columns, -1
            )
        for steps in blocks(0 if self._walker else n_columns - 1, BLOCK // (n_rows * n_paths * max(n_features, 1)) + 1):
            taken = self._feature_turns[:, None] <= np.arange(steps.start, steps.stop)[:, None]
            between = np.where(taken, features[:, None, None], self._starts[:, None])
            found = self.scores(between.reshape(-1, n_features))
            scores[:, :, steps.start + 1 : steps.stop + 1] = found.reshape(*between.shape[:3], -1)
        scores[:, :, 0], scores[:, :, -1] = self._start_scores, self.scores(features)[:, None]
        return np.diff(scores, axis=2)[:, np.arange(n_paths)[:, None], self._turns].mean(axis=1)


def _starts(background: np.ndarray, columns: list[slice], count: int, rng: np.random.Generator) -> np.ndarray:
    """Some background rows, each column moved to evenly spaced quantiles in the same order.

    Five rows as they are gave a correlation as low as 0.92 with the exact values, and these 0.998.
    """
    starts = background[np.resize(rng.permutation(len(background)), count)]
    ranks = ((np.arange(count) + 0.5) * len(background) / count).astype(int)
    for own in columns:
        starts[np.argsort(starts[:, own.start]), own] = background[np.argsort(background[:, own.start])[ranks], own]
    return starts
