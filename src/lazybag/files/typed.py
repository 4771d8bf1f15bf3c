"""A file's text cells as numbers, dates and tidy text, for `read_table`."""

import numpy as np
import polars as pl

from lazybag.files.targets import read_labels
from lazybag.tables.frames import Table, as_text, from_polars
from lazybag.tables.infer import Inspector, text_type
from lazybag.tables.words import category_keys, commonest_spellings
from lazybag.utils.checks import warn


def typed_frame(frame: pl.DataFrame, table: Table, label_at: int) -> pl.DataFrame:
    inspector = Inspector(table, max_categories=0)
    columns = []
    for at, series in enumerate(frame):
        if series.dtype != pl.String:
            columns.append(series)
        elif text_type(series) != "category" and (at != label_at or series.n_unique() > 20):
            columns.append(_parsed(series, inspector, at))
        elif at == label_at:
            y, present = read_labels(frame, at)
            rows = pl.Series(np.where(present, np.cumsum(present) - 1, np.nan)).cast(pl.Int64, strict=False)
            columns.append(pl.Series(series.name, y.tolist()).gather(rows) if len(y) else series.clear(len(series)))
        else:
            text = as_text(from_polars(series))
            keys = category_keys(text.spellings)
            usual = commonest_spellings(text.counts(), keys)
            tidied = [usual.get(keys[spelling]) for spelling in text.spellings]
            columns.append(pl.Series(series.name, tidied, dtype=pl.String).gather(text.codes))
    return pl.DataFrame(columns)


def _parsed(series: pl.Series, inspector: Inspector, at: int) -> pl.Series:
    column, values = inspector.read(at)
    if column.lenient:
        warn(f"Column {column.name!r}: {column.note}.")
    parsed = pl.Series(series.name, values, nan_to_null=True)
    if column.type == "date":
        return (parsed * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    if (values % 1 > 0).any():
        return parsed
    exact = series.cast(pl.Int64, strict=False).fill_null(parsed.cast(pl.Int64, strict=False))
    return exact if exact.null_count() == column.gaps else parsed
