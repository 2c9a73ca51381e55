"""The one piece of advice for each cause and each limit of `records/causes.py`, and their titles."""

from collections.abc import Callable
from dataclasses import replace

from mtsanalyze.advice import (
    application,
    clusters,
    foreign_keys,
    mariadb,
    primary_key,
    replica,
    source,
    table_scan,
    tools,
)
from mtsanalyze.advice.situation import Advice, Situation, by_family, tables_of
from mtsanalyze.records import causes
from mtsanalyze.records.causes import CAUSES, LIMIT_TITLES
from mtsanalyze.records.results import Reason
from mtsanalyze.records.summary import Cause, Fix, Subject

Named = Cause | Fix | Reason | Subject

_MOSTLY = 0.6  # of a family's waits

FOR_CAUSES: dict[str, Callable[[Cause, Situation], Advice]] = {
    causes.DDL: application.move_ddl,
    causes.NO_PRIMARY_KEY: primary_key.add,
    causes.FOREIGN_KEY: foreign_keys.drop,
    causes.HOT_ROW: application.cool_hot_rows,
    causes.UNIQUE_KEY: application.stop_reusing_values,
    causes.HISTORY_OVERFLOW: source.enlarge_history,
    causes.BIG_TRANSACTION: application.split_transactions,
    causes.STATEMENT_FORMAT: source.log_rows,
    causes.XA: application.commit_in_one_phase,
    causes.SESSION: source.track_write_sets,
    causes.SOURCE_CONCURRENCY: source.track_write_sets,
    causes.ROTATION: source.rotate_less,
    causes.TABLE_SCAN: table_scan.add_index,
    causes.NON_TRANSACTIONAL: mariadb.convert_to_innodb,
    causes.LOCK_WAIT: mariadb.ignore_lock_waits,
    causes.SKIP_PARALLEL: mariadb.allow_parallel,
    causes.EMPTY_TRANSACTION: clusters.inject_less,
    causes.GARBAGE_COLLECTION: clusters.leave_collection,
    causes.WRITER_CONCURRENCY: clusters.apply_optimistically,
    causes.UNKNOWN: application.look_closer,
}

FOR_LIMITS: dict[str, Callable[[Situation], Advice]] = {
    causes.COMMIT_ORDER_LIMIT: replica.commit_in_any_order,
    causes.CHECKPOINT_GROUP_LIMIT: replica.widen_checkpoint_group,
    causes.PENDING_JOBS_LIMIT: replica.allow_more_pending_events,
    causes.WORKER_QUEUE_LIMIT: replica.shorten_transactions,
    causes.CORES_LIMIT: replica.add_cores,
    causes.SCHEDULER_LIMIT: replica.schedule_by_clock,
    causes.PARALLEL_MODE_LIMIT: mariadb.be_optimistic,
    causes.MAX_QUEUED_LIMIT: mariadb.lengthen_queues,
}


def cause_title(named: Named) -> str:
    """A cause that a later version saved goes by its name."""
    cause = as_cause(named)
    if cause.cause not in CAUSES:
        return cause.cause
    use = tools.tool_behind(cause)
    title = _title(cause)
    return f"{title}, from {use.tool.name}" if use and use.certain else title


def _title(cause: Cause) -> str:
    if cause.parents:
        return f"foreign keys that refer to {by_family(cause.parents)}"
    if cause.foreign_keys:
        return f"foreign keys of {by_family(list(cause.foreign_keys))}"
    if cause.cause == causes.NON_TRANSACTIONAL and not cause.table:
        return "writes to a temporary or non-transactional table"
    tables = tables_of(cause, "several tables")
    if (cause.table_share or 0) > _MOSTLY:
        tables += f", mostly {cause.table}"
    if cause.row_bytes:
        return f"wide rows in {tables}"
    if cause.cause == causes.HOT_ROW and cause.shared_rows:
        return f"about {cause.shared_rows} hot rows in {tables}"
    if cause.cause == causes.HOT_ROW and application.is_spread_over_rows(cause):
        return f"repeated writes to the same rows of {tables}"
    return CAUSES[cause.cause].title.format(tables=tables)


def cause_meaning(cause: Cause) -> str:
    return CAUSES[cause.cause].meaning if cause.cause in CAUSES else ""


def limit_title(limit: str) -> str:
    return LIMIT_TITLES.get(limit, limit)


def is_guess(named: Named) -> bool:
    """An unknown cause claims nothing, and so is not a guess."""
    cause = as_cause(named)
    return not cause.certain and cause.cause in CAUSES and bool(CAUSES[cause.cause].confirmed_by)


def as_cause(named: Named) -> Cause:
    """What only names a cause becomes one without figures."""
    if isinstance(named, Cause):
        return named
    shared = {name: value for name, value in vars(named).items() if name in Cause.__dataclass_fields__}
    blank = Cause(named.cause, named.table, certain=True, speedup_if_fixed=1, time_lost_share=0, waits=0, first=None)
    return replace(blank, **shared)
