"""A source that writes a workload, and a slow replica that can apply it again and again from a cold start."""

import contextlib
import os
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from benchmarks import tools
from benchmarks.rig.workloads import Script, Workload, filled
from benchmarks.servers import Server

FIRST_LOG = "binlog.000002"

_SETTINGS = {
    "innodb_redo_log_capacity": "64M",
    "innodb_doublewrite": 0,
    "innodb_read_ahead_threshold": 0,
    "innodb_stats_auto_recalc": 0,
    "innodb_stats_persistent_sample_pages": 1,
    "innodb_log_writer_threads": "OFF",
    "sync_binlog": 1,
    "innodb_flush_log_at_trx_commit": 1,
}
_REPLICA_SETTINGS = {
    "server_id": 2,
    "innodb_buffer_pool_size": "24M",
    "innodb_old_blocks_time": 0,
    "performance_schema_events_transactions_history_long_size": 20000,
    "performance_schema_consumer_events_transactions_history_long": "ON",
}
_HISTORY = "performance_schema.events_transactions_history_long"
_APPLY_TIME = f"SELECT (MAX(TIMER_END) - MIN(TIMER_START)) / 1e12 AS seconds FROM {_HISTORY} WHERE GTID LIKE '%:%'"
_UNLOGGED = "SET sql_log_bin = 0"
# Reading a table that is larger than the buffer pool makes the replica cold, and is quicker than a restart.
_FILLER = (
    "CREATE DATABASE rig",
    "CREATE TABLE rig.filler (id INT PRIMARY KEY, n INT, padding VARBINARY(900))",
    "SET cte_max_recursion_depth = 100000",
    filled("rig.filler", 32000, "id, 0, REPEAT('x', 900)"),
)
_EVICT = "SELECT SUM(n) FROM rig.filler"


class Tables(Protocol):
    """This is what a pair needs of a script to set both servers up."""

    databases: list[str]
    tables: dict[str, str]

    def definitions(self) -> list[str]: ...
    def setup(self) -> list[str]: ...
    def warm_up(self) -> list[str]: ...


class Latency:
    """The file from which latency.c reads one server's delays."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()
        self.set()

    def set(self, read_ms: float = 0, random_reads: bool = False, fsync_ms: float = 0) -> None:
        with self.path.open("r+b") as file:
            file.write(struct.pack("3d", read_ms, random_reads, fsync_ms))


class Pair:
    def __init__(self, source: Server, replica: Server, folder: Path, latencies: Sequence[Latency]) -> None:
        self.source = source
        self.replica = replica
        self._exported = folder / "exported"
        self._source_latency, self._replica_latency = latencies
        replica.run(_UNLOGGED, *_FILLER)
        replica.follow(source)

    def load(self, workload: Workload, script: Tables | None = None) -> None:
        """Give the source the workload's settings, an empty log, and the tables of its script or of another."""
        self.workload = workload
        self.script = Script(workload)
        self._tables: Tables = script or self.script
        self._source_latency.set()
        self._stop_replica()
        _drop_databases(self.source)
        self.source.run(_UNLOGGED, *self._tables.definitions(), *self._tables.setup())
        self._export_tables()
        if workload.version.startswith("8.0"):
            self.source.run(f"SET GLOBAL binlog_transaction_dependency_tracking = {workload.tracking}")
        self.source.run(f"SET GLOBAL max_binlog_size = {workload.max_binlog_size}", *_reset_logs(self.source))
        self._source_latency.set(fsync_ms=workload.source_fsync_ms)

    def write(self) -> list[Path]:
        """Runs the workload on the source as fast as its clients can, and gives the logs."""
        queue = iter(self.script.transactions)
        self.source.run_clients(self.workload.clients, lambda _: (statement for each in queue for statement in each))
        return self.source.logs_since(FIRST_LOG)

    def reset(self, workers: int, ordered: bool = True) -> None:
        """The replica as it was before the workload, connected but not applying."""
        replica = self.replica
        self._stop_replica()
        _drop_databases(replica)
        self._import_tables()
        scheduler = self.workload.scheduler.replace("-", "_")
        replica.run(
            _EVICT,
            _EVICT,
            *self._tables.warm_up(),
            *_reset_logs(replica),
            "RESET REPLICA",
            f"SET GLOBAL replica_parallel_workers = {workers}, replica_preserve_commit_order = {int(ordered)}",
            f"SET GLOBAL replica_parallel_type = '{scheduler}', sync_binlog = 1, innodb_flush_log_at_trx_commit = 1",
            "START REPLICA IO_THREAD",
        )
        written = self.source.run("SELECT @@global.gtid_executed AS gtids")[0]["gtids"]
        tools.wait_until(lambda: replica.run("SHOW REPLICA STATUS")[0]["Retrieved_Gtid_Set"] == written, "the receiver")

    def start_applier(self) -> None:
        workload = self.workload
        self.replica.run(f"TRUNCATE {_HISTORY}")
        self._replica_latency.set(workload.read_ms, workload.random_reads, workload.fsync_ms)
        self.replica.run("START REPLICA SQL_THREAD")

    def apply_seconds(self, workers: int, ordered: bool = True, first: Sequence[str] = ()) -> float:
        """From the first transaction's start to the last one's commit. The replica runs `first` beforehand."""
        self.reset(workers, ordered)
        if first:
            self.replica.run(_UNLOGGED, *first)
        with _on_a_busy_core(self.replica) if self.workload.busy else contextlib.nullcontext():
            self.start_applier()
            self.replica.catch_up(self.source)
        return float(self.replica.run("DO SLEEP(0.05)", _APPLY_TIME)[0]["seconds"])

    def _stop_replica(self) -> None:
        self._replica_latency.set()
        self.replica.run("STOP REPLICA")

    def _export_tables(self) -> None:
        shutil.rmtree(self._exported, ignore_errors=True)
        with self.source.connect() as connection, connection.cursor() as cursor:
            cursor.execute(f"FLUSH LOCAL TABLES {', '.join(self._tables.tables)} FOR EXPORT")
            for database in self._tables.databases:
                shutil.copytree(self.source.data / database, self._exported / database)

    def _import_tables(self) -> None:
        tables = self._tables.tables
        discards = [f"ALTER TABLE {table} DISCARD TABLESPACE" for table in tables]
        self.replica.run(_UNLOGGED, *self._tables.definitions(), *discards)
        shutil.copytree(self._exported, self.replica.data, dirs_exist_ok=True)
        self.replica.run(_UNLOGGED, *(f"ALTER TABLE {table} IMPORT TABLESPACE" for table in tables))


@contextlib.contextmanager
def _on_a_busy_core(server: Server) -> Iterator[None]:
    def confine(pid: int, cores: Iterable[int]) -> None:
        listed = ",".join(map(str, cores))
        subprocess.run(["taskset", "--all-tasks", "--cpu-list", "--pid", listed, str(pid)], stdout=subprocess.DEVNULL)

    cores = os.sched_getaffinity(0)
    with subprocess.Popen(["yes"], stdout=subprocess.DEVNULL) as rival:
        try:
            for pid in rival.pid, server.pid:
                confine(pid, [max(cores)])
            yield
        finally:
            rival.kill()
            confine(server.pid, cores)


def _drop_databases(server: Server) -> None:
    found = server.run("SELECT schema_name AS name FROM information_schema.schemata WHERE schema_name RLIKE '^s[0-9]'")
    server.run(_UNLOGGED, *(f"DROP DATABASE {row['name']}" for row in found))


def _reset_logs(server: Server) -> list[str]:
    """Until a rotation, WRITESET can give a last_committed of 0, which a replica takes for a barrier."""
    reset = "RESET MASTER" if server.version.startswith("8.0") else "RESET BINARY LOGS AND GTIDS"
    return [reset, "FLUSH BINARY LOGS"]


def slow_storage(folder: Path) -> tuple[list[Latency], list[dict[str, str]]]:
    """For a source and a replica: their delays, and the environments in which they heed them."""
    library = folder / "latency.so"
    code = Path(__file__).with_name("latency.c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, code, "-ldl", "-lm"], check=True)
    latencies = [Latency(folder / "source"), Latency(folder / "replica")]
    return latencies, [{"LD_PRELOAD": str(library), "LATENCY_FILE": str(each.path)} for each in latencies]


@contextlib.contextmanager
def pair(version: str, page_size: int = 4096) -> Iterator[Pair]:
    with tempfile.TemporaryDirectory(prefix="rig-") as name:
        folder = Path(name)
        latencies, environments = slow_storage(folder)
        with (
            Server(version, environments[0], innodb_page_size=page_size, **_SETTINGS) as source,
            Server(version, environments[1], innodb_page_size=page_size, **_SETTINGS, **_REPLICA_SETTINGS) as replica,
        ):
            yield Pair(source, replica, folder, latencies)
