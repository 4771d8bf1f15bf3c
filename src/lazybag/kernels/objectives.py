"""From a row's scores to its error signal. Both trainers come through here.

`signal` is float32 (3, outputs padded to 16). Its rows hold the scores, the outputs and the errors.
Output ``k`` stands for class ``k // nodes``. A single output stands for the second of two classes.
"""

from typing import cast

import numpy as np
from numba import int64, uint64

from lazybag.kernels.compile import inline
from lazybag.kernels.vectors import (
    ROUNDER,
    Vec,
    absolute,
    at_least,
    at_most,
    between,
    first_lane,
    highest,
    highest_in_fours,
    lanes_above,
    load,
    store,
    total,
    two_to_the,
    where_at_least,
    zeros,
)
from lazybag.model.objectives import Objective
from lazybag.model.packing import LANES

SCORES, OUTPUTS, ERRORS = range(3)
LOWEST = -1e30
LOG2_E = 1.4426950408889634
# Typed, because a plain 0.5 would turn float32 sums into float64.
ZERO, HALF, ONE = cast(list[float], list(np.array([0, 0.5, 1], np.float32)))


@inline
def exp_parts(x: Vec, sign: float) -> tuple[Vec, Vec, Vec]:
    """``exp(sign * x)`` to float32's precision: a power of two, times Padé's numerator over his denominator."""
    x = at_most(at_least(x, -30.0), 30.0)
    shifted = x * (sign * LOG2_E) + ROUNDER
    r = x * sign - (shifted - ROUNDER) * (1 / LOG2_E)
    even, odd = r * r * 0.1 + 1.0, r * r * (1 / 120) + 0.5
    return two_to_the(shifted), even + odd * r, even - odd * r


@inline
def exp(x: Vec) -> Vec:
    power, above, below = exp_parts(x, 1.0)
    return power * above / below


@inline
def sigmoid(x: Vec, height: Vec = 1.0) -> Vec:
    power, above, below = exp_parts(x, -1.0)
    return height * below / (power * above + below)


@inline
def squash(objective: int, n_outputs: int, signal: np.ndarray) -> None:
    """Turn the scores into outputs."""
    if objective != Objective.SOFTMAX.value:
        for first in range(0, n_outputs, LANES):
            store(signal, OUTPUTS, first, sigmoid(load(signal, SCORES, first, LANES)))
        return
    top, powers = zeros(LANES) + LOWEST, zeros(LANES)
    for first in range(0, n_outputs, LANES):
        top = at_least(top, between(0, n_outputs - first, load(signal, SCORES, first, LANES), LOWEST))
    for first in range(0, n_outputs, LANES):
        power = between(0, n_outputs - first, exp(load(signal, SCORES, first, LANES) - highest(top)), ZERO)
        store(signal, OUTPUTS, first, power)
        powers += power
    for first in range(0, n_outputs, LANES):
        store(signal, OUTPUTS, first, load(signal, OUTPUTS, first, LANES) / total(powers))


@inline
def mine_and_rival(n_outputs: int, low: int, high: int, signal: np.ndarray) -> tuple[Vec, Vec]:
    """The highest of the true class's outputs, `low` up to `high`, and of the others: in every output's lane."""
    outputs = between(0, n_outputs, load(signal, OUTPUTS, 0, LANES), ZERO)
    if n_outputs == 1:
        return (outputs, ONE - outputs) if low == 0 else (ONE - outputs, outputs)
    mine, rival = between(low, high, outputs, ZERO), between(low, high, ZERO, outputs)
    if n_outputs <= 4:  # the highest of four lanes takes half as long to find
        return highest_in_fours(mine), highest_in_fours(rival)
    for first in range(LANES, n_outputs, LANES):
        outputs = between(0, n_outputs - first, load(signal, OUTPUTS, first, LANES), ZERO)
        mine = at_least(mine, between(low - first, high - first, outputs, ZERO))
        rival = at_least(rival, between(low - first, high - first, ZERO, outputs))
    return highest(mine), highest(rival)


@inline
def top_rival(n_outputs: int, low: int, high: int, signal: np.ndarray) -> int:
    """The highest output that is not from `low` up to `high`; the first of equals."""
    top, height = 0, -ONE
    for k in range(n_outputs):
        if signal[OUTPUTS, k] > height and not low <= k < high:
            top, height = k, signal[OUTPUTS, k]
    return top


@inline
def error_signal(
    objective: int,
    top_only: bool,
    n_outputs: int,
    nodes: int,
    label: int,
    margin: float,
    tolerance: float,
    blend: float,
    signal: np.ndarray,
) -> bool:
    """Write each output's error, and say whether the row needs an update.

    CB1 is equation 2 of Rimer and Martinez, whose o_Tmax is `mine` and o_~Tmax `rival`. Departure:
    the target is clipped to [0, 1], not the error to [-1, 1]; only so is a margin of 1 equal to SSE.
    Ours: a single output's targets are 0.5 +- margin / 2, and `blend` mixes in a share of SSE's error.
    With `top_only`, CB1 lowers the highest rival alone, as the paper's published weights suggest.
    """
    low = int64(label) - 1 if n_outputs == 1 else label * nodes
    high = low + nodes
    mine, rival = mine_and_rival(n_outputs, low, high, signal)
    if objective == Objective.SOFTMAX.value:
        if first_lane(ONE - mine) < tolerance:
            return False
        tolerance = ZERO
    if objective != Objective.CB_SSE.value and objective != Objective.CB_CE.value:
        blend = ONE
    elif blend == ZERO and first_lane(rival + margin) < first_lane(mine):
        return False
    floor, ceiling = rival + margin, mine - margin
    if n_outputs == 1:
        floor, ceiling = zeros(LANES) + (HALF + HALF * margin), zeros(LANES) + (HALF - HALF * margin)
    wrong, top = uint64(0), top_rival(n_outputs, low, high, signal) if top_only else 0
    for first in range(0, n_outputs, LANES):
        outputs = load(signal, OUTPUTS, first, LANES)
        raised = where_at_least(rival + margin, mine, at_most(floor, ONE) - outputs)
        lowered = where_at_least(outputs, ceiling, at_least(ceiling, ZERO) - outputs)
        if top_only:
            lowered = between(top - first, top + 1 - first, lowered, ZERO)
        errors = between(low - first, high - first, raised, lowered)
        if blend:
            plain = between(low - first, high - first, ONE - outputs, ZERO - outputs)
            errors = errors * (ONE - blend) + where_at_least(absolute(plain), tolerance, plain) * blend
        errors = between(0, n_outputs - first, errors, ZERO)
        store(signal, ERRORS, first, errors)
        wrong |= lanes_above(absolute(errors), ZERO)
    return wrong != 0


@inline
def to_deltas(objective: int, n_outputs: int, signal: np.ndarray) -> None:
    """Turn the errors into what is sent back: squared error also passes through the sigmoid's slope."""
    if objective == Objective.SSE.value or objective == Objective.CB_SSE.value:
        for first in range(0, n_outputs, LANES):
            outputs = load(signal, OUTPUTS, first, LANES)
            store(signal, ERRORS, first, load(signal, ERRORS, first, LANES) * (outputs * (ONE - outputs)))
