"""Reads the first event of a log, which says how to read the others (control_events.h).

A relay log repeats it for each of the source's files.

START_V3 (versions 1 and 3)   binlog version 2, server version 50, created 4
FORMAT_DESCRIPTION (4)        the same, header length 1, a post-header length per event type,
                              and from 5.6.1 (MariaDB 5.3): checksum algorithm 1, checksum 4
"""

import dataclasses
import zlib
from dataclasses import dataclass

from mtsanalyze.binlog.events import header
from mtsanalyze.binlog.events.header import field
from mtsanalyze.mysql.server_versions import is_mariadb, version_numbers

MAX_LENGTH = 512
_START_LENGTH = 56
_CHECKSUM_FIELDS = 1 + header.CHECKSUM_LENGTH
_CRC32 = 1
_ALGORITHMS = (0, _CRC32, 255)


class BadDescription(Exception):
    pass


class UnknownVersion(Exception):
    pass


@dataclass(frozen=True)
class Format:
    binlog_version: int
    server_version: str
    header_length: int
    post_header_lengths: bytes  # indexed by event type, less one
    checksums: bool
    server_id: int = 0
    created: int = dataclasses.field(default=0, compare=False)
    in_use: bool = dataclasses.field(default=False, compare=False)
    relay: bool = False

    @property
    def mariadb(self) -> bool:
        return is_mariadb(self.server_version)

    @property
    def always_has_gtids(self) -> bool:
        return version_numbers(self.server_version) >= ((10, 0, 2) if self.mariadb else (5, 7, 6))

    @property
    def has_true_positions(self) -> bool:
        """Older servers give a transaction's events their positions within it, not within the file."""
        return self.binlog_version == 4 and version_numbers(self.server_version) >= (5, 1, 23)

    @property
    def checksum_length(self) -> int:
        return header.CHECKSUM_LENGTH if self.checksums else 0

    def post_header_length(self, event_type: int, default: int) -> int:
        lengths = self.post_header_lengths
        return lengths[event_type - 1] if event_type <= len(lengths) else default


def parse_first_event(event: bytes, verify: bool) -> Format:
    event_type = event[header.TYPE_AT]
    if event_type == header.FORMAT_DESCRIPTION:
        return _parse_description(event, verify)
    if event_type == header.START_V3 and len(event) == header.V1_HEADER_LENGTH + _START_LENGTH:
        return _old_format(event, 1, _server_version(event, header.V1_HEADER_LENGTH))
    if event_type == header.START_V3 and len(event) == header.HEADER_LENGTH + _START_LENGTH:
        return _old_format(event, 3, _server_version(event, header.HEADER_LENGTH))
    # 4.0 and 4.1 write START_V3 only into the first log after they start.
    if header.QUERY <= event_type <= header.USER_VAR and field(event, header.LOG_POS_AT) in (0, len(header.MAGIC)):
        return _old_format(event, 3, "")
    raise BadDescription(f"its first event, of type {event_type}, is not a format description")


def _old_format(event: bytes, version: int, server_version: str) -> Format:
    header_length = header.V1_HEADER_LENGTH if version == 1 else header.HEADER_LENGTH
    server_id = field(event, header.SERVER_ID_AT)
    created = field(event, header.TIMESTAMP_AT)
    lengths = bytes([_START_LENGTH, 11, 0, 0 if version == 1 else 8])
    return Format(version, server_version, header_length, lengths, False, server_id, created)


def _server_version(event: bytes, body_at: int) -> str:
    return event[body_at + 2 : body_at + 52].split(b"\0")[0].decode("ascii", "backslashreplace")


def _parse_description(event: bytes, verify: bool) -> Format:
    lengths_at = header.HEADER_LENGTH + _START_LENGTH + 1
    if not lengths_at + header.FORMAT_DESCRIPTION <= len(event) <= MAX_LENGTH:
        raise BadDescription(f"a format description cannot be {len(event)} bytes long")
    version = field(event, header.HEADER_LENGTH, 2)
    if version != 4:
        raise UnknownVersion(version)
    server_version = _server_version(event, header.HEADER_LENGTH)
    header_length = event[lengths_at - 1]
    lengths = event[lengths_at:]
    if header_length < header.HEADER_LENGTH or version_numbers(server_version) < (5, 0, 0):
        raise BadDescription("the format description has an impossible header length or server version")
    flags = field(event, header.FLAGS_AT, 2)
    checksums = False
    if version_numbers(server_version) >= ((5, 3, 0) if is_mariadb(server_version) else (5, 6, 1)):
        algorithm = lengths[-_CHECKSUM_FIELDS]
        lengths = lengths[:-_CHECKSUM_FIELDS]
        if algorithm not in _ALGORITHMS:
            raise BadDescription(f"the format description names an unknown checksum algorithm, {algorithm}")
        checksums = algorithm == _CRC32
        if checksums and verify and _checksum(event) != field(event, len(event) - header.CHECKSUM_LENGTH):
            raise BadDescription("the format description's checksum is wrong")
    return Format(
        binlog_version=version,
        server_version=server_version,
        header_length=header_length,
        post_header_lengths=lengths,
        checksums=checksums,
        server_id=field(event, header.SERVER_ID_AT),
        created=field(event, header.TIMESTAMP_AT),
        in_use=bool(flags & header.IN_USE_FLAG),
        relay=bool(flags & header.RELAY_LOG_FLAG),
    )


def _checksum(event: bytes) -> int:
    closed = bytearray(event[: -header.CHECKSUM_LENGTH])
    closed[header.FLAGS_AT] &= ~header.IN_USE_FLAG  # the server clears the flag later, without a new checksum
    return zlib.crc32(closed)


def is_relay_log(first: Format, head: bytes) -> bool:
    """`head` begins with the first event. Before 5.5 no flag marks a relay log: a source's Rotate follows."""
    second = head[field(head, header.LENGTH_AT) :]
    if first.relay or len(second) < header.HEADER_LENGTH:
        return first.relay
    from_source = field(second, header.SERVER_ID_AT) != first.server_id
    return from_source and second[header.TYPE_AT] in (header.ROTATE, header.FORMAT_DESCRIPTION)
