"""From a raw table to a model: the whole job, without scikit-learn, which takes 0.7 s to import."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from math import inf
from time import monotonic
from typing import Any

import numpy as np

from lazybag.bagging.column_profile import make_profile
from lazybag.bagging.drift import at_last_level, hedged
from lazybag.bagging.intervals import (
    errors_of,
    gain_of_averaging,
    interval_factors,
    rows_for_noise,
    settings_for_noise,
)
from lazybag.bagging.later import find_periods, rows_for_later, speaking_rows
from lazybag.bagging.leaks import giveaways
from lazybag.bagging.outcome import Outcome
from lazybag.bagging.prepare import Prepared, prepare_bag
from lazybag.bagging.timeline import Timeline
from lazybag.encoding.scaling import sample_rows
from lazybag.inference.importance import MOST_ROWS
from lazybag.inference.predictor import Predictor
from lazybag.model.bag import Bag, Fit, Later, LeftOut, Model, Noise
from lazybag.model.metrics import fingerprint
from lazybag.model.settings import Settings
from lazybag.model.summary import Summary
from lazybag.training.rows import Rows
from lazybag.utils.checks import check_number, listed, warn
from lazybag.utils.progress import Progress, quiet

FEW_GROUPS = 20
LEAST_SECONDS = 0.08  # of training, whatever the limit. Less can leave a small table's nets all but untrained.


def seed_from(random_state: Any) -> int:
    if random_state is None:
        return int(np.random.randint(2**31))  # noqa: NPY002 (as in scikit-learn, np.random.seed holds)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    check_number("random_state", random_state, 0, whole=True)
    return int(random_state)


def fit_model(
    X: Any, y: Any, settings: Settings, sample_weight: Any = None, groups: Any = None, progress: Progress = quiet
) -> Fit:
    started, seed = monotonic(), seed_from(settings.random_state)
    prepared = prepare_bag(X, y, settings, sample_weight, groups)
    preparing = monotonic() - started
    import_module(settings.rules.module)
    # Loading the kernels is outside the limit. Preparing counts once, and its encoding half again for summing up.
    deadline = monotonic() + 0.97 * (settings.time_limit or inf) - 1.5 * preparing + 0.5 * prepared.scoring
    schedule = Schedule(prepared, seed, max(deadline, monotonic() + LEAST_SECONDS), progress)
    return conclude(prepared, settings, schedule.fit("main", prepared.rows, settings), schedule)


class Schedule:
    """Shares the time and the progress bar among a model's bags, which are fitted one after another."""

    def __init__(self, prepared: Prepared, seed: int, deadline: float = inf, progress: Progress = quiet) -> None:
        self._seed, self._deadline, self._progress = seed, deadline, progress
        self._shares = {
            "main": 6,
            "later rows": 4 * bool(prepared.timeline),
            "intervals": 1.5 * bool(prepared.rows.link),
        }
        self._whole = sum(self._shares.values())

    def fit(self, name: str, rows: Rows, settings: Settings) -> Outcome:
        left, share = sum(self._shares.values()), self._shares.pop(name)
        deadline = monotonic() + (self._deadline - monotonic()) * share / left

        def progress(done: float, words: str) -> None:
            self._progress(1 + (share * done - left) / self._whole, words if name == "main" else f"for {name}: {words}")

        return import_module(settings.rules.module).fit_bag(rows, settings, self._seed, deadline, progress)


def conclude(prepared: Prepared, settings: Settings, outcome: Outcome, schedule: Schedule) -> Fit:
    """The model around a bag: with any other bags, the profile, and the facts that the report shows."""
    rows, timeline, judged = prepared.rows, prepared.timeline, np.arange(len(prepared.truth))[outcome.judged]
    no_summary: Any = None  # until the other bags are fitted
    model = Model(
        prepared.encoder,
        prepared.classes,
        _bounded(outcome.bag, rows),
        settings.as_json(),
        no_summary,
        prepared.decision,
    )
    votes, features = [(outcome, judged)], rows.features
    truths = [prepared.truth.clip(*prepared.classes) if rows.link else prepared.truth] * 2  # strays lie beyond the ends
    if timeline is not None:
        periods, timeline = find_periods(Predictor(model), rows.features, timeline)
        timeless = rows_for_later(rows, timeline)
        later, features = schedule.fit("later rows", timeless, settings), timeless.features
        votes.append((later, speaking_rows(rows, later, timeline)))
    noise, sizes = None, np.empty(len(features))
    if rows.link:  # before any drift is taken out of the votes, since it may go on
        noise, sizes = _fit_noise(rows._replace(features=features), votes, timeline, settings, schedule)
        noise.factors[0] *= gain_of_averaging(rows, outcome)
    if timeline is not None:
        later = at_last_level(timeless, later, timeline)
        if not rows.link:  # the mean of a number is no different for being less sure
            later, truths[1] = hedged(timeless, later, outcome, timeline)
        votes[1], model = (later, votes[1][1]), replace(model, later=Later(_bounded(later.bag, timeless), periods))
        for period in periods:  # strays do not stretch the bounds
            model.bag.bounds[1, period.feature] = period.end  # type: ignore[index]
    measures = [
        prepared.decision.measure(
            own.oob[some], truths[at][some], rows.weights_of(some), partial(_reach, noise, at, sizes[some])
        )
        for at, (own, some) in enumerate(votes)
    ]
    summary = Summary(
        rows=len(features),
        class_counts=[] if rows.link else np.bincount(rows.labels).tolist(),
        class_shares=[] if rows.link else rows.class_shares().tolist(),
        weighted=rows.weights is not None,
        oob=measures[0],
        later=measures[1] if timeline else None,
        fingerprint=prepared.fingerprint,
        label_fingerprint=fingerprint(prepared.truth),
        giveaways=giveaways(prepared.encoder, rows.features, rows.labels),
        backpropagated=outcome.backpropagated,
        curve=outcome.learning_curve,
        architectures=outcome.architectures,
    )
    profile = make_profile(model, rows.features, timeline.periods if timeline else None)
    model = replace(model, summary=summary, profile=profile, left_out=_left_out(prepared, outcome), noise=noise)
    _warn_of_weakness(model, rows, outcome)
    return (
        Fit(model, outcome.oob) if prepared.counted is None else _for_the_given_rows(model, prepared, outcome, settings)
    )


def _fit_noise(
    rows: Rows,
    votes: list[tuple[Outcome, np.ndarray]],
    timeline: Timeline | None,
    settings: Settings,
    schedule: Schedule,
) -> tuple[Noise, np.ndarray]:
    """With the size of error that it expects of each row, out of bag."""
    noisy, floor = rows_for_noise(rows, np.abs(errors_of(rows, votes[0][0])))
    outcome = schedule.fit("intervals", noisy, settings_for_noise(settings, len(rows.labels)))
    sizes = outcome.oob[:, 1] + floor
    return Noise(_bounded(outcome.bag, noisy), floor, interval_factors(rows, votes, sizes, timeline)), sizes


def _reach(noise: Any, bag: int, sizes: np.ndarray, coverage: float) -> np.ndarray:
    return noise.at(coverage)[bag] * sizes


def _left_out(prepared: Prepared, outcome: Outcome) -> LeftOut:
    rows = np.arange(len(prepared.rows.labels))[sample_rows(len(prepared.rows.labels), MOST_ROWS)]
    voters = outcome.voters(rows)
    rows, voters = rows[voters.any(axis=0)], voters[:, voters.any(axis=0)]
    scores = prepared.rows.features[rows[:, None], prepared.encoder.scored] if prepared.encoder.scored else None
    return LeftOut(rows if prepared.counted is None else prepared.counted[rows], np.packbits(voters, axis=1), scores)


def _bounded(bag: Bag, rows: Rows) -> Bag:
    """A category may always be rare."""
    least = np.where(rows.levels > 0, np.float32(-1), rows.features.min(axis=0))
    return replace(bag, bounds=np.array([least, rows.features.max(axis=0)]))


def _for_the_given_rows(model: Model, prepared: Prepared, outcome: Outcome, settings: Settings) -> Fit:
    """Where rows of weight zero were left out, or counts were spread over several rows."""
    assert prepared.counted is not None
    counted, firsts = np.unique(prepared.counted, return_index=True)
    labels, oob = prepared.truth[firsts], np.tile(prepared.rows.class_shares(), (prepared.table.n_rows, 1))
    oob[counted] = outcome.oob[firsts]
    model = model.summarised(
        rows=len(labels),
        class_counts=model.summary.class_counts and np.bincount(labels).tolist(),
        label_fingerprint=fingerprint(labels),
        weighted=model.summary.weighted or len(counted) < len(prepared.counted),
    )
    # No member saw a row of weight zero, so the whole bag votes on it.
    unseen = np.setdiff1d(np.arange(len(oob)), counted, assume_unique=True)
    with suppress(ValueError):  # it may hold anything; the class shares stand if it cannot be read
        features = model.encoder.transform(prepared.table)
        model = model.summarised(fingerprint=fingerprint(features))
        if len(unseen):
            oob[unseen] = Predictor(model).from_features(features[unseen], settings.n_jobs)
    return Fit(model, oob, counted)


def _warn_of_weakness(model: Model, rows: Rows, outcome: Outcome) -> None:
    if outcome.weakness:
        warn(outcome.weakness)
    for name in model.summary.giveaways[:3]:
        warn(
            f"Column {name!r} alone predicts the label almost perfectly. Leave it out if it would not be known in time."
        )
    if rows.has_large_groups(FEW_GROUPS):
        count = rows.effective_groups()
        warn(f"The rows come in groups or copies that count as only {count:.0f}, so the out-of-bag figures are rough.")
    if alone := model.classes[rows.classes_in_one_group()].tolist():
        warn(f"The class {listed(alone)} has only one row, group or set of copies, so out of bag it is always wrong.")
