"""Limits on a member's weights under which its answer is monotone in some features.

Each hidden unit rises with all those features, falls with them all, or does not hear them. ReLU keeps
that, and a weight between two units has the sign that does. Falling units matter: rising ones alone
could only bend upwards. The curves of such a feature never fall.
"""

import numpy as np

from lazybag.encoding.basis import N_INPUTS
from lazybag.model.packing import Packing

FREE = 0.4  # the most of a layer's units that do not hear the features, if nearly all others are free


def weight_limits(packing: Packing, signs: np.ndarray) -> np.ndarray:
    """float32 (2, weight rows, width): the least and the most for each weight; for a knot, for its rise."""
    limits = np.empty((2, *packing.shape), np.float32)
    limits[0], limits[1] = -np.inf, np.inf
    stack, basis = packing.stack(limits), packing.basis
    units = np.resize([1, -1], width := packing.widths[0])
    units[width - int(FREE * np.mean(signs == 0) * width) :] = 0
    sources = [np.repeat(signs, basis.layout[:, N_INPUTS]), *[units] * packing.depth]
    targets = [*[units] * packing.depth, np.array([-1, 1])]
    for layer, source, target in zip(stack.layers, sources, targets, strict=True):
        wanted, bound = np.outer(source, target), (source != 0)[:, None]
        layer.coefs[0][bound & (wanted >= 0)] = layer.coefs[1][bound & (wanted <= 0)] = 0
    if stack.curves is not None:
        bound, below = signs[basis.tents.feature] != 0, basis.tents.peak < 0  # a rise is counted away from the median
        stack.curves[0][bound & ~below] = stack.curves[1][bound & below] = 0
    return limits


def start_within(weights: np.ndarray, limits: np.ndarray) -> None:
    """Turn the first weights that have the wrong sign, so that none starts dead."""
    outside = (weights < limits[0]) | (weights > limits[1])
    weights[outside] *= -1
    np.clip(weights, *limits, out=weights)
