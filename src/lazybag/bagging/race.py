"""The default recipe: unlike kinds train side by side, and the weak ones drop out early.

Each round advances every running member by a share of its steps so far, and then looks at the
out-of-bag votes. With a time limit the kinds enter as time allows, and then enter again on new folds.
"""

from itertools import islice
from math import inf, log
from time import time
from typing import Any

import numpy as np

from lazybag.bagging.calibration import Calibrator, Mix
from lazybag.bagging.draws import draw_folds, n_units
from lazybag.bagging.entry import FLOOR, Entry, Patience, Round, Seat, gather, run_round, score_left_out
from lazybag.bagging.outcome import Outcome
from lazybag.bagging.workers import Workers, start_workers
from lazybag.encoding.encoder import sample_rows
from lazybag.encoding.features import binned_basis, sorted_sample
from lazybag.limits import MAX_WEIGHTS, check_limit
from lazybag.model import Bag, Layer, Team, softmax
from lazybag.packing import aligned_zeros
from lazybag.progress import Progress
from lazybag.recipe import FOLDS, Kind, Settings
from lazybag.training.minibatch import Blueprint
from lazybag.training.rows import Rows

GROWTH = 0.35  # a round's steps, as a share of those so far
LEAST_SHARE = 0.08  # of the mix; a kind below this is dropped, or pruned from the final bag
BEHIND = 0.02  # to be dropped, a kind must also trail the best by this share of its loss,
CATCHING_UP = 0.9  # keep this much of that distance from one round to the next,
STRIKES = 3  # and do so for this many rounds
WATCHED = 40_000  # rows whose votes steer the race
MAX_KNOTS = 4_000  # in all columns together, where a wide table would otherwise have more
MAX_WAVES = 6
MAX_DRAWS = 12


def fit_bag(data: Rows, settings: Settings, seed: int, deadline: float, progress: Progress) -> Outcome:
    data = deal(data, settings, seed)
    with start_workers(data, settings.n_jobs) as workers:
        return Race(workers, settings, seed, deadline, progress).run()


def deal(data: Rows, settings: Settings, seed: int) -> Rows:
    """Add the folds, and the rows to watch."""
    n_members, n_rows = settings.n_members or FOLDS, len(data.labels)
    n_draws = -(-n_members // FOLDS) * (len(settings.kinds()) + (MAX_WAVES - 1 if settings.time_limit else 0))
    folds = draw_folds(data, min(FOLDS, n_members, n_units(data)), min(n_draws, MAX_DRAWS), np.random.default_rng(seed))
    watched = np.arange(n_rows)[sample_rows(n_rows, min(WATCHED, max(5_000, 10 * WATCHED // data.n_classes)))]
    return data._replace(folds=folds, watched=watched)


def row_budget(n_rows: int) -> float:
    """How many rows all members together may train on, when there is no time limit."""
    return 15e6 + 100 * min(n_rows, 1e6) + 10 * n_rows


class Race:
    def __init__(self, workers: Workers, settings: Settings, seed: int, deadline: float, progress: Progress) -> None:
        self.workers, self.settings, self.seed, self.deadline, self.progress = (
            workers,
            settings,
            seed,
            deadline,
            progress,
        )
        self.data: Rows = workers.data
        self.calibrator = Calibrator(self.data, self.data.watched)
        self.ordered = sorted_sample(self.data.cells)
        self.n_rows, self.n_members = len(self.data.labels), settings.n_members or FOLDS
        self.batch = int(min(max(256, self.n_rows // 200), 1024, max(self.n_rows * 5 // 6, 16)))
        self.entries: list[Entry] = []  # one for each kind that has entered
        self.curve: list[tuple[int, float, float]] = []
        self.rows_seen = self.rows_updated = 0
        self.seconds_per_row = 0.0  # that a member trains on or scores, all overheads included

    def run(self) -> Outcome:
        kinds = list(enumerate(self.settings.kinds()))
        if self.deadline == inf:
            self.entries = [self._enter(kind, place) for place, kind in kinds]
            self._race(self.entries)
        else:
            self._use_time(kinds)
        return self._finish()

    def _use_time(self, kinds: list[tuple[int, Kind]]) -> None:
        for wave in range(MAX_WAVES):
            useful = self._prune()[0] if wave else []
            for place, kind in kinds:
                if wave and not any(entry.blueprint.kind.name == kind.name for entry in useful):
                    continue
                if self.entries and self._affordable_rows() < 4 * self._first_steps() * self.batch * self.n_members:
                    return
                entry = self._enter(kind, place + wave, wave)
                self._race([entry])
                self.entries += [] if wave else [entry]
                if wave:
                    self._merge(self.entries[place], entry)

    def _enter(self, kind: Kind, draw: int, wave: int = 0) -> Entry:
        data = self.data
        assert data.folds is not None
        bins = min(kind.bins, MAX_KNOTS // max(int((data.levels == 0).sum()), 1))
        blueprint = Blueprint(
            kind.for_rows(self.n_rows), binned_basis(data.levels, self.ordered, bins), data.n_classes, self.batch
        )
        n_weights = np.prod(blueprint.shape) * self.n_members * len(self.settings.kinds())
        check_limit("weights", int(n_weights), MAX_WEIGHTS, "Use fewer columns or members, or a smaller width.")
        n_folds = int(data.folds[0].max()) + 1
        first = draw * -(-self.n_members // n_folds)
        seats = [Seat((first + at // n_folds) % len(data.folds), at % n_folds) for at in range(self.n_members)]
        starts = [(blueprint, np.random.default_rng([self.seed, wave, draw, at])) for at in range(self.n_members)]
        return Entry(blueprint, seats, starts, Patience(self.n_rows))

    def _first_steps(self) -> int:
        return max(10, min(self.n_rows, WATCHED) // (2 * self.batch), self.n_rows // (8 * self.batch))

    def _affordable_rows(self) -> float:
        """How many rows members can still train on, with time left to score every row once more."""
        if not self.seconds_per_row:
            return inf
        closing = self.n_rows * (1 + len(self.entries)) * -(-self.n_members // FOLDS)
        return (self.deadline - time()) / self.seconds_per_row - closing

    def _race(self, entries: list[Entry]) -> None:
        steps, patience, mix = 0, Patience(self.n_rows), None
        budget = inf if self.deadline < inf else row_budget(self.n_rows) * self.n_members / FOLDS
        most = inf if self.settings.max_epochs is None else max(1, self.settings.max_epochs * self.n_rows // self.batch)
        while running := [entry for entry in entries if entry.trainees]:
            per_step = self.batch * self.n_members * len(running)
            wanted = max(self._first_steps(), GROWTH * steps)
            affordable = min(budget - self.rows_seen, self._affordable_rows() * 0.8) / per_step
            if steps and min(affordable, most - steps) < max(2, wanted / 5):
                break
            if affordable == inf:  # a time limit, but no pace measured yet
                affordable = 3
            n_steps = int(max(1, min(wanted, affordable, most - steps)))
            steps += n_steps
            share = self._round(running, n_steps, steps)
            if len(entries) > 1:
                mix = self.calibrator.fit([entry.leads for entry in entries], mix and mix.weights)
                self._drop_weak(entries, mix)
            loss = mix.loss if mix else entries[0].loss
            if not self.entries or entries is self.entries:
                self.curve.append((steps, loss, share))
            done = 1 - (self.deadline - time()) / self.settings.time_limit if self.settings.time_limit else 0
            self.progress(done or log(steps) / log(budget / self.batch), f"step {steps:,}, log loss {loss:.4f}")
            if patience.is_over(loss, steps):
                break
        for entry in entries:
            entry.trainees = []

    def _round(self, running: list[Entry], n_steps: int, steps: int) -> float:
        """Advance these kinds and keep their best checkpoints. Return the share of rows backpropagated."""
        started, updates = time(), 0
        tasks = [
            Round(*member, n_steps) for entry in running for member in zip(entry.trainees, entry.seats, strict=True)
        ]
        results = self.workers.map(run_round, tasks)
        for entry in running:
            entry.trainees, scores = map(list, zip(*islice(results, self.n_members), strict=True))
            updates += sum(trainee.n_updates for trainee in entry.trainees)
            leads = self.calibrator.leads(gather(self.data, entry.seats, scores, self.data.watched))
            entry.alone, loss = self.calibrator.fit([leads], entry.alone)
            if loss <= entry.loss:
                entry.loss, entry.leads, entry.steps = loss, leads, steps
                entry.weights = [trainee.weights.copy() for trainee in entry.trainees]
            if entry.patience.is_over(loss, steps):
                entry.trainees = []
        seen = len(tasks) * n_steps * self.batch
        self.rows_seen, self.rows_updated = self.rows_seen + seen, self.rows_updated + updates
        self.seconds_per_row = (time() - started) / (seen + len(running) * len(self.data.watched) / 2)
        return updates / seen

    def _drop_weak(self, entries: list[Entry], mix: Mix) -> None:
        best = min(entry.loss for entry in entries)
        for entry, weight in zip(entries, mix.weights, strict=False):
            behind = (entry.loss + FLOOR) / (best + FLOOR) - 1
            hopeless = behind > BEHIND and behind > CATCHING_UP * entry.behind
            entry.strikes = entry.strikes + 1 if hopeless and weight < LEAST_SHARE * mix.weights[:-1].sum() else 0
            entry.behind = behind
            if entry.strikes >= STRIKES:
                entry.trainees = []

    def _merge(self, entry: Entry, more: Entry) -> None:
        """Add members of the same kind, unless time cut them so short that they do harm."""
        share = len(more.seats) / (len(entry.seats) + len(more.seats))
        leads = entry.leads + share * (more.leads - entry.leads)
        loss = self.calibrator.fit([leads], entry.alone).loss
        if loss < entry.loss:
            entry.seats, entry.weights = entry.seats + more.seats, entry.weights + more.weights
            entry.leads, entry.loss = leads, loss

    def _prune(self) -> tuple[list[Entry], Mix]:
        """The kinds that add something out of bag, and their mix."""
        kept = list(self.entries)
        while True:
            mix = self.calibrator.fit([entry.leads for entry in kept])
            weights = mix.weights[:-1]
            if len(kept) == 1 or weights.min() > LEAST_SHARE * weights.sum():
                return kept, mix
            del kept[len(kept) - 1 - weights[::-1].argmin()]

    def _finish(self) -> Outcome:
        data, (kept, mix) = self.data, self._prune()
        offset = mix.weights[-1] * self.calibrator.log_shares
        teams, total = [], np.tile(offset, (self.n_rows, 1))
        for entry, weight in zip(kept, mix.weights.tolist(), strict=False):
            blueprint = entry.blueprint
            halves = np.array(entry.weights, dtype=np.float16)  # halves the file; no measured cost in log loss
            packed = aligned_zeros(*halves.shape)
            packed[...] = halves
            layers = tuple(Layer(*map(np.ascontiguousarray, layer)) for layer in blueprint.layers(halves))
            teams.append(Team(blueprint.basis, layers, weight))
            tasks = [(blueprint, seat, weights) for seat, weights in zip(entry.seats, packed, strict=True)]
            total += weight * gather(data, entry.seats, list(self.workers.map(score_left_out, tasks)), slice(None))
        shares = {
            id(entry): team.weight / max(mix.weights[:-1].sum(), 1e-300)
            for entry, team in zip(kept, teams, strict=True)
        }
        training = {
            "backpropagated": self.rows_updated / self.rows_seen,
            "curve": {
                "unit": "step",
                "measure": "out-of-bag log loss",
                "points": [list(point) for point in self.curve],
            },
            "architectures": [_describe(entry, shares.get(id(entry))) for entry in self.entries],
        }
        left_out = [np.packbits(seat.left_out(data)) for seat in kept[0].seats]
        return Outcome(Bag("default", tuple(teams), offset), softmax(total), slice(None), left_out, training)


def _describe(entry: Entry, share: float | None) -> dict[str, Any]:
    kind = entry.blueprint.kind
    return {
        "name": kind.name,
        "objective": kind.objective.label,
        "width": int(kind.width),
        "depth": kind.depth,
        "members": len(entry.seats),
        "steps": entry.steps,
        "oob_log_loss": entry.loss,
        "kept": share is not None,
        "share": float(share or 0),
    }
