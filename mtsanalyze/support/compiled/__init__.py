"""The decorators and types of compiled code. README.md in this folder says how it works, and why."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from mtsanalyze.support.compiled.cache import FIRST_RUN, KernelCache, is_cached
from mtsanalyze.support.compiled.whole_kernel import HelperCompiler, KernelCompiler

__all__ = ["FIRST_RUN", "is_cached"]

F = TypeVar("F", bound=Callable[..., Any])

Bytes: TypeAlias = NDArray[np.uint8]
Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Record: TypeAlias = Any  # One element of a structured array. Compiled code reads its fields as attributes.

# Every index is checked. Callers allocate, so nothing needs reference counts (`_nrt`).
_OPTIONS = {"boundscheck": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def record_type(*fields: str) -> np.dtype[np.void]:
    """Returns the type of a structured array whose fields are all integers."""
    return np.dtype([(name, np.int64) for name in fields])


def kernel(function: F) -> F:
    """Marks a compiled function that Python calls. Its machine code is cached on disk."""
    dispatcher = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    KernelCache.attach(dispatcher)
    return cast(F, dispatcher)


def helper(function: F) -> F:
    """Marks a function that compiled code calls. By default, numba would inline it wherever its caller is inlined."""
    return cast(F, register_jitable(forceinline=False, pipeline_class=HelperCompiler, **_OPTIONS)(function))


def inlined(function: F) -> F:
    """Marks a helper of the innermost loops, where passing arrays would cost more than the work."""
    return cast(F, register_jitable(forceinline=True, pipeline_class=HelperCompiler, **_OPTIONS)(function))
