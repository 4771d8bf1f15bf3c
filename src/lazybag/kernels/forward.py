"""The forward pass, which visits only the inputs that are not zero.

Bins and categories are look-ups, and most ReLU units are silent, so a layer is
a short sum of weight rows. A row's scores never depend on the rows beside it.

cells    float32 (rows, cells)
layout   int32 (cells, 5) and knots float32 (cells, knots): see `lazybag.encoding.features`
weights  float32 (rows, width): see `lazybag.packing`
lists    for a layer or a table row, the weight rows to sum and the values that multiply them
looks    for a table row, with curves: three numbers in `places` and three in `shares` for each cell in
         its list. They are where the cell's own value and its lower knot or level are among the curves,
         and where its inputs end in the list; and what that value, that knot and the next count for.
hidden   float32 (depth, width)
"""

from typing import NamedTuple

import numpy as np
from numba import boolean, float32, int32, int64, types, uint32, uint64

from lazybag.encoding.features import FIRST, FIRST_INPUT, KNOTS, LEVELS, MAX_RANK, N_INPUTS, N_KNOTS
from lazybag.kernels.compile import kernel, reads, step, writes
from lazybag.kernels.objectives import ONE, ZERO, sigmoid
from lazybag.kernels.vectors import Vec, at_least, lanes_above, load, lowest_bit, store, total, zeros
from lazybag.packing import STRIP, aligned_zeros


class Work(NamedTuple):
    """Scratch space. List ``layer`` holds that layer's inputs; lists from ``depth`` on, rows' features."""

    rows: np.ndarray  # uint32 (lists, room)
    values: np.ndarray  # float32 (lists, room)
    lengths: np.ndarray  # int64 (lists,)
    places: np.ndarray  # uint32 (lists, 3 * cells)
    shares: np.ndarray  # float32, likewise
    hidden: np.ndarray


LISTS = writes(uint32, 2), writes(float32, 2)
WORK = types.NamedTuple([*LISTS, writes(int64, 1), *LISTS, writes(float32, 2)], Work)


def new_work(n_cells: int, width: int, depth: int, n_rows: int = 0) -> Work:
    n_lists = depth + n_rows

    def lists(room: int) -> tuple[np.ndarray, np.ndarray]:
        return np.empty((n_lists, room), np.uint32), np.empty((n_lists, room), np.float32)

    listed = lists(max(MAX_RANK * n_cells, width) + MAX_RANK)
    return Work(*listed, np.empty(n_lists, np.int64), *lists(3 * n_cells), aligned_zeros(depth, width))


@step
def locate(x: float, cell: int, n_knots: int, knots: np.ndarray) -> tuple[int, float]:
    """The upper of the two knots around `x`, and its share."""
    above = 0
    for last in range(KNOTS - 1, n_knots - 1, KNOTS):
        above += KNOTS * (knots[cell, last] <= x)
    above += lowest_bit(lanes_above(load(knots, cell, above, KNOTS), x))
    upper = uint64(min(max(above, 1), n_knots - 1))
    low, high = knots[cell, upper - uint64(1)], knots[cell, upper]
    return int64(upper), min(max((x - low) / (high - low), ZERO), ONE)


@step
def list_features(cells: np.ndarray, row: int, layout: np.ndarray, knots: np.ndarray, at: int, work: Work) -> int:
    """Write a row's non-zero features into list `at`. Return how many."""
    index, value = work.rows[at], work.values[at]
    n = uint64(0)
    for cell in range(cells.shape[1]):
        x, first, n_knots = cells[row, cell], layout[cell, FIRST], layout[cell, N_KNOTS]
        if layout[cell, LEVELS]:
            index[n], value[n] = first + int32(x), ONE
            n += uint64((x >= 0) & (x < layout[cell, LEVELS]))
            continue
        index[n], value[n] = first, x
        n += uint64(x != 0)
        if n_knots:
            upper, share = locate(x, cell, n_knots, knots)
            index[n], value[n] = first + upper, ONE - share
            index[n + uint64(1)], value[n + uint64(1)] = first + upper + 1, share
            n += uint64(2)
    return n


@step
def list_curves(cells: np.ndarray, row: int, layout: np.ndarray, knots: np.ndarray, at: int, work: Work) -> int:
    """Write which inputs a row has into list `at`, and its looks. Return how many. Their values are each member's."""
    index, places, shares = work.rows[at], work.places[at], work.shares[at]
    n, look = uint64(0), uint64(0)
    for cell in range(cells.shape[1]):
        x, first, n_knots = cells[row, cell], layout[cell, FIRST], layout[cell, N_KNOTS]
        lower, own, below, above, present = 0, x, ZERO, ZERO, x != 0
        if layout[cell, LEVELS]:
            lower, own, below, present = int64(x), ZERO, ONE, (x >= 0) & (x < layout[cell, LEVELS])
        elif n_knots:
            lower, above = locate(x, cell, n_knots, knots)
            below = ONE - above
        for curve in range(MAX_RANK):
            index[n + uint64(curve)] = layout[cell, FIRST_INPUT] + curve
        n += uint64(layout[cell, N_INPUTS] * present)
        second, third = look + uint64(1), look + uint64(2)
        places[look], places[second], places[third] = first * MAX_RANK, (first + lower) * MAX_RANK, n
        shares[look], shares[second], shares[third] = own, below, above
        look += uint64(3 * present)
    return n


@step
def expand(
    cells: np.ndarray, row: int, layout: np.ndarray, knots: np.ndarray, bias: int, curved: bool, at: int, work: Work
) -> None:
    """Write what all members share of a row's inputs, and the bias, into list `at`."""
    n = (
        list_curves(cells, row, layout, knots, at, work)
        if curved
        else list_features(cells, row, layout, knots, at, work)
    )
    work.rows[at, n], work.values[at, n], work.lengths[at] = bias, ONE, n + uint64(1)


@step
def first_curve_row(n_inputs: int, work: Work) -> int:
    depth, width = work.hidden.shape
    return n_inputs + 1 + (depth - 1) * (width + 1)


@step
def read_curves(weights: np.ndarray, n_inputs: int, at: int, work: Work) -> None:
    """Write one member's values into list `at`. Each cell writes four, and the next overwrites those too many."""
    places, shares, curves = work.places[at], work.shares[at], first_curve_row(n_inputs, work)
    n, look, count = uint64(0), uint64(0), uint64(work.lengths[at] - 1)
    while n < count:
        second, third = look + uint64(1), look + uint64(2)
        values = load(weights, curves, places[look], MAX_RANK) * shares[look]
        values += load(weights, curves, places[second], MAX_RANK) * shares[second]
        values += load(weights, curves, places[second] + MAX_RANK, MAX_RANK) * shares[third]
        store(work.values, at, n, values)
        n, look = uint64(places[third]), look + uint64(3)
    work.values[at, count] = ONE


@step
def weighted_rows(weights: np.ndarray, at: int, unit: int, work: Work) -> Vec:
    """One strip of the sum of list `at`'s weight rows. Two sums keep both multipliers busy."""
    index, value, count = work.rows[at], work.values[at], uint64(work.lengths[at])
    even, odd = zeros(STRIP), zeros(STRIP)
    n = uint64(1)
    while n < count:
        even += load(weights, index[n - uint64(1)], unit, STRIP) * value[n - uint64(1)]
        odd += load(weights, index[n], unit, STRIP) * value[n]
        n += uint64(2)
    if n == count:
        even += load(weights, index[n - uint64(1)], unit, STRIP) * value[n - uint64(1)]
    return even + odd


@step
def list_active(layer: int, first_row: int, work: Work) -> None:
    """Write the units of the layer before that fired, and the bias, into list `layer`."""
    index, value, hidden = work.rows[layer], work.values[layer], work.hidden[layer - 1]
    n = uint64(0)
    for strip in range(0, len(hidden), STRIP):
        fired = lanes_above(load(work.hidden, layer - 1, strip, STRIP), ZERO)
        while fired:
            unit = uint64(strip + lowest_bit(fired))
            index[n], value[n] = first_row + int64(unit), hidden[unit]
            n += uint64(1)
            fired &= fired - uint64(1)
    index[n], value[n] = first_row + len(hidden), ONE
    work.lengths[layer] = n + uint64(1)


@step
def forward(
    weights: np.ndarray,
    n_inputs: int,
    curved: bool,
    at: int,
    smooth: bool,
    keep: np.ndarray,
    shift: int,
    scores: np.ndarray,
    work: Work,
) -> None:
    """Score the row in list `at`, with sigmoid units if `smooth` and otherwise ReLU.

    For dropout, `keep` has a row of factors per layer, read from column `shift`; else it is empty.
    """
    depth, width = work.hidden.shape
    if curved:
        read_curves(weights, n_inputs, at, work)
    for layer in range(depth):
        if layer:
            list_active(layer, n_inputs + 1 + (layer - 1) * (width + 1), work)
        for unit in range(0, width, STRIP):
            sums = weighted_rows(weights, layer if layer else at, unit, work)
            sums = sigmoid(sums) if smooth else at_least(sums, ZERO)
            if len(keep):
                sums *= load(keep, layer, shift + unit, STRIP)
            store(work.hidden, layer, unit, sums)
    first = len(weights) - 2 * len(scores)
    for k in range(len(scores)):
        products = zeros(STRIP)
        for unit in range(0, width, STRIP):
            products += load(weights, first + k, unit, STRIP) * load(work.hidden, depth - 1, unit, STRIP)
        scores[k] = total(products) + weights[first + len(scores) + k, 0]


@kernel(
    *(reads(float32, 2), reads(int32, 2), reads(float32, 2), reads(float32, 3)),
    *(int64, boolean, boolean, writes(float32, 3), *WORK),
)
def score_rows(
    cells: np.ndarray,
    layout: np.ndarray,
    knots: np.ndarray,
    members: np.ndarray,
    n_inputs: int,
    curved: bool,
    smooth: bool,
    scores: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
    places: np.ndarray,
    shares: np.ndarray,
    hidden: np.ndarray,
) -> None:
    """Write every member's scores for every row. The `Work` comes in parts, which numba accepts sooner."""
    work = Work(rows, values, lengths, places, shares, hidden)
    depth = len(work.hidden)
    block = len(work.lengths) - depth
    no_dropout = cells[:0]
    for start in range(0, len(cells), block):
        stop = min(start + block, len(cells))
        for row in range(start, stop):
            expand(cells, row, layout, knots, n_inputs, curved, depth + row - start, work)
        for member in range(len(members)):
            for row in range(start, stop):
                at = depth + row - start
                forward(members[member], n_inputs, curved, at, smooth, no_dropout, 0, scores[member, row], work)
