"""A live server's logs equal its files."""

import contextlib
import itertools
import os
import random
import subprocess
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pymysql
import pytest

import mtsanalyze
from benchmarks import tools
from benchmarks.servers import MARIADB, Server, versions
from mtsanalyze import Input, Login, Range
from mtsanalyze.logs.live import dump, source
from mtsanalyze.logs.live.account import account_of
from mtsanalyze.logs.live.connection import Connection
from mtsanalyze.mysql.schema.changes import Schema
from tests.conftest import cli, rows_of, summary_of
from tests.services.conftest import Proxy

PASSWORD = "s3cr3t pass#word"


def url(server, user="root"):
    return f"mysql://{user}@127.0.0.1:{server.port}"


def write(server, count, start):
    def client(number):
        choice = random.Random(start + number)
        for n in range(start + number, start + count, 4):
            yield (
                "UPDATE app.counter SET n = n + 1"
                if choice.random() < 0.2
                else f"INSERT INTO app.items VALUES ({n}, 'x')"
            )

    server.run_clients(4, client)


def has_logged_its_checkpoint(server):
    """MariaDB adds that event to a new log some time after the rotation."""
    name = server.run("SHOW MASTER STATUS")[0]["File"]
    events = server.run(f"SHOW BINLOG EVENTS IN '{name}'")
    return ("Binlog_checkpoint", name) in [(event["Event_type"], event["Info"]) for event in events]


@pytest.fixture(scope="module", params=versions("8.4.2", MARIADB))
def server(request):
    compression = {"log_bin_compress": "ON", "log_bin_compress_min_len": 100} if request.param == MARIADB else {}
    with Server(request.param, max_allowed_packet="64M", **compression) as server:
        server.run(
            "CREATE DATABASE app",
            (
                "CREATE TABLE app.items (id INT PRIMARY KEY, "
                "body LONGBLOB) COMMENT 'long enough for MariaDB to compress this statement too'"
            ),
            "CREATE TABLE app.counter (id INT PRIMARY KEY, n INT)",
            "INSERT INTO app.counter VALUES (1, 0)",
            *(f"CREATE USER {user}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'" for user in ("reader", "nobody")),
            "GRANT REPLICATION SLAVE ON *.* TO reader@'127.0.0.1'",
        )
        server.rotate()
        write(server, 600, 0)
        server.rotate()
        with server.connect() as connection, connection.cursor() as cursor:
            cursor.execute(
                "INSERT INTO app.items VALUES (-1, UNHEX(%s)), (-2, REPEAT('a', 200))",
                [random.Random(0).randbytes(17 << 20).hex()],
            )
        server.run("SET GLOBAL binlog_checksum = NONE")
        write(server, 300, 1000)
        if request.param == MARIADB:
            tools.wait_until(lambda: has_logged_its_checkpoint(server), "the checkpoint")
        yield server


def test_the_stream_equals_the_files(server):
    assert rows_of(url(server)) == rows_of(server.data)
    assert [row["rows"] for row in rows_of(url(server)) if row["bytes"] > 16 << 20] == [2]
    ours, files = summary_of(url(server)), summary_of(server.data)
    assert (ours.curve, ours.bytes, ours.max_parallelism) == (files.curve, files.bytes, files.max_parallelism)


def test_ranges(server):
    rows = rows_of(server.data)
    middle = rows[300]
    ranges = [Range(start_position=f"{middle['file']}:{middle['start_pos']}", stop_position="binlog.000003:4")]
    ranges.append(Range(start_datetime=datetime.fromisoformat(rows[-5]["commit_time"])))
    source, _, number = middle["gtid"].rpartition("-" if server.version == MARIADB else ":")
    ranges.append(Range(exclude_gtids=f"{source}{'-' if server.version == MARIADB else ':'}1-{number}"))
    ranges.append(replace(ranges[-1], start_position=middle["end_pos"] * 2))
    ranges.append(Range(stop_datetime=datetime.fromisoformat(rows[-5]["commit_time"]), stop_position=1000))
    for given in ranges:
        assert rows_of(url(server), range=given) == rows_of(server.data, range=given) != []
    assert mtsanalyze.explain(url(server), gtid=middle["gtid"]).transaction == middle


def test_a_range_that_begins_before_the_oldest_log(server):
    began = datetime.fromisoformat(rows_of(server.data)[-1]["commit_time"])
    early = cli("transactions", url(server), "--start-datetime", "2001-01-01", "--stop-position", "binlog.000002:4")
    assert (early.code, "begins before binlog.000001" in early.err) == (0, True)
    assert cli("transactions", url(server), "--start-datetime", began.isoformat()).err == ""


def test_a_dropped_connection_loses_and_repeats_nothing(server):
    with Proxy(server.port, after=100_000, faults=2) as proxy:
        assert rows_of(url(proxy)) == rows_of(server.data)
        assert proxy.faults_left == 0


def test_a_server_that_goes_silent(server):
    with Proxy(server.port, after=100_000, freeze=True) as proxy:
        cli("transactions", url(proxy), "--timeout", 1).refused("went silent", "--timeout")


def test_passwords_and_refusals(server, tmp_path, monkeypatch):
    cli("inspect", url(server, "reader")).refused("refuses the login", "MYSQL_PWD")
    (tmp_path / "my.cnf").write_text(f'[mysqld]\nskip-networking\n[client]\r\nuser = reader\npassword = "{PASSWORD}"\n')
    assert cli("inspect", f"mysql://127.0.0.1:{server.port}", "--defaults-file", "my.cnf").code == 0
    (tmp_path / "outer.cnf").write_text(f"!include {tmp_path / 'my.cnf'}\n")
    assert cli("inspect", f"mysql://127.0.0.1:{server.port}", "--defaults-file", "outer.cnf").code == 0
    monkeypatch.setenv("MYSQL_PWD", PASSWORD)
    ran = cli("analyze", url(server, "reader"), "--out", "out", "--html", "r.html")
    assert ran.code == 0
    assert PASSWORD not in ran.out + ran.err + "".join(
        path.read_text() for path in [tmp_path / "r.html", *tmp_path.glob("out/*.json")]
    )
    cli("transactions", url(server, "nobody")).refused("REPLICATION SLAVE")
    cli("transactions", url(server), "--start-position", "binlog.000099:4").refused("refuses the login")
    cli("transactions", url(server, "reader"), "--start-position", "binlog.000099:4").refused(
        "purged", "SHOW BINARY LOGS"
    )
    in_url = cli("transactions", url(server, "reader:hunter2"))
    in_url.refused("MYSQL_PWD")
    assert "hunter2" not in in_url.err


def test_tls_and_the_servers_own_schema(server):
    if server.version != "8.4.2":
        cli("inspect", url(server), "--ssl-mode", "VERIFY_IDENTITY").refused("--ssl-mode")
        return
    assert cli("inspect", url(server), "--ssl-mode", "VERIFY_CA", "--ssl-ca", server.data / "ca.pem").code == 0
    cli("inspect", url(server), "--ssl-mode", "VERIFY_IDENTITY", "--ssl-ca", server.data / "ca.pem").refused("--ssl-ca")
    Path("my.cnf").write_text("[client]\nssl-verify-server-cert\n")
    cli("inspect", url(server), "--defaults-file", "my.cnf").refused("--ssl-ca")
    with pytest.raises(mtsanalyze.MtsError, match="--ssl-ca"):
        mtsanalyze.inspect(url(server), input=Input(login=Login(ssl_ca=server.data / "client-cert.pem")))
    summary = summary_of(
        url(server), range=Range(start_position="binlog.000004:4"), input=Input(login=Login(ssl_mode="DISABLED"))
    )
    assert (summary.causes[0].index, summary.causes[0].certain, summary.streams[0].tracking.history_size) == (
        "PRIMARY",
        True,
        25000,
    )


def test_two_watchers_follow_rotations_and_a_restart(server):
    server.rotate()
    watchers = [mtsanalyze.watch(url(server), interval=0.05) for _ in range(2)]
    assert [next(watcher).transactions for watcher in watchers] == [0, 0]
    write(server, 200, 5000)
    server.rotate()
    write(server, 200, 6000)
    server.stop()
    server.start()
    write(server, 200, 7000)
    for watcher in watchers:
        seen = next(snapshot for snapshot in itertools.islice(watcher, 1200) if snapshot.transactions >= 600)
        assert (seen.transactions, next(watcher).transactions) == (600, 600)
        watcher.close()


def test_a_range_of_gtids_that_were_purged(server):
    if server.version == MARIADB:
        pytest.skip("it does not say what it has purged")
    first = len(rows_of(server.data / "binlog.000001"))
    tools.wait_until(
        lambda: server.run("PURGE BINARY LOGS TO 'binlog.000002'", "SHOW BINARY LOGS")[0]["Log_name"].endswith("2"),
        "the purge",
    )
    uuid = server.variable("server_uuid")
    assert f"({first - 2})" in cli("transactions", url(server), "--exclude-gtids", f"{uuid}:1-2").err
    assert cli("transactions", url(server), "--exclude-gtids", f"{uuid}:1-{first}").err == ""


def test_option_files_are_read_as_the_client_reads_them(tmp_path, monkeypatch):
    programs = tools.mysql_prefix("8.4.2") / "bin"
    monkeypatch.setenv("MYSQL_TEST_LOGIN_FILE", str(tmp_path / "login.cnf"))
    monkeypatch.setenv("MYSQL_GROUP_SUFFIX", "_eu")
    users = ["a#b", '"a#b" # c', "'it''s'", '"a"b', r'"a\"#b"', r"a\sb\\c\d", " a b ", '"a" "b"', "a=b", "a;b", '"a']
    texts = [f"[client]\nuser={user}\n" for user in users]
    texts += ["[client]\nuser=a\n[mysql]\nuser=b\n[mysqldump]\nuser=c\n", "[CLIENT_eu] # x\nloose-user = d\n"]
    for text in texts:
        Path("my.cnf").write_text(text)
        command = [programs / "mysql", "--defaults-file=my.cnf", "--print-defaults"]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        expected = printed.rpartition("user=")[2].removesuffix(" \n")
        assert account_of("mysql://127.0.0.1", Login(defaults_file="my.cnf")).user == expected, text
    subprocess.run([programs / "mysql_config_editor", "set", "--login-path=eu", "--user=saved", "--port=1"], check=True)
    account = account_of("mysql://127.0.0.1", Login(defaults_file="my.cnf", login_path="eu"))
    assert (account.user, account.port) == ("saved", 1)


def test_nothing_listens_or_nothing_is_logged():
    cli("analyze", f"mysql://root@127.0.0.1:{tools.free_port()}").refused("no connection")
    with Server(log_bin=None) as server:
        cli("analyze", url(server)).refused("binary logging turned off")


@pytest.fixture(scope="module", params=versions("8.4.2", MARIADB))
def small_server(request):
    """The tests that use it reset its logs and crash it."""
    tracking = {"binlog_transaction_dependency_tracking": "WRITESET"} if request.param == "8.0.33" else {}
    with Server(request.param, max_connections=10, **tracking) as server:
        server.run(
            "CREATE DATABASE app",
            "CREATE TABLE app.items (id INT PRIMARY KEY AUTO_INCREMENT)",
            "CREATE USER watcher@'127.0.0.1'",
            "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO watcher@'127.0.0.1'",
        )
        yield server


def insert(server, count):
    server.run(*["INSERT INTO app.items VALUES ()"] * count)


def needs_conflicts(server):
    if server.version == "5.7.20":
        pytest.skip("WRITESET came with 5.7.22, so one client's writes wait whatever their keys")


def until(watcher, holds):
    return next(snapshot for snapshot in itertools.islice(watcher, 1200) if holds(snapshot))


def counts(watcher, count):
    return until(watcher, lambda snapshot: snapshot.transactions >= count).transactions == count


@pytest.fixture
def watcher(small_server):
    """It has read ten transactions."""
    small_server.rotate()
    with contextlib.closing(mtsanalyze.watch(url(small_server, "watcher"), interval=0.05)) as snapshots:
        next(snapshots)
        insert(small_server, 10)
        assert counts(snapshots, 10)
        yield snapshots


def end_dumps(cursor):
    cursor.execute("SELECT id FROM information_schema.processlist WHERE user = 'watcher'")
    for (connection,) in cursor.fetchall():
        with contextlib.suppress(pymysql.MySQLError):
            cursor.execute(f"KILL {connection}")


@contextlib.contextmanager
def locked_out(server, watcher):
    with server.connect() as admin, admin.cursor() as cursor:
        cursor.execute("SET sql_log_bin = 0")
        cursor.execute("ALTER USER watcher@'127.0.0.1' WITH MAX_USER_CONNECTIONS 1")
        end_dumps(cursor)
        tools.wait_until(
            lambda: not cursor.execute("SELECT 1 FROM information_schema.processlist WHERE user='watcher'"), "the end"
        )
        with contextlib.closing(Connection(account_of(url(server, "watcher"), Login()))):
            until(watcher, lambda snapshot: "max_user_connections" in (snapshot.warning or ""))
            yield
            cursor.execute("ALTER USER watcher@'127.0.0.1' WITH MAX_USER_CONNECTIONS 0")


def reset(server):
    is_old = server.version in (MARIADB, "5.7.20", "8.0.33")
    server.run("RESET MASTER" if is_old else "RESET BINARY LOGS AND GTIDS")


def test_watch_outlasts_too_many_connections_and_offline_mode(small_server, watcher):
    with small_server.connect() as admin, admin.cursor() as cursor:
        with contextlib.ExitStack() as crowd:
            with pytest.raises(pymysql.MySQLError, match="Too many"):
                for _ in range(20):
                    crowd.enter_context(small_server.connect())
            end_dumps(cursor)
            until(watcher, lambda snapshot: "Too many connections" in (snapshot.warning or ""))
        if small_server.version != MARIADB:
            cursor.execute("SET GLOBAL offline_mode = ON")
            until(watcher, lambda snapshot: "offline mode" in (snapshot.warning or ""))
            cursor.execute("SET GLOBAL offline_mode = OFF")
    until(watcher, lambda snapshot: not snapshot.warning)
    insert(small_server, 5)
    assert counts(watcher, 15)


def test_watch_outlasts_a_reset_log(small_server, watcher):
    time.sleep(1)  # a log's time of creation is in whole seconds
    reset(small_server)
    insert(small_server, 5)
    assert counts(watcher, 15)
    # This time the new log has the old one's name, and has grown past the place where that was left.
    time.sleep(1)
    with locked_out(small_server, watcher):
        reset(small_server)
        insert(small_server, 20)
    assert counts(watcher, 35)


def test_watch_outlasts_a_crash_that_lost_the_end_of_the_log(small_server, watcher):
    last = small_server.run("SHOW BINARY LOGS")[-1]
    insert(small_server, 5)
    assert counts(watcher, 15)
    small_server.stop(kill=True)
    os.truncate(small_server.data / last["Log_name"], last["File_size"])
    small_server.start()
    insert(small_server, 5)
    assert counts(watcher, 20)


def test_watch_asks_once_unless_mariadb_would_take_it_for_a_replica(small_server, watcher, monkeypatch):
    def logins_in_two_seconds():
        before = int(small_server.run("SHOW GLOBAL STATUS LIKE 'Connections'")[0]["Value"])
        time.sleep(2)
        return int(small_server.run("SHOW GLOBAL STATUS LIKE 'Connections'")[0]["Value"]) - before - 1

    assert logins_in_two_seconds() == 0
    if small_server.version == MARIADB:
        real = Connection.variables
        guard = {"slave_connections_needed_for_purge": "1", "binlog_expire_logs_seconds": "86400"}
        monkeypatch.setattr(Connection, "variables", lambda self, *names: real(self, *names) | guard)
        monkeypatch.setattr(dump, "_POLLING_PAUSE", 1)
        with small_server.connect() as admin, admin.cursor() as cursor:
            end_dumps(cursor)
        insert(small_server, 5)
        assert counts(watcher, 15)
        assert 1 <= logins_in_two_seconds() <= 2


def test_a_schema_knows_what_its_account_cannot_see(small_server):
    def seen():
        return Schema(source.facts_of(account_of(url(small_server, "partly"), Login()), with_schema=True).schema)

    versioned = "WITH SYSTEM VERSIONING" if small_server.version == MARIADB else ""
    small_server.run(
        f"CREATE TABLE app.other (id INT PRIMARY KEY, n INT) {versioned}",
        "CREATE USER partly@'127.0.0.1'",
        "GRANT SELECT ON app.items TO partly@'127.0.0.1'",
        "GRANT SELECT (n) ON app.other TO partly@'127.0.0.1'",
    )
    assert (list(seen().tables), Schema(seen().as_changes()).is_partial) == ([("app", "items")], True)
    small_server.run("GRANT PROCESS, SELECT ON *.* TO partly@'127.0.0.1'")
    assert (seen().find(("app", "other")).primary_key.name, seen().is_partial) == ("PRIMARY", False)
    if small_server.version.startswith(("8", "9")):
        small_server.run("SET GLOBAL partial_revokes = ON", "REVOKE SELECT ON sys.* FROM partly@'127.0.0.1'")
        assert seen().is_partial


@pytest.mark.parametrize(
    "ddl",
    [
        [
            "CREATE TABLE app.next LIKE app.hot",
            "RENAME TABLE app.hot TO app.old, app.next TO app.hot",
            "DROP TABLE app.old",
        ],
        ["ALTER TABLE app.hot DROP COLUMN n", "ALTER TABLE app.hot CHANGE m n INT"],
    ],
    ids=["swap", "drop-and-rename"],
)
def test_old_ddl_is_not_run_again_on_todays_tables(small_server, ddl):
    needs_conflicts(small_server)
    small_server.run("DROP TABLE IF EXISTS app.hot", "CREATE TABLE app.hot (id INT PRIMARY KEY, n INT, m INT)")
    first = small_server.rotate()
    small_server.run(*ddl, "INSERT INTO app.hot (id, n) VALUES (1, 0)", *["UPDATE app.hot SET n = n + 1"] * 200)
    ran = cli("analyze", url(small_server), "--start-position", f"{first}:4", "--format", "json")
    cause = ran.json["causes"][0]
    assert (cause["cause"], cause["index"], cause["certain"], ran.json["warnings"]) == ("hot-row", "PRIMARY", True, [])


def test_what_only_other_servers_have(small_server, monkeypatch):
    real = Connection.variables
    theirs = {
        "wsrep_provider_options": "base_port = 4567; cert.log_conflicts = no; cert.optimistic_pa = no; debug = no"
    }
    account = account_of(url(small_server), Login())
    assert source.facts_of(account, with_schema=False).tracking.optimistic_pa is None
    monkeypatch.setattr(Connection, "variables", lambda self, *names: real(self, *names) | theirs)
    assert source.facts_of(account, with_schema=False).tracking.optimistic_pa is False
    theirs["binlog_storage_engine"] = "innodb"
    cli("transactions", url(small_server)).refused("in InnoDB", "mariadb-binlog")


def test_watch_follows_only_the_ddl_that_comes_after_it_began(small_server):
    def cause_after(count):
        return until(watcher, lambda snapshot: snapshot.transactions >= count).top_cause

    needs_conflicts(small_server)
    small_server.run("DROP TABLE IF EXISTS app.hot", "CREATE TABLE app.hot (id INT PRIMARY KEY, n INT, m INT)")
    small_server.rotate()
    updates = ["UPDATE app.hot SET n = n + 1"] * 300
    renaming = ["ALTER TABLE app.hot DROP COLUMN n", "ALTER TABLE app.hot CHANGE m n INT"]
    small_server.run(*renaming, "INSERT INTO app.hot VALUES (1, 0)", *updates)
    with contextlib.closing(mtsanalyze.watch(url(small_server), interval=0.05)) as watcher:
        assert (cause_after(303).index, cause_after(303).certain) == ("PRIMARY", True)
        small_server.run("ALTER TABLE app.hot ADD COLUMN later INT FIRST", *updates * 3)
        assert (cause_after(1204).index, cause_after(1204).certain) == ("PRIMARY", True)
