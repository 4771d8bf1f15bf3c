"""What the report tells someone who must decide on loans, of which few go bad."""

import shlex

import numpy as np
import pytest
from conftest import blobs, loans, new_bag

from lazybag import load
from lazybag.report.verdict import opening

X, y = loans(6000)


@pytest.fixture(scope="module")
def bag():
    return new_bag().fit(X, y)


@pytest.fixture(scope="module")
def report(bag):
    return bag.report(None, X, y)


def test_it_opens_with_whether_the_model_is_useful(report):
    facts = report.facts
    assert facts["accuracy"] < facts["baseline_accuracy"] + 0.005
    assert facts["verdict"][0] == "This model is useful."
    assert "choose a threshold" in facts["cautions"][0]
    assert facts["positive"] == facts["calibrated_class"] == "bad"
    assert facts["calibration"][0]["rows"] > 4000
    order = [
        report.html.index(f'id="{name}"')
        for name in ("verdict", "gains", "thresholds", "effects", "specialists", "architectures")
    ]
    assert order == sorted(order)
    assert "no better than guessing" in new_bag().fit(X[:500], y[500:1000]).report().facts["verdict"][0]


def test_a_gain_that_luck_could_give_on_so_few_rows_is_not_called_useful():
    assert "guessing" in opening(0.1, 50) and "useful" in opening(0.1, 500) and "very good" in opening(0.9, 7)


def test_the_thresholds_are_true_and_their_flags_safe_to_paste():
    label = "$(bad) 'one'"
    bag = new_bag(costs={label: 9}, width=16).fit(X, np.where(y == "bad", label, y))
    points, risk = bag.report().facts["thresholds"], bag.oob_decision_function_[:, 0]
    assert len(points) > 5 and [point["threshold"] for point in points if point["in_use"]] == [0.1]
    for point in points:
        _, given, _, threshold = shlex.split(point["flags"])
        flagged, bad = risk >= float(threshold), y == "bad"
        assert (given, point["rows"], point["caught"]) == (label, flagged.sum(), (flagged & bad).sum())
        assert point["cost"] == pytest.approx(np.mean(9 * (bad & ~flagged) + (flagged & ~bad)))


def test_effects_are_in_the_columns_own_units(bag, report):
    for facts in (report.facts, bag.report().facts):
        effects = {effect["name"]: effect["points"] for effect in facts["effects"]}
        for name, kind in ("income", lambda text: float(text.replace(",", ""))), ("plan", str):
            for point in effects[name]:
                rows = X[:31].assign(**{name: kind(point["value"])}), X[31:62].assign(**{name: kind(point["value"])})
                assert point["answer"] == pytest.approx(
                    np.mean([bag.predict_proba(own)[:, 0] for own in rows]), rel=0.35
                )
        assert effects["income"][0]["answer"] > 3 * effects["income"][-1]["answer"]


def test_a_column_learnt_by_heart_is_not_important(recipe, tmp_path):
    rng = np.random.default_rng(0)
    table = X[:900].assign(state=rng.integers(90, size=900).astype(str)).astype({"state": "category"})
    labels = table.debt + rng.normal(0, 0.25, 900) > 0.3
    new_bag(recipe).fit(table, labels).save(tmp_path / "model")
    facts = load(tmp_path / "model").report(None, table, labels).facts
    assert facts["importance_on"] == "out-of-bag"
    assert facts["importance"]["state"] < 0.25 * facts["importance"]["debt"]


def test_a_rare_class_is_not_called_mislabelled_but_flipped_labels_are(report):
    assert len(report.facts["suspects"]) <= 2
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(6000, 2))
    labels = 3 * rows[:, 0] + rng.logistic(size=6000) > 5.5
    assert len(new_bag().fit(rows, labels).report(None, rows, labels).facts["suspects"]) <= 2
    rows, labels = blobs(600, spread=0.5)
    labels[:18] ^= 1
    found = {own["row"] for own in new_bag().fit(rows, labels).report(None, rows, labels).facts["suspects"]}
    assert len(found) >= 12 and max(found) < 18
