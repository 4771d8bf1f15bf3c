"""From a row's scores to its error signal. Both trainers come through here.

`signal` is float32 (3, outputs padded to 16). Its rows hold the scores, the outputs and the errors.
Output ``k`` stands for class ``k // nodes``. A single output stands for the second of two classes.
"""

from typing import Any

import numpy as np
from numba import float32, int64

from lazybag.kernels.compile import step
from lazybag.kernels.vectors import at_least, at_most, load, nearest, store, two_to_the
from lazybag.packing import LANES
from lazybag.recipe import Objective

SCORES, OUTPUTS, ERRORS = range(3)
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)


@step
def exp(x: Any) -> Any:
    """e to the power of a vector, to float32's precision, as 2**whole times a Taylor polynomial."""
    x = at_most(at_least(x, -30.0), 30.0)
    whole = nearest(x * 1.4426950408889634)
    r = x - whole * 0.6931471805599453
    square = r * r
    tail = (1 / 24 + r * (1 / 120)) + square * (1 / 720)
    return ((1.0 + r) + square * ((0.5 + r * (1 / 6)) + square * tail)) * two_to_the(whole)


@step
def sigmoid(x: Any) -> Any:
    return 1.0 / (1.0 + exp(0.0 - x))


@step
def squash(objective: int, n_outputs: int, signal: np.ndarray) -> None:
    """Turn the scores into outputs."""
    if objective != Objective.SOFTMAX.value:
        for first in range(0, n_outputs, LANES):
            store(signal, OUTPUTS, first, sigmoid(load(signal, SCORES, first, LANES)))
        return
    highest, whole = signal[SCORES, 0], ZERO
    for k in range(1, n_outputs):
        highest = max(highest, signal[SCORES, k])
    for first in range(0, n_outputs, LANES):
        store(signal, OUTPUTS, first, exp(load(signal, SCORES, first, LANES) - highest))
    for k in range(n_outputs):
        whole += signal[OUTPUTS, k]
    for first in range(0, n_outputs, LANES):
        store(signal, OUTPUTS, first, load(signal, OUTPUTS, first, LANES) / whole)


@step
def mine_and_rival(n_outputs: int, low: int, high: int, signal: np.ndarray) -> tuple[float, float]:
    """The highest of the true class's outputs, `low` up to `high`, and the highest of the others."""
    if n_outputs == 1:
        output = signal[OUTPUTS, 0]
        return (output, ONE - output) if low == 0 else (ONE - output, output)
    mine, rival = -ONE, -ONE
    for k in range(n_outputs):
        output, true = signal[OUTPUTS, k], (low <= k) & (k < high)
        mine = max(mine, output if true else -ONE)
        rival = max(rival, -ONE if true else output)
    return mine, rival


@step
def true_outputs(n_outputs: int, nodes: int, label: int) -> tuple[int, int]:
    low = int64(label) - 1 if n_outputs == 1 else label * nodes
    return low, low + nodes


@step
def error_signal(
    objective: int,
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
    """
    low, high = true_outputs(n_outputs, nodes, label)
    mine, rival = mine_and_rival(n_outputs, low, high, signal)
    if objective == Objective.SOFTMAX.value:
        if ONE - mine < tolerance:
            return False
        tolerance = ZERO
    if objective != Objective.CB_SSE.value and objective != Objective.CB_CE.value:
        blend = ONE
    elif blend == ZERO and rival + margin < mine:
        return False
    floor, ceiling = rival + margin, mine - margin
    if n_outputs == 1:
        floor, ceiling = HALF + HALF * margin, HALF - HALF * margin
    too_close = rival + margin >= mine
    wrong = False
    for k in range(n_outputs):
        output = signal[OUTPUTS, k]
        if low <= k < high:
            plain, lazy = ONE - output, min(floor, ONE) - output if too_close else ZERO
        else:
            plain, lazy = -output, max(ceiling, ZERO) - output if output >= ceiling else ZERO
        error = float32((ONE - blend) * lazy + blend * (plain if abs(plain) >= tolerance else ZERO))
        signal[ERRORS, k] = error
        wrong |= error != ZERO
    return wrong


@step
def to_deltas(objective: int, n_outputs: int, signal: np.ndarray) -> None:
    """Turn the errors into what is sent back: squared error also passes through the sigmoid's slope."""
    if objective == Objective.SSE.value or objective == Objective.CB_SSE.value:
        for k in range(n_outputs):
            signal[ERRORS, k] *= signal[OUTPUTS, k] * (ONE - signal[OUTPUTS, k])
