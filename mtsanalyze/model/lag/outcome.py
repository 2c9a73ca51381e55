"""From a finished survey to what `lag` returns."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from mtsanalyze.advice import incidents
from mtsanalyze.advice.incidents import REPORTED_AS, Case, Finding
from mtsanalyze.model.lag.floor import DELAY_ROUNDING, Floor
from mtsanalyze.model.lag.stretches import Stretch
from mtsanalyze.model.lag.survey import Survey
from mtsanalyze.model.lag.timing import SECOND
from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.records.lag import SLOW_APPLY, TABLE_SCAN, Incident, Lag, OriginLag, Share
from mtsanalyze.records.settings import Replica
from mtsanalyze.records.summary import iso_time, rounded

_LEAST_SHARE = 0.05
_MOSTLY = 2 / 3
_SEEN = 0.25  # of an incident's peak: if less of it built up in these logs, it began before them


def lag_of(survey: Survey, schema: Schema | None) -> Lag:
    """`schema` has the tables as the logs leave them."""
    setup = survey.setup
    if survey.peak is None or survey.last is None or survey.first_time is None:
        return Lag(max_lag_seconds=setup.max_lag)
    origins = [
        OriginLag(
            server_id=server_id,
            transactions=origin.transactions,
            least_lag_seconds=origin.least / SECOND,
            peak_lag_seconds=origin.peak / SECOND,
            baseline_lag_seconds=_floor(survey, server_id).level / SECOND,
        )
        for server_id, origin in sorted(survey.origins.items())
    ]
    replica = _as_seen(survey)
    worst = max(survey.stretches, key=lambda stretch: stretch.peak_lag, default=None)
    found = [
        _incident(stretch, replica, survey.source_version, schema, with_timeline=stretch is worst)
        for stretch in sorted(survey.stretches, key=lambda stretch: stretch.start or 0)
    ]
    steady = [origin for origin in origins if _is_steadily_behind(survey, origin)]
    if steady and not found:
        found = [_steady_incident(survey, max(steady, key=lambda origin: origin.peak_lag_seconds))]
    last_floor = _floor(survey, survey.last.server_id)
    return Lag(
        max_lag_seconds=setup.max_lag,
        explained_lag_seconds=last_floor.level / SECOND
        if last_floor.level and _is_explained(survey, last_floor)
        else None,
        clock_steps=sum(len(floors) - 1 for floors in setup.floors.values()),
        peak_lag_seconds=survey.peak.lag / SECOND,
        peak_lag_gtid=survey.peak.gtid,
        peak_lag_time=iso_time(survey.peak.time),
        last_lag_seconds=survey.last.lag / SECOND,
        baseline_lag_seconds=max((origin.baseline_lag_seconds for origin in origins), key=abs) or None,
        workers=survey.workers,
        first_time=iso_time(survey.first_time),
        last_time=iso_time(survey.last.time),
        transactions=sum(origin.transactions for origin in origins),
        empty_transactions=survey.empty,
        origins=origins,
        lag=survey.chart.points(),
        incidents=found,
        notes=list(_notes(survey, origins)),
    )


def _floor(survey: Survey, server_id: int) -> Floor:
    return survey.setup.floors.get(server_id, [Floor()])[-1]


def _is_explained(survey: Survey, floor: Floor) -> bool:
    delay = survey.setup.delay * SECOND
    return floor.is_explained or (delay > 0 and floor.level <= delay + DELAY_ROUNDING)


def _is_steadily_behind(survey: Survey, origin: OriginLag) -> bool:
    is_too_high = origin.baseline_lag_seconds > survey.setup.max_lag
    return is_too_high and not _is_explained(survey, _floor(survey, origin.server_id))


def _steady_incident(survey: Survey, origin: OriginLag) -> Incident:
    assert survey.first_time is not None and survey.last is not None
    told = incidents.steady(origin.baseline_lag_seconds)
    return Incident(
        start=iso_time(survey.first_time),
        end=iso_time(survey.last.time),
        peak_lag_seconds=origin.peak_lag_seconds,
        reason="unknown",
        transactions=origin.transactions,
        ongoing=origin.server_id == survey.last.server_id,
        certain=False,
        title=told.title,
        evidence=told.evidence,
        could_be=told.could_be,
        remedy=told.advice.remedy,
        steps=told.advice.steps,
    )


def _as_seen(survey: Survey) -> Replica:
    """What the user said of the replica and, for the rest, what its log shows."""
    replica = survey.setup.replica
    if replica.version is None:
        replica = replace(replica, version=server_versions.normalized(survey.setup.server_version))
    return replica


def _incident(
    stretch: Stretch, replica: Replica, source_version: str | None, schema: Schema | None, with_timeline: bool
) -> Incident:
    assert stretch.start is not None
    incident = Incident(
        start=iso_time(stretch.start),
        end=iso_time(stretch.end),
        peak_lag_seconds=stretch.peak_lag,
        reason="unknown",
        transactions=stretch.transactions,
        ongoing=stretch.ongoing,
    )
    was_seen = stretch.peak - stretch.lag_before >= _SEEN * stretch.peak
    weight: Callable[[Finding], float] = (lambda each: each.rise) if was_seen else (lambda each: each.seconds)
    before = (
        []
        if was_seen
        else ["The lag built up before these logs begin. This reason is what kept the replica from catching up sooner."]
    )
    ranked = _ranked(list(stretch.findings.values()), weight)
    if not ranked:
        remedy = "Give the replica's earlier logs too."
        return replace(incident, certain=False, title="lag from before these logs", remedy=remedy)
    chief = ranked[0]
    told = incidents.tell(Case(chief, stretch.rising if was_seen else stretch.whole, replica, source_version, schema))
    drawn = [timeline for (kind, _), timeline in stretch.timelines.items() if kind == chief.kind]
    timeline = stretch.timelines.get((chief.kind, chief.table)) or next(iter(drawn or stretch.timelines.values()), None)
    return replace(
        incident,
        reason=REPORTED_AS.get(chief.kind, chief.kind),
        table=chief.table,
        gtid=chief.example.gtid,
        file=chief.example.file,
        start_pos=chief.example.start_pos,
        certain=chief.certain,
        title=told.title,
        evidence=[*before, *told.evidence],
        could_be=told.could_be,
        remedy=told.advice.remedy,
        steps=told.advice.steps,
        shares=_shares(ranked, weight),
        timeline=timeline if with_timeline else None,
    )


def _shares(ranked: list[Finding], weight: Callable[[Finding], float]) -> list[Share]:
    total = sum(map(weight, ranked))
    shares: dict[tuple[str, str | None], float] = defaultdict(float)
    for finding in ranked:
        shares[REPORTED_AS.get(finding.kind, finding.kind), finding.table] += weight(finding) / total
    return [Share(*subject, rounded(share, 3)) for subject, share in shares.items() if share >= _LEAST_SHARE]


def _ranked(findings: list[Finding], weight: Callable[[Finding], float]) -> list[Finding]:
    """By kind, and within a kind by table: one kind on many tables may outweigh another on one."""
    by_kind: dict[str, list[Finding]] = defaultdict(list)
    scanned = {finding.table for finding in findings if finding.kind == TABLE_SCAN}
    for finding in sorted(findings, key=weight, reverse=True):
        # The scans of a table and the waits for it come of one missing key, and count together.
        is_scanned = finding.kind == "no-primary-key" and finding.table in scanned
        if weight(finding) > 0:
            by_kind[TABLE_SCAN if is_scanned else finding.kind].append(finding)
    if slow := by_kind.get(SLOW_APPLY):
        whole = functools.reduce(Finding.joined, slow)
        stands_out = len(slow) > 1 and weight(slow[0]) >= _MOSTLY * weight(whole)
        by_kind[SLOW_APPLY] = [replace(whole, table=slow[0].table if stands_out else None)]
    kinds = sorted(by_kind.values(), key=lambda alike: sum(map(weight, alike)), reverse=True)
    return [finding for alike in kinds for finding in alike]


def _notes(survey: Survey, origins: list[OriginLag]) -> Iterator[str]:
    for origin in origins:
        whose = f" of server {origin.server_id}'s transactions" if len(origins) > 1 else ""
        baseline = origin.baseline_lag_seconds
        if len(survey.setup.floors.get(origin.server_id, ())) > 1:
            yield f"The lag{whose} jumps as it does when a clock is stepped. Incidents count from each new level."
        elif rounding := _floor(survey, origin.server_id).rounding:
            yield (
                f"The lag{whose} shows a SOURCE_DELAY of about {baseline:,.0f} s. A delay runs up to "
                f"{rounding // SECOND} s over, so incidents count from {baseline + rounding / SECOND:,.1f} s."
            )
        elif origin.least_lag_seconds < 0:
            counted = " Incidents count from that level." if baseline else ""
            yield (
                f"The lag{whose} falls to {origin.least_lag_seconds:.3g} s, so the replica's clock is at least that "
                f"far behind its source's, and each lag is too low by as much.{counted}"
            )
        elif baseline and (survey.stretches or not _is_steadily_behind(survey, origin)):
            yield (
                f"The lag{whose} keeps returning to {baseline:,.1f} s and never goes below. That is the clocks, "
                "the network or SOURCE_DELAY; the log cannot tell which. Incidents count from that level."
            )
    if survey.most_channels > 1:
        yield (
            f"The replica has {survey.most_channels} channels, each judged by itself. The chart and the workers are "
            "the highest of any."
        )
    elif len(origins) > 1:
        yield (
            f"The transactions began on {len(origins)} servers. A lag counts from the first server of a chain; with "
            "--source-log, the part that arose before this replica's own source is told apart."
        )
    elif survey.stretches and survey.source_version is None:
        yield "If this replica's source is itself a replica, the lag may be that server's. --source-log would show it."
    if survey.empty:
        yield f"Some transactions are empty ({survey.empty:,}), as a replication filter leaves them. Their lag counts."
    if not survey.keeps_order:
        yield "Some transactions committed before earlier ones, so the shares of an incident's reasons are rougher."
