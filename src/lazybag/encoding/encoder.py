"""From a table to its features: float32, (rows, features), C order."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from lazybag.encoding.scaling import Feature, Scaler, Scaling, Values, infinity_error
from lazybag.tables.dates import CYCLES, cycle
from lazybag.tables.frames import Table, as_table
from lazybag.tables.infer import Inspector, chosen_types, find_name, reason_to_ignore
from lazybag.tables.schema import Column, common_style
from lazybag.utils.checks import listed
from lazybag.utils.threads import blocks, each

MAX_CATEGORIES = {"robust": 1000, "range": 100}  # the on-line trainer stores a term for each
SAMPLE = 20_000  # rows from which quantiles are taken


@dataclass(frozen=True)
class Encoder:
    columns: tuple[Column, ...]
    features: tuple[Feature, ...]
    scaling: Scaling
    named: bool

    @cached_property
    def used(self) -> list[int]:
        return sorted({feature.column for feature in self.features})

    @cached_property
    def levels(self) -> np.ndarray:
        return np.array([feature.levels for feature in self.features], dtype=np.int32)

    @cached_property
    def scaler(self) -> Scaler:
        return Scaler(self.features, self.scaling, [self._names[at] for at in self.used])

    def transform(self, X: Any) -> np.ndarray:
        return self._all_features(*self.read(X))

    def read(self, X: Any) -> tuple[int, Values]:
        """The number of rows, and their values for the `scaler`."""
        table = as_table(X, declared_types=False)
        positions = self.locate(table)
        if table.matrix is not None and self._all_numbers:
            return table.n_rows, partial(_from_matrix, table.matrix, positions)
        raws = map(table.column, positions.tolist())
        pairs = [(self.columns[at], raw) for at, raw in zip(self.used, raws, strict=True)]

        def usual(column: Column) -> str:
            """The style of training, unless columns that shared it show that this table has the other."""
            alike = (
                raw
                for other, raw in pairs
                if other.type == column.type and other.style in ("", column.style or other.style)
            )
            return common_style(column.type, alike) or column.style or table.number_style * (column.type == "number")

        return table.n_rows, partial(_from_columns, [column.read(raw, usual) for column, raw in pairs])

    def locate(self, table: Table) -> np.ndarray:
        """Where each used column is in `table`: by name if both sides have names, else by position."""
        if table.names == self._names:
            return self._positions
        if table.named and (self.named or set(self._names) <= set(table.names)):
            check_unique(table.names)
            exact = {name: at for at, name in enumerate(table.names)}
            wanted = [self._names[at] for at in self.used]
            spare = [name if name not in self._names else "\0" for name in table.names]
            found = {name: exact[name] if name in exact else find_name(name, spare) for name in wanted}
            if missing := [name for name, at in found.items() if at is None]:
                raise ValueError(f"The table lacks the column {listed(missing)}, which the model was trained on.")
            return np.array(list(found.values()), dtype=int)
        if len(table.names) != len(self.columns):
            raise ValueError(
                f"X has {len(table.names)} features, but lazybag is expecting {len(self.columns)} features "
                "as input. Give the same columns as in training."
            )
        return self._positions

    def _all_features(self, n_rows: int, values_of: Values, n_threads: int = 1) -> np.ndarray:
        features = np.empty((n_rows, len(self.features)), dtype=np.float32)

        def fill(rows: slice) -> None:
            features[rows] = self.scaler.scale(values_of, rows)

        each(fill, blocks(n_rows, self.scaler.block), n_threads)
        return features

    @cached_property
    def _names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def _positions(self) -> np.ndarray:
        return np.array(self.used, dtype=int)

    @cached_property
    def _all_numbers(self) -> bool:
        return all(self.columns[at].type == "number" for at in self.used)


def _from_matrix(matrix: np.ndarray, positions: np.ndarray, sources: np.ndarray, rows: slice) -> np.ndarray:
    part, wanted = matrix[rows], positions[sources]
    # Walking down many rows is faster, unless they lie at steps that make them evict each other from the caches.
    by_rows = (len(part) < 256 or part.strides[0] % 512 == 0) and part.flags.c_contiguous
    values = part.take(wanted, axis=1).T if by_rows else part.T[wanted]
    return values.astype(float, order="C", copy=False)


def _from_columns(columns: list[np.ndarray], sources: np.ndarray, rows: slice) -> np.ndarray:
    return np.array([columns[at][rows] for at in sources.tolist()], dtype=float)


def check_unique(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"More than one column is named {listed(repeated)}. Give each its own name.")


def sample_rows(n_rows: int, most: int = SAMPLE) -> np.ndarray | slice:
    """A fixed random sample: every k-th row would be fooled by a table that repeats in blocks."""
    return slice(None) if n_rows <= most else np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))


def fit_encoder(
    table: Table, scaling: Scaling, column_types: Mapping[str | int, str] | None = None, n_threads: int = 1
) -> tuple[Encoder, np.ndarray]:
    """The encoder of a training table, and the table's features."""
    check_unique(table.names)
    chosen = chosen_types(table, column_types)
    inspector, sample = Inspector(table, MAX_CATEGORIES[scaling]), sample_rows(table.n_rows)

    def study(at: int) -> tuple[Column, list[Feature], np.ndarray | None]:
        column, values = inspector.read(at, chosen.get(at))
        if values.dtype.kind == "f" and np.isinf(values).any():
            raise infinity_error(column.name)
        if column.type == "ignored":
            return column, [], None
        reason = "" if at in chosen else reason_to_ignore(column, values, keep_constants=scaling == "range")
        if not reason and (features := _features(at, column, values, sample, scaling)):
            return column, features, values
        return Column(column.name, "ignored", gaps=column.gaps, note=reason or "has no usable value"), [], None

    n_threads = n_threads if table.n_rows > SAMPLE else 1
    columns, features, values = zip(*each(study, range(len(table.names)), n_threads), strict=True)
    encoder = Encoder(columns, tuple(chain(*features)), scaling, table.named)
    used = [own for own in values if own is not None]
    return encoder, encoder._all_features(table.n_rows, partial(_from_columns, used), n_threads)


def _features(
    at: int, column: Column, values: np.ndarray, sample: np.ndarray | slice, scaling: Scaling
) -> list[Feature]:
    if column.type == "category":
        return [Feature(at, "code", column.n_categories)] if column.n_categories else []
    if column.gaps == len(values):
        return []
    if column.gaps:
        values = values[~np.isnan(values)]
        sample = sample_rows(len(values))
    features = [_number_feature(at, "value", values, sample, scaling)]
    for part, (_, period) in CYCLES.items() if column.type == "date" else ():
        position = cycle(part, values)
        if np.ptp(values) > period and np.ptp(position) > 0:
            weekday = Feature(at, part, 7, fill=-1.0)
            features.append(weekday if part == "weekday" else _number_feature(at, part, position, sample, scaling))
    return [*features, Feature(at, "gap")] if column.gaps else features


def _number_feature(at: int, part: str, values: np.ndarray, sample: np.ndarray | slice, scaling: Scaling) -> Feature:
    ordered = np.sort(values[sample]).astype(float)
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
