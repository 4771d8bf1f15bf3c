"""Tables of counts: each case once for each label, with a weight that says how often it was seen.

Leave out one such row, and its twins with the other labels stay. The votes then say that whatever a
member has learnt is wrong.
"""

import numpy as np

from lazybag.training.rows import Rows

LEAST_SHARE = 0.2  # of the weight, in cases that come with several labels
TWINS_PER_REPEAT = 4  # rare categories may make a few rows of a table of counts look the same
LARGEST_LEAST, PROBED = 1_000, 200  # the factor is sought for least counts up to the first, on so many rows
MOST_ROWS = 50_000  # past which a count is spread over fewer, heavier rows


def find_cases(data: Rows) -> np.ndarray | None:
    """int32 (rows,): a number that rows with equal features share, if this is a table of counts."""
    if data.weights is None or not data.features.size:
        return None
    factors = np.random.default_rng(0).integers(2**63, size=data.features.shape[1], dtype=np.uint64) | np.uint64(1)
    keys = np.einsum("rf,f->r", data.features.view(np.uint32), factors)
    cases = np.unique(keys, return_inverse=True)[1]
    n_labels = int(data.labels.max()) + 1
    labelled = np.unique(cases * n_labels + data.labels) // n_labels
    twins, repeats = len(labelled) - labelled[-1] - 1, len(cases) - len(labelled)
    mixed = np.average((np.bincount(labelled) > 1)[cases], weights=data.weights)
    return cases.astype(np.int32) if twins > TWINS_PER_REPEAT * repeats and mixed > LEAST_SHARE else None


def count_repeats(weights: np.ndarray, cases: np.ndarray) -> np.ndarray | None:
    """Into how many rows each is to be spread, if the weights are counts, or counts times some factor."""
    some, totals = weights[:PROBED], np.bincount(cases, weights)
    if np.allclose(totals, totals[0]) and not _are_whole(some).all():  # each label is weighted by its chance
        return None
    units = np.append(1, weights.min() / np.arange(1, LARGEST_LEAST))[:, None]
    for unit in units[_are_whole(some / units).all(axis=1)][:3]:
        if _are_whole(counts := weights / unit).all():
            return np.ceil(counts.round() * min(1, max(MOST_ROWS, 2 * len(counts)) / counts.sum())).astype(int)
    return None


def _are_whole(values: np.ndarray) -> np.ndarray:
    return (np.abs(values - values.round()) < 1e-6) & (values > 0.5)
