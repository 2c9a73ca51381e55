"""The simulated coordinator, against real replicas' behaviour and against a naive simulator."""

import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtsanalyze import Filters, Replica
from mtsanalyze.logs.find.catalogue import catalogue
from mtsanalyze.model import piece
from mtsanalyze.model.appliers import simulation_of
from mtsanalyze.model.replica import filters
from mtsanalyze.records.settings import Input, Source
from mtsanalyze.records.summary import Costs
from mtsanalyze.scan import rows
from tests import reference
from tests.binlogs import START, Log, independent, log_of
from tests.conftest import summary_of
from tests.model.clocks.test_formula import epochs

FOREVER = 1e9
STALLED, DDL, SOURCE_ROTATES, RELAY_ROTATES = "stalled", "ddl", "source rotates", "relay log rotates"


def simulated(path, costs=None, **settings):
    scan = rows.Scan.of(Input(), Source())
    with catalogue(path, scan.reading) as found:
        (whole,) = piece.pieces(rows.in_order("", found.streams[0].series(), scan, rows.Remarks([])))
    simulation = simulation_of(whole, Replica(**settings), Costs())
    return simulation if costs is None else simulation.with_load(work=np.array(costs, float))


def relay_log():
    log = Log(server_id=2)
    log.data[21] |= 0x40
    log.data[-4:] = zlib.crc32(log.data[4:-4]).to_bytes(4, "little")
    log.server_id = 1
    return log


def many(count):
    return [(1, number) for number in range(3, count + 3)]


# What real replicas with 4 workers commit while one transaction is kept from finishing.
VECTORS = [
    ([(0, 1), (1, 2, STALLED), (1, 3), (1, 4)], False, [1, 3, 4]),
    ([(0, 1), (1, 2, STALLED), (1, 3), (3, 4)], False, [1, 3]),
    ([(0, 1), (1, 2, STALLED), (2, 3), (1, 4)], False, [1]),
    ([(0, 1, STALLED), (0, 2), (0, 3)], False, []),
    ([(0, 1), (0, 2, STALLED), (1, 3)], False, [1]),
    ([(0, 1), (1, 2, STALLED), (1, 4), (1, 5)], False, [1]),
    ([(0, 1), (1, 2), (1, 4, STALLED), (1, 5)], False, [1, 2]),
    ([(3, 10, STALLED), (3, 11), (3, 12)], False, []),
    ([(0, 1), (1, 2, STALLED), (0, 0), (1, 4)], False, [1]),
    ([(0, 1), (1, 2, STALLED), (1, 3, SOURCE_ROTATES), (1, 4)], False, [1]),
    ([(0, 1), (1, 2, STALLED), (1, 3, DDL), (1, 4)], False, [1, 3, 4]),
    ([(0, 1), (1, 2, STALLED), *many(697)], False, [1, *range(3, 514)]),
    ([(0, 1), (1, 2, STALLED), *((*pair, RELAY_ROTATES) for pair in many(97))], False, [1, *range(3, 100)]),
    ([(0, 1), (1, 2, STALLED), *many(9)], True, [1]),
]


@pytest.mark.parametrize(("entries", "ordered", "wanted"), VECTORS)
def test_what_commits_while_one_transaction_is_stalled(tmp_path, entries, ordered, wanted):
    logs = [relay_log().rotate("binlog.000001")]
    for x, y, *marks in entries:
        logs += [relay_log()] * (RELAY_ROTATES in marks)
        logs[-1].time = START + y
        if SOURCE_ROTATES in marks:
            logs[-1].rotate("binlog.000002")
        logs[-1].gtid(x, y).query("DROP TABLE t") if DDL in marks else logs[-1].transaction(x, y)
    for number, log in enumerate(logs, 1):
        log.write(tmp_path / f"relay.{number:06}")
    costs, starts = [FOREVER if STALLED in entry else 1 for entry in entries], np.empty(len(entries))
    settled = simulated(tmp_path, costs, preserve_commit_order=ordered).with_load(trace=starts).settled(4)
    assert (np.flatnonzero((settled[1:] if ordered else starts + costs) < FOREVER) + 1).tolist() == wanted
    if ordered:
        assert (starts < FOREVER).sum() == 5  # three workers sit waiting for their turn


@given(clocks=epochs(90), workers=st.sampled_from([1, 2, 3, 8, 40]), ordered=st.booleans(), seed=st.integers(0, 9))
def test_logical_clock_equals_the_naive_simulator(tmp_path, clocks, workers, ordered, seed):
    costs = np.random.default_rng(seed).choice([1, 2, 7, 90], len(clocks)).tolist()
    simulation = simulated(
        log_of(clocks).write(tmp_path / "binlog.000001"), costs, preserve_commit_order=ordered, checkpoint_group=32
    )
    wanted = np.maximum.accumulate(reference.commit_times(clocks, costs, workers, ordered, 32))
    assert simulation.settled(workers)[1:].tolist() == wanted.tolist()
    assert simulation.with_limits(fsync=1e-9).settled(workers)[1:] == pytest.approx(wanted)


@given(
    clocks=epochs(90),
    ordered=st.booleans(),
    fsync=st.sampled_from([0.0, 0.7]),
    cores=st.sampled_from([None, 3]),
    pending=st.sampled_from([1024, 1 << 27]),
)
def test_a_curve_that_stops_where_it_is_flat_equals_one_that_goes_on(tmp_path, clocks, ordered, fsync, cores, pending):
    costs = np.random.default_rng(len(clocks)).exponential(size=len(clocks)).tolist()
    settings = {"preserve_commit_order": ordered, "cores": cores, "pending_jobs_size_max": pending}
    log = log_of(clocks).write(tmp_path / "binlog.000001")
    simulation = simulated(log, costs, checkpoint_group=32, **settings).with_limits(fsync=fsync)
    counts, marks = range(1, 41), np.arange(len(clocks) + 1)
    in_full = {count: simulation.settled(count).tolist() for count in counts}
    assert simulation.curve(counts) == {count: times[-1] for count, times in in_full.items()}
    assert {count: times.tolist() for count, times in simulation.settled_at(marks, counts).items()} == in_full


def test_workers_beyond_the_transactions_in_flight_are_not_simulated(tmp_path):
    simulation = simulated(log_of([(max(0, y - 3), y) for y in range(1, 50)]).write(tmp_path / "binlog.000001"))
    assert simulation.scheduler.enough_workers(simulation.load, simulation.limits) == 3


@given(
    databases=st.lists(
        st.lists(st.sampled_from("abcdef"), min_size=1, max_size=2, unique=True), min_size=1, max_size=80
    ),
    workers=st.integers(1, 5),
)
def test_database_equals_the_naive_simulator(tmp_path, databases, workers):
    log, costs = Log(), [1 + 7 * at % 5 + at / 1024 for at in range(len(databases))]
    for at, names in enumerate(databases):
        log.transaction(at, at + 1, tables=[f"{name}.t" for name in names])
    simulation = simulated(log.write(tmp_path / "binlog.000001"), costs, scheduler="database", checkpoint_group=32)
    assert simulation.seconds(workers) == reference.database_time(
        databases, costs, min(workers, len(set().union(*databases))), 32
    )


@pytest.mark.parametrize(("events", "passes"), [(16_000, True), (16_800, False)])
def test_a_long_transaction_fills_its_workers_queue(tmp_path, events, passes):
    log = log_of(independent(2)).transaction(1, 3, tables=["shop.t"] * (events // 2)).transaction(1, 4)
    starts = np.empty(4)
    simulated(log.write(tmp_path / "binlog.000001"), [1, 1, FOREVER, 1]).with_load(trace=starts).settled(4)
    assert (starts[3] < 10) == passes


def test_pending_jobs_size_max(tmp_path):
    def starts(tables, cap):
        log, trace = log_of(independent(2)), np.empty(5)
        log.transaction(1, 3, 2000 // tables, ["shop.t"] * tables).transaction(
            1, 4, 2000 // tables, ["shop.t"] * tables
        ).transaction(1, 5)
        simulated(log.write(tmp_path / "binlog.000001"), [1, 1, 100, 100, 1], pending_jobs_size_max=cap).with_load(
            trace=trace
        ).settled(8)
        return trace[2:].round().tolist()

    assert starts(1, 64_000) == [1, 1, 1]
    assert starts(1, 8000) == [2, 102, 202]  # an event above the cap has the queues to itself
    assert starts(10, 16_000)[1] == 1 < starts(10, 16_000)[2] < 50  # two that fit alone do not fit together


def test_group_commit_as_measured(tmp_path):
    """A real replica takes two fsyncs for a commit with 1 or 2 workers, and three with more."""
    simulation = simulated(log_of(independent(900)).write(tmp_path / "binlog.000001"), [0.01] * 900).with_limits(
        fsync=1.0
    )
    for each in simulation, simulation.with_commit_order(False):
        assert [each.seconds(workers) * workers / 900 for workers in (1, 2, 8, 16)] == pytest.approx(
            [2, 2, 3, 3], rel=0.05
        )


def test_the_curve_and_the_recommendation(tmp_path):
    clocks = [(0, 1), *((max(1, number - 5), number) for number in range(2, 1001))]
    summary = summary_of(log_of(clocks).write(tmp_path / "binlog.000001"), replica=Replica(workers=[2, 64]))
    assert [(point.workers, round(point.speedup), point.beyond_measured) for point in summary.curve] == [
        (2, 2, False),
        (64, 5, True),
    ]
    assert (summary.recommended_workers, round(summary.ceiling)) == (5, 5)


def test_rows_durations_cores_and_filters_change_the_cost(tmp_path):
    log = log_of(independent(400))
    log.transaction(1, 401, rows=3000, tables=["archive.log_2026"])
    path = log.write(tmp_path / "binlog.000001")
    assert summary_of(path).speedup_at(8) < 1.3
    filtered = Replica(filters=Filters(wild_ignore_table=["arch%.log\\_%"]))
    assert summary_of(path, replica=filtered).speedup_at(8) > 7.5
    assert summary_of(path, replica=replace(filtered, cores=3)).speedup_at(8) == pytest.approx(3, rel=0.02)
    log = log_of(independent(400))
    log.time += 60
    log.gtid(1, 401).query("ALTER TABLE t FORCE", exec_time=60).write(path)
    assert summary_of(path).speedup_at(8) < 1.01


def test_filtered_rows_beside_kept_ones_cost_next_to_nothing(tmp_path):
    log = Log()
    for parent, number in independent(600):
        log.gtid(parent, number).query("BEGIN").rows([number])
        log.rows(range(300 * number, 300 * number + 300), "shop.bulk").xid() if number % 10 == 0 else log.xid()
    path = log.write(tmp_path / "binlog.000001")
    assert summary_of(path, replica=Replica(filters=Filters(ignore_table=["shop.bulk"]))).speedup_at(8) > 7.5
    assert "leave no transaction" in summary_of(path, replica=Replica(filters=Filters(do_db=["SHOP"]))).warnings[0]


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ({"do_db": ["a"], "ignore_db": ["a"]}, ["a.x", "a.y"]),
        ({"ignore_db": ["a"], "do_table": ["a.x", "b.x"]}, ["b.x"]),
        ({"do_table": ["a.x"], "wild_ignore_table": ["a.%"]}, ["a.x"]),
        ({"ignore_table": ["a.x"], "wild_do_table": ["_.x"]}, ["b.x"]),
    ],
)
def test_filter_rules_in_the_servers_order(rules, kept):
    assert [name for name in ("a.x", "a.y", "b.x") if filters.keeps_table(name, Filters(**rules))] == kept


def test_cutting_into_pieces_at_drains_changes_nothing(corpus, monkeypatch):
    path, scan = corpus / "formats/8.0-commit-order", rows.Scan.of(Input(), Source())
    whole = simulated(path).seconds(8)
    monkeypatch.setattr(piece, "MOST_ROWS", 400)
    with catalogue(path, scan.reading) as found:
        parts = list(piece.pieces(rows.in_order("", found.streams[0].series(), scan, rows.Remarks([]))))
    assert len(parts) > 4
    assert sum(simulation_of(part, Replica(), Costs()).seconds(8) for part in parts) == pytest.approx(whole)
