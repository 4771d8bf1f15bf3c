"""All that the kernels use of numba beyond its documented interface.

`pyproject.toml` holds numba below the first release that these have not been tested on.
"""

from typing import Any

from numba.core import cgutils
from numba.core.registry import cpu_target

# Without the reference counting that `_nrt` turns off, a kernel cannot allocate, and passing an
# array to another kernel costs nothing.
KERNEL_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True}
INLINE_OPTIONS = {"no_cpython_wrapper": True}


def has_avx512() -> bool:
    return "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]


def load_cached(dispatcher: Any, signature: tuple[Any, ...]) -> bool:
    """What `compile` does on a cache hit, without first importing all that compiling needs, which takes 0.2 s."""
    cached = dispatcher._cache._load_overload(signature, dispatcher.targetctx)
    if cached is not None:
        dispatcher.add_overload(cached)
    return cached is not None


def check_index(context: Any, builder: Any, index: Any, size: Any) -> None:
    """Emit code that raises IndexError unless ``0 <= index < size``."""
    cgutils.do_boundscheck(context, builder, index, size)
