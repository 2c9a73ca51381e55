"""Judges the headroom that `check` promises, by raising the load until a real replica falls behind.

python -m benchmarks.headroom [NAME...]
"""

import argparse
import itertools
import random
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import mtsanalyze
from benchmarks.rig.pair import slow_storage
from benchmarks.servers import Server

FSYNC_MS = 10
_CLIENTS = 8
_USUAL_SECONDS = 30
_STEP_SECONDS = 15
_STEP = 1.1
_BEHIND = 1.0  # seconds of lag at the end of a step
_ROWS = 5000


@dataclass(frozen=True)
class Shop:
    workers: int
    hot_share: float  # of the transactions, which update one row
    rate: float  # transactions a second, at the usual load


SHOPS = {
    "one-worker": Shop(1, 0.0, 15),
    "independent": Shop(4, 0.0, 30),
    "some-hot": Shop(8, 0.3, 30),
    "hot-row": Shop(4, 0.9, 15),
}


def write(source: Server, shop: Shop, factor: float, seconds: float) -> None:
    """Transactions come at random times, as those of independent customers do."""
    luck = random.Random(factor)
    due = iter(sorted(luck.uniform(0, seconds) for _ in range(round(shop.rate * factor * seconds))))
    began = time.monotonic()

    def statements(_: int) -> Iterator[str]:
        for moment in due:
            time.sleep(max(0, began + moment - time.monotonic()))
            row = 1 if luck.random() < shop.hot_share else luck.randint(2, _ROWS)
            yield f"UPDATE shop.stock SET sold = sold + 1 WHERE id = {row}"

    source.run_clients(_CLIENTS, statements)


def falls_behind(source: Server, replica: Server, shop: Shop, factor: float) -> bool:
    write(source, shop, factor, _STEP_SECONDS)
    ended = time.monotonic()
    replica.catch_up(source)
    return time.monotonic() - ended > _BEHIND


def judge(name: str, folder: Path) -> None:
    shop = SHOPS[name]
    latencies, environments = slow_storage(folder)
    settings = {"replica_parallel_workers": shop.workers, "sync_binlog": 1, "innodb_flush_log_at_trx_commit": 1}
    with Server() as source, Server("8.4.2", environments[1], server_id=2, **settings) as replica:
        for server in source, replica:
            server.run(
                "SET sql_log_bin = 0",
                "CREATE DATABASE shop",
                "CREATE TABLE shop.stock (id INT PRIMARY KEY, sold INT NOT NULL)",
                "INSERT INTO shop.stock VALUES " + ",".join(f"({row}, 0)" for row in range(1, _ROWS + 1)),
            )
        replica.follow(source)
        replica.run("START REPLICA")
        latencies[1].set(fsync_ms=FSYNC_MS)
        write(source, shop, 1, _USUAL_SECONDS)
        replica.catch_up(source)
        urls = [f"mysql://root@127.0.0.1:{server.port}" for server in (source, replica)]
        (found,) = mtsanalyze.check(urls).replicas
        promised = found.headroom
        assert promised, found.notes
        factors = (promised * _STEP**step for step in itertools.count(-3))
        behind = next(factor for factor in factors if falls_behind(source, replica, shop, factor))
    kept_up = f"{behind / _STEP:.2f}" if behind > promised * _STEP**-3 else "less"
    print(f"| {name} | {shop.workers} | {promised:.2f} | {kept_up} | {behind:.2f} | {behind / promised - 1:+.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SHOPS))
    print("| Load | Workers | Promised | Kept up at | Fell behind at | Against the promise |")
    for name in parser.parse_args().names:
        with tempfile.TemporaryDirectory() as folder:
            judge(name, Path(folder))


if __name__ == "__main__":
    main()
