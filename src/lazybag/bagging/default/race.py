"""The default recipe: unlike kinds train side by side, and the weak ones drop out early.

Each round advances every running member by a share of its steps so far, and then looks at the
out-of-bag votes. A time limit decides how many kinds start. Time that they leave goes to the other
kinds, and then to more members of the useful ones.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from math import inf

import numpy as np

from lazybag.bagging.calibration import Calibrator, Mix
from lazybag.bagging.default.assembly import LEAST_SHARE, assemble, prune
from lazybag.bagging.default.budget import RowBudget, TimeBudget, is_hurried
from lazybag.bagging.default.candidate import FLOOR, GROWTH, Entry, Patience, Round, Seat, gather, run_round
from lazybag.bagging.default.large_groups import MANY_GROUPS, judge_apart
from lazybag.bagging.outcome import Curve, Outcome
from lazybag.bagging.splits import draw_folds, n_groups
from lazybag.bagging.workers import Workers, start_workers
from lazybag.encoding.basis import binned_basis, sorted_sample
from lazybag.encoding.encoder import sample_rows
from lazybag.model.settings import FOLDS, Settings
from lazybag.training.minibatch import Blueprint, batch_size
from lazybag.training.rows import Rows
from lazybag.utils.checks import warn
from lazybag.utils.limits import MAX_WEIGHTS, check_limit
from lazybag.utils.progress import Progress

BEHIND = 0.02  # to be dropped, a kind with little of the mix must trail the best by this share of its loss,
CATCHING_UP = 0.9  # keep this much of that distance from one round to the next,
STRIKES = 3  # and do so for this many rounds
WATCHED = 40_000  # rows whose votes steer the race; fewer with over ten classes
MAX_WAVES = 6  # times that a kind can enter
MAX_DRAWS = 12  # of folds; further members use them again
PROBE = 3  # steps by which the pace is first measured
FAIR_STEPS, FAIR_EPOCHS = 60, 6  # another kind starts only if time allows each both of these


def fit_bag(data: Rows, settings: Settings, seed: int, deadline: float, progress: Progress) -> Outcome:
    batch = batch_size(len(data.labels))
    if is_hurried(len(data.labels), deadline):  # in LightGBM's time, this gives 15% less log loss
        settings, batch = (
            replace(settings, n_members=settings.n_members or FOLDS // 2),
            min(batch, max(96, batch * 3 // 8)),
        )
    with start_workers(deal(data, settings, seed), settings.n_jobs) as workers:
        return Race(workers, settings, seed, progress, batch).run(deadline)


def deal(data: Rows, settings: Settings, seed: int) -> Rows:
    """Add the folds, and the rows to watch."""
    n_rows, n_folds = len(data.labels), min(FOLDS, settings.members, n_groups(data))
    n_draws = -(-settings.members // n_folds) * (len(settings.kinds()) + (MAX_WAVES - 1 if settings.time_limit else 0))
    folds = draw_folds(data, n_folds, min(n_draws, MAX_DRAWS), np.random.default_rng(seed))
    n_watched = min(WATCHED, max(WATCHED // 8, 10 * WATCHED // data.n_classes))
    return data._replace(folds=folds, watched=np.arange(n_rows)[sample_rows(n_rows, n_watched)])


class Race:
    def __init__(self, workers: Workers, settings: Settings, seed: int, progress: Progress, batch: int) -> None:
        self.workers, self.settings, self.seed, self.progress = workers, settings, seed, progress
        self.data: Rows = workers.data
        self.kinds, self.n_members = settings.kinds(), settings.members
        self.calibrator = Calibrator(self.data, self.data.watched)
        self.chance = -float(self.data.class_shares() @ self.calibrator.log_shares)
        self.ordered, self.lumpy = sorted_sample(self.data.cells), self.data.is_lumpy(MANY_GROUPS)
        self.n_rows, self.n_folds = len(self.data.labels), int(self.data.folds[0].max()) + 1
        self.batch = batch
        self.steps_per_epoch = self.n_rows * (1 - 1 / self.n_folds) / self.batch
        # Training outweighs looking at the votes, and a large table is not judged on a sliver of it.
        self.least_steps = max(10, len(self.data.watched) // (2 * self.batch), self.n_rows // (8 * self.batch))
        self.budget: RowBudget | TimeBudget = RowBudget(self.n_rows, self.n_members)
        self.entries: list[Entry] = []  # one for each kind that has entered
        self.curve = Curve("step", "out-of-bag log loss", [])
        self.rows_seen = self.rows_updated = 0

    def run(self, deadline: float = inf) -> Outcome:
        if deadline == inf:
            self.entries = [self._enter(place) for place in range(len(self.kinds))]
            self.curve.points.extend(self._race(self.entries))
        else:
            self.budget = TimeBudget(deadline)
            self._use_time()
        outcome = assemble(self.workers, self.entries, self.calibrator, self.curve, self.rows_updated / self.rows_seen)
        if not self.lumpy:
            return outcome
        outcome.oob[self.data.watched] = judge_apart(self.data, self.entries)
        return outcome._replace(judged=self.data.watched)

    def _use_time(self) -> None:
        self.entries = [self._enter(0)]
        share = self._round(self.entries, int(min(PROBE, self._most_steps())))
        self.curve.points.append([self.entries[0].steps, self.entries[0].loss, share])
        fair = max(FAIR_STEPS, FAIR_EPOCHS * self.steps_per_epoch)
        self.entries += [
            self._enter(place) for place in range(1, int(min(self._steps_left(1) / fair, len(self.kinds))))
        ]
        self.curve.points.extend(self._race(self.entries))
        if self.entries[0].trained < 2 * self.least_steps and not self.settings.max_epochs:
            warn(f"time_limit allowed only {self.entries[0].trained} steps, so the model is weak. Give it more time.")
        for place, wave in self._later_entries():
            if self._steps_left(1) < max(entry.steps for entry in self.entries):
                break
            entry = self._enter(place, wave)
            points = list(self._race([entry]))
            if wave:
                self.entries[place].absorb(entry, self.calibrator)
            else:
                self.entries.append(entry)
            steps, loss = self.curve.points[-1][0] + entry.trained, prune(self.entries, self.calibrator)[1].loss
            self.curve.points.append([steps, loss, points[-1][2]])

    def _later_entries(self) -> Iterator[tuple[int, int]]:
        """The place of a kind, and how often it has entered before."""
        yield from ((place, 0) for place in range(len(self.entries), len(self.kinds)))
        for wave in range(1, MAX_WAVES):
            if sum(entry.blueprint.n_weights for entry in self.entries) * self.n_members * (wave + 1) <= MAX_WEIGHTS:
                yield from ((self.entries.index(entry), wave) for entry in prune(self.entries, self.calibrator)[0])

    def _enter(self, place: int, wave: int = 0) -> Entry:
        data, kind = self.data, self.kinds[place].for_table(*self.data.cells.shape)
        blueprint = Blueprint(
            kind, binned_basis(data.levels, self.ordered, kind.bins, kind.rank), data.n_classes, self.batch
        )
        n_weights = blueprint.n_weights * self.n_members * len(self.kinds)
        check_limit("weights", n_weights, MAX_WEIGHTS, "Use fewer columns or members, or a smaller width.")
        first = (place + wave) * -(-self.n_members // self.n_folds)
        seats = [
            Seat((first + at // self.n_folds) % len(data.folds), at % self.n_folds) for at in range(self.n_members)
        ]
        starts = [(blueprint, np.random.default_rng([self.seed, wave, place, at])) for at in range(self.n_members)]
        return Entry(blueprint, seats, starts, Patience(self.n_rows, self.chance, blueprint.steps_to_select))

    def _steps_left(self, n_running: int) -> float:
        """For each of so many kinds, with enough set aside to score every row twice more for each that has entered."""
        to_score = (
            (self.n_rows + len(self.data.watched)) * sum(len(entry.seats) for entry in self.entries) // self.n_folds
        )
        return self.budget.rows_left(to_score) / (self.batch * self.n_members * n_running)

    def _most_steps(self) -> float:
        return max(1, int(self.settings.max_epochs * self.steps_per_epoch)) if self.settings.max_epochs else inf

    def _race(self, entries: list[Entry]) -> Iterator[list[float]]:
        """Train these until they stop. Yield each round's steps, log loss and share of rows backpropagated."""
        least_steps = max(entry.patience.least_steps for entry in entries)
        patience, mix = Patience(self.n_rows, self.chance, least_steps), None
        while running := [entry for entry in entries if entry.trainees]:
            steps = max(entry.trained for entry in running)
            wanted = max(self.least_steps, GROWTH * steps)
            n_steps = int(min(wanted, self._steps_left(len(running)), self._most_steps() - steps))
            if n_steps < max(1, wanted / 10) and all(entry.weights for entry in running):
                break
            share = self._round(running, max(n_steps, 1))
            if len(entries) > 1:
                mix = self.calibrator.fit([entry.leads for entry in entries], mix and mix.weights)
                _drop_weak(entries, mix)
            steps, loss = running[0].trained, mix.loss if mix else entries[0].loss
            self.progress(self.budget.share_done(), f"step {steps:,}, log loss {loss:.4f}")
            yield [steps, loss, share]
            if patience.is_over(loss, steps):
                break
        for entry in entries:
            entry.trainees = []

    def _round(self, running: list[Entry], n_steps: int) -> float:
        """Advance these kinds and keep their best checkpoints. Return the share of rows backpropagated."""
        tasks = [
            Round(*member, n_steps) for entry in running for member in zip(entry.trainees, entry.seats, strict=True)
        ]
        results, updates = self.workers.map(run_round, tasks), 0
        for entry in running:
            trainees, scores = map(list, zip(*islice(results, self.n_members), strict=True))
            updates += sum(trainee.n_updates for trainee in trainees)
            means = gather(self.data, entry.seats, scores, self.data.watched)
            entry.record(trainees, means, self.calibrator)
            if self.lumpy:
                entry.checkpoints.append(means)
        seen = len(tasks) * n_steps * self.batch
        self.rows_seen, self.rows_updated = self.rows_seen + seen, self.rows_updated + updates
        self.budget.spend(seen, len(tasks) * len(self.data.watched) // self.n_folds)
        return updates / seen


def _drop_weak(entries: list[Entry], mix: Mix) -> None:
    best = min(entry.loss for entry in entries)
    for entry, weight in zip(entries, mix.weights, strict=False):
        behind = (entry.loss + FLOOR) / (best + FLOOR) - 1
        hopeless = (
            behind > BEHIND and behind > CATCHING_UP * entry.behind and entry.trained >= entry.patience.least_steps
        )
        entry.strikes = entry.strikes + 1 if hopeless and weight < LEAST_SHARE * mix.weights[:-1].sum() else 0
        entry.behind = behind
        if entry.strikes >= STRIKES:
            entry.trainees = []
