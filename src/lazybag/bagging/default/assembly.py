"""From the race's candidates to a bag."""

from functools import partial
from time import monotonic

import numpy as np

from lazybag.bagging.calibration import Calibrator, Mix
from lazybag.bagging.default.candidate import Candidate, gather, score_left_out
from lazybag.bagging.default.thinning import Answers, divergence, thinned
from lazybag.bagging.outcome import Outcome
from lazybag.bagging.splits import Split
from lazybag.bagging.workers import Workers
from lazybag.model.bag import Bag, Stack
from lazybag.model.kinds import KINDS, SPARE_KINDS, smallness
from lazybag.model.packing import Packing, pack
from lazybag.model.summary import LearningCurve, Trial
from lazybag.training.rows import Rows

LEAST_SHARE = 0.08  # of the mix. A kind with less is not worth its time or its size,
LEAST_GAIN = 0.005  # nor is one that lowers the log loss by less than this share. On new rows it gains nothing.
FEW_ROWS = 500  # too few to see such a gain: trying costs 3% of the log loss
THINNING = 0.004  # of the log loss: how far thinning may move the votes. It raised that of new rows by 0.1%.
THINNING_SPARE = 0.0004  # where time was spent on spare kinds, for gains that may be no larger


def prune(candidates: list[Candidate], calibrator: Calibrator) -> tuple[list[Candidate], Mix]:
    """The kinds that add something out of bag, and their mix. Where time was spent on spare kinds, little is enough."""
    kept, mix = list(candidates), calibrator.fit([candidate.leads for candidate in candidates])
    while len(kept) > 1:
        weights = mix.weights[:-1]
        slight = weights.min() <= LEAST_SHARE * min(len(KINDS) / len(kept), 1) * weights.sum()
        if not slight and (calibrator.n_rows < FEW_ROWS or _has_spare(candidates)):
            break
        doubtful = [len(kept) - 1 - weights[::-1].argmin()] if slight else range(len(kept))
        fewer = [kept[:at] + kept[at + 1 :] for at in doubtful]
        mixes = [calibrator.fit([candidate.leads for candidate in rest]) for rest in fewer]
        best = int(np.argmin([other.loss for other in mixes]))
        if not slight and mixes[best].loss > mix.loss * (1 + LEAST_GAIN * smallness(calibrator.n_rows) ** 0.2):
            break
        kept, mix = fewer[best], mixes[best]
    return kept, mix


def assemble(
    workers: Workers,
    candidates: list[Candidate],
    calibrator: Calibrator,
    learning_curve: LearningCurve,
    backpropagated: float,
    thin_until: float,
) -> Outcome:
    """Members are thinned while the clock is short of `thin_until`."""
    data, (kept, mix) = workers.data, prune(candidates, calibrator)
    head, weights = calibrator.head(mix), calibrator.stack_weights(mix)
    stacks = [
        own.architecture.finished(own.weights, weight) for own, weight in zip(kept, weights.tolist(), strict=True)
    ]
    scorers = [partial(_out_of_bag, workers, candidate.splits) for candidate in kept]
    scores = [score(stack) for score, stack in zip(scorers, stacks, strict=True)]
    if monotonic() < thin_until:
        answers = _answers(data, head.answer(_mixed(stacks, [own[data.validation] for own in scores])))
        allowed = (THINNING_SPARE if _has_spare(candidates) else THINNING) * _loss(data, answers) / len(stacks)
        for at, score in enumerate(scorers):
            if monotonic() < thin_until:
                stacks[at], scores[at] = thinned(stacks[at], answers, allowed, score, scores[at])
    shares = {
        own.architecture.kind.name: stack.weight / float(weights.sum()) if stack.weight else 1.0
        for own, stack in zip(kept, stacks, strict=True)
    }
    tried = []
    for candidate in candidates:
        kind = candidate.architecture.kind
        sizes = int(kind.width), kind.depth, len(candidate.splits), candidate.steps
        share = shares.get(kind.name, 0.0)
        tried.append(Trial(kind.name, kind.objective.label, *sizes, candidate.loss, share > 0, share))
    left_out = [np.packbits(split.left_out(data)) for candidate in kept for split in candidate.splits]
    return Outcome(
        Bag("default", tuple(stacks), head),
        head.answer(_mixed(stacks, scores)),
        slice(None) if data.periods is None else data.validation,
        left_out,
        tried,
        learning_curve,
        backpropagated,
    )


def _out_of_bag(workers: Workers, splits: list[Split], stack: Stack) -> np.ndarray:
    """Each row's mean score from the stack's members that left it out."""
    tasks = [(Packing.of(stack), split, packed) for split, packed in zip(splits, pack(stack), strict=True)]
    return gather(workers.data, splits, list(workers.map(score_left_out, tasks)), slice(None))


def _mixed(stacks: list[Stack], scores: list[np.ndarray]) -> np.ndarray:
    mixed = np.zeros(scores[0].shape)
    for stack, own in zip(stacks, scores, strict=True):
        mixed += stack.weight * own
    return mixed


def _has_spare(candidates: list[Candidate]) -> bool:
    return any(own.architecture.kind.name == SPARE_KINDS[0].name for own in candidates)


def _answers(data: Rows, proba: np.ndarray) -> Answers:
    weights = data.weights_of(data.validation)
    return Answers(data.features, data.validation, proba, weights / weights.mean())


def _loss(data: Rows, answers: Answers) -> float:
    """The log loss or, in a regression, half the deviance."""
    truth = data.targets[answers.rows] if data.link else np.eye(data.n_classes)[data.labels[answers.rows]]
    return float((divergence(truth, answers.proba) * answers.weights).mean())
