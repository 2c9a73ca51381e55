"""`state.json`: which logs each Parquet part came from, so that a later run reads only what is new."""

import hashlib
import json
import os
from collections.abc import Iterator
from typing import TypeVar

import msgspec
import zstandard

from mtsanalyze.mysql.schema.changes import Change
from mtsanalyze.mysql.schema.tables import TableName
from mtsanalyze.records.versions import FORMAT_VERSION, MODEL_VERSION
from mtsanalyze.saved import STATE, documents, format_1
from mtsanalyze.support.errors import MtsError

T = TypeVar("T")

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


class Handover(msgspec.Struct, omit_defaults=True):
    """Where DDL is followed: what a unit assumed of the logs before it, and what it leaves to those after it."""

    consulted: list[tuple[TableName, str]] = []  # each table, with its fingerprint as the unit began
    earlier_sessions: str = ""  # a digest of what it inherited about its own connections
    changes: list[Change] = []
    sessions: list[tuple[int, int]] = []
    is_outdated: bool = False  # an earlier version followed the DDL, and may have got it wrong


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
        """A file under `transactions/`."""
        return f"{self.name}.parquet" if self.transactions else None


class StreamRecord(msgspec.Struct):
    name: str
    server_id: int | None
    units: list[UnitRecord]
    total: bytes = b""  # its units' tallies added up, and packed: a run that finds nothing new needs no Spark


class State(msgspec.Struct):
    scan_key: dict[str, str]  # by option, a digest of each setting that decides what is read
    streams: list[StreamRecord]
    warnings: list[str]
    keeps_history: bool = False
    schema: list[Change] | None = None  # as given, for the beginning of the logs
    live_schemas: dict[str, tuple[Change, ...]] = {}  # by stream, as its server had them at the last run
    known_logs: bytes = b""  # see logs/find/known.py
    has_format_1_digests: bool = False  # in `scan_key` and in its files, until a run sees the logs again
    model_version: int = MODEL_VERSION  # the latest whose columns all its rows have
    format_version: int = FORMAT_VERSION

    def units(self) -> Iterator[UnitRecord]:
        for stream in self.streams:
            yield from stream.units

    def files(self) -> Iterator[tuple[str, FileRecord]]:
        """Each with its stream's name."""
        for stream in self.streams:
            for unit in stream.units:
                yield from ((stream.name, file) for series in unit.series for file in series.files)

    @property
    def parts(self) -> list[str]:
        return [unit.part for unit in self.units() if unit.part]

    @property
    def tallies(self) -> list[str]:
        return [unit.tally for unit in self.units() if unit.tally]


class _Versioned(msgspec.Struct):
    format_version: int = 1


def load_state(folder: str) -> State:
    path = os.path.join(folder, STATE)
    content = documents.read_bytes(path, "the saved analysis's", any_size=True)
    try:
        version = msgspec.json.decode(content, type=_Versioned).format_version
        documents.check_format(version, path)
        state = msgspec.json.decode(format_1.migrated(content) if version == 1 else content, type=State)
    except (msgspec.DecodeError, UnicodeDecodeError) as problem:
        raise _damaged(path, str(problem)) from None
    if any(os.path.basename(name) != name for name in state.parts + state.tallies):
        raise _damaged(path, "it names a file outside the folder")
    if not all(stream.units for stream in state.streams) or not all(unit.series for unit in state.units()):
        raise _damaged(path, "a stream has no logs")
    return state


def _damaged(path: str, problem: str) -> MtsError:
    return MtsError(f"{path} is damaged ({problem}). Analyze the logs again.")


def digest(*values: object) -> str:
    """A short name for the values, which may be anything that JSON can hold, records included."""
    text = _SORTED_JSON.encode(msgspec.to_builtins(values))
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def packed(value: object) -> bytes:
    return zstandard.ZstdCompressor(write_checksum=True).compress(msgspec.msgpack.encode(value))


def unpacked(content: bytes, kind: type[T]) -> T | None:
    """None if it is damaged, or not of that kind."""
    try:
        return msgspec.msgpack.decode(zstandard.decompress(content), type=kind)
    except (zstandard.ZstdError, msgspec.DecodeError, MemoryError):
        return None
