"""What to train, as data: the user's settings, and the two recipes that fill in the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from math import inf
from typing import Any, TypeAlias

from lazybag.encoding.basis import MAX_RANK
from lazybag.utils.checks import check_choice, check_number
from lazybag.utils.limits import MAX_MEMBERS, MAX_WIDTH

# One value, or one for each epoch from 0: as a list whose last value stays, or as a function.
Schedule: TypeAlias = float | Sequence[float] | Callable[[int], float]


class Objective(IntEnum):
    SSE = 0
    CE = 1
    CB_SSE = 2
    CB_CE = 3
    SOFTMAX = 4

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")

    @property
    def has_margin(self) -> bool:
        return self in (Objective.CB_SSE, Objective.CB_CE)


def find_objective(label: str, softmax: bool = True) -> Objective:
    known = {objective.label: objective for objective in Objective if softmax or objective != Objective.SOFTMAX}
    check_choice("objective", label, list(known))
    return known[label]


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
    rate: float = 0.008
    decay: float = 0.07
    strict_steps: float = 100  # after which the lassos ease off

    @property
    def tolerance(self) -> float:
        """An error that the objectives without a margin skip. Larger ones cost log loss."""
        return 0.005 if self.objective == Objective.SOFTMAX else 0.02

    def for_table(self, n_rows: int, n_features: int) -> "Kind":
        """More rows need less regularisation, and reward more bins and smaller steps. Few columns need more curves."""
        less = smallness(n_rows)
        return replace(
            self,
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
    Kind("smooth", dropout=0.05, lasso=0.1, rate=0.012),
    Kind("sparse", Objective.SOFTMAX, width=64, bins=100, rank=1, dropout=0.05, lasso=2.0, curve_lasso=0.3, rate=0.025),
)
FOLDS = 6
STUDENT = Kind("distilled", Objective.SOFTMAX, bins=100, rank=4, dropout=0, lasso=0.01, rate=0.01, decay=0.01)


@dataclass(frozen=True)
class NetRecipe:
    """A net of Rimer and Martinez, and its on-line training. The defaults are their section 4.2's."""

    objective: Objective = Objective.CB_CE
    margin: Schedule = 0.1  # ours: with their 0, making all outputs equal also removes the error
    blend: Schedule = 0.0
    width: int = 16
    topology: str = "shared"
    nodes_per_class: int = 1
    learning_rate: float = 0.1
    momentum: float = 0.5
    tolerance: float = 0.1
    init_range: float = 0.1
    patience: int = 500
    max_epochs: int | None = None
    shuffle: bool = True

    def __post_init__(self) -> None:
        check_choice("topology", self.topology, ["shared", "per-class", "single"])
        check_number("width", self.width, 1, MAX_WIDTH, whole=True)
        check_number("nodes_per_class", self.nodes_per_class, 1, 1 if self.topology == "single" else 100, whole=True)
        check_number("learning_rate", self.learning_rate, 0)
        check_number("momentum", self.momentum, 0, 1)
        check_number("tolerance", self.tolerance, 0, 1)
        check_number("init_range", self.init_range, 0, 100)
        check_number("patience", self.patience, 1, whole=True)
        if self.max_epochs is not None:
            check_number("max_epochs", self.max_epochs, 1, whole=True)
        self.at_epoch(0)

    def at_epoch(self, epoch: int) -> tuple[float, float]:
        """The margin and the blend."""
        return _scheduled("margin", self.margin, epoch, -1), _scheduled("blend", self.blend, epoch, 0)


def _scheduled(name: str, schedule: Any, epoch: int, low: float) -> float:
    value = schedule
    if callable(schedule):
        value = schedule(epoch)
    elif not isinstance(schedule, str) and hasattr(schedule, "__len__") and len(schedule):
        value = schedule[min(epoch, len(schedule) - 1)]
    check_number(name, value, low, 1)
    return float(value)


def softprop(epoch: int) -> float:
    """Our schedule for the share of SSE in the error: all of it at first, and none from epoch 50."""
    return max(0.0, 1 - epoch / 50)


PAPER_MEMBERS = 30
PAPER_WIDTHS = (2, 4, 8, 12, 16, 20)  # what width="auto" tries


@dataclass(frozen=True)
class Settings:
    """`LazyBagClassifier`'s parameters, checked. ``None`` leaves a choice to the recipe."""

    recipe: str = "default"
    objective: str | None = None
    margin: float | None = None
    width: int | str | None = "auto"
    n_members: int | None = None
    time_limit: float | None = None
    patience: int | None = None
    max_epochs: int | None = None
    class_weight: Mapping[Any, float] | str | None = None
    column_types: Mapping[str | int, str] | None = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    def __post_init__(self) -> None:
        check_choice("recipe", self.recipe, ["default", "paper"])
        paper = self.recipe == "paper"
        if not self.chooses_width:
            check_number("width, if not 'auto',", self.width, 1, MAX_WIDTH, whole=True)
        for name, low, high, whole in (
            ("margin", -1 if paper else 0, 1, False),
            ("n_members", 1 if paper else 2, MAX_MEMBERS, True),
            ("time_limit", 0.001, 1e9, False),
            ("max_epochs", 1, inf, True),
            ("n_jobs", -inf, inf, True),
        ):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), low, high, whole=whole)
        if self.n_jobs == 0:
            raise ValueError("n_jobs cannot be 0. Give a number of threads, or -1 for every core.")
        if self.patience is not None and not paper:
            raise ValueError("patience belongs to recipe='paper'. The default recipe stops by its out-of-bag loss.")
        self.net_recipe() if paper else self.kinds()

    def as_json(self) -> dict[str, Any]:
        """A mapping becomes pairs, because JSON would turn its keys into text. A generator is dropped."""

        def plain(value: Any) -> Any:
            if isinstance(value, Mapping):
                return [[plain(key), plain(item)] for key, item in value.items()]
            value = value.item() if hasattr(value, "item") else value
            return value if isinstance(value, str | int | float) else None

        return {name: plain(value) for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> "Settings":
        mappings: dict[str, Any] = {name: dict(value) for name, value in plain.items() if isinstance(value, list)}
        return cls(**plain | mappings)

    @property
    def members(self) -> int:
        """For each architecture."""
        return int(self.n_members or (PAPER_MEMBERS if self.recipe == "paper" else FOLDS))

    @property
    def chooses_width(self) -> bool:
        return self.width is None or self.width == "auto"

    def kinds(self) -> list[Kind]:
        """The default recipe's architectures. A fixed width leaves only the first."""
        return [replace(kind, **self._overrides("margin")) for kind in (KINDS if self.chooses_width else KINDS[:1])]

    def net_recipe(self) -> NetRecipe:
        return NetRecipe(**self._overrides("margin", "patience", "max_epochs"))

    def _overrides(self, *names: str) -> dict[str, Any]:
        chosen = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if self.objective is not None:
            chosen["objective"] = find_objective(self.objective, softmax=self.recipe == "default")
        return chosen if self.chooses_width else chosen | {"width": self.width}
