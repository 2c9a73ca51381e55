"""Is the replica at risk, and which findings are worth acting on? Every output words what is decided here."""

import hashlib
from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from mtsanalyze.advice.situation import LEAST_GAIN, Situation, table_names
from mtsanalyze.records.lag import DELAYED
from mtsanalyze.records.summary import (
    CLOSE,
    ENOUGH_HEADROOM,
    NO,
    NOW,
    RISKS,
    UNKNOWN,
    YES,
    Cause,
    Figures,
    Forecast,
    LiveReplica,
    ReplicaLimit,
    StreamFigures,
    Summary,
    by_need,
)

Finding = Cause | ReplicaLimit
Whole = TypeVar("Whole", StreamFigures, Summary)

FEW_TRANSACTIONS = 100  # fewer cannot show a real load
_ID_LENGTH = 5


def judged(summary: Summary) -> Summary:
    """Gives the summary and each stream their risk, and each finding its id."""
    streams = [replace(_with_ids(stream), risk=_risk(stream, summary)) for stream in summary.streams]
    risks = [stream.risk for stream in streams if stream.transactions or stream.risk == NOW]
    return replace(_with_ids(summary), streams=streams, risk=worst(risks))


def by_urgency(streams: list[StreamFigures]) -> list[StreamFigures]:
    return sorted(by_need(streams), key=lambda stream: (not stream.transactions, RISKS.index(stream.risk)))


def worst(risks: Collection[str]) -> str:
    return min(risks, key=RISKS.index, default=UNKNOWN)


def is_held_up(live: LiveReplica) -> bool:
    """A delay blocks the applier too, but it is meant."""
    return not live.running or (live.blocked and live.reason != DELAYED)


def is_at_risk_now(live: LiveReplica, max_lag: float) -> bool:
    return is_held_up(live) or (live.lag_seconds or 0) > live.delay + max_lag


def _risk(stream: StreamFigures, summary: Summary) -> str:
    live = summary.replica
    if live and is_at_risk_now(live, summary.max_lag_seconds):
        return NOW
    if stream.transactions < FEW_TRANSACTIONS or (live and not live.is_modelled):
        return UNKNOWN
    if made := forecast_of(stream):
        if made.peak_lag_seconds > made.max_lag_seconds or made.least_headroom < 1:
            return YES
        return CLOSE if made.least_headroom < ENOUGH_HEADROOM else NO
    slow = stream.slow_replica
    # Recomputed timestamps take a table whose keys are unknown to have one.
    hides_scans = summary.settings.source.as_if and not summary.settings.schema
    if slow is None or slow.statements or slow.may_scan or hides_scans:
        return UNKNOWN
    return NO if slow.busy * ENOUGH_HEADROOM <= 1 and slow.peak_lag_seconds <= summary.max_lag_seconds else UNKNOWN


def forecast_of(stream: StreamFigures) -> Forecast | None:
    """Gives the forecast for the workers that the replica has, where there is one."""
    return stream.present_forecast or stream.forecast


def known_workers(summary: Summary) -> int | None:
    """Gives the workers that the real replica was seen to run."""
    if summary.replica:
        return max(1, summary.replica.workers)
    if summary.calibration and summary.calibration.replica_log and len(summary.streams) == 1:
        return summary.calibration.replica_log.workers
    return None


def present_workers(stream: StreamFigures, summary: Summary) -> int:
    """Where the replica's workers are not known, its version's default stands in."""
    return known_workers(summary) or max(1, Situation.of(stream, summary.settings, None).present_workers)


def gain_of_workers(stream: StreamFigures, summary: Summary) -> float:
    """Says how much faster the recommended workers are than those that the replica has."""
    present = present_workers(stream, summary)
    simulated = max(count for count in stream.speedup_by_workers if count <= present)
    return stream.recommended_speedup / stream.speedup_by_workers[simulated]


def ids_of(found: Finding) -> list[str]:
    """The first is its own. A cause also answers to those of its other tables, any of which may lead next time."""
    if isinstance(found, ReplicaLimit):
        subjects = [found.limit]
    else:
        subjects = [f"{found.cause} {table}" for table in (found.family or found.table or "", *table_names(found))]
    return [hashlib.sha256(each.encode(errors="replace")).hexdigest()[:_ID_LENGTH] for each in subjects]


def _with_ids(figures: Whole) -> Whole:
    causes = [replace(cause, id=ids_of(cause)[0]) for cause in figures.causes]
    limits = [replace(limit, id=ids_of(limit)[0]) for limit in figures.replica_limits]
    return replace(figures, causes=causes, replica_limits=limits)


def accepting(summary: Summary, ids: Collection[str]) -> Summary:
    """Marks the findings that the team has decided to live with."""
    ids = {each for given in ids for each in given.lower().replace(",", " ").split()}

    def marked(figures: Whole) -> Whole:
        causes = [replace(each, accepted=not set(ids).isdisjoint(ids_of(each))) for each in figures.causes]
        limits = [replace(each, accepted=ids_of(each)[0] in ids) for each in figures.replica_limits]
        return replace(figures, causes=causes, replica_limits=limits)

    return replace(marked(summary), streams=[marked(stream) for stream in summary.streams]) if ids else summary


def speedup_reached(found: Finding) -> float | None:
    """A hidden cause gains nothing alone, so its figure is that with the others fixed too."""
    if isinstance(found, ReplicaLimit):
        return found.speedup_if_lifted
    return found.speedup_together if found.hidden else found.speedup_if_fixed


def gain_of(found: Finding, figures: Figures, workers: int) -> float:
    reached = speedup_reached(found)
    now = figures.speedup_at(workers)
    return reached / now if reached and now else 1


def ranked(figures: Figures) -> list[Finding]:
    """Lasting findings come before events, and accepted ones last. A limit must cost twice what a cause does."""

    def rank(found: Finding) -> tuple[bool, bool, float]:
        if isinstance(found, Cause):
            return found.accepted, found.is_event, -found.time_lost_share
        return found.accepted, False, -found.time_lost_share / 2

    return sorted([*figures.causes, *figures.replica_limits], key=rank)


def main_limit(figures: Figures, workers: int) -> Finding | None:
    """Gives the first finding that lasts, is not accepted, and gains enough to be worth a change."""
    for found in ranked(figures):
        is_event = isinstance(found, Cause) and found.is_event
        if not (found.accepted or is_event) and gain_of(found, figures, workers) >= LEAST_GAIN:
            return found
    return None
