"""Causes on production's shapes: a table for each tenant, one-offs, and advice that has been followed already."""

import random
from pathlib import Path

import pytest

from mtsanalyze.advice.catalogue import cause_title
from mtsanalyze.records.summary import microseconds_of
from tests.binlogs import START, Log
from tests.conftest import rows_of, summary_of
from tests.model.causes.test_gains import shop

HOUR = 3600


def bursts(tenants, cause, count=1000):
    """Each burst of three goes to the next tenant, and the waits are the same however many there are."""
    tables = {"log": None}
    work = []
    for number in range(count):
        own, child = f"wp_{number * tenants // count}_own", f"wp_{number * tenants // count}_child"
        tables[own] = "keyless" if cause == "no-primary-key" else None
        if cause == "foreign-key":
            tables[child] = own
        for step in range(3):
            is_fresh = cause != "hot-row"
            work.append([("log" if is_fresh and step else own, 3 * number + step * is_fresh, 0)])
    return tables, work


@pytest.mark.parametrize("cause", ["hot-row", "no-primary-key", "foreign-key"])
@pytest.mark.parametrize(("tenants", "per_log"), [(1000, None), (4, 750)], ids=["together", "a log each"])
def test_splitting_a_table_changes_no_share_and_no_gain(cause, tenants, per_log):
    [one] = summary_of(**shop(*bursts(1, cause), "one", per_log=per_log)).causes[:1]
    summary = summary_of(**shop(*bursts(tenants, cause), "many", per_log=per_log))
    [many] = [found for found in summary.causes if found.cause == cause]
    assert (one.cause, one.family, many.family) == (cause, None, "shop.wp_*_own")
    assert many.time_lost_share == pytest.approx(one.time_lost_share, abs=0.005)
    assert many.speedup_if_fixed == pytest.approx(one.speedup_if_fixed, rel=0.005)
    assert (many.occurrences, len(many.tables)) == (one.occurrences, tenants)
    assert [writer.table for writer in many.writers] == ["shop.wp_*_own"]
    assert f"shop.wp_*_own ({tenants:,} tables)" in cause_title(many)


def test_without_a_schema_a_family_is_guessed_as_one_table_is():
    one, many = (summary_of(shop(*bursts(n, "no-primary-key"), f"logs{n}")["paths"]).causes[0] for n in (1, 1000))
    assert (many.cause, many.family) == (one.cause, "shop.wp_*_own")
    assert many.time_lost_share == pytest.approx(one.time_lost_share, abs=0.05)


def test_the_tenant_that_has_most_of_a_familys_waits_is_named():
    work = [[(f"t{number % 40 if number % 40 < 5 else 7}", number, 0)] for number in range(200) for _ in range(3)]
    [cause] = summary_of(**shop({f"t{number}": None for number in range(8)}, work, "logs")).causes
    assert cause_title(cause).endswith("shop.t* (6 tables), mostly shop.t7")
    assert cause.first.start_pos == rows_of("logs")[2]["start_pos"]  # which writes another tenant


def timed(seconds, big):
    """Writes 1,000 small transactions over so many seconds. Those whose numbers are in `big` have 300 rows."""
    log = Log()
    for number in range(1, 1001):
        log.time = START + seconds * number // 1000
        log.transaction(min(number - 1, 1), number, rows=300 if number in big else 1)
    [cause] = summary_of(log.write(Path("binlog.000001"))).causes
    return cause


@pytest.mark.parametrize(
    ("seconds", "big", "is_event"),
    [(1800, [10], True), (1800, [10, 12, 14], True), (1800, [10, 500, 900], False), (10, [10, 12, 14], False)],
)
def test_a_cause_says_when_it_occurs(seconds, big, is_event):
    cause = timed(seconds, big)
    assert (cause.occurrences, cause.is_event, cause.hours) == (len(big), is_event, [])
    times = [microseconds_of(time) // 10**6 - START for time in (cause.first_time, cause.last_time)]
    assert times == [seconds * big[0] // 1000, seconds * big[-1] // 1000]
    assert ("only once" in cause.steps[0].text) == is_event


def test_a_nightly_job_has_its_hour():
    cause = timed(5 * 24 * HOUR, range(100, 1000, 200))
    assert (cause.is_event, cause.hours) == (False, [(START // HOUR + 12) % 24])


@pytest.mark.parametrize(("rows", "clients", "shared"), [(1, 6, None), (2, 6, 2), (10, 6, 10), (10, 1, None)])
def test_a_counter_that_is_spread_already_is_known(rows, clients, shared):
    chance = random.Random(1)
    work = [[("counters", chance.randrange(rows), 0)] for _ in range(600)]
    [cause] = summary_of(**shop({"counters": None}, work, "logs", clients=clients)).causes
    assert cause.shared_rows == shared
    assert ("more rows than these" in cause.remedy) == bool(shared)


def test_the_gain_is_that_of_the_fixed_log_at_each_number_of_workers():
    """Every fourth transaction writes a second hot row, so few workers are enough once the first is fixed."""

    def logs(name, first_row):
        work = [[("first", first_row(n), 0), *[("second", 1, 0)] * (n % 4 == 0)] for n in range(600)]
        return summary_of(**shop({"first": None, "second": None}, work, name))

    cause = logs("before", lambda _: 1).causes[0]
    after = logs("after", lambda number: number)
    assert cause.workers_if_fixed < 8
    assert after.speedup_at(cause.workers_if_fixed) == pytest.approx(cause.speedup_if_fixed, rel=0.1)
    assert cause.present_workers == 4
    assert after.speedup_at(4) == pytest.approx(cause.speedup_if_fixed_at_present, rel=0.1)
    assert "GREATEST(@@replica_parallel_workers, IF(" in cause.steps[-1].sql
    assert f", {cause.workers_if_fixed}, 0)" in cause.steps[-1].sql


def test_the_writers_are_those_whose_waits_the_fix_ends():
    """A login writes the parent. A basket's second write would wait for its first without the constraint too."""
    work = []
    for visit in range(1, 101):
        work += [[("users", visit, 0)], *([("views", 6 * visit + page, 0)] for page in range(6))]
        work += [[("baskets", visit, visit + 1000)]] * 2 * (visit % 2)
    summary = summary_of(**shop({"users": None, "views": None, "baskets": "users"}, work, "logs"))
    [cause] = [found for found in summary.causes if found.cause == "foreign-key"]
    assert [(writer.table, writer.share) for writer in cause.writers] == [("shop.users", 1)]


def test_both_sides_of_a_conflict_are_shown():
    log = Log()
    for number in range(1, 601):
        is_claim = number % 2 == 0
        log.gtid(number - 1 if is_claim else min(number - 1, 1), number).query("BEGIN")
        job = (number + 1) // 2
        log.update((job, is_claim, 0), (job, 1, is_claim), "shop.jobs").xid()
    [cause] = summary_of(log.write(Path("binlog.000001"))).causes
    assert {(*writer.columns, writer.side) for writer in cause.writers} == {("n", "awaited"), ("m", "waits")}
    assert [writer.share for writer in cause.writers] == pytest.approx([0.5, 0.5], abs=0.1)


def test_children_of_one_row_are_the_writers_where_nothing_writes_the_parent():
    work = [
        [(table, number, 1), ("views", number * 2 + len(table), 0)] for number in range(200) for table in ("a", "bb")
    ]
    [cause] = summary_of(**shop({"users": None, "views": None, "a": "users", "bb": "users"}, work, "logs")).causes
    assert {writer.table: round(writer.share, 1) for writer in cause.writers} == {"shop.a": 0.5, "shop.bb": 0.5}
