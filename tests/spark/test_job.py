"""The job behind `analyze`: sums that do not depend on how the work is divided, and logs that are read once."""

import errno
import functools
import os
import pickle
import shutil
from collections import defaultdict
from fractions import Fraction
from pathlib import Path
from random import Random

import msgspec
import pytest

import mtsanalyze
from mtsanalyze import Cluster, Input, Measurement, MtsError, Replica, Source
from mtsanalyze.logs.find.catalogue import catalogue
from mtsanalyze.logs.read import storage
from mtsanalyze.logs.read.log_file import Tracking
from mtsanalyze.model.totals.measure import Model
from mtsanalyze.model.totals.tally import Tally
from mtsanalyze.saved.state import SeriesRecord, load_state, unpacked
from mtsanalyze.scan.rows import Scan, Server
from mtsanalyze.spark.job import keys, plan, runner, schedule, sums, task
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


def leaves(value, path=()):
    if isinstance(value, dict | list | tuple):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, step))
    elif isinstance(value, int | float):
        yield path, value
    else:
        yield (*path, value), 0


def test_spark_adds_up_as_python_does(monkeypatch):
    monkeypatch.setattr(plan, "_UNIT_BYTES", 1)
    mtsanalyze.analyze(SAMPLES / "after", out="out")
    (stream,) = load_state("out").streams
    assert len(stream.units) > 1
    in_python = Tally()
    for unit in stream.units:
        in_python.add(unpacked(Path("out/tallies", unit.tally).read_bytes(), Tally))

    def flat(tally):
        periods = {"timeline": tally.timeline.by_start(), "days": tally.days.by_start()}
        return dict(leaves(msgspec.to_builtins(tally) | periods))

    assert flat(unpacked(stream.total, schedule.Total).tally) == pytest.approx(flat(in_python), rel=1e-9, abs=1e-12)


def test_the_figures_do_not_depend_on_the_partitions(monkeypatch):
    monkeypatch.setattr(plan, "_UNIT_BYTES", 1)
    in_one = summary_of(SAMPLES)
    monkeypatch.setattr(runner, "_LEAST_PER_PARTITION", 1)
    assert summary_of(SAMPLES) == in_one


def test_the_sums_are_the_same_to_the_last_bit_when_a_task_adds_up_its_units(monkeypatch):
    monkeypatch.setattr(plan, "_UNIT_BYTES", 1)
    write_stream(12)  # far apart in time, so that every group of them has periods of another width
    monkeypatch.setattr(Spark, "cores_to_plan_for", 1)
    totals = []
    for chains_per_core in 12, 2, 1:
        monkeypatch.setattr(schedule, "_CHAINS_PER_CORE", chains_per_core)
        for logs in "logs", SAMPLES / "after":
            out = f"out{len(totals)}"
            mtsanalyze.analyze(logs, out=out)
            totals.append(load_state(out).streams[0].total)
    assert totals[:2] == totals[2:4] == totals[4:]


def test_entries_that_share_a_row_are_added_exactly():
    random = Random(17)
    amounts = [[random.uniform(-1, 1) * 10 ** random.randrange(-9, 19) for _ in range(n % 4)] for n in range(200)]
    entries = [sums.Entry("f", str(n % 3), amounts=each) for n, each in enumerate(amounts)]
    expected = defaultdict(lambda: [Fraction()] * 3)
    for entry in entries:
        for place, amount in enumerate(sums.as_batch(0, {0: [entry]})["amounts"][0].as_py()):
            assert float(amount) == pytest.approx(entry.amounts[place], rel=1e-15, abs=1e-15)
            expected[entry.key][place] += Fraction(amount)
    rows = sums.as_batch(0, {5: entries[:2], 6: entries[2:]}).to_pylist()
    assert {row["key"]: list(map(Fraction, row["amounts"])) for row in rows} == expected
    assert [divmod(row["place"], 1 << 32) for row in rows] == [(5, 0), (5, 1), (6, 0)]


def test_partitions_are_even_and_the_largest_comes_first():
    partitions = runner.partitioned([1 << 20] * 2000 + [5 << 30], cores=4)
    assert partitions[0] == [2000]
    assert sorted(place for each in partitions for place in each) == list(range(2001))
    assert max(map(len, partitions[1:])) - min(map(len, partitions[1:])) <= 1


@pytest.mark.parametrize("folder", ["plain", os.fsdecode(b"caf\xe9")])
@pytest.mark.parametrize("logs", ["formats/8.4-relay", "text/8.0-commit-order-grep"])
def test_a_units_logs_reach_its_task_unchanged(corpus, logs, folder):
    with catalogue(shutil.copytree(corpus / logs, folder), Scan.of(Input(), Source()).reading) as found:
        series = found.streams[0].series()
    origins = task.Origins(task.Origin(SeriesRecord(1, 2, "8.4.2", []), each, None) for each in series)
    assert repr(pickle.loads(pickle.dumps(origins))) == repr(origins)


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
    monkeypatch.setattr(Spark, "is_local", policy == "writeset")  # a cluster without --out has no folder for tallies
    in_waves = mtsanalyze.analyze("logs", keep_transactions=False, **options)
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
        return Scan.of(Input(), source).known_source(Server("8.0.33", Tracking(**told))).policy_certain

    assert not is_certain(Source(), policy="writeset", history_size=25000)
    assert is_certain(Source("writeset"), policy="commit-order", history_size=25000)


def test_a_tally_is_kept_across_what_shapes_only_the_advice():
    def key(**replica):
        return keys.model_key(Model(Replica(**replica)), Scan.of(Input(), Source()))

    assert key() == key(platform="rds", version="8.0.33") != key(checkpoint_group=64)
