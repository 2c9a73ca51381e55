"""`plan`."""

from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from mtsanalyze.api.plan_job import JobPlanner
from mtsanalyze.api.run import Request, Run, is_saved
from mtsanalyze.records.job_plan import BatchJob, JobPlan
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
    workers: int | None = None,
    max_lag: float = DEFAULT_MAX_LAG,
    range: Range = Range(),
    input: Input = Input(),
    replica: Replica = Replica(),
    source: Source = Source(),
    cluster: Cluster = Cluster(),
    spark: "SparkSession | None" = None,
    progress: Progress = silent,
) -> JobPlan:
    """Say what a batch job will do to the lag. It chooses `batch` and `rate` if they are left out."""
    check_between("--workers", workers, 1, MOST_WORKERS)
    check_positive("--max-lag", max_lag)
    request = Request(as_list(paths) if paths else [], None, range, input, replica, source, max_lag=max_lag)
    request = replace(request, cluster=cluster, spark=spark, progress=progress)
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
