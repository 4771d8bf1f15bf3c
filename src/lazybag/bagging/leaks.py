"""Spotting a column that gives the label away."""

import numpy as np

from lazybag.encoding.encoder import Encoder

ROWS = 1_000  # shared evenly among the classes, so that a rare one is well seen
LEAST_ROWS = 10  # of a class
NEARLY_ALL = 0.98
RARE = 0.2  # of an even share


def giveaways(encoder: Encoder, features: np.ndarray, labels: np.ndarray) -> list[str]:
    """The columns by which a row's nearest neighbour nearly always has its label: in every class, or in a rare one."""
    rng, sizes = np.random.default_rng(0), np.bincount(labels)
    quota = max(ROWS // len(sizes), LEAST_ROWS)
    rows = rng.permutation(np.flatnonzero(rng.random(len(labels)) < (quota / np.maximum(sizes, 1))[labels]))
    ordered = labels[rows][np.argsort(features[rows].T, axis=1, kind="stable")]  # shuffled, or sorted ties would agree
    found = _sorts_them(ordered, encoder.levels)
    for label in np.flatnonzero(sizes < RARE * sizes.mean())[: 10 * (len(sizes) > 2)]:
        found |= _sorts_them((ordered == label).view(np.uint8), encoder.levels)
    return list(dict.fromkeys(encoder.columns[encoder.features[at].column].name for at in np.flatnonzero(found)))


def _sorts_them(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """`ordered` has the labels in the order of each feature."""
    n_rows, sizes = ordered.shape[1], np.bincount(ordered[:1].ravel(), minlength=2)
    if n_rows < 30 or np.sort(sizes)[-2] < LEAST_ROWS:
        return np.zeros(len(ordered), dtype=bool)
    changes = np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1)
    by_chance = n_rows * (1 - np.square(sizes / n_rows).sum())
    unavoidable = np.maximum(np.minimum(levels, n_rows // 10), np.count_nonzero(sizes)) - 1
    return (changes - unavoidable <= 2 * (1 - NEARLY_ALL) * by_chance) & (unavoidable < by_chance / 3)
