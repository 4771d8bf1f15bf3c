"""The levels of large categories, and pairs of levels, as the design of a linear model."""

from dataclasses import replace
from itertools import combinations
from math import isqrt
from time import monotonic

import numpy as np

from lazybag.bagging.scores.gain import Judge
from lazybag.bagging.scores.linear import Design, Fitted, Folds, cross_fit, sparse
from lazybag.encoding.category import Category
from lazybag.encoding.combinations import MOST_LEVELS, SPAN, Combinations, term_keys
from lazybag.encoding.encoder import MAX_CATEGORIES
from lazybag.encoding.lookup import add_up
from lazybag.tables.frames import Table
from lazybag.tables.infer import Inspector
from lazybag.tables.schema import Column

LARGE = 100  # levels. The nets learn fewer by themselves.
PAIRED, LEAST_PAIRED = 8, 3  # the most columns that are paired, and the fewest levels of one
MOST_PAIRS = 2**23  # in all rows together, at about 80 bytes each. A longer table pairs fewer columns.
# Rows that a level needs to keep its code beside scores. From both, a net can work out what the labels of the level's
# rows in each fold add up to. With every code kept, that put 0.7 points on the out-of-bag accuracy.
CODED = 100
RARER = 0.15  # a rare level or pair may have a larger weight than a common one, by this power of their rows
UNEVEN = 0.5  # the standard deviation of a column's part of a pair

Categories = dict[int, tuple[Category, np.ndarray]]  # by column, with each row's level


class Levels:
    """Some categories with all the levels that their rows share, and terms that are made of them."""

    def __init__(self, found: Categories, terms: list[tuple[int, int]]) -> None:
        used, places = np.unique(terms, return_inverse=True)
        self.terms = places.reshape(-1, 2).astype(np.int64)
        self.columns = {at: found[at][0] for at in used.tolist()}
        self.levels = np.array([found[at][1] for at in self.columns])
        keys = term_keys(self.terms, self.levels)
        term, rows = np.nonzero((self.levels >= 0)[self.terms].all(axis=1))
        keys, tokens = np.unique(keys[term, rows], return_inverse=True)
        design, counts = Design(sparse(rows, tokens, (self.levels.shape[1], len(keys))), keys).shared()
        self.design = design._replace(priors=counts**-RARER)

    def by_column(self, fitted: Fitted, folds: Folds) -> np.ndarray:
        """Each column's share of the cross-fitted scores: (columns, outputs, rows).

        A pair's weight is split in halves only on average. With even halves the nets would do with one column's, and
        the other would seem to be of no importance.
        """
        entries, (n_columns, n_rows) = self.design.units.tocoo(), self.levels.shape
        weights = fitted.weights[entries.col, folds.own[entries.row]].T
        first, second = self.terms[self.design.keys // SPAN**2][entries.col].T * n_rows + entries.row
        part = 0.5 + UNEVEN * np.random.default_rng(0).standard_normal(len(first), dtype=np.float32)
        totals = add_up(first, weights * part, self.levels.size) + add_up(
            second, weights * (1 - part), self.levels.size
        )
        return totals.reshape(-1, n_columns, n_rows).swapaxes(0, 1)

    def combinations(self, fitted: Fitted) -> Combinations:
        return Combinations(self.terms, *fitted.lookup(self.design.keys))


def read_levels(table: Table, columns: dict[int, Column], codes: dict[int, np.ndarray]) -> Categories:
    """The categories, if any is large. `codes` are those that the nets would have."""
    found = {at: own for at, own in columns.items() if isinstance(own, Category) and own.n_categories >= LEAST_PAIRED}
    if not any(column.n_categories > LARGE for column in found.values()):
        return {}
    return {at: _all_levels(table, at, column, codes[at].astype(np.int32)) for at, column in found.items()}


def find_levels(found: Categories, folds: Folds, judge: Judge) -> tuple[Levels, Fitted] | None:
    """The large categories by themselves, or with the pairs of the largest too, whichever gains."""
    large, best = [at for at, (_, levels) in found.items() if levels.max() >= LARGE], None
    if not large:
        return None
    n_paired = min(PAIRED, isqrt(2 * MOST_PAIRS // len(folds.own)))
    largest = sorted(found, key=lambda at: -found[at][1].max())[:n_paired]
    alone = [(at, at) for at in large]
    pairs = [*((at, at) for at in largest if at not in large), *combinations(largest, 2)]
    for terms in [alone, alone + pairs][: 1 + bool(pairs)]:
        if terms is not alone and monotonic() > folds.deadline:
            break
        levels = Levels(found, terms)
        fitted = cross_fit(levels.design, folds)
        if judge.gains(fitted.scores):
            judge.keep(fitted.scores)
            best = levels, fitted
    return best


def _all_levels(table: Table, at: int, column: Category, levels: np.ndarray) -> tuple[Category, np.ndarray]:
    if column.n_categories == MAX_CATEGORIES["robust"]:
        whole, levels = Inspector(table, MOST_LEVELS).read(at, "category")[:2]
        column = replace(column, codes=whole.codes)
    return commonest_first(column, levels)


def commonest_first(column: Category, levels: np.ndarray) -> tuple[Category, np.ndarray]:
    """A column that is to have scores, with its levels numbered anew, and those of its rows."""
    counts = np.bincount(levels + 1, minlength=column.n_categories + 1)[1:]
    ranks = np.append(np.argsort(np.argsort(-counts, kind="stable")), -1).astype(np.int32)
    codes = dict(zip(column.codes, ranks[list(column.codes.values())].tolist(), strict=True))
    n_coded = int(np.clip(np.count_nonzero(counts >= CODED), 1, MAX_CATEGORIES["robust"]))
    return replace(column, codes=codes, n_coded=n_coded, note=""), ranks[levels]
