"""One column of numbers less another. It stands after the table's own columns, as if it were one of them."""

from dataclasses import dataclass

import numpy as np

from lazybag.encoding.number import Number
from lazybag.encoding.scaling import Values
from lazybag.utils.checks import fits, require

LARGEST = 1e300


@dataclass(frozen=True)
class Difference(Number):
    first: int = 0  # the positions of the two columns
    second: int = 0

    def check(self) -> None:
        super().check()
        require(fits(vars(self), {"first": int, "second": int}) and not self.codes and not self.style, "differences")


@np.errstate(over="ignore", invalid="ignore")
def subtract(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.subtract(first, second, dtype=float).clip(-LARGEST, LARGEST)


def with_differences(values_of: Values, operands: np.ndarray, sources: np.ndarray, rows: slice) -> np.ndarray:
    """`operands`, (2, sources), has the two sources that each is the difference of, or else itself and -1."""
    first, second = operands[:, sources]
    values = values_of(first, rows)
    if len(own := np.flatnonzero(second >= 0)):
        values[own] = subtract(values[own], values_of(second[own], rows))
    return values
