"""Parquet and Feather, which declare their columns' names and types."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from lazybag.files.source import Block, Source

BLOCK_CELLS = 2**22
INDEX = re.compile(r'"index_columns": ?(\[.*?\])(?=, ?"|})')


def read_parquet(file: Path | io.BytesIO) -> Source:
    return _source(pl.scan_parquet(file, glob=False), pl.read_parquet_metadata(file).get("pandas", ""))


def read_feather(file: Path | io.BytesIO) -> Source:
    """polars does not give a Feather file's metadata, which is plain text in the message that follows the magic."""
    with file.open("rb") if isinstance(file, Path) else io.BytesIO(file.getvalue()) as opened:
        schema = opened.read(int.from_bytes(opened.read(16)[12:], "little") % 2**27)
    return _source(pl.scan_ipc(file, glob=False), schema.decode(errors="replace"))


def _source(scan: pl.LazyFrame, pandas_metadata: str) -> Source:
    stored = INDEX.search(pandas_metadata)
    index = [name for name in json.loads(stored[1]) if isinstance(name, str)] if stored else []
    return Source(_blocks(scan.select(pl.exclude(r"^__index_level_\d+__$"))), unit="row", index=index)


def _blocks(scan: pl.LazyFrame) -> Iterator[Block]:
    n_rows, step = scan.select(pl.len()).collect().item(), BLOCK_CELLS // max(len(scan.collect_schema()), 1) + 1
    for start in range(0, n_rows, step):
        frame = scan.slice(start, step).collect()
        yield Block(frame, np.arange(start, start + frame.height) + 1)
