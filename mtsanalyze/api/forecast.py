"""`forecast`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from mtsanalyze.api.live_replica import for_forecast
from mtsanalyze.api.run import Request, Run, StatedForecast, is_saved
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
from mtsanalyze.support import files
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.files import PathLike, Paths, as_list
from mtsanalyze.support.progress import Progress, silent

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def forecast(
    paths: Paths,
    *,
    workers: int | None = None,
    max_lag: float = DEFAULT_MAX_LAG,
    backlog: float | None = None,
    range: Range = Range(),
    input: Input = Input(),
    replica: Replica = Replica(),
    source: Source = Source(),
    cluster: Cluster = Cluster(),
    spark: "SparkSession | None" = None,
    save_calibration: PathLike | None = None,
    live_replica: str | None = None,
    progress: Progress = silent,
) -> StatedForecast:
    """Forecast one stream's lag over time. On a saved analysis this needs neither the logs nor Java."""
    if workers is None and not live_replica:
        raise MtsError("a forecast is for one worker count. Add --workers N.")
    check_between("--workers", workers, 1, MOST_WORKERS)
    check_positive("--max-lag", max_lag)
    check_between("--backlog", backlog, 0)
    if save_calibration:
        files.check_writable(save_calibration)
    replica.check_fits([], source)
    request = Request(as_list(paths), None, range, input, replica, source, max_lag=max_lag)
    request = replace(request, cluster=cluster, spark=spark, progress=progress)
    warnings: list[str] = []
    if live_replica:
        live = for_forecast(request, live_replica, progress)
        request = replace(request, replica=live.replica)
        workers = workers or live.workers
        backlog = live.backlog if backlog is None else backlog
        warnings = live.warnings
    assert workers is not None
    saved = documents.load_summary(request.paths[0]) if is_saved(request.paths) else None
    if not (request.replica.has_costs or (saved and saved.calibration)):
        raise MtsError(
            "a forecast needs to know the replica's speed. "
            "Give --replica-log PATH, --measured W=SECONDS or --calibration FILE."
        )
    with Run(request) as run:
        made = run.forecast(workers, backlog)
    if save_calibration:
        files.write_whole(save_calibration, documents.to_json(made.calibration))
    return replace(made, warnings=warnings + made.warnings)
