"""Two readings of the server's totals of rows, reads, syncs and retries give the work between them."""

from collections import Counter
from dataclasses import dataclass

from mtsanalyze.logs.live.probe import Probe, listed
from mtsanalyze.records.samples import ServerWork

_READS = ("Handler_read_rnd_next", "Handler_read_next")
_CHANGES = ("Handler_write", "Handler_update", "Handler_delete")
_PAGES = "Innodb_buffer_pool_reads"
_ROW_LOCK_WAITS = "Innodb_row_lock_current_waits"
_MARIADB_RETRIES = "Slave_retried_transactions"
_NAMES = ", ".join(map(repr, (*_READS, *_CHANGES, _PAGES, _ROW_LOCK_WAITS, _MARIADB_RETRIES)))

_STATUS = f"SHOW GLOBAL STATUS WHERE Variable_name IN ({_NAMES})"
_OWN_STATUS = f"SHOW SESSION STATUS WHERE Variable_name IN ({', '.join(map(repr, (*_READS, *_CHANGES)))})"
_STATUS_OF_WORKERS = f"""
    SELECT variable_name AS name, variable_value AS value FROM performance_schema.status_by_thread
    WHERE thread_id IN ({{ids}}) AND variable_name IN ({_NAMES})"""
_WORKERS = "SELECT thread_id AS id FROM performance_schema.replication_applier_status_by_worker WHERE thread_id > 0"
_RETRIES = "SELECT count_transactions_retries AS retries FROM performance_schema.replication_applier_status"
_FILES = """
    SELECT event_name AS name, sum_timer_read AS reading, sum_timer_misc AS other
    FROM performance_schema.file_summary_by_event_name
    WHERE event_name IN ('wait/io/file/sql/binlog', 'wait/io/file/innodb/innodb_log_file',
        'wait/io/file/innodb/innodb_data_file')"""
_DATA_FILE = "wait/io/file/innodb/innodb_data_file"
_PICOSECONDS = 1e12


@dataclass(frozen=True)
class Counters:
    status: Counter[str]
    of_workers: Counter[str]  # empty where the server does not count by thread
    retries: int
    read_time: int  # these two are 0 where it does not time its files
    sync_time: int


def read(probe: Probe) -> Counters:
    status = _status(probe, _STATUS)
    status.subtract(_status(probe, _OWN_STATUS))  # our own queries scan and fill temporary tables
    files = probe.performance(_FILES) or []
    retries = status[_MARIADB_RETRIES]
    if not probe.is_mariadb:
        retries = sum(row["retries"] for row in probe.performance(_RETRIES) or ())
    return Counters(
        status=status,
        of_workers=_of_workers(probe),
        retries=retries,
        read_time=sum(row["reading"] for row in files if row["name"] == _DATA_FILE),
        sync_time=sum(row["other"] for row in files if row["name"] != _DATA_FILE),
    )


def work_between(before: Counters, after: Counters) -> ServerWork:
    by_thread = bool(before.of_workers and after.of_workers)
    status = Counter({name: max(0, count - before.status[name]) for name, count in after.status.items()})
    rows = after.of_workers - before.of_workers if by_thread else status
    return ServerWork(
        rows_read=sum(rows[name] for name in _READS),
        rows_changed=sum(rows[name] for name in _CHANGES),
        rows_are_the_appliers=by_thread,
        pages_read=status[_PAGES],
        read_seconds=_seconds_between(before.read_time, after.read_time),
        sync_seconds=_seconds_between(before.sync_time, after.sync_time),
        retries=max(0, after.retries - before.retries),
        row_lock_waits=min(before.status[_ROW_LOCK_WAITS], after.status[_ROW_LOCK_WAITS]),
    )


def _status(probe: Probe, statement: str) -> Counter[str]:
    return Counter({row["Variable_name"]: int(row["Value"]) for row in probe.rows(statement) or ()})


def _seconds_between(before: int, after: int) -> float | None:
    return (after - before) / _PICOSECONDS if 0 < before <= after else None


def _of_workers(probe: Probe) -> Counter[str]:
    """These are read only where the table has an index: without one, reading it visits every session."""
    totals: Counter[str] = Counter()
    threads = probe.performance(_WORKERS) if probe.is_mysql_8 and not probe.change_streams else None
    if threads:
        for row in probe.performance(_STATUS_OF_WORKERS.format(ids=listed(row["id"] for row in threads))) or ():
            totals[row["name"]] += int(row["value"])
    return totals
