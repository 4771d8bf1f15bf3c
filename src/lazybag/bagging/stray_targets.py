"""A regression's few targets that lie far from all the others, as 99999999 does where it stands for a gap."""

from collections.abc import Callable

import numpy as np

from lazybag.utils.checks import warn

FAR = 20  # times the range of the other targets. The longest tails of real amounts seldom leap so far.
FEW = 3  # rows, from which nothing can be learnt, though they can drown all the others
ENOUGH = 100  # distinct other targets, to show what their range is


def without_strays(y: np.ndarray, where: Callable[[int], str]) -> np.ndarray:
    """Each stray becomes the nearest of the other targets. A far value that more rows have may be real, and stays."""
    values = np.unique(y)
    if len(values) < ENOUGH + 2 * FEW:
        return y
    gaps, reach = np.diff(values), FAR * (values[-1 - FEW] - values[FEW])
    far = np.flatnonzero(gaps > reach)
    low, high = values[far[far < FEW].max(initial=-1) + 1], values[far[far >= FEW].min(initial=len(gaps))]
    if not len(strays := np.flatnonzero((y < low) | (y > high))):
        return y
    first, few = int(strays[0]), len(strays) <= FEW
    warn(
        f"The target {y[first]:.15g} in {where(first)}{f', and {len(strays) - 1:,} more,' * (len(strays) > 1)} "
        f"is far from the others, which are from {low:.15g} to {high:.15g}. "
        + ("Training and its figures take it as the nearest of those." if few else "Those rows outweigh all the rest.")
        + " If it stands for a gap, leave such rows out."
    )
    return y.clip(low, high) if few else y
