"""The default recipe's trainer: one member, advanced a round at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lazybag.encoding.features import Basis
from lazybag.kernels import minibatch as kernels
from lazybag.kernels.forward import new_work
from lazybag.model import Layer
from lazybag.packing import LANES, STRIP, aligned_zeros, layer_views, n_packed_rows, padded
from lazybag.prediction import Scorer
from lazybag.recipe import Kind
from lazybag.training.order import draw_rows
from lazybag.training.rows import Rows

FULL_PACE = 6  # knots; 10% less log loss with 100 bins on 100,000 generated rows
FEW_CELLS = 50
DECAY = 0.02
FIRST_SIZE = 1.5  # weights start within this, over the root of their unit's number of inputs
MEMORY = 5  # step t counts as t**MEMORY in the averaged weights, so the last third of training dominates
SHIFTS = 1024  # a row's dropout pattern is a window at one of this many places in a random strip
ROWS_PER_CALL = 2**19


def batch_size(n_rows: int) -> int:
    """256 rows; all of a member's on a small table; and up to 1,024 where that still leaves 200 steps an epoch."""
    return min(max(256, n_rows // 200), 1024, max(n_rows * 5 // 6, 16))


@dataclass(frozen=True)
class Blueprint:
    """What the members of one kind share."""

    kind: Kind
    basis: Basis
    n_classes: int
    batch: int

    @property
    def shape(self) -> tuple[int, int]:
        room = padded(self.kind.width, STRIP)
        return n_packed_rows(self.basis.n_features, room, self.kind.depth, self.n_classes), room

    @property
    def n_weights(self) -> int:
        return self.shape[0] * self.shape[1]

    def layers(self, packed: np.ndarray) -> tuple[Layer, ...]:
        return layer_views(packed, self.basis.n_features, self.kind.width, self.kind.depth, self.n_classes)

    def scores(self, weights: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return Scorer(self.basis, weights[None], self.kind.depth, False, self.n_classes)(cells)[0]

    @cached_property
    def chain(self) -> np.ndarray:
        """See `lazybag.kernels.minibatch`. The median's row stays zero, so its neighbours need no link."""
        links = []
        for knots, (first, _, n_knots) in zip(self.basis.knots, self.basis.layout.tolist(), strict=True):
            if n_knots:
                median = first + 1 + int(knots.searchsorted(0))
                links += [(row, row + 1) for row in range(median - 2, first, -1)]
                links += [(row, row - 1) for row in range(median + 2, first + 1 + n_knots)]
        return np.array(links, dtype=np.int32).reshape(-1, 2)

    @cached_property
    def pace(self) -> np.ndarray:
        """A far knot sums the steps of those before it, and a unit those of its cells. So many take smaller ones."""
        pace = np.ones(self.shape[0], dtype=np.float32)
        for first, _, n_knots in self.basis.layout.tolist():
            pace[first + 1 : first + 1 + n_knots] = (FULL_PACE / max(n_knots, FULL_PACE)) ** 0.5
        pace[: self.basis.n_features] *= (FEW_CELLS / max(len(self.basis.levels), FEW_CELLS)) ** 0.75
        return pace

    @cached_property
    def unbinned(self) -> np.ndarray:
        """The features that are no knots. Only they start at random, so each number starts as a line."""
        first, levels, _ = self.basis.layout.T
        sizes = np.maximum(levels, 1)
        return np.repeat(first - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())

    def plan(self, done: int, n_steps: int) -> np.ndarray:
        """The schedule of the next steps."""
        kind, step = self.kind, np.arange(done + 1, done + n_steps + 1)
        plan = np.empty((n_steps, 4), dtype=np.float32)
        plan[:, kernels.RATE] = kind.rate * np.sqrt(1 - kernels.BETA2**step) / (1 - kernels.BETA1**step)
        plan[:, kernels.DECAY] = 1 - kind.rate * DECAY
        plan[:, kernels.LASSO] = kind.rate * kind.lasso
        plan[:, kernels.AVERAGING] = (MEMORY + 1) / (step + MEMORY)
        return plan


class Trainee:
    """A member in training: all that passes between a worker and the caller."""

    def __init__(self, blueprint: Blueprint, rng: np.random.Generator) -> None:
        self.blueprint, self.rng = blueprint, rng
        self.n_steps = 0
        self.n_updates = 0  # rows backpropagated in the latest round
        kind = blueprint.kind
        self.state = aligned_zeros(5, *blueprint.shape)
        first, *others = blueprint.layers(self.state[:1])
        first.coefs[0, blueprint.unbinned] = self._uniform(
            len(blueprint.basis.levels), len(blueprint.unbinned), kind.width
        )
        for layer in others:
            layer.coefs[0] = self._uniform(kind.width, *layer.coefs.shape[1:])
        others[-1].coefs[0] *= 0.15  # near-equal first outputs: 1% less log loss, and fewer steps
        # Outputs start at 1 / classes. From 0.5, CB1 pushes so many rivals down at once that every unit dies.
        others[-1].intercepts[0] = -np.log(blueprint.n_classes - 1)
        kept = rng.random((kind.depth if kind.dropout else 0, SHIFTS + blueprint.shape[1])) >= kind.dropout
        self.keep = kept / np.float32(1 - kind.dropout)

    def _uniform(self, n_inputs: int, *shape: int) -> np.ndarray:
        return (self.rng.random(shape, dtype=np.float32) - 0.5) * (2 * FIRST_SIZE / max(n_inputs, 1) ** 0.5)

    @property
    def weights(self) -> np.ndarray:
        return self.state[kernels.AVERAGE]

    def advance(self, data: Rows, rows: np.ndarray, n_steps: int, halt: np.ndarray) -> None:
        blueprint, last = self.blueprint, self.n_steps + n_steps
        self.n_updates = 0
        kind, basis, room = blueprint.kind, blueprint.basis, blueprint.shape[1]
        signal, deltas = aligned_zeros(3, padded(data.n_classes, LANES)), aligned_zeros(kind.depth, room)
        work = new_work(len(data.levels), room, kind.depth)
        while self.n_steps < last and not halt[0]:
            size = min(last - self.n_steps, ROWS_PER_CALL // blueprint.batch)
            batches = draw_rows(rows, data.weights, size * blueprint.batch, self.rng).reshape(size, -1)
            shifts = self.rng.integers(SHIFTS, size=batches.shape, dtype=np.uint16)
            self.n_updates += kernels.train_steps(
                *(data.cells, data.labels, batches, shifts, blueprint.plan(self.n_steps, size)),
                *(basis.layout, basis.knots, blueprint.chain, blueprint.pace, basis.n_features, data.n_classes),
                *(int(kind.objective), float(kind.margin), kind.tolerance, self.keep, 1 / (1 - kind.dropout)),
                *(halt, self.state, signal, deltas, work),
            )
            self.n_steps += size
