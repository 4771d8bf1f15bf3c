"""On-line training, per row on one core, beside FANN and scikit-learn's MLP.

Needs FANN's float library (Debian: libfann-dev). Times are CPU time through the public API, so they
include the pass that lazybag makes after each epoch to apply the paper's stopping rule.
"""

import ctypes
import ctypes.util
import warnings
from collections.abc import Callable
from tempfile import NamedTemporaryFile
from time import perf_counter, process_time
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import minmax_scale
from threadpoolctl import threadpool_limits

from benchmarks.data import load_table, table_names
from benchmarks.glyphs import render_glyphs
from benchmarks.records import ROOT, fill_in, markdown
from lazybag import LazyBagClassifier, NetClassifier, select_width

FANN_SIGMOID, FANN_INCREMENTAL, FANN_LINEAR_ERROR = 3, 0, 0
REPEATS, MEMBERS = 5, 8
# The table, the net's width, and the epochs to time.
CASES = [
    ("sklearn-iris", 1, 500),
    ("sklearn-wine", 16, 500),
    ("sklearn-cancer", 15, 500),
    ("sklearn-digits", 32, 100),
    ("glyphs", 256, 30),
]


def scaled_table(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The table, with its first five rows repeated under another label so that a net rarely finishes early."""
    X, y = render_glyphs(5_000) if name == "glyphs" else load_table(name)
    X, y = minmax_scale(np.asarray(X, dtype=np.float32)), np.asarray(y)
    return np.vstack([X, X[:5]]), np.append(y, (y[:5] + 1) % (y.max() + 1))


def fann_seconds(X: np.ndarray, y: np.ndarray, shape: tuple[int, int, int], epochs: int) -> float:
    name = ctypes.util.find_library("floatfann")
    if name is None:
        raise SystemExit("FANN is not installed. On Debian: apt-get install libfann-dev")
    fann, pointer, single = ctypes.CDLL(name), ctypes.c_void_p, ctypes.c_float
    fann.fann_create_standard_array.restype = fann.fann_read_train_from_file.restype = pointer
    net = pointer(fann.fann_create_standard_array(3, (ctypes.c_uint * 3)(*shape)))
    fann.fann_set_training_algorithm(net, FANN_INCREMENTAL)
    fann.fann_set_train_error_function(net, FANN_LINEAR_ERROR)
    fann.fann_set_activation_function_hidden(net, FANN_SIGMOID)
    fann.fann_set_activation_function_output(net, FANN_SIGMOID)
    fann.fann_set_learning_rate(net, single(0.1))
    fann.fann_set_learning_momentum(net, single(0.5))
    with NamedTemporaryFile("w") as file:
        np.savetxt(
            file, np.hstack([X, np.eye(shape[2])[y]]), "%.6f", header=f"{len(X)} {shape[0]} {shape[2]}", comments=""
        )
        file.flush()
        rows = pointer(fann.fann_read_train_from_file(file.name.encode()))
    taken = seconds(lambda: [fann.fann_train_epoch(net, rows) for _ in range(epochs)])
    fann.fann_destroy_train(rows)
    fann.fann_destroy(net)
    return taken


def seconds(work: Callable[[], Any]) -> float:
    started = process_time()
    work()
    return process_time() - started


def nanoseconds_per_row(X: np.ndarray, y: np.ndarray, width: int, epochs: int) -> dict[str, float]:
    """A fit of one epoch is timed too and taken off, since FANN is not timed on reading its table."""

    def per_epoch(model: Any, count: Callable[[], float]) -> float:
        setup = seconds(lambda: model.set_params(max_epochs=1).fit(X, y))
        return (seconds(lambda: model.set_params(max_epochs=epochs).fit(X, y)) - setup) / count()

    def member_epochs() -> float:
        return bag.summary_["architectures"][0]["steps"] * MEMBERS - MEMBERS

    net = NetClassifier(width=width, random_state=0)
    bag = LazyBagClassifier("paper", width=width, n_members=MEMBERS, n_jobs=1, random_state=0)
    mlp = MLPClassifier(
        (width,), "logistic", solver="sgd", batch_size=1, learning_rate_init=0.1, momentum=0.5, max_iter=1
    )
    times = {"fann": fann_seconds(X, y, (X.shape[1], width, y.max() + 1), epochs // 5) / (epochs // 5)}
    with patch("lazybag.training.online.Net.lazy", False):
        times["every row"] = per_epoch(net, lambda: net.n_iter_ - 1)
    times["net"] = per_epoch(net, lambda: net.n_iter_ - 1)
    times["bag"] = per_epoch(bag, member_epochs)
    times["mlp"] = seconds(lambda: mlp.fit(X, y))
    updated = np.mean([epoch["rows_updated"] for epoch in net.history_]) / len(y)
    return {name: taken / len(y) * 1e9 for name, taken in times.items()} | {"updated": updated}


def main() -> None:
    warnings.simplefilter("ignore")
    NetClassifier(max_epochs=1).fit(*scaled_table("sklearn-iris"))
    rows = []
    for name, width, epochs in CASES:
        X, y = scaled_table(name)
        with threadpool_limits(1):
            runs = [nanoseconds_per_row(X, y, width, epochs) for _ in range(REPEATS)]
        ns = {name: np.median([run[name] for run in runs]) for name in runs[0]}
        gains = [
            ns["fann"] / ns["net"],
            ns["fann"] / ns["bag"],
            ns["fann"] / ns["every row"],
            ns["every row"] / ns["net"],
        ]
        times = [f"{ns[name]:,.0f}" for name in ("mlp", "fann", "net", "bag")]
        shape = f"{X.shape[1]}-{width}-{y.max() + 1}, {name.removeprefix('sklearn-')}"
        rows.append([shape, *times, *(f"{gain:.1f}×" for gain in gains), f"{ns['updated']:.0%}"])
    header = ["Net", "MLP, ns", "FANN, ns", "Net, ns", "Bag, ns", "Net's lead", "Bag's lead"]
    table = markdown([*header, "From the kernel", "From skipping", "Rows updated"], rows)
    name = "bcw" if "bcw" in table_names("paper") else "sklearn-cancer"
    started = perf_counter()
    select_width(*load_table(name), n_jobs=2, random_state=0)
    taken = perf_counter() - started
    whole = f"`select_width` on {name}, 19 widths of 30 members and every criterion, takes {taken:.0f} s on two cores."
    fill_in(ROOT / "docs/benchmarks.md", "online", f"{table}\n\n{whole}")


if __name__ == "__main__":
    main()
