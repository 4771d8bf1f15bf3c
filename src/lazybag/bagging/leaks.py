"""Spotting a column that gives the label away."""

import numpy as np

from lazybag.encoding.encoder import Encoder, sample_rows

ROWS = 1_000
NEARLY_ALL = 0.98


def giveaways(encoder: Encoder, features: np.ndarray, labels: np.ndarray) -> list[str]:
    """The columns by which a row's nearest neighbour nearly always has its label, in every class."""
    rows = np.arange(len(labels))[sample_rows(len(labels), ROWS)]
    rows = np.random.default_rng(0).permutation(rows)  # or ties in a file sorted by class would agree
    labels = labels[rows]
    sizes = np.bincount(labels)
    n_classes = np.count_nonzero(sizes)
    if len(rows) < 30 or np.sort(sizes)[-2:].min() < 10 or n_classes < 2:
        return []
    ordered = labels[np.argsort(features[rows].T, axis=1, kind="stable")]
    changes = np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1)
    by_chance = len(rows) * (1 - np.square(sizes / len(rows)).sum())
    unavoidable = np.maximum(np.minimum(encoder.levels, len(rows) // 10), n_classes) - 1
    found = (changes - unavoidable <= 2 * (1 - NEARLY_ALL) * by_chance) & (unavoidable < by_chance / 3)
    return list(dict.fromkeys(encoder.columns[encoder.features[at].column].name for at in np.flatnonzero(found)))
