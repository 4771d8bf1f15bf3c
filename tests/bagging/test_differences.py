"""Columns that are often equal."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import lazybag, new_bag, served

from lazybag.export.model_file import ModelFileError, from_bytes, to_bytes
from lazybag.inference.evaluation import evaluate
from lazybag.report.facts import gather_facts


def bills(n_rows=1500, seed=0):
    """Those who pay a few cents short are in trouble. The estimate is often the bill too, but says nothing."""
    rng = np.random.default_rng(seed)
    billed, short = rng.lognormal(6, 1, n_rows).round(2), rng.random(n_rows) < 0.4
    X = pd.DataFrame({"plan": rng.choice(["a", "b"], n_rows), "billed": billed, "age": rng.normal(size=n_rows)})
    X["paid"] = np.where(rng.random(n_rows) < 0.02, np.nan, billed - short * rng.integers(1, 99, n_rows) / 100)
    X["estimate"] = billed * np.where(rng.random(n_rows) < 0.5, 1, rng.lognormal(0, 0.3, n_rows))
    return X, (short ^ (rng.random(n_rows) < 0.05)) * 1


@pytest.fixture(scope="module")
def bag():
    return new_bag().fit(*bills())


def differences(bag):
    return [own.name for own in bag._fit.model.encoder.differences.values()]


def test_a_few_cents_are_seen(bag):
    X, y = bills(4000, seed=1)
    assert differences(bag) == ["billed − paid"] and 0.92 < bag.score(X, y) == pytest.approx(bag.oob_score_, abs=0.02)
    assert bag.feature_names_in_.tolist() == list(bag.column_types_) == list(X) and bag.n_features_in_ == 5


def test_random_labels_get_none():
    assert not differences(new_bag().fit(bills()[0], np.random.default_rng(1).integers(2, size=1500)))


@pytest.mark.parametrize("settings", [{"monotonic": {-2: 1}, "positive": 1}, {"time_column": "paid"}])
def test_a_constrained_column_and_the_time_are_in_none(settings):
    assert not any("paid" in name for name in differences(new_bag(n_members=2, **settings).fit(*bills(400))))


def test_every_way_in_gives_the_same_answers(bag, tmp_path):
    X = bills(50, seed=1)[0]
    X.loc[:2, "billed"], X.loc[:2, "paid"] = [np.nan, 1e308, 0], [1, -1e308, 0]
    proba = bag.predict_proba(X)
    for other in (X.iloc[:, ::-1], X.to_numpy()):
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(bag)).predict_proba(other), proba)
    np.testing.assert_allclose(served(bag, X, tmp_path / "model.onnx")[1], proba, atol=1e-5)


def test_an_array_and_a_file(tmp_path):
    X, y = bills(600)
    X = X.drop(columns="plan")
    bag = new_bag().fit(X.to_numpy(), y)
    assert differences(bag) == ["x0 − x2"] and evaluate(bag._fit, X.to_numpy(), y).seen
    X.assign(label=y).to_csv(path := tmp_path / "bills.csv", index=False, header=False)
    assert "x0 − x2" in lazybag("fit", path, "--output", tmp_path / "model").out
    assert "These are the training rows" in lazybag("evaluate", tmp_path / "model", path).err


def test_the_report_shows_it_and_reasons_share_it(bag):
    X, y = bills(300, seed=1)
    assert (
        next(iter(gather_facts(bag._fit.model, evaluate(bag._fit, X, y), None, "row")["importance"])) == "billed − paid"
    )
    found, proba = bag.explain(X[:20]), bag.predict_proba(X[:20])
    assert found.feature_names == list(X) and (np.abs(found.values).mean(axis=0) > 0.5).tolist() == [0, 1, 0, 1, 0]
    np.testing.assert_allclose(
        found.values.sum(axis=1) + found.base_values, np.log(proba[:, 1] / proba[:, 0]), atol=1e-3
    )


@pytest.mark.parametrize("first", [0, 5, -1, 1.0])
def test_wrong_files_are_refused(bag, first):
    model = bag._fit.model
    columns = (*model.encoder.own_columns, replace(model.encoder.columns[-1], first=first))
    with pytest.raises(ModelFileError, match="damaged"):
        from_bytes(to_bytes(replace(model, encoder=replace(model.encoder, columns=columns))), "model")
