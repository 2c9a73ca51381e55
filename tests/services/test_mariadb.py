"""MariaDB's causes and steps, on a real source and replica."""

import itertools
import subprocess
from pathlib import Path

import pytest

from benchmarks.rig.mariadb_accuracy import piece_of
from benchmarks.servers import MARIADB, Server
from mtsanalyze import Replica
from mtsanalyze.mysql import gtid_flags
from tests.conftest import summary_of
from tests.services.test_steps import PROMISE, Pair

DATABASES = (f"shop{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def servers():
    with Server(MARIADB) as source, Server(MARIADB, server_id=2) as replica:
        replica.follow(source, "SOURCE_USE_GTID=slave_pos")
        replica.run("START SLAVE")
        yield Pair(source, replica)


@pytest.fixture
def pair(servers):
    servers.database = next(DATABASES)
    servers.source.run(f"CREATE DATABASE {servers.database}")
    servers.run(
        "CREATE TABLE items (id INT PRIMARY KEY, n INT, body MEDIUMTEXT)",
        "CREATE TABLE words (id INT PRIMARY KEY) ENGINE = MyISAM",
        "CREATE SEQUENCE tickets CACHE 2",
        "CREATE TABLE orders (id INT PRIMARY KEY)",
        "CREATE TABLE parts (id INT PRIMARY KEY, o INT, FOREIGN KEY (o) REFERENCES orders (id))",
        "CREATE TABLE counters (id INT PRIMARY KEY, n INT) SELECT seq AS id, 0 AS n FROM seq_0_to_400",
        "CREATE TABLE keyless (id INT AUTO_INCREMENT, n INT, KEY (id)) SELECT seq AS n FROM seq_0_to_400",
    )
    return servers


def insert(id):
    return f"INSERT INTO items VALUES ({id}, 0, '')"


def inserts(number, id):
    return [insert(id)]


def words(number, id):
    return [f"INSERT INTO words VALUES ({id})" if number % 2 else insert(id)]


def one_counter(number, id):
    return ["BEGIN", "UPDATE counters SET n = n + 1 WHERE id = 0", insert(id), "COMMIT"]


def many_counters(number, id):
    return ["BEGIN", f"UPDATE counters SET n = n + 1 WHERE id = {number}", insert(id), "COMMIT"]


def truncates(number, id):
    return ["TRUNCATE words" if number % 10 == 5 else insert(id)]


def updates_instead(number, id):
    """The promise keeps the time that the DDL takes, which is modelled as that of two rows."""
    update = f"UPDATE counters SET n = n + 1 WHERE id IN ({number}, {number + 1})"
    return [update if number % 10 == 5 else insert(id)]


def skips(number, id):
    return [f"SET skip_parallel_replication = {number % 2}", insert(id)]


def draws_a_ticket(number, id):
    return ["SELECT NEXTVAL(tickets)", insert(id)]


def child_after_parent(number, id):
    return [f"INSERT INTO parts VALUES ({id}, {id - 1})" if number % 2 else f"INSERT INTO orders VALUES ({id})"]


def keyless(number, id):
    return [f"UPDATE keyless SET n = n + 1000 WHERE id = {number + 1}"]


@pytest.mark.parametrize(
    ("cause", "table", "before", "after"),
    [
        ("non-transactional", "words", words, words),
        ("no-primary-key", "keyless", keyless, keyless),
        ("non-transactional", "tickets", draws_a_ticket, draws_a_ticket),
        ("foreign-key", "orders", child_after_parent, child_after_parent),
        ("hot-row", "counters", one_counter, many_counters),
        ("ddl", "words", truncates, updates_instead),
        ("skip-parallel", "items", skips, inserts),
    ],
)
def test_a_fix_gains_what_was_promised(pair, cause, table, before, after):
    stream = pair.analyze(before)
    found = stream.causes[0]
    assert (found.cause, found.table) == (cause, f"{pair.database}.{table}")
    assert found.speedup_if_fixed > 2 * stream.speedup_at(32)
    if cause == "non-transactional":
        pair.run("ALTER TABLE words ENGINE = InnoDB" if table == "words" else "ALTER SEQUENCE tickets CACHE 2000")
    pair.follow(found.steps)
    assert pair.analyze(after).speedup_at(32) == pytest.approx(found.speedup_if_fixed, rel=PROMISE)
    pair.check_replica()


@pytest.mark.parametrize("is_written_alone", [True, False])
def test_an_innodb_table_is_not_blamed_for_a_temporary_one(pair, is_written_alone):
    def workload(number, id):
        if is_written_alone and number % 2:
            return [insert(id)]
        scratch = ["CREATE TEMPORARY TABLE scratch (id INT)"] if number == 0 else []
        return [*scratch, f"INSERT INTO items SELECT {id}, COUNT(*), '' FROM scratch"]

    logs, _ = pair.record(workload)
    cause = summary_of(logs).causes[0]
    assert cause.cause == "non-transactional"
    assert (cause.table, cause.certain) == ((None, True) if is_written_alone else (f"{pair.database}.items", False))


def test_optimistic_mode_gains_what_its_limit_says(pair):
    logs, _ = pair.record(inserts)
    (limit,) = summary_of(logs, replica=Replica(parallel_mode="conservative")).replica_limits
    assert limit.limit == "parallel-mode"
    assert summary_of(logs, replica=Replica(parallel_mode="optimistic")).speedup_at(32) == limit.speedup_if_lifted


def test_a_live_replica_is_modelled_in_its_own_mode(pair):
    pair.set_on_replica(parallel_mode="'conservative'", parallel_threads=2)
    pair.replica.catch_up(pair.source)
    pair.replica.run("STOP SLAVE SQL_THREAD")
    pair.record(inserts)
    logs = sorted(pair.source.data.glob("binlog.[0-9]*"))
    summary = summary_of(logs, live_replica=f"mysql://root@127.0.0.1:{pair.replica.port}")
    pair.replica.run("START SLAVE SQL_THREAD")
    assert (summary.applier, summary.replica_limits[0].limit) == ("mariadb-conservative", "parallel-mode")


def test_the_queues_are_lengthened(pair):
    first = pair.source.rotate()
    pair.run(*(f"INSERT INTO items VALUES ({id}, 0, REPEAT('x', 400000))" for id in range(20)))
    (limit,) = summary_of(pair.source.logs_since(first)).replica_limits
    assert limit.limit == "max-queued"
    pair.follow(limit.steps)
    pair.check_replica()
    assert pair.replica.variable("slave_parallel_max_queued") == 16 << 20


def test_a_wait_that_no_row_explains_and_the_flags_in_both_forms_of_the_log(pair):
    def client(number):
        yield f"USE {pair.database}"
        for id in range(number * 40, number * 40 + 40):
            yield from ("BEGIN", "SELECT SLEEP(0.002) FROM counters WHERE id = 0 FOR UPDATE", insert(id), "COMMIT")

    first = pair.source.rotate()
    pair.source.run_clients(4, client)
    pair.run("SET skip_parallel_replication = 1", insert(-1), insert(-2), "SET skip_parallel_replication = 0")
    pair.run("INSERT INTO words VALUES (1)", "TRUNCATE words")
    (log,) = pair.source.logs_since(first)
    assert summary_of(log).causes[0].cause == "lock-wait"

    text = subprocess.run([pair.source.program("mysqlbinlog"), log], check=True, capture_output=True).stdout
    Path("log.txt").write_bytes(text)
    flags = piece_of(log).ints("gtid_flags").tolist()
    assert flags == piece_of(Path("log.txt")).ints("gtid_flags").tolist()
    assert sum(bool(each & gtid_flags.WAITED) for each in flags) == text.count(b" waited") > 80
    assert flags[-4:-1] == [gtid_flags.TRANSACTIONAL, gtid_flags.TRANSACTIONAL, gtid_flags.ALLOW_PARALLEL]
    assert flags[-1] & gtid_flags.DDL
