"""No column gives more certainty than its rows support, and what a few rows do show is still learnt."""

import numpy as np
import pandas as pd
import pytest
from conftest import new_bag

from lazybag.model.kinds import KINDS

pytestmark = pytest.mark.filterwarnings("ignore:Column .* no longer looks")


def applicants(seed, n_rare, n_rows=7000):
    """One row in twenty is bad. Return the table, and rare values whose rows are all good, and mostly bad."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 10))).add_prefix("c")
    y = np.array(X.c0 + rng.logistic(size=n_rows) > 3.4)
    X = X.assign(arrears=0.0, flag=0.0, fraud=0.0, region=rng.choice(list("abcd"), n_rows))
    arrears, tail = rng.lognormal(6, 2, n_rare), rng.uniform(5, 30, n_rare)
    lucky = [("arrears", arrears), ("flag", 1.0), ("region", "y"), ("c8", np.nan), ("c9", tail)]
    telling = [("fraud", 1.0), ("region", "z")]
    chosen = rng.choice(np.flatnonzero(~y), (7, n_rare), replace=False)
    for rows, (column, values) in zip(chosen, lucky + telling, strict=True):
        X.loc[rows, column] = values
    y[chosen[5:, : n_rare * 3 // 4]] = True
    return X, y, [("arrears", 1e3), ("arrears", arrears.max()), *lucky[1:4], ("c9", tail.max())], telling


def assert_in_proportion(seed, n_rare):
    X, y, lucky, telling = applicants(seed, n_rare)
    bag = new_bag(n_jobs=1).fit(X, y)
    risks = [bag.predict_proba(X[:500].assign(**{column: value}))[:, 1].mean() for column, value in lucky + telling]
    assert min(risks[: len(lucky)]) > 0.1 * y.mean(), risks
    assert min(risks[len(lucky) :]) > (0.4 if n_rare >= 40 else 0.2), risks


@pytest.mark.parametrize(("seed", "n_rare"), [(0, 20), (1, 40), (2, 60)])
def test_a_few_lucky_rows_make_no_certainty(seed, n_rare):
    assert_in_proportion(seed, n_rare)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_whichever_kind_wins(kind, monkeypatch):
    monkeypatch.setattr("lazybag.bagging.default.race.KINDS", [kind])
    assert_in_proportion(3, 40)
