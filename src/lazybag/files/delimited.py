"""Text tables whose cells are separated by commas, semicolons, tabs, bars or runs of spaces.

Python's csv module is the reference. polars reads a large block some twenty times faster, and its
result is taken when the counts of lines and separators show that the block was regular.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, islice
from operator import and_

import numpy as np
import polars as pl

from lazybag.files.header import find_start, usual_length
from lazybag.files.source import Block, Source, text_block

SPACES = " "
HEAD_ROWS = 1_000
HEAD_BYTES = 2**17
SMALL = 2**16  # bytes, below which polars gains nothing


def read_delimited(first: bytes, others: Iterator[bytes], expected: Sequence[str]) -> Source:
    head = b"".join(islice(io.BytesIO(first), 20))
    head = first[: first.find(b"\n", max(HEAD_BYTES, len(head))) + 1 or None]
    separator = _separator(head.decode())
    numbered = list(islice(_rows(head.decode(), separator, 1, strict=False), HEAD_ROWS))
    if not numbered:
        raise ValueError("It is empty.")
    start = find_start([row for _, row in numbered], expected)
    line = (
        numbered[start.first_row][0]
        if start.first_row < len(numbered)
        else numbered[-1][0] + "".join(numbered[-1][1]).count("\n") + 1
    )
    skipped = sum(map(len, islice(io.BytesIO(head), line - 1)))
    padded = any(cell != cell.strip() for _, row in numbered[:30] for cell in row) or f"{separator} ".encode() in head
    blocks = _blocks(chain([first[skipped:]], others), line, start.names, separator, padded)
    return Source(blocks, start.has_header, "point" if separator == "," else "")


def _separator(head: str) -> str:
    """The one that gives the most rows of equal length. Spaces are the last resort, or stand in for uneven tabs."""
    shapes = {}
    for separator in (mark for mark in "\t;|," + SPACES if mark in head or mark == SPACES):
        rows = [row for _, row in islice(_rows(head, separator, 1, strict=False), HEAD_ROWS)]
        length, count = usual_length(rows)
        if length > 1:
            shapes[separator] = count / len(rows), length
    spaces = shapes.pop(SPACES, (0, 0))
    if not shapes:
        return SPACES if spaces[0] > 0.6 else ","
    best = max(shapes, key=lambda separator: shapes[separator][0])
    share, length = shapes[best]
    return SPACES if spaces[0] > share and (share < 0.3 or (best == "\t" and spaces[1] == length)) else best


def _rows(text: str, separator: str, first_line: int, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    lines: Iterator[str] = io.StringIO(
        re.sub(rf'" +(?={re.escape(separator)}|\r?$)', '"', text, flags=re.MULTILINE) if separator != SPACES else text
    )
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # polars has no limit, so neither may this
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        if strict:
            raise ValueError(f"Line {line:,} cannot be read ({error}). Check its quotation marks.") from None


def _blocks(texts: Iterator[bytes], line: int, names: list[str], separator: str, padded: bool) -> Iterator[Block]:
    for text in texts:
        octets = np.frombuffer(text, dtype=np.uint8)
        n_lines = int(np.count_nonzero(octets == ord("\n")))
        frame = None
        if len(text) > SMALL and separator != SPACES:
            frame = _regular(text, octets, n_lines + (not text.endswith(b"\n")), names, separator)
        untidy = padded or (frame is not None and b'"' in text and b'""' in text) or (b"\r" in text and b"\r\r" in text)
        if frame is None:
            block = _careful(text.decode(), line, names, separator)
        else:
            frame = frame.select(pl.all().str.strip_chars().replace("", None)) if untidy else frame
            block = Block(frame, np.arange(line, line + frame.height))
        yield _without_stray_rows(block)
        line += n_lines


def _regular(text: bytes, octets: np.ndarray, n_lines: int, names: list[str], separator: str) -> pl.DataFrame | None:
    quoted = b'"' in text
    if quoted and (f'{separator} "'.encode() in text or f'" {separator}'.encode() in text):
        return None
    try:
        frame = pl.read_csv(text, has_header=False, separator=separator, schema=dict.fromkeys(names, pl.String))
    except (pl.exceptions.PolarsError, OSError):  # it takes a block that starts with "x^" for compressed
        return None
    extra = np.count_nonzero(octets == ord(separator)) - (len(names) - 1) * n_lines
    if quoted:
        extra -= frame.select(pl.sum_horizontal(pl.all().str.count_matches(separator, literal=True).sum())).item()
    return frame if frame.height == n_lines and not extra else None


def _careful(text: str, first_line: int, names: list[str], separator: str) -> Block:
    numbered = list(_rows(text, separator, first_line))
    for line, row in numbered:
        if len(row) != len(names):
            raise ValueError(f"Line {line:,} has {len(row)} cells instead of {len(names)}. Mend or remove that line.")
    return text_block(names, [row for _, row in numbered], [line for line, _ in numbered])


def _without_stray_rows(block: Block) -> Block:
    """Leave out blank rows, and the header where files that were joined repeat it."""
    frame = block.frame
    first = frame.to_series(0).alias("")  # polars takes a name such as ^a$ for a pattern
    if not first.has_nulls() and not (first == frame.columns[0]).any():
        return block
    blank = reduce(and_, (series.alias("").is_null() for series in frame))
    keep = ~(blank | reduce(and_, (series.alias("").eq_missing(series.name) for series in frame)))
    return Block(frame.filter(keep), block.lines[keep.to_numpy()])
