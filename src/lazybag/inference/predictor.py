"""From a model and a table to probabilities. Nothing here is needed only for training."""

import sys
from collections.abc import Callable
from functools import cached_property, partial
from importlib import import_module
from typing import Any

import numpy as np

from lazybag.encoding.basis import N_KNOTS
from lazybag.encoding.scaling import Values
from lazybag.inference.reference import dense_answer
from lazybag.inference.shift import LEAST_ROWS, Watch
from lazybag.model.amounts import Amount
from lazybag.model.bag import Bag, Model
from lazybag.utils.threads import blocks, count_threads, each, tapering

BLOCK_SCORES = 2**20  # held at once by a thread
WORTH_THREADS = 1e9  # products, about 10 ms
WORTH_COMPILING, FEW_ROWS = 5e9, 4096  # past that many rows, NumPy's work on each counts too, however small the bag


class Predictor:
    """A model, ready to answer. Any number of threads may share one."""

    def __init__(self, model: Model, compiled: bool = True) -> None:
        self.model, self._compiled = model, compiled
        self._scale = partial(model.encoder.scaler.scale, compiled=compiled)
        self._answers = [_answerer(bag, compiled) for bag in model.bags]
        self._noise = model.noise and Predictor(model.alone(model.noise.bag), compiled)
        n_scores = max(bag.n_members for bag in model.bags) * len(model.classes)
        self._block = min(model.encoder.scaler.block, BLOCK_SCORES // n_scores + 1)
        self._n_weights = sum(stack.n_weights for stack in model.bag.stacks)

    @cached_property
    def watch(self) -> Watch:
        return Watch(self.model, self._compiled)

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """With a warning for each column that looks broken."""
        n_rows, values_of = self.model.encoder.read(X)
        proba = self.from_values(n_rows, values_of, n_jobs)
        if n_rows >= LEAST_ROWS:
            self.watch.check(values_of, n_rows)
        return proba

    def from_values(self, n_rows: int, values_of: Values, n_jobs: int | None = None) -> np.ndarray:
        """Each block of rows is encoded and then answered, so a table's features are never all held."""
        return self._in_blocks(n_rows, partial(self._scale, values_of), n_jobs)

    def from_features(self, features: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        return self._in_blocks(len(features), lambda rows: np.copy(features[rows]), n_jobs)

    def reach(self, features: np.ndarray, n_jobs: int | None = None) -> Callable[[float], np.ndarray]:
        """In a regression, from a coverage to how far these rows' intervals reach, as a share of the span."""
        noise, later = self.model.noise, self.model.later
        assert noise and self._noise
        sizes = self._noise.from_features(features, n_jobs)[:, 1] + noise.floor
        shares = later.shares(features)[:, 0] if later else 0

        def reach(coverage: float) -> np.ndarray:
            factors = noise.at(coverage)
            return sizes * (factors[0] * (1 - shares) + factors[-1] * shares)

        return reach

    def intervals(
        self,
        n_rows: int,
        values_of: Values,
        coverage: float,
        n_jobs: int | None = None,
        proba: np.ndarray | None = None,
    ) -> np.ndarray:
        """(rows, 2). `proba` is the rows' answers, if the caller has them already."""
        amount, found = self.model.decision, np.empty((n_rows, 2))
        assert isinstance(amount, Amount)

        def fill(rows: slice) -> None:
            features = self._scale(values_of, rows)
            answers = self.from_features(features, 1) if proba is None else proba[rows]
            found[rows] = amount.interval(answers, self.reach(features, 1)(coverage))

        each(fill, blocks(n_rows, self._block), count_threads(n_jobs) if n_rows > self._block else 1)
        return found

    def _in_blocks(self, n_rows: int, features_of: Callable[[slice], np.ndarray], n_jobs: int | None) -> np.ndarray:
        """What `features_of` returns is written over."""
        proba = np.empty((n_rows, len(self.model.classes)))
        if n_rows <= self._block and n_rows * self._n_weights <= WORTH_THREADS:
            self._answer(features_of(slice(0, n_rows)), proba)
            return proba
        n_threads = count_threads(n_jobs)

        def fill(rows: slice) -> None:
            self._answer(features_of(rows), proba[rows])

        each(fill, tapering(n_rows, self._block, n_threads), n_threads)
        return proba

    def _answer(self, features: np.ndarray, proba: np.ndarray) -> None:
        later = self.model.later
        if later is None or not (shares := later.shares(features)).any():
            return self._answers[0](self.model.bag.held(features, features), proba)
        proba[...] = 0
        for bag, answer, own in zip(self.model.bags, self._answers, (1 - shares, shares), strict=True):
            if len(rows := np.flatnonzero(own)):
                answer(bag.held(features[rows]), part := np.empty((len(rows), proba.shape[1])))
                proba[rows] += own[rows] * part
        return None


def _answerer(bag: Bag, compiled: bool) -> Callable[[np.ndarray, np.ndarray], None]:
    # Only files of format 1 have bins without curves, which the kernels do not read.
    if (
        compiled
        and bag.head.compiled
        and all(stack.basis.rank or not stack.basis.layout[:, N_KNOTS].any() for stack in bag.stacks)
    ):
        return import_module("lazybag.inference.compiled").CompiledBag(bag)
    return partial(dense_answer, bag)


def predictor_for(model: Model, n_rows: float) -> Predictor:
    """For a process that predicts once: by matrix products, if they would finish before numba had started."""
    work = n_rows * sum(stack.n_weights + 100 * stack.basis.n_terms for stack in model.bag.stacks)
    small = work < WORTH_COMPILING and n_rows <= FEW_ROWS and "lazybag.inference.compiled" not in sys.modules
    return Predictor(model, compiled=not small)
