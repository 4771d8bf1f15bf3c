"""How kernels are compiled."""

import logging
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from numba import njit, types
from numba.core import event

Kernel = Callable[..., Any]

# Without the reference counting that `_nrt` turns off, a kernel cannot allocate, and passing an
# array to another kernel costs nothing.
OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _sources() -> str:
    """A digest of all that kernels are built from. numba itself notices changes only to a kernel's own file."""
    package = Path(__file__).parents[1]
    files = [
        *sorted(package.glob("kernels/*.py")),
        *map(package.joinpath, ["model/heads.py", "model/packing.py", "model/objectives.py", "encoding/basis.py"]),
    ]
    return sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:10]


def reads(dtype: Any, n_axes: int) -> Any:
    """An array argument that is only read. Writable arrays fit it too."""
    return types.Array(dtype, n_axes, "C", readonly=True)


def reads_strided(dtype: Any, n_axes: int) -> Any:
    """The same, in any order."""
    return types.Array(dtype, n_axes, "A", readonly=True)


def writes(dtype: Any, n_axes: int) -> Any:
    return types.Array(dtype, n_axes, "C")


def inline(function: Kernel) -> Kernel:
    """A part of a kernel: inlined there, and not callable from Python."""
    return njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function)


def kernel(*arguments: Any) -> Callable[[Kernel], Kernel]:
    """Compile now, for these argument types and no others."""

    def decorate(function: Kernel) -> Kernel:
        function.__qualname__ += "_" + _sources()  # which names the cache's files
        with event.install_listener("numba:compile", _Announcer()):
            try:
                compiled = njit(cache=True, **OPTIONS)(function)
                if not _load_directly(compiled, arguments):
                    compiled.compile(arguments)
            except (RuntimeError, OSError, EOFError, UnpicklingError):  # no folder for the cache, or a damaged one
                compiled = njit(**OPTIONS)(function)
                compiled.compile(arguments)
        compiled.disable_compile()
        return compiled

    return decorate


def _load_directly(compiled: Any, arguments: tuple[Any, ...]) -> bool:
    """Load a cached kernel without first importing all that numba needs to compile one, which takes 0.2 s.

    This is what `compile` does on a cache hit, by private names. Should they change, `compile` still works.
    """
    try:
        cached = compiled._cache._load_overload(arguments, compiled.targetctx)
        if cached is not None:
            compiled.add_overload(cached)
    except (AttributeError, TypeError):
        return False
    return cached is not None


class _Announcer(event.Listener):
    def on_start(self, event: Any) -> None:
        _announce()

    def on_end(self, event: Any) -> None:
        pass


@cache
def _announce() -> None:
    logging.getLogger("lazybag").warning(
        "Compiling lazybag's kernels for this machine. This takes a few seconds, once."
    )
