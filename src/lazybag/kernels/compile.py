"""How kernels are compiled and cached. A kernel's annotations are its one signature."""

import gc
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
from numba import config, njit, types
from numba.core import event

from lazybag.kernels.numba_internals import INLINE_OPTIONS, KERNEL_OPTIONS, load_cached

Kernel = Callable[..., Any]

OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", **KERNEL_OPTIONS}
SCALARS = {bool: types.boolean, int: types.int64, float: types.float64}


def reads(dtype: Any, n_axes: int, order: str = "C") -> Any:
    """An array that is only read, in C order or, with "A", in any. In a named tuple, pass it through `read_only`."""
    return types.Array(dtype, n_axes, order, readonly=True)


def writes(dtype: Any, n_axes: int) -> Any:
    return types.Array(dtype, n_axes, "C")


def read_only(*arrays: np.ndarray) -> list[np.ndarray]:
    """Views for a named tuple, in which numba does not take a writable array for one that is only read."""
    views = [array.view() for array in arrays]
    for view in views:
        view.flags.writeable = False
    return views


def inline(function: Kernel) -> Kernel:
    """A part of a kernel: inlined there, and not callable from Python."""
    with _jit_enabled():
        return njit(forceinline=True, **OPTIONS | INLINE_OPTIONS)(function)


def called(function: Kernel) -> Kernel:
    """A long part that a kernel uses in several places, where a copy in each would take longer to compile."""
    with _jit_enabled():
        return njit(**OPTIONS | INLINE_OPTIONS)(function)


def kernel(function: Kernel) -> Kernel:
    """Compile now, for the annotated types and no others."""
    signature = _types_of(function)
    function.__qualname__ += "_" + _digest()  # which names the cache's files
    with _jit_enabled(), _collector_paused(), event.install_listener("numba:compile", _Announcer()):
        try:
            compiled = _through_cache(function, signature)
        except RuntimeError, OSError:  # nowhere to write
            compiled = njit(**OPTIONS)(function)
            compiled.compile(signature)
    compiled.disable_compile()
    return compiled


def _through_cache(function: Kernel, signature: tuple[Any, ...]) -> Any:
    compiled = njit(cache=True, **OPTIONS)(function)
    try:
        if load_cached(compiled, signature):
            return compiled
    except Exception:  # unpickling a damaged file can raise anything
        compiled.recompile()  # empties the cache's index, so that the files are written anew
    compiled.compile(signature)
    return compiled


def _types_of(annotated: Any) -> tuple[Any, ...]:
    """numba's types for a function's arguments or a named tuple's fields."""

    def numba_type(hint: Any) -> Any:
        if hasattr(hint, "__metadata__"):
            return hint.__metadata__[0]
        return SCALARS.get(hint) or types.BaseTuple.from_types(_types_of(hint), hint)

    hints = get_type_hints(annotated, include_extras=True)
    return tuple(numba_type(hint) for name, hint in hints.items() if name != "return")


@cache
def _digest() -> str:
    """Of all that kernels are built from. numba notices neither a change to another file nor NUMBA_BOUNDSCHECK."""
    folder = Path(__file__).parent
    sources = "".join(path.read_text("utf-8") for path in sorted(folder.glob("*.py")))
    for module in sorted(set(re.findall(r"^from lazybag\.(?!kernels)(\S+) import", sources, re.MULTILINE))):
        sources += (folder.parent / f"{module.replace('.', '/')}.py").read_text("utf-8")
    return sha256(f"{sources}{bool(config.BOUNDSCHECK)}".encode()).hexdigest()[:10]


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """Vectors exist only in compiled code, so NUMBA_DISABLE_JIT is left to apply to other libraries alone."""
    disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
    try:
        yield
    finally:
        config.DISABLE_JIT = disabled


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes millions of objects, and searching them for cycles took a seventh of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class _Announcer(event.Listener):
    def on_start(self, event: Any) -> None:
        _announce()

    def on_end(self, event: Any) -> None:
        pass


@cache
def _announce() -> None:
    logging.getLogger("lazybag").warning(
        "Compiling lazybag's kernels for this machine. This takes up to twenty seconds, once."
    )
