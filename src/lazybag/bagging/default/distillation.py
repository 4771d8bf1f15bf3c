"""One net that answers nearly as a whole bag does, in a fraction of the time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf, log
from typing import Any

import numpy as np

from lazybag.bagging.default.candidate import GROWTH, Patience
from lazybag.encoding.basis import binned_basis, sorted_sample
from lazybag.encoding.encoder import Encoder, sample_rows
from lazybag.inference.predictor import Predictor
from lazybag.model.bag import Bag, Model, softmax
from lazybag.model.settings import STUDENT
from lazybag.training.minibatch import Blueprint, Trainee
from lazybag.training.rows import Rows, check_finite
from lazybag.utils.checks import warn
from lazybag.utils.progress import Progress
from lazybag.utils.threads import Threads

MOST_ROWS, MOST_CELLS = 300_000, 2**25  # in a lesson
COPIES = 100  # of each given row in a lesson, at most
MOST_SWAPPED = 0.2  # of a row's columns
LEAST_ROWS, ENOUGH_ROWS = 20, 2_000
LEAD = 0.1
CHECKED = 10  # one given row in so many is kept from the student, to see how it does
BATCH, MOST_STEPS = 256, 15_000
EPOCHS = 8  # on one lesson, before the bag answers a fresh one


def distill_model(model: Model, X: Any, seed: int, n_jobs: int | None, progress: Progress) -> Model:
    """`X` needs no labels: the student learns the bag's probabilities for its rows, and for blends of them."""
    cells, encoder, n_classes = model.encoder.transform(X), model.encoder, len(model.classes)
    _check(model, len(cells))
    rng, teacher = np.random.default_rng(seed), Predictor(model)
    size = min(MOST_ROWS, MOST_CELLS // max(cells.shape[1], n_classes), COPIES * len(cells))
    cells = rng.permutation(cells[sample_rows(len(cells), size)])
    checked, cells = np.split(cells, [len(cells) // CHECKED])

    def lesson(rows: np.ndarray, n_rows: int) -> Rows:
        blends = _blend(rows, n_rows, encoder, rng)
        targets = teacher.from_cells(blends, n_jobs)
        if model.bag.recalibrated:  # the winner of a vote may lead by too little to learn
            targets *= 1 - LEAD
            targets[np.arange(n_rows), targets.argmax(axis=1)] += LEAD
        return Rows(
            blends, np.zeros(n_rows, np.int32), None, encoder.levels, n_classes, targets=targets.astype(np.float32)
        )

    kind = STUDENT.for_table(*cells.shape)
    basis = binned_basis(encoder.levels, sorted_sample(cells), kind.bins, kind.rank)
    student = Trainee(Blueprint(kind, basis, n_classes, BATCH), rng)
    weights = _teach(student, partial(lesson, cells, size), lesson(checked, size // CHECKED), progress)
    small = replace(model, bag=Bag("default", (student.blueprint.finished([weights]),), np.zeros(n_classes)))
    theirs, ours = (predictor.from_cells(checked, n_jobs) for predictor in (teacher, Predictor(small)))
    facts = {
        "rows": len(checked),
        "agreement": float(np.mean(ours.argmax(axis=1) == theirs.argmax(axis=1))),
        "difference": float(np.abs(ours - theirs).max(axis=1).mean()),
    }
    return replace(small, summary=model.summary | {"distilled": facts})


def _check(model: Model, n_rows: int) -> None:
    if "distilled" in model.summary:
        raise ValueError("This model is already one distilled net. Distil the bag that it came from.")
    if n_rows < LEAST_ROWS:
        raise ValueError(f"Distilling needs at least {LEAST_ROWS} rows, got {n_rows}. Give the training rows.")
    if n_rows < min(model.summary["rows"] / 2, ENOUGH_ROWS):
        warn(f"The bag learnt from {model.summary['rows']:,} rows, so a net taught on {n_rows:,} may be much worse.")


def _teach(student: Trainee, new_lesson: Callable[[], Rows], exam: Rows, progress: Progress) -> np.ndarray:
    """Train until the exam's loss stops falling. Return the weights that did best on it."""
    lesson, began = new_lesson(), 0
    rows = np.arange(len(lesson.labels), dtype=np.int32)
    patience, best, least = Patience(len(rows), inf), student.weights, inf
    with Threads(student, 1) as threads:  # so that Ctrl-C is heard
        while student.n_steps < MOST_STEPS:
            if (student.n_steps - began) * BATCH > EPOCHS * len(rows):
                lesson, began = new_lesson(), student.n_steps
            n_steps = min(max(50, int(GROWTH * student.n_steps)), MOST_STEPS - student.n_steps)
            next(threads.map(lambda own, task, halt: own.advance(*task, halt), [(lesson, rows, n_steps)]))
            scores = student.blueprint.scores(student.weights, exam.cells)
            check_finite(scores)
            loss = float(-(exam.targets * np.log(np.maximum(softmax(scores), 1e-9))).sum(axis=1).mean())
            progress(log(student.n_steps) / log(MOST_STEPS), f"step {student.n_steps:,}, log loss {loss:.4f}")
            if loss < least:
                best, least = student.weights.copy(), loss
            if patience.is_over(loss, student.n_steps):
                break
    return best


def _blend(cells: np.ndarray, n_rows: int, encoder: Encoder, rng: np.random.Generator) -> np.ndarray:
    """Rows drawn from `cells`, each with some of its columns taken from other rows."""
    blends = cells[rng.integers(len(cells), size=n_rows)]
    chances = MOST_SWAPPED * np.square(rng.random(n_rows))
    columns = np.array([cell.column for cell in encoder.cells])
    for column in encoder.used:
        rows, own = np.flatnonzero(rng.random(n_rows) < chances)[:, None], np.flatnonzero(columns == column)
        blends[rows, own] = cells[rng.integers(len(cells), size=rows.shape), own]
    return blends
