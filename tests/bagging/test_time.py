"""Rows later than training get a sound answer, and a true figure."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import lazybag, new_bag, served
from sklearn.metrics import log_loss

from lazybag import load, select_width
from lazybag.bagging.default.fit import with_splits
from lazybag.bagging.later import rows_for_later
from lazybag.bagging.prepare import prepare_bag
from lazybag.bagging.splits import Split, draw_bootstrap
from lazybag.model.settings import Settings

START = pd.Timestamp("2022-03-01")


def sales(n_rows=6000, seed=0):
    """400 days in no order. The rate jumps at random every 20 days, and is higher at weekends."""
    rng = np.random.default_rng(seed)
    day, x = rng.integers(400, size=n_rows), rng.normal(size=n_rows)
    X = pd.DataFrame({"sold": START + pd.to_timedelta(day, "D"), "x": x})
    jumps = np.tile([2, -2, 1, -1.5, 2.5, -2, 0, 1.5, -2.5, 3], 2) * np.where(np.arange(20) < 10, 1, -1)
    return (
        X,
        x + jumps[day // 20] + 1.5 * (X.sold.dt.day_of_week > 4).to_numpy() + rng.logistic(size=n_rows) > 0,
        day < 200,
    )


def loss(bag, X, y):
    return log_loss(y, np.clip(bag.predict_proba(X)[:, 1], 1e-4, 1 - 1e-4))


@pytest.fixture(scope="module")
def dated(recipe):
    X, y, past = sales()
    return new_bag(recipe).fit(X[past], y[past])


def test_later_rows_do_no_worse_than_without_dates(dated, recipe):
    X, y, past = sales()
    undated = new_bag(recipe).fit(X[past][["x"]], y[past])
    assert dated.time_column_ == "sold" and undated.time_column_ is None and "later" not in undated.summary_
    assert dated.score(X[~past], y[~past]) > undated.score(X[~past], y[~past]) - 0.02
    assert dated.summary_["later"]["accuracy"] == pytest.approx(dated.score(X[~past], y[~past]), abs=0.08)
    if recipe == "default":
        assert loss(dated, X[~past], y[~past]) < loss(undated, X[~past], y[~past])
        assert dated.summary_["later"]["log_loss"] == pytest.approx(loss(dated, X[~past], y[~past]), rel=0.1)


def test_rows_within_the_period_get_what_they_would_without_a_time_column(dated, recipe):
    X, y, past = sales()
    plain, (new, _, within) = new_bag(recipe, time_column=None).fit(X[past], y[past]), sales(500, seed=1)
    assert np.array_equal(dated.predict_proba(new[within]), plain.predict_proba(new[within]))
    assert dated.summary_["oob"] == plain.summary_["oob"]


@pytest.mark.parametrize("settings", [{}, {"time_column": None}])
def test_no_trend_is_extended(recipe, settings):
    X, y, past = sales(1500)
    bag = new_bag(recipe, **settings).fit(X[past], y[past])
    far = [bag.predict_proba(X.assign(sold=START + pd.Timedelta(weeks=weeks))) for weeks in (100, 1000)]
    assert np.array_equal(*far)


def test_a_row_is_answered_alike_alone_saved_and_in_onnx(dated, tmp_path):
    X = sales(200, seed=2)[0]
    X.loc[:40, "sold"] = START + pd.to_timedelta([*np.arange(190, 230), -500], "D")
    X.loc[41, "sold"] = pd.NaT
    together = dated.predict_proba(X)
    assert np.array_equal(np.vstack([dated.predict_proba(X[at : at + 1]) for at in range(45)]), together[:45])
    dated.save(tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").predict_proba(X), together)
    np.testing.assert_allclose(served(dated, X, tmp_path / "model.onnx")[1], together, atol=1e-5)


def test_a_distilled_model_follows_in_both_periods():
    X, y, past = sales(3000)
    bag = new_bag().fit(X[past], y[past])
    apart = np.abs(bag.distill(X[past]).predict_proba(X) - bag.predict_proba(X))[:, 1]
    assert max(apart[past].mean(), apart[~past].mean()) < 0.03


def with_dates(count, date):
    return lambda X, rng: X.assign(sold=X.sold.mask(np.arange(len(X)) < count, pd.Timestamp(date)))


DISGUISES = {
    "a second date": lambda X, rng: X.assign(ordered=X.sold - pd.to_timedelta(rng.integers(9, size=len(X)), "D")),
    "a later, unrelated date": lambda X, rng: X.assign(
        due=START + pd.to_timedelta(rng.integers(900, 1800, len(X)), "D")
    ),
    "a count of days": lambda X, rng: X.assign(day=(X.sold - START).dt.days),
    "1970": with_dates(4, "1970"),
    "2099": with_dates(150, "2099"),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_nothing_brings_the_moment_back(disguise):
    X, y, past = sales(4000)
    X = DISGUISES[disguise](X, np.random.default_rng(0))
    bag, undated = new_bag(max_epochs=60).fit(X[past], y[past]), new_bag().fit(X[past][["x"]], y[past])
    assert loss(bag, X[~past], y[~past]) < 1.01 * loss(undated, X[~past], y[~past])


def test_a_date_that_is_nearly_constant_or_mostly_empty_does_no_harm():
    X, _, _ = sales(1500)
    y = X.x + np.random.default_rng(0).logistic(size=1500) / 2 > 0
    bag = new_bag().fit(X.assign(sold=START - pd.to_timedelta(1 * (X.index == 7), "D")), y)
    wanted = bag.summary_["oob"]["log_loss"]
    assert (loss(bag, X, y), bag.summary_["later"]["log_loss"]) == pytest.approx((wanted, wanted), rel=0.05)
    assert new_bag(max_epochs=1).fit(X.assign(sold=X.sold.where(X.x > 1)), y).time_column_ is None


def test_a_date_of_hire_keeps_its_worth_for_those_hired_since():
    rng = np.random.default_rng(0)
    years = np.sort(rng.uniform(0, 22, 5000))
    X = pd.DataFrame({"hired": pd.Timestamp("2000") + pd.to_timedelta(years * 365, "D").round("D")})
    y, old = (years - 14) / 4 + rng.logistic(size=5000) > 0, years < 20
    found, plain = (new_bag(time_column=own).fit(X[old], y[old]) for own in ("auto", None))
    assert loss(found, X[~old], y[~old]) < 1.02 * loss(plain, X[~old], y[~old])
    assert found.predict_proba(X[~old])[:, 1].mean() == pytest.approx(1 / (1 + np.exp(-1.5)), abs=0.03)  # at 20 years


@pytest.mark.parametrize(("days", "kept"), [(1100, True), (200, False)])
def test_the_level_of_a_steady_drift_is_kept_unless_it_may_be_the_season(days, kept):
    rng = np.random.default_rng(0)
    time, x = rng.random(4000), rng.normal(size=4000)
    X = pd.DataFrame({"day": START + pd.to_timedelta((time * days).round(), "D"), "x": x})
    y = x + 3 * (time - 0.5) + rng.logistic(size=4000) > 0
    far = new_bag().fit(X, y).predict_proba(X.assign(day=X.day + pd.Timedelta(days=5 * days)))[:, 1]
    assert far.mean() == pytest.approx(y[time > 5 / 6].mean() if kept else y.mean(), abs=0.04)


def test_the_choice_of_column():
    X, y, _ = sales(200)
    X = X.assign(due=X.sold + pd.to_timedelta(np.arange(200) * 7 % 90, "D"), year=X.sold.dt.year, plan=["a", "b"] * 100)
    X["closed"] = (X.due + pd.Timedelta(days=900)).where(X.x > 1)

    def chosen(X, **settings):
        return new_bag(width=4, max_epochs=1, **settings).fit(X, y).time_column_

    assert [chosen(X), chosen(X.sort_values("sold")), chosen(X.sort_values("sold")[::-1])] == ["due", "sold", "sold"]
    assert [chosen(X, time_column=own) for own in ("YEAR", 0, None)] == ["year", "sold", None]
    assert chosen(X.assign(id=np.arange(200)), time_column="id") == "id"
    assert chosen(X, column_types={"due": "ignored"}) == "sold"
    for column, cause in [("plan", "is a category"), ("nothing", "no column"), (1.5, "time_column must")]:
        with pytest.raises(ValueError, match=cause):
            chosen(X, time_column=column)


@pytest.mark.parametrize("lasting", [False, True])
def test_a_member_for_later_rows_judges_neither_a_group_nor_a_period_that_it_saw(lasting):
    X, y, _ = sales(900)
    groups = np.arange(900) % 60 if lasting else (X.sold - START).dt.days.to_numpy() // 7
    prepared = prepare_bag(X, y, Settings(), None, groups)
    rows, rng = rows_for_later(prepared.rows, prepared.timeline), np.random.default_rng(0)
    dealt = with_splits(rows, Settings(), 0)
    splits = [(Split(1, fold).trained_on(dealt), Split(1, fold).left_out(dealt)) for fold in range(6)]
    splits += [(counts > 0, out) for counts, out in (draw_bootstrap(rows, rng) for _ in range(6))]
    for trained, judged in splits:
        assert trained.sum() > 50 and judged.sum() > 10
        for labels in (groups, prepared.timeline.periods):
            assert not set(labels[trained]) & set(labels[judged])


def test_the_later_figure_holds_with_groups_and_weights(recipe):
    """Each customer keeps one random label over all the days, so a new one cannot be predicted."""
    rng, (X, _, _) = np.random.default_rng(0), sales(2400)
    groups = np.arange(2400) % 200
    X = X.join(pd.DataFrame(rng.normal(size=(200, 8))[groups]).add_prefix("c"))
    y = (np.arange(200) % 2)[groups]
    later = new_bag(recipe).fit(X, y, sample_weight=1 + 3 * y, groups=groups).summary_["later"]
    assert later["baseline_accuracy"] == pytest.approx(0.8, abs=0.07)
    assert later["accuracy"] < later["baseline_accuracy"] + 0.03


@pytest.mark.parametrize("n_rows", [2, 3, 7])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_very_few_rows(recipe, n_rows, grouped):
    X, y = sales(n_rows)[0], np.arange(n_rows) % 2
    bag = new_bag(recipe).fit(X, y, groups=np.arange(n_rows) < 1 if grouped else None)
    assert bag.predict_proba(sales(9, seed=1)[0]).sum(axis=1) == pytest.approx(1)


def test_select_width_gives_the_bag_for_later_rows_too():
    X, y, past = sales(600)
    found = select_width(X[past], y[past], [3], n_members=5, patience=10, random_state=0).estimator
    assert np.array_equal(
        type(found)(**found.get_params()).fit(X[past], y[past]).predict_proba(X), found.predict_proba(X)
    )


def test_the_commands_and_the_report_give_the_later_figure_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, past = sales(1000)
    X.assign(label=y)[past].to_csv("t.csv", index=False)
    facts = json.loads(lazybag("fit", "t.csv", "-o", "m", "--json", "--report", "r.html").out)
    later, text, page = load("m").summary_["later"], lazybag("info", "m").out, (tmp_path / "r.html").read_text()
    assert (facts["time_column"], facts["later_log_loss"]) == ("sold", later["log_loss"])
    assert (
        text.index(f"after {X.sold[past].max():%Y-%m-%d}")
        < text.index(f"{later['accuracy']:.2%}")
        < text.index("out of bag")
    )
    assert page.index(f"{later['accuracy']:.1%}") < page.index('id="accuracy"')
    assert "later_log_loss" not in json.loads(lazybag("fit", "t.csv", "--time", "none", "--json").out)


@pytest.mark.parametrize("as_type", [int, float, str])
def test_days_written_as_numbers_are_the_time(as_type):
    X, y, _ = sales(300)
    X = X.assign(sold=X.sold.dt.floor("D"))
    numbers = X.assign(sold=X.sold.dt.strftime("%Y%m%d").astype(int).astype(as_type))
    plain, found = (new_bag(width=4, max_epochs=2).fit(own, y) for own in (X, numbers))
    assert found.time_column_ == "sold"
    assert np.array_equal(found.predict_proba(numbers), plain.predict_proba(X))
    amounts = X.assign(sold=np.random.default_rng(0).integers(20_000_000, 20_300_000, 300))
    assert new_bag(width=4, max_epochs=1).fit(amounts, y).time_column_ is None


@pytest.mark.parametrize("form", ["%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%Y"])
def test_months_without_a_day_are_the_time(form):
    X, y, _ = sales(600)
    months = X.assign(sold=X.sold.dt.to_period("M").dt.start_time)
    written = months.assign(sold=months.sold.dt.strftime(form))
    found, expected = (new_bag(max_epochs=3).fit(own, y) for own in (written, months))
    assert found.time_column_ == "sold"
    assert np.array_equal(found.predict_proba(written), expected.predict_proba(months))
