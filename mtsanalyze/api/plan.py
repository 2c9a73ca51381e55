"""`plan`."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from mtsanalyze.api.plan_job import JobPlanner
from mtsanalyze.api.plan_migration import plan_migration
from mtsanalyze.api.run import Request, Run, is_saved
from mtsanalyze.records.job_plan import BatchJob, JobPlan
from mtsanalyze.records.migration_plan import MigrationPlan
from mtsanalyze.records.settings import (
    DEFAULT_MAX_LAG,
    MOST_WORKERS,
    Cluster,
    Input,
    Range,
    Replica,
    Source,
    check_between,
    check_positive,
)
from mtsanalyze.records.summary import Summary
from mtsanalyze.records.writers import INSERT
from mtsanalyze.saved import documents
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.files import Paths, as_list
from mtsanalyze.support.progress import Progress, silent

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def plan(
    paths: Paths = (),
    *,
    table: str | None = None,
    operation: str | None = None,
    rows: int | None = None,
    batch: int | None = None,
    rate: float | None = None,
    start: datetime | None = None,
    migration: Paths = (),
    table_rows: Mapping[str, int] | None = None,
    workers: int | None = None,
    max_lag: float | None = None,
    range: Range = Range(),
    input: Input = Input(),
    replica: Replica = Replica(),
    source: Source = Source(),
    cluster: Cluster = Cluster(),
    spark: "SparkSession | None" = None,
    progress: Progress = silent,
) -> JobPlan | MigrationPlan:
    """Say what a batch job or a migration will do to the lag. It chooses `batch` and `rate` if they are left out."""
    check_between("--workers", workers, 1, MOST_WORKERS)
    check_positive("--max-lag", max_lag)
    request = Request(as_list(paths) if paths else [], None, range, input, replica, source)
    request = replace(request, max_lag=max_lag or DEFAULT_MAX_LAG, cluster=cluster, spark=spark, progress=progress)
    if migration:
        if any(each is not None for each in (table, operation, rows, batch, rate, start)):
            raise MtsError("a plan is for a migration or for a batch job. Drop --migration, or the job's options.")
        return _for_a_migration(request, migration, table_rows, workers, max_lag)
    if not table or not operation or rows is None:
        raise MtsError("a plan needs --table, --operation and --rows for a batch job, or --migration FILE.")
    return _for_a_job(request, BatchJob(table, operation, rows, batch, rate, start), workers)


def _for_a_job(request: Request, job: BatchJob, workers: int | None, copy: bool = False) -> JobPlan:
    replica = request.replica
    if not request.paths:
        raise MtsError("a job runs beside the usual load. Give the source's logs, or a saved analysis of them.")
    if not (replica.has_costs or (is_saved(request.paths) and documents.load_summary(request.paths[0]).calibration)):
        raise MtsError("a plan needs to know the replica's speed. Give --replica-log PATH or --calibration FILE.")
    # The planner learns from --replica-log itself, once it has found the pilot.
    with Run(replace(request, replica=replica.without_costs()) if replica.log else request) as run:
        return JobPlanner(request, run.one_stream(), job, workers, copy).plan(job)


def _for_a_migration(
    request: Request, files: Paths, table_rows: Mapping[str, int] | None, workers: int | None, max_lag: float | None
) -> MigrationPlan:
    """Logs are read once, into a saved analysis from which a chunked copy is planned."""
    given, replica = request.input, request.replica
    planned = partial(plan_migration, files, table_rows=table_rows, input=given, replica=replica, max_lag=max_lag)
    if not request.paths:
        return planned()

    def copy(saved: Request, table: str, rows: int) -> JobPlan:
        saved = replace(saved, input=replace(given, schema=None))
        return _for_a_job(saved, BatchJob(table, INSERT, rows), workers, copy=True)

    if len(request.paths) == 1 and documents.is_saved_analysis(request.paths[0]):
        summary = documents.load_summary(request.paths[0])
        return planned(summary, plan_copy=partial(copy, replace(request, max_lag=max_lag or summary.max_lag_seconds)))

    def analyzed(alter: str | None, out: str | None = None) -> Summary:
        with Run(replace(request, out=out, source=replace(request.source, alter=alter))) as run:
            return run.analysis().summary

    with tempfile.TemporaryDirectory(prefix="mtsanalyze-", dir=given.temp_dir) as folder:
        summary = analyzed(request.source.alter, out=folder)
        saved = replace(request, paths=[folder], range=Range(), replica=replica.without_costs())
        return planned(summary, plan_copy=partial(copy, saved), altered=analyzed)
