"""`lag` returns these records. Its JSON has the same keys. Times are ISO 8601 in UTC, by the replica's clock."""

from dataclasses import dataclass, field

from mtsanalyze.records.summary import LagPoint, Step, microseconds_of
from mtsanalyze.records.writers import Writer

# A reason is a cause's name, or one of these. The table in `advice/lag.py` has a row for each.
APPLIER_STOPPED = "applier-stopped"
LOCK = "lock"
RETRIES = "retries"
REPLICA_STALL = "replica-stall"
RECEIVER = "receiver"
DELAYED = "delayed"
FSYNC = "fsync"
COLD_READS = "cold-reads"
TOO_FEW_WORKERS = "too-few-workers"
SLOW_APPLY = "slow-apply"
BATCH_JOB = "batch-job"
# These have advice of their own, and are reported under another reason's name.
UPSTREAM = "upstream"
SYNC_DELAY = "sync-delay"
ALL_WORKERS_BUSY = "all-workers-busy"
UNSEEN_WAITS = "unseen-waits"
STARVED_WORKERS = "starved-workers"
DEPENDENCIES = "dependencies"
STEADY = "steady"
SEMI_SYNC = "semi-sync"
UNACKNOWLEDGED = "unacknowledged"
HIDDEN_WORK = "hidden-work"

DAY = 86400  # the period of what comes back nightly


@dataclass(frozen=True)
class Applied:
    """This is a transaction on a worker. Times are seconds from the start of its timeline."""

    worker: int  # counted from 0
    start: float  # the earliest that it can have started: a log shows only commits
    commit: float
    gtid: str | None
    table: str | None
    rows: int | None
    blamed: bool  # it is one of those that the incident's reason names


@dataclass(frozen=True)
class WorkerTimeline:
    start: str
    seconds: float
    transactions: list[Applied]
    workers: int = 1


@dataclass(frozen=True)
class Share:
    """A reason has this part of the time in which the lag built up."""

    reason: str
    table: str | None
    share: float


@dataclass(frozen=True, kw_only=True)
class Changed(Writer):
    """This writer's work rose against the calm time before an incident. Its `share` is of the applier's time."""

    tool: str | None
    written_table: str  # `table` is the real one where a tool writes to a copy, and the family of a job on many
    transactions: int
    rows: int
    rows_per_second: float  # from its first transaction until the lag peaked, or in one second if that is longer
    rows_per_second_before: float | None  # None where the logs have no calm time
    bytes_per_second: float
    bytes_per_second_before: float | None


@dataclass(frozen=True, kw_only=True)
class Incident:
    """This is a stretch above the acceptable lag or, for a live replica, this moment."""

    start: str | None
    end: str | None
    peak_lag_seconds: float | None
    reason: str | None = None  # None only for a live replica with which all is well
    table: str | None = None
    gtid: str | None = None  # the transaction to blame, or the first of them
    certain: bool = True
    steps: list[Step] = field(default_factory=list)
    undo: list[Step] = field(default_factory=list)
    title: str = ""  # the reason in a few words, such as "a hot row in shop.stock"
    evidence: list[str] = field(default_factory=list)  # whole sentences
    remedy: str = ""
    could_be: list[str] = field(default_factory=list)  # other reasons that would look the same
    shares: list[Share] = field(default_factory=list)
    changed: list[Changed] = field(default_factory=list)
    tool: str | None = None  # that is to blame
    file: str | None = None  # where `gtid` is in the replica's log
    start_pos: int | None = None
    transactions: int | None = None
    ongoing: bool = False  # the lag was still too high where the logs end
    timeline: WorkerTimeline | None = None  # of the worst incident alone

    @property
    def kind(self) -> tuple[str | None, str | None, str | None]:
        return self.reason, self.table, self.tool

    @property
    def seconds(self) -> float:
        return (microseconds_of(self.end) - microseconds_of(self.start)) / 1e6 if self.start and self.end else 0


@dataclass(frozen=True)
class Recurrence:
    """These incidents are of one kind."""

    reason: str | None
    table: str | None
    tool: str | None
    starts: list[str]
    period_seconds: float | None  # None where they keep to no schedule


@dataclass(frozen=True)
class WriteRates:
    """The source wrote so many rows a second in each period."""

    start: str
    period_seconds: float
    tables: dict[str, list[float]]
    other_tables: list[float]


@dataclass(frozen=True)
class ChannelLag:
    """This is the state of one channel now or, from logs, at its last transaction."""

    name: str  # empty if it is the only one; a log has no names, so there it is a source's server_id
    lag_seconds: float | None
    explained_lag_seconds: float  # by a delay or a clock
    reason: str | None = None


@dataclass(frozen=True)
class Holder:
    """The applier waits for this session's lock."""

    connection: int | None  # None for a prepared XA transaction, whose session has gone
    user: str | None = None
    host: str | None = None
    idle: bool | None = None
    seconds: int | None = None  # in its present state
    rows_changed: int | None = None  # and not yet committed
    statement: str | None = None  # only with --show-values
    program: str | None = None  # as its client named itself


@dataclass(frozen=True)
class Unseen:
    what: str
    remedy: str
    sql: str | None  # the GRANT or other statement that would show it, for an administrator to run


@dataclass(frozen=True, kw_only=True)
class Now(Incident):
    """`start` and `end` are those of the samples, and `title` is the answer in a whole sentence."""

    lag_seconds: float | None = None
    channel: str = ""
    workers: int = 1
    error_number: int | None = None
    holders: list[Holder] = field(default_factory=list)
    unseen: list[Unseen] = field(default_factory=list)


@dataclass(frozen=True)
class OriginLag:
    """These figures are of the transactions that began on one server."""

    server_id: int
    transactions: int
    least_lag_seconds: float
    peak_lag_seconds: float
    baseline_lag_seconds: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Lag:
    """What the logs do not show is None, never 0."""

    stream: str | None = None
    max_lag_seconds: float
    peak_lag_seconds: float | None = None
    peak_lag_gtid: str | None = None
    peak_lag_time: str | None = None
    last_lag_seconds: float | None = None  # of the last transaction
    baseline_lag_seconds: float | None = None  # a delay or a clock's skew; incidents count from it
    explained_lag_seconds: float | None = None  # of the last transaction, as far as it is shown to be one of those
    clock_steps: int = 0
    workers: int | None = None
    workers_certain: bool = False  # a log may show fewer than the replica has
    first_time: str | None = None
    last_time: str | None = None
    transactions: int = 0  # that the replica applied, and whose lag is known
    own_transactions: int = 0  # that began on the replica
    empty_transactions: int = 0  # as a filter leaves them
    untimed_transactions: int = 0  # applied, but without an original commit time
    origins: list[OriginLag] = field(default_factory=list)
    lag: list[LagPoint] = field(default_factory=list)  # the highest of each period
    incidents: list[Incident] = field(default_factory=list)  # in order of time
    recurring: list[Recurrence] = field(default_factory=list)
    writes: WriteRates | None = None
    channels: list[ChannelLag] = field(default_factory=list)  # the worst comes first
    now: Now | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def worst(self) -> Incident | None:
        return max(self.incidents, key=lambda incident: incident.peak_lag_seconds or 0, default=None)
