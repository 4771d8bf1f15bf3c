"""The first layer's inputs for a block of rows, worked out once for all the members of a team.

Four rows make a *quad*. A bit marks each input that is not zero in some row of a quad.

cells   float32 (rows, cells), in any order
pieces  float32 (features + 1, 2 * curves + spare): see `lazybag.packing.curve_pieces`. Empty without curves.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from lazybag.encoding.features import FIRST, FIRST_INPUT, LEVELS, N_INPUTS, N_KNOTS
from lazybag.kernels.compile import step
from lazybag.kernels.objectives import ONE, ZERO
from lazybag.kernels.vectors import lanes_above, load, size, store, where_at_least, zeros
from lazybag.packing import CURVE_LANES, LANES, Packing, aligned_zeros, padded, staggered

QUAD = 4
WORD = 64  # marks in a uint64. So many rows of weights also fit in the nearest cache.
NONE, BIT = uint64(0), uint64(1)


class Block(NamedTuple):
    """Scratch space."""

    column: np.ndarray  # float32 (2, rows): one cell's values, and which of its pieces each is on
    inputs: np.ndarray  # float32 (rows, inputs * members): or once for all members, without curves
    marks: np.ndarray  # uint64 (2, quads, words): for the inputs, and for hidden units
    hidden: np.ndarray  # float32 (2, rows, width): layers take turns
    features: np.ndarray  # uint32 (rows, room): lists of the features that are looked up
    values: np.ndarray  # float32, likewise
    lengths: np.ndarray  # int64 (rows,)


def new_block(packing: Packing, n_members: int, n_rows: int) -> Block:
    basis, n_rows = packing.basis, padded(n_rows, LANES)
    n_inputs = basis.n_inputs * (n_members if basis.rank else 1)
    lists = n_rows, 0 if basis.rank else 3 * len(basis.levels) + 1
    return Block(
        aligned_zeros(2, n_rows),
        aligned_zeros(n_rows, staggered(n_inputs + CURVE_LANES)),
        np.empty((2, n_rows // QUAD, max(basis.n_inputs, packing.room) // WORD + 1), np.uint64),
        aligned_zeros(2, n_rows, packing.room),
        np.empty(lists, np.uint32),
        np.empty(lists, np.float32),
        np.zeros(n_rows, np.int64),
    )


@step
def mark_inputs(first: int, count: int, n_rows: int, always: bool, block: Block) -> bool:
    """Mark a cell's inputs in the quads where its value is not zero, or `always`. Say whether there is such a quad."""
    anywhere = NONE
    for at in range(first, first + count):
        word, bit = uint64(at) // uint64(WORD), BIT << uint64(at % WORD)
        for quad in range(n_rows // QUAD):
            present = lanes_above(size(load(block.column, 0, QUAD * quad, QUAD)), ZERO - always)
            block.marks[0, quad, word] |= bit if present else NONE
            anywhere |= present
    return anywhere != NONE


@step
def find_pieces(cell: int, layout: np.ndarray, knots: np.ndarray, n_rows: int, block: Block) -> None:
    """For each value in `block.column`, which piece of the cell's curves it is on, or -1 for none."""
    column, levels = block.column, layout[cell, LEVELS]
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
def read_pieces(pieces: np.ndarray, first: int, place: int, count: int, n_rows: int, block: Block) -> None:
    """Write `count` inputs from `place` on, for every member at once. The next cell overwrites those too many."""
    lanes = (pieces.shape[1] - CURVE_LANES) // 2
    for lane in range(0, count, CURVE_LANES):
        for row in range(n_rows):
            own = int64(block.column[1, row])
            piece = uint64(first + own if own >= 0 else len(pieces) - 1)
            along = block.column[0, row] - pieces[piece, uint64(2 * lanes)]
            rise = load(pieces, piece, lanes + lane, CURVE_LANES) * along
            store(block.inputs, row, place + lane, load(pieces, piece, lane, CURVE_LANES) + rise)


@step
def write_inputs(
    cells: np.ndarray, layout: np.ndarray, knots: np.ndarray, pieces: np.ndarray, apart: int, n_rows: int, block: Block
) -> None:
    """Write and mark the inputs that curves or plain numbers give. The last row fills up its quad."""
    for quad in range(n_rows // QUAD):
        for word in range(block.marks.shape[2]):
            block.marks[0, quad, word] = 0
    for cell in range(cells.shape[1]):
        first, count = layout[cell, FIRST_INPUT], layout[cell, N_INPUTS]
        if not count or (not len(pieces) and (layout[cell, LEVELS] or layout[cell, N_KNOTS])):
            continue
        for row in range(len(cells)):
            block.column[0, row] = cells[row, cell]
        for row in range(len(cells), n_rows):
            block.column[0, row] = cells[len(cells) - 1, cell]
        if not mark_inputs(first, count, n_rows, layout[cell, LEVELS] > 0, block):
            continue
        if len(pieces):
            find_pieces(cell, layout, knots, n_rows, block)
            read_pieces(pieces, layout[cell, FIRST], first * apart, count * apart, n_rows, block)
        else:
            for row in range(n_rows):
                block.inputs[row, uint64(first)] = block.column[0, row]
