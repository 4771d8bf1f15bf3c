"""On-line backpropagation with momentum (Rimer and Martinez, section 4.2), for one member or net.

features  float32 (rows, features)
weights   float32 (nets, rows, width padded to 16): see `lazybag.packing`. The `per-class` topology
          has one net per class, each with its own outputs; the others have one net.
hidden    float32 (nets + 1, padded width). The last row is 1 for each real unit and 0 for padding.
history   float64 (epochs, 6)

Vectors run across a layer's units, so one kernel is fast for a single net and for a bag.
"""

from typing import NamedTuple

import numpy as np
from numba import boolean, float32, float64, int32, int64, types, uint8

from lazybag.kernels.compile import kernel, reads, step, writes
from lazybag.kernels.objectives import (
    ERRORS,
    ONE,
    OUTPUTS,
    SCORES,
    ZERO,
    error_signal,
    mine_and_rival,
    sigmoid,
    squash,
    to_deltas,
    true_outputs,
)
from lazybag.kernels.vectors import at_least, flush, load, store, total, zeros
from lazybag.packing import LANES

WEIGHTS, VELOCITY, BEST = range(3)
ACCURACY, MSE, HELD_ACCURACY, UPDATES, HIDDEN_SIZE, OUTPUT_SIZE = range(6)
BEST_ACCURACY, EPOCHS_SINCE, BEST_KEPT = range(3)


class Rule(NamedTuple):
    objective: int
    n_outputs: int
    nodes: int
    tolerance: np.float32
    rate: np.float32
    momentum: np.float32
    patience: int
    lazy: bool  # False only to measure what skipping rows saves


RULE = types.NamedTuple([int64, int64, int64, float32, float32, float32, int64, boolean], Rule)


@step
def forward(x: np.ndarray, weights: np.ndarray, rule: Rule, hidden: np.ndarray, signal: np.ndarray) -> None:
    n_features = len(x)
    own = (weights.shape[1] - n_features - 1) // 2
    for net in range(len(weights)):
        w = weights[net]
        for unit in range(0, w.shape[1], LANES):
            even, odd = load(w, n_features, unit, LANES), zeros(LANES)
            for pair in range(n_features // 2):
                even += load(w, 2 * pair, unit, LANES) * x[2 * pair]
                odd += load(w, 2 * pair + 1, unit, LANES) * x[2 * pair + 1]
            if n_features & 1:
                odd += load(w, n_features - 1, unit, LANES) * x[n_features - 1]
            store(hidden, net, unit, sigmoid(even + odd) * load(hidden, len(weights), unit, LANES))
        for k in range(own):
            products = zeros(LANES)
            for unit in range(0, w.shape[1], LANES):
                products += load(w, n_features + 1 + k, unit, LANES) * load(hidden, net, unit, LANES)
            signal[SCORES, net * own + k] = total(products) + w[n_features + 1 + own + k, 0]
    squash(rule.objective, rule.n_outputs, signal)


@step
def move(row: int, unit: int, push: object, momentum: float, w: np.ndarray, velocity: np.ndarray) -> None:
    moved = flush(load(velocity, row, unit, LANES) * momentum + push)
    store(velocity, row, unit, moved)
    store(w, row, unit, load(w, row, unit, LANES) + moved)


@step
def update(x: np.ndarray, rule: Rule, hidden: np.ndarray, signal: np.ndarray, state: np.ndarray) -> None:
    """Ours: a net whose outputs have no error is left alone, its velocity too."""
    n_features = len(x)
    own = (state.shape[2] - n_features - 1) // 2
    for net in range(state.shape[1]):
        w, velocity, deltas = state[WEIGHTS, net], state[VELOCITY, net], signal[ERRORS, net * own :]
        erred = state.shape[1] == 1 or not rule.lazy
        for k in range(own):
            erred |= deltas[k] != ZERO
        if not erred:
            continue
        for unit in range(0, w.shape[1], LANES):
            output, back = load(hidden, net, unit, LANES), zeros(LANES)
            for k in range(own):
                delta = deltas[k] * rule.rate
                back += load(w, n_features + 1 + k, unit, LANES) * delta
                move(n_features + 1 + k, unit, output * delta, rule.momentum, w, velocity)
            back *= output * (ONE - output)
            for feature in range(n_features):
                move(feature, unit, back * x[feature], rule.momentum, w, velocity)
            move(n_features, unit, back, rule.momentum, w, velocity)
        for k in range(own):
            row = n_features + 1 + own + k
            moved = velocity[row, 0] * rule.momentum + deltas[k] * rule.rate
            velocity[row, 0] = ZERO if abs(moved) < 1e-18 else moved
            w[row, 0] += moved


@step
def judge(
    features: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    rule: Rule,
    halt: np.ndarray,
    hidden: np.ndarray,
    signal: np.ndarray,
) -> tuple[float, float]:
    """Accuracy and mean squared error over `rows`, each counted `counts` times. A tie is wrong."""
    right, squares, whole = 0.0, 0.0, 0.0
    for at in range(len(rows)):
        if halt[0]:
            break
        forward(features[rows[at]], weights, rule, hidden, signal)
        low, high = true_outputs(rule.n_outputs, rule.nodes, labels[rows[at]])
        mine, rival = mine_and_rival(rule.n_outputs, low, high, signal)
        square = ZERO
        for k in range(rule.n_outputs):
            error = float32((low <= k) & (k < high)) - signal[OUTPUTS, k]
            square += error * error
        right += counts[at] * (mine > rival)
        squares += counts[at] * square
        whole += counts[at]
    return right / whole, squares / (whole * rule.n_outputs)


@step
def total_size(weights: np.ndarray, first: int, stop: int) -> float:
    sizes = zeros(LANES)
    for net in range(len(weights)):
        for row in range(first, stop):
            for unit in range(0, weights.shape[2], LANES):
                values = load(weights[net], row, unit, LANES)
                sizes += at_least(values, ZERO - values)
    return total(sizes)


@kernel(
    *(reads(float32, 2), reads(int32, 1), reads(int32, 2), reads(float32, 2), reads(float32, 1)),
    *(reads(int32, 1), reads(float64, 1), int64, RULE, reads(uint8, 1)),
    *(writes(float32, 4), writes(float64, 1), writes(float32, 2), writes(float32, 2), writes(float64, 2)),
)
def train_epochs(
    features: np.ndarray,
    labels: np.ndarray,
    orders: np.ndarray,
    schedule: np.ndarray,
    row_margins: np.ndarray,
    judged: np.ndarray,
    counts: np.ndarray,
    n_trained: int,
    rule: Rule,
    halt: np.ndarray,
    state: np.ndarray,
    record: np.ndarray,
    hidden: np.ndarray,
    signal: np.ndarray,
    history: np.ndarray,
) -> int:
    """Run an epoch for each row of `orders`, until the paper's rule or `halt` ends it. Return how many.

    The first `n_trained` of `judged` are the training rows, and any others are held out. The best
    weights are kept by the held-out rows if there are any. `schedule` has each epoch's margin and
    blend. The stopping rule is here because a small table's epoch is shorter than a call from Python.
    """
    weights, n_features = state[WEIGHTS], features.shape[1]
    for epoch in range(len(orders)):
        n_updates = 0
        for at in range(orders.shape[1]):
            if halt[0]:
                return epoch
            row = orders[epoch, at]
            margin = row_margins[row] if len(row_margins) else schedule[epoch, 0]
            forward(features[row], weights, rule, hidden, signal)
            blend, label = schedule[epoch, 1], labels[row]
            erred = error_signal(rule.objective, rule.n_outputs, rule.nodes, label, margin, rule.tolerance, blend, signal)
            if erred or not rule.lazy:
                for k in range(0 if erred else rule.n_outputs):
                    signal[ERRORS, k] = ZERO
                to_deltas(rule.objective, rule.n_outputs, signal)
                update(features[row], rule, hidden, signal, state)
            n_updates += erred
        now = history[epoch]
        for part in range(2):
            first, stop = (n_trained, len(judged)) if part else (0, n_trained)
            rows, times = judged[first:stop], counts[first:stop]
            accuracy, mse = judge(features, labels, rows, times, weights, rule, halt, hidden, signal)
            if part:
                now[HELD_ACCURACY] = accuracy
            else:
                now[ACCURACY], now[MSE] = accuracy, mse
        if halt[0]:
            return epoch
        now[UPDATES] = n_updates
        now[HIDDEN_SIZE] = total_size(weights, 0, n_features)
        now[OUTPUT_SIZE] = total_size(weights, n_features + 1, (weights.shape[1] + n_features + 1) // 2)
        kept_by = now[HELD_ACCURACY if n_trained < len(judged) else ACCURACY]
        if kept_by > record[BEST_KEPT]:
            record[BEST_KEPT] = kept_by
            for net in range(len(weights)):
                for row in range(weights.shape[1]):
                    for unit in range(0, weights.shape[2], LANES):
                        store(state[BEST, net], row, unit, load(weights[net], row, unit, LANES))
        record[EPOCHS_SINCE] = 0 if now[ACCURACY] > record[BEST_ACCURACY] else record[EPOCHS_SINCE] + 1
        record[BEST_ACCURACY] = max(record[BEST_ACCURACY], now[ACCURACY])
        if now[ACCURACY] == 1 or record[EPOCHS_SINCE] >= rule.patience:
            return epoch + 1
    return len(orders)
