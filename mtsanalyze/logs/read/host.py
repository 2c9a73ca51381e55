"""These read gently, beside a server that is struggling."""

import contextlib
import errno
import mmap
import os
import time
from collections.abc import Callable, Iterator

from mtsanalyze.binlog.buffers.window import CHUNK
from mtsanalyze.logs.read.pipes import ChunkStream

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


@contextlib.contextmanager
def uncached(path: str) -> Iterator[ChunkStream]:
    """O_DIRECT neither fills the page cache nor evicts from it. Without it, pages are dropped once they are read."""
    direct = getattr(os, "O_DIRECT", 0)
    try:
        descriptor = os.open(path, os.O_RDONLY | direct)
    except OSError as problem:
        if problem.errno != errno.EINVAL:
            raise
        direct = 0
        descriptor = os.open(path, os.O_RDONLY)
    try:
        yield ChunkStream(_pages(descriptor, drops_them=not direct))
    finally:
        os.close(descriptor)


def _pages(descriptor: int, drops_them: bool) -> Iterator[memoryview]:
    """O_DIRECT reads only from the beginning of a page, and into the beginning of one."""
    aligned = memoryview(mmap.mmap(-1, CHUNK))
    offset = 0
    while True:
        skipped = offset % mmap.PAGESIZE
        start = offset - skipped
        count = os.preadv(descriptor, [aligned if offset else aligned[:_FIRST_READ]], start)
        if drops_them and hasattr(os, "posix_fadvise"):
            with contextlib.suppress(OSError):
                os.posix_fadvise(descriptor, start, count, os.POSIX_FADV_DONTNEED)
        if count <= skipped:
            return
        yield aligned[skipped:count]
        offset = start + count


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
