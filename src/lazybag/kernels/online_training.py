"""On-line backpropagation with momentum (Rimer and Martinez, section 4.2), for one member or net.

Vectors run across hidden units, so one kernel is fast for a single net and for a bag. The units come
in blocks of 16, and the `per-class` topology has several nets, each with its own blocks and outputs.

weights  float32 (weight rows, 16). Each block has a row per term, one of biases, and one per
         output of its net. After the last block, each output has a row with its bias in lane 0.
state    float32 (3, weight rows, 16): the weights, their velocities, and the best weights so far
record   float64 (3,): what the stopping rule remembers
history  float64 (epochs, 6)
"""

from typing import Annotated, NamedTuple

import numpy as np
from numba import float32, float64, int32, uint8, uint64

from lazybag.kernels.compile import inline, kernel, reads, writes
from lazybag.kernels.objectives import ERRORS, LOWEST, ONE, OUTPUTS, ZERO, error_signal, sigmoid, to_deltas
from lazybag.kernels.vectors import (
    Vec,
    absolute,
    add_fours,
    at_least,
    between,
    load,
    store,
    total,
    totals_in_fours,
    where_positive,
    zeros,
)
from lazybag.model.packing import LANES, STRIP, aligned_zeros, padded

WEIGHTS, VELOCITY, BEST = range(3)
ACCURACY, MSE, HELD_ACCURACY, UPDATES, HIDDEN_MAGNITUDE, OUTPUT_MAGNITUDE = range(6)
BEST_ACCURACY, EPOCHS_SINCE, BEST_KEPT = range(3)
NUDGE = 2.0**-50  # too small to matter, but keeps velocities from decaying into slow, denormal floats


class Rule(NamedTuple):
    n_terms: int
    width: int
    n_nets: int
    n_blocks: int  # in each net
    own: int  # outputs of each net
    nodes: int  # outputs for each class
    objective: int
    top_only: bool
    tolerance: float
    rate: float
    momentum: float
    patience: int
    lazy: bool  # False only to measure what skipping rows saves


class Examples(NamedTuple):
    """A tile holds 64 rows side by side: their terms, labels, and how much each counts as trained on and held out."""

    terms: Annotated[np.ndarray, reads(float32, 2)]  # (rows, terms)
    labels: Annotated[np.ndarray, reads(int32, 1)]
    margins: Annotated[np.ndarray, reads(float32, 1)]  # one for each row, or empty
    tiles: Annotated[np.ndarray, reads(float32, 3)]  # (tiles, terms + 3, 64): the rows to judge after each epoch


class Epochs(NamedTuple):
    """A row of each array for each epoch."""

    orders: Annotated[np.ndarray, reads(int32, 2)]  # rows of the examples
    schedule: Annotated[np.ndarray, reads(float32, 2)]  # the margin and the blend


class Work(NamedTuple):
    masks: Annotated[np.ndarray, writes(float32, 2)]  # (blocks of a net + 1, 16): 1 for a real unit; last, for lane 0
    hidden: Annotated[np.ndarray, writes(float32, 2)]  # (blocks, 16)
    signal: Annotated[np.ndarray, writes(float32, 2)]  # see `lazybag.kernels.objectives`
    scratch: Annotated[np.ndarray, writes(float32, 2)]  # (16 + outputs, 64): a tile's units and scores
    erred: Annotated[np.ndarray, writes(uint8, 1)]  # (rows,): whether each caused an update last time


def new_work(rule: Rule, n_rows: int) -> Work:
    masks, n_outputs = aligned_zeros(rule.n_blocks + 1, LANES), rule.n_nets * rule.own
    masks.flat[: rule.width] = masks[-1, 0] = 1
    hidden, signal = aligned_zeros(rule.n_nets * rule.n_blocks, LANES), aligned_zeros(3, padded(n_outputs, LANES))
    return Work(masks, hidden, signal, aligned_zeros(LANES + n_outputs, STRIP), np.zeros(n_rows, np.uint8))


@inline
def block_row(block: int, rule: Rule) -> int:
    return block * (rule.n_terms + 1 + rule.own)


@inline
def get(matrix: np.ndarray, row: int) -> Vec:
    """A row of a matrix that is 16 wide. Knowing that saves a multiplication."""
    return load(matrix, 0, row * LANES, LANES)


@inline
def hidden_sums(x: np.ndarray, w: np.ndarray, first: int, n: int) -> Vec:
    """Four sums side by side, because each addition waits for the one before."""
    a, b, c, d = get(w, first + n), zeros(LANES), zeros(LANES), zeros(LANES)
    if n & 1:
        b = get(w, first + n - 1) * x[uint64(n - 1)]
    if n & 2:
        c, d = get(w, first + (n & -4)) * x[uint64(n & -4)], get(w, first + (n & -4) + 1) * x[uint64((n & -4) + 1)]
    for at in range(0, n & -4, 4):
        a += get(w, first + at) * x[uint64(at)]
        b += get(w, first + at + 1) * x[uint64(at + 1)]
        c += get(w, first + at + 2) * x[uint64(at + 2)]
        d += get(w, first + at + 3) * x[uint64(at + 3)]
    return (a + b) + (c + d)


@inline
def products(output: int, w: np.ndarray, rule: Rule, hidden: np.ndarray) -> Vec:
    """The lanes add up to this output's score, or past the last output to that one's."""
    output = min(output, rule.n_nets * rule.own - 1)
    net = output // rule.own if rule.n_nets > 1 else 0
    sums = get(w, block_row(rule.n_nets * rule.n_blocks, rule) + output)
    for block in range(net * rule.n_blocks, (net + 1) * rule.n_blocks):
        sums += get(w, block_row(block, rule) + rule.n_terms + 1 + output - net * rule.own) * get(hidden, block)
    return sums


@inline
def forward(
    x: np.ndarray, w: np.ndarray, rule: Rule, masks: np.ndarray, hidden: np.ndarray, signal: np.ndarray
) -> None:
    """The outputs are gathered in a register: loading a vector that was stored lane by lane stalls."""
    for net in range(rule.n_nets):
        for own in range(rule.n_blocks):
            block = net * rule.n_blocks + own
            sums = hidden_sums(x, w, block_row(block, rule), rule.n_terms)
            store(hidden, 0, block * LANES, sigmoid(sums, get(masks, own)))
    n_outputs = rule.n_nets * rule.own
    for first in range(0, n_outputs, LANES):
        scores = zeros(LANES)
        for at in range(first, min(first + LANES, n_outputs), 4):
            a, b = products(at, w, rule, hidden), products(at + 1, w, rule, hidden)
            four = totals_in_fours(a, b, products(at + 2, w, rule, hidden), products(at + 3, w, rule, hidden))
            four = add_fours(four) if rule.width > 4 or n_outputs > 4 else four
            scores = four if at == first else between(at - first, LANES, four, scores)
        store(signal, OUTPUTS, first, sigmoid(scores))


@inline
def move(row: int, push: Vec, factor: float, momentum: float, w: np.ndarray, velocity: np.ndarray) -> None:
    moved = (get(velocity, row) * momentum + NUDGE) + push * factor
    store(velocity, 0, row * LANES, moved)
    store(w, 0, row * LANES, get(w, row) + moved)


@inline
def update(
    x: np.ndarray, deltas: np.ndarray, rule: Rule, masks: np.ndarray, hidden: np.ndarray, state: np.ndarray
) -> None:
    """Ours: a net whose outputs have no error is left alone, its velocity too."""
    w, velocity = state[WEIGHTS], state[VELOCITY]
    n, biases, rate, momentum = (
        rule.n_terms,
        block_row(rule.n_nets * rule.n_blocks, rule),
        float32(rule.rate),
        float32(rule.momentum),
    )
    for net in range(rule.n_nets):
        outputs = range(net * rule.own, (net + 1) * rule.own)
        if rule.n_nets > 1 and rule.lazy:
            idle = True
            for k in outputs:
                idle &= deltas[k] == ZERO
            if idle:
                continue
        for block in range(net * rule.n_blocks, (net + 1) * rule.n_blocks):
            first, units, back = block_row(block, rule), get(hidden, block), zeros(LANES)
            for k in outputs:
                row = first + n + 1 + k - outputs.start
                back += get(w, row) * deltas[uint64(k)]
                move(row, units * rate, deltas[uint64(k)], momentum, w, velocity)
            back *= units * (ONE - units) * rate
            for term in range(n):
                move(first + term, back, x[term], momentum, w, velocity)
            move(first + n, back, ONE, momentum, w, velocity)
        for k in outputs:
            move(biases + k, get(masks, rule.n_blocks) * rate, deltas[uint64(k)], momentum, w, velocity)


@inline
def train_epoch(
    examples: Examples, epochs: Epochs, epoch: int, rule: Rule, halt: np.ndarray, state: np.ndarray, work: Work
) -> int:
    """Return how many rows caused an update."""
    terms, labels, row_margins, _ = examples
    masks, hidden, signal, _, erred = work
    order, schedule = epochs.orders[epoch], epochs.schedule[epoch]
    w, deltas, n_outputs = state[WEIGHTS], signal[ERRORS], rule.n_nets * rule.own
    n_updates, margin, blend, tolerance = 0, schedule[0], schedule[1], float32(rule.tolerance)
    for at in range(len(order)):
        if halt[0]:
            break
        row = uint64(order[at])
        margin = row_margins[row] if len(row_margins) else margin
        # A row that erred last time mostly does again. This branch tells the CPU so, in time for it to predict
        # the next: a fifth less time for a tiny net.
        if erred[row]:
            erred[row] = 0
        forward(terms[row], w, rule, masks, hidden, signal)
        if error_signal(
            rule.objective, rule.top_only, n_outputs, rule.nodes, labels[row], margin, tolerance, blend, signal
        ):
            to_deltas(rule.objective, n_outputs, signal)
            n_updates, erred[row] = n_updates + 1, 1
        elif rule.lazy:
            continue
        else:
            for first in range(0, n_outputs, LANES):
                store(signal, ERRORS, first, zeros(LANES))
        update(terms[row], deltas, rule, masks, hidden, state)
    return n_updates


@inline
def small(rule: Rule, n_outputs: int) -> Rule:
    """The same rule, for a net of one block."""
    rest = rule.objective, rule.top_only, rule.tolerance, rule.rate, rule.momentum, rule.patience, rule.lazy
    return Rule(rule.n_terms, rule.width, 1, 1, n_outputs, 1, *rest)


@inline
def score_tile(tile: np.ndarray, w: np.ndarray, rule: Rule, scratch: np.ndarray) -> None:
    """Scores for 64 rows, into `scratch` after its 16 rows for hidden units. Five times faster than `forward`."""
    n, biases = rule.n_terms, block_row(rule.n_nets * rule.n_blocks, rule)
    for output in range(rule.n_nets * rule.own):
        store(scratch, LANES + output, 0, zeros(STRIP) + w[uint64(biases + output), 0])
    for block in range(rule.n_nets * rule.n_blocks):
        first, net = block_row(block, rule), block // rule.n_blocks
        n_units = min(LANES, rule.width - block % rule.n_blocks * LANES)
        for unit in range(n_units):
            sums = zeros(STRIP) + w[uint64(first + n), unit]
            for term in range(n):
                sums += load(tile, term, 0, STRIP) * w[uint64(first + term), unit]
            store(scratch, unit, 0, sigmoid(sums))
        for k in range(rule.own):
            sums = load(scratch, LANES + net * rule.own + k, 0, STRIP)
            for unit in range(n_units):
                sums += load(scratch, unit, 0, STRIP) * w[uint64(first + n + 1 + k), unit]
            store(scratch, LANES + net * rule.own + k, 0, sums)


@inline
def judge(tiles: np.ndarray, w: np.ndarray, rule: Rule, halt: np.ndarray, scratch: np.ndarray, now: np.ndarray) -> None:
    """Write accuracy and mean squared error on the training rows, and accuracy on the held-out ones."""
    n, n_outputs = rule.n_terms, rule.n_nets * rule.own
    single = n_outputs == 1  # it stands for class 1, against a score of 0 for class 0
    right, whole, held_right, held_whole, squares = 0.0, 0.0, 0.0, 0.0, 0.0
    for at in range(len(tiles)):
        if halt[0]:
            break
        tile = tiles[at]
        score_tile(tile, w, rule, scratch)
        labels, square = load(tile, n, 0, STRIP), zeros(STRIP)
        mine = labels * LOWEST if single else square + LOWEST
        rival = (ONE - labels) * LOWEST if single else mine
        for output in range(n_outputs):
            apart = labels - (1 if single else output // rule.nodes)
            target, scores = at_least(ONE - apart * apart, ZERO), load(scratch, LANES + output, 0, STRIP)
            mine, rival = at_least(mine, scores + (ONE - target) * LOWEST), at_least(rival, scores + target * LOWEST)
            error = target - sigmoid(scores)
            square += error * error
        counts, held = load(tile, n + 1, 0, STRIP), load(tile, n + 2, 0, STRIP)
        right, whole = right + total(where_positive(mine - rival, counts)), whole + total(counts)
        held_right, held_whole = held_right + total(where_positive(mine - rival, held)), held_whole + total(held)
        squares += total(square * counts)
    now[ACCURACY], now[MSE], now[HELD_ACCURACY] = right / whole, squares / (whole * n_outputs), held_right / held_whole


@inline
def mean_magnitude(w: np.ndarray, rule: Rule, skip: int, n_rows: int) -> float:
    """The mean absolute weight in these rows of every block."""
    magnitudes = zeros(LANES)
    for block in range(rule.n_nets * rule.n_blocks):
        for row in range(n_rows):
            magnitudes += absolute(load(w, block_row(block, rule) + skip + row, 0, LANES))
    return total(magnitudes) / float64(rule.n_nets * rule.width * max(n_rows, 1))


@kernel
def train_epochs(
    examples: Examples,
    epochs: Epochs,
    rule: Rule,
    halt: Annotated[np.ndarray, reads(uint8, 1)],
    state: Annotated[np.ndarray, writes(float32, 3)],
    record: Annotated[np.ndarray, writes(float64, 1)],
    history: Annotated[np.ndarray, writes(float64, 2)],
    work: Work,
) -> int:
    """Run the epochs, until the paper's rule or `halt` ends them. Return how many.

    The best weights are kept by the held-out rows if there are any. The stopping rule is here
    because a small table's epoch is shorter than a call.
    """
    w = state[WEIGHTS]
    for epoch in range(len(history)):
        # With the sizes of a small net as constants, the loops over them vanish: a quarter less time.
        if len(work.hidden) == 1 and rule.own == 2:
            n_updates = train_epoch(examples, epochs, epoch, small(rule, 2), halt, state, work)
        elif len(work.hidden) == 1 and rule.own == 3:
            n_updates = train_epoch(examples, epochs, epoch, small(rule, 3), halt, state, work)
        else:
            n_updates = train_epoch(examples, epochs, epoch, rule, halt, state, work)
        now = history[epoch]
        judge(examples.tiles, w, rule, halt, work.scratch, now)
        if halt[0]:
            return epoch
        now[UPDATES] = n_updates
        now[HIDDEN_MAGNITUDE] = mean_magnitude(w, rule, 0, rule.n_terms)
        now[OUTPUT_MAGNITUDE] = mean_magnitude(w, rule, rule.n_terms + 1, rule.own)
        kept_by = now[ACCURACY if np.isnan(now[HELD_ACCURACY]) else HELD_ACCURACY]
        if kept_by > record[BEST_KEPT]:
            record[BEST_KEPT] = kept_by
            for at in range(len(w)):
                store(state[BEST], at, 0, load(w, at, 0, LANES))
        record[EPOCHS_SINCE] = 0 if now[ACCURACY] > record[BEST_ACCURACY] else record[EPOCHS_SINCE] + 1
        record[BEST_ACCURACY] = max(record[BEST_ACCURACY], now[ACCURACY])
        if now[ACCURACY] == 1 or record[EPOCHS_SINCE] >= rule.patience:
            return epoch + 1
    return len(history)
