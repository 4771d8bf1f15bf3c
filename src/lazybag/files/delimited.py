"""Text tables whose cells are separated by commas, semicolons, tabs, bars or runs of spaces.

Python's csv module is the reference. polars reads a large block some twenty times faster, and its
result is taken when the counts of lines and separators show that the block was regular.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

from lazybag.files.header import HEAD_ROWS, find_start, usual_length
from lazybag.files.options import SPACES, Expected, Layout
from lazybag.files.source import Block, Source, text_block

HEAD_BYTES = 2**17
FEWEST_LINES = re.compile(rb"(?:\s*+[^\n]*+){20}")  # in the head, however long they are
SMALL = 2**16  # bytes, below which polars gains nothing


def read_delimited(first: bytes, others: Iterator[bytes], line: int, layout: Layout, expected: Expected) -> Source:
    """`line` is the number of the first line of `first`."""
    fewest = FEWEST_LINES.match(first)
    head = first[: first.find(b"\n", max(HEAD_BYTES, fewest.end() if fewest else 0)) + 1 or None]
    separator = layout.separator or _separator(head.decode())
    top = _head_rows(head.decode(), separator, line)
    if not top:
        raise ValueError("It is empty.")
    lines, ends, rows = zip(*top, strict=True)
    start = find_start(rows, layout, expected)
    body = ends[start.first_row - 1] if start.first_row else line
    skipped = sum(map(len, islice(io.BytesIO(head), body - line)))
    padded = any(cell != cell.strip() for row in rows[:30] for cell in row) or f"{separator} ".encode() in head
    blocks = _blocks(chain([first[skipped:]], others), body, start.names, separator, padded)
    return Source(blocks, start.header is not None, separator, by_hand=True, titles=start.titles(lines))


def _separator(head: str) -> str:
    """The one that gives the most rows of equal length. Spaces are the last resort, or stand in for uneven tabs."""
    shapes = {}
    for separator in (mark for mark in "\t;|," + SPACES if mark in head or mark == SPACES and "\t" in head):
        rows = [row for *_, row in _head_rows(head, separator, 1)]
        length, count = usual_length(rows)
        if length > 1:
            shapes[separator] = count / len(rows), length
    spaces = shapes.pop(SPACES, (0, 0))
    if not shapes:
        return SPACES if spaces[0] > 0.6 else ","
    best = max(shapes, key=lambda separator: shapes[separator][0])
    share, length = shapes[best]
    return SPACES if spaces[0] > share and (share < 0.3 or (best == "\t" and spaces[1] == length)) else best


def _head_rows(head: str, separator: str, line: int) -> list[tuple[int, int, list[str]]]:
    filled = (item for item in _rows(head, separator, line, strict=False) if any(map(str.strip, item[2])))
    return list(islice(filled, HEAD_ROWS))


def _rows(text: str, separator: str, first_line: int, strict: bool = True) -> Iterator[tuple[int, int, list[str]]]:
    """Each row, after the line on which it starts and the line on which the next does."""
    if separator != SPACES and '" ' in text:  # the csv module takes no padding after a quoted cell
        mark = re.escape(separator)
        text = re.sub(rf'(?m)(?:^|(?<={mark})) *+("(?:[^"]++|"")*+")(?: ++(?={mark}|\r?$))?', r"\1", text)
    lines: Iterator[str] = io.StringIO(text)
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # polars has no limit, so neither may this
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for row in reader:
            yield line, (line := first_line + reader.line_num), row
    except csv.Error as error:
        if strict:
            raise ValueError(f"Line {line:,} cannot be read ({error}). Check its quotation marks.") from None


def _blocks(texts: Iterator[bytes], line: int, names: list[str], separator: str, padded: bool) -> Iterator[Block]:
    for text in texts:
        octets = np.frombuffer(text, dtype=np.uint8)
        n_lines = int(np.count_nonzero(octets == ord("\n")))
        frame = None
        if len(text) > SMALL and separator != SPACES and separator.isascii():
            frame = _regular(text, octets, n_lines + (not text.endswith(b"\n")), names, separator)
        if frame is None:
            yield _careful(text.decode(), line, names, separator)
        else:
            untidy = padded or (b'"' in text and b'""' in text) or (b"\r" in text and b"\r\r" in text)
            frame = frame.select(pl.all().str.strip_chars().replace("", None)) if untidy else frame
            yield Block(frame, np.arange(line, line + frame.height))
        line += n_lines


def _regular(text: bytes, octets: np.ndarray, n_lines: int, names: list[str], separator: str) -> pl.DataFrame | None:
    quoted = b'"' in text
    if quoted and (f'{separator} "'.encode() in text or f'" {separator}'.encode() in text):
        return None
    extra = np.count_nonzero(octets == ord(separator)) - (len(names) - 1) * n_lines
    if extra < 0:  # polars would fill each blank line with a whole row of gaps
        return None
    try:
        frame = pl.read_csv(text, has_header=False, separator=separator, schema=dict.fromkeys(names, pl.String))
    except pl.exceptions.PolarsError, OSError:  # it takes a block that starts with "x^" for compressed
        return None
    if quoted:
        extra -= frame.select(pl.sum_horizontal(pl.all().str.count_matches(separator, literal=True).sum())).item()
    return frame if frame.height == n_lines and not extra else None


def _careful(text: str, first_line: int, names: list[str], separator: str) -> Block:
    width, rows, lines = len(names), [], []
    blank: list[int] = []
    empty: list[int] = []
    written = text.split("\n") if '"' in text and width > 1 else []
    for line, end, row in _rows(text, separator, first_line):
        if end > line + 1 and written and _are_rows(written[line - first_line : end - first_line], separator, width):
            raise ValueError(
                f"Line {line:,} opens a quotation that runs on to line {end - 1:,}, over what look like rows. "
                "Remove that quotation mark, or put the cell in quotes and double the mark."
            )
        if len(row) == width:
            rows.append(row)
            lines.append(line)
        elif any(map(str.strip, row)):
            raise ValueError(f"Line {line:,} has {len(row)} cells instead of {width}. Mend or remove that line.")
        else:
            (blank if len(row) < 2 <= width else empty).append(line)
    return text_block(names, rows, lines)._replace(blank=np.array(blank, dtype=int), passed=np.array(empty, dtype=int))


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether the lines of a quoted cell are each a whole row, as between two inch marks.

    Real text has a comma or two by chance, and spaces after its commas. It seldom has tabs.
    """
    lines = [line for line in lines if line.strip()]
    prose = separator == SPACES or (len(lines) - 1) * (width - 1) < 3 or any(f"{separator} " in line for line in lines)
    return (separator == "\t" or not prose) and all(line.count(separator) == width - 1 for line in lines)
