"""From a model and a table to probabilities. Nothing here is needed only for training."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lazybag.encoding.features import Basis
from lazybag.model import Model, Team, probabilities, sigmoid
from lazybag.packing import pack
from lazybag.threads import Threads, count_threads

BLOCK = 4096  # rows scored at once, at most
BLOCK_SCORES = 2**20


def packed_scores(basis: Basis, members: np.ndarray, depth: int, smooth: bool, n_outputs: int, cells: np.ndarray) -> np.ndarray:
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
    values = team.basis.features(cells).astype(float)
    for layer in team.layers:
        scores = values @ layer.coefs.astype(float) + layer.intercepts[:, None]
        values = sigmoid(scores) if smooth else np.maximum(scores, 0)
    return scores


class Predictor:
    """A model, ready to answer. Any number of threads may share one."""

    def __init__(self, model: Model, compiled: bool = True) -> None:
        self.model = model
        bag = model.bag
        smooth = bag.recipe == "paper"
        self._scorers = [scorer(team, smooth) if compiled else partial(dense_scores, team, smooth) for team in bag.teams]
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
