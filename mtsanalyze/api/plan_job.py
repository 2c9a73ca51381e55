"""The steps of a batch job's plan: find the pilot, learn the costs, choose the pace, and simulate it."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

from mtsanalyze.advice import batch_job
from mtsanalyze.api.run import OneStream, Request
from mtsanalyze.model.job import batches
from mtsanalyze.model.job.batches import BatchProfile, Seen
from mtsanalyze.model.job.pace import Search, seconds_with_quiet_hours
from mtsanalyze.mysql.server_versions import default_history_size, mysql_version
from mtsanalyze.records.job_plan import QUIET_HOURS, BatchJob, JobPlan, QuietHours
from mtsanalyze.records.summary import Calibration, iso_time, microseconds_of, rounded
from mtsanalyze.records.writers import DELETE
from mtsanalyze.scan import job as logged
from mtsanalyze.scan import learning, replay
from mtsanalyze.scan.job import LoggedLoad
from mtsanalyze.support.amounts import duration
from mtsanalyze.support.errors import MtsError

_LONGEST_JOB = 100 * 365 * 86400


class JobPlanner:
    """It plans jobs on one table. A `copy` of the table is made by inserts, while its own writes are made twice."""

    def __init__(
        self, request: Request, stream: OneStream, job: BatchJob, workers: int | None, copy: bool = False
    ) -> None:
        self._request = request
        self._stream = stream
        self._warnings = list(stream.warnings)
        self._notes: list[str] = []
        job = replace(job, table=logged.full_name(stream.rows, job.table))
        seen = logged.writes_to(stream.rows, job.table, job.operation)
        self._table = job.table
        self._pilot = None if copy else batches.pilot_among(seen)
        left_out = self._pilot.original_time.tolist() if self._pilot else []
        calibration = self._calibration(left_out)
        workers = workers or (calibration.replica_log.workers if calibration.replica_log else None)
        if not workers:
            raise MtsError("a plan is for one worker count. Add --workers N.")
        self._batches = self._batches_of(job, seen, calibration, copy)
        history = stream.settings.source.history_size or default_history_size(mysql_version(stream.server_version))
        doubled = job.table if copy else None
        self._logs = LoggedLoad(stream.rows, request.replica, calibration.costs, workers, history, left_out, doubled)
        self._load = self._logs.busiest()

    def _calibration(self, left_out: list[int]) -> Calibration:
        """A pilot is left out, or the usual writes to its table would seem as expensive as its own."""
        request = self._request
        if not request.replica.log:
            assert self._stream.calibration
            return self._stream.calibration
        request.progress("Calibrating")
        calibration, warnings = learning.learned(self._stream.rows, request.replica, request.input, left_out)
        self._warnings += [*warnings, *replay.doubts(calibration)]
        return calibration

    def _batches_of(self, job: BatchJob, seen: Seen, calibration: Calibration, copy: bool) -> BatchProfile:
        request, pilot, costs = self._request, self._pilot, calibration.costs
        if pilot and request.replica.log:
            work = learning.work_of(self._stream.rows, request.replica, request.input, pilot.original_time, costs.fsync)
            if measured := batches.from_pilot(pilot, work, job.operation, costs):
                if batches.spared_share(pilot, job.operation) > 2 * batches.USUALLY_SPARED:
                    self._notes.append("A pilot with larger batches would narrow the range, and allow a faster pace.")
                return measured
        if pilot:
            self._notes.append("The source's logs hold a pilot. To use it, give --replica-log the logs of that time.")
        return batches.from_costs(job, pilot or seen, costs, reads_pages=not copy)

    def plan(self, job: BatchJob) -> JobPlan:
        self._request.progress("Planning")
        load, cost, max_lag = self._load, self._batches, self._request.max_lag
        pilot = batches.described(self._pilot) if self._pilot else None
        search = Search(load, cost, job.rows, max_lag, (pilot and pilot.source_rows_per_second_high) or math.inf)
        chosen = search.chosen(job.batch and min(job.batch, job.rows), job.rate)
        if chosen is None:
            raise self._no_pace(search, job)
        batch, rate = chosen
        seconds = job.rows / rate
        if seconds > _LONGEST_JOB:
            raise MtsError(f"at {rate:g} rows a second, the job would take over 100 years. Check --rows and --rate.")
        start = microseconds_of(job.start) / 1e6 if job.start else time.time()
        lags = [load.peak_lag(each, job.rows, batch, rate) for each in (cost, cost.at_best(), cost.at_worst())]
        plan = JobPlan(
            table=self._table,
            operation=job.operation,
            rows=job.rows,
            batch=batch,
            rows_per_second=rate,
            seconds=rounded(seconds),
            start_time=_iso(start),
            finish_time=_iso(start + seconds),
            peak_lag_seconds=rounded(lags[0], 4),
            peak_lag_low=rounded(min(lags), 4),
            peak_lag_high=rounded(max(lags), 4),
            max_lag_seconds=max_lag,
            basis=cost.basis,
            seconds_per_row=rounded(cost.seconds, 4),
            overlap=cost.overlap,
            binlog_bytes=round(cost.size * job.rows + batches.EMPTY_BYTES * job.rows / batch) if cost.size else None,
            pilot=pilot,
            quiet_hours=None if job.rate else self._quiet_hours(search, batch, rate, start),
            archiver_limit=search.largest_each_second(job.rate) if job.operation == DELETE else None,
            workers=self._logs.workers,
            applier=load.simulation.applier,
            settings=self._stream.settings,
            steps=[],
            notes=[*self._notes, *self._on_the_load(seconds, search.source_rate / rate)],
            warnings=list(dict.fromkeys(self._warnings)),
        )
        return batch_job.with_advice(plan)

    def _quiet_hours(self, search: Search, batch: int, rate: float, start: float) -> QuietHours | None:
        hour = self._logs.first_quiet_hour()
        if hour is None:
            return None
        quiet_rate = replace(search, load=self._logs.busiest(hour)).fastest(batch, above=rate) or rate
        seconds = seconds_with_quiet_hours(search.rows, rate, quiet_rate, start - 3600 * hour)
        return QuietHours(hour, QUIET_HOURS, quiet_rate, _iso(start + seconds))

    def _on_the_load(self, seconds: float, source_headroom: float) -> Iterator[str]:
        load = self._load
        if 1 <= source_headroom < 1.03:
            yield "The source sets this pace, and not the replica: by the pilot, one connection can go no faster."
        if len(load.writes.work) < self._logs.transactions:
            yield f"The job is taken to meet the logs' busiest {duration(load.seconds)} for as long as it runs."
        elif load.seconds < seconds and self._logs.first_quiet_hour() is None:
            yield f"The logs cover {duration(load.seconds)}, and the load is taken to stay so. A whole day's is safer."
        if load.is_one_queue:
            yield "Under this applier, each batch is taken to hold up all other work, so the real lag may be less."

    def _no_pace(self, search: Search, job: BatchJob) -> MtsError:
        limit = f"no pace keeps the lag under {duration(search.max_lag)}"
        lag, moment = self._load.own_peak()
        if lag > search.max_lag:
            return MtsError(
                f"{limit}: the load alone reaches {duration(lag)} at {_iso(moment)[:19]}Z. Raise --max-lag, or leave "
                "that time out with --start-datetime or --stop-datetime and do not run the job then."
            )
        if job.batch:
            takes = duration(min(job.batch, job.rows) * search.batches.high)
            return MtsError(f"{limit}: one batch can take the replica {takes}. Lower --batch, or leave it out.")
        return MtsError(f"{limit}: the load leaves the replica no room. Raise --max-lag, or see `mtsanalyze analyze`.")


def _iso(seconds: float) -> str:
    return iso_time(round(seconds) * 1_000_000)
