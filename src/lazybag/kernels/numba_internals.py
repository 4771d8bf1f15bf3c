"""All that the kernels use of numba beyond its documented interface.

`pyproject.toml` holds numba below the first release that these have not been tested on.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import cpu_target


class _KernelLibrary(JITCodeLibrary):
    """Optimised once, where numba would do so three times, and without unrolling loops whose vectors are long."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.loop_unrolling = True, False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _PartLibrary(_KernelLibrary):
    """Code that only ever runs as a copy within a kernel, where it is optimised and turned into machine code."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)  # there is no machine code to hand one to

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCompiler(Compiler):
    library = _KernelLibrary

    def define_pipelines(self) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class _PartCompiler(_KernelCompiler):
    library = _PartLibrary


# Without the reference counting that `_nrt` turns off, a kernel cannot allocate, and passing an
# array to another kernel costs nothing.
KERNEL_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True, "pipeline_class": _KernelCompiler}
INLINE_OPTIONS = {"no_cpython_wrapper": True, "pipeline_class": _PartCompiler}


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
