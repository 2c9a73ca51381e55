"""Hashes bytes to 64 bits, and looks numbers up by such digests."""

import numpy as np

from mtsanalyze.binlog.buffers.wire import sized_uint, uint, view
from mtsanalyze.support.compiled import Bytes, Ints, inlined
from mtsanalyze.support.compiled.intrinsics import folded_product, multiply_add, word

_LEFT = 0x2D358DCCAA6C78A5
_RIGHT = 0x4B33A62ED433D4A3
_STEP = -0x61C8864680B583EB


@inlined
def mix(digest: int, value: int) -> int:
    digest = multiply_add(digest ^ value, _STEP, 0)
    return digest ^ ((digest >> 32) & 0xFFFFFFFF)


@inlined
def mix_bytes(digest: int, data: Bytes) -> int:
    """Folds `data` in. Each 16 bytes are multiplied apart from the others, so none has to wait."""
    size = len(data)
    if size < 8:
        return mix(mix(digest, uint(data, 0, 4) if size == 4 else sized_uint(data, 0, size)), size)  # 4 for an INT
    total = size
    at = 0
    while at + 16 < size:
        total = multiply_add(total, _STEP, folded_product(word(data, at) ^ _LEFT, word(data, at + 8) ^ _RIGHT))
        at += 16
    total = multiply_add(
        total, _STEP, folded_product(word(data, max(0, size - 16)) ^ _LEFT, word(data, size - 8) ^ _RIGHT)
    )
    return mix(digest, total)


def new_slots() -> Ints:
    """Returns a table for pairs of a digest and its number. A digest of 0 marks a free slot."""
    return np.zeros(256, np.int64)


@inlined
def digest_of(data: Bytes) -> int:
    return mix_bytes(1, data) | 1


@inlined
def _slot_of(slots: Ints, digest: int) -> int:
    """Returns where the digest is, or else belongs."""
    mask = len(slots) - 2
    slot = digest & mask
    while slots[np.uint64(slot)] != digest and slots[np.uint64(slot)]:
        slot = (slot + 2) & mask
    return slot


@inlined
def look_up(slots: Ints, digest: int) -> int:
    """Returns the digest's number, or -1."""
    pair = view(slots, _slot_of(slots, digest), 2)
    return pair[1] if pair[0] else -1


@inlined
def enter(slots: Ints, digest: int, number: int) -> None:
    slot = _slot_of(slots, digest)
    slots[slot] = digest
    slots[slot + 1] = number


@inlined
def is_full(slots: Ints, count: int) -> bool:
    return 4 * count >= len(slots)


def with_room(slots: Ints, count: int) -> Ints:
    """Returns the same table, or a larger one if `count` digests fill it."""
    if not is_full(slots, count):
        return slots
    larger = np.zeros(4 * len(slots), np.int64)
    pairs = slots.reshape(-1, 2)
    for digest, number in pairs[pairs[:, 0] != 0].tolist():
        enter(larger, digest, number)
    return larger
