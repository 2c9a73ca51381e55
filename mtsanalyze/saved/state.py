"""`state.json`: which logs each Parquet part came from, so that a later run reads only what is new.

A series is one binary log, or a chain of relay logs. A unit is one large series or several small ones, and has one
Parquet part and one tally.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeVar

import msgspec
import zstandard

from mtsanalyze.mysql.schema.changes import Change
from mtsanalyze.mysql.schema.tables import TableName
from mtsanalyze.records.versions import FORMAT_VERSION

if TYPE_CHECKING:
    from mtsanalyze.logs.read.log_file import LogFile

T = TypeVar("T")

# These are among the names in `scan_key`. Messages give them, and saved analyses hold them.
AS_IF = "--as-if"
AS_IF_VERSION = "--as-if-version"
SCHEMA = "--schema"
FOLLOWING_DDL = "following DDL"
RANGE = "the range"

_SORTED_JSON = json.JSONEncoder(sort_keys=True, check_circular=False)


class FileRecord(msgspec.Struct, omit_defaults=True, gc=False):
    name: str
    path: str
    identity: str  # changes when the file does
    beginning: str  # stays while the file grows or moves
    bytes: int = 0  # uncompressed
    warnings: list[str] = []
    is_closed: bool = False  # it is known to grow no more


class SeriesRecord(msgspec.Struct, omit_defaults=True, gc=False):
    number: int
    size: int  # as stored
    server_version: str
    files: list[FileRecord]
    policy: str | None = None  # these two as a live server told them
    history_size: int | None = None
    rows_version: int = 2  # the ROWS_VERSION that read it; the release that had 2 did not save it


class Handover(msgspec.Struct, omit_defaults=True):
    """Where DDL is followed, this is what a unit assumed of the logs before it, and what it leaves to later ones."""

    consulted: list[tuple[TableName, str]] = []  # each table, with its fingerprint as the unit began
    earlier_sessions: str = ""  # a digest of what it inherited about its own connections
    changes: list[Change] = []
    sessions: list[tuple[int, int]] = []


class UnitRecord(msgspec.Struct, omit_defaults=True):
    name: str  # stands for its logs, the settings that they were read with, and the columns
    series: list[SeriesRecord]
    transactions: int
    part_size: int | None = None
    tally: str | None = None  # a file under `tallies/`
    tally_size: int | None = None
    handover: Handover | None = None
    schema_warnings: list[str] = []
    assumed_one_client: bool = False

    @property
    def part(self) -> str | None:
        """Return the name of its file under `transactions/`, if it has one."""
        return f"{self.name}.parquet" if self.transactions else None


class StreamRecord(msgspec.Struct):
    name: str
    server_id: int | None
    units: list[UnitRecord]


class State(msgspec.Struct):
    scan_key: dict[str, str]  # by option, a digest of each setting that decides what is read
    streams: list[StreamRecord]
    warnings: list[str]
    keeps_history: bool = False
    schema: list[Change] | None = None  # as given, for the beginning of the logs
    live_schemas: dict[str, tuple[Change, ...]] = {}  # by stream, as its server had them at the last run
    known_logs: bytes = b""  # see logs/find/known.py
    has_format_1_digests: bool = False  # in `scan_key` and in its files, until a run sees the logs again
    totals: bytes = b""  # what Spark made of all the tallies, so that a run that finds nothing new needs no Spark
    totals_key: str = ""  # of those tallies
    format_version: int = FORMAT_VERSION

    def units(self) -> Iterator[UnitRecord]:
        for stream in self.streams:
            yield from stream.units

    def series(self) -> Iterator[SeriesRecord]:
        for unit in self.units():
            yield from unit.series

    def files(self) -> Iterator[tuple[str, FileRecord]]:
        """Yield each file with its stream's name."""
        for stream in self.streams:
            for unit in stream.units:
                yield from ((stream.name, file) for series in unit.series for file in series.files)

    @property
    def parts(self) -> list[str]:
        return [unit.part for unit in self.units() if unit.part]

    @property
    def tallies(self) -> list[str]:
        return [unit.tally for unit in self.units() if unit.tally]


def beginning_of(log: "LogFile") -> str:
    return digest(log.name, log.server_id, log.created)


def digest(*values: object) -> str:
    """Return a short name for the values, which may be anything that JSON can hold, records included."""
    text = _SORTED_JSON.encode(msgspec.to_builtins(values))
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def packed(value: object) -> bytes:
    return zstandard.ZstdCompressor(write_checksum=True).compress(msgspec.msgpack.encode(value))


def unpacked(content: bytes, kind: type[T]) -> T | None:
    """Return None if it is damaged, or not of that kind."""
    try:
        return msgspec.msgpack.decode(zstandard.decompress(content), type=kind)
    except (zstandard.ZstdError, msgspec.DecodeError, MemoryError):
        return None
