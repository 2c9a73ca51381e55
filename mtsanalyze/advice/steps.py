"""Giving a summary its steps.

Steps are a function of the summary's other fields alone. Those that a saved summary holds are never shown: `rebuilt`
replaces them, so text that was edited into a file cannot come out as SQL.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from mtsanalyze.advice import application, catalogue, definitions, replica, risk, tools
from mtsanalyze.advice.situation import (
    LEAST_GAIN,
    REPLICA,
    SOURCE,
    Advice,
    Server,
    Situation,
    by_hand,
    only_by_hand,
    replica_of,
)
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.mysql.statements import UnsafeSql
from mtsanalyze.records.causes import CAUSES, NON_TRANSACTIONAL, FixedBy
from mtsanalyze.records.results import Reason
from mtsanalyze.records.settings import Replica, Source
from mtsanalyze.records.summary import (
    Cause,
    Definition,
    Fix,
    LiveReplica,
    ReplicaLimit,
    Settings,
    Step,
    StreamFigures,
    Summary,
    by_need,
    rounded,
)

Finding = TypeVar("Finding", Cause, ReplicaLimit)
Named = TypeVar("Named", Cause, Fix)
Whole = TypeVar("Whole", StreamFigures, Summary)

_BLOCKED = (
    "Leave its settings as they are. `mtsanalyze lag` with its address says what holds it up, and what to do. "
    "Analyze again once it is applying."
)
_NOT_MODELLED = (
    "Leave its settings as they are. This channel uses the Change Stream Applier, which is not modelled, and on which "
    "replica_parallel_workers and the older applier's other limits have no effect."
)
_ONCE = (
    "These logs show this only once. If it will not happen again, change nothing, and leave it out with "
    "--start-datetime or --stop-datetime."
)
_WHOLE_FAMILY = "Make the same change to the tables of {family} that these logs do not write, and to each new one."
_DIFFER = "The steps differ from server to server. Follow those of each stream."
_NOT_KNOWN = "This version of mtsanalyze has no advice for it. Upgrade, or analyze the logs again."


def with_steps(summary: Summary, schemas: Mapping[str, Schema], earlier: Summary | None = None) -> Summary:
    """`schemas` has, by stream, the tables as its last log leaves them. A stream without a schema has no entry.

    `earlier` is the saved summary that this one was modelled from. Its definitions stand in for the schemas.
    """
    kept = {stream.name: stream.definitions for stream in (earlier or summary).streams}
    streams = []
    for stream in summary.streams:
        if stream.name in schemas:
            found = definitions.of_tables(stream.causes, schemas[stream.name])
        else:
            found = kept.get(stream.name, {})
        streams.append(_by_engines(replace(stream, definitions=found), found))
    every = {name: table for stream in streams for name, table in stream.definitions.items()}
    return rebuilt(_by_engines(replace(summary, streams=streams), every))


def _by_engines(figures: Whole, known: Mapping[str, Definition]) -> Whole:
    """The log only suggests which table is non-transactional, and the schema settles it."""

    def settled(found: Named) -> Named:
        if found.cause != NON_TRANSACTIONAL:
            return found
        tables = [name for name in found.tables if name not in known or known[name].engine != "innodb"]
        return replace(found, table=next(iter(tables), None), tables=tables)

    causes = [settled(cause) for cause in figures.causes]
    for place, cause in enumerate(causes):
        if cause.cause == NON_TRANSACTIONAL and all(name in known and known[name].engine for name in cause.tables):
            causes[place] = replace(cause, certain=True)
    return replace(figures, causes=causes, fix_order=[settled(fix) for fix in figures.fix_order])


def of_saved(summary: Summary) -> Summary:
    """A replica may have been stopped since it was seen, so a saved analysis gets the steps that need no state."""
    live = summary.replica
    if live and live.settings:
        summary = replace(summary, replica=replace(live, settings=replace(live.settings, is_current=False)))
    return rebuilt(summary)


def rebuilt(summary: Summary) -> Summary:
    """Makes every remedy and step anew."""
    streams = [_advised_stream(stream, summary) for stream in summary.streams]
    situation = _situation_in(by_need(streams)[0], summary) if streams else situation_of("", Replica())
    causes = [_advised_cause(cause, situation) for cause in summary.causes]
    limits = [_advised_limit(limit, situation) for limit in summary.replica_limits]
    if len(streams) > 1:
        their_causes = [cause for stream in streams for cause in stream.causes]
        their_limits = [limit for stream in streams for limit in stream.replica_limits]
        causes = [_cause_of_fleet(cause, their_causes) for cause in causes]
        limits = [_limit_of_fleet(limit, their_limits) for limit in limits]
    return risk.judged(replace(summary, causes=causes, replica_limits=limits, streams=streams))


def with_advice(
    cause: Cause,
    server_version: str,
    replica: Replica | None = None,
    schema: Schema | None = None,
    live: LiveReplica | None = None,
) -> Cause:
    """Advises on a cause that is part of no summary."""
    situation = situation_of(server_version, replica or Replica(), schema is not None, live)
    if schema is not None:
        situation = replace(situation, definitions=definitions.of_tables([cause], schema))
    return _advised_cause(cause, situation)


def with_remedy(reason: Reason, server_version: str) -> Reason:
    return replace(reason, remedy=with_advice(catalogue.as_cause(reason), server_version).remedy)


def situation_of(
    server_version: str, replica: Replica, has_schema: bool = False, live: LiveReplica | None = None
) -> Situation:
    """Describes a source of that version and its replica, where there is no summary."""
    settings = Settings.of(replica, Source(), has_schema, verify_checksums=True, range={})
    source = Server.of(server_version)
    return Situation(source, replica_of(source, settings, live), settings, live)


def _situation_in(stream: StreamFigures, summary: Summary) -> Situation:
    situation = Situation.of(stream, summary.settings, summary.replica)
    costs = summary.calibration.costs if summary.calibration else None
    return replace(situation, known_workers=risk.known_workers(summary), costs=costs)


def _advised_stream(stream: StreamFigures, summary: Summary) -> StreamFigures:
    situation = _situation_in(stream, summary)
    try:
        steps = replica.run_workers(stream.recommended_workers, situation) if stream.transactions else []
    except UnsafeSql as problem:
        steps = [_withheld(REPLICA, problem)]
    if reason := _why_leave_alone(situation):
        steps = [by_hand(REPLICA, reason)]
    return replace(
        stream,
        causes=[_advised_cause(cause, situation) for cause in stream.causes],
        replica_limits=[_advised_limit(limit, situation) for limit in stream.replica_limits],
        steps=steps,
    )


def _why_leave_alone(situation: Situation) -> str | None:
    if situation.live and not situation.live.is_modelled:
        return _NOT_MODELLED
    return _BLOCKED if situation.live and situation.live.blocked else None


def _advised_cause(cause: Cause, situation: Situation) -> Cause:
    advise = catalogue.FOR_CAUSES.get(cause.cause, lambda *_: only_by_hand(SOURCE, _NOT_KNOWN))
    advice = _safely(
        lambda: _completed(advise(cause, situation), cause, situation), catalogue.cause_title(cause), SOURCE
    )
    if catalogue.is_guess(cause):
        proof = CAUSES[cause.cause].confirmed_by
        if proof == "--schema" and situation.settings.schema:
            proof = "`mtsanalyze explain` at its first wait"
        confirm = by_hand(SOURCE, f"This cause is a guess from the pattern of the waits. Confirm it with {proof}.")
        remedy = f"If this guess is right: {_uncapitalized(advice.remedy)}"
        advice = replace(advice, remedy=remedy, steps=[confirm, *advice.steps])
    cause = _at_present(cause, max(1, situation.present_workers))
    return replace(cause, remedy=advice.remedy, steps=advice.steps, undo=advice.undo, cascades=advice.cascades)


def _completed(advice: Advice, cause: Cause, situation: Situation) -> Advice:
    """Adds the steps that any cause may have."""
    advice = replace(advice, steps=[*advice.steps, *application.without_the_application(cause)])
    advice = tools.with_tools(advice, cause)
    steps = [*advice.steps]
    if cause.is_event:
        steps.insert(0, by_hand(SOURCE, _ONCE))
    if cause.family and cause.cause in CAUSES and CAUSES[cause.cause].fixed_by is FixedBy.MIGRATION:
        steps.append(by_hand(SOURCE, _WHOLE_FAMILY.format(family=cause.family)))
    is_worth_it = (situation.gain_of(cause) or 0) >= LEAST_GAIN
    if cause.workers_if_fixed and is_worth_it and not _why_leave_alone(situation):
        steps += replica.raise_workers(cause.workers_if_fixed, situation)
    return replace(advice, steps=steps)


def _at_present(cause: Cause, workers: int) -> Cause:
    """A count that was not simulated lies on the line between its neighbours."""
    if not (curve := sorted(cause.speedup_if_fixed_by_workers.items())):
        return cause
    speedup = np.interp(workers, [count for count, _ in curve], [speedup for _, speedup in curve])
    return replace(cause, present_workers=workers, speedup_if_fixed_at_present=rounded(speedup))


def _advised_limit(limit: ReplicaLimit, situation: Situation) -> ReplicaLimit:
    advise = catalogue.FOR_LIMITS.get(limit.limit, lambda _: only_by_hand(REPLICA, _NOT_KNOWN))
    if reason := _why_leave_alone(situation):
        advice = only_by_hand(REPLICA, reason)
    else:
        advice = _safely(lambda: advise(situation), catalogue.limit_title(limit.limit), REPLICA)
    return replace(limit, remedy=advice.remedy, steps=advice.steps)


def _safely(advise: Callable[[], Advice], title: str, on: str) -> Advice:
    """One unsafe value withholds all the statements, since some of them alone could do harm."""
    try:
        return advise()
    except UnsafeSql as problem:
        return Advice(f"Deal with {title} by hand.", [_withheld(on, problem)])


def _withheld(on: str, problem: UnsafeSql) -> Step:
    return by_hand(on, f"No statement is given, because {problem}. The manual's page on causes has the method.")


def _uncapitalized(sentence: str) -> str:
    first, space, rest = sentence.partition(" ")
    return (first.lower() if first.istitle() else first) + space + rest


def _cause_of_fleet(cause: Cause, of_streams: Sequence[Cause]) -> Cause:
    if agreed := _agreed(cause, of_streams):
        return replace(cause, steps=agreed.steps, undo=agreed.undo, cascades=agreed.cascades)
    return replace(cause, steps=[by_hand(SOURCE, _DIFFER)], undo=[], cascades=[])


def _limit_of_fleet(limit: ReplicaLimit, of_streams: Sequence[ReplicaLimit]) -> ReplicaLimit:
    agreed = _agreed(limit, of_streams)
    return replace(limit, steps=agreed.steps if agreed else [by_hand(REPLICA, _DIFFER)])


def _agreed(finding: Finding, of_streams: Sequence[Finding]) -> Finding | None:
    """Gives a stream's own finding if all have the same steps. What suits one server may fail on another."""
    theirs = [each for each in of_streams if _subject(each) == _subject(finding)]
    if theirs and all(each.steps == theirs[0].steps for each in theirs):
        return theirs[0]
    return None


def _subject(finding: Cause | ReplicaLimit) -> object:
    if isinstance(finding, ReplicaLimit):
        return finding.limit
    return finding.cause, finding.table, finding.tables, finding.parents, finding.foreign_keys
