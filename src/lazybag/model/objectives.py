"""The objectives, by the names that users give and the numbers that kernels take."""

from enum import IntEnum

from lazybag.utils.checks import check_choice

RIVALS = ("all", "top")  # which of the rivals within CB1's margin are pushed down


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
