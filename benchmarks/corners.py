"""Where lazybag's lead is least: large batches of few numbers, very wide tables, and processors without AVX-512."""

import pickle
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.data import load_table
from benchmarks.generated import generate
from benchmarks.interfaces import MANY, PAGE, SHAPES, command, in_turns, shown, timed
from benchmarks.peers import PEERS
from benchmarks.records import ROOT, fill_in, markdown
from lazybag import LazyBagClassifier
from lazybag.kernels.numba_internals import has_avx512

TABLES = ("pima", "phoneme", "mammography", "magic", "spambase")  # of two classes and only numbers
WIDE = ((100, 3_000), (2_000, 3_000))
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def numbers(name: str) -> tuple[Any, np.ndarray, np.ndarray]:
    """A table, its labels, and many rows drawn from it."""
    X, y = generate(*SHAPES[name]) if name in SHAPES else load_table(name)
    X = X.to_pandas() if name in SHAPES else X
    return X, y, X.to_numpy(float)[np.random.default_rng(0).integers(len(y), size=MANY)]


def batches() -> str:
    rows = []
    for name in (*TABLES, "tiny", "large"):
        X, y, many = numbers(name)
        bag, peer = LazyBagClassifier(random_state=0).fit(X, y), PEERS["catboost"](X, y, 0).fit(X, y)
        jobs = [partial(bag._predictor.predict_proba, many, n_jobs) for n_jobs in (1, 2)]
        one, two, theirs = in_turns([*jobs, partial(peer.predict_proba, many, thread_count=1)], 21)
        rows.append([name, X.shape[1], shown(one), shown(theirs), f"{one / theirs:.2f}", f"{one / two:.2f}×"])
    return markdown(["Table", "Columns", "lazybag", "CatBoost", "Ratio", "Gain from two threads"], rows)


def wide() -> str:
    rows = []
    for n_rows, n_columns in WIDE:
        X, y = generate(n_rows, n_columns, 0)
        seconds = timed(partial(LazyBagClassifier(n_jobs=1, random_state=0).fit, X.to_numpy(), y), 5)
        rows.append([f"{n_rows:,} × {n_columns:,}", shown(seconds)])
    return markdown(["Rows × columns", "Fit"], rows)


def write_times(path: str) -> None:
    """In a process of its own: the time to fit and to predict on each table."""
    warnings.simplefilter("ignore")
    bag, times = LazyBagClassifier(n_jobs=1, random_state=0).fit(*load_table("sklearn-iris")), []
    with threadpool_limits(1):
        for X, y, many in map(numbers, TABLES):
            times.append([timed(partial(bag.fit, X, y)), timed(partial(bag.predict_proba, many))])
    Path(path).write_bytes(pickle.dumps(times))


def avx2() -> str:
    with TemporaryDirectory() as folder:
        path = Path(folder, "times")

        def times(**environment: str) -> Any:
            script = f"from benchmarks.corners import write_times; write_times({str(path)!r})"
            command(str(ROOT), "-c", script, **environment)
            return pickle.loads(path.read_bytes())

        ratios = np.median([np.divide(times(**AVX2, NUMBA_CACHE_DIR=folder), times()) for _ in range(3)], axis=0)
    fit, predict = np.exp(np.log(ratios).mean(axis=0))
    return f"With AVX2 alone, a fit takes {fit:.2f} times as long and prediction {predict:.2f} times."


def main() -> None:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in (batches, wide):
            fill_in(PAGE, part.__name__, part())
        if has_avx512():
            print(avx2())


if __name__ == "__main__":
    main()
