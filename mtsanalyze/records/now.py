"""What a live replica is doing at this moment. docs/reference.md explains each key."""

from dataclasses import dataclass, field

from mtsanalyze.records.lag import REPLICA_STALL, Incident

# The reasons, besides those in `lag`.
LOCK = "lock"
APPLIER_STOPPED = "applier-stopped"
RECEIVER = "receiver"
DELAYED = "delayed"
RETRIES = "retries"
FSYNC = "fsync"
COLD_READS = "cold-reads"
BIG_TRANSACTION = "big-transaction"
DDL = "ddl"
DEPENDENCIES = "unknown"  # the cause's name for waits that only a log can explain

# While one of these lasts, no number of workers helps. The most urgent comes first.
BLOCKING = (APPLIER_STOPPED, LOCK, RETRIES, REPLICA_STALL, RECEIVER, DELAYED)


@dataclass(frozen=True)
class Holder:
    """A session whose lock the applier waits for."""

    connection: int | None  # None for a prepared XA transaction, whose session has gone
    user: str | None = None
    host: str | None = None
    idle: bool | None = None
    seconds: int | None = None  # in its present state
    rows_changed: int | None = None  # and not yet committed
    statement: str | None = None  # only with --show-values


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
