"""From a table to its features: float32, (rows, features), C order."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, chain
from typing import Any

import numpy as np

from lazybag.encoding.category import Category
from lazybag.encoding.column import ColumnEncoder
from lazybag.encoding.column_types import TYPES, chosen_types
from lazybag.encoding.combinations import Combinations
from lazybag.encoding.difference import Difference, with_differences
from lazybag.encoding.lookup import SCORE
from lazybag.encoding.number import Number
from lazybag.encoding.scaling import SAMPLE, Feature, Part, Scaler, Scaling, Values, infinity_error, is_enriched
from lazybag.encoding.sparse import Sparse
from lazybag.tables.frames import Table, as_table
from lazybag.tables.infer import IDENTIFIES, Inspector, find_name
from lazybag.tables.new_rows import Reader
from lazybag.tables.notations import NUMBER
from lazybag.tables.packed import pack, sparse_cells
from lazybag.utils.checks import listed, some, warn
from lazybag.utils.threads import blocks, each

MAX_CATEGORIES = {"robust": 1000, "range": 100}  # the on-line trainer stores a term for each


@dataclass(frozen=True)
class Encoder:
    columns: tuple[ColumnEncoder, ...]
    features: tuple[Feature, ...]
    scaling: Scaling
    named: bool
    separator: str | None = None  # of the file of training: empty if there was none, None if that is not known
    combinations: Combinations | None = None

    @cached_property
    def combined(self) -> dict[int, Category]:
        """The columns that `combinations` scores."""
        return {at: own for at, own in enumerate(self.columns) if isinstance(own, Category) and own.n_scores}

    @cached_property
    def differences(self) -> dict[int, Difference]:
        return {at: own for at, own in enumerate(self.columns) if isinstance(own, Difference)}

    @cached_property
    def own_columns(self) -> tuple[ColumnEncoder, ...]:
        """Those of the table, without the differences."""
        return self.columns[: len(self.columns) - len(self.differences)]

    @cached_property
    def needed(self) -> list[int]:
        """The used columns that are read from a table."""
        return [at for at in self.used if at not in self.differences]

    @cached_property
    def sparse(self) -> Sparse | None:
        """If the table of training was packed."""
        return next((own for own in self.columns[-1:] if isinstance(own, Sparse)), None)

    @property
    def input_names(self) -> list[str]:
        """Those of the table as the user gives it."""
        return self._names if self.sparse is None else self.sparse.names

    @cached_property
    def scored(self) -> list[int]:
        """The features that were learnt from the labels, and so flatter the rows of training."""
        return [at for at, feature in enumerate(self.features) if feature.part.startswith(SCORE)]

    @cached_property
    def used(self) -> list[int]:
        return sorted({feature.column for feature in self.features})

    @cached_property
    def levels(self) -> np.ndarray:
        return np.array([feature.levels for feature in self.features], dtype=np.int32)

    @cached_property
    def sources(self) -> np.ndarray:
        """For each feature, the index by which the `values_of` from `read` gives its values."""
        counts = [1 + max(part.source for part in self.columns[at].parts.values()) for at in self.used]
        first = dict(zip(self.used, accumulate(counts, initial=0), strict=False))
        pairs = zip(self.features, self._parts, strict=True)
        return np.array([first[feature.column] + part.source for feature, part in pairs], dtype=int)

    @cached_property
    def scaler(self) -> Scaler:
        names = [self.columns[feature.column].name for feature in self.features]
        return Scaler(self.features, self.scaling, self._parts, self.sources, names)

    def transform(self, X: Any) -> np.ndarray:
        return self.all_features(*self.read(X))

    def read(self, X: Any) -> tuple[int, Values]:
        """The number of rows, and their values for the `scaler`."""
        table = self.view(as_table(X, declared_types=False))
        values_of = self._own_values(table)
        return table.n_rows, partial(with_differences, values_of, self._operands) if self.differences else values_of

    def _own_values(self, table: Table) -> Values:
        positions = self.locate(table)
        if table.matrix is not None and self._all_numbers:
            return partial(_from_matrix, table.matrix, positions)
        reader, raws = Reader(table), map(table.column, positions.tolist())
        sources = {at: self.columns[at].sources(raw, reader) for at, raw in zip(self.needed, raws, strict=True)}
        reader.check_locale(self.separator)
        if self.combinations is not None:
            shares = self.combinations.scores(np.array([sources[at][1] for at in self.combined]))
            for at, own in zip(self.combined, shares, strict=True):
                sources[at][1 : 1 + len(own)] = own
        return partial(_from_columns, list(chain(*sources.values())))

    def view(self, table: Table) -> Table:
        """The table, packed as that of training was."""
        if self.sparse is None or table.first is not None:
            return table
        matrix, names = table.sparse, self.sparse.names
        if matrix is None or (table.names is not names and table.names != names):
            positions = _locate(table, names, np.arange(len(names)), False)
            matrix = sparse_cells(table, positions)
        alone = np.array([int(name[1:]) for name in self._names[:-1]], dtype=int) - self.sparse.first
        return pack(table, matrix, alone, self.sparse.first)

    def locate(self, table: Table) -> np.ndarray:
        """Where each `needed` column is in `table`: by name if both sides have names, else by position."""
        if table.names == self._names:
            return self._positions
        return _locate(table, self._names, self._positions, self.named)

    def from_sources(self, n_rows: int, sources: list[np.ndarray], n_threads: int = 1) -> np.ndarray:
        return self.all_features(n_rows, partial(_from_columns, sources), n_threads)

    def all_features(self, n_rows: int, values_of: Values, n_threads: int = 1) -> np.ndarray:
        features = np.empty((n_rows, len(self.features)), dtype=np.float32)

        def fill(rows: slice) -> None:
            features[rows] = self.scaler.scale(values_of, rows, compiled=n_rows > SAMPLE)

        each(fill, blocks(n_rows, self.scaler.block), n_threads)
        return features

    @cached_property
    def _operands(self) -> np.ndarray:
        values = {own.column: self.sources[at] for at, own in enumerate(self.features) if own.part == "value"}
        operands = np.array([np.arange(self.sources.max() + 1), np.full(self.sources.max() + 1, -1)])
        for at, own in self.differences.items():
            operands[:, values[at]] = values[own.first], values[own.second]
        return operands

    @cached_property
    def _parts(self) -> list[Part]:
        return [self.columns[feature.column].parts[feature.part] for feature in self.features]

    @cached_property
    def _names(self) -> list[str]:
        return [column.name for column in self.own_columns]

    @cached_property
    def _positions(self) -> np.ndarray:
        return np.array(self.needed, dtype=int)

    @cached_property
    def _all_numbers(self) -> bool:
        return all(
            isinstance(own, Number) and own.notation is NUMBER and not own.codes
            for own in map(self.columns.__getitem__, self.used)
        )


def _locate(table: Table, names: list[str], used: np.ndarray, named: bool) -> np.ndarray:
    if table.named and (named or set(names) <= set(table.names)):
        check_unique(table.names)
        exact = {name: at for at, name in enumerate(table.names)}
        wanted = [names[at] for at in used.tolist()]
        known = set(names)
        spare = [name if name not in known else "\0" for name in table.names]
        found = {name: exact[name] if name in exact else find_name(name, spare) for name in wanted}
        if missing := [name for name, at in found.items() if at is None]:
            plural = "s" * (len(missing) > 1)
            raise ValueError(f"The table lacks the column{plural} {listed(missing)}, which the model was trained on.")
        return np.array(list(found.values()), dtype=int)
    if len(table.names) != len(names):
        raise ValueError(
            f"X has {len(table.names)} features, but lazybag is expecting {len(names)} features "
            "as input. Give the same columns as in training."
        )
    return used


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


def fit_encoder(
    table: Table,
    scaling: Scaling,
    column_types: Mapping[str | int, str] | None = None,
    n_threads: int = 1,
    keep: Collection[int] = (),
) -> tuple[Encoder, np.ndarray]:
    """The encoder of a training table, and the table's features. No column in `keep` is taken for an identifier."""
    check_unique(table.names)
    chosen = chosen_types(table.names, column_types)
    if not is_enriched(scaling) and "text" in chosen.values():
        raise ValueError(
            "Only the default recipe reads text. Use it, or give the column the type 'category' or 'ignored'."
        )
    inspector = Inspector(table, MAX_CATEGORIES[scaling])

    def study(at: int) -> tuple[ColumnEncoder, list[Feature], list[np.ndarray]]:
        kind = chosen[at].partition("-")[0] if at in chosen else inspector.type_of(at)
        column, sources = TYPES[kind].fit(inspector, at, chosen.get(at, kind))
        if any(values.dtype.kind == "f" and np.isinf(values).any() for values in sources):
            raise infinity_error(column.name)
        if kind == "ignored":
            return column, [], []
        reason = "" if at in chosen else _reason_to_ignore(column, sources, scaling, at in keep)
        if not reason and (features := column.fit_features(at, sources, scaling)):
            return column, features, sources
        if at in chosen:
            raise ValueError(
                f"Column {column.name!r} cannot have the type {chosen[at]!r}: no value in it occurs twice, "
                "so nothing could be learnt. Give it the type 'ignored'."
            )
        return ColumnEncoder(column.name, "ignored", gaps=column.gaps, note=reason or "has no usable value"), [], []

    n_threads = n_threads if table.n_rows > SAMPLE else 1
    columns, features, sources = zip(*each(study, range(len(table.names)), n_threads), strict=True)
    encoder = Encoder(columns, tuple(chain(*features)), scaling, table.named, table.separator)
    return encoder, encoder.from_sources(table.n_rows, list(chain(*sources)), n_threads)


class ColumnNote(UserWarning):
    """What the command line prints beside a column's name."""


def warn_of_columns(encoder: Encoder) -> None:
    noted = [column for column in encoder.columns if column.note not in ("", IDENTIFIES, "as asked")]
    for column in [column for column in noted if column.type not in ("category", "ignored")][:40]:
        warn(f"Column {column.name!r}: {column.note}.", ColumnNote)
    for kind, heading in (("category", "Categories"), ("ignored", "Ignored")):
        if notes := [f"{column.name!r} ({column.note})" for column in noted if column.type == kind]:
            warn(f"{heading}: {some(notes, 40)}.", ColumnNote)
    if keys := [column.name for column in encoder.columns if column.note == IDENTIFIES and column.type == "ignored"]:
        words = ", and no words in it were found to help" * is_enriched(encoder.scaling)
        example = ", such as 'text'," * is_enriched(encoder.scaling)
        warn(f"Ignored {listed(keys)}: such a column {IDENTIFIES}{words}. Give it a type{example} to use it.")
    if not encoder.features:
        warn("No column is of any use, so the model can only give one answer to all.")


def _reason_to_ignore(column: ColumnEncoder, sources: list[np.ndarray], scaling: Scaling, keep: bool) -> str:
    if not keep and column.is_identifier(sources):
        return IDENTIFIES
    if column.gaps == len(sources[0]):
        return "empty"
    return "has only one value" if column.is_constant(sources, scaling) else ""
