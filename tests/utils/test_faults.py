"""Interruptions, full disks, forks and other processes."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from conftest import blobs, customers, new_bag

import lazybag
from lazybag import NetClassifier
from lazybag.utils.threads import count_threads

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals and fork")


def python(script, **options):
    prelude = f"import os, sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); from conftest import *\n"
    return subprocess.run(
        [sys.executable, "-c", prelude + script], capture_output=True, text=True, timeout=300, **options
    )


@pytest.mark.parametrize(
    "model",
    [
        new_bag(width=2048, n_members=2),
        new_bag("paper", width=2048, patience=10**9),
        NetClassifier(width=2048, patience=10**9),
    ],
)
def test_ctrl_c_ends_a_fit_that_would_run_for_very_long(model):
    X, y = blobs(50_000, 20, spread=9)
    new_bag(getattr(model, "recipe", "paper")).fit(*blobs(30))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("lazybag")]
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_leaves_the_old_file(killed, tmp_path):
    customers(3000)[0].to_csv(tmp_path / "rows.csv")
    names = ["old.lazybag", "old.html", "old.onnx", "old.csv", "old.parquet", "old.xlsx"]
    for name in names:
        (tmp_path / name).write_text("old")
    script = f"""
import resource, signal
bag = new_bag(width=16).fit(*customers())
bag.save("model"), bag.report(), bag.to_onnx("graph")
if {killed}:
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for name, write in zip({names}, [bag.save, bag.report, bag.to_onnx, None, None, None]):
    if write is None:
        limit = "ulimit -f 8; exec \\"$0\\" -m lazybag predict model rows.csv --proba -o " + name
        import subprocess
        run = subprocess.run(["sh", "-c", limit, sys.executable], capture_output=True, text=True)
        print(run.returncode != 0 and "Traceback" not in run.stderr or run.stderr)
    elif os.fork() == 0:
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        try:
            write(name)
        except OSError:
            os._exit(1)
        os._exit(0)
    else:
        print(os.wait()[1] == (signal.SIGXFSZ if {killed} else 256))
"""
    assert python(script, cwd=tmp_path).stdout.split() == ["True"] * 6
    assert [(tmp_path / name).read_text() for name in names] == ["old"] * 6
    assert killed or not list(tmp_path.glob(".*.part"))


def test_works_after_a_fork():
    script = """
X, y = customers(5000)
X["written"] = X.spend.astype(str)
fits = lambda: [new_bag(recipe, max_epochs=3, n_jobs=2).fit(X, y).predict_proba(X) for recipe in QUICK]
before = fits()
if os.fork() == 0:
    os._exit(0 if np.array_equal(before, fits()) else 1)
print(os.wait()[1])
"""
    assert python(script).stdout == "0\n"


def test_works_with_nowhere_to_write_and_says_that_it_compiles(tmp_path):
    """A file stands where each cache folder would go, which stops even root."""
    copy = shutil.copytree(
        Path(lazybag.__file__).parent, tmp_path / "lazybag", ignore=shutil.ignore_patterns("__pycache__")
    )
    for path in (copy / "kernels/__pycache__", tmp_path / "home"):
        path.touch()
    home = {name: str(tmp_path / "home") for name in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NUMBA_CACHE_DIR")}
    script = "print(new_bag().fit(*blobs()).report().facts['accuracy'] > 0.9, sys.modules['lazybag'].__file__)"
    run = python(script, env=os.environ | home | {"PYTHONPATH": str(tmp_path)})
    assert run.stdout.split() == ["True", str(copy / "__init__.py")]
    assert run.stderr.count("Compiling") == 1


def test_many_threads_share_one_model(fitted):
    tables = [customers(size, seed=size)[0] for size in range(1, 200, 7)]
    with ThreadPoolExecutor(8) as pool:
        assert all(
            map(np.array_equal, pool.map(fitted.predict_proba, tables), map(fitted.predict_proba, tables), strict=True)
        )


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_no_more_threads_than_cores_inside_parallel_jobs(backend, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert count_threads(None) == joblib.cpu_count()
    assert sum(joblib.Parallel(2, backend)(joblib.delayed(count_threads)(None) for _ in "ab")) <= max(
        2, joblib.cpu_count()
    )
