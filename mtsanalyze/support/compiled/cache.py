"""Keeps each kernel's machine code in a file that is named after all that went into it.

numba's own cache goes by the path of the kernel's file, misses a change to the helpers and constants that the file
imports, and fails on a damaged entry or a full disk.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock

from mtsanalyze.support import caches
from mtsanalyze.support.errors import reason
from mtsanalyze.support.files import replacing

FIRST_RUN = "Compiling, which happens once"

_FOLDER = "kernels"
_MOST_FILES = 1000  # One version of the package has about 50 kernels, of 5 MB in all.
_LONGEST_WAIT_SECONDS = 120
_CHECKSUM_LENGTH = 4
_ROOT = Path(__file__).parents[3]
_IMPORT = re.compile(r"^ *from (mtsanalyze[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


class KernelCache(NullCache):  # type: ignore[misc]
    """A missing or damaged file is a kernel to compile, and one that cannot be written costs only time."""

    def __init__(self, dispatcher: Any) -> None:
        self._function = dispatcher.py_func
        self._context = dispatcher.targetctx
        self._compile = dispatcher.compile

    @classmethod
    def attach(cls, dispatcher: Any) -> None:
        dispatcher._cache = cache = cls(dispatcher)
        dispatcher.compile = cache._compile_in_turn

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's cache would first import all that compiling needs, which takes longer than a quick command does.
        for folder in caches.folders_to_read():
            path = folder / _FOLDER / self._file_name(signature)
            if content := _read(path):
                caches.mark_as_used(path)
                return CompileResult._rebuild(context, *pickle.loads(content))
        _announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        # numba refers to a constant array of over a megabyte by its address, which holds in this process only.
        assert not result.library.has_dynamic_globals
        folder = caches.cache_folder()
        if folder is None:
            caches.warn_of_no_cache()
            return
        content = serialize.dumps(result._reduce())
        try:
            (folder / _FOLDER).mkdir(parents=True, exist_ok=True)
            caches.remove_unused((folder / _FOLDER).glob("*.nbc*"), _MOST_FILES)
            with replacing(folder / _FOLDER / self._file_name(signature)) as partial:
                partial.write_bytes(_checksum(content) + content)
        except OSError as problem:
            caches.warn_of_no_cache(reason(problem))

    def _compile_in_turn(self, signature: Any) -> Any:
        with global_compiler_lock, _turn(self._file_name(signature)):
            return self._compile(signature)

    def _file_name(self, signature: Any) -> str:
        arguments, _ = sigutils.normalize_signature(signature)
        versions = sys.version_info[:2], np.__version__, numba.__version__, llvmlite.__version__
        build = repr(([str(kind) for kind in arguments], versions, self._context.codegen().magic_tuple()))
        return f"{_stem(self._function)}-{hashlib.sha256(build.encode()).hexdigest()[:12]}.nbc"


def is_cached(kernel: Callable[..., Any]) -> bool:
    return any(any((folder / _FOLDER).glob(f"{_stem(kernel)}-*.nbc")) for folder in caches.folders_to_read())


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_LENGTH)


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[_CHECKSUM_LENGTH:]
    return content if stored[:_CHECKSUM_LENGTH] == _checksum(content) else None


@contextlib.contextmanager
def _turn(file_name: str) -> Iterator[None]:
    """A process that needs what another is compiling waits for that, and then finds it in the cache."""
    folder = caches.cache_folder()
    with contextlib.ExitStack() as held:
        if folder and not _read(folder / _FOLDER / file_name):
            import filelock

            with contextlib.suppress(OSError):  # A timeout is one too.
                held.enter_context(filelock.FileLock(folder / _FOLDER / f"{file_name}.lock", _LONGEST_WAIT_SECONDS))
        yield


@functools.cache
def _announce() -> None:
    if sys.stderr and sys.stderr.isatty():
        caches.say(f"{FIRST_RUN}...")


def _stem(function: Callable[..., Any]) -> str:
    module = function.__module__
    return f"{module.rpartition('.')[2]}.{function.__name__}-{_digest_of_sources(module)}"


@functools.cache
def _digest_of_sources(module: str) -> str:
    """Covers the module and all of ours that it imports, directly or not. This file adds nothing to machine code."""
    reached = {__name__}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in reached:
            reached.add(name)
            waiting += _imports(name)
    sources = [module, *map(_source, sorted(reached - {__name__}))]
    return hashlib.sha256("\0".join(sources).encode()).hexdigest()[:16]


@functools.cache
def _source(module: str) -> str:
    """Returns no text for a name that is not a module of ours."""
    place = _ROOT.joinpath(*module.split("."))
    for path in place.with_suffix(".py"), place / "__init__.py":
        if path.is_file():
            return path.read_text("utf-8")
    return ""


@functools.cache
def _imports(module: str) -> list[str]:
    """Returns all that may be a module, since `from a import b` can name either."""
    found = []
    for parent, names in _IMPORT.findall(_source(module)):
        found.append(parent)
        if _ROOT.joinpath(*parent.split(".")).is_dir():
            found += [f"{parent}.{name}" for name in re.findall(r"\w+", names)]
    return found
