"""`mtsanalyze.spark` equals the commands. tests/services/test_cluster.py repeats some in other kinds of session."""

import math
import random
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest

import mtsanalyze
import mtsanalyze.spark as mts
from mtsanalyze import Cluster, Filters, Input, Login, Measurement, MtsError, Range, Replica, Source
from mtsanalyze.cli.command import OPTIONS
from mtsanalyze.records.columns import COLUMNS
from mtsanalyze.saved import plan
from mtsanalyze.spark import curve, frames, source
from mtsanalyze.spark.session import Spark
from tests import manual, reference
from tests.binlogs import INCIDENT, SOURCE, Log, independent, log_of
from tests.conftest import ROOT, SAMPLES, rows_of, summary_of

WORKERS = [1, 3, 16]
CLOCKS = ["stream", "epoch", "last_committed", "sequence_number"]
DERIVED = ["waits_for", "max_parallelism", "barrier", "serialization_point"]


@pytest.fixture(scope="module")
def spark():
    session = Spark(Cluster()).session()
    mts.register(session)
    return session


@pytest.fixture(scope="module")
def fleet(corpus, tmp_path_factory):
    """Rotations, relay logs, MariaDB, text without offsets, no clock, and every kind of barrier."""
    folder = tmp_path_factory.mktemp("fleet")
    for name in "formats/8.4-relay", "formats/mariadb-10.11", "formats/5.7-multi-schema", "text/8.0-commit-order-grep":
        shutil.copytree(corpus / name, folder / Path(name).name, ignore=shutil.ignore_patterns("expected*"))
    odd = log_of([(0, 1), (1, 2), (1, 3), (0, 0), (1, 4), (1, 5), (0, 6), (1, 7), (9, 8), (1, 9), (1, 12), (1, 13)])
    odd.transaction(1, 14).gtid(1, 15).event(INCIDENT, b"\1\0\0").transaction(1, 16).transaction(1, 17)
    odd.transaction(0, 1).transaction(1, 2).transaction(1, 3).write(folder / "odd/odd.000001")
    old = Log(version="5.5.62")
    for _ in range(5):
        old.query("BEGIN").rows([1]).xid()
    old.write(folder / "old/old.000001")
    return folder


@pytest.fixture(scope="module")
def loaded(spark, fleet):
    return spark.read.format("binlog").load([str(path) for path in sorted(fleet.iterdir())]).localCheckpoint()


def shuffled(frame):
    return frame.repartition(3).selectExpr("*", "rand(7) AS luck").sortWithinPartitions("luck").drop("luck")


def as_set(table, names):
    return sorted(map(repr, table.select(names).to_pylist()))


def points(figures):
    return [(point.workers, point.speedup, point.utilization) for point in figures.curve]


def by_stream(summary):
    return sorted((stream.name, *point) for stream in summary.streams for point in points(stream))


def test_the_source_has_the_rows_of_the_command(loaded, fleet):
    expected = mtsanalyze.transactions(sorted(fleet.iterdir())).to_arrow()
    found = loaded.toArrow()
    names = [name for name in COLUMNS if name != "commit_time"]
    assert as_set(found, names) == as_set(expected, names)
    assert found["commit_time"].cast(pa.int64()).to_pylist() == expected["commit_time"].cast(pa.int64()).to_pylist()
    assert {"incident", "gap", "invalid", "no-clock", "sequence-number-zero"} <= set(
        found["barrier_reason"].to_pylist()
    )


def test_the_formula_from_the_clocks_alone(loaded):
    names = [*CLOCKS, "waits_for", "max_parallelism"]
    found = mts.with_max_parallelism(shuffled(loaded.select(CLOCKS)))
    assert found.columns == names
    assert as_set(found.toArrow(), names) == as_set(loaded.toArrow(), names)


def test_the_formula_is_the_definition(spark):
    luck = random.Random(4)
    clocks = [(luck.randrange(max(0, number - 12), number), number) for number in range(1, 200)]
    frame = spark.createDataFrame(
        pa.Table.from_pylist([dict(zip(CLOCKS, ("s", 1, *pair), strict=True)) for pair in clocks])
    )
    found = mts.with_max_parallelism(frame).orderBy("sequence_number").collect()
    assert [row.waits_for for row in found] == [reference.waits_for(clocks, at) for at in range(len(clocks))]


def test_serialization_points(loaded):
    names = [*CLOCKS, "file", "start_pos"]
    expected = as_set(loaded.where("serialization_point").toArrow(), names)
    assert mts.serialization_points(loaded).columns == loaded.columns
    assert as_set(mts.serialization_points(shuffled(loaded.drop("serialization_point"))).toArrow(), names) == expected


def test_filtered_rows_keep_their_figures(loaded):
    some = loaded.where("hash(gtid, start_pos, sequence_number) % 3 = 0")
    names = [*CLOCKS, "start_pos", *DERIVED]
    assert as_set(mts.with_max_parallelism(some).toArrow(), names) == as_set(some.toArrow(), names)
    expected = some.where("serialization_point").toArrow()
    assert as_set(mts.serialization_points(some).toArrow(), names) == as_set(expected, names)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preserve_commit_order": False, "checkpoint_group": 32, "cores": 2, "filters": Filters(ignore_db="shop")},
        {"scheduler": "database"},
    ],
)
def test_the_curve_is_that_of_analyze(loaded, fleet, options):
    replica = Replica(workers=WORKERS, **options)
    summary = summary_of(sorted(fleet.iterdir()), replica=replica)
    found = mts.worker_curve(shuffled(loaded), by=["stream"], replica=replica)
    assert found.columns == ["stream", "workers", "speedup", "utilization"]
    assert list(map(tuple, found.collect())) == by_stream(summary)
    if not options:
        assert list(map(tuple, mts.worker_curve(loaded, WORKERS).collect())) == points(summary)


def test_the_curve_of_a_saved_analysis(spark, saved):
    found = mts.worker_curve(spark.read.parquet(str(saved / "after/transactions")))
    assert list(map(tuple, found.collect())) == points(mtsanalyze.load(saved / "after").summary)


def test_the_percentiles_and_counts_of_transactions_are_those_of_analyze(spark, saved):
    transactions = spark.read.parquet(str(saved / "after/transactions"))
    summary = mtsanalyze.load(saved / "after").summary
    values = sorted(transactions.toArrow()["max_parallelism"].to_pylist())
    naive = [values[math.ceil(len(values) * percent / 100) - 1] for percent in (50, 90, 99, 100)]
    *found, histogram = mts.parallelism_percentiles(transactions).first()
    assert found == naive == list(vars(summary.max_parallelism).values())[1:]
    assert histogram == Counter(values)
    counts = mts.transaction_counts(transactions.withColumnRenamed("stream", "{a} b"), by="{a} b").first()
    assert tuple(counts) == ("binlog", summary.transactions, summary.serialization_points, summary.barriers)


def test_the_curve_of_times(spark):
    times = spark.createDataFrame(pa.table({"workers": [1, 1, 4, 4], "seconds": [6.0, 4.0, 2.0, 1.0]}))
    assert sorted(map(tuple, mts.speedup_curve(times).collect())) == [(1, 10, 1, 1), (4, 3, 3.33333, 0.8333)]


def test_waits_hold_through_rows_that_are_left_out(spark):
    """Every other transaction is tenant b's, and waits for a's before it. Tenant a's own wait for nothing."""
    clocks = [(0, 1), *((number - 1 if number % 2 == 0 else 1, number) for number in range(2, 101))]
    rows = [dict(zip(CLOCKS, ("s", 1, *pair), strict=True), tenant="ba"[pair[1] % 2]) for pair in clocks]
    frame = mts.with_max_parallelism(spark.createDataFrame(pa.Table.from_pylist(rows)))
    assert mts.worker_curve(frame.where("tenant = 'a'"), [8]).first().speedup == 1
    assert [tuple(row)[:3] for row in mts.worker_curve(frame, [8], by="tenant").collect()] == [("a", 8, 1), ("b", 8, 1)]
    assert mts.worker_curve(frame.where("tenant = 'c'"), [8]).collect() == []


def test_a_task_holds_one_piece_at_a_time(monkeypatch, loaded):
    table = curve._in_groups(loaded.where("stream LIKE '%relay%'"), {}, Replica()).toArrow()
    taken = []
    held = []

    def batches():
        for batch in table.to_batches(10):
            taken.append(len(batch))
            yield batch

    def simulation_of(piece, *settings):
        held.append(sum(taken))
        taken.append(-len(piece))
        return real(piece, *settings)

    real = curve.appliers.simulation_of
    monkeypatch.setattr("mtsanalyze.model.piece.MOST_ROWS", 20)
    monkeypatch.setattr(curve.appliers, "simulation_of", simulation_of)
    list(curve._simulate([], Replica(), curve.Costs(), batches()))
    assert max(held) <= 40 < len(table)


def test_the_manual_s_notebook(spark):
    """The tenant's transactions are huge, and no other waits for them."""
    log = Log()
    for last_committed, number in independent(400):
        tenant = "tenant_7" if number % 100 == 50 else f"tenant_{number % 5}"
        log.gtid(last_committed, number).query("BEGIN", database=tenant)
        log.rows(range(2000 if tenant == "tenant_7" else 1), f"{tenant}.t").xid()
    log.write(Path("archive/binlog.000001"))
    notebook = {"spark": spark}
    exec(manual.blocks(ROOT / "docs/spark.md", "python")[0], notebook)
    moved = Range(exclude_gtids=f"{SOURCE}:50:150:250:350")
    expected = summary_of("archive", range=moved, replica=Replica(workers=[4, 16]))
    assert list(map(tuple, notebook["then"].collect())) == points(expected)
    assert notebook["now"].collect()[-1].speedup < 2 < 10 < expected.curve[-1].speedup


def read(path, **options):
    """What Spark does with the source, without Spark."""
    tasks = source._plan({"path": str(path), **options}, str(Path.cwd()))
    schema = {name: frames.sql_type(name) for name in COLUMNS}
    return pa.Table.from_batches([batch for task in tasks for batch in source._read(task, schema)])


def test_options_mean_what_they_do_in_the_commands(corpus, monkeypatch):
    monkeypatch.setattr(plan, "_UNIT_BYTES", 1)
    manual.copy_samples()
    with tarfile.open("logs.tar", "w") as archive:
        archive.add("sample_logs/after")
    keyring = corpus / "formats/8.4-encrypted/keyring"
    schema = "sample_logs/schema.sql"
    for path, options, settings in (
        ("sample_logs/*/binlog.*", {}, {}),
        ("logs.tar", {}, {}),
        ("sample_logs/after", {"max_read_rate": "1G"}, {}),
        (keyring.parent, {"keyring": str(keyring)}, {"input": Input(keyring=keyring)}),
        (
            "sample_logs/after",
            {"start-position": "binlog.000003:9000"},
            {"range": Range(start_position="binlog.000003:9000")},
        ),
        (
            "sample_logs/after",
            {"schema_file": schema, "as_if": "WRITESET_SESSION", "historysize": "50"},
            {"input": Input(schema=schema), "source": Source("writeset-session", 50)},
        ),
    ):
        assert read(path, **options).to_pylist() == mtsanalyze.transactions(path, **settings).to_arrow().to_pylist()


def test_ddl_in_one_log_holds_in_the_next(monkeypatch):
    monkeypatch.setattr(plan, "_UNIT_BYTES", 1)
    Path("schema.sql").write_text("USE shop; CREATE TABLE t (id INT PRIMARY KEY);")
    Log().gtid(0, 1).query("CREATE TABLE c (id INT, FOREIGN KEY (id) REFERENCES t (id))").write(
        Path("logs/binlog.000001")
    )
    log_of([(number - 1, number) for number in range(1, 9)]).write(Path("logs/binlog.000002"))
    options = {"schema_file": "schema.sql", "as_if": "writeset"}
    assert read("logs/binlog.000002", **options)["max_parallelism"][-1].as_py() > 0
    assert read("logs", **options)["max_parallelism"][-1].as_py() == 0


def test_the_source_takes_every_option_that_says_what_a_command_reads():
    of_the_command = {option.key for option in OPTIONS["transactions"]} - {"format", "verbose", "password"}
    assert of_the_command <= source.OPTIONS.keys()
    given = {"login_path": "db1", "enable-cleartext-plugin": "true", "no_verify_checksums": "true", "server_id": "1,2"}
    request = source._parsed(given)
    assert request.input == Input(verify_checksums=False, login=Login(login_path="db1", enable_cleartext_plugin=True))
    assert request.range == Range(server_ids=[1, 2])


@pytest.mark.parametrize(
    ("path", "options", "words"),
    [
        ("absent", {}, "cannot read absent"),
        ("-", {}, "is a pipe"),
        (SAMPLES, {"shema": "x"}, "no option shema"),
        (SAMPLES, {"skip_damaged": "perhaps"}, "true or false"),
        (SAMPLES, {"start_datetime": "noon"}, "start_datetime cannot be 'noon'"),
        (SAMPLES, {"stream": "other"}, "no stream other"),
    ],
)
def test_bad_paths_and_options(path, options, words):
    with pytest.raises(MtsError, match=words):
        read(path, **options)


def test_the_warnings_reach_the_caller_and_no_log_goes_missing_in_silence(spark, tmp_path):
    first = log_of(independent(5)).write(tmp_path / "binlog.000001")
    log_of(independent(5)).gtid(1, 6).write(tmp_path / "binlog.000003")
    warnings = [row.warning for row in spark.read.format("binlog_warnings").load(str(tmp_path)).collect()]
    assert warnings == summary_of(tmp_path).warnings
    assert len(warnings) == 2
    transactions = spark.read.format("binlog").load(str(tmp_path))
    first.unlink()
    with pytest.raises(Exception, match=r"MtsError: \S+binlog.000001 has been purged"):
        transactions.count()


def test_a_schema_of_the_users_own_gives_the_types(spark):
    def loaded_as(schema):
        return spark.read.format("binlog").schema(schema).load(str(SAMPLES / "after/binlog.000003"))

    row = rows_of(SAMPLES / "after/binlog.000003")[0]
    found = loaded_as("bytes INT, start_pos STRING, kind STRING").first()
    assert tuple(found) == (row["bytes"], str(row["start_pos"]), row["kind"])
    with pytest.raises(Exception, match="MtsError: the column end_pos does not fit"):
        loaded_as("end_pos SMALLINT").collect()


def test_bad_input_through_spark(spark, loaded, tmp_path):
    with pytest.raises(Exception, match=r"MtsError: cannot read /absent: No such file"):
        spark.read.format("binlog").load("/absent")
    damaged = log_of(independent(5))
    damaged.data[-40] ^= 1
    path = damaged.write(tmp_path / "binlog.000001")
    with pytest.raises(Exception, match=r"MtsError: \S+ is damaged at offset"):
        spark.read.format("binlog").load(str(path)).collect()
    with pytest.raises(MtsError, match="no column epoch"):
        mts.with_max_parallelism(loaded.drop("epoch"))
    with pytest.raises(MtsError, match="no column tenant"):
        mts.worker_curve(loaded, by="tenant")
    with pytest.raises(MtsError, match="--workers cannot be 0"):
        mts.worker_curve(loaded, [0])
    with pytest.raises(MtsError, match="does not calibrate"):
        mts.worker_curve(loaded, replica=Replica(measured=[Measurement(1, 9)]))
