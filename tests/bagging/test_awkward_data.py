"""Tables on which other libraries have gone wrong. Each test runs in both recipes."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import twins
from conftest import blobs, customers, new_bag
from scipy import sparse
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_score

from lazybag import load
from lazybag.tables.schema import RARE, Column


def test_six_rows(recipe):
    X, y = [[0.1], [0.3], [0.2], [5.1], [5.3], [5.2]], list("aaabbb")
    assert new_bag(recipe).fit(X, y).predict(X).tolist() == y


def test_two_rows_and_a_class_with_one_row(recipe):
    assert new_bag(recipe).fit([[0.5], [1.5]], [0, 1]).predict_proba([[1.0]]).shape == (1, 2)
    X, y = blobs(100, spread=0.5)
    y[0] = 2
    bag = new_bag(recipe).fit(X, y)
    assert bag.predict_proba(X).shape == bag.oob_decision_function_.shape == (100, 3)
    assert bag.oob_score_ > 0.95


@pytest.mark.parametrize(
    "classes",
    [
        np.array([-1, 0, 1], np.int8),
        np.array(["1", "01", "1.0"]),
        np.array(["NA", "None", "none"], object),
        np.array([False, True]),
    ],
)
def test_labels_come_back_unchanged(recipe, classes, tmp_path):
    X, y = blobs(90, n_classes=len(classes), spread=0.1)
    new_bag(recipe).fit(X, classes[y]).save(tmp_path / "model")
    predicted = load(tmp_path / "model").predict(X)
    assert (predicted.tolist(), predicted.dtype) == (classes[y].tolist(), classes.dtype)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.linspace(0, 1, 300), "continuous"),
        (np.arange(300) * 7, "continuous"),
        (["a"] * 300, "one class"),
        ([None, "a", "b"] * 100, "gaps"),
        ([1, "1"] * 150, "mixes"),
        ([0, 1], "300 rows"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        new_bag().fit(blobs()[0], y)


def test_weights_act_on_training_and_on_the_figures(recipe):
    X, y = blobs(600, 2, spread=2)
    weights = np.where(y == 1, 6.0, 1.0)
    plain, weighted = new_bag(recipe).fit(X, y), new_bag(recipe).fit(X, y, sample_weight=weights)
    assert weighted.predict_proba(X)[:, 1].mean() > plain.predict_proba(X)[:, 1].mean() + 0.15
    assert weighted.oob_score_ == pytest.approx(
        np.average(weighted.oob_decision_function_.argmax(axis=1) == y, weights=weights), abs=0.005
    )
    assert np.array_equal(new_bag(recipe, class_weight={1: 6}).fit(X, y).predict_proba(X), weighted.predict_proba(X))


def test_a_row_of_weight_zero_has_no_influence(recipe, fitted):
    X, y = customers()
    junk = X[:50].assign(spend=1e12, plan="junk")
    bag = new_bag(recipe).fit(pd.concat([junk, X]), ["other"] * 50 + list(y), sample_weight=[0] * 50 + [1] * 400)
    assert np.array_equal(bag.predict_proba(X), fitted.predict_proba(X))
    assert bag.report(None, pd.concat([junk, X]), [*y[:50], *y]).facts["accuracy"] == fitted.oob_score_
    assert np.array_equal(
        bag.oob_decision_function_, np.vstack([fitted.predict_proba(junk), fitted.oob_decision_function_])
    )


@pytest.mark.parametrize("weight", [0, -1, np.nan])
def test_bad_weights(weight):
    with pytest.raises(ValueError, match="sample_weight"):
        new_bag().fit(*blobs(), sample_weight=np.full(300, weight))


def test_groups_make_the_estimate_that_of_new_groups(recipe):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), 8)
    X, y = rng.normal(size=(80, 12))[groups] + rng.normal(0, 0.1, (640, 12)), rng.integers(2, size=80)[groups]
    crossed = cross_val_score(new_bag(recipe), X, y, groups=groups, cv=GroupKFold(4), params={"groups": groups}).mean()
    assert new_bag(recipe).fit(X, y, groups=groups).oob_score_ == pytest.approx(crossed, abs=0.15)
    assert new_bag(recipe).fit(X, y).oob_score_ > crossed + 0.15


@pytest.mark.parametrize("sizes", [[200] * 4 + [5] * 20, [60] * 10 + [5] * 50, [200] * 4 + [1] * 820])
def test_a_few_large_groups_do_not_calibrate_themselves(sizes):
    """The labels are random by group, so no honest estimate beats the class shares."""
    ratios = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(len(sizes)), sizes)
        X, y = rng.normal(size=(len(sizes), 8))[groups] + rng.normal(0, 0.1, (len(groups), 8)), (groups + seed) % 2
        with pytest.warns(UserWarning, match="figures are rough"):
            measures = new_bag().fit(X, y, groups=groups).summary_["oob"]
        ratios.append(measures["log_loss"] / measures["baseline_log_loss"])
    assert np.mean(ratios) > 1


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("levels", [None, 3])
def test_random_labels_score_at_chance(recipe, copies, levels):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 12)) if levels is None else rng.integers(levels, size=(1000, 12))
    y = rng.integers(2, size=500)
    bag = new_bag(recipe).fit(np.tile(X[:500], (copies, 1)), np.tile(y, copies))
    assert bag.oob_score_ == pytest.approx(0.5, abs=0.07)
    assert np.abs(bag.predict_proba(X[500:])[:, 1] - y.mean()).mean() < 0.05


def test_rows_that_repeat_by_nature_are_learnt(recipe):
    X = np.random.default_rng(0).integers(2, size=(600, 3))
    assert new_bag(recipe, margin=0.3).fit(np.array(["no", "yes"])[X], X[:, 0] ^ X[:, 1]).oob_score_ == 1


def test_one_positive_in_500(recipe):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(70_000, 5))
    y = rng.random(70_000) < 1 / (1 + np.exp(8.9 - 2 * X[:, 0] - 1.5 * X[:, 1]))
    proba = new_bag(recipe).fit(X[:20_000], y[:20_000]).predict_proba(X[20_000:])[:, 1]
    assert roc_auc_score(y[20_000:], proba) > 0.9
    assert proba.mean() == pytest.approx(y.mean(), rel=0.35)
    assert log_loss(y[20_000:], proba) < 0.85 * log_loss(y, np.full(len(y), y.mean()))


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.6, 0.3, 0.1]])
def test_mended_votes_still_predict_their_winner(shares, tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 12)), rng.choice(len(shares), 500, p=shares)
    new_bag("paper").fit(X[:500], y).save(tmp_path / "model")
    bag = load(tmp_path / "model")
    model = bag._fit.model
    scores = twins.stack_scores(model.bag.stacks[0], model.encoder.transform(X[500:]), twins.sigmoid)
    counts = np.eye(len(shares))[scores.argmax(axis=2)].sum(axis=0)
    assert np.array_equal(counts[np.arange(1000), bag.predict(X[500:])], counts.max(axis=1))
    assert np.abs(bag.predict_proba(X[500:]) - shares).mean() < 0.06


@pytest.mark.parametrize(
    "disguise", [lambda x: x * 1e300, lambda x: x * 1e-300, lambda x: 1.7e9 + np.round(x * 20), lambda x: x * 2.5e307]
)
def test_extreme_numbers(recipe, disguise):
    x = np.random.default_rng(0).normal(size=300)
    X = np.column_stack([disguise(x), np.ones(300), np.full(300, np.nan)])
    bag = new_bag(recipe).fit(X, x > 0.2)
    assert bag.oob_score_ > 0.93
    assert np.isfinite(bag.predict_proba([[1.7e308, 5, 5], [-1.7e308, np.nan, 1]])).all()


def test_infinity_names_its_column(fitted):
    X, y = customers()
    X.loc[3, "spend"] = -np.inf
    for use in (lambda: new_bag().fit(X, y), lambda: fitted.predict(X), lambda: fitted.predict(X.astype(str))):
        with pytest.raises(ValueError, match="'spend' holds infinity"):
            use()


def test_100_000_categories(recipe):
    """Sixty shops are busy, and there the shop alone gives the label. Elsewhere a number does."""
    rng = np.random.default_rng(0)
    busy = rng.choice(100_000, 60, replace=False)
    shop = rng.permutation(np.r_[np.arange(100_000), busy.repeat(500)])
    X = pd.DataFrame({"shop": np.char.add("s", shop.astype(str)), "x": rng.normal(size=len(shop))})
    at_busy = np.isin(shop, busy)
    y = np.where(at_busy, shop % 2 == 0, X.x > 0)
    bag = new_bag(recipe, width=8, n_members=2, max_epochs=2).fit(X, y)
    assert bag.column_types_["shop"] == "category"
    assert min(bag.oob_score_, bag.score(X[at_busy], y[at_busy])) > 0.9


def test_5000_columns_on_100_rows(recipe):
    X, y = blobs(100, 5000, spread=8)
    assert new_bag(recipe, n_members=6).fit(X, y).oob_score_ > 0.85


def test_every_layout_gives_one_model_and_is_left_alone(recipe):
    X, y = blobs()
    X = np.round(X * 2)
    frozen = X.copy()
    frozen.flags.writeable = False
    expected = new_bag(recipe).fit(frozen, y).predict_proba(frozen)
    for other in (
        X,
        X.astype(np.int8),
        np.asfortranarray(X, np.float32),
        sparse.csr_array(X),
        sparse.coo_matrix(X),
        X.tolist(),
        X.astype(">f8"),
    ):
        assert np.array_equal(new_bag(recipe).fit(other, y).predict_proba(other), expected)
    assert np.array_equal(X, frozen)


def test_one_seed_gives_one_model_for_any_threads(recipe):
    X, y = customers(6000)
    one, three = (new_bag(recipe, n_jobs=n_jobs, max_epochs=5).fit(X, y).predict_proba(X) for n_jobs in (1, 3))
    assert np.array_equal(one, three)


def test_a_row_does_not_depend_on_its_neighbours(fitted):
    X = customers(9000, seed=1)[0]
    together = fitted.predict_proba(X)
    for rows in (slice(0, 1), slice(4090, 4130), slice(None, None, -1)):
        assert np.array_equal(fitted.predict_proba(X[rows]), together[rows])


def test_row_numbers_do_not_leak_a_sorted_label(recipe):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"n": np.arange(300), "code": [f"C{at}" for at in range(300)], "x": rng.normal(size=300)})
    rows = rng.permutation(300)[:200]
    with pytest.warns(UserWarning, match="'n', 'code'"):
        assert new_bag(recipe).fit(X.iloc[rows], rows < 150).oob_score_ < 0.65
    with pytest.warns(UserWarning, match="'n' alone predicts"):
        assert new_bag(recipe, column_types={"n": "number", 1: "ignored"}).fit(X, X.n < 150).oob_score_ > 0.95


def test_timestamps_a_second_apart_are_no_row_numbers(recipe):
    assert new_bag(recipe).fit(1.7e9 + np.arange(200.0)[:, None], np.arange(200) > 80).oob_score_ > 0.95


def test_a_table_without_a_useful_column_gives_the_commonest_class(recipe):
    with pytest.warns(UserWarning, match="No column"):
        assert new_bag(recipe).fit([["a"]] * 40, [0] * 10 + [1] * 30).predict([["b"]]) == [1]


@pytest.mark.parametrize(
    ("X", "y", "settings"),
    [
        (sparse.coo_array((10**7, 10**3)), None, {}),
        (sparse.csr_array((2, 10**7)), None, {}),
        (sparse.csr_array((10**6, 10**4)), np.arange(10**6) % 2, {"recipe": "paper"}),
        (np.broadcast_to(0.0, (2, 10**6)), [0, 1], {}),
        (np.zeros((20_000, 1)), np.arange(20_000) % 2_000, {}),
        (*blobs(), {"width": 4096, "n_members": 1000}),
    ],
)
def test_limits(X, y, settings):
    with pytest.raises(ValueError, match="over lazybag's limit"):
        new_bag(**settings).fit(X, y)


def test_a_class_in_one_group_does_not_spoil_the_calibration_of_the_others():
    X, y = blobs(200, spread=0.3)
    with pytest.warns(UserWarning, match="class 2 has only one"), pytest.warns(UserWarning, match="rough"):
        bag = new_bag().fit(np.vstack([X, np.full((150, 4), 9.0)]), np.append(y, [2] * 150))
    assert bag.predict_proba(X).max(axis=1).mean() > 0.9


def test_many_copies_of_yes_no_rows_are_still_copies():
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(150, 40)), rng.integers(2, size=150)
    assert new_bag().fit(np.tile(X, (10, 1)), np.tile(y, 10)).oob_score_ < 0.65


@pytest.mark.parametrize("library", [pd, pl])
def test_a_few_rows_are_read_as_many_are(library):
    kind = np.arange(90) % 3
    columns = {
        "wait": [None if at == 0 else timedelta(hours=1.5 * at) for at in kind.tolist()],
        "dose": np.float32([0.1, 0.7, 2.3])[kind],
        "code": [[None, 2**60, 2**60 + 1][at] for at in kind],
    }
    X = library.DataFrame(columns if library is pl else columns | {"code": pd.array(columns["code"], "Int64")})
    for name in columns:
        bag = new_bag(column_types={} if name == "wait" else {name: "category"}).fit(X[[name]], kind)
        assert np.array_equal(bag.predict_proba(X[:5]), bag.predict_proba(X)[:5])
        assert bag.oob_score_ == 1


def test_numbers_are_not_taken_for_dates(fitted):
    with pytest.raises(ValueError, match="'joined' held dates"):
        fitted.predict(customers()[0].assign(joined=44_000))


def test_accents_stored_apart_are_the_same_category_and_column(recipe):
    X, y = customers()
    X = X.rename(columns={"plan": "formule préférée"})
    apart = X.replace("café", "cafe\u0301").rename(columns=lambda name: name.replace("é", "e\u0301"))
    mixed = X.copy()
    mixed.iloc[::2, 2] = apart.iloc[::2, 2]
    assert (mixed.iloc[:, 2] == "cafe\u0301").any()
    wanted = new_bag(recipe).fit(X, y).predict_proba(X)
    for table in (apart, mixed):
        bag = new_bag(recipe).fit(table, y)
        assert np.array_equal(bag.predict_proba(X), wanted)
        assert np.array_equal(bag.predict_proba(apart), wanted)


def test_an_unseen_spelling_takes_the_one_category_that_it_resembles():
    column = Column("", "category", codes={"plus": 0, "Inc": 1, "Inc.": 2, "Jr.": 3, "m²": 4, "m2": 5, "": 6})
    wanted = {"plus.": 0, "ＰＬＵＳ": 0, "INC": 1, "inc.": 2, "jr": 3, "M²": 4, "M2": 5, "n/a": 6}
    wanted |= dict.fromkeys([".", "plus+", "pluss"], RARE)
    assert {spelling: column.code(spelling) for spelling in wanted} == wanted
