"""Text, large categories, sparse input, dates, copies and regression, through each interface and at two sizes."""

import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import dump_svmlight_file
from threadpoolctl import threadpool_limits

from benchmarks.generated import FEATURES, with_feature
from benchmarks.interfaces import EXPLAINED, PAGE, command, forms, onnx_job, shown, timed
from benchmarks.records import fill_in, markdown
from lazybag import LazyBagClassifier, LazyBagRegressor, load

SIZES = (5_000, 50_000)


def feature_times(feature: str, n_rows: int, folder: Path) -> dict[str, float]:
    (X, y), (new, new_y) = (with_feature(feature, n_rows, seed) for seed in (0, 1))
    bag = (LazyBagRegressor if feature == "regression" else LazyBagClassifier)(n_jobs=1, random_state=0)
    if feature == "sparse":
        file, inputs = "rows.svm", {"NumPy or SciPy": (X, new)}
        dump_svmlight_file(X, y, str(folder / file))
    else:
        train_forms, new_forms = forms(X), forms(new)
        names = {"NumPy": "NumPy or SciPy", "pandas": "pandas", "polars": "polars"}
        file, inputs = "rows.csv", {name: (train_forms[form], new_forms[form]) for form, name in names.items()}
        X.with_columns(label=y).write_csv(folder / file)
    found = {}
    for form, (train, test) in inputs.items():
        found[f"fit, {form}"] = timed(partial(bag.fit, train, y))
        found[f"predict, {form}"] = timed(partial(bag.predict, test))
    bag.explain(new[:1])  # which may compile a kernel
    run = partial(command, str(folder), "-m", "lazybag")
    jobs = {
        "fit, command": partial(run, "fit", file, "-o", "model", "--n-jobs", "1"),
        "predict, command": partial(run, "predict", "model", file, "--n-jobs", "1"),
        "evaluate, command": partial(run, "evaluate", "model", file),
        "load": partial(load, folder / "model"),
        "report, with new rows": partial(bag.report, None, new, new_y),
        "explain a fiftieth": partial(bag.explain, new[: n_rows * EXPLAINED // SIZES[-1]]),
    }
    if feature == "regression":
        jobs["intervals"] = partial(bag.predict_interval, new)
    if feature != "sparse":
        bag.to_onnx(folder / "graph.onnx")
        jobs["predict, ONNX"] = onnx_job(folder / "graph.onnx", new)
    return found | {job: timed(work) for job, work in jobs.items()}


def cell(small: float | None, large: float | None) -> str:
    return f"{shown(large)}, {large / small:.0f}×" if small and large else ""


def main() -> None:
    warnings.simplefilter("ignore")
    LazyBagClassifier().fit(np.eye(20), np.arange(20) % 2).report()  # compile and import before anything is timed
    with threadpool_limits(1), TemporaryDirectory() as folder:
        results = [[feature_times(feature, n_rows, Path(folder)) for n_rows in SIZES] for feature in FEATURES]
    jobs = sorted({job for small, _ in results for job in small})
    rows = [[job, *(cell(small.get(job), large.get(job)) for small, large in results)] for job in jobs]
    fill_in(PAGE, "features", markdown(["Job", *FEATURES], rows))


if __name__ == "__main__":
    main()
