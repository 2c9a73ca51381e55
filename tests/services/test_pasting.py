"""Each block is pasted whole into servers that are not as their log suggests. Only the stated effect may change."""

import contextlib
import dataclasses
import time
from pathlib import Path

import pytest

import mtsanalyze
from benchmarks import tools
from benchmarks.clusters.group import group, wait_until_online
from benchmarks.servers import MARIADB, Server, versions
from mtsanalyze import Input, Replica, Source
from mtsanalyze.advice import steps as advice
from mtsanalyze.logs.live import sampling
from mtsanalyze.records.causes import CAUSES, LIMIT_TITLES
from mtsanalyze.records.summary import Cause, ReplicaLimit
from tests.conftest import summary_of
from tests.services.pasting import changes, channels, client, paste, state, statements_of

VERSIONS = versions("8.4.2", MARIADB)
WRITESETS = [each for each in VERSIONS if each.startswith(("8", "9"))]
LOCK_WAIT_TIMEOUT = 1205
# What a paste of every block from logs alone may raise.
SIZES = {
    "replica_parallel_workers",
    "replica_checkpoint_group",
    "replica_pending_jobs_size_max",
    "replica_parallel_max_queued",
}


def url(server, user="root"):
    return f"mysql://{user}@127.0.0.1:{server.port}"


def for_channel(server, verb, name, rest=""):
    if server.version == MARIADB:
        return f"{verb} SLAVE '{name}' {rest}"
    return server.spell(f"{verb} REPLICA {rest} FOR CHANNEL '{name}'")


def connect(replica, source, name):
    address = f"SOURCE_HOST='127.0.0.1', SOURCE_PORT={source.port}, SOURCE_USER='root'"
    if replica.version == MARIADB:
        change = f"CHANGE REPLICATION SOURCE '{name}' TO {address}"
    else:
        change = f"CHANGE REPLICATION SOURCE TO {address}, SOURCE_AUTO_POSITION=1 FOR CHANNEL '{name}'"
    replica.run(replica.spell(change), for_channel(replica, "START", name))


def wait_for(source, replica, name, thread="Exec"):
    end = source.run("SHOW BINARY LOGS")[-1]["File_size"]
    tools.wait_until(lambda: channels(replica)[name][f"{thread}_Source_Log_Pos"] == end, f"channel {name}", 30)


def with_findings(summary, workers=12):
    """The summary's steps, had it found every cause and every limit."""
    stream = dataclasses.replace(
        summary.streams[0],
        transactions=50,
        recommended_workers=workers,
        causes=[Cause(name, None, True, 99, 0.5, 1, None) for name in CAUSES],
        replica_limits=[ReplicaLimit(name, 2, 0.5) for name in LIMIT_TITLES],
    )
    return advice.rebuilt(dataclasses.replace(summary, streams=[stream])).streams[0]


def paste_all(stream, replica):
    for finding in stream, *stream.causes, *stream.replica_limits:
        paste([step for step in finding.steps if step.on == "replica"], replica=replica)


@pytest.fixture(scope="module", params=VERSIONS)
def two_channels(request):
    """Channel b was stopped to keep a DROP TABLE away from the replica."""
    version = request.param
    tables = (
        {"master_info_repository": "TABLE", "relay_log_info_repository": "TABLE"} if version.startswith("5") else {}
    )
    domain = {"gtid_domain_id": 2} if version == MARIADB else {}
    with (
        Server(version) as first,
        Server(version, server_id=2, **domain) as second,
        Server(version, server_id=3, log_slave_updates=1, **tables) as replica,
    ):
        first.run("CREATE DATABASE a", "CREATE TABLE a.items (id INT PRIMARY KEY)", "INSERT INTO a.items VALUES (1)")
        second.run("CREATE DATABASE b", "CREATE TABLE b.kept (id INT PRIMARY KEY)")
        connect(replica, first, "a")
        connect(replica, second, "b")
        wait_for(first, replica, "a")
        wait_for(second, replica, "b")
        replica.run(for_channel(replica, "STOP", "b", "SQL_THREAD"))
        second.run("DROP TABLE b.kept")
        wait_for(second, replica, "b", "Read")
        yield first, replica


@pytest.fixture
def servers(two_channels, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_SECONDS", 0.1)
    restart(two_channels[1], parallel_workers=2)
    return two_channels


def restart(replica, until="", **variables):
    if replica.version.startswith(("5", "8")):
        variables = {"parallel_type": "'LOGICAL_CLOCK'", **variables}
    if replica.version != MARIADB:
        variables = {"preserve_commit_order": "ON", **variables}
    if replica.version in WRITESETS:
        replica.run("RESET PERSIST")
    replica.run(
        for_channel(replica, "STOP", "a", "SQL_THREAD"),
        *(replica.spell(f"SET GLOBAL replica_{name} = {value}") for name, value in variables.items()),
        for_channel(replica, "START", "a", replica.spell(f"SQL_THREAD {until}")),
    )


def seen(source, replica, /, workers=12, **options):
    return with_findings(summary_of(source.data / "binlog.index", live_replica=url(replica), **options), workers)


def workers_of(replica):
    if replica.version == MARIADB:
        count = "SELECT COUNT(*) AS n FROM information_schema.processlist WHERE command = 'Slave_worker'"
    else:
        count = "SELECT COUNT(*) AS n FROM performance_schema.replication_applier_status_by_worker WHERE thread_id"
    return replica.run(count)[0]["n"]


@pytest.mark.parametrize("has", [2, 20])
def test_from_logs_alone_settings_only_rise_and_no_thread_moves(servers, has):
    source, replica = servers
    restart(replica, parallel_workers=has)
    before = state(replica)
    paste_all(with_findings(summary_of(source.data / "binlog.index")), replica)
    changed = changes(before, replica)
    changed.pop("replica_parallel_threads", None)
    assert changed.keys() <= SIZES
    assert all(int(value) > int(before[name]) for name, value in changed.items())
    assert workers_of(replica) == has
    if replica.version != MARIADB:
        assert replica.variable("replica_parallel_workers") == max(has, 12)


def test_workers_are_not_raised_where_they_would_reorder_commits(servers):
    source, replica = servers
    if replica.version == MARIADB:
        pytest.skip("MariaDB always commits in order")
    restart(replica, parallel_workers=1, preserve_commit_order="OFF")
    before = state(replica)
    assert paste(with_findings(summary_of(source.data / "binlog.index")).steps, replica=replica) == []
    assert changes(before, replica) == {}


def test_a_live_block_restarts_its_own_channel_and_changes_only_what_differs(servers):
    source, replica = servers
    before = state(replica)
    steps = seen(source, replica).steps
    assert len(statements_of(steps)) == 3
    assert paste(steps, replica=replica) == []
    tools.wait_until(lambda: workers_of(replica) == 12, "the workers", 20)
    changed = changes(before, replica)
    changed.pop("replica_parallel_threads", None)  # MariaDB's other name for it
    assert changed == {"replica_parallel_workers": "12"}
    assert not statements_of(seen(source, replica).steps + seen(source, replica, workers=5).steps)

    paste_all(seen(source, replica), replica)
    changed = changes(before, replica)
    assert changed.keys() <= SIZES | {"replica_parallel_threads", "replica_preserve_commit_order"}


def test_a_channel_with_an_until_gets_no_block(servers):
    source, replica = servers
    restart(replica, until="UNTIL SOURCE_LOG_FILE='binlog.000099', SOURCE_LOG_POS=4", parallel_workers=1)
    before = state(replica)
    stream = seen(source, replica)
    paste_all(stream, replica)
    assert changes(before, replica) == {}
    assert "UNTIL" in stream.steps[-1].text


def test_a_stopped_channel_stays_stopped_and_a_saved_analysis_starts_nothing(servers):
    source, replica = servers
    mtsanalyze.analyze(source.data / "binlog.index", live_replica=url(replica), out="saved")
    replica.run(for_channel(replica, "STOP", "a", "SQL_THREAD"))
    paste_all(with_findings(mtsanalyze.load("saved").summary), replica)
    paste_all(seen(source, replica, workers=14), replica)
    assert [row["Replica_SQL_Running"] for row in channels(replica).values()] == ["No", "No"]
    assert replica.variable("replica_parallel_workers") == 14


@pytest.mark.parametrize("version", WRITESETS)
def test_an_old_source_comes_back_read_only_and_one_that_is_a_replica_keeps_applying(version):
    with Server(version, binlog_format="MIXED") as old, Server(version, server_id=2) as new:
        del old.settings["binlog_format"]
        old.run("CREATE DATABASE app")
        stream = with_findings(summary_of(old.data / "binlog.index"))
        (cause,) = (each for each in stream.causes if each.cause == "statement-format")
        before = state(old)
        assert paste(cause.steps, source=old) == []
        assert changes(before, old) == {"binlog_format": "ROW"}
        assert paste(cause.undo, source=old) == []
        assert changes(before, old) == {}

        paste(cause.steps, source=old)
        old.run("SET PERSIST super_read_only = ON")
        connect(old, new, "")
        old.restart()
        assert old.variable("super_read_only") == 1
        tools.wait_until(lambda: state(old)["channel "][:2] == ("Yes", "Yes"), "the old source to follow", 30)
        before = state(old)
        for each in stream.causes:
            paste([step for step in each.steps if step.on == "source"], source=old)
        tracking = {"binlog_transaction_dependency_history_size", "binlog_transaction_dependency_tracking"}
        assert changes(before, old).keys() <= tracking


@pytest.mark.parametrize("version", WRITESETS)
def test_a_member_of_a_group_can_join_again(version):
    with group(version) as (primary, secondary), Server(version, server_id=9) as outside:
        primary.run("CREATE DATABASE app")
        outside.run("CREATE DATABASE inbound")
        connect(primary, outside, "in")
        wait_for(outside, primary, "in")
        secondary.catch_up(primary)
        logs = primary.data / "binlog.index"
        before = state(secondary)
        for options in {}, {"replica": Replica(preserve_commit_order=False)}, {"source": Source("group-replication")}:
            paste_all(with_findings(summary_of(logs, **options)), secondary)
        assert changes(before, secondary).keys() == SIZES - {"replica_parallel_max_queued"}
        secondary.run("STOP GROUP_REPLICATION", "START GROUP_REPLICATION")
        wait_until_online(secondary)
        assert workers_of(secondary) == 12

        before = state(primary)
        for options in {}, {"replica": Replica(preserve_commit_order=False)}:
            paste_all(seen(outside, primary, **options), primary)
        assert changes(before, primary).keys() == SIZES - {"replica_parallel_max_queued"}


@pytest.fixture(scope="module", params=WRITESETS)
def shop(request):
    """Its parent is written in a way that makes every fourth transaction wait."""
    tracking = {"loose_binlog_transaction_dependency_tracking": "WRITESET"}
    with Server(request.param, **tracking) as source:
        source.run(
            "CREATE DATABASE shop",
            "CREATE DATABASE hidden",
            "USE shop",
            "CREATE TABLE items (id INT PRIMARY KEY)",
            "CREATE TABLE orders (id INT PRIMARY KEY)",
            "CREATE TABLE `lines` (id INT PRIMARY KEY, o INT, FOREIGN KEY (o) REFERENCES orders (id))",
            "CREATE TABLE hidden.notes (id INT PRIMARY KEY, o INT, "
            "CONSTRAINT up FOREIGN KEY (o) REFERENCES shop.orders (id))",
            "CREATE USER partly",
            "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO partly",
            "GRANT SELECT ON shop.* TO partly",
        )
        source.run(f"PURGE BINARY LOGS TO '{source.rotate()}'")
        source.run(*(f"INSERT INTO shop.{'items' if id % 4 else 'orders'} VALUES ({id})" for id in range(400)))
        yield source


def test_an_open_reader_on_the_parent_holds_nobody_up_for_long_and_the_undo_restores_all(shop):
    cause = summary_of(url(shop)).streams[0].causes[0]
    assert cause.cause == "foreign-key"
    steps = [step for step in cause.steps if step.on == "source"]
    before = state(shop)
    with contextlib.closing(shop.connect()) as reader:
        reader.cursor().execute("BEGIN")
        reader.cursor().execute("SELECT * FROM shop.orders")
        began = time.monotonic()
        assert paste(steps, source=shop) == [LOCK_WAIT_TIMEOUT] * 2
        assert time.monotonic() - began < 60  # the server's own default is a year
    assert changes(before, shop) == {}

    assert paste(steps, source=shop) == []
    changed = changes(before, shop)
    assert changed.keys() == {"table lines", "table notes"}
    assert not any("FOREIGN KEY" in definition for definition in changed.values())
    assert paste(cause.undo, source=shop) == []
    assert changes(before, shop) == {}


def test_an_account_that_cannot_see_every_child_gets_no_statement(shop):
    Path("schema.sql").write_text(client(shop, "mysqldump", "--no-data", "--databases", "shop", "hidden").stdout)
    whole = summary_of(url(shop, "partly"), input=Input(schema="schema.sql")).streams[0].causes[0]
    in_part = summary_of(url(shop, "partly")).streams[0].causes[0]
    assert (whole.cause, in_part.cause) == ("foreign-key", "foreign-key")
    on_source = [[step for step in cause.steps if step.on == "source"] for cause in (whole, in_part)]
    assert [bool(statements_of(steps)) for steps in on_source] == [True, False]
    assert "does not see every table" in on_source[1][-1].text
