"""Writing predictions, a block at a time, in the format that the file's name asks for."""

import bz2
import gzip
import lzma
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import polars as pl

from lazybag.files.cell_text import spelt
from lazybag.utils.atomic import replacing

EXCEL_ROWS, EXCEL_DIGITS = 1_048_576, 15
EXCEL_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


def _zstd_writer(file: BinaryIO) -> Any:
    from compression import zstd  # which a Python built from source may lack

    return zstd.ZstdFile(file, "wb", options={zstd.CompressionParameter.checksum_flag: 1})


COMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 6, file),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
    ".zst": _zstd_writer,
}
FORMULA = r"^\s*[=+\-@]\s*\S|^[\t\r]"
NUMBER = r"^[+-](\d[\d.,]*|\.\d+)([eE][+-]?\d+)?$"


def write_table(frames: Iterator[pl.DataFrame], path: Path | None) -> None:
    """The ending of `path` chooses the format. Without a path, CSV goes to standard output."""
    if path is None or str(path) == "-":
        _write_csv(frames, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    name = Path(path.name.lower())
    packed = COMPRESSORS.get(name.suffix, nullcontext)
    ending = Path(name.stem).suffix if name.suffix in COMPRESSORS else name.suffix
    if ending in (".xls", ".ods", ".json", ".zip", ".arff"):
        raise ValueError(f"Cannot write {ending} files. Use .csv, .tsv, .xlsx, .parquet, .feather or .jsonl.")
    with replacing(path) as bare, packed(bare) as file:
        if ending in (".parquet", ".pq", ".feather", ".arrow"):
            _write_columns(frames, file, parquet=ending[1] == "p")
        elif ending == ".xlsx":
            _write_excel(frames, file)
        elif ending in (".jsonl", ".ndjson"):
            for frame in frames:
                columns = [_spelt(s).alias(s.name) if s.dtype in (pl.Binary, pl.Duration) else s for s in frame]
                file.write(pl.DataFrame(columns).write_ndjson().encode())
        else:
            _write_csv(frames, file, "\t" if ending == ".tsv" else ",")


def _as_text(cells: pl.Series) -> pl.Series:
    """An apostrophe before whatever a spreadsheet would run as a formula."""
    return ("'" + cells).zip_with((cells.str.contains(FORMULA) & ~cells.str.contains(NUMBER)).fill_null(False), cells)


def _write_csv(frames: Iterator[pl.DataFrame], file: Any, separator: str) -> None:
    for at, frame in enumerate(frames):
        names = _as_text(pl.Series(frame.columns))
        columns = [series if _is_plain(series) else _for_csv(series.alias("")) for series in frame]
        if len(columns) == 1 and columns[0].has_nulls():  # most readers would pass over a blank line
            columns = [columns[0].cast(pl.String).fill_null("")]
        safe = pl.DataFrame([series.alias(name) for series, name in zip(columns, names, strict=True)])
        file.write(safe.write_csv(include_header=not at, separator=separator).encode())


def _is_plain(series: pl.Series) -> bool:
    return series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time)


def _for_csv(series: pl.Series) -> pl.Series:
    return _spelt(series) if series.dtype == pl.Duration else _as_text(_spelt(series))


def _spelt(series: pl.Series) -> pl.Series:
    if series.dtype == pl.String:
        return series
    return pl.Series([None if value is None else spelt(value) for value in series.to_list()], dtype=pl.String)


def _write_columns(frames: Iterator[pl.DataFrame], file: BinaryIO, parquet: bool) -> None:
    with TemporaryDirectory() as folder:  # polars cannot add to such a file, but can join many as a stream
        parts = []
        for at, frame in enumerate(frames):
            parts.append(Path(folder, f"{at}.arrow"))
            frame.write_ipc(parts[-1], compression="lz4")
        joined = pl.concat([pl.scan_ipc(part, glob=False) for part in parts], how="vertical_relaxed")
        if parquet:
            joined.sink_parquet(file)
        else:
            joined.sink_ipc(file, compat_level=pl.CompatLevel.oldest())


def _write_excel(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    with TemporaryDirectory() as folder:
        packed = BytesIO()
        book = Workbook(packed, options | {"tmpdir": folder})
        _fill_sheet(frames, book)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    file.write(packed.getbuffer())


def _fill_sheet(frames: Iterator[pl.DataFrame], book: Any) -> None:
    sheet, row = book.add_worksheet("predictions"), 0
    formats = {kind: book.add_format({"num_format": form}) for kind, form in EXCEL_FORMATS.items()}
    for frame in frames:
        if row + frame.height >= EXCEL_ROWS:
            raise ValueError(f"An Excel sheet holds only {EXCEL_ROWS:,} rows. Write .csv or .parquet instead.")
        for cells in [*([] if row else [frame.columns]), *frame.iter_rows()]:
            for column, cell in enumerate(cells):
                if _excel_holds(cell):
                    value = cell / timedelta(days=1) if isinstance(cell, timedelta) else cell
                    sheet.write(row, column, value, formats.get(type(cell)))
                elif sheet.write_string(row, column, spelt(cell)):
                    raise ValueError(f"Row {row:,} has more text than an Excel cell holds. Write .csv instead.")
            row += 1


def _excel_holds(cell: Any) -> bool:
    """Whether a cell that is not text comes back from Excel as it went in."""
    if isinstance(cell, int | Decimal):
        return abs(cell) < 10**EXCEL_DIGITS and (not cell % 1 or Decimal(f"{float(cell):.{EXCEL_DIGITS}g}") == cell)
    if isinstance(cell, timedelta):
        return cell.days >= 0 and not cell.microseconds % 1000
    return cell is None or isinstance(cell, float | time) or getattr(cell, "year", 0) >= 1900
