"""How the later bag's errors moved from period to period, and what that means for the time to come."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lazybag.bagging.outcome import Outcome
from lazybag.bagging.timeline import PERIODS, Timeline
from lazybag.model.bag import Bag
from lazybag.model.heads import softmax
from lazybag.model.metrics import log_loss
from lazybag.training.rows import Rows

STEADY = (0.75, 0.85)  # of the periods' variance that a line must explain for its end to count at all, and in full
MOST_DRIFT = 2.0  # in a score
AHEAD = 2  # periods, by which the usual later row is taken to follow the last
# Over as long again, a random walk strays from training's mean by about this many times the variance that it showed
# within training. On 14 tables in order of time, each cut at several places, 4 to 6 did equally well.
WANDER = 6
FLEETING = 2  # more variance, times the share of the log loss that knowing the moment takes away
LUCK = 2.2  # times the variance that chance alone gives the periods does not count. Chance passes it one time in 20.
FLOOR = 0.01  # added to a log loss, so that a solved table shows no such share
LASTING = (-0.3, 0.0)  # correlations of a period's level with the next, from swings that come back to a walk
MOST_WANDER = 4.0  # a variance of log odds


class Offsets(NamedTuple):
    """What each period's log odds would need added to fit it best, by one step of Newton's method."""

    rows: np.ndarray
    each: np.ndarray  # (periods, rows): a row's weight in its own period
    values: np.ndarray  # (periods, classes), with a mean of zero
    noise: np.ndarray  # (classes,): their variance by chance alone
    sizes: np.ndarray  # (classes,): how much each class counts

    @classmethod
    def of(cls, data: Rows, outcome: Outcome, timeline: Timeline) -> Offsets:
        rows = np.arange(len(data.labels))[outcome.judged]
        rows = rows[timeline.clock.known[rows]]
        periods, proba = timeline.periods[rows], outcome.oob[rows]
        truth = data.targets[rows] if data.link else data.labels[rows, None] == np.arange(data.n_classes)
        each, spread = (periods == np.unique(periods)[:, None]) * data.weights_of(rows), proba * (1 - proba)
        evidence = each @ spread + 1e-12
        values, shares = each @ (truth - proba) / evidence, proba.sum(axis=0) / max(len(rows), 1)
        count = max(len(each), 1)
        noise = ((each**2 @ spread + 1e-12) / evidence**2).sum(axis=0) / count
        return cls(rows, each, values - values.sum(axis=0) / count, noise, shares * (1 - shares))


def at_last_level(data: Rows, outcome: Outcome, timeline: Timeline) -> Outcome:
    """The later bag answers for the mean period. If the periods drifted steadily, move it to the last.

    That level is kept, and never extended. Anything less than a steady drift is as likely to turn as to last, and
    within a year it may be only the season. Each vote is moved too, to the level of a little before its own period.
    """
    bag, (rows, each, offsets, _, sizes) = outcome.bag, Offsets.of(data, outcome, timeline)
    if timeline.clock.years < 0.95 or len(each) < PERIODS - 1 or not bag.head.mixes:
        return outcome
    offsets, line = offsets * (1 - 1 / data.n_classes), np.linspace(-1, 1, len(each))
    last = line @ offsets / (line @ line)
    explained = sizes @ last**2 * (line @ line) / (sizes @ np.square(offsets).sum(axis=0) + 1e-300)
    last = np.interp(explained, STEADY, [0, 1]) * np.clip(last, -MOST_DRIFT, MOST_DRIFT)
    if not last.any():
        return outcome
    true = 1 - 1 / len(each)  # each period was compared with the others alone, which magnifies its offsets
    before, oob = (line - AHEAD * (line[1] - line[0]) * true)[each.argmax(axis=0)], outcome.oob.copy()
    oob[rows] = _answers(bag, _logs(oob[rows]) + before[:, None] * last, oob[rows])
    return outcome._replace(bag=replace(bag, head=replace(bag.head, offset=bag.head.offset + true * last)), oob=oob)


def hedged(data: Rows, outcome: Outcome, main: Outcome, timeline: Timeline) -> tuple[Outcome, np.ndarray]:
    """If the periods' odds wandered, they will wander on, so the later bag must be less sure than its votes allow.

    An unknown offset flattens a probability as a temperature does (MacKay, 1992). The classes keep their shares.
    Also returns the labels on which to judge the votes: the true ones, but for as many as that wandering would change.
    """
    bag, (rows, each, offsets, noise, sizes) = outcome.bag, Offsets.of(data, outcome, timeline)
    if len(each) < 3 or not bag.head.mixes:
        return outcome, data.labels
    offsets = offsets.clip(-MOST_WANDER, MOST_WANDER)  # Newton's step overshoots far for a class of one period
    variances = np.maximum(offsets.var(axis=0, ddof=1) - LUCK * noise, 0)
    losses = [log_loss(own.oob[rows], data.labels[rows], data.weights_of(rows)) for own in (main, outcome)]
    fleeting = max(1 - (losses[0] + FLOOR) / (losses[1] + FLOOR), 0)
    wander = min(WANDER * (sizes @ variances) / (sizes.sum() + 1e-300) + FLEETING * fleeting, MOST_WANDER)
    if not wander:
        return outcome, data.labels
    factor, weights = float((1 + np.pi * wander / 8) ** -0.5), data.weights_of(rows)
    scores, shift, totals = factor * _logs(outcome.oob), np.zeros(data.n_classes), weights @ outcome.oob[rows]
    for _ in range(20):
        shift += _logs(totals) - _logs(weights @ softmax(scores[rows] + shift))
    stacks = tuple(replace(stack, weight=factor * stack.weight) for stack in bag.stacks)
    bag = replace(bag, stacks=stacks, head=replace(bag.head, offset=factor * bag.head.offset + shift))
    oob = _answers(bag, scores + shift, outcome.oob)
    return outcome._replace(bag=bag, oob=oob), relabelled(data.labels, outcome.oob, oob)


def wandered(errors: np.ndarray, rows: np.ndarray, timeline: Timeline) -> np.ndarray:
    """A regression's errors of either sign, as large as they would be once the periods' level had wandered on.

    Those of `rows` show how far it has wandered so far.
    """
    rows = rows[timeline.clock.known[rows]]
    _, periods, counts = np.unique(timeline.periods[rows], return_inverse=True, return_counts=True)
    if len(counts) < 3:
        return errors
    held = errors[rows].clip(*np.quantile(errors, [0.01, 0.99]))
    levels = np.bincount(periods, held) / counts
    levels -= levels.mean()
    variance = max(levels.var(ddof=1) - LUCK * held.var() * np.mean(1 / counts), 0)
    variance *= np.interp(levels[1:] @ levels[:-1] / (levels @ levels + 1e-300), LASTING, [0, 1])
    return errors + np.random.default_rng(0).normal(0, np.sqrt(WANDER * variance), len(errors))


def relabelled(labels: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Labels that were drawn by the probabilities `before`, changed as seldom as makes them draws by those `after`."""
    own, (leave, choose) = (np.arange(len(labels)), labels), np.random.default_rng(0).random((2, len(labels)))
    gained = np.maximum(after - before, 0).cumsum(axis=1)
    others = (gained > choose[:, None] * gained[:, -1:]).argmax(axis=1)
    return np.where(leave * before[own] > after[own], others, labels).astype(labels.dtype)


def _answers(bag: Bag, scores: np.ndarray, before: np.ndarray) -> np.ndarray:
    """From scores that include the offset. If the bag goes by its votes, the class that won `before` still wins."""
    return bag.head.answer(scores - bag.head.offset, before)


def _logs(proba: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(proba, 1e-300))
