"""Writing predictions, a block at a time, as CSV, Parquet or Excel."""

import gzip
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import polars as pl

from lazybag.tables.frames import spell
from lazybag.utils.atomic import replacing

EXCEL_ROWS, EXCEL_CHARACTERS = 1_048_576, 32_767
FORMULA = r"^\s*[=+\-@]\s*\S|^[\t\r]"
NUMBER = r"^[+-](\d[\d.,]*|\.\d+)([eE][+-]?\d+)?$"


def write_table(frames: Iterator[pl.DataFrame], path: Path | None) -> None:
    """The ending of `path` chooses the format. Without a path, CSV goes to standard output."""
    if path is None or str(path) == "-":
        _write_csv(frames, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    ending = path.name.lower()
    separator = "\t" if ending.removesuffix(".gz").endswith(".tsv") else ","
    if ending.endswith((".xls", ".ods", ".json")):
        raise ValueError(f"Cannot write {path.suffix} files. Use .csv, .tsv, .parquet or .xlsx.")
    with replacing(path) as file:
        if ending.endswith((".parquet", ".pq")):
            _write_parquet(frames, file)
        elif ending.endswith(".xlsx"):
            _write_excel(frames, file)
        elif ending.endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file) as packed:
                _write_csv(frames, packed, separator)
        else:
            _write_csv(frames, file, separator)


def _as_text(cells: pl.Series) -> pl.Series:
    """An apostrophe before whatever a spreadsheet would run as a formula."""
    return ("'" + cells).zip_with((cells.str.contains(FORMULA) & ~cells.str.contains(NUMBER)).fill_null(False), cells)


def _write_csv(frames: Iterator[pl.DataFrame], file: Any, separator: str) -> None:
    for at, frame in enumerate(frames):
        names = _as_text(pl.Series(frame.columns))
        columns = [series if _is_plain(series) else _as_text(_spelt(series)) for series in frame]
        safe = pl.DataFrame([series.alias(name) for series, name in zip(columns, names, strict=True)])
        file.write(safe.write_csv(include_header=not at, separator=separator).encode())


def _is_plain(series: pl.Series) -> bool:
    return series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time)


def _spelt(series: pl.Series) -> pl.Series:
    if series.dtype == pl.String:
        return series
    return pl.Series([None if value is None else spell(value) for value in series.to_list()], dtype=pl.String)


def _write_parquet(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    with TemporaryDirectory() as folder:  # polars cannot add to a Parquet file, but can join many as a stream
        parts = []
        for at, frame in enumerate(frames):
            parts.append(Path(folder, f"{at}.arrow"))
            frame.write_ipc(parts[-1], compression="lz4")
        pl.scan_ipc(parts).sink_parquet(file)


def _write_excel(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    with TemporaryDirectory() as folder:
        packed = BytesIO()
        book = Workbook(packed, options | {"default_date_format": "yyyy-mm-dd hh:mm:ss", "tmpdir": folder})
        _fill_sheet(frames, book.add_worksheet("predictions"))
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    file.write(packed.getbuffer())


def _fill_sheet(frames: Iterator[pl.DataFrame], sheet: Any) -> None:
    row = 0
    for frame in frames:
        if row + frame.height >= EXCEL_ROWS:
            raise ValueError(f"An Excel sheet holds only {EXCEL_ROWS:,} rows. Write .csv or .parquet instead.")
        for cells in [*([] if row else [frame.columns]), *frame.iter_rows()]:
            for column, cell in enumerate(cells):
                if isinstance(cell, str) and len(cell) > EXCEL_CHARACTERS:
                    raise ValueError(f"Row {row:,} has more text than an Excel cell holds. Write .csv instead.")
                exact = isinstance(cell, int) and abs(cell) >= 10**15  # Excel keeps 15 digits of a number
                if exact or isinstance(cell, str | bytes | list | dict) or getattr(cell, "year", 1900) < 1900:
                    sheet.write_string(row, column, str(cell))
                else:
                    sheet.write(row, column, cell)
            row += 1
