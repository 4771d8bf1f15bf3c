"""Costs, thresholds, reasons and regression on the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from conftest import lazybag, loans

from lazybag import load

X, y = loans(2500)
NEW, TRUTH = loans(400, seed=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deciding")
    X.assign(outcome=y).to_csv(folder / "loans.csv", index=False)
    NEW.assign(outcome=TRUTH).to_csv(folder / "new.csv", index=False)
    assert not lazybag("fit", folder / "loans.csv", "-o", folder / "plain").code
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def predicted(*words):
    run = lazybag("predict", *words)
    assert not run.code, run.err
    return pd.read_csv(io.StringIO(run.out))


def test_a_threshold_follows_the_positive_class_only_if_one_is_named():
    risk = load("plain").predict_proba(NEW)[:, 0]
    assert (
        (predicted("plain", "new.csv", "--positive", "bad", "--threshold", 0.08).prediction == "bad") == (risk >= 0.08)
    ).all()
    assert ((predicted("plain", "new.csv", "--threshold", 0.9).prediction == "good") == (1 - risk >= 0.9)).all()
    assert (
        "'good' where" in (note := lazybag("predict", "plain", "new.csv", "--threshold", 0.9).err)
        and "--positive bad" in note
    )


def test_costs_and_constraints_reach_the_model_and_a_threshold_overrides_costs():
    flags = ["--positive", "bad", "--cost", "bad=10", "--rising", "debt", "--falling", "0", "--json"]
    facts, bag = json.loads(lazybag("fit", "loans.csv", "-o", "wary", *flags).out), load("wary")
    assert bag.monotonic == {"debt": 1, "income": -1}
    assert facts["oob_cost"] < facts["oob_baseline_cost"] == pytest.approx(10 * np.mean(y == "bad"))
    assert facts["oob_roc_auc"] > 0.7 and facts["task"] == "classification"
    risk = bag.predict_proba(NEW)[:, 0]
    assert ((predicted("wary", "new.csv").prediction == "bad") == (risk > 1 / 11)).all()
    assert ((predicted("wary", "new.csv", "--threshold", 0.2).prediction == "bad") == (risk >= 0.2)).all()
    assert all(word in lazybag("info", "wary").out for word in ("AUC", "10 for a missed bad", "debt (rising)"))


def test_evaluate_gives_the_cost_of_a_threshold():
    flags = ["--cost", "bad=7", "--positive", "bad", "--threshold", "0.05", "--json"]
    found, flagged, bad = (
        json.loads(lazybag("evaluate", "plain", "new.csv", *flags).out),
        load("plain").predict_proba(NEW)[:, 0] >= 0.05,
        TRUTH == "bad",
    )
    assert found["cost"] == pytest.approx(np.mean(7 * (bad & ~flagged) + (flagged & ~bad)))
    assert found["baseline_cost"] == pytest.approx(min(7 * bad.mean(), 1 - bad.mean()))
    assert found["accuracy"] == pytest.approx(np.mean(flagged == bad))


def test_reasons_are_the_largest_of_explain():
    found, values = predicted("plain", "new.csv", "--reasons", 7), load("plain").explain(NEW).values
    assert found.reason_6.isna().all() and list(found)[-1] == "reason_7"
    for row in range(0, 400, 40):
        at = np.abs(values[row]).argmax()
        name, effect = found.reason_1[row].split(" = ")[0], float(found.reason_1[row].split("(")[1][:-1])
        assert (name, effect) == (X.columns[at], pytest.approx(values[row, at], rel=0.06))


def fitted_on(target, *flags):
    X.assign(y=target).to_csv("t.csv", index=False)
    return lazybag("fit", "t.csv", "--max-epochs", 1, "--width", 4, "--json", *flags)


RNG = np.random.default_rng(0)
TARGETS = {
    "fractions": (X.debt * 3, "regression"),
    "money": ([f"${value:,.0f}" for value in X.income], "regression"),
    "mostly zeros": (np.where(X.debt > 0.5, X.income // 10, 0), "regression"),
    "ordered": ((X.debt.rank(method="first") - 1) // 50, "regression"),
    "numbered classes": (RNG.integers(47, size=2500), "classification"),
    "classes numbered by state": (RNG.permutation(50)[X.state.str[1:].astype(int)], "classification"),
    "stars": (RNG.integers(1, 11, 2500) / 2, "classification"),
    "codes": ([f"{code:03}" for code in RNG.integers(60, size=2500)], "classification"),
    "counts that no column explains": (RNG.poisson(30, 2500), None),
}


@pytest.mark.parametrize("name", TARGETS)
def test_the_task_is_found_or_asked_for(name):
    target, task = TARGETS[name]
    run = fitted_on(target)
    if task is None:
        assert run.code == 1 and "--task" in run.err
        run, task = fitted_on(target, "--task", "regression"), "regression"
    else:
        assert f"task is {task}" in run.err
    assert json.loads(run.out)["task"] == task


def test_a_regression_from_file_to_intervals():
    table = X.assign(price=(X.income / 100 + 500 * X.debt + RNG.normal(0, 30, 2500)).round(2).astype(object))
    table.loc[:4, "price"] = ["", "n/a", "?", "", "#DIV/0!"]
    table[:2000].to_csv("prices.csv", index=False), table[2000:].to_csv("more.csv", index=False)
    facts = json.loads(
        lazybag("fit", "prices.csv", "-o", "priced", "--json", "--report", "r.html", "--max-epochs", 40).out
    )
    assert (facts["unlabelled_rows"], facts["oob_r2"] > 0.95, facts["oob_mae"] < facts["oob_rmse"]) == (5, True, True)
    bag, found = load("priced"), predicted("priced", "more.csv", "--interval", 0.8, "--reasons", 1)
    np.testing.assert_allclose(
        found.iloc[:, :3], np.c_[bag.predict(X[2000:]), bag.predict_interval(X[2000:], 0.8)], rtol=1e-5
    )
    assert list(found) == ["prediction", "low", "high", "reason_1"]
    measured = json.loads(lazybag("evaluate", "priced", "more.csv", "--json").out)
    assert measured["r2"] == pytest.approx(bag.score(X[2000:], table.price[2000:].astype(float)))
    assert "RMSE" in lazybag("info", "priced").out and not lazybag("export", "priced", "-o", "m.onnx").code
    for flags, cause in (
        (["--proba"], "--interval"),
        (["--threshold", 0.5], "for classes"),
        (["--interval", 90], "share"),
    ):
        assert cause in lazybag("predict", "priced", "more.csv", *flags).err


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit loans.csv --cost bad", "such as bad=10"),
        ("fit loans.csv --cost bad=-1", "cost of 'bad'"),
        ("fit loans.csv --cost awful=2", "'awful'"),
        ("fit loans.csv --positive bad --rising debt --falling debt", "both"),
        ("fit loans.csv --task regression", "needs numbers"),
        ("fit loans.csv --task ranking", "task must be"),
        ("fit loans.csv --target debt --recipe paper", "for classes"),
        ("evaluate plain new.csv --cost bad=-1", "cost of 'bad'"),
        ("predict plain new.csv --positive awful", "'awful'"),
        ("predict plain new.csv --interval 0.9", "for a regression"),
        ("predict plain new.csv --reasons 0", "--reasons"),
    ],
)
def test_bad_flags_get_one_sentence(command, cause):
    run = lazybag(*command.split())
    assert run.code == 1 and cause in run.err.splitlines()[-1]
