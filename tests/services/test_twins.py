"""The recomputed tracker against real servers, on schemas and with clients that the stored twins lack."""

import random
import subprocess

import pytest

from benchmarks.servers import Server, versions
from mtsanalyze import Input, Source
from tests.conftest import column, rows_of, summary_of

SCHEMA = (
    "CREATE DATABASE lib",
    "USE lib",
    "CREATE TABLE authors (name VARCHAR(20) COLLATE utf8mb4_general_ci PRIMARY KEY, n INT)",
    (
        "CREATE TABLE books (id INT PRIMARY KEY, isbn VARCHAR(20), shelf CHAR(2), slot SMALLINT, n INT, "
        "UNIQUE (isbn), UNIQUE (shelf, slot))"
    ),
    "CREATE TABLE titles (title VARCHAR(30), n INT, PRIMARY KEY (title(6)))",
    "CREATE TABLE codes (code VARBINARY(8) NOT NULL, n DECIMAL(6,2), UNIQUE KEY (code))",
    "CREATE TABLE rooms (id INT PRIMARY KEY, n INT)",
    "CREATE TABLE desks (id INT PRIMARY KEY, room INT, n INT, FOREIGN KEY (room) REFERENCES rooms (id))",
    "CREATE TABLE notes (n INT, kind INT NOT NULL DEFAULT 0, UNIQUE (n))",
    "INSERT INTO rooms VALUES (0, 0), (1, 0), (2, 0), (3, 0)",
)
HISTORY = 70


def statements(seed, count, with_ddl):
    choice = random.Random(seed)
    yield "USE lib"
    for step in range(count):
        key, fresh = choice.randrange(25), seed * 10_000 + step
        if with_ddl and step == count // 2:
            yield from (
                "ALTER TABLE books ADD extra INT FIRST, DROP INDEX shelf",
                "FLUSH BINARY LOGS",
                "ALTER TABLE notes ADD id SERIAL",
            )
        name = choice.choice(["émile", "Emile", "EMILE ", "zoë", "ann"]) + str(key % 4) + " " * (key % 2)
        yield choice.choices(
            [
                f"INSERT INTO authors VALUES ('{name}', {fresh}) ON DUPLICATE KEY UPDATE name = '{name}', n = {fresh}",
                (
                    f"INSERT IGNORE INTO books (id, isbn, shelf, slot) VALUES ({key}, "
                    f"{choice.choice(['NULL', repr(f'i{fresh}')])}, 'a', {choice.choice(['NULL', fresh % 30000])})"
                ),
                f"UPDATE books SET n = {fresh} WHERE id = {key}",
                f"DELETE FROM books WHERE id = {key}",
                f"REPLACE INTO titles VALUES ('tale{key:02}{choice.choice('xy')}', {fresh})",
                f"REPLACE INTO codes VALUES ('{choice.choice('cC')}{key}', {step})",
                f"UPDATE rooms SET n = {fresh} WHERE id = {key % 4}",
                f"INSERT INTO desks VALUES ({fresh}, {choice.choice([key % 4, 'NULL'])}, 0)",
                f"INSERT INTO notes (n) VALUES ({fresh})",
            ],
            [4, 6, 4, 2, 4, 4, 0.3, 3, 1],
        )[0]


def dump(server, path):
    options = [
        "--no-defaults",
        "-h127.0.0.1",
        f"-P{server.port}",
        "-uroot",
        "--no-data",
        "--set-gtid-purged=OFF",
        "lib",
    ]
    path.write_bytes(subprocess.run([server.program("mysqldump"), *options], check=True, capture_output=True).stdout)
    return Input(schema=path)


def logs_of(server, tmp_path, clients, policy=None):
    tracking = [f"SET GLOBAL binlog_transaction_dependency_tracking = {policy}"] * bool(policy)
    server.run("DROP DATABASE IF EXISTS lib", *tracking, *SCHEMA)
    schema, first = dump(server, tmp_path / "schema.sql"), server.rotate()

    def client(number):
        with server.connect() as connection, connection.cursor() as cursor:
            for statement in statements(number + 1, 900 // clients, with_ddl=clients == 1):
                try:
                    cursor.execute(statement)
                except connection.OperationalError as problem:
                    assert problem.args[0] == 1213, problem  # a deadlock between clients
        return ()

    server.run_clients(clients, client)
    return server.logs_since(first), schema


def test_twins_under_each_policy(tmp_path):
    with Server(
        "8.0.33", binlog_transaction_dependency_history_size=HISTORY, binlog_transaction_compression="ON"
    ) as server:
        (plain, schema), (real, _) = (logs_of(server, tmp_path, 1, policy) for policy in ("COMMIT_ORDER", "WRITESET"))
        ours = rows_of(plain, input=schema, source=Source("writeset", HISTORY))
        assert column(ours, "last_committed") == column(rows_of(real), "last_committed")


@pytest.mark.parametrize("version", [each for each in versions("8.4.2") if each.startswith(("8.4", "9"))])
def test_newer_servers_and_concurrent_clients(tmp_path, version):
    with Server(
        version, binlog_transaction_dependency_history_size=HISTORY, binlog_group_commit_sync_delay=300
    ) as server:
        for clients, least in (1, 1), (5, 0.9):
            logs, schema = logs_of(server, tmp_path, clients)
            ours, real = (
                column(rows_of(logs, input=schema, source=source), "last_committed")
                for source in (Source("writeset", HISTORY), Source())
            )
            # With several clients the commit order sometimes wins, which a WRITESET log does not show.
            assert all(a >= b for a, b in zip(ours, real, strict=True))
            assert sum(a == b for a, b in zip(ours, real, strict=True)) >= least * len(real)


def test_mixed_causes_are_found_with_and_without_a_schema(tmp_path):
    def client(number):
        choice = random.Random(number)
        yield "USE lib"
        for step in range(700):
            fresh, draw = number * 10_000 + step, choice.random()
            if draw < 0.12:
                yield f"INSERT INTO notes (n) VALUES ({fresh})"
            elif draw < 0.27:
                yield "UPDATE authors SET n = n + 1 WHERE name = 'busy'"
            elif draw < 0.30:
                yield f"UPDATE rooms SET n = {fresh} WHERE id = {step % 4}"
            else:
                yield choice.choice(
                    [f"INSERT INTO books (id) VALUES ({fresh})", f"INSERT INTO codes VALUES ('{fresh}', 0)"]
                )

    with Server() as server:
        server.run(*SCHEMA, "INSERT INTO authors VALUES ('busy', 0)")
        schema, first = dump(server, tmp_path / "schema.sql"), server.rotate()
        server.run_clients(4, client)
        logs = server.logs_since(first)
        for given in schema, Input():
            found = {(cause.cause, cause.table): cause.certain for cause in summary_of(logs, input=given).causes}
            planted = [("no-primary-key", "lib.notes"), ("hot-row", "lib.authors"), ("foreign-key", "lib.rooms")]
            assert found == dict.fromkeys(planted, given is schema)
