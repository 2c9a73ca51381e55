"""What to say of a stretch of lag: its reason in a few words, the evidence, and the steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mtsanalyze.advice import catalogue, replica, steps
from mtsanalyze.advice.situation import REPLICA, SOURCE, Advice, Server, Situation, by_hand, listed, replica_of
from mtsanalyze.mysql import statements
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.records.lag import REPLICA_STALL, SLOW_APPLY, TABLE_SCAN, TOO_FEW_WORKERS
from mtsanalyze.records.now import APPLIER_STOPPED, BIG_TRANSACTION, COLD_READS, DDL, DELAYED, FSYNC, LOCK, RECEIVER
from mtsanalyze.records.results import Reason
from mtsanalyze.records.settings import Replica, Source
from mtsanalyze.records.summary import Cause, Settings, Step, Subject

SOURCE_CONCURRENCY = "source-concurrency"
# Kinds of finding that have words of their own, and the reason that each is reported under.
UPSTREAM = "upstream"
UNSEEN_WAITS = "unseen-waits"
REPORTED_AS = {UPSTREAM: REPLICA_STALL, UNSEEN_WAITS: SOURCE_CONCURRENCY}

_HAS_ERROR_LOG_TABLE = (8, 0, 22)
_AROUND = 5  # seconds of the error log before and after
_SPARE = 2  # workers for each that is busy on average, since waits leave some idle
_NEARLY_ALL = 0.9
_STOPS_AND_LOCKS = (
    "SELECT LAST_SEEN, COUNT_STAR, DIGEST_TEXT FROM performance_schema.events_statements_summary_by_digest "
    "WHERE DIGEST_TEXT RLIKE '^(STOP|LOCK|FLUSH) | FOR (SHARE|UPDATE)| IN SHARE MODE' ORDER BY LAST_SEEN DESC LIMIT 20"
)
_LIVE = "While it happens, `mtsanalyze lag mysql://USER@REPLICA`"


@dataclass(frozen=True)
class Example:
    """The transaction that a finding points to."""

    gtid: str | None
    file: str
    start_pos: int | None
    tables: list[str]
    rows: int | None
    seconds: float  # for which it was the oldest one outstanding
    source_seconds: float | None  # at most
    began: int  # microseconds since 1970
    follows_restart: bool


@dataclass(frozen=True)
class Finding:
    """One reason's part in a stretch of lag."""

    kind: str
    table: str | None
    rise: float  # seconds of lag
    seconds: float  # of the applier's time
    certain_seconds: float  # of those
    transactions: int
    example: Example
    waits: bool = False  # the time went in waiting for earlier transactions, not in applying these
    detail: Reason | None = None

    @property
    def certain(self) -> bool:
        return 2 * self.certain_seconds > self.seconds

    @property
    def is_one(self) -> bool:
        """Its example alone accounts for it."""
        return self.example.seconds >= _NEARLY_ALL * self.seconds

    def joined(self, later: "Finding") -> "Finding":
        is_better = later.example.seconds > 2 * self.example.seconds and not later.waits
        return replace(
            later if is_better else self,
            rise=self.rise + later.rise,
            seconds=self.seconds + later.seconds,
            certain_seconds=self.certain_seconds + later.certain_seconds,
            transactions=self.transactions + later.transactions,
        )


class Pace(NamedTuple):
    """Of a stretch's ordinary transactions."""

    transactions: int = 0
    seconds: float = 0.0  # that the replica took
    source_seconds: float = 0.0  # in which the source committed them
    usual_seconds: float = 0.0  # that they would have taken at the usual cost
    # The model's times with one worker, with those that it had, and with the most.
    alone: float = 0.0
    present: float = 0.0
    most: float = 0.0
    workers: int = 0

    def joined(self, other: "Pace") -> "Pace":
        sums = Pace(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))  # type: ignore[arg-type]
        return sums._replace(workers=max(self.workers, other.workers))


@dataclass(frozen=True)
class Case:
    finding: Finding
    pace: Pace
    replica: Replica  # with its version
    source_version: str | None  # None without the source's log
    schema: Schema | None

    @property
    def situation(self) -> Situation:
        settings = Settings.of(self.replica, Source(), self.schema is not None, verify_checksums=True, range={})
        source = Server.of(self.version)
        return Situation(source, replica_of(source, settings, live=None), settings)

    @property
    def version(self) -> str:
        """The source's or, failing that, the replica's."""
        return self.source_version or self.replica.version or ""


@dataclass(frozen=True)
class Told:
    title: str
    evidence: list[str]
    advice: Advice
    could_be: list[str] = field(default_factory=list)


def tell(case: Case) -> Told:
    if case.finding.waits:
        return _waits(case)
    return _TELLERS[case.finding.kind](case)


def steady(seconds: float) -> Told:
    evidence = [
        f"The lag keeps returning to {_seconds(seconds)} and never goes below, so the applier is not what holds it up.",
        "The log cannot tell SOURCE_DELAY from clocks that differ, a slow network or a source that is itself delayed.",
    ]
    remedy = "Check SQL_Delay in the replica's status, and compare the clocks of the two servers."
    return Told("a delay or a clock", evidence, Advice(remedy, [by_hand(REPLICA, remedy)]), [DELAYED, RECEIVER])


def _stall(case: Case) -> Told:
    finding = case.finding
    example = finding.example
    on_tables = f" on {listed(example.tables)}" if example.tables else ""
    evidence = [
        f"Nothing committed for {_seconds(example.seconds)}, and the next transaction"
        f"{_rows(example, ' of {}')}{on_tables} is no reason for that."
    ]
    if not finding.is_one:
        evidence.append(f"There were {finding.transactions:,} such pauses, {_seconds(finding.seconds)} in all.")
    if example.follows_restart:
        evidence.append(
            "The workers have new thread ids afterwards, so the applier was stopped and started. The logs cannot "
            "tell whether a lock or the receiver had held it up before that."
        )
        could_be = [APPLIER_STOPPED, LOCK, RECEIVER]
    else:
        evidence.append(
            "The logs cannot tell a lock that a client held on the replica from a stopped applier, a receiver that "
            "was cut off or a frozen disk."
        )
        could_be = [LOCK, APPLIER_STOPPED, RECEIVER]
    remedy = "Find what held the replica up at that time. More workers would not have helped."
    return Told("a stall on the replica", evidence, Advice(remedy, _look_for_a_holder(case)), could_be)


def _look_for_a_holder(case: Case) -> list[Step]:
    example = case.finding.example
    tables = listed(example.tables) or "its tables"
    found = [
        by_hand(
            REPLICA,
            f"Look for a backup, a report or a session that locked {tables} then: LOCK TABLES, FLUSH TABLES WITH READ "
            "LOCK, SELECT ... FOR SHARE, or an open transaction ahead of DDL.",
        )
    ]
    found.append(Step(REPLICA, _STOPS_AND_LOCKS, "See when such a statement, or a stop of the applier, last ran."))
    why = "A wait for a lock that timed out, and a lost connection to the source, are in the error log."
    if case.situation.replica.has(_HAS_ERROR_LOG_TABLE):
        first = example.began // 1_000_000 - _AROUND
        last = first + math.ceil(example.seconds) + 2 * _AROUND
        times = " AND ".join(f"FROM_UNIXTIME({statements.number(max(0, time), 0, 2**62)})" for time in (first, last))
        query = f"SELECT LOGGED, DATA FROM performance_schema.error_log WHERE LOGGED BETWEEN {times}"
        found.append(Step(REPLICA, query, f"{why} This table keeps its recent lines."))
    else:
        found.append(by_hand(REPLICA, f"{why} Read its lines of that time."))
    return [*found, by_hand(REPLICA, f"{_LIVE} names the lock and who holds it.")]


def _upstream(case: Case) -> Told:
    evidence = [
        f"For {_seconds(case.finding.seconds)} this replica had nothing to apply, because its own source had not yet "
        "committed the next transaction."
    ]
    remedy = "Run `mtsanalyze lag` on the logs of this replica's source, which was itself behind."
    return Told("lag further up the chain", evidence, Advice(remedy, [by_hand(SOURCE, remedy)]))


def _unseen_waits(case: Case) -> Told:
    evidence = [
        *_rates(case.pace),
        f"Most of its {case.pace.workers} workers stood idle, although the transactions did not depend on each other.",
    ]
    if case.source_version:
        evidence.append("The source's timestamps allowed more, so the transactions must have reached the workers late.")
        remedy = "Check the network to the source, and that the replica schedules by LOGICAL_CLOCK."
        found = [by_hand(REPLICA, remedy), by_hand(REPLICA, f"{_LIVE} shows whether the receiver is behind.")]
        return Told("workers that were given too little", evidence, Advice(remedy, found), [RECEIVER])
    evidence.append(
        "A source that tracks by COMMIT_ORDER does that, and so does a slow receiver. The replica's log cannot tell "
        "them apart."
    )
    remedy = "Run this again with --source-log: the applier follows the source's timestamps, which only its log has."
    return Told(
        "waits that the source's timestamps asked for", evidence, Advice(remedy, [by_hand(SOURCE, remedy)]), [RECEIVER]
    )


def _too_few_workers(case: Case) -> Told:
    pace = case.pace
    most = case.replica.max_workers
    evidence = _rates(pace)
    if pace.workers >= most:
        remedy = (
            f"Spread these writes over more time, or make each cheaper: the replica already ran {pace.workers} workers."
        )
        advice = Advice(
            remedy, [by_hand(SOURCE, remedy), by_hand(REPLICA, f"{_LIVE} shows what the workers wait for.")]
        )
        return Told("more work than all its workers could apply", evidence, advice, [SLOW_APPLY])
    gain = pace.present / max(pace.most, 1e-12)
    needed = pace.seconds / max(pace.source_seconds, 1e-6)
    count = min(most, 2 ** math.ceil(math.log2(_SPARE * max(gain, 1) * pace.workers)))
    evidence.append(
        f"Their dependencies let more workers go up to about {gain:.1f} times as fast. That is an estimate, and holds "
        "only while the replica has cores and disk to spare."
    )
    if gain < needed:
        evidence.append("More workers would shorten the lag of such a burst, but not prevent it.")
    could_be = []
    if not case.finding.certain:
        evidence.append("With one worker, only the source's log shows whether it would have let more run together.")
        could_be = [SOURCE_CONCURRENCY]
    advice = Advice(f"Run {count} workers.", replica.run_workers(count, case.situation))
    return Told("too few workers", evidence, advice, could_be)


def _slow_apply(case: Case) -> Told:
    pace = case.pace
    table = case.finding.table
    evidence = [
        *_rates(pace),
        f"They took about {pace.seconds / max(pace.usual_seconds, 1e-9):.0f} times as long as such work did while the "
        "replica kept up. At that cost it would not have fallen behind.",
        "The logs cannot tell a busy disk or processor from a cold cache or short waits for locks.",
    ]
    remedy = "Find what else used the replica's disk, memory or processors at that time."
    found = [
        by_hand(REPLICA, "Look for a backup, a heavy report, a restart that emptied the cache, or spent I/O credits."),
        by_hand(REPLICA, f"{_LIVE} tells slow fsyncs from cold reads and from locks."),
    ]
    title = "work that cost more than usual" + (f", mostly on {table}" if table else "")
    return Told(title, evidence, Advice(remedy, found), [FSYNC, COLD_READS, LOCK])


def _table_scan(case: Case) -> Told:
    finding = case.finding
    evidence = _held_up(finding)
    could_be = []
    if finding.certain:
        evidence.append(f"{finding.table} has no index, so the replica reads through it for each row event.")
    else:
        evidence.append(
            f"That is far too long for rows that are found by a key, so {finding.table} seems to have no index that "
            "finds them. A cold cache or a lock would look the same."
        )
        could_be = [SLOW_APPLY, REPLICA_STALL]
    cause = _advised(case, certain=case.schema is not None)
    return Told(catalogue.cause_title(cause), evidence, Advice(cause.remedy, cause.steps), could_be)


def _big_transaction(case: Case) -> Told:
    finding = case.finding
    evidence = _held_up(finding)
    could_be = []
    if not finding.certain:
        evidence.append("That is slow for so many rows. A cold cache, a missing index or a lock would look the same.")
        could_be = [TABLE_SCAN, SLOW_APPLY, REPLICA_STALL]
    cause = _advised(case, certain=True)
    title = catalogue.cause_title(cause)
    if finding.is_one:
        title = f"a big transaction on {finding.table}" if finding.table else "a big transaction"
    return Told(title, evidence, Advice(cause.remedy, cause.steps), could_be)


def _ddl(case: Case) -> Told:
    finding = case.finding
    evidence = _held_up(finding)
    cause = _advised(case, certain=True)
    title = catalogue.cause_title(cause) if finding.table else "DDL"
    if 2 * finding.example.seconds < finding.seconds:  # many short ones
        return Told(title, evidence, Advice(cause.remedy, cause.steps))
    remedy = f"Change {finding.table or 'large tables'} in a way that does not hold the replica for the whole copy."
    how = by_hand(
        SOURCE,
        "Use ALGORITHM=INSTANT where the change allows it. Otherwise use gh-ost or pt-online-schema-change, which "
        "copy in small transactions and pause when a replica lags. ALGORITHM=INPLACE does not help a replica.",
    )
    if finding.certain:
        evidence.append("DDL runs alone, and begins on the replica only once it has ended on the source.")
        return Told(title, evidence, Advice(remedy, [how]))
    evidence.append(
        "The source's time does not explain that. The logs cannot tell slower work from a wait for a metadata lock, "
        "which any open transaction that has read the table holds."
    )
    remedy = "End long reads on the replica before DDL, and keep DDL from copying a large table in one go."
    return Told(title, evidence, Advice(remedy, [*_look_for_a_holder(case), how]), [LOCK])


def _waits(case: Case) -> Told:
    pace = case.pace
    cause = _advised(case)
    evidence = [
        *_rates(pace),
        f"{case.finding.transactions:,} of the transactions had to wait for one just before them. So "
        f"{_what_workers_give(pace)}.",
    ]
    if not case.source_version and not cause.certain:
        evidence.append("The source's log, given with --source-log, shows those waits exactly.")
    return Told(catalogue.cause_title(cause), evidence, Advice(cause.remedy, cause.steps))


def _what_workers_give(pace: Pace) -> str:
    gain = pace.present / max(pace.most, 1e-12)
    return "more workers would hardly help" if gain < 1.2 else f"more workers would give at most about {gain:.1f}x"


def _advised(case: Case, certain: bool = False) -> Cause:
    finding = case.finding
    cause = catalogue.as_cause(finding.detail or Subject(finding.kind, finding.table))
    cause = replace(cause, certain=certain or finding.certain)
    return steps.with_advice(cause, case.version, case.replica, case.schema)


def _held_up(finding: Finding) -> list[str]:
    example = finding.example
    took = f"took {_seconds(example.seconds)} on the replica"
    if example.source_seconds is not None:
        took += f" and at most {_seconds(example.source_seconds)} on the source"
    what = "statement" if finding.kind == DDL else "transaction"
    if finding.is_one:
        return [f"One {what}{_rows(example, ' of {}')} {took}. All after it waited."]
    return [
        f"{finding.transactions:,} {what}s held the replica for {_seconds(finding.seconds)} in all. "
        f"The longest{_rows(example, ', of {},')} {took}."
    ]


def _rates(pace: Pace) -> list[str]:
    if not pace.transactions or not pace.seconds:
        return []
    workers = f"{pace.workers} worker{'' if pace.workers == 1 else 's'}"
    return [
        f"The source committed {pace.transactions:,} transactions in {_seconds(pace.source_seconds)}, and the replica "
        f"needed {_seconds(pace.seconds)} for them with {workers}."
    ]


def _rows(example: Example, form: str) -> str:
    if not example.rows:
        return ""
    return form.format(f"{example.rows:,} row{'' if example.rows == 1 else 's'}")


def _seconds(seconds: float) -> str:
    return f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.{1 if seconds >= 1 else 2}f} s"


_TELLERS: dict[str, Callable[[Case], Told]] = {
    REPLICA_STALL: _stall,
    UPSTREAM: _upstream,
    UNSEEN_WAITS: _unseen_waits,
    TOO_FEW_WORKERS: _too_few_workers,
    SLOW_APPLY: _slow_apply,
    TABLE_SCAN: _table_scan,
    BIG_TRANSACTION: _big_transaction,
    DDL: _ddl,
}
