"""This puts into words what changed in an incident, and which incidents come back."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator

from mtsanalyze.advice.situation import listed
from mtsanalyze.records import writers
from mtsanalyze.records.findings import Change
from mtsanalyze.records.lag import DAY, Changed, Incident, Recurrence
from mtsanalyze.records.summary import microseconds_of, rounded
from mtsanalyze.support.amounts import counted, duration

_LEAST_SHARE = 0.05  # of the applier's time, for a writer to be listed
_MOST_LISTED = 5
_ON_TIME = 0.1  # of the period, by which a start may be early or late
_DOES = {writers.INSERT: "inserts into", writers.UPDATE: "updates", writers.DELETE: "deletes from"}


def changed(changes: list[Change], blamed: Change | None, busy_seconds: float) -> list[Changed]:
    """The writer that is to blame comes first."""
    rest = [each for each in changes if each is not blamed and each.work.seconds >= _LEAST_SHARE * busy_seconds]
    return [_changed(each, busy_seconds) for each in [*filter(None, [blamed]), *rest][:_MOST_LISTED]]


def _changed(change: Change, busy_seconds: float) -> Changed:
    before = change.before and change.before.per_second(change.calm_seconds)
    during = change.rate
    return Changed(
        share=round(min(1, change.work.seconds / max(busy_seconds, 1e-9)), 3),
        table=change.real_table,
        operation=change.write.operation,
        columns=list(change.write.columns),
        beside=change.beside,
        statement=change.write.statement,
        tags=dict(change.write.tags),
        tool=change.tool.tool.name if change.tool else None,
        written_table=change.table,
        transactions=int(change.work.transactions),
        rows=int(change.work.rows),
        rows_per_second=rounded(during.rows, 3),
        rows_per_second_before=rounded(before.rows, 3) if before else None,
        bytes_per_second=rounded(during.bytes, 3),
        bytes_per_second_before=rounded(before.bytes, 3) if before else None,
    )


def title(change: Change) -> str:
    if change.tool:
        return change.tool.title
    return f"a batch job that {_DOES.get(change.write.operation, 'writes to')} {change.real_table}"


def evidence(change: Change) -> Iterator[str]:
    work = change.work
    yield (
        f"It committed {counted(int(work.transactions), 'transaction')} of about "
        f"{counted(round(work.rows / work.transactions), 'row')}, and they held the "
        f"replica for {duration(work.seconds)}."
    )
    yield from hidden_work(change)
    if change.tool and not change.tool.certain:
        yield f"The tool is inferred from the name {change.table}, which Spirit would use too."


def hidden_work(change: Change) -> Iterator[str]:
    """Say what a replica has to do for it that no row event shows."""
    if change.cascades:
        yield f"A delete on {change.table} cascades to {listed(change.cascades)}, and those rows are not in the log."
    if change.is_statement or (change.tool and change.tool.tool.reruns):
        yield "The replica has to run each statement again, and no log shows how much that reads."


def recurrences(incidents: list[Incident]) -> list[Recurrence]:
    """Group the incidents that have one reason, table and tool."""
    alike: dict[tuple[str | None, str | None, str | None], list[Incident]] = defaultdict(list)
    for incident in incidents:
        alike[incident.kind].append(incident)
    return [_recurrence(group) for group in alike.values() if len(group) > 1]


def _recurrence(group: list[Incident]) -> Recurrence:
    starts = [each.start or "" for each in group]
    reason, table, tool = group[0].kind
    return Recurrence(reason, table, tool, starts, _period([microseconds_of(start) / 1e6 for start in starts]))


def _period(starts: list[float]) -> float | None:
    """One run of a job may make several incidents, and another run none. Three runs show a schedule."""
    gaps = [later - earlier for earlier, later in itertools.pairwise(starts)]
    runs = [starts[0], *(start for start, gap in zip(starts[1:], gaps, strict=True) if gap > _ON_TIME * max(gaps))]
    gaps = [later - earlier for earlier, later in itertools.pairwise(runs)]
    if not gaps:
        return None
    period = statistics.median_low(gaps)
    periods = [max(1, round(gap / period)) for gap in gaps]
    if periods.count(1) < 2 or any(abs(gap / period - n) > _ON_TIME for gap, n in zip(gaps, periods, strict=True)):
        return None
    return DAY if abs(period / DAY - 1) <= _ON_TIME else rounded(period, 2)
