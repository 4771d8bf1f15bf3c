"""Whether new rows still look like those of training. Nothing here changes an answer."""

from bisect import bisect
from importlib import import_module
from typing import NamedTuple

import numpy as np

from lazybag.encoding.scaling import Values
from lazybag.model.bag import Model
from lazybag.model.profile import QUANTILES, Profile, level_score, level_shares, profiled, spelt
from lazybag.utils.checks import warn

LEAST_ROWS = 32  # fewer say too little of a column
GLANCE = 32  # one row in so many is looked at first, and nearly always that is all
MOST_ROWS = 4_096  # of a batch
MOST_WATCHED = 16  # columns
STEPS = (1, 3, 5, 7, 11, 13, 17, 23, 31, 61, 127, 251, 509, 1021, 4093)
SURE = 3.0  # standard errors
DRIFTS = 3  # times its movement within training, by which a number may move on


class Sign(NamedTuple):
    """A sign of a broken column: too many of its cells are inside a band, or too many are not."""

    feature: int
    low: float
    high: float
    inside: bool
    usual: float  # the share of such cells in training
    slack: float  # how much of the other cells must join them
    words: str


def _signs(model: Model, profile: Profile, entry: int, at: int, shares: np.ndarray) -> list[Sign]:
    """The plainest comes first."""
    feature, gaps, novelty = model.encoder.features[at], profile.gaps[entry], profile.novelty[entry]
    column = model.encoder.columns[feature.column]
    if feature.levels:
        unknown, blank = "are empty or have a spelling that training lacked", column.codes.get("", -1)
        signs = [Sign(at, blank, blank, True, shares[blank], 0.3, "are empty")] if 0 <= blank < feature.levels else []
        if (score := level_score(model.encoder, at)) is not None:  # most of its known levels have no code
            return [*signs, Sign(score, 0, 0, True, gaps, 0.9, unknown)]
        return [*signs, Sign(at, 0, np.inf, False, novelty, min(0.08 + novelty, 0.2), unknown)]
    signs = [Sign(at, -np.inf, np.inf, False, gaps, 0.3, "are empty")]
    quantiles = profile.quantiles[entry]
    if column.type == "text":
        short = round(quantiles[3]) // 3
        return signs + [
            Sign(
                at,
                1,
                short,
                True,
                float(np.mean(quantiles[2:-2] <= short)),
                0.5,
                f"have at most {spelt(short, 'text')}",
            )
        ] * (short > 0)
    if column.type == "date" or model.later is not None and at == model.later.periods[0].feature:  # time goes on
        earliest = quantiles[0] - np.ptp(quantiles[1:-1]) / 2
        return [
            *signs,
            Sign(at, -np.inf, earliest, True, 0, 0.25, f"are long before {spelt(quantiles[1], column.type)}"),
        ]
    (least, low, *_, high, most), usual = quantiles, gaps + (1 - gaps) * min(novelty, 1)
    room = DRIFTS * profile.drift[entry] + 1e-5 * (most - least) + 1e-12 * abs(most)
    digits = 3 + int(np.log10(1 + abs(high) / (high - low or np.inf)))
    ends = f"{spelt(low, 'number', digits)} to {spelt(high, 'number', digits)}"
    words, far = (
        f"are {'empty or ' * bool(gaps)}outside its usual range, {ends}",
        room + (most - least) * 1.5,
    )
    signs.append(Sign(at, low - room, high + room, False, min(usual + 0.02, 1), 0.25, words))
    if not gaps:  # a column that is mostly zero shows a new unit only in its few other cells
        signs.append(Sign(at, least - far, most + far, False, usual, 0.04, words))
    small = np.abs(np.interp([0.1, 0.9], QUANTILES, quantiles)).max() / 10
    share = np.mean(np.abs(quantiles[2:-2]) <= small)
    if share < 0.8 and len(set(quantiles)) > 4 and not profile.drift[entry] > 5 * small:
        signs.append(Sign(at, -small, small, True, share * (1 - gaps), 0.85, f"are within {small:.3g} of zero"))
    return signs


def spread(n_rows: int, least: int) -> slice:
    """So many rows or somewhat more, at a prime step, which rows that repeat in a pattern seldom fool."""
    return slice(0, n_rows, STEPS[bisect(STEPS, max(n_rows // least, 1)) - 1])


class Watch:
    """Looks for a column that matters and has gone blank, changed its unit or changed its spellings."""

    def __init__(self, model: Model, compiled: bool = False) -> None:
        encoder, profile, places = model.encoder, model.profile, profiled(model.encoder)
        self._signs: list[Sign] = []
        if profile is not None:
            shares, order = level_shares(encoder, profile), np.argsort(-profile.effect, kind="stable")
            for entry in order[: min(MOST_WATCHED, np.count_nonzero(profile.effect))].tolist():
                self._signs += _signs(model, profile, entry, places[entry], shares[entry])
        features = [sign.feature for sign in self._signs]
        self._names = [encoder.columns[encoder.features[at].column].name for at in features]
        self._sources, self._which = np.unique(encoder.sources[features], return_inverse=True)
        low, high, inside, usual, slack = np.array([sign[1:6] for sign in self._signs], dtype=float).reshape(-1, 5).T
        self._low, self._high, self._outside = low[:, None], high[:, None], inside[:, None] == 0
        self._limit = np.minimum(usual + slack * np.maximum(1 - usual, 1 / 3), 1)
        suspicious = np.minimum((usual + self._limit) / 2 + np.sqrt(usual * (1 - usual) / LEAST_ROWS), self._limit)
        self._bands = np.column_stack([low, high, 1 - inside, suspicious])
        self._glance = compiled and import_module("lazybag.kernels.predict_glance").is_suspicious

    def count(self, values_of: Values, n_rows: int) -> np.ndarray:
        """About how many of these rows show each sign. The counts of several batches add up."""
        if not self._signs:
            return np.empty(0)
        values = values_of(self._sources, spread(n_rows, MOST_ROWS))[self._which]
        return (((values >= self._low) & (values <= self._high)) ^ self._outside).mean(axis=1) * n_rows

    def findings(self, counts: np.ndarray, n_rows: int) -> dict[str, str]:
        """What is wrong with each broken column."""
        shares, limit, found = counts / n_rows, self._limit, {}
        broken = shares > limit + SURE * np.sqrt(limit * (1 - limit) / n_rows)
        for at in np.flatnonzero(broken)[::-1] if n_rows >= LEAST_ROWS else ():
            sign = self._signs[at]
            found[self._names[at]] = (
                f"{shares[at]:.0%} of its cells {sign.words}, where about {sign.usual:.0%} should be"
            )
        return dict(reversed(found.items()))

    def warn(self, counts: np.ndarray, n_rows: int) -> None:
        for name, finding in self.findings(counts, n_rows).items():
            warn(
                f"Column {name!r} no longer looks as it did in training: {finding}. The answers depend on it. "
                "Check how these rows were made, or train again."
            )

    def check(self, values_of: Values, n_rows: int) -> None:
        """Warn of one batch."""
        if n_rows >= LEAST_ROWS and self._signs:
            few = spread(n_rows, min(max(n_rows // GLANCE, LEAST_ROWS), MOST_ROWS))
            if not self._glance or self._glance(values_of(self._sources, few), self._which, self._bands):
                self.warn(self.count(values_of, n_rows), n_rows)
