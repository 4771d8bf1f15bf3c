"""Opening a table file of any format. The content decides the format, not the name."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lazybag.files.delimited import HEAD_ROWS, read_delimited
from lazybag.files.header import find_start
from lazybag.files.source import Block, Source, text_block
from lazybag.files.text import utf8_blocks
from lazybag.tables.frames import position_names, spell
from lazybag.utils.limits import MAX_CELLS, MAX_COLUMNS, check_limit

ARFF = re.compile(rb"^\s*@relation\s", re.IGNORECASE | re.MULTILINE)
SVMLIGHT = re.compile(
    rb"(?:[ \t]*(?:#[^\n]*|[-+.\d]+[ \t]*)?\r?\n)*[ \t]*[-+.\d]+(?:[ \t]+(?:qid|\d+):[-+.\deE]+)+[ \t]*(?:[#\r\n]|$)"
)
PARQUET_CELLS = 2**22  # in a block


@contextmanager
def open_table(path: str | Path, expected: Sequence[str] = ()) -> Iterator[Source]:
    """The table at `path`, or on standard input for ``"-"``. A header would have the `expected` names."""
    name = "standard input" if str(path) == "-" else repr(str(path))
    if str(path) != "-" and (Path(path).is_dir() or not Path(path).exists()):
        raise ValueError(f"{name} is a folder, not a table." if Path(path).is_dir() else f"There is no file {name}.")
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
        on_disk = Path(path) if Path(path).is_file() and str(path) != "-" else None
        with _blaming(name):
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream, on_disk = stack.enter_context(gzip.open(stream)), None
            source = _open(stream, on_disk, expected)
        yield replace(source, blocks=_checked(source.blocks, name))


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise ValueError(f"Cannot read {name}: it mixes text encodings. Save it as UTF-8.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"Cannot read {name}: it is truncated or damaged ({str(error).splitlines()[0]}).") from None
    except ValueError as error:
        raise ValueError(f"Cannot read {name}: {str(error)[0].lower()}{str(error)[1:]}") from None


def _checked(blocks: Iterator[Block], name: str) -> Iterator[Block]:
    with _blaming(name):
        n_rows = 0
        for block in blocks:
            n_rows += block.frame.height
            if block.frame.height:
                yield block
        if not n_rows:
            raise ValueError("It has no rows.")


def _open(stream: Any, on_disk: Path | None, expected: Sequence[str]) -> Source:
    magic = stream.peek(4)[:4]
    if magic == b"PAR1":
        return Source(_parquet_blocks(on_disk or io.BytesIO(stream.read())), unit="row")
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return _excel(stream.read(), expected)
    texts = utf8_blocks(stream)
    first = next(texts, b"")
    if ARFF.search(first[: 2**18]):
        return _arff(b"".join([first, *texts]).decode())
    if SVMLIGHT.match(first):
        return _svmlight(b"".join([first, *texts]), expected)
    return read_delimited(first, texts, expected)


def _parquet_blocks(file: Path | io.BytesIO) -> Iterator[Block]:
    scan = pl.scan_parquet(file, glob=False).select(pl.exclude(r"^__index_level_\d+__$"))  # pandas' row labels
    n_rows, step = scan.select(pl.len()).collect().item(), PARQUET_CELLS // max(len(scan.collect_schema()), 1) + 1
    for start in range(0, n_rows, step):
        frame = scan.slice(start, step).collect()
        yield Block(frame, np.arange(start, start + frame.height) + 1)


def _excel(content: bytes, expected: Sequence[str]) -> Source:
    """The first visible sheet that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = (sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible)
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible)
        best = None  # a lone column may be a note, so it is taken only if no sheet has more
        for sheet in (sheet for sheet in sheets if sheet.height > 1):
            best = sheet if best is None or sheet.width > 1 else best
            if sheet.width > 1:
                break
        grid = [] if best is None else best.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(
            f"It is not a workbook that can be opened ({error}). If it is an archive, unpack it."
        ) from None
    numbered = [(at + 1, list(map(_exact, row))) for at, row in enumerate(grid) if any(cell != "" for cell in row)]
    if not numbered:
        raise ValueError("It has no rows: no visible sheet holds a table.")
    start = find_start([row for _, row in numbered[:HEAD_ROWS]], expected)
    numbered = numbered[start.first_row :]
    block = text_block(start.names, [row for _, row in numbered], [line for line, _ in numbered])
    return Source(iter([block]), start.has_header, unit="row")


def _exact(cell: Any) -> str:
    """A cell as text. A number gets a spelling that no thousands separator could explain."""
    text = spell(cell)
    return text + "0" if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text else text


def _arff(text: str) -> Source:
    import arff

    # The parser knows no dates, and takes only a space after a keyword.
    text = re.sub(r"(?im)^[ \t]*(@\w+)[ \t]+", r"\1 ", text)
    text = re.sub(r"""(?im)^(@attribute (?:'[^']*'|"[^"]*"|\S+))\s+date\b.*$""", r"\1 string", text)
    text = re.sub(r"(?im)^(@attribute .*\s)integer(?=\s*$)", r"\1numeric", text)  # or it cuts 1.7 to 1
    try:
        parsed = arff.loads(text)
    except (arff.ArffException, IndexError) as error:
        fault = re.sub("(?<=.)(?=[A-Z])", " ", type(error).__name__).lower()  # its own messages fail on a "%"
        raise ValueError(f"Line {getattr(error, 'line', 1):,} is not valid ARFF: {fault}.") from None
    columns = []
    for at, (name, kind) in enumerate(parsed["attributes"]):
        dtype = pl.Categorical if isinstance(kind, list) else pl.String if kind == "STRING" else pl.Float64
        columns.append(pl.Series(name, [row[at] for row in parsed["data"]], dtype=dtype, strict=False))
    lines = [(at + 1, line.strip()) for at, line in enumerate(text.split("\n")) if line.strip()[:1] not in ("", "%")]
    return Source(
        iter([Block(pl.DataFrame(columns), np.array([at for at, _ in lines[len(lines) - len(parsed["data"]) :]]))])
    )


def _svmlight(content: bytes, expected: Sequence[str]) -> Source:
    """The label, and then a column for each index. Those beyond the file's last index are zeros too."""
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(io.BytesIO(content), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"It is not valid svmlight ({error}).") from None
    check_limit("columns", X.shape[1], MAX_COLUMNS, "Select fewer columns.")
    check_limit("cells", X.shape[0] * X.shape[1], MAX_CELLS, "Use fewer rows or columns at a time.")
    frame = pl.DataFrame(X.toarray(), schema=position_names(X.shape[1]), orient="row")
    absent = [name for name in expected if re.fullmatch(r"x\d+", name) and name not in frame]
    frame = frame.with_columns(pl.lit(0.0).alias(name) for name in absent)
    if X.indices.min(initial=1) > 0 and "x0" not in expected:
        frame = frame.drop("x0")
    lines = [at + 1 for at, line in enumerate(content.split(b"\n")) if line.partition(b"#")[0].strip()]
    return Source(iter([Block(frame.insert_column(0, pl.Series("label", y)), np.array(lines))]))
