"""From a model and a table to probabilities. Nothing here is needed only for training."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lazybag.encoding.features import Basis
from lazybag.model import Layer, Model, Team, probabilities, sigmoid
from lazybag.packing import pack
from lazybag.threads import Threads, count_threads

BLOCK = 4096  # rows scored at once, at most
BLOCK_SCORES = 2**20


def packed_scores(
    basis: Basis, members: np.ndarray, depth: int, smooth: bool, n_outputs: int, cells: np.ndarray
) -> np.ndarray:
    """The scores of packed members: float32 (members, rows, outputs)."""
    from lazybag.kernels import forward

    scores = np.empty((len(members), len(cells), n_outputs), dtype=np.float32)
    work = forward.new_work(cells.shape[1], members.shape[2], depth, min(len(cells), forward.BLOCK) or 1)
    forward.score_rows(cells, basis.layout, basis.knots, members, basis.n_features, smooth, scores, work)
    return scores


def scorer(team: Team, smooth: bool) -> Callable[[np.ndarray], np.ndarray]:
    """A function from cells to the team's scores. Its units are sigmoid if `smooth`, else ReLU."""
    n_outputs = team.layers[-1].coefs.shape[2]
    return partial(packed_scores, team.basis, pack(team.layers), len(team.layers) - 1, smooth, n_outputs)


def dense_scores(team: Team, smooth: bool, cells: np.ndarray) -> np.ndarray:
    """The same scores by matrix products: slower per row, but spared the 0.4 s that numba takes to start."""
    layers = as_float32(team.layers)
    return later_layers(layers, smooth, apply(layers[0], team.basis.features(cells)))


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
        self._scorers = [
            scorer(team, smooth) if compiled else partial(dense_scores, team, smooth) for team in bag.teams
        ]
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
        blocks = [slice(start, start + self._block) for start in range(self._block, len(cells), self._block)]
        with Threads(cells, count_threads(n_jobs)) as threads:
            answers = threads.map(lambda cells, rows, halt: self._answer(cells[rows]), blocks)
            for rows, answer in zip(blocks, answers, strict=True):
                proba[rows] = answer
        return proba

    def _answer(self, cells: np.ndarray) -> np.ndarray:
        return probabilities(self.model.bag, (score(cells) for score in self._scorers))


def is_small_job(model: Model, n_rows: int) -> bool:
    """Whether matrix products would finish before numba had started."""
    work = n_rows * sum(team.n_weights + 100 * team.basis.n_features for team in model.bag.teams)
    return work < 5e9 and n_rows <= BLOCK and "lazybag.kernels.forward" not in sys.modules


def predict_cells(model: Model, cells: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """For a process that predicts once."""
    return Predictor(model, compiled=not is_small_job(model, len(cells))).from_cells(cells, n_jobs)
