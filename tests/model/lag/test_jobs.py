"""What changed in an incident, on the logs of a naive replica and of real ones behind Percona's tools."""

from datetime import datetime

import pytest

import mtsanalyze
from tests.model.lag.replicas import Change, applied, steady
from tests.model.lag.test_incidents import lag_of, reasons

DAY = 86_400


def purge(begins, table="shop.events"):
    """Ten batches of 100 rows a second, of which four workers apply five."""
    return steady(begins + 0.001, begins + 6.001, 10, table=table, rows=100, cost=0.8)


def night(number, job=purge):
    return steady(number * DAY, number * DAY + 50, 10) + job(number * DAY + 30)


def test_a_job_is_named_with_its_rates_before_and_during():
    found = lag_of(applied(night(0)))
    assert reasons(found) == [("batch-job", "shop.events")]
    job = found.worst.changed[0]
    assert (job.table, job.rows_per_second_before or 0, job.tool) == ("shop.events", 0, None)
    assert job.rows_per_second == pytest.approx(1000, rel=0.1)
    assert job.share > 0.9


def test_a_job_that_always_runs_is_not_blamed_for_a_stall():
    always = steady(0.001, 50.001, 2, table="shop.events", rows=100, cost=0.02)
    found = lag_of(applied([*steady(0, 50, 10), *always, Change(30.25, cost=4)]))
    assert (reasons(found), found.worst.changed, found.worst.certain) == ([("replica-stall", None)], [], False)


@pytest.mark.parametrize(("table", "tool"), [("_orders_gho", "gh-ost"), ("_orders_new", "pt-online-schema-change")])
def test_a_copy_is_charged_to_its_tool_and_the_real_table(table, tool):
    worst = lag_of(applied(night(0, lambda begins: purge(begins, f"shop.{table}")))).worst
    assert (worst.reason, worst.table, worst.tool) == ("batch-job", "shop.orders", tool)
    assert not any(step.on == "application" for step in worst.steps)


def test_a_nightly_job_shows_as_nightly_although_one_night_is_calm():
    found = lag_of(applied([each for number in (0, 1, 2, 4) for each in night(number)]))
    (nightly,) = found.recurring
    assert (nightly.table, len(nightly.starts), nightly.period_seconds) == ("shop.events", 4, DAY)


@pytest.mark.parametrize("tool", ["pt-archiver", "pt-table-checksum"])
def test_a_real_tool_is_named_wherever_the_range_begins(corpus, tool):
    folder = corpus / "tools" / tool

    def incidents(begins=None):
        chosen = mtsanalyze.Range(start_datetime=begins)
        return mtsanalyze.lag(folder / "replica", max_lag=1, source_log=folder / "source", range=chosen).incidents

    whole = max(incidents(), key=lambda each: each.peak_lag_seconds)
    assert (whole.reason, whole.tool) == ("batch-job", tool)
    assert whole.title.endswith("ing bank.events")
    start, end = map(datetime.fromisoformat, (whole.start, whole.end))
    for tenth in range(11):
        part = incidents(start + (end - start) * tenth / 10)[0]
        assert (part.reason, part.table, part.evidence) == (whole.reason, whole.table, whole.evidence)
