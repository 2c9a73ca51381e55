"""Whether a workload has become worse."""

import math
from collections.abc import Iterator
from dataclasses import replace

from mtsanalyze.gate import comparison, workload
from mtsanalyze.gate.writers import grown_writers
from mtsanalyze.records import appliers
from mtsanalyze.records.results import NO_VERDICT, PASSED, REGRESSION, Check, Verdict
from mtsanalyze.records.settings import MEASURED_WORKERS, Thresholds
from mtsanalyze.records.summary import Figures, StreamFigures, Summary, rounded
from mtsanalyze.records.writers import WorkChange
from mtsanalyze.support.errors import MtsError


def require_a_check(baseline: Summary | None, limits: Thresholds) -> None:
    if baseline is None and (limits.min_speedup, limits.max_serialization_share, limits.max_lag) == (None, None, None):
        raise MtsError(
            "there is nothing to check. Give --baseline, --min-speedup, --max-serialization-share or --max-lag."
        )


def uncalibrated() -> MtsError:
    return MtsError(
        "--max-lag needs commit times and a calibration. "
        "Analyze with --measured W=SECONDS, --replica-log PATH or --calibration FILE."
    )


def judge(candidate: Summary, baseline: Summary | None, limits: Thresholds) -> Verdict:
    """Raise MtsError where nothing can be checked. A check that fails for certain stands, whatever else is in doubt."""
    workers = limits.workers or (baseline or candidate).recommended_workers
    _require_comparable(candidate, baseline, limits, workers)
    checks = list(_floors(candidate, limits, workers))
    doubts = []  # why these runs cannot pass
    if (baseline or checks) and (unseen := workload.unseen_conflicts("the candidate", candidate)):
        doubts.append(unseen)
    work: list[WorkChange] = []
    if baseline:
        if unlike := workload.other_clients(baseline, candidate) or _only_a_bound(baseline, doubts):
            doubts.append(unlike)
        drops = [] if unlike else _drops(baseline, candidate, limits, workers)
        growth, work = workload.growth(baseline, candidate, limits)
        checks = [*drops, *growth, *checks]
    notes = list(_notes(candidate, baseline, limits, workers, checks))
    passed = Verdict(
        PASSED,
        checks[0].message if checks else "",
        workers,
        checks,
        notes=notes,
        warnings=candidate.warnings,
        applier=candidate.applier,
        work=work,
    )
    if failed := [check for check in checks if not check.passed]:
        notes = [doubt[0].upper() + doubt[1:] for doubt in doubts] + notes
        return _explained(
            replace(passed, verdict=REGRESSION, reason=failed[0].message, notes=notes), baseline, candidate
        )
    return replace(passed, verdict=NO_VERDICT, reason=doubts[0], checks=[]) if doubts else passed


def _only_a_bound(baseline: Summary, doubts: list[str]) -> str | None:
    """A true speedup cannot be held to an upper bound. Where both are bounds, a drop still shows."""
    unseen = None if doubts else workload.unseen_conflicts("the baseline", baseline)
    return unseen and f"{unseen} Then refresh it with --update-baseline."


def _drops(baseline: Summary, candidate: Summary, limits: Thresholds, workers: int) -> list[Check]:
    against = _speedup_check if comparison.share_a_model(baseline, candidate) else _model_free_check
    pairs = [("", baseline, candidate), *_stream_pairs(baseline, candidate, limits)]
    return [against(label, before, after, workers, limits.max_drop) for label, before, after in pairs]


def _explained(verdict: Verdict, baseline: Summary | None, candidate: Summary) -> Verdict:
    causes = comparison.new_causes(baseline, candidate)
    worse = [
        table
        for table in comparison.table_changes(baseline, candidate)
        if (comparison.growth(table.time_lost_share) or comparison.growth(table.serialization_share)) > 0
    ]
    places = [cause.first for cause in causes] + [table.first for table in worse]
    first = next(filter(None, places), None)
    return replace(verdict, tables=worse, causes=causes, first=first, writers=grown_writers(baseline, candidate))


def _notes(
    candidate: Summary, baseline: Summary | None, limits: Thresholds, workers: int, checks: list[Check]
) -> Iterator[str]:
    if baseline is None:
        yield "Without a baseline, no drop was checked."
    elif not comparison.share_a_model(baseline, candidate):
        yield (
            "The baseline was made by another version of the model, "
            "so only the logs' own timestamps were compared. Refresh it with --update-baseline."
        )
    else:
        yield from _on_the_baselines_mode(candidate)
    if baseline:
        yield from workload.notes(baseline, candidate, limits)
    drops = [check for check in checks if check.name.startswith("max-drop")]
    if any(check.passed and (check.value or 0) > limits.max_drop for check in drops):
        yield "The drop is past the threshold, but may be noise. Longer runs would tell."
    if workers > MEASURED_WORKERS:
        yield f"Past {MEASURED_WORKERS} workers, a speedup is what the log allows, and not what a server will do."
    yield from candidate.notes


def _on_the_baselines_mode(candidate: Summary) -> Iterator[str]:
    mode = appliers.named(candidate.applier).parallel_mode
    if not mode or candidate.settings.parallel_mode:
        return
    largest = max(candidate.streams, key=lambda stream: stream.transactions)
    default = appliers.default_parallel_mode(candidate.settings.replica_version or largest.server_version)
    if mode != default:
        yield (
            f"Both were modelled in {mode} mode, as the baseline was, although this MariaDB's default is {default}. "
            f"Give --parallel-mode {mode} if the replica runs so, or else refresh it with --update-baseline."
        )


def _require_comparable(candidate: Summary, baseline: Summary | None, limits: Thresholds, workers: int) -> None:
    for name, summary in ("the candidate", candidate), ("the baseline", baseline):
        if summary is None:
            continue
        count = summary.transactions - summary.filtered_out
        if count < limits.min_transactions:
            which = " that the filters leave" if summary.filtered_out else ""
            raise MtsError(
                f"{name} has {count:,} transactions{which}, fewer than {limits.min_transactions:,}. "
                "Run the load for longer, or lower --min-transactions."
            )
        if workers not in summary.speedup_by_workers:
            raise MtsError(f"{name} has no speedup at {workers} workers. Make it again with --workers {workers}.")
    if baseline and (different := comparison.differences(baseline, candidate)):
        raise MtsError(
            f"the baseline was made with other replica settings ({', '.join(different)}). "
            "Use the same, or refresh it with --update-baseline."
        )


def _stream_pairs(baseline: Summary, candidate: Summary, limits: Thresholds) -> Iterator[tuple[str, Figures, Figures]]:
    """The sum of many streams could hide one that has become serial."""
    if len(candidate.streams) == 1:
        return
    earlier = {stream.name: stream for stream in baseline.streams if stream.transactions >= limits.min_transactions}
    for stream in candidate.streams:
        if stream.name in earlier and stream.transactions >= limits.min_transactions:
            yield f" of {stream.name}", earlier[stream.name], stream


def _drop_check(name: str, what: str, before: float, after: float, noise: float, max_drop: float) -> Check:
    drop = 100 * (1 - after / before)
    allowed = max(max_drop, 100 * noise)
    moved = "fell" if after < before else "went"
    message = (
        f"{what} {moved} from {before:.2f}x to {after:.2f}x ({0.0 - round(drop):+.0f}%; threshold {max_drop:g}%, "
        f"noise {noise:.0%})"
    )
    return Check(name, drop <= allowed + 1e-9, rounded(drop, 4), rounded(allowed, 4), message)


def _speedup_check(label: str, before: Figures, after: Figures, workers: int, max_drop: float) -> Check:
    change = comparison.curve_change(before, after, workers)
    return _drop_check(
        f"max-drop{label}", f"speedup{label} at {workers} workers", change.before, change.after, change.noise, max_drop
    )


def _model_free_check(label: str, before: Figures, after: Figures, workers: int, max_drop: float) -> Check:
    """Compare harmonic means of the workers that the formula allows. A serial stretch pulls one down like a curve."""

    def allowed(figures: Figures) -> float:
        steps = sum(count / min(workers, value + 1) for value, count in figures.histogram.items() if value)
        return figures.transactions / max(1, steps + max(figures.serialization_points, figures.histogram.get(0, 0)))

    noise = comparison.curve_change(before, after, workers).noise
    what = f"parallelism{label} by the timestamps, up to {workers} workers,"
    return _drop_check(f"max-drop{label}", what, allowed(before), allowed(after), noise, max_drop)


def _floors(candidate: Summary, limits: Thresholds, workers: int) -> Iterator[Check]:
    if (least := limits.min_speedup) is not None:
        speedup = candidate.speedup_by_workers[workers]
        ends = _range(candidate, workers)
        possible = f"a replica may give {ends[0]:.1f}x to {ends[1]:.1f}x; " if ends else ""
        message = f"speedup at {workers} workers is {speedup:.2f}x ({possible}at least {least:g}x wanted)"
        yield Check("min-speedup", speedup >= least, speedup, least, message)
    if (most := limits.max_serialization_share) is not None:
        share = 100 * candidate.serialization_points / candidate.transactions
        message = f"{share:.1f}% of transactions are serialization points (at most {most:g}% wanted)"
        yield Check("max-serialization-share", share <= most, rounded(share, 4), most, message)
    if (most := limits.max_lag) is not None:
        streams = [stream for stream in candidate.streams if stream.transactions]
        checks = [_lag_check(stream, workers, most) for stream in streams]
        yield max(checks, key=lambda check: (not check.passed, check.value))


def _range(figures: Figures, workers: int) -> tuple[float, float] | None:
    for point in figures.curve:
        if point.workers == workers and point.speedup_low and point.speedup_high:
            return point.speedup_low, point.speedup_high
    return None


def _lag_check(stream: StreamFigures, workers: int, most: float) -> Check:
    if not (made := stream.forecast):
        raise uncalibrated()
    speedups = stream.speedup_by_workers
    needed = speedups[made.workers] / (made.sustained_headroom or math.inf)  # the speedup that sustains the load
    enough = [count for count in speedups if made.peak_lag_by_workers[count] <= most and speedups[count] >= needed]
    lag = made.peak_lag_by_workers[workers]
    message = f"peak lag at {workers} workers is {lag:.3g} s (at most {most:g} s wanted)"
    if speedups[workers] < needed:
        message = (
            f"{workers} workers cannot sustain this load: they apply {speedups[workers] / needed:.0%} of what is "
            f"written, so the lag, {lag:.3g} s in this test, would grow without end"
        )
    if workers not in enough:
        message += f"; {min(enough)} workers would pass" if enough else "; no number of workers would pass"
    elif (ends := _range(stream, workers)) and ends[0] < needed:
        message += f", but at the low end of its range, {ends[0]:.1f}x, the replica would not sustain this load"
    return Check("max-lag", workers in enough, lag, most, message)
