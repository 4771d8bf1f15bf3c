"""`explain`, against Shapley values worked out in full."""

import pickle
from itertools import product
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import blobs, customers, new_bag

from lazybag import load


def scores(bag, X, positive=None):
    logs = np.log(bag.predict_proba(X))
    return logs - logs.mean(axis=1, keepdims=True) if positive is None else logs[:, positive] - logs[:, 1 - positive]


def exact(score, X, background):
    """Shapley's formula, over every subset of the columns."""
    n_columns, values = X.shape[1], 0
    own, others = X.loc[X.index.repeat(len(background))], pd.concat([background] * len(X))
    for taken in map(np.array, product([False, True], repeat=n_columns)):
        mixed = pd.DataFrame(
            {name: (own if at else others)[name].to_numpy() for name, at in zip(X, taken, strict=True)}
        )
        worth, size = np.stack([part.mean(axis=0) for part in np.split(score(mixed), len(X))]), taken.sum()
        weights = [1 / comb(n_columns - 1, size - 1) if at else -1 / comb(n_columns - 1, size) for at in taken]
        values = values + np.moveaxis(np.multiply.outer(weights, worth), 0, 1) / n_columns
    return values


@pytest.fixture(scope="module")
def bag():
    return new_bag(positive="yes").fit(*customers(1000))


@pytest.mark.filterwarnings("ignore:Column .* no longer")
def test_values_are_shapleys_and_sum_to_the_score(bag):
    X, background = customers(25, seed=1)[0], customers(90, seed=2)[0]
    found = bag.explain(X, background)
    wanted = exact(lambda rows: scores(bag, rows, 1), X, background)
    assert np.abs(found.values - wanted).mean() < 0.03 * np.abs(wanted).mean()
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, scores(bag, X, 1), atol=1e-9)
    assert found.base_values == pytest.approx(scores(bag, background, 1).mean())
    assert found.feature_names == list(X)
    assert found.data[3].tolist() == [*X.iloc[3, :3], str(X.member[3]), f"{X.joined[3]:%Y-%m-%d}"]


@pytest.mark.filterwarnings("ignore:Column .* no longer")
def test_several_classes_and_columns_that_act_together():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 7))).add_prefix("c").assign(same=1)
    bag = new_bag().fit(X, (X.c0 * X.c1 * X.c2 > 0).astype(int) + (X.c3 * X.c4 > 0.3))
    found = bag.explain(X[:12], X[100:180])
    wanted = exact(lambda rows: scores(bag, rows), X[:12], X[100:180])
    assert np.corrcoef(found.values.ravel(), wanted.ravel())[0, 1] > 0.98
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, scores(bag, X[:12]), atol=1e-9)
    assert not found.values[:, 7].any()


def test_a_loaded_model_needs_no_rows_and_a_row_no_others(bag, tmp_path):
    X = customers(150, seed=1)[0]
    bag.save(tmp_path / "model")
    found = load(tmp_path / "model").explain(X)
    assert np.array_equal(bag.explain(pl.DataFrame(X[77:78].to_dict("list"))).values[0], found[77].values)
    assert np.corrcoef(found.values.ravel(), bag.explain(X, customers(1000)[0]).values.ravel())[0, 1] > 0.97
    assert np.array_equal(pickle.loads(pickle.dumps(found)).values, found.values)


def test_an_older_file_asks_for_a_background():
    old, X = load(Path(__file__).parents[1] / "export/models/v2-default.lazybag"), customers(20)[0]
    with pytest.raises(ValueError, match="background"):
        old.explain(X)
    assert old.explain(X, X).values.sum(axis=0) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("X", [[["a"]] * 40, np.arange(40.0)[:, None] % 7])
@pytest.mark.filterwarnings("ignore:No column")
def test_one_column_or_none(X):
    bag = new_bag(positive=1).fit(X, np.arange(40) % 7 > 2)
    found = bag.explain(X)
    np.testing.assert_allclose(found.values[:, 0] + found.base_values, scores(bag, X, 1), atol=1e-9)


def test_the_chart_keeps_names_as_text(tmp_path):
    X, y = blobs(n_classes=3)
    found = new_bag(width=8).fit(pd.DataFrame(X, columns=["$^$", "b", "c", "d"]), y).explain(X)
    sizes = [bar.get_width() for bar in found.plot(tmp_path / "all.png").axes[0].patches]
    assert sizes == pytest.approx(sorted(np.abs(found.values).mean(axis=(0, 2)), reverse=True))
    assert f"$^$ = {X[5, 0]:.7g}" in [
        label.get_text() for label in found[5].plot(tmp_path / "one.png").axes[0].get_yticklabels()
    ]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore::FutureWarning")
def test_shaps_plots_take_it(bag):
    shap = pytest.importorskip("shap")
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    found = bag.explain(customers(60, seed=1)[0])
    for draw, shown in (shap.plots.beeswarm, found), (shap.plots.bar, found), (shap.plots.waterfall, found[0]):
        draw(shown, show=False)
        assert any("spend" in label.get_text() for axes in plt.gcf().axes for label in axes.get_yticklabels())
        plt.close("all")
    assert np.array_equal(found[:, "spend"].values, found.values[:, 0])
