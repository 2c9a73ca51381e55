"""`analyze --finding` and `--all-steps`: each finding with its evidence and its steps, and the facts of the log."""

from collections.abc import Iterator, Mapping

from mtsanalyze.advice import risk
from mtsanalyze.advice.risk import Finding
from mtsanalyze.records import appliers
from mtsanalyze.records.summary import NO, Cause, StreamFigures, Summary
from mtsanalyze.report import commands, ticket
from mtsanalyze.report import wording as say
from mtsanalyze.report.terminal import analysis, steps
from mtsanalyze.report.terminal.pieces import heading, indented, labelled, table, text
from mtsanalyze.support.errors import MtsError

LogPaths = Mapping[tuple[str, str], str]

_MOST_TABLES = 5


def one(wanted: str, summary: Summary, log_paths: LogPaths) -> list[object]:
    """Shows the finding of that id, in the first stream that has it."""
    streams = risk.by_urgency(summary.streams)
    if wanted == commands.WORKERS:
        return [text(say.answer(streams[0], summary)), *_workers(streams[0], summary)]
    for stream in streams:
        for found in risk.ranked(stream):
            if wanted.lower() in risk.ids_of(found):
                return list(_finding(found, stream, summary, log_paths))
    known = ", ".join([commands.WORKERS, *(found.id for found in risk.ranked(streams[0])[:10])])
    raise MtsError(f"this analysis has no finding {wanted}. Give --finding one of: {known}.")


def every(summary: Summary, log_paths: LogPaths) -> Iterator[object]:
    stream = risk.by_urgency(summary.streams)[0]
    yield from analysis.answer(summary)
    yield ""
    yield heading("The log")
    yield labelled(_facts(stream, summary))
    for note in summary.notes:
        yield text(f"Note: {note}", "yellow")
    yield from _tables(stream)
    yield from _workers(stream, summary)
    for found in risk.ranked(stream):
        yield ""
        yield from _finding(found, stream, summary, log_paths)


def _workers(stream: StreamFigures, summary: Summary) -> Iterator[object]:
    if stream.steps:
        title = "Setting up the replica for growth" if stream.risk == NO else "Setting up the replica"
        yield from steps.render(title, stream.steps, say.which_replica(stream, summary))


def _finding(found: Finding, stream: StreamFigures, summary: Summary, log_paths: LogPaths) -> Iterator[object]:
    card = ticket.of(found, stream, summary)
    yield heading(f"{found.id}  {card.title}")
    for paragraph in filter(None, (card.meaning, " ".join([*card.evidence, card.gain]))):
        yield indented(paragraph)
    for statement in card.statements:
        yield indented(text(statement.about, "dim"))
        yield table(("", ""), [("", text(statement.text, "cyan"))], header=False)
    if card.statements_note:
        yield indented(text(card.statements_note, "dim"))
    if isinstance(found, Cause) and found.first:
        shown = commands.to_show(found.first, log_paths.get((found.first.stream, found.first.file)))
        yield from steps.in_a_shell("These show the first transaction that waits, and its last_committed:", shown)
    undo = found.undo if isinstance(found, Cause) else []
    title = "What to do if the load grows" if stream.risk == NO else "What to do"
    yield from steps.render(title, found.steps, undo=undo)
    if card.cascades:
        yield table([name.lower() for name in commands.CASCADE_COLUMNS], card.cascades)


def _tables(stream: StreamFigures) -> Iterator[object]:
    busiest = sorted(stream.tables, key=lambda each: -max(each.rows or 0, each.transactions))[:_MOST_TABLES]
    if not busiest:
        return
    rows = [(each.table, f"{each.transactions:,}", "-" if each.rows is None else f"{each.rows:,}") for each in busiest]
    yield ""
    yield heading("Busiest tables")
    yield table(("table", ">transactions", ">rows"), rows)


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
    if len(stream.fix_order) > 1:
        yield "Fix order", say.fix_order(stream)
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
