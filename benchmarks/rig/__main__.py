"""`python -m benchmarks.rig [WORKLOAD...]` writes each log and its apply times into `benchmarks/runs/held-out`."""

import json
import lzma
import random
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig.pair import Pair, pair
from benchmarks.rig.workloads import BURST, WORKLOADS, Workload
from benchmarks.servers import Server

RUNS = Path(__file__).parent.parent / "runs"
WORKERS, REPEATS = (1, 2, 4, 8, 16, 32), 2
BURST_WORKERS = 4
BURST_PHASES = ((400, 100), (1800, 600), (400, 100))  # transactions, and how many a second


def measure(workload: Workload) -> None:
    with pair(workload) as servers:
        queue = iter(servers.transactions)
        servers.source.run_clients(workload.clients, lambda _: (statement for each in queue for statement in each))
        orders = (False,) if workload.scheduler == "database" else (True, False)
        points = [
            (workers, ordered) for ordered in orders for workers in WORKERS if workers > 1 or ordered == orders[0]
        ]
        _save(servers, RUNS / "held-out" / workload.name, points, {})


def measure_burst() -> None:
    """The replica follows the source live. Its lag is read from both servers' own logs, by mysqlbinlog."""
    with pair(BURST) as servers:
        servers.restart(BURST_WORKERS, ordered=True)
        servers.start_applier()
        choice, due = random.Random(0), [time.monotonic() + 1]
        for count, rate in BURST_PHASES:
            for _ in range(count):
                due.append(due[-1] + choice.expovariate(rate))
        queue = zip(due, servers.transactions, strict=False)

        def client(_: int) -> Iterator[str]:
            for moment, statements in queue:
                time.sleep(max(0, moment - time.monotonic()))
                yield from statements

        servers.source.run_clients(BURST.clients, client)
        servers.replica.catch_up(servers.source)
        lag = {"workers": BURST_WORKERS, "peak_lag_seconds": _peak_lag(servers.replica)}
        _save(servers, RUNS / BURST.name, [(1, True), (8, True)], lag)


def _peak_lag(replica: Server) -> float:
    command = [replica.program("mysqlbinlog"), *replica.data.glob("binlog.[0-9]*")]
    text = subprocess.run(command, check=True, capture_output=True).stdout
    times = re.findall(rb"original_committed_timestamp=(\d+)\s+immediate_commit_timestamp=(\d+)", text)
    return max(int(immediate) - int(original) for original, immediate in times) / 1e6


def _save(servers: Pair, folder: Path, points: list[tuple[int, bool]], facts: dict[str, float]) -> None:
    workload, logs = servers.workload, servers.source.logs_since(servers.first_log)
    lines = ["workers,preserve_commit_order,run,seconds"]
    for run in range(1, REPEATS + 1):
        for workers, ordered in points:
            lines.append(f"{workers},{'on' if ordered else 'off'},{run},{servers.apply_seconds(workers, ordered):.3f}")
            print(workload.name, lines[-1], flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for log in logs:
        (folder / f"{log.name}.xz").write_bytes(lzma.compress(log.read_bytes()))
    about = {"server_version": workload.version, "scheduler": workload.scheduler}
    about |= {"cost_visible_in_log": workload.cost_visible_in_log, **facts}
    (folder / "about.json").write_text(json.dumps(about, indent=2) + "\n")
    (folder / "measured.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    for chosen in (*WORKLOADS, BURST):
        if chosen.name in sys.argv[1:] or not sys.argv[1:]:
            measure_burst() if chosen is BURST else measure(chosen)
