"""Every command on the logs of a group and of a Galera cluster."""

import functools
import statistics
from pathlib import Path

import pytest

import mtsanalyze
from benchmarks.clusters import __main__ as rig
from benchmarks.clusters import shop
from mtsanalyze import Cluster, Input, Measurement, Replica, Source
from mtsanalyze import spark as mts
from mtsanalyze.spark.session import Spark
from tests.binlogs import Log, independent, log_of
from tests.conftest import SAMPLES, cli, summary_of

GROUP = "group-replication"
GALERA = "galera"
LOGS = {GROUP: "clusters/group-8.4.2/binlog.000001", GALERA: "clusters/galera/binlog.000003"}


def statements(stream):
    findings = (stream, *stream.causes, *stream.replica_limits)
    return [step.sql for finding in findings for step in finding.steps if step.sql]


@pytest.mark.parametrize("log", ["group-independent/binlog.000002", "group-8.0.33/binlog.000001"])
def test_a_members_log_gets_the_note_and_no_forbidden_advice(corpus, log):
    summary = summary_of(corpus / "clusters" / log)
    (stream,) = summary.streams
    assert (stream.applier, stream.member_of) == ("logical-clock", GROUP)
    assert any("asynchronous replica" in note and "--as-if group-replication" in note for note in summary.notes)
    assert "are for an asynchronous replica" in stream.steps[0].text
    assert "commit-order" not in [limit.limit for limit in stream.replica_limits]


def test_other_logs_show_no_group(corpus):
    for folder in SAMPLES / "after", *sorted((corpus / "lag").iterdir())[:1]:
        assert {stream.member_of for stream in summary_of(folder).streams} == {None}


def test_a_primarys_log_and_its_secondarys_relay_log_agree(corpus, tmp_path):
    (tmp_path / "empty.sql").write_text(";\n".join(shop.SCHEMA[:2]))
    folder = corpus / "clusters/group-8.0.33"
    recomputed = summary_of(folder / "binlog.000001", source=Source(GROUP))
    as_it_is = summary_of(folder / "relay", input=Input(schema=tmp_path / "empty.sql"))
    assert (recomputed.applier, as_it_is.applier, as_it_is.notes) == (GROUP, GROUP, [])
    assert recomputed.speedup_by_workers == pytest.approx(as_it_is.speedup_by_workers, rel=0.03)
    for summary in recomputed, as_it_is:
        assert (summary.causes[0].cause, summary.causes[0].table) == ("foreign-key", "shop.customers")
        assert {"rotation", "unknown", "garbage-collection"}.isdisjoint(cause.cause for cause in summary.causes)
        assert {point.speedup_other_order for point in summary.curve} == {None}
        assert "wait until it is ONLINE" in " ".join(step.text for step in summary.streams[0].steps)
        assert not [sql for sql in statements(summary.streams[0]) if sql.startswith(("STOP", "START"))]


def test_independent_writes_keep_a_secondary_busy(corpus):
    folder = corpus / "clusters/group-independent"
    options = {"input": Input(schema=folder / "schema.sql"), "source": Source(GROUP)}
    assert summary_of(folder / "binlog.000002", **options).recommended_workers >= 24


@functools.cache
def galeras_errors():
    return {point.workload: point.error for point in rig.points()}


def test_galeras_median_error_against_a_real_node():
    assert len(galeras_errors()) == 35
    assert statistics.median(galeras_errors().values()) <= 0.10
    assert {name for name, error in galeras_errors().items() if error > 0.30} <= {"independent, 32"}


@pytest.mark.xfail(strict=True, reason="independent writes with 32 threads are 62% off; see docs/measurements.md")
def test_galeras_worst_error_against_a_real_node():
    assert max(galeras_errors().values()) <= 0.30


@pytest.mark.parametrize(
    ("version", "is_cluster"),
    [("8.0.35-27.1", True), ("5.7.44-48-57-log", True), ("8.0.35-27", False), ("5.6.51-91.0", False), ("8.4.2", False)],
)
def test_xtradb_cluster_is_told_by_its_version(version, is_cluster):
    log_of(independent(20), version=version).write(Path("binlog.000001"))
    assert any("--as-if galera" in note for note in summary_of("binlog.000001").notes) == is_cluster


def test_xtradb_cluster_applies_together_only_what_committed_together():
    """Independent rows commit four at a time. MySQL's log of the same is modelled with cert.optimistic_pa = yes."""
    summaries = {}
    for version in "8.0.35-27.1", "8.0.35":
        log = Log(version)
        for number in range(1, 801):
            log.transaction((number - 1) // 4 * 4, number, connection=number % 4)
        summaries[version] = summary_of(log.write(Path(version, "binlog.000001")), source=Source(GALERA))
    cautious, optimistic = summaries.values()
    turns = (800 / cautious.speedup_at(32), 800 / optimistic.speedup_at(32))
    assert turns == pytest.approx((1 + 800 / 4, 1 + 800 / 32), rel=1e-4)  # the first transaction runs alone
    (cause,) = cautious.causes
    assert (cause.cause, cause.speedup_if_fixed) == ("writer-concurrency", optimistic.speedup_at(32))
    assert "cert.optimistic_pa = no" in cautious.notes[0]


@pytest.mark.parametrize(
    ("workload", "cause", "alter"),
    [
        ("keyless", "no-primary-key", "ALTER TABLE shop.journal ADD id INT AUTO_INCREMENT PRIMARY KEY"),
        ("children", "foreign-key", "ALTER TABLE shop.orders DROP FOREIGN KEY orders_ibfk_1"),
    ],
)
def test_a_gain_is_that_of_making_the_fix(tmp_path, workload, cause, alter):
    (tmp_path / "alter.sql").write_text(alter)
    log = rig.RUNS / workload / "binlog.000001.xz"
    schema = Input(schema=rig.RUNS / "schema.sql")
    found = summary_of(log, input=schema, source=Source(GALERA)).causes[0]
    after = summary_of(log, input=schema, source=Source(GALERA, alter=tmp_path / "alter.sql"))
    assert (found.cause, found.speedup_if_fixed) == (cause, pytest.approx(after.speedup_at(32), rel=0.02))


@pytest.mark.parametrize("cluster", LOGS)
def test_every_command_models_the_member(corpus, tmp_path, cluster):
    log = corpus / LOGS[cluster]
    source = Source(cluster)
    analysis = mtsanalyze.analyze(log, source=source, out=tmp_path / "saved", html=tmp_path / "report.html")
    speedup = analysis.summary.speedup_at(8)
    title = {GROUP: "a Group Replication secondary", GALERA: "a Galera node"}[cluster]
    assert title.lower() in (tmp_path / "report.html").read_text().lower()
    assert summary_of(tmp_path / "saved").speedup_at(8) == speedup

    scenarios = cli("whatif", log, "--as-if", cluster, "--format", "json").json["scenarios"]
    assert (scenarios[0]["name"], scenarios[0]["speedups"]["8"]) == ("as certified", speedup)
    besides_fixes = [scenario["name"] for scenario in scenarios[1:] if scenario["group"] != "fix"]
    assert besides_fixes == {GROUP: ["checkpoint-group lifted"], GALERA: []}[cluster]

    # A member was timed on the certifier's timestamps, so the saved rows will do.
    timed = Replica(measured=[Measurement(8, seconds=2)])
    assert mtsanalyze.forecast(tmp_path / "saved", workers=8, replica=timed).applier == cluster

    gate = ("gate", log, "--baseline", tmp_path / "saved", "--min-transactions", 100)
    assert (cli(*gate, "--as-if", cluster).code, cli(*gate).code) == (0, 2)
    cli("analyze", log, "--as-if", cluster, "--no-preserve-commit-order").refused(title, "--no-preserve-commit-order")


def test_explain_knows_that_galera_has_no_coordinator(corpus):
    found = mtsanalyze.explain(corpus / LOGS[GALERA], sequence_number=32, source=Source(GALERA))
    own = found.transaction
    assert (found.applier, own["tables"], own["max_parallelism"]) == (GALERA, ["shop.events"], 4)
    assert (found.replica_parallelism, found.set_by_reason) == (24, None)


def test_explain_names_garbage_collection(corpus):
    found = mtsanalyze.explain(corpus / "clusters/group-8.4.2/relay", sequence_number=496)
    assert (found.applier, found.reason.cause) == (GROUP, "garbage-collection")


@pytest.mark.parametrize("cluster", LOGS)
def test_the_data_source_gives_the_same_curve(corpus, cluster):
    spark = Spark(Cluster()).session()
    mts.register(spark)
    rows = spark.read.format("binlog").option("as_if", cluster).load(str(corpus / LOGS[cluster]))
    curve = {row.workers: row.speedup for row in mts.worker_curve(rows, [4, 32]).collect()}
    summary = summary_of(corpus / LOGS[cluster], source=Source(cluster))
    assert curve == pytest.approx({workers: summary.speedup_at(workers) for workers in curve})
