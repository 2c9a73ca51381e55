"""`--replica`: a live replica's state, settings, backlog and pace, for `analyze` and `forecast`."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mtsanalyze.advice.lag import BLOCKING
from mtsanalyze.api.run import Request
from mtsanalyze.api.transactions import transactions
from mtsanalyze.diagnosis import now
from mtsanalyze.logs.find.catalogue import catalogue, listing
from mtsanalyze.logs.live import channels, sampling
from mtsanalyze.logs.live.account import account_of, is_server
from mtsanalyze.logs.live.connection import Connection
from mtsanalyze.logs.read.log_file import split_name
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.model.replica.forecast import catch_up_seconds
from mtsanalyze.records.appliers import PARALLEL_MODES
from mtsanalyze.records.lag import APPLIER_STOPPED, RECEIVER
from mtsanalyze.records.samples import Channel, Observation, Place
from mtsanalyze.records.settings import DATABASE, Input, Measurement, Range, Replica
from mtsanalyze.records.summary import LiveReplica, Summary, rounded
from mtsanalyze.saved import documents, parts
from mtsanalyze.scan.replay import SavedStream
from mtsanalyze.support import arrays
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.progress import Progress


@dataclass(frozen=True)
class ForForecast:
    replica: Replica  # with its own settings and, unless its speed was given, its pace
    workers: int
    backlog: float | None  # its lag, if it has any
    warnings: list[str]


def with_live_replica(request: Request, url: str, progress: Progress) -> Request:
    if request.range.start_position is not None or request.range.replica_status is not None:
        raise MtsError("--replica says where to begin. Drop --start-position and --replica-status.")
    seen = _look_at(request, url, progress)
    if seen.has_position:
        backlog = replace(request.range, start_position=_spelled(seen.first.applied))
    elif seen.first.executed_gtids:
        applied = ",".join(filter(None, (request.range.exclude_gtids, seen.first.executed_gtids)))
        backlog = replace(request.range, exclude_gtids=applied)
    else:
        raise MtsError(f"the replica has applied nothing yet. {seen.now.title} Analyze the logs without --replica.")
    pace = _Pace(seen)
    return replace(request, range=backlog, replica=seen.replica, measure=pace.measure, finish=pace.finish)


def for_forecast(request: Request, url: str, progress: Progress) -> ForForecast:
    seen = _look_at(request, url, progress)
    if seen.settings.applier_version != 1:
        raise MtsError("this channel uses the Change Stream Applier, which is not modelled. Drop --replica.")
    replica = seen.replica
    warnings = [f"{seen.now.title} The forecast holds only once that is dealt with."] if seen.is_blocked else []
    if not replica.has_costs:
        applied = seen.now.transactions
        if seen.has_own_pace and applied is None:
            between = Range(start_position=_spelled(seen.first.applied), stop_position=_spelled(seen.last.applied))
            applied = sum(map(len, transactions(request.paths, range=between, input=request.input)))
        if not (seen.has_own_pace and applied):
            raise MtsError(
                f"the replica was not seen working off a backlog, so its speed is not known. {seen.now.title} "
                "Give --replica-log, --measured or --calibration too."
            )
        replica = seen.with_pace(applied)
        warnings.append(f"the replica's speed is that of {seen.seconds:.0f} s of its work, so this forecast is rough.")
    return ForForecast(replica, seen.now.workers, seen.now.lag_seconds or None, warnings)


def _look_at(request: Request, url: str, progress: Progress) -> "Seen":
    """Watch the channel that follows the server whose logs were given."""
    if not is_server(url):
        raise MtsError("--replica takes a replica's address. Give it as mysql://user@host:port.")
    if request.source.cluster:
        raise MtsError(
            f"--replica looks at an asynchronous replica, and --as-if {request.source.cluster} models a member. "
            "Give one of them."
        )
    progress("Looking at the replica")
    observation = sampling.observe(url, request.input)
    return Seen(observation, _channel_of(observation, request), request)


class Seen:
    """This is one channel of a replica that was just watched."""

    def __init__(self, observation: Observation, name: str, request: Request) -> None:
        history = observation.history(name)
        self.first = history[0]
        self.last = history[-1]
        self.seconds = observation.seconds
        self.now = now.of_channel(observation, name, request.max_lag, request.replica.platform)
        self.settings = replace(channels.settings_of(observation, name), is_current=True)
        self.replica = self._own_settings(request.replica)

    @property
    def has_position(self) -> bool:
        """GTID_ONLY keeps none across a restart, and the Change Stream Applier may leave an old one."""
        return self.first.has_position and self.settings.applier_version == 1

    @property
    def is_behind(self) -> bool:
        return self.last.applied != self.last.received and self.last.applying

    @property
    def is_blocked(self) -> bool:
        """An applier that was merely stopped can be given workers, as can one that still has relay logs to apply."""
        if self.now.reason == APPLIER_STOPPED:
            return self.now.error_number is not None
        if self.now.reason == RECEIVER and self.last.receiver != "Yes":
            return not self.is_behind
        return self.now.reason in BLOCKING

    @property
    def has_own_pace(self) -> bool:
        """One that has caught up applies at the source's pace, which says nothing of its own."""
        lags = (self.last.seconds_behind or 0) > self.last.delay or self.now.reason is not None
        return self.has_position and self.is_behind and lags and not self.is_blocked

    @property
    def state(self) -> LiveReplica:
        """It lacks the rates and the backlog, which only the source's logs can tell."""
        return LiveReplica(
            workers=self.now.workers,
            running=self.last.applying,
            lag_seconds=self.last.seconds_behind,
            transactions_per_second=None,
            source_transactions_per_second=0,
            backlog_transactions=0,
            catch_up_seconds={},
            settings=self.settings,
            channel=self.last.name,
            reason=self.now.reason,
            title=self.now.title,
            blocked=self.is_blocked,
            delay=self.last.delay,
        )

    def with_pace(self, applied: int) -> Replica:
        pace = Measurement(self.now.workers, rate=rounded(applied / self.seconds), sampled=True)
        return replace(self.replica, measured=[pace])

    def _own_settings(self, given: Replica) -> Replica:
        """Takes the replica's own settings, except where the user has asked for others."""
        own: dict[str, Any] = {
            "scheduler": self.settings.scheduler,
            "checkpoint_group": self.settings.checkpoint_group,
            "pending_jobs_size_max": self.settings.pending_jobs_size_max,
            "parallel_max_queued": self.settings.parallel_max_queued,
            "filters": self.last.filters,
        }
        default = Replica()
        taken = {name: value for name, value in own.items() if getattr(given, name) == getattr(default, name)}
        if given.preserve_commit_order is None and taken.get("scheduler", given.scheduler) != DATABASE:
            taken["preserve_commit_order"] = self.settings.preserve_commit_order
        if self.settings.parallel_mode in PARALLEL_MODES:
            taken["usual_parallel_mode"] = self.settings.parallel_mode
        return replace(given, workers=(*given.workers, self.now.workers), **taken)


def _channel_of(observation: Observation, request: Request) -> str:
    every = observation.samples[-1].channels
    if len(every) == 1:
        return every[0].name
    writers = {writer for path in request.paths for writer in _writers(path, request.input, request.range.stream)}
    following = [channel for channel in every if channel.source_server_id in writers]
    if len(following) != 1:
        raise MtsError(
            f"the replica follows {_sources(every)}, and these logs are not those of exactly one of them. "
            "Give the logs of one source, as files or as mysql://."
        )
    return following[0].name


def _sources(every: Sequence[Channel]) -> str:
    return listing([f"server_id {channel.source_server_id} on '{channel.name}'" for channel in every])


def _writers(path: str, input: Input, stream: str | None) -> list[int | None]:
    """Gives the server_id of each stream. A pipe cannot be read twice, and gives none."""
    if is_server(path):
        with contextlib.closing(Connection(account_of(path, input.login))) as connection:
            return [int(connection.variables("server_id")["server_id"])]
    if path == "-" or Path(path).is_fifo():
        return []
    if documents.is_saved_analysis(path):
        return [each.server_id for each in documents.load_summary(path).streams if stream in (None, each.name)]
    with catalogue(path, Reading.of(input), stream) as found:
        return [each.logs[0].server_id for each in found.streams]


def _spelled(place: Place) -> str:
    return f"{place[0]}:{place[1]}"


class _Pace:
    """Counts what was applied and written during the sample, which only the scanned logs can tell."""

    def __init__(self, seen: Seen) -> None:
        self._seen = seen
        self._applied = 0
        self._written = 0

    def measure(self, streams: list[SavedStream]) -> Replica:
        seen = self._seen
        if not seen.has_position:
            self._applied = seen.now.transactions or 0
            return seen.replica
        self._applied = _count_before(streams[0], seen.last.applied)
        self._written = _count_before(streams[0], seen.last.received) - _count_before(streams[0], seen.first.received)
        if seen.replica.has_costs or not (seen.has_own_pace and self._applied):
            return seen.replica
        return seen.with_pace(self._applied)

    def finish(self, summary: Summary) -> Summary:
        seen = self._seen
        status = seen.last
        written_by = summary.streams[0].server_id
        if status.source_server_id not in (0, written_by):
            raise MtsError(
                f"the replica follows server_id {status.source_server_id}, but server_id {written_by} wrote these "
                "logs. Give the logs of its own source."
            )
        backlog = summary.transactions - self._applied
        write_rate = self._written / seen.seconds if status.applying else 0
        found = replace(
            seen.state,
            transactions_per_second=rounded(self._applied / seen.seconds, 4) if status.applying else None,
            source_transactions_per_second=rounded(write_rate, 4),
            backlog_transactions=backlog,
        )
        if found.is_modelled and not found.blocked:
            found = replace(found, catch_up_seconds=_catch_up_times(summary, backlog, write_rate))
        return replace(summary, replica=found)


def _catch_up_times(summary: Summary, backlog: int, write_rate: float) -> dict[int, float | None]:
    """Gives the time for each number of workers, or nothing without a calibration."""
    first = summary.curve[0]
    if not first.seconds:
        return {}
    with_one_worker = first.seconds * first.speedup / max(1, summary.transactions)
    times = {}
    for workers in sorted({summary.recommended_workers, *(point.workers for point in summary.curve)}):
        per_transaction = with_one_worker / summary.speedup_by_workers[workers]
        times[workers] = catch_up_seconds(backlog * per_transaction, write_rate * per_transaction)
    return times


def _count_before(stream: SavedStream, position: Place) -> int:
    wanted = split_name(position[0])[1] or 0
    count = 0
    for part in stream.parts:
        for batch in parts.read_part(part, ("file", "start_pos")):
            codes, names = arrays.codes_of(batch["file"])
            numbers = np.array([split_name(name)[1] or 0 for name in names])[codes]
            earlier_in_file = (numbers == wanted) & (arrays.ints_of(batch["start_pos"]) < position[1])
            count += int(((numbers < wanted) | earlier_in_file).sum())
    return count
