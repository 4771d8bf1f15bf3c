"""For training in batches: a block's passes forward and back, a layer at a time: see `lazybag.kernels.batch_inputs`.

Most ReLU units are silent and most rows need no update, so the products skip both.
"""

import numpy as np
from numba import int64, uint64

from lazybag.encoding.basis import FIRST_INPUT, N_INPUTS
from lazybag.kernels.batch_inputs import Work, level_row
from lazybag.kernels.compile import called, inline
from lazybag.kernels.objectives import SCORES, ZERO
from lazybag.kernels.products import (
    BIT,
    NONE,
    QUAD,
    WORD,
    add_outer_products,
    add_products,
    bits_of,
    first_row,
    mark,
    mark_rows,
    row_product,
)
from lazybag.kernels.vectors import (
    TILE,
    at_least,
    load,
    lowest_bit,
    store,
    store_flipped,
    totals,
    where_positive,
    zeros,
)
from lazybag.model.packing import LANES, STRIP

FEW_INPUTS = 32  # whose weights stay in the nearest cache, so that the first layer too can go a row at a time


@inline
def rows_of(layer: int, n_inputs: int, width: int) -> tuple[int, int]:
    """Where a layer's weights begin, and the row of its biases."""
    return first_row(layer, n_inputs, width) if layer else 0, first_row(layer + 1, n_inputs, width) - 1


@inline
def flip_quad(weights: np.ndarray, row: int, column: int, flipped: np.ndarray) -> None:
    for unit in range(0, len(flipped), LANES):
        a, b = load(weights, row, unit, LANES), load(weights, row + 1, unit, LANES)
        c, d = load(weights, row + 2, unit, LANES), load(weights, row + 3, unit, LANES)
        store_flipped(flipped, unit, column, a, b, c, d)


@inline
def flip(weights: np.ndarray, heard: np.ndarray, layout: np.ndarray, n_inputs: int, work: Work) -> None:
    """Transpose the first layer's weights, to send deltas to the curves `heard`, and the others', to go forward."""
    (depth, width, _), done = work.flipped.shape, 0
    for feature in heard:
        first = layout[feature, FIRST_INPUT]
        done = max(done, first // QUAD * QUAD)
        while done < first + layout[feature, N_INPUTS]:
            flip_quad(weights, done, done, work.flipped[0])
            done += QUAD
    for layer in range(1, depth):
        for column in range(0, width, QUAD):
            flip_quad(weights, first_row(layer, n_inputs, width) + column, column, work.flipped[layer])


@inline
def forward(
    features: np.ndarray,
    block: np.ndarray,
    layout: np.ndarray,
    weights: np.ndarray,
    n_inputs: int,
    masks: np.ndarray,
    shifts: np.ndarray,
    work: Work,
) -> None:
    """From the inputs to the last hidden layer. For dropout, `masks` has a row of factors per layer, read from the
    column that each row's shift gives; else it is empty."""
    (depth, width, _), picks = work.flipped.shape, work.order[: len(block)]
    for layer in range(depth):
        below, sums, bias = work.units[layer], work.units[layer + 1], rows_of(layer, n_inputs, width)[1]
        matrix, n_below = (work.flipped[layer], width) if layer else (weights, len(work.places))
        by_quads = not layer and (n_below > FEW_INPUTS or len(work.categories) > 0)
        if by_quads:
            for unit in range(0, width, STRIP):
                for pick in range(len(block)):
                    start = load(weights, bias, unit, STRIP)
                    for feature in work.categories:
                        row = level_row(features, block[pick], feature, layout)
                        if row >= 0:
                            start += load(weights, row, unit, STRIP)
                    store(sums, pick, unit, start)
            marks = work.marks[: mark(below, picks, n_below, work.marks)]
            add_products(sums, work.order, picks, below, marks, matrix, work.places, int64(0), width)
        marks = work.marks[: mark_rows(below, picks, 0 if by_quads else n_below, work.marks)]
        for unit in range(0, width, STRIP):
            for pick in range(len(block)):
                start = load(sums if by_quads else weights, pick if by_quads else bias, unit, STRIP)
                fired = at_least(row_product(start, below, pick, marks, matrix, unit), ZERO)
                if len(masks):
                    fired *= load(masks, layer, shifts[pick] + unit, STRIP)
                store(sums, pick, unit, fired)


@inline
def write_scores(weights: np.ndarray, n_rows: int, n_outputs: int, work: Work) -> None:
    """Four at a time. The last output fills its four."""
    first, last, hidden = len(weights) - 2 * n_outputs, n_outputs - 1, work.units[-1]
    for k in range(0, n_outputs, QUAD):
        p, q, r, s = first + k, first + min(k + 1, last), first + min(k + 2, last), first + min(k + 3, last)
        for at in range(k, k + QUAD):
            work.signals[0, SCORES, at] = weights[first + n_outputs + min(at, last), 0]
        biases = load(work.signals[0], SCORES, k, QUAD)
        for unit in range(0, weights.shape[1], STRIP):
            a, b = load(weights, p, unit, STRIP), load(weights, q, unit, STRIP)
            c, d = load(weights, r, unit, STRIP), load(weights, s, unit, STRIP)
            for pick in range(n_rows):
                before = load(work.signals[pick], SCORES, k, QUAD) if unit else biases
                store(work.signals[pick], SCORES, k, before + totals(load(hidden, pick, unit, STRIP), a, b, c, d))


@inline
def back_to_inputs(wrong: np.ndarray, heard: np.ndarray, layout: np.ndarray, work: Work) -> None:
    """Write the deltas of the inputs of the features `heard`, a tile at a time."""
    deltas, above, done = work.deltas[0], work.deltas[1], int64(0)
    marks = work.marks[: mark(above, wrong, work.flipped.shape[1], work.marks)]
    for feature in heard:
        first = layout[feature, FIRST_INPUT]
        done = max(done, first // TILE * TILE)
        while done < first + layout[feature, N_INPUTS]:
            for pick in wrong:
                store(deltas, pick, done, zeros(TILE))
            add_products(deltas, work.order, wrong, above, marks, work.flipped[0], work.order, done, done + TILE)
            done += TILE


@called
def add_gradient(
    gradient: np.ndarray, places: np.ndarray, wrong: np.ndarray, left: np.ndarray, right: np.ndarray, work: Work
) -> None:
    """Add ``left.T @ right``, over the wrong rows and the columns of `left` that are not zero in all of them."""
    marks, n, rows = work.marks[: mark(left, wrong, len(places), work.marks)], uint64(0), bits_of(wrong)
    for word in range(len(marks)):
        live = NONE
        for quad in range((len(wrong) + QUAD - 1) // QUAD):
            live |= marks[word, quad]
        while live:
            work.some[n] = word * WORD + lowest_bit(live)
            n, live = n + BIT, live & (live - BIT)
    for quad in range((n + QUAD - 1) // QUAD):
        work.row_marks[0, quad] = rows
    add_products(
        gradient, places, work.some[:n], left.T, work.row_marks, right, work.order, int64(0), gradient.shape[1]
    )


@inline
def backward(
    features: np.ndarray,
    block: np.ndarray,
    wrong: np.ndarray,
    layout: np.ndarray,
    weights: np.ndarray,
    n_inputs: int,
    n_outputs: int,
    boost: float,
    gradient: np.ndarray,
    work: Work,
) -> None:
    """Add the wrong rows' gradient. `boost` is the factor by which dropout raised the units that it kept."""
    (depth, width, _), first, errors = work.flipped.shape, len(weights) - 2 * n_outputs, work.deltas[-1]
    add_gradient(gradient[first:], work.order[:n_outputs], wrong, errors, work.units[depth], work)
    for k in range(n_outputs):
        summed = ZERO
        for pick in wrong:
            summed += errors[pick, k]
        gradient[first + n_outputs + k, 0] += summed
    matrix, marks = weights[first:], work.marks[: mark_rows(errors, wrong, n_outputs, work.marks)]
    for layer in range(depth - 1, -1, -1):
        (first, bias), deltas = rows_of(layer, n_inputs, width), work.deltas[layer + 1]
        above = work.deltas[layer + 2]
        for unit in range(0, width, STRIP):
            for pick in wrong:
                delta = row_product(zeros(STRIP), above, pick, marks, matrix, unit) * boost
                delta = where_positive(load(work.units[layer + 1], pick, unit, STRIP), delta)
                store(deltas, pick, unit, delta)
                store(gradient, bias, unit, load(gradient, bias, unit, STRIP) + delta)
                for at in range(0 if layer else len(work.categories)):
                    row = level_row(features, block[pick], work.categories[at], layout)
                    if row >= 0:
                        store(gradient, row, unit, load(gradient, row, unit, STRIP) + delta)
        if layer:
            marks = work.marks[: mark_rows(deltas, wrong, width, work.marks)]
            add_outer_products(gradient[first:], wrong, deltas, marks, work.units[layer], width)
        else:
            add_gradient(gradient, work.places, wrong, work.units[0], deltas, work)
        matrix = weights[first:]
