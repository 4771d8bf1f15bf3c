"""Values that a wide gap sets apart: a date in 1970, or a target of 99999999 that stands for an empty cell."""

from collections.abc import Callable

import numpy as np

from lazybag.utils.checks import warn

FAR = 20  # times the range of the other targets. The longest tails of real amounts seldom leap so far.
FEW = 3  # rows, from which nothing can be learnt, though they can drown all the others
ENOUGH = 100  # distinct other targets, to show what their range is


def extent(distinct: np.ndarray, n_outer: int, times: float) -> tuple[float, float]:
    """The least and the most of ascending values, without strays.

    Those are among the `n_outer` at either end, beyond a gap of so many `times` the range of the inner ones.
    """
    upper = len(distinct) - 1 - n_outer
    gaps = np.flatnonzero(np.diff(distinct) > times * (distinct[upper] - distinct[n_outer]))
    first, last = gaps[gaps < n_outer].max(initial=-1) + 1, gaps[gaps >= upper].min(initial=len(distinct) - 1)
    return distinct[first], distinct[last]


def without_strays(y: np.ndarray, where: Callable[[int], str]) -> np.ndarray:
    """Each stray becomes the nearest of the other targets. A far value that more rows have may be real, and stays."""
    values = np.unique(y)
    if len(values) < ENOUGH + 2 * FEW:
        return y
    low, high = extent(values, FEW, FAR)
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
