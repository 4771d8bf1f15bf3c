"""Checking a setting, and telling the user."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any


def some(items: Sequence[str], most: int = 12) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def listed(values: Iterable[Any], most: int = 12) -> str:
    return some([repr(value) for value in values], most)


def warn(message: str, kind: type[Warning] = UserWarning) -> None:
    """A warning that points at the user's line, however deep it is raised."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("lazybag."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, kind, stacklevel=level)


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {listed(choices)}, got {value!r}.")


def check_number(name: str, value: Any, low: float, high: float = inf, *, whole: bool = False) -> None:
    number: Any = float(value) if isinstance(value, Real) and not isinstance(value, Integral) else value
    if isinstance(value, bool) or not isinstance(value, Integral if whole else Real) or not low <= number <= high:
        span = f" from {low:g} to {high:g}" if high < inf else f" of at least {low:g}" * (low > -inf)
        raise ValueError(f"{name} must be a {'whole ' * whole}number{span}, got {value!r}.")


def check_coverage(name: str, coverage: Any) -> None:
    if isinstance(coverage, bool) or not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
        raise ValueError(f"{name} must be a share between 0 and 1, such as 0.9, got {coverage!r}.")


def require(holds: Any, what: str) -> None:
    """For the parts of a model file."""
    if not holds:
        raise ValueError(f"its {what} are not valid")


def fits(value: Any, shape: Any) -> bool:
    """Whether JSON values have this shape: a type, or a dict of shapes."""
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(fits(value.get(name), inner) for name, inner in shape.items())
    return isinstance(value, shape) and (isinstance(value, str) or isfinite(value))
