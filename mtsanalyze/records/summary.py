"""`summary.json`, as types. docs/reference.md explains each key. Times are ISO 8601 in UTC; shares are fractions."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from mtsanalyze.mysql.server_versions import DEFAULT_MAX_QUEUED
from mtsanalyze.records.inventory import Inventory, TimedDdl
from mtsanalyze.records.settings import (
    DEFAULT_MAX_LAG,
    SELF_MANAGED,
    Filters,
    Measurement,
    Replica,
    Source,
    check_between,
)
from mtsanalyze.records.versions import FORMAT_VERSION, MODEL_VERSION
from mtsanalyze.records.writers import Workload, Writer
from mtsanalyze.support.errors import MtsError

DETAILED_STREAMS = 8  # a fleet's other streams keep their figures and their trend, but not their charts
VARIATION_FACTORS = 23

# These are the values of `risk`, from the worst.
NOW = "now"
YES = "yes"
CLOSE = "close"
UNKNOWN = "unknown"
NO = "no"
RISKS = (NOW, YES, CLOSE, UNKNOWN, NO)
ENOUGH_HEADROOM = 1.5  # there is no risk if writes can grow to this multiple

_MOST_SECONDS = 1e15
_REPLICA_OPTIONS = {
    "scheduler": "--scheduler",
    "preserve_commit_order": "--preserve-commit-order",
    "checkpoint_group": "--checkpoint-group",
    "pending_jobs_size_max": "--pending-jobs-size-max",
    "parallel_max_queued": "--parallel-max-queued",
    "replica_cores": "--replica-cores",
    "filters": "--replicate-* filters",
}
_EPOCH = datetime.fromtimestamp(0, UTC)


def iso_time(microseconds: int) -> str:
    return (_EPOCH + timedelta(microseconds=int(microseconds))).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def microseconds_of(moment: datetime | str) -> int:
    """A time without a zone is local."""
    aware = (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).astimezone(UTC)
    return (aware - _EPOCH) // timedelta(microseconds=1)


def rounded(value: float, digits: int = 6) -> float:
    return float(f"{value:.{digits}g}")


@dataclass(frozen=True)
class TableCosts:
    """These are averages, in seconds."""

    insert: float  # a row
    search: float  # a row that is updated or deleted
    scan: float = 0.0  # reading all of it, for a table without an index; its `search` is then 0
    scan_is_guess: bool = False
    variation: list[float] = field(default_factory=list)  # factors with mean 1, from the quickest transactions up


@dataclass(frozen=True)
class Costs:
    """These are in seconds. Uncalibrated, only their proportions mean anything."""

    transaction: float = 0.00006
    row: float = 0.0002
    fsync: float = 0.0
    spread: float = 0.0  # of the random factor on each row: 0 for none, 1 for exponential
    duration: float = 1.0  # the factor on a long statement's time on the source
    cached: float = 0.4  # the factor on a row that is inserted, or was changed a moment ago
    tables: dict[str, TableCosts] = field(default_factory=dict)  # learned from a replica's log

    def check(self, where: str) -> None:
        """Refuses what a file may hold and no replica can have."""
        check_between(f"costs.row in {where}", self.row, 1e-15, _MOST_SECONDS)
        check_between(f"costs.spread in {where}", self.spread, 0, 4)
        check_between(f"costs.cached in {where}", self.cached, 1e-3, 1)
        for name in "transaction", "fsync", "duration":
            check_between(f"costs.{name} in {where}", getattr(self, name), 0, _MOST_SECONDS)
        for table in self.tables.values():
            for seconds in table.insert, table.search, table.scan:
                check_between(f"a cost under costs.tables in {where}", seconds, 0, _MOST_SECONDS)
            for factor in table.variation:
                check_between(f"a variation under costs.tables in {where}", factor, -1e9, 1e9)
            if len(table.variation) not in (0, VARIATION_FACTORS):
                raise MtsError(
                    f"a variation under costs.tables in {where} does not have {VARIATION_FACTORS} factors. "
                    "Make the calibration again."
                )

    def shape(self) -> list[object]:
        """Gives the proportions that move a speedup, which the scale of the costs does not."""

        def relative(*seconds: float) -> list[float]:
            return [rounded(each / self.row, 4) for each in seconds]

        tables = {name: (relative(t.insert, t.search, t.scan), t.variation) for name, t in self.tables.items()}
        return [relative(self.transaction, self.fsync), self.spread, tables]


@dataclass(frozen=True)
class FittedPoint:
    workers: int
    measured_seconds: float
    model_seconds: float


@dataclass(frozen=True)
class TablePrice:
    table: str
    seconds_per_row: float
    time_share: float  # of one worker's time
    rows: int  # that it rests on


@dataclass(frozen=True)
class ReplicaLog:
    """This describes the log that the costs were learned from."""

    workers: int
    transactions: int
    matched_share: float  # of those, found in the source's logs too
    was_busy: bool
    stalls: int  # transactions that were left out, because something else held them up


@dataclass(frozen=True)
class Calibration:
    costs: Costs
    measured: list[Measurement] = field(default_factory=list)
    points: list[FittedPoint] = field(default_factory=list)  # on the logs that it was fitted to
    fits: bool = True
    format_version: int = FORMAT_VERSION
    model_version: int = MODEL_VERSION
    tables: list[TablePrice] = field(default_factory=list)  # the most expensive first
    replica_log: ReplicaLog | None = None
    ddl: list[TimedDdl] = field(default_factory=list)  # that the replica's log shows

    @property
    def is_rough(self) -> bool:
        """Says whether it rests on a few seconds of a live replica alone."""
        return bool(self.measured) and all(each.sampled for each in self.measured)


@dataclass(frozen=True)
class Settings:
    scheduler: str
    preserve_commit_order: bool
    checkpoint_group: int
    pending_jobs_size_max: int
    max_workers: int
    workers: list[int]
    replica_cores: int | None
    filters: Filters
    source: Source
    schema: bool
    verify_checksums: bool
    range: dict[str, str]
    # These two shape the steps and no figure, so they never make two analyses differ.
    replica_version: str | None = None
    platform: str = SELF_MANAGED
    parallel_mode: str | None = None  # as it was given; `applier` has the one that was modelled
    parallel_max_queued: int = DEFAULT_MAX_QUEUED

    @classmethod
    def of(
        cls, replica: Replica, source: Source, schema: bool, verify_checksums: bool, range: dict[str, str]
    ) -> "Settings":
        return cls(
            scheduler=replica.scheduler,
            preserve_commit_order=replica.ordered,
            checkpoint_group=replica.checkpoint_group,
            pending_jobs_size_max=replica.pending_jobs_size_max,
            max_workers=replica.max_workers,
            workers=list(replica.workers),
            replica_cores=replica.cores,
            filters=replica.filters,
            source=source,
            schema=schema,
            verify_checksums=verify_checksums,
            range=range,
            replica_version=replica.version,
            platform=replica.platform,
            parallel_mode=replica.parallel_mode,
            parallel_max_queued=replica.parallel_max_queued,
        )

    def for_replica(self, replica: Replica) -> "Settings":
        return self.of(replica, self.source, self.schema, self.verify_checksums, self.range)

    def differences(self, other: "Settings") -> list[str]:
        """Names the replica's options in which they differ."""
        return [option for name, option in _REPLICA_OPTIONS.items() if getattr(self, name) != getattr(other, name)]

    def not_repeated(self, replica: Replica) -> list[str]:
        """Warns if these had options that `replica` leaves at their defaults."""
        default = self.for_replica(Replica())
        given = default.differences(self.for_replica(replica))
        lost = [name for name in default.differences(self) if name not in given]
        if not lost:
            return []
        return [
            f"the saved calibration was fitted with other {', '.join(lost)}. Repeat those to model the same replica."
        ]


@dataclass(frozen=True)
class Distribution:
    mean: float | None
    p50: int | None
    p90: int | None
    p99: int | None
    max: int | None


@dataclass(frozen=True)
class CurvePoint:
    workers: int
    speedup: float
    utilization: float
    seconds: float | None
    beyond_measured: bool
    speedup_low: float | None  # the range that unseen costs could give
    speedup_high: float | None
    speedup_other_order: float | None  # with commit order switched the other way
    noise: float  # the standard error of `speedup`, from blocks of the log
    retries: int | None = None  # of an applier that retries conflicts: what Slave_retried_transactions would count


@dataclass(frozen=True)
class Position:
    stream: str
    file: str
    start_pos: int | None


@dataclass(frozen=True)
class Step:
    on: str  # source, replica or application
    sql: str | None  # one complete statement; None where a person must act
    text: str


@dataclass(frozen=True)
class ColumnDefinition:
    name: str
    auto_increment: bool = False
    generated: bool = False
    invisible: bool = False


@dataclass(frozen=True)
class Constraint:
    """A foreign key's tables are (database, table), since either name may hold a dot."""

    name: str
    child: tuple[str, str]
    columns: list[str]
    parent: tuple[str, str]
    parent_columns: list[str]
    on_delete: str = ""  # empty if it only refuses
    on_update: str = ""
    child_has_primary_key: bool = False
    refers_to_unique_key: bool = False
    index: str = ""  # the child's non-unique index on exactly its columns


@dataclass(frozen=True)
class Definition:
    """The steps need this much of a table that a cause names, to be built without the schema."""

    name: tuple[str, str]
    has_primary_key: bool
    may_have_unseen_children: bool = False  # it was read by an account that does not see every table
    constraints: list[Constraint] = field(default_factory=list)
    referenced_by: list[Constraint] = field(default_factory=list)
    engine: str = ""
    # The rest is kept only for a table without a primary key.
    columns: list[ColumnDefinition] = field(default_factory=list)
    partitioned: bool = False
    triggers: list[str] = field(default_factory=list)
    has_index: bool = False
    lookup_key: list[tuple[str, int]] = field(default_factory=list)  # columns and prefixes, for an index to add


@dataclass(frozen=True)
class Subject:
    """Names a cause."""

    cause: str
    table: str | None
    family: str | None = None


@dataclass(frozen=True)
class Cause:
    cause: str
    table: str | None
    certain: bool
    speedup_if_fixed: float
    time_lost_share: float
    waits: int
    first: Position | None
    hidden: bool = False  # fixing it alone gains little, so its share is of the time that it loses with others
    index: str | None = None
    index_share: float | None = None  # of the conflicts
    row_share: float | None = None  # of those, on the hottest single value
    value: str | None = None
    remedy: str = ""
    tables: list[str] = field(default_factory=list)  # all that its fix changes, `table` first
    # A foreign-key fix drops every constraint that refers to one of `parents`, and those named here by their table.
    parents: list[str] = field(default_factory=list)
    foreign_keys: dict[str, list[str]] = field(default_factory=dict)
    gain_is_bound: bool = False  # the log does not show what would conflict after the fix
    behind: list[Subject] = field(default_factory=list)  # of a hidden cause: those that must be fixed too
    speedup_together: float | None = None  # with those fixed as well
    steps: list[Step] = field(default_factory=list)
    undo: list[Step] = field(default_factory=list)  # takes back what the statements of `steps` change
    cascades: list[Constraint] = field(default_factory=list)  # the foreign keys of its fix that change rows
    writers: list[Writer] = field(default_factory=list)
    writers_note: str = ""  # what would tell more about them
    id: str = ""
    accepted: bool = False
    family: str | None = None  # such as `tenant_*.orders`, if `tables` has others of `table`'s shape
    table_share: float | None = None  # of a family's waits, those on `table`
    occurrences: int = 0  # the transactions that bring it about; 0 if that is not known
    first_time: str | None = None
    last_time: str | None = None
    hours: list[int] = field(default_factory=list)  # of the day in UTC, if it keeps to a few over several days
    is_event: bool = False  # it happened once, or in one short stretch
    workers_if_fixed: int | None = None  # the fewest that give `speedup_if_fixed`
    speedup_if_fixed_by_workers: dict[int, float] = field(default_factory=dict)
    present_workers: int | None = None  # that the replica has, or else its version's default
    speedup_if_fixed_at_present: float | None = None
    row_bytes: int | None = None  # of log for each row, where transactions are big because their rows are wide
    shared_rows: int | None = None  # where all clients write a few rows evenly, as with a counter that was spread


@dataclass(frozen=True)
class Fix:
    cause: str
    table: str | None
    speedup: float  # with this and all earlier fixes
    tables: list[str] = field(default_factory=list)
    together_with: list[Subject] = field(default_factory=list)  # other causes, without which it gains nothing
    family: str | None = None


@dataclass(frozen=True)
class ReplicaLimit:
    limit: str
    speedup_if_lifted: float
    time_lost_share: float
    remedy: str = ""
    speedup_low: float | None = None  # the range of `speedup_if_lifted` that unseen costs could give
    speedup_high: float | None = None
    steps: list[Step] = field(default_factory=list)
    id: str = ""
    accepted: bool = False


@dataclass(frozen=True)
class TableFigures:
    table: str
    transactions: int
    serialization_points: int
    time_lost_share: float
    first_serialization_point: Position | None
    rows: int | None = None  # None where the log does not show them all


@dataclass(frozen=True)
class Origin:
    server_id: int
    transactions: int
    bytes: int
    serialization_points: int
    mean_max_parallelism: float | None
    gtids: dict[str, tuple[int, int]]  # by source, the first and the last number


@dataclass(frozen=True)
class Period:
    start: str
    seconds: float
    transactions: int
    bytes: int
    speedup: float
    mean_max_parallelism: float | None
    serialization_points: int
    ddl: int
    rotations: int


@dataclass(frozen=True)
class FileFigures:
    file: str
    bytes: int
    transactions: int
    speedup: float | None
    mean_max_parallelism: float | None
    serialization_points: int


@dataclass(frozen=True)
class Stretch:
    file: str
    start_pos: int | None
    end_pos: int | None
    gtid: str | None
    time: str | None
    transactions: int
    time_share: float
    cause: str | None
    tables: list[str]


@dataclass(frozen=True)
class LaneEntry:
    """Times are shares of the stretch."""

    worker: int
    start: float
    done: float
    commit: float
    waited_for: int | None  # the place of another entry
    cause: str | None
    table: str | None
    file: str
    start_pos: int | None


@dataclass(frozen=True)
class TrackingFigures:
    policy: str | None
    policy_certain: bool
    history_size: int | None  # None if it never overflowed


@dataclass(frozen=True)
class LagPoint:
    time: str
    lag_seconds: float


@dataclass(frozen=True)
class Forecast:
    stream: str
    workers: int
    max_lag_seconds: float
    peak_lag_seconds: float
    peak_lag_time: str
    headroom: float
    sustained_headroom: float | None
    backlog_seconds: float
    catch_up_seconds: float | None
    fewest_workers: int | None
    obstacle: str | None
    peak_lag_by_workers: dict[int, float]
    lag: list[LagPoint]
    applier: str = ""

    @property
    def least_headroom(self) -> float:
        """Short logs end before a backlog has had time to grow, so the load must also be one that can be kept up."""
        return min(self.headroom, self.sustained_headroom or self.headroom)


@dataclass(frozen=True)
class SlowReplica:
    """This is how a replica with one worker and slow storage would fare."""

    busy: float  # the share of the busiest minute
    peak_lag_seconds: float  # if the writes came at ENOUGH_HEADROOM times their rate
    statements: int  # transactions in statement format, whose cost no log shows
    may_scan: str | None  # a table whose rows are searched for, and that is not known to have a primary key


@dataclass(frozen=True)
class Scenario:
    name: str
    group: str  # logged, mode, policy, history, replica or fix
    speedups: dict[int, float]
    risk: str = ""


@dataclass(frozen=True)
class LiveSettings:
    version: str
    receiving: bool
    scheduler: str
    preserve_commit_order: bool
    checkpoint_group: int
    pending_jobs_size_max: int
    binlog_format: str | None  # None unless it logs what it applies
    parallel_mode: str | None = None  # these two are MariaDB's
    parallel_max_queued: int = DEFAULT_MAX_QUEUED
    workers: int = 0  # as set, where 0 is the SQL thread alone
    has_until: bool = False
    channels: dict[str, bool] = field(default_factory=dict)  # whether each one's applier runs, this one's too
    is_group_member: bool = False
    applier_version: int = 1  # 2 is the Change Stream Applier
    is_current: bool = False  # they were read by this run, and not loaded with a saved analysis


@dataclass(frozen=True)
class LiveReplica:
    workers: int
    running: bool
    lag_seconds: int | None
    transactions_per_second: float | None
    source_transactions_per_second: float
    backlog_transactions: int
    catch_up_seconds: dict[int, float | None]  # by workers; empty without a calibration
    settings: LiveSettings | None = None
    channel: str = ""
    # What `lag` would say of it. While it is blocked, no number of workers helps.
    reason: str | None = None
    title: str = ""
    blocked: bool = False
    delay: int = 0  # SOURCE_DELAY, which is no lag

    @property
    def is_modelled(self) -> bool:
        """The Change Stream Applier schedules by rules of its own."""
        return self.settings is None or self.settings.applier_version == 1


@dataclass(frozen=True, kw_only=True)
class Figures:
    files: int
    bytes: int
    transactions: int
    max_parallelism: Distribution
    serialization_points: int
    barriers: int
    filtered_out: int  # transactions of which the replica's filters leave nothing
    curve: list[CurvePoint]
    recommended_workers: int
    recommended_speedup: float
    ceiling: float
    causes: list[Cause]
    fix_order: list[Fix]
    replica_limits: list[ReplicaLimit]
    speedup_by_workers: dict[int, float]
    histogram: dict[int, int]
    kinds: dict[str, int]
    tables: list[TableFigures]
    origins: list[Origin]
    first_time: str | None
    last_time: str | None
    scenarios: list[Scenario] = field(default_factory=list)
    applier: str = ""  # that was modelled for most of the transactions
    risk: str = UNKNOWN
    gains_are_sampled: bool = False
    slower_from: int | None = None  # the fewest workers whose retries cost clearly more than they gain

    def speedup_at(self, workers: int) -> float | None:
        return self.speedup_by_workers.get(workers)


@dataclass(frozen=True, kw_only=True)
class StreamFigures(Figures):
    name: str
    server_id: int | None
    server_version: str
    clock: str  # logical-clock, commit-groups or none
    tracking: TrackingFigures
    member_of: str | None = None  # the kind of cluster that its logs, or its server, show it to be in
    need: float | None  # applying time over real time; uncalibrated, it only compares streams
    worst_period: Period | None
    stretches: list[Stretch]
    timeline: list[Period] = field(default_factory=list)
    days: list[Period] = field(default_factory=list)
    per_file: list[FileFigures] = field(default_factory=list)
    lanes: list[LaneEntry] = field(default_factory=list)
    forecast: Forecast | None = None
    present_forecast: Forecast | None = None  # for the replica's own workers, if they are not the recommended ones
    slow_replica: SlowReplica | None = None
    steps: list[Step] = field(default_factory=list)
    definitions: dict[str, Definition] = field(default_factory=dict)  # by the name that a cause has for the table


@dataclass(frozen=True, kw_only=True)
class Summary(Figures):
    format_version: int = FORMAT_VERSION
    model_version: int = MODEL_VERSION
    distinct_transactions: int
    settings: Settings
    calibration: Calibration | None
    replica: LiveReplica | None = None
    max_lag_seconds: float = DEFAULT_MAX_LAG
    inventory: Inventory | None = None  # an earlier release kept none
    streams: list[StreamFigures]
    notes: list[str]  # what is only an estimate or a bound here, and what would make it exact
    warnings: list[str]
    workload: Workload | None = None  # an earlier release kept none


def by_need(streams: list[StreamFigures]) -> list[StreamFigures]:
    return sorted(streams, key=lambda stream: (-(stream.need or 0), -stream.transactions))
