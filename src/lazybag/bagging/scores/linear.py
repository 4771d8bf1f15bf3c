"""Logistic regression on sparse tokens, for every fold and every output at once."""

from collections.abc import Iterator
from itertools import islice
from math import inf
from time import monotonic
from typing import Any, NamedTuple, Self

import numpy as np

from lazybag.bagging.splits import draw_folds, n_groups
from lazybag.encoding.lookup import MOST_SCORES, NO_KEYS, NO_WEIGHTS, Lookup
from lazybag.training.rows import Rows
from lazybag.utils.threads import blocks

FOLDS = 5
CELLS = 2**24  # rows times folds, within which more folds than those may be asked for
SHARED = 2  # rows that must have a token for it to get a weight
PENALTIES = (27, 9, 3, 1, 1 / 3, 1 / 9, 1 / 27, 1 / 81)  # each starts from the weights of the one before
STEPS = 3  # for each
SLIGHT = 0.01  # of the gain so far: a smaller penalty that adds less is the last
TOGETHER = 2**22  # weights or scores worked on at once


class Folds(NamedTuple):
    """The rows' targets, and how they are dealt."""

    targets: np.ndarray  # float32 (rows, outputs), from 0 to 1
    weights: np.ndarray  # float32 (rows,)
    own: np.ndarray  # (rows,): the fold whose model scores each
    trains: np.ndarray  # bool (rows, folds)
    groups: np.ndarray | None  # if there are enough to count as the independent cases
    deadline: float = inf

    @classmethod
    def of(cls, data: Rows, most: int = FOLDS, deadline: float = inf) -> Self:
        """`most` folds for one output, and fewer for more. With periods, a fold is a period and its group."""
        targets = _targets(data)
        if data.periods is None or data.groups is None:
            n_folds = min(max(min(most // targets.shape[1], CELLS // len(targets)), FOLDS), n_groups(data))
            own = periods = draw_folds(data, n_folds, 1, np.random.default_rng([0, 1]))[0]
        else:
            own, periods = data.groups, data.periods
        folds, weights = np.arange(own.max() + 1), data.weights_of(slice(None)).astype(np.float32)
        trains = (own[:, None] != folds) & (periods[:, None] != folds)
        return cls(targets, weights, own, trains, None if data.has_large_groups(100) else data.groups, deadline)

    def take(self, rows: np.ndarray | slice) -> Folds:
        groups = None if self.groups is None else self.groups[rows]
        return Folds(self.targets[rows], self.weights[rows], self.own[rows], self.trains[rows], groups, self.deadline)

    def held_out(self, scores: np.ndarray) -> np.ndarray:
        """From every fold's scores, (rows, folds, outputs), to each row's own."""
        return scores[np.arange(len(scores)), self.own]


def _targets(data: Rows) -> np.ndarray:
    """Each class against the rest or, of many classes, random halves of them against the other halves."""
    outputs = np.eye(data.n_classes)[:, int(data.n_classes == 2) :]
    if data.n_classes > MOST_SCORES:
        outputs = np.random.default_rng(0).random((data.n_classes, MOST_SCORES)).round()
    return (data.targets @ outputs if data.targets.size else outputs[data.labels]).astype(np.float32)


def sparse(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], values: Any = 1) -> Any:
    """A float32 matrix in which entries that share a place add up."""
    from scipy.sparse import csr_array  # 0.1 s, which a table without tokens is spared

    places = rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False)
    return csr_array((np.full(len(rows), values, dtype=np.float32), places), shape=shape)


class Design(NamedTuple):
    """The matrix of rows by tokens, which is `units @ parts` if there are `parts`: a word is a unit of many tokens."""

    units: Any
    keys: np.ndarray  # (tokens,), ascending
    priors: np.ndarray | float = 1.0  # (tokens,): how large each one's weight may be expected to be, beside the others
    parts: Any = None

    def times(self, weights: np.ndarray) -> np.ndarray:
        return self.units @ (weights if self.parts is None else self.parts @ weights)

    def sums(self, values: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
        """The transpose times (rows, any). `cells` stand in for the units' own."""
        units = self.units
        if cells is not None:
            units = type(units)((cells, units.indices, units.indptr), shape=units.shape)
        return units.T @ values if self.parts is None else self.parts.T @ (units.T @ values)

    def rows_with(self, rows: np.ndarray) -> np.ndarray:
        """For each set of rows in bool (rows, sets), how many have each token, or each unit that it is a part of."""
        return self.sums(rows.astype(np.float32), np.ones_like(self.units.data))

    def shared(self, most: int | None = None) -> tuple[Design, np.ndarray]:
        """Without the tokens of single rows, and with how many rows have each of the others."""
        counts = self.rows_with(np.ones(self.units.shape[0], dtype=bool))
        kept = np.flatnonzero(counts >= SHARED)
        if most is not None and len(kept) > most:
            kept = np.sort(np.argsort(-counts, kind="stable")[:most])
        matrix = {"units": self.units[:, kept]} if self.parts is None else {"parts": self.parts[:, kept]}
        priors = np.broadcast_to(self.priors, counts.shape)[kept]
        return self._replace(keys=self.keys[kept], priors=priors, **matrix), counts[kept]


class Fitted(NamedTuple):
    weights: np.ndarray  # float32 (tokens, folds, outputs)
    scores: np.ndarray  # float32 (rows, outputs): cross-fitted, in log odds from the mean
    stages: int  # how many of the penalties it went through

    def lookup(self, keys: np.ndarray) -> Lookup:
        """The mean of the folds' models."""
        weights = np.clip(self.weights.mean(axis=1), -6e4, 6e4).astype(np.float16)
        kept = weights.any(axis=1)
        return Lookup(keys[kept], weights[kept]) if kept.any() else Lookup(NO_KEYS, NO_WEIGHTS)


def cross_fit(design: Design, folds: Folds, stages: int = 0) -> Fitted:
    """Without `stages`, the penalty is lowered for as long as the held-out rows gain, and there is time."""
    (n_rows, n_outputs), n_folds, n_tokens = folds.targets.shape, folds.trains.shape[1], len(design.keys)
    weights, scores = np.zeros((n_tokens, n_folds, n_outputs), np.float32), np.zeros((n_rows, n_outputs), np.float32)
    for outputs in blocks(n_outputs * bool(n_tokens), TOGETHER // (max(n_rows, n_tokens) * n_folds) + 1):
        path, best, reached = _path(design, folds._replace(targets=folds.targets[:, outputs])), -np.inf, 1
        for stage, (own, held, gain) in enumerate(islice(path, stages or None), 1):
            rise = gain - best
            if stages or rise > 0:
                weights[:, :, outputs], scores[:, outputs], best, reached = own, held, gain, stage
            if not stages and (rise <= SLIGHT * abs(gain) or monotonic() > folds.deadline):
                break
        stages = reached
    return Fitted(weights, scores, stages)


def _path(design: Design, folds: Folds) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """For each penalty: the weights, the held-out scores, and how much those lower the log loss.

    By conjugate gradients (Polak and Ribière, 1969), with one Newton step along each direction. Each fold and output is
    a column of its own. The intercept stays at the fold's mean.
    """
    (n_rows, n_outputs), n_folds = folds.targets.shape, folds.trains.shape[1]
    trains = np.repeat(folds.trains * folds.weights[:, None], n_outputs, axis=1)
    targets, tiny = np.tile(folds.targets, n_folds), np.float32(1e-20)
    means = (np.einsum("ij,ij->j", trains, targets) / (trains.sum(axis=0) + tiny)).clip(1e-4, 1 - 1e-4)
    offsets, variances = np.log(means / (1 - means)), means * (1 - means)
    squares = design.sums(folds.weights[:, None], np.square(design.units.data))
    priors = np.square(design.priors, dtype=np.float32).reshape(-1, 1)
    priors = priors * np.float32(n_rows / (np.sum(priors * squares) + tiny))  # so that a row's length is about one
    # A token that a fold's rows do not share is as unknown to it as such a token is to the final model.
    known = np.repeat(design.rows_with(folds.trains) >= SHARED, n_outputs, axis=1) / variances
    weights, scores = np.zeros(known.shape, np.float32), np.zeros(trains.shape, np.float32)
    for penalty in PENALTIES:
        pulls, scales = penalty / priors * variances, known / (penalty / priors + squares)
        direction, last, last_size = np.zeros_like(weights), weights, np.inf
        for _ in range(STEPS):
            outputs = 0.5 + 0.5 * np.tanh((scores + offsets) / 2)
            slope = design.sums(trains * (targets - outputs)) - pulls * weights
            scaled = slope * scales
            size = _dots(slope, scaled)
            direction = scaled + direction * np.maximum((size - _dots(last, scaled)) / last_size, 0)
            change, last, last_size = design.times(direction), slope, size + tiny
            # Half of the curvature is that at the mean, so that no step overshoots where the outputs are near certain.
            bends = trains * (outputs * (1 - outputs) + variances) / 2
            step = _dots(slope, direction) / (
                _dots(bends * change, change) + _dots(pulls * direction, direction) + tiny
            )
            weights, scores = weights + step * direction, scores + step * change
        held, start = folds.held_out(scores.reshape(n_rows, n_folds, -1)), offsets.reshape(n_folds, -1)[folds.own]
        gains = folds.targets * held - np.logaddexp(0, start + held) + np.logaddexp(0, start)
        yield weights.reshape(-1, n_folds, n_outputs), held, float(np.sum(gains * folds.weights[:, None], dtype=float))


def _dots(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", one, other)
