"""How the two recipes differ, as data. Code outside a recipe's folder reads this, and never tests its name."""

from collections.abc import Mapping
from typing import NamedTuple

from lazybag.encoding.scaling import Scaling

FOLDS = 6  # in the default recipe


class Recipe(NamedTuple):
    module: str  # which has `fit_bag` and `try_widths`. Importing it loads its kernels.
    scaling: Scaling
    sigmoid_units: bool  # or else ReLU
    members: int  # for each architecture
    least_members: int
    least_margin: float
    has_softmax: bool
    refuses: Mapping[str, str]  # settings, each with the reason


RECIPES = {
    "default": Recipe(
        module="lazybag.bagging.default.fit",
        scaling="robust",
        sigmoid_units=False,
        members=FOLDS,
        least_members=2,
        least_margin=0,
        has_softmax=True,
        refuses={"patience": "belongs to recipe='paper'. The default recipe stops by its out-of-bag loss."},
    ),
    "paper": Recipe(
        module="lazybag.bagging.paper.fit",
        scaling="range",
        sigmoid_units=True,
        members=30,
        least_members=1,
        least_margin=-1,
        has_softmax=False,
        refuses={"monotonic": "needs recipe='default'. The papers' nets and their votes cannot be constrained."},
    ),
}
