"""Finding rows that are copies of one another, so that they cannot vouch for each other out of bag."""

import numpy as np

from lazybag.utils.threads import blocks

BLOCK = 2**18
MIXED = 0.2  # oversampling keeps labels, so if more sets of equal rows than this mix theirs, repeats are natural
COARSE, FINE = 20, 200  # distinct values: a number is fine with more than FINE, or than COARSE and half the rows
MANY = 5  # rows for each distinct one. Oversampling leaves some class below this; a look-up table does not.
UNLIKELY, UNHEARD_OF = 0.5, 1e-6  # chance repeats of a row, below which its repeats are copies


def find_copies(features: np.ndarray, levels: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """A number for each row that its copies share, or None if no row is a copy.

    Equal rows are not copies where repeats are to be expected: if their labels differ, or if the
    columns are so coarse that chance would repeat them. Those must meet across folds, or a bag could
    never be seen to have learnt them.
    """
    keys = _hashes(features)
    ordered = np.sort(keys)
    if (ordered[1:] != ordered[:-1]).all():
        return None
    _, first, sets, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    mixed = np.bincount(sets, labels != labels[first][sets]) > 0
    copied = (sizes > 1) & ~mixed
    if mixed.sum() > MIXED * (sizes > 1).sum():
        return None
    log_chance = np.full(len(first), np.log(len(first)))  # of meeting this row again, were columns independent
    for feature in range(features.shape[1]):
        _, codes, counts = np.unique(features[first, feature], return_inverse=True, return_counts=True)
        if not levels[feature] and len(counts) > max(COARSE, min(len(first) / 2, FINE)):
            break  # a fine measurement, which does not repeat by nature
        log_chance += np.log(counts / len(first))[codes]
    else:
        every_class_repeats = (
            np.bincount(labels) > MANY * np.bincount(labels[first], minlength=labels.max() + 1)
        ).all()
        copied &= log_chance < np.log(UNHEARD_OF if every_class_repeats else UNLIKELY)
    if not copied.any():
        return None
    groups = np.where(copied[sets], first[sets], np.arange(len(features)))
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)


def _hashes(features: np.ndarray) -> np.ndarray:
    factors = np.random.default_rng(0).integers(2**63, size=features.shape[1], dtype=np.uint64) | np.uint64(1)
    bits, step = features.view(np.uint32), BLOCK // max(features.shape[1], 1) + 1
    return np.concatenate([bits[rows] @ factors for rows in blocks(len(features), step)])
