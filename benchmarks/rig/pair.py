"""A source that writes a workload, and a slow replica that can apply it again and again from a cold start."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks import tools
from benchmarks.rig.workloads import Workload
from benchmarks.servers import Server

_SMALL = {"innodb_page_size": 4096, "innodb_redo_log_capacity": "16M", "innodb_doublewrite": 0}
_COLD = {"innodb_buffer_pool_load_at_startup": 0, "innodb_read_ahead_threshold": 0, "innodb_stats_auto_recalc": 0}
_DURABLE = {"sync_binlog": 1, "innodb_flush_log_at_trx_commit": 1, "innodb_log_writer_threads": "OFF"}
_TRACED = {
    "performance_schema_events_transactions_history_long_size": 20000,
    "performance_schema_consumer_events_transactions_history_long": "ON",
}
_APPLY_TIME = """
    SELECT (MAX(TIMER_END) - MIN(TIMER_START)) / 1e12 AS seconds
    FROM performance_schema.events_transactions_history_long WHERE GTID LIKE '%:%'"""


class Pair:
    def __init__(self, workload: Workload, source: Server, replica: Server, switch: Path) -> None:
        self.workload, self.source, self.replica, self._switch = workload, source, replica, switch
        setup, self.transactions = workload.statements()
        source.run(*setup)
        replica.run(*setup)
        replica.follow(source)
        replica.stop()
        self._cold = shutil.copytree(replica.data, replica.folder / "cold")
        self.first_log = source.rotate()

    def restart(self, workers: int, ordered: bool) -> None:
        """The replica as it was before the workload, connected but not applying."""
        replica = self.replica
        replica.stop(kill=True)
        self._switch.unlink(missing_ok=True)
        shutil.rmtree(replica.data)
        shutil.copytree(self._cold, replica.data)
        replica.settings |= {"replica_parallel_workers": workers, "replica_preserve_commit_order": int(ordered)}
        if self.workload.scheduler == "database":
            replica.settings["replica_parallel_type"] = "DATABASE"
        replica.start()
        replica.run(*(f"SELECT 1 FROM s{n}.cold LIMIT 1" for n in range(len(self.workload.schemas))))
        replica.run("START REPLICA IO_THREAD")
        written = self.source.run("SELECT @@global.gtid_executed AS gtids")[0]["gtids"]
        tools.wait_until(lambda: replica.run("SHOW REPLICA STATUS")[0]["Retrieved_Gtid_Set"] == written, "the receiver")

    def start_applier(self) -> None:
        self._switch.touch()
        # Threads that mostly sleep should run when they wake, whatever else the machine does. New ones inherit this.
        for thread in os.listdir(f"/proc/{self.replica.pid}/task"):
            with contextlib.suppress(OSError):
                os.sched_setscheduler(int(thread), os.SCHED_RR, os.sched_param(1))
        self.replica.run("START REPLICA SQL_THREAD")

    def apply_seconds(self, workers: int, ordered: bool) -> float:
        """From the first transaction's start to the last one's commit."""
        self.restart(workers, ordered)
        self.start_applier()
        self.replica.catch_up(self.source)
        return float(self.replica.run("DO SLEEP(0.05)", _APPLY_TIME)[0]["seconds"])


@contextlib.contextmanager
def pair(workload: Workload) -> Iterator[Pair]:
    library, switch = tools.TOOLS / "latency.so", tools.TOOLS / f"latency-{os.getpid()}.on"
    code = Path(__file__).with_name("latency.c")
    tools.TOOLS.mkdir(exist_ok=True)
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, code, "-ldl", "-lm"], check=True)
    delays = {"READ_MS": workload.read_ms, "RANDOM": int(workload.random_reads), "FSYNC_MS": workload.fsync_ms}
    environment = {f"LATENCY_{name}": str(value) for name, value in (delays | {"SWITCH": switch}).items()}
    settings = _SMALL | _COLD | _DURABLE | _TRACED | {"server_id": 2, "skip_replica_start": "ON"}
    try:
        with (
            Server(workload.version, None, **_SMALL, **workload.source) as source,
            Server(workload.version, environment | {"LD_PRELOAD": str(library)}, **settings) as replica,
        ):
            yield Pair(workload, source, replica, switch)
    finally:
        switch.unlink(missing_ok=True)
