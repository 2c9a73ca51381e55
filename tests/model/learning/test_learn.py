"""Costs learned from a replica's own log, against what real replicas then took."""

import dataclasses
import json
import statistics
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from benchmarks import accuracy
from benchmarks.rig.workloads import HELD_OUT, TUNING
from mtsanalyze import Input, Replica
from mtsanalyze.model.appliers import simulation_of
from mtsanalyze.model.learning import fitting, learn, timing
from mtsanalyze.model.piece import Piece
from mtsanalyze.scan import learning
from tests.conftest import cli, summary_of

WORKLOADS = {workload.name: workload for workload in (*TUNING, *HELD_OUT)}
FOLDERS = {folder.name: folder for group in ("tuning", "held-out") for folder in accuracy.folders(group, True)}
SCANS = FOLDERS["scans"]
WITH_LOG = (*accuracy.source_logs(SCANS), "--replica-log", SCANS / "replica")


class InMemory:
    """Stands in for a saved stream."""

    def __init__(self, folder):
        self.piece = accuracy.piece_of(accuracy.source_logs(folder))

    def pieces(self, *_, **__):
        return [self.piece]


def learned(name, **given):
    source = InMemory(FOLDERS[name])
    return source.piece, learning.learned(source, Replica(log=FOLDERS[name] / "replica"), Input(**given))[0]


@pytest.mark.parametrize("name", FOLDERS)
def test_one_log_gives_the_seconds_at_other_worker_counts(name):
    piece, calibration = learned(name)
    simulation = simulation_of(piece, Replica(), calibration.costs)
    measured = accuracy.measured_seconds(FOLDERS[name])
    errors = {workers: abs(simulation.seconds(workers) / seconds - 1) for (workers, _), seconds in measured.items()}
    assert statistics.median(errors.values()) < 0.06
    assert max(errors[workers] for workers in (1, 2, 4, 8)) < 0.08
    assert max(errors.values()) < 0.21
    assert calibration.tables[0].table == WORKLOADS[name].dear_table
    assert calibration.replica_log.workers == 4
    assert 1 <= 1000 * calibration.costs.fsync / WORKLOADS[name].fsync_ms < 1.5  # a sleep overruns
    assert any(table.scan for table in calibration.costs.tables.values()) == bool(WORKLOADS[name].scans)


def test_relaxed_durability_gains_what_it_did_on_the_replica():
    piece, calibration = learned("slow-commits")
    relaxed = simulation_of(piece, Replica(), dataclasses.replace(calibration.costs, fsync=0))
    for (workers, _), seconds in accuracy.measured_seconds(FOLDERS["slow-commits"], "relaxed").items():
        assert relaxed.seconds(workers) == pytest.approx(seconds, rel=0.2)


def with_commits_moved(name, microseconds):
    piece = accuracy.piece_of([FOLDERS[name] / "replica"])
    place = piece.table.column_names.index("commit_time")
    times = pa.array(piece.ints("commit_time") + microseconds, piece.table["commit_time"].type)
    moved = Piece(piece.table.set_column(place, "commit_time", times))
    return learn.learn([timing.excerpt_of(moved)], 4, Replica(), None, 1.0)


@pytest.mark.parametrize("skew", [-3_000_000, 3_000_000])
def test_a_skewed_clock_changes_no_cost(skew):
    plain = with_commits_moved("keeping-up", 0).tables[0]
    assert with_commits_moved("keeping-up", skew).tables[0].seconds_per_row == pytest.approx(
        plain.seconds_per_row, 0.01
    )


def test_a_stall_is_no_cost_of_a_table():
    count = WORKLOADS["cold-among-inserts"].transactions
    plain = with_commits_moved("cold-among-inserts", 0)
    stalled = with_commits_moved("cold-among-inserts", np.where(np.arange(count) > count // 2, 5_000_000, 0))
    assert (plain.replica_log.stalls, stalled.replica_log.stalls) == (0, 1)
    assert stalled.tables[0].seconds_per_row == pytest.approx(plain.tables[0].seconds_per_row, rel=0.05)


def test_a_dear_cost_from_few_rows_is_doubted():
    plain = with_commits_moved("cold-among-inserts", 0)
    assert not list(learn.doubts(plain, plain.replica_log))
    thin = dataclasses.replace(plain, tables=[dataclasses.replace(plain.tables[0], rows=1)])
    (warning,) = learn.doubts(thin, thin.replica_log)
    assert "s0.cold" in warning


def test_a_bound_hands_its_weight_to_the_values_below_it():
    exact = np.array([True, False, True, True, False, False, True])
    weights = np.full(len(exact), 1 / len(exact))
    for place in np.flatnonzero(~exact)[::-1]:
        weights[:place] += weights[place] / place
        weights[place] = 0
    assert fitting._kaplan_meier(exact) == pytest.approx(weights)


def test_the_schema_settles_whether_a_table_is_scanned():
    assert learned("scans")[1].costs.tables["s0.unindexed"].scan_is_guess
    for index, is_scanned in ("", True), (", KEY (id)", False):
        Path(f"{is_scanned}.sql").write_text(f"USE s0; CREATE TABLE unindexed (id INT, n INT{index});")
        table = learned("scans", schema=f"{is_scanned}.sql")[1].costs.tables["s0.unindexed"]
        assert (table.scan > 0, table.scan_is_guess) == (is_scanned, False)


def test_every_command_takes_the_log():
    first = cli("analyze", *WITH_LOG, "--out", "out", "--save-calibration", "c.json", "--format", "json").json
    assert (first["causes"][0]["cause"], first["causes"][0]["table"]) == ("table-scan", "s0.unindexed")
    assert first["calibration"]["tables"][0]["table"] == "s0.unindexed"
    made = cli("forecast", "out", "--workers", 2, "--replica-log", SCANS / "replica", "--format", "json").json
    assert made["calibration"] == first["calibration"]
    assert cli("gate", *WITH_LOG, "--baseline", "out", "--max-lag", 60).code == 0

    found = cli("whatif", *WITH_LOG, "--workers", "1,8", "--format", "json").json["scenarios"]
    scenarios = {scenario["name"]: scenario for scenario in found}
    assert "writeset" in scenarios
    assert "crashes" in scenarios["sync_binlog=0, innodb_flush_log_at_trx_commit=2"]["risk"]
    for (workers, _), seconds in accuracy.measured_seconds(SCANS, "index").items():
        speedup = scenarios["an index on s0.unindexed"]["speedups"][str(workers)]
        assert first["curve"][0]["seconds"] / speedup == pytest.approx(seconds, rel=0.15)

    cli("forecast", "out", "--workers", 2, "--replica-log", *accuracy.source_logs(SCANS)).refused("both the source's")
    cli("forecast", "out", "--workers", 2, "--replica-log", "absent").refused("absent")
    edited = json.loads(Path("c.json").read_text())
    edited["costs"]["tables"]["s0.unindexed"]["variation"] = [1]
    Path("c.json").write_text(json.dumps(edited))
    cli("forecast", "out", "--workers", 2, "--calibration", "c.json").refused("costs.tables", "c.json")


def test_options_that_contradict_each_other():
    cli("analyze", *WITH_LOG, "--measured", "1=5").refused("--measured and --replica-log")
    cli("analyze", SCANS, "--replica-workers", 4).refused("--replica-log")


def test_a_replica_that_never_had_a_backlog_is_not_taken_for_quicker_than_it_is(corpus):
    """Its fsyncs took 10 ms. Given a backlog afterwards, its 4 workers applied 118 transactions a second."""
    logs = corpus / "idle-replica"
    summary = summary_of(logs / "source", replica=Replica(workers=[4], log=logs / "replica"))
    assert not summary.calibration.replica_log.was_busy
    assert summary.calibration.costs.fsync == pytest.approx(0.01, rel=0.05)
    assert summary.transactions / summary.curve[0].seconds == pytest.approx(118, rel=0.15)
