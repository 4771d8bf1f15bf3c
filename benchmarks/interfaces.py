"""Each feature through each interface, beside CatBoost and LightGBM where they do the same job.

The tables are generated. Everything in this process runs on one thread.
"""

import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import onnxruntime
import polars as pl
from catboost import Pool
from threadpoolctl import threadpool_limits

from benchmarks.data import load_table
from benchmarks.generated import generate
from benchmarks.peers import PEERS, as_categories, text_columns
from benchmarks.records import ROOT, Records, fill_in, markdown
from lazybag import LazyBagClassifier, LazyBagRegressor, load, select_width

PAGE = ROOT / "docs/benchmarks.md"
SHAPES = {  # rows, number columns, text columns, classes
    "tiny": (200, 6, 0, 2),
    "large": (30_000, 20, 0, 2),
    "wide": (1_000, 300, 0, 2),
    "30 classes": (3_000, 12, 0, 30),
    "text": (5_000, 3, 20, 2),
}
MANY, EXPLAINED = 100_000, 1_000
CHECKED = (1, 100, 1_000, MANY)
CATBOOST_SCRIPT = """import catboost, pandas
X = pandas.read_csv("iris.csv")
y = X.pop("class")
catboost.CatBoostClassifier(verbose=0, allow_writing_files=False).fit(X, y)"""


def timed(work: Callable[[], Any], for_about: float = 0.3) -> float:
    """The median of as many runs as fit in the time."""
    times: list[float] = []
    while sum(times) < for_about:
        started = perf_counter()
        work()
        times.append(perf_counter() - started)
    return median(times)


def in_turns(jobs: list[Callable[[], Any]], n_rounds: int, for_about: float = 1e-9) -> np.ndarray:
    """Each job's median time. They take turns, so that a slow spell of the machine falls on all."""
    return np.median([[timed(job, for_about) for job in jobs] for _ in range(n_rounds)], axis=0)


def command(folder: str, *words: str, **environment: str) -> None:
    """Python may keep lazybag's bytecode, as installing it would have, and as it has the peers'."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    subprocess.run([sys.executable, *words], cwd=folder, env=environment, check=True, capture_output=True)


def forms(frame: pl.DataFrame) -> dict[str, Any]:
    return {"NumPy": np.ascontiguousarray(frame.to_numpy()), "pandas": frame.to_pandas(), "polars": frame}


def predictions(model: Any, name: str, many: dict[str, Any], method: str = "predict_proba") -> dict[str, float]:
    found, predict = {}, getattr(model, method)
    for form, X in many.items():
        one = X[:1]
        found[f"predict 1 row, {form}|{name}"] = timed(lambda one=one: predict(one), 0.05)
        found[f"predict 100,000, {form}|{name}"] = timed(lambda X=X: predict(X))
    return found


def peer_times(shape: str, name: str) -> dict[str, float]:
    (X, y), many = generate(*SHAPES[shape]), generate(MANY, *SHAPES[shape][1:], seed=1)[0]
    X, many_pandas = as_categories(X.to_pandas()), as_categories(many.to_pandas())
    model = PEERS[name](X, y, 0)
    found = {f"fit, pandas|{name}": timed(lambda: model.fit(X, y))}
    if name == "catboost":
        plain = model.predict_proba
        model.predict_proba = lambda X: plain(X, thread_count=1)
        some = Pool(many_pandas[:EXPLAINED], cat_features=text_columns(X))
        found["explain 1,000|catboost"] = timed(
            lambda: model.get_feature_importance(some, type="ShapValues", thread_count=1)
        )
    inputs = {"pandas": many_pandas} | ({} if SHAPES[shape][2] else {"NumPy": forms(many)["NumPy"]})
    return found | predictions(model, name, inputs)


def bag_times(shape: str, recipe: str, folder: str) -> dict[str, float]:
    (X, y), many = generate(*SHAPES[shape]), generate(MANY, *SHAPES[shape][1:], seed=1)[0]
    settings = {"width": 8, "max_epochs": 20} if recipe == "paper" else {}
    bag, path = LazyBagClassifier(recipe, n_jobs=1, random_state=0, **settings), Path(folder, "model")
    found = {f"fit, {form}|{recipe}": timed(lambda own=own: bag.fit(own, y)) for form, own in forms(X).items()}
    found |= predictions(bag, recipe, forms(many))
    found[f"operations {recipe}"] = 2 * MANY * sum(stack.n_weights for stack in bag._fit.model.bag.stacks)
    X.with_columns(label=y).write_csv(Path(folder, "train.csv"))
    many.write_csv(Path(folder, "many.csv"))
    flags = [word for name, value in settings.items() for word in (f"--{name.replace('_', '-')}", str(value))]
    jobs = {
        "save": lambda: bag.save(path),
        "load": lambda: load(path),
        "report, with rows": lambda: bag.report(Path(folder, "page.html"), X, y),
        "export": lambda: bag.to_onnx(Path(folder, "graph.onnx")),
        "select_width, 2 widths of 6": lambda: select_width(X, y, [4, 8], "oob", 6, recipe, 1, 0, max_epochs=20),
        "fit, command": lambda: command(
            folder, "-m", "lazybag", "fit", "train.csv", "--n-jobs", "1", "--recipe", recipe, *flags
        ),
        "predict 100,000, command": lambda: command(
            folder, "-m", "lazybag", "predict", "model", "many.csv", "--n-jobs", "1"
        ),
    }
    found |= {f"{job}|{recipe}": timed(work) for job, work in jobs.items()}
    found |= onnx_times(folder, many, recipe)
    if recipe == "default":
        bag.explain(many[:1])  # which may compile a kernel
        found["explain 1,000|default"] = timed(lambda: bag.explain(many[:EXPLAINED]))
        started, net = perf_counter(), bag.distill(X)
        found["distill|default"] = perf_counter() - started
        found |= predictions(net, "distilled", {"NumPy": forms(many)["NumPy"]})
    return found


def onnx_job(path: Path, rows: pl.DataFrame) -> Callable[[], Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, rows = onnxruntime.InferenceSession(path, options), rows.with_columns(pl.col(pl.Datetime).dt.epoch("s"))
    types = {"tensor(string)": object, "tensor(double)": float}
    feed = {own.name: rows[own.name].to_numpy().astype(types[own.type])[:, None] for own in session.get_inputs()}
    session.run(None, feed)  # which grows the runtime's pool of memory
    return partial(session.run, None, feed)


def onnx_times(folder: str, many: pl.DataFrame, name: str) -> dict[str, float]:
    return {
        f"predict {label}, ONNX|{name}": timed(onnx_job(Path(folder, "graph.onnx"), many[:n_rows]), 0.1)
        for label, n_rows in (("1 row", 1), ("1,000", 1_000))
    }


def regressor_times(shape: str, folder: str) -> dict[str, float]:
    """The target is the class's number plus noise."""
    (X, labels), many = generate(*SHAPES[shape]), generate(MANY, *SHAPES[shape][1:], seed=1)[0]
    y, bag = labels + np.random.default_rng(0).normal(0, 0.2, len(X)), LazyBagRegressor(n_jobs=1, random_state=0)
    found = {f"fit, {form}|regressor": timed(lambda own=own: bag.fit(own, y)) for form, own in forms(X).items()}
    found |= predictions(bag, "regressor", forms(many), "predict")
    found["predict 100,000, polars|regressor's intervals"] = timed(lambda: bag.predict_interval(many))
    X.with_columns(label=y).write_csv(Path(folder, "train.csv"))
    for job, words in ("fit", "fit train.csv -o model"), ("predict 100,000", "predict model many.csv --interval 0.9"):
        found[f"{job}, command|regressor"] = timed(
            lambda words=words: command(folder, "-m", "lazybag", *words.split(), "--n-jobs", "1")
        )
    bag.to_onnx(Path(folder, "graph.onnx"))
    return found | onnx_times(folder, many, "regressor")


def check_cost(shape: str) -> dict[str, float]:
    """The check of new rows, as a share of the time to predict them."""
    (X, y), many = generate(*SHAPES[shape]), generate(MANY, *SHAPES[shape][1:], seed=1)[0]
    bag, found = LazyBagClassifier(n_jobs=1, random_state=0).fit(X, y), {}
    for n_rows in CHECKED:
        rows = forms(many[:n_rows])["pandas" if SHAPES[shape][2] else "NumPy"]
        values_of = bag._fit.model.encoder.read(rows)[1]
        check = timed(partial(bag._predictor.watch.check, values_of, n_rows), 0.02)
        found[f"check {n_rows}"] = check / timed(partial(bag.predict_proba, rows), 0.05)
    return found


def shape_times(shape: str) -> dict[str, float]:
    with threadpool_limits(1), TemporaryDirectory() as folder:
        matrix = np.ones((1024, 1024), dtype=np.float32)
        found = peer_times(shape, "catboost") | peer_times(shape, "lightgbm")
        found |= bag_times(shape, "default", folder) | bag_times(shape, "paper", folder)
        found |= regressor_times(shape, folder) | check_cost(shape)
        found["matrix rate"] = 2 * 1024**3 / timed(lambda: matrix @ matrix)
    return found


def start_up() -> str:
    X, y = load_table("sklearn-iris")
    with TemporaryDirectory() as folder:
        X.assign(**{"class": y}).to_csv(Path(folder, "iris.csv"), index=False)
        jobs = {
            "`lazybag --help`": ["-m", "lazybag", "--help"],
            "`lazybag fit` on iris": ["-m", "lazybag", "fit", "iris.csv", "-o", "model"],
            "A script that fits CatBoost on iris": ["-c", CATBOOST_SCRIPT],
            "`lazybag predict` on iris": ["-m", "lazybag", "predict", "model", "iris.csv"],
        }
        times = in_turns([partial(command, folder, *words) for words in jobs.values()], 9)
        rows = [[name, f"{seconds:.2f}"] for name, seconds in zip(jobs, times, strict=True)]
        cold = timed(
            lambda: command(folder, *jobs["`lazybag fit` on iris"], NUMBA_CACHE_DIR=str(Path(folder, "cache")))
        )
    return markdown(["Whole process", "Seconds"], [*rows, ["The first fit ever, which compiles", f"{cold:.1f}"]])


def shown(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return (
        f"{seconds * 1e6:.0f} µs"
        if seconds < 1e-3
        else f"{seconds * 1e3:.0f} ms"
        if seconds < 1
        else f"{seconds:.1f} s"
    )


def matrix_shares(results: list[dict[str, float]]) -> str:
    def share(found: dict[str, float], recipe: str, form: str) -> str:
        rate = found[f"operations {recipe}"] / found[f"predict 100,000, {form}|{recipe}"]
        return f"{rate / found['matrix rate']:.0%}"

    cases = product(["default", "paper"], ["NumPy", "pandas", "polars"])
    return markdown(
        ["Recipe", "Input", *SHAPES], [[*case, *(share(found, *case) for found in results)] for case in cases], 2
    )


def main() -> None:
    warnings.simplefilter("ignore")
    for recipe in ("default", "paper"):
        LazyBagClassifier(recipe, width=4).fit(*load_table("sklearn-iris")).report()
    records = Records(ROOT / "build/interfaces.jsonl")
    results = [records.get(shape_times, shape=shape) for shape in SHAPES]
    keys = sorted({key for found in results for key in found if "|" in key})
    rows = [[*key.split("|"), *(shown(found.get(key)) for found in results)] for key in keys]
    fill_in(PAGE, "interfaces", markdown(["Job", "Model", *SHAPES], rows, 2))
    fill_in(PAGE, "rate", matrix_shares(results))
    rows = [[f"{n_rows:,}", *(f"{found[f'check {n_rows}']:.1%}" for found in results)] for n_rows in CHECKED]
    fill_in(PAGE, "check", markdown(["Rows", *SHAPES], rows))
    fill_in(PAGE, "start", start_up())


if __name__ == "__main__":
    main()
