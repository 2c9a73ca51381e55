"""Finds where events begin, from their headers alone, and verifies the CRC32 of many events in one call.

zlib-ng uses the processor's carry-less multiplication where there is one, but it is fast on long buffers only, and
events are short. After an event and its own correct checksum, the CRC register always holds the same residue. With
_CHAINING XORed into that checksum, it holds its first value again instead. So a row of events, chained in that way,
has the CRC of no bytes if all are good; a bad one escapes with the same chance, one in 2**32, as it would alone.
"""

import bisect

import numpy as np
from zlib_ng import zlib_ng

from mtsanalyze.binlog.buffers.wire import byte, uint, view
from mtsanalyze.binlog.events import header
from mtsanalyze.support.compiled import Bytes, Ints, inlined, kernel

# Why `frame` stopped.
NEEDS_BYTES, BATCH_FULL, NEW_FORMAT, NEW_FILE, BAD_LENGTH, MISPLACED = range(6)

_MAGIC = int.from_bytes(header.MAGIC, "little")
_WRAP = 2**32 - 1
_CHAINING = np.frombuffer(bytes.fromhex("9d0ad96d"), np.uint8)


@inlined
def is_misplaced(log_pos: int, length: int, offset: int, previous_log_pos: int) -> bool:
    """Says whether an event's length contradicts the end position that its header gives too.

    In a relay log or a partial copy that position is one in the source's file, and only the step from the event
    before says anything. Positions have 32 bits and wrap; 0 stands for none.
    """
    if log_pos == 0 or previous_log_pos == 0:
        return False
    return log_pos != (offset + length) & _WRAP and log_pos != (previous_log_pos + length) & _WRAP


@kernel
def frame(
    data: Bytes,
    offset: int,
    least_length: int,
    previous_log_pos: int,
    has_log_pos: bool,
    relay: bool,
    verified: bool,
    starts: Ints,
    types: Bytes,
) -> tuple[int, int, int]:
    """Fills `starts` and `types` for the whole events that `data` begins with. `offset` is its place in the file.

    Returns their number, why there are no more, and the last one's log_pos. If their checksums are to be
    `verified`, it chains those; otherwise it checks their positions.
    """
    at = count = 0
    stop = NEEDS_BYTES
    while len(data) - at >= header.V1_HEADER_LENGTH:
        event_type = byte(data, at + header.TYPE_AT)
        length = uint(data, at + header.LENGTH_AT, 4)
        if uint(data, at, 4) == _MAGIC:
            stop = NEW_FILE
        elif event_type == header.FORMAT_DESCRIPTION:
            stop = NEW_FORMAT
        elif not least_length <= length <= header.MAX_EVENT_LENGTH:
            stop = BAD_LENGTH
        elif count == len(types):
            stop = BATCH_FULL
        if stop != NEEDS_BYTES or len(data) - at < least_length:
            break
        whole = length <= len(data) - at
        log_pos = uint(data, at + header.LOG_POS_AT, 4) if has_log_pos else 0
        if relay and event_type in header.CONTROL_EVENTS:  # written by either server, with its own positions
            log_pos = 0
        # A source leaves out the transactions that a replica has, so positions may jump at a GTID event.
        may_jump = relay and event_type in header.GTID_EVENTS and length < 256
        if not (verified and whole) and not may_jump:  # noqa: SIM102
            if is_misplaced(log_pos, length, offset + at, previous_log_pos):
                stop = MISPLACED
        if stop != NEEDS_BYTES or not whole:
            break
        starts[np.uint64(count)] = at
        types[np.uint64(count)] = event_type
        count += 1
        at += length
        if verified:
            _chain(data, at)
        previous_log_pos = log_pos
    starts[count] = at
    return count, stop, previous_log_pos


@kernel
def find_transaction(data: Bytes, offset: int, has_gtids: bool, relay: bool) -> int:
    """Returns where the next transaction after damage seems to begin, or -1."""
    for at in range(len(data) - 2 * header.HEADER_LENGTH):
        event_type = byte(data, at + header.TYPE_AT)
        if event_type in header.GTID_EVENTS or (event_type == header.QUERY and not has_gtids):
            length = uint(data, at + header.LENGTH_AT, 4)
            log_pos = uint(data, at + header.LOG_POS_AT, 4)
            if length <= header.HEADER_LENGTH:
                continue
            if log_pos == (offset + at + length) & _WRAP:
                return at
            if relay and at + length + header.HEADER_LENGTH <= len(data):
                following = data[at + length :]
                if uint(following, header.LOG_POS_AT, 4) == (log_pos + uint(following, header.LENGTH_AT, 4)) & _WRAP:
                    return at
    return -1


@inlined
def _chain(data: Bytes, end: int) -> None:
    """Chains the checksum of the event that ends there. Nothing else reads it."""
    checksum = view(data, end - header.CHECKSUM_LENGTH, header.CHECKSUM_LENGTH)
    at = 0
    while at < header.CHECKSUM_LENGTH:
        checksum[at] ^= _CHAINING[at]
        at += 1


def unchain(data: Bytes, starts: Ints) -> None:
    """Restores events that are to be framed again. Event i is data[starts[i]:starts[i + 1]]."""
    for at, bits in enumerate(_CHAINING):
        data[starts[1:] - header.CHECKSUM_LENGTH + at] ^= bits


def first_bad_event(data: Bytes, starts: Ints) -> int | None:
    """Returns the index of the first of these chained events that has a wrong checksum."""

    def has_damage_before(end: int) -> bool:
        return zlib_ng.crc32(data[starts[0] : end].data) != 0

    if not has_damage_before(starts[-1]):
        return None
    return bisect.bisect_left(starts[1:], True, key=has_damage_before)
