"""Tables of counts: each case once for each label, with a weight that says how often it was seen.

Leave out one such row, and its twins with the other labels stay. The votes then say that whatever a
member has learnt is wrong.
"""

import numpy as np

from lazybag.training.rows import Rows

LEAST_SHARE = 0.2  # of the weight, in cases that come with several labels
TWINS_PER_REPEAT = 4  # rare categories may make a few rows of a table of counts look the same
LARGEST_LEAST, PROBED = 1_000, 200  # the factor is sought for least counts up to the first, on so many rows
SURE = 3.0  # standard errors
MOST_ROWS = 50_000  # past which a count is spread over fewer, heavier rows


def find_cases(data: Rows) -> np.ndarray | None:
    """int32 (rows,): a number that rows with equal features share, if this is a table of counts."""
    if data.weights is None or not data.features.size:
        return None
    factors = np.random.default_rng(0).integers(2**63, size=data.features.shape[1], dtype=np.uint64) | np.uint64(1)
    keys = np.einsum("rf,f->r", data.features.view(np.uint32), factors)
    cases = np.unique(keys, return_inverse=True)[1]
    n_labels = int(data.labels.max()) + 1
    kinds, sizes = np.unique(cases * n_labels + data.labels, return_counts=True)
    labelled = kinds // n_labels
    twins, repeats = len(labelled) - labelled[-1] - 1, len(cases) - len(labelled)
    if np.average((np.bincount(labelled) > 1)[cases], weights=data.weights) <= LEAST_SHARE:
        return None
    # Where several such tables were joined, the labels are still spread over the cases more evenly than chance
    # would leave them: chi-squared is too small. Its cube root is near to normal (Wilson and Hilferty).
    expected = np.bincount(cases)[labelled] * np.bincount(data.labels)[kinds % n_labels] / len(cases)
    freedom = max(labelled[-1] * (len(np.unique(data.labels)) - 1), 1)
    spread, variance = max((sizes**2 / expected).sum() - len(cases), 0) / freedom, 2 / 9 / freedom
    joined = np.cbrt(spread) < 1 - variance - SURE * np.sqrt(variance)
    return cases.astype(np.int32) if joined or twins > TWINS_PER_REPEAT * repeats else None


def count_repeats(weights: np.ndarray, cases: np.ndarray) -> np.ndarray | None:
    """Into how many rows each is to be spread, if the weights are counts, or counts times some factor."""
    some, totals = weights[:PROBED], np.bincount(cases, weights)
    if np.allclose(totals, totals[0]) and not _are_whole(some).all():  # each label is weighted by its chance
        return None
    units = np.append(1, weights.min() / np.arange(1, LARGEST_LEAST))[:, None]
    exact = (unit for unit in units[_are_whole(some / units).all(axis=1)][:3] if _are_whole(weights / unit).all())
    if (unit := next(exact, 1.0 if weights.min() > 0.5 else None)) is None:  # counts may have been reweighted a little
        return None
    counts = np.round(weights / unit)
    return np.ceil(counts * min(1, max(MOST_ROWS, 2 * len(counts)) / counts.sum())).astype(int)


def _are_whole(values: np.ndarray) -> np.ndarray:
    return (np.abs(values - values.round()) < 1e-6) & (values > 0.5)
