"""The public tables that the benchmarks and the studies read."""

import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

FOLDER = Path(os.environ.get("LAZYBAG_DATA", Path(__file__).parents[2] / "shared" / "data"))
BUNDLED = {
    "sklearn-iris": datasets.load_iris,
    "sklearn-wine": datasets.load_wine,
    "sklearn-cancer": datasets.load_breast_cancer,
    "sklearn-digits": datasets.load_digits,
}


@cache
def table_names(collection: str) -> list[str]:
    """The tables of ``suite`` or ``paper``, or scikit-learn's where that folder is absent."""
    files = sorted((FOLDER / collection).glob("*.csv.gz"))
    if files:
        return [file.name.removesuffix(".csv.gz") for file in files if ".groups." not in file.name]
    print(f"No tables in {FOLDER / collection}: using scikit-learn's instead.", file=sys.stderr)
    return list(BUNDLED)


def load_table(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """A table's columns, and its labels as class indices."""
    if name in BUNDLED:
        X, y = BUNDLED[name](return_X_y=True, as_frame=True)
    else:
        path = next(FOLDER.glob(f"*/{name}.csv.gz"))
        X = pd.read_csv(path, keep_default_na=False, na_values=[""])
        y = X.pop("class")
    return X, np.unique(y, return_inverse=True)[1]
