"""`lazybag.encoding.scaling.scale_values`, in one pass. Without AVX-512, NumPy takes logarithms one at a time."""

from math import log
from typing import Annotated

import numpy as np
from numba import float32, float64, int32, int64, uint64

from lazybag.encoding.scaling import FAR, KNEE
from lazybag.kernels.compile import inline, kernel, reads, writes

LN2, ROOT_HALF = log(2), int(np.float64(0.5**0.5).view(np.int64))


@inline
def log1p(x: float) -> float:
    """For x from 0 on, as ``n ln 2 + 2 atanh(t)`` with a small t. LLVM can vectorise this, and not the C library's."""
    n = uint64(np.float64(1 + x).view(np.int64) - ROOT_HALF) >> uint64(52)
    power = np.int64((int64(n) + 1023) << 52).view(np.float64)
    t = (x + (1 - power)) / (x + (1 + power))
    u = t * t
    v = u * u
    tail = 1 / 9 + u * (1 / 11) + v * (1 / 13 + u * (1 / 15)) + v * v * (1 / 17 + u * (1 / 19))
    return int32(n) * LN2 + 2 * t * (1 + u * (1 / 3) + v * (1 / 5 + u * (1 / 7)) + v * v * tail)


@kernel
def scale_values(
    values: Annotated[np.ndarray, reads(float64, 2)],
    constants: Annotated[np.ndarray, reads(float64, 2)],
    squashed: bool,
    places: Annotated[np.ndarray, reads(int64, 1)],
    features: Annotated[np.ndarray, writes(float32, 2)],
) -> bool:
    infinite = False
    for at in range(len(places)):
        centre, factor, fill = constants[at, 0], constants[at, 1], constants[at, 2]
        own, out = values[at], features[places[at]]
        for row in range(len(own)):
            scaled = (own[row] - centre) * factor
            size = abs(scaled) if abs(scaled) < FAR else FAR
            size = KNEE * log1p(size / KNEE) if squashed else size
            out[row] = np.copysign(size, scaled) if scaled == scaled else fill
            infinite |= abs(own[row]) == np.inf
    return infinite
