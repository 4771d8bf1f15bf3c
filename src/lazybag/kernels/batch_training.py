"""Mini-batch training of one member: lazy backpropagation, then AdamW.

state  float32 (5, weight rows, width): weights, gradient, Adam's two moments, and the averaged weights.
       Between hidden layers they have a row for each unit above, not below. The gradient then takes a row's work for
       each unit that fired there, and far fewer do than below.
sides  int32 (sides, 3): the knots on one side of a median, as the place among the curves of the
       nearest, the stride to the next, and their number. The optimiser works on the differences between
       neighbours, so that a step moves all the knots beyond, and the lasso straightens the curve.
pace   float32 (curve rows, width): a factor on the rate of each weight of the curves; 0 holds it at zero
"""

from typing import Annotated, NamedTuple

import numpy as np
from numba import boolean, float32, int32, int64, uint8, uint16, uint32, uint64

from lazybag.encoding.basis import MAX_RANK
from lazybag.kernels.batch_inputs import (
    BLOCK,
    VALUE,
    Work,
    add,
    back_to_curves,
    list_heard,
    read_cells,
    read_curves,
    read_numbers,
)
from lazybag.kernels.batch_passes import back_to_inputs, backward, flip, forward, write_scores
from lazybag.kernels.compile import inline, kernel, reads, writes
from lazybag.kernels.objectives import ERRORS, ONE, OUTPUTS, SCORES, ZERO, error_signal, squash, to_deltas
from lazybag.kernels.products import BIT, bits_of, first_row
from lazybag.kernels.vectors import (
    Vec,
    at_least,
    at_most,
    flush,
    load,
    prefetch,
    root,
    store,
    total,
    zeros,
)
from lazybag.model.packing import LANES, STRIP

WEIGHTS, GRADIENT, MEAN, SQUARE, AVERAGE = range(5)
RATE, INPUT_RATE, DECAY, LASSO, CURVE_LASSO, AVERAGING = range(6)
RUN, LEFT = range(2)
BETA1, BETA2 = 0.9, 0.99


class Examples(NamedTuple):
    features: Annotated[np.ndarray, reads(float32, 2)]
    labels: Annotated[np.ndarray, reads(int32, 1)]
    targets: Annotated[np.ndarray, reads(float32, 2)]  # outputs to learn in place of labels, or empty


class Link(NamedTuple):
    """For examples with targets: see `lazybag.training.rows.Link`."""

    gain: Annotated[np.float32, float32]
    centre: Annotated[np.float32, float32]
    boost: Annotated[np.float32, float32]


class Steps(NamedTuple):
    """A row of each array for each step."""

    batches: Annotated[np.ndarray, reads(int32, 2)]  # rows of the examples
    shifts: Annotated[np.ndarray, reads(uint16, 2)]  # for each of those, where its dropout masks begin
    plan: Annotated[np.ndarray, reads(float32, 2)]  # the schedule's values: RATE and so on


class Inputs(NamedTuple):
    """How features become the first layer's inputs."""

    layout: Annotated[np.ndarray, reads(int32, 2)]
    knots: Annotated[np.ndarray, reads(float32, 2)]
    sides: Annotated[np.ndarray, reads(int32, 2)]
    pace: Annotated[np.ndarray, reads(float32, 2)]  # empty without curves
    limits: Annotated[np.ndarray, reads(float32, 3)]  # see `lazybag.training.monotone`. Mostly empty.
    still: Annotated[np.ndarray, reads(boolean, 1)]  # for each row of weights: whether it is zero and will stay so
    n_inputs: int


class ErrorRule(NamedTuple):
    objective: int
    top_only: bool
    n_classes: int
    margin: Annotated[np.float32, float32]
    tolerance: Annotated[np.float32, float32]


class Rests(NamedTuple):
    """A row that needed no update is passed over at its next visits: at more, the longer its run of such visits."""

    lengths: Annotated[np.ndarray, reads(uint8, 1)]  # by the run, up to the longest that is counted
    rows: Annotated[np.ndarray, writes(uint8, 2)]  # (rows of the examples, 2): each one's RUN, and the rest LEFT
    due: Annotated[np.ndarray, writes(int32, 1)]  # (batch,): room for those of a batch that are not resting


class Priors(NamedTuple):
    """One batch's part of Gaussian priors around zero: each weight's slope loses this multiple of the weight."""

    inputs: Annotated[np.ndarray, reads(float32, 1)]  # on each input's first-layer weights
    curves: Annotated[np.float32, float32]  # on the rise of each piece of a curve, and on each level's value


class Dropout(NamedTuple):
    masks: Annotated[np.ndarray, reads(float32, 2)]  # (layers, shifts + width): 0 or `boost`. Empty without dropout.
    boost: Annotated[np.float32, float32]


@inline
def adam(row: int, unit: int, rate: Vec, decay: float, prior: float, state: np.ndarray) -> Vec:
    """Update the moments of 16 weights and clear their gradient. Return where AdamW would move them."""
    weights = load(state[WEIGHTS], row, unit, LANES)
    slope = load(state[GRADIENT], row, unit, LANES) - weights * prior
    first = flush(load(state[MEAN], row, unit, LANES) * BETA1 + slope * (1 - BETA1))
    second = load(state[SQUARE], row, unit, LANES) * BETA2 + (slope * slope * (1 - BETA2) + 1e-14)
    store(state[GRADIENT], row, unit, zeros(LANES))
    store(state[MEAN], row, unit, first)
    store(state[SQUARE], row, unit, second)
    return flush(weights * decay + first * rate / root(second))


@inline
def confine(start: int, stop: int, limits: np.ndarray, weights: np.ndarray) -> None:
    """Bring these rows of weights back within their limits, if there are any."""
    for row in range(start, stop if len(limits) else start):
        for unit in range(0, weights.shape[1], STRIP):
            raised = at_least(load(weights, row, unit, STRIP), load(limits[0], row, unit, STRIP))
            store(weights, row, unit, at_most(raised, load(limits[1], row, unit, STRIP)))


@inline
def errors_from_targets(targets: np.ndarray, link: Link, objective: int, signal: np.ndarray) -> None:
    for k in range(len(targets)):
        signal[SCORES, k] *= link.gain
    signal[SCORES, len(targets) - 1] += link.centre
    squash(objective, len(targets), signal)
    for k in range(len(targets)):
        signal[ERRORS, k] = (targets[k] - signal[OUTPUTS, k]) * link.boost


@inline
def optimise_curves(plan: np.ndarray, inputs: Inputs, prior: float, curves: int, state: np.ndarray) -> None:
    """One AdamW step and a lasso on the curves, whose first row is `curves`."""
    weights, gradient, sides, pace = state[WEIGHTS], state[GRADIENT], inputs.sides, inputs.pace
    for side in range(len(sides)):
        nearest, stride, count = sides[side, 0], sides[side, 1], sides[side, 2]
        beyond = zeros(MAX_RANK)
        for knot in range(count - 1, -1, -1):
            place = nearest + knot * stride
            beyond += load(gradient, curves, place, MAX_RANK)
            store(gradient, curves, place, beyond)
            add(ZERO - load(weights, curves, place - stride, MAX_RANK), curves, place, weights)
    for row in range(len(pace)):
        for unit in range(0, 0 if inputs.still[curves + row] else pace.shape[1], LANES):
            own = load(pace, row, unit, LANES)
            moved = adam(curves + row, unit, own * plan[RATE], plan[DECAY], prior, state)
            lasso = own * plan[CURVE_LASSO]
            store(weights, curves + row, unit, moved - at_most(at_least(moved, ZERO - lasso), lasso))
    confine(curves, curves + len(pace), inputs.limits, weights)
    for side in range(len(sides)):
        nearest, stride, count = sides[side, 0], sides[side, 1], sides[side, 2]
        height = zeros(MAX_RANK)
        for knot in range(count):
            height += load(weights, curves, nearest + knot * stride, MAX_RANK)
            store(weights, curves, nearest + knot * stride, height)


@inline
def optimise(plan: np.ndarray, inputs: Inputs, priors: Priors, curves: int, state: np.ndarray) -> None:
    """One AdamW step, a group lasso on each input's weights, and the running average."""
    weights, n_inputs = state[WEIGHTS], inputs.n_inputs
    n_rows, width = weights.shape
    decay, lasso, averaging = plan[DECAY], plan[LASSO], plan[AVERAGING]
    optimise_curves(plan, inputs, priors.curves, curves, state)
    for row in range(n_rows):
        if curves <= row < curves + len(inputs.pace) or inputs.still[row]:
            continue
        rate, prior = (plan[INPUT_RATE], priors.inputs[row]) if row < n_inputs else (plan[RATE], ZERO)
        squares = zeros(LANES)
        for unit in range(0, width, LANES):
            moved = adam(row, unit, rate, decay, prior, state)
            store(weights, row, unit, moved)
            squares += moved * moved
        if row < n_inputs and lasso > ZERO:
            kept = ONE - lasso / max(np.sqrt(total(squares)), lasso)
            for unit in range(0, width, STRIP):
                store(weights, row, unit, load(weights, row, unit, STRIP) * kept)
    confine(0, curves, inputs.limits, weights)
    confine(curves + len(inputs.pace), n_rows, inputs.limits, weights)
    average = state[AVERAGE]
    for row in range(n_rows if averaging > ZERO else 0):
        for unit in range(0, width, STRIP):
            old = load(average, row, unit, STRIP)
            store(average, row, unit, flush(old + (load(weights, row, unit, STRIP) - old) * averaging))


@inline
def find_wrong(examples: Examples, block: np.ndarray, link: Link, rule: ErrorRule, work: Work) -> int:
    """Count and list the picks that need an update. Their errors become the scores' deltas."""
    (_, labels, targets), (objective, top_only, n_classes, margin, tolerance) = examples, rule
    for pick in range(len(block)):  # a loop of its own, so that the rows' long sums overlap
        if len(targets):
            errors_from_targets(targets[block[pick]], link, objective, work.signals[pick])
        else:
            squash(objective, n_classes, work.signals[pick])
    n = 0
    for pick in range(len(block)):
        signal, label = work.signals[pick], labels[block[pick]]
        if len(targets) or error_signal(objective, top_only, n_classes, 1, label, margin, tolerance, ZERO, signal):
            to_deltas(objective, n_classes, signal)
            for k in range(0, n_classes, LANES):
                store(work.deltas[-1], pick, k, load(signal, ERRORS, k, LANES))
            work.wrong[n] = pick
            n += 1
    return n


@inline
def list_due(batch: np.ndarray, rests: Rests) -> int:
    """Count and list the rows that are not resting. For the others, one visit has passed."""
    n = uint64(0)
    for row in batch:
        left = rests.rows[uint32(row), LEFT]
        rests.rows[uint32(row), LEFT], rests.due[n] = left - (left > 0), row
        n += uint64(left == 0)
    return int64(n)


@inline
def grant_rests(block: np.ndarray, wrong: int, rests: Rests) -> None:
    for pick in range(len(block)):
        row, right = uint32(block[pick]), int64(~wrong >> uint64(pick) & BIT)
        run = min(rests.rows[row, RUN] + 1, len(rests.lengths) - 1) * right
        rests.rows[row, RUN], rests.rows[row, LEFT] = run, rests.lengths[uint64(run)]


@kernel
def train_steps(
    examples: Examples,
    link: Link,
    steps: Steps,
    inputs: Inputs,
    rule: ErrorRule,
    dropout: Dropout,
    priors: Priors,
    halt: Annotated[np.ndarray, reads(uint8, 1)],
    state: Annotated[np.ndarray, writes(float32, 3)],
    rests: Rests,
    work: Work,
) -> tuple[int, int]:
    """Take the steps, unless `halt` ends them. Return how many rows were passed forward, and how many back."""
    features, layout, n_inputs, n_classes = examples.features, inputs.layout, inputs.n_inputs, rule.n_classes
    weights, gradient, (depth, width, _) = state[WEIGHTS], state[GRADIENT], work.flipped.shape
    n_passes, n_updates, curved, curves = 0, 0, len(inputs.pace) > 0, first_row(depth, n_inputs, width)
    for step in range(len(steps.batches)):
        if halt[0]:
            break
        heard = work.heard[: list_heard(layout, inputs.still, weights, weights[curves:], work.heard) if curved else 0]
        flip(weights, heard, layout, n_inputs, work)
        due = rests.due[: list_due(steps.batches[step], rests)]
        for start in range(0, len(due), BLOCK):
            block, shifts = due[start : start + BLOCK], steps.shifts[step][start : start + BLOCK]
            if curved:
                read_cells(features, block, heard, work.cells[VALUE])
                read_curves(len(block), heard, layout, inputs.knots, weights[curves:], work)
            else:
                read_numbers(features, block, work.numbers, work.units[0])
            forward(features, block, layout, weights, n_inputs, dropout.masks, shifts, work)
            for row in due[start + BLOCK : start + 2 * BLOCK]:
                for feature in range(0, min(features.shape[1], 4 * LANES), LANES):
                    prefetch(features, row, feature)
            write_scores(weights, len(block), n_classes, work)
            wrong = work.wrong[: find_wrong(examples, block, link, rule, work)]
            backward(features, block, wrong, layout, weights, n_inputs, n_classes, dropout.boost, gradient, work)
            if curved:
                back_to_inputs(wrong, heard, layout, work)
                back_to_curves(bits_of(wrong), heard, layout, work.cells, work.deltas[0], gradient[curves:])
            grant_rests(block, bits_of(wrong), rests)
            n_passes, n_updates = n_passes + len(block), n_updates + len(wrong)
        optimise(steps.plan[step], inputs, priors, curves, state)
    return n_passes, n_updates
