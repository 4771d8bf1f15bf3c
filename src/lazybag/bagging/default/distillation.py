"""One net that answers nearly as a whole bag does, and sooner."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf, log
from typing import Any

import numpy as np

from lazybag.bagging.default.thinning import Answers, divergence, thinned
from lazybag.encoding.basis import binned_basis, sorted_sample
from lazybag.encoding.encoder import Encoder
from lazybag.encoding.scaling import sample_rows
from lazybag.inference.compiled import scorer
from lazybag.inference.predictor import Predictor
from lazybag.model.amounts import Amount
from lazybag.model.bag import Bag, Model, Stack
from lazybag.model.heads import Softmax, softmax
from lazybag.model.kinds import STUDENT
from lazybag.model.monotone import feature_signs
from lazybag.model.settings import Settings
from lazybag.model.summary import Distilled
from lazybag.training.minibatch import Architecture, Trainer
from lazybag.training.rows import Link, Rows, check_finite
from lazybag.training.stopping import GROWTH, Patience
from lazybag.utils.checks import warn
from lazybag.utils.progress import Progress
from lazybag.utils.threads import Threads

MOST_ROWS, MOST_FEATURES = 300_000, 2**25  # in a transfer set
COPIES = 100  # of each given row in a transfer set, at most
MOST_SWAPPED = 0.2  # of a row's columns
LEAST_ROWS, ENOUGH_ROWS = 20, 2_000
LEAD = 0.1
CHECKED = 10  # one given row in so many is kept from the student, to see how it does
BATCH, MOST_STEPS = 256, 15_000
EPOCHS = 8  # on one transfer set, before the bag answers a fresh one
THINNING, THINNED_ON = 0.1, 20_000  # as a share of the student's divergence from the bag, and on so many rows


def distill_model(model: Model, X: Any, seed: int, n_jobs: int | None, progress: Progress) -> Model:
    """`X` needs no labels: the student learns the bag's probabilities for its rows, and for rows made from them."""
    features = model.encoder.transform(X)
    _check(model, len(features))
    rng, teacher = np.random.default_rng(seed), Predictor(model)
    size = min(MOST_ROWS, MOST_FEATURES // max(features.shape[1], len(model.classes)), COPIES * len(features))
    checked, features = np.split(
        rng.permutation(features[sample_rows(len(features), size)]), [min(len(features), size) // CHECKED]
    )
    signs = feature_signs(model.encoder, Settings.from_json(model.settings), model.decision, None)
    main, *later = (
        _distill_bag(model.alone(bag), bag.held(features), bag.held(checked), size, signs, rng, n_jobs, progress)
        for bag in model.bags
    )
    small = replace(model, bag=main, left_out=None, later=model.later and replace(model.later, bag=later[0]))
    theirs, ours = (predictor.from_features(checked, n_jobs) for predictor in (teacher, Predictor(small)))
    if isinstance(model.decision, Amount):
        wanted, found = map(model.decision.decide, (theirs, ours))
        agreement, apart = 1 - np.square(found - wanted).mean() / (wanted.var() or 1), np.abs(found - wanted)
    else:
        agreement, apart = (
            np.mean(model.decision.decide(ours) == model.decision.decide(theirs)),
            np.abs(ours - theirs).max(axis=1),
        )
    return small.summarised(distilled=Distilled(len(checked), float(agreement), float(apart.mean())))


def _distill_bag(
    model: Model,
    features: np.ndarray,
    checked: np.ndarray,
    size: int,
    signs: np.ndarray | None,
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: Progress,
) -> Bag:
    encoder, head, n_classes, teacher = model.encoder, model.bag.head, len(model.classes), Predictor(model)
    link = Link.of(teacher.from_features(features, n_jobs)[:, 1], None) if isinstance(model.decision, Amount) else None

    def transfer_set(rows: np.ndarray, n_rows: int) -> Rows:
        made = _synthesise(rows, n_rows, encoder, rng)
        targets = teacher.from_features(made, n_jobs)
        if head.counts_votes and head.mixes:  # the winner of a vote may lead by too little to learn
            targets *= 1 - LEAD
            targets[np.arange(n_rows), targets.argmax(axis=1)] += LEAD
        return Rows(
            made,
            np.zeros(n_rows, np.int32),
            None,
            encoder.levels,
            n_classes,
            targets=targets.astype(np.float32),
            link=link,
        )

    kind = STUDENT.for_table(n_classes, *features.shape)
    basis = binned_basis(encoder.levels, sorted_sample(features), kind.bins, kind.rank)
    student = Trainer(Architecture(kind, basis, n_classes, BATCH, signs), rng)
    weights = _teach(student, partial(transfer_set, features, size), transfer_set(checked, size // CHECKED), progress)
    gain, centre, _ = link or Link()
    head = Softmax(centre * (np.arange(n_classes) == n_classes - 1))
    stack = student.architecture.finished([weights], gain)
    if signs is None:
        stack = _thinned(stack, head, transfer_set(features, min(size, THINNED_ON)))
    return Bag("default", (stack,), head, model.bag.bounds)


def _thinned(stack: Stack, head: Softmax, data: Rows) -> Stack:
    def scores_of(own: Stack) -> np.ndarray:
        return scorer(own, sigmoid_units=False)(data.features)[0]

    proba = head.answer(stack.weight * (scores := scores_of(stack)))
    allowed = THINNING * divergence(data.targets, proba).mean()
    answers = Answers(data.features, np.arange(len(proba)), proba, np.ones(len(proba)))
    return thinned(stack, answers, allowed, scores_of, scores)[0]


def _check(model: Model, n_rows: int) -> None:
    if model.summary.distilled:
        raise ValueError("This model is already one distilled net. Distil the bag that it came from.")
    if n_rows < LEAST_ROWS:
        raise ValueError(f"Distilling needs at least {LEAST_ROWS} rows, got {n_rows}. Give the training rows.")
    if n_rows < min(model.summary.rows / 2, ENOUGH_ROWS):
        warn(f"The bag learnt from {model.summary.rows:,} rows, so a net taught on {n_rows:,} may be much worse.")


def _teach(student: Trainer, new_set: Callable[[], Rows], validation: Rows, progress: Progress) -> np.ndarray:
    """Train until the validation loss stops falling. Return the weights that did best on it."""
    data, began = new_set(), 0
    rows = np.arange(len(data.labels), dtype=np.int32)
    patience, best, least = Patience(len(rows), inf), student.weights, inf
    with Threads(student, 1) as threads:  # so that Ctrl-C is heard
        while student.n_steps < MOST_STEPS:
            if (student.n_steps - began) * BATCH > EPOCHS * len(rows):
                data, began = new_set(), student.n_steps
            n_steps = min(max(50, int(GROWTH * student.n_steps)), MOST_STEPS - student.n_steps)
            next(threads.map(lambda own, task, halt: own.advance(*task, halt), [(data, rows, n_steps)]))
            scores = student.architecture.scores(student.weights, validation.features)
            check_finite(scores)
            loss = _loss(scores, validation)
            progress(log(student.n_steps) / log(MOST_STEPS), f"step {student.n_steps:,}, loss {loss:.4f}")
            if loss < least:
                best, least = student.weights, loss
            if patience.is_over(loss, student.n_steps):
                break
    return best


def _loss(scores: np.ndarray, data: Rows) -> float:
    """The cross-entropy or, in a regression, the RMSE as a share of a constant's."""
    if data.link is None:
        return float(-(data.targets * np.log(np.maximum(softmax(scores), 1e-9))).sum(axis=1).mean())
    gain, centre, boost = data.link
    return float(2 * boost * np.sqrt(np.square(softmax(scores * gain + [0, centre])[:, 1] - data.targets[:, 1]).mean()))


def _synthesise(features: np.ndarray, n_rows: int, encoder: Encoder, rng: np.random.Generator) -> np.ndarray:
    """Rows drawn from `features`, each with some of its columns taken from other rows."""
    made = features[rng.integers(len(features), size=n_rows)]
    chances = MOST_SWAPPED * np.square(rng.random(n_rows))
    columns = np.array([feature.column for feature in encoder.features])
    for column in encoder.used:
        rows, own = np.flatnonzero(rng.random(n_rows) < chances)[:, None], np.flatnonzero(columns == column)
        made[rows, own] = features[rng.integers(len(features), size=rows.shape), own]
    return made
