"""For training in batches: one row's forward pass, which visits only the inputs that are not zero.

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
def list_active(layer: int, first: int, work: Work) -> None:
    """Write this layer's list: the units that fired in the layer below, whose weights begin at `first`."""
    index, value, hidden = work.rows[layer], work.values[layer], work.hidden[layer - 1]
    n = uint64(0)
    for strip in range(0, len(hidden), STRIP):
        fired = lanes_above(load(work.hidden, layer - 1, strip, STRIP), ZERO)
        while fired:
            unit = uint64(strip + lowest_bit(fired))
            index[n], value[n] = first + int64(unit), hidden[unit]
            n += uint64(1)
            fired &= fired - uint64(1)
    index[n], value[n] = first + len(hidden), ONE
    work.lengths[layer] = n + uint64(1)


@inline
def output_layer(weights: np.ndarray, layer: int, scores: np.ndarray, work: Work) -> None:
    """Write the scores, from the units of this layer."""
    first = len(weights) - 2 * len(scores)
    for k in range(len(scores)):
        products = zeros(STRIP)
        for unit in range(0, weights.shape[1], STRIP):
            products += load(weights, first + k, unit, STRIP) * load(work.hidden, layer, unit, STRIP)
        scores[k] = total(products) + weights[first + len(scores) + k, 0]


@inline
def forward(weights: np.ndarray, n_inputs: int, masks: np.ndarray, shift: int, scores: np.ndarray, work: Work) -> None:
    """Score the row in list 0. Each layer leaves its inputs in its own list, and its units.

    For dropout, `masks` has a row of factors per layer, read from column `shift`; else it is empty.
    """
    depth, width = work.hidden.shape
    for layer in range(depth):
        if layer:
            list_active(layer, first_row(layer, n_inputs, width), work)
        index, value = work.rows[layer], work.values[layer]
        for unit in range(0, width, STRIP):
            sums = at_least(weighted_rows(weights, index, value, 0, work.lengths[layer], unit, zeros(STRIP)), ZERO)
            if len(masks):
                sums *= load(masks, layer, shift + unit, STRIP)
            store(work.hidden, layer, unit, sums)
    output_layer(weights, depth - 1, scores, work)
