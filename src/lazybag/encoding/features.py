"""From cells to features.

A category has one feature per level. A number has its own value and, if it is binned, one feature
per knot: the two knots around the value share a weight of one, so the first layer can bend at each.
The knot at zero, the column's median, is left at zero, so a row at the median costs no work.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lazybag.encoding.encoder import sample_rows

KNOTS = 32  # compared with a value at once
ROWS_PER_BIN = 20  # at least
FIRST, LEVELS, N_KNOTS = range(3)  # the columns of Basis.layout


@dataclass(frozen=True)
class Basis:
    levels: np.ndarray  # int32 (cells,): the number of categories, or 0 for a number
    knots: np.ndarray  # float32 (cells, a multiple of KNOTS), ascending, padded with infinity

    @cached_property
    def layout(self) -> np.ndarray:
        """int32 (cells, 3): each cell's first feature, its levels and its knots."""
        n_knots = np.isfinite(self.knots).sum(axis=1)
        sizes = np.where(self.levels, self.levels, 1 + n_knots)
        return np.column_stack([np.cumsum(sizes) - sizes, self.levels, n_knots]).astype(np.int32)

    @cached_property
    def n_features(self) -> int:
        return int(np.where(self.levels, self.levels, 1 + self.layout[:, N_KNOTS]).sum())

    def features(self, cells: np.ndarray) -> np.ndarray:
        """The features in full: float32 (rows, features)."""
        if self.n_features == len(self.levels) and not self.levels.any():
            return cells
        features = np.empty((len(cells), self.n_features), dtype=np.float32)
        for values, knots, (first, levels, n_knots) in zip(cells.T, self.knots, self.layout, strict=True):
            if levels:
                features[:, first : first + levels] = values[:, None] == np.arange(levels)
                continue
            features[:, first] = values
            for at, peak in enumerate(np.eye(n_knots)):
                features[:, first + 1 + at] = np.interp(values, knots[:n_knots], peak)
        return features


def plain_basis(levels: np.ndarray, n_knots: int = KNOTS) -> Basis:
    return Basis(levels, np.full((len(levels), n_knots), np.inf, dtype=np.float32))


def sorted_sample(cells: np.ndarray) -> np.ndarray:
    """(cells, rows): each cell's values in order, from which knots are taken."""
    return np.sort(cells[sample_rows(len(cells))].T, axis=1)


def binned_basis(levels: np.ndarray, ordered: np.ndarray, bins: int) -> Basis:
    knots = {cell: _knots(ordered[cell], bins) for cell in np.flatnonzero(levels == 0).tolist()} if bins else {}
    basis = plain_basis(levels, (max(map(len, knots.values()), default=0) // KNOTS + 1) * KNOTS)
    for cell, own in knots.items():
        if len(own) > 2:
            basis.knots[cell, : len(own)] = own
    return basis


def _knots(ordered: np.ndarray, bins: int) -> list[float]:
    """Zero, and quantiles of the values on each side of it. A spike there takes up only the one knot."""
    below, above = ordered[: ordered.searchsorted(-1e-6)], ordered[ordered.searchsorted(1e-6) :]
    n_off = len(below) + len(above)
    bins = min(bins, 1 + n_off // ROWS_PER_BIN)
    knots = {0.0}
    for side in (below[::-1], above):
        if len(side):
            n_bins = max(1, round(bins * len(side) / n_off))
            knots.update(side[np.arange(1, n_bins + 1) * (len(side) - 1) // n_bins].tolist())
    return sorted(knots)
