"""Tables whose rows were copied in several ways: the log loss that `fit` gives, beside that on new rows.

python -m benchmarks.copies
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.neighbors import NearestNeighbors

from benchmarks.data import load_table, table_names, train_and_test
from benchmarks.ratios import PAGE
from benchmarks.records import fill_in, markdown
from lazybag import LazyBagClassifier

TABLES = ("credit-g", "qsar-biodeg", "telco-churn", "magic")
ROWS, COPIES = 700, 4
CASES = ("Exact copies", "6% of labels changed", "Joined exports", "Snapshots", "One cell changed", "Jitter", "SMOTE")


def copied(case: str, X: pd.DataFrame, y: np.ndarray, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    spread = X.select_dtypes("number").std()
    numbers, balance = spread.index, X[spread.index].nunique().idxmax()
    if case == "SMOTE":  # as many of the rarer class as of the other. A new row keeps its first parent's categories.
        rare = np.bincount(y).argmin()
        rows, count = X[y == rare], np.ptp(np.bincount(y))
        nearest = NearestNeighbors(n_neighbors=5).fit((rows[numbers] / spread).fillna(0)).kneighbors()[1]
        parents = rng.integers(len(rows), size=count)
        new, others = rows.iloc[parents].copy(), rows[numbers].to_numpy()[nearest[parents, rng.integers(5, size=count)]]
        new[numbers] = new[numbers] + rng.random((count, 1)) * (others - new[numbers])
        return pd.concat([X, new]), np.append(y, [rare] * count)
    turn = np.arange(COPIES).repeat(len(y))
    X, y = pd.concat([X] * COPIES, ignore_index=True), np.tile(y, COPIES)
    if case == "6% of labels changed":
        y = y ^ (rng.random(len(y)) < 0.06)
    elif case == "Joined exports":
        X["export"] = [f"file {at}" for at in turn]
    elif case == "Snapshots":
        X["month"], y = turn, y ^ (rng.random(len(y)) < 0.03)
        X[balance] = X[balance] + 0.1 * spread[balance] * rng.normal(size=len(y))
    elif case == "One cell changed":
        cell = rng.integers(X.shape[1], size=(len(y), 1)) == np.arange(X.shape[1])
        X = X.mask(cell, X.sample(frac=1, random_state=rng).set_axis(X.index))
    elif case == "Jitter":
        X[numbers] = X[numbers] + 0.03 * spread.to_numpy() * rng.normal(size=X[numbers].shape)
    return X, y


def measure(case: str, table: str) -> list[float]:
    """Given and true log loss: by default, and with each row as its own group."""
    (X, y), rng, found = load_table(table), np.random.default_rng(0), []
    train, test = train_and_test(table, y)
    train_X, train_y = copied(case, X.iloc[train[:ROWS]], y[train[:ROWS]], rng)
    test_X, test_y = (X.iloc[test], y[test]) if case == "SMOTE" else copied(case, X.iloc[test], y[test], rng)
    weights = (np.bincount(train_y) / np.bincount(test_y))[test_y] if case == "SMOTE" else None
    for groups in (None, np.arange(len(train_y))):
        bag = LazyBagClassifier(n_jobs=1, random_state=0).fit(train_X, train_y, groups=groups)
        found += [bag.summary_["oob"]["log_loss"], log_loss(test_y, bag.predict_proba(test_X), sample_weight=weights)]
    return found


def main() -> None:
    warnings.simplefilter("ignore")
    tables = [table for table in TABLES if table in table_names("suite")] or ["sklearn-cancer"]
    means = {case: np.mean([measure(case, table) for table in tables], axis=0) for case in CASES}
    header = ["Copies", "Given", "On new rows", "Given, with copies apart", "On new rows, with copies apart"]
    fill_in(PAGE, "copies", markdown(header, [[case, *(f"{loss:.3f}" for loss in own)] for case, own in means.items()]))


if __name__ == "__main__":
    main()
