"""Mini-batch training of one member: lazy backpropagation, then AdamW.

state  float32 (5, rows, width): weights, gradient, Adam's two moments, and the averaged weights
chain  int32 (links, 2): the weight row of a knot and that of its neighbour towards the median, in
       outward order. The optimiser works on their difference, so a step moves all the knots beyond.
pace   float32 (rows,): a factor on each weight row's rate
plan   float32 (steps, 4): what each step needs from the schedule
"""

import numpy as np
from numba import float32, int32, int64, uint8, uint16, uint64

from lazybag.kernels.compile import kernel, reads, step, writes
from lazybag.kernels.forward import WORK, Work, expand, forward
from lazybag.kernels.objectives import ERRORS, ONE, SCORES, ZERO, error_signal, squash, to_deltas
from lazybag.kernels.vectors import flush, load, prefetch, root, store, total, where_positive, zeros
from lazybag.packing import LANES, STRIP

WEIGHTS, GRADIENT, MEAN, SQUARE, AVERAGE = range(5)
RATE, DECAY, LASSO, AVERAGING = range(4)
BETA1, BETA2 = 0.9, 0.99


@step
def backward(
    weights: np.ndarray, errors: np.ndarray, boost: float, gradient: np.ndarray, deltas: np.ndarray, work: Work
) -> None:
    """Add one row's gradient. `boost` is the factor by which dropout raised the units that it kept."""
    depth, width = work.hidden.shape
    first = len(weights) - 2 * len(errors)
    for unit in range(0, width, STRIP):
        hidden, delta = load(work.hidden, depth - 1, unit, STRIP), zeros(STRIP)
        for k in range(len(errors)):
            if errors[k] != ZERO:
                delta += load(weights, first + k, unit, STRIP) * errors[k]
                store(gradient, first + k, unit, load(gradient, first + k, unit, STRIP) + hidden * errors[k])
        store(deltas, depth - 1, unit, where_positive(hidden, delta * boost))
    for k in range(len(errors)):
        gradient[first + len(errors) + k, 0] += errors[k]
    for layer in range(depth - 1, -1, -1):
        index, value, count = work.rows[layer], work.values[layer], uint64(work.lengths[layer])
        for unit in range(0, width, STRIP):
            delta = load(deltas, layer, unit, STRIP)
            for n in range(count):
                store(gradient, index[n], unit, load(gradient, index[n], unit, STRIP) + delta * value[n])
        if layer:
            first_row = int64(index[count - uint64(1)]) - width
            for unit in range(0, width, STRIP):
                store(deltas, layer - 1, unit, zeros(STRIP))
            for n in range(count - uint64(1)):
                products = zeros(STRIP)
                for unit in range(0, width, STRIP):
                    products += load(weights, index[n], unit, STRIP) * load(deltas, layer, unit, STRIP)
                deltas[layer - 1, uint64(index[n] - first_row)] = total(products) * boost


@step
def add_row(source: int, factor: float, target: int, matrix: np.ndarray) -> None:
    for unit in range(0, matrix.shape[1], STRIP):
        store(matrix, target, unit, load(matrix, target, unit, STRIP) + load(matrix, source, unit, STRIP) * factor)


@step
def optimise(plan: np.ndarray, n_features: int, chain: np.ndarray, pace: np.ndarray, state: np.ndarray) -> None:
    """One AdamW step, a group lasso on each feature's weights, and the running average."""
    weights, gradient, mean, square = state[WEIGHTS], state[GRADIENT], state[MEAN], state[SQUARE]
    n_rows, width = weights.shape
    decay, averaging = plan[DECAY], plan[AVERAGING]
    for link in range(len(chain) - 1, -1, -1):
        add_row(chain[link, 1], -ONE, chain[link, 0], weights)
        add_row(chain[link, 0], ONE, chain[link, 1], gradient)
    for row in range(n_rows):
        squares, rate, lasso = zeros(LANES), plan[RATE] * pace[row], plan[LASSO] * pace[row]
        for unit in range(0, width, LANES):
            slope = load(gradient, row, unit, LANES)
            first = flush(load(mean, row, unit, LANES) * BETA1 + slope * (1 - BETA1))
            second = load(square, row, unit, LANES) * BETA2 + (slope * slope * (1 - BETA2) + 1e-14)
            moved = flush(load(weights, row, unit, LANES) * decay + first * rate / root(second))
            store(gradient, row, unit, zeros(LANES))
            store(mean, row, unit, first)
            store(square, row, unit, second)
            store(weights, row, unit, moved)
            squares += moved * moved
        if row < n_features and lasso > ZERO:
            add_row(row, -lasso / max(np.sqrt(total(squares)), lasso), row, weights)
    for link in range(len(chain)):
        add_row(chain[link, 1], ONE, chain[link, 0], weights)
    average = state[AVERAGE]
    for row in range(n_rows if averaging > ZERO else 0):
        for unit in range(0, width, STRIP):
            old = load(average, row, unit, STRIP)
            store(average, row, unit, flush(old + (load(weights, row, unit, STRIP) - old) * averaging))


@kernel(
    *(reads(float32, 2), reads(int32, 1), reads(int32, 2), reads(uint16, 2), reads(float32, 2)),
    *(reads(int32, 2), reads(float32, 2), reads(int32, 2), reads(float32, 1), int64, int64),
    *(int64, float32, float32, reads(float32, 2), float32),
    *(reads(uint8, 1), writes(float32, 3), writes(float32, 2), writes(float32, 2), WORK),
)
def train_steps(
    cells: np.ndarray,
    labels: np.ndarray,
    batches: np.ndarray,
    shifts: np.ndarray,
    plan: np.ndarray,
    layout: np.ndarray,
    knots: np.ndarray,
    chain: np.ndarray,
    pace: np.ndarray,
    n_features: int,
    n_classes: int,
    objective: int,
    margin: float,
    tolerance: float,
    keep: np.ndarray,
    boost: float,
    halt: np.ndarray,
    state: np.ndarray,
    signal: np.ndarray,
    deltas: np.ndarray,
    work: Work,
) -> int:
    """Take one step on each row of `batches`. Return how many table rows were backpropagated."""
    weights, gradient = state[WEIGHTS], state[GRADIENT]
    scores, errors = signal[SCORES, :n_classes], signal[ERRORS, :n_classes]
    n_steps, size = batches.shape
    n_updates = 0
    for batch in range(n_steps):
        if halt[0]:
            break
        for at in range(size):
            for cell in range(0, cells.shape[1], LANES):
                prefetch(cells, batches[batch, min(at + 2, size - 1)], cell)
            row = batches[batch, at]
            label = labels[row]
            expand(cells, row, layout, knots, n_features, 0, work)
            forward(weights, n_features, 0, False, keep, shifts[batch, at], scores, work)
            squash(objective, n_classes, signal)
            if error_signal(objective, n_classes, 1, label, margin, tolerance, ZERO, signal):
                to_deltas(objective, n_classes, signal)
                backward(weights, errors, boost, gradient, deltas, work)
                n_updates += 1
        optimise(plan[batch], n_features, chain, pace, state)
    return n_updates
