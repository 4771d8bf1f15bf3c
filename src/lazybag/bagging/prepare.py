"""From a raw table to the rows that members train on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from math import inf
from time import monotonic
from typing import Any

import numpy as np

from lazybag.bagging.copies.finding import find_copies
from lazybag.bagging.copies.keys import find_keys, without
from lazybag.bagging.copies.prose import find_prose_copies, joined
from lazybag.bagging.counts import count_repeats, find_cases
from lazybag.bagging.differences import add_differences
from lazybag.bagging.later import rows_for_later
from lazybag.bagging.scores.adding import Scorer
from lazybag.bagging.strays import without_strays
from lazybag.bagging.timeline import Timeline, find_timeline
from lazybag.encoding.column_types import chosen_types
from lazybag.encoding.encoder import Encoder, fit_encoder, warn_of_columns
from lazybag.encoding.labels import as_amounts, as_vector, distinct, encode_labels, quartiles, row_weights
from lazybag.encoding.scaling import Scaling, is_enriched
from lazybag.model.amounts import Amount
from lazybag.model.choice import Choice, usual_choice
from lazybag.model.metrics import fingerprint
from lazybag.model.monotone import feature_signs
from lazybag.model.settings import Settings
from lazybag.tables.frames import Table, as_table
from lazybag.tables.infer import find_column
from lazybag.tables.packed import fullest, is_thin, pack, warn_of_dense
from lazybag.training.rows import Rows
from lazybag.utils.checks import listed
from lazybag.utils.threads import count_threads

SCORING = 0.6  # of a time limit, by when the linear models should be done


@dataclass(frozen=True)
class Prepared:
    """A training table, checked and encoded. Rows of weight zero are gone before anything looks at it."""

    table: Table
    counted: np.ndarray | None  # which of the table's rows each of `rows` is, if they are not simply all
    encoder: Encoder
    classes: np.ndarray
    rows: Rows
    truth: np.ndarray  # the rows' labels or, in a regression, their targets
    decision: Choice | Amount
    timeline: Timeline | None = None
    fingerprint: int = 0  # of the features that the encoder gives these rows, which are not cross-fitted
    scoring: float = 0.0  # seconds that the linear models took


def prepare(
    X: Any,
    y: Any,
    scaling: Scaling | Encoder,
    sample_weight: Any = None,
    class_weight: Mapping[Any, float] | str | None = None,
    column_types: Mapping[str | int, str] | None = None,
    classes: np.ndarray | None = None,
    n_threads: int = 1,
    keep: Collection[int] = (),
    task: str = "classification",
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
    kept = table if counted is None else table.take(counted)
    if task == "regression":
        truth = as_amounts(y)
        labels, amounts = quartiles(truth), without_strays(truth, kept.where)
    else:
        classes, labels = encode_labels(y) if classes is None else (classes, known_labels(y, classes))
    if isinstance(scaling, Encoder):
        encoder, features = scaling, scaling.transform(kept)
    else:
        encoder, features = fit_encoder(kept, scaling, column_types, n_threads, keep)
    rows = Rows(features, labels, weights, encoder.levels, 2 if classes is None else len(classes))
    if classes is None:
        amount = Amount.around(amounts)
        return Prepared(
            table, counted, encoder, np.array(amount), rows.regressing(amount.targets(amounts)), truth, amount
        )
    return Prepared(table, counted, encoder, classes, rows, labels, Choice())


def known_labels(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    found, codes = distinct(y, "y")
    index = {label: at for at, label in enumerate(classes.tolist())}
    if unknown := [label for label in found.tolist() if label not in index]:
        raise ValueError(f"y holds {listed(unknown)}, but the classes are {listed(index)}.")
    return np.array([index[label] for label in found.tolist()], dtype=np.int32)[codes]


def prepare_bag(X: Any, y: Any, settings: Settings, sample_weight: Any, groups: Any) -> Prepared:
    """The prepared table, with its time and the groups that must stay together in a draw."""
    deadline = monotonic() + SCORING * (settings.time_limit or inf)
    table, wanted, n_threads = _packed(as_table(X), settings), settings.time_column, count_threads(settings.n_jobs)
    time = None if wanted is None or wanted == "auto" else find_column(wanted, table.names)
    scaling, keep = settings.rules.scaling, [] if time is None else [time]
    prepared = prepare(
        table,
        y,
        scaling,
        sample_weight,
        settings.class_weight,
        settings.column_types,
        None,
        n_threads,
        keep,
        settings.task,
    )
    counted = slice(None) if prepared.counted is None else prepared.counted
    chosen = chosen_types(table.names, settings.column_types)
    scorer = Scorer(_counted_table(prepared), prepared.encoder, prepared.rows.features, chosen)
    if groups is not None:
        names, groups = distinct(as_vector(groups, "groups", table.n_rows)[counted], "groups")
        if len(names) < 2:
            raise ValueError("All rows are in one group, so none can be left out. Give at least two groups.")
    elif sample_weight is not None and (cases := find_cases(scorer.told_apart(prepared.rows)[0])) is not None:
        if (repeats := count_repeats(np.asarray(sample_weight, dtype=float)[counted], cases)) is not None:
            prepared = _spread(prepared, repeats, settings.column_types, keep)
            keys = {at: "ignored" for at, column in enumerate(prepared.encoder.columns) if column.type == "ignored"}
            scorer = Scorer(_counted_table(prepared), prepared.encoder, prepared.rows.features, chosen | keys)
        elif cases.any():
            groups = cases
    if groups is None:
        groups = _copies(prepared.rows, scorer)
        if groups is not None and table.first is None:
            prepared, scorer = _without_keys(prepared, scorer, groups, chosen, keep)
    barred = [*keep, *(find_column(name, table.names) for name in settings.monotonic or ())]
    prepared = _enriched(replace(prepared, rows=prepared.rows._replace(groups=groups)), scorer, deadline, barred)
    rows, decision = prepared.rows, prepared.decision
    timeline = None if wanted is None else find_timeline(prepared.encoder, rows.features, time)
    if timeline is not None and (scored := prepared.encoder.scored):
        timeline = timeline._replace(scores=(scored, scorer.again(rows_for_later(rows, timeline))))
    if isinstance(decision, Choice):
        decision = usual_choice(np.bincount(rows.labels)).changed(prepared.classes, settings.positive, settings.costs)
    signs = feature_signs(prepared.encoder, settings, decision, timeline.clock.feature if timeline else None)
    return replace(prepared, rows=rows._replace(signs=signs), timeline=timeline, decision=decision)


def _copies(rows: Rows, scorer: Scorer) -> np.ndarray | None:
    told, columns = scorer.told_apart(rows)
    groups = find_copies(told.features, told.levels, rows.labels, columns)
    by_prose = [own for text in scorer.prose() if (own := find_prose_copies(*text, rows.labels)) is not None]
    if by_prose and (both := joined(by_prose + ([] if groups is None else [groups]))).any():
        return both
    return groups


def _without_keys(
    prepared: Prepared, scorer: Scorer, copies: np.ndarray, chosen: Mapping[int, str], keep: list[int]
) -> tuple[Prepared, Scorer]:
    table = _counted_table(prepared)
    if not (keys := find_keys(table, prepared.encoder, copies, {*chosen, *keep})):
        return prepared, scorer
    encoder, features = without(keys, prepared.encoder, prepared.rows.features)
    rows = prepared.rows._replace(features=features, levels=encoder.levels)
    return replace(prepared, encoder=encoder, rows=rows), Scorer(table, encoder, features, chosen)


def _packed(table: Table, settings: Settings) -> Table:
    """A setting that names a column needs it to stand alone, as do the papers' nets."""
    names_one = settings.column_types or settings.monotonic or settings.time_column not in (None, "auto")
    if table.sparse is None or not is_thin(table.sparse) or not is_enriched(settings.rules.scaling):
        return table
    if names_one:
        warn_of_dense()
        return table
    return pack(table, table.sparse, fullest(table.sparse), int(table.names[0][1:]))


def _counted_table(prepared: Prepared) -> Table:
    return prepared.table if prepared.counted is None else prepared.table.take(prepared.counted)


def _enriched(prepared: Prepared, scorer: Scorer, deadline: float, barred: list[int]) -> Prepared:
    """With the features that the labels choose. A difference would slip past a constraint, or tell the moment."""
    started = monotonic()
    features, final = scorer.fit(prepared.rows, deadline)
    encoder, rows = scorer.encoder, prepared.rows._replace(features=features, levels=scorer.encoder.levels)
    warn_of_columns(encoder)
    if is_enriched(encoder.scaling) and encoder.sparse is None and monotonic() < deadline:
        encoder, more = add_differences(_counted_table(prepared), encoder, rows, barred)
        if encoder.differences:
            rows, final = (
                rows._replace(features=np.hstack([features, more]), levels=encoder.levels),
                np.hstack([final, more]),
            )
    return replace(prepared, encoder=encoder, rows=rows, fingerprint=fingerprint(final), scoring=monotonic() - started)


def _spread(
    prepared: Prepared, repeats: np.ndarray, column_types: Mapping[str | int, str] | None, keep: list[int]
) -> Prepared:
    """A table of counts as the rows that it stands for. It is encoded anew, since what is rare has changed."""
    rows, encoder, own = prepared.rows, prepared.encoder, np.repeat(np.arange(len(repeats)), repeats)
    counted, weights = own if prepared.counted is None else prepared.counted[own], (rows.weights / repeats)[own]
    keys: dict[str | int, str] = {
        at: "ignored" for at, column in enumerate(encoder.columns) if column.type == "ignored"
    }
    encoder, features = fit_encoder(
        prepared.table.take(counted), encoder.scaling, {**(column_types or {}), **keys}, 1, keep
    )
    columns = tuple(
        old if at in keys else new
        for at, (old, new) in enumerate(zip(prepared.encoder.columns, encoder.columns, strict=True))
    )
    weights = None if np.ptp(weights) < 1e-9 * weights.max() else weights / weights.mean()
    spread = Rows(features, rows.labels[own], weights, encoder.levels, rows.n_classes)
    spread = spread.regressing(rows.targets[own]) if rows.link else spread
    encoder = replace(encoder, columns=columns)
    return replace(prepared, counted=counted, encoder=encoder, rows=spread, truth=prepared.truth[own])
