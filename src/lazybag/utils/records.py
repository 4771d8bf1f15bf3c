"""Named tuples as JSON values, and back. A field that is None is left out."""

from functools import cache
from math import isfinite
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

NUMBERS = list[float]
_hints = cache(get_type_hints)


def as_plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: as_plain(item) for name, item in value._asdict().items() if item is not None}
    if not isinstance(value, list):
        return value
    return value.copy() if value and type(value[0]) in (int, float) else list(map(as_plain, value))


def from_plain(kind: Any, value: Any) -> Any:
    """The `kind` that `as_plain` turned into `value`. Raises if the types do not fit."""
    if type(value) in ((int, float) if kind is float else (kind,)) and (kind is str or isfinite(value)):
        return value
    if kind == NUMBERS and type(value) is list and isfinite(sum(value)):  # the bulk of a summary. Text raises.
        return value
    if get_origin(kind) in (Union, UnionType):
        fitting = (own for own in get_args(kind) if not hasattr(own, "_fields") or set(value) <= set(own._fields))
        return None if value is None and NoneType in get_args(kind) else from_plain(next(fitting, NoneType), value)
    if get_origin(kind) is list and isinstance(value, list):
        (inner,) = get_args(kind)
        return [from_plain(inner, item) for item in value]
    if hasattr(kind, "_fields"):
        return kind(**{name: from_plain(_hints(kind)[name], item) for name, item in value.items()})
    raise ValueError(f"it has {type(value).__name__} in place of {kind.__name__}")
