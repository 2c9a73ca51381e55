"""Writers in words, for every kind of output. The text comes from a log, so each output must still escape it."""

from mtsanalyze.records import writers
from mtsanalyze.records.writers import WorkChange, Writer, WriterChange
from mtsanalyze.report import wording

_MOST_BESIDE = 3
_SIDES = {writers.WAITS: "it waits", writers.AWAITED: "others wait for it"}
_ROW_EVENTS = {writers.INSERT: "INSERT INTO", writers.UPDATE: "UPDATE", writers.DELETE: "DELETE FROM"}


def statement(writer: Writer) -> str:
    """Its own, or else as much of one as the row events show."""
    if writer.statement:
        return writer.statement
    said = f"{_ROW_EVENTS.get(writer.operation, 'a statement on')} {writer.table}"
    if writer.columns:
        said += " SET " + ", ".join(f"{column} = ..." for column in writer.columns)
    return said


def origin(writer: Writer) -> str:
    """Says where in the application it comes from, if it has tags."""
    tags = dict(writer.tags)
    places = [tags.pop(name) for name in ("route", "job", "caller") if name in tags]
    if "controller" in tags and "action" in tags:
        places.append(f"{tags.pop('controller')}#{tags.pop('action')}")
    return ", ".join(places or (f"{name} {value}" for name, value in tags.items()))


def beside(writer: Writer) -> str:
    """Names the other tables that its transactions write."""
    more = len(writer.beside) - _MOST_BESIDE
    return ", ".join(writer.beside[:_MOST_BESIDE]) + (f" and {more} more" if more > 0 else "")


def side(writer: Writer) -> str:
    """Says which side of the conflicts it is on, unless it is on both."""
    return _SIDES.get(writer.side or "", "")


def named(writer: Writer) -> str:
    said = statement(writer)
    if place := origin(writer):
        said += f", from {place}"
    return f"{said} ({side(writer)})" if side(writer) else said


def work(grown: WorkChange, per_request: bool) -> str:
    label = "Grown work" if grown.before else "New work"
    if per_request:
        return f"{label}, +{grown.after - grown.before:.0%} for each request: {named(grown.writer)}"
    return f"{label}, {wording.share(grown.after)} of the replica's work: {named(grown.writer)}"


def change(grown: WriterChange, has_baseline: bool = True) -> str:
    after = wording.share(grown.after)
    if not has_baseline:
        return f"Writer, {after} of the time: {named(grown.writer)}"
    if grown.before:
        return f"Grown writer, {wording.share(grown.before)} -> {after} of the time: {named(grown.writer)}"
    return f"New writer, {after} of the time: {named(grown.writer)}"
