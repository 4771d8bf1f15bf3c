"""The forward pass, which visits only the inputs that are not zero.

Bins and categories are look-ups into the first layer, and most ReLU units are silent, so a layer is
a short sum of weight rows. A row's scores never depend on the rows beside it.

cells    float32 (rows, cells)
layout   int32 (cells, 3) and knots float32 (cells, knots): see `lazybag.encoding.features`
weights  float32 (rows, width): see `lazybag.packing`
lists    for a layer or a table row, the weight rows to sum and the values that multiply them
hidden   float32 (depth, width)
"""

from typing import NamedTuple

import numpy as np
from numba import boolean, float32, int32, int64, types, uint32, uint64

from lazybag.encoding.features import FIRST, KNOTS, LEVELS, N_KNOTS
from lazybag.kernels.compile import kernel, reads, step, writes
from lazybag.kernels.objectives import ONE, ZERO, sigmoid
from lazybag.kernels.vectors import Vec, at_least, lanes_above, load, lowest_bit, store, total, zeros
from lazybag.packing import STRIP, aligned_zeros

BLOCK = 256  # rows expanded at once, then passed through each member while its weights are in cache


class Work(NamedTuple):
    """Scratch space. List ``layer`` holds that layer's inputs; lists from ``depth`` on, rows' features."""

    rows: np.ndarray  # uint32 (lists, room)
    values: np.ndarray  # float32 (lists, room)
    lengths: np.ndarray  # int64 (lists,)
    hidden: np.ndarray


WORK = types.NamedTuple([writes(uint32, 2), writes(float32, 2), writes(int64, 1), writes(float32, 2)], Work)


def new_work(n_cells: int, width: int, depth: int, n_rows: int = 0) -> Work:
    shape = depth + n_rows, max(3 * n_cells, width) + 2
    index, value = np.empty(shape, np.uint32), np.empty(shape, np.float32)
    return Work(index, value, np.empty(shape[0], np.int64), aligned_zeros(depth, width))


@step
def expand(cells: np.ndarray, row: int, layout: np.ndarray, knots: np.ndarray, bias: int, at: int, work: Work) -> None:
    """Write a row's non-zero features, and the bias, into list `at`."""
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
            above = 0
            for last in range(KNOTS - 1, n_knots - 1, KNOTS):
                above += KNOTS * (knots[cell, last] <= x)
            above += lowest_bit(lanes_above(load(knots, cell, above, KNOTS), x))
            upper = uint64(min(max(above, 1), n_knots - 1))
            low, high = knots[cell, upper - uint64(1)], knots[cell, upper]
            share = min(max((x - low) / (high - low), ZERO), ONE)
            index[n], value[n] = first + int64(upper), ONE - share
            n += uint64((low != 0) & (share < ONE))
            index[n], value[n] = first + int64(upper) + 1, share
            n += uint64((high != 0) & (share > ZERO))
    index[n], value[n] = bias, ONE
    work.lengths[at] = n + uint64(1)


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
    n_features: int,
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
    for layer in range(depth):
        if layer:
            list_active(layer, n_features + 1 + (layer - 1) * (width + 1), work)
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
    reads(float32, 2), reads(int32, 2), reads(float32, 2), reads(float32, 3), int64, boolean, writes(float32, 3), *WORK
)
def score_rows(
    cells: np.ndarray,
    layout: np.ndarray,
    knots: np.ndarray,
    members: np.ndarray,
    n_features: int,
    smooth: bool,
    scores: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
    hidden: np.ndarray,
) -> None:
    """Write every member's scores for every row. The `Work` comes in parts, which numba accepts sooner."""
    work = Work(rows, values, lengths, hidden)
    depth = len(work.hidden)
    block = len(work.lengths) - depth
    no_dropout = cells[:0]
    for start in range(0, len(cells), block):
        stop = min(start + block, len(cells))
        for row in range(start, stop):
            expand(cells, row, layout, knots, n_features, depth + row - start, work)
        for member in range(len(members)):
            for row in range(start, stop):
                at = depth + row - start
                forward(members[member], n_features, at, smooth, no_dropout, 0, scores[member, row], work)
