"""A table file as blocks of rows, whatever its format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from lazybag.tables.frames import Table

NO_LINES = np.zeros(0, dtype=int)


class Block(NamedTuple):
    frame: pl.DataFrame  # the cells of a text file are still text
    lines: np.ndarray  # where each row is in the file, from 1
    blank: np.ndarray = NO_LINES  # lines that hold no row at all
    passed: np.ndarray = NO_LINES  # rows that were taken out, but keep their place among the answers


@dataclass(frozen=True)
class Source:
    blocks: Iterator[Block]
    has_header: bool = True
    separator: str = ""  # of delimited text
    unit: str = "line"  # what `Block.lines` counts
    by_hand: bool = False  # people edit this format, and may have put more in it than rows
    titles: Sequence[int] = ()  # lines around the header that were passed over
    index: Sequence[str] = ()  # columns that hold pandas' row labels
    sparse: Table | None = None  # all but the label. The blocks then have, beside it, only their rows' numbers in this.


def text_block(names: list[str], rows: Sequence[Sequence[str]], lines: Sequence[int]) -> Block:
    columns = zip(*rows, strict=True) if rows else [[]] * len(names)
    cells = {name: [cell.strip() or None for cell in column] for name, column in zip(names, columns, strict=True)}
    return Block(pl.DataFrame(cells, schema=dict.fromkeys(names, pl.String)), np.array(lines, dtype=int))
