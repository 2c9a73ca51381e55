"""Reads the event that opens a transaction and carries its logical timestamps (control_events.h).

GTID (33) and ANONYMOUS_GTID (34); each field is there only if bytes remain:
    flags 1, UUID 16, gno 8                                          5.6
    the value 2, last_committed 8, sequence_number 8                 5.7
    immediate_commit_timestamp 7 (bit 55: the original follows)      8.0
    original_commit_timestamp 7, if it differs; 0 if it is not known

GTID_TAGGED (42), from 8.4: varints for version, size and last required field; then (id, value) pairs.

MARIADB_GTID (162): sequence 8, domain_id 4, flags 1, and commit_id 8 if it committed in a group.
"""

import numpy as np

from mtsanalyze.binlog.buffers import names
from mtsanalyze.binlog.buffers.names import Names
from mtsanalyze.binlog.buffers.wire import Malformed, byte, copy, literal, take, uint, varint, view
from mtsanalyze.mysql import gtid_flags
from mtsanalyze.support.compiled import Bytes, Record, helper, inlined

UUID_AT = 1
GNO_AT = 17
CLOCK_TYPE_AT = 25
LAST_COMMITTED_AT = 26
SEQUENCE_NUMBER_AT = 34
COMMIT_TIME_AT = 42
LOGICAL_TIMESTAMPS = 2
UUID_FIELD, GNO_FIELD, TAG_FIELD, LAST_COMMITTED_FIELD, SEQUENCE_NUMBER_FIELD, COMMIT_TIME_FIELD = range(1, 7)
ORIGINAL_COMMIT_TIME_FIELD = 7  # left out unless it differs
MARIADB_STANDALONE = 0x1
MARIADB_GROUP_COMMIT = 0x2
MARIADB_XA = 0xC0

MAX_TEXT_LENGTH = 96
MAX_TAG_LENGTH = 32
ANONYMOUS = literal("ANONYMOUS")
_HEX = literal("0123456789abcdef")
_TIME_BITS = 2**55 - 1
_LOW_63_BITS = 2**63 - 1
_UUID_LENGTH = 16
_UUID_TEXT_LENGTH = 36
_TEN = np.uint64(10)
_POWERS_OF_TEN = 10 ** np.arange(19)
_ZERO = np.uint64(ord("0"))
_COLON = ord(":")
_DASH = ord("-")


def no_uuid() -> Bytes:
    """Returns room for the last UUID's bytes and its text. One transaction after another has the same."""
    return np.frombuffer(bytearray(bytes(_UUID_LENGTH) + b"00000000-0000-0000-0000-000000000000"), np.uint8)


@inlined
def read_gtid(body: Bytes, anonymous: bool, transaction: Record, gtids: Names, last_uuid: Bytes) -> None:
    at = names.reserve(gtids, MAX_TEXT_LENGTH)
    if anonymous:
        at = copy(gtids.text, at, ANONYMOUS)
    else:
        at = _write_uuid(gtids.text, at, take(body, UUID_AT, _UUID_LENGTH), last_uuid)
        at = write_number(gtids.text, at, _COLON, uint(body, GNO_AT, 8))
    names.append(gtids, at)
    if len(body) > CLOCK_TYPE_AT and byte(body, CLOCK_TYPE_AT) == LOGICAL_TIMESTAMPS:
        transaction.last_committed = uint(body, LAST_COMMITTED_AT, 8)
        transaction.sequence_number = uint(body, SEQUENCE_NUMBER_AT, 8)
        stamp = uint(body, COMMIT_TIME_AT, 7) if len(body) >= COMMIT_TIME_AT + 7 else 0
        if stamp & _TIME_BITS:
            transaction.commit_time = stamp & _TIME_BITS
            transaction.original_commit_time = uint(body, COMMIT_TIME_AT + 7, 7) if stamp > _TIME_BITS else stamp


@helper
def read_tagged_gtid(body: Bytes, transaction: Record, gtids: Names, last_uuid: Bytes) -> None:
    end = names.reserve(gtids, MAX_TEXT_LENGTH)
    at = gno = 0
    field = -1
    for _ in range(3):
        at = varint(body, at)[1]
    while field < COMMIT_TIME_FIELD:
        previous = field
        field, at = varint(body, at)
        if field <= previous:
            raise Malformed
        if field == UUID_FIELD:
            uuid = view(gtids.text, end, _UUID_LENGTH)  # where its text will stand
            for i in range(len(uuid)):
                value, at = varint(body, at)
                uuid[i] = value & 0xFF
            end = _write_uuid(gtids.text, end, uuid, last_uuid)
            continue
        value, at = varint(body, at)
        signed = ((value >> 1) & _LOW_63_BITS) ^ -(value & 1)
        if field == GNO_FIELD:
            gno = signed
        elif field == TAG_FIELD and value:
            if value > MAX_TAG_LENGTH:
                raise Malformed
            gtids.text[end] = _COLON
            end = copy(gtids.text, end + 1, take(body, at, value))
            at += value
        elif field == LAST_COMMITTED_FIELD:
            transaction.last_committed = signed
        elif field == SEQUENCE_NUMBER_FIELD:
            transaction.sequence_number = signed
        elif field == COMMIT_TIME_FIELD and value:
            transaction.commit_time = transaction.original_commit_time = value
    if at < len(body):
        field, at = varint(body, at)
        if field == ORIGINAL_COMMIT_TIME_FIELD:
            transaction.original_commit_time = varint(body, at)[0]
    names.append(gtids, write_number(gtids.text, end, _COLON, gno))


@helper
def read_mariadb_gtid(body: Bytes, transaction: Record, gtids: Names) -> int:
    """Returns the event's flags."""
    flags = byte(body, 12)
    transaction.domain_id = uint(body, 8, 4)
    if flags & MARIADB_GROUP_COMMIT:
        transaction.commit_id = uint(body, 13, 8)
    transaction.gtid_flags = flags & gtid_flags.ALL
    at = write_number(gtids.text, names.reserve(gtids, MAX_TEXT_LENGTH), 0, transaction.domain_id)
    at = write_number(gtids.text, at, _DASH, transaction.server_id)
    names.append(gtids, write_number(gtids.text, at, _DASH, uint(body, 0, 8)))
    return flags


@inlined
def _write_uuid(text: Bytes, at: int, uuid: Bytes, last_uuid: Bytes) -> int:
    if uint(uuid, 0, 8) != uint(last_uuid, 0, 8) or uint(uuid, 8, 8) != uint(last_uuid, 8, 8):
        _remember_uuid(uuid, last_uuid)
    return copy(text, at, view(last_uuid, _UUID_LENGTH, _UUID_TEXT_LENGTH))


@helper
def _remember_uuid(uuid: Bytes, last_uuid: Bytes) -> None:
    at = copy(last_uuid, 0, uuid)
    for index in range(len(uuid)):
        at += last_uuid[at] == _DASH
        last_uuid[at] = _HEX[byte(uuid, index) >> 4]
        last_uuid[at + 1] = _HEX[byte(uuid, index) & 15]
        at += 2


@helper
def write_number(text: Bytes, at: int, separator: int, value: int) -> int:
    if value < 0:
        raise Malformed
    if separator:
        text[at] = separator
        at += 1
    digits = 1
    while digits < len(_POWERS_OF_TEN) and value >= _POWERS_OF_TEN[digits]:
        digits += 1
    number = view(text, at, digits)
    rest = np.uint64(value)
    while digits:
        digits -= 1
        number[np.uint64(digits)] = _ZERO + rest % _TEN
        rest = rest // _TEN
    return at + len(number)
