"""Reading only a part of a plain binary log."""

from dataclasses import replace

import numpy as np

from mtsanalyze.binlog import framing
from mtsanalyze.binlog.events import header
from mtsanalyze.logs.read import storage
from mtsanalyze.logs.read.log_file import ByteRange, LogFile

_SEARCHED = 1 << 18


def is_seekable(log: LogFile) -> bool:
    plain = not (log.compression or log.encrypted or log.spooled or log.pipe or log.relay)
    return plain and log.format is not None and log.format.always_has_gtids and not log.format.mariadb


def part_of(log: LogFile, offset: int, length: int) -> LogFile | None:
    """Reads from the first transaction at or after `offset`, or gives None if none begins soon."""
    try:
        searched = storage.read_range(log.entry, offset, min(log.size, offset + _SEARCHED))
    except OSError:
        return None
    at = framing.find_transaction(np.frombuffer(bytearray(searched), np.uint8), offset, True, False)
    if at < 0:
        return None
    description_end = len(header.MAGIC) + header.field(log.beginning, len(header.MAGIC) + header.LENGTH_AT)
    start = offset + at
    return replace(log, part=ByteRange(description_end, start, min(log.size, start + length)))
