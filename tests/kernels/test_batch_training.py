"""The default recipe's kernels against dense float64 arithmetic."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pytest
import twins

from lazybag.encoding.basis import binned_basis, sorted_sample
from lazybag.inference.reference import dense_scores
from lazybag.kernels import batch_training as kernels
from lazybag.model.kinds import SPARSE, Kind
from lazybag.model.objectives import Objective
from lazybag.training import minibatch
from lazybag.training.minibatch import Architecture, Trainer
from lazybag.training.order import draw_epochs
from lazybag.training.priors import input_precisions
from lazybag.training.rows import Rows
from lazybag.utils.threads import new_halt

N = 901


def start(kind, n_classes=3, batch=N):
    rng = np.random.default_rng(0)
    spike = rng.exponential(size=N) * (rng.random(N) < 0.2)
    features = np.column_stack([rng.normal(size=N), spike, rng.integers(-1, 4, N), rng.random(N) < 0.5]).astype(
        np.float32
    )
    data = Rows(
        features, rng.integers(n_classes, size=N).astype(np.int32), None, np.array([0, 0, 4, 0], np.int32), n_classes
    )
    architecture = Architecture(
        kind, binned_basis(data.levels, sorted_sample(features), kind.bins, kind.rank), n_classes, batch
    )
    return data, architecture, Trainer(architecture, rng)


def arrays_of(trainer, part):
    """Each layer's weights and biases, and then the curves if there are any."""
    stack = trainer.architecture.packing.stack(trainer.architecture.turned(trainer.state[part][None]))
    arrays = [*chain(*stack.layers), *([] if stack.curves is None else [stack.curves])]
    return [array[0].astype(float) for array in arrays]


@pytest.fixture
def drawn(monkeypatch):
    """Each step's rows, and the shifts of their dropout masks."""
    seen, train_steps = [], kernels.train_steps

    def spy(examples, link, steps, *others):
        seen.extend(zip(steps.batches, steps.shifts, strict=True))
        return train_steps(examples, link, steps, *others)

    monkeypatch.setattr(kernels, "train_steps", spy)
    return seen


def assert_trains_like_the_twin(data, trainer, drawn):
    """Four steps, in two calls."""
    architecture, width = trainer.architecture, trainer.architecture.kind.width
    twin = twins.BatchTraining(architecture.kind, architecture.basis, arrays_of(trainer, kernels.WEIGHTS), data)
    for _ in range(2):
        trainer.advance(data, np.arange(N, dtype=np.int32), 2, new_halt())
        n_updates = [twin.step(rows, trainer.masks[:, at[:, None] + np.arange(width)] > 0) for rows, at in drawn[-2:]]
        assert trainer.n_updates == sum(n_updates) > 0
    for part, expected in {kernels.WEIGHTS: twin.history[-1], kernels.AVERAGE: twin.average()}.items():
        for found, wanted in zip(arrays_of(trainer, part), expected, strict=True):
            np.testing.assert_allclose(found, wanted, atol=0.02 * architecture.kind.rate, rtol=0)
    assert np.array_equal(trainer.architecture.turned(trainer.weights), trainer.state[kernels.AVERAGE])


def strict_kind(objective=Objective.CB_CE, width=20, depth=2, dropout=0.2, rank=2, **more):
    """Every penalty is strong enough to show within four steps."""
    penalties = {"lasso": 0.5, "curve_lasso": 0.2, "prior": 3, "curve_prior": 4, "decay": 2, "strict_steps": 2}
    return Kind("", objective, 0.02, width, depth, 40 * bool(rank), rank, dropout, rate=0.002, **penalties | more)


@pytest.mark.parametrize("objective", list(Objective))
@pytest.mark.parametrize(
    ("width", "depth", "n_classes", "dropout", "rank"),
    [(70, 2, 3, 0.3, 2), (9, 1, 18, 0, 4), (20, 3, 2, 0.2, 1), (20, 2, 2, 0.1, 0)],
)
def test_steps_match_the_twin(objective, width, depth, n_classes, dropout, rank, drawn):
    data, _, trainer = start(strict_kind(objective, width, depth, dropout, rank), n_classes, batch=301)
    assert_trains_like_the_twin(data, trainer, drawn)


@pytest.mark.parametrize("rank", [0, 1, 3])
@pytest.mark.parametrize("batch", [1, 63, 130])
def test_more_inputs_than_a_word_and_blocks_that_are_not_full(rank, batch, drawn):
    rng = np.random.default_rng(rank)
    features = (rng.normal(size=(N, 75)) * (rng.random((N, 75)) < np.linspace(0, 1, 75))).astype(np.float32)
    levels = np.where(np.arange(75) % 11 == 5, 6, 0).astype(np.int32)
    features[:, levels > 0] = rng.integers(-1, 6, (N, 7))
    data, kind = (
        Rows(features, rng.integers(5, size=N).astype(np.int32), None, levels, 5),
        strict_kind(Objective.SOFTMAX, rank=rank),
    )
    architecture = Architecture(kind, binned_basis(levels, sorted_sample(features), kind.bins // 8, rank), 5, batch)
    assert_trains_like_the_twin(data, Trainer(architecture, rng), drawn)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("rank", [1, 3])
def test_features_whose_weights_or_curves_or_both_are_zero(rank, wide, drawn, monkeypatch):
    monkeypatch.setattr(minibatch, "SPENT_AFTER", 0)
    n = 110 if wide else 30
    rng, levels = np.random.default_rng(0), np.where(np.arange(n) % 7 == 3, 5, 0).astype(np.int32)
    features = np.where(levels, rng.integers(5, size=(N, n)), rng.normal(size=(N, n))).astype(np.float32)
    data = Rows(features, rng.integers(3, size=N).astype(np.int32), None, levels, 3)
    basis = binned_basis(levels, sorted_sample(features), 5, rank)
    trainer = Trainer(Architecture(strict_kind(Objective.SOFTMAX, rank=rank), basis, 3, 130), rng)
    stack = trainer.architecture.packing.stack(trainer.state[:1])
    states = rng.choice(["heard", "no weights", "no curves", "neither"], n, p=[0.15, 0.15, 0.15, 0.55])
    stack.layers[0].coefs[0, np.isin(states, ["no weights", "neither"]).repeat(rank)] = 0
    stack.curves[0, np.isin(states, ["no curves", "neither"])[basis.tents.feature]] = 0
    still = trainer.architecture.inputs(trainer.state, 0).still
    assert np.array_equal(still[: basis.n_inputs], (states == "neither").repeat(rank) & wide)
    assert still[basis.n_inputs :].any() == wide
    assert_trains_like_the_twin(data, trainer, drawn)


def test_lowering_the_top_rival_alone(drawn):
    data, _, trainer = start(strict_kind(rivals="top"), 18, batch=301)
    assert_trains_like_the_twin(data, trainer, drawn)


def test_learning_given_outputs(drawn):
    data, _, trainer = start(strict_kind(Objective.SOFTMAX), batch=301)
    targets = np.random.default_rng(0).dirichlet(np.ones(3), N).astype(np.float32)
    assert_trains_like_the_twin(data._replace(targets=targets), trainer, drawn)


def test_many_features_take_smaller_steps(drawn, monkeypatch):
    monkeypatch.setattr(minibatch, "FEW_FEATURES", 2)
    data, _, trainer = start(strict_kind(), batch=301)
    assert_trains_like_the_twin(data, trainer, drawn)


def test_a_row_that_needs_no_update_rests_for_longer_each_time():
    """The twin is given only the rows that are due, by a count kept here."""
    data, architecture, trainer = start(replace(strict_kind(dropout=0), margin=0, rests=(0, 1, 3)), batch=N)
    twin = twins.BatchTraining(architecture.kind, architecture.basis, arrays_of(trainer, kernels.WEIGHTS), data)
    run, left, passed = np.zeros(N, int), np.zeros(N, int), []
    for _ in range(8):
        trainer.advance(data, np.arange(N, dtype=np.int32), 1, new_halt())
        due, left = np.flatnonzero(left == 0), np.maximum(left - 1, 0)
        assert (trainer.n_passes, trainer.n_updates) == (len(due), twin.step(due, [], part=1))
        run[due] = np.where(twin.erred, 0, np.minimum(run[due] + 1, 2))
        left[due], passed = np.array([0, 1, 3])[run[due]], [*passed, len(due)]
    assert passed[0] == N and min(passed) < 0.95 * N
    for found, wanted in zip(arrays_of(trainer, kernels.WEIGHTS), twin.history[-1], strict=True):
        np.testing.assert_allclose(found, wanted, atol=0.02 * architecture.kind.rate, rtol=0)


def test_each_row_and_layer_drops_its_own_units(drawn):
    data, _, trainer = start(strict_kind(dropout=0.3), batch=100)
    trainer.advance(data, np.arange(N, dtype=np.int32), 2, new_halt())
    shifts = np.concatenate([shifts for _, shifts in drawn])
    dropped = trainer.masks[:, shifts[:, None] + np.arange(64)] == 0
    assert dropped.mean() == pytest.approx(0.3, abs=0.03)
    assert len(np.unique(dropped.reshape(-1, 64), axis=0)) > 0.85 * 2 * 200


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
    data, _, trainer = start(Kind("", margin=-1, prior=0))
    trainer.advance(data, np.arange(N, dtype=np.int32), 2, new_halt())
    assert trainer.n_updates == 0
    assert not trainer.state[kernels.MEAN].any()


@pytest.mark.parametrize("rank", [0, 2])
def test_the_prior_is_strong_on_rare_inputs_and_on_those_that_reach_far(rank):
    features = np.zeros((200, 4), np.float32)
    features[:, 0], features[:2, 1], features[:2, 2], features[:3, 3] = 0.5, 1, [-3, 2], [1, 1, -1]
    basis = binned_basis(np.array([0, 0, 0, 3], np.int32), sorted_sample(features), 0, rank)
    rare = 0.1 + 0.99**20
    expected = [0.1, rare, 9 * rare, *[0] * (rank or 3)]
    assert input_precisions(basis, features) == pytest.approx(expected)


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


def test_passing_over_lost_features_changes_nothing(monkeypatch):
    rng, levels = np.random.default_rng(0), np.zeros(110, np.int32)
    features = rng.normal(size=(N, 110)).astype(np.float32)
    data = Rows(features, (features[:, 0] > 0).astype(np.int32), None, levels, 2)
    kind = replace(SPARSE, lasso=5.0)
    architecture = Architecture(kind, binned_basis(levels, sorted_sample(features), 20, 1), 2, 64)
    found = []
    for start in (0, 10**9):
        monkeypatch.setattr(minibatch, "SPENT_AFTER", start)
        trainer = Trainer(architecture, np.random.default_rng(1))
        for _ in range(8):
            trainer.advance(data, np.arange(N, dtype=np.int32), 50, new_halt())
        found.append(trainer.weights)
    assert architecture.inputs(trainer.state, 10**9).still.mean() > 0.3
    assert np.array_equal(*found)
