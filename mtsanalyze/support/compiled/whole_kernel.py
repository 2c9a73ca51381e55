"""Optimises each kernel once, together with all its helpers.

numba optimises every helper and turns it into machine code, and does both again in each function that calls it,
directly or not. Only a kernel's machine code ever runs, so a helper need only keep its LLVM module until then.
"""

from typing import Any, Self

from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# These deal with what our compiled code never has: `with`, closures, `isinstance`, and loops over mixed tuples.
_NEEDLESS_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.NopythonRewrites,
)


class _HelperLibrary(JITCodeLibrary):  # type: ignore[misc]
    @property
    def codegen(self) -> Self:
        return self

    def set_env(self, *_: Any) -> None:
        """numba would note the helper's Python objects in its machine code. It has neither."""

    def get_pointer_to_function(self, _: str) -> int:
        return 0

    def finalize(self) -> None:
        self._finalized = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    def add_linking_library(self, library: Any) -> None:
        if library in self._linking_libraries:
            return
        super().add_linking_library(library)
        if isinstance(library, _HelperLibrary):
            for needed in library._linking_libraries:
                self.add_linking_library(needed)


class HelperCompiler(Compiler):  # type: ignore[misc]
    library_type = _HelperLibrary

    def define_pipelines(self) -> list[Any]:
        self.state.library = self.library_type(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [(kind, text) for kind, text in pipeline.passes if kind not in _NEEDLESS_PASSES]
        pipeline.finalize()
        return [pipeline]


class KernelCompiler(HelperCompiler):
    library_type = _KernelLibrary
