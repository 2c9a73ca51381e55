"""The job behind `analyze`: sums that do not depend on how the work is divided, and logs that are read once."""

import errno
import functools
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

import mtsanalyze
from mtsanalyze import Cluster, Input, Measurement, MtsError, Replica, Source
from mtsanalyze.api import run
from mtsanalyze.logs.read import storage
from mtsanalyze.logs.read.log_file import TrackerSettings
from mtsanalyze.model.totals.measure import Model
from mtsanalyze.saved import plan, schedule
from mtsanalyze.scan.rows import Scan, Server
from mtsanalyze.spark.job import runner
from mtsanalyze.spark.session import Spark
from mtsanalyze.support.errors import ArchivedObjectError
from tests import in_process
from tests.binlogs import START, Log, independent, log_of
from tests.conftest import SAMPLES, cli, rows_of, summary_of

FOLLOWING_DDL = {"input": Input(schema="schema.sql"), "source": Source("writeset")}


def write_stream(count, ddl=None):
    """Logs that write to shop.t. `ddl` has, by number, the statement that a log ends with."""
    Path("schema.sql").write_text("USE shop; CREATE TABLE t (id INT NOT NULL); CREATE TABLE idle (id INT);")
    for number in range(1, count + 1):
        log = log_of(independent(20), created=START + 100 * number)
        if ddl and number in ddl:
            log.gtid(20, 21).query(ddl[number])
        log.write(Path(f"logs/binlog.{number:06}"))


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_every_way_of_running_gives_the_same_bytes(monkeypatch, corpus):
    monkeypatch.setattr(plan, "_UNIT_BYTES", 1)
    write_stream(12)
    logs = [SAMPLES, corpus / "formats/mariadb-10.11", "logs"]
    mtsanalyze.analyze(logs, out="one task")
    monkeypatch.setattr(runner, "_LEAST_PER_PARTITION", 1)
    monkeypatch.setattr(schedule, "_CHAINS_PER_CORE", 100)
    mtsanalyze.analyze(logs, out="many tasks")
    assert files_in("many tasks") == files_in("one task")
    with in_process.without_spark():
        mtsanalyze.analyze(logs, out="no Spark")
    # The state has the sums to their last digit, where Java and Python round a half differently.
    but_for_the_state = {Path("state.json"): b""}
    assert files_in("no Spark") | but_for_the_state == files_in("one task") | but_for_the_state


def test_each_task_runs_once_and_gets_only_its_own_plan(tmp_path):
    tasks = [runner.Task(functools.partial(runner._given, [[{"number": n}]]), 1 << 30) for n in range(3)]
    with runner.Runner(Spark(Cluster())).rows(tasks, pa.schema({"number": pa.int32()})) as rows:
        found = rows.selectExpr("number", "spark_partition_id() AS partition").collect()
        assert sorted(row.number for row in found) == sorted(row.partition for row in found) == [0, 1, 2]
        assert "InMemoryTableScan" in rows.groupBy("number").count()._jdf.queryExecution().executedPlan().toString()


def test_partitions_are_even_and_the_largest_comes_first():
    partitions = runner.partitioned([1 << 20] * 2000 + [5 << 30], cores=4)
    assert partitions[0] == [2000]
    assert sorted(place for each in partitions for place in each) == list(range(2001))
    assert max(map(len, partitions[1:])) - min(map(len, partitions[1:])) <= 1


def test_a_path_that_is_not_utf_8_reaches_its_task(corpus):
    logs = shutil.copytree(corpus / "formats/8.4-relay", os.fsdecode(b"caf\xe9"))
    assert summary_of(logs).transactions == len(rows_of(logs))


def test_the_library_keeps_to_its_cores_for_as_long_as_it_runs():
    allowed = os.sched_getaffinity(0)
    seen = []
    with in_process.without_spark():
        summary_of(
            SAMPLES / "after",
            cluster=Cluster(cores=1),
            progress=lambda *_: seen.append(os.sched_getaffinity(0)),
            replica=Replica(measured=[Measurement(1, 9)]),
        )
    assert set(map(len, seen)) == {1}
    assert os.sched_getaffinity(0) == allowed


def test_a_refusal_comes_back_word_for_word():
    log = log_of(independent(3)).write(Path("it's {a} <b> \\n é/binlog.000001"))
    log.write_bytes(log.read_bytes().replace(b"BEGIN", b"BEGAN", 1))
    with pytest.raises(MtsError) as without_spark:
        rows_of(log)
    with pytest.raises(MtsError) as in_a_task:
        summary_of(log)
    assert str(in_a_task.value) == str(without_spark.value)


def test_the_counts_of_many_tables_are_exact(monkeypatch):
    """shop.steady is among the least busy tables of each log, and the busiest of all."""
    monkeypatch.setattr(plan, "_UNIT_BYTES", 1)
    for number in 1, 2:
        log = Log(created=START + number)
        for place in range(41):
            log.transaction(0, place + 1, tables=[f"shop.a{number}_{place}_{each}" for each in range(100)])
        log.transaction(1, 42, tables=["shop.steady"])
        log.write(Path(f"logs/binlog.00000{number}"))
    assert {table.table: table.transactions for table in summary_of("logs").tables}["shop.steady"] == 2


def test_each_log_is_read_once_after_a_ddl():
    write_stream(6, {1: "ALTER TABLE t ADD PRIMARY KEY (id)"})
    analysis = mtsanalyze.analyze("logs", **FOLLOWING_DDL)
    assert analysis.logs_read == 6
    in_order = rows_of("logs", **FOLLOWING_DDL)
    assert list(analysis.to_pandas()["last_committed"]) == [row["last_committed"] for row in in_order]


@pytest.mark.parametrize(
    ("ddl", "policy", "read_again"),
    [
        ("ALTER TABLE t ADD PRIMARY KEY (id)", "writeset", 2),
        ("ALTER TABLE idle ADD PRIMARY KEY (id)", "writeset", 0),
        ("ALTER TABLE t ADD PRIMARY KEY (id)", "writeset-session", 2),
    ],
)
def test_only_logs_of_the_same_wave_that_used_the_table_are_read_again(monkeypatch, ddl, policy, read_again):
    write_stream(4, {1: ddl})
    options = {"input": Input(schema="schema.sql"), "source": Source(policy)}
    in_one_chain = summary_of("logs", **options)
    monkeypatch.setattr(schedule, "_CHAIN_WEIGHT", 1)
    monkeypatch.setattr(Spark, "cores_to_plan_for", 3)
    in_waves = mtsanalyze.analyze("logs", keep_transactions=policy == "writeset", **options)  # with a folder, or none
    assert in_waves.logs_read == 4 + read_again
    assert in_waves.summary == in_one_chain


def test_a_replaced_log_takes_with_it_only_those_that_depend_on_it():
    write_stream(3)
    mtsanalyze.analyze("logs", out="out", **FOLLOWING_DDL)
    for table, logs_read in ("idle", 1), ("t", 3):
        log = log_of(independent(20), created=START + 100).gtid(20, 21)
        log.query(f"ALTER TABLE {table} ADD PRIMARY KEY (id)").write(Path("logs/binlog.000001"))
        analysis = mtsanalyze.analyze("logs", out="out", **FOLLOWING_DDL)
        assert analysis.logs_read == logs_read
    assert analysis.summary == summary_of("logs", **FOLLOWING_DDL)


def test_an_archived_log_can_be_left_out_and_is_read_once_it_is_restored(monkeypatch):
    write_stream(2)
    open_file = storage.open_file

    def unless_archived(entry, *arguments):
        if entry.path.endswith("000001"):
            raise ArchivedObjectError(errno.EACCES, "it is in an archive tier")
        return open_file(entry, *arguments)

    skipping = functools.partial(mtsanalyze.analyze, "logs", out="out", input=Input(skip_damaged=True))
    mtsanalyze.analyze("logs", out="out")  # so that it is known, and met only when a task opens it
    with monkeypatch.context() as archived:
        archived.setattr(storage, "open_file", unless_archived)
        archived.setattr(Spark, "is_local", False)
        archived.setattr(runner.Task, "needs_driver_disk", property(lambda _: True, lambda *_: None))
        cli("analyze", "logs").refused("binlog.000001", "--skip-damaged")
        for summary in summary_of("logs", input=Input(skip_damaged=True)), skipping().summary:
            assert summary.transactions == 20
            assert "binlog.000001" in summary.warnings[0]
    restored = skipping().summary
    assert (restored.transactions, restored.warnings) == (40, [])


def test_a_live_servers_settings_are_not_certain_for_its_logs():
    def is_certain(source, **told):
        return Scan.of(Input(), source).known_source(Server("8.0.33", TrackerSettings(**told))).policy_certain

    assert not is_certain(Source(), policy="writeset", history_size=25000)
    assert is_certain(Source("writeset"), policy="commit-order", history_size=25000)


def test_a_tally_is_kept_across_what_shapes_only_the_advice():
    def key(**replica):
        return run._key_of(Model(Replica(**replica)), Scan.of(Input(), Source()))

    assert key() == key(platform="rds", version="8.0.33") != key(checkpoint_group=64)
