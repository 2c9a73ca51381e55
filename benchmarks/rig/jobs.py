"""Batch jobs beside a load, on a replica that has not cached their table: python -m benchmarks.rig.jobs [JOB...]

Each job's pilot is kept in `benchmarks/runs/jobs`, with the peak lag of its runs at other batches and paces.
"""

import itertools
import json
import random
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import mtsanalyze
from benchmarks.rig.pair import Pair, pair
from benchmarks.rig.recording import RUNS, emptied, keep, peak_lag
from benchmarks.rig.workloads import Workload, filled

TABLE = "s0.cold"
PILOT_BATCHES = 15
VERSION = "8.4.2"
PAGE_SIZE = 16384
_LOAD_CLIENTS = 4
_WARM_ROWS = 5000
_PADDING = "REPEAT('x', 500)"
_ROWS_PER_PAGE = 31  # more than fit a page
_BUSY_PAGES = 1800  # that a cold load reads in turn: more than the replica's buffer pool holds


class Pace(NamedTuple):
    batch: int
    rows_per_second: float
    rows: int


@dataclass(frozen=True)
class Job:
    name: str
    operation: str
    pilot_batch: int
    runs: tuple[Pace, ...]
    read_ms: float
    random_reads: bool = False
    scattered: bool = False  # each row is on a page of its own
    progress_row: bool = False
    parent: bool = False  # another table has a foreign key to it
    load: tuple[tuple[float, float], ...] = ((1, 50),)  # in turn: so many seconds at so many transactions a second
    cold_load: bool = False  # the load reads pages too
    workers: int = 4


def _paces(seconds: float, *paces: tuple[int, int]) -> tuple[Pace, ...]:
    return tuple(Pace(batch, rate, batch * round(seconds * rate / batch)) for batch, rate in paces)


# fmt: off
JOBS = (
    Job("purge", "delete", 300, _paces(8, (60, 400), (120, 2000), (400, 1400), (1500, 550)), 32),
    Job("purge-parent", "delete", 300, _paces(8, (90, 450), (90, 1400), (300, 1500), (1200, 450)), 30, parent=True),
    Job("scattered-update", "update", 20, _paces(8, (4, 15), (10, 150), (25, 70), (100, 25)), 24,
        random_reads=True, scattered=True, load=((1, 30),), workers=8),
    Job("update-with-progress", "update", 200, _paces(8, (100, 400), (80, 1200), (450, 1400), (1800, 450)), 34,
        progress_row=True, load=((1, 45),)),
    Job("import", "insert", 200, _paces(8, (60, 300), (90, 1300), (300, 1350), (1200, 450)), 28),
    Job("scattered-import", "insert", 20, _paces(8, (5, 20), (6, 100), (20, 70), (100, 25)), 22,
        scattered=True, load=((1, 40),)),
    Job("purge-through-a-rise", "delete", 300, _paces(15, (60, 300), (100, 1100), (300, 1000), (1200, 400)), 30,
        load=((5, 12), (5, 70), (5, 12)), cold_load=True),
)
# fmt: on


class JobScript:
    """The tables and the statements of a job and its load. No row of the job's table is touched twice."""

    def __init__(self, job: Job, rows: int) -> None:
        self._job = job
        self._step = _ROWS_PER_PAGE if job.scattered else 1
        self._rows = (rows + PILOT_BATCHES * job.pilot_batch + 1) * self._step
        self._done = 0
        self._busy_pages = itertools.cycle(range(_BUSY_PAGES))
        self._random = random.Random(job.name)
        self.databases = ["s0", "s1"]
        self.tables = {
            TABLE: "id INT PRIMARY KEY, n INT, padding VARBINARY(500)",
            "s1.cold": "id INT PRIMARY KEY, n INT, padding VARBINARY(7000)",
            "s0.warm": "id INT PRIMARY KEY, n INT",
            "s0.entries": "id INT AUTO_INCREMENT PRIMARY KEY, n INT",
            "s0.progress": "id INT PRIMARY KEY, n INT",
        }

    def definitions(self) -> list[str]:
        statements = [f"CREATE DATABASE {database}" for database in self.databases]
        statements += [f"CREATE TABLE {table} ({columns})" for table, columns in self.tables.items()]
        if self._job.parent:
            statements.append(
                f"CREATE TABLE s0.child (id INT PRIMARY KEY, n INT, FOREIGN KEY (n) REFERENCES {TABLE} (id))"
            )
        return [*statements, "SET foreign_key_checks = 0"]

    def setup(self) -> list[str]:
        """The job's table has even ids, so that an import can put its rows between them."""
        return [
            "SET cte_max_recursion_depth = 100000000",
            filled(TABLE, self._rows, f"2 * id, 0, {_PADDING}"),
            filled("s1.cold", 2 * _BUSY_PAGES if self._job.cold_load else 1, "id, 0, REPEAT('x', 7000)"),
            filled("s0.warm", _WARM_ROWS, "id, 0"),
            "INSERT INTO s0.progress VALUES (1, 0)",
            f"ANALYZE LOCAL TABLE {TABLE}",  # or the source would scan it for a small range, and miss the pace
        ]

    def warm_up(self) -> list[str]:
        return ["SELECT SUM(n) FROM s0.warm"]

    def batch(self, rows: int) -> list[str]:
        ids = [2 * self._step * row for row in range(self._done + 1, self._done + rows + 1)]
        self._done += rows
        where = f"id IN ({', '.join(map(str, ids))})" if self._job.scattered else f"id BETWEEN {ids[0]} AND {ids[-1]}"
        if self._job.operation == "insert":
            change = f"INSERT INTO {TABLE} VALUES " + ", ".join(f"({each + 1}, 0, {_PADDING})" for each in ids)
        elif self._job.operation == "update":
            change = f"UPDATE {TABLE} SET n = n + 1 WHERE {where}"
        else:
            change = f"DELETE FROM {TABLE} WHERE {where}"
        if self._job.progress_row:
            return ["BEGIN", change, f"UPDATE s0.progress SET n = {self._done}", "COMMIT"]
        return [change]

    def load(self, seconds: float) -> Iterator[tuple[float, str]]:
        """Yield the load's statements, each with the second at which it is due."""
        begins = 0.0
        for length, rate in itertools.cycle(self._job.load):
            for due in sorted(self._random.uniform(begins, begins + length) for _ in range(round(length * rate))):
                if due > seconds:
                    return
                yield due, self._usual_write()
            begins += length

    def _usual_write(self) -> str:
        if self._random.random() < 0.4:
            return "INSERT INTO s0.entries (n) VALUES (0)"
        if self._job.cold_load:
            return f"UPDATE s1.cold SET n = n + 1 WHERE id = {2 * next(self._busy_pages) + 1}"
        return f"UPDATE s0.warm SET n = n + 1 WHERE id = {self._random.randint(1, _WARM_ROWS)}"


class Outcome(NamedTuple):
    source_seconds: float
    peak_lag_seconds: float
    source_logs: list[Path]
    replica_logs: list[Path]


class Stage:
    """A pair that is ready for so many rows of a job, with the replica following."""

    def __init__(self, servers: Pair, job: Job, rows: int) -> None:
        self.servers = servers
        self.job = job
        self.script = JobScript(job, rows)
        storage = Workload(
            job.name, servers.source.version, read_ms=job.read_ms, random_reads=job.random_reads, fsync_ms=0.5
        )
        servers.load(storage, self.script)
        servers.reset(job.workers)
        servers.start_applier()

    def pilot(self, folder: Path) -> None:
        """Run a small batch each second, and keep both servers' logs and the schema."""
        batch = self.job.pilot_batch
        outcome = self.run(Pace(batch, batch, PILOT_BATCHES * batch))
        keep(outcome.source_logs, folder / "source")
        keep(outcome.replica_logs, folder / "replica")
        definitions = [statement for statement in self.script.definitions() if statement.startswith("CREATE")]
        (folder / "schema.sql").write_text("".join(f"{statement};\n" for statement in definitions))

    def planned(self, folder: Path, rows: int, max_lag: float) -> "mtsanalyze.JobPlan":
        """Run the pilot, and return the plan that is chosen from it."""
        self.pilot(folder)
        replica = mtsanalyze.Replica(log=folder / "replica")
        operation = self.job.operation
        return mtsanalyze.plan(
            folder / "source", table=TABLE, operation=operation, rows=rows, max_lag=max_lag, replica=replica
        )

    def run(self, pace: Pace) -> Outcome:
        """One connection begins a batch every `batch / rows_per_second` seconds."""
        source, replica = self.servers.source, self.servers.replica
        first_logs = source.rotate(), replica.rotate()
        with ThreadPoolExecutor(1) as pool, source.connect() as connection:
            begins = time.monotonic()
            load = pool.submit(self.run_load, pace.rows / pace.rows_per_second)
            for done in range(0, pace.rows, pace.batch):
                statements = self.script.batch(min(pace.batch, pace.rows - done))
                time.sleep(max(0, begins + done / pace.rows_per_second - time.monotonic()))
                for statement in statements:
                    connection.query(statement)
            seconds = time.monotonic() - begins
            load.result()
        replica.catch_up(source)
        source_logs, replica_logs = source.logs_since(first_logs[0]), replica.logs_since(first_logs[1])
        return Outcome(seconds, peak_lag(replica, replica_logs), source_logs, replica_logs)

    def run_load(self, seconds: float) -> None:
        begins = time.monotonic()
        load = iter(list(self.script.load(seconds)))

        def client(_: int) -> Iterator[str]:
            for due, statement in load:
                time.sleep(max(0, begins + due - time.monotonic()))
                yield statement

        self.servers.source.run_clients(_LOAD_CLIENTS, client)


def record(servers: Pair, job: Job) -> None:
    folder = emptied(RUNS / "jobs" / job.name)
    stage = Stage(servers, job, sum(pace.rows for pace in job.runs))
    stage.pilot(folder)
    lines = ["batch,rows_per_second,rows,source_seconds,peak_lag_seconds"]
    for pace in job.runs:
        outcome = stage.run(pace)
        if outcome.source_seconds > 1.05 * pace.rows / pace.rows_per_second:
            raise SystemExit(f"the source could not keep the pace of {job.name} at {pace}")
        lines.append(f"{','.join(map(str, pace))},{outcome.source_seconds:.2f},{outcome.peak_lag_seconds:.3f}")
    (folder / "runs.csv").write_text("\n".join(lines) + "\n")
    about = {"table": TABLE, "operation": job.operation, "workers": job.workers, "server_version": VERSION}
    (folder / "about.json").write_text(json.dumps(about, indent=2) + "\n")
    print(job.name, "is recorded", flush=True)


def main(names: list[str]) -> None:
    for job in JOBS:
        if job.name in names or not names:
            with pair(VERSION, PAGE_SIZE) as servers:
                record(servers, job)


if __name__ == "__main__":
    main(sys.argv[1:])
