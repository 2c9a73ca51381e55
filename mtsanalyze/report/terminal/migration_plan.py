"""A migration's plan in the terminal."""

from collections.abc import Iterator

from rich.segment import Segment, Segments

from mtsanalyze.records.migration_plan import MigrationPlan, PlannedStatement
from mtsanalyze.report.terminal.pieces import heading, indented, table, text
from mtsanalyze.support.amounts import duration
from mtsanalyze.support.plain_text import plain


def render(plan: MigrationPlan) -> Iterator[object]:
    yield heading(f"{plan.outcome}.")
    yield ""
    has_files = len({statement.file for statement in plan.statements}) > 1
    rows = [
        (each.place if has_files else str(each.line), each.title, each.method, _lag(each)) for each in plan.statements
    ]
    yield table(("Line", "Statement", "How", ">Replicas stand still"), rows)
    for statement in plan.statements:
        if statement.findings:
            yield from _findings(statement)
    for note in plan.notes:
        yield ""
        yield text(note, "dim")


def _lag(statement: PlannedStatement) -> str:
    if statement.lag_seconds is None:
        return "unknown" if statement.lag_high is None else f"up to {duration(statement.lag_high)}"
    return duration(statement.lag_seconds) if statement.lag_seconds else "no"


def _findings(statement: PlannedStatement) -> Iterator[object]:
    yield ""
    yield heading(f"{statement.place}: {statement.title}")
    for finding in statement.findings:
        style = "yellow" if finding in statement.open_findings else "dim"
        yield indented(text(f"{finding.label}: ", style) + text(finding.message))
    if statement.open_findings:
        yield from (indented(step.text) for step in statement.steps)
        if statement.online_copy:
            yield Segments([Segment(plain(statement.online_copy.command)), Segment.line()])
