"""Finding rows that are copies of one another, so that they cannot vouch for each other out of bag.

Rows that agree, in all columns or all but a few, are copies if chance would not have them agree, and if their
labels agree far more than those of the next likest rows. Other repeats are natural. Those must meet across
folds, or a bag could never be seen to have learnt them.
"""

from typing import NamedTuple

import numpy as np

from lazybag.bagging.copies.likeness import Likeness, hash_table
from lazybag.bagging.copies.near import cliffs, gather, guess_differences

PASSES = 4  # copies may differ in several ways, and each pass finds one
UNLIKELY = 0.25  # of the sets of repeats, the share that must be beyond chance. In a look-up table a few are.
# Joined tables repeat their rows about evenly. Nature repeats a few rows very often, so uneven sets must show more.
DISAGREE_EVEN, DISAGREE_UNEVEN = 0.7, 0.45  # the most that copies' labels differ, as a ratio to the next likest rows'
CLEAR = 1.5  # nats by which near copies stand above those rows, over the square of the share of rows that have one
NEXT = 8  # how many rows are the next likest


class Sets(NamedTuple):
    """Rows, sorted into sets that agree."""

    first: np.ndarray  # (sets,): the first row of each
    of_row: np.ndarray
    sizes: np.ndarray

    @classmethod
    def by(cls, keys: np.ndarray) -> Sets:
        ordered = np.sort(keys)
        if (ordered[1:] != ordered[:-1]).all():  # the usual case, ten times sooner
            return cls(np.arange(len(keys)), np.arange(len(keys)), np.ones(len(keys), int))
        return cls(*np.unique(keys, return_index=True, return_inverse=True, return_counts=True)[1:])

    def likeness(self, cells: np.ndarray) -> Likeness:
        return Likeness(cells if np.array_equal(self.first, np.arange(cells.shape[1])) else cells.take(self.first, 1))

    def disagreement(self, labels: np.ndarray) -> np.ndarray:
        """In each set, the share of the pairs of rows whose labels differ."""
        n_classes = int(labels.max()) + 1
        kinds, counts = np.unique(self.of_row * n_classes + labels, return_counts=True)
        return (self.sizes**2 - np.bincount(kinds // n_classes, counts**2)) / (self.sizes * (self.sizes - 1)).clip(1)


def find_copies(
    features: np.ndarray, levels: np.ndarray, labels: np.ndarray, columns: np.ndarray | None = None
) -> np.ndarray | None:
    """A number for each row that its copies share, or None if no row is a copy.

    `columns` tells which column each feature comes from. Those of one column must be next to each other.
    """
    if not features.size:
        return None
    keys, cells, starts = hash_table(features, np.arange(len(levels)) if columns is None else columns)
    categorical, rng = levels[starts] > 0, np.random.default_rng(0)
    units = Sets.by(keys)  # the passes see one row of each
    grouped = _copied(units, cells, categorical, labels, rng, exact=True)[units.of_row]
    for _ in range(PASSES):
        if len(units.first) < 3:
            break
        likeness = units.likeness(cells)
        for difference in guess_differences(likeness, rng):
            sets, steady = Sets.by(gather(likeness, difference, rng)), difference.steady
            copied = _copied(sets, likeness.cells[steady], categorical[steady], labels[units.first], rng, exact=False)
            if copied.any():
                break
        else:
            break
        grouped |= copied[sets.of_row][units.of_row]
        units = Sets.by(_joined(sets, copied[sets.of_row])[units.of_row])
    if not grouped.any():
        return None
    return np.unique(_joined(units, grouped), return_inverse=True)[1].astype(np.int32)


def _joined(sets: Sets, chosen: np.ndarray) -> np.ndarray:
    """For a `chosen` row, the first of its set. For any other, itself."""
    return np.where(chosen, sets.first[sets.of_row], np.arange(len(chosen)))


def _copied(
    sets: Sets, cells: np.ndarray, categorical: np.ndarray, labels: np.ndarray, rng: np.random.Generator, exact: bool
) -> np.ndarray:
    """bool (sets,): those whose rows are copies."""
    n_sets, repeated = len(sets.first), sets.sizes > 1
    if n_sets < 2 or not repeated.any():
        return np.zeros(n_sets, bool)
    likeness = sets.likeness(cells)
    # A category that tells the sets apart by itself may be the key of a look-up table, so it is no evidence.
    is_key = [
        own and np.count_nonzero(np.bincount(column)) > 0.8 * n_sets
        for own, column in zip(categorical, likeness.cells, strict=True)
    ]
    surprise = likeness.surprise(np.arange(n_sets), ~np.array(is_key)[:, None])
    unlikely = surprise > np.log(len(labels)) + 1
    judged = np.flatnonzero(repeated & unlikely)
    if len(judged) < UNLIKELY * repeated.sum():
        return np.zeros(n_sets, bool)
    disagreement, even = sets.disagreement(labels), _are_even(sets.sizes[unlikely])
    least = disagreement[judged].mean() / (DISAGREE_EVEN if even else DISAGREE_UNEVEN)
    cliff = 0 if exact else CLEAR * (1 / repeated[sets.of_row].mean() ** 2 - even)  # none, if all rows repeat evenly
    if (least or not exact) and not _stand_apart(likeness, judged, labels[sets.first], least, cliff, rng):
        return np.zeros(n_sets, bool)
    # One mixed set far larger than the rest, such as the rows that are all zeros, is natural even among copies.
    crowd = (disagreement > 0) & (sets.sizes > max(10 * np.median(sets.sizes[judged]), len(labels) / 50))
    return repeated & (surprise > np.log(n_sets)) & ~crowd


def _are_even(sizes: np.ndarray) -> bool:
    """Whether most rows' numbers of repeats vary no more than Poisson counts, as of draws from equally likely rows."""
    repeats = np.repeat(sizes - 1, sizes)
    repeats = np.minimum(repeats, np.quantile(repeats, 0.9))
    return bool(repeats.var() <= repeats.mean())


def _stand_apart(
    likeness: Likeness, rows: np.ndarray, labels: np.ndarray, least: float, cliff: float, rng: np.random.Generator
) -> bool:
    """Whether the rows likest to `rows` mostly lie a `cliff` below, and have another label more often than `least`."""
    for count in (32, 256):
        chosen, weights = _by_class(labels[rows], count, rng)
        drops, differing = [], []
        for row, own in zip(rows[chosen], likeness.surprise(rows[chosen]), strict=True):
            ranking = likeness.rank(row)
            unfound = cliffs(ranking, likeness.n_rows).max(initial=0)  # copies that a later pass will find
            drops.append(own - ranking.shared[0])
            differing.append((labels[ranking.rows[unfound : unfound + NEXT]] != labels[row]).mean())
        found = np.average(differing, weights=weights)
        if np.median(drops) < cliff:
            return False
        if not least / 2 < found < 2 * least or count >= len(rows):  # clear enough
            break
    return bool(found > least)


def _by_class(labels: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """About `count` rows, as many of each class as can be, and how many rows each stands for."""
    counts, order = np.bincount(labels), np.argsort(labels + rng.random(len(labels)))
    chance = np.minimum(1, count / np.count_nonzero(counts) / counts[labels[order]])
    chosen = np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0) > 0
    return order[chosen], 1 / chance[chosen]
