"""`lag` on a real replica that a client blocks with LOCK TABLES. benchmarks/incidents.py stages the other reasons."""

import time
from pathlib import Path

import pytest

import mtsanalyze
from benchmarks import tools
from benchmarks.servers import Server
from mtsanalyze.logs.live import sampling, tail
from tests.conftest import cli, rows_of

WAITING = "SELECT 1 FROM performance_schema.threads WHERE processlist_state = 'Waiting for table metadata lock'"
LIMIT = 1.5


@pytest.fixture(scope="module")
def servers():
    with Server() as source, Server(server_id=2) as replica:
        source.run("CREATE DATABASE bank", "CREATE TABLE bank.payments (id SERIAL PRIMARY KEY, note CHAR(200))")
        replica.follow(source)
        replica.run("START REPLICA")
        replica.catch_up(source)
        yield source, replica


@pytest.fixture(autouse=True)
def short_samples(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_SECONDS", 1.0)


def pay(source, count):
    source.run(*["INSERT INTO bank.payments (note) VALUES (REPEAT('x', 200))"] * count)


def url(server, user="root"):
    return f"mysql://{user}@127.0.0.1:{server.port}"


def test_a_lock_is_named_while_it_lasts_and_is_a_stall_afterwards(servers):
    source, replica = servers
    with replica.connect() as client:
        client.query("LOCK TABLES bank.payments READ")
        pay(source, 30)
        tools.wait_until(lambda: replica.run(WAITING), "the lock wait")
        time.sleep(2 * LIMIT)  # the incident itself
        assert cli("lag", url(replica), "--max-lag", LIMIT, "--format", "json").json["now"]["reason"] == "lock"
    replica.catch_up(source)

    found = mtsanalyze.lag(url(replica), max_lag=LIMIT, source_log=url(source), html="lag.html")
    assert (found.worst.reason, found.worst.table, found.now.reason) == ("replica-stall", None, None)
    assert found.warnings == []
    statements = next(step.sql for step in found.worst.steps if step.sql)
    assert any(row["DIGEST_TEXT"].startswith("LOCK TABLES") for row in replica.run(statements))
    assert "<h2>Now</h2>" in Path("lag.html").read_text()
    assert mtsanalyze.lag(replica.data, max_lag=LIMIT).worst.gtid == found.worst.gtid  # beside its relay logs


def test_the_steps_for_a_stall_show_that_replication_was_stopped(servers):
    source, replica = servers
    first = replica.rotate()
    pay(source, 5)
    replica.catch_up(source)
    replica.run("STOP REPLICA")
    pay(source, 30)
    replica.run(f"DO SLEEP({2 * LIMIT})", "START REPLICA")
    replica.catch_up(source)
    incident = mtsanalyze.lag(replica.logs_since(first), max_lag=LIMIT).worst
    assert (incident.reason, incident.could_be[0]) == ("replica-stall", "applier-stopped")
    statements, error_log = [step.sql for step in incident.steps if step.sql]
    assert any(row["DIGEST_TEXT"].startswith("STOP REPLICA") for row in replica.run(statements))
    assert any("connected to source" in row["DATA"] for row in replica.run("SET time_zone = '+05:30'", error_log))


def test_only_the_end_of_a_large_log_is_read(servers, monkeypatch):
    source, replica = servers
    name = replica.rotate()
    pay(source, 400)
    replica.catch_up(source)
    monkeypatch.setattr(tail, "MOST_BYTES", (replica.data / name).stat().st_size // 4)
    found = mtsanalyze.lag(url(replica), max_lag=1e-6)
    assert 90 <= found.transactions <= 110
    assert "most recent part" in found.notes[0]
    places = {row["gtid"]: (row["file"], row["start_pos"]) for row in rows_of(replica.data / name)[-110:]}
    assert found.peak_lag_gtid in places
    assert all(places[each.gtid] == (each.file, each.start_pos) for each in found.incidents if each.gtid)


def test_an_account_that_may_not_read_the_logs_still_hears_of_the_present(servers):
    _, replica = servers
    replica.run("SET sql_log_bin = 0", "CREATE USER watcher", "GRANT REPLICATION CLIENT ON *.* TO watcher")
    found = mtsanalyze.lag(url(replica, "watcher"), html="lag.html")
    assert "To see more" in Path("lag.html").read_text()
    assert (found.now is not None, found.peak_lag_seconds) == (True, None)
    assert "REPLICATION SLAVE" in found.notes[0]


def test_the_steps_for_too_few_workers_shorten_the_lag(servers):
    source, replica = servers

    def burst():
        first = replica.rotate()
        replica.run("SET GLOBAL binlog_group_commit_sync_delay = 250000")  # stands for a slow fsync
        pay(source, 100)
        replica.catch_up(source)
        replica.run("SET GLOBAL binlog_group_commit_sync_delay = 0")
        return mtsanalyze.lag(replica.logs_since(first), max_lag=2 * LIMIT)

    before = burst()
    assert (before.worst.reason, before.workers) == ("too-few-workers", 4)
    replica.run(*(step.sql for step in before.worst.steps if step.sql))
    replica.run("STOP REPLICA SQL_THREAD", "START REPLICA SQL_THREAD")  # steps from a log leave that to a person
    assert burst().peak_lag_seconds < before.peak_lag_seconds / 2
