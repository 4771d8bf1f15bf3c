"""The cache, numba's switches and the bounds checks, on a tiny kernel in a process of its own."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from tomllib import loads

import numpy as np
import pytest
from conftest import blobs, new_bag
from packaging.requirements import Requirement

KERNEL = """
import sys
from typing import Annotated
import numpy as np
from numba import float32
from lazybag.kernels.compile import kernel, writes
from lazybag.kernels.vectors import load, store, total

@kernel
def move(matrix: Annotated[np.ndarray, writes(float32, 2)], row: int, column: int, to: int) -> float:
    values = load(matrix, row, column, 4)
    store(matrix, to, 0, values)
    return total(values)

for place in sys.argv[1:]:
    try:
        print(move(np.arange(32, dtype="f").reshape(4, 8)[1:3], *map(int, place.split(","))))
    except IndexError:
        print("outside")
print("numba.np.linalg" in sys.modules)
"""


@pytest.fixture
def run(tmp_path):
    """The sums of four lanes at these places, and whether the kernel had to be compiled."""
    (tmp_path / "tiny.py").write_text(KERNEL)

    def run(*places, **switches):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_BOUNDSCHECK": "0"} | switches
        done = subprocess.run([sys.executable, tmp_path / "tiny.py", *places], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        *sums, imported_the_compiler = done.stdout.split()
        assert (imported_the_compiler == "True") == ("Compiling" in done.stderr)
        return sums, "Compiling" in done.stderr

    return run


def test_a_damaged_cache_is_repaired(run, tmp_path):
    assert run("0,0,0") == (["38.0"], True)
    for ending, damage in {"nbi": lambda content: b"cnowhere\nnothing\n.", "nbc": lambda content: content[:99]}.items():
        (path,) = tmp_path.glob(f"cache/**/*.{ending}")
        path.write_bytes(damage(path.read_bytes()))
        assert run("0,0,0") == (["38.0"], True)
    assert run("0,0,0") == (["38.0"], False)


def test_bounds_are_checked_on_request_and_the_jit_cannot_be_disabled(run):
    inside, outside = ["1,4,1", "0,12,1"], ["2,0,0", "0,16,0", "0,5,0", "0,-4,0", "0,0,2"]
    assert run("2,0,0", NUMBA_DISABLE_JIT="1") == (["102.0"], True)  # a cache that the next run must not use
    assert run(*inside, *outside, NUMBA_BOUNDSCHECK="1")[0] == ["86.0"] * 2 + ["outside"] * 5


def test_a_model_is_loaded_and_trained_with_the_jit_disabled(tmp_path):
    X, y = blobs()
    new_bag(width=8).fit(X, y).save(tmp_path / "model")
    np.savez(tmp_path / "rows", X=X, y=y)
    script = """
import lazybag, numba, numpy as np
X, y = np.load("rows.npz").values()
bag = lazybag.load("model")
assert np.array_equal(bag.predict_proba(X), bag.fit(X, y).predict_proba(X))
assert numba.njit(lambda: 0).__class__.__name__ == "function"
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, cwd=tmp_path, check=True
    )


def test_no_numba_is_allowed_that_is_newer_than_the_one_tested():
    """`numba_internals.py` uses names that any release may change."""
    project = loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    (allowed,) = [found.specifier for found in map(Requirement, project["dependencies"]) if found.name == "numba"]
    major, minor = map(int, version("numba").split(".")[:2])
    assert version("numba") in allowed
    assert f"{major}.{minor + 1}" not in allowed or not os.environ.get("CI")
    assert f"{major + 1}" not in allowed
