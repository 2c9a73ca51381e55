"""`check` on one screen: a row for each replica, and what to do about those that need it."""

from collections.abc import Iterator

from mtsanalyze.records.check import Check, ReplicaCheck
from mtsanalyze.records.summary import NO, UNKNOWN
from mtsanalyze.report import checkup, incidents, outlook, writers
from mtsanalyze.report import wording as say
from mtsanalyze.report.terminal import steps
from mtsanalyze.report.terminal.analysis import SCREEN, STYLES
from mtsanalyze.report.terminal.pieces import clipped, heading, height, labelled, table, text

_BESIDE_A_LABEL = 86  # columns


def render(found: Check, html: str | None, all_steps: bool) -> list[object]:
    """Steps are shown whole or not at all. They give way first, and then the least urgent replicas' details."""
    count = len(found.replicas)
    if all_steps:
        return list(_screen(found, count, count, html))
    pressing = sum(each.risk not in (NO, UNKNOWN) for each in found.replicas)
    attempts = [(count, stepped) for stepped in range(pressing, 0, -1)] + [(shown, 0) for shown in range(count, -1, -1)]
    for shown, stepped in attempts:
        parts = list(_screen(found, shown, stepped, html))
        if height(parts) <= SCREEN:
            break
    return parts


def _screen(found: Check, shown: int, stepped: int, html: str | None) -> Iterator[object]:
    yield text(checkup.headline(found), STYLES[outlook.tone_of(found.risk)])
    if found.replicas:
        yield ""
        yield table(
            ("replica", "source", "risk", ">lag", ">workers", "can grow", ">incidents"), map(_row, found.replicas)
        )
    for place, replica in enumerate(found.replicas[:shown]):
        yield ""
        yield heading(replica.name)
        yield labelled((label, clipped(said, 3, _BESIDE_A_LABEL)) for label, said in _facts(replica))
        if place < stepped and replica.steps:
            yield from steps.render(
                f"Steps for {replica.name}", replica.steps, f"its source is {replica.source}", replica.undo
            )
    yield ""
    for note in checkup.notes(found):
        yield text(note, "yellow")
    if shown < len(found.replicas) or any(each.steps for each in found.replicas[stepped:]):
        yield text("Add --all-steps for every replica's answer and steps.", "dim")
    if html:
        yield text(f"The page is in {html}.", "dim")


def _row(found: ReplicaCheck) -> tuple[str, ...]:
    count = say.number(None if found.incidents is None else len(found.incidents))
    lag = incidents.duration(found.lag_seconds)
    return found.name, found.source or "-", found.risk, lag, say.number(found.workers), checkup.growth(found), count


def _facts(found: ReplicaCheck) -> Iterator[tuple[str, str]]:
    yield "why", found.why
    yield "to do", found.action + (f" (finding {found.finding})." if found.finding else ".")
    if found.writers:
        yield "writer", writers.named(found.writers[0])
    if found.trend:
        yield "trend", checkup.trend(found)
