"""How alike rows are: by the cells that they share, each counted by how seldom chance would have them share it."""

from typing import NamedTuple

import numpy as np

from lazybag.utils.threads import blocks

WIDEST = 64  # a wider table has runs of neighbouring columns joined into one
BLOCK = 2**18  # bytes handled at once, so that the temporaries stay in cache
NAT = 8  # surprise is held in eighths of a nat, to fit a byte
RANKED = 400  # rows that a ranking goes down to


def hash_factors(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)


def hash_table(features: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A hash of each row, uint64 (rows,); of each cell, uint16 (columns, rows); and each column's first feature."""
    starts = np.flatnonzero(np.diff(columns, prepend=-1))
    starts = starts[np.linspace(0, len(starts), min(len(starts), WIDEST), endpoint=False).astype(int)]
    factors = hash_factors(len(columns))
    keys, cells = np.empty(len(features), np.uint64), np.empty((len(starts), len(features)), np.uint16)
    for rows in blocks(len(features), BLOCK // factors.nbytes + 1):
        hashes = features[rows].view(np.uint32) * factors
        hashes ^= hashes >> np.uint64(32)  # round numbers end in zeros, which would leave their sums few bits
        hashes = hashes if len(starts) == len(columns) else np.add.reduceat(hashes, starts, axis=1)
        keys[rows], cells[:, rows] = np.einsum("ij->i", hashes), hashes.T >> np.uint64(48)
    return keys, cells, starts


class Ranking(NamedTuple):
    """The rows most like one row, from the likest."""

    rows: np.ndarray
    shared: np.ndarray  # the surprise of the cells that each shares with it
    differ: np.ndarray  # bool (columns, rows)


class Likeness:
    """Two or more distinct rows. A cell's surprise is minus the log of the share of them that hold its value."""

    def __init__(self, cells: np.ndarray) -> None:
        self.cells, (self.n_columns, self.n_rows) = cells, cells.shape
        of_count = np.rint(NAT * np.log(self.n_rows / np.arange(self.n_rows + 1).clip(1))).astype(np.uint8)
        self._surprise = np.empty(cells.shape, np.uint8)
        for column, surprise in zip(cells, self._surprise, strict=True):
            counts = np.bincount(column)
            surprise[:] = of_count[counts[column]] if self.n_rows < len(counts) else of_count[counts][column]

    def surprise(self, rows: np.ndarray, columns: np.ndarray | bool = True) -> np.ndarray:
        """In nats, of each of `rows`, over `columns`: bool (columns, rows), or what broadcasts to it."""
        return (self._surprise.take(rows, axis=1) * columns).sum(axis=0, dtype=np.uint16) / NAT

    def differ(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """bool (columns, pairs)."""
        return self.cells.take(rows, axis=1) != self.cells.take(others, axis=1)

    def rank(self, row: int) -> Ranking:
        own, worth = self.cells[:, row, None], self._surprise[:, row, None]
        shared = np.empty(self.n_rows, np.int32)
        for rows in blocks(self.n_rows, 4 * BLOCK // self.n_columns):
            agree = (self.cells[:, rows] == own).view(np.uint8)
            agree *= worth
            shared[rows] = agree.sum(axis=0, dtype=np.uint16)
        shared[row] = -1
        count = min(RANKED, self.n_rows - 1)
        floor = np.partition(shared, -count)[-count]
        above = (shared > floor).nonzero()[0]
        likest = np.append(above[np.argsort(-shared[above], kind="stable")], (shared == floor).nonzero()[0])[:count]
        return Ranking(likest, shared[likest] / NAT, self.cells.take(likest, axis=1) != own)
