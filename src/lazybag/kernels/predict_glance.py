"""The first look of the check of new rows, which in NumPy would take a tenth as long as predicting 100 of them."""

from typing import Annotated

import numpy as np
from numba import float64, int64

from lazybag.kernels.compile import kernel, reads


@kernel
def is_suspicious(
    values: Annotated[np.ndarray, reads(float64, 2)],
    which: Annotated[np.ndarray, reads(int64, 1)],
    bands: Annotated[np.ndarray, reads(float64, 2)],
) -> bool:
    """Whether any sign shows in too many rows of `values[which[sign]]`: see `lazybag.inference.shift`."""
    for sign in range(len(which)):
        low, high, outside, most, count = bands[sign, 0], bands[sign, 1], bands[sign, 2] > 0, bands[sign, 3], 0
        for row in range(values.shape[1]):
            value = values[which[sign], row]
            count += ((value >= low) & (value <= high)) ^ outside
        if count > most * values.shape[1]:
            return True
    return False
