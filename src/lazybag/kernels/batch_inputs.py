"""For training in batches: a row's inputs as a list of those that are not zero. Bins and categories are look-ups.

features  float32 (rows, features)
layout    int32 (features, 5), and knots float32 (features, knots): see `lazybag.encoding.basis`
weights   float32 (weight rows, width): see `lazybag.model.packing`
list      the weight rows to sum and the values that multiply them. The last entry is the bias.
look-ups  with curves, three numbers in `places` and three in `shares` for each feature in a list. They are
          where the feature's own value and its lower knot or level are among the curves, and where its
          inputs end in the list; and what that value, that knot and the next count for.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numba import float32, int32, int64, uint32, uint64

from lazybag.encoding.basis import FIRST, FIRST_INPUT, KNOTS, LEVELS, MAX_RANK, N_INPUTS, N_KNOTS
from lazybag.kernels.compile import inline, writes
from lazybag.kernels.objectives import ONE, ZERO
from lazybag.kernels.vectors import lanes_above, load, lowest_bit, store
from lazybag.model.packing import LANES, Packing, aligned_zeros, padded
from lazybag.model.packing import first_row as plain_first_row

first_row = inline(plain_first_row)


class Work(NamedTuple):
    """Room for one row's passes forward and back."""

    rows: Annotated[np.ndarray, writes(uint32, 2)]  # (layers, entries): each layer's list of weight rows,
    values: Annotated[np.ndarray, writes(float32, 2)]  # their values,
    lengths: Annotated[np.ndarray, writes(int64, 1)]  # and how many there are
    places: Annotated[np.ndarray, writes(uint32, 1)]  # (3 * features,): the first list's look-ups
    shares: Annotated[np.ndarray, writes(float32, 1)]
    hidden: Annotated[np.ndarray, writes(float32, 2)]  # (layers, width)
    deltas: Annotated[np.ndarray, writes(float32, 2)]
    signal: Annotated[np.ndarray, writes(float32, 2)]  # see `lazybag.kernels.objectives`


def new_work(packing: Packing) -> Work:
    n_features, depth, width = len(packing.basis.levels), packing.depth, packing.room
    entries = depth, max(MAX_RANK * n_features, width) + MAX_RANK
    lists = np.empty(entries, np.uint32), np.empty(entries, np.float32), np.empty(depth, np.int64)
    look_ups = np.empty(3 * n_features, np.uint32), np.empty(3 * n_features, np.float32)
    signal = aligned_zeros(3, padded(packing.n_outputs, LANES))
    return Work(*lists, *look_ups, aligned_zeros(depth, width), aligned_zeros(depth, width), signal)


@inline
def locate(x: float, feature: int, n_knots: int, knots: np.ndarray) -> tuple[int, float]:
    """The upper of the two knots around `x`, and its share."""
    above = 0
    for last in range(KNOTS - 1, n_knots - 1, KNOTS):
        above += KNOTS * (knots[feature, last] <= x)
    above += lowest_bit(lanes_above(load(knots, feature, above, KNOTS), x))
    upper = uint64(min(max(above, 1), n_knots - 1))
    low, high = knots[feature, upper - uint64(1)], knots[feature, upper]
    return int64(upper), min(max((x - low) / (high - low), ZERO), ONE)


@inline
def list_terms(
    features: np.ndarray, row: int, layout: np.ndarray, numbers: bool, index: np.ndarray, value: np.ndarray
) -> int:
    """Without curves: list a row's levels and, if `numbers`, its numbers that are not zero. Return how many."""
    n = uint64(0)
    for feature in range(features.shape[1]):
        x, first = features[row, feature], layout[feature, FIRST]
        if layout[feature, LEVELS]:
            index[n], value[n] = first + int32(x), ONE
            n += uint64((x >= 0) & (x < layout[feature, LEVELS]))
        else:
            index[n], value[n] = first, x
            n += uint64((x != 0) & numbers)
    return n


@inline
def list_curves(features: np.ndarray, row: int, layout: np.ndarray, knots: np.ndarray, work: Work) -> int:
    """Write which inputs a row has into the first list, and its look-ups. Return how many."""
    index, places, shares = work.rows[0], work.places, work.shares
    n, look = uint64(0), uint64(0)
    for feature in range(features.shape[1]):
        x, first, n_knots = features[row, feature], layout[feature, FIRST], layout[feature, N_KNOTS]
        lower, own, below, above, present = 0, x, ZERO, ZERO, x != 0
        if layout[feature, LEVELS]:
            lower, own, below, present = int64(x), ZERO, ONE, (x >= 0) & (x < layout[feature, LEVELS])
        elif n_knots:
            lower, above = locate(x, feature, n_knots, knots)
            below = ONE - above
        for curve in range(MAX_RANK):
            index[n + uint64(curve)] = layout[feature, FIRST_INPUT] + curve
        n += uint64(layout[feature, N_INPUTS] * present)
        second, third = look + uint64(1), look + uint64(2)
        places[look], places[second], places[third] = first * MAX_RANK, (first + lower) * MAX_RANK, n
        shares[look], shares[second], shares[third] = own, below, above
        look += uint64(3 * present)
    return n


@inline
def list_inputs(
    features: np.ndarray, row: int, layout: np.ndarray, knots: np.ndarray, bias: int, curved: bool, work: Work
) -> None:
    """Write a row's inputs, and the bias, into the first list. With curves, `read_curves` then gives their values."""
    n = (
        list_curves(features, row, layout, knots, work)
        if curved
        else list_terms(features, row, layout, True, work.rows[0], work.values[0])
    )
    work.rows[0, n], work.values[0, n], work.lengths[0] = bias, ONE, n + uint64(1)


@inline
def read_curves(weights: np.ndarray, curves: int, work: Work) -> None:
    """Write the first list's values. Each feature writes four, and the next overwrites those too many."""
    places, shares = work.places, work.shares
    n, look, count = uint64(0), uint64(0), uint64(work.lengths[0] - 1)
    while n < count:
        second, third = look + uint64(1), look + uint64(2)
        values = load(weights, curves, places[look], MAX_RANK) * shares[look]
        values += load(weights, curves, places[second], MAX_RANK) * shares[second]
        values += load(weights, curves, places[second] + MAX_RANK, MAX_RANK) * shares[third]
        store(work.values, 0, n, values)
        n, look = uint64(places[third]), look + uint64(3)
    work.values[0, count] = ONE
