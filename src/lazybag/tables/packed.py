"""A wide sparse table as a narrow one: its fullest columns, and one more that stands for them all."""

from dataclasses import replace
from typing import Any

import numpy as np

from lazybag.tables.frames import WIDE, Table
from lazybag.tables.new_rows import Reader
from lazybag.tables.schema import Column
from lazybag.utils.checks import warn

PACKED = "sparse columns"  # the name of that one. Its cell is the row's number of values that are not zero.
THIN = 0.1  # the share of cells that are not zero, at most
FULL, MOST_FULL = 0.1, 64  # the share of rows in which a column must have a value to stand alone, and how many may


def is_thin(matrix: Any) -> bool:
    return bool(matrix.shape[1] > WIDE and matrix.nnz <= THIN * matrix.shape[0] * matrix.shape[1])


def warn_of_dense() -> None:
    warn("This sparse table is made dense, because its columns are asked for one by one. That makes it far slower.")


def fullest(matrix: Any) -> np.ndarray:
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    most = np.argsort(-counts, kind="stable")[:MOST_FULL]
    return np.sort(most[counts[most] >= FULL * matrix.shape[0]])


def pack(table: Table, matrix: Any, alone: np.ndarray, first: int) -> Table:
    """`matrix` holds the table's cells, and its columns are named by their index from `first` on."""
    cells = np.column_stack([matrix[:, alone].toarray(), np.diff(matrix.indptr)])
    names = [*(f"x{first + at}" for at in alone.tolist()), PACKED]
    return replace(table, names=names, named=False, column=cells.T.__getitem__, matrix=None, sparse=matrix, first=first)


def sparse_cells(table: Table, positions: np.ndarray) -> Any:
    """Some columns of any table of numbers, as `Table.sparse` has them."""
    from scipy.sparse import csr_array

    if table.sparse is not None:
        return table.sparse[:, positions].sorted_indices()
    if table.matrix is not None:
        return csr_array(table.matrix, dtype=float)[:, positions].sorted_indices()
    reader = Reader(table)
    cells = [reader.values(Column(table.names[at], "number"), table.column(at))[0] for at in positions.tolist()]
    return csr_array(np.column_stack(cells), dtype=float)
