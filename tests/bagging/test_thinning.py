import numpy as np
import pytest
import twins
from threadpoolctl import threadpool_info, threadpool_limits

from lazybag import LazyBagClassifier, LazyBagRegressor, load
from lazybag.bagging.default import assembly
from lazybag.bagging.default.thinning import Answers, thinned
from lazybag.encoding.basis import plain_basis
from lazybag.model.bag import Layer, Stack
from lazybag.model.heads import softmax


def random_stack(rng, *sizes):
    layers = (
        Layer(rng.normal(0, (2 / n) ** 0.5, (2, n, m)).astype("f"), rng.normal(0, 0.3, (2, m)).astype("f"))
        for n, m in zip(sizes, sizes[1:], strict=False)
    )
    return Stack(plain_basis(np.zeros(sizes[0], np.int32)), tuple(layers))


def scores(stack, features):
    return np.mean(twins.stack_scores(stack, features, twins.relu), axis=0)


def thin(stack, features, allowed):
    whole, rows = scores(stack, features), np.arange(len(features))
    answers = Answers(features, rows, softmax(whole), np.ones(len(rows)))
    return thinned(stack, answers, allowed, lambda own: scores(own, features), whole)


@pytest.mark.parametrize("distinct", [(14,), (30, 14), (14, 30, 14)])
def test_units_that_repeat_others_are_merged(distinct):
    rng = np.random.default_rng(0)
    stack = random_stack(rng, 9, *[64] * len(distinct), 3)
    for (coefs, intercepts), count in zip(stack.layers, distinct, strict=False):
        sources, factors = rng.permutation(64) % count, rng.uniform(0.5, 1.5, 64)
        coefs[...], intercepts[...] = coefs[:, :, sources] * factors, intercepts[:, sources] * factors
    features, new = rng.normal(size=(2, 2000, 9)).astype("f")
    found, its_scores = thin(stack, features, 3e-4)
    assert np.less_equal(found.widths, np.add(distinct, 2)).all() and np.array_equal(
        its_scores, scores(found, features)
    )
    assert np.abs(softmax(scores(found, new)) - softmax(scores(stack, new))).mean() < 0.003


def test_units_that_all_count_are_kept():
    rng = np.random.default_rng(0)
    stack = random_stack(rng, 40, 64, 3)
    assert thin(stack, rng.normal(size=(2000, 40)).astype("f"), 1e-4)[0] is stack


@pytest.mark.parametrize("seed", range(4))
def test_a_unit_for_two_rows_in_many_is_kept(seed):
    rng = np.random.default_rng(seed)
    stack, features = random_stack(rng, 3, 64, 2), rng.normal(size=(30_000, 3)).astype("f")
    (coefs, intercepts), (outputs, _) = stack.layers
    rare = rng.integers(len(features), size=2)
    features[:, 2], coefs[:, 2], coefs[:, :, -1], intercepts[:, -1] = 0, 0, [0, 0, 1], 0
    features[rare, 2], outputs[:, -1] = 1, [-1, 1]
    found = thin(stack, features, 1e-3)[0]
    assert found.width < 64
    np.testing.assert_allclose(*(softmax(scores(own, features[rare])) for own in (found, stack)), atol=0.05)


def table(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 6))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=len(X))


@pytest.mark.parametrize("estimator", [LazyBagClassifier, LazyBagRegressor])
def test_a_thinned_bag_is_smaller_and_as_good(estimator, monkeypatch, tmp_path):
    (X, y), (new, truth) = ((X, y > 0 if estimator is LazyBagClassifier else y) for X, y in map(table, (0, 1)))
    estimator(random_state=0).fit(X, y).save(tmp_path / "thin")
    monkeypatch.setattr(assembly, "thinned", lambda stack, *others: (stack, others[-1]))
    estimator(random_state=0).fit(X, y).save(tmp_path / "whole")
    small, whole = load(tmp_path / "thin"), load(tmp_path / "whole")
    assert (tmp_path / "thin").stat().st_size < 0.7 * (tmp_path / "whole").stat().st_size
    assert small.width_ == whole.width_ == 64
    assert small.score(new, truth) == pytest.approx(whole.score(new, truth), abs=0.004)


@pytest.mark.parametrize("settings", [{"width": 64}, {"monotonic": {0: 1}}])
def test_a_given_width_or_a_constraint_leaves_members_whole(settings):
    bag = LazyBagRegressor(random_state=0, max_epochs=5, **settings).fit(*table(0))
    assert {width for stack in bag._fit.model.bag.stacks for width in stack.widths} == {64}


def test_wild_rows_of_no_weight_do_not_loosen_it(monkeypatch):
    rng = np.random.default_rng(0)
    X, wild = rng.normal(size=(8000, 8)), rng.random(4000) < 0.01
    truth = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2])
    y = truth[:4000] + rng.normal(size=4000) * np.where(wild, 50, 0.1)

    def error():
        bag = LazyBagRegressor(random_state=0).fit(X[:4000], y, sample_weight=np.where(wild, 1e-6, 1))
        return np.square(bag.predict(X[4000:]) - truth[4000:]).mean()

    thin = error()
    monkeypatch.setattr(assembly, "thinned", lambda stack, *others: (stack, others[-1]))
    assert thin < 1.05 * error()


def test_blas_threads_neither_change_it_nor_are_changed():
    rng, found = np.random.default_rng(0), []
    stack, features = random_stack(rng, 4, 256, 256, 2), rng.normal(size=(4000, 4)).astype("f")
    whole = scores(stack, features)
    answers = Answers(features, np.arange(4000), softmax(whole), np.ones(4000))
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            before = threadpool_info()
            found.append(thinned(stack, answers, 1e-5, lambda own: whole, whole)[0])
            assert threadpool_info() == before
    assert found[0].width < 256
    assert all(np.array_equal(a.coefs, b.coefs) for a, b in zip(found[0].layers, found[1].layers, strict=True))
