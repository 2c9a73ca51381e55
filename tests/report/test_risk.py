"""Without a calibration, only a load that even a slow replica would keep up with has no risk."""

import csv
import functools
import itertools
import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import accuracy, tools
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica.costs import effort_of
from mtsanalyze.model.totals import slow_replica
from mtsanalyze.records.settings import Filters
from tests.binlogs import Log
from tests.conftest import ROOT, SAMPLES, cli, summary_of

RUNS = sorted(path.parent for path in (ROOT / "benchmarks/runs").rglob("measured.csv"))


def quiet(tmp_path, odd_one=lambda log: None, per_second=2):
    """Two minutes of updates of one row."""
    log = Log()
    for number in range(1, 241):
        log.time += 1 / per_second
        log.gtid(number - 1, number).query("BEGIN").update((1, number, 0), (1, number + 1, 0), "shop.counter").xid()
    odd_one(log.gtid(240, 241))
    return log.write(tmp_path / "binlog.000001")


def test_a_quiet_serial_load_needs_nothing(tmp_path):
    path = quiet(tmp_path)
    summary = summary_of(path)
    assert (summary.risk, summary.causes[0].cause) == ("no", "hot-row")
    assert summary.streams[0].slow_replica.busy == pytest.approx(2 * (0.009 + 0.010), rel=0.05)
    shown = cli("analyze", path).out
    assert shown.startswith("No risk at this load, and nothing needs doing.")
    assert "What would limit growth" in shown
    assert "Run " not in shown


@pytest.mark.parametrize(
    "odd_one",
    [
        lambda log: log.query("ALTER TABLE t ADD n INT", exec_time=5),
        lambda log: log.query("BEGIN").rows(range(2000)).xid(),
        lambda log: log.query("BEGIN").query("UPDATE t SET n = 0").xid(),
    ],
    ids=["ddl", "large", "statement"],
)
def test_one_transaction_can_take_the_bound_away(tmp_path, odd_one):
    assert summary_of(quiet(tmp_path, odd_one)).risk == "unknown"


def test_a_busy_load_and_a_table_that_may_be_scanned_are_not_called_safe(tmp_path, corpus):
    assert summary_of(quiet(tmp_path, per_second=40)).risk == "unknown"
    assert summary_of(corpus / "lag/table-scan/source").streams[0].slow_replica.may_scan == "app_store.stock"


def queue_of(piece):
    return slow_replica.queue_of(piece, effort_of(piece, Filters()))


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_no_recorded_replica_was_slower_than_the_slow_one(run):
    """So at no pace of these workloads could one have lagged where the bound says that it cannot."""
    piece = accuracy.piece_of(accuracy.source_logs(run))
    with open(run / "measured.csv") as file:
        slowest = max(float(row["seconds"]) for row in csv.DictReader(file))
    unbounded = slow_replica.unbounded_in(piece)
    if "scans" in run.name:
        assert unbounded.searched.keys() - unbounded.keyed.keys()
    else:
        assert unbounded.statements or queue_of(piece).work >= slowest


@functools.cache
def sample():
    return accuracy.piece_of(sorted((SAMPLES / "after").glob("binlog.0*")))


@given(st.lists(st.integers(1, 2999), max_size=4, unique=True))
def test_the_lag_is_that_of_a_naive_queue_however_the_log_is_cut(cuts):
    whole = sample()
    edges = [0, *sorted(cuts), len(whole)]
    parts = [queue_of(Piece(whole.table.slice(start, end - start))) for start, end in itertools.pairwise(edges)]
    now = peak = 0
    for time, rows in zip(whole.ints("commit_time") / 1.5e6, effort_of(whole, Filters()).rows, strict=True):
        now = max(now, time) + 0.009 + 0.010 * rows
        peak = max(peak, now - time)
    assert functools.reduce(slow_replica.Queue.then, parts).peak_lag == pytest.approx(peak, abs=1e-3)


@pytest.mark.services
def test_a_findings_mysqlbinlog_command_shows_a_transaction_that_waits():
    (cause, _) = summary_of(SAMPLES / "after").causes
    lines = cli("analyze", SAMPLES / "after", "--finding", cause.id).out.splitlines()
    (command,) = (line.strip() for line in lines if line.strip().startswith("mysqlbinlog"))
    programs = shlex.quote(str(tools.mysql_prefix("8.4.2") / "bin"))
    shown = subprocess.run(f"{programs}/{command}", shell=True, capture_output=True, text=True).stdout
    assert "last_committed=" in shown.partition(f"# at {cause.first.start_pos}\n")[2].splitlines()[0]
