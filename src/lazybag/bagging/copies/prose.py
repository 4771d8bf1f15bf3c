"""Rows that are copies by their prose alone, such as one review under several products, or a mail and its reply.

Chance never writes a long text twice, so it singles a row out whatever the other columns hold. Texts are compared
by their pairs of words, through min-hashes (Broder).
"""

import numpy as np

from lazybag.bagging.copies.finding import DISAGREE_UNEVEN, Sets
from lazybag.encoding.tokens import Tokens

LONG = 6  # words. A shorter text repeats by nature.
BANDS, BAND = 6, 4  # two texts are compared if one band of their min-hashes is equal
SHARED = 0.7  # of the min-hashes, for a copy
FORM = 20  # unlike texts. So many that are nearly equal are a form that was filled in, and no copies.


def find_prose_copies(tokens: Tokens, codes: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """A number for each row that its copies share. `codes` gives each row's cell."""
    cells, keys = tokens.pairs()
    long = np.flatnonzero(tokens.sizes >= LONG)
    if not len(long):
        return None
    keys, sizes = keys[tokens.sizes[cells] >= LONG].astype(np.uint64), tokens.sizes[long] - 1
    factors = np.random.default_rng(0).integers(2**63, size=BANDS * BAND, dtype=np.uint64) | np.uint64(1)
    hashes = np.array([np.minimum.reduceat(keys * factor, np.cumsum(sizes) - sizes) for factor in factors])
    firsts = []
    for band in np.split(hashes, BANDS):
        sets = Sets.by(band.sum(axis=0))
        first = sets.first[sets.of_row]
        firsts.append(np.where((hashes == hashes[:, first]).mean(axis=0) >= SHARED, first, np.arange(len(long))))
    near, of_cell = joined(firsts), np.full(len(tokens.sizes), -1)
    of_cell[long] = np.where(np.bincount(near)[near] < FORM, near, len(long) + np.arange(len(long)))
    sets = Sets.by(np.where(of_cell[codes] < 0, -1 - np.arange(len(codes)), of_cell[codes]))
    repeated, chance = sets.sizes > 1, 1 - np.square(np.bincount(labels) / len(labels)).sum()
    if not repeated.any() or sets.disagreement(labels)[repeated].mean() > DISAGREE_UNEVEN * chance:
        return None  # as with a product's description beside each sale of it
    return np.where(
        sets.sizes[sets.of_row] > max(FORM, len(codes) / 50), np.arange(len(codes)), sets.first[sets.of_row]
    )


def joined(groupings: list[np.ndarray]) -> np.ndarray:
    """int32: groups that split no group of any of these."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = np.arange(n_rows := len(groupings[0]))
    firsts = np.concatenate([sets.first[sets.of_row] for sets in map(Sets.by, groupings)])
    links = coo_array((np.ones(len(firsts)), (np.tile(rows, len(groupings)), firsts)), shape=(n_rows, n_rows))
    return np.asarray(connected_components(links, directed=False)[1], dtype=np.int32)
