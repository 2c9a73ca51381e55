"""Sending the streams' units to Spark, wave by wave, until each has its part and its tally."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import pyarrow as pa

from mtsanalyze.logs.read.series import OnRead
from mtsanalyze.model.totals.figures import Total
from mtsanalyze.records.summary import Forecast
from mtsanalyze.saved.schedule import Chain, Schedule, in_any_order
from mtsanalyze.saved.state import UnitRecord, unpacked
from mtsanalyze.scan.replay import Forecaster, SavedStream
from mtsanalyze.spark.job import tables
from mtsanalyze.spark.job.runner import Runner, Task
from mtsanalyze.spark.job.task import UnitsTask, Work

_FORECASTS = pa.schema({"stream": pa.string(), "forecast": pa.binary()})
_FORECAST_WEIGHT = 1000  # of each transaction


class Job:
    def __init__(self, runner: Runner, schedules: Sequence[Schedule]) -> None:
        self._runner = runner
        self._schedules = schedules
        self.logs_read = 0

    def run(self, work: Work) -> list[Total]:
        """Return the total of each stream and then that of all, or nothing if `work` has no model."""
        follows_ddl = work.scan.reading.follows_ddl
        while True:
            waves, is_last = self._next_waves(work)
            if not any(waves):
                return []
            tasks, most_at_once = self._tasks(waves, work)
            with self._runner.rows(tasks, tables.SCHEMA, most_at_once) as rows:
                # A later wave may need a tally again, so without a folder the driver has to hold it.
                done = tables.units_done(rows, with_tallies=follows_ddl and not work.folder)
                if self._accept(done, work) and is_last and work.model:
                    units = [len(schedule.units) for schedule in self._schedules]
                    return tables.totals(rows, units, self._runner.spark.cores_to_plan_for)

    def forecasts(
        self, forecaster: Forecaster, streams: Sequence[tuple[SavedStream, int]]
    ) -> dict[tuple[str, int], Forecast]:
        """Forecast each stream with so many workers. That is one task, since it goes through the rows in order."""
        tasks = [
            Task(functools.partial(_forecast, forecaster, stream, workers), stream.transactions * _FORECAST_WEIGHT)
            for stream, workers in streams
        ]
        with self._runner.rows(tasks, _FORECASTS) as rows:
            made = [msgspec.json.decode(row.forecast, type=Forecast) for row in rows.collect()]
        return {(each.stream, each.workers): each for each in made}

    def _next_waves(self, work: Work) -> tuple[list[list[Chain]], bool]:
        """Return each stream's chains, and whether these should be the last. Those have every unit, to add them up."""
        cores = self._runner.spark.cores_to_plan_for
        unsettled = max(1, sum(schedule.unsettled for schedule in self._schedules))
        waves: list[list[Chain]] = []
        for schedule in self._schedules:
            share = math.ceil(cores * schedule.unsettled / unsettled)
            waves.append(schedule.next_in_order(share) if work.scan.reading.follows_ddl else [])
        if any(schedule.has_later_wave for schedule in self._schedules):
            return waves, False
        for wave, schedule in zip(waves, self._schedules, strict=True):
            chained = {unit.place for _, units in wave for unit in units}
            others = [unit for unit in schedule.units if unit.place not in chained and (work.model or not unit.record)]
            wave += in_any_order(others, cores)
        return waves, True

    def _tasks(self, waves: Sequence[list[Chain]], work: Work) -> tuple[list[Task], int | None]:
        """Return a task for each chain, and how many may run at once."""
        most_at_once = None
        readers = 1
        reading = sum(any(unit.to_read() for unit in units) for wave in waves for _, units in wave)
        if work.scan.reading.max_read_rate:  # it is shared out now, so a cluster that grows must not read more at once
            most_at_once = self._runner.spark.cores
            readers = max(1, min(most_at_once, reading))
        work = replace(work, scan=replace(work.scan, reading=work.scan.reading.for_tasks(readers)))
        spark = self._runner.spark
        work = replace(work, has_spare_core=spark.is_local and 2 * reading <= spark.cores)
        tasks = [self._task(work, number, chain) for number, wave in enumerate(waves) for chain in wave]
        return tasks, most_at_once

    def _task(self, work: Work, stream_number: int, chain: Chain) -> Task:
        plan = self._schedules[stream_number].plan
        inherited, units = chain
        logs = [log for unit in units for log in unit.to_read()]
        self.logs_read += len(logs)
        shipped = [unit.for_task() for unit in units]
        names = {file.name for unit in shipped for each in unit.series for file in each.record.files}
        positions = {name: plan.selection.positions[name] for name in names if name in plan.selection.positions}
        return Task(
            UnitsTask(work, plan.name, stream_number, replace(plan.selection, positions=positions), inherited, shipped),
            weight=sum(unit.weight for unit in units),
            bytes_to_read=sum(log.size for log in logs if not log.spooled),
            needs_driver_disk=any(log.spooled for log in logs),
        )

    def _accept(self, done: Sequence[Any], work: Work) -> bool:
        """Take in what a wave has made, and say whether all of it stands."""
        for row in done:
            schedule = self._schedules[row.stream]
            unit = schedule.units[row.unit]
            if row.lost:
                schedule.do_without(unit, row.lost)
            elif record := unpacked(row.record, UnitRecord):
                unit.accept(record, work.folder, row.tally and bytes(row.tally))
        for schedule in self._schedules:
            schedule.settle()
        return not any(row.lost for row in done) and not any(schedule.unsettled for schedule in self._schedules)


def _forecast(forecaster: Forecaster, stream: SavedStream, workers: int, _: OnRead) -> Iterator[list[dict[str, Any]]]:
    if forecast := forecaster.forecast(stream, workers):
        yield [{"stream": stream.name, "forecast": msgspec.json.encode(forecast)}]
