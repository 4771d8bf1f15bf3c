"""From the values of columns to cells, a few cells at a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import isfinite
from typing import Literal, NamedTuple

import numpy as np

from lazybag.encoding.dates import cycle

Scaling = Literal["robust", "range"]
Values = Callable[[np.ndarray, slice], np.ndarray]  # of some used columns and rows: new float64 (columns, rows)
TOGETHER = 2**15  # values scaled at once, so that the temporaries stay in cache
FAR = 1e6  # scaled values are held within this, so that float32 never overflows
KNEE = 2.0  # robust scaling is linear for about this many quartile ranges, then logarithmic


class Cell(NamedTuple):
    """One entry of an encoded row: ``(value - centre) * factor``, or `fill` for a gap."""

    column: int
    part: str  # "value", "gap", "code", or a date's cycle
    levels: int = 0  # the number of categories, or 0 for a number
    centre: float = 0.0
    factor: float = 1.0
    fill: float = 0.0

    def is_squashed(self, scaling: Scaling) -> bool:
        return scaling == "robust" and not self.levels and self.part != "gap"


class Group(NamedTuple):
    """Cells that take the same steps."""

    part: str
    squashed: bool
    places: np.ndarray  # among the cells
    sources: np.ndarray  # among the used columns
    centre: np.ndarray  # (cells, 1), like the next two
    factor: np.ndarray
    fill: np.ndarray


class Scaler:
    """`names` are those of the used columns."""

    def __init__(self, cells: Sequence[Cell], scaling: Scaling, names: list[str]) -> None:
        self._n_cells, self._names = len(cells), names
        self.block = min(max(2**22 // max(len(cells), 1), 256), 5_000)  # NumPy broadcasts faster past 4,096 rows
        alike = defaultdict(list)
        for at, cell in enumerate(cells):
            alike[cell.part, cell.is_squashed(scaling)].append(at)
        sources = np.unique([cell.column for cell in cells], return_inverse=True)[1]
        self._groups = [
            Group(*steps, np.array(places), sources[places], *np.array([cells[at][3:] for at in places]).T[:, :, None])
            for steps, places in alike.items()
        ]

    def scale(self, values_of: Values, rows: slice) -> np.ndarray:
        """The cells of a `block` of rows or fewer: float32 (rows, cells), in Fortran order."""
        n_rows = rows.stop - rows.start
        cells, step = np.empty((self._n_cells, n_rows), dtype=np.float32), TOGETHER // n_rows + 1
        with np.errstate(over="ignore", invalid="ignore"):
            for whole in self._groups:
                for group in [whole] if len(whole.places) <= step else _split(whole, step):
                    cells[group.places] = self._scaled(group, values_of(group.sources, rows))
        return cells.T

    def _scaled(self, group: Group, values: np.ndarray) -> np.ndarray:
        clean = isfinite(np.add.reduce(values, axis=None))
        if not clean and np.isinf(values).any():
            raise infinity_error(self._names[group.sources[np.isinf(values).any(axis=1).argmax()]])
        if group.part == "gap":
            return np.isnan(values)
        if group.part not in ("value", "code"):
            values = cycle(group.part, values)
        values -= group.centre
        values *= group.factor
        values.clip(-FAR, FAR, out=values)
        if group.squashed:  # outliers keep their order but not their pull
            sizes = np.abs(values)
            sizes *= 1 / KNEE
            np.copysign(np.log1p(sizes, out=sizes), values, out=values)
            values *= KNEE
        if not clean:
            np.copyto(values, group.fill, where=np.isnan(values))
        return values


def _split(group: Group, step: int) -> list[Group]:
    starts = range(0, len(group.places), step)
    return [Group(group.part, group.squashed, *(own[at : at + step] for own in group[2:])) for at in starts]


def infinity_error(name: str) -> ValueError:
    return ValueError(f"Column {name!r} holds infinity. Replace it with a finite number or a gap.")
