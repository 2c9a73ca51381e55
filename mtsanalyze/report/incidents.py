"""The terminal and the page share these sentences about a replica's lag."""

from mtsanalyze.records.lag import REPLICA_STALL, Incident, Lag
from mtsanalyze.records.summary import Step
from mtsanalyze.report import wording as say


def duration(seconds: float | None) -> str:
    """A lag is negative where the clocks differ."""
    if seconds is None:
        return "-"
    return f"-{say.duration(-seconds)}" if seconds < 0 else say.duration(seconds)


def answer(found: Lag) -> str:
    if found.peak_lag_seconds is None:
        return "These logs do not show the replica's lag."
    if worst := found.worst:
        because = "probably because" if not worst.certain and not is_stall(worst) else "because"
        return f"The replica fell {duration(worst.peak_lag_seconds)} behind, {because} of {worst.title}."
    above = " above its usual level" if found.baseline_lag_seconds or found.clock_steps else ""
    return (
        f"The replica kept up: its lag never passed {duration(found.max_lag_seconds)}{above}, "
        f"and peaked at {duration(found.peak_lag_seconds)}."
    )


def is_stall(incident: Incident) -> bool:
    """That there was one is sure. Only what lay behind it is not."""
    return incident.reason == REPLICA_STALL


def scope(found: Lag) -> str:
    workers = f" with {say.counted(found.workers, 'worker')}" if found.workers else ""
    return (
        f"It applied {say.counted(found.transactions, 'transaction')}{workers}, "
        f"{between(found.first_time, found.last_time)}. The last was {duration(found.last_lag_seconds)} behind."
    )


def between(start: str | None, end: str | None) -> str:
    date = (start or "")[:10]
    return f"from {say.moment(start).removesuffix(' UTC')} to {say.moment(end).removeprefix(f'{date} ')}"


def title(incident: Incident) -> str:
    return incident.title if incident.certain or is_stall(incident) else f"{incident.title} (a guess)"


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
    """The worst comes first. Others with the same reason and table would only repeat its steps."""
    kinds: dict[tuple[str | None, str | None], Incident] = {}
    for incident in sorted(found.incidents, key=lambda each: -(each.peak_lag_seconds or 0)):
        kinds.setdefault((incident.reason, incident.table), incident)
    return list(kinds.values())
