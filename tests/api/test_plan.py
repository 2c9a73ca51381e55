"""`plan` for a batch job. Expected values come from real runs, and from sums that can be done on paper."""

import json
import re
import statistics
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import mtsanalyze
from benchmarks import job_accuracy
from mtsanalyze.scan import job as scan_job
from tests import manual
from tests.binlogs import Log
from tests.conftest import ROOT, SAMPLES, cli

MIDNIGHT = datetime(2026, 3, 1, tzinfo=UTC)
ROW = 0.001  # the seconds that a row of shop.events takes, when it is updated or inserted
USUAL = 0.1  # and those of a row of shop.t
JOB = ("--table", "shop.events", "--operation", "insert", "--workers", 4)


def calibration():
    tables = {"shop.events": {"insert": ROW, "search": ROW}, "shop.t": {"insert": USUAL, "search": USUAL}}
    Path("replica.json").write_text(
        json.dumps({"format_version": 2, "costs": {"transaction": 0, "row": ROW, "tables": tables}})
    )
    return "--calibration", "replica.json"


def load(seconds, table="shop.t", serial=False, rows=1, version="8.4.2"):
    """Write a transaction at each of these seconds after midnight, and return the options that plan beside them."""
    log = Log(version, created=int(MIDNIGHT.timestamp()))
    for number, second in enumerate(seconds, 1):
        log.time = MIDNIGHT.timestamp() + second
        log.transaction(number - 1 if serial else min(1, number - 1), number, rows, (table,))
    return log.write(Path("logs/binlog.000001")), *calibration()


def recorded(name, *options):
    folder = job_accuracy.JOBS / name
    operation = json.loads((folder / "about.json").read_text())["operation"]
    logs = (folder / "source", "--replica-log", folder / "replica")
    return cli("plan", *logs, "--table", "s0.cold", "--operation", operation, *options)


def planned(*arguments):
    return cli("plan", *arguments, "--format", "json").json


def test_the_manual_shows_what_is_printed(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    shown = manual.blocks(ROOT / "docs/plan.md", "text")[0].partition("\n")[2]
    printed = recorded("purge", "--rows", 50_000_000, "--start", "2027-01-04T20:00Z").out
    assert printed.split() == shown.split()


def test_the_peak_lag_is_that_of_real_runs():
    """The bounds are the figures that the manual gives."""
    folders = sorted(job_accuracy.JOBS.iterdir())
    runs = [run for folder in folders for run in job_accuracy.predictions(folder)]
    errors = [job_accuracy.error(plan.peak_lag_seconds, real) for plan, real in runs]
    assert {plan.basis for plan, _ in runs} == {"pilot"}
    assert statistics.median(errors) < 0.105
    assert max(errors) < 0.285


@pytest.mark.parametrize(
    ("name", "overlap"), [("purge", "parallel"), ("purge-parent", "alone"), ("update-with-progress", "serial")]
)
def test_the_pilot_is_found_with_what_its_batches_wait_for(name, overlap):
    plan = recorded(name, "--rows", 1000, "--batch", 100, "--rate", 100, "--format", "json").json
    assert (plan["basis"], plan["pilot"]["batches"], plan["overlap"], plan["workers"]) == ("pilot", 15, overlap, 4)
    # A row has 500 bytes of padding, and an update logs it twice.
    assert plan["binlog_bytes"] == pytest.approx(1000 * 510 * (2 if "update" in name else 1), rel=0.05)


def test_batches_smaller_than_a_page_are_not_trusted_to_overlap():
    """On the real replica, batches of 20 rows at 990 rows a second fell 5 s behind in 36 s."""
    plan = recorded("purge", "--rows", 36_000, "--batch", 20, "--rate", 990, "--format", "json").json
    assert plan["peak_lag_high"] > 4.95


def test_batches_of_another_operation_are_no_pilot():
    plan = recorded("purge", "--operation", "update", "--rows", 1000, "--format", "json").json
    assert (plan["basis"], plan["pilot"]) == ("table", None)
    assert "run a pilot first" in plan["steps"][0]["text"]


def test_an_applications_large_writes_are_no_pilot():
    log = Log()
    for number in range(1, 201):
        is_large = number % 10 == 0
        log.transaction(min(1, number - 1), number, 50 if is_large else 1, ("shop.events" if is_large else "shop.t",))
    logs = log.write(Path("binlog.000001"))
    assert planned(logs, *calibration(), *JOB, "--rows", 100, "--batch", 10, "--rate", 10)["pilot"] is None


def test_a_backlog_grows_for_as_long_as_the_job_runs():
    """Each second brings 2 s of batches that run alone, and 0.1 s of other work."""
    plan = planned(*load(range(60), serial=True), *JOB, "--rows", 50_000_000, "--batch", 1000, "--rate", 2000)
    assert plan["seconds"] == 25_000
    assert plan["peak_lag_seconds"] == pytest.approx(25_000 * 1.1, rel=0.01)
    assert "Do not run it like this" in plan["steps"][-1]["text"]


@pytest.mark.parametrize(("history_size", "lag"), [(100_000, 1), (25_000, 1.5), (999, 40 - 39 * 0.5)])
def test_batches_that_overflow_the_history_run_alone(history_size, lag):
    """Forty batches of 1 s come half a second apart. The one after an overflow waits for it."""
    logs = load(range(0, 6000, 600), "shop.events")
    plan = planned(*logs, *JOB, "--rows", 40_000, "--batch", 1000, "--rate", 2000, "--history-size", history_size)
    assert plan["peak_lag_seconds"] == pytest.approx(lag, rel=0.01)


def test_without_a_pilot_the_chosen_pace_holds_at_the_high_end_of_a_wide_range():
    plan = planned(*load(range(60), serial=True), *JOB, "--rows", 10_000_000)
    assert (plan["basis"], plan["overlap"]) == ("table", "alone")
    assert plan["rows_per_second"] == pytest.approx((1 - USUAL) / (3 * ROW + 0.002), rel=0.03)
    assert plan["peak_lag_low"] <= plan["peak_lag_seconds"] < plan["peak_lag_high"] <= 10


def test_a_day_of_logs_gives_the_quiet_hours_and_the_finish_by_the_clock(monkeypatch):
    """The load takes half of the replica's time, but a twentieth from 02:00 to 08:00."""
    monkeypatch.setattr(scan_job, "MOST_TRANSACTIONS", 1000)
    seconds = [second for second in range(0, 86400, 10) if not 7200 <= second < 28800 or second % 100 == 0]
    logs = load(seconds, serial=True, rows=50)
    start = MIDNIGHT + timedelta(hours=1)
    plan = planned(*logs, *JOB, "--rows", 30_000_000, "--batch", 200, "--start", start.isoformat())
    quiet = plan["quiet_hours"]
    assert (quiet["first_hour"], quiet["hours"]) == (2, 6)
    assert (plan["rows_per_second"], quiet["rows_per_second"]) == pytest.approx((0.5 / 0.005, 0.95 / 0.005), rel=0.03)
    assert any("busiest" in note for note in plan["notes"])
    assert (datetime.fromisoformat(plan["finish_time"]) - start).total_seconds() == pytest.approx(
        plan["seconds"], abs=1
    )
    done, now = 0, start
    while done < 30_000_000:
        done += 60 * (quiet if 2 <= now.hour < 8 else plan)["rows_per_second"]
        now += timedelta(minutes=1)
    assert abs(now - datetime.fromisoformat(quiet["finish_time"])) <= timedelta(minutes=1)


def test_the_source_sets_the_pace_if_it_is_slower():
    """Each batch of 100 rows begins 3.5 s before it commits."""
    log = Log()
    for number in range(1, 16):
        log.time += 10
        log.time += 3.5
        log.gtid(min(1, number - 1), number)
        log.time -= 3.5
        log.query("BEGIN").rows(range(100 * number, 100 * number + 100), "shop.events").xid()
    log.time += 10
    log.transaction(15, 16)
    logs = (log.write(Path("binlog.000001")), *calibration(), *JOB, "--rows", 100_000)
    assert 100 / 3.5 <= planned(*logs)["rows_per_second"] <= 100 / 2.5
    assert any("The source cannot go that fast" in note for note in planned(*logs, "--rate", 100)["notes"])


def test_a_copy_doubles_its_tables_own_writes():
    from mtsanalyze.api import plan
    from mtsanalyze.api.run import Request
    from mtsanalyze.records.job_plan import BatchJob

    path, _, costs = load(range(60), "shop.events", serial=True, rows=300)
    request = Request([str(path)], replica=mtsanalyze.Replica(calibration=costs))
    copy = plan._for_a_job(request, BatchJob("shop.events", "insert", 10_000_000), 4, copy=True)
    assert copy.rows_per_second == pytest.approx((1 - 2 * 0.3) / (3 * ROW), rel=0.03)


def test_the_answer_fits_a_screen_and_has_no_statement():
    ran = recorded("purge", "--rows", 50_000_000)
    assert re.match(r"Batches of [\d,]+ rows at [\d,]+ rows a second keep the lag under 10 s, and take", ran.out)
    assert len(ran.out.splitlines()) <= 24
    assert "--check-slave-lag" in ran.out
    assert "DELETE" not in ran.out


def test_a_saved_analysis_gives_the_same_plan():
    options = (*JOB, "--rows", 5000, "--batch", 100, "--start", "2026-03-01T00:00Z")
    logs = load(range(60))
    cli("analyze", *logs, "--out", "analysis")
    assert planned("analysis", *options) == planned(*logs, *options)


def test_under_another_applier_the_batches_hold_up_all_other_work():
    logs = load(range(60))
    plan = planned(*logs, *JOB, "--scheduler", "database", "--rows", 20_000, "--batch", 1000, "--rate", 2000)
    assert plan["peak_lag_seconds"] == pytest.approx(20 + 10 * USUAL - 9.5, rel=0.02)
    assert any("Under this applier" in note for note in plan["notes"])


def test_a_load_that_lags_by_itself_is_named_with_its_time():
    cli("plan", *load([0, 30, 60], rows=200), *JOB, "--rows", 10).refused("the load alone reaches 20 s", "2026-03-01")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--rows", 10**6, "--batch", 50_000), "Lower --batch"),
        (("--rows", 0), "--rows cannot be 0"),
        (("--rows", 10**12, "--rate", 1), "over 100 years"),
        (("--rows", 10, "--table", "events"), "Give --table as schema.table"),
        (("--rows", 10, "--start-datetime", "2030-01-01"), "range"),
        ((), "needs --table, --operation and --rows"),
    ],
)
def test_what_cannot_be_planned_is_refused(options, words):
    cli("plan", *load(range(10)), *JOB, *options).refused(words)


def test_a_plan_needs_logs_costs_and_workers():
    job = ("--table", "shop.t", "--operation", "delete", "--rows", 10)
    cli("plan", *job).refused("Give the source's logs")
    cli("plan", SAMPLES / "before", *job).refused("--replica-log")
    cli("plan", *load(range(10)), *job).refused("--workers")
