"""Which series each stream has, where their rows can come from, and how they are divided into units.

Units depend only on the logs, never on the cores or on what was stored, so every way of running gives the same figures.
"""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mtsanalyze.logs.find.streams import Stream
from mtsanalyze.logs.read.log_file import LogFile, printable
from mtsanalyze.logs.read.series import Series
from mtsanalyze.model.selection import Selection
from mtsanalyze.saved.state import FileRecord, SeriesRecord, UnitRecord, digest
from mtsanalyze.scan import ranges
from mtsanalyze.scan.ranges import Bounds
from mtsanalyze.scan.replay import SavedStream

# Small logs share a unit up to these.
_UNIT_BYTES = 32 << 20
_UNIT_LOGS = 1024


@dataclass(slots=True)
class Stored:
    """A unit as an earlier run, or an earlier step of this one, left it."""

    record: UnitRecord
    part: str | None  # its path; None without transactions, or where no rows are kept
    tally: str | bytes | None  # its path, or the packed tally itself where there is no folder for it
    is_in_place: bool = True  # False if its files are those of another analysis than the one being saved


@dataclass(slots=True)
class PlannedSeries:
    """Its rows come from `stored` if that is set, and else from the logs."""

    record: SeriesRecord
    logs: Series | None = None  # None once they are purged
    stored: Stored | None = None
    begun_in: Stored | None = None  # for a chain of relay logs, the rows that `logs` go on from


@dataclass
class StreamPlan:
    name: str
    server_id: int | None
    selection: Selection
    series: list[PlannedSeries]
    total: bytes = b""  # see StreamRecord

    def files(self) -> Iterator[FileRecord]:
        for each in self.series:
            yield from each.record.files

    def outline(self) -> ranges.Outline:
        return [file.name for file in self.files()], self.server_id

    def as_saved(self) -> SavedStream:
        """For one whose series are all stored."""
        stored = [each.stored for each in self.series if each.stored]
        counts = {unit.part: unit.record.transactions for unit in stored if unit.part}
        return SavedStream(self.name, tuple(counts), sum(counts.values()))


def plan_logs(streams: Sequence[Stream], bounds: Bounds, follows_ddl: bool) -> list[StreamPlan]:
    plans = []
    for stream, selection in bounds.selections(streams):
        needed = ranges.needed(stream.series(), selection, from_the_start=follows_ddl)
        series = [PlannedSeries(_series_record(each), each) for each in needed]
        plans.append(StreamPlan(stream.name, stream.logs[0].server_id, selection, series))
    return plans


def identity_of(log: LogFile) -> str:
    if log.spooled:  # what can be read only once has no time of change to tell whether it is the same
        return os.urandom(8).hex()
    return digest(log.name, log.size, log.entry.version, log.fingerprint)


def beginning_of(log: LogFile) -> str:
    return digest(log.name, log.server_id, log.created)


def _series_record(series: Series) -> SeriesRecord:
    files = [
        FileRecord(log.name, printable(log.entry.path), identity_of(log), beginning_of(log)) for log in series.logs
    ]
    tracking = series.logs[0].tracking
    return SeriesRecord(
        number=series.number,
        size=series.size,
        server_version=series.source_version,
        files=files,
        policy=tracking.policy,
        history_size=tracking.history_size,
    )


def in_units(series: Sequence[PlannedSeries], follows_ddl: bool) -> Iterator[list[PlannedSeries]]:
    """Where DDL is followed, each series is a unit, since it may have to be read again by itself."""
    if follows_ddl:
        yield from ([each] for each in series)
        return
    for _, alike in itertools.groupby(series, _what_a_unit_shares):
        yield from _halved(list(alike), _UNIT_LOGS)


def _what_a_unit_shares(series: PlannedSeries) -> tuple[object, ...]:
    record = series.record
    return record.server_version, record.policy, record.history_size, record.number // _UNIT_LOGS


def _halved(series: list[PlannedSeries], span: int) -> Iterator[list[PlannedSeries]]:
    """The halves are aligned to the logs' numbers, so a new or purged log changes only its own unit."""
    if len(series) == 1 or span == 1 or sum(each.record.size for each in series) <= _UNIT_BYTES:
        yield series
        return
    for _, half in itertools.groupby(series, lambda each: each.record.number // (span // 2)):
        yield from _halved(list(half), span // 2)
