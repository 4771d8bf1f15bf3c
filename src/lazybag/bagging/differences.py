"""Columns that are often equal, such as what was billed and what was paid, and whose difference bears on the label.

A net cannot see that two numbers are exactly equal, or a little apart, once each has been scaled by itself.
"""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

import numpy as np

from lazybag.bagging.scores.gain import LEAST_GAIN, Judge
from lazybag.bagging.scores.linear import Folds
from lazybag.encoding.difference import Difference, subtract
from lazybag.encoding.encoder import Encoder
from lazybag.encoding.scaling import sample_rows
from lazybag.tables.frames import Raw, Table, take
from lazybag.tables.schema import Column
from lazybag.training.rows import Rows

ROWS = 500  # on which pairs are sought
MANY_VALUES, MOST_COLUMNS = 30, 200  # that a column must have in those rows, and of such columns
OFTEN, BY_CHANCE = 0.02, 10  # of the rows, and times as many as are equal in different rows
MOST_TRIED, MOST_KEPT = 100, 16
SURE = 30  # chi-square of three groups: chance passes it once in a million tries


def add_differences(table: Table, encoder: Encoder, data: Rows, barred: Collection[int]) -> tuple[Encoder, np.ndarray]:
    """The encoder with any differences that gain, and their features. No column in `barred` is in one."""
    pairs, columns, sources = _often_equal(table, encoder, data.features, barred), [], []
    if pairs:
        judge = Judge(data.features, data.levels, Folds.of(data))
        values = {at: _values(encoder.columns[at], table.column(at)) for at in {*chain(*pairs)}}
        signs = [np.sign(subtract(values[first][judge.rows], values[second][judge.rows])) for first, second in pairs]
        pairs = [pairs[at] for at in _telling(signs, judge.residuals())]
    for first, second in pairs:
        name, own = f"{table.names[first]} − {table.names[second]}", subtract(values[first], values[second])
        if name not in table.names:
            columns.append(Difference(name, "difference", gaps=int(np.isnan(own).sum()), first=first, second=second))
            sources.append(own)
    if not columns:
        return encoder, data.features[:, :0]
    places = range(len(encoder.columns), len(encoder.columns) + len(columns))
    features = (
        own.fit_features(at, [values], encoder.scaling)
        for at, own, values in zip(places, columns, sources, strict=True)
    )
    added = replace(encoder, columns=(*encoder.columns, *columns), features=tuple(chain(*features)))
    return replace(added, features=encoder.features + added.features), added.from_sources(table.n_rows, sources)


def _values(column: Column, raw: Raw) -> np.ndarray:
    return column.cells(raw).values if (values := column.typed_values(raw)) is None else values


def _often_equal(
    table: Table, encoder: Encoder, features: np.ndarray, barred: Collection[int]
) -> list[tuple[int, int]]:
    rows = np.arange(table.n_rows)[sample_rows(table.n_rows, ROWS)]
    numbers = {
        own.column: at
        for at, own in enumerate(encoder.features)
        if own.part == "value" and encoder.columns[own.column].type == "number" and own.column not in barred
    }
    varied = np.count_nonzero(np.diff(np.sort(features[rows].T[list(numbers.values())])), axis=1) >= MANY_VALUES
    if not 2 <= len(found := np.array(list(numbers))[varied].tolist()) <= MOST_COLUMNS:
        return []
    values = np.array([_values(encoder.columns[at], take(table.column(at), rows)) for at in found], dtype=float)
    values[values == 0] = np.nan  # which columns share for other reasons
    others = np.roll(values, len(rows) // 2, axis=1)
    equal, by_chance = (
        np.array([np.count_nonzero(own == rest, axis=1) for own in values]) for rest in (values, others)
    )
    unequal = np.array([np.count_nonzero((own < values) | (own > values), axis=1) for own in values])
    sizes = np.triu(np.minimum(equal, unequal) * (equal > BY_CHANCE * by_chance))
    first, second = np.nonzero(sizes >= OFTEN * len(rows))
    return [
        (found[first[at]], found[second[at]]) for at in np.argsort(-sizes[first, second], kind="stable")[:MOST_TRIED]
    ]


def _telling(signs: list[np.ndarray], residuals: np.ndarray) -> list[int]:
    """In turn, the pair by whose order (less, equal, more) the residuals differ most, for as long as they do."""
    kept, groups = list[int](), [own == np.array([[-1], [0], [1]]) for own in signs]
    while len(kept) < MOST_KEPT:
        squares = np.square(residuals)
        means = [own @ residuals / (own.sum(axis=1, keepdims=True) + 1) for own in groups]
        falls = np.array([np.sum(own.sum(axis=1) @ np.square(mean)) for own, mean in zip(groups, means, strict=True)])
        best = int(falls.argmax())
        if falls[best] <= max(SURE / len(residuals), LEAST_GAIN) * squares.sum():
            break
        kept.append(best)
        residuals = residuals - groups[best].T @ means[best]
    return list(dict.fromkeys(kept))
