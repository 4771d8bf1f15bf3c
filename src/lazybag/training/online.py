"""The papers' trainer: one net, updated after every row."""

import warnings
from dataclasses import dataclass
from math import inf

import numpy as np

from lazybag.encoding.features import plain_basis
from lazybag.kernels import online as kernels
from lazybag.limits import MAX_CELLS, MAX_WEIGHTS, check_limit
from lazybag.model import Layer
from lazybag.packing import LANES, aligned_zeros, layer_views, n_packed_rows, padded
from lazybag.recipe import NetRecipe
from lazybag.training.rows import Rows, check_finite, draw_epochs

ROWS_PER_CALL = 50_000
COLLAPSED = 0.01  # the median lead of the highest output over the next


@dataclass(frozen=True)
class Lesson:
    """What one net trains on. The cells of its `Rows` are features in full."""

    drawn: np.ndarray  # int32: the rows of an epoch, repeats included
    held: np.ndarray | None = None  # int32: rows by which the weights are kept
    margins: np.ndarray | None = None  # float32: a margin for each row of the table


def with_features(data: Rows) -> Rows:
    """The rows with their features in full, since momentum moves every weight at each update."""
    basis = plain_basis(data.levels)
    check_limit("rows times features", len(data.labels) * basis.n_features, MAX_CELLS, "Use the default recipe.")
    return data._replace(cells=basis.features(data.cells), levels=np.zeros(basis.n_features, dtype=np.int32))


class Net:
    """A net with its velocity, its best weights so far and its history."""

    lazy = True

    def __init__(self, recipe: NetRecipe, n_features: int, n_classes: int, rng: np.random.Generator) -> None:
        if recipe.topology == "single" and n_classes != 2:
            raise ValueError(f"topology='single' tells two classes apart, not {n_classes}. Use 'shared' or 'per-class'.")
        self.recipe, self.rng, self.n_features = recipe, rng, n_features
        self.n_outputs = 1 if recipe.topology == "single" else n_classes * recipe.nodes_per_class
        self.n_nets = n_classes if recipe.topology == "per-class" else 1
        room = padded(recipe.width, LANES)
        n_rows = n_packed_rows(n_features, room, 1, self.n_outputs // self.n_nets)
        check_limit("weights", self.n_nets * n_rows * room, MAX_WEIGHTS, "Use a smaller width.")
        self.state = aligned_zeros(3, self.n_nets, n_rows, room)
        for layer in self._views(kernels.WEIGHTS):
            for array in layer:
                array[...] = rng.uniform(-recipe.init_range, recipe.init_range, array.shape)
        self.record = np.array([-1.0, 0.0, -1.0])
        self.history = np.empty((0, 6))

    def _views(self, which: int) -> tuple[Layer, ...]:
        return layer_views(self.state[which], self.n_features, self.recipe.width, 1, self.n_outputs // self.n_nets)

    def layers(self) -> tuple[Layer, Layer]:
        """The weights as those of one member. Per-class nets sit side by side, unconnected."""
        hidden, output = self._views(kernels.WEIGHTS)
        apart = output.coefs[:, :, None, :] * np.eye(self.n_nets, dtype=np.float32)[:, None, :, None]
        return (
            Layer(np.hstack(list(hidden.coefs))[None], hidden.intercepts.flatten()[None]),
            Layer(apart.reshape(1, -1, self.n_outputs), output.intercepts.flatten()[None]),
        )

    def resume(self, recipe: NetRecipe, coefs: list[np.ndarray], intercepts: list[np.ndarray]) -> None:
        """Go on from these weights, with the velocity so far."""
        if any(getattr(recipe, name) != getattr(self.recipe, name) for name in ("width", "topology", "nodes_per_class")):
            raise ValueError("The width, topology and nodes_per_class cannot change between calls. Call fit instead.")
        self.recipe, self.record, state = recipe, self.record.copy(), aligned_zeros(*self.state.shape)
        state[...], self.state = self.state, state  # after unpickling, they may be read-only or unaligned
        hidden, output = self._views(kernels.WEIGHTS)
        nets, width = np.arange(self.n_nets), self.recipe.width
        hidden.coefs[...] = np.hsplit(coefs[0], self.n_nets)
        output.coefs[...] = coefs[1].reshape(self.n_nets, width, self.n_nets, -1)[nets, :, nets]
        for layer, values in zip((hidden, output), intercepts, strict=True):
            layer.intercepts[...] = values.reshape(self.n_nets, -1)

    def fit(self, data: Rows, lesson: Lesson, halt: np.ndarray) -> None:
        """Train until the paper's rule ends it, then go back to the best weights."""
        self.train(data, lesson, self.recipe.max_epochs or inf, halt)
        if len(self.history):
            self.state[kernels.WEIGHTS] = self.state[kernels.BEST]
        self.state[kernels.VELOCITY] = 0

    def train(self, data: Rows, lesson: Lesson, n_epochs: float, halt: np.ndarray) -> None:
        recipe, room = self.recipe, self.state.shape[3]
        rates = np.array([recipe.tolerance, min(recipe.learning_rate, 1e38), recipe.momentum], dtype=np.float32)
        shape = int(recipe.objective), int(self.n_outputs), int(recipe.nodes_per_class)
        rule = kernels.Rule(*shape, rates[0], rates[1], rates[2], int(recipe.patience), self.lazy)
        hidden, signal = aligned_zeros(self.n_nets + 1, room), aligned_zeros(3, padded(self.n_outputs, LANES))
        hidden[-1, : recipe.width] = 1
        trained, repeats = np.unique(lesson.drawn, return_counts=True)
        judged = trained if lesson.held is None else np.concatenate([trained, lesson.held])
        counts = data.weights_of(judged)
        counts[: len(trained)] *= repeats
        margins = np.empty(0, np.float32) if lesson.margins is None else lesson.margins
        epoch, last, chunks = len(self.history), len(self.history) + n_epochs, [self.history]
        while epoch < last and not halt[0]:
            size = int(min(last - epoch, max(epoch, 8), max(ROWS_PER_CALL // len(lesson.drawn), 1)))
            orders = draw_epochs(lesson.drawn, data.weights, size, self.rng, recipe.shuffle)
            history = np.empty((size, 6))
            done = kernels.train_epochs(
                *(data.cells, data.labels, orders, self._schedule(epoch, size), margins),
                *(judged, counts, len(trained), rule, halt, self.state, self.record, hidden, signal, history),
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

    def records(self, first: int) -> list[dict[str, float]]:
        """The history, with a record for each epoch from `first`."""
        n_weights = self.n_nets * self.recipe.width * max(self.n_features, 1), self.recipe.width * self.n_outputs
        return [
            {
                "epoch": epoch + 1,
                "accuracy": row[kernels.ACCURACY],
                "mse": row[kernels.MSE],
                "rows_updated": int(row[kernels.UPDATES]),
                "hidden_weight_size": row[kernels.HIDDEN_SIZE] / n_weights[0],
                "output_weight_size": row[kernels.OUTPUT_SIZE] / n_weights[1],
            }
            | ({} if np.isnan(row[kernels.HELD_ACCURACY]) else {"held_out_accuracy": row[kernels.HELD_ACCURACY]})
            for epoch, row in enumerate(self.history[first:].tolist(), first)
        ]


def warn_if_collapsed(recipe: NetRecipe, outputs: np.ndarray) -> None:
    """CB1's error also vanishes when all outputs are equal, and then the net has learnt little."""
    top = np.sort(outputs, axis=-1)
    lead = float(np.median(top[..., -1] - top[..., -2]))
    if recipe.objective.has_margin and lead < COLLAPSED:
        warnings.warn(
            f"The outputs have collapsed: the highest typically leads by only {lead:.2g}. "
            "Raise the margin, or check that the columns say anything about the label.",
            stacklevel=3,
        )
