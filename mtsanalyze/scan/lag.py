"""Reading a replica's own logs for `lag`."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from mtsanalyze.logs.find.catalogue import listing
from mtsanalyze.logs.find.streams import Stream
from mtsanalyze.logs.read.series import Series
from mtsanalyze.model.lag import applied, outcome
from mtsanalyze.model.lag.floor import Floor
from mtsanalyze.model.lag.survey import REPORTED, Setup, Survey
from mtsanalyze.model.lag.timing import SECOND
from mtsanalyze.model.piece import Piece, pieces
from mtsanalyze.model.selection import Selection
from mtsanalyze.mysql import server_versions
from mtsanalyze.records.lag import Lag
from mtsanalyze.records.settings import Replica
from mtsanalyze.scan import ranges, rows
from mtsanalyze.scan.lag_source import SourceLogs
from mtsanalyze.scan.rows import Remarks, Scan
from mtsanalyze.support import arrays
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.progress import Progress, silent

_MATERIAL = 0.1  # of --max-lag: a smaller delay or skew is not worth reading the logs again
_INSTEAD = (
    "Use `mtsanalyze lag mysql://USER@REPLICA` for what it is doing now, or `mtsanalyze forecast` on the source's logs."
)


@dataclass
class _Others:
    """The selected transactions that have no lag."""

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
    """The one that a replica wrote. Its data directory holds relay logs too."""
    own = [stream for stream in streams if not stream.logs[0].relay] or list(streams)
    if len(own) > 1:
        raise MtsError(
            f"these logs hold {len(own)} streams. Give only the replica's, or --stream one of: "
            f"{listing([stream.name for stream in own])}."
        )
    return own[0]


def first_original_time(logs: ReplicaLogs) -> float | None:
    """In seconds since 1970: from when on the source's logs are of use."""
    series = ranges.needed(logs.stream.series(), logs.selection)
    with contextlib.closing(
        rows.in_order(logs.stream.name, series, logs.scan, Remarks([]), conflicts=False)
    ) as batches:
        for batch in applied.applied_only(batches):
            return int(arrays.ints_of(batch["original_commit_time"]).min()) / SECOND
    return None


def lag_in(logs: ReplicaLogs, max_lag: float, replica: Replica, workers: int | None = None, delay: int = 0) -> Lag:
    setup = Setup(max_lag, replica, logs.stream.logs[-1].server_version, workers, delay=delay)
    every = logs.stream.series()
    needed = ranges.needed(every, logs.selection, logs.scan.reading.follows_ddl)
    first = every.index(needed[0])
    end = first + len(needed)
    # An incident is judged whole, so one that reaches out of the range's logs has more of them read.
    while True:
        survey, found = _read_above_floors(logs, every[first:end], setup)
        more = end - first
        earlier = max(0, first - more) if any(each.is_cut_before for each in survey.stretches) else first
        later = min(len(every), end + more) if any(each.is_cut_after for each in survey.stretches) else end
        if (earlier, later) == (first, end):
            return found
        first, end = earlier, later


def _read_above_floors(logs: ReplicaLogs, series: Sequence[Series], setup: Setup) -> tuple[Survey, Lag]:
    """Where the incidents lie depends on the floor under the lag, which only a first reading shows."""
    survey, found = _read(logs, series, setup, {})
    least = _MATERIAL * setup.max_lag * SECOND
    floors = {
        origin: [floor if abs(floor.level) > least else floor._replace(level=0) for floor in own]
        for origin, own in survey.floors().items()
        if any(abs(floor.level) > least for floor in own)
    }
    return _read(logs, series, setup, floors) if floors else (survey, found)


def _read(
    logs: ReplicaLogs, series: Sequence[Series], setup: Setup, floors: Mapping[int, Sequence[Floor]]
) -> tuple[Survey, Lag]:
    stream = logs.stream
    first_log = series[0].logs[0]
    remarks = Remarks([])
    others = _Others()
    with contextlib.closing(SourceLogs(logs.sources, logs.scan)) as sources:
        setup = replace(
            setup,
            schema=logs.scan.reading.first_schema() if logs.scan.reading.schema is not None else None,
            begun=None if first_log.part else first_log.created * SECOND or None,
            floors=floors,
            upstream=sources.matching,
        )
        survey = Survey(setup)
        for together in _without_gaps(series):
            batches = rows.in_order(stream.name, together, logs.scan, remarks)
            theirs = _applied(_watched(batches, logs), logs.selection, first_log.server_id, others)
            for piece in _one_ahead(pieces(theirs)):
                survey.add(piece)
            survey.finish(is_last=together[-1] is series[-1])
    found = outcome.lag_of(survey, remarks.schema if setup.schema else None)
    warnings = remarks.warnings + sources.warnings
    if logs.sources and survey.lacks_upstream:
        warnings.append(
            "the logs of --source-log do not hold the transactions of every incident, so those are judged from the "
            "replica's log alone. Give the source's logs of the same time."
        )
    return survey, replace(
        found,
        stream=stream.name,
        own_transactions=others.own,
        untimed_transactions=others.untimed,
        notes=[*_notes(stream, found, others), *_rough_lag(stream, others), *found.notes],
        warnings=warnings,
    )


def _one_ahead(coming: Iterator[Piece]) -> Iterator[Piece]:
    """The next piece is read on another core while this one is explained."""
    with ThreadPoolExecutor(1) as reader:
        following = reader.submit(next, coming, None)
        while (piece := following.result()) is not None:
            following = reader.submit(next, coming, None)
            yield piece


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


def _applied(
    batches: Iterable[pa.RecordBatch], selection: Selection, writer: int | None, others: _Others
) -> Iterator[pa.RecordBatch]:
    def marked() -> Iterator[pa.RecordBatch]:
        for batch in batches:
            reported = selection.kept(batch)
            commit = arrays.ints_of(batch["commit_time"], copy=False)
            original = arrays.ints_of(batch["original_commit_time"], copy=False)
            rest = reported & ~applied.is_applied(commit, original)
            is_own = (original > 0) | (arrays.ints_of(batch["server_id"], writer or 0, copy=False) == (writer or 0))
            others.own += int(np.count_nonzero(rest & is_own))
            others.untimed += int(np.count_nonzero(rest & ~is_own))
            if (timed := rest & arrays.known_of(batch["header_lag"])).any():
                others.header_lag = max(others.header_lag or 0, int(arrays.ints_of(batch["header_lag"])[timed].max()))
            yield arrays.with_columns(batch, **{REPORTED: arrays.to_arrow(reported)})

    return applied.applied_only(marked())


def _rough_lag(stream: Stream, others: _Others) -> Iterator[str]:
    """A relay log's statements still have the source's times."""
    if others.header_lag is not None and not stream.logs[-1].relay:
        reached = f"reached about {others.header_lag:,} s" if others.header_lag > 1 else "stayed under about 2 s"
        yield (
            f"By the times in their statements, their lag {reached}. That is rough: it is in whole seconds, and may "
            "miss the time that a transaction itself took on the replica."
        )


def _notes(stream: Stream, found: Lag, others: _Others) -> Iterator[str]:
    log = stream.logs[-1]
    if found.transactions:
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
