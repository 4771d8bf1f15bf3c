"""From the values of columns to features, a few features at a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, Literal, NamedTuple

import numpy as np

from lazybag.utils.threads import blocks

Scaling = Literal["robust", "range"]
Values = Callable[[np.ndarray, slice], np.ndarray]  # of some sources and rows: float64 (sources, rows)
SAMPLE = 20_000  # rows from which quantiles are taken
TOGETHER = 2**15  # values worked on at once, so that NumPy's temporaries stay in cache. A kernel takes twice as many.
FAR = 1e6  # scaled values are held within this, so that float32 never overflows
KNEE = 2.0  # robust scaling is linear for about this many quartile ranges, then logarithmic


def is_enriched(scaling: Scaling) -> bool:
    """Whether a table scaled so gets words, scores and differences too. The papers' nets take its columns alone."""
    return scaling == "robust"


class Feature(NamedTuple):
    """One entry of an encoded row: ``(value - centre) * factor``, or `fill` for a gap."""

    column: int
    part: str  # "value", "gap", "code", or a date's cycle
    levels: int = 0  # the number of categories, or 0 for a number
    centre: float = 0.0
    factor: float = 1.0
    fill: float = 0.0

    def is_squashed(self, scaling: Scaling) -> bool:
        return scaling == "robust" and not self.levels and self.part != "gap"


class Part(NamedTuple):
    """How a feature comes from its column."""

    levels: int = 0
    source: int = 0  # among the column's own
    derive: Callable[[np.ndarray], np.ndarray] | None = None  # from that source's values, each by itself
    scaled: bool = True


def sample_rows(n_rows: int, most: int = SAMPLE) -> np.ndarray | slice:
    """A fixed random sample: every k-th row would be fooled by a table that repeats in blocks."""
    return slice(None) if n_rows <= most else _sample(n_rows, most).copy()


@lru_cache(4)
def _sample(n_rows: int, size: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


def scaled_feature(at: int, part: str, values: np.ndarray, scaling: Scaling) -> Feature:
    """Fit the scaling of values that have no gaps."""
    ordered = np.sort(values[sample_rows(len(values))]).astype(float)
    lower, median, upper = (float(ordered[(len(ordered) - 1) * quarter // 4]) for quarter in (1, 2, 3))
    if scaling == "range":
        low, high = float(values.min()), float(values.max())
        factor = _inverse(high / 2 - low / 2) / 2
        return Feature(at, part, 0, low, factor, (median / 2 - low / 2) * factor * 2)
    half_spread = upper / 2 - lower / 2
    if not half_spread:  # a spike, such as mostly zeros: measure the values that are off it
        distances = np.abs(values[values != median].astype(float) / 2 - median / 2)
        half_spread = float(np.median(distances)) if len(distances) else 0.0
    return Feature(at, part, 0, median, _inverse(half_spread) / 2)


def _inverse(spread: float) -> float:
    return 1 / spread if spread > 1e-307 else 0.0


def constants(features: Sequence[Feature]) -> np.ndarray:
    """(3, features): the centres, factors and fills."""
    return np.array([(feature.centre, feature.factor, feature.fill) for feature in features]).T


class Group(NamedTuple):
    """Features that take the same steps."""

    part: Part
    squashed: bool
    places: np.ndarray  # among the features
    sources: np.ndarray
    constants: np.ndarray  # (features, 3)


class Scaler:
    """For each feature it takes its part, its source and its column's name."""

    def __init__(
        self, features: Sequence[Feature], scaling: Scaling, parts: list[Part], sources: np.ndarray, names: list[str]
    ) -> None:
        self._names = names
        self.block = min(max(2**22 // max(len(features), 1), 256), 5_000)  # NumPy broadcasts faster past 4,096 rows
        alike = defaultdict(list)
        for at, (feature, part) in enumerate(zip(features, parts, strict=True)):
            alike[part._replace(levels=0, source=0), feature.is_squashed(scaling)].append(at)
        self._groups = []
        for (part, squashed), places in alike.items():
            own = constants([features[at] for at in places]).T.copy()
            self._groups.append(Group(part, squashed, np.array(places, np.int64), sources[places], own))

    def scale(self, values_of: Values, rows: slice, compiled: bool = False) -> np.ndarray:
        """The features of a `block` of rows or fewer: float32 (rows, features), in Fortran order."""
        n_rows, write = rows.stop - rows.start, _kernel() if compiled else scale_values
        features, step = (
            np.empty((len(self._names), n_rows), dtype=np.float32),
            max(TOGETHER * (1 + compiled) // n_rows, 1),
        )
        for whole in self._groups:
            for part, squashed, places, sources, own in [whole] if len(whole.places) <= step else _split(whole, step):
                values = values_of(sources, rows)
                derived = part.derive(values) if part.derive else values
                if not part.scaled:
                    features[places] = derived
                elif write(np.ascontiguousarray(derived, float), own, squashed, places, features):
                    raise infinity_error(self._names[places[np.isinf(derived).any(axis=1).argmax()]])
        return features.T


@np.errstate(over="ignore", invalid="ignore")
def scale_values(
    values: np.ndarray, constants: np.ndarray, squashed: bool, places: np.ndarray, features: np.ndarray
) -> bool:
    """Write `features[places]`, and tell whether any value was infinite."""
    centre, factor, fill = constants.T[:, :, None]
    scaled = (values - centre) * factor
    sizes = np.minimum(np.abs(scaled), FAR)
    if squashed:  # outliers keep their order but not their pull
        sizes = KNEE * np.log1p(sizes / KNEE)
    features[places] = np.where(np.isnan(scaled), fill, np.copysign(sizes, scaled))
    return bool(np.isinf(values).any())


@cache
def _kernel() -> Any:
    return import_module("lazybag.kernels.scale_values").scale_values


def _split(group: Group, step: int) -> list[Group]:
    part, squashed, *arrays = group
    return [Group(part, squashed, *(array[run] for array in arrays)) for run in blocks(len(group.places), step)]


def infinity_error(name: str) -> ValueError:
    return ValueError(f"Column {name!r} holds infinity. Replace it with a finite number or a gap.")
