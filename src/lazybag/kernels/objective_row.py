"""The objectives for one row, callable from Python."""

from typing import Annotated

import numpy as np
from numba import float32

from lazybag.kernels.compile import kernel, writes
from lazybag.kernels.objectives import ZERO, error_signal


@kernel
def row_error(
    objective: int,
    top_only: bool,
    n_outputs: int,
    label: int,
    margin: Annotated[float, float32],
    tolerance: Annotated[float, float32],
    signal: Annotated[np.ndarray, writes(float32, 2)],
) -> bool:
    return error_signal(objective, top_only, n_outputs, 1, label, margin, tolerance, ZERO, signal)
