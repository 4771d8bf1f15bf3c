"""Ranking figures and costs, against scikit-learn and brute force."""

import numpy as np
import pytest
from conftest import blobs, loans, new_bag, served
from sklearn import metrics

from lazybag import load
from lazybag.model.choice import Choice
from lazybag.model.metrics import measure


@pytest.mark.parametrize("seed", range(12))
def test_figures_agree_with_scikit_learn(seed):
    rng, n_classes = np.random.default_rng(seed), 2 + seed % 3
    y, weights = rng.integers(n_classes, size=300), rng.exponential(size=300)
    proba = np.ceil(rng.random((300, n_classes)) * 8 + 3 * np.eye(n_classes)[y])  # with many ties
    proba /= proba.sum(axis=1, keepdims=True)
    costs, positive = rng.exponential(size=n_classes), seed % 2 if n_classes == 2 else None
    found = measure(proba, y, weights, Choice(positive, costs.tolist()))
    expected_costs = np.array([np.delete(proba * costs, answer, axis=1).sum(axis=1) for answer in range(n_classes)])
    answers, own = expected_costs.argmin(axis=0), slice(None) if positive is None else positive
    truth, scores = np.eye(n_classes)[y][:, own], proba[:, own]
    assert found.roc_auc == pytest.approx(metrics.roc_auc_score(truth, scores, sample_weight=weights))
    assert found.average_precision == pytest.approx(
        metrics.average_precision_score(truth, scores, sample_weight=weights)
    )
    assert found.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, answers, sample_weight=weights))
    constant = min(np.average(costs[y] * (y != answer), weights=weights) for answer in range(n_classes))
    assert (found.cost, found.baseline_cost) == pytest.approx(
        (np.average(costs[y] * (y != answers), weights=weights), constant)
    )
    assert (found.ranking is None) == (positive is None)
    for threshold, flagged, caught in found.ranking or ():
        assert (flagged, caught) == pytest.approx(
            (weights @ (scores >= threshold), weights @ (truth * (scores >= threshold)))
        )


def test_rows_of_one_class_have_no_ranking():
    found = measure(np.array([[0.3, 0.7], [0.6, 0.4]]), np.array([1, 1]), None, Choice(0))
    assert (found.roc_auc, found.balanced_accuracy) == (None, 0.5)


def test_costs_change_every_decision_alike_and_no_probability(recipe, tmp_path):
    (X, y), (new, truth) = loans(2000), loans(2000, seed=1)
    plain, wary = (new_bag(recipe, costs=costs).fit(X, y) for costs in (None, {"bad": 12}))
    assert np.array_equal(plain.predict_proba(new), wary.predict_proba(new))
    answers = wary.predict(new)
    assert np.array_equal(answers == "bad", wary.predict_proba(new)[:, 0] > 1 / 13)
    assert wary.score(new, truth) == np.mean(answers == truth) < plain.score(new, truth)
    assert wary.oob_score_ == pytest.approx(wary.score(new, truth), abs=0.06)
    wary.save(tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").predict(new), answers)
    assert np.mean(served(wary, new, tmp_path / "model.onnx")[0] == answers) > 0.999


def test_the_positive_class_is_the_rarer_unless_given():
    X, y = loans(600)
    for positive, wanted in (None, "bad"), ("good", "good"):
        bag = new_bag(positive=positive, class_weight={"bad": 100}, width=8).fit(X, y)
        column = bag.oob_decision_function_[:, bag.classes_.tolist().index(wanted)]
        precision = metrics.average_precision_score(y == wanted, column, sample_weight=np.where(y == "bad", 100, 1))
        assert bag.summary_["oob"]["average_precision"] == pytest.approx(precision)


@pytest.mark.parametrize(
    ("settings", "n_classes", "message"),
    [
        ({"positive": "yes"}, 2, "positive names 'yes', but the classes are 0, 1"),
        ({"positive": [1]}, 2, "positive names"),
        ({"positive": 1}, 3, "one of two classes"),
        ({"costs": {7: 2}}, 2, "costs names 7"),
        ({"costs": {1: -2}}, 2, "cost of 1"),
        ({"costs": {1: np.nan}}, 2, "cost of 1"),
        ({"costs": {0: 0, 1: 0}}, 2, "Every cost is zero"),
        ({"costs": [1, 2]}, 2, "costs must map"),
    ],
)
def test_bad_settings(settings, n_classes, message):
    with pytest.raises(ValueError, match=message):
        new_bag(**settings).fit(*blobs(n_classes=n_classes))
