"""What bagging hands back, for either recipe."""

from typing import Any, NamedTuple

import numpy as np

from lazybag.model import Bag


class Outcome(NamedTuple):
    bag: Bag
    oob: np.ndarray  # (rows, classes): probabilities from the members that left each row out
    judged: np.ndarray | slice  # the rows that some member did leave out
    left_out: list[np.ndarray]  # for each member of the first team, those rows as packed bits
    training: dict[str, Any]  # "backpropagated", "curve" and "architectures", for the summary


def with_rivals(outcomes: list[Outcome], chosen: int) -> Outcome:
    """The chosen one of several bags, with the others listed as architectures that were tried."""
    tried = [
        architecture if at == chosen else architecture | {"kept": False, "share": 0.0}
        for at, outcome in enumerate(outcomes)
        for architecture in outcome.training["architectures"]
    ]
    return outcomes[chosen]._replace(training=outcomes[chosen].training | {"architectures": tried})
