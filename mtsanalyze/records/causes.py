"""Every cause of lost time, and every limit of a replica. Each is declared once, here.

To add one, give it a name and a row below, let an applier in `model/appliers/` blame it, and give it an advising
function in `advice/catalogue.py`.
"""

from dataclasses import dataclass
from enum import Enum, auto

DDL = "ddl"
NO_PRIMARY_KEY = "no-primary-key"
FOREIGN_KEY = "foreign-key"
HOT_ROW = "hot-row"
UNIQUE_KEY = "unique-key"
HISTORY_OVERFLOW = "history-overflow"
BIG_TRANSACTION = "big-transaction"
STATEMENT_FORMAT = "statement-format"
XA = "xa"
SESSION = "session"
SOURCE_CONCURRENCY = "source-concurrency"
ROTATION = "rotation"
TABLE_SCAN = "table-scan"
NON_TRANSACTIONAL = "non-transactional"
LOCK_WAIT = "lock-wait"
SKIP_PARALLEL = "skip-parallel"
EMPTY_TRANSACTION = "empty-transaction"
GARBAGE_COLLECTION = "garbage-collection"
WRITER_CONCURRENCY = "writer-concurrency"
UNKNOWN = "unknown"


class FixedBy(Enum):
    SETTING = auto()  # one change cures it on every table
    MIGRATION = auto()  # DDL, whose gain is that of exactly the tables named
    APPLICATION = auto()


@dataclass(frozen=True)
class CauseKind:
    name: str
    title: str  # it may hold {tables}
    fixed_by: FixedBy
    meaning: str  # why it holds a replica up, for someone who does not know replication
    confirmed_by: str = "--schema"  # what turns a guess into a certainty
    hides_keys: bool = False  # the log does not show what its transactions would conflict on once it is fixed
    is_waiters_own: bool = False  # the transaction that waits brought it about, and is no mere victim


_THE_POLICY = "the source's binlog_transaction_dependency_tracking, as it was when it wrote these logs"

_KINDS = (
    CauseKind(
        DDL,
        "DDL on {tables}",
        FixedBy.APPLICATION,
        "A replica runs a statement such as ALTER, CREATE or TRUNCATE alone, while its other workers stand idle.",
    ),
    CauseKind(
        NO_PRIMARY_KEY,
        "no primary key on {tables}",
        FixedBy.MIGRATION,
        "Without a primary key MySQL cannot tell which writes are independent, so a replica waits for the earlier "
        "transactions before it applies one that writes such a table.",
    ),
    CauseKind(
        FOREIGN_KEY,
        "foreign keys on {tables}",
        FixedBy.MIGRATION,
        "A foreign key ties the writes to a parent table and to its children together, so a replica applies them one "
        "after another.",
    ),
    CauseKind(
        HOT_ROW,
        "a hot row in {tables}",
        FixedBy.APPLICATION,
        "A replica applies transactions that write the same row one after another, however many workers it has.",
        is_waiters_own=True,
    ),
    CauseKind(
        UNIQUE_KEY,
        "a contended unique key in {tables}",
        FixedBy.APPLICATION,
        "A replica applies transactions that write the same value of a unique index one after another, even where "
        "their rows differ.",
        is_waiters_own=True,
    ),
    CauseKind(
        HISTORY_OVERFLOW,
        "the source's write-set history overflowing",
        FixedBy.SETTING,
        "The source remembers a limited number of written rows. Each time that memory fills up, a replica must finish "
        "the earlier transactions before it goes on.",
        confirmed_by="--history-size and the source's binlog_transaction_dependency_history_size",
    ),
    CauseKind(
        BIG_TRANSACTION,
        "big transactions on {tables}",
        FixedBy.APPLICATION,
        "A replica gives a whole transaction to one worker, and the transactions after it wait for that one.",
    ),
    CauseKind(
        STATEMENT_FORMAT,
        "statement format on {tables}",
        FixedBy.SETTING,
        "A write that is logged as a statement does not say which rows it changed, so a replica must assume that it "
        "conflicts with others.",
        hides_keys=True,
    ),
    CauseKind(
        XA,
        "two-phase XA commits",
        FixedBy.SETTING,
        "The second phase of an XA commit does not say which rows it changed, so a replica must assume that it "
        "conflicts with others.",
    ),
    CauseKind(
        SESSION,
        "WRITESET_SESSION, which keeps each connection serial",
        FixedBy.SETTING,
        "The source marks each transaction as depending on the last one of its connection, so few connections keep "
        "few workers busy.",
        confirmed_by=_THE_POLICY,
    ),
    CauseKind(
        SOURCE_CONCURRENCY,
        "COMMIT_ORDER tracking with few concurrent commits",
        FixedBy.SETTING,
        "The source marks as independent only transactions that were committing at the same moment, and few were.",
        confirmed_by=_THE_POLICY,
    ),
    CauseKind(
        ROTATION,
        "log rotation",
        FixedBy.SETTING,
        "A replica finishes all of one binary log before it begins the next.",
    ),
    CauseKind(
        TABLE_SCAN,
        "table scans of {tables}",
        FixedBy.MIGRATION,
        "Without an index that finds a changed row, a replica reads through the table to find it.",
    ),
    CauseKind(
        NON_TRANSACTIONAL,
        "non-transactional writes to {tables}",
        FixedBy.MIGRATION,
        "A write to a MyISAM, Aria, MEMORY or temporary table cannot be rolled back, so a replica applies it only "
        "once all earlier transactions have committed.",
        is_waiters_own=True,
    ),
    CauseKind(
        LOCK_WAIT,
        "lock waits on the source by writers of {tables}",
        FixedBy.APPLICATION,
        "A transaction that waited for a lock on the source is marked, and a replica in optimistic mode applies it "
        "only once all earlier transactions have committed.",
        is_waiters_own=True,
    ),
    CauseKind(
        SKIP_PARALLEL,
        "skip_parallel_replication for writers of {tables}",
        FixedBy.APPLICATION,
        "The application asks that a replica apply these transactions only once all earlier ones have committed.",
        is_waiters_own=True,
    ),
    CauseKind(
        EMPTY_TRANSACTION,
        "empty transactions",
        FixedBy.SETTING,
        "A transaction that changes no row has no write set, so a group's secondaries apply it alone.",
    ),
    CauseKind(
        GARBAGE_COLLECTION,
        "the group's garbage collection",
        FixedBy.SETTING,
        "A group forgets the rows that were written, about once a minute. Its secondaries then finish the earlier "
        "transactions before they go on.",
    ),
    CauseKind(
        WRITER_CONCURRENCY,
        "cert.optimistic_pa = no with few concurrent commits",
        FixedBy.SETTING,
        "With that setting a Galera node applies together only what was committing together on the writer, and "
        "little was.",
    ),
    CauseKind(
        UNKNOWN,
        "waits whose cause is unknown",
        FixedBy.SETTING,
        "The source marked these transactions as depending on earlier ones, and the log does not show why.",
        confirmed_by="",
        hides_keys=True,
    ),
)
CAUSES = {kind.name: kind for kind in _KINDS}

# A limit is the replica's own doing, so it stands apart from the causes.
COMMIT_ORDER_LIMIT = "commit-order"
CHECKPOINT_GROUP_LIMIT = "checkpoint-group"
PENDING_JOBS_LIMIT = "pending-jobs-size"
WORKER_QUEUE_LIMIT = "worker-queue"
CORES_LIMIT = "replica-cores"
SCHEDULER_LIMIT = "scheduler"
PARALLEL_MODE_LIMIT = "parallel-mode"
MAX_QUEUED_LIMIT = "max-queued"

LIMIT_TITLES = {
    COMMIT_ORDER_LIMIT: "preserving commit order",
    CHECKPOINT_GROUP_LIMIT: "the checkpoint window",
    PENDING_JOBS_LIMIT: "the cap on pending events",
    WORKER_QUEUE_LIMIT: "the workers' event queues",
    CORES_LIMIT: "the replica's cores",
    SCHEDULER_LIMIT: "the DATABASE scheduler",
    PARALLEL_MODE_LIMIT: "slave_parallel_mode",
    MAX_QUEUED_LIMIT: "slave_parallel_max_queued",
}
