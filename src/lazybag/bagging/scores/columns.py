"""The columns of a wide sparse table, as the design of a linear model."""

from dataclasses import replace

import numpy as np

from lazybag.bagging.scores.linear import SHARED, Design, Fitted, Folds, cross_fit, sparse
from lazybag.bagging.scores.words import rarity
from lazybag.encoding.sparse import Sparse
from lazybag.tables.frames import Table
from lazybag.tables.packed import PACKED


def learn_columns(table: Table, folds: Folds) -> tuple[Sparse, Design, Fitted]:
    matrix, (n_rows, width) = table.sparse, table.sparse.shape
    indices, sizes = matrix.indices[known := np.isfinite(matrix.data)], np.abs(matrix.data[known])
    counts = np.bincount(indices, minlength=width)
    keys = np.flatnonzero(counts >= SHARED).astype(np.int64)
    units = np.exp(np.bincount(indices, np.log(sizes), width)[keys] / counts[keys])
    column = Sparse(PACKED, "sparse", width=width, first=table.first or 0, keys=keys, units=units)
    rows, places, values = column.values(matrix)
    cells = sparse(rows, places, (n_rows, len(keys)), values)
    # In a bag of words the rare columns have the larger weights. In other tables they need not.
    designs = Design(cells, keys, rarity(counts[keys], n_rows)), Design(cells, keys)
    design, fitted = max(
        ((own, cross_fit(own, folds)) for own in designs), key=lambda both: _explained(both[1].scores, folds)
    )
    lookup = fitted.lookup(keys)
    return replace(column, **lookup._asdict(), units=units[keys.searchsorted(lookup.keys)]), design, fitted


def _explained(scores: np.ndarray, folds: Folds) -> float:
    """Squared correlations with the targets. The nets set the scale, so log loss would mislead."""
    own, targets = (values - np.average(values, 0, folds.weights) for values in (scores, folds.targets))
    products, *sizes = (folds.weights @ values + 1e-9 for values in (own * targets, own**2, targets**2))
    return float(np.sum(products * np.abs(products) / np.prod(sizes, axis=0)))


def row_numbers(table: Table) -> np.ndarray:
    """A number that equal rows share. A gap counts as a value that no cell is likely to have."""
    matrix = table.sparse.copy()
    np.nan_to_num(matrix.data, copy=False, nan=np.pi)
    return np.unique(matrix @ np.random.default_rng(0).random(matrix.shape[1]), return_inverse=True)[1]
