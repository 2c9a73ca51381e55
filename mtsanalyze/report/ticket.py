"""A cause as a card that stands alone, for someone who has not seen the report. The page and the Markdown share it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from mtsanalyze.advice import catalogue, risk
from mtsanalyze.advice.situation import listed, table_names
from mtsanalyze.records.summary import NO, Cause, Figures, ReplicaLimit, StreamFigures, Summary
from mtsanalyze.records.writers import Writer
from mtsanalyze.report import commands, markdown, writers
from mtsanalyze.report import wording as say
from mtsanalyze.report.commands import Paragraph

_MOST_TABLES = 20


@dataclass(frozen=True)
class Statement:
    text: str
    about: str


@dataclass(frozen=True, kw_only=True)
class Ticket:
    id: str
    title: str
    speedups: str  # such as `2.5x → 5.5x`
    time_lost_share: float
    meaning: str = ""
    statements: list[Statement] = field(default_factory=list)
    statements_note: str = ""
    evidence: list[str]
    change: str
    steps: list[Paragraph]
    cascades: list[tuple[str, ...]] = field(default_factory=list)
    undo: list[Paragraph] = field(default_factory=list)
    gain: str
    source: str


def of(found: Cause | ReplicaLimit, stream: StreamFigures | Summary, summary: Summary) -> Ticket:
    """`stream` has the figures that it is one of: those of a stream, or of the whole summary."""
    workers = summary.settings.max_workers
    now = stream.speedup_at(workers)
    cost = f"It costs an estimated {say.share(found.time_lost_share)} of a replica's time with {workers} workers."
    ticket = Ticket(
        id=found.id,
        title=say.capital(say.finding(found)),
        speedups=say.before_and_after(found, now),
        time_lost_share=found.time_lost_share,
        evidence=[cost],
        change=found.remedy,
        steps=commands.paragraphs(step for step in found.steps if step.text != found.remedy),
        gain=_gain(found, stream, workers),
        source=_source(stream, summary),
    )
    if found.accepted:
        ticket.evidence.append("The team has accepted it.")
    elif stream.risk == NO:
        ticket.evidence.append("Nothing needs doing at this load.")
    if isinstance(found, ReplicaLimit):
        return ticket
    return replace(
        ticket,
        meaning=catalogue.cause_meaning(found),
        statements=[_statement(writer) for writer in found.writers],
        statements_note=found.writers_note,
        evidence=[*ticket.evidence, *_evidence(found, stream)],
        cascades=commands.cascade_rows(found),
        undo=commands.paragraphs(found.undo),
        gain=ticket.gain + _later_gain(found, stream),
    )


def _statement(writer: Writer) -> Statement:
    about = f"About {say.share(writer.share)} of the lost time"
    if origin := writers.origin(writer):
        about += f", from {origin}"
    if side := writers.side(writer):
        about += f"; {side}"
    if beside := writers.beside(writer):
        about += f"; its transactions also write {beside}"
    return Statement(writers.statement(writer), f"{about}.")


def _evidence(cause: Cause, stream: Figures) -> list[str]:
    found = []
    if cause.occurrences or cause.waits:
        first = f" The first wait is at {say.position(cause.first)}." if cause.first else ""
        found.append(f"In {say.counted(stream.transactions, 'transaction')} it occurs {say.when(cause)}.{first}")
    if cause.index:
        value = "" if cause.value is None else f" ({cause.value})"
        found.append(
            f"Index {cause.index} has {say.share(cause.index_share)} of the conflicts, "
            f"and one value{value} has {say.share(cause.row_share)} of those."
        )
    if len(tables := table_names(cause)) > 1:
        found.append(f"The fix must cover {listed(tables, _MOST_TABLES)}.")
    return found


def _gain(found: Cause | ReplicaLimit, stream: Figures, workers: int) -> str:
    now = stream.speedup_at(workers)
    reached = risk.speedup_reached(found)
    others = say.behind(found, stream) if isinstance(found, Cause) and found.hidden else ""
    if reached is None or not now:
        return f"None without a fix for {others or 'other causes'}."
    gain = (
        f"with {workers} workers, the estimated speedup over one worker goes from {say.times_beside(now, reached)} "
        f"to {say.gain(found, now).replace('up to', 'at most')}."
    )
    if others:
        return f"None by itself. Together with a fix for {others}, and {gain}"
    if isinstance(found, Cause) and say.at_present(found):
        gain += f" It reaches that{say.at_present(found)}."
    return say.capital(gain)


def _later_gain(cause: Cause, stream: Figures) -> str:
    """A small gain today may be a large one once the causes before it are gone."""
    for place, fix in enumerate(stream.fix_order):
        if place and (fix.cause, fix.table) == (cause.cause, cause.table) and not fix.together_with:
            earlier = listed([say.fix(each, stream) for each in stream.fix_order[:place]])
            before = say.times(stream.fix_order[place - 1].speedup)
            bound = "at most " if cause.gain_is_bound else ""
            return f" After a fix for {earlier}, it goes from {before} to {bound}{say.times(fix.speedup)}."
    return ""


def _source(stream: StreamFigures | Summary, summary: Summary) -> str:
    streams = [stream] if isinstance(stream, StreamFigures) else stream.streams
    names = listed([each.name for each in streams])
    said = f"From mtsanalyze, on {say.counted(stream.transactions, 'transaction')} of {names}, {say.span(stream)}."
    if len(streams) == 1:
        said += f" The replica: {say.which_replica(streams[0], summary)}."
    return said


def as_markdown(ticket: Ticket) -> list[str]:
    """Gives its lines. No line begins with text from a log, where a `-` or a `/` would mean something."""
    text = markdown.text
    blocks = [[f"## Replication: {text(ticket.title)} ({text(ticket.id)})"]]
    if ticket.meaning:
        blocks.append([text(ticket.meaning)])
    if ticket.statements:
        blocks.append(["### Written by"])
    for statement in ticket.statements:
        blocks += [[text(statement.about)], markdown.block([statement.text], "sql")]
    if ticket.statements_note:
        blocks.append([f"Note: {text(ticket.statements_note)}"])
    blocks += [["### Evidence"], [f"- {text(line)}" for line in ticket.evidence]]
    blocks += [["### The change"], [f"**In short:** {text(ticket.change)}"]]
    blocks += _as_blocks(ticket.steps)
    if ticket.cascades:
        blocks.append(markdown.table(commands.CASCADE_COLUMNS, ticket.cascades))
    if ticket.undo:
        blocks += [["### To undo it"], *_as_blocks(ticket.undo)]
    blocks += [["### The gain"], [text(ticket.gain)], [text(ticket.source)]]
    return [line for block in blocks for line in (*block, "")][:-1]


def _as_blocks(paragraphs: list[Paragraph]) -> Iterator[list[str]]:
    for paragraph in paragraphs:
        yield [f"**{markdown.text(paragraph.place)}:** {markdown.text(paragraph.text)}"]
        if paragraph.statements:
            yield markdown.block(paragraph.statements, "sql")
