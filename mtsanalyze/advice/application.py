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
from mtsanalyze.records.settings import AURORA
from mtsanalyze.records.summary import Cause

_ONE_ROW = 0.5  # of the conflicts, on the hottest value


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
    if is_spread_over_rows(cause):
        return only_by_hand(
            APPLICATION,
            f"Make consecutive writes to one row of {tables} a single transaction, or append rows instead.",
            f"This is not one shared counter: the hottest row has {cause.row_share:.0%} of the conflicts. Rows are "
            "written again soon after their last write, as with one row for each user or job.",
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
    advice = only_by_hand(
        APPLICATION,
        f"Split the large transactions on {tables_of(cause)} into batches of about 100 rows.",
        "The change is then no longer atomic, so it must be safe to interrupt and to resume.",
    )
    if situation.settings.platform != AURORA:
        return advice
    indexes = (
        "From Aurora 3.06, aurora_binlog_replication_sec_index_parallel_workers lets a replica change the secondary "
        "indexes of a large transaction in parallel. That gain is not modelled."
    )
    return Advice(advice.remedy, [*advice.steps, by_hand(REPLICA, indexes)])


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
