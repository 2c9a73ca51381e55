"""`whatif`: curves side by side."""

from collections.abc import Iterator

from mtsanalyze.records import appliers
from mtsanalyze.records.causes import LIMIT_TITLES
from mtsanalyze.records.settings import DEFAULT_WORKERS, MEASURED_WORKERS
from mtsanalyze.records.summary import StreamFigures, Summary, by_need
from mtsanalyze.report import wording as say
from mtsanalyze.report.terminal.pieces import Cell, bar, heading, table, text

_GROUPS = {
    "logged": "",
    "mode": "mode",
    "policy": "source",
    "history": "source",
    "replica": "replica",
    "fix": "workload",
}


def render(summary: Summary) -> Iterator[object]:
    for stream in by_need(summary.streams):
        yield from _stream(stream, summary)
    basis = f"Speedup over one worker, estimated for {say.modelled(summary.settings, summary.applier)}."
    if appliers.named(summary.applier).has_tracking_policy:
        basis += " old-commit-order is an upper bound."
    yield text(basis, "dim")
    yield from (text(f"Note: {note}", "yellow") for note in summary.notes)


def _findings_names(stream: StreamFigures) -> dict[str, str]:
    """A scenario that deals with one finding is shown under that finding's own name."""
    fixed = {" ".join(filter(None, (each.cause, each.table, "fixed"))): each for each in stream.causes}
    lifted = {f"{limit} lifted": f"without {title}" for limit, title in LIMIT_TITLES.items()}
    return lifted | {name: f"fixing {say.cause(cause)}" for name, cause in fixed.items()}


def _stream(stream: StreamFigures, summary: Summary) -> Iterator[object]:
    most = summary.settings.max_workers
    prefix = f"{stream.name}: " if len(summary.streams) > 1 else ""
    if not stream.scenarios:
        yield from (heading(prefix + say.answer(stream, summary)), "")
        return
    logged = stream.scenarios[0]
    scenarios = stream.scenarios
    if appliers.named(stream.applier).parallel_mode:  # MariaDB has no tracking policy to choose
        scenarios = [each for each in scenarios if each.group not in ("policy", "history")]
    names = _findings_names(stream)
    best = max(scenarios, key=lambda scenario: scenario.speedups[most])
    now = logged.speedups[most]
    then = best.speedups[most]
    if then > 1.02 * now:
        change = f"from {say.times_beside(now, then)} to {say.times_beside(then, now)}"
        answer = f'The most is gained by "{names.get(best.name, best.name)}": {most} workers go {change}.'
    else:
        answer = f"None of these changes improves on {say.times(now)} at {most} workers."
    yield text(prefix + answer, "bold green")
    counts = list(logged.speedups)
    if tuple(summary.settings.workers) == DEFAULT_WORKERS:
        counts = [count for count in counts if 1 < count <= MEASURED_WORKERS or count == most]
    rows: list[tuple[Cell, ...]] = [
        (
            text(_GROUPS[each.group], "dim"),
            names.get(each.name, each.name),
            *(say.times(each.speedups[count]) for count in counts),
            bar(each.speedups[most] / best.speedups[most], 12),
        )
        for each in scenarios
    ]
    yield from ("", table(("", "workers", *(f">{count}" for count in counts), ""), rows), "")
    risky = [each for each in stream.scenarios if each.risk]
    for scenario in risky:
        yield text(f"Risk of {scenario.name}: {scenario.risk}", "yellow")
    if risky:
        yield text("These speed one worker up too, so their speedup can pass the number of workers.", "dim")
    if tracking := say.tracking(stream):
        yield text(f"As logged: {tracking}.", "dim")
