"""Shuffling by random numbers that Python drew. NumPy's own takes as long as a small net's forward pass."""

import numpy as np
from numba import int32, uint32, uint64

from lazybag.kernels.compile import kernel, reads, writes


@kernel(reads(uint32, 1), writes(int32, 2))
def shuffle_each(randoms: np.ndarray, orders: np.ndarray) -> None:
    """Fisher and Yates's shuffle of each row of `orders`, with one of `randoms` for each element."""
    size = orders.shape[1]
    for epoch in range(len(orders)):
        order, own = orders[epoch], randoms[epoch * size :]
        for at in range(size):
            other = uint64(own[at]) * uint64(at + 1) >> uint64(32)
            order[at], order[other] = order[other], order[at]
