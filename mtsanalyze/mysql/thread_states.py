"""This says what the states of replication threads mean, in MySQL's old and new words and in MariaDB's."""

import re

# Of a worker.
IDLE = "idle"
APPLYING = "applying"
COMMITTING = "committing"
COMMIT_ORDER = "commit order"
LOCKED = "locked"  # a row lock does not show in the state
# Of a coordinator, and of MariaDB's workers.
DEPENDENCY = "dependency"
NO_FREE_WORKER = "no free worker"
FULL_QUEUE = "full queue"
OTHER = "other"

_WORKER = {
    IDLE: r"waiting for an event from coordinator|waiting for work from sql thread|replica has read all relay log"
    r"|waiting for the next event in relay log|waiting until source_delay",
    COMMIT_ORDER: r"waiting for preceding transaction to commit|waiting for prior transaction to commit",
    DEPENDENCY: r"waiting for prior transaction to start commit",
    COMMITTING: r"waiting for handler commit|commit|query end|writing to binlog|waiting for semi-sync ack",
    LOCKED: r"waiting for .*lock$|waiting for table flush|waiting due to global read lock",
}
_COORDINATOR = {
    IDLE: r"replica has read all relay log|waiting for the next event in relay log",
    DEPENDENCY: r"waiting for dependent transaction to commit|waiting for replica worker to release partition",
    NO_FREE_WORKER: r"waiting for replica workers to process their queues",
    FULL_QUEUE: r"waiting for replica worker queue|waiting for replica workers to free pending events",
}
_RECEIVER = re.compile(
    r"waiting for source|queueing source|(re)?connecting|waiting to reconnect|checking source|registering replica"
    r"|requesting binlog|waiting for the replica sql thread|waiting for replica mutex|flushing relay log"
)
_ROW_EVENT = re.compile(r"applying batch of row changes|\w+_rows_log_event::")
_SCOPES = {"table metadata": "TABLE", "global read": "GLOBAL", "commit lock": "COMMIT", "backup lock": "BACKUP"}
_ONLY_COORDINATOR = re.compile(r"reading event from the relay log|waiting until source_delay|waiting for workers")
# 5.7 sets no state for a commit. A worker then shows none, and the SQL thread still shows that it read the event.
_COMMITTING_ON_5_7 = ("", "Reading event from the relay log")


def of_worker(state: str, is_mysql_5_7: bool = False) -> str:
    if is_mysql_5_7 and state in _COMMITTING_ON_5_7:
        return COMMITTING
    return _meaning(state, _WORKER) or APPLYING


def of_coordinator(state: str) -> str:
    return _meaning(state, _COORDINATOR) or OTHER


def waits_for_acknowledgement(state: str) -> bool:
    """Such a thread has written its commit, and waits for a semi-synchronous replica, not for the disk."""
    return state.lower().startswith("waiting for semi-sync ack")


def is_of_row_event(state: str) -> bool:
    """Such a thread may still show a statement: the one that binlog_rows_query_log_events logged."""
    return bool(_ROW_EVENT.match(state.lower()))


def lock_scope(state: str) -> str:
    """Name it as performance_schema.metadata_locks would, if the state says which it is."""
    return next((scope for words, scope in _SCOPES.items() if words in state.lower()), "")


def is_of_another_thread(state: str, has_workers: bool) -> bool:
    """MySQL's process list tells receivers and coordinators from workers only by their states."""
    words = in_todays_words(state)
    if _RECEIVER.match(words):
        return True
    return has_workers and (of_coordinator(state) != OTHER or bool(_ONLY_COORDINATOR.match(words)))


def _meaning(state: str, patterns: dict[str, str]) -> str | None:
    words = in_todays_words(state)
    return next((meaning for meaning, pattern in patterns.items() if re.match(pattern, words)), None)


def in_todays_words(text: str) -> str:
    return text.lower().replace("master", "source").replace("slave", "replica")
