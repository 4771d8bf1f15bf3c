"""Tables of counts, and columns that give a rare class away."""

import numpy as np
import pandas as pd
import pytest
from conftest import new_bag
from sklearn.metrics import log_loss


def survey(n_rows, seed):
    rng, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(size=(2, 7))
    a, b = rng.integers(7, size=(2, n_rows))
    X = pd.DataFrame({"job": np.array(list("abcdefg"))[a], "town": np.array(list("tuvwxyz"))[b]})
    return X, effects[0, a] + effects[1, b] + rng.logistic(size=n_rows) > 0


@pytest.mark.parametrize(
    ("columns", "scale"), [(["job"], 1), (["job"], 1 / 3000), (["job", "town"], 1), (["job", "town"], 99)]
)
def test_a_table_of_counts_is_as_good_as_its_rows(columns, scale):
    (X, y), (new, truth) = survey(3000, 0), survey(20_000, 1)
    counts = X[columns].assign(y=y).value_counts().reset_index()
    counted = new_bag().fit(counts[columns], counts.y, sample_weight=counts["count"] * scale)
    wanted = log_loss(truth, new_bag().fit(X[columns], y).predict_proba(new))
    assert log_loss(truth, counted.predict_proba(new)) == pytest.approx(wanted, rel=0.015)
    assert counted.summary_["oob"]["log_loss"] == pytest.approx(wanted, rel=0.05)
    assert counted.summary_["rows"] == len(counted.oob_decision_function_) == len(counts)
    assert counted.report(None, counts[columns], counts.y).facts["measured_on"] == "out-of-bag"


@pytest.mark.parametrize("n_tables", [1, 3])
def test_joined_and_reweighted_counts(n_tables):
    (X, y), (new, truth) = survey(6000, 0), survey(20_000, 1)
    counts = X[["job"]].assign(y=y, table=np.arange(6000) % n_tables).value_counts().reset_index()
    bag = new_bag().fit(
        counts[["job"]], counts.y, counts["count"] * np.random.default_rng(0).uniform(0.95, 1.05, len(counts))
    )
    wanted = log_loss(truth, new_bag().fit(X[["job"]], y).predict_proba(new))
    assert (log_loss(truth, bag.predict_proba(new)), bag.summary_["oob"]["log_loss"]) == pytest.approx(
        (wanted, wanted), rel=0.03
    )


def test_each_row_with_both_labels_weighted_by_its_chance():
    X = np.random.default_rng(0).normal(size=(600, 3))
    chance = np.round(1 / (1 + np.exp(-2 * X[:, 0])), 2)
    bag = new_bag().fit(np.tile(X[:400], (2, 1)), np.repeat([1, 0], 400), np.r_[chance[:400], 1 - chance[:400]])
    assert np.abs(bag.predict_proba(X[400:])[:, 1] - chance[400:]).mean() < 0.05
    assert bag.summary_["oob"]["rows"] <= 800


@pytest.mark.parametrize("n_others", [1, 3])
@pytest.mark.parametrize(
    "leak", [lambda rare, noise: np.where(rare, "late", "paid"), lambda rare, noise: rare * 9 + noise]
)
def test_a_leak_of_a_rare_class_is_named(n_others, leak):
    rng = np.random.default_rng(0)
    rare, X = np.arange(6000) % 200 == 0, pd.DataFrame(rng.random((6000, 30))).add_prefix("c")
    y = np.where(rare, n_others, rng.integers(n_others, size=6000))
    with pytest.warns(UserWarning, match="'status' alone predicts"):
        bag = new_bag(width=4, max_epochs=1).fit(X.assign(status=leak(rare, rng.random(6000))), y)
    assert bag.summary_["giveaways"] == ["status"]


@pytest.mark.parametrize("share", [0.06, 2])
@pytest.mark.parametrize("spell", [int, "claim {}".format])
def test_copies_do_not_hide_a_key(recipe, share, spell):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"number": map(spell, range(600)), "a": rng.normal(size=600), "b": rng.normal(size=600)})
    rows = np.sort(np.append(np.arange(600), rng.integers(600, size=int(600 * share))))
    with pytest.warns(UserWarning, match="Ignored 'number'"):
        bag = new_bag(recipe).fit(X.iloc[rows], rows >= 300)
    assert bag.column_types_["number"] == "ignored" and bag.oob_score_ < 0.6
    assert len(bag.predict(X[["a", "b"]])) == 600


def test_a_column_that_repeats_by_nature_is_no_key():
    ages = np.random.default_rng(0).integers(18, 90, size=1000)
    assert new_bag().fit(ages[:, None], ages > 50).oob_score_ > 0.95
