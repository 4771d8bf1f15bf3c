"""From probabilities to a class: by costs, or by a threshold."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from lazybag.model.metrics import Measures, log_loss, measure
from lazybag.tables.frames import spell
from lazybag.utils.checks import listed


class Choice(NamedTuple):
    positive: int | None = None  # of two classes, the one that ranking figures and reasons speak of
    costs: list[float] | None = None  # of missing a row of each class
    threshold: float | None = None  # for the class `flagged`. It overrides the costs, and is never saved.
    flagged: int | None = None

    def decide(self, proba: np.ndarray) -> np.ndarray:
        """Each row's class: by the threshold, or else of least expected cost, or else the likeliest."""
        if self.threshold is not None and self.flagged is not None:
            return np.where(proba[:, self.flagged] >= self.threshold, self.flagged, 1 - self.flagged)
        return (proba if self.costs is None else proba * self.costs).argmax(axis=1)

    def scores(self, proba: np.ndarray) -> np.ndarray:
        """What reasons sum to: (rows, 1) of the positive class's log odds, or (rows, classes) of centred scores."""
        logs = np.log(np.maximum(proba, 1e-300))
        if self.positive is None:
            return logs - logs.mean(axis=1, keepdims=True)
        return logs[:, self.positive, None] - logs[:, 1 - self.positive, None]

    def loss(self, proba: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> float:
        return log_loss(proba, labels, weights)

    def distance(self, one: np.ndarray, other: np.ndarray) -> float:
        """How far two answers for the same rows are apart: Hellinger's mean square, which sees rare classes too."""
        return float(np.square(np.sqrt(one) - np.sqrt(other)).sum(axis=1).mean() / 2)

    def measure(self, proba: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, reach: Any = None) -> Measures:
        return measure(proba, labels, weights, self)

    @property
    def break_even(self) -> float:
        """The positive class's probability from which it is the answer."""
        if self.threshold is not None:
            return self.threshold if self.flagged == self.positive else round(1 - self.threshold, 15)
        return 0.5 if self.costs is None else 1 - self.costs[self.positive or 0] / sum(self.costs)

    def changed(self, classes: np.ndarray, positive: Any = None, costs: Mapping[Any, float] | None = None) -> Choice:
        """With whichever of these the user gave."""
        choice = self
        if positive is not None:
            if len(classes) != 2:
                raise ValueError(f"positive names one of two classes, but there are {len(classes)}. Leave it out.")
            choice = choice._replace(positive=find_class(positive, classes, "positive"))
        if costs:
            given = {find_class(label, classes, "costs"): float(cost) for label, cost in costs.items()}
            choice = choice._replace(
                costs=[given.get(at, before) for at, before in enumerate(self.costs or [1.0] * len(classes))]
            )
            if not any(choice.costs or ()):
                raise ValueError("Every cost is zero, so no answer is better than another. Make one above zero.")
        return choice


def usual_choice(class_counts: Any) -> Choice:
    """Of two classes the rarer is positive, and of two that are as common, the second."""
    return Choice(int(class_counts[1] <= class_counts[0]) if len(class_counts) == 2 else None)


def find_class(label: Any, classes: np.ndarray, setting: str) -> int:
    """A label as it is, or as a command line spells it."""
    labels = classes.tolist()
    for form in (lambda own: own, spell, lambda own: spell(own).strip().casefold()):
        if len(found := [at for at, own in enumerate(labels) if np.isscalar(label) and form(own) == form(label)]) == 1:
            return found[0]
    raise ValueError(f"{setting} names {label!r}, but the classes are {listed(labels)}.")
