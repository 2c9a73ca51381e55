"""Which series each stream has, where their rows can come from, and how they are divided into units.

Units depend only on the logs, never on the cores or on what was stored, so every way of running gives the same figures.
"""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from mtsanalyze.logs.find.streams import Stream
from mtsanalyze.logs.read.log_file import LogFile, printable
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.logs.read.series import Series
from mtsanalyze.model.selection import Selection
from mtsanalyze.records.settings import Source
from mtsanalyze.records.versions import ROWS_VERSION
from mtsanalyze.saved import TRANSACTIONS, state
from mtsanalyze.saved.migration import FIRST_ROWS
from mtsanalyze.saved.state import FileRecord, SeriesRecord, UnitRecord, digest

# Small logs share a unit up to these.
_UNIT_BYTES = 32 << 20
_UNIT_LOGS = 1024


class PlannedSeries(msgspec.Struct, frozen=True, gc=False):
    """Its rows come from the part of `saved` if that is set, and else from `logs`.

    A chain of relay logs that has lost its oldest and gained others needs both.
    """

    record: SeriesRecord
    logs: Series | None = None  # None once they are purged
    saved: UnitRecord | None = None  # without its list of series
    folder: str = ""  # of the analysis that has the files of `saved`

    @classmethod
    def of(cls, logs: Series) -> "PlannedSeries":
        told = logs.logs[0].tracking
        files = list(map(_file_record, logs.logs))
        version = logs.source_version
        return cls(
            SeriesRecord(logs.number, logs.size, version, files, told.policy, told.history_size, ROWS_VERSION), logs
        )

    @property
    def has_all_logs(self) -> bool:
        return self.logs is not None and len(self.logs.logs) == len(self.record.files)

    @property
    def to_read(self) -> tuple[LogFile, ...]:
        if self.logs is None or (self.saved and self.has_all_logs):
            return ()
        return self.logs.logs

    @property
    def part(self) -> str | None:
        """Return the path of the part that has its saved rows, if there are any."""
        return os.path.join(self.folder, TRANSACTIONS, self.saved.part) if self.saved and self.saved.part else None


def _file_record(log: LogFile) -> FileRecord:
    # What can be read only once has no time of change to tell whether it is the same.
    identity = os.urandom(8).hex() if log.spooled else digest(log.name, log.size, log.entry.version, log.fingerprint)
    return FileRecord(log.name, printable(log.entry.path), identity, state.beginning_of(log))


@dataclass
class StreamPlan:
    name: str
    server_id: int | None
    selection: Selection
    series: list[PlannedSeries]

    def files(self) -> Iterator[FileRecord]:
        for each in self.series:
            yield from each.record.files

    def outline(self) -> tuple[list[str], int | None]:
        """Return what a range needs to know of it."""
        return [file.name for file in self.files()], self.server_id


def scan_key(reading: Reading, source: Source, range: object) -> dict[str, str]:
    """Digest each setting that decides a transaction's columns. If one changes, every log is read again."""
    options = {
        state.AS_IF: source.recomputes and [source.as_if, source.history_size, source.version],
        state.AS_IF_VERSION: reading.schema and not source.recomputes and source.version,  # it decides the keys too
        state.SCHEMA: reading.schema and ascii(reading.first_schema().as_changes()),
        "--alter": bool(source.alter),
        "--skip-damaged": reading.skip_damaged,
        "--no-verify-checksums": not reading.verify_checksums,
        "--show-values": reading.show_values,
        state.FOLLOWING_DDL: reading.follows_ddl,
        state.RANGE: range,
    }
    return {option: digest(value) for option, value in options.items() if value}


def anchored(range: dict[str, str], streams: Sequence[Stream]) -> tuple[dict[str, str], list[str]] | None:
    """A bare offset is one in the first or the last log, and so means something else once those change."""
    anchors = []
    for stream in streams:
        if range.get("start_position", "").isdecimal():
            anchors.append(stream.logs[0].name)
        if range.get("stop_position", "").isdecimal():
            anchors.append(stream.logs[-1].name)
    return (range, anchors) if range else None


def in_units(series: Sequence[PlannedSeries], follows_ddl: bool) -> Iterator[list[PlannedSeries]]:
    """Where DDL is followed, each series is a unit, since it may have to be read again by itself."""
    if follows_ddl:
        yield from ([each] for each in series)
        return
    for _, alike in itertools.groupby(series, _what_a_unit_shares):
        yield from _halved(list(alike), _UNIT_LOGS)


def _what_a_unit_shares(series: PlannedSeries) -> tuple[object, ...]:
    record = series.record
    has_few_columns = record.rows_version == FIRST_ROWS
    return record.server_version, record.policy, record.history_size, has_few_columns, record.number // _UNIT_LOGS


def _halved(series: list[PlannedSeries], span: int) -> Iterator[list[PlannedSeries]]:
    """The halves are aligned to the logs' numbers, so a new or purged log changes only its own unit."""
    if len(series) == 1 or span == 1 or sum(each.record.size for each in series) <= _UNIT_BYTES:
        yield series
        return
    for _, half in itertools.groupby(series, lambda each: each.record.number // (span // 2)):
        yield from _halved(list(half), span // 2)
