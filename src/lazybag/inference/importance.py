"""Permutation importance: how much worse the bag does when one column is shuffled."""

from collections.abc import Callable

import numpy as np

from lazybag.encoding.basis import N_INPUTS
from lazybag.encoding.scaling import sample_rows
from lazybag.inference.reference import apply, as_float32, dense_inputs, later_layers
from lazybag.model.bag import Bag, Model
from lazybag.model.profile import column_slices

WORK = 3e10  # multiplications, about a second's worth
MOST_ROWS, LEAST_ROWS = 3_000, 50


def importance(
    model: Model, features: np.ndarray, labels: np.ndarray, voters: np.ndarray | None = None
) -> tuple[dict[str, float], int]:
    """Each used column's rise in log loss or RMSE, and the number of rows that this was measured on.

    Training rows need their `voters`, or a column that the members have merely learnt by heart would rank high.
    Shuffling a column changes only its own part of the first layer's sums, so only that part is
    computed again. With 500 columns that is some fifty times less work.
    """
    encoder, bag = model.encoder, model.bag
    per_row = sum(
        sum(layer.coefs.size for layer in stack.layers[1:]) + 60 * stack.n_members * stack.width for stack in bag.stacks
    )
    per_row += 500 * bag.n_members * len(model.classes) * bag.sigmoid_units
    n_rows = int(np.clip(WORK / (per_row * max(len(encoder.used), 1)), LEAST_ROWS, MOST_ROWS))
    rows = np.arange(len(labels))[sample_rows(len(labels), n_rows)]
    rows = np.tile(rows, min(max(n_rows // len(rows), 1), 5))  # a small table is shuffled several times
    features, labels, voters = features[rows], labels[rows], None if voters is None else voters[:, rows]
    shuffled = features[np.random.default_rng(0).permutation(len(rows))]
    later = model.later if voters is None and model.later and model.later.shares(features).any() else None
    answers = [_answers(own, own.held(features), own.held(shuffled), voters) for own in model.bags[: 1 + bool(later)]]

    def loss_without(which: slice) -> float:
        proba = answers[0](which)
        if later:
            shares = later.shares(
                np.hstack([features[:, : which.start], shuffled[:, which], features[:, which.stop :]])
            )
            proba = proba + shares * (answers[1](which) - proba)
        return model.decision.loss(proba, labels)

    whole = loss_without(slice(0, 0))
    rises = {encoder.columns[at].name: loss_without(own) - whole for at, own in column_slices(encoder).items()}
    return rises, len(np.unique(rows))


def _answers(
    bag: Bag, features: np.ndarray, shuffled: np.ndarray, voters: np.ndarray | None
) -> Callable[[slice], np.ndarray]:
    """The bag's answer with a run of features shuffled."""
    layers = [as_float32(stack.layers) for stack in bag.stacks]
    sums = [apply(own[0], dense_inputs(stack, features)) for stack, own in zip(bag.stacks, layers, strict=True)]

    def answer(which: slice) -> np.ndarray:
        scores = []
        for stack, own, first in zip(bag.stacks, layers, sums, strict=True):
            change = dense_inputs(stack, shuffled, which) - dense_inputs(stack, features, which)
            skipped = stack.basis.layout[: which.start, N_INPUTS].sum()
            coefs = own[0].coefs[:, skipped : skipped + change.shape[2]]
            scores.append(later_layers(own, bag.sigmoid_units, first + change @ coefs))
        # With rows side by side in memory, NumPy's sums over a few classes are several times faster.
        return bag.answer(np.concatenate(scores).transpose(0, 2, 1).copy().transpose(0, 2, 1), voters)

    return answer
