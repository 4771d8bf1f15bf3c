"""From a model and a table to probabilities. Nothing here is needed only for training."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np

from lazybag.encoding.features import N_INPUTS
from lazybag.model import Layer, Model, Team, probabilities, sigmoid
from lazybag.packing import LANES, STRIP, Packing, joined, pack
from lazybag.threads import count_threads, each

BLOCK = 4096  # rows scored at once, at most
BLOCK_SCORES = 2**20
CELLS_TOGETHER = 2**13  # expanded at once, then passed through each member while its weights are in cache


class Scorer:
    """From cells to the scores of packed members: float32 (members, rows, outputs)."""

    def __init__(self, packing: Packing, members: np.ndarray, smooth: bool, layout: np.ndarray | None = None) -> None:
        from lazybag.kernels import forward, inputs

        basis, n_cells = packing.basis, len(packing.basis.levels)
        self._kernel, self._shape = forward.score_rows, (len(members), packing.n_outputs)
        layout = basis.layout if layout is None else layout
        self._fixed = layout, basis.knots, members, basis.n_inputs, packing.depth, basis.rank > 0, smooth
        together = min(max(CELLS_TOGETHER // max(n_cells, 1), 16), 64)
        self._new_work = partial(inputs.new_work, n_cells, packing.room, 2 * together)
        self._spare: list[Any] = []  # scratch space, which takes longer to make than a row does to score

    def __call__(self, cells: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        scores = np.empty((self._shape[0], len(cells), self._shape[1]), dtype=np.float32) if out is None else out
        try:
            work = self._spare.pop()  # atomic, so threads never share one
        except IndexError:
            work = self._new_work()
        self._kernel(cells, *self._fixed, scores, *work)
        self._spare.append(work)
        return scores


def scorer(team: Team, smooth: bool) -> Callable[..., np.ndarray]:
    """A `Scorer`, or what is called like one. The team's units are sigmoid if `smooth`, else ReLU."""
    n_members, n_outputs = team.n_members, team.layers[-1].coefs.shape[2]
    abreast = min(STRIP // team.width, n_members) if len(team.layers) == 2 and team.curves is None else 1
    if abreast <= 1:
        return Scorer(Packing.of(team), pack(team), smooth, _without_silent_cells(team))
    wide = joined(team, abreast)  # five times faster for width 8 on 300 columns
    score_joined = Scorer(Packing.of(wide), pack(wide), smooth)

    def score(cells: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        apart = score_joined(cells).reshape(wide.n_members, len(cells), abreast, n_outputs).transpose(0, 2, 1, 3)
        scores = apart.reshape(wide.n_members * abreast, len(cells), n_outputs)[:n_members]
        if out is not None:
            out[...] = scores
        return scores

    return score


def _without_silent_cells(team: Team) -> np.ndarray:
    """The layout, with no inputs for a cell whose curves are zero in every member."""
    layout = team.basis.layout.copy()
    if team.curves is not None:
        layout[:, N_INPUTS] *= np.bincount(team.basis.tents.cell, team.curves.any(axis=(0, 2)), len(layout)) > 0
    return layout


def dense_scores(team: Team, smooth: bool, cells: np.ndarray, out: np.ndarray) -> None:
    """The same scores by matrix products: slower per row, but spared the 0.15 s that numba takes to start."""
    layers = as_float32(team.layers)
    out[...] = later_layers(layers, smooth, apply(layers[0], dense_inputs(team, cells)))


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


class Predictor:
    """A model, ready to answer. Any number of threads may share one."""

    def __init__(self, model: Model, compiled: bool = True) -> None:
        self.model = model
        bag = model.bag
        smooth = bag.recipe == "paper"
        self._scorers: list[Callable[[np.ndarray, np.ndarray], Any]] = [
            scorer(team, smooth) if compiled else partial(dense_scores, team, smooth) for team in bag.teams
        ]
        self._kernel = import_module("lazybag.kernels.answer").answer if compiled else None
        ends = np.cumsum([0, *(team.n_members for team in bag.teams)]).tolist()
        self._places = [slice(*span) for span in pairwise(ends)]
        self._block = max(1, min(BLOCK, BLOCK_SCORES // (bag.n_members * len(model.classes))))

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.model,)

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        return self.from_cells(self.model.encoder.transform(X), n_jobs)

    def from_cells(self, cells: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        first = self._answer(cells[: self._block])
        if len(cells) <= self._block:
            return first
        proba = np.empty((len(cells), first.shape[1]))
        proba[: self._block] = first

        def fill(start: int) -> None:
            proba[start : start + self._block] = self._answer(cells[start : start + self._block])

        each(fill, range(self._block, len(cells), self._block), count_threads(n_jobs))
        return proba

    def _answer(self, cells: np.ndarray) -> np.ndarray:
        bag, shape = self.model.bag, (len(cells), len(self.model.classes))
        size = self._places[-1].stop * shape[0] * shape[1]
        flat = np.zeros((1, size + LANES), dtype=np.float32)
        scores = flat[0, :size].reshape(self._places[-1].stop, *shape)
        for score, place in zip(self._scorers, self._places, strict=True):
            score(cells, scores[place])
        if self._kernel is None:
            return probabilities(bag, scores)
        voting = bag.recipe == "paper"
        proba, mixing = np.zeros(shape), bag.recalibrated or not voting
        shares = np.zeros(shape) if bag.recalibrated else proba if voting else proba[:0]
        self._kernel(scores, flat, bag.say, bag.offset, mixing, proba, shares)
        return proba


def predictor_for(model: Model, n_rows: int) -> Predictor:
    """For a process that predicts once: by matrix products, if they would finish before numba had started."""
    work = n_rows * sum(team.n_weights + 100 * team.basis.n_features for team in model.bag.teams)
    small = work < 5e9 and n_rows <= BLOCK and "lazybag.kernels.forward" not in sys.modules
    return Predictor(model, compiled=not small)
