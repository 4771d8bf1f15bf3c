"""Ways to judge a width. `oob` looks at the bag; the others look at its members one at a time."""

from collections.abc import Sequence

import numpy as np

from lazybag.bagging.outcome import Outcome
from lazybag.inference.compiled import scorer
from lazybag.inference.predictor import BLOCK_SCORES
from lazybag.model.heads import normalised_outputs, softmax
from lazybag.training.rows import Rows
from lazybag.utils.threads import blocks

HIGHER_IS_BETTER = {"oob": True, "aic": False, "mdl": False, "holdout": True, "cv": True}
SMOOTHING = 0.6  # the bandwidth across widths, in natural logs of the width


def left_out(outcome: Outcome, n_rows: int) -> np.ndarray:
    """bool (members, rows)."""
    return np.unpackbits(np.array(outcome.left_out), axis=1, count=n_rows).view(bool)


def oob_criterion(data: Rows, outcome: Outcome) -> float:
    """One less half the Brier score that the whole bag's votes would have on unseen rows.

    Accuracy moves by whole rows, which is too noisy to choose by. Only m of the M members vote on a
    row, which adds their variance times 1/m - 1/M to its Brier score; that part is taken off again.
    """
    n_votes = left_out(outcome, len(data.labels)).sum(axis=0)
    voting = outcome.bag.head.counts_votes
    rows = np.flatnonzero(n_votes >= min(1 + voting, n_votes.max()))
    shares, m = (outcome.oob if outcome.votes is None else outcome.votes)[rows], n_votes[rows]
    squares = np.square(shares).sum(axis=1)
    brier = 1 - 2 * shares[np.arange(len(rows)), data.labels[rows]] + squares
    if voting:
        variance = (1 - squares) * m / np.maximum(m - 1, 1)
        brier -= variance * (1 / m - 1 / outcome.bag.n_members)
    return float(1 - np.average(brier, weights=data.weights_of(rows)) / 2)


def smoothed(widths: Sequence[int], values: Sequence[float]) -> np.ndarray:
    """Each width's value from a line fitted to its neighbours, whose bags differ mostly by chance."""
    x, y = np.log(widths), np.array(values)
    apart = x - x[:, None]
    near = np.exp(-0.5 * np.square(apart / SMOOTHING))
    mean_x, mean_y = (near * apart).sum(axis=1) / near.sum(axis=1), near @ y / near.sum(axis=1)
    centred = apart - mean_x[:, None]
    slope = (near * centred) @ y / ((near * np.square(centred)).sum(axis=1) + 1e-9)
    return mean_y - slope * mean_x


def member_criteria(data: Rows, outcome: Outcome) -> dict[str, float]:
    """AIC and MDL of the members, their accuracy, and how often two of them are wrong or right together."""
    stack, sigmoid_units, n_rows = outcome.bag.stacks[0], outcome.bag.sigmoid_units, len(data.labels)
    score, out = scorer(stack, sigmoid_units), left_out(outcome, n_rows)
    likelihood, trained, right = np.zeros(stack.n_members), np.zeros(stack.n_members), np.zeros(out.shape, dtype=bool)
    for rows in blocks(n_rows, BLOCK_SCORES // (stack.n_members * data.n_classes) + 1):
        scores, labels = score(data.features[rows]), data.labels[rows]
        outputs = normalised_outputs(scores) if sigmoid_units else softmax(scores.astype(float))
        seen = ~out[:, rows] * data.weights_of(rows)
        likelihood += (np.log(np.maximum(outputs[:, np.arange(len(labels)), labels], 1e-300)) * seen).sum(axis=1)
        trained += seen.sum(axis=1)
        right[:, rows] = scores.argmax(axis=2) == labels
    deviance = float(-2 * n_rows * np.mean(likelihood / trained))
    n_weights, weights = stack.n_weights / stack.n_members, data.weights_of(slice(None))
    n_out, n_right = out.sum(axis=0), (out & right).sum(axis=0)

    def share_of_pairs(count: np.ndarray) -> float:
        pairs = float(weights @ (n_out * (n_out - 1)))
        return float(weights @ (count * (count - 1))) / pairs if pairs else np.nan

    return {
        "aic": 2 * n_weights + deviance,
        "mdl": n_weights * float(np.log(n_rows)) + deviance,
        "member_accuracy": float(weights @ n_right / (weights @ n_out)),
        "first_member_accuracy": float(np.average(right[0, out[0]], weights=weights[out[0]]))
        if out[0].any()
        else np.nan,
        "wrong_together": share_of_pairs(n_out - n_right),
        "right_together": share_of_pairs(n_right),
    }
