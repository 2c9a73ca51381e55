import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from mtsanalyze import MtsError
from mtsanalyze.records.check import Check, Headroom, ReplicaCheck
from mtsanalyze.records.lag import Incident
from mtsanalyze.records.summary import LagPoint
from mtsanalyze.records.writers import Writer
from mtsanalyze.report.html.check import check_page
from mtsanalyze.saved.days import Days, Kept, trend

FIRST = datetime(2026, 3, 1, 6, tzinfo=UTC)


def at(day):
    return (FIRST + timedelta(days=day)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def growing(days, noise=0.0, seed=0):
    """The load doubles in 50 days, so a headroom of 4 ends on day 100."""
    luck = random.Random(seed)
    return [Headroom(at(day), 4 / 2 ** (day / 50) * luck.lognormvariate(0, noise), 4) for day in days]


def test_steady_growth_gives_the_day_on_which_the_headroom_ends():
    for days in range(14), range(0, 43, 7):
        made = trend(growing(days))
        assert made.ends_earliest == made.ends == made.ends_latest == at(100)[:10]
        assert made.growth_per_month == pytest.approx(2 ** (30 / 50) - 1, abs=0.001)


def test_the_range_holds_the_true_day_nine_times_in_ten():
    made = [trend(growing(range(28), 0.1, seed)) for seed in range(200)]
    assert sum(each.ends_earliest <= at(100)[:10] <= (each.ends_latest or "9") for each in made) >= 180


def test_there_is_no_trend_without_days_enough_at_the_present_workers():
    assert trend([]) is trend(growing(range(13))) is trend(growing(range(0, 36, 7))) is None
    assert trend([*growing(range(30)), Headroom(at(30), 9, 16)]) is None


def test_a_load_that_does_not_grow_has_no_end():
    made = trend([Headroom(at(day), 5 if day % 7 < 5 else 6, 4) for day in range(56)])
    assert (made.ends, made.ends_earliest) == (None, None)


def test_days_are_kept_once_each_and_drawn():
    path = Path("days.json")
    usual = Writer(0.9, "shop.orders", "insert")
    new = Writer(0.1, "shop.<b>", "update")
    for day in sorted([*range(15), 14]):
        incident = Incident(start=at(day - 0.2), end=at(day - 0.1), peak_lag_seconds=20 + day, title="a backup")
        found = ReplicaCheck(name="db2", workers=4, headroom=growing([day])[0].headroom, incidents=[incident])
        found = replace(found, first_time=at(day - 1), last_time=at(day), lag=[LagPoint(at(day - 1), 0)])
        days = Days.load(path)
        now = (FIRST + timedelta(days=day)).timestamp()
        found = days.replicas.setdefault("db2", Kept()).add(found, [usual, new] if day > 9 else [usual], now)
        days.save(path)
    assert (len(found.days), found.trend.ends) == (15, at(100)[:10])
    assert [(each.title, len(each.starts), each.peak_lag_seconds) for each in found.recurring] == [("a backup", 15, 34)]
    assert [(each.first_seen, each.writer) for each in found.new_writers] == [(at(10), new)]
    page = check_page(Check(risk=found.risk, max_lag_seconds=10, replicas=[found], others=[], notes=[], warnings=[]))
    assert f"the headroom ends about {at(100)[:10]}" in page
    assert "shop.&lt;b&gt;" in page

    path.write_text(path.read_text()[:-20])
    with pytest.raises(MtsError, match="is damaged"):
        Days.load(path)
