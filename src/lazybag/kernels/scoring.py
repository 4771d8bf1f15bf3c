"""A team's scores, a block of rows at a time: see `lazybag.kernels.block`.

A quad's sums stay in registers, so each weight is read once for its four rows. Only marked inputs are
visited. The others would add exactly nothing, so a row's scores never depend on the rows beside it.

members  float32 (members, rows, width): see `lazybag.packing`
scores   float32 (members, outputs, rows padded to a quad or more)
"""

import numpy as np
from numba import boolean, float32, int32, int64, uint32, uint64

from lazybag.kernels.block import BIT, NONE, QUAD, WORD, Block, write_inputs
from lazybag.kernels.compile import kernel, reads, reads_strided, step, writes
from lazybag.kernels.forward import weighted_rows
from lazybag.kernels.inputs import first_row, list_features
from lazybag.kernels.objectives import ZERO, sigmoid
from lazybag.kernels.vectors import TILE, at_least, lanes_above, load, lowest_bit, store, totals, zeros
from lazybag.packing import LANES, STRIP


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
                own = weighted_rows(weights, block.features[row], block.values[row], start, stop, unit, own)
                store(sums, row, unit, own)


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
    *(reads_strided(float32, 2), reads(int32, 2), reads(float32, 2), reads(float32, 2)),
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
            first_layer, offset = weights[: n_inputs + 1], member if curved else 0
            layer(first_layer, inputs, apart, offset, marks[0], n_listed > 0, smooth, n_rows, hidden[0])
            for at in range(1, depth):
                first, below = first_row(at, n_inputs, width), hidden[1 - at % 2]
                mark_units(below, n_rows, marks[1])
                layer(weights[first : first + width + 1], below, 1, 0, marks[1], False, smooth, n_rows, hidden[at % 2])
            output_layer(weights, hidden[1 - depth % 2], start, n_rows, scores[member])
