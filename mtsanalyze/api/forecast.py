"""`forecast`."""

import os
import tempfile
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mtsanalyze.api import run as analysis
from mtsanalyze.api.live_replica import for_forecast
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
from mtsanalyze.records.summary import Calibration, Forecast, Settings
from mtsanalyze.saved import documents, migration
from mtsanalyze.saved.state import State
from mtsanalyze.scan import replay
from mtsanalyze.scan.ranges import Bounds
from mtsanalyze.scan.replay import Forecaster, SavedStream
from mtsanalyze.spark.session import Spark
from mtsanalyze.support import files
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.files import PathLike, Paths, as_list
from mtsanalyze.support.progress import Progress, silent

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@dataclass(frozen=True, kw_only=True)
class StatedForecast(Forecast):
    """With what it rests on."""

    settings: Settings
    calibration: Calibration
    warnings: list[str]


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
    """Lag over time for one stream. On a saved analysis this needs neither the logs nor Java."""
    if workers is None and not live_replica:
        raise MtsError("a forecast is for one worker count. Add --workers N.")
    check_between("--workers", workers, 1, MOST_WORKERS)
    check_positive("--max-lag", max_lag)
    check_between("--backlog", backlog, 0)
    if save_calibration:
        files.check_writable(save_calibration)
    replica.check_fits([], source)
    given = as_list(paths)
    is_saved = analysis.is_saved(given)
    calibration = documents.load_calibration(replica.calibration) if replica.calibration else None
    request = analysis.Request(
        given, range=range, input=input, replica=replica, source=source, max_lag=max_lag, cores=cluster.cores
    )
    warnings: list[str] = []
    if live_replica:
        live = for_forecast(request, live_replica, progress)
        replica = live.replica
        request = replace(request, replica=replica)
        workers = workers or live.workers
        backlog = live.backlog if backlog is None else backlog
        warnings += live.warnings
    assert workers is not None
    if is_saved:
        saved = documents.load_summary(given[0])
        inherited, differences = analysis.saved_calibration(saved, request)
        warnings += differences
        replica.check_fits([each.server_version for each in saved.streams], saved.settings.source)
        calibration = calibration or inherited
    if not (calibration or replica.was_timed):
        raise MtsError(
            "a forecast needs to know the replica's speed. "
            "Give --replica-log PATH, --measured W=SECONDS or --calibration FILE."
        )
    temp_dir = (input.temp_dir and files.writable_folder(input.temp_dir)) or None
    with tempfile.TemporaryDirectory(prefix="mtsanalyze-", dir=temp_dir) as temporary:
        folder = given[0] if is_saved else os.path.join(temporary, "analysis")
        if not is_saved:
            session = Spark(cluster, spark, temp_dir)
            if source.is_hypothetical and replica.was_timed:
                calibration = analysis.calibrated_as_logged(request, session, progress)
            saved = analysis.run(replace(request, out=folder, replica=_least_of(replica)), session, progress).summary
        state = documents.load_state(folder)
        migration.check_can_model(state, replica)
        stream = _only_stream(state, folder, range if is_saved else Range())
        if calibration is None:
            progress("Calibrating")
            calibration, unread = analysis.fitted(stream, replica, input)
            warnings += unread
        progress("Forecasting")
        made = Forecaster(replica, calibration.costs, max_lag, backlog).forecast(stream, workers)
    if made is None:
        raise MtsError(
            f"stream {stream.name} has no transactions with commit times to forecast from. Give its binary logs, "
            "and check the range."
        )
    if save_calibration:
        files.write_whole(save_calibration, documents.to_json(calibration))
    warnings += replay.doubts(calibration)
    warnings += dict.fromkeys(migration.warnings(state) + saved.warnings)
    return StatedForecast(
        **vars(made), settings=saved.settings.for_replica(replica), calibration=calibration, warnings=warnings
    )


def _least_of(replica: Replica) -> Replica:
    """The quickest to model that is still refused where the logs do not fit it."""
    return Replica(
        workers=[1], max_workers=1, parallel_mode=replica.parallel_mode, parallel_max_queued=replica.parallel_max_queued
    )


def _only_stream(state: State, folder: str, range: Range) -> SavedStream:
    plans = analysis.saved_plans(state, folder, Bounds(range))
    analysis.check_one_stream(plans, "a replica applies")
    return SavedStream.of(plans[0].name, plans[0].series, plans[0].selection)
