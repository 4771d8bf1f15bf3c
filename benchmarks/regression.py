"""The regressor beside its peers on the field tables, every model on one core.

python -m benchmarks.regression                  # what is not stored yet, then the tables
python -m benchmarks.regression --again lazybag
"""

import importlib.util
import sys
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from threadpoolctl import threadpool_limits

from benchmarks.data import UNTUNED, coded_columns, field_names, load_table, time_column, train_and_test
from benchmarks.peers import as_categories, pytabkit, text_columns
from benchmarks.records import ROOT, fill_in, markdown
from benchmarks.trial import read_arguments, run, warm_up
from lazybag import LazyBagRegressor

RESULTS = ROOT / "benchmarks/results/regression.jsonl"
COVERAGE, SPLITS = 0.9, 3
CONFORMAL = "catboost-conformal"  # trained on four fifths, with the rest to set one width for all rows
PEERS = {
    "catboost": lambda X, seed: CatBoostRegressor(
        cat_features=text_columns(X), random_seed=seed, verbose=0, allow_writing_files=False, thread_count=1
    ),
    "lightgbm": lambda X, seed: LGBMRegressor(random_state=seed, n_jobs=1, verbose=-1),
    "realmlp": lambda X, seed: pytabkit("RealMLP_TD_Regressor", X, seed),
}


def measure(model: str, table: str, split: int, later: bool) -> dict[str, Any]:
    """A table in order of time is tested on its last third if `later`, and any other on a random third."""
    X, y = load_table(table)
    train, test = train_and_test(table, y, split, 2 / 3 if later else None)
    if model == "lazybag":
        estimator = LazyBagRegressor(
            n_jobs=1, random_state=split, column_types=dict.fromkeys(coded_columns(table), "category")
        )
    else:
        X = as_categories(X, coded_columns(table))
        estimator = PEERS[model.removesuffix("-conformal")](X, split)
    if model == CONFORMAL:
        held, train = np.split(np.random.default_rng(split).permutation(train), [len(train) // 5])
    warm_up(model.removesuffix("-conformal"))
    with threadpool_limits(1):
        cpu = process_time()
        answers = estimator.fit(X.iloc[train], y[train]).predict(X.iloc[test])
        cpu = process_time() - cpu
    errors = answers - y[test]
    found = {"rmse": np.sqrt(np.mean(errors**2)), "mae": np.abs(errors).mean(), "cpu_seconds": cpu}
    if model == CONFORMAL:
        reach = np.quantile(np.abs(estimator.predict(X.iloc[held]) - y[held]), COVERAGE * (1 + 1 / len(held)))
        low, high = answers - reach, answers + reach
    elif model == "lazybag":
        low, high = estimator.predict_interval(X.iloc[test], COVERAGE).T
        found["stated_rmse"] = estimator.summary_["later" if later else "oob"]["rmse"]
    else:
        return found
    return found | {"coverage": np.mean((low <= y[test]) & (y[test] <= high)), "width": np.mean(high - low)}


def write_page(results: pd.DataFrame) -> None:
    def mean(ratios: pd.DataFrame | pd.Series) -> Any:
        return np.exp(np.log(ratios).mean())

    usual = results[(results.split == 0) & (results.later == results.table.map(time_column).notna())].set_index(
        ["model", "table"]
    )
    figures = usual[["rmse", "mae", "cpu_seconds"]]
    ratios = {
        model: (figures.loc[model] / figures.loc["catboost"]).dropna()
        for model in ("lazybag", *PEERS)
        if model in figures.index
    }
    rows = [
        [model, *(f"{figure:.2f}" for figure in [*mean(own[own.index.isin(UNTUNED)]), *mean(own)]), len(own)]
        for model, own in ratios.items()
    ]
    header = ["Model", "Untuned: RMSE", "MAE", "CPU time", "All: RMSE", "MAE", "CPU time", "Tables"]
    fill_in(ROOT / "docs/benchmarks.md", "regression", markdown(header, rows))
    random = results[(results.model == "lazybag") & ~results.later]
    widths = results[(results.split == 0) & ~results.later].set_index(["model", "table"]).width
    by_table = ratios["lazybag"].assign(
        width=widths.loc["lazybag"] / widths.loc[CONFORMAL],
        stated=(random.stated_rmse / random.rmse).groupby(random.table).agg(mean),
    )
    coverage, later = random.groupby("table").coverage.mean(), usual.loc["lazybag"].query("later").coverage
    rows = [
        [
            name + " †" * (name not in UNTUNED),
            *(f"{figure:.3f}" for figure in own),
            f"{coverage[name]:.1%}",
            f"{later[name]:.1%}" if name in later else "",
        ]
        for name, own in by_table.sort_values("rmse").iterrows()
    ]
    rows.append(
        ["**All**", *(f"{figure:.3f}" for figure in mean(by_table)), f"{coverage.mean():.1%}", f"{later.mean():.1%}"]
    )
    header = [
        "Table",
        "RMSE",
        "MAE",
        "CPU time",
        "Interval's width",
        "Out-of-bag RMSE / true",
        "Coverage",
        "On later rows",
    ]
    fill_in(ROOT / "docs/benchmarks.md", "regression tables", markdown(header, rows))


def main() -> None:
    models, again = read_arguments(__doc__, ["lazybag", *PEERS, CONFORMAL])
    if "realmlp" in models and importlib.util.find_spec("pytabkit") is None:
        print("pytabkit is not installed: RealMLP keeps its stored results.", file=sys.stderr)
        models.remove("realmlp")
    keys = [
        {"model": model, "table": table, "split": 0, "later": bool(time_column(table))}
        for model in models
        for table in field_names("regression")
    ]
    keys += [
        {"model": model, "table": table, "split": split, "later": False}
        for model, n_splits in (("lazybag", SPLITS), (CONFORMAL, 1))
        for split in range(n_splits * (model in models))
        for table in field_names("regression")
    ]
    results = pd.DataFrame(run(RESULTS, measure, keys, again).rows)
    if len(results) and {"lazybag", "catboost", CONFORMAL} <= set(results.model):
        write_page(results)


if __name__ == "__main__":
    main()
