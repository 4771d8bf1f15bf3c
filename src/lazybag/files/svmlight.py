"""svmlight: a label, then index:value pairs. The columns are named by index, wherever the file counts from."""

import io
import re
from dataclasses import replace

import numpy as np
import polars as pl

from lazybag.files.options import Expected
from lazybag.files.source import Block, Source
from lazybag.tables.frames import WIDE, Table, as_table, position_names
from lazybag.tables.packed import PACKED, is_thin, warn_of_dense
from lazybag.utils.checks import warn
from lazybag.utils.limits import MAX_SPARSE_COLUMNS, check_limit

LABEL = "label"
START = re.compile(
    rb"(?:\s++|#[^\n]*+|[-+.,\d]++[ \t]*+\r?\n){0,5000}+(?:[-+.,\deE]++[ \t]++|(?<=[ \t]))"
    rb"(?:(?:qid|\d++):[-+.\deE]++[ \t]*+)++(?:[#\r\n]|$)"
)
SEVERAL_LABELS = re.compile(rb"(?m)^[ \t]*+[-+.\d]++[,:]")  # or none


def read_svmlight(content: bytes, first_line: int, expected: Expected) -> Source:
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(io.BytesIO(content), zero_based=True)
    except (ValueError, OverflowError) as error:
        if SEVERAL_LABELS.search(content):
            raise ValueError("It is multi-label svmlight. Give each row exactly one label.") from None
        raise ValueError(f"It is not valid svmlight ({error}).") from None
    check_limit("columns", X.shape[1], MAX_SPARSE_COLUMNS, "Select fewer columns, or hash them into fewer.")
    if b"qid:" in content:
        warn("Passed over the file's qid values. To keep a query's rows together, put them in a column for --groups.")
    known = [int(name[1:]) for name in expected.names if re.fullmatch(r"x\d{1,7}", name)]
    has_zero = bool((X.indices == 0).any())
    if known:
        _check_base(has_zero, X.shape[1] - 1, known, expected)
        X.resize(X.shape[0], max(X.shape[1], max(known) + 1))  # those beyond the file's last index are zeros
    first = 0 if has_zero or 0 in known else 1
    table = replace(as_table(X[:, first:]), names=position_names(X.shape[1])[first:], named=True)
    lines = [at for at, line in enumerate(content.split(b"\n"), first_line) if line.partition(b"#")[0].strip()]
    stays = table.sparse is not None and not expected.by_column and (is_thin(table.sparse) or len(known) > WIDE)
    if table.sparse is not None and expected.by_column and is_thin(table.sparse):
        warn_of_dense()
    frame = pl.DataFrame({PACKED: np.arange(len(y))}) if stays else _dense_frame(table)
    block = Block(frame.insert_column(0, pl.Series(LABEL, y)), np.array(lines))
    return Source(iter([block]), sparse=table if stays else None)


def _dense_frame(table: Table) -> pl.DataFrame:
    if table.sparse is not None:
        table.column(0)  # which refuses more cells than the limit
    return pl.DataFrame(table.matrix if table.sparse is None else table.sparse.toarray(), table.names, orient="row")


def _check_base(has_zero: bool, last: int, known: list[int], expected: Expected) -> None:
    """Without an index 0, a file may count from 0 or from 1, and scikit-learn's reader shifts it by a column."""
    by_index = (expected.target, expected.position) == (LABEL, 0)  # training read this format too
    if has_zero and by_index and 0 not in known:
        raise ValueError("It counts its columns from 0, but the file of training counted from 1. Save both alike.")
    if not has_zero and 0 in known and (not by_index or last == max(known) + 1):
        raise ValueError(
            "Its columns cannot be matched for certain: the model's count from 0, and this file's may count from 1. "
            "If they count from 0, add 0:0 to one row. Otherwise save it with zero_based=True, or fit on the file."
        )
