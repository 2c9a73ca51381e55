"""A real source with a real replica."""

import itertools
import time
from datetime import UTC, datetime

import pytest

import mtsanalyze
from benchmarks import tools
from benchmarks.servers import Server
from tests import manual
from tests.conftest import ROOT, cli, column, rows_of, summary_of, without
from tests.services.test_live import url, write


@pytest.fixture(scope="module")
def pair():
    with (
        Server(max_binlog_size=131072) as source,
        Server(server_id=2, max_relay_log_size=40960, relay_log_purge=0) as replica,
    ):
        replica.follow(source)
        replica.run("START REPLICA")
        source.run(
            "CREATE DATABASE app",
            "CREATE TABLE app.items (id INT PRIMARY KEY, body TEXT)",
            "CREATE TABLE app.counter (id INT PRIMARY KEY, n INT)",
        )
        source.run("INSERT INTO app.counter VALUES (1, 0)")
        for start in 0, 1000, 2000:
            write(source, 500, start)
            replica.catch_up(source)
            replica.run("STOP REPLICA IO_THREAD", "START REPLICA IO_THREAD")
        yield source, replica


def test_relay_logs_give_the_sources_figures(pair):
    source, replica = pair
    relayed = replica.data / "relay.index"
    places = ("stream", "file", "start_pos", "end_pos")
    assert without(rows_of(relayed), *places) == without(rows_of(source.data), *places)
    assert summary_of(relayed).speedup_by_workers == pytest.approx(summary_of(source.data).speedup_by_workers)
    assert mtsanalyze.compare(summary_of(source.data), summary_of(replica.data / "binlog.index")).hop


def test_watching_does_not_displace_the_replica(pair):
    source, _ = pair
    dumps = "SELECT id FROM information_schema.processlist WHERE command = 'Binlog Dump GTID'"
    tools.wait_until(lambda: source.run(dumps), "the replica's dump")
    before = source.run(dumps)
    list(itertools.islice(mtsanalyze.watch(url(source), interval=0.1), 5))
    rows_of(url(source))
    assert source.run(dumps) == before


def test_the_manuals_commands(pair):
    source, replica = pair
    source.run(*statements("inputs"))
    replica.catch_up(source)
    replica.run("STOP REPLICA SQL_THREAD")
    began = datetime.now(UTC).isoformat()
    write(source, 800, 5000)
    cli("gate", url(source), "--start-datetime", began, "--baseline", "replication-baseline.json", "--update-baseline")
    stand_ins = {
        **dict.fromkeys(("mysql://dba@source", "mysql://root@127.0.0.1", "mysql://root@mysql"), url(source, "dba")),
        "mysql://dba@replica": url(replica, "dba"),
        "-h replica": f"--no-defaults -h 127.0.0.1 -P {replica.port}",
    }
    programs = str(tools.mysql_prefix(source.version) / "bin")
    try:
        manual.run_commands_for("mysql://", stand_ins, MYSQL_PWD="choose one", BEGAN=began, PATH=programs)
        manual.run_commands_for("mysqlbinlog ", {}, PATH=programs)
    finally:
        replica.run("START REPLICA SQL_THREAD")
        replica.catch_up(source)


def test_the_manuals_rate_query(pair):
    source, replica = pair
    first, _, second = statements("prediction")
    with replica.connect() as connection, connection.cursor() as cursor:
        cursor.execute(first)
        source.run(*(f"INSERT INTO app.items VALUES ({9000 + n}, 'x')" for n in range(200)))
        replica.catch_up(source)
        cursor.execute(second)
        assert float(cursor.fetchone()[0]) == pytest.approx(200 / 5, rel=0.02)


def statements(page):
    (block,) = manual.blocks(ROOT / f"docs/{page}.md", "sql")
    return block.split(";")[:-1]


def rate_in_own_log(replica, first_gtid, count):
    """Of the `count` transactions from that one on, by the times at which the replica committed them."""
    rows = rows_of(replica.data / "binlog.index")
    first = column(rows, "gtid").index(first_gtid)
    times = [datetime.fromisoformat(rows[at]["commit_time"]) for at in (first, first + count - 1)]
    return (count - 1) / (times[1] - times[0]).total_seconds()


def test_from_a_lagging_replica_to_its_catch_up_time(pair):
    """Each statement sleeps 20 ms on both servers, so one worker applies about 50 a second."""
    source, replica = pair
    replica.run("STOP REPLICA SQL_THREAD", "SET GLOBAL replica_parallel_workers = 1")
    source.run("SET GLOBAL binlog_group_commit_sync_delay = 10000")
    script = ["SET binlog_format = STATEMENT", *["UPDATE app.items SET body = SLEEP(0.02) WHERE id = {}"] * 60]
    ids = [row["id"] for row in source.run("SELECT id FROM app.items LIMIT 16")]
    source.run_clients(16, lambda client: (statement.format(ids[client]) for statement in script))
    time.sleep(1)
    replica.run("START REPLICA SQL_THREAD")
    summary = cli("analyze", url(source), "--replica", url(replica), "--max-lag", 1, "--format", "json").json
    found = summary["replica"]
    assert (found["workers"], found["reason"], found["blocked"]) == (1, "too-few-workers", False)
    assert all(point["seconds"] and point["speedup_low"] for point in summary["curve"])
    assert found["settings"]["version"] == replica.variable("version")
    assert 480 < summary["transactions"] <= 960  # less what it had applied before the first look
    applied = summary["transactions"] - found["backlog_transactions"]
    ((uuid, (first, _)),) = summary["origins"][0]["gtids"].items()
    first_gtid = f"{uuid}:{first}"
    assert found["transactions_per_second"] == pytest.approx(rate_in_own_log(replica, first_gtid, applied), rel=0.1)
    assert found["transactions_per_second"] <= 1.02 / 0.02
    assert found["catch_up_seconds"]["1"] == pytest.approx(
        found["backlog_transactions"] / found["transactions_per_second"], rel=0.02
    )
    assert found["catch_up_seconds"][str(summary["recommended_workers"])] < found["catch_up_seconds"]["1"] / 2
    cli("analyze", url(source), "--replica", url(source)).refused("is not a replica")
    replica.run("STOP REPLICA SQL_THREAD", *["FLUSH BINARY LOGS"] * len(source.run("SHOW BINARY LOGS")))
    cli("analyze", url(replica), "--replica", url(replica)).refused("follows server_id 1")
