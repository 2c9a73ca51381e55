"""`watch`."""

import time
from collections import deque
from collections.abc import Iterable, Sequence

from rich.console import Group
from rich.live import Live

from mtsanalyze.records.results import Snapshot
from mtsanalyze.report import wording as say
from mtsanalyze.report.terminal.pieces import heading, sparkline, table, text
from mtsanalyze.support.plain_text import plain

_HISTORY = 40
_OLD_SECONDS = 10


def show(snapshots: Iterable[Snapshot]) -> None:
    history: deque[Snapshot] = deque(maxlen=_HISTORY)
    with Live(text("Reading the newest log...", "dim"), auto_refresh=False) as live:
        live.refresh()
        for snapshot in snapshots:
            history.append(snapshot)
            live.update(_screen(list(history)), refresh=True)


def line(now: Snapshot) -> str:
    """Gives one line, for output that is no terminal."""
    parts = [
        _as_of(now) or time.strftime("%H:%M:%S UTC", time.gmtime()),
        f"{now.file}:{now.position}" if now.file else "no transactions yet",
        say.counted(now.transactions, "transaction"),
        f"{say.number(now.transactions_per_second)}/s",
        f"parallelism {_speedup(now)}",
        f"top cause: {say.cause(now.top_cause)} ({now.top_cause.cause})" if now.top_cause else None,
        now.warning,
        *now.notes,
    ]
    return plain("  ".join(filter(None, parts)))


def _speedup(now: Snapshot) -> str:
    bound = "at most " if now.unseen_conflicts_share else ""
    return f"{bound}{say.times(now.speedup)} at {now.workers} workers"


def _as_of(now: Snapshot) -> str | None:
    """Dates figures that are not of the present, as when the server is idle or an old log is being read."""
    if now.age_seconds is None or now.age_seconds < _OLD_SECONDS:
        return None
    return f"as of {say.moment(now.last_time)}, {say.duration(round(now.age_seconds))} ago"


def _screen(history: Sequence[Snapshot]) -> Group:
    now = history[-1]
    rates = [each.transactions_per_second for each in history]
    speedups = [each.speedup or 0 for each in history]
    rows = [
        ("Parallelism", _speedup(now), sparkline(speedups, now.workers)),
        (
            "Write rate",
            f"{say.number(now.transactions_per_second)}/s, {say.size(now.bytes_per_second)}/s",
            sparkline(rates),
        ),
        ("Workers to run", say.number(now.recommended_workers), ""),
        ("Serial", f"{say.share(now.serialization_share)} of transactions", ""),
    ]
    cause = now.top_cause
    return Group(
        heading(f"{now.file}:{now.position}" if now.file else "No transactions yet")
        + text(f"  {now.transactions:,} transactions seen", "not bold dim")
        + text(f"  {_as_of(now) or ''}", "not bold yellow"),
        table(("", "", ""), rows, header=False),  # type: ignore[arg-type]
        text(
            f"  Top cause: {say.cause(cause)}; fixed, {say.gain(cause, now.speedup)}"
            if cause
            else "  No cause costs 2% of the time."
        ),
        *(text(f"  {note}", "yellow") for note in now.notes),
        text(now.warning, "yellow")
        if now.warning
        else text(f"  Estimated from the last {now.window_transactions:,} transactions. Ctrl-C ends.", "dim"),
    )
