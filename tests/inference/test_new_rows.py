"""Far values, broken columns, and the figures given for new rows."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from conftest import blobs, lazybag, new_bag, served
from scipy.stats import entropy, ks_2samp

from lazybag import load
from lazybag.inference.predictor import Predictor


def accounts(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.8, n_rows).round(),
            "change": rng.normal(0, 5, n_rows),
            "arrears": rng.lognormal(4, 0.7, n_rows) * (rng.random(n_rows) < 0.2),
            "plan": rng.choice(["basic", "plus", "gold"], n_rows),
            "region": rng.choice(["north", "south", None], n_rows, p=[0.45, 0.45, 0.1]),
            "noise": rng.normal(50, 3, n_rows),
        }
    )
    score = np.log(X.income) - 10 + X.change / 6 - X.arrears / 25 + 2 * (X.plan == "plus") - 1.5 * (X.region == "north")
    return X, (score + rng.normal(0, 0.4, n_rows) > 0).to_numpy()


@pytest.fixture(scope="module")
def bag():
    return new_bag().fit(*accounts(2500, 0))


def named(bag, X):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        bag.predict(X)
    return [str(warning.message).split("'")[1] for warning in caught]


@pytest.mark.filterwarnings("ignore:Column .* no longer")
def test_a_value_beyond_training_counts_as_its_edge(recipe, tmp_path):
    X, y = accounts(500, 0)
    bag = new_bag(recipe).fit(X, y)
    wanted = bag.predict_proba(X.assign(income=X.income.max(), change=X.change.min()))
    far = X.assign(income=1e12, change=-900.0)
    assert np.array_equal(bag.predict_proba(far), wanted)
    np.testing.assert_allclose(served(bag, far, tmp_path / "model.onnx")[1], wanted, atol=1e-5)


BREAKS = [
    ("income", lambda own: own * np.nan),
    ("income", lambda own: own.where(np.arange(len(own)) % 3 == 0)),
    ("income", lambda own: own / 1000),
    ("income", lambda own: own * 12),
    ("income", lambda own: own * 0),
    ("change", lambda own: own / 100),
    ("arrears", lambda own: own * 100),
    ("plan", lambda own: own + " plan"),
    ("plan", lambda own: own.replace("plus", "extra")),
    ("plan", lambda own: own.mask((own == "plus") & (own.index % 2 == 0), "P")),
    ("plan", lambda own: None),
    ("region", lambda own: None),
]


@pytest.mark.parametrize(("column", "spoil"), BREAKS)
@pytest.mark.parametrize("n_rows", [300, 9000])
def test_a_broken_column_is_named(bag, column, spoil, n_rows):
    X = accounts(n_rows, 1)[0]
    assert named(bag, X.assign(**{column: spoil(X[column])})) == [column]


def test_ordinary_rows_raise_no_alarm(bag):
    X, y = accounts(6000, 2)
    batches = [X[at : at + size] for size in (32, 60, 400) for at in range(0, 4000, 100)]
    batches += [X, X[y], X[X.plan == "gold"], X[X.arrears == 0], X.assign(noise=np.nan), X[:1].assign(income=np.nan)]
    assert [named(bag, batch) for batch in batches] == [[]] * len(batches)


def test_what_moves_with_time_raises_no_alarm_later():
    rng, day = np.random.default_rng(0), np.arange(4000) // 10
    X = pd.DataFrame(
        {"day": pd.Timestamp("2023") + pd.to_timedelta(day, "D"), "price": day / 40 + rng.normal(size=4000)}
    )
    X = X.assign(month=X.day.dt.strftime("%B of %Y"), x=rng.normal(size=4000))
    y = X.x + X.price - day / 40 + (X.day.dt.month % 2) + rng.normal(size=4000) > 0
    bag = new_bag().fit(X[:2000], y[:2000])
    assert (named(bag, X[2000:]), named(bag, X[2000:].assign(price=X.price * 100))) == ([], ["price"])


def test_the_check_survives_saving_and_changes_no_answer(bag, tmp_path):
    X = accounts(100, 1)[0].assign(income=np.nan)
    bag.save(tmp_path / "model")
    with pytest.warns(UserWarning, match="'income'.*100% of its cells are empty"):
        found = load(tmp_path / "model").predict_proba(X)
    model = bag._fit.model
    assert np.array_equal(found, Predictor(model).from_features(model.encoder.transform(X)))


def test_the_report_shows_each_shift(bag):
    (old, _), (X, y) = accounts(2500, 0), accounts(3000, 1)
    X = X.assign(income=X.income * 20, noise=X.noise + 2, plan=X.plan.replace("gold", "basic"))
    with pytest.warns(UserWarning, match="'income'"):
        report = bag.report(None, X, y)
    shifts = {column["name"]: column for column in report.facts["shifts"]}
    assert [name for name, column in shifts.items() if column["alarm"]] == ["income"]
    for name in ("income", "change", "arrears", "noise"):
        assert shifts[name]["shift"] == pytest.approx(ks_2samp(old[name], X[name]).statistic, abs=0.04)
    assert shifts["plan"]["shift"] == pytest.approx(1 / 3, abs=0.03)
    assert shifts["plan"]["now"] in report.html


def test_the_training_rows_with_other_labels_are_measured(tmp_path):
    X, y = blobs(spread=0.3)
    bag = new_bag().fit(X, y)
    bag.save(tmp_path / "model")
    for own in (bag, load(tmp_path / "model")):
        assert own.report(None, X, y).facts["measured_on"] == "out-of-bag"
        assert own.report(None, X, 1 - y).facts["accuracy"] < 0.02


def test_the_baseline_is_the_best_constant_for_the_rows_evaluated(tmp_path):
    X, y = blobs(400)
    new_bag(class_weight={0: 9}).fit(X, y).save(tmp_path / "model")
    rows = np.r_[np.flatnonzero(y == 0)[:20], np.flatnonzero(y == 1)[:80]]
    pd.DataFrame(X[rows]).add_prefix("x").assign(label=y[rows]).to_csv(tmp_path / "t.csv", index=False)
    found = json.loads(lazybag("evaluate", tmp_path / "model", tmp_path / "t.csv", "--json").out)
    assert (found["baseline_accuracy"], found["baseline_log_loss"]) == pytest.approx((0.8, entropy([0.2, 0.8])))
