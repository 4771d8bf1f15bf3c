"""The public tables that the benchmarks and the studies read, and their training and test rows."""

import json
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import train_test_split

FOLDER = Path(os.environ.get("LAZYBAG_DATA", Path(__file__).parents[2] / "shared" / "data"))
BUNDLED = {
    "sklearn-iris": datasets.load_iris,
    "sklearn-wine": datasets.load_wine,
    "sklearn-cancer": datasets.load_breast_cancer,
    "sklearn-digits": datasets.load_digits,
}
UNTUNED = (  # no default may be chosen by its figures on these
    *("soybean", "cmc", "satimage", "qsar-biodeg", "telco-churn", "magic", "bank-marketing", "mammography"),
    *("hotel-bookings", "diabetes-130", "midwest-survey", "credit-default", "crash-injuries"),
    *("king-county", "employee-salaries", "protein", "injury-claims"),
)
MOST_ROWS = 20_000  # of a field table, to train on


@cache
def table_names(collection: str) -> list[str]:
    """The tables of ``suite`` or ``paper``, or scikit-learn's where that folder is absent."""
    files = sorted((FOLDER / collection).glob("*.csv.gz"))
    if files:
        return [file.name.removesuffix(".csv.gz") for file in files if ".groups." not in file.name]
    print(f"No tables in {FOLDER / collection}: using scikit-learn's instead.", file=sys.stderr)
    return list(BUNDLED)


@cache
def _field_index() -> dict[str, dict[str, Any]]:
    path = FOLDER / "field/index.json"
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def field_names(task: str = "classification") -> list[str]:
    """The field tables for ``classification`` or ``regression``."""
    return sorted(name for name, entry in _field_index().items() if entry["task"] == task)


def coded_columns(name: str) -> list[str]:
    """A table's columns of numbers that are really categories. Every model is told of them."""
    return _field_index().get(name, {}).get("categorical", [])


def has_text(name: str) -> bool:
    return "text" in _field_index().get(name, {}).get("traits", [])


def time_column(name: str) -> str | None:
    """The column that a table's rows are in the order of. No model is told of it."""
    return _field_index().get(name, {}).get("time")


def load_table(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """A table's columns, and its labels as class indices or its target as floats."""
    if name in BUNDLED:
        X, y = BUNDLED[name](return_X_y=True, as_frame=True)
    elif name in field_names("regression"):
        X = pd.read_parquet(FOLDER / f"field/regression/{name}.parquet")
        return X, X.pop("target").to_numpy(float)
    elif name in field_names():
        X = pd.read_parquet(FOLDER / f"field/classification/{name}.parquet")
        y = X.pop("class")
    else:
        path = next(FOLDER.glob(f"*/{name}.csv.gz"))
        X = pd.read_csv(path, keep_default_na=False, na_values=[""])
        y = X.pop("class")
    return X, np.unique(y, return_inverse=True)[1]


def train_and_test(name: str, y: np.ndarray, seed: int = 0, cut: float | None = 2 / 3) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers. A table in order of time is cut at that share of its rows. Any other, or any with no `cut`, is
    tested on a random third."""
    rows = np.arange(len(y))
    if cut and time_column(name):
        train, test = np.split(rows, [int(cut * len(y))])
    else:
        classes = None if y.dtype.kind == "f" else y
        train, test = train_test_split(rows, test_size=1 / 3, stratify=classes, random_state=seed)
    if name in _field_index() and len(train) > MOST_ROWS:
        train = train[np.sort(np.random.default_rng(seed).choice(len(train), MOST_ROWS, replace=False))]
    return train, test
