"""The two decorators of compiled code. Both check every array access against the array's bounds."""

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., Any])

Bytes: TypeAlias = NDArray[np.uint8]
Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Record: TypeAlias = Any  # one element of a structured array; compiled code reads its fields as attributes

# Callers allocate, so compiled code needs no reference counts, which would cost more than the decoding.
_OPTIONS = {"boundscheck": True, "_nrt": False, "error_model": "numpy"}
_PACKAGE = Path(__file__).parent


def kernel(function: F) -> F:
    """A compiled function that Python calls, cached on disk."""
    layer = function.__module__.split(".")[1]
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder(layer)
    try:
        return cast(F, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # nowhere to write a cache
        return cast(F, numba.njit(nogil=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = previous


def helper(function: F) -> F:
    """A function that compiled code calls."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def inlined(function: F) -> F:
    """A helper of the innermost loops, where passing arrays would cost more than the work."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))


@functools.cache
def _cache_folder(layer: str) -> str:
    # numba notices a change to a kernel's own file, but not to the helpers that it calls in others.
    digest = hashlib.sha256()
    for source in [Path(__file__), *sorted((_PACKAGE / layer).rglob("*.py"))]:
        text = source.read_bytes()
        if b"compiled" in text:
            digest.update(text)
    parent = os.environ.get("NUMBA_CACHE_DIR") or _PACKAGE / "__pycache__"
    return os.path.join(parent, f"{layer}-{digest.hexdigest()[:16]}")
