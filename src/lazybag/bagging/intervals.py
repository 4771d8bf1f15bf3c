"""A regression's intervals, from its out-of-bag errors. No rows are set aside.

A small bag learns the size of those errors from the same features. Each error over the size that this
bag expected, again out of bag, is a conformal score. Their quantiles are the factors for each coverage.
"""

from dataclasses import replace

import numpy as np

from lazybag.bagging.drift import wandered
from lazybag.bagging.outcome import Outcome
from lazybag.bagging.timeline import Timeline
from lazybag.encoding.scaling import sample_rows
from lazybag.inference.reference import dense_scores
from lazybag.model.bag import LEVELS
from lazybag.model.settings import Settings
from lazybag.training.rows import Rows

EVERYTHING = 1e9
PROBED = 1_500  # rows
FLATTERED = (100, 400)  # rows. Below these, stopping by the votes flatters them by as much as averaging gains.
WIDTH, MEMBERS, EPOCHS = 64, 3, 15
FLOOR = 0.05  # of the mean error, added to every expected one, so that no interval shrinks to nothing
CAP = 0.995  # the quantile at which errors are cut, so that a few outliers do not set the sizes


def errors_of(data: Rows, outcome: Outcome) -> np.ndarray:
    """Of either sign, as shares of the span."""
    return outcome.oob[:, 1] - data.targets[:, 1]


def rows_for_noise(data: Rows, errors: np.ndarray) -> tuple[Rows, float]:
    """The rows with the errors' sizes as their target, and the floor in its units."""
    top = max(float(np.quantile(errors, CAP, method="higher")), 1e-12)
    shares = np.minimum(errors / top, 1) * 0.8 + 1e-6
    return data._replace(signs=None).regressing(np.column_stack([1 - shares, shares])), FLOOR * float(shares.mean())


def settings_for_noise(settings: Settings, n_rows: int) -> Settings:
    """Sizes are learnt roughly in a fraction of the time, and that is all that intervals need."""
    epochs = min(max(EPOCHS, 30_000 // n_rows), settings.max_epochs or 10**9)
    return replace(settings, width=WIDTH, n_members=MEMBERS, max_epochs=epochs, time_limit=None)


def interval_factors(
    data: Rows, votes: list[tuple[Outcome, np.ndarray]], sizes: np.ndarray, timeline: Timeline | None
) -> np.ndarray:
    """(bags, `LEVELS`). `votes` has each bag's, with the rows that speak for it. `sizes` are the errors expected."""
    scores = [errors_of(data, own) / sizes for own, _ in votes]
    if timeline is not None:
        scores[1] = wandered(scores[1], np.arange(len(sizes))[votes[1][0].judged], timeline)
    pairs = zip(scores, votes, strict=True)
    return np.array([conformal_factors(np.abs(own[rows]), data.weights_of(rows)) for own, (_, rows) in pairs])


def conformal_factors(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each of `LEVELS`, the score that a new row stays within that often. Too few rows give the whole range."""
    order, count = np.argsort(scores), weights.sum() ** 2 / np.square(weights).sum()
    reached = np.cumsum(weights[order]) / weights.sum() * count / (count + 1)
    return np.interp(LEVELS, np.append(0, reached), np.append(0, scores[order]), right=EVERYTHING)


def gain_of_averaging(data: Rows, outcome: Outcome) -> float:
    """The whole bag's error, as a share of that out of bag, where one member of each kind answers.

    Averaging removes the members' scatter. On rows that they trained on it is understated. It is overstated by the
    part of the out-of-bag error that the errors on those rows do not explain. So the answer lies between the two.
    """
    rows = np.arange(len(data.labels))[sample_rows(len(data.labels), PROBED)]
    bag, unseen = outcome.bag, outcome.voters(rows)
    others = np.roll(unseen, 1, axis=1)
    if not (apart := ~(unseen & others).any(axis=0)).any():
        return 1.0
    scores = np.concatenate([dense_scores(stack, False, data.features[rows[apart]]) for stack in bag.stacks])
    one, trained, new = (
        bag.answer(scores, own[:, apart])[:, 1] - data.targets[rows[apart], 1] for own in (others, ~unseen, unseen)
    )
    high = 1 - np.square(one - trained).mean() / (np.square(errors_of(data, outcome)).mean() + 1e-300)
    low = (trained @ new) ** 2 / ((trained @ trained) * (new @ new) + 1e-300)
    low += (1 - low) * unseen.mean()
    return float(np.prod(np.clip([low, high], 0.5, 1)) ** np.interp(len(rows), FLATTERED, [0, 0.25]))
