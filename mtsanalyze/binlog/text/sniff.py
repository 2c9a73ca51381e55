"""Telling mysqlbinlog's text from other text, and how much of it was kept, from its beginning."""

import calendar
import re
import time
from dataclasses import dataclass

# All of it; the event headers that grep left; only the two timestamps, as `grep -o` or awk leave them.
FULL, HEADERS, CLOCKS = range(3)

_STAMP = rb"#(\d\d)(\d\d)(\d\d)[ \t]+(\d+):(\d\d):(\d\d)[ \t]+server id[ \t]+(\d+)[ \t]+end_log_pos[ \t]+\d+"
_HEADER = re.compile(rb"^[ \t]*(?:\S*:)?" + _STAMP, re.MULTILINE)
_START = re.compile(rb"^" + _STAMP + rb"[^\n]*?Start: binlog v (\d+), server v (\S+)", re.MULTILINE)
_CLOCK = re.compile(rb"\s*last_committed=\d+[ \t]+sequence_number=\d+")


@dataclass(frozen=True)
class TextStyle:
    kept: int
    server_id: int | None = None
    server_version: str = ""
    binlog_version: int | None = None
    zone: int = 0  # this machine's offset from UTC at the time of the first event, in seconds


def sniff(head: bytes) -> TextStyle | None:
    first = _HEADER.search(head)
    if first is None:
        return TextStyle(CLOCKS) if _CLOCK.match(head) else None
    year, month, day, hour, minute, second = map(int, first.groups()[:6])
    moment = (year + (2000 if year < 70 else 1900), month, day, hour, minute, second, 0, 0, -1)
    try:
        zone = calendar.timegm(moment) - int(time.mktime(moment))
    except (ValueError, OverflowError):
        return None
    kept = FULL if b"# at " in head and b"/*!*/;" in head else HEADERS
    if start := _START.search(head):
        return TextStyle(kept, int(start[7]), start[9].decode("ascii", "backslashreplace"), int(start[8]), zone)
    return TextStyle(kept, zone=zone)
