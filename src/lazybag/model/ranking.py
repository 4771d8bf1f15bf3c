"""How well probabilities put the rows of one class first."""

from typing import NamedTuple

import numpy as np

# The shares of rows to flag at which a curve is kept. The table of thresholds shows some of them.
FLAGGED = np.array([0.002, 0.005, *np.arange(1, 10) / 100, *np.arange(4, 12) / 40, *np.arange(6, 20) / 20])


class Ranked(NamedTuple):
    """For each distinct probability, from the highest down: the weight of the rows that reach it."""

    thresholds: np.ndarray
    flagged: np.ndarray
    caught: np.ndarray  # those of them that are of the class

    @classmethod
    def by(cls, proba: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Ranked:
        order = np.argsort(-proba)
        ends = np.flatnonzero(np.append(np.diff(proba[order]) != 0, True))
        return cls(proba[order[ends]], np.cumsum(weights[order])[ends], np.cumsum((weights * truth)[order])[ends])

    def roc_auc(self) -> float:
        others = np.append(0, self.flagged - self.caught)
        return float(np.trapezoid(np.append(0, self.caught) / self.caught[-1], others / others[-1]))

    def average_precision(self) -> float:
        return float((np.diff(self.caught, prepend=0) * self.caught / self.flagged).sum() / self.caught[-1])

    def points(self, *thresholds: float) -> list[list[float]]:
        """The threshold, and the weights flagged and caught: at these thresholds, and at round ones of each share."""
        near = self.thresholds[self.flagged.searchsorted(FLAGGED * self.flagged[-1])].tolist()
        chosen = sorted({0.0, *map(rounded, near), *thresholds}, reverse=True)
        reached = (-self.thresholds).searchsorted(-np.array(chosen), "right")
        return np.transpose([chosen, np.append(0, self.flagged)[reached], np.append(0, self.caught)[reached]]).tolist()


def rounded(threshold: float) -> float:
    """To two digits, counted from whichever of 0 and 1 is nearer."""
    return float(f"{threshold:.2g}") if threshold < 0.5 else round(1 - float(f"{1 - threshold:.2g}"), 15)
