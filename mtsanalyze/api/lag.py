"""`lag` tells from a replica's logs why it was behind and, from a live one, why it is."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mtsanalyze.advice.lag import BLOCKING
from mtsanalyze.diagnosis import incidents, now
from mtsanalyze.logs.find.catalogue import catalogue
from mtsanalyze.logs.find.streams import Stream
from mtsanalyze.logs.live import channels, sampling, tail
from mtsanalyze.logs.live.account import account_of, is_server
from mtsanalyze.logs.live.source import Wanted
from mtsanalyze.model.lag.survey import Setup
from mtsanalyze.model.selection import Selection
from mtsanalyze.records.lag import Lag, Now
from mtsanalyze.records.samples import Channel, Observation
from mtsanalyze.records.settings import (
    DEFAULT_MAX_LAG,
    MOST_WORKERS,
    Input,
    Range,
    Replica,
    Source,
    check_between,
    check_positive,
)
from mtsanalyze.records.summary import LiveReplica
from mtsanalyze.scan.lag import ReplicaLogs, first_original_time, notes_on_the_rest, replica_stream, surveyed
from mtsanalyze.scan.ranges import Bounds
from mtsanalyze.scan.rows import Scan
from mtsanalyze.support import files
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.files import PathLike, Paths
from mtsanalyze.support.progress import Progress, silent

_LIVE_SECONDS = 9  # from the start, by when a live replica's logs have to be read
_LIVE_TIMEOUT = 3


def lag(
    paths: Paths,
    *,
    source_log: Paths | None = None,
    max_lag: float = DEFAULT_MAX_LAG,
    replica_workers: int | None = None,
    html: PathLike | None = None,
    range: Range = Range(),
    input: Input = Input(),
    replica: Replica = Replica(),
    progress: Progress = silent,
) -> Lag:
    """Find the lag that a replica had, and why, from its own binary logs or the live server. This needs no Java."""
    deadline = time.monotonic() + _LIVE_SECONDS
    check_positive("--max-lag", max_lag)
    check_between("--replica-workers", replica_workers, 1, MOST_WORKERS)
    if html:
        files.check_writable(html)
    bounds = Bounds(range)
    question = _Question(Scan.of(input, Source()), source_log, max_lag, replica, replica_workers, progress)
    given = files.as_list(paths)
    if len(given) == 1 and is_server(given[0]):
        progress("Watching the replica")
        seen = sampling.observe(given[0], input)
        present = now.of_replica(seen, max_lag, replica.platform)
        question = question.with_live(seen, present)
        found = question.of_logs(given, bounds) if bounds.described else question.of_recent_logs(given[0], deadline)
        each = now.channel_lags(seen, max_lag, replica.platform, found.channels)
        found = replace(found, now=present, channels=each, workers=present.workers, workers_certain=True)
    else:
        found = question.of_logs(given, bounds)
    if html:
        from mtsanalyze.report.html.lag import lag_page

        files.write_whole(html, lag_page(found))
    return found


@dataclass(frozen=True)
class _Question:
    scan: Scan
    source_log: Paths | None
    max_lag: float
    replica: Replica
    workers: int | None
    progress: Progress
    live: LiveReplica | None = None
    channels: Sequence[Channel] = ()

    def of_logs(self, paths: list[str], bounds: Bounds) -> Lag:
        # Pipes are spooled, since a delay or a skew makes for a second pass.
        with catalogue(paths, self.scan.reading, bounds.stream, bounds.wanted, spool_pipes=True) as own:
            ((stream, selection),) = bounds.selections([replica_stream(own.streams)])
            found = self._with_sources(ReplicaLogs(stream, selection, self.scan, progress=self.progress))
        return replace(found, warnings=own.warnings + found.warnings)

    def of_recent_logs(self, url: str, deadline: float) -> Lag:
        """What the replica is doing now is worth having even where its logs cannot be read."""
        reading = self.scan.reading
        account = account_of(url, replace(reading.login, timeout=min(reading.login.timeout, _LIVE_TIMEOUT)))
        with contextlib.ExitStack() as resources:
            try:
                recent = resources.enter_context(tail.tail_of(account, reading, deadline))
            except MtsError as problem:
                return Lag(max_lag_seconds=self.max_lag, notes=[f"Its earlier lag is not known: {problem}"])
            stream = Stream(recent.logs[0].base, recent.logs)
            found = self._with_sources(ReplicaLogs(stream, Selection(), self.scan, progress=self.progress))
        more = "Give --start-datetime to read all from that time on, however long that takes."
        if recent.ran_out_of_time:
            return replace(found, notes=[f"Time ran out before the end of the replica's logs. {more}", *found.notes])
        if not recent.is_whole:
            return replace(found, notes=[f"Only the most recent part of its logs was read. {more}", *found.notes])
        return found

    def with_live(self, seen: Observation, present: Now) -> "_Question":
        """A log does not name its channels, so with several, no step stops or starts one."""
        every = seen.samples[-1].channels
        is_current = len(every) == 1 and present.reason not in BLOCKING
        settings = replace(channels.settings_of(seen, present.channel), is_current=is_current)
        live = LiveReplica(
            workers=present.workers,
            running=settings.channels[present.channel],
            lag_seconds=None,
            transactions_per_second=None,
            source_transactions_per_second=0,
            backlog_transactions=0,
            catch_up_seconds={},
            settings=settings,
            channel=present.channel,
        )
        return replace(self, live=live, channels=every)

    def _with_sources(self, logs: ReplicaLogs) -> Lag:
        if not self.source_log:
            return self._answer(logs)
        is_live = any(map(is_server, files.as_list(self.source_log)))
        wanted = Wanted(start_time=first_original_time(logs) if is_live else None)
        with catalogue(self.source_log, self.scan.reading, wanted=wanted, spool_pipes=True) as theirs:
            found = self._answer(replace(logs, sources=theirs.streams))
        return replace(found, warnings=theirs.warnings + found.warnings)

    def _answer(self, logs: ReplicaLogs) -> Lag:
        read = surveyed(logs, Setup(self.max_lag, self.replica, logs.stream.logs[-1].server_version, self.workers))
        found = incidents.lag_of(read.survey, read.schema, self.live, self.channels)
        return replace(
            found,
            stream=logs.stream.name,
            own_transactions=read.own,
            untimed_transactions=read.untimed,
            notes=[*notes_on_the_rest(logs.stream, read, bool(found.transactions)), *found.notes],
            warnings=read.warnings,
        )
