"""Record a sale in the shop on a throwaway MySQL 8.4 and its replica: `python -m sample_logs.make_sale`.

The shop is that of `after`. Its source logs each statement's text, and its replica has 4 workers and slow storage.
In the sale the checkouts, which all take their number from one row, come faster than the replica can commit them.
"""

import random
import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.rig.pair import slow_storage
from benchmarks.servers import Server
from sample_logs.make_logs import CLIENTS, CUSTOMERS, HERE, PRODUCTS, SCHEMA

SECONDS = 150
SALE = range(60, 76)  # in seconds from the start
FSYNC_MS = 25
# These are requests a second, and the share of them that are checkouts.
USUAL = (6, 0.15)
IN_THE_SALE = (45, 0.7)


def request(luck: random.Random, order: int, checkouts: float) -> tuple[str, list[str]]:
    """Return its route and its statements."""
    customer = luck.randrange(CUSTOMERS)
    product = luck.randrange(PRODUCTS)
    if luck.random() < checkouts:
        return "/checkout", [
            "UPDATE invoice_numbers SET last_number = last_number + 1 WHERE year = 2026",
            f"INSERT INTO orders VALUES ({order}, {customer}, 'new', NOW())",
            f"INSERT INTO order_items VALUES ({order}, 0, {product})",
        ]
    if luck.random() < 0.4:
        return "/cart", [f"REPLACE INTO carts VALUES ({customer}, {product}, {luck.randint(1, 3)})"]
    return "/products", [f"INSERT INTO page_views VALUES (NULL, {customer}, '/products/{product}')"]


def shopper(began: float, client: int) -> Iterator[str]:
    luck = random.Random(client)
    yield "USE shop"
    due = 0.0
    order = client * 1_000_000
    while (due := due + luck.expovariate(IN_THE_SALE[0] / CLIENTS)) < SECONDS:
        rate, checkouts = IN_THE_SALE if int(due) in SALE else USUAL
        if luck.random() > rate / IN_THE_SALE[0]:
            continue
        time.sleep(max(0, began + due - time.monotonic()))
        order += 1
        route, statements = request(luck, order, checkouts)
        yield "BEGIN"
        yield from (f"{statement} /*route='{route}'*/" for statement in statements)
        yield "COMMIT"


def record(source: Server, replica: Server) -> None:
    firsts = {"source": (source, source.rotate()), "replica": (replica, replica.rotate())}
    source.run_clients(CLIENTS, partial(shopper, time.monotonic()))
    replica.catch_up(source)
    shutil.rmtree(HERE / "sale", ignore_errors=True)
    for name, (server, first) in firsts.items():
        (HERE / "sale" / name).mkdir(parents=True)
        for log in server.logs_since(first):
            shutil.copyfile(log, HERE / "sale" / name / log.name)


def main() -> None:
    logged = {"binlog_row_metadata": "FULL", "binlog_rows_query_log_events": "ON"}
    durable = {"sync_binlog": 1, "innodb_flush_log_at_trx_commit": 1}
    with tempfile.TemporaryDirectory() as folder:
        latencies, environments = slow_storage(Path(folder))
        with (
            Server("8.4.2", None, **logged) as source,
            Server("8.4.2", environments[1], server_id=2, replica_parallel_workers=4, **logged, **durable) as replica,
        ):
            replica.follow(source)
            replica.run("START REPLICA")
            source.run(*SCHEMA)
            replica.catch_up(source)
            latencies[1].set(fsync_ms=FSYNC_MS)
            record(source, replica)


if __name__ == "__main__":
    main()
