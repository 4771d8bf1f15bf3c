"""The default recipe's kernels against dense float64 arithmetic."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pytest
import twins

from lazybag.encoding.basis import binned_basis, sorted_sample
from lazybag.inference.reference import dense_scores
from lazybag.model.kinds import Kind
from lazybag.model.objectives import Objective
from lazybag.training import minibatch
from lazybag.training.minibatch import Architecture, Trainer
from lazybag.training.order import draw_epochs
from lazybag.training.rows import Rows
from lazybag.utils.threads import new_halt

N = 901


def start(kind, n_classes=3):
    rng = np.random.default_rng(0)
    spike = rng.exponential(size=N) * (rng.random(N) < 0.2)
    features = np.column_stack([rng.normal(size=N), spike, rng.integers(-1, 4, N), rng.random(N) < 0.5]).astype(
        np.float32
    )
    data = Rows(
        features, rng.integers(n_classes, size=N).astype(np.int32), None, np.array([0, 0, 4, 0], np.int32), n_classes
    )
    architecture = Architecture(
        kind, binned_basis(data.levels, sorted_sample(features), kind.bins, kind.rank), n_classes, N
    )
    return data, architecture, Trainer(architecture, rng)


def weights_of(trainer):
    """The curves, if any, and the layers."""
    stack = trainer.architecture.packing.stack(trainer.state[:1])
    layers = [[array[0].astype(float) for array in layer] for layer in stack.layers]
    return None if stack.curves is None else stack.curves[0].astype(float), layers


def steps_matrix(basis):
    """Weights are this matrix times the optimiser's parameters: a knot sums the steps from the median to it."""
    matrix = np.eye(basis.n_terms)
    for knots, (first, _, n_knots, *_) in zip(basis.knots, basis.layout, strict=True):
        knots, own = knots[:n_knots], slice(first + 1, first + 1 + n_knots)
        matrix[own, own] = (knots[:, None] * knots > 0) & (np.abs(knots) <= np.abs(knots[:, None]))
    return matrix


def gradients(layers, inputs, labels, kind, keep=1.0):
    values = [inputs]
    for coefs, intercepts in layers[:-1]:
        values.append(twins.relu(values[-1] @ coefs + intercepts) * keep)
    scores = values[-1] @ layers[-1][0] + layers[-1][1]
    name = kind.objective.label
    outputs = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True) if name == "softmax" else twins.sigmoid(scores)
    truth = np.eye(scores.shape[1], dtype=bool)[labels]
    error = np.array(
        [twins.errors(*row, name, kind.margin, kind.tolerance) for row in zip(outputs, truth, strict=True)]
    )
    delta, slopes = error * outputs * (1 - outputs) if name.endswith("sse") else error, []
    for (coefs, _), value in zip(layers[::-1], values[::-1], strict=True):
        slopes.insert(0, [value.T @ delta, delta.sum(axis=0)])
        back = delta @ coefs.T
        delta = back * (value > 0) * keep
    return slopes, back, error.any(axis=1).sum()


@pytest.mark.parametrize("objective", list(Objective))
@pytest.mark.parametrize(
    ("width", "depth", "n_classes", "dropout", "rank"),
    [(70, 2, 3, 0, 2), (9, 1, 18, 0, 4), (20, 3, 2, 0.2, 1), (20, 2, 2, 0, 0)],
)
def test_three_steps_match_the_twin(objective, width, depth, n_classes, dropout, rank):
    kind = Kind("", objective, 0.02, width, depth, 40 * bool(rank), rank, dropout, 0.5, curve_lasso=0.2, rate=0.002)
    data, architecture, trainer = start(kind, n_classes)
    trainer.keep[...] = 1 / (1 - dropout)  # every unit is kept, but scaled as if some were not
    basis, moments = architecture.basis, {}
    steps, feeds = steps_matrix(basis), twins.feeds(basis)
    terms, (curves, layers) = twins.terms(basis, data.features) @ steps, weights_of(trainer)
    pace = np.full((len(steps), 1), minibatch.CURVE_PACE)
    for first, _, n_knots, *_ in basis.layout:
        pace[first + 1 : first + 1 + n_knots] *= min(1, minibatch.FULL_PACE / max(n_knots, 1)) ** 0.5

    def adam(weights, slope, rate):
        mean, square = moments.setdefault(id(weights), np.zeros((2, *weights.shape)))
        mean += 0.1 * (slope - mean)
        square += 0.01 * (slope**2 - square) + 1e-14
        weights *= 1 - kind.rate * kind.decay
        weights += rate * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.99**step))

    for step in (1, 2, 3):  # noqa: B007
        inputs = terms @ np.einsum("fr,fri->fi", curves, feeds) if rank else terms
        slopes, back, n_updates = gradients(layers, inputs, data.labels, kind, 1 / (1 - dropout))
        for weights, slope in zip(chain(*layers), chain(*slopes), strict=True):
            adam(weights, slope, kind.rate)
        sizes = np.linalg.norm(layers[0][0], axis=1, keepdims=True)
        layers[0][0] *= np.maximum(0, 1 - kind.rate * kind.lasso / np.maximum(sizes, 1e-30))
        if rank:
            adam(curves, np.einsum("fi,fri->fr", terms.T @ back, feeds), kind.rate * pace)
            curves[...] = np.sign(curves) * np.maximum(np.abs(curves) - kind.rate * pace * kind.curve_lasso, 0)
        trainer.advance(data, np.arange(N, dtype=np.int32), 1, new_halt())
        assert abs(trainer.n_updates - n_updates) <= 1
    found_curves, found_layers = weights_of(trainer)
    pairs = list(zip(chain(*found_layers), chain(*layers), strict=True))
    for found, wanted in [*pairs, (found_curves, steps @ curves)] if rank else pairs:
        # Adam turns a slope that rounding leaves near zero into a full step, so a few may differ.
        assert np.quantile(np.abs(found - wanted), 0.9) < 0.02 * kind.rate


@pytest.mark.parametrize("rank", range(5))
def test_scores_match_the_twin_and_do_not_depend_on_other_rows(rank):
    data, architecture, trainer = start(Kind("", bins=70 * bool(rank), rank=rank, width=70))
    trainer.advance(data, np.arange(N, dtype=np.int32), 20, new_halt())
    features = np.vstack([data.features, np.float32([[99, -99, -1, 0.5], [0, 0, -1, 0]])])
    found, stack = architecture.scores(trainer.weights, features), architecture.packing.stack(trainer.weights[None])
    dense = dense_scores(stack, False, features)
    np.testing.assert_allclose(architecture.basis.terms(features), twins.terms(architecture.basis, features), atol=1e-5)
    np.testing.assert_allclose([found, dense[0]], [twins.stack_scores(stack, features, twins.relu)[0]] * 2, atol=2e-4)
    assert np.array_equal(found[7:8], architecture.scores(trainer.weights, features[7:8]))


def test_rows_without_error_add_no_gradient():
    data, _, trainer = start(replace(Kind(""), margin=-1))
    trainer.advance(data, np.arange(N, dtype=np.int32), 2, new_halt())
    assert trainer.n_updates == 0
    assert not trainer.state[minibatch.kernels.MEAN].any()


def test_a_spike_takes_one_knot():
    basis = start(Kind("", bins=8, rank=1))[1].basis
    assert basis.knots[1, 0] == 0
    assert basis.layout[:, 2].tolist() == [9, 9, 0, 0]


def test_orders_are_uniform_and_follow_weights():
    rows, rng = np.arange(3, dtype=np.int32), np.random.default_rng(0)
    _, counts = np.unique(draw_epochs(rows, None, 6000, rng), axis=0, return_counts=True)
    assert counts == pytest.approx([1000] * 6, rel=0.12)
    drawn = draw_epochs(rows, np.array([0.3, 0.6, 2.1]), 6000, rng)
    assert np.bincount(drawn.ravel()) / 6000 == pytest.approx([0.3, 0.6, 2.1], abs=0.03)
