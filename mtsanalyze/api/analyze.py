"""`analyze` and `whatif`."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mtsanalyze.api.live_replica import with_live_replica
from mtsanalyze.api.report import report
from mtsanalyze.api.result import Analysis
from mtsanalyze.api.run import Request, Run
from mtsanalyze.records.settings import DEFAULT_MAX_LAG, POLICIES, WRITESET, Cluster, Input, Range, Replica, Source
from mtsanalyze.records.summary import Summary
from mtsanalyze.saved import documents
from mtsanalyze.spark.session import Spark
from mtsanalyze.support import files
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.files import PathLike, Paths, as_list
from mtsanalyze.support.progress import Progress, silent

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_LARGER_HISTORIES = (250_000, 1_000_000)


def analyze(
    paths: Paths,
    *,
    out: PathLike | None = None,
    html: PathLike | None = None,
    range: Range = Range(),
    input: Input = Input(),
    replica: Replica = Replica(),
    source: Source = Source(),
    cluster: Cluster = Cluster(),
    spark: "SparkSession | None" = None,
    keep_history: bool | None = None,
    live_replica: str | None = None,
    save_calibration: PathLike | None = None,
    max_lag: float = DEFAULT_MAX_LAG,
    accept: Sequence[str] = (),
    keep_transactions: bool = True,
    progress: Progress = silent,
) -> Analysis:
    """Read the logs on Spark, or model a saved analysis again.

    Without `out`, `keep_transactions` keeps the rows in a temporary folder for as long as the result lives.
    A folder that keeps history goes on keeping it, until `keep_history` is False.
    `accept` has the ids of findings that are not to lead.
    """
    for path in filter(None, (html, save_calibration)):
        files.check_writable(path)
    if save_calibration and not (replica.has_costs or live_replica):
        raise MtsError("--save-calibration has nothing to save. Add --replica-log, or --measured W=SECONDS.")
    folder = None if out is None else os.fspath(out)
    temporary = None
    if folder is None and keep_transactions and Spark(cluster, spark).is_local:
        temp_dir = files.writable_folder(input.temp_dir) if input.temp_dir else None
        temporary = tempfile.TemporaryDirectory(prefix="mtsanalyze-", dir=temp_dir)
        folder = os.path.join(temporary.name, "analysis")
    request = Request(as_list(paths), folder, range, input, replica, source, keep_history, max_lag=max_lag)
    request = replace(request, accept=accept, cluster=cluster, spark=spark, progress=progress)
    with Run(with_live_replica(request, live_replica, progress) if live_replica else request) as run:
        result = replace(run.analysis(), _temporary=temporary)
    if save_calibration and result.summary.calibration:
        files.write_whole(save_calibration, documents.to_json(result.summary.calibration))
    if html:
        progress("Drawing the report")
        report(result, html=html)
    return result


def whatif(
    paths: Paths,
    *,
    range: Range = Range(),
    input: Input = Input(),
    replica: Replica = Replica(),
    source: Source = Source(),
    cluster: Cluster = Cluster(),
    spark: "SparkSession | None" = None,
    progress: Progress = silent,
) -> Summary:
    """Return a summary whose `scenarios` has the curve under each policy, larger histories and each fix."""
    variants = {policy: replace(source, as_if=policy) for policy in POLICIES}
    for size in _LARGER_HISTORIES:
        variants[f"{WRITESET}, history {size:,}"] = replace(source, as_if=WRITESET, history_size=size)
    request = Request(as_list(paths), None, range, input, replica, source, variants=variants)
    with Run(replace(request, cluster=cluster, spark=spark, progress=progress)) as run:
        return run.analysis().summary
