"""Thinning: trained members lose the hidden units that their other units can stand in for.

A net learns best with more units than it needs in the end. Of each layer, from the last to the first, units are
picked one at a time, by how much of the next layer's sums they explain. The weights of the others go to those picked,
by least squares. No label is used, so a member still judges the rows that it left out.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lazybag.inference.compiled import scorer
from lazybag.model.bag import Layer, Stack
from lazybag.model.heads import softmax
from lazybag.model.packing import LANES
from lazybag.utils.threads import one_blas_thread

ROWS = 512, 2048  # the least and the most from which units are picked
SURE = 0.25  # of the mean doubt, added to each row's, so that a sure answer stays sure
RIDGE = 1e-4  # of the units' mean variance. It holds the weights where they were, wherever the rows say nothing.
TRIES = 2  # after which the stack stays as it is
SLACK = 2  # how far the change that is measured may pass the one that was planned
WORST = 0.03  # nats, for any one row: as from a probability of 0.5 to 0.62,
WORST_TIMES = 200  # and as a multiple of the mean that is allowed. That binds in a regression.


def divergence(proba: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Kullback-Leibler's, for each row."""
    return np.einsum("rk,rk->r", proba, np.log(np.maximum(proba, 1e-300, dtype=float) / np.maximum(other, 1e-300)))


class Answers(NamedTuple):
    """Those that thinning should leave as they are."""

    features: np.ndarray
    rows: np.ndarray  # among the features
    proba: np.ndarray  # for those rows
    weights: np.ndarray  # likewise, with a mean of one


def thinned(
    stack: Stack, answers: Answers, allowed: float, scores_of: Callable[[Stack], np.ndarray], scores: np.ndarray
) -> tuple[Stack, np.ndarray]:
    """The stack with fewer units, if that moves the answers by a mean divergence of about `allowed`.

    `scores_of` gives a stack's scores for all the features, as `scores` are this one's. They are returned too.
    """
    features, rows, proba, weights = answers
    doubt = weights * (1 - np.einsum("rk,rk->r", proba, proba))
    stakes, planned = doubt + SURE * doubt.mean() * weights + 1e-300, allowed
    size = int(np.clip(len(rows) // 4, *ROWS))
    for _ in range(TRIES):
        drawn = np.cumsum(stakes).searchsorted((np.arange(size) + 0.5) * (stakes.sum() / size))
        weighted = proba[drawn] * (stakes.mean() / size * weights[drawn] / stakes[drawn])[:, None]  # as if drawn evenly
        fisher = np.diag(weighted.sum(axis=0)) - np.einsum("rk,rl->kl", weighted, proba[drawn])
        with one_blas_thread():
            thin = _thin(stack, features[rows[drawn]], fisher * (stack.weight**2 / 2), planned)
        if thin.widths == stack.widths:
            break
        found = scores_of(thin)
        moved = divergence(proba, softmax(np.log(proba + 1e-300) + stack.weight * (found[rows] - scores[rows])))
        worst = (moved * np.minimum(weights, 1)).max()
        if (moved * weights).mean() <= SLACK * allowed and worst <= min(WORST, WORST_TIMES * allowed):
            return thin, found
        missed = np.square(moved) * weights  # so that a few rare rows are now drawn
        stakes, planned = stakes + missed * (stakes.sum() / (missed.sum() + 1e-300)), planned / 4
    return stack, scores


def _thin(stack: Stack, features: np.ndarray, curvature: np.ndarray, allowed: float) -> Stack:
    """A change d in a row's scores costs ``d @ curvature @ d``."""
    layers = [Layer(coefs.astype(np.float32), intercepts.astype(np.float32)) for coefs, intercepts in stack.layers]
    members = np.arange(stack.n_members)[:, None]
    for at, units in reversed(list(enumerate(_units(replace(stack, layers=tuple(layers)), features)))):
        (below, biases), (above, ends) = layers[at : at + 2]
        means = units.mean(axis=2)
        spread = _products(units - means[:, :, None])
        spread += np.eye(len(means[0])) * (RIDGE * np.einsum("muu->m", spread) / len(means[0]) + 1e-20)[:, None, None]
        effects = above @ curvature @ above.transpose(0, 2, 1)
        kept = _pick(spread, effects, allowed / len(stack.widths))
        shares = np.linalg.solve(spread[members[:, :, None], kept[:, :, None], kept[:, None]], spread[members, kept])
        moved = shares @ above
        ends = ends + (means[:, None] @ above - means[members, kept][:, None] @ moved)[:, 0]
        layers[at : at + 2] = (
            Layer(below[members, :, kept].transpose(0, 2, 1), biases[members, kept]),
            Layer(moved, ends),
        )
        if at:
            firing = _products((units[members, kept] > 0).astype(np.float32))
            curvature = firing * (moved @ curvature @ moved.transpose(0, 2, 1))
    rounded = (Layer(*(np.ascontiguousarray(array, np.float16) for array in layer)) for layer in layers)
    return replace(stack, layers=tuple(rounded))


def _units(stack: Stack, features: np.ndarray) -> list[np.ndarray]:
    """Each hidden layer's, as (members, units, rows)."""
    first, width = stack.layers[0], stack.widths[0]
    plain = Layer(np.eye(width, dtype=np.float32)[None].repeat(stack.n_members, 0), 0 * first.intercepts)
    scores = scorer(replace(stack, layers=(first, plain)), sigmoid_units=False)(features)
    units = [scores.transpose(0, 2, 1)]
    for coefs, intercepts in stack.layers[1:-1]:
        units.append(np.maximum(coefs.transpose(0, 2, 1) @ units[-1] + intercepts[:, :, None], 0))
    return units


def _products(units: np.ndarray) -> np.ndarray:
    """(members, units, units): the mean product of each pair."""
    return (units @ units.transpose(0, 2, 1)).astype(float) / units.shape[2]


def _pick(spread: np.ndarray, effects: np.ndarray, allowed: float) -> np.ndarray:
    """(members, units kept): whole vectors of them, until what the others add costs no more than `allowed`.

    `spread` is the units' covariance, and a change d in them costs ``d @ effects @ d``. This is a pivoted Cholesky.
    """
    n_members, width = spread.shape[:2]
    members, factors = np.arange(n_members), np.zeros_like(spread)
    kept: list[np.ndarray] = []
    left, gains = np.einsum("muu->mu", spread).copy(), np.einsum("muv,muv->mu", spread @ effects, spread)
    cost, least = np.einsum("muv,muv->", spread, effects), 1e-7 * left  # below which only rounding takes a variance
    while len(kept) < width and (len(kept) % LANES or not kept or cost > allowed * n_members):
        best, done = (gains / left).argmax(axis=1), factors[:, : len(kept)]
        own = spread[members, best, None] - done[members, None, :, best] @ done
        own /= np.sqrt(left[members, best, None, None])
        pull = own @ effects
        size = (pull * own).sum(axis=2, keepdims=True)
        cross = pull @ spread - pull @ done.transpose(0, 2, 1) @ done
        gains -= (own * (2 * cross - size * own))[:, 0]
        left = np.maximum(left - np.square(own[:, 0]), least)
        gains[members, best] = -np.inf
        factors[:, len(kept)], cost = own[:, 0], cost - size.sum()
        kept.append(best)
    return np.sort(np.transpose(kept))
