"""The prediction kernels and the scaler against float64 arithmetic, on sizes that fill no block evenly."""

import numpy as np
import pandas as pd
import pytest
import twins
from conftest import blobs, new_bag

from lazybag.encoding.basis import binned_basis, sorted_sample
from lazybag.encoding.encoder import fit_encoder
from lazybag.encoding.scaling import scale_values
from lazybag.inference.compiled import CompiledBag, scorer
from lazybag.inference.predictor import Predictor
from lazybag.inference.reference import dense_scores
from lazybag.kernels.scale_values import scale_values as compiled_scaling
from lazybag.model.bag import Bag, Layer, Stack
from lazybag.model.heads import CalibratedVote, Vote
from lazybag.tables.frames import as_table


def random_features(rng, levels, n_rows):
    """Numbers that are often zero, in long runs too, and codes that are sometimes unknown."""
    numbers = rng.standard_t(3, (n_rows, len(levels))) * (rng.random((n_rows, len(levels))) < rng.random(len(levels)))
    numbers[n_rows // 3 : n_rows // 2] = 0
    return np.where(levels, rng.integers(-1, levels, numbers.shape), numbers).astype(np.float32)


def random_stack(rng, levels, rank, bins, n_members, width, depth, n_outputs):
    basis = binned_basis(levels, sorted_sample(random_features(rng, levels, 3000)), bins, rank)
    sizes = [basis.n_inputs, *np.broadcast_to(width, depth), n_outputs]
    layers = tuple(
        Layer(
            rng.normal(0, (1 + n) ** -0.5, (n_members, n, m)).astype("f"),
            rng.normal(0, 0.3, (n_members, m)).astype("f"),
        )
        for n, m in zip(sizes, sizes[1:], strict=False)
    )
    at_zero = (basis.levels[basis.tents.feature] == 0) & (basis.tents.height == 1) & (basis.tents.peak == 0)
    if not rank:
        return Stack(basis, layers)
    heard = (rng.random(len(levels)) < 0.8)[basis.tents.feature] & ~at_zero
    curves = rng.normal(size=(n_members, basis.n_terms, rank)) * heard[:, None] * basis.has_curve
    return Stack(basis, layers, curves=curves.astype("f"))


@pytest.mark.parametrize("seed", range(70))
def test_random_stacks_match_the_twin_in_any_batch(seed):
    rng = np.random.default_rng(seed)
    levels = rng.choice([0, 0, 0, 1, 3, 70], rng.choice([1, 5, 23, 90])).astype(np.int32) * (seed % 3 > 0)
    n_members, width, sigmoid_units = rng.choice([1, 3, 6, 11]), rng.choice([1, 7, 64, 130]), seed % 2 == 0
    bins = rng.choice([0, 5, 70]) if len(levels) < 20 else 4 * (seed % 4 > 1)
    rank = seed % 5
    depth = rng.integers(1, 4)
    width = width if seed < 40 else rng.choice([3, 16, 32, 48, 64, 80, 150], depth)
    stack = random_stack(rng, levels, rank, bins * bool(rank), n_members, width, depth, rng.choice([1, 2, 19]))
    features, score = random_features(rng, levels, 151), scorer(stack, sigmoid_units)
    found, wanted = score(features), twins.stack_scores(stack, features, twins.sigmoid if sigmoid_units else twins.relu)
    np.testing.assert_allclose(
        [found, dense_scores(stack, sigmoid_units, features)], [wanted] * 2, rtol=1e-4, atol=2e-4
    )
    order = rng.permutation(len(features))
    assert np.array_equal(score(np.asfortranarray(features[order])), found[:, order])
    for rows in (slice(0, 1), slice(61, 62), slice(60, 63), slice(0, 65), slice(None, None, 2)):
        assert np.array_equal(score(features[rows]), found[:, rows])


def test_bins_without_curves_are_answered_by_numpy_alone():
    rng, levels = np.random.default_rng(0), np.array([0, 3, 0], np.int32)
    stack, features = random_stack(rng, levels, 0, 5, 2, 7, 2, 3), random_features(rng, levels, 37)
    np.testing.assert_allclose(
        dense_scores(stack, False, features), twins.stack_scores(stack, features, twins.relu), atol=1e-5
    )
    with pytest.raises(ValueError, match="only as curves"):
        scorer(stack, False)


@pytest.mark.parametrize("head", [Vote, CalibratedVote])
def test_a_member_with_equal_scores_votes_for_the_first_class(head):
    rng, levels = np.random.default_rng(0), np.zeros(3, np.int32)
    stack = random_stack(rng, levels, 0, 0, 9, 8, 1, 5)
    for array in stack.layers[-1]:
        array[:5] = 0
    bag, features, proba = (
        Bag("paper", (stack,), head(np.arange(5.0))),
        random_features(rng, levels, 37),
        np.empty((37, 5)),
    )
    CompiledBag(bag)(features, proba)
    assert not proba.argmax(axis=1).any()
    np.testing.assert_allclose(proba, bag.answer(twins.stack_scores(stack, features, twins.sigmoid)), rtol=1e-5)


@pytest.mark.parametrize(("n_classes", "spread"), [(2, 1), (19, 0.5), (3, 30)])
def test_the_kernels_and_numpy_give_the_same_probabilities(recipe, n_classes, spread):
    X, y = blobs(400, 4, n_classes, spread)
    model = new_bag(recipe).fit(X, y)._fit.model
    compiled, plain = (Predictor(model, compiled).predict_proba(X * 1.1) for compiled in (True, False))
    np.testing.assert_allclose(compiled, plain, rtol=1e-3)
    assert np.array_equal(compiled.argmax(axis=1), plain.argmax(axis=1))


def test_rounding_is_not_magnified_where_the_columns_say_nothing():
    X, y = np.ones((300, 3)), np.random.default_rng(0).integers(3, size=300)
    model = new_bag("paper").fit(X, y)._fit.model
    assert model.bag.head.name == "calibrated vote"
    np.testing.assert_allclose(*(Predictor(model, compiled).predict_proba(X) for compiled in (True, False)), atol=2e-4)


def test_a_table_of_many_blocks_is_answered_as_its_parts_are(recipe):
    X, y = blobs(11_003, 20, 7, 1)
    bag = new_bag(recipe, n_jobs=2).fit(X[:300], y[:300])
    parts = [bag.predict_proba(part) for part in np.array_split(X, 47)]
    assert np.array_equal(bag.predict_proba(X), np.vstack(parts))


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, pd.DataFrame])
@pytest.mark.parametrize("scaling", ["robust", "range"])
def test_features_follow_their_formula_and_leave_the_table_alone(form, scaling):
    rng = np.random.default_rng(0)
    X = rng.standard_t(2, (6_001, 21)) * 10.0 ** rng.integers(-3, 4, 21)
    X[:, ::5][rng.random((6_001, 5)) < 0.1] = np.nan
    encoder = fit_encoder(as_table(X), scaling)[0]
    X[7, 2], X[5_500, 11] = 1e308, -1e200
    table, wanted = form(X.copy()), []
    for feature in encoder.features:
        with np.errstate(over="ignore"):
            x = np.clip((X[:, feature.column] - feature.centre) * feature.factor, -1e6, 1e6)
        x = np.sign(x) * 2 * np.log(1 + np.abs(x) / 2) if scaling == "robust" else x
        wanted.append(np.isnan(x) if feature.part == "gap" else np.nan_to_num(x, nan=feature.fill))
    np.testing.assert_allclose(encoder.transform(table), np.transpose(wanted), rtol=1e-6, atol=1e-12)
    np.testing.assert_array_equal(table, X)
    X[6_000, 17] = -np.inf
    with pytest.raises(ValueError, match="'x17' holds infinity"):
        encoder.transform(form(X))


@pytest.mark.parametrize("squashed", [False, True])
def test_the_kernel_scales_values_as_numpy_does(squashed):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3, 50_001)) * 10 ** rng.uniform(-25, 9, (3, 50_001))
    values[:, :7] = 0, -0.0, np.nan, 1e308, -1e308, 2 * (2**0.5 - 1), 5e-324
    constants, places = np.array([[0, 1, 0.5], [-1e308, 1e-300, 0], [3, 0, 7]]), np.array([2, 0, 3])
    found, wanted = np.zeros((2, 4, 50_001), np.float32)
    assert not compiled_scaling(values, constants, squashed, places, found)
    assert not scale_values(values, constants, squashed, places, wanted)
    assert np.array_equal(found, wanted) and found[2, 2] == 0.5 and not found[1].any()
    values[1, -1] = -np.inf
    assert all(scale(values, constants, squashed, places, found) for scale in (compiled_scaling, scale_values))
