"""This turns the survey of a replica's log into incidents with words and steps."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mtsanalyze.advice import catalogue
from mtsanalyze.advice.lag import Circumstances, advised, reported_as
from mtsanalyze.advice.situation import listed
from mtsanalyze.diagnosis import jobs, notes
from mtsanalyze.model.causes.facts import is_wide
from mtsanalyze.model.constants import BIG_ROWS
from mtsanalyze.model.lag.constants import DELAY_ROUNDING, LEAST_CALM, SECOND, SLOWER
from mtsanalyze.model.lag.floor import Floor
from mtsanalyze.model.lag.stretches import LagStretch
from mtsanalyze.model.lag.survey import Survey
from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.records import causes, lag
from mtsanalyze.records.findings import Change, Finding, Pace, Portion
from mtsanalyze.records.lag import ChannelLag, Incident, Lag, OriginLag, Share
from mtsanalyze.records.samples import Channel
from mtsanalyze.records.summary import LiveReplica, Subject, iso_time, rounded
from mtsanalyze.support.amounts import counted, duration

_LEAST_SHARE = 0.05  # of an incident, for a reason to be listed
_NEARLY_ALL = 0.9  # of a portion, for one transaction to stand for it
_SPARE = 2  # workers for each that is busy on average, since waits leave some idle
_WORTH_WORKERS = 1.2  # a gain below this is within the model's error
_UNLESS_HIDDEN = (lag.LOCK, lag.REPLICA_STALL, lag.COLD_READS)
_BEGAN_EARLIER = (
    "The lag built up before the logs that were read. This reason kept the replica from catching up sooner."
)


@dataclass(frozen=True)
class _Chief:
    """This is an incident's largest portion, with what its words need."""

    portion: Portion
    pace: Pace
    most_workers: int
    has_source_log: bool
    change: Change | None  # the kind of transaction that it is of, where that changed
    has_changed: bool | None  # None where there is no calm time to compare with

    @property
    def is_one(self) -> bool:
        return self.portion.example.seconds >= _NEARLY_ALL * self.portion.seconds

    @property
    def cause_title(self) -> str:
        return catalogue.cause_title(self.portion.detail or Subject(self.portion.reason, self.portion.table))

    def finding(self, title: str, evidence: list[str], *could_be: str) -> Finding:
        own = self.portion
        found = Finding(own.reason, title, evidence, own.certain, [*could_be], own.table, own.example.gtid)
        return replace(found, portion=own, change=self.change)


def lag_of(survey: Survey, schema: Schema | None, live: LiveReplica | None, channels: Sequence[Channel]) -> Lag:
    """`schema` has the tables as the logs leave them. `channels` are those that a live replica has shown."""
    setup = survey.setup
    found = survey.figures.as_lag(setup.max_lag)
    if not found.transactions:
        return found
    delay = max((channel.delay for channel in channels), default=0)
    floors = {origin: _last_floor(survey, origin, delay) for origin in sorted(survey.figures.origins)}
    origins = {
        origin: replace(survey.figures.origins[origin], baseline_lag_seconds=floor.level / SECOND)
        for origin, floor in floors.items()
    }
    last_floor = floors[survey.figures.last_origin]

    replica = replace(setup.replica, version=setup.replica.version or server_versions.normalized(setup.server_version))
    if live and live.settings and replica.preserve_commit_order is None:
        replica = replace(replica, preserve_commit_order=live.settings.preserve_commit_order)
    case = Circumstances(survey.source_version or replica.version or "", replica, schema, live)
    worst = max(survey.stretches, key=lambda stretch: stretch.peak_lag, default=None)
    in_order = sorted(survey.stretches, key=lambda stretch: stretch.start or 0)
    incidents = [_incident(stretch, survey, case, with_timeline=stretch is worst) for stretch in in_order]
    ongoing = {
        stretch: incident.reason for stretch, incident in zip(in_order, incidents, strict=True) if stretch.ongoing
    }
    unexplained = [origin for origin, floor in floors.items() if not floor.is_explained]
    steady = max(unexplained, key=lambda origin: floors[origin].level, default=None)
    if steady and origins[steady].baseline_lag_seconds > setup.max_lag and not incidents:
        is_current = any(end.origin == steady for end in survey.channel_ends().values())
        incidents = [_steady_incident(found, origins[steady], is_current, case)]
    worst_first = sorted(incidents, key=lambda incident: -(incident.peak_lag_seconds or 0))
    return replace(
        found,
        baseline_lag_seconds=max((origin.baseline_lag_seconds for origin in origins.values()), key=abs) or None,
        explained_lag_seconds=(last_floor.level / SECOND or None) if last_floor.is_explained else None,
        clock_steps=sum(len(own) - 1 for own in setup.floors.values()),
        workers=survey.workers,
        workers_certain=setup.workers is not None,
        origins=list(origins.values()),
        incidents=incidents,
        recurring=jobs.recurrences(incidents),
        writes=survey.figures.writes.rates(each.written_table for one in worst_first for each in one.changed[:1]),
        channels=_channel_ends(survey, floors, ongoing),
        notes=[*notes.on_baselines(survey, origins), *notes.on_the_replica(survey, found, schema, live, channels)],
    )


def _channel_ends(survey: Survey, floors: dict[int, Floor], ongoing: dict[LagStretch, str | None]) -> list[ChannelLag]:
    """A channel that has risen above its level comes before one that is steady, however far behind that is."""
    found = []
    for name, end in survey.channel_ends().items():
        floor = floors[end.origin]
        explained = (floor.level + floor.rounding) * floor.is_explained
        reason = ongoing.get(end.stretch) if end.stretch else None
        if not reason and floor.level - explained > survey.setup.max_lag * SECOND:
            reason = reported_as(lag.STEADY)
        found.append((floor.level - end.lag, ChannelLag(name, end.lag / SECOND, explained / SECOND, reason)))
    return [each for _, each in sorted(found, key=lambda pair: pair[0])]


def _last_floor(survey: Survey, origin: int, delay: int) -> Floor:
    floor = survey.setup.floors.get(origin, [Floor()])[-1]
    is_the_delay = delay > 0 and floor.level <= delay * SECOND + DELAY_ROUNDING
    return floor._replace(is_explained=floor.is_explained or is_the_delay)


def _steady_incident(found: Lag, origin: OriginLag, ongoing: bool, case: Circumstances) -> Incident:
    evidence = [
        f"The lag keeps returning to {duration(origin.baseline_lag_seconds)}, so the applier is not what holds it up.",
        "The log cannot tell SOURCE_DELAY from clocks that differ, a slow network or a source that is itself delayed.",
    ]
    finding = Finding(lag.STEADY, "a delay or a clock", evidence, certain=False, could_be=[lag.DELAYED, lag.RECEIVER])
    incident = Incident(start=found.first_time, end=found.last_time, peak_lag_seconds=origin.peak_lag_seconds)
    return advised(replace(incident, transactions=origin.transactions, ongoing=ongoing), finding, case)


def _incident(stretch: LagStretch, survey: Survey, case: Circumstances, with_timeline: bool) -> Incident:
    incident = Incident(
        start=iso_time(stretch.start or 0),
        end=iso_time(stretch.end),
        peak_lag_seconds=stretch.peak_lag,
        transactions=stretch.transactions,
        ongoing=stretch.ongoing,
    )
    ranked = stretch.ranked()
    if not ranked:
        remedy = "Give the replica's earlier logs too."
        return replace(
            incident, reason=causes.UNKNOWN, certain=False, title="lag from before these logs", remedy=remedy
        )
    portion = ranked[0]
    pace = stretch.rising if stretch.was_seen_rising else stretch.whole
    changes = sorted(stretch.changes.values(), key=lambda change: -change.work.seconds)
    on_its_table = [change for change in changes if change.table == portion.table]
    blamed = next((each for each in on_its_table if each.is_job or portion.reason != lag.BATCH_JOB), None)
    changed = jobs.changed(changes, blamed, stretch.busy_seconds)
    has_changed = bool(changed) if stretch.calm.seconds >= LEAST_CALM else None
    chief = _Chief(portion, pace, case.replica.max_workers, survey.source_version is not None, blamed, has_changed)
    finding = _waits(chief) if portion.waits else _WORDS[portion.reason](chief)
    if not stretch.was_seen_rising:
        finding = replace(finding, evidence=[_BEGAN_EARLIER, *finding.evidence])
    return replace(
        advised(incident, finding, case),
        file=portion.example.file,
        start_pos=portion.example.start_pos,
        shares=_shares(ranked, stretch.weight, {each.table: each.real_table for each in changes if each.is_job}),
        changed=changed,
        tool=changed[0].tool if portion.reason == lag.BATCH_JOB else None,
        timeline=stretch.timeline_of(portion) if with_timeline else None,
    )


def _shares(ranked: list[Portion], weight: Callable[[Portion], float], real: dict[str, str]) -> list[Share]:
    total = sum(map(weight, ranked))
    shares: dict[tuple[str, str | None], float] = defaultdict(float)
    for portion in ranked:
        shares[reported_as(portion.reason), real.get(portion.table or "", portion.table)] += weight(portion) / total
    return [Share(*subject, rounded(share, 3)) for subject, share in shares.items() if share >= _LEAST_SHARE]


def _stall(chief: _Chief) -> Finding:
    example = chief.portion.example
    table = chief.portion.table
    evidence = [f"Nothing committed for {duration(example.seconds)}."]
    if not chief.is_one:
        pauses = f"{chief.portion.transactions:,} such pauses"
        evidence.append(f"There were {pauses}, {duration(chief.portion.seconds)} in all.")
    if table:
        evidence.append(f"They kept ending in a write to {table}, so something may have been locking that table.")
    if chief.has_changed is False:
        evidence.append("No writer's work rose against the calm time before, so it was probably held up from outside.")
    could_be = [lag.LOCK, lag.APPLIER_STOPPED, lag.RECEIVER, lag.FSYNC, lag.COLD_READS, causes.BIG_TRANSACTION]
    if chief.has_changed:
        could_be.append(lag.BATCH_JOB)
    if example.follows_restart:
        evidence.append(
            "The workers have new thread ids afterwards, as they do when the applier was stopped and started. The logs "
            "cannot tell whether a lock or the receiver had held it up before that."
        )
        could_be.insert(0, could_be.pop(1))
    else:
        on_tables = f" on {listed(example.tables)}" if example.tables else ""
        evidence.append(
            "The logs cannot tell a lock from a stopped applier, a receiver that was cut off, a frozen disk, or work "
            f"that they do not show in the next transaction{_of_rows(example.rows)}{on_tables}."
        )
    return chief.finding("a stall on the replica", evidence, *could_be)


def _batch_job(chief: _Chief) -> Finding:
    change = chief.change
    assert change
    evidence = list(jobs.evidence(change))
    could_be = []
    if not chief.portion.certain:
        evidence.append("The replica's pauses kept ending in them. Locks on their table would look the same.")
        could_be = [lag.LOCK, lag.COLD_READS, causes.TABLE_SCAN]
    return replace(chief.finding(jobs.title(change), evidence, *could_be), table=change.real_table)


def _upstream(chief: _Chief) -> Finding:
    idle = f"For {duration(chief.portion.seconds)} this replica had nothing to apply"
    return chief.finding("lag further up the chain", [f"{idle}, because its own source had not yet committed it."])


def _unseen_waits(chief: _Chief) -> Finding:
    idle = "Workers seem to have stood idle, although the transactions did not depend on each other."
    evidence = [*_rates(chief.pace), idle]
    if chief.has_source_log:
        evidence.append("The source's timestamps allowed more, so the receiver was slow, or it schedules by DATABASE.")
        finding = chief.finding("workers that were given too little", evidence, lag.RECEIVER)
        return replace(finding, reason=lag.STARVED_WORKERS)
    evidence.append("The replica's log cannot tell a source that tracks by COMMIT_ORDER from a slow receiver.")
    return chief.finding("waits that the source's timestamps asked for", evidence, lag.RECEIVER)


def _too_few_workers(chief: _Chief) -> Finding:
    pace = chief.pace
    evidence = _rates(pace)
    if pace.workers >= chief.most_workers:
        finding = chief.finding("more work than all its workers could apply", evidence, lag.SLOW_APPLY)
        return replace(finding, reason=lag.ALL_WORKERS_BUSY)
    evidence.append(
        f"Their dependencies let more workers go up to about {pace.gain:.1f} times as fast. That is an estimate, and "
        "holds only while the replica has cores and disk to spare."
    )
    if pace.gain * pace.source_seconds < pace.seconds:
        evidence.append("More workers would shorten the lag of such a burst, but not prevent it.")
    could_be = []
    if not chief.portion.certain:
        evidence.append("With one worker, only the source's log shows whether it would have let more run together.")
        could_be = [causes.SOURCE_CONCURRENCY]
    enough = 2 ** math.ceil(math.log2(_SPARE * max(pace.gain, 1) * pace.workers))
    return replace(chief.finding("too few workers", evidence, *could_be), workers=min(chief.most_workers, enough))


def _slow_apply(chief: _Chief) -> Finding:
    pace = chief.pace
    evidence = [
        *_rates(pace),
        f"They took about {pace.seconds / max(pace.usual_seconds, 1e-9):.0f} times as long as such work did while the "
        "replica kept up. At that cost it would not have fallen behind.",
        "The logs cannot tell a busy disk or processor from a cold cache or short waits for locks. A live replica can.",
    ]
    title = "work that cost more than usual" + (f", mostly on {chief.portion.table}" if chief.portion.table else "")
    return chief.finding(title, evidence, lag.FSYNC, lag.COLD_READS, lag.LOCK)


def _table_scan(chief: _Chief) -> Finding:
    table = chief.portion.table
    if chief.portion.certain:
        why = f"{table} has no index, so the replica reads through it for each row event."
        return chief.finding(chief.cause_title, [_held_up(chief), why])
    why = (
        f"That is far too long for rows that are found by a key, so {table} seems to have no index that finds them. "
        "A cold cache or a lock would look the same."
    )
    return chief.finding(chief.cause_title, [_held_up(chief), why], lag.SLOW_APPLY, lag.REPLICA_STALL)


def _big_transaction(chief: _Chief) -> Finding:
    table = chief.portion.table
    example = chief.portion.example
    on_table = f" on {table}" if table else ""
    if example.rows and is_wide(example.bytes, example.rows):
        wide = f"Its {counted(example.rows, 'row')} took {example.bytes / 1e6:,.1f} MB of log."
        finding = chief.finding(
            f"wide rows in {table}", [_held_up(chief), wide], *(() if chief.portion.certain else _UNLESS_HIDDEN)
        )
        return replace(finding, row_bytes=example.bytes // example.rows)
    hidden = list(jobs.hidden_work(chief.change)) if chief.change else []
    if hidden or (example.rows or BIG_ROWS) < BIG_ROWS:
        return _hidden_work(chief, hidden, on_table)
    title = f"a big transaction{on_table}" if chief.is_one else chief.cause_title
    if chief.portion.certain:
        return chief.finding(title, [_held_up(chief)])
    doubt = "That is slow for so many rows. A cold cache, a missing index or a lock would look the same."
    return chief.finding(title, [_held_up(chief), doubt], causes.TABLE_SCAN, lag.SLOW_APPLY, lag.REPLICA_STALL)


def _hidden_work(chief: _Chief, hidden: list[str], on_table: str) -> Finding:
    """Its rows do not explain its time. That it was slow on the source too, or a cascade or a statement, does."""
    example = chief.portion.example
    was_slow_there = example.seconds <= SLOWER * ((example.source_seconds or 0) - 1)
    unseen = "Its rows do not explain that. A cascade, which --schema would show, or a wait for a lock would."
    title = f"a slow {'statement' if hidden else 'transaction'}{on_table}"
    if chief.change and chief.change.cascades:
        title = f"a cascading delete{on_table}"
    certain = bool(hidden) and was_slow_there
    finding = chief.finding(title, [_held_up(chief), *(hidden or [unseen])], *(() if certain else _UNLESS_HIDDEN))
    return replace(finding, reason=lag.HIDDEN_WORK, certain=certain)


def _ddl(chief: _Chief) -> Finding:
    title = chief.cause_title if chief.portion.table else "DDL"
    are_many_short_ones = 2 * chief.portion.example.seconds < chief.portion.seconds
    if chief.portion.certain or are_many_short_ones:
        why = "DDL runs alone, and begins on the replica only once it has ended on the source."
        return chief.finding(title, [_held_up(chief), why])
    doubt = (
        "The source's time does not explain that. The logs cannot tell slower work from a wait for a metadata lock, "
        "which any open transaction that has read the table holds."
    )
    return replace(chief.finding(title, [_held_up(chief), doubt], lag.LOCK), also=(lag.REPLICA_STALL,))


def _waits(chief: _Chief) -> Finding:
    gain = chief.pace.gain
    outlook = "hardly help" if gain < _WORTH_WORKERS else f"give at most about {gain:.1f}x"
    waited = f"{chief.portion.transactions:,} of the transactions had to wait for one just before them."
    evidence = [*_rates(chief.pace), f"{waited} So more workers would {outlook}."]
    if not chief.has_source_log and not chief.portion.certain:
        evidence.append("The source's log, given with --source-log, shows those waits exactly.")
    return chief.finding(chief.cause_title, evidence)


_WORDS = {
    lag.REPLICA_STALL: _stall,
    lag.BATCH_JOB: _batch_job,
    lag.UPSTREAM: _upstream,
    lag.UNSEEN_WAITS: _unseen_waits,
    lag.TOO_FEW_WORKERS: _too_few_workers,
    lag.SLOW_APPLY: _slow_apply,
    causes.TABLE_SCAN: _table_scan,
    causes.BIG_TRANSACTION: _big_transaction,
    causes.DDL: _ddl,
}


def _held_up(chief: _Chief) -> str:
    portion = chief.portion
    example = portion.example
    took = f"{_of_rows(example.rows)} took {duration(example.seconds)} on the replica"
    if example.source_seconds is not None:
        took += f" and at most {duration(example.source_seconds)} on the source"
    what = "statement" if portion.reason == causes.DDL else "transaction"
    if chief.is_one:
        return f"One {what}{took}. All after it waited."
    return (
        f"{portion.transactions:,} {what}s held the replica for {duration(portion.seconds)} in all. The longest{took}."
    )


def _rates(pace: Pace) -> list[str]:
    if not pace.transactions or not pace.seconds:
        return []
    return [
        f"The source committed {pace.transactions:,} transactions in {duration(pace.source_seconds)}, and the replica "
        f"needed {duration(pace.seconds)} for them with {counted(pace.workers, 'worker')} at work."
    ]


def _of_rows(rows: int | None) -> str:
    return f" of {counted(rows, 'row')}" if rows else ""
