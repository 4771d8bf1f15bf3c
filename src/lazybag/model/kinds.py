"""The default recipe's kinds of member."""

from dataclasses import dataclass, replace
from typing import Any

from lazybag.encoding.basis import MAX_RANK
from lazybag.model.objectives import Objective

# Up to here, halving the smooth kind saves about a tenth of the time at no loss. With 26 it cost 9% of log loss.
FEW_CLASSES = 10


@dataclass(frozen=True)
class Kind:
    """One architecture of the default recipe."""

    name: str
    objective: Objective = Objective.CB_CE
    margin: float = 0.3
    width: int = 128
    depth: int = 2
    bins: int = 0  # the most linear pieces that a number is cut into
    rank: int = 0  # curves learnt for each column. Bins need at least one.
    dropout: float = 0.1
    lasso: float = 0.03  # on each input's first-layer weights, as a group
    curve_lasso: float = 0.0  # on the rise of each piece of a curve, and on each level's value
    prior: float = 0.7  # the precision of a Gaussian prior on a rare number's weights: see `training.priors`
    curve_prior: float = 1.0  # that on what `curve_lasso` is on
    rate: float = 0.008
    decay: float = 0.07
    strict_steps: float = 100  # after which the lassos ease off
    rivals: str = "all"
    narrow: int = 0  # if given, the width for few classes

    @property
    def tolerance(self) -> float:
        """An error that the objectives without a margin skip. Larger ones cost log loss."""
        return 0.005 if self.objective == Objective.SOFTMAX else 0.02

    def for_table(self, n_classes: int, n_rows: int, n_features: int) -> "Kind":
        """More rows need less regularisation, and reward more bins and smaller steps. Few columns need more curves."""
        less = smallness(n_rows)
        return replace(
            self,
            width=self.narrow if self.narrow and n_classes <= FEW_CLASSES else self.width,
            rank=min(self.rank, 1) if n_features > 200 else min(self.rank * (2 if n_features <= 8 else 1), MAX_RANK),
            bins=round(self.bins / less**0.2),
            lasso=self.lasso * less**0.6,
            curve_lasso=self.curve_lasso * less**0.6,
            dropout=self.dropout * less**0.6,
            decay=self.decay * less**0.4,
            strict_steps=self.strict_steps / less,
            rate=self.rate * less**0.15,
        )


def smallness(n_rows: int) -> float:
    return min(1.0, 3_000 / n_rows)


KINDS = (
    Kind("fine", margin=0.5, bins=100, rank=2, dropout=0.15, lasso=0.2, curve_lasso=0.1, rate=0.01),
    Kind("smooth", narrow=64, dropout=0.05, lasso=0.1, rate=0.012),
    Kind("sparse", Objective.SOFTMAX, width=64, bins=100, rank=1, dropout=0.05, lasso=2.0, curve_lasso=0.3, rate=0.025),
)
# Without priors, since there is no luck in a teacher's answers.
STUDENT = Kind(
    "distilled",
    Objective.SOFTMAX,
    bins=100,
    rank=4,
    dropout=0,
    lasso=0.01,
    prior=0,
    curve_prior=0,
    rate=0.01,
    decay=0.01,
)
# Narrower, and without the sparse kind: twice as fast for the same error. Skipping rows within a fifth of the
# target's spread saved 8% of the time and cost 3% of the MAE, so every row is backpropagated.
_REGRESSION: dict[str, Any] = {
    "objective": Objective.SOFTMAX,
    "width": 64,
    "dropout": 0.05,
    "prior": 0.2,
    "curve_prior": 0.3,
}
REGRESSION_KINDS = replace(KINDS[0], rate=0.015, **_REGRESSION), replace(KINDS[1], **_REGRESSION)
