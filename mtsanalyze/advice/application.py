"""Changes that only the application can make."""

from mtsanalyze.advice.situation import (
    APPLICATION,
    REPLICA,
    SOURCE,
    Advice,
    Situation,
    by_hand,
    only_by_hand,
    tables_of,
)
from mtsanalyze.records import causes
from mtsanalyze.records.job_plan import batch_rows
from mtsanalyze.records.settings import AURORA
from mtsanalyze.records.summary import Cause, Step

_ONE_ROW = 0.5  # of the conflicts, on the hottest value
_ROWS_PER_WORKER = 100
_FASTER_COMMITS = (
    "these transactions stay one after another, so only a faster replica helps: faster storage for its commits, or no "
    "binary log of its own if nothing reads that. `mtsanalyze whatif --replica-log` says what relaxing its durability "
    "would gain, and risk."
)
_ON_THE_SERVERS = {
    causes.HOT_ROW: _FASTER_COMMITS,
    causes.UNIQUE_KEY: _FASTER_COMMITS,
    causes.BIG_TRANSACTION: (
        "one worker must still apply each of these, so give the replica a buffer pool that holds the table, and drop "
        "the indexes on it that nothing reads."
    ),
    causes.DDL: "take readers off a replica while it applies the DDL: one open transaction on the table holds it up.",
}


def without_the_application(cause: Cause) -> list[Step]:
    """Says what can still be done on the servers."""
    text = _ON_THE_SERVERS.get(cause.cause)
    if not text or cause.row_bytes:
        return []
    return [by_hand(REPLICA, f"If the application cannot be changed, {text}")]


def is_spread_over_rows(cause: Cause) -> bool:
    return cause.row_share is not None and cause.row_share < _ONE_ROW


def cool_hot_rows(cause: Cause, _: Situation) -> Advice:
    tables = tables_of(cause)
    if cause.row_share is None:
        return only_by_hand(
            APPLICATION,
            f"Write the same row of {tables} less often.",
            "If all clients share the row, spread it over many rows and sum them when reading. If each user or job "
            "has its own, make its consecutive writes one transaction, or append rows in place of updating one.",
        )
    if cause.shared_rows:
        return only_by_hand(
            APPLICATION,
            f"Spread the writes to {tables} over more rows than these {cause.shared_rows} or so, or stop here.",
            "All clients write them evenly, as with a counter that has been spread already. Each further row gains "
            f"less: {_ROWS_PER_WORKER} for each worker leave few conflicts.",
        )
    if is_spread_over_rows(cause):
        return only_by_hand(
            APPLICATION,
            f"Make consecutive writes to one row of {tables} a single transaction, or append rows instead.",
            f"The conflicts are on many rows, of which the hottest has {cause.row_share:.0%}. Each is written again "
            "soon after its last write, as when each user or job has its own.",
        )
    return only_by_hand(
        APPLICATION,
        f"Spread the writes to the one hot row of {tables} over many rows, or append rows instead.",
        "Sum a total when reading it; take a sequence from AUTO_INCREMENT, if gaps are acceptable.",
    )


def stop_reusing_values(cause: Cause, _: Situation) -> Advice:
    index = f"the unique index {cause.index}" if cause.index else "a unique index"
    return only_by_hand(
        APPLICATION,
        f"Stop writing the same values of {index} of {tables_of(cause)} in quick succession.",
        "Making the index non-unique also ends the waits, but the application must then keep the values apart: "
        "ON DUPLICATE KEY UPDATE, REPLACE and INSERT IGNORE would insert duplicates without any error.",
    )


def move_ddl(cause: Cause, _: Situation) -> Advice:
    on_tables = f" on {tables_of(cause)}" if cause.table else ""
    return only_by_hand(
        APPLICATION,
        f"Move the DDL{on_tables} out of the busy hours, and keep it from copying a large table in one go.",
        "Reuse tables in place of creating or truncating them; under row format, temporary tables are not logged.",
        "Use ALGORITHM=INSTANT where the change allows it. Otherwise use gh-ost or pt-online-schema-change, which "
        "copy in small transactions and pause when a replica lags. ALGORITHM=INPLACE does not help a replica.",
    )


def split_transactions(cause: Cause, situation: Situation) -> Advice:
    if cause.row_bytes:
        return _narrow_rows(cause, cause.row_bytes)
    size = batch_rows(situation.costs, cause.table)
    batches = f"batches of about {size:,} rows" if situation.costs else "small batches"
    advice = only_by_hand(
        APPLICATION,
        f"Split the large transactions on {tables_of(cause)} into {batches}.",
        "The change is then no longer atomic, so it must be safe to interrupt and to resume.",
        f"The gain is that of {size:,} rows in each. For the batch and the pace at which the replica keeps up, run "
        "`mtsanalyze plan` on these logs, with --replica-log and the job's --table, --operation and --rows.",
    )
    if situation.settings.platform != AURORA:
        return advice
    indexes = (
        "From Aurora 3.06, aurora_binlog_replication_sec_index_parallel_workers lets a replica change the secondary "
        "indexes of a large transaction in parallel. That gain is not modelled."
    )
    return Advice(advice.remedy, [*advice.steps, by_hand(REPLICA, indexes)])


def _narrow_rows(cause: Cause, row_bytes: int) -> Advice:
    """There is no statement, since no log shows who else needs its whole rows."""
    tables = tables_of(cause)
    steps = [
        by_hand(
            APPLICATION,
            f"Each changed row of {tables} takes {row_bytes / 1000:,.0f} kB of log, because a full row image has every "
            "column, changed or not. Move the large column to a table of its own, with the same primary key.",
        ),
        by_hand(
            SOURCE,
            "Or set binlog_row_image = NOBLOB, in the session that makes the change or globally, which needs no change "
            "to the application. That leaves out unchanged BLOB and TEXT columns of a table with a primary key; JSON "
            "or a long VARCHAR needs MINIMAL. Do neither if change data capture or flashback reads these logs.",
        ),
        by_hand(
            APPLICATION,
            "Neither helps a statement that writes the large values themselves. Write those one to a transaction, or "
            "keep them outside the database.",
        ),
    ]
    remedy = f"Keep the large column of {tables} out of the log, with a smaller row image or a table of its own."
    return Advice(remedy, steps)


def commit_in_one_phase(_: Cause, __: Situation) -> Advice:
    return only_by_hand(
        APPLICATION,
        "Use ordinary transactions, or XA COMMIT ... ONE PHASE, wherever only one server takes part.",
        "A separate XA COMMIT has no write set. Where several servers take part, two phases are what keeps the "
        "change atomic, and must stay.",
    )


def look_closer(_: Cause, situation: Situation) -> Advice:
    explain = "at the first such wait with `mtsanalyze explain`"
    if situation.settings.schema:
        return only_by_hand(SOURCE, f"Check that the schema is that of these logs, and look {explain}.")
    return only_by_hand(SOURCE, f"Analyze again with --schema and the tables' definitions, or look {explain}.")
