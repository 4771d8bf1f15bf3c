"""A table file as blocks of rows, whatever its format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl


class Block(NamedTuple):
    frame: pl.DataFrame  # the cells of a text file are still text
    lines: np.ndarray  # where each row is in the file, from 1


@dataclass(frozen=True)
class Source:
    blocks: Iterator[Block]
    has_header: bool = True
    number_style: str = ""
    unit: str = "line"  # what `Block.lines` counts


def text_block(names: list[str], rows: Sequence[Sequence[str]], lines: Sequence[int]) -> Block:
    columns = zip(*rows, strict=True) if rows else [[]] * len(names)
    cells = {name: [cell.strip() or None for cell in column] for name, column in zip(names, columns, strict=True)}
    return Block(pl.DataFrame(cells, schema=dict.fromkeys(names, pl.String)), np.array(lines, dtype=int))
