"""This reads what each thread that applies transactions is doing."""

import re
from collections import defaultdict

from mtsanalyze.logs.live.probe import Probe, Row, listed
from mtsanalyze.mysql import thread_states
from mtsanalyze.mysql.schema import ddl
from mtsanalyze.records.samples import SERIAL_MODE, Channel, Table, Worker

_TIMES_AND_RETRIES = """,
    applying_transaction AS gtid,
    IF(applying_transaction = '', NULL,
       TIMESTAMPDIFF(MICROSECOND, applying_transaction_start_apply_timestamp, NOW(6))) AS applying,
    IF(applying_transaction = '', NULL,
       TIMESTAMPDIFF(MICROSECOND, applying_transaction_immediate_commit_timestamp, NOW(6))) AS behind,
    applying_transaction_retries_count AS retries,
    applying_transaction_last_transient_error_number AS retried_error"""
_WORKERS = """
    SELECT channel_name AS channel, processlist_id AS id, processlist_state AS state, processlist_db AS db,
        LEFT(processlist_info, 300) AS statement {more}
    FROM performance_schema.replication_applier_status_by_worker JOIN performance_schema.threads USING (thread_id)"""
_COORDINATORS = """
    SELECT channel_name AS channel, processlist_id AS id, processlist_state AS state, NULL AS statement
    FROM performance_schema.replication_applier_status_by_coordinator
    JOIN performance_schema.threads USING (thread_id)"""
_PROCESSES = """
    SELECT id AS id, command AS command, state AS state, db AS db, LEFT(info, 300) AS statement
    FROM information_schema.processlist
    WHERE user = 'system user' OR command IN ('Slave_worker', 'Slave_SQL')"""  # in a routine, the user is its definer
_OPEN_TABLES = """
    SELECT processlist_id AS id, object_schema AS db, object_name AS name
    FROM performance_schema.table_handles JOIN performance_schema.threads ON thread_id = owner_thread_id
    WHERE processlist_id IN ({ids}) AND external_lock LIKE 'WRITE%' AND object_schema <> 'mysql'"""

_DDL = re.compile(r"(?:\s|/\*[^*]*\*/)*(?:ALTER|CREATE|DROP|OPTIMIZE|RENAME|REPAIR|TRUNCATE)\b", re.IGNORECASE)
_BOUNDARY = re.compile(r"(?:BEGIN|COMMIT)\b", re.IGNORECASE)
_STATE_WITH_TABLE = re.compile(r"_log_event::.* on table `(.+)`\.`(.+)`$")  # MariaDB's


def read(probe: Probe, channels: list[Channel], has_workers: bool) -> list[Worker]:
    """The Change Stream Applier's threads are left out: they have no session, and reading their rows holds it up."""
    channels = [channel for channel in channels if channel.name not in probe.change_streams]
    if not channels:
        return []
    runs_serially = [not has_workers or channel.parallel_mode == SERIAL_MODE for channel in channels]
    rows = _from_performance_schema(probe) or _from_process_list(probe, runs_serially)
    if not rows and all(runs_serially):
        return [
            Worker(state=each.coordinator_state, channel=each.name, is_mysql_5_7=probe.is_mysql_5_7)
            for each in channels
            if each.applying
        ]
    if any(_is_locked(channel.coordinator_state) for channel in channels) and not probe.is_mariadb:
        rows += [row for row in probe.performance(_COORDINATORS) or () if _is_locked(row["state"] or "")]
    busy = [row["id"] for row in rows if thread_states.of_worker(row["state"] or "") != thread_states.IDLE]
    tables = _open_tables(probe, busy)
    return [_worker(row, tables[row["id"]], probe.is_mysql_5_7) for row in rows]


def _is_locked(state: str) -> bool:
    return thread_states.of_worker(state) == thread_states.LOCKED


def _from_performance_schema(probe: Probe) -> list[Row]:
    if probe.is_mariadb:
        return []
    more = _TIMES_AND_RETRIES if probe.is_mysql_8 else ", last_seen_transaction AS gtid"
    rows = probe.performance(_WORKERS.format(more=more)) or []
    return [row for row in rows if row["id"] is not None and row["channel"] not in probe.change_streams]


def _from_process_list(probe: Probe, runs_serially: list[bool]) -> list[Row]:
    """`runs_serially` says for each channel whether its SQL thread applies by itself."""
    rows = (probe.rows(_PROCESSES) or []) if probe.has_process else []
    has_workers = not all(runs_serially)
    if probe.is_mariadb:
        commands = {"Slave_SQL" if is_serial else "Slave_worker" for is_serial in runs_serially}
        rows = [row for row in rows if row["command"] in commands]
        if len(commands) == 1:
            return rows
    return [row for row in rows if not thread_states.is_of_another_thread(row["state"] or "", has_workers)]


def _open_tables(probe: Probe, connections: list[int]) -> dict[int, list[Table]]:
    tables = defaultdict(list)
    rows = probe.performance(_OPEN_TABLES.format(ids=listed(connections))) if connections else None
    for row in rows or ():
        tables[row["id"]].append((row["db"], row["name"]))
    return tables


def _worker(row: Row, tables: list[Table], is_mysql_5_7: bool) -> Worker:
    state = row["state"] or ""
    if named := _STATE_WITH_TABLE.search(state):
        tables = [(named[1], named[2])]
    statement = row["statement"] or ""
    runs_ddl = bool(_DDL.match(statement))
    if runs_ddl:
        # The tables that it has open are its temporary copies.
        tables = [change.table for change in ddl.logged_changes(statement, row["db"] or "") if all(change.table)]
    gtid = row.get("gtid")
    return Worker(
        state=state,
        channel=row.get("channel"),
        connection=row["id"],
        gtid=gtid if gtid and gtid != "ANONYMOUS" else None,
        seconds=_seconds(row.get("applying")),
        lag_seconds=_seconds(row.get("behind")),
        retries=row.get("retries") or 0,
        retried_error=row.get("retried_error") or None,
        runs_statement=bool(statement) and not thread_states.is_of_row_event(state) and not _BOUNDARY.match(statement),
        runs_ddl=runs_ddl,
        tables=tuple(tables),
        is_mysql_5_7=is_mysql_5_7,
    )


def _seconds(microseconds: int | None) -> float | None:
    return None if microseconds is None else max(0, microseconds / 1e6)
