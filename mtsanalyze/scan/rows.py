"""A stream's transactions with all their columns. Spark's tasks and the quick commands share it."""

from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pyarrow as pa

from mtsanalyze.logs.read import log_file
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.logs.read.series import OnRead, Reader, Series
from mtsanalyze.model.causes.facts import KnownSource
from mtsanalyze.model.clocks import as_if_cluster
from mtsanalyze.model.clocks.annotate import Annotator, Tracking
from mtsanalyze.model.piece import Piece
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.mysql.server_versions import mysql_version, version_numbers
from mtsanalyze.records.appliers import default_parallel_mode
from mtsanalyze.records.settings import WRITESET_SESSION, Input, Source
from mtsanalyze.saved.inherited import Inherited
from mtsanalyze.saved.state import Handover


@dataclass(frozen=True)
class Server:
    """This is the server whose tracker wrote a log's timestamps, as far as the log or the server itself tells."""

    version: str
    told: log_file.TrackerSettings = log_file.TrackerSettings()  # its settings, if it is live
    server_id: int | None = None  # None behind a relay log, which has the replica's
    is_certifier: bool = False  # the log is a group's relay log

    @classmethod
    def of(cls, series: Series) -> "Server":
        first = series.logs[0]
        return cls(series.source_version, first.tracking, None if first.relay else first.server_id, first.is_certified)


@dataclass(frozen=True)
class Scan:
    """A scan holds all the settings that decide a transaction's columns."""

    reading: Reading
    source: Source = Source()
    variants: Mapping[str, Source] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Input, source: Source, variants: Mapping[str, Source] | None = None) -> "Scan":
        trackers = [each for each in (source, *(variants or {}).values()) if each.recomputes]
        sizes = [as_if_cluster.MOST_KEYS if each.cluster else each.history_size or 0 for each in trackers]
        reading = Reading.of(given, sizes, version_numbers(source.version) if source.version else None)
        if source.alter:
            reading = reading.altered(source.alter)
        return cls(reading, source, variants or {})

    @property
    def follows_sessions(self) -> bool:
        return self.source.as_if == WRITESET_SESSION

    def tracking(self, server: Server) -> Tracking:
        """Say how the timestamps of that server's logs are to be read, or computed anew."""
        return Tracking(
            self.source,
            self.variants,
            mysql_version(server.version),
            default_parallel_mode(server.version),
            server_id=server.server_id,
            member_of=server.told.member_of,
            is_certified=server.is_certifier,
            server_version=server.version,
            optimistic_pa=server.told.optimistic_pa,
        )

    def known_source(self, server: Server) -> KnownSource:
        """Say what is known of that server without looking at its timestamps."""
        version = self.reading.version or mysql_version(server.version)
        if self.source.as_if:
            return KnownSource(version, self.source.as_if, self.source.history_size)
        # A live server tells the settings that it has now, which need not be those that it wrote this log with.
        told = server.told
        is_live = told.policy is not None or told.history_size is not None
        history_size = self.source.history_size or told.history_size
        return KnownSource(version, told.policy, history_size, policy_certain=not is_live)


class Rows:
    """These are the rows of consecutive series. `reader` and `handover` are complete after the last batch."""

    def __init__(
        self,
        stream: str,
        series: Sequence[Series],
        scan: Scan,
        inherited: Inherited,
        on_read: OnRead | None = None,
        conflicts: bool = True,
    ) -> None:
        self._scan = scan
        self._inherited = inherited
        self.reader = Reader(series, scan.reading, inherited.schema, on_read)
        self.annotator = Annotator(stream, scan.tracking(Server.of(series[0])), inherited.sessions, conflicts)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return self.annotator.annotate(self.reader)

    def handover(self) -> Handover | None:
        """Return None unless DDL is followed, since only then does a log depend on those before it."""
        if not self._scan.reading.follows_ddl:
            return None
        seen = self.annotator.sessions.seen() if self._scan.follows_sessions else []
        return Handover(
            consulted=sorted(self.reader.planner.consulted.items()),
            earlier_sessions=self._inherited.digest_of_sessions(seen),
            changes=self.reader.planner.changes,
            sessions=seen,
        )


@dataclass
class Remarks:
    """This is what reading has to say besides the rows."""

    warnings: list[str]
    doubts: Counter[str] = field(default_factory=Counter)
    assumed_one_client: bool = False
    not_opened: set[str] = field(default_factory=set)  # the logs that were purged or archived meanwhile
    schema: Schema | None = None  # as the logs that were read to their end leave it


def in_order(
    stream: str, series: Sequence[Series], scan: Scan, remarks: Remarks, conflicts: bool = True
) -> Generator[pa.RecordBatch, None, None]:
    """Yield all of a stream's rows, in one process."""
    inherited = Inherited(scan.reading.first_schema())
    read_together = [[each] for each in series] if scan.reading.follows_ddl else [series]
    for together in read_together:
        rows = Rows(stream, together, scan, inherited, conflicts=conflicts)
        try:
            yield from rows
        finally:
            remarks.warnings[:] = dict.fromkeys(remarks.warnings + rows.reader.warnings)
            remarks.not_opened |= rows.reader.not_opened
            remarks.assumed_one_client |= rows.annotator.assumed_one_client
        inherited = inherited.after(rows.handover())
        remarks.schema = inherited.schema


def one_ahead(coming: Iterator[Piece]) -> Iterator[Piece]:
    """The next piece is read on another core while this one is modelled."""
    with ThreadPoolExecutor(1) as reader:
        following = reader.submit(next, coming, None)
        while (piece := following.result()) is not None:
            following = reader.submit(next, coming, None)
            yield piece
