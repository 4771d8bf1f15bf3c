"""The default recipe's trainer: one member, advanced a round at a time."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from math import prod

import numpy as np

from lazybag.encoding.basis import FIRST, FIRST_INPUT, MAX_RANK, N_INPUTS, N_KNOTS, Basis
from lazybag.inference.compiled import Scorer
from lazybag.kernels import batch_training as kernels
from lazybag.kernels.batch_inputs import BLOCK, Work, new_work
from lazybag.kernels.compile import read_only
from lazybag.kernels.predict_inputs import Scratch
from lazybag.model.bag import Layer, Stack
from lazybag.model.kinds import Kind
from lazybag.model.packing import Packing, aligned_zeros, first_row
from lazybag.training.monotone import start_within, weight_limits
from lazybag.training.order import draw_rows
from lazybag.training.priors import input_precisions
from lazybag.training.rows import Link, Rows
from lazybag.utils.spares import Spares

FULL_PACE = 6  # knots; 10% less log loss with 100 bins on 100,000 generated rows
FULL_RATE = 5_000  # steps, after which the rate falls: 3% less log loss on a table that takes 14,000
FEW_FEATURES = 100
CURVE_PACE = 4.0  # times the layers' rate
LEVEL_SPREAD = 0.5  # of the first values of a category's curves
SELECTING = 1.5  # how far a lasso must have pulled before it has silenced anything
LONGEST_WAIT = 300  # steps, or the time would grow faster than the columns
SILENT = 1e-3  # a feature whose effect on a member is under this share of the largest has none
SPENT = 1e-5  # of the rate: a step far smaller than what any lasso takes back
SPENT_AFTER = 200  # steps, before which too few features are lost to be worth a search
FIRST_RANGE = 1.5  # weights start within this, over the root of their unit's number of inputs
MEMORY = 5  # step t counts as t**MEMORY in the averaged weights, so the last third of training dominates
SHIFTS = 1024  # a row's dropout mask is a window at one of this many places in a random strip
ROWS_PER_CALL = 2**19


def batch_size(n_rows: int, labelled: bool = True) -> int:
    """128 rows; all of a member's on a small table; and up to 1,024 where that still leaves 200 steps an epoch.

    Targets are less noisy than labels, and twice the rows gave a regression 3% less error.
    """
    return min(max(128 if labelled else 256, n_rows // 200 // BLOCK * BLOCK), 1024, max(n_rows * 5 // 6, 16))


@dataclass(frozen=True)
class Architecture:
    """What the members of one kind share."""

    kind: Kind
    basis: Basis
    n_classes: int
    batch: int
    signs: np.ndarray | None = None  # of the features with which the answer must rise or fall
    _precisions: list[np.ndarray] = field(default_factory=list, init=False, compare=False)  # filled at first use
    works: Spares[Work] = field(default_factory=Spares, init=False, compare=False)
    _scratches: Spares[Scratch] = field(default_factory=Spares, init=False, compare=False)

    def __post_init__(self) -> None:
        if self._binned.size and not self.basis.rank:
            raise ValueError("Bins can only be trained as curves. Give the kind a rank.")

    @cached_property
    def packing(self) -> Packing:
        return Packing(self.basis, (self.kind.width,) * self.kind.depth, self.n_classes)

    @property
    def n_weights(self) -> int:
        return prod(self.packing.shape)

    def turned(self, packed: np.ndarray) -> np.ndarray:
        """A copy with the weights between hidden layers transposed: from the packing to the kernel's state, or back."""
        copy, room = aligned_zeros(*packed.shape), self.packing.room
        copy[...] = packed
        for layer in range(1, self.kind.depth):
            first = first_row(layer, self.basis.n_inputs, room)
            copy[..., first : first + room, :] = packed[..., first : first + room, :].mT
        return copy

    def scores(self, weights: np.ndarray, features: np.ndarray) -> np.ndarray:
        return Scorer(self.packing, weights[None], False, self._scratches)(features)[0]

    def finished(self, members: list[np.ndarray], weight: float = 1.0) -> Stack:
        """Members in 16 bits: half the file, for an error of 1 in 2,000."""
        views = self.packing.stack(np.array(members, dtype=np.float16))
        layers = tuple(Layer(*map(np.ascontiguousarray, layer)) for layer in views.layers)
        if views.curves is None or not len(self.basis.levels):
            return Stack(self.basis, layers, weight, views.curves)
        # The running average keeps a trace of what the lasso silenced. Without it, prediction can skip the feature.
        first, first_input = self.basis.layout[:, [FIRST, FIRST_INPUT]].T
        heights = np.maximum.reduceat(np.abs(views.curves).max(axis=2), first, axis=1)
        effects = heights * np.maximum.reduceat(
            np.linalg.norm(layers[0].coefs.astype(float), axis=2), first_input, axis=1
        )
        heard = effects >= SILENT * effects.max(axis=1, keepdims=True)
        return Stack(self.basis, layers, weight, views.curves * heard[:, self.basis.tents.feature, None])

    @cached_property
    def _binned(self) -> np.ndarray:
        """Three rows, with a column for each binned feature: its first knot, that at its median, and its last."""
        features = np.flatnonzero(self.basis.layout[:, N_KNOTS])
        first, n_knots = self.basis.layout[features, FIRST] + 1, self.basis.layout[features, N_KNOTS]
        return np.array([first, first + (self.basis.knots[features] < 0).sum(axis=1), first + n_knots - 1])

    @cached_property
    def sides(self) -> np.ndarray:
        """See `lazybag.kernels.batch_training`."""
        first, median, last = self._binned
        stride = np.repeat([-MAX_RANK, MAX_RANK], len(median))
        nearest, count = np.tile(median, 2) * MAX_RANK + stride, np.concatenate([median - first, last - median])
        return np.column_stack([nearest, stride, count]).astype(np.int32)

    @cached_property
    def limits(self) -> np.ndarray:
        return (
            np.empty((0, 0, 0), np.float32)
            if self.signs is None
            else self.turned(weight_limits(self.packing, self.signs))
        )

    def inputs(self, state: np.ndarray, n_steps: int) -> kernels.Inputs:
        """For a member in this state, after so many steps. On a wide table, most of its weights may need no more."""
        basis, sides, still = self.basis, self.sides, np.zeros(state.shape[1], bool)
        if basis.rank and len(basis.levels) > FEW_FEATURES and n_steps >= SPENT_AFTER:
            lost, rows = lost_features(self.packing, state), self.packing.curve_rows
            terms = np.ones((rows.stop - rows.start, self.packing.room // MAX_RANK), bool)
            terms.flat[: basis.n_terms] = lost[basis.tents.feature]
            still[: basis.n_inputs], still[rows] = lost.repeat(basis.layout[:, N_INPUTS]), terms.all(axis=1)
            sides = sides[np.tile(~lost[basis.layout[:, N_KNOTS] > 0], 2)]
        arrays = read_only(basis.layout, basis.knots, sides, self.pace, self.limits, still)
        return kernels.Inputs._make([*arrays, basis.n_inputs])

    @property
    def error_rule(self) -> kernels.ErrorRule:
        kind = self.kind
        limits = np.float32(kind.margin), np.float32(kind.tolerance)
        return kernels.ErrorRule(int(kind.objective), kind.rivals == "top", int(self.n_classes), *limits)

    def priors(self, features: np.ndarray, n_rows: int) -> kernels.Priors:
        """For a member that trains on so many rows of the one table that this architecture is made for."""
        if not self._precisions:
            self._precisions.append(input_precisions(self.basis, features))
        part = self.batch / n_rows
        (inputs,) = read_only(self._precisions[0] * np.float32(self.kind.prior * part))
        return kernels.Priors(inputs, np.float32(self.kind.curve_prior * part))

    @property
    def input_pace(self) -> float:
        """A unit sums the steps of all its features, so many take smaller ones."""
        return float((FEW_FEATURES / max(len(self.basis.levels), FEW_FEATURES)) ** 0.75)

    @property
    def steps_to_select(self) -> float:
        """How long a strong lasso takes to silence useless columns. Until then, the loss says little of the kind."""
        if self.kind.lasso < 1:
            return 0
        return min(SELECTING / (self.kind.rate * self.kind.lasso * self.input_pace), LONGEST_WAIT)

    @cached_property
    def pace(self) -> np.ndarray:
        """The curves'. A far knot sums the steps of those before it, so many take smaller ones."""
        rows = self.packing.curve_rows
        pace = np.zeros((rows.stop - rows.start, self.packing.room), dtype=np.float32)
        if self.basis.rank:
            (curves,) = self.packing.curves(pace[None])
            curves[...] = self.basis.has_curve * CURVE_PACE * self.input_pace
            for first, median, last in self._binned.T.tolist():
                curves[first : last + 1] *= (FULL_PACE / max(last + 1 - first, FULL_PACE)) ** 0.5
                curves[median] = 0
        return pace


def lost_features(packing: Packing, state: np.ndarray) -> np.ndarray:
    """Which have weights and curves of zero, and no momentum left. Each lacks a slope for want of the other."""
    first, first_input = packing.basis.layout[:, [FIRST, FIRST_INPUT]].T
    moving = (state[kernels.WEIGHTS] != 0) | (np.square(state[kernels.MEAN]) > SPENT**2 * state[kernels.SQUARE])
    curves = np.logical_or.reduceat(moving[packing.curve_rows].ravel(), first * MAX_RANK)
    return ~(curves | np.logical_or.reduceat(moving[: packing.basis.n_inputs].any(axis=1), first_input))


@lru_cache(8)  # a kind's members take the same steps
def schedule(kind: Kind, input_pace: float, done: int, n_steps: int) -> np.ndarray:
    """The kernel's plan of the next steps."""
    step = np.arange(done + 1, done + n_steps + 1)
    plan = np.empty((n_steps, 6), dtype=np.float32)
    rate = kind.rate * np.sqrt(np.minimum(FULL_RATE / step, 1))
    plan[:, kernels.RATE] = rate * np.sqrt(1 - kernels.BETA2**step) / (1 - kernels.BETA1**step)
    plan[:, kernels.INPUT_RATE] = plan[:, kernels.RATE] * input_pace
    plan[:, kernels.DECAY] = 1 - rate * kind.decay
    # As a net converges, its slopes sink into noise, and a steady lasso would silence every column.
    eased = rate * np.sqrt(np.minimum(kind.strict_steps / (step * input_pace), 1))
    plan[:, kernels.LASSO] = eased * kind.lasso * input_pace
    plan[:, kernels.CURVE_LASSO] = eased * kind.curve_lasso
    plan[:, kernels.AVERAGING] = (MEMORY + 1) / (step + MEMORY)
    return plan


class Trainer:
    """A member in training: all that passes between a worker and the caller."""

    def __init__(self, architecture: Architecture, rng: np.random.Generator) -> None:
        self.architecture, self.rng = architecture, rng
        self.n_steps = 0
        self.n_passes = self.n_updates = 0  # rows passed forward in the latest round, and back
        self._rests = np.empty((0, 2), np.uint8)
        kind = architecture.kind
        self.state = aligned_zeros(5, *architecture.packing.shape)
        stack = architecture.packing.stack(self.state[:1])
        first, *others = stack.layers
        first.coefs[0] = self._uniform(len(stack.basis.levels), *first.coefs.shape[1:]) * (1 + kind.scatter)
        first.intercepts[0] = rng.normal(0, kind.scatter, kind.width) if kind.scatter else 0
        if stack.curves is not None:
            self._start_curves(stack.curves[0], stack.basis)
        for layer in others:
            layer.coefs[0] = self._uniform(kind.width, *layer.coefs.shape[1:])
        others[-1].coefs[0] *= 0.15  # near-equal first outputs: 1% less log loss, and fewer steps
        # Outputs start at 1 / classes. From 0.5, CB1 pushes so many rivals down at once that every unit dies.
        others[-1].intercepts[0] = -np.log(architecture.n_classes - 1)
        self.state[kernels.WEIGHTS] = architecture.turned(self.state[kernels.WEIGHTS])
        if architecture.signs is not None:
            start_within(self.state[kernels.WEIGHTS], architecture.limits)
        kept = rng.random((kind.depth if kind.dropout else 0, SHIFTS + architecture.packing.room)) >= kind.dropout
        self.masks = kept / np.float32(1 - kind.dropout)

    def _start_curves(self, curves: np.ndarray, basis: Basis) -> None:
        """A number's first curve starts as a line, and its others as nothing. A category's start at random."""
        levels = basis.levels[basis.tents.feature] > 0
        curves[levels] = self.rng.normal(0, LEVEL_SPREAD / basis.rank**0.5, (levels.sum(), basis.rank))
        curves *= basis.has_curve
        curves[basis.layout[basis.levels == 0, FIRST], 0] = 1

    def _uniform(self, n_inputs: int, *shape: int) -> np.ndarray:
        return (self.rng.random(shape, dtype=np.float32) - 0.5) * (2 * FIRST_RANGE / max(n_inputs, 1) ** 0.5)

    @property
    def weights(self) -> np.ndarray:
        """A copy of the averaged weights, as they are packed."""
        return self.architecture.turned(self.state[kernels.AVERAGE])

    def advance(self, data: Rows, rows: np.ndarray, n_steps: int, halt: np.ndarray) -> None:
        architecture, last = self.architecture, self.n_steps + n_steps
        self.n_passes = self.n_updates = 0
        if len(self._rests) != len(data.labels):
            self._rests = np.zeros((len(data.labels), 2), np.uint8)
        (lengths,) = read_only(np.array(architecture.kind.rests, np.uint8))
        rests = kernels.Rests(lengths, self._rests, np.empty(architecture.batch, np.int32))
        examples = kernels.Examples(*read_only(data.features, data.labels, data.targets))
        link = kernels.Link(*map(np.float32, data.link or Link()))
        dropout = kernels.Dropout(read_only(self.masks)[0], np.float32(1 / (1 - architecture.kind.dropout)))
        inputs, rule = architecture.inputs(self.state, self.n_steps), architecture.error_rule
        work = architecture.works.take(partial(new_work, architecture.packing))
        priors = architecture.priors(data.features, len(rows))
        while self.n_steps < last and not halt[0]:
            n_now = min(last - self.n_steps, ROWS_PER_CALL // architecture.batch)
            batches = draw_rows(rows, data.weights, n_now * architecture.batch, self.rng).reshape(n_now, -1)
            shifts = self.rng.integers(SHIFTS, size=batches.shape, dtype=np.uint16)
            plan = schedule(architecture.kind, architecture.input_pace, self.n_steps, n_now)
            steps = kernels.Steps(*read_only(batches, shifts, plan))
            n_passes, n_updates = kernels.train_steps(
                examples, link, steps, inputs, rule, dropout, priors, halt, self.state, rests, work
            )
            self.n_passes, self.n_updates = self.n_passes + n_passes, self.n_updates + n_updates
            self.n_steps += n_now
        architecture.works.append(work)
