"""The facts of a fit, which `info` and the report show. `summary_` is the same as a dict."""

from typing import NamedTuple

from lazybag.model.amounts import Errors
from lazybag.model.metrics import Measures


class Trial(NamedTuple):
    """What a model's summary says of each architecture that was tried."""

    name: str
    objective: str
    width: int
    depth: int
    members: int
    steps: int
    oob_log_loss: float  # in a regression, the RMSE as a share of the baseline's
    kept: bool
    share: float  # of the weight in the bag's answer


class LearningCurve(NamedTuple):
    unit: str
    measure: str
    points: list[list[float]]  # steps or epochs, the measure, and the share of rows backpropagated


class Target(NamedTuple):
    """The label column of the file that a command trained on."""

    name: str
    position: int


class Distilled(NamedTuple):
    """How well one net followed its bag, on rows that were kept from it."""

    rows: int
    agreement: float  # how often they gave one class or, in a regression, R² between them
    difference: float  # the mean of the largest between their probabilities, or between their numbers


class Summary(NamedTuple):
    rows: int
    class_counts: list[int]  # empty in a regression, like the next
    class_shares: list[float]
    weighted: bool
    oob: Measures | Errors  # for new rows from within the training period
    fingerprint: int  # of the features
    giveaways: list[str]  # columns that alone predict the label
    backpropagated: float
    curve: LearningCurve
    architectures: list[Trial]
    label_fingerprint: int | None = None
    later: Measures | Errors | None = None  # for rows after the training period, if there is a time column
    target: Target | None = None
    distilled: Distilled | None = None
