"""JSON Lines: an object on each line."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from lazybag.files.source import Block, Source

STRING = rb'"(?:[^"\\]++|\\.)*+"'
START = re.compile(rb"\s*+(?:\[\s*+)?\{\s*+" + STRING + rb"\s*+:")
UNOFFICIAL = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}  # as Python's json module writes them


def read_json_lines(texts: Iterator[bytes], first_line: int) -> Source:
    return Source(_blocks(texts, first_line))


def _blocks(texts: Iterator[bytes], first_line: int) -> Iterator[Block]:
    schema: dict[str, Any] = {}  # a row may leave out any key
    for text in texts:
        if b"NaN" in text or b"Infinity" in text:
            text = re.sub(STRING + rb"|NaN|-?Infinity", lambda word: UNOFFICIAL.get(word[0], word[0]), text)
        rows = {line: row for line, row in enumerate(map(bytes.strip, text.split(b"\n")), first_line) if row}
        first_line += text.count(b"\n")
        if not rows:
            continue
        if not all(row[:1] + row[-1:] == b"{}" for row in rows.values()):
            _blame(rows)
        text = b"\n".join(rows.values())
        try:
            found = pl.scan_ndjson(text, infer_schema_length=None).collect_schema()
            if len(rows) == 1 and not schema and all(dtype.is_nested() for dtype in found.values()):
                raise ValueError("It is one nested JSON object. Save it as JSON Lines, with a row on each line.")
            schema |= {name: pl.String if dtype.is_nested() else dtype for name, dtype in found.items()}
            frame = pl.read_ndjson(text, schema=schema)
        except pl.exceptions.PolarsError:  # a bad line, or a key with values of no one type, such as true and 0.5
            _blame(rows)
            records = [json.loads(row) for row in rows.values()]
            schema |= {name: pl.String for record in records for name in record}
            frame = pl.DataFrame({name: [_text(own.get(name)) for own in records] for name in schema})
        yield Block(frame.with_columns(pl.col(pl.String).replace("", None)), np.array(list(rows)))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _blame(rows: dict[int, bytes]) -> None:
    """polars does not say which line it cannot read."""
    for line, row in rows.items():
        try:
            if isinstance(json.loads(row), dict):
                continue
        except ValueError, RecursionError:
            pass
        raise ValueError(
            f"Line {line:,} is not one whole object, as JSON Lines needs. Save the table with one object on each line."
        )
