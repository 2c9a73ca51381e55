"""What the other commands return, as types. Their JSON has the same keys."""

from dataclasses import dataclass, field
from typing import Any

from mtsanalyze.records.summary import Cause, Position, Summary
from mtsanalyze.records.writers import WorkChange, WriterChange

PASSED = "pass"
REGRESSION = "regression"
NO_VERDICT = "no-verdict"
_EXIT_CODES = {PASSED: 0, REGRESSION: 1, NO_VERDICT: 2}


@dataclass(frozen=True)
class Reason:
    cause: str
    table: str | None
    certain: bool
    index: str | None
    value: str | None
    remedy: str = ""
    parents: list[str] = field(default_factory=list)  # these two as in a cause
    foreign_keys: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Explanation:
    transaction: dict[str, Any]  # its columns, which the JSON has at the top level
    between: list[dict[str, Any]]  # the last of those with X < sequence_number <= Y
    set_by: dict[str, Any] | None  # the one whose last_committed is Z
    waited_for: dict[str, Any] | None  # the one numbered X
    barrier_reason: str | None
    follows_barrier: bool
    replica_parallelism: int | None  # how many it can overlap on a real replica
    replica_difference: str | None
    reason: Reason | None
    set_by_reason: Reason | None  # why that one waits, where it is another
    notes: list[str]
    warnings: list[str]
    next_to_apply: bool = False  # by a replica's status, which says that all before it is applied
    applier: str = ""


@dataclass
class SeenOrigin:
    server_id: int
    transactions: int
    last_position: int | None
    last_gtid: str | None


@dataclass
class InspectedFile:
    stream: str
    file: str
    path: str
    format: str  # binlog, relay-log or text; locked if it is encrypted, and no keyring was given
    server_id: int | None
    server_version: str | None
    binlog_version: int | None
    checksum: str | None
    encrypted: bool
    compression: str | None
    bytes: int = 0
    transactions: int = 0
    first_time: str | None = None
    last_time: str | None = None
    first_gtid: str | None = None
    last_gtid: str | None = None
    kinds: dict[str, int] = field(default_factory=dict)
    row_share: float | None = None  # of the transactions that change data
    statement_share: float | None = None
    closed_cleanly: bool | None = None
    origins: list[SeenOrigin] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Inspection:
    files: list[InspectedFile]
    warnings: list[str]


@dataclass(frozen=True)
class Change:
    before: float | None
    after: float | None

    @property
    def relative(self) -> float | None:
        return self.after / self.before - 1 if self.before and self.after is not None else None


@dataclass(frozen=True)
class CurveChange:
    workers: int
    before: float
    after: float
    change: float
    noise: float  # as a share of `before`: a change within this may be chance


@dataclass(frozen=True)
class TableChange:
    table: str
    time_lost_share: Change
    serialization_share: Change  # of all transactions
    first: Position | None


@dataclass(frozen=True)
class Comparison:
    workers: int  # at which the headline is taken
    speedup: CurveChange
    curve: list[CurveChange]
    figures: dict[str, Change]
    tables: list[TableChange]
    new_causes: list[Cause]
    gone_causes: list[Cause]
    hop: bool  # the same transactions, in a source's log and in its replica's
    notes: list[str]
    before: Summary = field(repr=False)
    after: Summary = field(repr=False)
    writers: list[WriterChange] = field(default_factory=list)


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    value: float | None
    limit: float
    message: str
    file: str | None = None  # these two place a migration's statement
    line: int | None = None


@dataclass(frozen=True)
class Verdict:
    verdict: str
    reason: str
    workers: int | None = None
    checks: list[Check] = field(default_factory=list)
    tables: list[TableChange] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)  # the new ones or, without a baseline, all
    first: Position | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    writers: list[WriterChange] = field(default_factory=list)
    applier: str = ""  # empty without a verdict
    work: list[WorkChange] = field(default_factory=list)  # the writers whose work is new, or has grown

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.verdict]


@dataclass(frozen=True)
class Snapshot:
    file: str | None
    position: int | None
    transactions: int  # since the watch began
    transactions_per_second: float
    bytes_per_second: float
    # Of the latest transactions:
    window_transactions: int
    workers: int
    speedup: float | None
    recommended_workers: int | None
    median_max_parallelism: int | None
    serialization_share: float | None
    top_cause: Cause | None
    warning: str | None
    time_lost_shares: dict[str, float] = field(default_factory=dict)  # by the cause's name, over all its tables
    # With a calibration:
    capacity: float | None = None  # how many such transactions a second the replica can apply with `workers`
    headroom: float | None = None  # that over `transactions_per_second`
    last_time: str | None = None  # when the latest transaction committed, and so what time the figures are of
    age_seconds: float | None = None  # how long ago that is
    notes: list[str] = field(default_factory=list)  # as in a summary
    unseen_conflicts_share: float = 0.0  # of the transactions; above 0, the speedup is an upper bound
