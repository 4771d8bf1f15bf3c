"""Which column orders the rows in time, which features tell the moment, and the periods into which rows are cut."""

from typing import Any, NamedTuple

import numpy as np

from lazybag.bagging.strays import extent
from lazybag.encoding.encoder import Encoder
from lazybag.encoding.labels import ranks
from lazybag.encoding.scaling import sample_rows
from lazybag.model.profile import column_slices, is_filled, unscaled
from lazybag.tables.dates import CYCLES

PERIODS = 6  # one for each fold. Twelve gave 2% more log loss on later rows.
LARGEST = 0.6  # of the rows. If one period holds more, its member would learn from too few, so folds stay random.
FILLED = (0.5, 0.9)  # of the rows. A date under the first never orders them, and under the second only if no other can.
IN_STEP = {"date": 0.7, "number": 0.93}  # the correlation with time from which another column tells the moment too
TURNS = 1.9  # that training must have gone round a cycle, before a place in it is more than the moment
YEAR = CYCLES["season"][1]


class Clock(NamedTuple):
    """A date, or the number that the user gave as the time."""

    feature: int
    known: np.ndarray  # bool (rows,): those with a time, other than strays
    years: float  # from its first time to its last, or infinity for a number
    tells: list[int]  # the features that tell its moment


class Timeline(NamedTuple):
    clock: Clock
    others: list[Clock]  # the dates that are not in step with it
    periods: np.ndarray  # int32 (rows,), from 0. Rows without a time are dealt among them.
    scores: tuple[list[int], np.ndarray] | None = None  # some features, and their values when cross-fitted by period

    @property
    def is_even(self) -> bool:
        return bool(np.bincount(self.periods).max() <= LARGEST * len(self.periods))


def find_timeline(encoder: Encoder, features: np.ndarray, column: int | None) -> Timeline | None:
    """`column` is the user's choice. Otherwise it is the date that the rows are sorted by, or else the latest."""
    values = {
        own.column: at
        for at, own in enumerate(encoder.features)
        if own.part == "value" and encoder.columns[own.column].type != "text"
    }
    wanted = [at for own, at in values.items() if own == column or encoder.columns[own].type == "date"]
    clocks = [clock for at in wanted if np.ptp(features[(clock := _clock(encoder, features, at)).known, at])]

    def merit(clock: Clock) -> tuple[Any, ...]:
        times = features[clock.known, clock.feature]
        steps, median = np.diff(times), unscaled(encoder.features[clock.feature], encoder.scaling, np.median(times))
        return clock.known.mean() >= FILLED[1], (steps >= 0).all() or (steps <= 0).all(), median

    fit = (
        own
        for own in clocks
        if (own.known.mean() >= FILLED[0] if column is None else own.feature == values.get(column))
    )
    time = max(fit, key=merit, default=None)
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
    order = ranks(features[time.known, time.feature])
    own = np.unique((order * PERIODS).astype(int), return_inverse=True)[1]
    periods = np.resize(np.random.default_rng(0).permutation(own), len(features)).astype(np.int32)
    periods[time.known] = own
    sample = sample_rows(len(order), 2_000)
    rows = np.flatnonzero(time.known)[sample]
    near = _correlations(features[rows][:, list(values.values())], order[sample])
    tells = {at for at, size in zip(values.values(), near, strict=True) if size > IN_STEP["number"]} | {*time.tells}
    others = []
    for clock in clocks:
        both = clock.known[rows]
        if _correlations(ranks(features[rows[both], clock.feature])[:, None], order[sample][both]) > IN_STEP["date"]:
            tells |= {*clock.tells}
        elif clock is not time:
            others.append(clock)
    return Timeline(time._replace(tells=sorted(tells)), others, periods)


def _clock(encoder: Encoder, features: np.ndarray, at: int) -> Clock:
    feature, known = encoder.features[at], is_filled(encoder, features, at)
    times = np.unique(features[known, at])
    first, last = extent(times, len(times) // 4, 1 if len(times) > 12 else 4)  # not 1970, 2099 or a mistyped year
    known &= (features[:, at] >= first) & (features[:, at] <= last)
    if encoder.columns[feature.column].type != "date":
        return Clock(at, known, np.inf, [at])
    span = float(np.ptp(unscaled(feature, encoder.scaling, np.array([first, last]))))
    parts = ["value", *(part for part, (_, turn) in CYCLES.items() if span < TURNS * turn)]
    own = range(at, column_slices(encoder)[feature.column].stop)
    return Clock(at, known, span / YEAR, [place for place in own if encoder.features[place].part in parts])


def _correlations(columns: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The size of each column's with `order`."""
    if len(order) < 10:  # so few rows are in step by chance
        return np.zeros(columns.shape[1])
    columns, order = columns - columns.mean(axis=0), order - order.mean()
    return np.abs(np.einsum("rc,r->c", columns, order)) / (
        np.linalg.norm(columns, axis=0) * np.linalg.norm(order) + 1e-12
    )
