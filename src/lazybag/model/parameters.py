"""The bag's settings, each declared once: for the estimator, the model file, and the commands' flags.

Nothing here imports NumPy, so that ``lazybag --help`` need not.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from lazybag.model.objectives import Objective


class Flag(NamedTuple):
    """How a command takes a setting."""

    type: Any
    help: str
    names: tuple[str, ...] = ()  # if not simply the setting's
    parse: Callable[[Any], Any] = lambda given: given


def setting(default: Any, flag: Flag | None = None) -> Any:
    return field(default=default, metadata={"flag": flag})


def _whole_or_word(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _costs(pairs: list[str]) -> dict[str, float] | None:
    try:
        return {label: float(cost) for label, cost in (pair.rsplit("=", 1) for pair in pairs)} or None
    except ValueError:
        raise ValueError(f"--cost takes a label and a number, such as bad=10, got {' '.join(pairs)!r}.") from None


def _none_if_said(text: str) -> str | None:
    return None if text == "none" else text


@dataclass(eq=False, repr=False, kw_only=True)
class Parameters:
    """As they were given. `lazybag.model.settings.Settings` checks them. ``None`` leaves a choice to the recipe."""

    width: int | str | None = setting("auto", Flag(str, "Units per hidden layer, or auto.", parse=_whole_or_word))
    n_members: int | None = setting(None, Flag(int, "Members per architecture."))
    time_limit: float | None = setting(None, Flag(float, "Seconds that training may take."))
    max_epochs: int | None = setting(None, Flag(int, "The most passes over the rows."))
    column_types: Mapping[str | int, str] | None = setting(None)
    time_column: str | int | None = setting(
        "auto", Flag(str, "The column that orders the rows in time, or auto, or none.", ("--time",), _none_if_said)
    )
    monotonic: Mapping[str | int, int] | None = setting(None)
    n_jobs: int | None = setting(None, Flag(int, "Threads. By default, every core."))
    random_state: Any = setting(None, Flag(int, "The same seed gives the same model.", ("--seed", "--random-state")))
    verbose: int = setting(0, Flag(bool, "Show progress even when not on a terminal.", ("--verbose",)))


@dataclass(eq=False, repr=False)
class ClassifierParameters(Parameters):
    """With those that a regressor has no use for."""

    recipe: str = setting("default", Flag(str, "default or paper."))
    _: KW_ONLY
    objective: str | None = setting(None, Flag(str, f"One of {', '.join(own.label for own in Objective)}."))
    margin: float | None = setting(None, Flag(float, "CB1's margin, up to 1."))
    rivals: str | None = setting(None, Flag(str, "all or top: which rivals within the margin CB1 pushes down."))
    patience: int | None = setting(None, Flag(int, "Paper recipe: epochs without progress before a member stops."))
    class_weight: Mapping[Any, float] | str | None = setting(None, Flag(str, "balanced, or LABEL=WEIGHT,LABEL=WEIGHT."))
    positive: Any = setting(None, Flag(str, "Of two classes, the one that ranking, thresholds and reasons speak of."))
    costs: Mapping[Any, float] | None = setting(
        None, Flag(list[str], "LABEL=COST: what it costs to miss a row of this class. Repeatable.", ("--cost",), _costs)
    )
