"""The first layer's inputs for a block of rows, worked out once for all the members of a team.

Four rows make a *quad*. A bit marks each input that is not zero in some row of a quad. The others
are not written: a number that is zero has curves that are zero.

cells   float32 (rows, cells), in any order
pieces  float32 (features + 1, 2 * curves + spare): see `lazybag.model.packing.curve_pieces`. Empty without curves.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from lazybag.encoding.basis import FIRST, FIRST_INPUT, LEVELS, N_INPUTS, N_KNOTS
from lazybag.kernels.compile import step
from lazybag.kernels.objectives import ONE, ZERO
from lazybag.kernels.vectors import lanes_above, load, lowest_bit, size, store, where_at_least, zeros
from lazybag.model.packing import CURVE_LANES, LANES, Packing, aligned_zeros, padded, staggered

QUAD = 4
WORD = 64  # marks in a uint64, and the most rows in a block. So many rows of weights also fit in the nearest cache.
NONE, BIT = uint64(0), uint64(1)
FIRST_ROWS = uint64(0x1111_1111_1111_1111)  # of the quads in a block


class Scratch(NamedTuple):
    """Room for one block."""

    column: np.ndarray  # float32 (2, 64): one cell's values, and which of its pieces each is on
    inputs: np.ndarray  # float32 (rows, inputs * members): or once for all members, without curves
    marks: np.ndarray  # uint64 (2, quads, words): for the inputs, and for hidden units
    hidden: np.ndarray  # float32 (2, rows, width): layers take turns
    features: np.ndarray  # uint32 (rows, room): lists of the features that are looked up
    values: np.ndarray  # float32, likewise
    lengths: np.ndarray  # int64 (rows,)


def new_scratch(packing: Packing, n_members: int, n_rows: int) -> Scratch:
    basis, n_rows = packing.basis, padded(min(n_rows, WORD), LANES)
    n_inputs = basis.n_inputs * (n_members if basis.rank else 1)
    listing = not basis.rank and basis.layout[:, [LEVELS, N_KNOTS]].any()
    lists = n_rows, 3 * len(basis.levels) + 1 if listing else 0
    return Scratch(
        aligned_zeros(2, WORD),
        aligned_zeros(n_rows, staggered(n_inputs + CURVE_LANES)),
        np.empty((2, n_rows // QUAD, max(basis.n_inputs, packing.room) // WORD + 1), np.uint64),
        aligned_zeros(2, n_rows, packing.room),
        np.empty(lists, np.uint32),
        np.empty(lists, np.float32),
        np.zeros(n_rows, np.int64),
    )


@step
def busy_rows(n_rows: int, always: bool, scratch: Scratch) -> int:
    """A bit for each row of the quads in which a value in `scratch.column` is not zero, or `always`."""
    rows = lanes_above(size(load(scratch.column, 0, 0, WORD)), ZERO - always)
    rows |= rows >> uint64(2)
    return ((rows | rows >> BIT) & (FIRST_ROWS >> uint64(WORD - n_rows))) * uint64(2**QUAD - 1)


@step
def find_pieces(cell: int, layout: np.ndarray, knots: np.ndarray, n_rows: int, scratch: Scratch) -> None:
    """For each value in `scratch.column`, which piece of the cell's curves it is on, or -1 for none."""
    column, levels = scratch.column, layout[cell, LEVELS]
    if levels:
        for row in range(n_rows):
            x = column[0, row]
            column[1, row] = x if (x >= 0) & (x < levels) else -ONE
        return
    for start in range(0, n_rows, LANES):
        values, passed = load(column, 0, start, LANES), zeros(LANES)
        for knot in range(layout[cell, N_KNOTS]):
            passed += where_at_least(values, knots[cell, knot], ONE)
        store(column, 1, start, passed)


@step
def read_pieces(
    pieces: np.ndarray, first: int, place: int, count: int, start: int, stop: int, scratch: Scratch
) -> None:
    """Write some rows' `count` inputs from `place` on, for all members. The next cell overwrites those too many."""
    lanes = (pieces.shape[1] - CURVE_LANES) // 2
    for lane in range(0, count, CURVE_LANES):
        for row in range(start, stop):
            own = int64(scratch.column[1, row])
            piece = uint64(first + own if own >= 0 else len(pieces) - 1)
            along = scratch.column[0, row] - pieces[piece, uint64(2 * lanes)]
            rise = load(pieces, piece, lanes + lane, CURVE_LANES) * along
            store(scratch.inputs, row, place + lane, load(pieces, piece, lane, CURVE_LANES) + rise)


@step
def mark(first: int, count: int, marks: np.ndarray) -> None:
    """Mark `count` inputs from `first` on, in each of these quads."""
    for at in range(first, first + count):
        for quad in range(len(marks)):
            marks[quad, uint64(at) // uint64(WORD)] |= BIT << uint64(at) % uint64(WORD)


@step
def write_inputs(
    cells: np.ndarray,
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
    for cell in range(cells.shape[1]):
        feature, first, count = layout[cell, FIRST], layout[cell, FIRST_INPUT], layout[cell, N_INPUTS]
        if not count or (not len(pieces) and (layout[cell, LEVELS] or layout[cell, N_KNOTS])):
            continue
        for row in range(len(cells)):
            column[0, row] = cells[row, cell]
        for row in range(len(cells), n_rows):
            column[0, row] = cells[len(cells) - 1, cell]
        busy = busy_rows(n_rows, layout[cell, LEVELS] > 0, scratch)
        if busy and len(pieces):
            find_pieces(cell, layout, knots, n_rows, scratch)
        while busy:
            start = uint64(lowest_bit(busy))
            carried = busy + (BIT << start)  # clears the first run of busy rows, and sets the bit after it
            stop, busy = uint64(lowest_bit(carried)), busy & carried
            n_marks += count * int64(stop - start) // QUAD
            mark(first, count, marks[start // uint64(QUAD) : stop // uint64(QUAD)])
            if len(pieces):
                read_pieces(pieces, feature, first * apart, count * apart, start, stop, scratch)
            else:
                for row in range(start, stop):
                    scratch.inputs[row, uint64(first)] = column[0, row]
    return n_marks
