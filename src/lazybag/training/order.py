"""The order in which a member sees its rows."""

import numpy as np

from lazybag.kernels.shuffle import shuffle_each


def draw_epochs(
    rows: np.ndarray, weights: np.ndarray | None, n_epochs: int, rng: np.random.Generator, shuffle: bool = True
) -> np.ndarray:
    """(epochs, rows): a fresh order of `rows` for each epoch.

    A row appears in proportion to its weight. Scaling its error instead would let one heavy row
    throw the weights far off.
    """
    if weights is None:
        epochs = np.tile(rows, (n_epochs, 1))
    else:
        edges = np.cumsum(weights[rows])
        points = (np.arange(len(rows)) + rng.random((n_epochs, 1))) * (edges[-1] / len(rows))
        epochs = rows[np.minimum(edges.searchsorted(points), len(rows) - 1)]
    if shuffle:
        shuffle_each(rng.bit_generator.random_raw(epochs.size // 2 + 1).view(np.uint32), epochs)
    return epochs


def draw_rows(rows: np.ndarray, weights: np.ndarray | None, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """`n_rows` of `rows` in random order, each once before any comes twice."""
    if 4 * n_rows < len(rows) and weights is None:
        return rng.choice(rows, n_rows, replace=False)
    return draw_epochs(rows, weights, -(-n_rows // len(rows)), rng).ravel()[:n_rows]
