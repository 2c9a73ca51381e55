"""Text, tables and bars. All text passes through here, so nothing from a log is taken for markup or an escape."""

import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from mtsanalyze.support.plain_text import plain

Cell = str | Text
WIDTH = 100


def text(content: str, style: str = "") -> Text:
    return Text(plain(content), style)


def clipped(content: str, lines: int = 1, width: int = WIDTH) -> str:
    """Cuts it to what fits into so many lines."""
    if lines == 1:
        shown = plain(content)
        return shown if len(shown) <= width else f"{shown[: width - 3]}..."
    if len(textwrap.wrap(plain(content), width)) <= lines:
        return content
    return " ".join(textwrap.wrap(plain(content), width, max_lines=lines, placeholder=" ..."))


def height(parts: Iterable[Any]) -> int:
    console = Console(width=WIDTH)
    return sum(len(console.render_lines(part, pad=False)) for part in parts)


def heading(content: str) -> Text:
    return text(content, "bold")


def table(columns: Sequence[str], rows: Iterable[Sequence[Cell]], header: bool = True) -> Table:
    """A column whose name begins with `>` is aligned to the right."""
    made = Table(box=None, show_header=header, header_style="dim", padding=(0, 0, 0, 2), pad_edge=True)
    for name in columns:
        right = name.startswith(">")
        made.add_column(text(name.lstrip(">")), justify="right" if right else "left", overflow="fold", no_wrap=right)
    for row in rows:
        made.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    return made


def indented(content: Cell) -> Table:
    return table(("",), [(content,)], header=False)


def labelled(rows: Iterable[tuple[str, str]]) -> Table:
    return table(("", ""), [(text(label, "dim"), said) for label, said in rows], header=False)


def _has_blocks() -> bool:
    return (sys.stdout.encoding or "").lower().startswith("utf")


def bar(fraction: float, width: int, style: str = "cyan", estimate: bool = False) -> Text:
    full, light = ("█", "░") if _has_blocks() else ("#", ".")
    return Text((light if estimate else full) * max(1, round(min(1, fraction) * width)), style, no_wrap=True)


def sparkline(values: Sequence[float], most: float | None = None) -> Text:
    levels = "▁▂▃▄▅▆▇█" if _has_blocks() else "_.-~=+*#"
    top = most or max(values, default=0) or 1
    return Text("".join(levels[min(7, int(8 * value / top))] for value in values), "cyan", no_wrap=True)
