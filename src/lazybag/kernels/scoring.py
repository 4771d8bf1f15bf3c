"""The scores of a team for a block of rows. A row's scores never depend on the rows beside it.

Four rows make a *quad*, whose sums stay in registers, so that each weight is read once for all four.
A bit marks each input that is not zero in some row of a quad, and only those are visited.

cells   float32 (rows, cells), in any order
pieces  float32 (features + 1, 2 * lanes + spare): see `lazybag.packing.curve_pieces`. No rows without curves.
scores  float32 (members, outputs, rows padded to a quad or more)
"""

from typing import NamedTuple

import numpy as np
from numba import boolean, float32, int32, int64, types, uint32, uint64

from lazybag.encoding.features import FIRST, FIRST_INPUT, LEVELS, N_INPUTS, N_KNOTS
from lazybag.kernels.compile import kernel, reads, step, writes
from lazybag.kernels.forward import weighted_rows
from lazybag.kernels.inputs import first_row, list_features
from lazybag.kernels.objectives import ONE, ZERO, sigmoid
from lazybag.kernels.vectors import (
    TILE,
    at_least,
    lanes_above,
    load,
    lowest_bit,
    size,
    store,
    totals,
    where_at_least,
    zeros,
)
from lazybag.packing import CURVE_LANES, LANES, STRIP, Packing, aligned_zeros, padded, staggered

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


@step
def add_listed(weights: np.ndarray, bias: int, n_rows: int, block: Block) -> None:
    """Start the first layer's sums with the bias and the listed features, which the rows of a quad seldom share."""
    sums, longest = block.hidden[0], 1
    for row in range(n_rows):
        longest = max(longest, block.lengths[row])
    for unit in range(0, weights.shape[1], STRIP):
        for start in range(0, longest, WORD):
            for row in range(n_rows):
                own = load(sums, row, unit, STRIP) if start else load(weights, bias, unit, STRIP)
                stop = min(start + WORD, block.lengths[row])
                store(
                    sums,
                    row,
                    unit,
                    weighted_rows(weights, block.features[row], block.values[row], start, stop, unit, own),
                )


@step
def mark_units(hidden: np.ndarray, n_rows: int, marks: np.ndarray) -> None:
    for quad in range(n_rows // QUAD):
        for word in range(hidden.shape[1] // WORD):
            fired = NONE
            for row in range(QUAD):
                fired |= lanes_above(load(hidden, QUAD * quad + row, word * WORD, WORD), ZERO)
            marks[quad, word] = fired


@step
def layer(
    weights: np.ndarray,
    inputs: np.ndarray,
    apart: int,
    offset: int,
    marks: np.ndarray,
    started: bool,
    smooth: bool,
    n_rows: int,
    hidden: np.ndarray,
) -> None:
    """One layer's units. Its `weights` end with the biases, and input ``n`` is in column ``n * apart + offset``.

    If `started`, `hidden` holds the sums so far.
    """
    bias = len(weights) - 1
    last = max(bias - 1, 0) // WORD
    for unit in range(0, weights.shape[1], TILE):
        for word in range(last + 1):
            for quad in range(n_rows // QUAD):
                row, marked = QUAD * quad, marks[quad, word]
                if 0 < word < last and not marked:
                    continue
                if word or started:
                    a, b = load(hidden, row, unit, TILE), load(hidden, row + 1, unit, TILE)
                    c, d = load(hidden, row + 2, unit, TILE), load(hidden, row + 3, unit, TILE)
                else:
                    a = b = c = d = load(weights, bias, unit, TILE)
                while marked:
                    at = word * WORD + lowest_bit(marked)
                    own, place = load(weights, at, unit, TILE), uint64(at * apart + offset)
                    a, b = a + own * inputs[uint64(row), place], b + own * inputs[uint64(row + 1), place]
                    c, d = c + own * inputs[uint64(row + 2), place], d + own * inputs[uint64(row + 3), place]
                    marked &= marked - BIT
                if word == last and not smooth:
                    a, b, c, d = at_least(a, ZERO), at_least(b, ZERO), at_least(c, ZERO), at_least(d, ZERO)
                store(hidden, row, unit, a)
                store(hidden, row + 1, unit, b)
                store(hidden, row + 2, unit, c)
                store(hidden, row + 3, unit, d)
    for unit in range(0, n_rows * weights.shape[1] if smooth else 0, LANES):
        store(hidden, 0, unit, sigmoid(load(hidden, 0, unit, LANES)))


@step
def output_layer(weights: np.ndarray, hidden: np.ndarray, start: int, n_rows: int, scores: np.ndarray) -> None:
    first, biases = len(weights) - 2 * len(scores), len(weights) - len(scores)
    for unit in range(0, weights.shape[1], TILE):
        for row in range(0, n_rows, QUAD):
            a, b = load(hidden, row, unit, TILE), load(hidden, row + 1, unit, TILE)
            c, d = load(hidden, row + 2, unit, TILE), load(hidden, row + 3, unit, TILE)
            for k in range(len(scores)):
                own = load(weights, first + k, unit, TILE)
                before = load(scores, k, start + row, QUAD) if unit else zeros(QUAD) + weights[uint64(biases + k), 0]
                store(scores, k, start + row, before + totals(own, a, b, c, d))


@kernel(
    *(types.Array(float32, 2, "A", readonly=True), reads(int32, 2), reads(float32, 2), reads(float32, 2)),
    *(reads(float32, 3), int64, int64, boolean, writes(float32, 3)),
    *(writes(float32, 2), writes(float32, 2), writes(uint64, 3), writes(float32, 3)),
    *(writes(uint32, 2), writes(float32, 2), writes(int64, 1)),
)
def score_rows(
    cells: np.ndarray,
    layout: np.ndarray,
    knots: np.ndarray,
    pieces: np.ndarray,
    members: np.ndarray,
    n_inputs: int,
    depth: int,
    smooth: bool,
    scores: np.ndarray,
    column: np.ndarray,
    inputs: np.ndarray,
    marks: np.ndarray,
    hidden: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """Write every member's scores for every row, with sigmoid units if `smooth` and otherwise ReLU.

    The `Block` comes in parts, which numba accepts sooner.
    """
    block = Block(column, inputs, marks, hidden, features, values, lengths)
    width, curved = members.shape[2], len(pieces) > 0
    apart = len(members) if curved else 1
    for start in range(0, len(cells), len(inputs)):
        own = cells[start : start + len(inputs)]
        n_rows, n_listed = (len(own) + QUAD - 1) // QUAD * QUAD, 0
        write_inputs(own, layout, knots, pieces, apart, n_rows, block)
        for row in range(0 if curved else n_rows):
            lengths[row] = list_features(own, min(row, len(own) - 1), layout, knots, False, features[row], values[row])
            n_listed += lengths[row]
        for member in range(len(members)):
            weights = members[member]
            if n_listed:
                add_listed(weights, n_inputs, n_rows, block)
            layer(
                weights[: n_inputs + 1],
                inputs,
                apart,
                member * curved,
                marks[0],
                n_listed > 0,
                smooth,
                n_rows,
                hidden[0],
            )
            for at in range(1, depth):
                first, below = first_row(at, n_inputs, width), hidden[1 - at % 2]
                mark_units(below, n_rows, marks[1])
                layer(weights[first : first + width + 1], below, 1, 0, marks[1], False, smooth, n_rows, hidden[at % 2])
            output_layer(weights, hidden[1 - depth % 2], start, n_rows, scores[member])
