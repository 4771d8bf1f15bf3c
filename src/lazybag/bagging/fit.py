"""From a raw table to a model: the whole job, without scikit-learn, which takes 0.7 s to import."""

from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from math import inf
from time import monotonic
from typing import Any

import numpy as np

from lazybag.bagging.leaks import giveaways
from lazybag.bagging.outcome import Outcome
from lazybag.bagging.prepare import Prepared, prepare_bag
from lazybag.bagging.profiling import make_profile
from lazybag.bagging.time import Timeline, rows_for_later, with_later
from lazybag.encoding.scaling import sample_rows
from lazybag.inference.importance import MOST_ROWS
from lazybag.inference.predictor import Predictor
from lazybag.model.bag import Bag, Fit, LeftOut, Model
from lazybag.model.choice import Choice
from lazybag.model.metrics import Measures, fingerprint, measure
from lazybag.model.settings import Settings
from lazybag.model.summary import Summary
from lazybag.training.rows import Rows
from lazybag.utils.checks import check_number, listed, warn
from lazybag.utils.progress import Progress, quiet

FEW_GROUPS = 20
MAIN_SHARE = 0.6  # of a time limit, where a bag for later rows needs the rest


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
    recipe = import_module(settings.rules.module)
    # Loading the kernels is outside the limit. Preparing counts once, and half again for summing up.
    deadline = monotonic() + 0.97 * (settings.time_limit or inf) - 1.5 * preparing
    share = 1.0 if prepared.timeline is None else MAIN_SHARE
    sooner = deadline if deadline == inf else deadline - (1 - share) * (deadline - monotonic())
    outcome = recipe.fit_bag(prepared.rows, settings, seed, sooner, lambda done, words: progress(share * done, words))
    return conclude(
        prepared,
        settings,
        outcome,
        seed,
        deadline,
        lambda done, words: progress(share + (1 - share) * done, f"for later rows: {words}"),
    )


def conclude(
    prepared: Prepared,
    settings: Settings,
    outcome: Outcome,
    seed: int,
    deadline: float = inf,
    progress: Progress = quiet,
) -> Fit:
    """The model around a bag: with the bag for later rows, the profile, and the facts that the report shows."""
    rows, encoder, timeline = prepared.rows, prepared.encoder, prepared.timeline
    summary = Summary(
        rows=len(rows.labels),
        class_counts=np.bincount(rows.labels).tolist(),
        class_shares=rows.class_shares().tolist(),
        weighted=rows.weights is not None,
        oob=_measure(rows, outcome, outcome.judged, prepared.choice),
        fingerprint=fingerprint(rows.features),
        label_fingerprint=fingerprint(rows.labels),
        giveaways=giveaways(encoder, rows.features, rows.labels),
        backpropagated=outcome.backpropagated,
        curve=outcome.learning_curve,
        architectures=outcome.architectures,
    )
    model = Model(
        encoder,
        prepared.classes,
        _bounded(outcome.bag, rows),
        settings.as_json(),
        summary,
        prepared.choice,
        left_out=_left_out(prepared, outcome),
    )
    if timeline is not None:
        model = _add_later(model, rows, timeline, settings, seed, deadline, progress)
    model = replace(model, profile=make_profile(model, rows.features, timeline and timeline.periods))
    _warn_of_weakness(model, rows, outcome)
    return (
        Fit(model, outcome.oob) if prepared.counted is None else _for_the_given_rows(model, prepared, outcome, settings)
    )


def _measure(rows: Rows, outcome: Outcome, judged: np.ndarray | slice, choice: Choice) -> Measures:
    return measure(outcome.oob[judged], rows.labels[judged], rows.weights_of(judged), choice)


def _left_out(prepared: Prepared, outcome: Outcome) -> LeftOut:
    rows = np.arange(len(prepared.rows.labels))[sample_rows(len(prepared.rows.labels), MOST_ROWS)]
    voters = np.array([bits[rows // 8] >> (7 - rows % 8) & 1 for bits in outcome.left_out], dtype=bool)
    rows, voters = rows[voters.any(axis=0)], voters[:, voters.any(axis=0)]
    return LeftOut(rows if prepared.counted is None else prepared.counted[rows], np.packbits(voters, axis=1))


def _bounded(bag: Bag, rows: Rows) -> Bag:
    """A category may always be rare."""
    least = np.where(rows.levels > 0, np.float32(-1), rows.features.min(axis=0))
    return replace(bag, bounds=np.array([least, rows.features.max(axis=0)]))


def _add_later(
    model: Model, rows: Rows, timeline: Timeline, settings: Settings, seed: int, deadline: float, progress: Progress
) -> Model:
    timeless = rows_for_later(rows, timeline)
    outcome = import_module(settings.rules.module).fit_bag(timeless, settings, seed, deadline, progress)
    # The last period alone is too noisy a guide, and the first ones say least of what comes next.
    judged = np.arange(len(rows.labels))[outcome.judged]
    periods = timeline.periods[judged]
    measures = _measure(rows, outcome, judged[periods >= (periods.max() + 1) // 2], model.choice)
    return with_later(model.summarised(later=measures), _bounded(outcome.bag, timeless), rows.features, timeline)


def _for_the_given_rows(model: Model, prepared: Prepared, outcome: Outcome, settings: Settings) -> Fit:
    """Where rows of weight zero were left out, or counts were spread over several rows."""
    assert prepared.counted is not None
    counted, firsts = np.unique(prepared.counted, return_index=True)
    labels, oob = prepared.rows.labels[firsts], np.tile(model.summary.class_shares, (prepared.table.n_rows, 1))
    oob[counted] = outcome.oob[firsts]
    model = model.summarised(
        rows=len(labels),
        class_counts=np.bincount(labels).tolist(),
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
