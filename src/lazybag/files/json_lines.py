"""JSON Lines: an object on each line."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from lazybag.files.source import Block, Source

START = re.compile(rb'\s*+(?:\[\s*+)?\{\s*+"(?:[^"\\]++|\\.)*+"\s*+:')


def read_json_lines(texts: Iterator[bytes], first_line: int) -> Source:
    return Source(_blocks(texts, first_line))


def _blocks(texts: Iterator[bytes], first_line: int) -> Iterator[Block]:
    schema: dict[str, Any] = {}  # a row may leave out any key
    for text in texts:
        rows = {line: row for line, row in enumerate(map(bytes.strip, text.split(b"\n")), first_line) if row}
        first_line += text.count(b"\n")
        for line, row in rows.items():
            if row[:1] + row[-1:] != b"{}":
                raise ValueError(f"Line {line:,} is not one whole object, as JSON Lines needs. Mend or remove it.")
        if rows:
            text = b"\n".join(rows.values())
            found = pl.scan_ndjson(text, infer_schema_length=None).collect_schema()
            if len(rows) == 1 and not schema and all(dtype.is_nested() for dtype in found.values()):
                raise ValueError("It is one nested JSON object. Save it as JSON Lines, with a row on each line.")
            schema |= {name: pl.String if dtype.is_nested() else dtype for name, dtype in found.items()}
            frame = pl.read_ndjson(text, schema=schema).with_columns(pl.col(pl.String).replace("", None))
            yield Block(frame, np.array(list(rows)))
