"""This reads a replica's own logs for `lag`, and finds their transactions in its sources' logs."""

import contextlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from mtsanalyze.logs.find.catalogue import listing
from mtsanalyze.logs.find.streams import Stream
from mtsanalyze.logs.read.series import Series
from mtsanalyze.model.lag import applied
from mtsanalyze.model.lag.constants import SECOND
from mtsanalyze.model.lag.survey import REPORTED, Setup, Survey
from mtsanalyze.model.lag.waits import Upstream
from mtsanalyze.model.piece import MOST_ROWS, Piece, pieces
from mtsanalyze.model.selection import Selection
from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.scan import ranges, rows
from mtsanalyze.scan.rows import Remarks, Scan, Server
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Ints
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.progress import Progress, silent

_MOST_HELD = 5 * MOST_ROWS  # of a source's rows, which a filter may make more than the replica's
_INSTEAD = (
    "Use `mtsanalyze lag mysql://USER@REPLICA` for what it is doing now, or `mtsanalyze forecast` on the source's logs."
)


@dataclass
class Surveyed:
    survey: Survey
    warnings: list[str]
    schema: Schema | None = None  # as the logs leave it
    # These are the selected transactions that have no lag.
    own: int = 0
    untimed: int = 0
    header_lag: int | None = None  # the highest of the untimed ones, in whole seconds


@dataclass(frozen=True)
class ReplicaLogs:
    stream: Stream
    selection: Selection
    scan: Scan
    sources: Sequence[Stream] = ()
    progress: Progress = silent


def replica_stream(streams: Sequence[Stream]) -> Stream:
    """Pick the one that a replica wrote. Its data directory holds relay logs too."""
    own = [stream for stream in streams if not stream.logs[0].relay] or list(streams)
    if len(own) > 1:
        raise MtsError(
            f"these logs hold {len(own)} streams. Give only the replica's, or --stream one of: "
            f"{listing([stream.name for stream in own])}."
        )
    return own[0]


def first_original_time(logs: ReplicaLogs) -> float | None:
    """The source's logs are of use from this time on, in seconds since 1970."""
    series = ranges.needed(logs.stream.series(), logs.selection)
    with contextlib.closing(
        rows.in_order(logs.stream.name, series, logs.scan, Remarks([]), conflicts=False)
    ) as batches:
        for batch in applied.applied_only(batches):
            return int(arrays.ints_of(batch["original_commit_time"]).min()) / SECOND
    return None


def surveyed(logs: ReplicaLogs, setup: Setup) -> Surveyed:
    """An incident is judged whole, and against the calm time before it. That may take more logs than the range."""
    every = logs.stream.series()
    needed = ranges.needed(every, logs.selection, logs.scan.reading.follows_ddl)
    first = every.index(needed[0])
    end = first + len(needed)
    while True:
        found = _read(logs, every[first:end], setup)
        if floors := found.survey.floors():  # where the incidents lie depends on these
            found = _read(logs, every[first:end], replace(setup, floors=floors))
        stretches = found.survey.stretches
        more = end - first
        earlier = max(0, first - more) if any(not each.calm.is_whole for each in stretches) else first
        later = min(len(every), end + more) if any(each.is_cut_after for each in stretches) else end
        if (earlier, later) == (first, end):
            return found
        first, end = earlier, later


def _read(logs: ReplicaLogs, series: Sequence[Series], setup: Setup) -> Surveyed:
    first_log = series[0].logs[0]
    schema = logs.scan.reading.first_schema() if logs.scan.reading.schema is not None else None
    begun = None if first_log.part else first_log.created * SECOND or None
    remarks = Remarks([])
    theirs = Remarks([])
    with contextlib.ExitStack() as stack:
        sources = [
            stack.enter_context(contextlib.closing(_SourceLog(each, logs.scan, theirs))) for each in logs.sources
        ]
        survey = Survey(replace(setup, schema=schema, begun=begun, sources=[source.matching for source in sources]))
        found = Surveyed(survey, [])
        for together in _without_gaps(series):
            batches = _watched(rows.in_order(logs.stream.name, together, logs.scan, remarks), logs)
            marked = (_marked(batch, logs.selection, first_log.server_id or 0, found) for batch in batches)
            for piece in rows.one_ahead(pieces(applied.applied_only(marked))):
                survey.add(piece)
            survey.finish(is_last=together[-1] is series[-1])
    warnings = remarks.warnings + theirs.warnings
    if logs.sources and survey.lacks_upstream:
        warnings.append(
            "the logs of --source-log do not hold the transactions of every incident, so those are judged from the "
            "replica's log alone. Give the source's logs of the same time."
        )
    return replace(found, warnings=warnings, schema=remarks.schema if schema else None)


def _without_gaps(series: Sequence[Series]) -> Iterator[list[Series]]:
    """A log that is missing must not pass for a time in which the replica did nothing."""
    together: list[Series] = []
    for each in series:
        number = each.logs[0].number
        last = together[-1].logs[-1].number if together else None
        if number is not None and last is not None and number != last + 1:
            yield together
            together = []
        together.append(each)
    yield together


def _watched(batches: Iterable[pa.RecordBatch], logs: ReplicaLogs) -> Iterator[pa.RecordBatch]:
    is_plain = not any(log.compression or log.text for log in logs.stream.logs)
    total = sum(log.size for log in logs.stream.logs) if is_plain else None
    done = 0
    for batch in batches:
        done += int(arrays.ints_of(batch["bytes"], copy=False).sum())
        logs.progress("Reading", done, total)
        yield batch


def _marked(batch: pa.RecordBatch, selection: Selection, writer: int, found: Surveyed) -> pa.RecordBatch:
    """Mark the rows that the range selects, and count those of them that have no lag."""
    reported = selection.kept(batch)
    commit = arrays.ints_of(batch["commit_time"], copy=False)
    original = arrays.ints_of(batch["original_commit_time"], copy=False)
    rest = reported & ~applied.is_applied(commit, original)
    is_own = (original > 0) | (arrays.ints_of(batch["server_id"], writer, copy=False) == writer)
    found.own += int(np.count_nonzero(rest & is_own))
    found.untimed += int(np.count_nonzero(rest & ~is_own))
    if (timed := rest & arrays.known_of(batch["header_lag"])).any():
        found.header_lag = max(found.header_lag or 0, int(arrays.ints_of(batch["header_lag"])[timed].max()))
    return arrays.with_columns(batch, **{REPORTED: arrays.to_arrow(reported)})


def notes_on_the_rest(stream: Stream, others: Surveyed, has_lag: bool) -> Iterator[str]:
    """Say why some transactions have no lag, or all."""
    log = stream.logs[-1]
    if has_lag:
        if others.own:
            yield f"The replica's own transactions ({others.own:,}) have no lag, and are left out."
        if others.untimed:
            yield f"The lag of transactions that came through MySQL 5.7 or MariaDB ({others.untimed:,}) is not known."
    elif log.relay:
        yield "This is a relay log, which does not show when the replica committed. Give the replica's binary logs."
    elif others.untimed and server_versions.is_mariadb(log.server_version):
        yield f"MariaDB logs no commit times, so the lag of {others.untimed:,} transactions is not known. {_INSTEAD}"
    elif others.untimed:
        yield (
            f"The {others.untimed:,} transactions that this replica applied have no original commit time, which needs "
            f"MySQL 8.0 or later on every server of the chain. So their lag is not known. {_INSTEAD}"
        )
    elif others.own:
        yield (
            f"All {others.own:,} transactions began on the server that wrote these logs, so they show no lag. Give a "
            "replica's own binary logs, with log_replica_updates on; for a source's, use `mtsanalyze forecast`."
        )
    else:
        yield "There are no transactions in these logs, or none in the range, so the lag is not known."
    if others.header_lag is not None and not log.relay:  # a relay log's statements still have the source's times
        reached = f"reached about {others.header_lag:,} s" if others.header_lag > 1 else "stayed under about 2 s"
        yield (
            f"By the times in their statements, their lag {reached}. That is rough: it is in whole seconds, and may "
            "miss the time that a transaction itself took on the replica."
        )


class _SourceLog:
    """A source's log is read once, and only as far as an incident."""

    def __init__(self, stream: Stream, scan: Scan, remarks: Remarks) -> None:
        self._stream = stream
        self._scan = scan
        self._remarks = remarks
        self._batches: Generator[pa.RecordBatch, None, None] | None = None
        self._held: list[pa.RecordBatch] = []

    def matching(self, own: Piece, needed: Ints) -> Upstream | None:
        """It must have the `needed` rows. A transaction is known by its original commit time."""
        original = own.ints("original_commit_time")
        self._advance(int(original.min()), int(original.max()))
        if not self._held:
            return None
        piece = Piece(pa.Table.from_batches(self._held))
        theirs = piece.ints("original_commit_time")
        order = np.argsort(theirs, kind="stable")
        places = order[np.minimum(np.searchsorted(theirs[order], original), len(order) - 1)]
        is_there = theirs[places] == original
        if not is_there[needed].all():
            return None
        server = Server.of(self._stream.series()[-1])
        known = replace(self._scan.known_source(server), policy_certain=False)
        return Upstream(piece, places, is_there, known, server.version)

    def close(self) -> None:
        if self._batches:
            self._batches.close()

    def _advance(self, first: int, last: int) -> None:
        """Read on until the batches that are held span those times."""
        if self._batches is None:
            series = ranges.needed(self._stream.series(), Selection(start_time=first), self._scan.reading.follows_ddl)
            self._batches = rows.in_order(self._stream.name, series, self._scan, self._remarks)
        self._held = [batch for batch in self._held if _latest(batch) >= first]
        while not self._held or (_latest(self._held[-1]) < last and sum(map(len, self._held)) < _MOST_HELD):
            batch = next(self._batches, None)
            if batch is None:
                return
            if _latest(batch) >= first:
                self._held.append(batch)


def _latest(batch: pa.RecordBatch) -> int:
    return int(arrays.ints_of(batch["original_commit_time"], copy=False).max(initial=0))
