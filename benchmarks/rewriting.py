"""Long logs from short real ones. These read what MySQL 8.4 writes with checksums and without tags."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

QUERY, ROTATE, GTID = 2, 4, 33
HEADER = struct.Struct("<IBIIIH")
TYPE_AT = 4
TIME_AT = HEADER.size + 42  # of the immediate commit time, in a GTID event
MAGIC = b"\xfebin"
_NUMBERS = struct.Struct("<qBqq")  # gno, a constant, last_committed and sequence_number
_NUMBERS_AT = HEADER.size + 17
_CHECKSUM = 4


def events(log: Path) -> Iterator[bytearray]:
    """Yield each without its checksum."""
    with log.open("rb") as file:
        file.read(len(MAGIC))
        while head := file.read(HEADER.size):
            yield bytearray(head + file.read(HEADER.unpack(head)[3] - HEADER.size)[:-_CHECKSUM])


def append(file: BinaryIO, event: bytearray, later: int = 0) -> None:
    """Give it its length, its position and its checksum, and a time so many seconds later."""
    time, kind, server_id, _, _, flags = HEADER.unpack_from(event)
    length = len(event) + _CHECKSUM
    HEADER.pack_into(event, 0, time + later, kind, server_id, length, (file.tell() + length) % 2**32, flags)
    file.write(event + struct.pack("<I", zlib.crc32(event)))


def commit_time(event: bytearray) -> int:
    return int.from_bytes(event[TIME_AT : TIME_AT + 7], "little")


def grown(log: Path, target: Path, size: int) -> None:
    """Repeat the log's transactions with later numbers and times, until there are about so many bytes."""
    description, previous_gtids, *body = (event for event in events(log) if event[TYPE_AT] != ROTATE)
    gtids = [event for event in body if event[TYPE_AT] == GTID]
    seconds = (commit_time(gtids[-1]) - commit_time(gtids[0])) // 1_000_000 + 1
    partial = target.with_name("partial")
    with partial.open("wb") as file:
        file.write(MAGIC)
        append(file, description)
        append(file, previous_gtids)
        for lap in range(max(1, round(size / log.stat().st_size))):
            for event in map(bytearray, body):
                if event[TYPE_AT] == GTID:
                    _move(event, lap * len(gtids), lap * seconds)
                append(file, event, lap * seconds)
    partial.rename(target)


def _move(gtid: bytearray, places: int, seconds: int) -> None:
    gno, constant, last_committed, number = _NUMBERS.unpack_from(gtid, _NUMBERS_AT)
    _NUMBERS.pack_into(gtid, _NUMBERS_AT, gno + places, constant, last_committed + places, number + places)
    gtid[TIME_AT : TIME_AT + 7] = (commit_time(gtid) + seconds * 1_000_000).to_bytes(7, "little")
