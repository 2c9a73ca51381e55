"""Prometheus's own tool accepts the metrics, and runs the alert rules."""

import json
import math
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from benchmarks import tools
from tests.conftest import ROOT, cli
from tests.model.lag.replicas import Change, applied, write
from tests.model.lag.replicas import steady as load
from tests.report.test_metrics import every_metric

RULES = ROOT / "integrations/prometheus/alerts.yml"
MINUTES = 1560  # a day and two hours


def steady(value):
    return f"{value}x{MINUTES}"


def ending(usual, last, minutes):
    return f"{usual}x{MINUTES - minutes} {last}x{minutes - 1}"


def writes(per_second):
    return f"0+{60 * per_second}x{MINUTES}"


HEALTHY = {
    "up": steady(1),
    "last_update_timestamp_seconds": f"0+60x{MINUTES}",
    "lag_seconds": steady(1),
    "acceptable_lag_seconds": steady(10),
    "lag_reason reason=delayed": steady(0),
    "lag_reason reason=applier-stopped": steady(0),
    "transactions_total": writes(100),
    "capacity_transactions_per_second": steady(400),
    "speedup_ratio": steady(8),
    "time_lost_ratio cause=hot-row": steady(0.1),
}
SERIAL = {"speedup_ratio": ending(8, 2, 60), "time_lost_ratio cause=hot-row": ending(0.1, 0.8, 60)}
CASES = {
    "healthy": ({}, []),
    "lag that lasts": ({"lag_seconds": ending(1, 60, 10)}, ["ReplicaLagging"]),
    "a spike of lag": ({"lag_seconds": ending(1, 60, 2)}, []),
    "a skewed clock": ({"lag_seconds": steady(61), "baseline_lag_seconds": steady(60)}, []),
    "lag above a skew": ({"lag_seconds": steady(90), "baseline_lag_seconds": steady(60)}, ["ReplicaLagging"]),
    "a delayed replica": ({"lag_seconds": steady(3600), "lag_reason reason=delayed": steady(1)}, []),
    "a stopped applier": (
        {"lag_seconds": ending(1, "_", 20), "lag_reason reason=applier-stopped": ending(0, 1, 20)},
        ["ReplicaBlocked"],
    ),
    "little headroom": ({"transactions_total": writes(300)}, ["ReplicaHeadroomLow"]),
    "a serial release": (SERIAL, ["ReplicationSpeedupDropped", "ReplicationCauseDominates"]),
    "serial but quiet": (SERIAL | {"transactions_total": writes(5)}, []),
    "no writes": ({"transactions_total": writes(0)}, []),
    "a server that is away": ({"up": ending(1, 0, 10)}, ["MtsanalyzeNotReporting"]),
    "a stale file": ({"last_update_timestamp_seconds": steady(60)}, ["MtsanalyzeNotReporting"]),
}


def promtool(*arguments, text=None):
    ran = subprocess.run([tools.promtool(), *arguments], input=text, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def series(name, values):
    metric, _, label = name.partition(" ")
    key, _, value = label.partition("=")
    labels = 'command="c",target="t"' + (f',{key}="{value}"' if label else "")
    return {"series": f"mtsanalyze_{metric}{{{labels}}}", "values": values}


def test_the_metrics_and_the_rules_pass_its_checks():
    for text in every_metric():
        promtool("check", "metrics", text=text)
    promtool("check", "rules", RULES)


def test_every_alert_has_a_case_and_is_in_the_manual():
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    alerts = {rule["alert"] for rule in group["rules"]}
    assert alerts == {alert for _, firing in CASES.values() for alert in firing}
    assert all(f"| `{alert}` |" in (ROOT / "docs/monitoring.md").read_text() for alert in alerts)


@pytest.mark.parametrize(("changes", "firing"), CASES.values(), ids=CASES)
def test_the_right_alerts_fire(changes, firing):
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{MINUTES}m",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in firing],
    }
    inputs = [series(name, values) for name, values in (HEALTHY | changes).items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}
    Path("test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "evaluation_interval": "5m", "tests": [test]}))
    promtool("test", "rules", "test.yml")


@pytest.mark.parametrize("behind", [0, 108])
def test_a_delayed_channel_does_not_silence_another(behind):
    """The series are those that `lag` writes for a replica's log."""
    slow = [Change(40.001, cost=behind, origin=2)] * bool(behind)
    delayed = [replace(each, at=each.at - 3600) for each in load(0, 150, 5)]
    first = applied([replace(each, arrives=math.floor(each.at) + 3601) for each in delayed])
    second = applied([*load(0, 41 if behind else 150, 5, origin=2), *slow], first_thread=20)
    cli("lag", write(Path("binlog.000001"), first + second), "--metrics-file", "m.prom")
    lines = [line.rpartition(" ") for line in Path("m.prom").read_text().splitlines() if not line.startswith("#")]
    inputs = [{"series": name, "values": f"{float(value):f}x10"} for name, _, value in lines]
    assert sum(name.startswith("mtsanalyze_lag_seconds") for name, _, _ in lines) == 2
    check = {
        "expr": 'count by (channel) (ALERTS{alertname="ReplicaLagging", alertstate="firing"})',
        "eval_time": "10m",
        "exp_samples": [{"labels": '{channel="2"}', "value": 1}] * bool(behind),
    }
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}
    Path("test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", "test.yml")
