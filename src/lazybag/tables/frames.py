"""One view of NumPy, SciPy, pandas and polars tables.

Only a polars table is worked on with polars, whose thread pool does not survive a fork.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from importlib import import_module
from itertools import chain, compress, count
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lazybag.tables.extensions import unwrapped
from lazybag.utils.forks import check_polars
from lazybag.utils.limits import MAX_CELLS, MAX_COLUMNS, MAX_SPARSE_COLUMNS, check_limit

if TYPE_CHECKING:
    import polars as pl

FEW_ROWS = 16  # up to here, one trip through Python objects beats asking a frame for each column
SAMPLE = 300  # rows of text that are looked at closely
WIDE = 1_000  # columns, past which a sparse matrix is not made dense as a whole
NUMBER_TYPES = (int, float, np.integer, np.floating, Decimal)
GAP_TYPES = ("NoneType", "NAType", "NaTType")


class Text(NamedTuple):
    """A column as its distinct spellings, and each row's index among them. A gap is spelt ``""``."""

    spellings: list[str]
    codes: np.ndarray

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        tallies = np.bincount(self.codes, minlength=len(self.spellings)).tolist()
        for spelling, tally in zip(self.spellings, tallies, strict=True):
            if tally:
                counts[spelling] += tally
        return counts

    def map(self, function: Callable[[str], float]) -> np.ndarray:
        return np.array([function(spelling) for spelling in self.spellings])[self.codes]


class Seconds(np.ndarray):
    """Numbers that are durations or times of day."""


# An array of numbers or of datetime64, or text.
type Raw = np.ndarray | Text | pl.Series


@dataclass(slots=True)
class Table:
    names: list[str]
    named: bool  # False if the names only stand for positions
    n_rows: int
    column: Callable[[int], Raw]
    matrix: np.ndarray | None = None  # the whole table, if it holds nothing but numbers
    separator: str = ""  # of its file, if that is delimited text
    lines: np.ndarray | None = None  # where each row is in its file, from 1
    unit: str = "line"  # what those count, or empty if they are positions in a frame
    sparse: Any = None  # a wide sparse matrix: CSR, in order, without stored zeros
    first: int | None = None  # if it is packed, the index of that matrix's first column: see `lazybag.tables.packed`

    def where(self, row: int) -> str:
        number = row if self.lines is None else self.lines[row]
        return f"{self.unit} {number:,}" if self.unit and self.lines is not None else f"row {number:,}, counting from 0"

    def take(self, rows: np.ndarray) -> Table:
        lines, unit = (rows, "") if self.lines is None else (self.lines[rows], self.unit)
        table = replace(self, n_rows=len(rows), matrix=None, lines=lines, unit=unit)
        table.sparse = None if self.sparse is None else self.sparse[rows]
        return replace(table, column=lambda at: take(self.column(at), rows))


def take(raw: Raw, rows: np.ndarray) -> Raw:
    if isinstance(raw, Text):
        used, codes = np.unique(raw.codes[rows], return_inverse=True)
        return type(raw)([raw.spellings[code] for code in used.tolist()], codes)
    return raw[rows]


def height(raw: Raw) -> int:
    return len(raw.codes if isinstance(raw, Text) else raw)


def matching(raw: Raw, pattern: str) -> Raw:
    """The cells of text in which a regular expression is found."""
    if not isinstance(raw, Text | np.ndarray):
        return raw.filter(raw.str.contains(pattern))
    text = as_text(raw)
    found = np.fromiter(map(bool, map(re.compile(pattern).search, text.spellings)), bool, len(text.spellings))
    return Text(list(compress(text.spellings, found)), (np.cumsum(found) - 1)[text.codes[found[text.codes]]])


def sample_text(raw: Raw, size: int = SAMPLE) -> Counter[str]:
    """The spellings of some cells, spread over the column's length and none of them empty, and how many have each."""
    if isinstance(raw, Text | np.ndarray):
        text = as_text(raw)
        if len(text.spellings) <= size:
            return Counter({word: count for word, count in text.counts().items() if word})
        codes = text.codes[text.codes != text.spellings.index("")] if "" in text.spellings else text.codes
        return Counter(map(text.spellings.__getitem__, codes[:: (len(codes) - 1) // size + 1 or 1].tolist()))
    present = raw.drop_nulls() if raw.has_nulls() else raw
    return Counter(present.gather_every((len(present) - 1) // size + 1 or 1).to_list())


@lru_cache(8)
def position_names(n_columns: int) -> list[str]:
    """Not to be changed: tables share the list, since a million names take longer to copy than a row does to answer."""
    return [f"x{position}" for position in range(n_columns)]


def is_gap(value: Any) -> bool:
    return type(value).__name__ in GAP_TYPES or (not hasattr(value, "__len__") and value != value)


def spell(value: Any) -> str:
    """A value as text, so that 1, 1.0 and "1" are one category."""
    if isinstance(value, str):
        return str(value)
    if is_gap(value):
        return ""
    if isinstance(value, float | np.floating) and abs(float(value)) < 1e18 and value == int(value):
        return str(int(value))
    if isinstance(value, np.ndarray):
        return str(value.tolist())
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.isoformat() if isinstance(value, date) else str(value)


def spell_exactly(value: Any) -> str:
    """As `spell`, but no thousands separator could explain a number's spelling."""
    text = spell(value)
    return text + "0" if text[-4:-3] == "." and isinstance(value, NUMBER_TYPES) and "e" not in text.lower() else text


def shortest(value: Any) -> Any:
    """So that 0.1 is one category whether it was kept in 32 bits or in 64."""
    return (
        np.float32(value) if isinstance(value, float) and abs(value) < 2**23 and np.float32(value) == value else value
    )


def as_text(raw: Raw) -> Text:
    if isinstance(raw, Text):
        return raw
    if isinstance(raw, np.ndarray):
        values, codes = np.unique(np.asarray(raw), return_inverse=True)
        return Text([spell(shortest(value)) for value in values], codes)
    if len(raw) <= SAMPLE:
        return _factorized([cell or "" for cell in raw.to_list()])
    import polars as pl

    raw = raw.fill_null("")
    spellings = raw.unique(maintain_order=True)
    return Text(spellings.to_list(), raw.cast(pl.Enum(spellings)).to_physical().to_numpy())


def from_objects(values: Sequence[Any]) -> Raw:
    """What the same values would give in a typed column. Whole numbers too long for a float stay exact."""
    types = set(map(type, values))
    if types == {float}:
        return np.array(values)
    if types == {str}:
        return _factorized(values)
    present = {kind for kind in types if kind.__name__ not in GAP_TYPES}
    if present and all(issubclass(kind, timedelta | np.timedelta64) for kind in present):
        return np.array([np.nan if is_gap(value) else _seconds(value) for value in values]).view(Seconds)
    if all(issubclass(kind, NUMBER_TYPES) and kind not in (bool, np.timedelta64) for kind in present):
        numbers = np.array(
            values if present == types else [None if is_gap(value) else value for value in values], dtype=float
        )
        if present <= {float} or not _beyond_floats(numbers):
            return numbers
    return _factorized(list(map(spell_exactly, values)))


def _seconds(value: Any) -> float:
    return value / (np.timedelta64(1, "s") if isinstance(value, np.timedelta64) else timedelta(seconds=1))


def _factorized(spellings: Sequence[str]) -> Text:
    if len(spellings) == 1:  # a seventh of the time to answer one row of categories
        return Text(list(spellings), np.zeros(1, int))
    index: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(index.__getitem__, spellings), int, len(spellings))
    return Text(list(index), codes)


def _beyond_floats(numbers: np.ndarray) -> bool:
    return bool(np.fmax.reduce(np.abs(numbers)) >= 2**53)


def from_numpy(values: np.ndarray) -> Raw:
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported. Give the real and imaginary parts as two columns.")
    if values.dtype.kind == "m":
        return (values / np.timedelta64(1, "s")).view(Seconds)
    if values.dtype.kind == "b":
        return Text(["False", "True"], values.astype(np.uint8))
    return values if values.dtype.kind in "iufM" else from_objects(values.tolist())


def from_pandas(series: Any) -> Raw:
    dtype = series.dtype
    if dtype.name == "category":
        spellings = ["", *map(spell_exactly, dtype.categories)]
        return Declared(spellings, series.array.codes.astype(np.int32) + 1)
    if isinstance(dtype, np.dtype):
        return from_numpy(series.to_numpy())
    if dtype.kind in "iuf":
        numbers = series.to_numpy(dtype=float, na_value=np.nan)
        return numbers if dtype.kind == "f" or not _beyond_floats(numbers) else from_objects(series.tolist())
    if dtype.kind == "O" and dtype.type is not str:
        return from_objects(series.tolist())
    codes, values = series.factorize()
    if dtype.kind == "m":
        return np.append(list(map(_seconds, values)), np.nan)[codes].view(Seconds)
    return Text(["", *map(spell, values.tolist())], codes + 1)


def from_polars(series: pl.Series) -> Raw:
    import polars as pl

    series, dtype = series.alias(""), series.dtype  # polars takes a name such as ^a$ for a pattern
    if dtype == pl.String:
        return series
    if isinstance(dtype, pl.BaseExtension):
        return from_polars(unwrapped(series, dtype))
    if dtype in (pl.Categorical, pl.Enum):
        return Declared(*as_text(series.cast(pl.String)))
    if dtype == pl.Time:
        return (series.to_physical().to_numpy() / 1e9).view(Seconds)
    inexact = dtype.is_decimal() or (dtype.is_integer() and (dtype == pl.Int128 or series.has_nulls()))
    if dtype.is_nested() or (inexact and _beyond_floats(numbers := series.cast(pl.Float64).to_numpy())):
        return from_objects(series.to_list())
    if inexact:
        return numbers
    return from_numpy(series.to_numpy())


class Declared(Text):
    """Text that its frame declares to be categories, whatever it looks like."""


def as_table(X: Any, declared_types: bool = True) -> Table:
    """View `X` as a table. Without `declared_types`, a small frame may forget its dtypes."""
    if isinstance(X, Table):
        return X
    if type(X) is np.ndarray:
        return _array_table(X)
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(X, pandas.DataFrame):
        return _pandas_table(X, declared_types)
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema") and not (polars and isinstance(X, polars.DataFrame)):
        check_polars()
        polars = import_module("polars")
        X = polars.DataFrame(X)
    if polars and isinstance(X, polars.DataFrame | polars.LazyFrame):
        check_polars()
        X = X.collect() if isinstance(X, polars.LazyFrame) else X
        _check_shape(X.shape)
        if X.height <= FEW_ROWS and not declared_types:
            return _object_table(X.columns, X.rows())
        return Table(X.columns, True, X.height, lambda at: from_polars(X.to_series(at)))
    if hasattr(X, "tocsr") and X.ndim == 2 and X.shape[0] and X.shape[1] > WIDE and X.dtype.kind in "biuf":
        return _sparse_table(X)
    if hasattr(X, "toarray"):
        _check_shape(X.shape)
        X = X.toarray()
    array = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    if np.ma.is_masked(X):
        array = np.where(np.ma.getmaskarray(X), np.array(None), array)
    return _array_table(array)


def _array_table(array: np.ndarray) -> Table:
    _check_shape(array.shape)
    matrix = array if array.dtype.kind in "iuf" else None
    return Table(position_names(array.shape[1]), False, len(array), lambda at: from_numpy(array[:, at]), matrix)


def _sparse_table(X: Any) -> Table:
    check_limit("columns", X.shape[1], MAX_SPARSE_COLUMNS, "Select fewer columns, or hash them into fewer.")
    matrix = X.tocsr().astype(float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()

    @cache
    def by_column() -> Any:
        _check_shape(X.shape)
        return matrix.tocsc().astype(X.dtype, copy=False)

    def column(at: int) -> Raw:
        cells, own = np.zeros(X.shape[0], X.dtype), slice(*by_column().indptr[at : at + 2])
        cells[by_column().indices[own]] = by_column().data[own]
        return from_numpy(cells)

    return Table(position_names(X.shape[1]), False, X.shape[0], column, sparse=matrix)


def _pandas_table(X: Any, declared_types: bool) -> Table:
    _check_shape(X.shape)
    names = [
        f"x{name}" if type(name) is not str and isinstance(name, Integral) else str(name) for name in X.columns.tolist()
    ]
    if len(X) <= FEW_ROWS and not declared_types:
        rows = X.to_numpy(dtype=object).tolist()
        if not any(
            type(value) is float and abs(value) >= 2**53 for value in chain(*rows)
        ):  # pandas may have rounded it
            return _object_table(names, rows)
    named = names != position_names(len(names))
    return Table(names, named, len(X), lambda at: from_pandas(X.iloc[:, at]))


def _object_table(names: list[str], rows: Sequence[Sequence[Any]]) -> Table:
    plain = set(map(type, chain(*rows))) <= {int, float, type(None)}
    matrix = np.array(rows, dtype=float) if plain else None
    return Table(names, True, len(rows), lambda at: from_objects([row[at] for row in rows]), matrix)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D table of rows and columns, got shape {shape}. Reshape your data with "
            "reshape(1, -1) for one row or reshape(-1, 1) for one column."
        )
    if shape[0] == 0:
        raise ValueError("The table has no rows.")
    if shape[1] == 0:
        raise ValueError(f"The table has no columns: 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    check_limit("columns", shape[1], MAX_COLUMNS, "Select fewer columns.")
    check_limit("cells", shape[0] * shape[1], MAX_CELLS, "Use fewer rows or columns at a time.")
