"""`monotonic` holds for every row and value, even where the labels go against it."""

import numpy as np
import pandas as pd
import pytest
from conftest import blobs, customers, new_bag, served
from sklearn.metrics import log_loss

from lazybag import LazyBagRegressor

pytestmark = pytest.mark.filterwarnings("ignore:Column .* no longer")
GRID = np.r_[-1e9, np.linspace(-4, 4, 120), 1e9]


def wavy(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["up", "down", "free"]).assign(
        plan=rng.choice(["a", "b"], n_rows)
    )
    X["day"] = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(300 * (1 + seed), size=n_rows), "D")
    score = X.up * (1 + X.free) + np.sin(3 * X.up) - X.down + 1.5 * np.cos(3 * X.down) + 2 * np.abs(X.free)
    X.loc[::13, "up"] = np.nan
    return X, (score + rng.normal(0, 0.3, n_rows)).to_numpy()


def slopes(answer, column):
    """For 40 new rows, some of them later than training, the change from each value to the next."""
    X = wavy(40, 1)[0]
    table = X.loc[X.index.repeat(len(GRID))].assign(**{column: np.tile(GRID, len(X))})
    return np.diff(answer(table).reshape(len(X), -1))


@pytest.mark.parametrize("positive", [True, False, "a number"])
def test_it_holds_in_the_bag_in_onnx_and_after_distilling(positive, tmp_path):
    (X, y), sign = wavy(1200, 0), -1 if positive is False else 1
    settings = {"monotonic": {"up": sign, 1: -sign}, "max_epochs": 30}
    if positive == "a number":
        bag = LazyBagRegressor(random_state=0, **settings).fit(X, y)
        answers = [bag.predict, bag.distill(X[:600]).predict, lambda rows: served(bag, rows, tmp_path / "m")[0]]
    else:
        bag = new_bag(positive=positive, **settings).fit(X, y > 1.5)
        models = [bag, bag.distill(X[:600])] if positive else [bag]
        answers = [lambda rows, own=own: own.predict_proba(rows)[:, 1] for own in models]
        answers.append(lambda rows: served(bag, rows, tmp_path / "m")[1][:, 1])
    for answer in answers:
        for rises in (slopes(answer, "up"), -slopes(answer, "down")):
            assert rises.min() > -1e-5 and rises.sum(axis=1).mean() > 0.3
    assert slopes(answers[0], "free").min() < -0.005 < 0.005 < slopes(answers[0], "free").max()


def test_without_it_the_same_table_is_not_monotone():
    X, y = wavy(1200, 0)
    bag = new_bag(time_column=None, max_epochs=30).fit(X, y > 1.5)
    assert slopes(lambda rows: bag.predict_proba(rows)[:, 1], "down").max() > 0.02


def test_it_costs_little_where_the_truth_is_monotone():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(23_000, 5))
    y = np.tanh(2 * X[:, 0]) * 2 - np.maximum(X[:, 1], 0) * 2 + X[:, 2] ** 2 - 0.5 + rng.logistic(size=len(X)) > 0
    bags = (new_bag(positive=True, monotonic=own).fit(X[:3000], y[:3000]) for own in ({0: 1, 1: -1}, None))
    held, free = (log_loss(y[3000:], bag.predict_proba(X[3000:])) for bag in bags)
    assert held < 1.01 * free


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic": {"plan": 1}}, "'plan' is of the type category"),
        ({"monotonic": {"joined": 1}}, "'joined' is of the type date"),
        ({"monotonic": {"visits": 1}, "time_column": "visits"}, "orders the rows in time"),
        ({"monotonic": {"nothing": 1}}, "no column 'nothing'"),
        ({"monotonic": {"spend": 2}}, "monotonic must map"),
        ({"monotonic": ["spend"]}, "monotonic must map"),
        ({"monotonic": {"spend": 1}, "positive": None}, "Name it with positive"),
        ({"monotonic": {"spend": 1}, "recipe": "paper"}, "needs recipe='default'"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        new_bag(**{"positive": "yes"} | settings).fit(*customers())


def test_several_classes_are_refused():
    with pytest.raises(ValueError, match="needs two classes"):
        new_bag(monotonic={0: 1}).fit(*blobs(n_classes=3))
