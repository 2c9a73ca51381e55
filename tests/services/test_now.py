"""Each reason is staged on a real replica. MTS_TEST_VERSIONS names other servers to run them on."""

import contextlib
import os
import re
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from benchmarks import tools
from benchmarks.servers import MARIADB, Server, versions
from mtsanalyze import Input, MtsError
from mtsanalyze.diagnosis import now
from mtsanalyze.logs.live import sampling
from tests.conftest import cli
from tests.services.conftest import Proxy
from tests.services.pasting import channels
from tests.services.test_live import url

VERSIONS = versions("8.4.2")
WORKERS = 4
# Without the workers' own times, only the status shows a wait. The first third of the samples must span its checkpoint.
PAST_A_CHECKPOINT = 2.4
START_BY_NAME = r"START \w+ (?:'' \w+_THREAD|\w+_THREAD FOR CHANNEL '')"
UNLOGGED = "SET sql_log_bin = 0"
AS_TEXT = "SET binlog_format = STATEMENT"
LONG_AGO = "SET timestamp = UNIX_TIMESTAMP() - 100"
PAUSE = "global.min_examined_row_limit"  # a variable that does nothing here, and that needs no lock to change
AT_WORK = (
    "(user = 'system user' OR command LIKE 'Slave%' OR info LIKE '%SLEEP(0.05)') AND state NOT RLIKE "
    "'Waiting for (an event from|work from|master|source|the next)|has read all|Reading event|Queueing'"
)
TABLES = [
    "CREATE TABLE app.items (id INT PRIMARY KEY, n INT)",
    "CREATE TABLE app.fresh (id INT PRIMARY KEY, n INT)",
    "CREATE TABLE app.keyless (id INT, n INT)",
    "CREATE TABLE app.cold (id INT PRIMARY KEY, n INT, padding VARBINARY(7000))",
    "CREATE TABLE app.digits (n INT PRIMARY KEY)",
    f"INSERT INTO app.digits VALUES {', '.join(f'({n})' for n in range(40))}",
    "INSERT INTO app.items SELECT n, 0 FROM app.digits",
    "INSERT INTO app.keyless SELECT a.n + 40 * b.n + 1600 * c.n, 0 FROM app.digits a, app.digits b, app.digits c",
    "INSERT INTO app.cold SELECT a.n + 40 * b.n, 0, REPEAT('x', 7000) FROM app.digits a, app.digits b",
]


def diagnosed(server, user="root", show_values=False):
    seen = sampling.observe(url(server, user), Input(show_values=show_values))
    return now.of_replica(seen, max_lag=0.5, platform="self-managed")


def at_once():
    return True


class Stage:
    def __init__(self, source, replica, delays):
        self.source = source
        self.replica = replica
        self.is_mariadb = replica.version == MARIADB
        self.is_old = self.is_mariadb or replica.version.startswith("5.")
        self.sessions = contextlib.ExitStack()
        self._delays = delays

    def admin(self, *statements):
        return self.replica.run(*map(self.replica.spell, statements))

    def status(self, name):
        return channels(self.replica)[""][name]

    def slow(self, read_ms=0, fsync_ms=0):
        with self._delays.open("r+b") as file:
            file.write(struct.pack("2i", read_ms, fsync_ms))

    def workers(self, count):
        name = "slave_parallel_threads" if self.is_mariadb else "replica_parallel_workers"
        self.admin("STOP REPLICA SQL_THREAD", f"SET GLOBAL {name} = {count}", "START REPLICA SQL_THREAD")

    def session(self, *statements):
        """A client of the replica, which stays connected. Gives its id."""
        connection = self.replica.connect()
        self.sessions.callback(lambda: connection.open and connection.close())
        for statement in UNLOGGED, *statements:
            connection.cursor().execute(statement)
        return connection.thread_id()

    def backlog(self, clients, script):
        """Written while the applier is stopped, so that it has all of it before it."""
        self.admin("STOP REPLICA SQL_THREAD")
        self.source.run_clients(clients, lambda client: [LONG_AGO, *script(client)])
        self.admin("START REPLICA SQL_THREAD")

    def is_at_work(self):
        """The receiver has all that the source wrote, and a thread of the applier has begun on it."""
        status = channels(self.replica)[""]
        last = self.source.run("SHOW BINARY LOGS")[-1]
        threads = self.replica.run(f"SELECT 1 FROM information_schema.processlist WHERE {AT_WORK}")
        received = status["Source_Log_File"], status["Read_Source_Log_Pos"]
        return threads and received == (last["Log_name"], last["File_size"])

    def now(self, reason, user="root", once=None, **options):
        """One diagnosis, made once the server shows that the scene has set in. Every statement of its steps is run."""
        tools.wait_until(once or self.is_at_work, "the scene")
        found = diagnosed(self.replica, user, **options)
        assert found.reason == reason, (found.title, found.evidence)
        for step in found.steps:
            if step.sql:
                assert re.match("SELECT|SHOW|XA RECOVER", step.sql)
                self.replica.run(step.sql)
        return found

    def follow(self, found, pattern):
        """Runs the statement that a step names in its text."""
        (statement,) = re.findall(pattern, " ".join(step.text for step in found.steps))
        self.replica.run(statement)

    def settle(self):
        self.sessions.close()
        self.slow()
        self.replica.run(f"SET @@{PAUSE} = 0")
        self.admin("SET GLOBAL sync_binlog = 0", "START REPLICA")
        self.replica.catch_up(self.source, 30)


@pytest.fixture(scope="module", params=VERSIONS)
def servers(request, tmp_path_factory):
    version = request.param
    folder = tmp_path_factory.mktemp("now")
    (folder / "delays").write_bytes(bytes(8))
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "slow.so", Path(__file__).with_name("slow.c")], check=True)
    environment = {"LD_PRELOAD": str(folder / "slow.so"), "DELAYS": str(folder / "delays")}
    settings = {"server_id": 2, "performance_schema": "ON", "log_slave_updates": "ON", "innodb_buffer_pool_size": "8M"}
    settings |= {"loose_slave_parallel_type": "LOGICAL_CLOCK", "slave_transaction_retries": 10**8}
    with Server(version) as source, Server(version, environment, **settings) as replica:
        stage = Stage(source, replica, folder / "delays")
        replica.follow(source, "SOURCE_USE_GTID=slave_pos" if version == MARIADB else "SOURCE_AUTO_POSITION=1")
        stage.admin("START REPLICA")
        stage.workers(WORKERS)
        source.run(
            "CREATE DATABASE app",
            *TABLES,
            # A statement that calls this is quick on the source, and on the replica takes as long as a test says.
            "CREATE FUNCTION app.paused() RETURNS INT DETERMINISTIC BEGIN DECLARE waited INT DEFAULT 0; "
            f"WHILE waited < @@{PAUSE} DO DO SLEEP(0.05); SET waited = waited + 1; END WHILE; RETURN 1; END",
        )
        replica.catch_up(source)
        yield stage


@pytest.fixture
def stage(servers, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_SECONDS", PAST_A_CHECKPOINT if servers.replica.version == "5.7.20" else 0.8)
    yield servers
    servers.settle()


def pause(stage, seconds):
    stage.replica.run(f"SET @@{PAUSE} = {round(seconds * 20)}")


def record_metadata_locks(stage):
    stage.replica.run("UPDATE performance_schema.setup_instruments SET enabled = 'YES' WHERE name LIKE '%/mdl'")


def last_gtid(stage):
    """Where the replica shows the transaction in hand."""
    return None if stage.is_mariadb else re.sub(r":1-", ":", stage.source.variable("gtid_executed"))


def test_all_is_well_and_nothing_is_changed(stage):
    written = stage.replica.variable("gtid_binlog_pos" if stage.is_mariadb else "gtid_executed")
    stage.session("BEGIN", "SELECT * FROM app.items FOR UPDATE")  # in nobody's way
    found = stage.now(None, once=at_once)
    assert (found.lag_seconds, found.workers, found.steps, found.unseen) == (0, WORKERS, [], [])
    assert stage.replica.variable("gtid_binlog_pos" if stage.is_mariadb else "gtid_executed") == written
    with pytest.raises(MtsError, match="is not a replica"):
        diagnosed(stage.source)


def test_lock_tables_and_what_would_show_its_holder(stage):
    if stage.is_old:
        stage.session("LOCK TABLES app.items READ")
        stage.source.run("UPDATE app.items SET n = n + 1 WHERE id = 1")
        blind = stage.now("lock")
        assert blind.holders == []
        stage.replica.run(UNLOGGED, *(each.sql for each in blind.unseen))
        stage.settle()
    if not stage.is_mariadb:  # which shows the two locks alike
        stage.session("BEGIN", "SELECT * FROM app.items")  # its lock is compatible with a writer's
    holder = stage.session("LOCK TABLES app.items READ")
    stage.source.run("UPDATE app.items SET n = n + 1 WHERE id = 1")
    found = stage.now("lock")
    assert (found.table, found.gtid, found.certain) == ("app.items", last_gtid(stage), True)
    assert [(each.connection, each.user, each.idle) for each in found.holders] == [(holder, "root", True)]
    stage.follow(found, r"KILL \d+")
    stage.replica.catch_up(stage.source, 20)


def test_a_plain_mysqldump_is_named(stage):
    """Nobody reads its output, so it stays in the middle of its work."""
    record_metadata_locks(stage)
    if not stage.is_mariadb:  # which shows the two locks alike
        stage.session("BEGIN", "SELECT * FROM app.items")
    login = ["--no-defaults", "-h127.0.0.1", f"-P{stage.replica.port}", "-uroot"]
    command = [stage.replica.program("mysqldump"), *login, *["--set-gtid-purged=OFF"] * (not stage.is_mariadb), "app"]
    dump = stage.sessions.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
    stage.sessions.callback(dump.kill)
    dump.stdout.read(100_000)
    stage.source.run("UPDATE app.items SET n = n + 1 WHERE id = 1")
    found = stage.now("lock")
    assert [holder.program for holder in found.holders] == ["mysqldump"]
    assert re.search(r"on app.items, held by connection \d+ of mysqldump", found.title)


def test_a_wait_for_a_semi_synchronous_replica_is_not_the_disk(stage):
    if stage.is_old:
        pytest.skip("its plugin and its variables have other names")
    stage.admin(
        "INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'",
        "SET GLOBAL sync_binlog = 1, rpl_semi_sync_source_timeout = 60000, rpl_semi_sync_source_enabled = ON",
    )
    stage.sessions.callback(stage.admin, "SET GLOBAL rpl_semi_sync_source_enabled = OFF")
    stage.source.run("UPDATE app.items SET n = n + 1 WHERE id = 1")
    found = stage.now("replica-stall")
    assert "semi-synchronous" in " ".join([found.title, *found.evidence])


def test_ddl_behind_an_open_transaction(stage):
    record_metadata_locks(stage)
    holder = stage.session("BEGIN", "SELECT * FROM app.fresh")
    stage.source.run("ALTER TABLE app.fresh COMMENT 'altered'")
    found = stage.now("lock")
    assert (found.table, [each.connection for each in found.holders]) == ("app.fresh", [holder])


def test_a_backup_is_never_to_be_killed(stage):
    record_metadata_locks(stage)
    holder = stage.session("FLUSH TABLES WITH READ LOCK")
    stage.source.run("UPDATE app.items SET n = n + 1 WHERE id = 1")
    found = stage.now("lock")
    assert "global read lock" in found.title
    assert [each.connection for each in found.holders] == [holder]
    assert "KILL" not in str(found)


def test_a_row_lock(stage):
    stage.session("BEGIN", "SELECT * FROM app.items WHERE id = 3 FOR UPDATE")
    holder = stage.session("BEGIN", "UPDATE app.items SET n = -77 WHERE id = 2")
    stage.source.run("UPDATE app.items SET n = n + 1 WHERE id = 2")
    found = stage.now("lock")
    assert (found.table, "row lock" in found.title) == ("app.items", True)
    assert [(each.connection, each.rows_changed) for each in found.holders] == [(holder, 1)]
    printed = cli("lag", url(stage.replica), "--format", "json").json["now"]
    assert (printed["reason"], printed["holders"][0]["connection"]) == ("lock", holder)
    stage.follow(found, r"KILL \d+")
    stage.replica.catch_up(stage.source, 20)


def test_a_prepared_xa_transaction_has_no_session_to_end(stage):
    stage.replica.run(
        UNLOGGED, "XA START 'x'", "UPDATE app.items SET n = -1 WHERE id = 2", "XA END 'x'", "XA PREPARE 'x'"
    )
    stage.sessions.callback(stage.replica.run, UNLOGGED, "XA ROLLBACK 'x'")
    stage.source.run("UPDATE app.items SET n = n + 1 WHERE id = 2")
    found = stage.now("lock")
    assert [each.connection for each in found.holders] == [None]
    assert found.steps[0].sql == "XA RECOVER"


def test_each_grant_shows_more(stage, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_SECONDS", PAST_A_CHECKPOINT)
    stage.replica.run(UNLOGGED, "CREATE USER watcher@'127.0.0.1'")
    holder = stage.session("BEGIN", "SELECT * FROM app.items WHERE id = 2 FOR UPDATE")
    stage.source.run(LONG_AGO, "UPDATE app.items SET n = n + 1 WHERE id = 2")
    with pytest.raises(MtsError, match="SLAVE MONITOR" if stage.is_mariadb else "REPLICATION CLIENT") as refused:
        diagnosed(stage.replica, "watcher")
    stage.replica.run(UNLOGGED, re.search(r"Run (GRANT .*)\.$", str(refused.value))[1])
    blind = stage.now("lock", "watcher")
    assert (blind.certain, blind.holders, len(blind.unseen)) == (False, [], 2)
    stage.replica.run(UNLOGGED, *(each.sql for each in blind.unseen))
    found = stage.now("lock", "watcher")
    assert (found.certain, found.unseen, [each.connection for each in found.holders]) == (True, [], [holder])


def test_an_applier_that_failed_keeps_the_rows_values_to_itself(stage):
    stage.replica.run(UNLOGGED, "INSERT INTO app.fresh VALUES (424242, 0)")
    stage.source.run("INSERT INTO app.fresh VALUES (424242, 0)")
    found = stage.now("applier-stopped", once=lambda: stage.status("Replica_SQL_Running") == "No")
    in_full = stage.now("applier-stopped", once=at_once, show_values=True)
    stage.replica.run(UNLOGGED, "DELETE FROM app.fresh WHERE id = 424242")
    assert (found.error_number, found.table, found.gtid) == (1062, "app.fresh", last_gtid(stage))
    assert found.lag_seconds is None
    assert not re.search("424242|HA_ERR", str(found))
    assert "HA_ERR_FOUND_DUPP_KEY" in str(in_full)
    stage.follow(found, START_BY_NAME)
    stage.replica.catch_up(stage.source, 20)


@pytest.mark.parametrize(("thread", "reason"), [("SQL", "applier-stopped"), ("IO", "receiver")])
def test_a_thread_that_someone_stopped(stage, thread, reason):
    stage.admin(f"STOP REPLICA {thread}_THREAD")
    stage.source.run("UPDATE app.items SET n = n + 1 WHERE id = 1")
    found = stage.now(reason, once=at_once)
    assert (found.error_number, found.lag_seconds) == (None, None)
    stage.follow(found, START_BY_NAME)
    stage.replica.catch_up(stage.source, 20)


def change_source(stage, options):
    stage.admin("STOP REPLICA", f"CHANGE REPLICATION SOURCE TO {options}", "START REPLICA")


def test_a_receiver_that_cannot_connect(stage):
    change_source(stage, "SOURCE_USER='nobody'")
    stage.sessions.callback(change_source, stage, "SOURCE_USER='root'")
    found = stage.now("receiver", once=lambda: stage.status("Last_IO_Errno"))
    assert found.error_number == stage.status("Last_IO_Errno")


def receipt(stage, earlier, later):
    """Give the whole seconds between two of the receiver's times."""
    table = "performance_schema.replication_connection_status"
    (row,) = stage.replica.run(f"SELECT TIMESTAMPDIFF(SECOND, {earlier}, {later}) AS seconds FROM {table}")
    return row["seconds"] or 0


def test_a_source_that_has_gone_silent(stage):
    if stage.is_old:
        pytest.skip("only MySQL 8.0 and later show when the last heartbeat came")
    change_source(stage, "SOURCE_HEARTBEAT_PERIOD=0.2")
    stage.sessions.callback(change_source, stage, "SOURCE_HEARTBEAT_PERIOD=30")
    stage.now(None, once=lambda: stage.status("Replica_IO_Running") == "Yes")
    os.kill(stage.source.pid, signal.SIGSTOP)
    stage.sessions.callback(os.kill, stage.source.pid, signal.SIGCONT)
    assert (
        "heard nothing"
        in stage.now("receiver", once=lambda: receipt(stage, "last_heartbeat_timestamp", "NOW()") >= 2).title
    )


class SlowNetwork(Proxy):
    def _relay(self, source, target, _):
        with contextlib.suppress(OSError):
            while data := source.recv(500):
                target.sendall(data)
                time.sleep(0.04)


def test_a_slow_network(stage, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_SECONDS", 3.2)  # under TLS, 9.6's default, a block arrives every 1.3 s
    if stage.is_old:
        pytest.skip("only MySQL 8.0 and later show when a transaction arrived")
    network = stage.sessions.enter_context(SlowNetwork(stage.source.port, after=0))
    change_source(stage, f"SOURCE_PORT={network.port}")
    stage.sessions.callback(change_source, stage, f"SOURCE_PORT={stage.source.port}")
    stage.source.run(*["UPDATE app.items SET n = n + 1 WHERE id = 1"] * 500)
    times = "last_queued_transaction_immediate_commit_timestamp", "last_queued_transaction_end_queue_timestamp"
    found = stage.now("receiver", once=lambda: receipt(stage, *times) >= 1)
    assert ("after their commit" in found.title, found.certain) == (True, False)


def test_a_commit_that_does_not_end(stage):
    stage.admin("SET GLOBAL sync_binlog = 1")
    stage.slow(fsync_ms=3000)
    stage.source.run("UPDATE app.items SET n = n + 1 WHERE id = 1")
    assert stage.now("replica-stall").gtid == last_gtid(stage)


def test_a_row_lock_where_mariadbs_sql_thread_applies_beside_idle_workers(stage):
    if not stage.is_mariadb:
        pytest.skip("only MariaDB has that mode")
    set_mode = ["STOP SLAVE", "SET GLOBAL slave_parallel_mode = none", "START SLAVE"]
    stage.admin(*set_mode)
    stage.sessions.callback(stage.admin, *(each.replace("none", "optimistic") for each in set_mode))
    holder = stage.session("BEGIN", "UPDATE app.items SET n = -77 WHERE id = 2")
    stage.source.run("UPDATE app.items SET n = n + 1 WHERE id = 2")
    found = stage.now("lock")
    assert (found.workers, [each.connection for each in found.holders]) == (1, [holder])


def test_a_delay(stage):
    change_source(stage, "SOURCE_DELAY=3600")
    stage.sessions.callback(change_source, stage, "SOURCE_DELAY=0")
    stage.source.run("UPDATE app.items SET n = n + 1 WHERE id = 1")
    assert "3,600 s" in stage.now("delayed", once=lambda: stage.status("SQL_Remaining_Delay")).title


def test_retries(stage):
    deadlock = "SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213"
    stage.replica.run(
        UNLOGGED,
        "CREATE TRIGGER app.collides BEFORE INSERT ON app.fresh FOR EACH ROW "
        f"IF NEW.id = 1 AND @@{PAUSE} THEN {deadlock}; END IF",
    )
    pause(stage, 1)
    stage.source.run(AS_TEXT, LONG_AGO, "INSERT INTO app.fresh VALUES (1, 0)")
    found = stage.now("retries")
    assert found.error_number == (None if stage.is_old else 1213)


def test_a_long_transaction(stage):
    pause(stage, 60)
    stage.source.run(AS_TEXT, "UPDATE app.items SET n = n + app.paused() WHERE id = 1")
    found = stage.now("big-transaction")
    assert (found.table, found.gtid) == ("app.items", last_gtid(stage))


def test_ddl(stage):
    stage.slow(read_ms=50)
    stage.source.run("ALTER TABLE app.cold ENGINE=InnoDB, ALGORITHM=COPY")
    found = stage.now("ddl")
    assert (found.table, found.gtid) == ("app.cold", last_gtid(stage))


def test_a_scan_and_the_index_that_ends_it(stage):
    stage.source.run(UNLOGGED, "CREATE INDEX only_here ON app.keyless (id)")
    stage.backlog(1, lambda _: (f"UPDATE app.keyless SET n = n + 1 WHERE id = {63_000 + n}" for n in range(1000)))
    found = stage.now("table-scan")
    assert (found.table, found.certain) == ("app.keyless", not stage.is_old)
    stage.admin("STOP REPLICA SQL_THREAD", UNLOGGED, "CREATE INDEX by_id ON app.keyless (id)", "START REPLICA")
    stage.replica.catch_up(stage.source, 20)


def test_fsync(stage):
    stage.slow(fsync_ms=40)
    stage.admin("SET GLOBAL sync_binlog = 1")
    stage.backlog(1, lambda _: (f"INSERT INTO app.fresh VALUES ({1000 + n}, 0)" for n in range(1000)))
    found = stage.now("fsync")
    assert found.certain
    assert "sync_binlog=1" in found.evidence[0]


@pytest.mark.parametrize("workers", [0, WORKERS])
def test_a_delay_before_each_sync(stage, workers):
    if stage.is_mariadb:
        pytest.skip("it has no such setting")
    stage.workers(workers)
    stage.sessions.callback(stage.workers, WORKERS)
    stage.admin("SET GLOBAL sync_binlog = 1", "SET GLOBAL binlog_group_commit_sync_delay = 50000")
    stage.sessions.callback(stage.admin, "SET GLOBAL binlog_group_commit_sync_delay = 0")
    stage.backlog(1, lambda _: ["UPDATE app.items SET n = n + 1 WHERE id = 1"] * 200)
    assert "50 ms" in stage.now("fsync", once=lambda: stage.status("Seconds_Behind_Source")).title


def test_cold_reads(stage):
    stage.slow(read_ms=50)
    stage.backlog(1, lambda _: (f"UPDATE app.cold SET n = n + 1 WHERE id = {n * 67 % 1600}" for n in range(800)))
    assert stage.now("cold-reads").table == "app.cold"


def test_dependencies(stage):
    pause(stage, 0.05)
    stage.backlog(1, lambda _: [AS_TEXT, *["UPDATE app.items SET n = n + app.paused() WHERE id = 1"] * 300])
    assert stage.now("unknown").table == "app.items"


@pytest.mark.parametrize("workers", [1, 2])
def test_too_few_workers(stage, workers):
    setting = "binlog_commit_wait_count = {}" if stage.is_mariadb else "binlog_group_commit_sync_delay = {}000"
    stage.source.run(f"SET GLOBAL {setting.format(8)}")
    stage.sessions.callback(stage.source.run, f"SET GLOBAL {setting.format(0)}")
    stage.workers(0 if workers == 1 else workers)
    pause(stage, 0.05)
    stage.backlog(8, lambda client: [AS_TEXT, *[f"UPDATE app.items SET n = n + app.paused() WHERE id = {client}"] * 50])
    found = stage.now("too-few-workers")
    assert (found.workers, found.certain) == (workers, workers > 1)
    stage.settle()
    stage.workers(WORKERS)


def test_analyze_advises_no_workers_for_a_blocked_replica(stage):
    record_metadata_locks(stage)
    holder = stage.session("LOCK TABLES app.fresh WRITE")
    stage.source.run_clients(
        4, lambda client: (f"INSERT INTO app.fresh VALUES (-{client + 1}{n:03}, 0)" for n in range(100))
    )
    stage.now("lock")
    ran = cli("analyze", url(stage.source), "--replica", url(stage.replica), "--all-steps")
    said = " ".join(ran.out.split())
    title = f"The applier is waiting for a metadata lock on app.fresh, held by connection {holder}."
    assert said.startswith(f"At risk now. {title} The replica has ")
    assert not re.search(r"Run \d+ workers|parallel_(workers|threads)|STOP (REPLICA|SLAVE)", said)


def test_forecast_takes_the_replicas_workers_pace_and_lag(stage):
    cli("forecast", url(stage.source), "--replica", url(stage.replica)).refused("its speed is not known")
    pause(stage, 0.1)
    stage.backlog(1, lambda _: [AS_TEXT, *["UPDATE app.items SET n = n + app.paused() WHERE id = 1"] * 300])
    stage.now("unknown")
    made = cli("forecast", url(stage.source), "--replica", url(stage.replica), "--format", "json").json
    (pace,) = made["calibration"]["measured"]
    assert (made["workers"], pace["workers"], pace["sampled"]) == (WORKERS, WORKERS, True)
    assert 0 < pace["rate"] < 13  # one after another, at 0.1 s each
    assert any("rough" in warning for warning in made["warnings"])


def test_several_channels(stage):
    """The second is one whose source does not answer."""
    address = f"SOURCE_HOST='127.0.0.1', SOURCE_PORT={tools.free_port()}, SOURCE_USER='root'"
    if stage.is_mariadb:
        stage.admin(f"CHANGE MASTER 'other' TO {address}")
        stage.sessions.callback(stage.admin, "STOP SLAVE 'other'", "RESET SLAVE 'other' ALL")
    elif stage.is_old:
        pytest.skip("5.7 needs its repositories in tables for channels")
    else:
        stage.admin(f"CHANGE REPLICATION SOURCE TO {address} FOR CHANNEL 'other'")
        stage.sessions.callback(
            stage.admin, "STOP REPLICA FOR CHANNEL 'other'", "RESET REPLICA ALL FOR CHANNEL 'other'"
        )
    found = stage.now("applier-stopped", once=at_once)
    assert (found.channel, found.evidence[-1].endswith("'': The replica is keeping up.")) == ("other", True)
    stage.follow(found, r"START \w+ (?:'other' SQL_THREAD|SQL_THREAD FOR CHANNEL 'other')")
    assert stage.now("receiver", once=at_once).channel == "other"
    for logs in url(stage.source), stage.source.data / "binlog.index":
        own = cli("analyze", logs, "--replica", url(stage.replica), "--format", "json").json["replica"]
        assert (own["channel"], own["reason"], own["blocked"]) == ("", None, False)
