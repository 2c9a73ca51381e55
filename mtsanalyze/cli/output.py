"""Results go to standard output; progress and warnings go to standard error."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Sequence

from mtsanalyze.support.errors import MtsError, reason
from mtsanalyze.support.plain_text import plain, plain_json
from mtsanalyze.support.progress import Progress, silent

_MOST_WARNINGS = 12


class ReaderGone(Exception):
    """Standard output is a pipe that nobody reads any more, as after `| head`."""


class CannotWrite(MtsError):
    """Standard output fails for another reason, such as a full disk."""


def prepare_streams() -> None:
    """A standard descriptor that is closed leads to /dev/null from now on, or the next open file would get its text."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdout = sys.stdout or os.fdopen(1, "w")
    sys.stderr = sys.stderr or os.fdopen(2, "w")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def write(result: str | bytes) -> None:
    try:
        if isinstance(result, bytes):
            sys.stdout.buffer.write(result)
        else:
            sys.stdout.write(result)
        sys.stdout.flush()
    except BrokenPipeError:
        raise ReaderGone from None
    except OSError as problem:
        raise CannotWrite(f"cannot write the output: {reason(problem)}. Check where it goes.") from None


def tell(line: str) -> None:
    """If standard error fails there is nowhere to say so, and the result and the exit code must not depend on it."""
    with contextlib.suppress(OSError):
        print(line, file=sys.stderr, flush=True)


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings[:_MOST_WARNINGS]:
        tell(f"warning: {plain(warning)}")
    if len(warnings) > _MOST_WARNINGS:
        tell(f"warning: and {len(warnings) - _MOST_WARNINGS:,} more; --format json lists them.")


def show(parts: Iterable[object]) -> None:
    from rich.console import Console

    from mtsanalyze.report.terminal.pieces import WIDTH

    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, WIDTH) if console.is_terminal else WIDTH
    with console.capture() as captured:
        for part in parts:
            console.print(part, crop=False)  # or a long statement would lose its end
    write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def show_json(document: object) -> None:
    from mtsanalyze.saved.documents import to_json

    write(plain_json(to_json(document)))


@contextlib.contextmanager
def progress(hidden: bool = False) -> Iterator[Progress]:
    if hidden or not sys.stderr.isatty():
        yield silent
        return
    from rich import progress as bars
    from rich.console import Console

    from mtsanalyze.report.wording import size

    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[amount]}"),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None, amount="")

        def update(stage: str, done: int = 0, total: int | None = None) -> None:
            nonlocal task
            if bar.tasks[0].description != stage:
                bar.remove_task(task)
                task = bar.add_task(stage, total=total, amount="")
            amount = size(done) if done or total else ""
            if total:
                amount += f" of {size(total)}"
            if left := bar.tasks[0].time_remaining:
                amount += f", {left // 60:.0f}:{left % 60:02.0f} left"
            bar.update(task, completed=done, amount=amount)

        yield update
