"""For training in batches: from a block of rows to the first layer, and back. Bins and categories are look-ups.

features  float32 (rows, features)
layout    int32 (features, 5), and knots float32 (features, knots): see `lazybag.encoding.basis`
weights   float32 (weight rows, width): see `lazybag.model.packing`
block     int32: which rows of the features are worked on together. A *pick* is a place among them.

With curves, the first layer's inputs are the curves' values. Without, they are the numbers, and each
level's row of weights is added to the sums directly.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numba import float32, int32, int64, uint32, uint64

from lazybag.encoding.basis import FIRST, FIRST_INPUT, KNOTS, LEVELS, MAX_RANK, N_INPUTS, N_KNOTS
from lazybag.kernels.compile import inline, writes
from lazybag.kernels.objectives import HALF, ONE, ZERO
from lazybag.kernels.products import BIT, QUAD, WORD, first_bits, quad_of
from lazybag.kernels.vectors import (
    Vec,
    absolute,
    at_least,
    at_most,
    lanes_above,
    load,
    lowest_bit,
    store,
    store_flipped,
    zeros,
)
from lazybag.model.packing import LANES, STRIP, Packing, aligned_zeros, padded, staggered

BLOCK = WORD  # rows, so that one word marks any of them
VALUE, KNOT, SHARE = range(3)  # of a cell: the lower of the knots around it, and the share of the upper


class Work(NamedTuple):
    """Room for one block's passes forward and back."""

    units: Annotated[np.ndarray, writes(float32, 3)]  # (layers + 1, BLOCK, room): the inputs, then the hidden layers
    deltas: Annotated[np.ndarray, writes(float32, 3)]  # of each of those, and then of the scores
    flipped: Annotated[
        np.ndarray, writes(float32, 3)
    ]  # (layers, width, room): each layer's weights in the state, transposed
    signals: Annotated[np.ndarray, writes(float32, 3)]  # one for each row: see `lazybag.kernels.objectives`
    marks: Annotated[np.ndarray, writes(uint64, 2)]  # see `lazybag.kernels.products`
    row_marks: Annotated[np.ndarray, writes(uint64, 2)]  # for sums over the rows
    cells: Annotated[np.ndarray, writes(float32, 3)]  # (3, features, BLOCK), with curves: VALUE, KNOT and SHARE
    spans: Annotated[np.ndarray, writes(float32, 2)]  # (2, BLOCK): the knots on both sides of one feature's cells
    wrong: Annotated[np.ndarray, writes(uint32, 1)]  # the picks to backpropagate
    some: Annotated[np.ndarray, writes(uint32, 1)]  # a passing list of units
    heard: Annotated[np.ndarray, writes(uint32, 1)]  # with curves, room for a list of features
    order: Annotated[np.ndarray, writes(uint32, 1)]  # 0, 1, 2 and so on
    places: Annotated[np.ndarray, writes(uint32, 1)]  # each of the first layer's inputs' row of weights
    numbers: Annotated[np.ndarray, writes(uint32, 1)]  # without curves, the features that are numbers,
    categories: Annotated[np.ndarray, writes(uint32, 1)]  # and those that are not


def new_work(packing: Packing) -> Work:
    basis, depth = packing.basis, packing.depth
    plain = np.arange(0 if basis.rank else len(basis.levels))
    numbers, categories = plain[basis.levels[plain] == 0], plain[basis.levels[plain] > 0]
    places = np.arange(basis.n_inputs) if basis.rank else basis.layout[numbers, FIRST]
    room = staggered(padded(max(len(places) + MAX_RANK, packing.room, packing.n_outputs), STRIP))
    lists = *[np.arange(room)] * 4, places, numbers, categories
    return Work(
        aligned_zeros(depth + 1, BLOCK, room),
        aligned_zeros(depth + 2, BLOCK, room),
        aligned_zeros(depth, packing.room, room),
        aligned_zeros(BLOCK, 3, padded(packing.n_outputs, LANES)),
        np.empty((room // WORD, BLOCK), np.uint64),
        np.empty((1, room // QUAD), np.uint64),
        aligned_zeros(3, len(basis.levels) * bool(basis.rank), BLOCK),
        aligned_zeros(2, BLOCK),
        *(own.astype(np.uint32) for own in lists),
    )


@inline
def is_silent(feature: int, layout: np.ndarray, weights: np.ndarray, curves: np.ndarray) -> bool:
    """Whether its weights and its curves are all zero. Then so are their slopes, each for want of the other."""
    first, term = layout[feature, FIRST_INPUT], layout[feature, FIRST]
    for row in range(first, first + layout[feature, N_INPUTS]):
        for unit in range(0, weights.shape[1], STRIP):
            if lanes_above(absolute(load(weights, row, unit, STRIP)), ZERO):
                return False
    for own in range(term, term + max(layout[feature, LEVELS], 1 + layout[feature, N_KNOTS])):
        if lanes_above(absolute(load(curves, 0, own * MAX_RANK, MAX_RANK)), ZERO):
            return False
    return True


@inline
def list_heard(
    layout: np.ndarray, still: np.ndarray, weights: np.ndarray, curves: np.ndarray, heard: np.ndarray
) -> int:
    """Count and list the features that the lassos have not silenced. On a wide table they may be one in fifty."""
    n = 0
    for feature in range(len(layout)):
        heard[n] = feature
        n += not (still[layout[feature, FIRST_INPUT]] or is_silent(feature, layout, weights, curves))
    return n


@inline
def read_cells(features: np.ndarray, block: np.ndarray, heard: np.ndarray, cells: np.ndarray) -> None:
    """Four rows and four features at a time, if there are so many. The last row fills its quad."""
    last, done = features.shape[1] - QUAD, 0
    for feature in heard:
        if last < 0:
            for pick in range(len(block)):
                cells[feature, pick] = features[uint32(block[pick]), feature]
        elif feature >= done:
            first = min(int64(feature), last)
            for quad in range((len(block) + QUAD - 1) // QUAD):
                p, q, r, s = quad_of(block, quad)
                a, b = load(features, p, first, QUAD), load(features, q, first, QUAD)
                c, d = load(features, r, first, QUAD), load(features, s, first, QUAD)
                store_flipped(cells, first, QUAD * quad, a, b, c, d)
            done = first + QUAD


@inline
def filled(cells: np.ndarray, feature: int, levels: int) -> int:
    """A bit for each pick with a known level, or with a number other than zero. The others add nothing."""
    values = load(cells, feature, 0, BLOCK)
    # One comparison for both, since without AVX-512 LLVM would choose between two a byte at a time.
    return lanes_above(at_most(values + HALF, (levels - HALF) - values) if levels else absolute(values), ZERO)


@inline
def knots_passed(x: float, feature: int, n_knots: int, knots: np.ndarray) -> int:
    """How many of a feature's knots are not above `x`."""
    above = 0
    for last in range(KNOTS - 1, n_knots - 1, KNOTS):
        above += KNOTS * (knots[feature, uint64(last)] <= x)
    return min(above + lowest_bit(lanes_above(load(knots, feature, above, KNOTS), x)), n_knots)


@inline
def locate(feature: int, picks: int, n_knots: int, knots: np.ndarray, cells: np.ndarray, spans: np.ndarray) -> None:
    """Write the lower knot of each of these picks, and the share of the next knot."""
    while picks:
        pick, picks = uint64(lowest_bit(picks)), picks & (picks - BIT)
        knot = uint64(min(max(knots_passed(cells[VALUE, feature, pick], feature, n_knots, knots), 1), n_knots - 1) - 1)
        cells[KNOT, feature, pick], spans[0, pick], spans[1, pick] = (
            int32(knot),
            knots[feature, knot],
            knots[feature, knot + BIT],
        )
    low, high = load(spans, 0, 0, BLOCK), load(spans, 1, 0, BLOCK)
    shares = (load(cells[VALUE], feature, 0, BLOCK) - low) / (high - low)
    store(cells[SHARE], feature, 0, at_most(at_least(shares, ZERO), ONE))


@inline
def read_curves(
    n_rows: int, heard: np.ndarray, layout: np.ndarray, knots: np.ndarray, curves: np.ndarray, work: Work
) -> None:
    """Write the inputs. Each feature writes four, of which those too many are zero, and the next overwrites them."""
    inputs, cells, rows = work.units[0], work.cells, first_bits(n_rows)
    for row in range(n_rows):
        for at in range(0, len(work.places), STRIP):
            store(inputs, row, at, zeros(STRIP))
    for feature in heard:
        first, at, levels = layout[feature, FIRST] * MAX_RANK, layout[feature, FIRST_INPUT], layout[feature, LEVELS]
        n_knots, line = layout[feature, N_KNOTS], load(curves, 0, first, MAX_RANK)
        picks = filled(cells[VALUE], feature, levels) & rows
        if n_knots:
            locate(feature, picks, n_knots, knots, cells, work.spans)
        while picks:
            pick, picks = uint64(lowest_bit(picks)), picks & (picks - BIT)
            x = cells[VALUE, feature, pick]
            values = load(curves, 0, first + int64(x) * MAX_RANK, MAX_RANK) if levels else line * x
            if n_knots:
                lower, share = first + (int64(cells[KNOT, feature, pick]) + 1) * MAX_RANK, cells[SHARE, feature, pick]
                low = load(curves, 0, lower, MAX_RANK)
                values += low + (load(curves, 0, lower + MAX_RANK, MAX_RANK) - low) * share
            store(inputs, pick, at, values)


@inline
def add(values: Vec, row: int, column: int, matrix: np.ndarray) -> None:
    store(matrix, row, column, load(matrix, row, column, MAX_RANK) + values)


@inline
def back_to_curves(
    rows: int, heard: np.ndarray, layout: np.ndarray, cells: np.ndarray, deltas: np.ndarray, gradient: np.ndarray
) -> None:
    """Add the inputs' deltas to the curves' gradient. What lands on a curve that a feature lacks has a pace of 0."""
    for feature in heard:
        first, at, levels = layout[feature, FIRST] * MAX_RANK, layout[feature, FIRST_INPUT], layout[feature, LEVELS]
        n_knots, line = layout[feature, N_KNOTS], zeros(MAX_RANK)
        picks = filled(cells[VALUE], feature, levels) & rows
        while picks:
            pick, picks = uint64(lowest_bit(picks)), picks & (picks - BIT)
            x, delta = cells[VALUE, feature, pick], load(deltas, pick, at, MAX_RANK)
            if levels:
                add(delta, 0, first + int64(x) * MAX_RANK, gradient)
            else:
                line += delta * x
            if n_knots:
                lower, part = (
                    first + (int64(cells[KNOT, feature, pick]) + 1) * MAX_RANK,
                    delta * cells[SHARE, feature, pick],
                )
                add(delta - part, 0, lower, gradient)
                add(part, 0, lower + MAX_RANK, gradient)
        add(line, 0, first, gradient)


@inline
def read_numbers(features: np.ndarray, block: np.ndarray, numbers: np.ndarray, inputs: np.ndarray) -> None:
    for pick in range(len(block)):
        for at in range(len(numbers)):
            inputs[pick, at] = features[uint32(block[pick]), numbers[at]]


@inline
def level_row(features: np.ndarray, row: int, feature: int, layout: np.ndarray) -> int:
    """The row of weights of a category's cell, or -1."""
    level = int64(features[uint32(row), feature])
    return layout[feature, FIRST] + level if uint64(level) < uint64(layout[feature, LEVELS]) else -1
