"""Steps in the terminal: prose is indented and folded, and a statement is one whole line at the margin."""

from collections.abc import Iterable, Iterator, Sequence

from rich.segment import Segment, Segments
from rich.style import Style

from mtsanalyze.records.summary import Step
from mtsanalyze.report import commands
from mtsanalyze.report.terminal.pieces import heading, indented, text
from mtsanalyze.support.plain_text import plain

_STATEMENT = Style(color="cyan")
_UNDO = Style(dim=True)


def render(title: str, steps: Iterable[Step], aside: str = "", undo: Iterable[Step] = ()) -> Iterator[object]:
    yield ""
    yield heading(title) + text(f" ({aside})" if aside else "", "not bold dim")
    for paragraph in commands.paragraphs(steps):
        yield indented(text(f"{paragraph.place}: ", "dim") + text(paragraph.text))
        yield from (_line(statement, _STATEMENT) for statement in paragraph.statements)
    # The way back is commented out, so that a paste which goes too far does not take the fix back.
    for paragraph in commands.paragraphs(undo):
        yield indented(text(f"To undo it, {paragraph.place.lower()}: {paragraph.text}", "dim"))
        yield from (_line(f"-- {statement}", _UNDO) for statement in paragraph.statements)


def in_a_shell(lead: str, lines: Sequence[str]) -> Iterator[object]:
    """They are indented, so that only what is for a mysql client stands at the margin."""
    if lines:
        yield indented(text(lead, "dim"))
        yield from (_line(f"    {line}", _STATEMENT) for line in lines)


def _line(statement: str, style: Style) -> Segments:
    return Segments([Segment(plain(statement), style), Segment.line()])
