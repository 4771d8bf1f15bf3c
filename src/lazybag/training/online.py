"""The papers' trainer: one net, updated after every row."""

from dataclasses import dataclass
from math import inf

import numpy as np

from lazybag.encoding.basis import plain_basis
from lazybag.kernels import online_training as kernels
from lazybag.model.bag import Layer
from lazybag.model.net_recipe import NetRecipe
from lazybag.model.packing import LANES, STRIP, aligned_zeros, padded
from lazybag.training.order import draw_epochs
from lazybag.training.rows import Rows, check_finite
from lazybag.utils.limits import MAX_CELLS, MAX_WEIGHTS, check_limit

ROWS_PER_CALL = 100_000
COLLAPSED = 0.01  # the median lead of the highest output over the next


@dataclass(frozen=True)
class Draw:
    """What one net trains on. The features of its `Rows` are terms in full."""

    drawn: np.ndarray  # int32: the rows of an epoch, repeats included
    held: np.ndarray | None = None  # int32: rows by which the weights are kept
    margins: np.ndarray | None = None  # float32: a margin for each row of the table


def with_terms(data: Rows) -> Rows:
    """The rows with their terms in full, since momentum moves every weight at each update."""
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
        self.recipe, self.rng, self.n_terms = recipe, rng, n_terms
        self.n_outputs = 1 if recipe.topology == "single" else n_classes * recipe.nodes_per_class
        self.n_nets = n_classes if recipe.topology == "per-class" else 1
        self.n_blocks, self.own = padded(recipe.width, LANES) // LANES, self.n_outputs // self.n_nets
        n_rows = self.n_nets * self.n_blocks * (n_terms + 1 + self.own) + self.n_outputs
        check_limit("weights", n_rows * LANES, MAX_WEIGHTS, "Use a smaller width.")
        self.state = aligned_zeros(3, n_rows, LANES)
        shapes = (self.n_nets, n_terms + 1 + self.own, recipe.width), self.n_outputs
        self._put(*(rng.uniform(-recipe.init_range, recipe.init_range, shape) for shape in shapes))
        self.record = np.array([-1.0, 0.0, -1.0])
        self.history = np.empty((0, 6))

    def _blocks(self) -> np.ndarray:
        """A view of the weights as (nets, rows, blocks, lanes)."""
        blocks = self.state[kernels.WEIGHTS, : -self.n_outputs]
        return blocks.reshape(self.n_nets, self.n_blocks, -1, LANES).transpose(0, 2, 1, 3)

    def _put(self, nets: np.ndarray, output_biases: np.ndarray) -> None:
        """`nets` is (nets, rows, width), with a row for each term, the biases, and one for each output."""
        blocks = self._blocks()
        whole = np.zeros((*nets.shape[:2], self.n_blocks * LANES))
        whole[:, :, : self.recipe.width] = nets
        blocks[...] = whole.reshape(blocks.shape)
        self.state[kernels.WEIGHTS, -self.n_outputs :, 0] = output_biases

    def layers(self) -> tuple[Layer, Layer]:
        """The weights as those of one member. Per-class nets sit side by side, unconnected."""
        nets, n = (
            self._blocks().reshape(self.n_nets, -1, self.n_blocks * LANES)[:, :, : self.recipe.width],
            self.n_terms,
        )
        apart = (
            nets[:, n + 1 :].transpose(0, 2, 1)[:, :, None] * np.eye(self.n_nets, dtype=np.float32)[:, None, :, None]
        )
        return (
            Layer(np.hstack(list(nets[:, :n]))[None], nets[:, n].flatten()[None]),
            Layer(apart.reshape(1, -1, self.n_outputs), self.state[None, kernels.WEIGHTS, -self.n_outputs :, 0].copy()),
        )

    def resume(self, recipe: NetRecipe, coefs: list[np.ndarray], intercepts: list[np.ndarray]) -> None:
        """Go on from these weights, with the velocity so far."""
        if any(
            getattr(recipe, name) != getattr(self.recipe, name) for name in ("width", "topology", "nodes_per_class")
        ):
            raise ValueError("The width, topology and nodes_per_class cannot change between calls. Call fit instead.")
        self.recipe, self.record, state = recipe, self.record.copy(), aligned_zeros(*self.state.shape)
        state[...], self.state = self.state, state  # after unpickling, they may be read-only or unaligned
        each = np.arange(self.n_nets)
        hidden = np.array(np.hsplit(np.vstack([coefs[0], intercepts[0]]), self.n_nets))
        output = coefs[1].reshape(self.n_nets, recipe.width, self.n_nets, self.own)[each, :, each]
        self._put(np.concatenate([hidden, output.transpose(0, 2, 1)], axis=1), intercepts[1])

    def fit(self, data: Rows, draw: Draw, halt: np.ndarray) -> None:
        """Train until the paper's rule ends it, then go back to the best weights."""
        self.train(data, draw, self.recipe.max_epochs or inf, halt)
        if len(self.history):
            self.state[kernels.WEIGHTS] = self.state[kernels.BEST]
        self.state[kernels.VELOCITY] = 0

    def train(self, data: Rows, draw: Draw, n_epochs: float, halt: np.ndarray) -> None:
        recipe, tiles = self.recipe, _tiles(data, draw)
        sizes = (
            self.n_terms,
            recipe.width,
            self.n_nets,
            self.n_blocks,
            self.own,
            recipe.nodes_per_class,
            recipe.objective,
        )
        rates = recipe.tolerance, recipe.learning_rate, recipe.momentum
        rule = kernels.Rule._make([*map(int, sizes), *map(float, rates), min(int(recipe.patience), 2**53), self.lazy])
        masks = aligned_zeros(self.n_blocks + 1, LANES)
        masks.flat[: recipe.width] = masks[-1, 0] = 1
        hidden, signal = (
            aligned_zeros(self.n_nets * self.n_blocks, LANES),
            aligned_zeros(3, padded(self.n_outputs, LANES)),
        )
        scratch, erred = aligned_zeros(LANES + self.n_outputs, STRIP), np.zeros(len(data.labels), np.uint8)
        margins = np.empty(0, np.float32) if draw.margins is None else draw.margins
        epoch, last, chunks = len(self.history), len(self.history) + n_epochs, [self.history]
        while epoch < last and not halt[0]:
            size = int(min(last - epoch, max(epoch, 32), max(ROWS_PER_CALL // len(draw.drawn), 1)))
            orders = draw_epochs(draw.drawn, data.weights, size, self.rng, recipe.shuffle)
            history = np.empty((size, 6))
            done = kernels.train_epochs(
                *(data.features, data.labels, orders, self._schedule(epoch, size), margins),
                *(tiles, rule, masks, halt, self.state, self.record, hidden, signal, scratch, erred, history),
            )
            check_finite(self.state[kernels.WEIGHTS])
            chunks.append(history[:done])
            epoch += done
            if self.record[kernels.BEST_ACCURACY] == 1 or self.record[kernels.EPOCHS_SINCE] >= recipe.patience:
                break
        self.history = np.concatenate(chunks)

    def _schedule(self, first: int, size: int) -> np.ndarray:
        if isinstance(self.recipe.margin, float | int) and isinstance(self.recipe.blend, float | int):
            return np.full((size, 2), (self.recipe.margin, self.recipe.blend), dtype=np.float32)
        return np.array([self.recipe.at_epoch(epoch) for epoch in range(first, first + size)], dtype=np.float32)

    def records(self) -> list[dict[str, float]]:
        """The history, with a record for each epoch."""
        columns, width = self.history.T, self.recipe.width
        records = [
            {
                "epoch": epoch,
                "accuracy": accuracy,
                "mse": mse,
                "rows_updated": updated,
                "hidden_weight_size": hidden,
                "output_weight_size": output,
            }
            for epoch, accuracy, mse, updated, hidden, output in zip(
                range(1, len(self.history) + 1),
                columns[kernels.ACCURACY].tolist(),
                columns[kernels.MSE].tolist(),
                columns[kernels.UPDATES].astype(int).tolist(),
                (columns[kernels.HIDDEN_SIZE] / (self.n_nets * width * max(self.n_terms, 1))).tolist(),
                (columns[kernels.OUTPUT_SIZE] / (width * self.n_outputs)).tolist(),
                strict=True,
            )
        ]
        for epoch in np.flatnonzero(np.isfinite(columns[kernels.HELD_ACCURACY])).tolist():
            records[epoch]["held_out_accuracy"] = float(columns[kernels.HELD_ACCURACY, epoch])
        return records


def _tiles(data: Rows, draw: Draw) -> np.ndarray:
    """The rows to judge, each once, as `lazybag.kernels.online_training` describes."""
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
