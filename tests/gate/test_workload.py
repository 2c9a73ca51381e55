"""The gate holds a replica's work, and gives no verdict on runs that cannot be compared."""

import dataclasses
from pathlib import Path
from xml.etree import ElementTree

import pytest

import mtsanalyze
from mtsanalyze import Measurement, Replica, Thresholds
from mtsanalyze.gate.comparison import share_a_model
from mtsanalyze.report import verdict as forms
from tests.binlogs import Log
from tests.conftest import DATA, SAMPLES, cli, summary_of

ORDER = ("shop.orders", "shop.items")


def load_test(name, requests, tables=ORDER, clients=8, rows=1):
    """Each request has a transaction on each table. None conflict, and they come 10 ms apart."""
    log = Log()
    number = 0
    for request in range(requests):
        for table in tables:
            number += 1
            log.time += 0.01
            log.gtid(min(1, number - 1), number).query("BEGIN", connection=request % clients + 1)
            log.rows_query(f"INSERT /* Shop::save */ INTO {table} VALUES ({number})")
            log.rows(range(number * rows, (number + 1) * rows), table).xid()
    return log.write(Path(name, "binlog.000001"))


@pytest.fixture
def gate():
    options = ("--baseline", "baseline.json", "--workers", 8)
    assert cli("gate", load_test("before", 400), *options, "--requests", 400, "--update-baseline").code == 0
    return lambda log, *more: cli("gate", log, *options, *more)


def test_more_work_for_each_request_fails_and_names_its_writer(gate):
    cached = load_test("cached", 300, (*ORDER, "shop.cache"))
    ran = gate(cached, "--requests", 300)
    assert ran.code == 1
    assert ran.out.startswith("REGRESSION: the replica's work for each request grew by 50% (threshold 25%)")
    assert "transactions went from 2 to 3" in ran.out
    assert "New work, +50% for each request: INSERT INTO shop.cache VALUES (...), from Shop::save" in ran.out
    assert "shop.orders" not in ran.out
    assert gate(cached, "--requests", 300, "--max-growth", 55).code == 0


def test_more_rows_are_more_work_and_a_longer_test_is_not(gate):
    assert gate(load_test("longer", 1200), "--requests", 1200).code == 0
    ran = gate(load_test("wider", 400, rows=20), "--requests", 400)
    assert (ran.code, ran.out.count("Grown work")) == (1, 2)


def test_without_requests_a_new_writer_with_a_fifth_of_the_work_is_named(gate):
    ran = gate(load_test("cached", 300, (*ORDER, "shop.cache")))
    assert ran.code == 0
    assert "New work, 33% of the replica's work: INSERT INTO shop.cache" in ran.out
    assert "Give --requests" in ran.out
    assert "New work" not in gate(load_test("little", 100, (*ORDER * 4, "shop.cache"))).out


def test_other_clients_give_no_verdict_but_do_not_excuse_more_work(gate):
    for clients in 2, 16:
        gate(load_test("other", 400, clients=clients)).refused("no verdict", "numbers of clients")
    assert gate(load_test("like", 400, clients=9)).code == 0
    assert gate(load_test("both", 400, ORDER * 2, clients=2), "--requests", 400).code == 1


def test_the_gate_and_the_forecast_agree_on_the_workers_that_sustain_a_load():
    """One worker applies 30 of the 100 transactions that come each second, so it takes four."""
    log = load_test("short", 300)
    replica = Replica(measured=[Measurement(1, rate=30)])
    made = mtsanalyze.forecast(log, workers=3, max_lag=10, replica=replica)
    assert made.peak_lag_seconds < 10
    assert (made.sustained_headroom, made.fewest_workers) == (pytest.approx(0.9, abs=0.01), 4)
    three, four, most = (
        mtsanalyze.gate(log, replica=replica, thresholds=Thresholds(workers, max_lag=10)) for workers in (3, 4, 32)
    )
    assert [each.verdict for each in (three, four, most)] == ["regression", "pass", "pass"]
    assert f"cannot sustain this load: they apply {made.sustained_headroom:.0%}" in three.reason
    assert three.reason.endswith("4 workers would pass")
    assert ["low end of its range" in each.reason for each in (four, most)] == [True, False]


def test_a_saved_analysis_has_a_lag_wherever_it_has_a_speedup():
    summary = summary_of(load_test("short", 300), replica=Replica(max_workers=48, measured=[Measurement(1, rate=30)]))
    assert summary.speedup_by_workers.keys() <= summary.streams[0].forecast.peak_lag_by_workers.keys()


def test_what_qualifies_an_analysis_qualifies_every_form_of_a_pass(saved):
    summary = mtsanalyze.load(saved / "before").summary
    doubted = dataclasses.replace(summary, notes=["It is a bound."], warnings=["a log was left out."])
    verdict = mtsanalyze.gate(doubted, baseline=summary)
    in_junit = ElementTree.fromstring(forms.junit(verdict)).find(".//system-out").text
    for text in forms.markdown(verdict), in_junit, *forms.annotations(verdict):
        assert "It is a bound." in text
        assert "a log was left out." in text


def test_watch_and_its_metrics_say_that_statements_show_no_conflicts(corpus):
    logs = corpus / "cases/gate-mariadb-mixed/hot"
    for interval in 0.2, 2, 20:
        ran = cli("watch", logs, "--count", 1, "--interval", interval, "--metrics-file", "m.prom")
        if "no transactions yet" not in ran.out:
            break
    assert "parallelism at most" in ran.out
    assert summary_of(logs).notes[0].partition(" ")[2] in ran.out
    samples = dict(line.rsplit(" ", 1) for line in Path("m.prom").read_text().splitlines())
    for name in "mtsanalyze_unseen_conflicts_ratio", "mtsanalyze_notes":
        assert [float(value) > 0.9 for sample, value in samples.items() if sample.startswith(name)] == [True]


def test_the_second_models_curves_are_compared_where_the_third_changed_nothing():
    before = mtsanalyze.load(DATA / "saved/2/baseline.json").summary
    after = summary_of(SAMPLES / "after/binlog.000003")
    assert "speedup at" in mtsanalyze.gate(after, baseline=before).reason
    assert after.speedup_by_workers == before.speedup_by_workers

    def with_cause(applier, name):
        causes = [dataclasses.replace(after.causes[0], cause=name)]
        return dataclasses.replace(
            after, streams=[dataclasses.replace(after.streams[0], applier=applier, causes=causes)]
        )

    assert share_a_model(before, with_cause("logical-clock", "foreign-key"))
    assert share_a_model(before, with_cause("mariadb-optimistic", "hot-row"))
    assert not share_a_model(before, with_cause("mariadb-optimistic", "foreign-key"))
    assert not share_a_model(before, with_cause("galera", "writer-concurrency"))


def test_an_upsert_is_one_writer_whether_it_inserts_or_updates():
    log = Log()
    for number in range(1, 101):
        log.gtid(number - 1, number).query("BEGIN").rows_query(f"REPLACE INTO t VALUES ({number})")
        (log.rows([number]) if number % 4 else log.update((1, 0, 0), (1, number, 0), "shop.t")).xid()
    [writer] = summary_of(log.write(Path("binlog.000001"))).workload.writers
    assert (writer.share, writer.operation, writer.statement) == (1, "insert", "REPLACE INTO t VALUES (...)")
