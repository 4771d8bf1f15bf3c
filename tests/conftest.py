import contextlib
import io
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from lazybag import LazyBagClassifier
from lazybag.cli.app import main

QUICK = {"default": {}, "paper": {"width": 8, "n_members": 15, "patience": 30}}


def new_bag(recipe="default", **settings):
    return LazyBagClassifier(recipe, **{"random_state": 0} | QUICK[recipe] | settings)


@pytest.fixture(params=list(QUICK), scope="session")
def recipe(request):
    return request.param


def customers(n_rows=400, seed=0):
    """Every type of column, with gaps. The label depends on spend, plan and the weekday."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "spend": rng.lognormal(6.5, 1, n_rows).round(2),
            "visits": rng.poisson(3, n_rows),
            "plan": rng.choice(["basic", "plus", "café"], n_rows),
            "member": rng.random(n_rows) < 0.5,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n_rows), "D"),
        }
    )
    score = np.log(X.spend) - 6.5 + 1.5 * (X.plan == "plus") - 1.5 * (X.joined.dt.day_of_week > 4)
    y = np.where(score + rng.normal(0, 0.3, n_rows) > 0, "yes", "no")
    X.loc[rng.random(n_rows) < 0.05, "spend"] = np.nan
    X.loc[rng.random(n_rows) < 0.05, "plan"] = None
    return X, y


@pytest.fixture(scope="session")
def fitted(recipe):
    """A bag on `customers()`. Tests must not change it."""
    return new_bag(recipe).fit(*customers())


def loans(n_rows=3000, seed=0):
    """About one in twenty goes bad: more with debt and a short plan, fewer with income. The state says nothing."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(10.5, 0.6, n_rows).round(-2),
            "debt": rng.beta(2, 5, n_rows).round(3),
            "plan": rng.choice(["short", "long"], n_rows),
            "state": rng.choice([f"S{at}" for at in range(50)], n_rows),
            "age": rng.integers(20, 70, n_rows),
        }
    )
    score = 4 * X.debt - 1.2 * (np.log(X.income) - 10.5) + 0.7 * (X.plan == "short") - 4.9
    return X, np.where(score + rng.logistic(size=n_rows) > 0, "bad", "good")


def blobs(n_rows=300, n_columns=4, n_classes=2, spread=1.0, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % n_classes
    return np.random.default_rng(1).normal(0, 1.5, (n_classes, n_columns))[y] + rng.normal(
        0, spread, (n_rows, n_columns)
    ), y


def onnx_session(path):
    return pytest.importorskip("onnxruntime", reason="ONNX Runtime has no build for this Python").InferenceSession(path)


def served(bag, X, path):
    """The labels and probabilities of the exported graph."""
    import onnx

    bag.to_onnx(path)
    onnx.checker.check_model(path, full_check=True)
    session, feed = onnx_session(path), {}
    for wanted in session.get_inputs():
        column = X[wanted.name]
        if wanted.type == "tensor(string)":
            column = column.fillna("").astype(str)
        elif column.dtype.kind == "M":
            column = (column - pd.Timestamp(0)).dt.total_seconds()
        feed[wanted.name] = column.to_numpy(object if wanted.type == "tensor(string)" else float)[:, None]
    return session.run(None, feed)


class Run(NamedTuple):
    code: int
    out: str
    err: str


def lazybag(*arguments):
    """Run a command in this process."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    out.seek(0)
    return Run(ended.value.code or 0, out.read(), err.getvalue())
