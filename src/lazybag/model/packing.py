"""A member's weights as the one matrix that kernels work on: float32 (weight rows, padded width).

Those rows are, for each hidden layer, one per input and then the biases; the curves, with four
columns for each term in turn; one per output, holding its weights from the last hidden layer; and
one per output with its bias in column 0. Padding is zero.
"""

from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from lazybag.encoding.basis import FIRST, LEVELS, MAX_RANK, N_KNOTS, Basis
from lazybag.model.bag import Layer, Stack

STRIP = 64  # units that are summed at once for one row; a layer's width is padded to this
LANES = 16  # numbers in a cache line, and in the vectors of outputs, of rows, and of the on-line kernel's narrow nets
CURVE_LANES = 8  # curves that are read at once


def padded(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def staggered(size: int) -> int:
    """Room for so many float32, in an odd number of cache lines: rows of that length do not evict each other."""
    return padded(size, LANES) | LANES


def aligned_zeros(*shape: int) -> np.ndarray:
    """float32 zeros that start on a cache line: a vector that straddles two takes twice as long."""
    size = prod(shape)
    spare = np.zeros(size + LANES, dtype=np.float32)
    start = -spare.__array_interface__["data"][0] % 64 // 4
    return spare[start : start + size].reshape(shape)


def first_row(layer: int, n_inputs: int, room: int) -> int:
    """Where the weights of a hidden layer after the first begin. The curves begin where one more layer would."""
    return n_inputs + 1 + (layer - 1) * (room + 1)


class Packing(NamedTuple):
    """The sizes of a member, which say where its weights go."""

    basis: Basis
    widths: tuple[int, ...]  # of the hidden layers
    n_outputs: int

    @classmethod
    def of(cls, stack: Stack) -> Packing:
        return cls(stack.basis, stack.widths, stack.layers[-1].coefs.shape[2])

    @property
    def depth(self) -> int:
        return len(self.widths)

    @property
    def room(self) -> int:
        return padded(max(self.widths), STRIP)

    @property
    def curve_rows(self) -> slice:
        first = first_row(self.depth, self.basis.n_inputs, self.room)
        return slice(first, first + -(-self.basis.n_terms * MAX_RANK // self.room) * bool(self.basis.rank))

    @property
    def shape(self) -> tuple[int, int]:
        return self.curve_rows.stop + 2 * self.n_outputs, self.room

    def curves(self, rows: np.ndarray) -> np.ndarray:
        """A view of the curves' own rows as (members, terms, rank)."""
        return rows.reshape(len(rows), -1, MAX_RANK)[:, : self.basis.n_terms, : self.basis.rank]

    def stack(self, packed: np.ndarray) -> Stack:
        """Members packed as (members, rows, padded width), as views. Writing to them writes there."""
        layers, first, sizes = [], 0, (self.basis.n_inputs, *self.widths)
        for at, (n_inputs, width) in enumerate(pairwise(sizes)):
            room = self.room if at else n_inputs
            layers.append(Layer(packed[:, first : first + n_inputs, :width], packed[:, first + room, :width]))
            first += room + 1
        outputs, biases = packed[:, -2 * self.n_outputs : -self.n_outputs], packed[:, -self.n_outputs :]
        layers.append(Layer(outputs[:, :, : sizes[-1]].transpose(0, 2, 1), biases[:, :, 0]))
        curves = self.curves(packed[:, self.curve_rows]) if self.basis.rank else None
        return Stack(self.basis, tuple(layers), curves=curves)


def pack(stack: Stack) -> np.ndarray:
    packing = Packing.of(stack)
    packed = aligned_zeros(stack.n_members, *packing.shape)
    views = packing.stack(packed)
    for view, layer in zip(views.layers, stack.layers, strict=True):
        view.coefs[...], view.intercepts[...] = layer
    if views.curves is not None:
        views.curves[...] = stack.curves
    return packed


def curve_pieces(basis: Basis, curves: np.ndarray) -> np.ndarray:
    """All members' curves as straight pieces, one for each term and a last for a level that is absent.

    A row holds the curves' heights where the piece begins, by curve and then by member; their slopes
    likewise; and where it begins. A number's pieces are before its first knot and after each knot.
    """
    feature, peak, _, fall, height = basis.tents
    first, levels, n_knots = basis.layout[:, [FIRST, LEVELS, N_KNOTS]][feature].T
    weights = curves.transpose(1, 2, 0).reshape(len(feature), curves.shape[0] * basis.rank)
    lanes, is_number = weights.shape[1], levels == 0
    line = weights[first] * is_number[:, None]
    anchor = np.arange(len(feature)) + ((height == 0) & (n_knots > 0))
    pieces = np.zeros((len(feature) + 1, 2 * lanes + CURVE_LANES), dtype=np.float32)
    heights, slopes = pieces[:-1, :lanes], pieces[:-1, lanes : 2 * lanes]
    heights[...], slopes[...] = weights[anchor] * height[anchor, None] + line * peak[anchor, None], line
    slopes[:-1] += (weights[1:] - weights[:-1]) * (fall * is_number)[:-1, None]
    pieces[:-1, 2 * lanes] = peak[anchor]
    return pieces


def joined(stack: Stack, abreast: int) -> Stack:
    """Members of one hidden layer side by side, so many to a net, that together they fill a strip."""

    def grouped(array: np.ndarray) -> np.ndarray:
        filled = np.resize(array, (padded(len(array), abreast), *array.shape[1:]))
        return filled.reshape(len(filled) // abreast, abreast, *array.shape[1:])

    (first, biases), (last, ends) = (map(grouped, layer) for layer in stack.layers)
    n_nets, width = len(first), abreast * stack.width
    apart = np.einsum("nauk,ab->naubk", last, np.eye(abreast, dtype=last.dtype))
    hidden = Layer(first.transpose(0, 2, 1, 3).reshape(n_nets, -1, width), biases.reshape(n_nets, width))
    return Stack(stack.basis, (hidden, Layer(apart.reshape(n_nets, width, -1), ends.reshape(n_nets, -1))))
