"""lazybag beside its peers on the suite: a third of each table held out, every model on one core.

python -m benchmarks.suite                  # what is not stored yet, then the tables
python -m benchmarks.suite --again lazybag catboost
"""

import argparse
import importlib.util
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from benchmarks.data import load_table, table_names
from benchmarks.peers import PEERS, as_categories
from benchmarks.records import ROOT, Records, in_own_process
from benchmarks.suite_page import write_page
from lazybag import LazyBagClassifier
from lazybag.model.settings import KINDS

RESULTS = ROOT / "benchmarks/results/suite.jsonl"
SPLITS = 3
SLOW = ("catboost-folds", "bagged-mlp", "realmlp", "tabm")  # these, and the ablations, run on the first split only
TIMED_AS = {"lazybag in lightgbm's time": "lightgbm", "lazybag in catboost's time": "catboost"}
DISTILLED = "distilled into one net"
ABLATIONS: dict[str, tuple[dict[str, Any], str, Any]] = {  # settings, and a constant to replace
    "CB1 in every kind": ({"objective": "cb-ce"}, "", None),
    "softmax in every kind": ({"objective": "softmax"}, "", None),
    "softmax, no row skipped": ({"objective": "softmax"}, "model.settings.Kind.tolerance", 0.0),
    "the first kind alone": ({"width": KINDS[0].width}, "", None),
    **{
        f"no {kind.name} kind": ({}, "model.settings.KINDS", [other for other in KINDS if other is not kind])
        for kind in KINDS
    },
    "one curve a column": ({}, "model.settings.KINDS", [replace(kind, rank=min(kind.rank, 1)) for kind in KINDS]),
    "no lasso on curves": ({}, "model.settings.KINDS", [replace(kind, curve_lasso=0) for kind in KINDS]),
    **{
        f"no {name}": ({}, "model.settings.KINDS", [replace(kind, **{name: 0}) for kind in KINDS])
        for name in ("bins", "dropout", "lasso")
    },
    "no averaging of weights": ({}, "training.minibatch.MEMORY", 10**9),
    "no kind dropped early": ({}, "bagging.default.race.STRIKES", 10**9),
    "no kind pruned for its small gain": ({}, "bagging.default.assembly.LEAST_GAIN", -1),
    DISTILLED: ({}, "", None),
}


def measure(model: str, table: str, split: int) -> dict[str, Any]:
    X, y = load_table(table)
    train, test = train_test_split(np.arange(len(y)), test_size=1 / 3, stratify=y, random_state=split)
    rows = X if model not in PEERS else as_categories(X)
    train_X, test_X = rows.iloc[train], rows.iloc[test]
    estimator, changed = _build(model, table, split, train_X, y[train])
    with threadpool_limits(1), changed:
        cpu, wall = process_time(), perf_counter()
        estimator.fit(train_X, y[train])
        estimator = estimator.distill(train_X) if model == DISTILLED else estimator
        wall = perf_counter() - wall
        proba = estimator.predict_proba(test_X)
        cpu = process_time() - cpu
    wrong, belief = proba.argmax(axis=1) != y[test], proba[np.arange(len(test)), y[test]]
    found = {"error": wrong.mean(), "log_loss": -np.log(np.maximum(belief, 1e-4)).mean(), "cpu_seconds": cpu}
    if model in ("lazybag", "catboost"):
        with TemporaryDirectory() as folder:
            path = Path(folder, "model")
            estimator.save(path) if model == "lazybag" else estimator.save_model(str(path))
            found["file_mb"] = path.stat().st_size / 2**20
    if model == "lazybag":
        keys = pd.util.hash_pandas_object(X, index=False).to_numpy()
        found |= {
            "oob_accuracy": estimator.oob_score_,
            "new_accuracy": 1 - wrong[~np.isin(keys[test], keys[train])].mean(),
        }
        found |= {"rows": len(y)}
    if model in TIMED_AS:
        found |= {"overrun": wall - estimator.time_limit, "limit": estimator.time_limit}
    if model not in PEERS:
        found |= {"backpropagated": estimator.summary_["backpropagated"]}
    return found


def _build(
    model: str, table: str, split: int, X: pd.DataFrame, y: np.ndarray
) -> tuple[Any, AbstractContextManager[Any]]:
    if model in PEERS:
        return PEERS[model](X, y, split), nullcontext()
    settings, constant, value = ABLATIONS.get(model, ({}, "", None))
    if model in TIMED_AS:  # a tenth is left for predicting
        settings = {
            "time_limit": 0.9 * Records(RESULTS).find(model=TIMED_AS[model], table=table, split=split)[0]["cpu_seconds"]
        }
    bag = LazyBagClassifier(n_jobs=1, random_state=split, **settings)
    return bag, patch(f"lazybag.{constant}", value) if constant else nullcontext()


def main() -> None:
    everything = [*PEERS, "lazybag", *TIMED_AS, *ABLATIONS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", help=f"by default all of: {', '.join(everything)}")
    parser.add_argument("--again", action="store_true", help="forget these models' stored results first")
    parser.add_argument("--page-only", action="store_true", help="measure nothing")
    arguments = parser.parse_args()
    models = [] if arguments.page_only else arguments.models or everything
    if unknown := set(models) - set(everything):
        parser.error(f"unknown model {unknown.pop()!r}")
    if importlib.util.find_spec("pytabkit") is None and {"realmlp", "tabm"} & set(models):
        print("pytabkit is not installed: RealMLP and TabM keep their stored results.", file=sys.stderr)
        models = [model for model in models if model not in ("realmlp", "tabm")]
    records = Records(RESULTS)
    if arguments.again:
        records.forget(lambda row: row["model"] in models)
    warnings.simplefilter("ignore")
    LazyBagClassifier(n_jobs=1).fit(*load_table("sklearn-iris"))  # compile before anything is timed
    for split in range(SPLITS):
        for table in table_names("suite"):
            for model in models:
                if split == 0 or model in (*PEERS, "lazybag", "lazybag in lightgbm's time") and model not in SLOW:
                    try:
                        print(
                            records.get(in_own_process(measure), model=model, table=table, split=split), file=sys.stderr
                        )
                    except ZeroDivisionError as error:  # scikit-learn's MLP, on a batch that bagging gave no weight
                        print(f"{model} failed on {table}: {error}", file=sys.stderr)
    write_page(
        pd.DataFrame([row for row in records.rows if row["table"] in table_names("suite")]),
        [*PEERS, "lazybag", *TIMED_AS],
        list(ABLATIONS),
    )


if __name__ == "__main__":
    main()
