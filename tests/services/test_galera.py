"""A real Galera cluster, if MTS_TEST_VERSIONS names mariadb."""

import itertools
import os
import re

import pyarrow as pa
import pytest

import mtsanalyze
from benchmarks import tools
from benchmarks.clusters import galera, shop
from benchmarks.servers import MARIADB
from mtsanalyze import Input, Source
from tests import certified
from tests.conftest import summary_of

GALERA = Source("galera")
IDS = itertools.count(10_000)


@pytest.fixture(scope="module", params=[MARIADB] if MARIADB in os.environ.get("MTS_TEST_VERSIONS", "") else [])
def nodes():
    with galera.cluster() as found:
        yield found


def record(nodes, statements):
    """The writer's logs, and how many of the statements each one waits for on the other node."""
    first = nodes.writer.rotate()
    before = int(galera.status(nodes.writer, "wsrep_last_committed"))
    nodes.writer.run(*statements)
    nodes.catch_up()
    depends = nodes.certified()
    return nodes.writer.logs_since(first), [depends[before + 1 + at] - before for at in range(len(statements))]


@pytest.fixture(scope="module")
def recorded(nodes):
    return record(nodes, [*shop.SCHEMA, *shop.KEYLESS, *shop.transactions(1, 500, keyless=True)])


def follow(steps, node):
    node.run(*(step.sql for step in steps if step.sql))


def test_each_writeset_depends_as_on_the_node(recorded):
    logs, depends = recorded
    rows = pa.Table.from_batches(list(mtsanalyze.transactions(logs, source=GALERA))).to_pylist()
    certified.check_galera(rows, depends, len(shop.SCHEMA + shop.KEYLESS))


def test_without_optimism_one_client_is_applied_serially(nodes, recorded):
    """MariaDB's row events name no connection, so the model can only say that its figure is a bound."""
    for node in nodes:
        node.run("SET GLOBAL wsrep_provider_options = 'cert.optimistic_pa=no'")
    _, depends = record(nodes, [f"INSERT INTO shop.events VALUES ({next(IDS)}, 0)" for _ in range(20)])
    summary = summary_of(f"mysql://root@127.0.0.1:{nodes.writer.port}", source=GALERA)
    for node in nodes:
        node.run("SET GLOBAL wsrep_provider_options = 'cert.optimistic_pa=yes'")
    assert depends == list(range(20))
    assert any("cert.optimistic_pa = no" in note and "upper bound" in note for note in summary.notes)


def test_a_live_node_shows_its_cluster(nodes, recorded):
    summary = summary_of(f"mysql://root@127.0.0.1:{nodes.writer.port}")
    assert any("--as-if galera" in note for note in summary.notes)


def test_the_steps_give_a_node_its_threads(nodes, recorded):
    (stream,) = summary_of(recorded[0], source=GALERA).streams
    assert nodes.applier.variable("wsrep_slave_threads") == 1 < stream.recommended_workers
    follow(stream.steps, nodes.applier)
    wanted = str(stream.recommended_workers)
    tools.wait_until(lambda: galera.status(nodes.applier, "wsrep_applier_thread_count") == wanted, "the threads")
    assert re.findall(r"\w+=\w+", stream.steps[-1].text) == [f"wsrep_slave_threads={wanted}"]


@pytest.mark.parametrize(
    ("cause", "tables", "write"),
    [
        (
            "foreign-key",
            [
                "parents (id INT PRIMARY KEY, n INT)",
                "children (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parents (id))",
            ],
            lambda at: (
                f"INSERT INTO children VALUES ({at}, {at - 1})" if at % 2 else f"INSERT INTO parents VALUES ({at}, 0)"
            ),
        ),
        (
            "no-primary-key",
            ["visits (id INT NOT NULL AUTO_INCREMENT, n INT, KEY (id))"],
            lambda at: (
                f"DELETE FROM visits WHERE n = {at - 99} LIMIT 1"
                if at % 1000 >= 100 and at % 2
                else f"INSERT INTO visits (n) VALUES ({at})"
            ),
        ),
    ],
    ids=["foreign-key", "no-primary-key"],
)
def test_a_fix_gains_what_was_promised(nodes, tmp_path, cause, tables, write):
    database = cause.replace("-", "_")
    schema = [f"CREATE DATABASE {database}", f"USE {database}", *(f"CREATE TABLE {table}" for table in tables)]
    nodes.writer.run(*schema)

    def analyzed(start):
        (tmp_path / "schema.sql").write_text(";\n".join(schema))
        first = nodes.writer.rotate()
        nodes.writer.run(f"USE {database}", *map(write, range(start, start + 500)))
        return summary_of(nodes.writer.logs_since(first), input=Input(schema=tmp_path / "schema.sql"), source=GALERA)

    found = analyzed(0).causes[0]
    assert found.cause == cause
    statements = [step.sql for step in found.steps if step.sql]
    if cause == "no-primary-key":  # no unique index shows that `id` will do, so the steps are words
        statements = [f"ALTER TABLE {database}.visits ADD PRIMARY KEY (id)"]
    else:
        assert any("all nodes at once" in step.text for step in found.steps)
    nodes.writer.run(*statements)
    schema += [statement for statement in statements if statement.startswith("ALTER")]
    assert analyzed(1000).speedup_at(32) == pytest.approx(found.speedup_if_fixed, rel=0.15)
    nodes.catch_up()


def test_a_delete_that_cascades_is_applied_alone_until_the_children_go_first(nodes, tmp_path):
    schema = [
        "CREATE DATABASE carts",
        "CREATE TABLE carts.carts (id INT PRIMARY KEY)",
        "CREATE TABLE carts.items (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES carts.carts (id) ON DELETE CASCADE)",
    ]
    (tmp_path / "schema.sql").write_text(";\n".join(schema))
    nodes.writer.run(
        *schema, *(f"INSERT INTO carts.{t} SELECT seq FROM carts.seq_1_to_600" for t in ("carts", "items"))
    )

    def analyzed(statements):
        logs, depends = record(nodes, statements)
        alone = sum(depend == at for at, depend in enumerate(depends)) / len(depends)
        return summary_of(logs, input=Input(schema=tmp_path / "schema.sql"), source=GALERA), alone

    before, alone = analyzed([f"DELETE FROM carts.carts WHERE id = {id}" for id in range(1, 301)])
    assert (alone, before.speedup_at(32), before.causes[0].cause) == (1, 1, "foreign-key")
    both = "BEGIN NOT ATOMIC START TRANSACTION; DELETE FROM carts.items WHERE id = {0}; {1} WHERE id = {0}; COMMIT; END"
    after, alone = analyzed([both.format(id, "DELETE FROM carts.carts") for id in range(301, 601)])
    assert alone < 0.02
    assert after.speedup_at(32) == pytest.approx(before.causes[0].speedup_if_fixed, rel=0.15)
