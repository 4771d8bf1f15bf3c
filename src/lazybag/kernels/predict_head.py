"""`lazybag.model.bag.Bag.answer`, compiled. For one row, NumPy's calls take as long as all the members.

scores  float32 (members, classes, rows padded to 16)
mixed   float64 (classes, a multiple of 16): for so many rows, the weighted sum of the scores
sums    float32 (2, classes, 16): the votes of 16 rows, and their scaled outputs
proba   float64 (rows, classes)
"""

from typing import Annotated

import numpy as np
from numba import float32, float64

from lazybag.kernels.compile import inline, kernel, reads, writes
from lazybag.kernels.objectives import ONE, sigmoid
from lazybag.kernels.vectors import at_least, load, store, where_at_least, zeros
from lazybag.model.heads import TIE_BREAK
from lazybag.model.packing import LANES

VOTES, OUTPUTS = range(2)


@inline
def mix(scores: np.ndarray, weights: np.ndarray, start: int, n_rows: int, mixed: np.ndarray) -> None:
    """In float64, because a recalibrated bag's offset may cancel nearly all of this."""
    for k in range(len(mixed)):
        sums = mixed[k]
        for row in range(n_rows):
            sums[row] = 0
        for member in range(len(weights)):
            own, weight = scores[member, k, start:], weights[member, 0, 0]
            for row in range(n_rows):
                sums[row] += own[row] * weight


@inline
def count_votes(scores: np.ndarray, n_members: int, start: int, sums: np.ndarray) -> None:
    """The scores become outputs."""
    votes, outputs = sums[VOTES], sums[OUTPUTS]
    for k in range(len(votes)):
        store(votes, k, 0, zeros(LANES))
        store(outputs, k, 0, zeros(LANES))
    for member in range(n_members):
        own = scores[member]
        top, whole, vote = load(own, 0, start, LANES), zeros(LANES), zeros(LANES) + ONE
        for k in range(1, len(own)):
            top = at_least(top, load(own, k, start, LANES))
        for k in range(len(own)):
            score = load(own, k, start, LANES)
            won, output = where_at_least(score, top, vote), sigmoid(score)
            vote, whole = vote - won, whole + output
            store(votes, k, 0, load(votes, k, 0, LANES) + won)
            store(own, k, start, output)
        factor = ONE / whole
        for k in range(len(own)):
            store(outputs, k, 0, load(outputs, k, 0, LANES) + load(own, k, start, LANES) * factor)


@inline
def winner(values: np.ndarray) -> int:
    best, top = 0, values[0]
    for k in range(len(values)):
        best, top = (k, values[k]) if values[k] > top else (best, top)
    return best


@inline
def write_shares(sums: np.ndarray, lane: int, n_members: int, shares: np.ndarray) -> None:
    whole = 0.0
    for k in range(len(shares)):
        whole += sums[OUTPUTS, k, lane]
    for k in range(len(shares)):
        shares[k] = sums[VOTES, k, lane] * ((1 - TIE_BREAK) / n_members) + sums[OUTPUTS, k, lane] * (TIE_BREAK / whole)


@inline
def write_softmax(mixed: np.ndarray, row: int, offset: np.ndarray, raised: int, proba: np.ndarray) -> None:
    """The class `raised`, unless it is -1, ends just above the others."""
    top, whole = -np.inf, 0.0
    for k in range(len(proba)):
        proba[k] = mixed[k, row] + offset[k]
        top = max(top, proba[k])
    if raised >= 0:
        proba[raised] = top + TIE_BREAK
    for k in range(len(proba)):
        proba[k] = np.exp(proba[k] - top)
        whole += proba[k]
    for k in range(len(proba)):
        proba[k] /= whole


@kernel
def answer(
    scores: Annotated[np.ndarray, writes(float32, 3)],
    weights: Annotated[np.ndarray, reads(float64, 3)],
    offset: Annotated[np.ndarray, reads(float64, 1)],
    voting: bool,
    mixing: bool,
    mixed: Annotated[np.ndarray, writes(float64, 2)],
    sums: Annotated[np.ndarray, writes(float32, 3)],
    proba: Annotated[np.ndarray, writes(float64, 2)],
) -> None:
    """The shares of the votes, or the softmax of the mix, or with both, that softmax under the vote's winner."""
    for start in range(0, len(proba), mixed.shape[1]):
        n_rows = min(mixed.shape[1], len(proba) - start)
        if mixing:
            mix(scores, weights, start, n_rows, mixed)
        for row in range(n_rows):
            own = proba[start + row]
            if voting:
                if row % LANES == 0:
                    count_votes(scores, len(weights), start + row, sums)
                write_shares(sums, row % LANES, len(weights), own)
            if mixing:
                write_softmax(mixed, row, offset, winner(own) if voting else -1, own)
