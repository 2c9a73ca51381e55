"""Write the sample logs with a throwaway MySQL 8.4: `python -m sample_logs.make_logs`.

A shop takes cart changes, orders, payments and page views from 12 connections. Between `before` and `after` comes a
release that makes every checkout take its invoice number from one row of `shop.invoice_numbers`, and records
cart changes in `shop.audit`, which has no primary key.
"""

import random
import shutil
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.servers import Server

HERE = Path(__file__).parent
CLIENTS, REQUESTS, PRODUCTS, CUSTOMERS = 12, 250, 5000, 20000

SCHEMA = (
    "CREATE DATABASE shop",
    "USE shop",
    "CREATE TABLE products (id INT PRIMARY KEY, stock INT NOT NULL, price DECIMAL(8,2) NOT NULL)",
    "CREATE TABLE carts (customer_id INT, product_id INT, quantity INT, PRIMARY KEY (customer_id, product_id))",
    "CREATE TABLE orders (id BIGINT PRIMARY KEY, customer_id INT, status ENUM('new','paid'), placed DATETIME)",
    "CREATE TABLE order_items (order_id BIGINT, line INT, product_id INT, PRIMARY KEY (order_id, line))",
    "CREATE TABLE payments (id BIGINT AUTO_INCREMENT PRIMARY KEY, order_id BIGINT, amount DECIMAL(10,2))",
    "CREATE TABLE page_views (id BIGINT AUTO_INCREMENT PRIMARY KEY, customer_id INT, path VARCHAR(80))",
    "CREATE TABLE invoice_numbers (year INT PRIMARY KEY, last_number INT NOT NULL)",
    "CREATE TABLE audit (happened DATETIME, customer_id INT, action VARCHAR(20))",
    "INSERT INTO invoice_numbers VALUES (2026, 0)",
    "INSERT INTO products VALUES " + ",".join(f"({i}, 1000, {5 + i % 90}.99)" for i in range(PRODUCTS)),
)


def shopper(released: bool, client: int) -> Iterator[str]:
    choice = random.Random(client)
    unpaid: list[int] = []
    yield "USE shop"
    for request in range(REQUESTS):
        rush = 0.4 < request / REQUESTS < 0.75
        time.sleep(choice.expovariate(1 / (0.15 if rush else 0.6)))
        customer, action = choice.randrange(CUSTOMERS), choice.random()
        yield "BEGIN"
        if action < 0.45:
            yield f"INSERT INTO page_views VALUES (NULL, {customer}, '/products/{choice.randrange(PRODUCTS)}')"
        elif action < 0.75:
            yield f"REPLACE INTO carts VALUES ({customer}, {choice.randrange(PRODUCTS)}, {choice.randint(1, 3)})"
            if released and choice.random() < 0.25:
                yield f"INSERT INTO audit VALUES (NOW(), {customer}, 'cart')"
        elif action < 0.9 or len(unpaid) < 4:
            unpaid.append(order := client * 1_000_000 + request)
            if released:
                yield "UPDATE invoice_numbers SET last_number = last_number + 1 WHERE year = 2026"
            yield f"INSERT INTO orders VALUES ({order}, {customer}, 'new', NOW())"
            for line, product in enumerate(sorted(choice.sample(range(PRODUCTS), choice.choice((1, 1, 2))))):
                yield f"INSERT INTO order_items VALUES ({order}, {line}, {product})"
                yield f"UPDATE products SET stock = stock - 1 WHERE id = {product}"
        else:
            order = unpaid.pop(0)
            yield f"INSERT INTO payments VALUES (NULL, {order}, {choice.randint(500, 20000) / 100})"
            yield f"UPDATE orders SET status = 'paid' WHERE id = {order}"
        yield "COMMIT"


def make(name: str, released: bool) -> None:
    with Server(binlog_row_metadata="FULL", binlog_group_commit_sync_delay=2000) as server:
        server.run(*SCHEMA)
        first = server.rotate()
        server.run("SET GLOBAL max_binlog_size = 1048576")
        server.run_clients(CLIENTS, partial(shopper, released))
        shutil.rmtree(HERE / name, ignore_errors=True)
        (HERE / name).mkdir()
        for log in server.logs_since(first):
            shutil.copyfile(log, HERE / name / log.name)
        dump = [server.program("mysqldump"), "--no-defaults", "-h127.0.0.1", f"-P{server.port}", "-uroot", "--no-data"]
        dump += ["--compact", "--set-gtid-purged=OFF", "--databases", "shop"]
        (HERE / "schema.sql").write_bytes(subprocess.run(dump, check=True, capture_output=True).stdout)


if __name__ == "__main__":
    make("before", released=False)
    make("after", released=True)
