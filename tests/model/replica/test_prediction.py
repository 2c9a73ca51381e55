"""Calibration and the forecast, against real replicas' times."""

import functools
import json
import statistics
from pathlib import Path

import pytest

import mtsanalyze
from benchmarks import accuracy
from mtsanalyze import Measurement, Replica, Source
from tests.binlogs import START, Log, log_of
from tests.conftest import SAMPLES, cli, summary_of

WORST = {"uncalibrated": 0.30, "calibrated": 0.19}
# These workloads miss that bound, by so much.
MISSED = {
    ("two-sizes", "uncalibrated"): 1.04,
    ("two-sizes", "calibrated"): 0.46,
    ("giants", "uncalibrated"): 0.54,
    ("giants", "calibrated"): 0.38,
    ("commit-order-32-clients", "uncalibrated"): 0.52,
    ("commit-order-32-clients", "calibrated"): 0.25,
}


def points_of(group, model):
    """Without a calibration, the bound holds only for workloads whose costs the log shows."""
    return [
        point for point in all_points(group) if point.model == model and (point.cost_visible or model == "calibrated")
    ]


@functools.cache
def all_points(group):
    return [point for folder in accuracy.folders(group, False) for point in accuracy.points_of(folder)]


def worst_of(workload, model):
    points = [*points_of("tuning", model), *points_of("held-out", model)]
    return max(point.error for point in points if point.workload == workload)


@pytest.mark.parametrize("group", ["tuning", "held-out"])
@pytest.mark.parametrize(("model", "median"), [("uncalibrated", 0.10), ("calibrated", 0.035)])
def test_speedups_are_within_the_stated_error(group, model, median):
    points = points_of(group, model)
    assert statistics.median(point.error for point in points) < median
    assert [point for point in points if point.error >= MISSED.get((point.workload, model), WORST[model])] == []


@pytest.mark.parametrize(
    ("workload", "model"),
    [
        pytest.param(*case, marks=pytest.mark.xfail(strict=True, raises=AssertionError, reason=f"{error:.0%} off"))
        for case, error in MISSED.items()
    ],
)
def test_the_hard_workloads_are_within_it_too(workload, model):
    assert worst_of(workload, model) < WORST[model]


def test_peak_lag_of_a_real_burst():
    measured, forecast = accuracy.burst()
    assert forecast == pytest.approx(measured, rel=0.2)


@pytest.fixture
def burst(tmp_path):
    """100 serial transactions, 10 ms apart, in two logs."""
    for number in 0, 1:
        log = Log()
        for at in range(50):
            log.time = START + (50 * number + at) / 100
            log.transaction(at, at + 1)
        log.write(tmp_path / "logs" / f"binlog.00000{number + 1}")
    return tmp_path / "logs"


def test_the_backlog_is_carried_across_files(burst):
    made = cli("forecast", burst, "--workers", 4, "--measured", "1=5", "--max-lag", 2, "--format", "json").json
    assert made["peak_lag_seconds"] == pytest.approx(5 - 0.99)
    assert made["peak_lag_time"] == "2023-11-14T22:13:20.990000Z"
    assert made["headroom"] == pytest.approx(0.99 / 3, rel=0.02)  # the writes must be spread over 5 - 2 seconds
    assert (made["fewest_workers"], made["catch_up_seconds"]) == (None, None)
    assert "wait for each other" in made["obstacle"]


def test_a_replica_that_keeps_up(burst):
    made = mtsanalyze.forecast(
        burst, workers=1, backlog=60, max_lag=0.1, replica=Replica(measured=[Measurement(1, rate=200)])
    )
    assert (made.peak_lag_seconds, made.fewest_workers) == (pytest.approx(0.005), 1)
    assert made.catch_up_seconds == pytest.approx(60 * 0.5 / 0.49, rel=0.001)
    assert made.headroom == pytest.approx(0.99 / 0.4, rel=0.02)


def test_a_saved_calibration_serves_other_logs(saved):
    first = cli(
        "analyze",
        saved / "before",
        "--measured",
        "1=30",
        "--measured",
        "8=6.5",
        "--save-calibration",
        "c.json",
        "--format",
        "json",
    ).json
    assert [point["seconds"] for point in first["curve"] if point["workers"] in (1, 8)] == pytest.approx(
        [30, 6.5], rel=0.02
    )
    other = cli(
        "analyze",
        SAMPLES / "after",
        "--calibration",
        "c.json",
        "--out",
        "after",
        "--html",
        "r.html",
        "--format",
        "json",
    ).json
    assert other["calibration"] == first["calibration"]
    assert other["curve"][0]["seconds"] > 30
    peak = cli("forecast", "after", "--workers", 2, "--format", "json").json["peak_lag_seconds"]
    assert [cli("gate", "after", "--workers", 2, "--max-lag", peak * factor).code for factor in (1.1, 0.9)] == [0, 1]


def test_points_that_cannot_be_met_are_not_forced():
    summary = summary_of(SAMPLES / "after", replica=Replica(measured=[Measurement(1, 100), Measurement(8, 5)]))
    assert "no setting of the model" in summary.warnings[0]
    assert summary.curve[0].seconds == pytest.approx(100)
    assert summary.speedup_at(8) == pytest.approx(summary_of(SAMPLES / "after").speedup_at(8))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--workers", 0, "--measured", "1=5"], "--workers"),
        (["--workers", 4, "--measured", "1=-5"], "seconds"),
        (["--workers", 4, "--measured", "0=5"], "worker count"),
        (["--workers", 4, "--measured", "fast"], "W=SECONDS"),
        (["--workers", 4], "--calibration"),
        (["--measured", "1=5"], "--workers"),
    ],
)
def test_bad_values(burst, arguments, words):
    cli("forecast", burst, *arguments).refused(words)


def test_no_forecast_without_times(tmp_path):
    (tmp_path / "clocks.txt").write_text("last_committed=0\tsequence_number=1\n")
    cli("forecast", "clocks.txt", "--workers", 2, "--measured", "1=1").refused("commit times")
    (tmp_path / "c.json").write_text(json.dumps({"format_version": 1, "costs": {"row": -1}}))
    cli("analyze", "clocks.txt", "--calibration", "c.json").refused("costs.row", "c.json")


def test_a_measurement_is_of_the_log_as_written():
    """One client inserts like rows. As logged they are serial, and under WRITESET eight workers share them evenly."""
    logs = log_of([(number, number + 1) for number in range(800)], version="8.0.33").write(Path("binlog.000001"))
    replica = Replica(workers=[1, 8], measured=[Measurement(8, 20)])
    as_if = mtsanalyze.analyze(logs, replica=replica, source=Source("writeset"), out="out").summary
    assert [point.seconds for point in as_if.curve] == pytest.approx([20, 20 / 8], rel=0.02)
    made = mtsanalyze.forecast(logs, workers=8, replica=replica, source=Source("writeset"))
    assert made.calibration == as_if.calibration
    cli("analyze", "out", "--measured", "8=20").refused("as they were written")
    cli("forecast", "out", "--workers", 8, "--as-if", "writeset-session").refused("Give the logs")


def test_settings_that_a_saved_calibration_rests_on_are_missed():
    cli("analyze", SAMPLES / "after", "--out", "out", "--scheduler", "database", "--measured", "8=20")
    for command in ("analyze", "out"), ("forecast", "out", "--workers", 8):
        assert "fitted with other --scheduler" in cli(*command).err
        assert cli(*command, "--scheduler", "database").err == ""
