"""`check` puts `analyze` and `lag` together, for each of the given replicas."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import filelock

from mtsanalyze.advice import platforms, risk
from mtsanalyze.advice.lag import see_more
from mtsanalyze.api.lag import lag
from mtsanalyze.api.live_replica import Seen
from mtsanalyze.api.run import Request, Run
from mtsanalyze.logs.live import topology
from mtsanalyze.logs.live.account import account_of, is_server
from mtsanalyze.logs.live.recent import Fetched, Fetcher
from mtsanalyze.logs.live.topology import Server
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.records.check import Check, ReplicaCheck
from mtsanalyze.records.lag import Lag
from mtsanalyze.records.samples import Channel
from mtsanalyze.records.settings import (
    DEFAULT_MAX_LAG,
    PLATFORMS,
    Cluster,
    Input,
    Login,
    Range,
    Replica,
    check_choice,
    check_positive,
)
from mtsanalyze.records.summary import RISKS, Summary
from mtsanalyze.report import checkup
from mtsanalyze.saved import TRANSACTIONS, documents
from mtsanalyze.saved.days import Days, Kept
from mtsanalyze.scan import daily, replay
from mtsanalyze.scan.replay import Forecaster, SavedStream
from mtsanalyze.support import files
from mtsanalyze.support.errors import MtsError, reason
from mtsanalyze.support.files import PathLike
from mtsanalyze.support.progress import Progress, silent

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_GENTLE_RATE = 20 << 20  # bytes a second
_BACKLOG_SECONDS = 1


def check(
    urls: str | Sequence[str],
    *,
    out: PathLike | None = None,
    html: PathLike | None = None,
    hours: float = 24,
    max_bytes: float = 2 << 30,
    max_lag: float = DEFAULT_MAX_LAG,
    accept: Sequence[str] = (),
    platform: str | None = None,
    input: Input = Input(),
    cluster: Cluster = Cluster(),
    spark: "SparkSession | None" = None,
    progress: Progress = silent,
) -> Check:
    """Say for each replica among these servers whether it is at risk. No other server is contacted."""
    for option, value in ("--hours", hours), ("--max-bytes", max_bytes), ("--max-lag", max_lag):
        check_positive(option, value)
    check_choice("--platform", platform, PLATFORMS)
    if html:
        files.check_writable(html)
    input = replace(input, max_read_rate=input.max_read_rate or _GENTLE_RATE)
    reading = Reading.of(input)
    since = Range(start_datetime=datetime.fromtimestamp(max(0, time.time() - hours * 3600), UTC))
    request = Request([], None, since, input, max_lag=max_lag)
    request = replace(request, accept=accept, cluster=cluster, spark=spark, progress=progress)
    given = _addresses(files.as_list(urls), input.login)
    with tempfile.TemporaryDirectory(prefix="mtsanalyze-", dir=reading.temp_dir) as scratch, _held(out or scratch):
        folder = Path(out or scratch).resolve()
        days = Days.load(folder / "days.json") if out else None
        progress("Watching the servers")
        found = _Checking(_servers(given, input, platform), request, folder / "logs", max_bytes, days).all()
        if days:
            days.save(folder / "days.json")
    if html:
        from mtsanalyze.report.html.check import check_page

        files.write_whole(html, check_page(found))
    return found


def _addresses(urls: list[str], login: Login) -> list[str]:
    if not urls or not all(map(is_server, urls)):
        raise MtsError("check takes servers, as mysql://user@host:port. For files, use `analyze` and `lag`.")
    return list({account_of(url, login).label: url for url in urls}.values())


@contextlib.contextmanager
def _held(folder: PathLike) -> Iterator[None]:
    """Two runs must not share a folder."""
    if "://" in str(folder):
        raise MtsError("check keeps its days on a disk. Give --out a local folder.")
    try:
        Path(folder, "logs").mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = filelock.FileLock(Path(folder, "logs", "lock")).acquire(timeout=0)
    except filelock.Timeout:
        raise MtsError(f"another check is using {folder}. Wait for it, or give another --out.") from None
    except OSError as problem:
        raise MtsError(f"cannot write {folder}: {reason(problem)}. Give another --out.") from None
    with lock:
        yield


def _servers(urls: list[str], input: Input, platform: str | None) -> list[Server]:
    with ThreadPoolExecutor(len(urls)) as pool:
        servers = list(pool.map(lambda url: topology.look_at(url, input, platform), urls))
    if not any(server.variables for server in servers):
        raise MtsError(servers[0].problem)
    return list({server.identity: server for server in servers}.values())


@dataclass
class _Checking:
    servers: list[Server]
    request: Request  # what all the analyses have in common
    logs_folder: Path
    max_bytes: float
    days: Days | None
    warnings: list[str] = field(default_factory=list)
    _fetched: dict[str, tuple[Fetched | None, list[str]]] = field(default_factory=dict)

    def all(self) -> Check:
        replicas = [self._of_channel(server, channel) for server in self.servers for channel in server.channels]
        sources = {each.source for each in replicas}
        notes = []
        for server in self.servers:
            if server.problem and server.name not in sources:  # it may well be a replica
                replicas.append(checkup.unseen(server.name, server.problem))
            elif server.problem and server.variables:
                notes.append(f"Whether {server.name} is a replica too is not known: {server.problem}")
        return Check(
            risk=risk.worst([each.risk for each in replicas]),
            max_lag_seconds=self.request.max_lag,
            replicas=sorted(replicas, key=lambda each: (RISKS.index(each.risk), each.headroom or 0, each.name)),
            others=list(topology.others(self.servers)),
            notes=notes,
            warnings=list(dict.fromkeys(self.warnings)),
        )

    def _of_channel(self, server: Server, channel: Channel) -> ReplicaCheck:
        assert server.observation
        request = replace(self.request, replica=Replica(platform=server.platform))
        seen = Seen(server.observation, channel.name, request)
        source = topology.source_of(channel, self.servers)
        theirs, notes = self._logs(source) if source else (None, [checkup.source_not_given(channel.source_address)])
        own, own_notes = self._logs(server)
        found = ReplicaCheck(
            name=f"{server.name} '{channel.name}'" if len(server.channels) > 1 else server.name,
            source=source.name if source else channel.source_address,
            notes=[*notes, *own_notes, *(step.text for step in see_more(seen.now.unseen))],
        )
        request = replace(request, replica=seen.replica, finish=lambda summary: replace(summary, replica=seen.state))
        history = self._lag(own, theirs, request, found.notes) if own else None
        if history and not history.transactions:
            found.notes.append(checkup.no_commit_times(seen.settings))
        with tempfile.TemporaryDirectory(prefix="mtsanalyze-", dir=request.input.temp_dir) as scratch:
            summary = None
            if theirs:
                request = replace(request, paths=[theirs], out=os.path.join(scratch, "analysis"))
                if own and history and history.transactions:
                    summary = self._calibrated(request, own, history, seen.now.workers, found.notes)
                summary = summary or self._analysis(request, found.notes, "Its source's logs could not be analyzed")
            if summary:
                doubts = list(replay.doubts(summary.calibration)) if summary.calibration else []
                found = replace(found, caveats=summary.notes + doubts)
                self.warnings += [warning for warning in summary.warnings if warning not in doubts]
            found = checkup.answered(found, seen.state, seen.now, summary, history, request.max_lag)
            if source and source.channels:
                found = checkup.in_a_chain(found)
            return self._with_days(found, summary, request)

    def _logs(self, server: Server) -> tuple[Fetched | None, list[str]]:
        """Fetch them only once, and say what is missing of them."""
        if server.name not in self._fetched:
            self._fetched[server.name] = self._fetch(server)
        return self._fetched[server.name]

    def _fetch(self, server: Server) -> tuple[Fetched | None, list[str]]:
        if not server.variables:
            return None, [f"The logs of {server.name} were not read: {server.problem}"]
        if server.variables.get("log_bin") == "OFF":
            return None, [platforms.no_logs(server.name, server.platform)]
        assert self.request.range.start_datetime
        since = self.request.range.start_datetime.timestamp()
        self.request.progress(f"Fetching the logs of {server.name}")
        fetcher = Fetcher(server.account, Reading.of(self.request.input), self.logs_folder / quote(server.name, ""))
        try:
            fetched = fetcher.since(since, self.max_bytes)
        except MtsError as problem:
            return None, [f"The logs of {server.name} were not read: {problem}"]
        first = fetched.logs[0]
        notes = []
        if fetched.is_limited:
            notes.append(checkup.limited(server.name, first.created))
        elif first.created > since and first.number != 1:
            notes.append(platforms.too_few_logs(server.name, server.platform, first.created))
        if not fetched.schema:
            notes.append(f"No table of {server.name} was seen. With SELECT on its tables, more causes are certain.")
        return fetched, notes

    def _lag(self, own: Fetched, theirs: Fetched | None, request: Request, notes: list[str]) -> Lag | None:
        try:
            found = lag(
                own,
                source_log=theirs,
                max_lag=request.max_lag,
                range=request.range,
                input=request.input,
                replica=request.replica,
                progress=request.progress,
            )
        except MtsError as problem:
            notes.append(f"Its earlier lag is not known: {problem}")
            return None
        self.warnings += found.warnings
        return found

    def _calibrated(self, request: Request, own: Fetched, had: Lag, workers: int, notes: list[str]) -> Summary | None:
        """A backlog shows the workers that the replica had then, which may since have been raised."""
        had_backlog = (had.peak_lag_seconds or 0) > _BACKLOG_SECONDS
        ran = had.workers if had.workers and had_backlog else max(workers, had.workers or 1)
        request = replace(request, replica=replace(request.replica, log=[own], log_workers=ran))
        summary = self._analysis(request, notes, "Its speed could not be learned")
        if summary and ran <= workers and (refuted := checkup.refuted(summary, had)):
            notes.append(refuted)
            return None
        return summary

    def _analysis(self, request: Request, notes: list[str], lost: str) -> Summary | None:
        try:
            with Run(request) as run:
                return run.analysis().summary
        except MtsError as problem:
            notes.append(f"{lost}: {problem}")
            return None

    def _with_days(self, found: ReplicaCheck, summary: Summary | None, request: Request) -> ReplicaCheck:
        if self.days is None:
            return found
        writers = []
        if summary and request.out:
            parts = [os.path.join(request.out, TRANSACTIONS, part) for part in documents.load_state(request.out).parts]
            stream = SavedStream(found.name, tuple(parts), summary.transactions)
            writers = daily.writers(stream)
            if summary.calibration:
                forecaster = Forecaster(request.replica, summary.calibration.costs, request.max_lag)
                found = replace(found, hours=list(daily.hours(stream, forecaster, found)))
        return self.days.replicas.setdefault(found.name, Kept()).add(found, writers, time.time())
