"""For prediction: the first layer's inputs for a block of rows, worked out once for all the members of a stack.

A block has at most 64 rows. For quads and marks, see `lazybag.kernels.products`. Inputs that are not marked
are not written: a number that is zero has curves that are zero.

features  float32 (rows, features), in any order
pieces    float32 (terms + 1, 2 * curves + spare): see `lazybag.model.packing.curve_pieces`. Empty without
          curves, and then no number has knots.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from lazybag.encoding.basis import FIRST, FIRST_INPUT, LEVELS, N_INPUTS, N_KNOTS
from lazybag.kernels.batch_inputs import knots_passed
from lazybag.kernels.compile import inline
from lazybag.kernels.objectives import ONE, ZERO
from lazybag.kernels.products import BIT, QUAD, WORD
from lazybag.kernels.vectors import absolute, lanes_above, load, lowest_bit, store, where_at_least, zeros
from lazybag.model.packing import CURVE_LANES, LANES, Packing, aligned_zeros, padded, staggered

FIRST_ROWS = uint64(0x1111_1111_1111_1111)  # of the quads in a block
WHOLE_QUAD = uint64(2**QUAD - 1)


class Scratch(NamedTuple):
    """Room for one block."""

    column: np.ndarray  # float32 (2, 64): one feature's values, and which of its pieces each is on
    inputs: np.ndarray  # float32 (rows, inputs * members): or once for all members, without curves
    marks: np.ndarray  # uint64 (2, rows, words): for the inputs, by quads, and for hidden units
    hidden: np.ndarray  # float32 (2, rows, width): layers take turns
    terms: np.ndarray  # uint32 (rows, room): without curves, the list of each row's levels
    lengths: np.ndarray  # int64 (rows,)


def new_scratch(packing: Packing, n_members: int, n_rows: int) -> Scratch:
    basis, n_rows = packing.basis, padded(min(n_rows, WORD), LANES)
    n_inputs = basis.n_inputs * (n_members if basis.rank else 1)
    listing = not basis.rank and basis.levels.any()
    lists = n_rows, len(basis.levels) if listing else 0
    return Scratch(
        aligned_zeros(2, WORD),
        aligned_zeros(n_rows, staggered(n_inputs + CURVE_LANES)),
        np.empty((2, n_rows, max(basis.n_inputs, packing.room) // WORD + 1), np.uint64),
        aligned_zeros(2, n_rows, packing.room),
        np.empty(lists, np.uint32),
        np.zeros(n_rows, np.int64),
    )


@inline
def busy_rows(n_rows: int, always: bool, scratch: Scratch) -> int:
    """A bit for each row of the quads in which a value in `scratch.column` is not zero, or `always`."""
    rows = lanes_above(absolute(load(scratch.column, 0, 0, WORD)), ZERO - always)
    rows |= rows >> uint64(2)
    return ((rows | rows >> BIT) & (FIRST_ROWS >> uint64(WORD - n_rows))) * WHOLE_QUAD


@inline
def find_pieces(feature: int, layout: np.ndarray, knots: np.ndarray, n_rows: int, scratch: Scratch) -> None:
    """For each value in `scratch.column`, which piece of the feature's curves it is on, or -1 for none."""
    column, levels = scratch.column, layout[feature, LEVELS]
    if levels:
        for row in range(n_rows):
            x = column[0, row]
            column[1, row] = x if (x >= 0) & (x < levels) else -ONE
        return
    n_knots = layout[feature, N_KNOTS]
    if n_rows <= LANES:
        for row in range(n_rows):
            column[1, row] = knots_passed(column[0, row], feature, n_knots, knots)
        return
    values, passed = load(column, 0, 0, WORD), zeros(WORD)
    for knot in range(n_knots):
        passed += where_at_least(values, knots[feature, knot], ONE)
    store(column, 1, 0, passed)


@inline
def read_pieces(
    pieces: np.ndarray, first: int, place: int, count: int, start: int, stop: int, scratch: Scratch
) -> None:
    """Write some rows' `count` inputs from `place` on, for all members. The next feature overwrites those too many."""
    lanes = (pieces.shape[1] - CURVE_LANES) // 2
    for lane in range(0, count, CURVE_LANES):
        for row in range(start, stop):
            own = int64(scratch.column[1, row])
            piece = uint64(first + own if own >= 0 else len(pieces) - 1)
            along = scratch.column[0, row] - pieces[piece, uint64(2 * lanes)]
            rise = load(pieces, piece, lanes + lane, CURVE_LANES) * along
            store(scratch.inputs, row, place + lane, load(pieces, piece, lane, CURVE_LANES) + rise)


@inline
def mark(first: int, count: int, marks: np.ndarray) -> None:
    """Mark `count` inputs from `first` on, in each of these quads."""
    for at in range(first, first + count):
        for quad in range(len(marks)):
            marks[quad, uint64(at) // uint64(WORD)] |= BIT << uint64(at) % uint64(WORD)


@inline
def write_inputs(
    features: np.ndarray,
    layout: np.ndarray,
    knots: np.ndarray,
    pieces: np.ndarray,
    apart: int,
    n_rows: int,
    scratch: Scratch,
) -> int:
    """Write and mark the inputs that curves or plain numbers give, and count the marks. The last row fills its quad."""
    column, marks, n_marks = scratch.column, scratch.marks[0], 0
    for quad in range(n_rows // QUAD):
        for word in range(marks.shape[1]):
            marks[quad, word] = 0
    for feature in range(features.shape[1]):
        term, first, count = layout[feature, FIRST], layout[feature, FIRST_INPUT], layout[feature, N_INPUTS]
        if not count or (layout[feature, LEVELS] and not len(pieces)):
            continue
        for row in range(len(features)):
            column[0, row] = features[row, feature]
        for row in range(len(features), n_rows):
            column[0, row] = features[len(features) - 1, feature]
        busy = busy_rows(n_rows, layout[feature, LEVELS] > 0, scratch)
        if busy and len(pieces):
            find_pieces(feature, layout, knots, n_rows, scratch)
        while busy:
            start = uint64(lowest_bit(busy))
            carried = busy + (BIT << start)  # clears the first run of busy rows, and sets the bit after it
            stop, busy = uint64(lowest_bit(carried)), busy & carried
            n_marks += count * int64(stop - start) // QUAD
            mark(first, count, marks[start // uint64(QUAD) : stop // uint64(QUAD)])
            if len(pieces):
                read_pieces(pieces, term, first * apart, count * apart, start, stop, scratch)
            else:
                for row in range(start, stop):
                    scratch.inputs[row, uint64(first)] = column[0, row]
    return n_marks
