"""Prediction by NumPy's matrix products: slower per row, but spared the 0.15 s that numba takes to start."""

from itertools import pairwise

import numpy as np

from lazybag.encoding.basis import N_INPUTS
from lazybag.model.bag import Bag, Layer, Team, probabilities, sigmoid


def dense_answer(bag: Bag, cells: np.ndarray, proba: np.ndarray) -> None:
    scores = [dense_scores(team, bag.recipe == "paper", cells) for team in bag.teams]
    proba[...] = probabilities(bag, np.concatenate(scores))


def dense_scores(team: Team, smooth: bool, cells: np.ndarray) -> np.ndarray:
    """(members, rows, outputs)."""
    layers = as_float32(team.layers)
    return later_layers(layers, smooth, apply(layers[0], dense_inputs(team, cells)))


def dense_inputs(team: Team, cells: np.ndarray, which: slice = slice(None)) -> np.ndarray:
    """(members or 1, rows, inputs): the first layer's inputs from a run of cells."""
    basis, edges = team.basis, team.basis.edges
    start, stop, _ = which.indices(len(basis.levels))
    features = basis.features(cells, slice(edges[start], edges[stop]))
    if team.curves is None or start == stop:
        return features[None]
    parts = []
    for (first, last), rank in zip(pairwise(edges[start : stop + 1]), basis.layout[which, N_INPUTS], strict=True):
        own = features[:, first - edges[start] : last - edges[start]]
        parts.append(own @ team.curves[:, first:last, :rank].astype(np.float32))
    return np.concatenate(parts, axis=2)


def as_float32(layers: tuple[Layer, ...]) -> list[Layer]:
    return [Layer(*(array.astype(np.float32) for array in layer)) for layer in layers]


def apply(layer: Layer, inputs: np.ndarray) -> np.ndarray:
    return inputs @ layer.coefs + layer.intercepts[:, None]


def later_layers(layers: list[Layer], smooth: bool, sums: np.ndarray) -> np.ndarray:
    """Scores from the first layer's sums, (members, rows, width)."""
    for layer in layers[1:]:
        sums = apply(layer, sigmoid(sums) if smooth else np.maximum(sums, 0))
    return sums
