"""From features to terms, and to the inputs of a first layer.

A category has one term per level. A number has its own value and, if it is binned, one term
per knot: the two knots around the value share a weight of one, so a net can bend at each. The knot
at zero, the column's median, is left at zero, so a row at the median costs no work.

With a rank of 0, the terms are the inputs. Otherwise each member learns up to that many *curves*
for a feature, each a weighted sum of the feature's own terms, and those are the inputs.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lazybag.encoding.scaling import TOGETHER, sample_rows
from lazybag.utils.threads import blocks

KNOTS = 32  # compared with a value at once
ROWS_PER_BIN = 20  # at least
MAX_KNOTS = 4_000  # in all columns together, where a wide table would otherwise have more
MAX_RANK = 4
FIRST, LEVELS, N_KNOTS, FIRST_INPUT, N_INPUTS = range(5)  # the columns of Basis.layout


@dataclass(frozen=True)
class Basis:
    levels: np.ndarray  # int32 (features,): the number of categories, or 0 for a number
    knots: np.ndarray  # float32 (features, a multiple of KNOTS), ascending, padded with infinity
    rank: int = 0

    @cached_property
    def layout(self) -> np.ndarray:
        """int32 (features, 5): each feature's first term, levels, knots, first input and inputs."""
        n_knots = np.isfinite(self.knots).sum(axis=1)
        n_terms = np.where(self.levels, self.levels, 1 + n_knots)
        inputs = np.minimum(n_terms, self.rank) if self.rank else n_terms
        columns = np.cumsum(n_terms) - n_terms, self.levels, n_knots, np.cumsum(inputs) - inputs, inputs
        return np.column_stack(columns).astype(np.int32)

    @cached_property
    def n_terms(self) -> int:
        return int(np.where(self.levels, self.levels, 1 + self.layout[:, N_KNOTS]).sum())

    @cached_property
    def edges(self) -> np.ndarray:
        """int64 (features + 1,): each feature's first term, and where the last feature's terms end."""
        return np.append(self.layout[:, FIRST], self.n_terms).astype(np.int64)

    @cached_property
    def n_inputs(self) -> int:
        return int(self.layout[:, N_INPUTS].sum())

    @cached_property
    def has_curve(self) -> np.ndarray:
        """bool (terms, rank): False where a term's feature has fewer curves than the rank."""
        return np.arange(self.rank) < self.layout[self.tents.feature, N_INPUTS, None]

    @cached_property
    def tents(self) -> Tents:
        feature = np.repeat(np.arange(len(self.levels)), np.diff(self.edges))
        peak, rise, fall, height = np.zeros((4, self.n_terms), dtype=np.float32)
        for knots, (first, levels, n_knots, *_) in zip(self.knots, self.layout.tolist(), strict=True):
            if levels:
                own = slice(first, first + levels)
                peak[own], rise[own], fall[own], height[own] = np.arange(levels), 1, 1, 1
            elif n_knots:
                own = slice(first + 1, first + 1 + n_knots)
                peak[own], height[own] = knots[:n_knots], 1
                rise[own][1:] = fall[own][:-1] = 1 / np.diff(knots[:n_knots])
        return Tents(feature, peak, rise, fall, height)

    def terms(self, features: np.ndarray, which: slice = slice(None)) -> np.ndarray:
        """The terms in full, or some of them: float32 (rows, terms)."""
        feature, peak, rise, fall, height = (array[which] for array in self.tents)
        terms = features.take(feature, axis=1)
        for rows in blocks(len(features) if height.any() else 0, TOGETHER // max(len(feature), 1) + 1):
            block = terms[rows]
            offset = block - peak
            block[...] = np.maximum(height + np.minimum(offset * rise, -offset * fall), 0) + block * (1 - height)
        return terms


class Tents(NamedTuple):
    """Each term as a function of its feature, for code that does not look terms up.

    A level or a knot is a tent of height 1 around `peak`. A term of height 0 is the feature itself.
    """

    feature: np.ndarray
    peak: np.ndarray
    rise: np.ndarray
    fall: np.ndarray
    height: np.ndarray


def plain_basis(levels: np.ndarray, n_knots: int = KNOTS) -> Basis:
    return Basis(levels, np.full((len(levels), n_knots), np.inf, dtype=np.float32))


def sorted_sample(features: np.ndarray) -> np.ndarray:
    """(features, rows): each feature's values in order, from which knots are taken."""
    return np.sort(features[sample_rows(len(features))].T, axis=1)


def binned_basis(levels: np.ndarray, ordered: np.ndarray, bins: int, rank: int) -> Basis:
    numbers = np.flatnonzero(levels == 0).tolist()
    bins = min(bins, MAX_KNOTS // max(len(numbers), 1))
    knots = {feature: _knots(ordered[feature], bins) for feature in numbers} if bins > 1 else {}
    basis = plain_basis(levels, (max(map(len, knots.values()), default=0) // KNOTS + 1) * KNOTS)
    for feature, own in knots.items():
        if len(own) > 2:
            basis.knots[feature, : len(own)] = own
    return replace(basis, rank=rank)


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
