"""One model on one split of one table, on one core: the measure that the suite and the field tables share."""

import argparse
import gc
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time, sleep
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.data import coded_columns, load_table, train_and_test
from benchmarks.peers import ALL_PEERS, table_for
from benchmarks.records import Records, in_own_process
from lazybag import LazyBagClassifier


def warm_up(model: str) -> None:
    """Keep two costs of being a forked child out of a quick model's time.

    Setting a limit starts OpenBLAS's threads anew, and they spin for 0.1 s. And each page is copied at its first touch.
    """
    threadpool_limits(1)
    sleep(0.25)
    if model in ALL_PEERS and model not in ("catboost", "lightgbm"):
        return
    X, y = load_table("sklearn-iris")
    estimator = ALL_PEERS[model](X, y, 0) if model in ALL_PEERS else LazyBagClassifier(n_jobs=1)
    estimator.fit(X, y).predict_proba(X)
    gc.freeze()


def trial(
    model: str, table: str, split: int, cut: float | None = 2 / 3, distilled: bool = False, **settings: Any
) -> dict[str, Any]:
    """The figures of a peer, or else of a bag with those settings."""
    X, y = load_table(table)
    train, test = train_and_test(table, y, split, cut)
    rows = table_for(model, X, coded_columns(table)) if model in ALL_PEERS else X
    train_X, test_X = rows.iloc[train], rows.iloc[test]
    if model in ALL_PEERS:
        estimator = ALL_PEERS[model](train_X, y[train], split)
    else:
        types = dict.fromkeys(coded_columns(table), "category") | settings.pop("column_types", {})
        estimator = LazyBagClassifier(n_jobs=1, random_state=split, column_types=types, **settings)
    warm_up(model)
    with threadpool_limits(1):
        cpu, wall = process_time(), perf_counter()
        estimator.fit(train_X, y[train])
        estimator = estimator.distill(train_X) if distilled else estimator
        wall = perf_counter() - wall
        proba = estimator.predict_proba(test_X)
        cpu = process_time() - cpu
    wrong, belief = proba.argmax(axis=1) != y[test], proba[np.arange(len(test)), y[test]]
    found = {"error": wrong.mean(), "log_loss": -np.log(np.maximum(belief, 1e-4)).mean(), "cpu_seconds": cpu}
    if proba.shape[1] == 2:
        found["roc_auc"] = roc_auc_score(y[test], proba[:, 1])
    if model in ("lazybag", "catboost"):
        with TemporaryDirectory() as folder:
            path = Path(folder, "model")
            estimator.save(path) if model == "lazybag" else estimator.save_model(str(path))
            found["file_mb"] = path.stat().st_size / 2**20
    if model == "lazybag":
        keys, summary = pd.util.hash_pandas_object(X, index=False).to_numpy(), estimator.summary_
        found |= {
            "oob_accuracy": estimator.oob_score_,
            "new_accuracy": 1 - wrong[~np.isin(keys[test], keys[train])].mean(),
            "rows": len(y),
        }
        found |= {f"{name}_log_loss": summary[name]["log_loss"] for name in ("oob", "later") if summary.get(name)}
    if "time_limit" in settings:
        found |= {"overrun": wall - estimator.time_limit, "limit": estimator.time_limit}
    if model not in ALL_PEERS:
        found |= {"backpropagated": estimator.summary_["backpropagated"]}
    return found


def read_arguments(description: str | None, everything: list[str]) -> tuple[list[str], bool]:
    """The models that the command line asks for, and whether to measure them anew."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", help=f"by default all of: {', '.join(everything)}")
    parser.add_argument("--again", action="store_true", help="forget these models' stored results first")
    parser.add_argument("--page-only", action="store_true", help="measure nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(everything):
        parser.error(f"unknown model {unknown.pop()!r}")
    return [] if arguments.page_only else arguments.models or everything, arguments.again


def run(path: Path, measure: Callable[..., dict[str, Any]], keys: list[dict[str, Any]], again: bool) -> Records:
    """Store ``measure(**key)`` for each key that has no result yet."""
    records, models = Records(path), {key["model"] for key in keys}
    if again:
        records.forget(lambda row: row["model"] in models)
    warnings.simplefilter("ignore")
    if models - set(ALL_PEERS):
        LazyBagClassifier(n_jobs=1).fit(*load_table("sklearn-iris"))  # compile before anything is timed
    for key in keys:
        try:
            print(records.get(in_own_process(measure), **key), file=sys.stderr)
        except ZeroDivisionError as error:  # scikit-learn's MLP, on a batch that bagging gave no weight
            if key["model"] not in ALL_PEERS:
                raise
            print(f"{key['model']} failed on {key['table']}: {error}", file=sys.stderr)
    return records
