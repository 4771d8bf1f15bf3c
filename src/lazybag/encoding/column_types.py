"""The table of column types, and the names by which a user asks for them."""

from collections.abc import Mapping

from lazybag.encoding.category import Category
from lazybag.encoding.column import ColumnEncoder
from lazybag.encoding.date import Date
from lazybag.encoding.difference import Difference
from lazybag.encoding.number import Number
from lazybag.encoding.sparse import Sparse
from lazybag.encoding.text import Text
from lazybag.tables.infer import find_column
from lazybag.utils.checks import listed

TYPES: dict[str, type[ColumnEncoder]] = {
    "number": Number,
    "category": Category,
    "date": Date,
    "text": Text,
    "ignored": ColumnEncoder,
}
STORED = TYPES | {"sparse": Sparse, "difference": Difference}  # which no one can ask for
CHOICES = (*TYPES, *(f"{name}-{style}" for name, kind in TYPES.items() for style in kind.styles))


def chosen_types(names: list[str], column_types: Mapping[str | int, str] | None) -> dict[int, str]:
    """The types that a user gave, by position."""
    if not isinstance(column_types, Mapping | None):
        raise ValueError(f"column_types must map columns to types, got {column_types!r}.")
    chosen: dict[int, str] = {}
    for wanted, kind in (column_types or {}).items():
        if kind not in CHOICES:
            raise ValueError(f"Column {wanted!r} cannot have the type {kind!r}. Choose from {listed(CHOICES)}.")
        if chosen.setdefault(at := find_column(wanted, names), kind) != kind:
            raise ValueError(f"Column {names[at]!r} is given two types, {chosen[at]!r} and {kind!r}. Give it one.")
    return chosen
