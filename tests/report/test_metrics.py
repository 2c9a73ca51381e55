"""Metrics, as prometheus_client's parser reads them from the file and from the port."""

import itertools
import re
import socket
import time
import urllib.request
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import tools
from mtsanalyze.cli import metrics
from mtsanalyze.records.lag import ChannelLag, Incident, Lag
from mtsanalyze.records.results import Snapshot
from mtsanalyze.records.summary import Calibration, Costs
from mtsanalyze.saved import documents
from mtsanalyze.support.errors import MtsError
from tests.binlogs import Log
from tests.conftest import ROOT, cli

SEEN = Snapshot("binlog.000001", 4, 900, 50, 1e4, 900, 8, 3.5, 6, 4, 0.1, None, None, {"ddl": 0.2}, 200, 4)
SEEN = replace(SEEN, last_time="2026-01-01T00:00:00Z")
INCIDENT = Incident(start="2026-01-01T00:00:00Z", end="2026-01-01T00:01:30Z", peak_lag_seconds=40, reason="table-scan")
FOUND = Lag(
    max_lag_seconds=10,
    peak_lag_seconds=40,
    channels=[ChannelLag("", 35, 0, "not yet invented")],
    workers=4,
    last_time="2026-01-01T00:02:00Z",
    transactions=500,
    incidents=[INCIDENT, INCIDENT, replace(INCIDENT, reason="not yet invented", ongoing=True)],
)
TO_FILE = metrics.Outlets(file="m.prom")


def samples(text=None):
    """By the metric's name, followed by its cause or reason."""
    found = {}
    for family in text_string_to_metric_families(text or Path("m.prom").read_text()):
        for sample in family.samples:
            own = [value for name, value in sample.labels.items() if name not in ("command", "target")]
            found[" ".join([sample.name.removeprefix("mtsanalyze_"), *own])] = sample.value
    return found


def hot_log(folder, table="app.counter"):
    """Each of 400 transactions waits for the last, at 100 a second."""
    log = Log()
    log.time = int(time.time()) + 3600  # an old log has no write rate, however slow this test is
    for number in range(1, 401):
        log.time += 0.01
        log.gtid(number - 1, number).query("BEGIN").rows([1], table).xid()
    return log.write(Path(folder, "binlog.000001")).parent


def watched(folder, *options):
    """The last update, of the first run that has read the whole log by then."""
    for interval in 0.2, 2, 20:
        arguments = ["--interval", interval, "--count", 1, "--format", "jsonl", "--metrics-file", "m.prom"]
        seen = cli("watch", folder, *arguments, *options).json
        if seen["transactions"] == 400:
            return seen
    raise AssertionError(seen)


def test_watch_writes_what_it_prints_and_no_name_from_the_log():
    seen = watched(hot_log('lo"gs\n', table='app.sec"ret'))
    found = samples()
    assert (found["up"], found["transactions_total"], found["speedup_ratio"]) == (1, 400, seen["speedup"])
    assert found["serialization_points_ratio"] == 1
    assert found[f"time_lost_ratio {seen['top_cause']['cause']}"] == seen["top_cause"]["time_lost_share"] > 0.5
    assert found["time_lost_ratio ddl"] == 0
    assert "headroom_ratio" not in found
    assert "sec" not in Path("m.prom").read_text().replace("second", "")


def test_headroom_is_what_the_replica_can_apply_over_what_is_written():
    """A serial load at 100 a second, on a replica that takes 4 ms over each transaction."""
    Path("replica.json").write_text(documents.to_json(Calibration(Costs(transaction=0.004, row=1e-9))))
    watched(hot_log("logs"), "--calibration", "replica.json")
    assert samples()["capacity_transactions_per_second"] == pytest.approx(250, rel=0.02)
    assert samples()["headroom_ratio"] == pytest.approx(2.5, rel=0.02)


def test_lag_sums_incidents_by_reason_and_keeps_its_labels_bounded():
    assert list(metrics.of_lag(TO_FILE, ["logs"], lambda: FOUND)) == [FOUND]
    found = samples()
    assert (found["lag_seconds"], found["last_applied_timestamp_seconds"]) == (35, 1767225720)
    assert (found["incident_seconds table-scan"], found["incident_seconds unknown"]) == (180, 90)
    assert [name for name in found if name.startswith("lag_reason") and found[name]] == ["lag_reason unknown"]
    list(metrics.of_lag(TO_FILE, ["logs"], lambda: replace(FOUND, incidents=[])))
    assert samples().keys() == found.keys()


def test_a_stopped_applier_has_a_reason_and_no_lag():
    stopped = [ChannelLag("", None, 0, "applier-stopped")]
    list(metrics.of_lag(TO_FILE, ["mysql://dba:p@ss@db:3307/?x=y"], lambda: replace(FOUND, channels=stopped)))
    assert (samples()["lag_reason applier-stopped"], "lag_seconds" in samples()) == (1, False)
    assert set(re.findall('target="(.*?)"', Path("m.prom").read_text())) == {"mysql://db:3307/"}


def test_a_lost_connection_takes_the_figures_away():
    published = [samples() for _ in metrics.of_watch(TO_FILE, "logs", [SEEN, replace(SEEN, warning="lost"), SEEN])]
    assert [(each["up"], "speedup_ratio" in each) for each in published] == [(1, True), (0, False), (1, True)]
    cli("watch", "nowhere", "--metrics-file", "m.prom").refused("nowhere")
    assert samples() == {"up": 0}


def test_the_port_is_on_loopback_and_outlasts_a_failure(capsys):
    port = tools.free_port()
    scraped = []
    calls = itertools.count()

    def look():
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}") as reply:
            scraped.append(samples(reply.read().decode() or "\n").get("up"))
        listening = {each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"}
        assert {address.ip for address in listening if address.port == port} == {"127.0.0.1"}
        if problem := {1: MtsError("the server is away"), 3: KeyboardInterrupt()}.get(next(calls)):
            raise problem
        return FOUND

    with pytest.raises(KeyboardInterrupt):
        list(metrics.of_lag(metrics.Outlets(port=port, interval=0.05), ["logs"], look))
    assert scraped == [None, 1, 0, 1]
    assert capsys.readouterr().err == "warning: the server is away\n"
    assert not tools.is_listening(port)


def test_bad_outlets_are_refused():
    folder = hot_log("logs")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        cli("watch", folder, "--count", 1, "--metrics-port", port).refused(port, "in use")
    cli("watch", folder, "--count", 1, "--metrics-port", 70000).refused("--metrics-port")
    cli("watch", folder, "--count", 1, "--metrics-file", folder / "binlog.000001").refused("is a binary log")
    with pytest.raises(MtsError, match="empty"):
        metrics.Outlets(port=port, address="")


def every_metric():
    list(metrics.of_watch(metrics.Outlets(file="watch.prom"), "source", [SEEN]))
    list(metrics.of_lag(metrics.Outlets(file="lag.prom"), ["replica"], lambda: FOUND))
    return [Path(name).read_text() for name in ("watch.prom", "lag.prom")]


def test_the_manual_and_the_alerts_name_the_metrics_that_exist():
    def names(text):
        return set(re.findall(r"\bmtsanalyze_\w+", text))

    exported = names("".join(every_metric()))
    assert names((ROOT / "docs/monitoring.md").read_text()) == exported
    assert names((ROOT / "integrations/prometheus/alerts.yml").read_text()) < exported
