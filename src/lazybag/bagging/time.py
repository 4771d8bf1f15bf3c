"""Rows in time: which column orders them, and how a bag is fitted for rows that come later.

The moment tells much about a row from within the training period, and random folds reward a bag for
learning each wiggle of it. None of that carries on. So a second bag is not shown the moment, and
its members each leave out a whole period, which makes its votes those on rows of another time.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lazybag.bagging.outcome import Outcome
from lazybag.encoding.encoder import Encoder, sample_rows
from lazybag.encoding.labels import ranks
from lazybag.inference.predictor import Predictor
from lazybag.model.bag import Bag, Later, Model
from lazybag.model.profile import is_filled, unscaled
from lazybag.tables.dates import CYCLES
from lazybag.training.rows import Rows

PERIODS = 6  # one for each fold. Twelve gave 2% more log loss on later rows.
MOSTLY_FILLED = 0.9  # of the rows. A date with more gaps orders them only if no other can.
IN_STEP = 0.7  # the rank correlation with time from which another date tells the moment too
TURNS = 1.9  # that training must have gone round a cycle, before a place in it is more than the moment
STRAY = 0.1  # of the period: a few times further than this beyond all others do not move its end
LAGS = np.geomspace(1 / 256, 1, 9)  # as shares of the period
STEADY = 0.35  # the horizon of a straight trend is 0.41 of the period
DRIFT = (0.75, 0.85)  # of the periods' variance that a line must explain for its end to count at all, and in full
MOST_DRIFT = 2.0  # in a score
PROBES = 256  # rows on which the lags are tried


class Timeline(NamedTuple):
    feature: int  # the time
    known: np.ndarray  # bool (rows,): those with a time
    periods: np.ndarray  # int32 (rows,), from 0. A row without a time is in the first.
    hidden: list[int]  # the features that tell the moment
    seasonal: bool  # the times are dates within a year, so a trend may be only the season
    scores: tuple[list[int], np.ndarray] | None = None  # some features, and their values when cross-fitted by period


def find_timeline(encoder: Encoder, features: np.ndarray, column: int | None) -> Timeline | None:
    """`column` is the user's choice. Otherwise it is the date that the rows are sorted by, or else the latest."""
    values = {
        own.column: at
        for at, own in enumerate(encoder.features)
        if own.part == "value" and encoder.columns[own.column].type != "text"
    }
    dates = [at for own, at in values.items() if encoder.columns[own].type == "date"]
    chosen = [] if column not in values else [values[column]]
    known = {at: is_filled(encoder, features, at) for at in dates + chosen}
    times = {at: features[rows, at] for at, rows in known.items()}

    def merit(at: int) -> tuple[Any, ...]:
        steps, median = np.diff(times[at]), unscaled(encoder.features[at], encoder.scaling, np.median(times[at]))
        return known[at].mean() >= MOSTLY_FILLED, (steps >= 0).all() or (steps <= 0).all(), median

    time = max((at for at in (dates if column is None else chosen) if np.ptp(times[at])), key=merit, default=None)
    if time is None and column is not None:
        unfit = encoder.columns[column]
        raise ValueError(
            f"Column {unfit.name!r} cannot order the rows in time, because it "
            + (
                "is a category, or text. "
                if unfit.type in ("category", "text")
                else "is ignored or has only one value. "
            )
            + "Choose a column of dates or numbers, or give this one such a type."
        )
    if time is None:
        return None
    periods = np.zeros(len(features), dtype=np.int32)
    periods[known[time]] = np.unique((ranks(times[time]) * PERIODS).astype(int), return_inverse=True)[1]
    sample, hidden = sample_rows(len(features)), []
    for at in known:
        both = features[sample][(known[at] & known[time])[sample]]
        if at == time or _rank_correlation(both[:, at], both[:, time]) > IN_STEP:
            own, span = encoder.features[at], _span(encoder, at, times[at])
            parts = ["value", *(part for part, (_, turn) in CYCLES.items() if span < TURNS * turn)]
            hidden += [
                place
                for place, other in enumerate(encoder.features)
                if other.column == own.column and other.part in parts
            ]
    seasonal = time in dates and _span(encoder, time, times[time]) < 0.95 * CYCLES["season"][1]
    return Timeline(time, known[time], periods, sorted(hidden), seasonal)


def _rank_correlation(one: np.ndarray, other: np.ndarray) -> float:
    one, other = ranks(one) - 0.5, ranks(other) - 0.5
    return float(np.sum(one * other) / max(np.sqrt(np.sum(one**2) * np.sum(other**2)), 1e-12))


def _span(encoder: Encoder, at: int, times: np.ndarray) -> float:
    return float(np.ptp(unscaled(encoder.features[at], encoder.scaling, np.array(_extent(times)))))


def _extent(times: np.ndarray) -> tuple[float, float]:
    """The first time and the last. One mistyped year must not make every later row look like an earlier one."""
    early, late = np.quantile(times, [0.01, 0.99], method="nearest")
    return float(times.min()), float(times[times <= late + STRAY * (late - early)].max())


def rows_for_later(data: Rows, timeline: Timeline) -> Rows:
    """The rows without the moment, in groups that are left out a period at a time."""
    features, periods = data.features.copy(), timeline.periods
    features[:, timeline.hidden] = np.where(data.levels[timeline.hidden], -1, 0)
    if timeline.scores is not None:
        features[:, timeline.scores[0]] = timeline.scores[1]
    groups = periods
    if data.groups is not None:
        # Each group goes to one period: by its rows' mean period, in turn, so that the periods get equal shares.
        sizes = np.bincount(data.groups)
        order = np.argsort(np.bincount(data.groups, periods) / sizes, kind="stable")
        homes = np.empty(len(sizes), dtype=np.int32)
        homes[order] = np.sort(periods)[np.cumsum(sizes[order]) - sizes[order] // 2 - 1]
        owned = np.unique(homes[data.groups][homes[data.groups] == periods])
        if len(owned) > 1:  # or else no member could leave out both a group and a period
            groups, periods = (
                np.minimum(owned.searchsorted(own), len(owned) - 1) for own in (homes[data.groups], periods)
            )
    return data._replace(features=features, groups=groups.astype(np.int32), periods=periods.astype(np.int32))


def at_last_level(data: Rows, outcome: Outcome, timeline: Timeline) -> Bag:
    """The bag for later rows, which answers for the mean period. If the periods drifted steadily, for the last.

    That level is kept, and never extended. Anything less than a steady drift is as likely to turn as to last.
    """
    rows, bag = np.arange(len(data.labels))[outcome.judged], outcome.bag
    rows = rows[timeline.known[rows]]
    periods, proba = timeline.periods[rows], outcome.oob[rows]
    if timeline.seasonal or len(np.unique(periods)) < PERIODS - 1:
        return bag
    truth = data.targets[rows] if data.link else data.labels[rows, None] == np.arange(data.n_classes)
    each = (periods == np.unique(periods)[:, None]) * data.weights_of(rows)
    # One step of Newton's method gives each period the offsets that fit it best.
    offsets = each @ (truth - proba) / (each @ (proba * (1 - proba)) + 1e-12) * (1 - 1 / data.n_classes)
    offsets, line = (offsets - offsets.mean(axis=0)), np.linspace(-1, 1, len(each))
    last, sizes = line @ offsets / (line @ line), proba.mean(axis=0) * (1 - proba.mean(axis=0))
    explained = sizes @ last**2 * (line @ line) / (sizes @ np.square(offsets).sum(axis=0) + 1e-300)
    last *= 1 - 1 / len(each)  # each period was compared with the others alone, which magnifies its offsets
    kept = np.interp(explained, DRIFT, [0, 1]) * np.clip(last, -MOST_DRIFT, MOST_DRIFT)
    return replace(bag, head=replace(bag.head, offset=bag.head.offset + kept))


def with_later(model: Model, bag: Bag, features: np.ndarray, timeline: Timeline) -> Model:
    """Just outside the period, the moment at its edge is still the best guess. Find for how long."""
    at, rng = timeline.feature, np.random.default_rng(0)
    start, end = _extent(features[timeline.known, at])
    rows = np.flatnonzero(timeline.known)
    rows = rows[sample_rows(len(rows))]
    rows = rows[np.argsort(features[rows, at], kind="stable")]
    probes, times, lags = features[rng.choice(rows, PROBES)], features[rows, at], LAGS * max(end - start, 1e-6)
    predictor = Predictor(model)
    usual = predictor.from_features(probes, 1)

    def change(donors: np.ndarray) -> float:
        moved = probes.copy()
        moved[:, timeline.hidden] = features[donors][:, timeline.hidden]
        return model.decision.distance(predictor.from_features(moved, 1), usual)

    def lagged(lag: float) -> np.ndarray:
        before, after = times.searchsorted(probes[:, at] - lag, "right") - 1, times.searchsorted(probes[:, at] + lag)
        return rows[np.where(before >= 0, before, np.minimum(after, len(rows) - 1))]

    # A stale moment is as good as none once it does half the harm of a random one, which errs twice over.
    half = change(rng.choice(rows, PROBES)) / 2
    changes = np.maximum.accumulate([0, *(change(lagged(lag)) for lag in lags)])
    horizon = np.sqrt(2) * np.interp(np.sqrt(half), np.sqrt(changes), [0, *lags])
    # A steady trend, as with a date of birth, lasts. A wiggle may turn at any moment, so it gets less than its due.
    horizon *= min(1, horizon / lags[-1] / STEADY) ** 2
    assert model.bag.bounds is not None
    bounds = model.bag.bounds.copy()
    bounds[1, at] = end
    later = Later(bag, at, start, end, max(float(horizon), 1e-9))
    return replace(model, bag=replace(model.bag, bounds=bounds), later=later)
