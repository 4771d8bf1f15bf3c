"""How good probabilities are, for the summary, `evaluate` and the report alike."""

from typing import TYPE_CHECKING, Any, NamedTuple
from zlib import crc32

import numpy as np

from lazybag.encoding.scaling import sample_rows
from lazybag.model.ranking import Ranked, rounded

if TYPE_CHECKING:
    from lazybag.model.choice import Choice

LEAST_PROBABILITY = 1e-4  # a log loss is floored here, so that one sure mistake does not make it infinite
BINS = 10
MOST_RANKED = 10_000_000  # probabilities; past that, ranking figures are those of a sample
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
    # Files of formats 1 and 2 have none of the rest.
    balanced_accuracy: float | None = None
    roc_auc: float | None = None  # for the positive class, or the mean over classes. None if only one is present.
    average_precision: float | None = None
    positive: int | None = None  # of two classes, the one that these and the calibration speak of
    ranking: list[list[float]] | None = None  # threshold, rows flagged, and rows of the positive class among them
    cost: float | None = None  # for each row, if there are costs
    baseline_cost: float | None = None  # of the best constant answer

    @property
    def score(self) -> float:
        return self.accuracy

    def figures(self) -> dict[str, Any]:
        names = ["accuracy", "log_loss", "baseline_accuracy", "baseline_log_loss", "balanced_accuracy", "roc_auc"]
        return {name: getattr(self, name) for name in [*names, "average_precision", "cost", "baseline_cost"]}

    def commonest(self, costs: Any = None) -> int:
        """The class that the baseline answers. With each class's cost of a miss, the cheapest constant answer."""
        true, _, sizes = np.reshape(self.confusion, (-1, 3)).T
        classes = true.astype(int)
        return int(np.bincount(classes, sizes if costs is None else sizes * np.take(costs, classes), 1).argmax())


def fingerprint(values: np.ndarray) -> int:
    """32 bits by which a report knows the training rows again, and does not take them for new ones."""
    return crc32(values.ravel().data)


def true_probability(proba: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.where(labels == UNKNOWN, 0.0, proba[np.arange(len(labels)), labels])


def log_loss(proba: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> float:
    return float(np.average(-np.log(np.maximum(true_probability(proba, labels), LEAST_PROBABILITY)), weights=weights))


def measure(proba: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, choice: Choice) -> Measures:
    n_classes, positive = proba.shape[1], choice.positive
    weights = np.ones(len(labels)) if weights is None else weights
    predicted, known = choice.decide(proba), labels != UNKNOWN
    sizes, right = (
        np.bincount(labels[known], own[known], n_classes) for own in (weights, weights * (predicted == labels))
    )
    shares, unknown = sizes / sizes.sum(), weights[~known].sum()
    pairs, which = np.unique(labels[known].astype(np.int64) * n_classes + predicted[known], return_inverse=True)
    costs: dict[str, Any] = {}
    if choice.costs is not None:  # a class that the model does not know costs 1, whatever the answer
        at_stake, whole = sizes * choice.costs, weights.sum()
        costs["cost"] = float(((sizes - right) @ choice.costs + unknown) / whole)
        costs["baseline_cost"] = float((at_stake.sum() - at_stake.max() + unknown) / whole)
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
        calibration=_calibration(proba, labels, weights, proba.argmax(axis=1) if positive is None else positive),
        balanced_accuracy=float(
            (right[sizes > 0] / sizes[sizes > 0]).sum() / (np.count_nonzero(sizes) + bool(unknown))
        ),
        positive=positive,
        **_ranking(proba, labels, weights, choice) | costs,
    )


def _calibration(proba: np.ndarray, labels: np.ndarray, weights: np.ndarray, of: Any) -> list[list[float]]:
    stated = proba[np.arange(len(labels)), of]
    bins = np.minimum((stated * BINS).astype(int), BINS - 1)
    sizes, *sums = (np.bincount(bins, weights * values, BINS) for values in (1, stated, labels == of))
    return [
        [float(sums[0][at] / size), float(sums[1][at] / size), float(size)] for at, size in enumerate(sizes) if size
    ]


def _ranking(proba: np.ndarray, labels: np.ndarray, weights: np.ndarray, choice: Choice) -> dict[str, Any]:
    classes = range(proba.shape[1]) if choice.positive is None else [choice.positive]
    rows = sample_rows(len(labels), MOST_RANKED // len(classes))
    proba, labels, weights = proba[rows], labels[rows], weights[rows]
    areas = []
    for label in classes:
        if 0 < np.count_nonzero(truth := labels == label) < len(labels):
            ranked = Ranked.by(proba[:, label], truth, weights)
            areas.append((ranked.roc_auc(), ranked.average_precision()))
    if not areas:
        return {}
    found = dict(zip(("roc_auc", "average_precision"), np.mean(areas, axis=0).tolist(), strict=True))
    return found if choice.positive is None else found | {"ranking": ranked.points(rounded(choice.break_even))}
