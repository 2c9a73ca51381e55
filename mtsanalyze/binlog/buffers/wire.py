"""Reads integers and text from a buffer, never past its end.

What a log supplies is read with `byte`, `uint` and `take`, which raise Malformed. Our own arrays are read by index or
with `view`, which raise IndexError: that is a fault of ours, and is never reported as damage.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from mtsanalyze.support.compiled import Bytes, helper, inlined
from mtsanalyze.support.compiled.intrinsics import as_integer, move, slicer, unchecked_byte, word

A = TypeVar("A", bound=np.ndarray)

NULL = -(2**63)  # what the log does not say


class Malformed(Exception):
    """An event's contents contradict its length."""


def literal(text: str) -> Bytes:
    """Returns text as a constant that compiled code can compare with."""
    return np.frombuffer(text.encode(), np.uint8)


@inlined
def uint(data: Bytes, at: int, size: int) -> int:
    """Reads an integer of 1 to 8 bytes, signed only with 8. It takes one load where `size` is a constant."""
    return as_integer(take(data, at, min(size, 8)))


@helper
def sized_uint(data: Bytes, at: int, size: int) -> int:
    """Reads an integer whose size the log gives."""
    whole = take(data, at, size)
    value = 0
    while size > 0:
        size -= 1
        value = value << 8 | byte(whole, size)
    return value


@inlined
def byte(data: Bytes, at: int) -> int:
    if np.uint64(at) >= np.uint64(len(data)):  # unsigned, so that one comparison finds a negative offset too
        raise Malformed
    return unchecked_byte(data, at)


take: Callable[[A, int, int], A] = slicer(Malformed)  # of a log's bytes
view: Callable[[A, int, int], A] = slicer(IndexError)  # of our own arrays


@inlined
def packed(data: Bytes, at: int) -> tuple[int, int]:
    """Returns the protocol's length-encoded integer (net_field_length_ll), and the offset after it."""
    first = byte(data, at)
    if first < 251:
        return first, at + 1
    if first in (251, 255):
        raise Malformed
    size = 8 if first == 254 else first - 250
    value = sized_uint(data, at + 1, size)
    if value >> 56:  # no length is that large, and sums of lengths must not overflow
        raise Malformed
    return value, at + 1 + size


@helper
def varint(data: Bytes, at: int) -> tuple[int, int]:
    """Reads an integer of 8.4's serialization library. The first byte's low 1-bits count the bytes that follow."""
    first = byte(data, at)
    size = 1
    if first == 0xFF:
        return uint(data, at + 1, 8), at + 9
    while first & 1:
        first >>= 1
        size += 1
    return (sized_uint(data, at, size) >> size) & ((1 << 7 * size) - 1), at + size


@inlined
def has(data: Bytes, at: int, text: Bytes) -> bool:
    """Says whether `text` stands at `at`."""
    if len(text) > len(data) - at:
        return False
    i = 0
    while at >= 0 and i + 8 <= len(text) and word(data, at + i) == word(text, i):
        i += 8
    while i < len(text) and byte(data, at + i) == text[i]:
        i += 1
    return i == len(text)


@inlined
def copy(target: Bytes, at: int, text: Bytes) -> int:
    """Writes `text` at `at`, and returns the offset after it."""
    move(view(target, at, len(text)), text)
    return at + len(text)


@helper
def fill(target: A, value: int) -> None:
    """numba takes far longer to compile an assignment to a slice."""
    at = 0
    while at < len(target):
        target[at] = value
        at += 1
