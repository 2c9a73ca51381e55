"""A migration's plan in the terminal."""

from collections.abc import Iterator

from rich.segment import Segment, Segments

from mtsanalyze.records.migration_plan import MigrationPlan, PlannedStatement
from mtsanalyze.report.terminal.pieces import heading, indented, table, text
from mtsanalyze.support.amounts import counted, duration
from mtsanalyze.support.plain_text import plain


def render(plan: MigrationPlan) -> Iterator[object]:
    count = counted(len(plan.statements), "statement")
    if troubled := sum(bool(statement.open_findings) for statement in plan.statements):
        yield heading(f"{troubled:,} of {count} {'needs' if troubled == 1 else 'need'} attention, on {plan.server}.")
    else:
        yield heading(f"Nothing in {count} needs attention, on {plan.server}.")
    yield ""
    has_files = len({statement.file for statement in plan.statements}) > 1
    rows = [
        (f"{each.file}:{each.line}" if has_files else str(each.line), each.title, each.method, _lag(each))
        for each in plan.statements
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
    yield heading(f"{statement.file}:{statement.line}: {statement.title}")
    for finding in statement.findings:
        aside = ", accepted" if finding.accepted else ", minor" if finding.minor else ""
        yield indented(text(f"{finding.finding}{aside}: ", "dim" if aside else "yellow") + text(finding.message))
    if statement.open_findings:
        yield from (indented(step.text) for step in statement.steps)
        if statement.online_copy:
            yield Segments([Segment(plain(statement.online_copy.command)), Segment.line()])
