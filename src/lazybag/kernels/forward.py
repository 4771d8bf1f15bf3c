"""The forward pass, which visits only the inputs that are not zero.

Most ReLU units are silent, so a layer is a short sum of weight rows, given by a list: see
`lazybag.kernels.inputs`. A row's scores never depend on the rows beside it.
"""

import numpy as np
from numba import boolean, float32, int32, int64, uint64

from lazybag.kernels.compile import kernel, reads, step, writes
from lazybag.kernels.inputs import WORK, Work, expand, first_row, read_curves
from lazybag.kernels.objectives import ONE, ZERO, sigmoid
from lazybag.kernels.vectors import Vec, at_least, lanes_above, load, lowest_bit, store, total, zeros
from lazybag.packing import STRIP

CHUNK = 64  # entries of a list whose strips of weights fit in the nearest cache


@step
def weighted_rows(weights: np.ndarray, at: int, start: int, stop: int, unit: int, even: Vec, work: Work) -> Vec:
    """`even` plus one strip of the sum of a part of list `at`. Two sums keep both multipliers busy."""
    index, value, odd = work.rows[at], work.values[at], zeros(STRIP)
    n, count = uint64(start + 1), uint64(stop)
    while n < count:
        even += load(weights, index[n - uint64(1)], unit, STRIP) * value[n - uint64(1)]
        odd += load(weights, index[n], unit, STRIP) * value[n]
        n += uint64(2)
    if n == count:
        even += load(weights, index[n - uint64(1)], unit, STRIP) * value[n - uint64(1)]
    return even + odd


@step
def list_active(row: int, first: int, at: int, work: Work) -> None:
    """Write the units that fired in this row of `work.hidden`, and the bias, into list `at`."""
    index, value, hidden = work.rows[at], work.values[at], work.hidden[row]
    n = uint64(0)
    for strip in range(0, len(hidden), STRIP):
        fired = lanes_above(load(work.hidden, row, strip, STRIP), ZERO)
        while fired:
            unit = uint64(strip + lowest_bit(fired))
            index[n], value[n] = first + int64(unit), hidden[unit]
            n += uint64(1)
            fired &= fired - uint64(1)
    index[n], value[n] = first + len(hidden), ONE
    work.lengths[at] = n + uint64(1)


@step
def score(weights: np.ndarray, row: int, scores: np.ndarray, work: Work) -> None:
    """The output layer, on this row of `work.hidden`."""
    first = len(weights) - 2 * len(scores)
    for k in range(len(scores)):
        products = zeros(STRIP)
        for unit in range(0, weights.shape[1], STRIP):
            products += load(weights, first + k, unit, STRIP) * load(work.hidden, row, unit, STRIP)
        scores[k] = total(products) + weights[first + len(scores) + k, 0]


@step
def forward(weights: np.ndarray, n_inputs: int, keep: np.ndarray, shift: int, scores: np.ndarray, work: Work) -> None:
    """Score the row in list 0, for training. Each layer leaves its inputs in its own list, and its units.

    For dropout, `keep` has a row of factors per layer, read from column `shift`; else it is empty.
    """
    depth, width = work.hidden.shape
    for layer in range(depth):
        if layer:
            list_active(layer - 1, first_row(layer, n_inputs, width), layer, work)
        for unit in range(0, width, STRIP):
            sums = at_least(weighted_rows(weights, layer, 0, work.lengths[layer], unit, zeros(STRIP), work), ZERO)
            if len(keep):
                sums *= load(keep, layer, shift + unit, STRIP)
            store(work.hidden, layer, unit, sums)
    score(weights, depth - 1, scores, work)


@step
def layer_for_block(weights: np.ndarray, first: int, n_rows: int, smooth: bool, work: Work) -> None:
    """The units of the rows whose lists begin with `first`. Each chunk of weights serves them all while it is near."""
    longest = 0
    for at in range(first, first + n_rows):
        longest = max(longest, work.lengths[at])
    for unit in range(0, weights.shape[1], STRIP):
        for start in range(0, longest, CHUNK):
            for row in range(n_rows):
                sums = load(work.hidden, row, unit, STRIP) if start else zeros(STRIP)
                stop = min(start + CHUNK, work.lengths[first + row])
                sums = weighted_rows(weights, first + row, start, stop, unit, sums, work)
                if start + CHUNK >= longest:
                    sums = sigmoid(sums) if smooth else at_least(sums, ZERO)
                store(work.hidden, row, unit, sums)


@kernel(
    *(reads(float32, 2), reads(int32, 2), reads(float32, 2), reads(float32, 3)),
    *(int64, int64, boolean, boolean, writes(float32, 3), *WORK),
)
def score_rows(
    cells: np.ndarray,
    layout: np.ndarray,
    knots: np.ndarray,
    members: np.ndarray,
    n_inputs: int,
    depth: int,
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
    """Write every member's scores for every row, with sigmoid units if `smooth` and otherwise ReLU.

    The `Work` comes in parts, which numba accepts sooner. Half its lists are for a block's rows, and
    half for their hidden units.
    """
    work = Work(rows, values, lengths, places, shares, hidden)
    block, width = len(lengths) // 2, hidden.shape[1]
    for start in range(0, len(cells), block):
        n_rows = min(block, len(cells) - start)
        for row in range(n_rows):
            expand(cells, start + row, layout, knots, n_inputs, curved, row, work)
        for member in range(len(members)):
            weights = members[member]
            for row in range(n_rows if curved else 0):
                read_curves(weights, first_row(depth, n_inputs, width), row, work)
            for layer in range(depth):
                for row in range(n_rows if layer else 0):
                    list_active(row, first_row(layer, n_inputs, width), block + row, work)
                layer_for_block(weights, block if layer else 0, n_rows, smooth, work)
            for row in range(n_rows):
                score(weights, row, scores[member, start + row], work)
