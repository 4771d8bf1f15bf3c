"""From the values of columns to features, a few features at a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from lazybag.tables.dates import cycle
from lazybag.utils.threads import blocks

Scaling = Literal["robust", "range"]
Values = Callable[[np.ndarray, slice], np.ndarray]  # of some used columns and rows: float64 (columns, rows)
TOGETHER = 2**15  # values scaled at once, so that the temporaries stay in cache
FAR = 1e6  # scaled values are held within this, so that float32 never overflows
KNEE = 2.0  # robust scaling is linear for about this many quartile ranges, then logarithmic
SIGN = np.array(2**63, dtype=np.uint64)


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


def constants(features: Sequence[Feature]) -> np.ndarray:
    """(3, features): the centres, factors and fills."""
    return np.array([(feature.centre, feature.factor, feature.fill) for feature in features]).T


class Group(NamedTuple):
    """Features that take the same steps."""

    part: str
    squashed: bool
    places: np.ndarray  # among the features
    sources: np.ndarray  # among the used columns
    centre: np.ndarray  # (features, 1), like the next two
    factor: np.ndarray  # over the knee, if squashed
    fill: np.ndarray


class Scaler:
    """`names` are those of the used columns."""

    def __init__(self, features: Sequence[Feature], scaling: Scaling, names: list[str]) -> None:
        self._n_features, self._names = len(features), names
        self.block = min(max(2**22 // max(len(features), 1), 256), 5_000)  # NumPy broadcasts faster past 4,096 rows
        # Freeing this makes glibc keep memory between blocks, and not fault it in anew: three times faster.
        np.empty(3 * 2**20)
        alike = defaultdict(list)
        for at, feature in enumerate(features):
            alike[feature.part, feature.is_squashed(scaling)].append(at)
        sources = np.unique([feature.column for feature in features], return_inverse=True)[1]
        self._groups = []
        for (part, squashed), places in alike.items():
            centre, factor, fill = constants([features[at] for at in places])[:, :, None]
            factor = factor / KNEE if squashed else factor
            self._groups.append(Group(part, squashed, np.array(places), sources[places], centre, factor, fill))

    @np.errstate(over="ignore", invalid="ignore")
    def scale(self, values_of: Values, rows: slice) -> np.ndarray:
        """The features of a `block` of rows or fewer: float32 (rows, features), in Fortran order."""
        n_rows = rows.stop - rows.start
        features, step = np.empty((self._n_features, n_rows), dtype=np.float32), TOGETHER // n_rows + 1
        for whole in self._groups:
            for group in [whole] if len(whole.places) <= step else _split(whole, step):
                features[group.places] = self._scaled(group, values_of(group.sources, rows))
        return features.T

    def _scaled(self, group: Group, values: np.ndarray) -> np.ndarray:
        if group.part == "gap":
            return np.isnan(values)
        if group.part == "code":
            return values
        scaled = (values if group.part == "value" else cycle(group.part, values)) - group.centre
        scaled *= group.factor
        sizes, limit = np.abs(scaled), FAR / KNEE if group.squashed else FAR
        clean = np.maximum.reduce(sizes, axis=None) <= limit
        if not clean:
            if np.isinf(values).any():
                raise infinity_error(self._names[group.sources[np.isinf(values).any(axis=1).argmax()]])
            sizes.clip(0, limit, out=sizes)
        if group.squashed:  # outliers keep their order but not their pull
            np.log1p(sizes, out=sizes)
            sizes *= KNEE
        bits = scaled.view(np.uint64)  # NumPy's copysign takes twice as long
        bits &= SIGN
        bits |= sizes.view(np.uint64)
        if not clean:
            np.copyto(scaled, group.fill, where=np.isnan(scaled))
        return scaled


def _split(group: Group, step: int) -> list[Group]:
    part, squashed, *arrays = group
    return [Group(part, squashed, *(array[run] for array in arrays)) for run in blocks(len(group.places), step)]


def infinity_error(name: str) -> ValueError:
    return ValueError(f"Column {name!r} holds infinity. Replace it with a finite number or a gap.")
