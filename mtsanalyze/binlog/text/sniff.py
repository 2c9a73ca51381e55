"""Tells from its beginning whether text is mysqlbinlog's, and how much of it was kept."""

import calendar
import re
import time
from dataclasses import dataclass

from mtsanalyze.binlog.text.parser import CLOCKS, FULL, HEADERS
from mtsanalyze.mysql.server_versions import mysql_version

_STAMP = rb"#(\d\d)(\d\d)(\d\d)[ \t]+(\d+):(\d\d):(\d\d)[ \t]+server id[ \t]+(\d+)[ \t]+end_log_pos[ \t]+\d+"
_HEADER = re.compile(rb"^[ \t]*(?:\S*:)?" + _STAMP, re.MULTILINE)
_START = re.compile(rb"^" + _STAMP + rb"[^\n]*?Start: binlog v (\d+), server v (\S+)", re.MULTILINE)
_CLOCK = re.compile(rb"\s*last_committed=\d+[ \t]+sequence_number=\d+")
_CONTEXT = re.compile(rb"\n--\n\S*#")  # as `grep -A` parts its matches
# Forms that lack what is needed, and what to do instead.
_REFUSED = (
    (rb"\n# Position  Timestamp", "was printed with --hexdump. Print it without that"),
    (
        rb"(?s)\A(?!.*# at ).*SET @OLD_COMPLETION_TYPE",
        "was printed with --short-form. Print it without that",
    ),
    (rb"\x1b\[Klast_committed", "has grep's colour codes. Use grep --color=never"),
    (rb"\Alast_committed=\d+\nsequence_number=", "has its timestamps on separate lines. Use `grep last_committed`"),
)


@dataclass(frozen=True)
class TextStyle:
    kept: int
    server_id: int | None = None
    server_version: str = ""
    binlog_version: int | None = None
    zone: int = 0  # this machine's offset from UTC at the time of the first event, in seconds
    refusal: str = ""
    skips_gtids: bool = False


def sniff(head: bytes) -> TextStyle | None:
    """Returns None if this is not mysqlbinlog's text."""
    if refusal := _refusal(head):
        return TextStyle(HEADERS, refusal=refusal)
    first = _HEADER.search(head)
    if first is None:
        return TextStyle(CLOCKS) if _CLOCK.match(head) else None
    zone = _local_zone(first)
    if zone is None:
        return None
    has_context = _CONTEXT.search(head) and b"DELIMITER" not in head
    kept = FULL if b"# at " in head and b"/*!*/;" in head and not has_context else HEADERS
    start = _START.search(head)
    if start is None:
        return TextStyle(kept, zone=zone)
    server_id, binlog_version, server_version = start.groups()[-3:]
    version = server_version.decode("ascii", "backslashreplace")
    return TextStyle(
        kept,
        server_id=int(server_id),
        server_version=version,
        binlog_version=int(binlog_version),
        zone=zone,
        skips_gtids=mysql_version(version) >= (5, 7) and b"thread_id=" in head and b"last_committed=" not in head,
    )


def _refusal(head: bytes) -> str | None:
    if b"DELIMITER /*!*/;" not in head and b"last_committed" not in head:
        return None
    return next((refusal for sign, refusal in _REFUSED if re.search(sign, head)), None)


def _local_zone(header: re.Match[bytes]) -> int | None:
    """Returns this machine's offset from UTC at the header's time, or None if there is no such time."""
    year, month, day, hour, minute, second = map(int, header.groups()[:6])
    year += 2000 if year < 70 else 1900
    moment = (year, month, day, hour, minute, second, 0, 0, -1)
    try:
        return calendar.timegm(moment) - int(time.mktime(moment))
    except (ValueError, OverflowError):
        return None
