"""How often the gate is wrong on real runs: `python -m benchmarks.gate_noise`.

Each workload runs many times on one server, with other random choices and the clients' own timing. Each run is a
baseline for the next (no alarm is right), and for a run that has been hurt (an alarm is right where the hurt
workload's mean speedup is 25% or more below the healthy one's).
"""

import random
import statistics
from collections.abc import Iterator
from functools import partial

import mtsanalyze
from benchmarks.servers import Server
from mtsanalyze import Summary, Thresholds

PAIRS, CLIENTS, WORKERS = 20, 8, 16
# The share of transactions on one hot row: healthy, then hurt. And the transactions in a run.
WORKLOADS = {
    "light contention": (0.03, 0.10, 2000),
    "heavy contention": (0.10, 0.20, 2000),
    "short runs": (0.03, 0.11, 600),
}


def load(hot_share: float, count: int, seed: int, client: int) -> Iterator[str]:
    choice = random.Random(seed * CLIENTS + client)
    for _ in range(count // CLIENTS):
        yield "BEGIN"
        yield "INSERT INTO app.events VALUES " + ", ".join(["(NULL)"] * choice.choice((1, 1, 1, 2, 4)))
        if choice.random() < hot_share:
            yield "UPDATE app.counter SET n = n + 1"
        yield "COMMIT"


def main() -> None:
    print("| Workload | Transactions | True drop | False alarms | Drops caught |\n|---|---|---|---|---|")
    with Server() as server:
        server.run(
            "CREATE DATABASE app",
            "CREATE TABLE app.events (id SERIAL)",
            "CREATE TABLE app.counter (id INT PRIMARY KEY, n INT)",
        )
        server.run("INSERT INTO app.counter VALUES (1, 0)")
        seeds = iter(range(10**6))

        def run(hot_share: float, count: int) -> Summary:
            first = server.rotate()
            server.run_clients(CLIENTS, partial(load, hot_share, count, next(seeds)))
            return mtsanalyze.analyze(server.logs_since(first), keep_transactions=False).summary

        for name, (healthy, hurt, count) in WORKLOADS.items():
            baselines, same, worse = ([run(share, count) for _ in range(PAIRS)] for share in (healthy, healthy, hurt))
            means = [
                statistics.mean(each.speedup_by_workers[WORKERS] for each in runs) for runs in (baselines + same, worse)
            ]
            alarms = [
                sum(
                    mtsanalyze.gate(b, baseline=a, thresholds=Thresholds(WORKERS)).verdict == "regression"
                    for a, b in zip(baselines, runs, strict=True)
                )
                for runs in (same, worse)
            ]
            print(
                (
                    f"| {name} | {count:,} | {1 - means[1] / means[0]:.0%} | {alarms[0]} of {PAIRS} | "
                    f"{alarms[1]} of {PAIRS} |"
                ),
                flush=True,
            )


if __name__ == "__main__":
    main()
