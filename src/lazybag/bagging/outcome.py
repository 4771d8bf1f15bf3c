"""What bagging hands back, for either recipe."""

from typing import NamedTuple

import numpy as np

from lazybag.model.bag import Bag
from lazybag.model.summary import LearningCurve, Trial


class Outcome(NamedTuple):
    bag: Bag
    oob: np.ndarray  # (rows, classes): probabilities from the members that left each row out
    judged: np.ndarray | slice  # the rows that some member did leave out
    left_out: list[np.ndarray]  # for each member, those rows as packed bits
    architectures: list[Trial]
    learning_curve: LearningCurve
    backpropagated: float
    weakness: str = ""  # what to warn of, if this bag is the one chosen
    votes: np.ndarray | None = None  # the shares of votes, if `oob` has been recalibrated

    def voters(self, rows: np.ndarray) -> np.ndarray:
        """bool (members, rows): which members left each of these rows out."""
        return np.array([bits[rows // 8] >> (7 - rows % 8) & 1 for bits in self.left_out], dtype=bool)


def with_rivals(outcomes: list[Outcome], chosen: int) -> Outcome:
    """The chosen one of several bags, with the others listed as architectures that were tried."""
    tried = [
        trial if at == chosen else trial._replace(kept=False, share=0.0)
        for at, outcome in enumerate(outcomes)
        for trial in outcome.architectures
    ]
    return outcomes[chosen]._replace(architectures=tried)
