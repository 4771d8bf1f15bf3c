"""The default recipe: unlike kinds train side by side, each until its votes stop improving.

Each round advances every running member by a share of its steps so far, and then looks at the
out-of-bag votes. A time limit decides how many kinds start. Time that they leave goes to the other
kinds, then to spare ones, and then to more members of the useful ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import inf

import numpy as np

from lazybag.bagging.calibration import Mix, calibrator_for
from lazybag.bagging.default.assembly import assemble, prune
from lazybag.bagging.default.budget import RowBudget, TimeBudget
from lazybag.bagging.default.candidate import Candidate, Round, gather, run_round
from lazybag.bagging.default.large_groups import MANY_GROUPS, judge_apart
from lazybag.bagging.outcome import Outcome
from lazybag.bagging.splits import Split
from lazybag.bagging.workers import Workers
from lazybag.encoding.basis import binned_basis, sorted_sample
from lazybag.model.kinds import KINDS, REGRESSION_KINDS, SOLE, SPARE_KINDS, SPARE_REGRESSION_KINDS, Kind
from lazybag.model.settings import Settings
from lazybag.model.summary import LearningCurve
from lazybag.training.minibatch import Architecture
from lazybag.training.rows import Rows
from lazybag.training.stopping import GROWTH, Patience
from lazybag.utils.checks import warn
from lazybag.utils.limits import MAX_WEIGHTS, check_limit
from lazybag.utils.progress import Progress

MAX_WAVES = 6  # times that a kind can enter
LEISURE = 20  # with time for so many more kinds, the next one is given longer to improve
PROBE = 3  # steps by which the pace is first measured
LAGGING, LAG_STEPS = 0.2, 150  # a kind with a smaller share of the mix after so many steps stops
# Once the budget allows under SHORT times the steps so far, the best kind gets all of it if its last doubling gained
# OUTRUNS times what the others add. Their part grows as they train, and at 1 a table of 26 classes lost 5%.
SHORT, OUTRUNS = 5, 8
THINNING_TIME = 0.2  # seconds that thinning one wide kind may take
FAIR_STEPS, FAIR_EPOCHS = 60, 6  # another kind starts only if time allows each both of these


def kinds_for(settings: Settings, spare: bool = False) -> list[Kind]:
    """A fixed width leaves only one."""
    regression = settings.task == "regression"
    kinds: Sequence[Kind] = REGRESSION_KINDS if regression else KINDS
    if not settings.chooses_width:
        kinds = [replace(kinds[0], doubled_from=inf) if regression else SOLE]
    elif spare:
        kinds = [*kinds, *(SPARE_REGRESSION_KINDS if regression else SPARE_KINDS)]
    return [replace(kind, **settings.overrides()) for kind in kinds]


class Race:
    def __init__(self, workers: Workers, settings: Settings, seed: int, progress: Progress, batch: int) -> None:
        self.workers, self.settings, self.seed, self.progress = workers, settings, seed, progress
        self.data: Rows = workers.data
        self.kinds, self.n_members = kinds_for(settings, spare=True), settings.members
        self.n_usual = len(kinds_for(settings))
        self.calibrator = calibrator_for(self.data, self.data.validation)
        self.ordered, self.large_groups = (
            sorted_sample(self.data.features),
            self.data.periods is None and self.data.has_large_groups(MANY_GROUPS),
        )
        self.n_rows, self.n_folds = len(self.data.labels), int(self.data.folds[0].max()) + 1
        self.batch = batch
        self.steps_per_epoch = self.n_rows * (1 - 1 / self.n_folds) / self.batch
        # Training outweighs looking at the votes, and a large table is not judged on a sliver of it.
        self.least_steps = max(10, len(self.data.validation) // (2 * self.batch), self.n_rows // (8 * self.batch))
        self.budget: RowBudget | TimeBudget = RowBudget(self.n_rows, self.n_members, bool(self.data.link))
        self.candidates: list[Candidate] = []  # one for each kind that has entered
        self.learning_curve = LearningCurve("step", f"out-of-bag {self.calibrator.measure}", [])
        self.rows_seen = self.rows_updated = 0

    def run(self, deadline: float = inf) -> Outcome:
        if deadline == inf:
            self.candidates = [self._enter(place) for place in range(self.n_usual)]
            self.learning_curve.points.extend(self._race(self.candidates))
        else:
            self.budget = TimeBudget(deadline)
            self._use_time()
        thin = self.settings.chooses_width and self.data.signs is None  # new weights could break a constraint
        updated = self.rows_updated / self.rows_seen
        outcome = assemble(
            self.workers,
            self.candidates,
            self.calibrator,
            self.learning_curve,
            updated,
            deadline - THINNING_TIME if thin else -inf,
        )
        if not self.large_groups:
            return outcome
        outcome.oob[self.data.validation] = judge_apart(self.data, self.candidates)
        return outcome._replace(judged=self.data.validation)

    def _use_time(self) -> None:
        self.candidates = [self._enter(0)]
        share = self._round(self.candidates, int(min(PROBE, self._most_steps())))
        self.learning_curve.points.append([self.candidates[0].steps, self.candidates[0].loss, share])
        fair = max(FAIR_STEPS, FAIR_EPOCHS * self.steps_per_epoch)
        self.candidates += [
            self._enter(place) for place in range(1, int(min(self._steps_left(1) / fair, self.n_usual)))
        ]
        self.learning_curve.points.extend(self._race(self.candidates))
        if self.candidates[0].trained < 2 * self.least_steps and not self.settings.max_epochs:
            warn(
                f"time_limit allowed only {self.candidates[0].trained} steps, so the model is weak. Give it more time."
            )
        for place, wave, earlier in self._later_candidates():
            fits = self._steps_left(1) / max(candidate.steps for candidate in self.candidates)
            if fits < 1:
                break
            candidate = self._enter(place, wave, fits > LEISURE)
            if sum(own.n_weights for own in (*self.candidates, candidate)) > MAX_WEIGHTS:
                break
            points = list(self._race([candidate]))
            if earlier:
                earlier.absorb(candidate, self.calibrator)
            else:
                self.candidates.append(candidate)
            loss = prune(self.candidates, self.calibrator)[1].loss
            self.learning_curve.points.append(
                [self.learning_curve.points[-1][0] + candidate.trained, loss, points[-1][2]]
            )

    def _later_candidates(self) -> Iterator[tuple[int, int, Candidate | None]]:
        """The place of a kind, how often it has entered before, and as what."""
        yield from ((place, 0, None) for place in range(len(self.candidates), len(self.kinds)))
        for wave in range(1, MAX_WAVES):
            for candidate in prune(self.candidates, self.calibrator)[0]:
                yield self.candidates.index(candidate), wave, candidate

    def _enter(self, place: int, wave: int = 0, leisurely: bool = False) -> Candidate:
        data, kind = self.data, self.kinds[place].for_table(self.data.n_classes, *self.data.features.shape)
        architecture = Architecture(
            kind, binned_basis(data.levels, self.ordered, kind.bins, kind.rank), data.n_classes, self.batch, data.signs
        )
        if place < self.n_usual:
            n_weights = architecture.n_weights * self.n_members * self.n_usual
            check_limit("weights", n_weights, MAX_WEIGHTS, "Use fewer columns or members, or a smaller width.")
        first = (place + wave) * -(-self.n_members // self.n_folds)
        splits = [
            Split((first + at // self.n_folds) % len(data.folds), at % self.n_folds) for at in range(self.n_members)
        ]
        starts = [(architecture, np.random.default_rng([self.seed, wave, place, at])) for at in range(self.n_members)]
        patience = self._patience(architecture.steps_to_select, leisurely)
        return Candidate(architecture, splits, starts, patience)

    def _patience(self, least_steps: float, leisurely: bool = False) -> Patience:
        return Patience(self.n_rows, self.calibrator.chance, least_steps, leisurely, not self.data.link)

    def _steps_left(self, n_running: int) -> float:
        """For each of so many kinds, with enough set aside to score every row twice more for each that has entered."""
        to_score = (
            (self.n_rows + len(self.data.validation))
            * sum(len(candidate.splits) for candidate in self.candidates)
            // self.n_folds
        )
        return self.budget.rows_left(to_score) / (self.batch * self.n_members * n_running)

    def _most_steps(self) -> float:
        return max(1, int(self.settings.max_epochs * self.steps_per_epoch)) if self.settings.max_epochs else inf

    def _race(self, candidates: list[Candidate]) -> Iterator[list[float]]:
        """Train these until they stop. Yield each round's steps, log loss and share of rows backpropagated."""
        least_steps = max(candidate.patience.least_steps for candidate in candidates)
        patience, mix = self._patience(least_steps), None
        while running := [candidate for candidate in candidates if candidate.trainers]:
            steps = max(candidate.trained for candidate in running)
            wanted = max(self.least_steps, GROWTH * steps)
            n_steps = int(min(wanted, self._steps_left(len(running)), self._most_steps() - steps))
            if n_steps < max(1, wanted / 10) and all(candidate.weights for candidate in running):
                break
            share = self._round(running, max(n_steps, 1))
            if len(candidates) > 1:
                mix = self.calibrator.fit([candidate.leads for candidate in candidates], mix and mix.weights)
            steps, loss = running[0].trained, mix.loss if mix else candidates[0].loss
            self.progress(self.budget.share_done(), f"step {steps:,}, {self.calibrator.measure} {loss:.4f}")
            yield [steps, loss, share]
            if mix is None:
                continue
            if patience.is_over(loss, steps):
                break
            self._thin_out(candidates, mix, steps)
        for candidate in candidates:
            candidate.trainers = []

    def _thin_out(self, candidates: list[Candidate], mix: Mix, steps: int) -> None:
        """Stop the kinds that the mix has little use for, and all but the best if their steps would do it more good."""
        running = [candidate for candidate in candidates if candidate.trainers]
        best = min(running, key=lambda candidate: candidate.loss, default=None)
        short = (
            best
            and self._steps_left(len(running)) < SHORT * steps
            and best.recent_gain > OUTRUNS * (best.loss - mix.loss)
        )
        for candidate, weight in zip(candidates, mix.weights[:-1], strict=True):
            lagging = weight < LAGGING * mix.weights[:-1].sum() or (short and candidate is not best)
            if lagging and steps > max(LAG_STEPS, candidate.patience.waits):
                candidate.trainers = []

    def _round(self, running: list[Candidate], n_steps: int) -> float:
        """Advance these kinds and keep their best checkpoints. Return the share of rows backpropagated."""
        tasks = [
            Round(*member, n_steps)
            for candidate in running
            for member in zip(candidate.trainers, candidate.splits, strict=True)
        ]
        results, passes, updates = self.workers.map(run_round, tasks), 0, 0
        for candidate in running:
            trainers, scores, levels = map(list, zip(*islice(results, self.n_members), strict=True))
            passes += sum(trainer.n_passes for trainer in trainers)
            updates += sum(trainer.n_updates for trainer in trainers)
            means = gather(self.data, candidate.splits, scores, self.data.validation)
            means += np.mean(levels, axis=0)
            candidate.record(trainers, means, self.calibrator)
            if self.large_groups:
                candidate.checkpoints.append(means)
        seen = len(tasks) * n_steps * self.batch
        self.rows_seen, self.rows_updated = self.rows_seen + seen, self.rows_updated + updates
        self.budget.spend(seen, seen - passes, len(tasks) * len(self.data.validation) // self.n_folds)
        return updates / seen
