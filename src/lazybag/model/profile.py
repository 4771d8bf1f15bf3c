"""What each column looked like in training, in a few numbers."""

from typing import NamedTuple

import numpy as np

from lazybag.encoding.encoder import Encoder
from lazybag.encoding.scaling import KNEE, Feature, Scaling

QUANTILES = np.array([0, 0.01, *np.arange(1, 20) / 20, 0.99, 1])


class Profile(NamedTuple):
    """All but the last are float64, with an entry for each of `profiled`."""

    gaps: np.ndarray  # the share of a number's rows. Of a large category's, those without a score.
    quantiles: np.ndarray  # (entries, QUANTILES) of a number, in its own units. Zero for a category.
    shares: np.ndarray  # of all the categories' levels, one category after another
    novelty: np.ndarray  # the share of new rows that can be expected to hold a level, or a number, not seen before
    drift: np.ndarray  # how far a number's median moved over the training period, in its own units
    effect: np.ndarray  # how much the answer depends on it, as a share of the most for any column. Zero if slight.
    background: np.ndarray  # float32 (rows, features): each column's usual features, put together at random


def profiled(encoder: Encoder) -> list[int]:
    """The features that are a column's own values or codes, and not derived from them."""
    return [at for at, feature in enumerate(encoder.features) if feature.part in ("value", "code")]


def column_slices(encoder: Encoder) -> dict[int, slice]:
    """For each used column, its features."""
    edges = np.searchsorted(
        [feature.column for feature in encoder.features], [*encoder.used, len(encoder.columns)]
    ).tolist()
    return dict(zip(encoder.used, map(slice, edges[:-1], edges[1:], strict=True), strict=True))


def level_shares(encoder: Encoder, profile: Profile) -> list[np.ndarray]:
    """`Profile.shares`, by entry. What they lack of one is the share of rare levels."""
    return np.split(profile.shares, np.cumsum(encoder.levels[profiled(encoder)]))[:-1]


def level_score(encoder: Encoder, at: int) -> int | None:
    """For the code of a large category, the feature that is its first score. That is zero for an unknown level."""
    own = at + 1 in encoder.scored and encoder.features[at + 1].column == encoder.features[at].column
    return at + 1 if own else None


def is_filled(encoder: Encoder, features: np.ndarray, at: int) -> np.ndarray:
    """bool (rows,): where the number that gave feature `at` was no gap."""
    for place in range(at, len(encoder.features)):
        if encoder.features[place].column != encoder.features[at].column:
            break
        if encoder.features[place].part == "gap":
            return features[:, place] == 0
    return np.ones(len(features), dtype=bool)


@np.errstate(over="ignore")
def unscaled(feature: Feature, scaling: Scaling, values: np.ndarray) -> np.ndarray:
    """A feature's values in its column's own units, to float32's precision."""
    values = np.asarray(values, dtype=float)
    if feature.is_squashed(scaling):
        values = np.sign(values) * KNEE * np.expm1(np.abs(values) / KNEE)
    values = np.clip(feature.centre + values / (feature.factor or np.inf), -1e300, 1e300)
    return np.where(np.abs(values) < 1e-6 * abs(feature.centre), 0, values)  # what rounding leaves of a zero


def spelt(value: float, kind: str, digits: int = 4) -> str:
    """A value of a column of this type, for people."""
    if kind == "text":
        return f"{value:,.0f} word" + "s" * (round(value) != 1)
    if kind == "date" and abs(value) < 1e12:
        return str(np.datetime64(round(value + 60), "s").astype("datetime64[D]"))  # float32 may fall short of midnight
    return format(float(f"{value:.{digits}g}"), ",.12g" if abs(value) >= 1e4 else "g")  # a year has no comma
