"""MariaDB's compressed events (165 to 171) are ordinary ones, but for the statement or the row images, which are

    a byte 0x80 + n, the plain length in n big-endian bytes, zlib data

zlib takes one stream a call, so this is the one place where Python visits each event.
"""

from dataclasses import replace

import numpy as np
from zlib_ng import zlib_ng

from mtsanalyze.binlog.buffers.wire import Malformed
from mtsanalyze.binlog.events import header, query, rows, table_map
from mtsanalyze.binlog.events.batch import Events
from mtsanalyze.binlog.events.header import field

_PLAIN_TYPES = (
    header.QUERY,
    header.WRITE_ROWS_V1,
    header.UPDATE_ROWS_V1,
    header.DELETE_ROWS_V1,
    header.WRITE_ROWS,
    header.UPDATE_ROWS,
    header.DELETE_ROWS,
)
_MOST_BYTES = 1 << 24


def has_compressed(events: Events) -> bool:
    first = header.MARIADB_COMPRESSED_QUERY
    last = header.MARIADB_LAST_COMPRESSED
    return events.format.mariadb and bool(((events.types >= first) & (events.types <= last)).any())


def inflate_some(events: Events) -> Events:
    """Inflates as many of the events as fit a budget, up to one that is malformed, and at least one."""
    plain: list[bytes] = []
    size = 0
    while len(plain) < events.count and size < _MOST_BYTES:
        event = events.data[events.starts[len(plain)] : events.starts[len(plain) + 1]].tobytes()
        try:
            plain.append(_inflate(event, events.format.header_length, events.format.checksum_length))
        except (Malformed, zlib_ng.error):
            if not plain:
                raise Malformed from None
            break
        size += len(plain[-1])
    data = np.frombuffer(bytearray().join(plain), np.uint8)
    starts = np.cumsum([0, *map(len, plain)])
    types = data[starts[:-1] + header.TYPE_AT]
    return replace(events, data=data, starts=starts, positions=events.positions[: len(starts)], types=types)


def _inflate(event: bytes, header_length: int, checksum_length: int) -> bytes:
    if not header.MARIADB_COMPRESSED_QUERY <= event[header.TYPE_AT] <= header.MARIADB_LAST_COMPRESSED:
        return event
    plain_type = _PLAIN_TYPES[event[header.TYPE_AT] - header.MARIADB_COMPRESSED_QUERY]
    at = header_length + _compressed_part(event[header_length:], plain_type)
    if at >= len(event):
        raise Malformed
    digits = event[at] & 0x7
    size = int.from_bytes(event[at + 1 : at + 1 + digits], "big")
    if size > header.MAX_EVENT_LENGTH:
        raise Malformed
    inflated = zlib_ng.decompressobj().decompress(event[at + 1 + digits : len(event) - checksum_length], size + 1)
    if len(inflated) != size:
        raise Malformed
    head = bytearray(event[:at])
    head[header.TYPE_AT] = plain_type
    return b"".join([head, inflated, bytes(checksum_length)])


def _compressed_part(body: bytes, plain_type: int) -> int:
    """Returns where it begins in the body."""
    if plain_type == header.QUERY:
        status_length = field(body, query.STATUS_LENGTH_AT, 2)
        database_length = field(body, query.DATABASE_LENGTH_AT, 1)
        return query.POST_HEADER_LENGTH + status_length + database_length + 1
    at = table_map.POST_HEADER_LENGTH
    if rows.is_version_2(plain_type):
        at += field(body, at, 2)
    columns = field(body, at, 1)
    at += 1
    if columns > 250:  # a packed integer, whose two bytes follow
        columns = field(body, at, 2)
        at += 2
    bitmaps = 2 if rows.is_update(plain_type) else 1
    return at + bitmaps * ((columns + 7) // 8)
