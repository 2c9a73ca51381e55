"""This finds the locks that the workers wait for, and who holds them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from mtsanalyze.logs.live.probe import Probe, Row, listed
from mtsanalyze.mysql import metadata_locks, thread_states
from mtsanalyze.records.lag import Holder
from mtsanalyze.records.samples import ROW, LockWait, Table, Worker

_MOST_HOLDERS = 20

_TRANSACTIONS = """
    SELECT trx_id AS trx, trx_mysql_thread_id AS id, trx_state AS state, trx_rows_modified AS changed
    FROM information_schema.innodb_trx"""
_DATA_LOCK_WAITS = """
    SELECT waiting.processlist_id AS waiter, blocking_engine_transaction_id AS trx, holding.processlist_id AS holder
    FROM performance_schema.data_lock_waits
    JOIN performance_schema.threads waiting ON waiting.thread_id = requesting_thread_id
    LEFT JOIN performance_schema.threads holding ON holding.thread_id = blocking_thread_id
    WHERE waiting.processlist_id IN ({ids})"""
_INNODB_LOCK_WAITS = """
    SELECT trx_mysql_thread_id AS waiter, blocking_trx_id AS trx, NULL AS holder, lock_table AS name
    FROM information_schema.innodb_lock_waits
    JOIN information_schema.innodb_trx ON trx_id = requesting_trx_id
    JOIN information_schema.innodb_locks ON lock_id = requested_lock_id
    WHERE trx_mysql_thread_id IN ({ids})"""
_METADATA_LOCKS = """
    SELECT processlist_id AS id, object_type AS scope, object_schema AS db, object_name AS name, lock_type AS kind,
        lock_status AS status
    FROM performance_schema.metadata_locks LEFT JOIN performance_schema.threads ON thread_id = owner_thread_id"""
_TABLE_LOCKS = """
    SELECT processlist_id AS id, 'TABLE' AS scope, object_schema AS db, object_name AS name, 'GRANTED' AS status
    FROM performance_schema.table_handles JOIN performance_schema.threads ON thread_id = owner_thread_id
    WHERE external_lock = 'READ EXTERNAL' """
_PROGRAMS = """
    SELECT processlist_id AS id, LEFT(attr_value, 64) AS program FROM performance_schema.session_connect_attrs
    WHERE attr_name = 'program_name' AND processlist_id IN ({ids})"""
_METADATA_LOCK_INFO = """
    SELECT thread_id AS id, lock_mode AS kind, table_schema AS db, table_name AS name
    FROM information_schema.metadata_lock_info"""
_THREADS = """
    SELECT processlist_id AS id, processlist_user AS user, processlist_host AS host, processlist_command AS command,
        processlist_time AS seconds, LEFT(processlist_info, {length}) AS statement
    FROM performance_schema.threads WHERE processlist_id IN ({ids})"""
_PROCESSES = """
    SELECT id AS id, user AS user, host AS host, command AS command, time AS seconds, LEFT(info, {length}) AS statement
    FROM information_schema.processlist WHERE id IN ({ids})"""
_RECORDS_METADATA_LOCKS = (
    "SELECT 1 FROM performance_schema.setup_instruments WHERE name = 'wait/lock/metadata/sql/mdl' AND enabled = 'YES'"
)
_RECORD_METADATA_LOCKS = (
    "UPDATE performance_schema.setup_instruments SET enabled = 'YES' WHERE name = 'wait/lock/metadata/sql/mdl'"
)
_WHO_HOLDS = "who holds the metadata lock"


def read(probe: Probe, workers: list[Worker]) -> tuple[list[LockWait], int]:
    """List the waits for others, and count those for a worker. Costly tables are read only if one may wait."""
    by_connection = {worker.connection: worker for worker in workers if worker.connection is not None}
    doing = {connection: worker.doing for connection, worker in by_connection.items()}
    applying = [connection for connection, meaning in doing.items() if meaning == thread_states.APPLYING]
    locked = [connection for connection, meaning in doing.items() if meaning == thread_states.LOCKED]
    if not (applying or locked):
        return [_by_state(each) for each in workers if each.doing == thread_states.LOCKED], 0
    transactions = (probe.rows(_TRANSACTIONS) or []) if probe.has_process else []
    waits = list(_row_waits(probe, applying, transactions, by_connection))
    if locked:
        seen = _metadata_waits(probe, [by_connection[connection] for connection in locked])
        waits += seen or [_by_state(by_connection[connection]) for connection in locked]
    outside = [_without(wait, by_connection) for wait in waits]
    return _described(probe, [wait for wait in outside if wait], transactions), outside.count(None)


def _by_state(worker: Worker) -> LockWait:
    return LockWait(waiter=worker.connection, scope=thread_states.lock_scope(worker.state))


def _row_waits(
    probe: Probe, connections: list[int], transactions: list[Row], workers: dict[int, Worker]
) -> Iterator[LockWait]:
    waiting = {row["id"] for row in transactions if row["state"] == "LOCK WAIT"}.intersection(connections)
    if not connections or (probe.has_process and not waiting):
        return
    if probe.is_mysql_8:
        rows = probe.performance(_DATA_LOCK_WAITS.format(ids=listed(connections))) or []
    else:
        rows = probe.rows(_INNODB_LOCK_WAITS.format(ids=listed(connections))) or []
    owners = {str(row["trx"]): row["id"] for row in transactions}
    for waiter in sorted(waiting | {row["waiter"] for row in rows}):
        own = [row for row in rows if row["waiter"] == waiter]
        # data_lock_waits gives the lock on a newly written row to the thread that first waited for it.
        holders = {owners.get(str(row["trx"]), row["holder"]) for row in own} - {waiter, None}
        table = next(iter(workers[waiter].tables), None)
        if own and not table:
            table = _table_of(own[0].get("name") or "")
        yield LockWait(waiter=waiter, scope=ROW, table=table, holders=_holders(holders))


def _table_of(quoted: str) -> tuple[str, str] | None:
    """Split `db`.`table`, which a partition's name may follow."""
    database, separator, rest = quoted.partition("`.`")
    return (database[1:], rest.partition("` /*")[0].removesuffix("`")) if separator else None


def _metadata_waits(probe: Probe, waiters: list[Worker]) -> list[LockWait]:
    if not probe.performance(_RECORDS_METADATA_LOCKS):
        held = probe.rows(_METADATA_LOCK_INFO) if probe.is_mariadb else None
        return _not_recorded(probe) if held is None else _from_plugin(held, waiters[0])
    locks = probe.performance(_METADATA_LOCKS) or []
    connections = {worker.connection for worker in waiters}
    waits = []
    for wanted in locks:
        if wanted["status"] != "PENDING" or wanted["id"] not in connections:
            continue
        holders = _in_the_way(wanted, locks, "GRANTED")
        queued = [] if holders else _in_the_way(wanted, locks, "PENDING")
        for ahead in queued:
            holders += _in_the_way(ahead, locks, "GRANTED")
        is_exact = True
        if not holders:
            # A lock may show as it was first taken, and not as it was upgraded. MySQL's READ LOCAL, which mysqldump
            # takes, looks like any reader's. But it keeps the table locked in the engine, and an idle reader does not.
            suspects = locks if probe.is_mariadb else probe.performance(_TABLE_LOCKS) or []
            holders = [lock for lock in _on_the_same(wanted, suspects, "GRANTED") if lock["id"] not in connections]
            is_exact = len({lock["id"] for lock in holders}) <= 1
        wait = LockWait(
            waiter=wanted["id"],
            scope=wanted["scope"],
            table=(wanted["db"], wanted["name"]) if wanted["scope"] == "TABLE" else None,
            holders=_holders({lock["id"] for lock in holders}),
            queued=_holders({lock["id"] for lock in queued}),
            is_exact=is_exact,
        )
        waits.append(wait)
    return waits


def _in_the_way(wanted: Row, locks: list[Row], status: str) -> list[Row]:
    others = _on_the_same(wanted, locks, status)
    return [lock for lock in others if metadata_locks.conflicts(wanted["scope"], wanted["kind"], lock["kind"])]


def _on_the_same(wanted: Row, locks: list[Row], status: str) -> list[Row]:
    others = [lock for lock in locks if lock["status"] == status and lock["id"] != wanted["id"]]
    return [lock for lock in others if all(lock[key] == wanted[key] for key in ("scope", "db", "name"))]


def _not_recorded(probe: Probe) -> list[LockWait]:
    if probe.has_performance_schema:
        probe.cannot_see(_WHO_HOLDS, "This records the locks that are taken from now on.", _RECORD_METADATA_LOCKS)
    elif probe.is_mariadb:
        probe.cannot_see(_WHO_HOLDS, "MariaDB shows that through a plugin.", "INSTALL SONAME 'metadata_lock_info'")
    return []


def _from_plugin(locks: list[Row], waiter: Worker) -> list[LockWait]:
    """MariaDB's plugin lists only the locks that are held, so what the worker waits for has to be inferred."""
    scope = thread_states.lock_scope(waiter.state)
    stopping: dict[Table | None, set[int]] = {}
    for lock in locks:
        table = (lock["db"], lock["name"]) if lock["name"] else None
        if lock["id"] == waiter.connection or (scope == "TABLE") != (table is not None):
            continue
        if waiter.runs_ddl and table:
            is_in_the_way = table in waiter.tables
        else:
            held = lock["kind"].removeprefix("MDL_")
            is_in_the_way = metadata_locks.conflicts("TABLE" if table else "BACKUP", "SHARED_WRITE", held)
        if is_in_the_way:
            stopping.setdefault(table, set()).add(lock["id"])
    if not stopping:
        return []
    table = next(iter(stopping)) if len(stopping) == 1 else None
    holders = _holders(set().union(*stopping.values()))
    return [LockWait(waiter=waiter.connection, scope=scope, table=table, holders=holders, is_exact=waiter.runs_ddl)]


def _holders(connections: Collection[int | None]) -> tuple[Holder, ...]:
    """A prepared XA transaction whose session has gone has the connection 0, or none."""
    return tuple(Holder(connection or None) for connection in sorted(connections, key=lambda each: each or 0))


def _without(wait: LockWait, workers: Collection[int]) -> LockWait | None:
    others = tuple(holder for holder in wait.holders if holder.connection not in workers)
    if wait.holders and not others:
        return None
    return replace(wait, holders=others[:_MOST_HOLDERS], queued=wait.queued[:_MOST_HOLDERS])


def _described(probe: Probe, waits: list[LockWait], transactions: list[Row]) -> list[LockWait]:
    connections = {holder.connection for wait in waits for holder in wait.holders + wait.queued if holder.connection}
    if not connections:
        return waits
    wanted = {"ids": listed(connections), "length": 1000 if probe.show_values else 0}
    rows = probe.performance(_THREADS.format(**wanted)) or probe.rows(_PROCESSES.format(**wanted)) or []
    changed = {row["id"]: row["changed"] for row in transactions}
    programs = {row["id"]: row["program"] for row in probe.performance(_PROGRAMS.format(**wanted)) or []}
    sessions = {
        row["id"]: Holder(
            connection=row["id"],
            user=row["user"],
            host=row["host"],
            idle=row["command"] == "Sleep",
            seconds=row["seconds"],
            rows_changed=changed.get(row["id"]),
            statement=row["statement"] or None,
            program=programs.get(row["id"]),
        )
        for row in rows
    }

    def described(holders: tuple[Holder, ...]) -> tuple[Holder, ...]:
        return tuple(sessions.get(holder.connection, holder) for holder in holders)

    return [replace(wait, holders=described(wait.holders), queued=described(wait.queued)) for wait in waits]
