"""How good probabilities are, for the summary, `evaluate` and the report alike."""

from typing import NamedTuple
from zlib import crc32

import numpy as np

LEAST_PROBABILITY = 1e-4  # a log loss is floored here, so that one sure mistake does not make it infinite
BINS = 10
UNKNOWN = -1  # the label of a row whose class the model has never seen


class Measures(NamedTuple):
    """The baseline is the best constant answer for these rows: their own class shares."""

    rows: int
    effective_rows: float
    accuracy: float
    log_loss: float
    baseline_accuracy: float
    baseline_log_loss: float
    confusion: list[list[float]]  # true class, predicted class, rows
    calibration: list[list[float]]  # stated probability, how often it came true, rows

    def commonest(self) -> int:
        """The class that the baseline answers."""
        true, _, sizes = np.reshape(self.confusion, (-1, 3)).T
        return int(np.bincount(true.astype(int), sizes, 1).argmax())


def fingerprint(values: np.ndarray) -> int:
    """32 bits by which a report knows the training rows again, and does not take them for new ones."""
    return crc32(values.ravel().data)


def true_probability(proba: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.where(labels == UNKNOWN, 0.0, proba[np.arange(len(labels)), labels])


def log_loss(proba: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> float:
    return float(np.average(-np.log(np.maximum(true_probability(proba, labels), LEAST_PROBABILITY)), weights=weights))


def distance(one: np.ndarray, other: np.ndarray) -> float:
    """The mean squared Hellinger distance between two answers for the same rows. It sees rare classes too."""
    return float(np.square(np.sqrt(one) - np.sqrt(other)).sum(axis=1).mean() / 2)


def measure(proba: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> Measures:
    n_classes = proba.shape[1]
    weights = np.ones(len(labels)) if weights is None else weights
    predicted, known = proba.argmax(axis=1), labels != UNKNOWN
    shares = np.bincount(labels[known], weights[known], n_classes) / weights[known].sum()
    pairs, which = np.unique(labels[known].astype(np.int64) * n_classes + predicted[known], return_inverse=True)
    stated = proba[:, 1] if n_classes == 2 else proba[np.arange(len(labels)), predicted]
    came_true = labels == (1 if n_classes == 2 else predicted)
    bins = np.minimum((stated * BINS).astype(int), BINS - 1)
    sizes, *sums = (np.bincount(bins, weights * values, BINS) for values in (1, stated, came_true))
    return Measures(
        rows=len(labels),
        effective_rows=float(weights.sum() ** 2 / np.square(weights).sum()),
        accuracy=float(np.average(predicted == labels, weights=weights)),
        log_loss=log_loss(proba, labels, weights),
        baseline_accuracy=float(np.average(labels == shares.argmax(), weights=weights)),
        baseline_log_loss=log_loss(np.broadcast_to(shares, proba.shape), labels, weights),
        confusion=[
            [*divmod(pair, n_classes), size]
            for pair, size in zip(pairs.tolist(), np.bincount(which, weights[known]).tolist(), strict=True)
        ],
        calibration=[
            [float(sums[0][at] / size), float(sums[1][at] / size), float(size)] for at, size in enumerate(sizes) if size
        ],
    )
