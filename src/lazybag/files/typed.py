"""A file's text cells as numbers, dates, times and tidy text, for `read_table`."""

import numpy as np
import polars as pl

from lazybag.files.targets import read_labels
from lazybag.tables.dates import DAY
from lazybag.tables.frames import Table, as_text, spell_exactly
from lazybag.tables.infer import Inspector
from lazybag.tables.notations import NUMBER, TIME
from lazybag.tables.schema import Column
from lazybag.tables.words import category_keys, commonest_spellings, few
from lazybag.utils.checks import warn

MANY_CLASSES = 20


def typed_frame(frame: pl.DataFrame, table: Table, label_at: int) -> pl.DataFrame:
    inspector = Inspector(table, max_categories=0)

    def typed(at: int, cells: pl.Series) -> pl.Series:
        if inspector.notation(at) is None or (at == label_at and cells.n_unique() <= MANY_CLASSES):
            return _labels(frame, at) if at == label_at else _tidied(cells)
        # Numbers that look like days stay numbers, which is how a model that exists may know them.
        column, values, *_ = inspector.read(at, "number" if inspector.notation(at) is NUMBER else "")
        if at == label_at and column.notation is NUMBER:
            n_fractions = np.count_nonzero(np.floor(values) < values)
            if (column.lenient or n_fractions) and few(
                int(n_fractions), len(values)
            ):  # numbered classes, and some others
                return _labels(frame, at)
        if column.codes:
            return _tidied(cells, column)
        if column.note:
            warn(f"Column {column.name!r}: {column.note}.")
        return _parsed(cells, column, values)

    return pl.DataFrame(
        [
            typed(at, series.alias("")).alias(series.name) if series.dtype == pl.String else series
            for at, series in enumerate(frame)
        ]
    )


def _labels(frame: pl.DataFrame, at: int) -> pl.Series:
    y, present = read_labels(frame, at)
    rows = pl.Series(np.where(present, np.cumsum(present) - 1, np.nan)).cast(pl.Int64, strict=False)
    return pl.Series(y.tolist()).gather(rows) if len(y) else pl.Series([None] * len(present), dtype=pl.String)


def _tidied(cells: pl.Series, numbers: Column | None = None) -> pl.Series:
    """Among `numbers`, a cell with two readings is respelt, because a frame does not know what its file showed."""
    text = as_text(cells)
    keys = category_keys(text.spellings, lone_code=True)
    usual = commonest_spellings(text.counts(), keys)
    tidied = [usual.get(keys[spelling]) for spelling in text.spellings]
    for at, word in enumerate(text.spellings) if numbers and numbers.notation is NUMBER else ():
        if numbers and numbers.style and len(NUMBER.readings(word)) > 1:
            tidied[at] = spell_exactly(NUMBER.parse(word, numbers.style))
    return pl.Series(tidied, dtype=pl.String).gather(text.codes)


def _parsed(cells: pl.Series, column: Column, values: np.ndarray) -> pl.Series:
    parsed = pl.Series(values, nan_to_null=True)
    if column.notation is not NUMBER:
        micros = (parsed * 1e6).round().cast(pl.Int64, strict=False)
        if column.notation is not TIME:
            return micros.cast(pl.Datetime("us"))
        in_a_day = column.style == "hours" and not ((values < 0) | (values >= DAY)).any()
        on_a_clock = in_a_day and cells.filter(parsed.is_not_null()).str.contains(r"(?i)^\s*\d+(:|h\d\d$| ?[ap])").all()
        return (micros * 1000).cast(pl.Time) if on_a_clock else micros.cast(pl.Duration("us"))
    if (np.floor(values) < values).any():
        return parsed
    exact = cells.cast(pl.Int64, strict=False).fill_null(parsed.cast(pl.Int64, strict=False))
    if exact.null_count() == column.gaps:
        return exact
    return _tidied(cells) if cells.str.contains(r"^\d*$").all() else parsed  # keys too long for either
