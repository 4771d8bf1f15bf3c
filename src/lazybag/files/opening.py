"""Opening a table file of any format. The content decides the format, not the name."""

import io
import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import polars as pl

from lazybag.files import arff, columnar, json_lines, svmlight
from lazybag.files.delimited import read_delimited
from lazybag.files.options import Expected, Layout
from lazybag.files.source import Block, Source
from lazybag.files.stray_rows import sifted
from lazybag.files.text import utf8_blocks
from lazybag.utils.checks import listed
from lazybag.utils.forks import check_polars

MOST_WRAPPERS = 3  # archives within archives
# Modules of `compression`, imported when needed, since a Python built from source may lack zstd.
COMPRESSED = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "lzma": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # or a skippable frame, with which pzstd begins
}
UNREAD = {
    "a Stata file": rb"<stata_dta>|[\x66-\x73][\x00-\x02]\x01\x00",
    "an SPSS file": rb"\$FL[23]@|.{40}ASCII SPSS PORT",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "a SQLite database": rb"SQLite format 3\0",
    "a tar archive": rb".{257}ustar[\0 ]",
    "in version 1 of Feather": rb"FEA1\0",
}
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, BadZipFile, pl.exceptions.PolarsError, pl.exceptions.PanicException)


@contextmanager
def open_table(path: str | Path, layout: Layout, expected: Expected) -> Iterator[Source]:
    """The table at `path`, or on standard input for ``"-"``."""
    check_polars()
    name = "standard input" if str(path) == "-" else repr(str(path))
    if str(path) != "-" and (Path(path).is_dir() or not Path(path).exists()):
        raise ValueError(f"{name} is a folder, not a table." if Path(path).is_dir() else f"There is no file {name}.")
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
        with _blaming(name, layout):
            inner = _unpacked(stream, stack)
            on_disk = inner is stream and str(path) != "-" and Path(path).is_file()
            source = _open(inner, Path(path) if on_disk else None, layout, expected)

        def blocks() -> Iterator[Block]:
            with _blaming(name, layout):
                yield from sifted(source)

        yield replace(source, blocks=blocks())


@contextmanager
def _blaming(name: str, layout: Layout) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        fault = f"is not all {layout.encoding}" if layout.encoding else "mixes text encodings"
        raise ValueError(f"Cannot read {name}: it {fault}. Save it as UTF-8, or name its right --encoding.") from None
    except (*DAMAGE, OSError, getattr(sys.modules.get("compression.zstd"), "ZstdError", OSError)) as error:
        if getattr(error, "errno", None):  # gzip and bz2 raise an OSError without one
            raise
        cause = str(error).partition("\n")[0]
        if "unable to parse time zone" in cause:  # polars takes no offset such as +05:30 for one
            raise ValueError(f"Cannot read {name}: its dates have an unusual time zone. Save them in UTC.") from None
        raise ValueError(f"Cannot read {name}: it is truncated or damaged ({cause}).") from None
    except ValueError as error:
        raise ValueError(f"Cannot read {name}: {str(error)[0].lower()}{str(error)[1:]}") from None


def _unpacked(stream: Any, stack: ExitStack) -> Any:
    for _ in range(MOST_WRAPPERS):
        magic = stream.peek(16)[:16]
        if module := next((name for name, start in COMPRESSED.items() if re.match(start, magic)), None):
            codec = import_module(f"compression.{module}")
            longest = {"options": {codec.DecompressionParameter.window_log_max: 31}} if module == "zstd" else {}
            stream = stack.enter_context(codec.open(stream, **longest))  # as `zstd --long=31` may need
        elif magic.startswith(b"PK\x03\x04"):
            stream = stream if stream.seekable() else io.BufferedReader(io.BytesIO(stream.read()))
            member = _only_member(stream)
            if member is None:
                stream.seek(0)
                break
            stream = stack.enter_context(io.BufferedReader(member))
    return stream


def _only_member(stream: Any) -> Any:
    """The file in a zip archive, or None if the archive is a workbook."""
    try:
        archive = ZipFile(stream)
    except BadZipFile:
        raise ValueError("It is a workbook or a zip archive, but is truncated or damaged.") from None
    names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.[^/.]|__MACOSX/)|/$", name)]
    if {"[Content_Types].xml", "content.xml"} & set(names):
        return None
    if len(names) != 1:
        raise ValueError(f"It is a zip archive of {len(names)} files ({listed(names)}). Unpack the one that you want.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a rare kind of compression
        raise ValueError(f"It is a zip archive that must be unpacked first ({error}).") from None


def _open(stream: Any, on_disk: Path | None, layout: Layout, expected: Expected) -> Source:
    magic = stream.peek(512)[:512]
    for kind, start in UNREAD.items():
        if re.match(start, magic, re.DOTALL):
            raise ValueError(f"It is {kind}, which lazybag does not read. Save the table as CSV or Parquet.")
    if magic.startswith(b"PAR1"):
        layout.allow("Parquet")
        return columnar.read_parquet(on_disk or io.BytesIO(stream.read()))
    if magic.startswith(b"ARROW1\0"):
        layout.allow("Feather")
        return columnar.read_feather(on_disk or io.BytesIO(stream.read()))
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from lazybag.files.workbook import read_workbook

        layout.allow("a workbook", "header", "skip", "sheet")
        return read_workbook(stream.read(), layout, expected)
    return _open_text(utf8_blocks(stream, layout.encoding), layout, expected)


def _open_text(texts: Iterator[bytes], layout: Layout, expected: Expected) -> Source:
    first, line = _skipped(texts, layout.skip or 0)
    if layout.separator is None:
        if arff.START.match(first):
            layout.allow("ARFF", "encoding", "skip")
            return arff.read_arff(b"".join([first, *texts]).decode(), line)
        if json_lines.START.match(first):
            layout.allow("JSON Lines", "encoding", "skip")
            return json_lines.read_json_lines(chain([first], texts), line)
        if svmlight.START.match(first) and not layout.header:
            layout.allow("svmlight", "encoding", "skip", "header")
            return svmlight.read_svmlight(b"".join([first, *texts]), line, expected)
    layout.allow("delimited text", "header", "separator", "encoding", "skip")
    return read_delimited(first, texts, line, layout, expected)


def _skipped(texts: Iterator[bytes], n_lines: int) -> tuple[bytes, int]:
    """The first block with anything below so many lines, and the number of its first line."""
    line = 1
    for text in texts:
        *above, rest = text.split(b"\n", min(max(n_lines + 1 - line, 0), len(text)))
        line += len(above)
        if line > n_lines and rest and not rest.isspace():
            return rest, line
        line += rest.count(b"\n")
    raise ValueError(f"It is empty below the {n_lines:,} lines that --skip passes over." if n_lines else "It is empty.")
