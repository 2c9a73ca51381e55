"""`analyze` on one screen: the risk, the curve, the leading findings, and how to see more."""

from collections.abc import Iterator

from mtsanalyze.advice import risk
from mtsanalyze.advice.risk import Finding
from mtsanalyze.records.settings import MEASURED_WORKERS, Replica
from mtsanalyze.records.summary import NO, UNKNOWN, Cause, CurvePoint, StreamFigures, Summary
from mtsanalyze.report import commands, outlook, writers
from mtsanalyze.report import wording as say
from mtsanalyze.report.terminal.pieces import Cell, bar, clipped, heading, height, indented, table, text

SCREEN = 40  # lines
_MOST_FINDINGS = 3
_MOST_STREAMS = 4
_LARGE_SHARE = 0.25  # a second writer is shown if it has this much
_BAR = 28
STYLES = {"bad": "bold red", "close": "bold yellow", "good": "bold green", "unknown": "bold"}


def render(summary: Summary, out: str | None, html: str | None) -> list[object]:
    """Shows fewer findings where three would not fit. Only a curve of many workers can make it longer."""
    for count in range(_MOST_FINDINGS, 0, -1):
        parts = list(_screen(summary, count, out, html))
        if height(parts) <= SCREEN:
            break
    return parts


def _screen(summary: Summary, count: int, out: str | None, html: str | None) -> Iterator[object]:
    stream = risk.by_urgency(summary.streams)[0]
    yield from answer(summary)
    findings = risk.ranked(stream)
    shown = [found for found in findings if not found.accepted][:count]
    if shown:
        yield ""
        title = "What would limit growth" if stream.risk == NO else "In the way"
        estimates = "estimates from a sample" if stream.gains_are_sampled else "estimates"
        yield heading(title) + text(f" ({estimates}, at {summary.settings.max_workers} workers)", "not bold dim")
        yield table(("", ""), (row for found in shown for row in _finding(found, stream, summary)), header=False)
    yield ""
    if summary.notes:
        more = f"Note 1 of {len(summary.notes)}" if len(summary.notes) > 1 else "Note"
        yield text(clipped(f"{more}: {summary.notes[0]}", lines=3), "yellow")
    read = f"Read {say.counted(stream.transactions, 'transaction')} of {stream.server_version or 'an unknown version'}"
    modelled = say.modelled(summary.settings, stream.applier)
    yield text(clipped(f"{read}, {say.span(stream)}. Modelled: {modelled}.", lines=2), "dim")
    yield text(_for_more(findings, shown, summary), "dim")
    yield from saved(out, html)


def answer(summary: Summary) -> Iterator[object]:
    """Yields the verdict, the fleet if there is one, and the curve of the stream that needs attention most."""
    streams = risk.by_urgency(summary.streams)
    stream = streams[0]
    view = outlook.of(stream, summary)
    whose = f"{view.lead}, for {stream.name}. {view.risk.why}" if len(streams) > 1 else view.headline
    yield text(clipped(whose, lines=3), STYLES[view.risk.tone])
    if summary.replica:
        yield text(clipped(say.live_replica(summary.replica, stream.recommended_workers), lines=3))
    if stream.risk not in (NO, UNKNOWN):
        yield text(clipped(f"The one thing to do: {say.uncapitalized(view.action.word)}.", lines=2), "bold")
    if len(streams) > 1:
        yield from _fleet(summary, streams)
    if stream.transactions:
        yield ""
        yield text(say.answer(stream, summary))
        yield from _curve(stream, summary)


def saved(out: str | None, html: str | None) -> Iterator[object]:
    places = [f"{what} {path}" for what, path in (("the analysis in", out), ("the report as", html)) if path]
    if places:
        yield text(f"Saved {' and '.join(places)}.", "dim")


def _fleet(summary: Summary, streams: list[StreamFigures]) -> Iterator[object]:
    count = say.counted(summary.transactions, "transaction")
    if summary.distinct_transactions < summary.transactions:
        count += f" ({summary.distinct_transactions:,} without copies)"
    rows = []
    for each in streams[:_MOST_STREAMS]:
        main = risk.main_limit(each, summary.settings.max_workers)
        figures = each.risk, str(each.recommended_workers), say.times(each.recommended_speedup)
        rows.append((clipped(each.name, width=28), *figures, clipped(say.finding(main), width=40) if main else "-"))
    yield ""
    yield heading(f"{len(streams)} streams with {count}")
    yield table(("stream", "risk", ">workers", ">speedup", "main limit"), rows)
    rest = f"{len(streams) - _MOST_STREAMS} more are in the report and the JSON. " * (len(streams) > _MOST_STREAMS)
    yield text(f"  {rest}The first follows; --stream shows another.", "dim")


def _shown(curve: list[CurvePoint], summary: Summary) -> list[CurvePoint]:
    """Past what was measured, the last point stands for all, unless the user chose the counts."""
    if not set(summary.settings.workers) >= set(Replica().workers):
        return curve
    most = max(MEASURED_WORKERS, summary.settings.max_workers)
    return [point for point in curve if point.workers <= most or point is curve[-1]]


def _curve(stream: StreamFigures, summary: Summary) -> Iterator[object]:
    shown = _shown(stream.curve, summary)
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
    yield indented(text(say.basis(summary), "dim"))
    if last.beyond_measured:
        yield indented(text("* What the log allows, not what a server will do.", "dim"))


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


def _finding(found: Finding, stream: StreamFigures, summary: Summary) -> Iterator[tuple[Cell, Cell]]:
    width = 90  # beside the id
    yield text(found.id, "bold"), text(clipped(say.capital(say.finding(found)), 2, width), "bold")
    yield "", clipped(say.cost_and_gain(found, stream, summary), 2, width)
    for place, writer in enumerate(found.writers[:2] if isinstance(found, Cause) else ()):
        if place == 0 or writer.share >= _LARGE_SHARE:
            yield "", text(clipped(writers.named(writer), 1, width), "cyan")


def _for_more(findings: list[Finding], shown: list[Finding], summary: Summary) -> str:
    said = []
    if shown:
        said.append(f"Add --finding {shown[0].id} for its evidence and steps")
    said.append(f"{'' if shown else 'Add '}--finding {commands.WORKERS} for the replica's settings")
    accepted = sum(found.accepted for found in findings)
    left = len(findings) - len(shown) - accepted
    others = [f"{count} {what}" for count, what in ((left, "more"), (accepted, "accepted")) if count]
    everything = f"all, with {' and '.join(others)}" if others else "all"
    return f"{', '.join(said)}, or --all-steps for {everything}."
