"""One row's forward pass in training, which visits only the inputs that are not zero.

Most ReLU units are silent, so a layer is a short sum of weight rows, given by a list: see
`lazybag.kernels.batch_inputs`.
"""

import numpy as np
from numba import int64, uint64

from lazybag.kernels.batch_inputs import Work, first_row
from lazybag.kernels.compile import inline
from lazybag.kernels.objectives import ONE, ZERO
from lazybag.kernels.vectors import Vec, at_least, lanes_above, load, lowest_bit, store, total, zeros
from lazybag.model.packing import STRIP


@inline
def weighted_rows(
    weights: np.ndarray, index: np.ndarray, value: np.ndarray, start: int, stop: int, unit: int, even: Vec
) -> Vec:
    """`even` plus one strip of the sum of a part of a list. Two sums keep both multipliers busy."""
    n, count, odd = uint64(start + 1), uint64(stop), zeros(STRIP)
    while n < count:
        even += load(weights, index[n - uint64(1)], unit, STRIP) * value[n - uint64(1)]
        odd += load(weights, index[n], unit, STRIP) * value[n]
        n += uint64(2)
    if n == count:
        even += load(weights, index[n - uint64(1)], unit, STRIP) * value[n - uint64(1)]
    return even + odd


@inline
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


@inline
def score(weights: np.ndarray, row: int, scores: np.ndarray, work: Work) -> None:
    """The output layer, on this row of `work.hidden`."""
    first = len(weights) - 2 * len(scores)
    for k in range(len(scores)):
        products = zeros(STRIP)
        for unit in range(0, weights.shape[1], STRIP):
            products += load(weights, first + k, unit, STRIP) * load(work.hidden, row, unit, STRIP)
        scores[k] = total(products) + weights[first + len(scores) + k, 0]


@inline
def forward(weights: np.ndarray, n_inputs: int, keep: np.ndarray, shift: int, scores: np.ndarray, work: Work) -> None:
    """Score the row in list 0. Each layer leaves its inputs in its own list, and its units.

    For dropout, `keep` has a row of factors per layer, read from column `shift`; else it is empty.
    """
    depth, width = work.hidden.shape
    for layer in range(depth):
        if layer:
            list_active(layer - 1, first_row(layer, n_inputs, width), layer, work)
        index, value = work.rows[layer], work.values[layer]
        for unit in range(0, width, STRIP):
            sums = at_least(weighted_rows(weights, index, value, 0, work.lengths[layer], unit, zeros(STRIP)), ZERO)
            if len(keep):
                sums *= load(keep, layer, shift + unit, STRIP)
            store(work.hidden, layer, unit, sums)
    score(weights, depth - 1, scores, work)
