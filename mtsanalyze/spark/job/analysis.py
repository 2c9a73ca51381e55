"""The steps of `analyze`: plan, calibrate, scan and model, summarize, forecast, advise, save."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mtsanalyze.advice import steps
from mtsanalyze.logs.find.catalogue import catalogue, listing
from mtsanalyze.logs.find.known import KnownLogs
from mtsanalyze.logs.read import host
from mtsanalyze.logs.read.series import OnRead
from mtsanalyze.model.totals import caveats
from mtsanalyze.model.totals.measure import Model
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.records.appliers import SPECULATIVE_MODES
from mtsanalyze.records.settings import DEFAULT_MAX_LAG, Input, Range, Replica, Source
from mtsanalyze.records.summary import Calibration, Costs, Settings, Summary
from mtsanalyze.saved import STATE, TALLIES, TRANSACTIONS, documents
from mtsanalyze.saved.destination import Destination
from mtsanalyze.saved.state import State, digest, load_state
from mtsanalyze.scan import learning, ranges, replay
from mtsanalyze.scan.ranges import Bounds
from mtsanalyze.scan.replay import Forecaster, SavedStream
from mtsanalyze.scan.rows import Inherited, Scan
from mtsanalyze.spark.job import history, keys
from mtsanalyze.spark.job.forecasts import with_forecasts
from mtsanalyze.spark.job.history import History
from mtsanalyze.spark.job.job import Job
from mtsanalyze.spark.job.plan import StreamPlan, plan_logs
from mtsanalyze.spark.job.runner import Runner
from mtsanalyze.spark.job.schedule import Schedule
from mtsanalyze.spark.job.summarize import summarize
from mtsanalyze.spark.job.task import Work
from mtsanalyze.spark.session import Spark
from mtsanalyze.support import object_store
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.progress import Progress, silent


@dataclass(frozen=True)
class Request:
    paths: list[str]
    out: str | None = None
    range: Range = Range()
    input: Input = Input()
    replica: Replica = Replica()
    source: Source = Source()
    keep_history: bool | None = None  # None leaves it as the saved analysis has it
    variants: Mapping[str, Source] = field(default_factory=dict)  # also asks for whole curves of every fix
    max_lag: float = DEFAULT_MAX_LAG
    cores: int | None = None
    # Given the saved streams before they are modelled, it may add measurements.
    measure: Callable[[list[SavedStream]], Replica] | None = None
    finish: Callable[[Summary], Summary] = lambda summary: summary

    @property
    def calibrates(self) -> bool:
        return bool(self.replica.was_timed or self.measure)

    @property
    def can_be_read_again(self) -> bool:
        return not any(path == "-" or Path(path).is_fifo() for path in self.paths)


@dataclass(frozen=True)
class Outcome:
    summary: Summary
    state: State
    logs_read: int
    history_let_go: int


@dataclass(frozen=True)
class _Planned:
    """What is to be modelled, whether that is logs or a saved analysis."""

    plans: list[StreamPlan]
    state: State  # the new one, still without its streams
    scan: Scan
    settings: Settings  # those of the replica aside
    calibration: Calibration | None = None
    warnings: list[str] = field(default_factory=list)
    history_let_go: int = 0
    saved: Summary | None = None


def run(request: Request, spark: Spark, progress: Progress = silent) -> Outcome:
    if request.keep_history and not request.out:
        raise MtsError("--keep-history needs a saved analysis to keep it in. Add --out DIR.")
    with host.pinned(request.cores), contextlib.ExitStack() as resources:
        return _Run(request, spark, progress, resources).outcome()


def is_saved(paths: Sequence[str]) -> bool:
    saved = [path for path in paths if documents.is_saved_analysis(path)]
    if saved and len(paths) > 1:
        raise MtsError(f"{saved[0]} is a saved analysis, which cannot be mixed with other paths. Give it alone.")
    if saved and not documents.exists(os.path.join(saved[0], STATE)):
        raise MtsError(
            f"{saved[0]} is only a summary, without the transactions. Give the whole saved analysis, or the logs."
        )
    return bool(saved)


def calibrated_as_logged(request: Request, spark: Spark, progress: Progress) -> Calibration | None:
    """A real replica applied the timestamps in the log, not those that --as-if computes. This reads the logs."""
    if request.measure or not request.can_be_read_again:
        raise _not_as_logged()
    source = Source(request.source.cluster)
    as_logged = Request(request.paths, range=request.range, input=request.input, replica=request.replica, source=source)
    return run(as_logged, spark, progress).summary.calibration


def saved_calibration(saved: Summary, request: Request) -> tuple[Calibration | None, list[str]]:
    """That of a saved analysis, with its warnings, unless the request brings its own. Refuses what needs the logs."""
    replica = request.replica
    for source in request.source, *request.variants.values():
        documents.check_needs_no_logs(saved, request.paths[0], bool(request.input.schema), source)
    if replica.was_timed and saved.settings.source.is_hypothetical:
        raise _not_as_logged()
    if replica.has_costs or not saved.calibration:
        return None, []
    return saved.calibration, saved.settings.not_repeated(replica)


def check_has_flags(saved_model_version: int, replica: Replica) -> None:
    if saved_model_version == 1 and replica.parallel_mode in SPECULATIVE_MODES:
        raise MtsError(
            f"this analysis was saved without the flags that {replica.parallel_mode} mode goes by. "
            "Analyze the logs again, into a new folder."
        )


def _not_as_logged() -> MtsError:
    return MtsError(
        "a measurement is of the logs as they were written, not of --as-if or --alter. "
        "Run without those and with --save-calibration, then give that --calibration."
    )


class _Run:
    def __init__(self, request: Request, spark: Spark, progress: Progress, resources: contextlib.ExitStack) -> None:
        self._request = request
        self._spark = spark
        self._progress = progress
        self._resources = resources
        self._bounds = Bounds(request.range)
        self._scan = Scan.of(request.input, request.source, request.variants)
        self._runner = Runner(spark, progress, self._scan.reading.temp_dir)
        self._destination = Destination(request.out) if request.out else None

    def outcome(self) -> Outcome:
        request = self._request
        replica = request.replica
        calibration = documents.load_calibration(replica.calibration) if replica.calibration else None
        from_saved = is_saved(request.paths)
        # Rows that are stored for a calibration lack the variants' timestamps, so those take a second read too.
        reads_twice = request.source.is_hypothetical or (request.variants and request.can_be_read_again)
        if reads_twice and request.calibrates and not from_saved:
            calibration = calibrated_as_logged(request, self._spark, self._progress)
            replica = replica.without_costs()
        planned = self._plan_saved() if from_saved else self._plan_logs()
        calibration = calibration or planned.calibration
        versions = [series.record.server_version for plan in planned.plans for series in plan.series]
        replica.check_fits(versions, planned.scan.source)
        calibrates = bool(replica.was_timed or request.measure)
        check_has_flags(planned.state.model_version, replica)
        replica = replace(replica, model_version=min(replica.model_version, planned.state.model_version))

        if planned.scan.reading.keys:
            self._spark.check_may_carry_keys()
        state = planned.state
        plans = planned.plans
        job = Job(self._runner, state.scan_key, Inherited(Schema(state.schema or ())))
        work = Work(
            planned.scan,
            model=None,
            parts_folder=self._folder(TRANSACTIONS, is_needed=calibrates or calibration is not None),
            tallies_folder=self._folder(TALLIES, is_needed=planned.scan.reading.follows_ddl and self._spark.is_local),
        )
        if calibrates:
            _check_one_stream(plans)
            plans = [schedule.as_stored() for schedule in job.run(plans, work)]
            self._progress("Calibrating")
            if request.measure:
                replica = request.measure([plan.as_saved() for plan in plans])
            if replica.measured:
                calibration = replay.calibrate(plans[0].as_saved(), replica)
            if replica.log:
                calibration, warnings = learning.learned(plans[0].as_saved(), replica, request.input)
                planned = replace(planned, warnings=planned.warnings + warnings)

        model = Model(
            replica.without_costs(),
            costs=calibration.costs if calibration else Costs().as_of(replica.model_version),
            calibrated=calibration is not None,
            is_rough=calibration is not None and calibration.is_rough,
            whole_curves=bool(request.variants),
        )
        schedules = job.run(plans, replace(work, model=model))
        state.streams = [schedule.record() for schedule in schedules]
        summary = self._summary(planned, schedules, model, calibration)
        if self._destination:
            self._destination.commit(summary, state, folders={TALLIES: state.tallies})
        return Outcome(summary, state, job.logs_read, planned.history_let_go)

    def _summary(
        self, planned: _Planned, schedules: Sequence[Schedule], model: Model, calibration: Calibration | None
    ) -> Summary:
        totals = (schedule.total() for schedule in schedules)
        summary = summarize(planned.state, totals, model, planned.settings.for_replica(model.replica), calibration)
        if calibration:
            self._progress("Forecasting")
            streams = [schedule.as_stored().as_saved() for schedule in schedules]
            forecaster = Forecaster(model.replica, model.costs, self._request.max_lag)
            summary = with_forecasts(summary, streams, forecaster, self._runner)
        summary = self._request.finish(replace(summary, warnings=planned.warnings + summary.warnings))
        summary = replace(summary, notes=summary.notes + caveats.on_change_stream_applier(_versions(summary)))
        schemas = {name: Schema(tables) for name, tables in planned.state.live_schemas.items()}
        if planned.state.schema:
            schemas |= {each.plan.name: each.inherited.schema for each in schedules if each.inherited.schema}
        return steps.with_steps(summary, schemas, earlier=planned.saved)

    def _plan_logs(self) -> _Planned:
        request = self._request
        scan = self._scan
        bounds = self._bounds
        earlier = self._earlier()
        keeps_history = request.keep_history
        if keeps_history is None:
            keeps_history = earlier is not None and earlier.state.keeps_history
        known = KnownLogs(earlier.state.known_logs if earlier else b"")
        finding = catalogue(
            request.paths,
            scan.reading,
            bounds.stream,
            bounds.wanted,
            spool_pipes=True,
            on_read=self._finding_progress(),
            known=known,
        )
        found = self._resources.enter_context(finding)
        range = bounds.described_for([ranges.outline(stream) for stream in found.streams])
        scan_key = keys.scan_key(scan, range, found.streams)
        plans = plan_logs(found.streams, bounds, scan.reading.follows_ddl)
        history_let_go = 0
        if earlier:
            if earlier.state.has_format_1_digests:
                keys.renew_format_1(earlier.state, scan, range, found.streams)
            earlier.carry_over(plans, scan_key, keeps_history)
            history_let_go = 0 if keeps_history else earlier.let_go(plans)
        state = State(
            scan_key,
            streams=[],
            warnings=[*found.warnings, *history.gaps(plans)],
            keeps_history=keeps_history,
            schema=list(scan.reading.first_schema().as_changes()) if scan.reading.schema else None,
            live_schemas=found.live_schemas,
            known_logs=known.packed() if self._destination else b"",
        )
        if earlier and any(series.stored for plan in plans for series in plan.series):
            state.model_version = earlier.state.model_version
        has_schema = request.input.schema is not None or bool(found.live_schemas)
        settings = Settings.of(request.replica, scan.source, has_schema, scan.reading.verify_checksums, range)
        return _Planned(plans, state, scan, settings, history_let_go=history_let_go)

    def _plan_saved(self) -> _Planned:
        request = self._request
        range = self._bounds.described
        path = request.paths[0]
        folder = path.rstrip("/") if object_store.is_url(path) else os.path.realpath(path)
        is_in_place = self._destination is None or self._destination.path == folder
        replaced = self._earlier()
        keeps_other_history = replaced and replaced.state.keeps_history and request.keep_history is not False
        if replaced and (range if is_in_place else keeps_other_history):
            raise MtsError(f"that would lose figures that {request.out} keeps. Give another --out.")
        saved = documents.load_summary(folder)
        state = load_state(folder)
        if request.keep_history is not None:
            state.keeps_history = request.keep_history
        calibration, warnings = saved_calibration(saved, request)
        source = saved.settings.source
        if not source.recomputes and request.source != Source():
            source = request.source
        plans = History(state, folder, is_in_place).plans(self._bounds)
        range = self._bounds.described_for([plan.outline() for plan in plans])
        if set(range) - {"stream"}:
            state.scan_key[keys.RANGE] = digest(state.scan_key.get(keys.RANGE), range)
        settings = replace(saved.settings, source=source, range=saved.settings.range | range)
        return _Planned(plans, state, replace(self._scan, source=source), settings, calibration, warnings, saved=saved)

    def _earlier(self) -> History | None:
        """Takes --out for this run, and gives what the last one left there."""
        if self._destination is None:
            return None
        state = self._resources.enter_context(
            self._destination.opened(must_keep=self._request.keep_history is not False)
        )
        return History(state, self._destination.path) if state else None

    def _finding_progress(self) -> OnRead:
        read = 0

        def on_read(count: int) -> None:
            nonlocal read
            read += count
            self._progress("Finding logs", read)

        return on_read

    def _folder(self, name: str, is_needed: bool) -> str | None:
        """Where tasks write. Without --out, files are kept only if a later step of this run needs them."""
        if self._destination:
            return self._destination.staging(name)
        if not is_needed:
            return None
        temporary = tempfile.TemporaryDirectory(prefix="mtsanalyze-", dir=self._scan.reading.temp_dir)
        return os.path.abspath(self._resources.enter_context(temporary))


def _versions(summary: Summary) -> list[str]:
    """Of the replica if it is known, and else of the sources, which it is taken to be like."""
    if summary.replica and summary.replica.settings:
        return [summary.replica.settings.version]
    if summary.settings.replica_version:
        return [summary.settings.replica_version]
    return [stream.server_version for stream in summary.streams]


def _check_one_stream(plans: Sequence[StreamPlan]) -> None:
    if len(plans) > 1:
        raise MtsError(
            f"a measurement is of one stream, and these logs have {len(plans)}. Give --stream one of: "
            f"{listing([plan.name for plan in plans])}."
        )
