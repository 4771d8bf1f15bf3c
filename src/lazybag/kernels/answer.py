"""`lazybag.model.probabilities`, compiled. For one row, NumPy's calls take as long as all the members.

scores  float32 (members, rows, classes)
flat    float32 (1, size): the same memory, and 16 spare numbers after it
proba   float64 (rows, classes)
shares  the same, for the votes; or without rows, if the bag does not vote
"""

import numpy as np
from numba import boolean, float32, float64

from lazybag.kernels.compile import kernel, reads, step, writes
from lazybag.kernels.objectives import sigmoid
from lazybag.kernels.vectors import load, store
from lazybag.model import TIE_BREAK
from lazybag.packing import LANES


@step
def winner(values: np.ndarray) -> int:
    best, top = 0, values[0]
    for k in range(len(values)):
        best, top = (k, values[k]) if values[k] > top else (best, top)
    return best


@step
def count_votes(scores: np.ndarray, flat: np.ndarray, shares: np.ndarray) -> None:
    """The scores become outputs."""
    n_members = len(scores)
    for member in range(n_members):
        for row in range(len(shares)):
            shares[row, winner(scores[member, row])] += (1 - TIE_BREAK) / n_members
    for first in range(0, scores.size, LANES):
        store(flat, 0, first, sigmoid(load(flat, 0, first, LANES)))
    for member in range(n_members):
        for row in range(len(shares)):
            outputs, whole = scores[member, row], 0.0
            for k in range(len(outputs)):
                whole += outputs[k]
            factor = TIE_BREAK / n_members / whole
            for k in range(len(outputs)):
                shares[row, k] += outputs[k] * factor


@kernel(
    writes(float32, 3),
    writes(float32, 2),
    reads(float64, 3),
    reads(float64, 1),
    boolean,
    writes(float64, 2),
    writes(float64, 2),
)
def answer(
    scores: np.ndarray,
    flat: np.ndarray,
    say: np.ndarray,
    offset: np.ndarray,
    mixing: bool,
    proba: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Add to `shares`, and if `mixing` to `proba`. Both start at zero."""
    for member in range(len(say) if mixing else 0):
        for row in range(len(proba)):
            own, mixed, weight = scores[member, row], proba[row], say[member, 0, 0]
            for k in range(len(own)):
                mixed[k] += own[k] * weight
    if len(shares):
        count_votes(scores, flat, shares)
    for row in range(len(proba) if mixing else 0):
        mixed, whole = proba[row], 0.0
        for k in range(len(mixed)):
            mixed[k] += offset[k]
        top = mixed[winner(mixed)]
        if len(shares):
            mixed[winner(shares[row])] = top + TIE_BREAK
        for k in range(len(mixed)):
            mixed[k] = np.exp(mixed[k] - top)
            whole += mixed[k]
        for k in range(len(mixed)):
            mixed[k] /= whole
