"""Mending the paper recipe's probabilities where its shares of votes are plainly not probabilities.

Every member votes against a rare class, and on noise they agree far more than they should. The
winner of each vote stays the prediction, so the bag still classifies as the paper's does.
"""

from dataclasses import replace

import numpy as np

from lazybag.bagging.calibration import Calibrator
from lazybag.bagging.outcome import Outcome
from lazybag.bagging.paper.criteria import oob_criterion
from lazybag.model.bag import Bag
from lazybag.model.heads import CalibratedVote
from lazybag.model.metrics import log_loss
from lazybag.training.rows import Rows

RARE = 0.05  # of the rows
OFF = 0.25  # of a rare class's rows, by which its votes must miss their number,
SURE = 2.0  # and in standard errors
RESOLVED = 1e-3  # the least spread of scores, as a share of their size


def votes_mislead(data: Rows, outcome: Outcome) -> bool:
    """Whether the votes have a worse Brier score than the class shares, or miscount a rare class."""
    if oob_criterion(data, outcome) < (1 + np.square(data.class_shares()).sum()) / 2:
        return True
    labels = data.labels[outcome.judged, None]
    truth = labels == np.arange(data.n_classes)
    weights = data.weights_of(outcome.judged)[:, None] * ~data.classes_in_one_group()[labels]
    errors = (outcome.oob[outcome.judged] - truth) * weights
    allowed = np.maximum(OFF * (weights * truth).sum(axis=0), SURE * np.linalg.norm(errors, axis=0))
    return bool((np.abs(errors.sum(axis=0)) > np.maximum(allowed, 1))[data.class_shares() < RARE].any())


def recalibrate(data: Rows, outcome: Outcome, members: list[tuple[np.ndarray, np.ndarray]]) -> Outcome:
    """Calibrate the mean scores, given each member's left-out rows and its scores for them."""
    shares = outcome.oob
    total, n_votes, centres = np.zeros(shares.shape), np.zeros(len(shares)), []
    for left_out, scores in members:
        if len(scores):  # uncentred, a row's mean would say more of who left it out than of the row
            centres.append(scores.mean(axis=0, dtype=float))
            total[left_out] += scores - centres[-1]
            n_votes += left_out
    rows = np.flatnonzero(n_votes)
    means, calibrator = total[rows] / n_votes[rows, None], Calibrator(data, rows)
    # CB1's scores are as small as its margin. But what float32 rounds away must not be magnified into an answer.
    spread = max(float(means.std()), 1e-6, RESOLVED * float(np.abs(centres).max()))
    mix = calibrator.fit([calibrator.leads((means / spread).astype(np.float32))])
    weight, head, oob = float(mix.weights[0]) / spread, CalibratedVote(calibrator.head(mix).offset), shares.copy()
    oob[rows] = head.answer(weight * means, shares[rows])
    stack = replace(outcome.bag.stacks[0], weight=weight)
    bag = Bag("paper", (stack,), CalibratedVote(head.offset - weight * np.mean(centres, axis=0)))
    loss = log_loss(oob[rows], data.labels[rows], data.weights_of(rows))
    tried = [trial._replace(oob_log_loss=loss) for trial in outcome.architectures]
    return outcome._replace(bag=bag, oob=oob, votes=shares, architectures=tried)
