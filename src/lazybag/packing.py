"""A member's weights as the one matrix that kernels work on: float32 (rows, padded width).

The rows are, for each hidden layer, one per input and then the biases; one per output, holding its
weights from the last hidden layer; and one per output with its bias in column 0. Padding is zero.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from lazybag.model import Layer

STRIP = 64  # units that the mini-batch and prediction kernels hold in registers
LANES = 16  # the same for the on-line kernel, whose nets are narrow, and for outputs


def padded(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def aligned_zeros(*shape: int) -> np.ndarray:
    """float32 zeros that start on a cache line: a vector that straddles two takes twice as long."""
    size = prod(shape)
    spare = np.zeros(size + LANES, dtype=np.float32)
    start = -spare.__array_interface__["data"][0] % 64 // 4
    return spare[start : start + size].reshape(shape)


def n_packed_rows(n_features: int, padded_width: int, depth: int, n_outputs: int) -> int:
    return n_features + 1 + (depth - 1) * (padded_width + 1) + 2 * n_outputs


def layer_views(packed: np.ndarray, n_features: int, width: int, depth: int, n_outputs: int) -> tuple[Layer, ...]:
    """The layers of members packed as (members, rows, padded width). Writing to them writes there."""
    layers, first, n_inputs, room = [], 0, n_features, n_features
    for _ in range(depth):
        layers.append(Layer(packed[:, first : first + n_inputs, :width], packed[:, first + room, :width]))
        first, n_inputs, room = first + room + 1, width, packed.shape[2]
    output = packed[:, first : first + n_outputs, :width].transpose(0, 2, 1)
    return (*layers, Layer(output, packed[:, first + n_outputs :, 0]))


def pack(layers: Sequence[Layer]) -> np.ndarray:
    n_members, n_features, width = layers[0].coefs.shape
    depth, n_outputs, room = len(layers) - 1, layers[-1].coefs.shape[2], padded(width, STRIP)
    packed = aligned_zeros(n_members, n_packed_rows(n_features, room, depth, n_outputs), room)
    for view, layer in zip(layer_views(packed, n_features, width, depth, n_outputs), layers, strict=True):
        view.coefs[...], view.intercepts[...] = layer
    return packed
