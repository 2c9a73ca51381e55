"""`compare`: both curves, and what accounts for the change."""

from collections.abc import Iterator

from mtsanalyze.records.results import Change, Comparison
from mtsanalyze.records.settings import MEASURED_WORKERS
from mtsanalyze.report import wording as say
from mtsanalyze.report import writers
from mtsanalyze.report.terminal.pieces import bar, clipped, heading, table, text

_BAR = 18
_MOST_LISTED = 3


def render(compared: Comparison) -> Iterator[object]:
    worse = compared.speedup.change < -compared.speedup.noise
    yield text(say.change(compared), "bold red" if worse else "bold green")
    for label, causes in ("New", compared.new_causes), ("Gone", compared.gone_causes):
        for cause in causes[:_MOST_LISTED]:
            share = say.share(cause.time_lost_share)
            yield text(f"{label}, {share} of the time: {clipped(say.cause(cause), width=65)} ({cause.id})")
    for grown in compared.writers[:_MOST_LISTED]:
        yield text(clipped(writers.change(grown)))
    points = [
        point for point in compared.curve if point.workers <= max(MEASURED_WORKERS, compared.workers)
    ] or compared.curve
    top = max((max(point.before, point.after) for point in points), default=1)
    rows = [
        (
            str(p.workers),
            say.times(p.before),
            bar(p.before / top, _BAR, "dim"),
            say.times(p.after),
            bar(p.after / top, _BAR),
            f"{p.change:+.0%}",
            text(f"{p.noise:.0%}", "dim"),
        )
        for p in points
    ]
    yield from ("", table((">workers", ">before", "", ">after", "", ">change", ">noise"), rows), "")
    yield table(
        ("", ">before", ">after"),
        [
            (say.FIGURES[name], say.figure(name, c.before), say.figure(name, c.after))
            for name, c in compared.figures.items()
        ],
    )
    if compared.tables:
        tables = [
            (each.table, _arrow(each.time_lost_share), _arrow(each.serialization_share), say.position(each.first))
            for each in compared.tables
        ]
        yield from (
            "",
            heading("Tables behind the change"),
            table(("table", ">time lost", ">serialization points", "first at"), tables),
        )
    yield from ("", text(f"Modelled: {say.modelled(compared.after.settings, compared.after.applier)}.", "dim"))
    yield from (text(f"Note: {note}", "yellow") for note in compared.notes)


def _arrow(change: Change) -> str:
    return f"{say.share(change.before)} -> {say.share(change.after)}"
