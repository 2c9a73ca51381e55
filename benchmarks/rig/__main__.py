"""`python -m benchmarks.rig [WORKLOAD...]` writes each log and its apply times into `benchmarks/runs`."""

import itertools
import json
import random
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.rig.pair import FIRST_LOG, Pair, pair
from benchmarks.rig.recording import RUNS, emptied, keep, peak_lag
from benchmarks.rig.workloads import BURST, GROUPS, Workload

WORKERS = (1, 2, 4, 8, 16, 32)
REPLICA_LOG_WORKERS = 4
BURST_WORKERS = 4
BURST_PHASES = ((400, 100), (1800, 600), (400, 100))  # transactions, and how many a second
_LEAST_RUNS = 2
_MOST_RUNS = 3
_AGREEMENT = 1.05  # a point is run again while its runs are further apart

_REMEDIES = {
    "": (),
    "index": ("ALTER TABLE s0.unindexed ADD INDEX (id)",),
    "relaxed": ("SET GLOBAL sync_binlog = 0, innodb_flush_log_at_trx_commit = 2",),
}


class Point(NamedTuple):
    workers: int
    ordered: bool = True
    remedy: str = ""


def measure(servers: Pair, workload: Workload) -> None:
    servers.load(workload)
    group = next(name for name, members in GROUPS.items() if workload in members)
    folder = emptied(RUNS / group / workload.name)
    if workload.live_rate:
        servers.reset(REPLICA_LOG_WORKERS)
        servers.start_applier()
        follow(servers, [(workload.transactions, workload.live_rate)])
        keep(servers.replica.logs_since(FIRST_LOG), folder / "replica")
        keep(servers.source.logs_since(FIRST_LOG), folder)
    else:
        keep(servers.write(), folder)
    _time(servers, _points(workload), folder)
    _describe(workload, folder, {})


def _points(workload: Workload) -> list[Point]:
    if workload.scheduler == "database":
        return [Point(workers, ordered=False) for workers in WORKERS]
    points = [Point(workers) for workers in WORKERS]
    if not (workload.dear_table or workload.busy):
        points += [Point(8, ordered=False), Point(32, ordered=False)]
    if workload.remedy:
        points += [Point(1, remedy=workload.remedy), Point(8, remedy=workload.remedy)]
    return points


def measure_burst(servers: Pair) -> None:
    """The replica follows the source live. Its lag is read from both servers' own logs, by mysqlbinlog."""
    servers.load(BURST)
    servers.reset(BURST_WORKERS)
    servers.start_applier()
    follow(servers, BURST_PHASES)
    lag = {
        "workers": BURST_WORKERS,
        "peak_lag_seconds": peak_lag(servers.replica, servers.replica.data.glob("binlog.[0-9]*")),
    }
    folder = emptied(RUNS / BURST.name)
    keep(servers.source.logs_since(FIRST_LOG), folder)
    _time(servers, [Point(1), Point(8)], folder)
    _describe(BURST, folder, lag)


def follow(servers: Pair, phases: Sequence[tuple[int, float]]) -> None:
    """Runs the workload at those rates, with random gaps, until the replica has applied it."""
    choice = random.Random(0)
    gaps = [choice.expovariate(rate) for count, rate in phases for _ in range(count)]
    due = itertools.accumulate(gaps, initial=time.monotonic() + 1)
    queue = zip(due, servers.script.transactions, strict=False)

    def client(_: int) -> Iterator[str]:
        for moment, statements in queue:
            time.sleep(max(0, moment - time.monotonic()))
            yield from statements

    servers.source.run_clients(servers.workload.clients, client)
    servers.replica.catch_up(servers.source)


def _time(servers: Pair, points: list[Point], folder: Path) -> None:
    """In rounds, so that a busy moment of the machine does not fall on all of one point's runs."""
    lines = ["workers,preserve_commit_order,run,seconds,remedy"]
    runs: dict[Point, list[float]] = {point: [] for point in points}
    for run in range(1, _MOST_RUNS + 1):
        for (workers, ordered, remedy), seconds in runs.items():
            if run > _LEAST_RUNS and max(seconds) <= _AGREEMENT * min(seconds):
                continue
            seconds.append(servers.apply_seconds(workers, ordered, _REMEDIES[remedy]))
            lines.append(f"{workers},{'on' if ordered else 'off'},{run},{seconds[-1]:.3f},{remedy}")
            print(folder.name, lines[-1], flush=True)
            if servers.workload.dear_table and workers == REPLICA_LOG_WORKERS and not (folder / "replica").exists():
                keep(servers.replica.logs_since(FIRST_LOG), folder / "replica")
    (folder / "measured.csv").write_text("\n".join(lines) + "\n")


def _describe(workload: Workload, folder: Path, facts: dict[str, float]) -> None:
    about = {
        "server_version": workload.version,
        "scheduler": workload.scheduler,
        "cost_visible_in_log": workload.cost_visible_in_log,
        **facts,
    }
    if workload.dear_table:
        about["dear_table"] = workload.dear_table
    (folder / "about.json").write_text(json.dumps(about, indent=2) + "\n")


def main(names: list[str]) -> None:
    known = [*itertools.chain(*GROUPS.values()), BURST]
    chosen = [workload for workload in known if workload.name in names or not names]
    for version in sorted({workload.version for workload in chosen}):
        with pair(version) as servers:
            for workload in chosen:
                if workload is BURST and workload.version == version:
                    measure_burst(servers)
                elif workload.version == version:
                    measure(servers, workload)


if __name__ == "__main__":
    main(sys.argv[1:])
