"""One net that answers nearly as a whole bag does, for a fraction of the time and size."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

import numpy as np

from lazybag.bagging.entry import GROWTH, Patience
from lazybag.encoding.encoder import Encoder, sample_rows
from lazybag.encoding.features import binned_basis, sorted_sample
from lazybag.model import Bag, Model, softmax
from lazybag.prediction import Predictor
from lazybag.recipe import STUDENT
from lazybag.threads import Threads
from lazybag.training.minibatch import Blueprint, Trainee
from lazybag.training.rows import Rows, check_finite

MOST_ROWS, MOST_CELLS = 300_000, 2**25  # in a lesson
COPIES = 100  # of each given row in a lesson, at most
MOST_SWAPPED = 0.2  # of a row's columns
LEAST_ROWS = 20
CHECKED = 10  # one given row in so many is kept from the student, to see how it does
BATCH, MOST_STEPS = 256, 15_000
EPOCHS = 8  # on one lesson, before the bag answers a fresh one


def distill_model(model: Model, X: Any, seed: int, n_jobs: int | None) -> Model:
    """`X` needs no labels: the student learns the bag's probabilities for its rows, and for blends of them."""
    cells, encoder, n_classes = model.encoder.transform(X), model.encoder, len(model.classes)
    if len(cells) < LEAST_ROWS:
        raise ValueError(f"Distilling needs at least {LEAST_ROWS} rows, got {len(cells)}. Give the training rows.")
    rng, teacher = np.random.default_rng(seed), Predictor(model)
    size = min(MOST_ROWS, MOST_CELLS // max(cells.shape[1], n_classes), COPIES * len(cells))
    cells = rng.permutation(cells[sample_rows(len(cells), size)])
    checked, cells = np.split(cells, [len(cells) // CHECKED])

    def lesson(rows: np.ndarray, n_rows: int) -> Rows:
        blends = _blend(rows, n_rows, encoder, rng)
        targets = teacher.from_cells(blends, n_jobs).astype(np.float32)
        return Rows(blends, np.zeros(n_rows, np.int32), None, encoder.levels, n_classes, targets=targets)

    kind = STUDENT.for_table(*cells.shape)
    basis = binned_basis(encoder.levels, sorted_sample(cells), kind.bins, kind.rank)
    student = Trainee(Blueprint(kind, basis, n_classes, BATCH), rng)
    weights = _teach(student, partial(lesson, cells, size), lesson(checked, size // CHECKED))
    small = replace(model, bag=Bag("default", (student.blueprint.team([weights]),), np.zeros(n_classes)))
    answers = [predictor.from_cells(checked, n_jobs).argmax(axis=1) for predictor in (teacher, Predictor(small))]
    facts = {"rows": len(checked), "agreement": float(np.equal(*answers).mean())}
    return replace(small, summary=model.summary | {"distilled": facts})


def _teach(student: Trainee, new_lesson: Callable[[], Rows], exam: Rows) -> np.ndarray:
    """Train until the exam's loss stops falling. Return the weights that did best on it."""
    lesson, began = new_lesson(), 0
    rows = np.arange(len(lesson.labels), dtype=np.int32)
    patience, best, least = Patience(len(rows), inf), student.weights, inf
    with Threads(student, 1) as threads:  # so that Ctrl-C is heard
        while student.n_steps < MOST_STEPS:
            if (student.n_steps - began) * BATCH > EPOCHS * len(rows):
                lesson, began = new_lesson(), student.n_steps
            n_steps = max(50, int(GROWTH * student.n_steps))
            next(threads.map(lambda own, task, halt: own.advance(*task, halt), [(lesson, rows, n_steps)]))
            scores = student.blueprint.scores(student.weights, exam.cells)
            check_finite(scores)
            loss = float(-(exam.targets * np.log(np.maximum(softmax(scores), 1e-9))).sum(axis=1).mean())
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
