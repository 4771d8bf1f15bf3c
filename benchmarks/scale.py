"""Time and memory from 10,000 to 10,000,000 generated rows; threads; reading; streaming; Dask."""

import argparse
import gc
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time, sleep
from typing import Any

import polars as pl
import psutil
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.metrics import log_loss

from benchmarks.data import load_table, table_names
from benchmarks.generated import generate
from benchmarks.interfaces import PAGE, in_turns, timed
from benchmarks.peers import PEERS, as_categories
from benchmarks.records import ROOT, Records, fill_in, in_own_process, markdown
from lazybag import LazyBagClassifier
from lazybag.encoding.encoder import fit_encoder
from lazybag.files.reading import read_file

SIZES = (10_000, 100_000, 1_000_000, 10_000_000)
CATBOOST_UP_TO = 1_000_000
ALLOWED_MB = 600  # to `lazybag predict`


def peak_while(process: psutil.Process, running: Callable[[], bool]) -> float:
    peak = 0
    while running():
        peak = max(peak, process.memory_info().rss)
        sleep(0.01)
    return peak / 2**20


def fit_at(model: str, n_rows: int) -> dict[str, Any]:
    """Memory is the whole process's peak during the fit, the table included."""
    (X, y), (test_X, test_y) = generate(n_rows), generate(50_000, seed=1)
    table_mb = X.estimated_size("mb")
    if model == "catboost":
        X, test_X = as_categories(X.to_pandas()), as_categories(test_X.to_pandas())
    estimator = LazyBagClassifier(n_jobs=1, random_state=0) if model == "lazybag" else PEERS[model](X, y, 0)
    gc.collect()
    fitting, started = threading.Thread(target=estimator.fit, args=(X, y)), process_time()
    fitting.start()
    peak = peak_while(psutil.Process(), fitting.is_alive)
    found = {"cpu_seconds": process_time() - started, "fit_mb": peak, "table_mb": table_mb}
    return found | {"log_loss": log_loss(test_y, estimator.predict_proba(test_X))}


def growth() -> str:
    records, rows = Records(ROOT / "benchmarks/results/scale.jsonl"), []
    for n_rows in SIZES:
        for model in ("lazybag", "catboost")[: 1 + (n_rows <= CATBOOST_UP_TO)]:
            found = records.get(in_own_process(fit_at, "spawn"), model=model, n_rows=n_rows)
            sizes = [f"{found[name]:,.0f}" for name in ("table_mb", "fit_mb")]
            rows.append([model, f"{n_rows:,}", f"{found['cpu_seconds']:.1f}", f"{found['log_loss']:.4f}", *sizes])
    return markdown(["Model", "Rows", "CPU s", "Log loss", "Table MB", "Peak MB"], rows)


def workers() -> str:
    tables = {name: load_table(name) for name in table_names("suite")}
    tables = dict(sorted(tables.items(), key=lambda item: -len(item[1][1]))[:4])
    tables |= {f"generated, {n_rows:,}": generate(n_rows) for n_rows in (1_000, 100_000)}
    LazyBagClassifier().fit(*load_table("sklearn-iris"))
    rows, options = [], {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    for name, (X, y) in tables.items():
        fits = [partial(LazyBagClassifier(n_jobs=n, random_state=0).fit, X, y) for n in (1, 2)]
        one, two = in_turns(fits, 3, 1)
        rows.append([name, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}×"])
    with LocalCluster(**options) as cluster, Client(cluster), parallel_config(backend="dask"):
        LazyBagClassifier().fit(*load_table("sklearn-iris"))
        for row, (X, y) in zip(rows, tables.values(), strict=True):
            row.append(f"{timed(lambda X=X, y=y: LazyBagClassifier(random_state=0).fit(X, y)):.2f}")
    return markdown(["Table", "One thread, s", "Two threads, s", "Gain", "Two Dask workers, s"], rows)


def files() -> str:
    X, y = generate(1_000_000)
    with TemporaryDirectory() as folder:
        path, model = Path(folder, "table.csv"), Path(folder, "model")
        X.with_columns(label=y).write_csv(path)

        def read_and_encode() -> None:
            fit_encoder(read_file(path).labelled(X.width)[0].table("label"), "robust", n_threads=2)

        ours, theirs = in_turns([read_and_encode, lambda: pl.read_csv(path)], 5, 0.3)
        text = f"Reading and encoding 1,000,000 rows takes {ours:.2f} s, "
        text += f"{ours / theirs:.1f}× the {theirs:.2f} s of `polars.read_csv` alone."
        LazyBagClassifier(width=64, random_state=0).fit(X[:5000], y[:5000]).save(model)
        rows = []
        for times in (1, 4):
            with path.open("wb") as file:
                for part in range(times):
                    X.write_csv(file, include_header=not part)
            child = subprocess.Popen(
                [sys.executable, "-m", "lazybag", "predict", model, path, "--proba", "-o", Path(folder, "out.csv")]
            )
            psutil.Process(child.pid).rlimit(psutil.RLIMIT_DATA, (ALLOWED_MB * 2**20,) * 2)
            started, peak = (
                perf_counter(),
                peak_while(psutil.Process(child.pid), lambda child=child: child.poll() is None),
            )
            if child.returncode:
                raise SystemExit(f"lazybag predict failed within {ALLOWED_MB} MB.")
            rows.append(
                [
                    f"{times:,},000,000",
                    f"{path.stat().st_size / 2**20:,.0f}",
                    f"{perf_counter() - started:.1f}",
                    f"{peak:.0f}",
                ]
            )
    return (
        text
        + "\n\n"
        + markdown([f"`lazybag predict`, allowed {ALLOWED_MB} MB: rows", "File MB", "Seconds", "Peak MB"], rows)
    )


def main() -> None:
    parts = {"growth": growth, "workers": workers, "files": files}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default all of: {', '.join(parts)}")
    for name in parser.parse_args().parts or parts:
        fill_in(PAGE, name, parts[name]())


if __name__ == "__main__":
    main()
