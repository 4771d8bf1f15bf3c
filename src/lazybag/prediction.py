"""From a model and a table to probabilities. Nothing here is needed only for training."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from lazybag.dense import dense_answer
from lazybag.model import Model
from lazybag.packing import LANES, padded
from lazybag.threads import blocks, count_threads, each

FEW_ROWS = 4096  # past which NumPy's work on each row counts too, however small the bag
BLOCK_SCORES = 2**17  # held at once, so that they stay in cache


class Predictor:
    """A model, ready to answer. Any number of threads may share one."""

    def __init__(self, model: Model, compiled: bool = True) -> None:
        self.model, bag = model, model.bag
        self._answer = import_module("lazybag.scoring").CompiledBag(bag) if compiled else partial(dense_answer, bag)
        self._step = padded(BLOCK_SCORES // (bag.n_members * len(model.classes)) + 1, LANES)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.model,)

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """Each block of rows is encoded and then answered, so a table's cells are never all held."""
        n_rows, values_of = self.model.encoder.read(X)
        return self._in_blocks(n_rows, partial(self.model.encoder.scaler.scale, values_of), n_jobs)

    def from_cells(self, cells: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        return self._in_blocks(len(cells), cells.__getitem__, n_jobs)

    def _in_blocks(self, n_rows: int, cells_of: Callable[[slice], np.ndarray], n_jobs: int | None) -> np.ndarray:
        proba = np.empty((n_rows, len(self.model.classes)))

        def fill(rows: slice) -> None:
            cells, own = cells_of(rows), proba[rows]
            for start in range(0, len(cells), self._step):
                self._answer(cells[start : start + self._step], own[start : start + self._step])

        parts = blocks(n_rows, self.model.encoder.scaler.block)
        each(fill, parts, count_threads(n_jobs) if len(parts) > 1 else 1)
        return proba


def predictor_for(model: Model, n_rows: int) -> Predictor:
    """For a process that predicts once: by matrix products, if they would finish before numba had started."""
    work = n_rows * sum(team.n_weights + 100 * team.basis.n_features for team in model.bag.teams)
    small = work < 5e9 and n_rows <= FEW_ROWS and "lazybag.scoring" not in sys.modules
    return Predictor(model, compiled=not small)
