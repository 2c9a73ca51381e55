"""The terminal and the page share these sentences about a replica's lag."""

import textwrap
from dataclasses import replace

from mtsanalyze.records.lag import DAY, REPLICA_STALL, Changed, Incident, Lag, Recurrence
from mtsanalyze.records.summary import Step
from mtsanalyze.report import wording as say
from mtsanalyze.report import writers

_LONGEST_STATEMENT = 90  # characters, in a headline
_LEAST_FOR_A_RATE = 3  # transactions
_MOST_TIMES = 4


def duration(seconds: float | None) -> str:
    """A lag is negative where the clocks differ."""
    if seconds is None:
        return "-"
    return f"-{say.duration(-seconds)}" if seconds < 0 else say.duration(seconds)


def answer(found: Lag) -> str:
    if found.peak_lag_seconds is None:
        return "These logs do not show the replica's lag."
    if worst := found.worst:
        because = "because" if worst.certain else "probably because"
        return f"The replica fell {duration(worst.peak_lag_seconds)} behind, {because} of {worst.title}."
    above = " above its usual level" if found.baseline_lag_seconds or found.clock_steps else ""
    return (
        f"The replica kept up: its lag never passed {duration(found.max_lag_seconds)}{above}, "
        f"and peaked at {duration(found.peak_lag_seconds)}."
    )


def headline(found: Lag) -> str:
    return f"{answer(found)} {what_rose(found)}".rstrip()


def what_rose(found: Lag) -> str:
    """Name the statement behind the worst incident. This is empty unless a run of transactions is to blame."""
    worst = found.worst
    if not worst or not worst.changed or is_stall(worst):
        return ""
    chief = worst.changed[0]
    if chief.transactions < _LEAST_FOR_A_RATE or worst.table not in (None, chief.table):
        return ""
    return f"{textwrap.shorten(statement(chief), _LONGEST_STATEMENT, placeholder=' ...')} {_rates(chief)}."


def statement(changed: Changed) -> str:
    return writers.statement(replace(changed, table=changed.written_table) if changed.tool else changed)


def change(changed: Changed) -> str:
    whose = "".join(f", from {each}" for each in (changed.tool, writers.origin(changed)) if each)
    return f"{say.share(changed.share)} of the applier's time{whose}: it {_rates(changed)}."


def _rates(changed: Changed) -> str:
    """Give its bytes where those rose far more than its rows."""
    before = changed.rows_per_second_before
    if not changed.rows:
        return f"ran {say.counted(changed.transactions, 'time')}"
    if changed.transactions < _LEAST_FOR_A_RATE:
        return f"changed {say.counted(changed.rows, 'row')} in {say.counted(changed.transactions, 'transaction')}"
    during = f"{say.number(changed.rows_per_second)} rows a second"
    if before is None:
        return f"ran at {during}, and the logs have no calm time before it"
    bytes_before = changed.bytes_per_second_before or 0
    if changed.bytes_per_second * before > 2 * changed.rows_per_second * bytes_before:
        return f"went from {say.size(bytes_before)} to {say.size(changed.bytes_per_second)} a second"
    return f"went from {say.number(before)} to {during}"


def recurrence(found: Lag, incident: Incident) -> str:
    """This is empty for an incident that is the only one of its kind."""
    group = next((each for each in found.recurring if (each.reason, each.table, each.tool) == incident.kind), None)
    if group is None:
        return ""
    times = ", ".join(say.moment(start).removesuffix(" UTC") for start in group.starts[-_MOST_TIMES:])
    last = ". The last were" if len(group.starts) > _MOST_TIMES else ":"
    return f"{len(group.starts):,} times{_schedule(group)}{last} at {times} UTC."


def _schedule(group: Recurrence) -> str:
    if group.period_seconds == DAY:
        return f", every day at about {group.starts[0][11:16]} UTC"
    return f", about every {duration(group.period_seconds)}" if group.period_seconds else ""


def is_stall(incident: Incident) -> bool:
    return incident.reason == REPLICA_STALL


def scope(found: Lag) -> str:
    at_least = "" if found.workers_certain else "at least "
    workers = f" with {at_least}{say.counted(found.workers, 'worker')}" if found.workers else ""
    return (
        f"It applied {say.counted(found.transactions, 'transaction')}{workers}, "
        f"{between(found.first_time, found.last_time)}. The last was {duration(found.last_lag_seconds)} behind."
    )


def between(start: str | None, end: str | None) -> str:
    return f"from {say.between(start or '', end or '')}"


def title(incident: Incident) -> str:
    return incident.title if incident.certain else f"{incident.title} (a guess)"


def heading(incident: Incident) -> str:
    """A tool's name is spelled as its command is."""
    return title(incident) if incident.tool else say.capital(title(incident))


def lasted(incident: Incident) -> str:
    length = duration(incident.seconds)
    return f"{length} so far" if incident.ongoing else length


def transaction(incident: Incident) -> str:
    place = incident.file if incident.start_pos is None else f"{incident.file}:{incident.start_pos}"
    if not incident.gtid or incident.gtid == "ANONYMOUS":
        return place or ""
    return f"{incident.gtid}, at {place} of the replica"


def shares(incident: Incident) -> str:
    """This is empty if there is only one reason."""
    if len(incident.shares) < 2:
        return ""
    return ", ".join(
        f"{say.share(each.share)} {each.reason}" + (f" ({each.table})" if each.table else "")
        for each in incident.shares
    )


def further_steps(incident: Incident) -> list[Step]:
    """Leave out a step that just repeats the remedy."""
    return [step for step in incident.steps if step.sql or not incident.remedy.lower().endswith(step.text.lower())]


def worst_of_each_kind(found: Lag) -> list[Incident]:
    """The worst comes first. Others of its kind would only repeat its steps."""
    kinds: dict[object, Incident] = {}
    for incident in sorted(found.incidents, key=lambda each: -(each.peak_lag_seconds or 0)):
        kinds.setdefault(incident.kind, incident)
    return list(kinds.values())
