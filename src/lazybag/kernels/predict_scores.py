"""A stack's scores, a block of rows at a time: see `lazybag.kernels.predict_inputs`.

Only marked inputs are visited: see `lazybag.kernels.products`. The others would add exactly nothing, so a row's
scores never depend on the rows beside it.

members  float32 (members, weight rows, room): see `lazybag.model.packing`
widths   int64 (hidden layers,): each one's units. Vectors beyond them are neither written nor read.
scores   float32 (members, outputs, rows padded to a quad or more)
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import float32, int32, int64, uint32, uint64

from lazybag.kernels.batch_inputs import level_row
from lazybag.kernels.compile import called, inline, kernel, reads, writes
from lazybag.kernels.objectives import ONE, ZERO, sigmoid
from lazybag.kernels.predict_inputs import Scratch, write_inputs
from lazybag.kernels.products import BIT, HALF_STRIP, NONE, QUAD, WORD, first_row
from lazybag.kernels.vectors import TILE, absolute, at_least, lanes_above, load, lowest_bit, store, totals, zeros
from lazybag.model.packing import LANES, STRIP


@inline
def list_levels(features: np.ndarray, row: int, layout: np.ndarray, listed: np.ndarray) -> int:
    """Without curves: list the rows of weights of a row's levels. Return how many."""
    n = uint64(0)
    for feature in range(features.shape[1]):
        own = level_row(features, row, feature, layout)
        listed[n] = own
        n += uint64(own >= 0)
    return n


@inline
def add_listed(weights: np.ndarray, bias: int, n_rows: int, scratch: Scratch) -> None:
    """Start the first layer's sums with the bias and the listed levels, which the rows of a quad seldom share."""
    sums, longest = scratch.hidden[0], 1
    for row in range(n_rows):
        longest = max(longest, scratch.lengths[row])
    for unit in range(0, weights.shape[1], STRIP):
        for start in range(0, longest, WORD):
            for row in range(n_rows):
                own = load(sums, row, unit, STRIP) if start else load(weights, bias, unit, STRIP)
                for level in scratch.terms[row, start : min(start + WORD, scratch.lengths[row])]:
                    own += load(weights, level, unit, STRIP)
                store(sums, row, unit, own)


@inline
def mark_units(hidden: np.ndarray, width: int, n_rows: int, together: int, marks: np.ndarray) -> None:
    for word in range((width + WORD - 1) // WORD):
        group, units = 0, range(0, min(width - word * WORD, WORD), LANES)
        for row in range(0, n_rows, together):
            fired = NONE
            for unit in units:
                own = load(hidden, row, word * WORD + unit, LANES)
                for other in range(1, QUAD if together == QUAD else 1):
                    own = at_least(own, load(hidden, row + other, word * WORD + unit, LANES))
                fired |= lanes_above(own, ZERO) << uint64(unit)
            marks[uint64(group), word], group = fired, group + 1


class LayerPass(NamedTuple):
    """What one layer works on. Input ``n`` is in column ``n * apart + offset``."""

    weights: np.ndarray  # its own rows, which end with the biases
    n_inputs: int
    width: int
    inputs: np.ndarray
    apart: int
    offset: int
    marks: np.ndarray
    together: int  # rows that share their marks
    span: int  # words of marks to take together: those of about 64 inputs, whose weights then stay in cache
    started: bool  # `hidden` holds sums to go on from
    hidden: np.ndarray


def quads_of(lanes: int) -> Any:
    @inline
    def sum_quads(layer: LayerPass, n_words: int, n_rows: int, floor: float) -> None:
        """Write the layer's sums, raised to `floor`."""
        weights, inputs, hidden = layer.weights, layer.inputs, layer.hidden
        for unit in range(0, layer.width, lanes):
            for first in range(0, n_words, layer.span):
                stop = min(first + layer.span, n_words)
                for quad in range((n_rows + QUAD - 1) // QUAD):
                    row = QUAD * quad
                    if first or layer.started:
                        a, b = load(hidden, row, unit, lanes), load(hidden, row + 1, unit, lanes)
                        c, d = load(hidden, row + 2, unit, lanes), load(hidden, row + 3, unit, lanes)
                    else:
                        a = b = c = d = load(weights, len(weights) - 1, unit, lanes)
                    for word in range(first, stop):
                        marked = layer.marks[quad, uint64(word)]
                        while marked:
                            at = word * WORD + lowest_bit(marked)
                            own, place = load(weights, at, unit, lanes), uint64(at * layer.apart + layer.offset)
                            a, b = a + own * inputs[uint64(row), place], b + own * inputs[uint64(row + 1), place]
                            c, d = c + own * inputs[uint64(row + 2), place], d + own * inputs[uint64(row + 3), place]
                            marked &= marked - BIT
                    if stop == n_words:
                        a, b, c, d = at_least(a, floor), at_least(b, floor), at_least(c, floor), at_least(d, floor)
                    store(hidden, row, unit, a)
                    store(hidden, row + 1, unit, b)
                    store(hidden, row + 2, unit, c)
                    store(hidden, row + 3, unit, d)

    return sum_quads


sum_wide_quads = quads_of(TILE)
sum_narrow_quads = quads_of(HALF_STRIP) if TILE > HALF_STRIP else sum_wide_quads


@inline
def sum_rows(layer: LayerPass, n_words: int, n_rows: int, floor: float) -> None:
    """The same sums, to the bit."""
    weights, inputs, hidden = layer.weights, layer.inputs, layer.hidden
    for unit in range(0, layer.width, STRIP):
        for first in range(0, n_words, layer.span):
            stop, started = min(first + layer.span, n_words), first > 0 or layer.started
            for row in range(n_rows):
                sums = load(hidden, row, unit, STRIP) if started else load(weights, len(weights) - 1, unit, STRIP)
                for word in range(first, stop):
                    marked = layer.marks[uint64(row) // uint64(layer.together), uint64(word)]
                    while marked:
                        at = word * WORD + lowest_bit(marked)
                        place = uint64(at * layer.apart + layer.offset)
                        sums += load(weights, at, unit, STRIP) * inputs[uint64(row), place]
                        marked &= marked - BIT
                store(hidden, row, unit, at_least(sums, floor) if stop == n_words else sums)


@called
def write_units(layer: LayerPass, sigmoid_units: bool, n_rows: int) -> None:
    n_words, floor = max(layer.n_inputs - 1, 0) // WORD + 1, -np.inf if sigmoid_units else ZERO
    if layer.together != QUAD or n_rows == 1:
        sum_rows(layer, n_words, n_rows, floor)
    elif layer.width <= HALF_STRIP < TILE:
        sum_narrow_quads(layer, n_words, n_rows, floor)
    else:
        sum_wide_quads(layer, n_words, n_rows, floor)
    for row in range(n_rows if sigmoid_units else 0):
        for unit in range(0, layer.width, LANES):
            store(layer.hidden, row, unit, sigmoid(load(layer.hidden, row, unit, LANES)))


@inline
def output_layer(
    weights: np.ndarray, hidden: np.ndarray, width: int, start: int, n_rows: int, scores: np.ndarray
) -> None:
    first, biases = len(weights) - 2 * len(scores), len(weights) - len(scores)
    for k in range(len(scores)):
        bias, low, high = weights[uint64(biases + k), 0], width, 0
        for unit in range(0, width, LANES):  # of members side by side, an output hears only its own
            if lanes_above(absolute(load(weights, first + k, unit, LANES)), ZERO):
                low, high = min(low, unit), unit + 1
        for row in range(0, n_rows, QUAD):
            a = b = c = d = zeros(LANES)
            for unit in range(low, high, LANES):
                own = load(weights, first + k, unit, LANES)
                a, b = a + own * load(hidden, row, unit, LANES), b + own * load(hidden, row + 1, unit, LANES)
                c, d = c + own * load(hidden, row + 2, unit, LANES), d + own * load(hidden, row + 3, unit, LANES)
            store(scores, k, start + row, totals(ONE, a, b, c, d) + bias)


@inline
def finish(
    weights: np.ndarray,
    n_inputs: int,
    widths: np.ndarray,
    sigmoid_units: bool,
    start: int,
    n_rows: int,
    hidden: np.ndarray,
    marks: np.ndarray,
    scores: np.ndarray,
) -> None:
    """From the first layer's units, in `hidden[0]`, to one member's scores from `start` on."""
    room = weights.shape[1]
    for at in range(1, len(widths)):
        first, below = first_row(at, n_inputs, room), hidden[1 - at % 2]
        # Most units are silent. So where a quad would need many passes, each row goes by itself and skips more.
        together = QUAD if TILE == STRIP or widths[at] < STRIP else 1
        mark_units(below, widths[at - 1], n_rows, together, marks)
        own = weights[first : first + room + 1]
        layer = LayerPass(own, widths[at - 1], widths[at], below, 1, 0, marks, together, 1, False, hidden[at % 2])
        write_units(layer, sigmoid_units, n_rows)
    output_layer(weights, hidden[1 - len(widths) % 2], widths[-1], start, n_rows, scores)


@kernel
def score_rows(
    features: Annotated[np.ndarray, reads(float32, 2, "A")],
    layout: Annotated[np.ndarray, reads(int32, 2)],
    knots: Annotated[np.ndarray, reads(float32, 2)],
    pieces: Annotated[np.ndarray, reads(float32, 2)],
    members: Annotated[np.ndarray, reads(float32, 3)],
    n_inputs: int,
    widths: Annotated[np.ndarray, reads(int64, 1)],
    sigmoid_units: bool,
    scores: Annotated[np.ndarray, writes(float32, 3)],
    column: Annotated[np.ndarray, writes(float32, 2)],
    inputs: Annotated[np.ndarray, writes(float32, 2)],
    marks: Annotated[np.ndarray, writes(uint64, 3)],
    hidden: Annotated[np.ndarray, writes(float32, 3)],
    terms: Annotated[np.ndarray, writes(uint32, 2)],
    lengths: Annotated[np.ndarray, writes(int64, 1)],
) -> None:
    """Write every member's scores for every row, with sigmoid units if `sigmoid_units` and otherwise ReLU.

    The arguments are not grouped, since numba accepts arrays sooner than tuples, and one row's time counts.
    """
    scratch = Scratch(column, inputs, marks, hidden, terms, lengths)
    curved = len(pieces) > 0
    apart = len(members) if curved else 1
    for start in range(0, len(features), len(inputs)):
        own = features[start : start + len(inputs)]
        n_rows, n_listed = (len(own) + QUAD - 1) // QUAD * QUAD, 0
        n_marks = write_inputs(own, layout, knots, pieces, apart, n_rows, scratch)
        span = max(n_inputs * (n_rows // QUAD) // (n_marks + 1), 1)
        for row in range(n_rows if terms.shape[1] else 0):
            lengths[row] = list_levels(own, min(row, len(own) - 1), layout, terms[row])
            n_listed += lengths[row]
        for member in range(len(members)):
            weights, offset = members[member], member if curved else 0
            if n_listed:
                add_listed(weights, n_inputs, n_rows, scratch)
            first, started = weights[: n_inputs + 1], n_listed > 0
            layer = LayerPass(
                first, n_inputs, widths[0], inputs, apart, offset, marks[0], QUAD, span, started, hidden[0]
            )
            write_units(layer, sigmoid_units, len(own))
            finish(weights, n_inputs, widths, sigmoid_units, start, len(own), hidden, marks[1], scores[member])
