"""`gate`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from mtsanalyze.api.plan_migration import plan_migration
from mtsanalyze.api.report import Given, summary_of
from mtsanalyze.api.result import Analysis
from mtsanalyze.gate import verdict as judging
from mtsanalyze.preflight import verdict as preflight
from mtsanalyze.records import appliers
from mtsanalyze.records.results import NO_VERDICT, PASSED, Verdict
from mtsanalyze.records.settings import Cluster, Input, Range, Replica, Source, Thresholds
from mtsanalyze.records.summary import Summary
from mtsanalyze.saved import documents
from mtsanalyze.support import files
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.files import Paths, as_list
from mtsanalyze.support.object_store import is_url
from mtsanalyze.support.progress import Progress, silent

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def gate(
    candidate: Paths | Analysis | Summary = (),
    *,
    baseline: Given | None = None,
    migration: Paths = (),
    table_rows: Mapping[str, int] | None = None,
    thresholds: Thresholds = Thresholds(),
    update_baseline: bool = False,
    range: Range = Range(),
    input: Input = Input(),
    replica: Replica = Replica(),
    source: Source = Source(),
    cluster: Cluster = Cluster(),
    spark: "SparkSession | None" = None,
    progress: Progress = silent,
) -> Verdict:
    """Whatever prevents a verdict, bad input included, is returned as `no-verdict` with its reason."""
    try:
        if migration:
            if candidate or update_baseline or baseline is None:
                raise MtsError("--migration needs --baseline, an analysis of production, and changes no baseline.")
            return preflight.judge(
                plan_migration(migration, summary_of(baseline), table_rows, input, replica, thresholds.max_lag)
            )
        if not candidate:
            raise MtsError("there is nothing to judge. Give a load test's logs, or --migration FILE.")
        target = _baseline_file(baseline) if update_baseline else None
        before = None if target or baseline is None else _loaded_baseline(baseline)
        if not target:
            judging.require_a_check(before, thresholds)
        if isinstance(candidate, Analysis | Summary):
            after = summary_of(candidate)
        elif _is_saved(as_list(candidate)):
            after = _saved_candidate(as_list(candidate)[0], range, input, replica, source)
        else:
            if thresholds.max_lag is not None and not replica.has_costs:
                raise judging.uncalibrated()
            judged_at = thresholds.workers or (before.recommended_workers if before else 1)
            # The first model knew only conservative mode, so its baselines do not say which the replica runs.
            if before and before.model_version > 1 and (mode := _parallel_mode(before)):
                replica = replace(replica, usual_parallel_mode=mode)  # to compare like with like
            from mtsanalyze.api.analyze import analyze  # a saved candidate needs none of the model

            after = analyze(
                candidate,
                range=range,
                input=input,
                replica=replace(replica, workers=(*replica.workers, judged_at)),
                source=source,
                cluster=cluster,
                spark=spark,
                keep_transactions=False,
                progress=progress,
            ).summary
        verdict = judging.judge(after, before, thresholds)
        if target and verdict.verdict == PASSED:
            counted = after.workload and replace(
                after.workload, requests=thresholds.requests or after.workload.requests
            )
            files.write_whole(target, documents.to_json(documents.as_baseline(replace(after, workload=counted))))
            written = f"the baseline {target} is written, from {after.transactions:,} transactions"
            return replace(verdict, reason=written, notes=after.notes)
        return verdict
    except MtsError as problem:
        return Verdict(NO_VERDICT, str(problem))


def _parallel_mode(baseline: Summary) -> str | None:
    """Return that of its MariaDB streams, if they agree."""
    modes = {appliers.named(stream.applier).parallel_mode for stream in baseline.streams} - {None}
    return modes.pop() if len(modes) == 1 else None


def _baseline_file(baseline: Given | None) -> str:
    if baseline is None or isinstance(baseline, Analysis | Summary) or is_url(os.fspath(baseline)):
        raise MtsError("--update-baseline needs a file to write. Add --baseline FILE.")
    files.check_writable(baseline)
    earlier = files.read_small(baseline, "the baseline") if os.path.isfile(baseline) else b""
    if earlier and b"format_version" not in earlier.replace(b"\0", b""):  # NULs, as in UTF-16
        raise MtsError(f"{baseline} is not a baseline, and will not be overwritten. Give --baseline another file.")
    return os.fspath(baseline)


def _loaded_baseline(baseline: Given) -> Summary:
    if not isinstance(baseline, Analysis | Summary):
        path = os.fspath(baseline)
        if not (is_url(path) or os.path.exists(path)):
            raise MtsError(f"the baseline {path} does not exist. Write it from a healthy run with --update-baseline.")
    return summary_of(baseline)


def _is_saved(paths: list[str]) -> bool:
    return len(paths) == 1 and documents.is_saved_analysis(paths[0])


def _saved_candidate(path: str, range: Range, input: Input, replica: Replica, source: Source) -> Summary:
    """Options that a summary cannot honour must not be passed over."""
    saved = documents.load_summary(path)
    documents.check_needs_no_logs(saved, path, bool(input.schema) and not saved.settings.schema, source)
    wanted = saved.settings.for_replica(replica)
    given = saved.settings.for_replica(Replica()).differences(wanted)
    unmet = sorted(set(given) & set(saved.settings.differences(wanted)))
    replica.check_fits([stream.server_version for stream in saved.streams], source)
    if replica.parallel_mode and replica.parallel_mode != _parallel_mode(saved):
        unmet.append("--parallel-mode")
    if unmet or range != Range() or _has_other_costs(replica, saved):
        raise MtsError(
            f"{path} was made without the {', '.join(unmet) or 'range or calibration'} asked for here. "
            "Run `mtsanalyze analyze` on it with those options and --out, and give the gate that result."
        )
    return saved


def _has_other_costs(replica: Replica, saved: Summary) -> bool:
    if replica.calibration is None:
        return replica.was_timed
    costs = documents.load_calibration(replica.calibration).costs
    return saved.calibration is None or saved.calibration.costs != costs
