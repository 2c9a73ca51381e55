"""This chooses each replica's answer among those of `analyze` and `lag`, and words what `check` adds to them."""

from dataclasses import replace

from mtsanalyze.advice import risk
from mtsanalyze.advice.situation import SOURCE, by_hand
from mtsanalyze.records.check import Check, ReplicaCheck
from mtsanalyze.records.lag import Incident, Lag, Now
from mtsanalyze.records.summary import (
    NO,
    NOW,
    UNKNOWN,
    YES,
    Cause,
    LiveReplica,
    LiveSettings,
    Summary,
    iso_time,
    microseconds_of,
)
from mtsanalyze.report import incidents, outlook
from mtsanalyze.report import wording as say

_FAR_OFF = 2  # times the real lag


def unseen(name: str, problem: str) -> ReplicaCheck:
    return ReplicaCheck(name=name, why=say.capital(problem), action="Let check see this server")


def answered(
    found: ReplicaCheck, live: LiveReplica, now: Now, summary: Summary | None, history: Lag | None, max_lag: float
) -> ReplicaCheck:
    """What is wrong now comes first, then a lag that the replica really had, and then the forecast."""
    found = replace(found, lag_seconds=now.lag_seconds, workers=now.workers, now=now)
    if summary and summary.streams:
        found = _by_analysis(found, summary)
        if found.risk == UNKNOWN:
            found = replace(found, why=f"{now.title} {found.why}")
    else:
        why = f"{now.title} Without its source's logs, its headroom is not known."
        found = replace(found, why=why, action="Let check read its source's logs")
    if history and history.transactions:
        found = replace(found, incidents=history.incidents, lag=history.lag)
    if history and history.worst:
        if not (found.risk in (NOW, YES) and found.steps):
            found = _by_incident(found, history.worst)
        found = replace(found, risk=YES, why=incidents.answer(history))
    if risk.is_at_risk_now(live, max_lag):
        if now.reason and (risk.is_held_up(live) or not found.steps):
            found = _by_incident(found, now)
        behind = f"It is {say.duration(live.lag_seconds or 0)} behind. " if (live.lag_seconds or 0) > max_lag else ""
        found = replace(found, risk=NOW, why=behind + now.title)
    return found


def _by_analysis(found: ReplicaCheck, summary: Summary) -> ReplicaCheck:
    (stream,) = summary.streams
    view = outlook.of(stream, summary)
    found = replace(found, risk=stream.risk, why=view.risk.why, action=view.action.word, action_why=view.action.why)
    found = replace(found, first_time=stream.first_time, last_time=stream.last_time)
    if stream.transactions < risk.FEW_TRANSACTIONS:
        why = f"Its source wrote only {say.counted(stream.transactions, 'transaction')}, too few to show a real load."
        return replace(found, why=why, action="Check again after a busy time", action_why="")
    made = risk.forecast_of(stream)
    if made and summary.replica and summary.replica.is_modelled:
        found = replace(found, headroom=made.least_headroom, busiest_time=made.peak_lag_time)
    if isinstance(view.fixes, Cause):
        found = replace(found, writers=view.fixes.writers, undo=view.fixes.undo)
    if view.fixes:
        return replace(found, finding=view.fixes.id, steps=view.fixes.steps)
    return replace(found, steps=stream.steps) if view.sets_workers else found


def _by_incident(found: ReplicaCheck, incident: Incident) -> ReplicaCheck:
    found = replace(found, action=incident.remedy.rstrip("."), action_why=" ".join(incident.evidence))
    return replace(found, finding=None, writers=[], steps=incident.steps, undo=incident.undo)


def refuted(summary: Summary, history: Lag) -> str | None:
    """Say so if the learned costs give an incident at a time when the replica was seen to have none."""
    made = risk.forecast_of(summary.streams[0]) if summary.streams else None
    if not made or history.incidents or made.peak_lag_seconds <= made.max_lag_seconds:
        return None
    was_seen = (history.first_time or "") <= made.peak_lag_time <= (history.last_time or "")
    if not was_seen or made.peak_lag_seconds < _FAR_OFF * (history.peak_lag_seconds or 0):
        return None
    return (
        f"The costs learned from its log give a lag of {say.duration(made.peak_lag_seconds)} at "
        f"{say.moment(made.peak_lag_time)}, which it did not have. So its headroom is not known."
    )


def in_a_chain(found: ReplicaCheck) -> ReplicaCheck:
    """A statement for the source would be pasted into a server that is itself a replica, and make the two differ."""
    if not any(step.on == SOURCE and step.sql for step in found.steps):
        return found
    said = f"{found.source} is itself a replica, so no statement is given. Run `analyze` on the first source for them."
    return replace(found, steps=[by_hand(SOURCE, said)], undo=[])


def source_not_given(address: str) -> str:
    return f"Its source, {address}, was not given. Add that server's URL to get the headroom."


def limited(server: str, first: int) -> str:
    return f"The logs of {server} before {say.moment(iso_time(first * 1_000_000))} were left out. Raise --max-bytes."


def no_commit_times(settings: LiveSettings) -> str:
    if settings.binlog_format is None:
        return "It does not log what it applies. With log_replica_updates on, MySQL 8.0 and later show their headroom."
    return (
        "Its log has no transaction with the source's commit time, as on MariaDB and MySQL 5.7. For its headroom, "
        "run `analyze` with --measured."
    )


def headline(found: Check) -> str:
    if not found.replicas:
        return "The risk cannot be judged. None of these servers is a replica: add the URLs of the replicas."
    worst = found.replicas[0]
    alike = sum(each.risk == worst.risk for each in found.replicas)
    if worst.risk == NO:
        return f"{lead(worst)}. {'The replica keeps' if alike == 1 else f'All {alike} replicas keep'} up."
    more = f" and {alike - 1} more" if alike > 1 else ""
    return f"{lead(worst)}: {worst.name}{more}."


def lead(found: ReplicaCheck) -> str:
    return "The risk is not known" if found.risk == UNKNOWN else outlook.lead_of(found.risk)


def growth(found: ReplicaCheck) -> str:
    if found.headroom is None or not (found.first_time and found.last_time):
        return "at least 50%" if found.risk == NO else "not known"
    seconds = (microseconds_of(found.last_time) - microseconds_of(found.first_time)) / 1e6
    return "none" if found.headroom < 1 else say.growth(found.headroom, seconds)


def trend(found: ReplicaCheck) -> str:
    made = found.trend
    if made is None:
        return f"A trend needs 7 days with a headroom, over two weeks or more. So far: {len(found.days)}."
    said = f"Over {made.days} days, its load changed by {made.growth_per_month:+.0%} a month."
    if made.ends:
        latest = made.ends_latest or "over a year from now"
        return f"{said} At that rate the headroom ends about {made.ends} ({made.ends_earliest} to {latest})."
    if made.ends_earliest:
        return f"{said} The headroom should last a year, but could end by {made.ends_earliest}."
    return f"{said} At that rate the headroom lasts over a year."


def notes(found: Check) -> list[str]:
    """A note that several replicas have is given once."""
    whose: dict[str, list[ReplicaCheck]] = {}
    for replica in found.replicas:
        for note in replica.notes:
            whose.setdefault(note, []).append(replica)
    said = [
        note
        if any(name and name in note for name in (each[0].name, each[0].source))
        else f"{', '.join(one.name for one in each)}: {note}"
        for note, each in whose.items()
    ]
    others = [f"Not given, and so not contacted: {'; '.join(found.others)}."] if found.others else []
    return [*found.notes, *said, *others]
