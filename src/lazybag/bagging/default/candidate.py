"""One kind's members in the default recipe's race, and the tasks that workers run for them."""

from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np

from lazybag.bagging.calibration import Calibrator
from lazybag.bagging.splits import Split
from lazybag.encoding.scaling import sample_rows
from lazybag.inference.compiled import Scorer
from lazybag.model.packing import Packing
from lazybag.training.minibatch import Architecture, Trainer
from lazybag.training.rows import Rows, check_finite, where
from lazybag.training.stopping import Patience
from lazybag.utils.threads import blocks

BLOCK = 2**16
LEVEL_ROWS = 256


@dataclass(eq=False)
class Candidate:
    """Members of one kind, with the checkpoint at which their out-of-bag loss was lowest."""

    architecture: Architecture
    splits: list[Split]
    trainers: list[Any]  # each a Trainer, or what a worker makes one from; empty once they have stopped
    patience: Patience
    weights: list[np.ndarray] = field(default_factory=list)
    leads: np.ndarray = field(default_factory=lambda: np.empty(0))
    checkpoints: list[np.ndarray] = field(default_factory=list)  # every round's scores, if `large_groups` needs them
    history: list[tuple[int, float]] = field(default_factory=list)  # each round's steps, and the best loss by then
    loss: float = inf
    steps: int = 0  # at that checkpoint
    trained: int = 0  # steps so far
    alone: np.ndarray | None = None  # the latest mix of this kind alone, to start the next from

    @property
    def n_weights(self) -> int:
        return self.architecture.n_weights * len(self.splits)

    @property
    def recent_gain(self) -> float:
        """How far its loss fell over the second half of its steps."""
        return float(np.interp(self.trained / 2, *np.transpose(self.history))) - self.loss

    def record(self, trainers: list[Trainer], scores: np.ndarray, calibrator: Calibrator) -> None:
        """Take in a round's members and their out-of-bag scores."""
        leads, self.trained = calibrator.leads(scores), trainers[0].n_steps
        self.alone, loss = calibrator.fit([leads], self.alone)
        if loss <= self.loss:
            self.loss, self.leads, self.steps = loss, leads, self.trained
            self.weights = [trainer.weights for trainer in trainers]
        self.history.append((self.trained, self.loss))
        self.trainers = [] if self.patience.is_over(loss, self.trained) else trainers

    def absorb(self, more: Candidate, calibrator: Calibrator) -> None:
        """Add members of the same kind, unless time cut them so short that they do harm."""
        leads = self.leads + (more.leads - self.leads) * (len(more.splits) / len(self.splits + more.splits))
        loss = calibrator.fit([leads], self.alone).loss
        if loss < self.loss:
            self.splits, self.weights = self.splits + more.splits, self.weights + more.weights
            self.leads, self.loss = leads, loss


class Round(NamedTuple):
    trainer: Trainer | tuple[Architecture, np.random.Generator]
    split: Split
    n_steps: int


def run_round(data: Rows, task: Round, halt: np.ndarray) -> tuple[Trainer, np.ndarray, Any]:
    """Advance a member. Return it, and its scores for the validation rows that it leaves out.

    One that leaves out a period lacks that period's pull on its level, so it errs against the very rows that it
    judges, which the whole bag does not. Its level is then taken off its scores, and returned apart.
    """
    trainer = task.trainer if isinstance(task.trainer, Trainer) else Trainer(*task.trainer)
    trainer.advance(data, where(task.split.trained_on(data)), task.n_steps, halt)
    rows = data.validation[task.split.left_out(data, data.validation)]
    scores = trainer.architecture.scores(trainer.weights, data.features[rows])
    check_finite(scores)
    if data.periods is None:
        return trainer, scores, 0
    probes = data.features[sample_rows(len(data.labels), LEVEL_ROWS)]
    level = trainer.architecture.scores(trainer.weights, probes).mean(axis=0)
    return trainer, scores - level, level


def score_left_out(data: Rows, task: tuple[Packing, Split, np.ndarray], halt: np.ndarray) -> np.ndarray:
    """A finished member's scores for all the rows that it leaves out."""
    packing, split, weights = task
    score = Scorer(packing, weights[None], sigmoid_units=False)
    rows = where(split.left_out(data))
    scores = np.empty((len(rows), data.n_classes), dtype=np.float32)
    for part in blocks(len(rows), BLOCK):
        if not halt[0]:
            scores[part] = score(data.features[rows[part]])[0]
    return scores


def gather(data: Rows, splits: list[Split], scores: list[np.ndarray], rows: np.ndarray | slice) -> np.ndarray:
    """Each row's mean score over the members that left it out."""
    total = np.zeros((len(data.labels[rows]), data.n_classes), dtype=np.float32)
    counts = np.zeros(len(total), dtype=np.float32)
    for split, own in zip(splits, scores, strict=True):
        mask = split.left_out(data, rows)
        total[np.flatnonzero(mask)] += own
        counts += mask
    return total / np.maximum(counts, 1)[:, None]
