"""`check` on a source with two replicas, one of which has a replica of its own."""

import contextlib
import itertools
import json
import socket
import time
from pathlib import Path
from typing import NamedTuple

import pytest

import mtsanalyze
from benchmarks import tools
from benchmarks.servers import MARIADB, Server, versions
from mtsanalyze import Input, Replica
from mtsanalyze.logs.live import sampling
from mtsanalyze.logs.live.account import account_of
from mtsanalyze.logs.live.recent import Fetcher
from mtsanalyze.logs.read.options import Reading
from tests.conftest import cli, rows_of, summary_of
from tests.services.pasting import channels

SECRET = "a-value-of-a-row"
NUMBERS = itertools.count(1)


class Fleet(NamedTuple):
    source: Server
    first: Server
    second: Server
    chained: Server  # it follows the second

    @property
    def has_commit_times(self):
        return self.source.version not in (MARIADB, "5.7.20")

    def write(self, count, table="orders"):
        def statements(_):
            for _ in range(count // 2):
                time.sleep(0.02)
                yield f"INSERT INTO app.{table} VALUES ({next(NUMBERS)}, '{SECRET}')"

        self.source.run_clients(2, statements)

    def settle(self):
        for replica in self[1:]:
            replica.catch_up(self.source)
        tools.wait_until(lambda: not any(map(seconds_behind, self[1:])), "the replicas' next checkpoint")


def seconds_behind(replica):
    return channels(replica)[""]["Seconds_Behind_Source"]


def name(server):
    return f"127.0.0.1:{server.port}"


def url(server, user="root"):
    return f"mysql://{user}@{name(server)}"


def by_name(*arguments):
    found = cli("check", *arguments, "--format", "json").json
    return found, {each["name"]: each for each in found["replicas"]}


@contextlib.contextmanager
def meanwhile(server, statements, afterwards):
    server.run(*map(server.spell, statements))
    try:
        yield
    finally:
        server.run(*map(server.spell, afterwards))


@pytest.fixture(autouse=True)
def brief_samples(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_SECONDS", 0.2)


@pytest.fixture(scope="module", params=versions("8.4.2"))
def fleet(request):
    with contextlib.ExitStack() as stack:
        logged = {"loose_log_slave_updates": "ON", "loose_binlog_rows_query_log_events": "ON"}
        fleet = Fleet(*(stack.enter_context(Server(request.param, server_id=n, **logged)) for n in range(1, 5)))
        position = "MASTER_USE_GTID=slave_pos" if request.param == MARIADB else "SOURCE_AUTO_POSITION=1"
        for replica, source in zip(fleet[1:], (fleet.source, fleet.source, fleet.second), strict=True):
            replica.follow(source, position)
            replica.run(replica.spell("START REPLICA"))
        tables = [f"CREATE TABLE app.{table} (id INT PRIMARY KEY, note VARCHAR(40))" for table in ("orders", "gifts")]
        fleet.source.run("CREATE DATABASE app", *tables, "CREATE USER bare")
        fleet.write(200)
        fleet.settle()
        yield fleet


def test_it_sees_which_is_which_and_gives_the_figures_of_analyze(fleet):
    again = f"mysql://root@localhost:{fleet.first.port}"
    found, replicas = by_name(url(fleet.chained), again, url(fleet.first), url(fleet.source), url(fleet.second))
    assert {replica: each["source"] for replica, each in replicas.items()} == {
        name(fleet.first): name(fleet.source),
        name(fleet.second): name(fleet.source),
        name(fleet.chained): name(fleet.second),
    }
    assert found["others"] == []
    first = replicas[name(fleet.first)]
    assert first["lag_seconds"] == 0
    if not fleet.has_commit_times:
        assert (first["headroom"], first["incidents"]) == (None, None)
        assert first["risk"] in ("no", "unknown")
        assert "--measured" in " ".join(first["notes"])
        return
    workers = int(fleet.first.variable("replica_parallel_workers"))
    replica = Replica(log=url(fleet.first), log_workers=workers)
    stream = summary_of(url(fleet.source), replica=replica).streams[0]
    assert (first["workers"], first["incidents"], first["risk"]) == (workers, [], stream.risk)
    assert first["headroom"] == (stream.present_forecast or stream.forecast).least_headroom
    assert bool(first["steps"]) <= (first["risk"] != "no")


def test_it_only_reads_and_contacts_no_server_that_it_hears_of(fleet, monkeypatch):
    contacted = set()
    connect = socket.socket.connect
    logging = ["SET GLOBAL log_output = 'TABLE', general_log = ON"]
    with meanwhile(fleet.second, logging, ["SET GLOBAL general_log = OFF"]), monkeypatch.context() as patch:
        patch.setattr(socket.socket, "connect", lambda self, to: contacted.add(to[1]) or connect(self, to))
        found, replicas = by_name(url(fleet.second))
    assert contacted == {fleet.second.port}
    assert found["others"] == [
        f"{name(fleet.source)}, the source of {name(fleet.second)}",
        f"server_id 4, a replica of {name(fleet.second)}",
    ]
    assert (found["risk"], replicas[name(fleet.second)]["headroom"]) == ("unknown", None)
    rows = fleet.second.run("SELECT CONVERT(argument, CHAR) AS q FROM mysql.general_log WHERE command_type = 'Query'")
    reads = ("SELECT", "SHOW", "SET SESSION", "SET NAMES", "SET @", "SET AUTOCOMMIT", "SET GLOBAL general_log = OFF")
    assert len(rows) > 10
    assert [row["q"] for row in rows if not row["q"].strip().startswith(reads)] == []


def test_a_server_that_is_down_or_refuses_costs_only_its_part(fleet):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"127.0.0.1:{closed.getsockname()[1]}"
        given = url(fleet.source, "bare"), url(fleet.first), url(fleet.second, "bare"), f"mysql://root@{down}"
        found, replicas = by_name(*given)
        cli("check", given[-1]).refused("no connection")
    assert found["risk"] == "unknown"
    assert "no connection" in replicas[down]["why"].lower()
    assert "GRANT" in replicas[name(fleet.second)]["why"]
    first = replicas[name(fleet.first)]
    assert (first["source"], first["lag_seconds"], first["headroom"]) == (name(fleet.source), 0, None)
    assert "GRANT REPLICATION SLAVE, REPLICATION CLIENT" in first["notes"][0]
    cli("check", "sample_logs").refused("mysql://")


def test_out_fetches_only_what_is_new_and_keeps_no_values(fleet):
    def sent():
        return int(fleet.source.run("SHOW GLOBAL STATUS LIKE 'Bytes_sent'")[0]["Value"])

    fetcher = Fetcher(account_of(url(fleet.source), Input().login), Reading(), Path("kept").resolve())
    fetcher.since(0, 1e9)
    fleet.write(10)
    fleet.settle()
    before = sent()
    fetched = fetcher.since(0, 1e9)
    assert sent() - before < fetched.logs[-1].size / 3
    assert rows_of(fetched) == rows_of(url(fleet.source))

    given = url(fleet.source), url(fleet.first), "--out", "days"
    assert by_name(*given)[0]["replicas"][0]["new_writers"] == []
    fleet.source.rotate()
    fleet.write(20, "gifts")
    fleet.settle()
    assert rows_of(fetcher.since(0, 1e9)) == rows_of(url(fleet.source))
    (replica,) = by_name(*given, "--html", "days/check.html")[0]["replicas"]
    assert [each["writer"]["table"] for each in replica["new_writers"]] == ["app.gifts"]
    assert [day["headroom"] for day in replica["days"][-1:]] == [replica["headroom"]] * fleet.has_commit_times
    assert (bool(replica["hours"]), replica["trend"]) == (fleet.has_commit_times, None)
    assert [path for path in Path("days").rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()] == []

    for path in Path("kept").glob("*.arrows"):
        path.write_bytes(path.read_bytes()[:100])
    assert rows_of(fetcher.since(0, 1e9)) == rows_of(url(fleet.source))


def test_it_says_what_it_left_out_and_how_to_keep_logs(fleet):
    def notes(*options):
        return " ".join(by_name(url(fleet.source), url(fleet.first), *options)[0]["replicas"][0]["notes"])

    newest = fleet.source.rotate()
    assert "Raise --max-bytes" in notes("--max-bytes", "1K")
    fleet.write(2)
    fleet.settle()
    purge = f"PURGE BINARY LOGS TO '{newest}'", "SHOW BINARY LOGS"
    tools.wait_until(lambda: len(fleet.source.run(*purge)) == 1, "the purge")
    assert "rds_set_configuration('binlog retention hours', 24)" in notes("--platform", "rds")


def test_a_stopped_replica_leads_and_its_lag_is_an_incident_afterwards(fleet):
    given = *map(url, fleet), "--max-lag", "1"
    with meanwhile(fleet.chained, ["STOP REPLICA SQL_THREAD"], ["START REPLICA SQL_THREAD"]):
        fleet.write(120)
        ran = cli("check", *given)
    lines = ran.out.splitlines()
    assert (ran.code, lines[0]) == (0, f"At risk now: {name(fleet.chained)}.")
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 100
    fleet.settle()
    if fleet.has_commit_times:
        (chained,) = mtsanalyze.check([url(fleet.second), url(fleet.chained)], max_lag=1).replicas[:1]
        told = mtsanalyze.lag(sorted(fleet.chained.data.glob("binlog.0*")), max_lag=1)
        assert (chained.name, chained.risk) == (name(fleet.chained), "yes")
        assert [each.peak_lag_seconds for each in chained.incidents] == [
            each.peak_lag_seconds for each in told.incidents
        ]


def test_a_delay_is_no_risk(fleet):
    def delay(seconds):
        return "STOP REPLICA", f"CHANGE REPLICATION SOURCE TO SOURCE_DELAY = {seconds}", "START REPLICA"

    with meanwhile(fleet.first, delay(3600), delay(0)):
        fleet.write(2)
        tools.wait_until(lambda: "DELAY" in json.dumps(fleet.first.run("SHOW PROCESSLIST"), default=str), "the delay")
        found, _ = by_name(url(fleet.first))
    assert found["replicas"][0]["now"]["reason"] in ("delayed", None)
    assert found["risk"] != "now"
