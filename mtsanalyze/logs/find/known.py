"""What earlier runs learnt from the logs' first bytes, so that an unchanged log need not be opened to be placed."""

import operator
import os
from collections.abc import Callable

import msgspec
import zstandard

from mtsanalyze.binlog.events.format_description import Format
from mtsanalyze.logs.read.log_file import LogFile
from mtsanalyze.logs.read.storage import Entry


class _Known(msgspec.Struct, array_like=True, gc=False):
    size: int
    version: str
    name: str
    base: str
    number: int | None
    format: Format | None
    compression: str | None
    encrypted: bool
    fingerprint: bytes
    relay: bool
    source_version: str
    earlier_gtids: int
    length: int | None = None  # uncompressed; found only of a log that is there twice
    touched: int = 0


_OF_THE_FILE = ("size", "version", "touched")
_OF_THE_LOG = tuple(name for name in _Known.__struct_fields__ if name not in (*_OF_THE_FILE, "length"))
_stamp_of = operator.attrgetter(*_OF_THE_FILE)
_facts_of = operator.attrgetter(*_OF_THE_LOG)


class KnownLogs:
    """A log is unchanged if it has the same place, size, mtime and ctime, or else ETag."""

    def __init__(self, packed: bytes = b"") -> None:
        self._seen: dict[bytes, _Known] = {}
        try:
            self._earlier = msgspec.msgpack.decode(zstandard.decompress(packed), type=dict[bytes, _Known])
        except (zstandard.ZstdError, msgspec.DecodeError):
            self._earlier = {}

    def has(self, entry: Entry) -> bool:
        known = self._earlier.get(_place(entry)) if self._earlier else None
        return known is not None and _stamp_of(known) == _stamp_of(entry)

    def recall(self, entry: Entry) -> LogFile:
        known = self._earlier.pop(_place(entry))
        self._seen[_place(entry)] = known
        return LogFile(entry, text=None, beginning=b"", **{name: getattr(known, name) for name in _OF_THE_LOG})

    def remember(self, log: LogFile) -> None:
        """Text is not remembered: copies of it are told by its first lines, which may hold row values."""
        entry = log.entry
        if entry.version and not (entry.is_pipe or log.text or log.spooled):
            known = self._seen[_place(entry)] = _Known(entry.size, entry.version, *_facts_of(log))
            known.touched = entry.touched

    def length(self, log: LogFile, measure: Callable[[LogFile], int]) -> int:
        known = self._seen.get(_place(log.entry))
        if known is None:
            return measure(log)
        known.length = known.length or measure(log)
        return known.length

    def packed(self) -> bytes:
        """Packs the logs that this run has seen."""
        return zstandard.ZstdCompressor(write_checksum=True).compress(msgspec.msgpack.encode(self._seen))


def _place(entry: Entry) -> bytes:
    return os.fsencode(entry.location)
