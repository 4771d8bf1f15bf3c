"""The first paper's net, and how it is trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lazybag.model.objectives import RIVALS, Objective
from lazybag.utils.checks import check_choice, check_number
from lazybag.utils.limits import MAX_WIDTH

# One value, or one for each epoch from 0: as a list whose last value stays, or as a function.
type Schedule = float | Sequence[float] | Callable[[int], float]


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
    rivals: str = "all"

    def __post_init__(self) -> None:
        check_choice("topology", self.topology, ["shared", "per-class", "single"])
        check_choice("rivals", self.rivals, RIVALS)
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
