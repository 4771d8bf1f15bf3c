"""The order of the rows, for both trainers. NumPy's own shuffle takes as long as a small net's forward pass."""

from typing import Annotated

import numpy as np
from numba import int32, uint32, uint64

from lazybag.kernels.compile import kernel, reads, writes


@kernel
def shuffle_each(
    randoms: Annotated[np.ndarray, reads(uint32, 1)], orders: Annotated[np.ndarray, writes(int32, 2)]
) -> None:
    """Fisher and Yates's shuffle of each row of `orders`, with one of `randoms` for each element."""
    n_rows = orders.shape[1]
    for epoch in range(len(orders)):
        order, own = orders[epoch], randoms[epoch * n_rows :]
        for at in range(n_rows):
            other = uint64(own[at]) * uint64(at + 1) >> uint64(32)
            order[at], order[other] = order[other], order[at]
