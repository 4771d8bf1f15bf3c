"""The bag for rows that come later than training.

The moment tells much about a row from within the training period, and random folds reward a bag for
learning each wiggle of it. None of that carries on. So a second bag is not shown the moment, and
its members each leave out a whole period, which makes its votes those on rows of another time.
"""

import numpy as np

from lazybag.bagging.outcome import Outcome
from lazybag.bagging.timeline import Clock, Timeline
from lazybag.encoding.scaling import sample_rows
from lazybag.inference.predictor import Predictor
from lazybag.model.bag import Period
from lazybag.training.rows import Rows

LAGS = np.geomspace(1 / 256, 1, 9)  # as shares of the period
PROBES = 256  # rows on which the lags are tried
STEADY = 0.35  # of the period. The horizon of a straight trend is 0.41.
EVENT_YEARS = 4  # another date that spans more, as one of birth or hire does, is not taken for a moment


def find_periods(predictor: Predictor, features: np.ndarray, timeline: Timeline) -> tuple[list[Period], Timeline]:
    """The training period by the time, and by each other date on which the main bag's answers wiggle too.

    The timeline keeps only those others.
    """
    periods = [_period(predictor, features, timeline.clock)]
    others: list[Clock] = []
    for clock in timeline.others:
        if clock.years < EVENT_YEARS and (own := _period(predictor, features, clock)).horizon < 0.2 * (
            own.end - own.start
        ):
            periods, others = [*periods, own], [*others, clock]
    return periods, timeline._replace(others=others)


def _period(predictor: Predictor, features: np.ndarray, clock: Clock) -> Period:
    """Just outside the period, the moment at its edge is still the best guess. Find for how long."""
    at, rng, rows = clock.feature, np.random.default_rng(0), np.flatnonzero(clock.known)
    start, end = float(features[rows, at].min()), float(features[rows, at].max())
    rows = rows[sample_rows(len(rows))]
    rows = rows[np.argsort(features[rows, at], kind="stable")]
    probes, times, lags = features[rng.choice(rows, PROBES)], features[rows, at], LAGS * (end - start)
    usual = predictor.from_features(probes, 1)

    def change(donors: np.ndarray) -> float:
        moved = probes.copy()
        moved[:, clock.tells] = features[donors][:, clock.tells]
        return predictor.model.decision.distance(predictor.from_features(moved, 1), usual)

    def lagged(lag: float) -> np.ndarray:
        before, after = times.searchsorted(probes[:, at] - lag, "right") - 1, times.searchsorted(probes[:, at] + lag)
        return rows[np.where(before >= 0, before, np.minimum(after, len(rows) - 1))]

    # A stale moment is as good as none once it does half the harm of a random one, which errs twice over.
    half = change(rng.choice(rows, PROBES)) / 2
    changes = np.maximum.accumulate([0, *(change(lagged(lag)) for lag in lags)])
    horizon = np.sqrt(2) * np.interp(np.sqrt(half), np.sqrt(changes), [0, *lags])
    # A steady trend, as with a date of birth, lasts. A wiggle may turn at any moment, so it gets less than its due.
    horizon *= min(1, horizon / lags[-1] / STEADY) ** 2
    return Period(at, start, end, max(float(horizon), 1e-9))


def rows_for_later(data: Rows, timeline: Timeline) -> Rows:
    """The rows without the moment, in groups that are left out a period at a time."""
    hidden = [at for clock in (timeline.clock, *timeline.others) for at in clock.tells]
    features, periods = data.features.copy(), timeline.periods
    features[:, hidden] = np.where(data.levels[hidden], -1, 0)
    if timeline.scores is not None:
        features[:, timeline.scores[0]] = timeline.scores[1]
    if not timeline.is_even:
        return data._replace(features=features)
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


def speaking_rows(data: Rows, outcome: Outcome, timeline: Timeline) -> np.ndarray:
    """Those whose votes give the figure for later rows. A number's errors grow with it, so only its second half."""
    rows = np.arange(len(timeline.periods))[outcome.judged]
    reached = np.cumsum(np.bincount(timeline.periods)) / len(timeline.periods)
    late = timeline.clock.known[rows] & (reached[timeline.periods[rows]] > 0.55 * bool(data.link))
    return rows[late] if late.any() else rows
