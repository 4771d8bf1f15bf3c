"""The default recipe's kinds of member."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any

from lazybag.encoding.basis import MAX_RANK
from lazybag.model.objectives import Objective

# Visits at which a row is passed over, by how often running it needed no update. Twice as long saved a little more
# time, and cost a table that is nearly solved 2% of its log loss.
RESTS = (0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4)


@dataclass(frozen=True)
class Kind:
    """One architecture of the default recipe."""

    name: str
    objective: Objective = Objective.CB_CE
    margin: float = 0.3
    width: int = 64
    depth: int = 2
    bins: int = 0  # the most linear pieces that a number is cut into
    rank: int = 0  # curves learnt for each column. Bins need at least one.
    dropout: float = 0.1
    lasso: float = 0.03  # on each input's first-layer weights, as a group
    curve_lasso: float = 0.0  # on the rise of each piece of a curve, and on each level's value
    prior: float = 0.7  # the precision of a Gaussian prior on a rare number's weights: see `training.priors`
    curve_prior: float = 0.5  # that on what `curve_lasso` is on
    rate: float = 0.008
    decay: float = 0.07
    strict_steps: float = 100  # after which the lassos ease off
    rivals: str = "all"
    rests: tuple[int, ...] = RESTS
    scatter: float = (
        0.0  # how far from the medians the first layer's units bend at the start, and how much more steeply
    )
    doubled_from: float = inf  # rows times rival classes, from which it is twice as wide

    @property
    def tolerance(self) -> float:
        """An error that the objectives without a margin skip. Larger ones cost log loss."""
        return 0.005 if self.objective == Objective.SOFTMAX else 0.02

    def for_table(self, n_classes: int, n_rows: int, n_features: int) -> Kind:
        """More rows need less regularisation, and reward more bins and smaller steps. Few columns need more curves."""
        less = smallness(n_rows)
        return replace(
            self,
            width=self.width * (2 if n_rows * (n_classes - 1) >= self.doubled_from else 1),
            depth=max(self.depth, 2) if n_features > 100 else self.depth,  # which then costs little, and finds more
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


FINE = Kind("fine", Objective.SOFTMAX, 0.5, bins=100, rank=2, lasso=0.2, curve_lasso=0.1, rate=0.01, doubled_from=2e5)
SMOOTH = Kind("smooth", dropout=0.05, lasso=0.1, rate=0.012, scatter=1, doubled_from=1e5)
SPARSE = Kind("sparse", margin=0.7, depth=1, bins=100, rank=1, dropout=0.05, lasso=1.4, curve_lasso=0.2, rate=0.025)
KINDS = FINE, SMOOTH, SPARSE
SOLE = replace(FINE, objective=Objective.CB_CE, dropout=0.15, doubled_from=inf)  # for a given width
# For time that is left, in the order of what each added to the ones before it. More members of those added less.
SPARE_KINDS = (
    replace(FINE, name="wide", width=128, rank=4, dropout=0.3, lasso=0.05, rate=0.006),
    Kind("deep", Objective.SOFTMAX, width=128, depth=3, lasso=0.02, rate=0.006, scatter=1),
    replace(FINE, name="sharp", depth=1, bins=400, rank=1, lasso=0.3, curve_lasso=0.02, curve_prior=0.3),
    replace(FINE, name="straight", dropout=0.05, lasso=0.5, curve_lasso=0.5, rate=0.012),
    replace(FINE, name="shallow", width=128, depth=1, dropout=0.15),
    replace(FINE, name="noisy", width=128, dropout=0.5, lasso=0.1, rate=0.008),
)
# Without priors, since there is no luck in a teacher's answers.
STUDENT = Kind(
    "distilled",
    Objective.SOFTMAX,
    width=128,
    bins=100,
    rank=4,
    dropout=0,
    lasso=0.01,
    prior=0,
    curve_prior=0,
    rate=0.01,
    decay=0.01,
)
# Without the sparse kind, which lowers no error. Skipping rows within a fifth of the
# target's spread saved 8% of the time and cost 3% of the MAE, so every row is backpropagated.
_REGRESSION: dict[str, Any] = {
    "objective": Objective.SOFTMAX,
    "prior": 0.2,
    "curve_prior": 0.3,
}
REGRESSION_KINDS = replace(FINE, rate=0.015, dropout=0.05, **_REGRESSION), replace(SMOOTH, **_REGRESSION)
SPARE_REGRESSION_KINDS = tuple(replace(kind, dropout=kind.dropout / 2, **_REGRESSION) for kind in SPARE_KINDS)
