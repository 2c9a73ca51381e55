"""Slides a buffer over a stream, so that memory follows the largest event and not the file."""

from typing import Protocol

import numpy as np

from mtsanalyze.support.compiled import Bytes

CHUNK = 1 << 20
_READ = 2 * CHUNK  # few calls, yet it stays in the processor's cache between the passes over it


class Readable(Protocol):
    def readinto(self, buffer: memoryview, /) -> int | None: ...


class StreamWindow:
    def __init__(self, stream: Readable) -> None:
        self._stream = stream
        self._buffer = np.empty(_READ, np.uint8)
        self._start = self._end = 0
        self.offset = 0  # of `data` in the stream

    @property
    def data(self) -> Bytes:
        return self._buffer[self._start : self._end]

    def advance(self, size: int) -> None:
        self._start += size
        self.offset += size

    def fill(self, size: int) -> bool:
        """Reads until `data` has `size` bytes. Returns False if the stream ends before that."""
        held = self._end - self._start
        if held >= size:
            return True
        buffer = self._buffer
        too_small = size > len(buffer)
        left_from_a_huge_event = size <= CHUNK and len(buffer) > 64 * CHUNK
        if too_small or left_from_a_huge_event:
            buffer = np.empty(size + _READ, np.uint8)
        buffer[:held] = self.data
        self._buffer = buffer
        self._start = 0
        self._end = held
        while self._end < size:
            count = self._stream.readinto(buffer[self._end : max(size, self._end + _READ)].data)
            if not count:
                return False
            self._end += count
        return True

    def skip_zeros(self) -> bool:
        """Passes over zeros, and says whether nothing else was left."""
        while self.fill(1):
            if self.data.any():
                return False
            self.advance(len(self.data))
        return True
