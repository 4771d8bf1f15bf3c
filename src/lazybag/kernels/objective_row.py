"""The objectives for one row, callable from Python."""

import numpy as np
from numba import float32, int64

from lazybag.kernels.compile import kernel, writes
from lazybag.kernels.objectives import ZERO, error_signal


@kernel(int64, int64, int64, float32, float32, writes(float32, 2))
def row_error(objective: int, n_outputs: int, label: int, margin: float, tolerance: float, signal: np.ndarray) -> bool:
    return error_signal(objective, n_outputs, 1, label, margin, tolerance, ZERO, signal)
