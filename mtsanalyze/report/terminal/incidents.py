"""This shows in the terminal what `lag` found."""

from collections.abc import Iterator

import numpy as np

from mtsanalyze.advice.lag import see_more
from mtsanalyze.records.lag import Incident, Lag, Now
from mtsanalyze.report import incidents as tell
from mtsanalyze.report import wording as say
from mtsanalyze.report.terminal import steps
from mtsanalyze.report.terminal.pieces import clipped, heading, indented, labelled, sparkline, table, text

_COLUMNS = 64
_MOST_LISTED = 12
_MOST_EXPLAINED = 3


def render(found: Lag, html: str | None = None) -> Iterator[object]:
    if found.now:
        yield from _now(found.now)
    if found.peak_lag_seconds is not None:
        yield from _history(found)
    elif not found.now:
        yield text(tell.answer(found), "bold")
    for note in found.notes:
        yield text(note, "dim" if found.transactions else "")
    if html:
        yield text(f"The page is in {html}.", "dim")


def _now(now: Now) -> Iterator[object]:
    yield text(f"Now: {now.title}", "bold green" if now.certain and not now.reason else "bold yellow")
    for line in now.evidence:
        yield indented(text(line))
    if now.steps:
        yield from steps.render("What to do now", now.steps)
    if now.unseen:
        yield from steps.render("To see more", see_more(now.unseen))
    yield ""


def _history(found: Lag) -> Iterator[object]:
    """Beside the present moment, an incident that is over gets one line."""
    if found.now:
        yield text(f"Earlier: {tell.headline(found)}")
    else:
        yield text(tell.headline(found), "bold red" if found.incidents else "bold green")
    yield text(tell.scope(found))
    if len(found.lag) > 1:
        heights = _columns(found)
        yield ""
        yield (
            text("  lag ", "dim")
            + sparkline(heights, max(found.max_lag_seconds, *heights))
            + text(f" peak {tell.duration(found.peak_lag_seconds)}", "dim")
        )
    if len(found.incidents) > (0 if found.now else 1):
        yield from _listed(found)
    if found.now and found.incidents:
        yield indented(text("--html and --format json have the evidence and the steps for each.", "dim"))
    else:
        for incident in tell.worst_of_each_kind(found)[:_MOST_EXPLAINED]:
            yield from _explained(incident)
    yield ""


def _columns(found: Lag) -> list[float]:
    """Give the lag above its baseline, in equal steps of time. Where nothing was applied, nothing was behind."""
    times = np.array([say.parsed(point.time).timestamp() for point in found.lag])
    lags = np.array([point.lag_seconds for point in found.lag]) - (found.baseline_lag_seconds or 0)
    count = min(_COLUMNS, len(times))
    heights = np.zeros(count)
    np.maximum.at(heights, np.rint((times - times[0]) / np.ptp(times) * (count - 1)).astype(int), lags)
    return heights.tolist()


def _listed(found: Lag) -> Iterator[object]:
    worst = sorted(found.incidents, key=lambda each: -(each.peak_lag_seconds or 0))[:_MOST_LISTED]
    rows = [
        (say.moment(each.start), tell.lasted(each), tell.duration(each.peak_lag_seconds), tell.title(each))
        for each in sorted(worst, key=lambda each: each.start or "")
    ]
    shown = f", of which these are the worst {len(worst)}" if len(worst) < len(found.incidents) else ""
    yield ""
    yield heading(
        f"{say.counted(len(found.incidents), 'incident')} above {tell.duration(found.max_lag_seconds)}{shown}"
    )
    yield table(("from", ">lasted", ">peak", "reason"), rows)
    for incident in tell.worst_of_each_kind(found)[:_MOST_LISTED]:
        if times := tell.recurrence(found, incident):
            yield indented(text(f"{tell.heading(incident)} came {times}"))


def _explained(incident: Incident) -> Iterator[object]:
    yield ""
    yield heading(tell.heading(incident))
    for line in incident.evidence:
        yield indented(text(line))
    facts = [
        ("when", f"{tell.between(incident.start, incident.end)}{', where the logs end' if incident.ongoing else ''}"),
        ("peak lag", tell.duration(incident.peak_lag_seconds)),
        ("transaction", tell.transaction(incident)),
        ("reasons", tell.shares(incident)),
    ]
    for at, changed in enumerate(incident.changed):
        facts += [("" if at else "changed", clipped(tell.statement(changed), 2)), ("", tell.change(changed))]
    yield labelled((label, said) for label, said in facts if said)
    if incident.remedy:
        yield from steps.render(f"What to do: {incident.remedy}", tell.further_steps(incident), undo=incident.undo)
