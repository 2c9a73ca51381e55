"""`analyze`: on one screen the answer, the curve and what stands in the way; then who writes it, and what to do."""

from collections.abc import Iterator

from mtsanalyze.records import appliers
from mtsanalyze.records.settings import MEASURED_WORKERS
from mtsanalyze.records.summary import Cause, CurvePoint, Fix, ReplicaLimit, StreamFigures, Summary, by_need
from mtsanalyze.report import commands
from mtsanalyze.report import wording as say
from mtsanalyze.report.terminal import steps, writers
from mtsanalyze.report.terminal.pieces import Cell, bar, heading, indented, labelled, table, text

_MOST_STREAMS = 20
_MOST_CAUSES = 4
_MOST_FIXES = 3
_MOST_TABLES = 5
_BAR = 28


def render(summary: Summary, out: str | None, html: str | None, all_steps: bool = False) -> Iterator[object]:
    streams = by_need(summary.streams)
    stream = streams[0]
    answer = say.answer(stream, summary)
    if len(streams) > 1:
        yield from _fleet(summary, streams)
        answer = f"{stream.name}: {answer}"
    if summary.replica:
        yield text(say.live_replica(summary.replica, stream.recommended_workers), "bold")
    yield text(answer, "bold green")
    yield text(say.obstacle(stream, summary.settings))
    if stream.transactions:
        yield ""
        yield from _curve(stream, summary)
        yield from _obstacles(stream, summary)
    yield ""
    yield heading("The log")
    yield labelled(_facts(stream, summary))
    for note in summary.notes:
        yield text(f"Note: {note}", "yellow")
    yield from _tables(stream)
    yield from writers.render(stream.causes[:_MOST_CAUSES])
    yield from _steps(stream, summary, all_steps)
    saved = [f"{what} {path}" for what, path in (("the analysis in", out), ("the report as", html)) if path]
    if saved:
        yield text(f"Saved {' and '.join(saved)}.", "dim")


def _fleet(summary: Summary, streams: list[StreamFigures]) -> Iterator[object]:
    count = say.counted(summary.transactions, "transaction")
    if summary.distinct_transactions < summary.transactions:
        count += f" ({summary.distinct_transactions:,} without copies)"
    yield heading(f"{len(streams)} streams with {count}, by need:")
    rows = [
        (
            each.name,
            f"{each.transactions:,}",
            str(each.recommended_workers),
            say.times(each.recommended_speedup),
            say.cause(each.causes[0]) if each.causes else "-",
        )
        for each in streams[:_MOST_STREAMS]
    ]
    yield table(("stream", ">transactions", ">workers", ">speedup", "main cause"), rows)
    hint = "The first follows; --stream shows another."
    if len(streams) > _MOST_STREAMS:
        hint = f"{len(streams) - _MOST_STREAMS} more are in the report and the JSON. {hint}"
    yield text(f"  {hint}", "dim")
    yield ""


def _shown(curve: list[CurvePoint]) -> list[CurvePoint]:
    """Where the curve has gone flat, its last point says it all."""
    last = curve[-1].speedup
    flat = [point for point in curve if point.workers > MEASURED_WORKERS and abs(point.speedup / last - 1) < 0.02]
    return [point for point in curve if point not in flat[:-1]]


def _curve(stream: StreamFigures, summary: Summary) -> Iterator[object]:
    shown = _shown(stream.curve)
    last = shown[-1]
    measured = max((point.speedup for point in shown if not point.beyond_measured), default=last.speedup)
    full_bar = max(measured, min(last.speedup, 2 * measured))
    rows = [_curve_row(point, full_bar) for point in shown]
    columns = [">workers", ">speedup", "", ">busy"]
    if last.speedup_low is not None:
        columns.append(">range")
    if last.seconds is not None:
        columns.append(">time")
    if last.retries is not None:
        columns.append(">retries")
    yield table(columns, rows)
    basis = say.basis(summary)
    if last.beyond_measured:
        basis += " * What the log allows, not what a server will do."
    yield indented(text(basis, "dim"))


def _curve_row(point: CurvePoint, full_bar: float) -> tuple[Cell, ...]:
    range_and_time = []
    if point.speedup_low is not None:
        range_and_time.append(f"{point.speedup_low:.1f}-{point.speedup_high:.1f}x")
    if point.seconds is not None:
        range_and_time.append(say.duration(point.seconds))
    if point.retries is not None:
        range_and_time.append(f"{point.retries:,}")
    return (
        f"{point.workers}{'*' if point.beyond_measured else ' '}",
        say.times(point.speedup),
        bar(point.speedup / full_bar, _BAR, estimate=point.beyond_measured),
        say.share(point.utilization),
        *(text(each, "dim") for each in range_and_time),
    )


def _obstacles(stream: StreamFigures, summary: Summary) -> Iterator[object]:
    now = stream.speedup_at(summary.settings.max_workers)
    rows: list[tuple[Cell, ...]] = []
    for cause in stream.causes[:_MOST_CAUSES]:
        title = text(say.cause(cause))
        if detail := say.cause_detail(cause):
            title += text(f" ({detail})", "dim")
        rows.append((say.share(cause.time_lost_share), say.gain(cause, now), title))
    for limit in stream.replica_limits:
        rows.append((say.share(limit.time_lost_share), say.gain(limit, now), f"replica: {say.limit(limit)}"))
    if not rows:
        return
    yield ""
    yield heading(f"In the way, at {summary.settings.max_workers} workers")
    yield table((">time lost", ">if fixed", ""), rows)
    if len(stream.fix_order) > 1:
        yield labelled([("Fix order", _fix_order(stream.fix_order[:_MOST_FIXES]))])


def _fix_order(fixes: list[Fix]) -> str:
    """Names the fixes by table alone, where that is enough to tell the fixes apart."""
    tables = {fix.table for fix in fixes if fix.table and len(fix.tables) <= 1 and not fix.together_with}
    by_table = len(tables) == len(fixes)
    return ", then ".join(f"{fix.table if by_table else say.fix(fix)} ({say.times(fix.speedup)})" for fix in fixes)


def _tables(stream: StreamFigures) -> Iterator[object]:
    busiest = sorted(stream.tables, key=lambda each: -max(each.rows or 0, each.transactions))[:_MOST_TABLES]
    if not busiest:
        return
    rows = [(each.table, f"{each.transactions:,}", "-" if each.rows is None else f"{each.rows:,}") for each in busiest]
    yield ""
    yield heading("Busiest tables")
    yield table(("table", ">transactions", ">rows"), rows)


def _steps(stream: StreamFigures, summary: Summary, all_steps: bool) -> Iterator[object]:
    if stream.steps:
        yield from steps.render("Setting up the replica", stream.steps, say.which_replica(stream, summary))
    findings: list[Cause | ReplicaLimit] = [*stream.causes, *stream.replica_limits]
    shown = findings if all_steps else say.first_to_fix(stream)
    for finding in shown:
        undo = finding.undo if isinstance(finding, Cause) else []
        more = []
        if undo and not all_steps:
            more.append("how to undo it")
        if finding is shown[-1] and len(shown) < len(findings):
            more.append("the other fixes")
        aside = f"--all-steps shows {' and '.join(more)}" if more else ""
        title = f"What to do about {say.finding(finding)}"
        yield from steps.render(title, finding.steps, aside, undo if all_steps else [])
        if isinstance(finding, Cause) and finding.cascades:
            yield table([name.lower() for name in commands.CASCADE_COLUMNS], commands.cascade_rows(finding))


def _facts(stream: StreamFigures, summary: Summary) -> Iterator[tuple[str, str]]:
    read = [say.counted(stream.transactions, "transaction"), say.counted(stream.files, "file"), say.size(stream.bytes)]
    yield "Read", ", ".join([*read, say.span(stream)])
    yield "Source", ", ".join(filter(None, (stream.server_version, say.tracking(stream)))) or "unknown"
    yield "Replica", say.modelled(summary.settings, stream.applier)
    if summary.calibration and summary.calibration.replica_log:
        yield "Costs", say.learned_costs(summary.calibration)
    if not stream.transactions:
        return
    yield "Ceiling", _ceiling(stream)
    if not appliers.named(stream.applier).speculates:  # those modes do not wait at the end of a commit group
        yield "Serial", _serialization_points(stream)
    if stream.stretches:
        longest = stream.stretches[0]
        count = say.counted(longest.transactions, "transaction")
        yield "Longest", f"serial stretch of {count} at {say.position(longest)}"
    if stream.worst_period:
        overall = say.times(stream.speedup_at(summary.settings.max_workers))
        yield "Worst", f"busy period {say.period(stream.worst_period)}, against {overall} overall"
    if len(stream.origins) > 1:
        yield "Origins", ", ".join(f"server {each.server_id}: {each.transactions:,}" for each in stream.origins[:6])
    if stream.forecast:
        yield "Lag", say.forecast(stream.forecast)[0]


def _ceiling(stream: StreamFigures) -> str:
    said = f"{say.times(stream.ceiling)} with {'the best number of' if stream.slower_from else 'unlimited'} workers"
    spread = stream.max_parallelism
    if spread.mean is not None:
        said += f"; max_parallelism p50 {spread.p50:,}, p90 {spread.p90:,}, max {spread.max:,}"
    return said


def _serialization_points(stream: StreamFigures) -> str:
    count = stream.serialization_points
    said = f"{say.counted(count, 'serialization point')} ({say.share(count / stream.transactions)})"
    leading = [each for each in stream.tables[:2] if each.serialization_points]
    if leading:
        said += ", most on " + ", ".join(f"{each.table} ({each.serialization_points:,})" for each in leading)
    return said
