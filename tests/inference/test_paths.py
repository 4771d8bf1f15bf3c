"""A wide table's reasons, by steps that move the first layer's sums, against those by whole predictions."""

import numpy as np
import pandas as pd
import pytest

from lazybag import LazyBagClassifier, LazyBagRegressor
from lazybag.inference import shapley


def table(n_columns, n_rows=500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.8)).add_prefix("x")
    X = X.assign(x2=X.x2.mask(X.x2 > 1), shop=rng.choice(list("abcde"), n_rows))
    X.insert(3, "day", pd.Timestamp("2020") + pd.to_timedelta(np.arange(n_rows), "D"))
    return X, X.x0 * X.x1 + X.x4 + (X.shop == "a") + np.sin(np.arange(n_rows) / 30)


@pytest.mark.parametrize(
    ("estimator", "n_columns", "n_classes"),
    [
        (LazyBagClassifier(), 41, 2),
        (LazyBagClassifier(width=70), 67, 5),
        (LazyBagRegressor(), 128, 0),
    ],
)
def test_both_ways_give_the_same_reasons(estimator, n_columns, n_classes, monkeypatch):
    X, y = table(n_columns)
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    bag = estimator.set_params(random_state=0, max_epochs=15).fit(X[:400], y[:400])
    rows = X.iloc[[0, 200, 399, 401, 410, 499]].assign(x0=[50, 1, -1, 0, 2, -50], shop=list("abzcde"))
    found = bag.explain(rows, X[:20]).values
    np.testing.assert_allclose(found[3:4], bag.explain(rows[3:4], X[:20]).values, atol=1e-5)
    monkeypatch.setattr(shapley, "WIDE", 10**6)
    expected = bag.explain(rows, X[:20]).values
    assert bag.time_column_ == "day" and np.abs(expected).max() > 0.05
    np.testing.assert_allclose(found, expected, atol=1e-4)
