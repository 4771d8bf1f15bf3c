"""The papers' trainer: one net, updated after every row."""

from dataclasses import dataclass
from math import inf, isnan
from typing import Any

import numpy as np

from lazybag.encoding.basis import plain_basis
from lazybag.kernels import online_training as kernels
from lazybag.kernels.compile import read_only
from lazybag.model.bag import Layer
from lazybag.model.net_recipe import NetRecipe
from lazybag.model.packing import LANES, STRIP, aligned_zeros, padded
from lazybag.training.order import draw_epochs
from lazybag.training.rows import Rows, check_finite
from lazybag.utils.limits import MAX_CELLS, MAX_WEIGHTS, check_limit

ROWS_PER_CALL = 100_000
COLLAPSED = 0.01  # the median lead of the highest output over the next
FIXED = ("width", "topology", "nodes_per_class")  # once a net has begun


@dataclass(frozen=True)
class Draw:
    """What one net trains on. Its `Rows` come from `with_terms`."""

    drawn: np.ndarray  # int32: the rows of an epoch, repeats included
    held: np.ndarray | None = None  # int32: rows by which the weights are kept
    margins: np.ndarray | None = None  # float32: a margin for each row of the table


def with_terms(data: Rows) -> Rows:
    """The rows with their terms in place of their features, since momentum moves every weight at each update."""
    basis = plain_basis(data.levels)
    check_limit("rows times terms", len(data.labels) * basis.n_terms, MAX_CELLS, "Use the default recipe.")
    return data._replace(features=basis.terms(data.features), levels=np.zeros(basis.n_terms, dtype=np.int32))


class Net:
    """A net with its velocity, its best weights so far and its history."""

    lazy = True  # the benchmark turns this off, to measure what skipping rows saves

    def __init__(self, recipe: NetRecipe, n_terms: int, n_classes: int, rng: np.random.Generator) -> None:
        if recipe.topology == "single" and n_classes != 2:
            raise ValueError(
                f"topology='single' tells two classes apart, not {n_classes}. Use 'shared' or 'per-class'."
            )
        self.recipe, self.rng, self.n_terms, self.n_classes = recipe, rng, int(n_terms), int(n_classes)
        self.n_outputs = 1 if recipe.topology == "single" else n_classes * recipe.nodes_per_class
        self.n_nets = n_classes if recipe.topology == "per-class" else 1
        self.n_blocks, self.own = padded(recipe.width, LANES) // LANES, self.n_outputs // self.n_nets
        n_rows = self.n_nets * self.n_blocks * (n_terms + 1 + self.own) + self.n_outputs
        check_limit("weights", n_rows * LANES, MAX_WEIGHTS, "Use a smaller width.")
        self.state = aligned_zeros(3, n_rows, LANES)
        shapes = (self.n_nets, n_terms + 1 + self.own, recipe.width), self.n_outputs
        self._put(kernels.WEIGHTS, *(rng.uniform(-recipe.init_range, recipe.init_range, shape) for shape in shapes))
        self.record = np.array([-1.0, 0.0, -1.0])
        self.history = np.empty((0, 6))

    @classmethod
    def resumed(
        cls, recipe: NetRecipe, snapshot: dict[str, Any], coefs: list[np.ndarray], intercepts: list[np.ndarray]
    ) -> Net:
        """A net that goes on from a snapshot, with these weights."""
        if any(getattr(recipe, name) != snapshot[name] for name in FIXED):
            raise ValueError("The width, topology and nodes_per_class cannot change between calls. Call fit instead.")
        net = cls(recipe, snapshot["n_terms"], snapshot["n_classes"], np.random.default_rng(0))
        net.rng.bit_generator.state = snapshot["rng"]
        net.record, net.history = snapshot["record"].copy(), snapshot["history"]
        each = np.arange(net.n_nets)
        hidden = np.array(np.hsplit(np.vstack([coefs[0], intercepts[0]]), net.n_nets))
        output = coefs[1].reshape(net.n_nets, recipe.width, net.n_nets, net.own)[each, :, each]
        net._put(kernels.WEIGHTS, np.concatenate([hidden, output.transpose(0, 2, 1)], axis=1), intercepts[1])
        net._put(kernels.VELOCITY, *snapshot["velocity"])
        return net

    def snapshot(self) -> dict[str, Any]:
        """All but the weights that training goes on from, as plain arrays and builtins. Pickles hold this."""
        return {name: getattr(self.recipe, name) for name in FIXED} | {
            "n_terms": self.n_terms,
            "n_classes": self.n_classes,
            "velocity": self._get(kernels.VELOCITY),
            "rng": self.rng.bit_generator.state,
            "record": self.record,
            "history": self.history,
        }

    def _blocks(self, part: int) -> np.ndarray:
        """A view of the weights or their velocities as (nets, rows, blocks, lanes)."""
        blocks = self.state[part, : -self.n_outputs]
        return blocks.reshape(self.n_nets, self.n_blocks, -1, LANES).transpose(0, 2, 1, 3)

    def _put(self, part: int, nets: np.ndarray, output_biases: np.ndarray) -> None:
        """`nets` is (nets, rows, width), with a row for each term, the biases, and one for each output."""
        blocks = self._blocks(part)
        whole = np.zeros((*nets.shape[:2], self.n_blocks * LANES))
        whole[:, :, : self.recipe.width] = nets
        blocks[...] = whole.reshape(blocks.shape)
        self.state[part, -self.n_outputs :, 0] = output_biases

    def _get(self, part: int) -> tuple[np.ndarray, np.ndarray]:
        """Copies of what `_put` takes."""
        whole = self._blocks(part).reshape(self.n_nets, -1, self.n_blocks * LANES)
        return whole[:, :, : self.recipe.width].copy(), self.state[part, -self.n_outputs :, 0].copy()

    def layers(self) -> tuple[Layer, Layer]:
        """The weights as those of one member. Per-class nets sit side by side, unconnected."""
        (nets, output_biases), n = self._get(kernels.WEIGHTS), self.n_terms
        links = np.eye(self.n_nets, dtype=np.float32)[:, None, :, None]
        apart = nets[:, n + 1 :].transpose(0, 2, 1)[:, :, None] * links
        return (
            Layer(np.hstack(list(nets[:, :n]))[None], nets[:, n].flatten()[None]),
            Layer(apart.reshape(1, -1, self.n_outputs), output_biases[None]),
        )

    def fit(self, data: Rows, draw: Draw, halt: np.ndarray) -> None:
        """Train until the paper's rule ends it, then go back to the best weights."""
        self.train(data, draw, self.recipe.max_epochs or inf, halt)
        if len(self.history):
            self.state[kernels.WEIGHTS] = self.state[kernels.BEST]
        self.state[kernels.VELOCITY] = 0

    def train(self, data: Rows, draw: Draw, n_epochs: float, halt: np.ndarray) -> None:
        recipe, rule = self.recipe, self._rule()
        margins = np.empty(0, np.float32) if draw.margins is None else draw.margins
        examples = kernels.Examples(*read_only(data.features, data.labels, margins, _tiles(data, draw)))
        work = kernels.new_work(rule, len(data.labels))
        epoch, last, chunks = len(self.history), len(self.history) + n_epochs, [self.history]
        while epoch < last and not halt[0]:
            n_now = int(min(last - epoch, max(epoch, 32), max(ROWS_PER_CALL // len(draw.drawn), 1)))
            orders = draw_epochs(draw.drawn, data.weights, n_now, self.rng, recipe.shuffle)
            epochs, history = kernels.Epochs(*read_only(orders, self._schedule(epoch, n_now))), np.empty((n_now, 6))
            done = kernels.train_epochs(examples, epochs, rule, halt, self.state, self.record, history, work)
            check_finite(self.state[kernels.WEIGHTS])
            chunks.append(history[:done])
            epoch += done
            if self.record[kernels.BEST_ACCURACY] == 1 or self.record[kernels.EPOCHS_SINCE] >= recipe.patience:
                break
        self.history = np.concatenate(chunks)

    def _rule(self) -> kernels.Rule:
        recipe = self.recipe
        sizes = self.n_terms, recipe.width, self.n_nets, self.n_blocks, self.own, recipe.nodes_per_class
        objective = int(recipe.objective), recipe.rivals == "top"
        rates = recipe.tolerance, recipe.learning_rate, recipe.momentum
        patience = min(int(recipe.patience), 2**53)
        return kernels.Rule._make([*map(int, sizes), *objective, *map(float, rates), patience, self.lazy])

    def _schedule(self, first: int, n_epochs: int) -> np.ndarray:
        if isinstance(self.recipe.margin, float | int) and isinstance(self.recipe.blend, float | int):
            return np.full((n_epochs, 2), (self.recipe.margin, self.recipe.blend), dtype=np.float32)
        return np.array([self.recipe.at_epoch(epoch) for epoch in range(first, first + n_epochs)], dtype=np.float32)


def records(history: np.ndarray) -> list[dict[str, float]]:
    """A net's history, with a record for each epoch."""
    return [
        {
            "epoch": epoch,
            "accuracy": row[kernels.ACCURACY],
            "mse": row[kernels.MSE],
            "rows_updated": int(row[kernels.UPDATES]),
            "hidden_weight_size": row[kernels.HIDDEN_MAGNITUDE],
            "output_weight_size": row[kernels.OUTPUT_MAGNITUDE],
        }
        | ({} if isnan(row[kernels.HELD_ACCURACY]) else {"held_out_accuracy": row[kernels.HELD_ACCURACY]})
        for epoch, row in enumerate(history.tolist(), start=1)
    ]


def _tiles(data: Rows, draw: Draw) -> np.ndarray:
    """The rows to judge, each once, as `kernels.Examples` describes."""
    counts = np.zeros((len(data.labels), 2), dtype=np.float32)
    counts[:, 0] = np.bincount(draw.drawn, minlength=len(counts))
    if draw.held is not None:
        counts[draw.held, 1] = 1
    rows = np.flatnonzero(counts[:, 0] + counts[:, 1])
    tiles = aligned_zeros(padded(len(rows), STRIP) // STRIP, data.features.shape[1] + 3, STRIP)
    for first in range(0, len(tiles), 256):
        own, part = rows[first * STRIP : (first + 256) * STRIP], tiles[first : first + 256]
        flat = np.zeros((len(part) * STRIP, part.shape[1]), dtype=np.float32)
        flat[: len(own)] = np.column_stack(
            [data.features[own], data.labels[own], counts[own] * data.weights_of(own)[:, None]]
        )
        part[...] = flat.reshape(len(part), STRIP, -1).transpose(0, 2, 1)
    return tiles


def collapse_warning(recipe: NetRecipe, outputs: np.ndarray) -> str:
    """CB1's error also vanishes when all outputs are equal, and then the net has learnt little."""
    top = np.sort(outputs, axis=-1)
    lead = float(np.median(top[..., -1] - top[..., -2]))
    if lead >= COLLAPSED or not recipe.objective.has_margin:
        return ""
    return (
        f"The outputs have collapsed: the highest typically leads by only {lead:.2g}. "
        "Raise the margin, or check that the columns say anything about the label."
    )
