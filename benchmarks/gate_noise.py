"""How often the gate is wrong on real runs: `python -m benchmarks.gate_noise`.

Each workload runs many times on one server, with other random choices and the clients' own timing. Each run is a
baseline for a healthy run, where anything but a pass is a false alarm, and for a run that has been changed.
"""

import random
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import mtsanalyze
from benchmarks.servers import Server
from mtsanalyze import Summary, Thresholds
from mtsanalyze.records.results import NO_VERDICT, PASSED, REGRESSION

PAIRS = 20
WORKERS = 16


@dataclass(frozen=True)
class Load:
    hot_share: float  # of the transactions, which also update one and the same row
    requests: int = 2000
    transactions: int = 1  # in a request
    cache_share: float = 0  # of those, which are followed by one on a cache
    clients: int = 8
    reconnects: bool = False  # for each request, as PHP does


_LIGHT = Load(0.03)
_PHP = Load(0.03, requests=500, transactions=4, reconnects=True)
# Each has its healthy load, the changed one, and the right verdict on that.
WORKLOADS = {
    "light contention": (_LIGHT, Load(0.10), REGRESSION),
    "heavy contention": (Load(0.10), Load(0.20), REGRESSION),
    "short runs": (Load(0.03, 600), Load(0.11, 600), REGRESSION),
    "a new cache": (_PHP, replace(_PHP, cache_share=0.5), REGRESSION),
    "half the clients": (_PHP, replace(_PHP, clients=4), NO_VERDICT),
}


def request(load: Load, seed: int) -> Iterator[str]:
    choice = random.Random(seed)
    for _ in range(load.transactions):
        yield "BEGIN"
        yield "INSERT INTO app.events VALUES " + ", ".join(["(NULL)"] * choice.choice((1, 1, 1, 2, 4)))
        if choice.random() < load.hot_share:
            yield "UPDATE app.counter SET n = n + 1"
        yield "COMMIT"
        if choice.random() < load.cache_share:
            yield "INSERT INTO app.cache VALUES (NULL)"


def logs_of(server: Server, load: Load) -> list[Path]:
    first = server.rotate()
    draw = random.Random(first)
    requests = [request(load, draw.getrandbits(64)) for _ in range(load.requests)]
    if load.reconnects:
        with ThreadPoolExecutor(load.clients) as pool:
            list(pool.map(lambda statements: server.run(*statements), requests))
    else:
        waiting = iter(requests)
        server.run_clients(load.clients, lambda _: (statement for each in waiting for statement in each))
    return server.logs_since(first)


def verdicts(baselines: list[Summary], runs: list[Summary], requests: int) -> list[str]:
    found = []
    for baseline, run in zip(baselines, runs, strict=True):
        assert baseline.workload
        counted = replace(baseline, workload=replace(baseline.workload, requests=requests))
        found.append(mtsanalyze.gate(run, baseline=counted, thresholds=Thresholds(WORKERS, requests=requests)).verdict)
    return found


def means(runs: list[Summary]) -> tuple[float, float]:
    """Return the speedup and the work."""
    works = (run.workload.work for run in runs if run.workload)
    return statistics.mean(run.speedup_by_workers[WORKERS] for run in runs), statistics.mean(works)


def main() -> None:
    print("| Workload | Transactions | False alarms | Speedup | Work | Right verdicts |\n" + "|---" * 6 + "|")
    with Server() as server:
        server.run(
            "CREATE DATABASE app",
            "CREATE TABLE app.events (id SERIAL)",
            "CREATE TABLE app.cache (id SERIAL)",
            "CREATE TABLE app.counter (id INT PRIMARY KEY, n INT)",
            "INSERT INTO app.counter VALUES (1, 0)",
        )
        for name, (healthy, changed, right) in WORKLOADS.items():
            baselines, same, other = (
                [mtsanalyze.analyze(logs_of(server, load), keep_transactions=False).summary for _ in range(PAIRS)]
                for load in (healthy, healthy, changed)
            )
            alarms = PAIRS - verdicts(baselines, same, healthy.requests).count(PASSED)
            caught = verdicts(baselines, other, healthy.requests).count(right)
            speedup, work = (now / was - 1 for was, now in zip(means(baselines + same), means(other), strict=True))
            print(
                f"| {name} | {same[0].transactions:,} | {alarms} of {PAIRS} | {speedup:+.0%} | {work:+.0%} "
                f"| {caught} of {PAIRS} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
