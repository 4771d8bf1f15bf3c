import json

import numpy as np
import pytest
from conftest import blobs, customers, lazybag, new_bag

from lazybag import load
from lazybag.bagging.default.distillation import _synthesise


@pytest.fixture(scope="module")
def student(fitted):
    return fitted.distill(customers()[0])


def test_one_net_answers_new_rows_as_its_bag_does(fitted, student):
    X, y = customers(2000, seed=1)
    assert (student.n_members_, "distilled" in fitted.summary_) == (1, False)
    assert np.abs(student.predict_proba(X) - fitted.predict_proba(X)).mean() < 0.06
    assert student.score(X, y) > fitted.score(X, y) - 0.02


def test_it_learns_probabilities_and_not_only_answers():
    X, y = blobs(1000, 3, 4, spread=2)
    bag = new_bag().fit(X[:500], y[:500])
    assert bag.predict_proba(X).max(axis=1).mean() < 0.7
    assert np.abs(bag.distill(X[:500]).predict_proba(X[500:]) - bag.predict_proba(X[500:])).mean() < 0.01


def test_it_saves_and_says_whose_figures_it_shows(student, tmp_path):
    X, y = customers(50, seed=2)
    student.save(tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").predict_proba(X), student.predict_proba(X))
    assert "are that bag's" in load(tmp_path / "model").report(None, X, y).html
    assert "are the bag's" in " ".join(lazybag("info", tmp_path / "model").out.split())
    assert json.loads(lazybag("info", tmp_path / "model", "--json").out)["distilled"]["rows"] == 40


def test_the_command_gives_the_same_net(fitted, student, tmp_path):
    X, y = customers()
    X.assign(churned=y).to_csv(tmp_path / "rows.csv", index=False)
    fitted.save(tmp_path / "bag")
    assert lazybag("distill", tmp_path / "bag", tmp_path / "rows.csv", "-o", tmp_path / "bag").code == 1
    assert lazybag("distill", tmp_path / "bag", tmp_path / "rows.csv", "-o", tmp_path / "net").code == 0
    assert np.array_equal(load(tmp_path / "net").predict_proba(X), student.predict_proba(X))


def test_it_learns_the_winner_of_mended_votes():
    X, y = blobs(1500, 4, 3, spread=30)
    bag = new_bag("paper").fit(X[:500], y[:500])
    assert bag._fit.model.bag.head.name == "calibrated vote"
    assert np.mean(bag.distill(X[:500]).predict(X[500:]) == bag.predict(X[500:])) > 0.8


def test_too_few_rows_and_a_second_time(fitted, student):
    with pytest.raises(ValueError, match="already one distilled net"):
        student.distill(customers()[0])
    with pytest.warns(UserWarning, match="may be much worse"):
        fitted.distill(customers(30)[0])
    with pytest.raises(ValueError, match="at least 20 rows"):
        fitted.distill(customers(19)[0])


def test_a_model_without_columns_distills_to_the_class_shares():
    with pytest.warns(UserWarning, match="No column"):
        bag = new_bag().fit([["a"]] * 40, [0] * 10 + [1] * 30)
    assert bag.distill([["a"]] * 40).predict_proba([["a"]]) == pytest.approx(bag.predict_proba([["a"]]), abs=0.02)


def test_a_synthetic_row_keeps_the_features_of_a_column_together(fitted):
    encoder = fitted._fit.model.encoder
    rows = np.repeat(np.arange(100, dtype=np.float32)[:, None], len(encoder.features), axis=1)
    made, columns = (
        _synthesise(rows, 500, encoder, np.random.default_rng(0)),
        [feature.column for feature in encoder.features],
    )
    assert np.array_equal(made, made[:, [columns.index(column) for column in columns]])
    assert 0.1 < (np.ptp(made, axis=1) > 0).mean() < 0.5
