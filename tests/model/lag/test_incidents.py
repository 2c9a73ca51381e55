"""Lag and its reasons, on the logs of a naive replica whose troubles are known."""

import itertools
import math
import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mtsanalyze
from mtsanalyze.api import lag as api
from mtsanalyze.logs.live import sampling
from mtsanalyze.model import piece
from mtsanalyze.model.lag import constants
from mtsanalyze.records.samples import Channel, Observation, StatusSample
from mtsanalyze.records.summary import microseconds_of
from tests.binlogs import START
from tests.model.lag.replicas import REPLICA, Change, applied, as_source, microseconds, steady, write

CALM = steady(0, 20)
STALL = Change(8.001, cost=4)
TROUBLES = {
    ("replica-stall", None): [STALL],
    ("big-transaction", "shop.stock"): [Change(8.001, cost=2, table="shop.stock", rows=9000)],
    ("ddl", "shop.stock"): [Change(8.001, cost=4, ddl="ALTER TABLE stock FORCE")],
    ("hot-row", "shop.counters"): steady(8.0001, 9, 2000, table="shop.counters", key=1),
    ("too-few-workers", None): steady(8.0001, 9, 6000),
}


def lag_of(done, max_lag=1, skew=0.0, **options):
    return mtsanalyze.lag(write(Path("replica/binlog.000001"), done, skew), max_lag=max_lag, **options)


def reasons(found):
    return [(incident.reason, incident.table) for incident in found.incidents]


def says(found, words):
    return any(words in note for note in found.notes)


@pytest.mark.parametrize("expected", TROUBLES)
@pytest.mark.parametrize(("delay", "skew"), [(0, 0), (3600, 0), (0, -30)], ids=["plain", "delayed", "skewed"])
def test_each_trouble_gets_its_reason_above_any_delay_or_skew(expected, delay, skew):
    done = applied(CALM + TROUBLES[expected], delay=delay)
    found = lag_of(done, skew=skew)
    assert reasons(found) == [expected]
    assert found.peak_lag_seconds == pytest.approx(max(each.commit - each.at for each in done) + skew, abs=2e-6)
    assert found.incidents[0].peak_lag_seconds == found.peak_lag_seconds
    assert (found.baseline_lag_seconds or 0) == pytest.approx(delay + skew, abs=0.01)
    assert (says(found, "keeps returning"), says(found, "clock is at least")) == (bool(delay), bool(skew))
    assert found.workers == 4


@pytest.mark.parametrize("expected", TROUBLES)
def test_an_incident_is_one_however_the_log_is_cut(expected, monkeypatch):
    done = applied(CALM + TROUBLES[expected])
    whole = lag_of(done)
    monkeypatch.setattr(piece, "MOST_ROWS", 401)  # the trouble begins with the second piece
    cut = lag_of(done)
    assert reasons(cut) == [expected]
    for name in "start", "end", "peak_lag_seconds", "transactions":
        assert getattr(cut.worst, name) == getattr(whole.worst, name)


def test_an_incident_runs_from_when_the_lag_passes_the_limit_to_the_last_late_commit():
    done = applied([*CALM, STALL])
    late = [each for each in done if each.commit - each.at > 1]
    found = lag_of(done)
    (incident,) = found.incidents
    assert microseconds_of(incident.start) == microseconds(9.001)
    assert microseconds_of(incident.end) == microseconds(late[-1].commit)
    assert (incident.transactions, incident.gtid.split(":")[1], incident.ongoing) == (len(late), "402", False)
    assert (incident.certain, incident.changed) == (False, [])
    assert {"lock", "applier-stopped", "receiver", "fsync"} <= set(incident.could_be)
    during = [point.lag_seconds for point in found.lag if microseconds_of(point.time) == microseconds(10)]
    assert during == [pytest.approx(2.05, abs=0.06)]
    (blamed,) = [each for each in incident.timeline.transactions if each.blamed]
    assert (blamed.gtid, blamed.commit - blamed.start) == (incident.gtid, pytest.approx(4))
    assert {each.worker for each in incident.timeline.transactions} == {0, 1, 2, 3}


def test_a_delay_that_goes_by_whole_seconds_is_no_incident():
    load = [replace(each, arrives=math.floor(each.at) + 61 + 0.9 * (each.at // 7 % 2)) for each in CALM]
    found = lag_of(applied(load))
    assert (found.incidents, says(found, "SOURCE_DELAY of about 60 s")) == ([], True)
    load[400] = replace(load[400], cost=5)
    assert reasons(lag_of(applied(load))) == [("replica-stall", None)]


def test_the_same_load_at_a_higher_cost_is_slow_apply():
    found = lag_of(applied(steady(0, 5) + steady(5, 12, cost=0.15) + steady(12, 25)))
    assert reasons(found) == [("slow-apply", None)]
    assert "fsync" in found.worst.could_be


def test_slow_apply_names_the_table_that_became_dear():
    load = steady(0, 25) + steady(0.001, 5, 10, table="shop.cold") + steady(5.001, 12, 10, table="shop.cold", cost=0.2)
    assert reasons(lag_of(applied(load))) == [("slow-apply", "shop.cold")]


def test_the_advised_workers_cure_too_few_workers():
    load = CALM + TROUBLES["too-few-workers", None]
    pasted = " ".join(step.sql or "" for step in lag_of(applied(load)).worst.steps)
    (count,) = re.findall(r"SET PERSIST replica_parallel_workers = .*?([1-9]\d*)", pasted)
    assert lag_of(applied(load, workers=int(count))).incidents == []
    assert not re.search("STOP|START", pasted)


def test_workers_that_were_added_later_do_not_change_an_earlier_incident():
    before = applied(CALM + TROUBLES["too-few-workers", None])
    after = applied(steady(21, 22, 6000), workers=16, first_thread=50)
    found = lag_of(before + after)
    assert (reasons(found), found.workers) == ([("too-few-workers", None)], 16)
    assert "with 4 workers" in found.worst.evidence[0]


def test_idle_workers_are_not_too_few():
    """The source's timestamps were serial, which the replica's own do not show."""
    earlier = applied([*steady(0, 5), Change(1.001, cost=0.2)])
    found = lag_of(earlier + applied(steady(5, 6, 2000) + steady(6, 20), serial=True))
    assert (reasons(found), found.worst.certain) == ([("source-concurrency", None)], False)
    assert "--source-log" in found.worst.remedy


def test_the_workers_that_the_user_gives_count():
    found = lag_of(applied(CALM + TROUBLES["too-few-workers", None]), replica_workers=16)
    assert (found.workers, found.worst.reason) == (16, "source-concurrency")


def test_a_lock_on_a_usual_batch_is_not_a_big_transaction():
    batches = steady(0.001, 20, 1, table="shop.stock", rows=1000, cost=0.02)
    batches[8] = replace(batches[8], cost=5)
    assert reasons(lag_of(applied(CALM + batches))) == [("replica-stall", None)]


def test_two_stalls_on_a_quiet_replica_are_two_incidents():
    found = lag_of(applied([Change(1), Change(10, cost=3), Change(100, cost=5), Change(200)]))
    assert [incident.peak_lag_seconds for incident in found.incidents] == [3, 5]
    assert [incident.timeline is not None for incident in found.incidents] == [False, True]


def test_a_second_trouble_in_one_incident_has_its_share():
    found = lag_of(applied([*CALM, STALL, Change(8.5, cost=9, ddl="ALTER TABLE stock FORCE")]))
    assert [(each.reason, round(each.share, 1)) for each in found.worst.shares] == [
        ("ddl", 0.7),
        ("replica-stall", 0.3),
    ]


def test_every_incident_is_listed():
    found = lag_of(applied([Change(0), *(Change(20 * n, cost=3) for n in range(1, 301))]))
    assert [incident.seconds for incident in found.incidents] == [2] * 300


@pytest.mark.parametrize("step", [15, -15])
@pytest.mark.parametrize("lasts", [0.2, 100], ids=["briefly", "for-good"])
def test_a_step_of_the_sources_clock_is_no_incident_and_hides_none(step, lasts):
    def stepped(done):
        return [replace(each, at=each.at + step * (3 <= each.at < 3 + lasts)) for each in done]

    calm = lag_of(stepped(applied(CALM)))
    assert (calm.incidents, says(calm, "clock is stepped")) == ([], True)
    (incident,) = lag_of(stepped(applied([*CALM, STALL]))).incidents
    assert (incident.reason, microseconds_of(incident.start)) == (
        "replica-stall",
        pytest.approx(microseconds(9), abs=1e4),
    )


def test_a_steady_lag_that_nothing_explains_is_an_incident():
    found = lag_of(applied(CALM, delay=300))
    (incident,) = found.incidents
    assert (incident.reason, incident.certain, incident.could_be[0]) == ("unknown", False, "delayed")
    assert (round(incident.peak_lag_seconds), found.explained_lag_seconds) == (300, None)
    assert lag_of(applied(CALM, delay=0.5)).incidents == []


def test_an_incident_that_ends_at_a_missing_log_is_over():
    write(Path("holed/binlog.000001"), applied([*CALM, STALL])[:402])
    write(Path("holed/binlog.000003"), applied(steady(3600, 3610)))
    assert [incident.ongoing for incident in mtsanalyze.lag("holed", max_lag=1).incidents] == [False]


@pytest.mark.parametrize("expected", TROUBLES)
def test_a_range_within_one_log_of_an_incident_changes_no_reason(expected):
    done = applied(CALM + TROUBLES[expected])
    late = [at for at, each in enumerate(done) if each.commit - each.at > 1]
    cuts = [0, late[len(late) // 2], late[len(late) * 3 // 4], len(done)]
    for number in range(3):
        write(Path(f"logs/binlog.00000{number + 1}"), done[cuts[number] : cuts[number + 1]])
    middle = mtsanalyze.Range(start_position="binlog.000002:4", stop_position="binlog.000002:99999999")
    (whole,) = mtsanalyze.lag("logs", max_lag=1).incidents
    (part,) = mtsanalyze.lag("logs", max_lag=1, range=middle).incidents
    assert (part.reason, part.table, part.evidence, part.ongoing) == (*expected, whole.evidence, False)
    assert part.transactions == cuts[2] - cuts[1]


def test_a_backlog_from_before_the_logs_is_neither_a_stall_nor_a_delay():
    found = lag_of(applied(steady(0, 60, 100, cost=0.01), not_before=100))
    assert (reasons(found), found.baseline_lag_seconds) == ([("too-few-workers", None)], None)
    assert found.worst.ongoing
    assert "before the logs" in found.worst.evidence[0]


def test_own_writes_have_no_lag_and_filtered_transactions_do():
    own = [Change(at, commit=at, origin=REPLICA, thread=77) for at in (3.0005, 9.0005, 10.0005)]
    found = lag_of(applied([*CALM, STALL, *steady(0.003, 20, 10, table=None)]) + own)
    assert (found.own_transactions, found.empty_transactions, found.transactions, found.workers) == (3, 200, 1201, 4)
    assert reasons(found) == [("replica-stall", None)]
    assert found.origins[0].least_lag_seconds > 0


def test_a_stall_in_one_channel_shows_while_another_goes_on():
    other = applied(steady(0.005, 20, origin=2, table="crm.leads"), delay=5, first_thread=30)
    found = lag_of(applied([*CALM, STALL]) + other)
    assert reasons(found) == [("replica-stall", None)]
    assert [round(origin.baseline_lag_seconds) for origin in found.origins] == [0, 5]
    assert (found.worst.peak_lag_seconds, found.workers) == (4, 4)
    assert says(found, "2 channels")


@pytest.mark.parametrize("most_rows", [300, 10_000])
def test_channels_whose_workers_log_the_same_thread_id_are_still_two(most_rows, monkeypatch):
    monkeypatch.setattr(piece, "MOST_ROWS", most_rows)
    found = lag_of(applied([*CALM, STALL]) + applied(steady(0.005, 20, origin=2, table="crm.leads")))
    assert (reasons(found), found.worst.peak_lag_seconds) == ([("replica-stall", None)], 4)


def test_two_origins_in_one_channel_have_one_incident():
    load = [*CALM, *steady(0.005, 20, origin=2, table="crm.leads"), *TROUBLES["ddl", "shop.stock"]]
    found = lag_of(applied(load))
    assert (reasons(found), says(found, "began on 2 servers")) == ([("ddl", "shop.stock")], True)


def test_the_source_of_a_chain_shows_that_the_lag_arose_upstream():
    load = [replace(each, arrives=each.at + min(each.at, 20 - each.at) / 2 + 1e-4) for each in CALM]
    source = write(Path("middle/binlog.000001"), as_source(load), server_id=5)
    found = lag_of(applied(load), source_log=source)
    assert (reasons(found), found.worst.title) == ([("replica-stall", None)], "lag further up the chain")


def test_source_logs_of_another_time_get_a_warning():
    source = write(Path("source/binlog.000001"), as_source(steady(100, 101)), server_id=1)
    found = lag_of(applied([*CALM, STALL]), source_log=source)
    assert reasons(found) == [("replica-stall", None)]
    assert ["--source-log" in warning for warning in found.warnings] == [True]


def test_a_stall_across_a_rotation_is_seen_and_a_missing_log_is_not_one():
    done = applied([*CALM, STALL])
    write(Path("rotated/binlog.000001"), done[:401])
    write(Path("rotated/binlog.000002"), done[401:])
    assert mtsanalyze.lag("rotated", max_lag=1).worst.reason == "replica-stall"

    done = applied(CALM + TROUBLES["hot-row", "shop.counters"])
    write(Path("holed/binlog.000001"), done[:1200])
    write(Path("holed/binlog.000003"), done[2200:])
    found = mtsanalyze.lag("holed", max_lag=1)
    assert {incident.reason for incident in found.incidents} == {"hot-row"}


def test_a_range_selects_what_is_reported_and_invents_no_stall():
    done = applied(CALM + TROUBLES["hot-row", "shop.counters"])
    calm = mtsanalyze.Range(stop_datetime=datetime.fromtimestamp(START + 8, UTC))
    found = lag_of(done, range=calm)
    assert (found.transactions, found.incidents) == (400, [])
    holed = mtsanalyze.Range(exclude_gtids="aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee:1300-2200")
    assert set(reasons(lag_of(done, range=holed))) == {("hot-row", "shop.counters")}


@settings(max_examples=25)
@given(
    st.lists(
        st.builds(
            Change,
            at=st.integers(0, 5000).map(lambda tenths: tenths / 10),
            cost=st.sampled_from([0.001, 0.3, 2, 40]),
            key=st.sampled_from([None, 1]),
            table=st.sampled_from([None, "a.b", "a.c"]),
            ddl=st.sampled_from([None, None, None, "DROP DATABASE a"]),
        ),
        min_size=1,
        max_size=30,
    )
)
def test_every_late_transaction_is_in_an_incident_with_a_reason(changes):
    done = applied(changes)
    found = lag_of(done)
    lags = [(microseconds(each.commit) - microseconds(each.at)) / 1e6 for each in done]
    assert found.peak_lag_seconds == max(lags) == max(point.lag_seconds for point in found.lag)
    assert len(found.lag) <= constants.MOST_POINTS
    floor = (found.baseline_lag_seconds or 0) + (2 if says(found, "A delay runs up to 2 s over") else 0)
    late = [lag for lag in lags if round(lag - floor, 6) > 1]
    rises = [incident for incident in found.incidents if "delayed" not in incident.could_be]
    assert sum(incident.transactions for incident in rises) == len(late)
    assert all(incident.reason and incident.remedy and incident.start <= incident.end for incident in found.incidents)


def as_if_live(monkeypatch, done, channels, workers=4, **more):
    """The log is read as that of a live replica with these channels."""
    variables = {"replica_parallel_workers": str(workers)}
    samples = [StatusSample(seconds=at, channels=channels) for at in range(3)]
    seen = Observation(version="8.4.2", variables=variables, began=0, samples=samples, **more)
    monkeypatch.setattr(sampling, "observe", lambda *_: seen)
    monkeypatch.setattr(api, "is_server", lambda _: True)
    return lag_of(done, range=mtsanalyze.Range(start_position=4))


def test_only_a_live_replicas_one_channel_is_ever_restarted(monkeypatch):
    done = applied(CALM + TROUBLES["too-few-workers", None])
    idle = Channel(name="a", seconds_behind=0, coordinator_state="Replica has read all relay log")

    def pasted(channels, **more):
        return "; ".join(step.sql for step in as_if_live(monkeypatch, done, channels, **more).worst.steps if step.sql)

    assert "START REPLICA SQL_THREAD FOR CHANNEL 'a'" in pasted([idle])
    assert pasted([idle], workers=64) == pasted([idle], change_streams={"a": 4}) == ""
    for channels in [replace(idle, has_until=True)], [replace(idle, applying=False)], [idle, replace(idle, name="b")]:
        assert not re.search("STOP|START", pasted(channels))


def test_a_live_replicas_delay_explains_a_steady_lag(monkeypatch):
    found = as_if_live(monkeypatch, applied(CALM, delay=300), [Channel(delay=300)])
    assert (found.incidents, round(found.explained_lag_seconds)) == ([], 300)


def test_busy_workers_that_take_turns_in_any_order_are_not_idle():
    """A real replica frees a whole commit group at once, and hands the next four out as their threads wake."""
    done = applied(steady(0, 0.1, 1000, cost=0.25))
    turns = itertools.cycle([10, 11, 12, 13, 13, 12, 11, 10])
    found = lag_of([replace(each, thread=next(turns)) for each in done], max_lag=3)
    assert reasons(found) == [("too-few-workers", None)]
