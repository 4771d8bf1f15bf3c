"""Prediction by NumPy's matrix products: slower per row, but spared the 0.15 s that numba takes to start."""

from itertools import pairwise

import numpy as np

from lazybag.encoding.basis import N_INPUTS
from lazybag.model.bag import Bag, Layer, Stack
from lazybag.model.heads import sigmoid


def dense_answer(bag: Bag, features: np.ndarray, proba: np.ndarray) -> None:
    scores = [dense_scores(stack, bag.sigmoid_units, features) for stack in bag.stacks]
    proba[...] = bag.answer(np.concatenate(scores))


def dense_scores(stack: Stack, sigmoid_units: bool, features: np.ndarray) -> np.ndarray:
    """(members, rows, outputs)."""
    layers = as_float32(stack.layers)
    return later_layers(layers, sigmoid_units, apply(layers[0], dense_inputs(stack, features)))


def dense_inputs(stack: Stack, features: np.ndarray, which: slice = slice(None)) -> np.ndarray:
    """(members or 1, rows, inputs): the first layer's inputs from a run of features."""
    basis, edges = stack.basis, stack.basis.edges
    start, stop, _ = which.indices(len(basis.levels))
    terms = basis.terms(features, slice(edges[start], edges[stop]))
    if stack.curves is None or start == stop:
        return terms[None]
    parts = []
    for (first, last), rank in zip(pairwise(edges[start : stop + 1]), basis.layout[which, N_INPUTS], strict=True):
        own = terms[:, first - edges[start] : last - edges[start]]
        parts.append(own @ stack.curves[:, first:last, :rank].astype(np.float32))
    return np.concatenate(parts, axis=2)


def as_float32(layers: tuple[Layer, ...]) -> list[Layer]:
    return [Layer(*(array.astype(np.float32) for array in layer)) for layer in layers]


def apply(layer: Layer, inputs: np.ndarray) -> np.ndarray:
    return inputs @ layer.coefs + layer.intercepts[:, None]


def later_layers(layers: list[Layer], sigmoid_units: bool, sums: np.ndarray) -> np.ndarray:
    """Scores from the first layer's sums, (members, rows, width)."""
    for layer in layers[1:]:
        sums = apply(layer, sigmoid(sums) if sigmoid_units else np.maximum(sums, 0))
    return sums
