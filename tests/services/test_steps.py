"""The steps, run on a real source and replica. MTS_TEST_VERSIONS names other servers to run them on."""

import contextlib
import dataclasses
import functools
import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks import tools
from benchmarks.servers import MARIADB, Server, versions
from mtsanalyze import Input, Range, Replica, Source
from mtsanalyze.advice import steps as advice
from mtsanalyze.logs.live import sampling
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.mysql import server_versions
from mtsanalyze.records.summary import Cause, ReplicaLimit
from tests.conftest import cli, summary_of
from tests.services.pasting import channels, client, paste, statements_of

VERSIONS = versions("8.4.2", MARIADB)
COUNT = 400  # transactions in a workload
PROMISE = 0.15
DATABASES = (f"app{number}.example" for number in itertools.count())


class Pair:
    """Each test has a database of its own. One client writes, so that every log has the same dependencies each time."""

    def __init__(self, source, replica):
        self.source = source
        self.replica = replica
        self.version = source.version
        self.database = None
        self.ids = itertools.count(1)

    @functools.cached_property
    def summary(self):
        return summary_of(self.source.logs_since(self.source.rotate()))

    def skip_unless(self, *series):
        if not self.version.startswith(series):
            pytest.skip(f"this step does not apply to {self.version}")

    def run(self, *statements):
        return self.source.run(f"USE `{self.database}`", *statements)

    def record(self, workload):
        """Run a workload, and return its logs and the schema that it began with."""
        schema = Path(f"schema{next(self.ids)}.sql")
        schema.write_text(self.dump())
        first = self.source.rotate()
        self.run(*(statement for number in range(COUNT) for statement in workload(number, next(self.ids))))
        return self.source.logs_since(first), schema

    def analyze(self, workload, **options):
        logs, schema = self.record(workload)
        return summary_of(logs, input=Input(schema=schema), **options).streams[0]

    def dump(self):
        ran = client(self.source, "mysqldump", "--no-data", "--databases", self.database)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def follow(self, steps):
        """Pastes the statements, and adds to the option file what the steps say to."""
        servers = {"source": self.source, "replica": self.replica}
        assert paste(steps, **servers) == []
        for step in steps:
            if "to [mysqld] in the option file" in step.text:
                with open(servers[step.on].option_file, "a") as file:
                    file.writelines(f"{line}\n" for line in re.findall(r"\w+=\w+", step.text))

    def status(self):
        return channels(self.replica)[""]

    def check_replica(self):
        """It applies, and has the source's rows, invisible columns included."""
        self.replica.catch_up(self.source, 40)
        assert (self.status()["Replica_SQL_Running"], self.status()["Last_SQL_Error"]) == ("Yes", "")
        assert contents(self.replica, self.database) == contents(self.source, self.database) != {}

    def set_on_replica(self, **variables):
        changes = [f"SET GLOBAL replica_{name} = {value}" for name, value in variables.items()]
        self.replica.run(*map(self.replica.spell, ["STOP REPLICA SQL_THREAD", *changes, "START REPLICA SQL_THREAD"]))


def contents(server, database):
    columns = server.run(
        "SELECT table_name AS owner, column_name AS name FROM information_schema.columns "
        f"WHERE table_schema = '{database}' ORDER BY table_name, ordinal_position"
    )
    found = {}
    for table, its_columns in itertools.groupby(columns, lambda column: column["owner"]):
        names = ", ".join(f"`{column['name']}`" for column in its_columns)
        rows = server.run(f"SELECT {names} FROM `{database}`.`{table.replace('`', '``')}`")
        found[table] = sorted(map(repr, rows))
    return found


@contextlib.contextmanager
def replicating(version):
    with Server(version) as source, Server(version, server_id=2, log_slave_updates=1) as replica:
        position = "SOURCE_USE_GTID=slave_pos" if version == MARIADB else "SOURCE_AUTO_POSITION=1"
        # A recent MySQL gives up after 10 tries, and a source can take longer than that to restart.
        tries = "" if source.version == MARIADB else ", SOURCE_RETRY_COUNT=600"
        replica.follow(source, f"{position}, SOURCE_CONNECT_RETRY=1{tries}")
        replica.run(replica.spell("START REPLICA"))
        yield Pair(source, replica)


@pytest.fixture(scope="module", params=VERSIONS)
def servers(request):
    with replicating(request.param) as found:
        yield found


@pytest.fixture
def pair(servers, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_SECONDS", 0.1)
    return begin(servers)


def begin(servers):
    settings = ["binlog_format = ROW"]
    if servers.version.startswith("8.0"):
        settings.append("binlog_transaction_dependency_tracking = WRITESET")
    if servers.version.startswith(("8.", "9.")):
        settings.append("binlog_transaction_dependency_history_size = DEFAULT")
    servers.database = next(DATABASES)
    servers.source.run(*(f"SET GLOBAL {each}" for each in settings), f"CREATE DATABASE `{servers.database}`")
    servers.run("CREATE TABLE items (id INT PRIMARY KEY, n INT)")
    return servers


def inserts(number, id):
    return [f"INSERT INTO items VALUES ({id}, 0)"]


def every(period, *statements):
    """Inserts, with these statements now and then."""
    return lambda number, id: inserts(number, id) if number % period else [each.format(id=id) for each in statements]


def top_cause(stream, name):
    assert stream.causes[0].cause == name
    return stream.causes[0]


def check_promise(cause, before, after):
    reached = after.speedup_at(cause.workers_if_fixed)
    assert reached > 1.3 * before.speedup_at(32)
    # A bound must be reached too, since these workloads have no conflict that their fix would lay bare.
    assert cause.speedup_if_fixed == pytest.approx(reached, rel=PROMISE)
    assert cause.speedup_if_fixed_at_present == pytest.approx(after.speedup_at(cause.present_workers), rel=PROMISE)


def check_alter_agrees(cause, logs, schema):
    Path("alter.sql").write_text("".join(f"{statement};\n" for statement in statements_of(cause.steps)))
    altered = summary_of(logs, input=Input(schema=schema), source=Source(alter="alter.sql"))
    assert altered.speedup_at(32) == pytest.approx(cause.speedup_if_fixed, rel=0.01)


def advised(pair, workers=12, causes=(), limits=(), live=False, **replica):
    """A real analysis of the source's log, with the findings that a test wants the steps for."""
    if live:
        url = f"mysql://root@127.0.0.1:{pair.replica.port}"
        summary = summary_of(pair.source.data / "binlog.index", replica=Replica(**replica), live_replica=url)
    else:
        summary = dataclasses.replace(pair.summary, settings=pair.summary.settings.for_replica(Replica(**replica)))
    stream = dataclasses.replace(
        summary.streams[0],
        transactions=50,
        recommended_workers=workers,
        causes=[Cause(name, None, True, 2, 0.5, 1, None) for name in causes],
        replica_limits=[ReplicaLimit(name, 2, 0.5) for name in limits],
    )
    return advice.rebuilt(dataclasses.replace(summary, streams=[stream])).streams[0]


def running_workers(pair):
    if pair.version == MARIADB:
        count = "SELECT COUNT(*) AS n FROM information_schema.processlist WHERE command = 'Slave_worker'"
    else:
        count = "SELECT COUNT(*) AS n FROM performance_schema.replication_applier_status_by_worker WHERE thread_id"
    return pair.replica.run(count)[0]["n"]


def test_a_serial_replica_gets_its_workers(pair):
    if pair.version != MARIADB:
        pair.set_on_replica(preserve_commit_order="OFF")
    pair.set_on_replica(parallel_workers=1)
    pair.replica.catch_up(pair.source)
    if pair.version.startswith("5."):  # it schedules by DATABASE
        pair.follow(advised(pair, live=True, limits=["scheduler"]).replica_limits[0].steps)
    pair.follow(advised(pair, live=True, preserve_commit_order=True).steps)
    pair.run(*inserts(0, 0))
    pair.check_replica()
    assert running_workers(pair) == 12
    if pair.version != MARIADB:
        assert pair.replica.variable("replica_preserve_commit_order") == 1


def test_a_backlog_that_the_source_has_purged_survives(pair):
    pair.set_on_replica(parallel_workers=2)
    pair.replica.catch_up(pair.source)
    steps = advised(pair, live=True).steps
    assert statements_of(steps)[0].startswith("STOP")
    pair.replica.run(pair.replica.spell("STOP REPLICA SQL_THREAD"))
    pair.run(*inserts(0, 0))
    last = pair.source.rotate()

    def purged():
        received = pair.status()["Source_Log_File"] == last
        return received and len(pair.source.run(f"PURGE BINARY LOGS TO '{last}'", "SHOW BINARY LOGS")) == 1

    tools.wait_until(purged, "the purge", 30)
    pair.follow(steps)
    pair.check_replica()


def test_the_database_scheduler_is_set_or_refused(pair):
    pair.replica.catch_up(pair.source)
    stream = advised(pair, limits=["scheduler"], scheduler="database", live=pair.version != MARIADB)
    pair.follow(stream.steps)
    pair.check_replica()
    if not pair.version.startswith(("5.", "8.")):
        assert not statements_of(stream.steps + stream.replica_limits[0].steps)
        return
    assert pair.replica.variable("replica_parallel_type") == "DATABASE"
    pair.follow(advised(pair, limits=["scheduler"], live=True).replica_limits[0].steps)
    pair.run(*inserts(0, 0))
    pair.check_replica()
    assert pair.replica.variable("replica_parallel_type") == "LOGICAL_CLOCK"


def test_a_replica_that_cannot_keep_commit_order_is_left_running(pair):
    pair.skip_unless("5.7")
    pair.set_on_replica(preserve_commit_order="OFF", parallel_workers=0)
    pair.replica.option_file.write_text("[mysqld]\n")
    pair.replica.settings["log_slave_updates"] = 0
    pair.replica.restart()
    pair.follow([step for step in advised(pair).steps if step.sql])
    pair.check_replica()
    assert pair.replica.variable("replica_parallel_workers") == 0
    pair.replica.settings["log_slave_updates"] = 1
    pair.replica.restart()


def test_what_the_terminal_shows_can_be_pasted_into_the_client(pair, monkeypatch):
    pair.skip_unless("8.", "9.")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    name = "a name; as long as it may be, with 'quotes' -- and /* more */ ok".ljust(64, "!")
    pair.run(
        "CREATE TABLE orders (id INT PRIMARY KEY)",
        f"CREATE TABLE `{name}` (id INT PRIMARY KEY, o INT, CONSTRAINT up FOREIGN KEY (o) REFERENCES orders (id))",
    )
    logs, schema = pair.record(every(4, "INSERT INTO orders VALUES ({id})"))
    shown = re.sub(r"\x1b\[[\d;]*m", "", cli("analyze", *logs, "--schema", schema, "--all-steps").out)
    at_margin = [line for line in shown.partition("What to do")[2].splitlines() if line.endswith(";")]
    assert any(line.startswith("-- ALTER TABLE") for line in at_margin)
    assert client(pair.source, "mysql", typed="\n".join(line for line in at_margin if line[0] != " ")).stderr == ""
    assert "FOREIGN KEY" not in pair.dump()
    pair.check_replica()


def test_an_auto_increment_column_becomes_the_key(pair):
    pair.skip_unless("8.", "9.")
    pair.run(
        "CREATE TABLE events (id INT AUTO_INCREMENT, at TIMESTAMP NULL, KEY (id))",
        "SET time_zone = '+00:00'",
        "INSERT INTO events VALUES (NULL, '2025-10-26 00:30:00'), (NULL, '2025-10-26 01:30:00')",
    )
    workload = every(4, "INSERT INTO events VALUES (NULL, NULL)")
    logs, schema = pair.record(workload)
    before = summary_of(logs, input=Input(schema=schema)).streams[0]
    cause = top_cause(before, "no-primary-key")
    rows = contents(pair.source, pair.database)
    pair.follow(cause.steps)
    assert contents(pair.source, pair.database) == rows
    check_alter_agrees(cause, logs, schema)
    check_promise(cause, before, pair.analyze(workload))
    pair.check_replica()


def test_dropping_the_foreign_keys_that_refer_to_a_table(pair):
    pair.skip_unless("8.", "9.")
    pair.run(
        "CREATE TABLE orders (id INT PRIMARY KEY)",
        "CREATE TABLE order_lines (id INT PRIMARY KEY, o INT, FOREIGN KEY (o) REFERENCES orders (id))",
        "CREATE TABLE refunds (id INT PRIMARY KEY, o INT, CONSTRAINT `re fund` FOREIGN KEY (o) REFERENCES orders (id))",
    )
    workload = every(4, "INSERT INTO orders VALUES ({id})")
    logs, schema = pair.record(workload)
    before = summary_of(logs, input=Input(schema=schema)).streams[0]
    cause = top_cause(before, "foreign-key")
    pair.follow(cause.steps)
    check_promise(cause, before, pair.analyze(workload))
    check_alter_agrees(cause, logs, schema)
    pair.follow(cause.undo)
    assert pair.analyze(workload).speedup_at(32) == before.speedup_at(32)
    pair.check_replica()


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("history-overflow", "binlog_transaction_dependency_history_size = 8"),
        ("statement-format", "binlog_format = MIXED"),
    ],
)
def test_a_setting_of_the_source_gives_its_gain(pair, name, setting):
    pair.skip_unless("8.", "9.")
    check_setting(pair, name, setting)


def test_tracking_by_write_sets_gives_its_gain_and_can_be_undone():
    with replicating("8.0.33") as pair:
        begin(pair)
        for name, policy in ("source-concurrency", "COMMIT_ORDER"), ("session", "WRITESET_SESSION"):
            cause = check_setting(pair, name, f"binlog_transaction_dependency_tracking = {policy}")
            pair.follow(cause.undo)
            assert pair.source.variable("binlog_transaction_dependency_tracking") == policy


def check_setting(pair, name, setting):
    pair.source.run(f"SET GLOBAL {setting}")
    first = pair.source.rotate()
    pair.run(*(inserts(0, next(pair.ids))[0] for _ in range(COUNT)))
    # The live server says which policy it has, which a lone client's log cannot.
    url = f"mysql://root@127.0.0.1:{pair.source.port}"
    before = summary_of(url, range=Range(start_position=f"{first}:4")).streams[0]
    cause = top_cause(before, name)
    pair.follow(cause.steps)
    check_promise(cause, before, pair.analyze(inserts))
    pair.check_replica()
    return cause


XA = ("XA START 'x{id}'", "INSERT INTO items VALUES ({id}, 0)", "XA END 'x{id}'")


@pytest.mark.parametrize(
    ("name", "workload", "changed"),
    [
        ("hot-row", every(3, "UPDATE codes SET n = {id} WHERE id = 0"), every(3, "INSERT INTO codes SET id = {id}")),
        ("xa", every(8, *XA, "XA PREPARE 'x{id}'", "XA COMMIT 'x{id}'"), every(8, *XA, "XA COMMIT 'x{id}' ONE PHASE")),
    ],
    ids=["hot-row", "xa"],
)
def test_a_change_to_the_application_gives_its_gain(pair, name, workload, changed):
    pair.skip_unless("8.", "9.")
    pair.run("CREATE TABLE codes (id INT PRIMARY KEY, n INT)", "INSERT INTO codes VALUES (0, 0)")
    before = pair.analyze(workload)
    cause = top_cause(before, name)
    assert statements_of(cause.steps) == [cause.steps[-1].sql]
    check_promise(cause, before, pair.analyze(changed))
    pair.check_replica()


def test_splitting_a_big_transaction_gives_its_gain(pair):
    pair.skip_unless("8.", "9.")
    pair.run("CREATE TABLE archive (id INT PRIMARY KEY AUTO_INCREMENT)")

    def adding(rows):
        return f"INSERT INTO archive VALUES {', '.join(['(NULL)'] * rows)}"

    before = pair.analyze(every(200, adding(3000)))
    check_promise(top_cause(before, "big-transaction"), before, pair.analyze(every(200, *[adding(100)] * 30)))


@pytest.mark.parametrize(("kind", "image"), [("MEDIUMTEXT", "NOBLOB"), ("JSON", "MINIMAL"), ("MEDIUMTEXT", "FULL")])
def test_keeping_a_large_column_out_of_the_log_gives_its_gain(pair, kind, image):
    pair.skip_unless("8.", "9.")
    pair.run(f"CREATE TABLE wide (id INT PRIMARY KEY, n INT, body {kind})")
    pair.run(*(f"INSERT INTO wide VALUES ({id}, 0, JSON_QUOTE(REPEAT('x', 300000)))" for id in range(10)))
    before = pair.analyze(every(COUNT, "UPDATE wide SET n = n + 1"))
    cause = top_cause(before, "big-transaction")
    assert cause.row_bytes == pytest.approx(600_000, rel=0.01)
    if image == "FULL":
        pair.run("ALTER TABLE wide DROP body")
    after = pair.analyze(every(COUNT, f"SET binlog_row_image = {image}", "UPDATE wide SET n = n + 1"))
    check_promise(cause, before, after)
    pair.check_replica()


def test_one_fix_covers_a_family_and_ends_with_its_workers(pair):
    pair.skip_unless("8.", "9.")
    pair.run(*(f"CREATE TABLE wp_{site}_log (id INT AUTO_INCREMENT, KEY (id))" for site in range(10)))

    def workload(number, id):
        return inserts(number, id) if number % 4 else [f"INSERT INTO wp_{number // 40}_log VALUES (NULL)"]

    before = pair.analyze(workload)
    [cause] = before.causes
    pair.set_on_replica(parallel_workers=4)
    pair.follow(cause.steps)
    check_promise(cause, before, pair.analyze(workload))
    assert pair.replica.variable("replica_parallel_workers") == cause.workers_if_fixed
    pair.set_on_replica(parallel_workers=40)
    pair.follow(cause.steps[-1:])
    assert pair.replica.variable("replica_parallel_workers") == 40
    pair.set_on_replica(parallel_workers=4)
    pair.check_replica()


def test_removing_ddl_gains_at_least_what_is_promised(pair):
    """The promise keeps the time that the statements take, so a log without them can do better."""
    pair.skip_unless("8.", "9.")
    pair.run("CREATE TABLE scratch (id INT PRIMARY KEY)")
    before = pair.analyze(every(8, "TRUNCATE scratch"))
    promised = top_cause(before, "ddl").speedup_if_fixed
    assert 1.3 * before.speedup_at(32) < promised <= pair.analyze(inserts).speedup_at(32) * (1 + PROMISE)


def test_settings_survive_a_restart(pair):
    on_replica = {"replica_parallel_workers": 14}
    on_source = {"max_binlog_size": 1 << 30}
    causes = ["rotation"]
    limits = []
    if pair.version != MARIADB:
        limits += ["checkpoint-group", "pending-jobs-size", "commit-order"]
        on_replica["replica_checkpoint_group"] = 8192
        on_replica["replica_pending_jobs_size_max"] = 1 << 30
        on_replica["replica_preserve_commit_order"] = 0
    if pair.version.startswith(("8.", "9.")):
        causes += ["history-overflow", "statement-format"]
        on_source["binlog_transaction_dependency_history_size"] = 1_000_000 if pair.version < "9" else 10_000_000
    if pair.version.startswith("8.0"):
        causes.append("source-concurrency")
        on_source["binlog_transaction_dependency_tracking"] = "WRITESET"
    # What the servers would come back with, had the steps not lasted.
    on_source["binlog_format"] = pair.source.settings.pop("binlog_format")
    format = "MIXED" if "statement-format" in causes else "ROW"
    pair.source.option_file.write_text(f"[mysqld]\nmax_binlog_size=1M\nbinlog_format={format}\n")

    pair.source.run(f"SET GLOBAL binlog_format = {format}")
    pair.set_on_replica(parallel_workers=2)
    pair.replica.catch_up(pair.source)

    stream = advised(pair, workers=14, causes=causes, limits=limits, live=True)
    for finding in stream, *stream.causes, *stream.replica_limits:
        pair.follow(finding.steps)
        pair.check_replica()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(Server.restart, (pair.source, pair.replica)))
    assert {name: pair.source.variable(name) for name in on_source} == on_source
    assert {name: pair.replica.variable(name) for name in on_replica} == on_replica
    pair.run(*inserts(0, 0))
    pair.check_replica()
    assert "persisted options failed" not in (pair.replica.folder / "error.log").read_text()
    if pair.version.startswith(("8.", "9.")):  # what the applier runs with, in bytes of a bitmap
        sizes = pair.replica.run("SELECT DISTINCT checkpoint_group_size AS size FROM mysql.slave_worker_info")
        assert sizes == [{"size": 8192 // 8}]


def test_the_largest_history_size_is_the_servers(pair):
    pair.skip_unless("8.", "9.")
    pair.source.run("SET GLOBAL binlog_transaction_dependency_history_size = 4000000000")
    largest = server_versions.largest_history_size(server_versions.version_numbers(pair.version))
    assert pair.source.variable("binlog_transaction_dependency_history_size") == largest


def test_an_index_on_the_columns_that_are_named_ends_the_scans(pair):
    rows = 500
    pair.run(
        "CREATE TABLE visits (body TEXT, page VARCHAR(2000), id INT, n INT)",
        "INSERT INTO visits VALUES " + ", ".join(f"('', '/', {id}, 0)" for id in range(rows)),
    )

    def rows_scanned():
        def so_far():
            # A worker's counters reach the server's when it ends.
            pair.replica.catch_up(pair.source)
            pair.set_on_replica()
            return int(pair.replica.run("SHOW GLOBAL STATUS LIKE 'Handler_read_rnd_next'")[0]["Value"])

        before = so_far()
        pair.run(*(f"UPDATE visits SET n = n + 1 WHERE id = {rows - back}" for back in range(1, 101)))
        return so_far() - before

    scanned = rows_scanned()
    Path("schema.sql").write_text(pair.dump())
    schema = Reading.of(Input(schema="schema.sql")).first_schema()
    cause = Cause("table-scan", f"{pair.database}.visits", True, 2, 0.5, 1, None)
    steps = advice.with_advice(cause, pair.replica.variable("version"), schema=schema).steps
    assert not statements_of(steps)
    columns = re.match("Index (.*?) of ", steps[0].text)[1].replace(" and ", ", ")
    pair.replica.run("SET sql_log_bin = 0", f"ALTER TABLE `{pair.database}`.visits ADD INDEX ({columns}), LOCK=NONE")
    assert rows_scanned() < scanned / 10
    pair.check_replica()
