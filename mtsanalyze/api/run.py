"""The steps of one analysis: plan, calibrate, scan and model, summarize, forecast, advise, save."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from mtsanalyze.advice import risk, steps
from mtsanalyze.api.inventory import with_inventory
from mtsanalyze.api.result import Analysis
from mtsanalyze.api.summarize import summarize, warnings_of
from mtsanalyze.logs.find.catalogue import catalogue, check_stream, listing
from mtsanalyze.logs.find.known import KnownLogs
from mtsanalyze.logs.read import host
from mtsanalyze.model.replica import curve_range
from mtsanalyze.model.totals import caveats
from mtsanalyze.model.totals.figures import Total
from mtsanalyze.model.totals.measure import Model
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.records.settings import DEFAULT_MAX_LAG, SELF_MANAGED, Cluster, Input, Range, Replica, Source
from mtsanalyze.records.summary import Calibration, Costs, Forecast, Settings, Summary
from mtsanalyze.records.versions import TALLY_VERSION
from mtsanalyze.saved import STATE, documents, history, migration, plan
from mtsanalyze.saved.destination import Destination
from mtsanalyze.saved.history import History
from mtsanalyze.saved.inherited import Inherited
from mtsanalyze.saved.plan import PlannedSeries, StreamPlan
from mtsanalyze.saved.schedule import Schedule
from mtsanalyze.saved.state import RANGE, State, digest, packed, unpacked
from mtsanalyze.scan import learning, ranges, replay
from mtsanalyze.scan.ranges import Bounds
from mtsanalyze.scan.replay import Forecaster, SavedStream
from mtsanalyze.scan.rows import Scan
from mtsanalyze.spark.job.job import Job
from mtsanalyze.spark.job.runner import Runner
from mtsanalyze.spark.job.task import Work
from mtsanalyze.spark.session import Spark
from mtsanalyze.support import object_store
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.progress import Progress, silent

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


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
    accept: Sequence[str] = ()  # the ids of findings
    cluster: Cluster = Cluster()
    spark: "SparkSession | None" = None
    progress: Progress = silent
    # Given the saved streams before they are modelled, it may add measurements.
    measure: Callable[[list[SavedStream]], Replica] | None = None
    finish: Callable[[Summary], Summary] = lambda summary: summary


@dataclass(frozen=True, kw_only=True)
class StatedForecast(Forecast):
    """This is a forecast with what it rests on."""

    settings: Settings
    calibration: Calibration
    warnings: list[str]


@dataclass(frozen=True)
class OneStream:
    """These are a stream's saved rows, which can be read until the run ends."""

    rows: SavedStream
    server_version: str
    settings: Settings
    calibration: Calibration | None
    warnings: list[str]


def is_saved(paths: Sequence[str]) -> bool:
    saved = [path for path in paths if documents.is_saved_analysis(path)]
    if saved and len(paths) > 1:
        raise MtsError(f"{saved[0]} is a saved analysis, which cannot be mixed with other paths. Give it alone.")
    if saved and not documents.exists(os.path.join(saved[0], STATE)):
        raise MtsError(
            f"{saved[0]} is only a summary, without the transactions. Give the whole saved analysis, or the logs."
        )
    return bool(saved)


def _not_as_logged() -> MtsError:
    return MtsError(
        "a measurement is of the logs as they were written, not of --as-if or --alter. "
        "Run without those and with --save-calibration, then give that --calibration."
    )


class Run(contextlib.ExitStack):
    """A run holds --out, spooled logs and temporary files until its block ends."""

    # Planning sets these, from the logs or from a saved analysis.
    _plans: list[StreamPlan]
    _state: State  # the new one, whose streams are filled in last
    _settings: Settings  # those of the replica aside
    _schedules: list[Schedule]
    _job: Job

    def __init__(self, request: Request) -> None:
        super().__init__()
        if request.keep_history and not request.out:
            raise MtsError("--keep-history needs a saved analysis to keep it in. Add --out DIR.")
        self._request = request
        self._progress = request.progress
        self._bounds = Bounds(request.range)
        self._scan = Scan.of(request.input, request.source, request.variants)
        self._spark = Spark(request.cluster, request.spark, self._scan.reading.temp_dir)
        self._destination = Destination(request.out) if request.out else None
        self._replica = request.replica
        self._calibration = documents.load_calibration(self._replica.calibration) if self._replica.calibration else None
        self._saved: Summary | None = None  # of the analysis that is modelled again
        self._warnings: list[str] = []
        self._history: History | None = None  # of --out, if it is kept
        self._history_let_go = 0

    def analysis(self) -> Analysis:
        self._plan()
        work = self._work()
        if self._calibrates:
            self._calibrate_on_stored_rows(work)
        model = self._model()
        totals = self._totals(work, model)
        summary = summarize(self._state, totals, model, self._settings.for_replica(model.replica), self._calibration)
        summary = self._request.finish(replace(summary, max_lag_seconds=self._request.max_lag))
        if self._calibration:
            summary = self._with_forecasts(summary, model)
        summary = risk.accepting(self._with_advice(summary, totals), self._request.accept)
        if self._history:
            self._history.check_nothing_is_lost(self._state)
        if self._destination:
            self._destination.commit(summary, self._state)
        return Analysis.of(summary, self._state, self._request.out, self._job.logs_read, self._history_let_go)

    def one_stream(self) -> OneStream:
        """The rows of a saved analysis are read where they lie, so that needs no Spark."""
        self._plan()
        self._check_one_stream("a replica applies")
        only = self._plans[0]
        if self._saved:
            stream = SavedStream.of(only.name, only.series, only.selection)
            warnings = migration.warnings(self._state) + self._saved.warnings
        else:
            least = Model(Replica(workers=[1], max_workers=1))  # for the warnings alone
            totals = self._totals(self._work(keeps_rows=True), least)
            stream = _rows_of(self._schedules[0])
            warnings = warnings_of(self._state, totals[-1].tally, calibration=None)
        if self._calibrates:
            self._calibrate(stream)
        doubts = replay.doubts(self._calibration) if self._calibration else ()
        warnings = list(dict.fromkeys([*self._warnings, *doubts, *warnings]))
        version = only.series[-1].record.server_version if only.series else ""
        return OneStream(stream, version, self._settings.for_replica(self._replica), self._calibration, warnings)

    def forecast(self, workers: int, backlog: float | None) -> StatedForecast:
        one = self.one_stream()
        assert one.calibration
        self._progress("Forecasting")
        forecaster = Forecaster(self._replica, one.calibration.costs, self._request.max_lag, backlog)
        made = forecaster.forecast(one.rows, workers)
        if made is None:
            raise MtsError(
                f"stream {one.rows.name} has no transactions with commit times to forecast from. Give its binary "
                "logs, and check the range."
            )
        return StatedForecast(**vars(made), settings=one.settings, calibration=one.calibration, warnings=one.warnings)

    def _plan(self) -> None:
        self.enter_context(host.pinned(self._request.cluster.cores))
        if is_saved(self._request.paths):
            self._plan_saved()
        else:
            self._plan_logs()
        versions = [series.record.server_version for each in self._plans for series in each.series]
        self._replica.check_fits(versions, self._scan.source)
        if self._scan.reading.keys:
            self._spark.check_may_carry_keys()
        first = Inherited(Schema(self._state.schema or ()))
        out = self._destination.path if self._destination else None
        self._schedules = [Schedule(each, self._state.scan_key, first, out) for each in self._plans]
        self._job = Job(Runner(self._spark, self._progress, self._scan.reading.temp_dir), self._schedules)

    def _plan_logs(self) -> None:
        request = self._request
        reading = self._scan.reading
        bounds = self._bounds
        # Rows that are stored for a calibration lack the variants' timestamps, so those take a second read too.
        is_piped = any(path == "-" or Path(path).is_fifo() for path in request.paths)
        if self._calibrates and (request.source.is_hypothetical or (request.variants and not is_piped)):
            if request.measure or is_piped:
                raise _not_as_logged()
            self._calibrate_as_logged()
        earlier = self._earlier_state()
        known = KnownLogs(earlier.known_logs if earlier else b"")
        finding = catalogue(
            request.paths,
            reading,
            bounds.stream,
            bounds.wanted,
            spool_pipes=True,
            on_read=self._on_found(),
            known=known,
        )
        found = self.enter_context(finding)
        self._plans = [
            StreamPlan(stream.name, stream.logs[0].server_id, selection, list(map(PlannedSeries.of, series)))
            for stream, selection, series in bounds.selected(found.streams, reading.follows_ddl)
        ]
        range = bounds.described_for([ranges.outline(stream) for stream in found.streams])
        anchored = plan.anchored(range, found.streams)
        self._state = state = State(
            plan.scan_key(reading, request.source, anchored),
            streams=[],
            warnings=list(found.warnings),
            keeps_history=bool(request.keep_history),
            schema=list(reading.first_schema().as_changes()) if reading.schema else None,
            live_schemas=found.live_schemas,
            known_logs=known.packed() if self._destination else b"",
        )
        if earlier:
            logs = (log for stream in found.streams for log in stream.logs)
            migration.renew_digests(earlier, state.scan_key, request.source, anchored, logs)
            self._go_on_from(earlier)
        has_schema = request.input.schema is not None or bool(found.live_schemas)
        self._settings = Settings.of(request.replica, request.source, has_schema, reading.verify_checksums, range)

    def _go_on_from(self, earlier: State) -> None:
        assert self._destination
        state = self._state
        if self._request.keep_history is None:
            state.keeps_history = earlier.keeps_history
        saved = History(earlier, self._destination.path)
        saved.carry_over(self._plans, state.scan_key, state.keeps_history)
        if state.keeps_history:
            self._history = saved
        elif earlier.keeps_history:
            self._history_let_go = saved.let_go(self._plans)
        state.warnings += history.gaps(self._plans)
        state.totals = earlier.totals
        state.totals_key = earlier.totals_key

    def _plan_saved(self) -> None:
        request = self._request
        path = request.paths[0]
        folder = path.rstrip("/") if object_store.is_url(path) else os.path.realpath(path)
        replaced = self._earlier_state()
        if replaced and self._destination:
            loses_history = replaced.keeps_history and request.keep_history is not False
            if self._bounds.described if self._destination.path == folder else loses_history:
                raise MtsError(f"that would lose figures that {request.out} keeps. Give another --out.")
        self._saved = saved = documents.load_summary(folder)
        self._state = state = documents.load_state(folder)
        migration.check_can_model(state, request.replica)
        if request.keep_history is not None:
            state.keeps_history = request.keep_history
        for source in request.source, *request.variants.values():
            documents.check_needs_no_logs(saved, path, bool(request.input.schema), source)
        if request.replica.was_timed and saved.settings.source.is_hypothetical:
            raise _not_as_logged()
        if saved.calibration and not request.replica.has_costs:
            self._calibration = saved.calibration
            self._warnings += saved.settings.not_repeated(request.replica)
        source = saved.settings.source
        if not source.recomputes and request.source != Source():
            source = request.source
        self._scan = replace(self._scan, source=source)
        wanted = self._bounds.stream
        if wanted is not None:
            check_stream(wanted, [stream.name for stream in state.streams])
        plans = list(map(History(state, folder).plan, (each for each in state.streams if wanted in (None, each.name))))
        selections = self._bounds.for_each([each.outline() for each in plans])
        self._plans = [
            replace(each, selection=chosen) for each, chosen in zip(plans, selections, strict=True) if chosen
        ]
        range = self._bounds.described_for([each.outline() for each in self._plans])
        if set(range) - {"stream"}:
            state.scan_key[RANGE] = digest(state.scan_key.get(RANGE), range)
        self._settings = replace(saved.settings, source=source, range=saved.settings.range | range)

    def _earlier_state(self) -> State | None:
        """Take --out for this run, and return what the last one left there."""
        if self._destination is None:
            return None
        return self.enter_context(self._destination.opened(self._request.keep_history is not False))

    def _on_found(self) -> Callable[[int], None]:
        read = 0

        def on_read(count: int) -> None:
            nonlocal read
            read += count
            self._progress("Finding logs", read)

        return on_read

    def _work(self, keeps_rows: bool = False) -> Work:
        """Without --out, tasks write files only if a calibration or a forecast is to read the rows again."""
        place = self._destination
        if place is None and (keeps_rows or self._calibrates or self._calibration):
            temporary = tempfile.TemporaryDirectory(prefix="mtsanalyze-", dir=self._scan.reading.temp_dir)
            place = Destination(os.path.join(self.enter_context(temporary), "analysis"))
            self.enter_context(place.opened(must_keep=False))
        return Work(self._scan, place.staging if place else None)

    def _check_one_stream(self, why: str) -> None:
        if len(self._plans) > 1:
            names = listing([each.name for each in self._plans])
            raise MtsError(f"{why} one stream, and these logs have {len(self._plans)}. Give --stream one of: {names}.")

    @property
    def _calibrates(self) -> bool:
        return bool(self._replica.was_timed or self._request.measure)

    def _calibrate_on_stored_rows(self, work: Work) -> None:
        self._check_one_stream("a measurement is of")
        self._job.run(work)
        self._calibrate(_rows_of(self._schedules[0]))

    def _calibrate(self, stream: SavedStream) -> None:
        self._progress("Calibrating")
        if self._request.measure:
            self._replica = self._request.measure([stream])
        if self._replica.log:
            self._calibration, warnings = learning.learned(stream, self._replica, self._request.input)
            self._warnings += warnings
        elif self._replica.measured:
            self._calibration = replay.calibrate(stream, self._replica)
        pa.default_memory_pool().release_unused()  # the tasks that follow need that memory

    def _calibrate_as_logged(self) -> None:
        """A real replica applied the timestamps in the log, not those that --as-if computes. This reads the logs."""
        source = Source(self._request.source.cluster)
        with Run(replace(self._request, out=None, keep_history=None, source=source, variants={})) as as_logged:
            as_logged._plan()
            as_logged._calibrate_on_stored_rows(as_logged._work())
        self._calibration = as_logged._calibration
        self._replica = self._replica.without_costs()

    def _model(self) -> Model:
        calibration = self._calibration
        return Model(
            self._replica.without_costs(),
            costs=calibration.costs if calibration else Costs(),
            calibrated=calibration is not None,
            is_rough=calibration is not None and not curve_range.shows_shape(calibration),
            whole_curves=bool(self._request.variants),
        )

    def _totals(self, work: Work, model: Model) -> list[Total]:
        """Spark starts only if some tally is not saved yet, or these are not the ones that it added up last time."""
        state = self._state
        work = replace(work, model=model, model_key=_key_of(model, self._scan))
        units = [unit for schedule in self._schedules for unit in schedule.units]
        for unit in units:
            if not unit.record or unit.record.tally != unit.tally_name(work.model_key):
                unit.tally = None
        key = digest([unit.name for unit in units], work.model_key)
        is_unchanged = key == state.totals_key and all(unit.tally for unit in units)
        saved = unpacked(state.totals, list[Total]) if is_unchanged else None
        totals = saved or self._job.run(work)
        state.streams = [schedule.record() for schedule in self._schedules]
        state.totals = packed(totals)
        state.totals_key = key
        return totals

    def _with_forecasts(self, summary: Summary, model: Model) -> Summary:
        """Forecast for the recommended workers, and for those that the replica has."""
        self._progress("Forecasting")
        forecaster = Forecaster(model.replica, model.costs, self._request.max_lag)
        asked = [
            (_rows_of(schedule), workers)
            for schedule, stream in zip(self._schedules, summary.streams, strict=True)
            for workers in sorted({stream.recommended_workers, risk.present_workers(stream, summary)})
        ]
        made = self._job.forecasts(forecaster, asked)
        streams = []
        for stream in summary.streams:
            forecast = made.pop((stream.name, stream.recommended_workers), None)
            present = made.get((stream.name, risk.present_workers(stream, summary)))
            streams.append(replace(stream, forecast=forecast, present_forecast=present))
        return replace(summary, streams=streams)

    def _with_advice(self, summary: Summary, totals: list[Total]) -> Summary:
        schemas = {name: Schema(tables) for name, tables in self._state.live_schemas.items()}
        if self._state.schema:
            schemas |= {schedule.plan.name: schedule.inherited.schema for schedule in self._schedules}
        summary = with_inventory(summary, totals, schemas, self._request.paths, self._request.input.login, self._saved)
        notes = summary.notes + caveats.on_change_stream_applier(_versions(summary))
        summary = replace(summary, notes=notes, warnings=self._warnings + summary.warnings)
        return steps.with_steps(summary, schemas, earlier=self._saved)


def _key_of(model: Model, scan: Scan) -> str:
    """Digest all that decides a tally, besides its unit's rows."""
    replica = replace(model.replica, version=None, platform=SELF_MANAGED)  # these shape only the advice
    return digest(TALLY_VERSION, replace(model, replica=replica), scan.source, scan.variants)


def _rows_of(schedule: Schedule) -> SavedStream:
    return SavedStream.of(schedule.plan.name, [each for unit in schedule.units for each in unit.series])


def _versions(summary: Summary) -> list[str]:
    """Return the replica's if it is known, and else those of the sources, which it is taken to be like."""
    if summary.replica and summary.replica.settings:
        return [summary.replica.settings.version]
    if summary.settings.replica_version:
        return [summary.settings.replica_version]
    return [stream.server_version for stream in summary.streams]
