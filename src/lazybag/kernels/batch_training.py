"""Mini-batch training of one member: lazy backpropagation, then AdamW.

state  float32 (5, weight rows, width): weights, gradient, Adam's two moments, and the averaged weights
sides  int32 (sides, 3): the knots on one side of a median, as the place among the curves of the
       nearest, the stride to the next, and their number. The optimiser works on the differences between
       neighbours, so that a step moves all the knots beyond, and the lasso straightens the curve.
pace   float32 (curve rows, width): a factor on the rate of each weight of the curves; 0 holds it at zero
"""

from typing import Annotated, NamedTuple

import numpy as np
from numba import float32, int32, int64, uint8, uint16, uint64

from lazybag.encoding.basis import MAX_RANK
from lazybag.kernels.batch_forward import forward
from lazybag.kernels.batch_inputs import Work, first_row, list_inputs, read_curves
from lazybag.kernels.compile import inline, kernel, reads, writes
from lazybag.kernels.objectives import ERRORS, ONE, OUTPUTS, SCORES, ZERO, error_signal, squash, to_deltas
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
    where_positive,
    zeros,
)
from lazybag.model.packing import LANES, STRIP

WEIGHTS, GRADIENT, MEAN, SQUARE, AVERAGE = range(5)
RATE, INPUT_RATE, DECAY, LASSO, CURVE_LASSO, AVERAGING = range(6)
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
    n_inputs: int


class ErrorRule(NamedTuple):
    objective: int
    top_only: bool
    n_classes: int
    margin: Annotated[np.float32, float32]
    tolerance: Annotated[np.float32, float32]


class Priors(NamedTuple):
    """One batch's part of Gaussian priors around zero: each weight's slope loses this multiple of the weight."""

    inputs: Annotated[np.ndarray, reads(float32, 1)]  # on each input's first-layer weights
    curves: Annotated[np.float32, float32]  # on the rise of each piece of a curve, and on each level's value


class Dropout(NamedTuple):
    masks: Annotated[np.ndarray, reads(float32, 2)]  # (layers, shifts + width): 0 or `boost`. Empty without dropout.
    boost: Annotated[np.float32, float32]


@inline
def sent_back(weights: np.ndarray, row: int, deltas: np.ndarray, layer: int) -> float:
    """The delta of the input that has this row of weights."""
    products = zeros(STRIP)
    for unit in range(0, weights.shape[1], STRIP):
        products += load(weights, row, unit, STRIP) * load(deltas, layer, unit, STRIP)
    return total(products)


@inline
def add(values: Vec, row: int, column: int, matrix: np.ndarray) -> None:
    store(matrix, row, column, load(matrix, row, column, MAX_RANK) + values)


@inline
def backward_to_curves(weights: np.ndarray, curves: int, gradient: np.ndarray, work: Work) -> None:
    """The inputs' deltas replace their values. What lands on a curve that a feature lacks has a pace of 0."""
    places, shares, count = work.places, work.shares, uint64(work.lengths[0] - 1)
    for n in range(count):
        work.values[0, n] = sent_back(weights, work.rows[0, n], work.deltas, 0)
    store(work.values, 0, count, zeros(MAX_RANK))
    n, look = uint64(0), uint64(0)
    while n < count:
        second, third, delta = look + uint64(1), look + uint64(2), load(work.values, 0, n, MAX_RANK)
        add(delta * shares[look], curves, places[look], gradient)
        add(delta * shares[second], curves, places[second], gradient)
        add(delta * shares[third], curves, places[second] + MAX_RANK, gradient)
        n, look = uint64(places[third]), look + uint64(3)


@inline
def backward(weights: np.ndarray, errors: np.ndarray, boost: float, gradient: np.ndarray, work: Work) -> None:
    """Add one row's gradient. `boost` is the factor by which dropout raised the units that it kept."""
    depth, width = work.hidden.shape
    first, deltas = len(weights) - 2 * len(errors), work.deltas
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
            first = int64(index[count - uint64(1)]) - width
            for unit in range(0, width, STRIP):
                store(deltas, layer - 1, unit, zeros(STRIP))
            for n in range(count - uint64(1)):
                deltas[layer - 1, uint64(index[n] - first)] = sent_back(weights, index[n], deltas, layer) * boost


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
        for unit in range(0, pace.shape[1], LANES):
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
        if curves <= row < curves + len(inputs.pace):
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
    work: Work,
) -> int:
    """Take the steps, unless `halt` ends them. Return how many rows were backpropagated."""
    features, labels, targets = examples
    objective, top_only, n_classes, margin, tolerance = rule
    weights, gradient, signal = state[WEIGHTS], state[GRADIENT], work.signal
    scores, errors = signal[SCORES, :n_classes], signal[ERRORS, :n_classes]
    n_updates, curved, curves = 0, len(inputs.pace) > 0, first_row(len(work.hidden), inputs.n_inputs, weights.shape[1])
    for step in range(len(steps.batches)):
        if halt[0]:
            break
        batch = steps.batches[step]
        for at in range(len(batch)):
            for feature in range(0, features.shape[1], LANES):
                prefetch(features, batch[min(at + 2, len(batch) - 1)], feature)
            row = batch[at]
            label = labels[row]
            list_inputs(features, row, inputs.layout, inputs.knots, inputs.n_inputs, curved, work)
            if curved:
                read_curves(weights, curves, work)
            forward(weights, inputs.n_inputs, dropout.masks, steps.shifts[step, at], scores, work)
            if len(targets):
                errors_from_targets(targets[row], link, objective, signal)
            else:
                squash(objective, n_classes, signal)
            if len(targets) or error_signal(objective, top_only, n_classes, 1, label, margin, tolerance, ZERO, signal):
                to_deltas(objective, n_classes, signal)
                backward(weights, errors, dropout.boost, gradient, work)
                if curved:
                    backward_to_curves(weights, curves, gradient, work)
                n_updates += 1
        optimise(steps.plan[step], inputs, priors, curves, state)
    return n_updates
