"""Byte streams that can be looked into and stacked: a file under a decompressor under a cipher."""

import queue
import threading
from collections.abc import Callable, Iterator

from mtsanalyze.binlog.buffers.window import CHUNK, Readable


def fill(buffer: memoryview, waiting: memoryview) -> int:
    """Copies as much of `waiting` as fits, and returns how much that was."""
    count = min(len(buffer), len(waiting))
    buffer[:count] = waiting[:count]
    return count


class ByteStream:
    """This stream's beginning can be looked at before it is read."""

    def __init__(self, stream: Readable, on_read: Callable[[int], None] | None = None) -> None:
        self._stream = stream
        self._on_read = on_read
        self._head = b""
        self._deferred: Exception | None = None

    def peek(self, size: int) -> bytes:
        """Gives fewer bytes only at the end, or before an error, which reading on then meets."""
        while len(self._head) < size and not self._deferred:
            buffer = bytearray(size - len(self._head))
            try:
                count = self._read_stream(memoryview(buffer))
            except Exception as problem:
                if not self._head:
                    raise
                self._deferred = problem
                break
            if not count:
                break
            self._head += buffer[:count]
        return self._head[:size]

    def readinto(self, buffer: memoryview, /) -> int:
        if not self._head:
            return self._read_stream(buffer)
        count = fill(buffer, memoryview(self._head))
        self._head = self._head[count:]
        return count

    def read(self, size: int = CHUNK) -> bytes:
        buffer = memoryview(bytearray(size))
        filled = 0
        while filled < size and (count := self.readinto(buffer[filled:])):
            filled += count
        return buffer[:filled].tobytes()

    def chunks(self, size: int = CHUNK) -> Iterator[bytes]:
        buffer = memoryview(bytearray(size))
        while count := self.readinto(buffer):
            yield buffer[:count].tobytes()

    def _read_stream(self, buffer: memoryview) -> int:
        if self._deferred:
            raise self._deferred
        count = self._stream.readinto(buffer) or 0
        if self._on_read:
            self._on_read(count)
        return count


class ChunkStream:
    """This reads what a generator yields as a stream."""

    def __init__(self, chunks: Iterator[bytes | memoryview]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readinto(self, buffer: memoryview, /) -> int:
        while not self._rest:
            if (chunk := next(self._chunks, None)) is None:
                return 0
            self._rest = memoryview(chunk)
        count = fill(buffer, self._rest)
        self._rest = self._rest[count:]
        return count


def read_ahead(chunks: Iterator[bytes], stop: threading.Event, after: int = 2 * CHUNK) -> Iterator[bytes]:
    """Yields the same chunks. Past `after` bytes, another thread makes them while this one scans."""
    for chunk in chunks:
        yield chunk
        after -= len(chunk)
        if after <= 0:
            yield from _from_thread(chunks, stop)
            return


def _from_thread(chunks: Iterator[bytes], stop: threading.Event) -> Iterator[bytes]:
    ready: queue.Queue[bytes | BaseException | None] = queue.Queue(8)

    def offer(item: bytes | BaseException | None) -> bool:
        while not stop.is_set():
            try:
                ready.put(item, timeout=0.1)
                return True
            except queue.Full:
                continue
        return False

    def produce() -> None:
        try:
            if all(map(offer, chunks)):
                offer(None)
        except BaseException as problem:
            offer(problem)

    threading.Thread(target=produce, daemon=True).start()
    while (item := ready.get()) is not None:
        if isinstance(item, BaseException):
            raise item
        yield item
