"""Reading gently, beside a server that is struggling."""

import contextlib
import errno
import io
import mmap
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

from mtsanalyze.binlog.buffers.window import CHUNK
from mtsanalyze.logs.read.pipes import fill

_FIRST_READ = 1 << 14
_CREDIT_SECONDS = 0.1


class Throttle:
    """Called with each read's size, it sleeps to hold the rate."""

    def __init__(self, bytes_per_second: float | None, on_read: Callable[[int], None] | None = None) -> None:
        self._rate = bytes_per_second
        self._on_read = on_read
        self._due = time.monotonic()

    def __call__(self, count: int) -> None:
        if self._on_read:
            self._on_read(count)
        if self._rate:
            now = time.monotonic()
            self._due = max(self._due, now - _CREDIT_SECONDS) + count / self._rate
            time.sleep(max(0, self._due - now))


class UncachedFile(io.RawIOBase):
    """O_DIRECT neither fills the page cache nor evicts from it. Without it, pages are dropped once they are read."""

    def __init__(self, path: str) -> None:
        self._descriptor = -1
        try:
            self._descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_DIRECT", 0))
            self._direct = hasattr(os, "O_DIRECT")
        except OSError as problem:
            if problem.errno != errno.EINVAL:
                raise
            self._descriptor = os.open(path, os.O_RDONLY)
            self._direct = False
        self._aligned = memoryview(mmap.mmap(-1, CHUNK))
        self._rest = self._aligned[:0]
        self._offset = 0

    def readinto(self, buffer: Any, /) -> int:
        if not self._rest:
            self._rest = self._read_pages()
            self._offset += len(self._rest)
        count = fill(buffer, self._rest)
        self._rest = self._rest[count:]
        return count

    def _read_pages(self) -> memoryview:
        """O_DIRECT reads only from the beginning of a page."""
        skipped = self._offset % mmap.PAGESIZE
        start = self._offset - skipped
        size = CHUNK if self._offset else _FIRST_READ
        count = os.preadv(self._descriptor, [self._aligned[:size]], start)
        if not self._direct and hasattr(os, "posix_fadvise"):
            with contextlib.suppress(OSError):
                os.posix_fadvise(self._descriptor, start, count, os.POSIX_FADV_DONTNEED)
        return self._aligned[skipped : max(skipped, count)]

    def close(self) -> None:
        if not self.closed and self._descriptor >= 0:
            os.close(self._descriptor)
        super().close()


@contextlib.contextmanager
def pinned(cores: int | None) -> Iterator[None]:
    """Keep this thread to so many cores meanwhile. A JVM that it starts inherits that, as do the JVM's workers."""
    if not (cores and hasattr(os, "sched_setaffinity")):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[-cores:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
