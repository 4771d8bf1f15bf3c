"""Taking out what is not a row of data, and saying how much that was."""

import re
from collections.abc import Iterator
from math import isclose

import numpy as np
import polars as pl

from lazybag.files.header import any_value
from lazybag.files.source import NO_LINES, Block, Source
from lazybag.tables.words import is_number_gap
from lazybag.utils.checks import warn

TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|totale|totaal", re.IGNORECASE)


class Tally:
    def __init__(self, unit: str) -> None:
        self.unit, self.kinds = unit, dict[str, tuple[int, int]]()

    def add(self, kind: str, lines: np.ndarray) -> None:
        """`kind` has ``{s}`` where its plural does."""
        if len(lines):
            count, first = self.kinds.get(kind, (0, lines[0]))
            self.kinds[kind] = count + len(lines), first

    def tell(self) -> None:
        parts = [
            f"{count:,} {kind.format(s='s' * (count > 1))} ({'from ' * (count > 1)}{self.unit} {first:,})"
            for kind, (count, first) in self.kinds.items()
        ]
        if parts:
            warn(f"Passed over {', '.join(parts)}.")


def sifted(source: Source) -> Iterator[Block]:
    """Blocks without empty rows, repeated headers and a closing row of totals.

    The first two keep their places, except below the last row of a file that people edit, where they are litter.
    """
    tally, n_rows = Tally(source.unit), 0
    tally.add("row{s} of titles, notes or units", np.array(source.titles))
    passed = blank = NO_LINES
    for block in _without_totals((_without_strays(block, source, tally) for block in source.blocks), source, tally):
        passed, blank = np.append(passed, block.passed), np.append(blank, block.blank)
        end = block.lines.max(initial=0) if source.by_hand else np.inf
        tally.add("blank line{s}", blank[blank < end])
        if len(block.lines) or (passed < end).any():
            yield Block(block.frame, block.lines, passed=passed[passed < end])
            passed, blank = passed[passed > end], blank[blank > end]
        n_rows += len(block.lines)
    if not n_rows:
        raise ValueError("It has no rows.")
    tally.tell()


def _rows_where(frame: pl.DataFrame, named: bool) -> np.ndarray:
    """The rows in which every cell is a gap, or is its column's name. The first column mostly settles that."""
    found = np.full(frame.height, True)
    for series in frame:
        if (series.dtype != pl.String) if named else not series.has_nulls():
            return np.full(frame.height, False)
        cells = series.alias("")  # polars takes a name such as ^a$ for a pattern
        found &= (cells.eq_missing(series.name) if named else cells.is_null()).to_numpy()
        if not found.any():
            break
    return found


def _without_strays(block: Block, source: Source, tally: Tally) -> Block:
    stray = _rows_where(block.frame, named=False)
    tally.add("empty row{s}", np.sort(np.append(block.passed, block.lines[stray])))
    if source.by_hand and source.has_header:  # where files were joined
        repeated = _rows_where(block.frame, named=True)
        tally.add("repeated header{s}", block.lines[repeated])
        stray |= repeated
    if not stray.any():
        return block
    return Block(
        block.frame.filter(~stray), block.lines[~stray], block.blank, np.append(block.passed, block.lines[stray])
    )


def _without_totals(blocks: Iterator[Block], source: Source, tally: Tally) -> Iterator[Block]:
    """A block that ends in totals is held until it is known to be the last."""
    held: list[Block] = []
    for at, block in enumerate(blocks):
        if len(block.lines):
            yield from held
            held = []
        if held or source.by_hand and len(block.lines) and _ends_in_totals(block.frame, whole=not at):
            held.append(block)
        else:
            yield block
    if held:
        tally.add("row of totals", held[0].lines[-1:])
        yield held[0]._replace(frame=held[0].frame[:-1], lines=held[0].lines[:-1])


def _ends_in_totals(frame: pl.DataFrame, whole: bool) -> bool:
    """The word alone could be a name. It must be new to its column, and stand among numbers or beside sums or gaps."""
    cells = {at: cell for at, cell in enumerate(frame.row(-1)) if isinstance(cell, str) and not is_number_gap(cell)}
    at = min(cells, default=0)
    if not TOTAL.fullmatch(word := cells.pop(at, "").strip()):
        return False
    above = [series.alias("")[:-1].to_physical().cast(pl.String) for series in frame]
    if word in above[at] or any(any_value(cell) is None for cell in cells.values()):
        return False
    gaps = any(column not in cells and column != at and series.count() for column, series in enumerate(above))
    if (
        not whole
        or gaps
        or above[at].count()
        and all(any_value(cell) is not None for cell in above[at].drop_nulls()[:20])
    ):
        return True
    sums = (
        (any_value(cell), sum(any_value(other or "") or 0 for other in above[column])) for column, cell in cells.items()
    )
    return any(total and isclose(total, found, rel_tol=1e-3) for total, found in sums)
