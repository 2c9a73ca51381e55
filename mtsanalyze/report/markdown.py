"""Text from a log, as Markdown that shows that text and does nothing else."""

import html
import re
from collections.abc import Iterable, Sequence

from mtsanalyze.support.plain_text import plain


def text(words: str) -> str:
    words = html.escape(plain(words), quote=False)
    words = re.sub(r"[\\`*_\[\]|~#$!]", r"\\\g<0>", words)
    # A mention or a link needs no markup, so those are broken by an invisible comment.
    return re.sub(r"@|:(?=//)|www(?=\.)", r"\g<0><!---->", words)


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    lines = [columns, ["---"] * len(columns), *([text(cell) for cell in row] for row in rows)]
    return [f"| {' | '.join(line)} |" for line in lines]


def block(lines: Iterable[str], language: str) -> list[str]:
    """The fence is longer than any run of backticks inside, so that nothing there can close it."""
    shown = [plain(line) for line in lines]
    longest = max((len(run) for line in shown for run in re.findall("`+", line)), default=0)
    fence = "`" * max(3, longest + 1)
    return [fence + language, *shown, fence]
