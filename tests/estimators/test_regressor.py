"""`LazyBagRegressor`: the mean, and intervals that hold."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import served
from scipy.optimize import minimize
from scipy.special import expit, xlogy
from sklearn import metrics
from sklearn.utils.estimator_checks import parametrize_with_checks

from lazybag import LazyBagClassifier, LazyBagRegressor, load
from lazybag.bagging.calibration import calibrator_for
from lazybag.training.rows import Rows

REPEATS = "no bagging draws a weighted row as it draws that row repeated"


def regressor(**settings):
    return LazyBagRegressor(**{"random_state": 0} | settings)


def homes(n_rows, seed):
    """The noise is five times larger on the coast, which does not change the mean."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"area": rng.uniform(30, 200, n_rows), "age": rng.uniform(0, 80, n_rows)})
    X = X.assign(town=rng.choice(["a", "b", "c"], n_rows), coast=rng.random(n_rows) < 0.3)
    mean = 100 + 2 * X.area * (1 + 0.5 * (X.town == "a")) + 40 * np.cos(X.age / 10)
    return X, (mean + rng.normal(size=n_rows) * np.where(X.coast, 50, 10)).to_numpy(), mean.to_numpy()


@pytest.fixture(scope="module")
def bag():
    return regressor().fit(*homes(2500, 0)[:2])


@parametrize_with_checks(
    [LazyBagRegressor(max_epochs=60, width=32)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": REPEATS for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_finds_the_mean_and_says_how_well(bag):
    (_, y, _), (X, truth, mean) = homes(2500, 0), homes(8000, 1)
    assert metrics.root_mean_squared_error(mean, bag.predict(X)) < 7
    oob, errors = bag.oob_prediction_, bag.summary_["oob"]
    wanted = metrics.root_mean_squared_error(y, oob), metrics.mean_absolute_error(y, oob), metrics.r2_score(y, oob)
    assert (errors["rmse"], errors["mae"], bag.oob_score_) == pytest.approx(wanted, rel=0.03)
    assert errors["rmse"] == pytest.approx(metrics.root_mean_squared_error(truth, bag.predict(X)), rel=0.07)


def test_intervals_hold_nest_and_widen_with_the_noise(bag):
    X, y, _ = homes(8000, 1)
    before = np.transpose([bag.predict(X)] * 2)
    for coverage in (0.5, 0.8, 0.9, 0.99):
        low, high = (ends := bag.predict_interval(X, coverage)).T
        inside = (low <= y) & (y <= high)
        assert inside.mean() == pytest.approx(coverage, abs=0.025)
        assert inside[X.coast].mean() == pytest.approx(coverage, abs=0.07)
        assert (low <= before[:, 0]).all() and (high >= before[:, 1]).all()
        assert (high - low)[X.coast].mean() > 3 * (high - low)[~X.coast].mean()
        before = ends


@pytest.mark.parametrize("zeros", [0, 0.85])
def test_skewed_targets_get_their_mean_and_never_a_negative(zeros):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(26_000, 4))
    y = np.exp(0.7 * X[:, 0] + rng.normal(size=len(X))) * (rng.random(len(X)) >= zeros)
    bag, mean = regressor().fit(X[:6000], y[:6000]), np.exp(0.7 * X[6000:, 0] + 0.5) * (1 - zeros)
    answers, (low, high) = bag.predict(X[6000:]), bag.predict_interval(X[6000:]).T
    assert answers.mean() == pytest.approx(y[:6000].mean(), rel=0.04)
    assert np.corrcoef(answers, mean)[0, 1] > 0.9 - zeros / 10
    assert 0.88 < np.mean((low <= y[6000:]) & (y[6000:] <= high)) < 0.93
    far = bag.predict_interval(rng.normal(size=(20, 4)) * 1e6, 0.999)
    assert far.min() >= 0 and far.max() < 1.1 * y[:6000].max()


@pytest.mark.parametrize(
    "disguise", [lambda y: y * 1e-9, lambda y: y * 1e12, lambda y: 1e12 + y, lambda y: -y, np.sinh]
)
def test_any_scale(disguise):
    X = np.random.default_rng(0).normal(size=(500, 2))
    y = disguise(X[:, 0] + X[:, 1])
    assert regressor(max_epochs=150).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.9


def test_weights_and_groups():
    rng, groups = np.random.default_rng(0), np.arange(900) // 10
    X, y = rng.normal(size=(90, 6))[groups] + rng.normal(0, 0.05, (900, 6)), rng.normal(size=90)[groups]
    assert regressor(max_epochs=100).fit(X, y, groups=groups).oob_score_ < 0.15
    noise, weights = rng.normal(size=(900, 2)), np.where(y > 0, 9.0, 1) * (groups > 0)
    bag = regressor().fit(noise, np.where(groups, y, 1e9), weights)
    assert bag.predict(noise).mean() == pytest.approx(np.average(y, weights=weights), abs=0.1)


def test_later_rows_get_wider_intervals_that_hold(tmp_path):
    rng = np.random.default_rng(0)
    day, x = np.arange(8000) // 10, rng.normal(size=8000)
    X = pd.DataFrame({"day": pd.Timestamp("2020") + pd.to_timedelta(day, "D"), "x": x})
    y = 2 * x + 2 * np.sin(day / 8) + rng.normal(0, 0.4, 8000)
    bag = regressor(max_epochs=60).fit(X[:4000], y[:4000])
    within, (low, high) = bag.predict_interval(X[:4000]), bag.predict_interval(X[4000:]).T
    assert np.mean((low <= y[4000:]) & (y[4000:] <= high)) == pytest.approx(0.9, abs=0.05)
    assert np.mean(high - low) > 2 * np.diff(within).mean()
    assert bag.summary_["later"]["rmse"] == pytest.approx(
        metrics.root_mean_squared_error(y[4000:], bag.predict(X[4000:])), rel=0.1
    )
    rows = X[3900:4200]
    np.testing.assert_allclose(
        served(bag, rows, tmp_path / "m"), [bag.predict(rows), *bag.predict_interval(rows).T], atol=1e-3
    )


def test_later_intervals_allow_for_a_level_that_wanders():
    """Over several random walks. Errors on periods left out would alone cover under three quarters."""
    held = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        day, x = np.arange(3000) // 10, rng.normal(size=3000)
        X = pd.DataFrame({"day": pd.Timestamp("2020") + pd.to_timedelta(day, "D"), "x": x})
        y = 5 * x + np.cumsum(rng.normal(0, 0.1, 300))[day] + rng.normal(0, 0.4, 3000)
        low, high = regressor(max_epochs=40).fit(X[:1500], y[:1500]).predict_interval(X[1500:]).T
        held.append(np.mean((low <= y[1500:]) & (y[1500:] <= high)))
    assert np.mean(held) == pytest.approx(0.9, abs=0.08)


@pytest.mark.parametrize("stray", [99_999_999, -999_999])
def test_a_stray_target_is_named_and_does_no_harm(stray):
    (X, y, *_), (new, truth, *_) = homes(1000, 0), homes(2000, 1)
    clean = regressor().fit(X, y)
    with pytest.warns(UserWarning, match=f"The target {stray} in row 7,"):
        bag = regressor().fit(X, np.where(np.arange(1000) == 7, stray, y))
    assert bag.score(new, truth) == pytest.approx(clean.score(new, truth), abs=0.02)
    assert bag.oob_score_ == pytest.approx(clean.oob_score_, abs=0.02)


def test_a_far_target_that_many_rows_have_is_learnt():
    X, y, *_ = homes(1000, 0)
    with pytest.warns(UserWarning, match="outweigh all the rest"):
        bag = regressor().fit(X, np.where(X.coast, 1e6, y))
    assert bag.predict(X[X.coast]).mean() == pytest.approx(1e6, rel=0.05)


def test_saved_pickled_exported_and_distilled(bag, tmp_path):
    X = homes(300, 2)[0]
    bag.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(bag))):
        assert (type(copy), copy.get_params(), copy.summary_) == (LazyBagRegressor, bag.get_params(), bag.summary_)
        assert np.array_equal(copy.predict_interval(X[7:8]), bag.predict_interval(X)[7:8])
    np.testing.assert_allclose(served(bag, X, tmp_path / "m"), [bag.predict(X), *bag.predict_interval(X).T], rtol=1e-4)
    net = bag.distill(homes(1300, 0)[0])
    assert net.n_members_ == 1 and net.summary_["distilled"]["agreement"] > 0.995
    assert np.abs(net.predict_interval(X) - bag.predict_interval(X)).mean() < 4


def test_reasons_and_the_report_are_in_the_targets_units(bag):
    X, y, _ = homes(2500, 0)
    found = bag.explain(X[:200])
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, bag.predict(X[:200]))
    assert np.abs(found.values[:, 1] - 40 * (np.cos(X.age[:200] / 10) - np.cos(X.age / 10).mean())).mean() < 6
    facts = bag.report(None, X, y).facts
    assert (facts["verdict"][0], facts["importance_on"], list(facts["importance"])[0]) == (
        "This model is very good.",
        "out-of-bag",
        "area",
    )
    towns = {
        point["value"]: point["answer"] for own in facts["effects"] if own["name"] == "town" for point in own["points"]
    }
    assert towns["a"] - towns["b"] == pytest.approx(115, abs=12)
    X, y, _ = homes(1000, 3)
    y = y * np.where(np.arange(1000) == 17, 3, 1)
    facts = bag.report(None, X, y).facts
    low, high = bag.predict_interval(X).T
    assert [own["row"] for own in facts["suspects"]] == [17]
    assert facts["coverage"][2]["observed"] == pytest.approx(np.mean((low <= y) & (y <= high)))
    assert np.mean([part["mae"] for part in facts["sizes"]]) == pytest.approx(np.abs(bag.predict(X) - y).mean())


def test_the_mix_is_the_one_that_scipy_finds():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=4000)
    shares = expit(signal - 2 + rng.normal(0, 0.5, 4000))
    data = Rows(np.empty((4000, 0)), np.zeros(4000), None, np.empty(0), 2).regressing(np.c_[1 - shares, shares])
    stacks = [np.c_[np.zeros(4000), signal + rng.normal(1, spread, 4000)].astype("f") for spread in (0.3, 0.6)]
    calibrator = calibrator_for(data, np.arange(4000))
    mix = calibrator.fit(list(map(calibrator.leads, stacks)))

    def loss(w):
        answers = expit(w[0] * stacks[0][:, 1] + w[1] * stacks[1][:, 1] + w[2])
        return -(xlogy(shares, answers) + xlogy(1 - shares, 1 - answers)).sum()

    found = [*calibrator.stack_weights(mix), calibrator.head(mix).offset[1]]
    assert found == pytest.approx(minimize(loss, np.zeros(3)).x, abs=0.03)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1.5, None, 2, 3], "gaps"),
        ([1.5, np.nan, 2, 3], "gaps"),
        ([1.5, np.inf, 2, 3], "infinity"),
        ([1.5, "high", 2, 3], "'high'.*LazyBagClassifier"),
        (["a", "b", "c", "d"], "needs numbers"),
        ([7, 7, 7, 7], "Every row has the target 7"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(ValueError, match=message):
        regressor().fit([[1.5], [2.5], [3.5], [4.5]], y)


def test_a_bad_coverage_and_amounts_given_to_the_classifier(bag):
    X, y, _ = homes(1500, 0)
    with pytest.raises(ValueError, match="coverage must be a share"):
        bag.predict_interval(X, 90)
    with pytest.raises(ValueError, match="LazyBagRegressor"):
        LazyBagClassifier().fit(X, np.where(X.coast & (X.town != "a"), y.round(), 0))
