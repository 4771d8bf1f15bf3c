"""From a raw table to a model: the whole job, without scikit-learn, which takes 0.7 s to import."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from math import inf
from time import monotonic
from typing import Any

import numpy as np

from lazybag.bagging.copies import find_copies
from lazybag.bagging.leaks import giveaways
from lazybag.bagging.outcome import Outcome
from lazybag.encoding.encoder import Encoder, fit_encoder
from lazybag.encoding.labels import as_vector, distinct, encode_labels, row_weights
from lazybag.encoding.scaling import Scaling
from lazybag.inference.predictor import Predictor
from lazybag.model.bag import Fit, Model
from lazybag.model.metrics import fingerprint, measure
from lazybag.model.settings import Settings
from lazybag.model.summary import Summary
from lazybag.tables.frames import Table, as_table
from lazybag.tables.infer import IDENTIFIES
from lazybag.training.rows import Rows
from lazybag.utils.checks import check_number, listed, warn
from lazybag.utils.progress import Progress, quiet
from lazybag.utils.threads import count_threads

FEW_GROUPS = 20


@dataclass(frozen=True)
class Prepared:
    """A training table, checked and encoded. Rows of weight zero are gone before anything looks at it."""

    table: Table
    counted: np.ndarray | None  # which of the table's rows are in `rows`, if not all
    encoder: Encoder
    classes: np.ndarray
    rows: Rows


def prepare(
    X: Any,
    y: Any,
    scaling: Scaling | Encoder,
    sample_weight: Any = None,
    class_weight: Mapping[Any, float] | str | None = None,
    column_types: Mapping[str | int, str] | None = None,
    classes: np.ndarray | None = None,
    n_threads: int = 1,
) -> Prepared:
    """Check and encode. `scaling` may be an encoder, and `classes` given, from rows seen before."""
    table = as_table(X)
    y = as_vector(y, "y", table.n_rows)
    weights = row_weights(y, sample_weight, class_weight)
    counted = None
    if weights is not None and not weights.all():
        counted = np.flatnonzero(weights)
        y, weights = y[counted], weights[counted]
    weights = None if weights is None or np.ptp(weights) == 0 else weights / weights.mean()
    classes, labels = encode_labels(y) if classes is None else (classes, known_labels(y, classes))
    kept = table if counted is None else table.take(counted)
    if isinstance(scaling, Encoder):
        encoder, features = scaling, scaling.transform(kept)
    else:
        encoder, features = fit_encoder(kept, scaling, column_types, n_threads)
        _warn_of_ignored(encoder)
    return Prepared(table, counted, encoder, classes, Rows(features, labels, weights, encoder.levels, len(classes)))


def _warn_of_ignored(encoder: Encoder) -> None:
    if keys := [column.name for column in encoder.columns if column.note == IDENTIFIES and column.type == "ignored"]:
        warn(f"Ignored {listed(keys)}: such a column {IDENTIFIES}. Give it a type to use it.")
    if not encoder.features:
        warn("No column is of any use, so the model can only learn the class shares.")


def known_labels(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    found, codes = distinct(y, "y")
    index = {label: at for at, label in enumerate(classes.tolist())}
    if unknown := [label for label in found.tolist() if label not in index]:
        raise ValueError(f"y holds {listed(unknown)}, but the classes are {listed(index)}.")
    return np.array([index[label] for label in found.tolist()], dtype=np.int32)[codes]


def prepare_bag(X: Any, y: Any, settings: Settings, sample_weight: Any, groups: Any) -> Prepared:
    """The prepared table, with the groups that must stay together in a draw."""
    prepared = prepare(
        X,
        y,
        settings.rules.scaling,
        sample_weight,
        settings.class_weight,
        settings.column_types,
        n_threads=count_threads(settings.n_jobs),
    )
    rows = prepared.rows
    if groups is None:
        columns = np.array([feature.column for feature in prepared.encoder.features])
        copies = find_copies(rows.features, rows.levels, rows.labels, columns)
        return replace(prepared, rows=rows._replace(groups=copies))
    groups = as_vector(groups, "groups", prepared.table.n_rows)
    names, codes = distinct(groups if prepared.counted is None else groups[prepared.counted], "groups")
    if len(names) < 2:
        raise ValueError("All rows are in one group, so none can be left out. Give at least two groups.")
    return replace(prepared, rows=rows._replace(groups=codes))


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
    return conclude(prepared, settings, recipe.fit_bag(prepared.rows, settings, seed, deadline, progress))


def conclude(prepared: Prepared, settings: Settings, outcome: Outcome) -> Fit:
    """The model, with the few small facts that `info` and the report show."""
    rows, encoder, judged = prepared.rows, prepared.encoder, outcome.judged
    shares = rows.class_shares()
    summary = Summary(
        rows=len(rows.labels),
        class_counts=np.bincount(rows.labels).tolist(),
        class_shares=shares.tolist(),
        weighted=rows.weights is not None,
        oob=measure(outcome.oob[judged], rows.labels[judged], rows.weights_of(judged), shares),
        fingerprint=fingerprint(rows.features),
        giveaways=giveaways(encoder, rows.features, rows.labels),
        backpropagated=outcome.backpropagated,
        curve=outcome.learning_curve,
        architectures=outcome.architectures,
    )
    model = Model(encoder, prepared.classes, outcome.bag, settings.as_json(), summary)
    _warn_of_weakness(model, rows, outcome)
    if prepared.counted is None:
        return Fit(model, outcome.oob)
    # No member saw a row of weight zero, so the whole bag votes on it.
    oob = np.tile(shares, (prepared.table.n_rows, 1))
    oob[prepared.counted] = outcome.oob
    unseen = np.setdiff1d(np.arange(len(oob)), prepared.counted, assume_unique=True)
    with suppress(ValueError):  # it may hold anything; the class shares stand if it cannot be read
        features = encoder.transform(prepared.table)
        model = model.summarised(fingerprint=fingerprint(features))
        oob[unseen] = Predictor(model).from_features(features[unseen], settings.n_jobs)
    return Fit(model, oob)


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
