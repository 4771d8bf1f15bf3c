"""A wide table's answers along the paths of `shapley`, in a time that grows with the columns and not their square."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from lazybag.encoding.basis import FIRST_INPUT
from lazybag.inference.compiled import mix, new_scores
from lazybag.inference.reference import dense_inputs
from lazybag.kernels.predict_paths import score_paths
from lazybag.kernels.products import QUAD, WORD
from lazybag.model.bag import Bag, Model
from lazybag.model.packing import aligned_zeros, pack


class Walker:
    """For bags of ReLU members. `turns`, (paths, columns), says when each path takes each column."""

    def __init__(self, model: Model, columns: list[slice], starts: np.ndarray, turns: np.ndarray) -> None:
        self._model, self._starts, self._turns = model, starts, turns
        self._firsts, self._orders = np.array([own.start for own in columns]), np.argsort(turns, axis=1)
        self._packed = [[pack(stack) for stack in bag.stacks] for bag in model.bags]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """(rows * paths * columns, classes): the probabilities after each step."""
        proba = self._answer(self._model.bag, self._packed[0], features)
        if (later := self._model.later) is None:
            return proba
        times = np.column_stack([self._along(features, own.feature) for own in later.periods])
        shares = replace(later, periods=[own._replace(feature=at) for at, own in enumerate(later.periods)]).shares(
            times
        )
        return (
            proba * (1 - shares) + self._answer(later.bag, self._packed[1], features) * shares
            if shares.any()
            else proba
        )

    def _along(self, features: np.ndarray, at: int) -> np.ndarray:
        """One feature after each step."""
        taken = self._turns[:, self._firsts.searchsorted(at, "right") - 1, None] <= np.arange(len(self._firsts))
        return np.where(taken, features[:, at, None, None], np.resize(self._starts[:, at], len(taken))[:, None]).ravel()

    def _answer(self, bag: Bag, packed: list[np.ndarray], features: np.ndarray) -> np.ndarray:
        proba = np.empty((len(features) * self._turns.size, len(self._model.classes)))
        rows = bag.held(np.vstack([self._starts, features]))
        scores = new_scores(bag.n_members, proba.shape[1], len(proba) + QUAD)
        spans = pairwise(np.cumsum([0, *map(len, packed)]))
        for stack, members, (first, stop) in zip(bag.stacks, packed, spans, strict=True):
            edges = np.append(stack.basis.layout[self._firsts, FIRST_INPUT], stack.basis.n_inputs).astype(np.int64)
            width = members.shape[2]
            parts, hidden = aligned_zeros(len(self._starts) + 1, len(edges), width), aligned_zeros(2, WORD, width)
            marks = np.empty((WORD, width // WORD), np.uint64)
            inputs, widths = np.ascontiguousarray(dense_inputs(stack, rows)), np.array(stack.widths, np.int64)
            score_paths(inputs, edges, self._orders, members, widths, scores[first:stop], parts, hidden, marks)
        mix(bag, scores, proba)
        return proba
