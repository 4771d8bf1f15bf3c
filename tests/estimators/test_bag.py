"""The estimator on ordinary tables."""

import pickle
from math import inf

import numpy as np
import pandas as pd
import polars as pl
import pytest
import twins
from conftest import blobs, customers, new_bag
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from lazybag import LazyBagClassifier, NetClassifier, load, select_width
from lazybag.bagging import calibration
from lazybag.bagging import prepare as fitting
from lazybag.bagging.default import fit as race
from lazybag.bagging.paper import criteria
from lazybag.bagging.paper import fit as paper
from lazybag.inference.compiled import scorer
from lazybag.model.settings import Settings
from lazybag.training.rows import Rows
from lazybag.utils.progress import quiet

REPEATS = "no bagging draws a weighted row as it draws that row repeated"


@parametrize_with_checks(
    [LazyBagClassifier(), new_bag("paper"), NetClassifier(patience=50)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": REPEATS for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_beats_a_linear_model_on_digits():
    X, test_X, y, test_y = train_test_split(*load_digits(return_X_y=True), random_state=0)
    bag, linear = new_bag().fit(X, y), make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)).fit(X, y)
    assert log_loss(test_y, bag.predict_proba(test_X)) < 0.8 * log_loss(test_y, linear.predict_proba(test_X))
    assert bag.oob_score_ == pytest.approx(bag.score(test_X, test_y), abs=0.02)
    assert bag.summary_["backpropagated"] < 0.5


def test_stops_early_on_an_easy_table_and_late_on_a_hard_one():
    X = np.random.default_rng(0).uniform(-3, 3, (4000, 2))
    easy, hard = new_bag().fit(*blobs(200, spread=3)), new_bag().fit(X, np.sin(2 * X[:, 0] * X[:, 1]) > 0)
    assert easy.summary_["curve"]["points"][-1][0] < 100
    assert hard.summary_["curve"]["points"][-1][0] > 300
    assert hard.oob_score_ > 0.92


@pytest.mark.parametrize("objective", ["sse", "ce", "cb-sse", "cb-ce", "softmax"])
def test_every_objective_learns(objective):
    X, y = blobs(600, n_classes=3)
    bag = new_bag(objective=objective, width=20, n_members=3).fit(X, y)
    assert (bag.width_, bag.n_members_, bag.summary_["architectures"][0]["objective"]) == (20, 3, objective)
    assert bag.oob_score_ > cross_val_score(LogisticRegression(), X, y).mean() - 0.03


def test_frames_of_either_library_give_one_model(recipe, fitted):
    X, y = customers()
    columns = {name: [None if pd.isna(value) else value for value in X[name]] for name in X}
    others = [
        pl.DataFrame(columns),
        X.astype({"plan": "category", "visits": "Int64", "member": "boolean"}),
        X.astype(object),
    ]
    for other in others:
        assert np.array_equal(new_bag(recipe).fit(other, y).predict_proba(other), fitted.predict_proba(X))
        assert np.array_equal(fitted.predict_proba(other[:3]), fitted.predict_proba(X)[:3])
    assert list(fitted.column_types_.values()) == ["number", "number", "category", "category", "date"]
    assert fitted.score(*customers(seed=1)) > 0.78


def test_columns_match_by_name(fitted):
    X = customers()[0]
    shuffled = X[X.columns[::-1]].rename(columns=str.upper).assign(extra=1)
    assert np.array_equal(fitted.predict_proba(shuffled), fitted.predict_proba(X))
    with pytest.raises(ValueError, match="lacks the column 'plan'"):
        fitted.predict(X.drop(columns="plan"))
    with pytest.raises(ValueError, match="'spend' held numbers in training but now holds 'forty'"):
        fitted.predict(X.assign(spend="forty"))


def test_an_unseen_category_is_a_rare_one(recipe):
    X, y = customers()
    X.loc[0, "plan"] = "once"
    bag = new_bag(recipe).fit(X, y)
    assert np.array_equal(bag.predict_proba(X.assign(plan="never")), bag.predict_proba(X.assign(plan="once")))
    assert not np.array_equal(bag.predict_proba(X.assign(plan="never")), bag.predict_proba(X.assign(plan="plus")))


def test_saved_and_pickled_models_predict_exactly(fitted, tmp_path):
    X = customers(seed=2)[0]
    fitted.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(copy.predict_proba(X), fitted.predict_proba(X))
        assert (copy.get_params(), copy.summary_) == (fitted.get_params(), fitted.summary_)


def test_pipeline_in_a_parallel_grid_search():
    search = GridSearchCV(
        make_pipeline(StandardScaler(), new_bag()), {"lazybagclassifier__width": [4, 16]}, cv=2, n_jobs=2
    )
    assert search.fit(*blobs()).best_score_ > 0.9


@pytest.mark.parametrize(
    "settings",
    [
        {"recipe": "x"},
        {"width": 0},
        {"width": "wide"},
        {"margin": 2},
        {"n_members": 1},
        {"time_limit": -1},
        {"n_jobs": 0},
    ]
    + [{"objective": "x"}, {"recipe": "paper", "objective": "softmax"}, {"class_weight": "x"}, {"random_state": "x"}],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=list(settings)[-1]):
        LazyBagClassifier(**settings).fit(*blobs())


def test_spare_time_buys_members_and_no_time_still_gives_a_bag(recipe, monkeypatch):
    monkeypatch.setattr("lazybag.bagging.fit.LEAST_SECONDS", 0)  # in which this table might be trained in full
    X, y = blobs(4000, 6, 3, spread=2)
    with pytest.warns(UserWarning, match="allowed only"):
        hurried = new_bag(recipe, time_limit=0.001).fit(X, y)
    assert hurried.predict_proba(X).sum(axis=1) == pytest.approx(1)
    if recipe == "default":
        assert hurried.n_members_ == 3
        tried = new_bag(time_limit=1e6).fit(X[:400], y[:400]).summary_["architectures"]
        assert max(design["members"] for design in tried) > 6


def test_default_votes_by_brute_force():
    settings = Settings(width=9, n_members=8)
    rows = fitting.prepare_bag(*customers(), settings, None, None).rows
    outcome = race.fit_bag(rows, settings, 0, inf, quiet)
    (stack,), out = outcome.bag.stacks, criteria.left_out(outcome, 400)
    scores = twins.stack_scores(stack, rows.features, twins.relu)
    mean = (scores * out[:, :, None]).sum(axis=0) / out.sum(axis=0)[:, None]
    assert (out[:6].sum(axis=0) == 1).all()
    np.testing.assert_allclose(outcome.oob, softmax(stack.weight * mean + outcome.bag.head.offset, axis=1), atol=1e-5)


def test_paper_votes_and_criteria_by_brute_force():
    settings = Settings("paper", width=5, n_members=4, patience=20)
    rows = fitting.prepare_bag(*blobs(200, 4, 3, 1.3), settings, None, None).rows
    outcome = paper.fit_bag(rows, settings, 0, inf, quiet)
    out, y = criteria.left_out(outcome, 200), rows.labels
    outputs = twins.sigmoid(
        np.array([twins.scores(outcome.bag.stacks[0].layers, at, rows.features, twins.sigmoid) for at in range(4)])
    )
    votes, judged = np.eye(3)[outputs.argmax(axis=2)], out.any(axis=0)
    assert out.mean() == pytest.approx(1 / np.e, abs=0.04)
    np.testing.assert_allclose(
        outcome.oob[judged], (votes * out[..., None]).sum(axis=0)[judged] / out.sum(axis=0)[judged, None], atol=2e-6
    )
    np.testing.assert_allclose(outcome.oob[~judged][0], np.bincount(y) / 200)
    found = criteria.member_criteria(rows, outcome)
    likelihood = np.log(outputs / outputs.sum(axis=2, keepdims=True))[:, np.arange(200), y]
    deviance = -2 * 200 * np.mean([own[~mask].mean() for own, mask in zip(likelihood, out, strict=True)])
    assert (found["aic"], found["mdl"]) == pytest.approx((2 * 43 + deviance, 43 * np.log(200) + deviance))
    wrong = outputs.argmax(axis=2) != y
    pairs = np.concatenate([(wrong[a] & wrong[b])[out[a] & out[b]] for a in range(4) for b in range(a)])
    assert found["wrong_together"] == pytest.approx(pairs.mean())


def test_the_mix_is_the_one_that_scipy_finds():
    rng = np.random.default_rng(0)
    y, weights = rng.choice(3, 2000, p=[0.6, 0.3, 0.1]).astype(np.int32), np.ones(2000)
    stacks = [(signal * np.eye(3)[y] + rng.normal(size=(2000, 3))).astype(np.float32) for signal in (1.5, 0.5, -0.5)]
    calibrator = calibration.Calibrator(Rows(np.empty((2000, 0)), y, weights, np.empty(0), 3), np.arange(2000))
    found = calibrator.fit([calibrator.leads(stack) for stack in stacks])

    def loss(w):
        mixed = log_softmax(np.tensordot(w[:3], stacks, 1) + w[3] * np.log(np.bincount(y) / 2000), axis=1)
        pull = calibration.PULL * np.square(w - [1 / 3, 1 / 3, 1 / 3, 0]).sum() + calibration.EVEN * 3 * w[:3].var()
        return -mixed[np.arange(2000), y].sum() + pull / 2

    assert found.weights == pytest.approx(minimize(loss, np.ones(4), bounds=[(0, 9)] * 3 + [(-9, 9)]).x, abs=0.04)
    assert found.weights[2] == 0


def test_select_width_sees_that_a_hard_table_needs_width(recipe, tmp_path):
    X = np.random.default_rng(0).uniform(-1, 1, (400, 3))
    y, patience = np.square(X).sum(axis=1) < 1, {"patience": 50} if recipe == "paper" else {}
    found = select_width(X, y, [1, 2, 10], n_members=12, recipe=recipe, random_state=0, **patience)
    assert found.width == found.estimator.width_ == 10
    assert all(np.isfinite(column).all() and len(column) == 3 for column in found.table.values())
    assert found.table["wrong_together"][-1] < found.table["wrong_together"][0]
    assert np.array_equal(
        LazyBagClassifier(**found.estimator.get_params()).fit(X, y).predict_proba(X), found.estimator.predict_proba(X)
    )
    assert found.plot(tmp_path / "widths.png").axes[0].lines[0].get_ydata() == pytest.approx(
        found.table["bag_accuracy"]
    )
    assert new_bag("paper", width="auto", patience=500).fit(X, y).width_ >= 12


def test_cb1_learns_forty_classes():
    assert new_bag(width=64, n_members=3).fit(*blobs(800, 60, 40, spread=2)).oob_score_ > 0.8


def test_four_columns_among_300_are_found_and_the_rest_skipped():
    X = np.random.default_rng(0).normal(size=(1200, 300))
    y = X[:, :4].sum(axis=1) > 0
    bag = new_bag().fit(X[:200], y[:200])
    assert bag.score(X[200:], y[200:]) > 0.85
    model = bag._fit.model
    stack, features = model.bag.stacks[-1], model.encoder.transform(X[200:230])
    assert (stack.curves.any(axis=(0, 2)) == 0).mean() > 0.15
    np.testing.assert_allclose(
        scorer(stack, False)(features), twins.stack_scores(stack, features, twins.relu), atol=1e-3
    )


def test_columns_that_matter_only_together_are_waited_for():
    X = np.random.default_rng(0).integers(2, size=(2000, 20))
    assert new_bag().fit(X, X[:, :4].sum(axis=1) % 2).oob_score_ > 0.99


def test_labels_of_numpys_string_type_and_ragged_ones():
    X, y = blobs(60, spread=0.1)
    labels = np.array(["a", "b"], dtype=np.dtypes.StringDType())[y]
    assert new_bag(width=8).fit(X, labels).score(X, labels) == 1
    with pytest.raises(ValueError, match="holds lists"):
        new_bag().fit(X, [[1], [1, 2]] * 30)
