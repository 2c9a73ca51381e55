"""MariaDB's modes: their rules on small vectors, and their figures against what a real replica did."""

import lzma
import statistics
from pathlib import Path

import numpy as np
import pytest

import mtsanalyze
from benchmarks.rig import mariadb_accuracy as accuracy
from benchmarks.rig.mariadb import RUNS
from mtsanalyze import Filters, Measurement, Replica, Thresholds
from mtsanalyze.model.appliers import simulation_of
from mtsanalyze.model.appliers.mariadb.scheduler import JOINS, OPENS, SPECULATES, WAITS, Batches, Logged
from mtsanalyze.model.causes.facts import KnownSource
from mtsanalyze.model.replica.scheduler import Limits, Load
from mtsanalyze.model.totals import caveats
from mtsanalyze.model.totals.measure import Model, measure
from mtsanalyze.mysql import gtid_flags
from mtsanalyze.records import appliers
from mtsanalyze.records.summary import Costs
from tests.conftest import DATA, SAMPLES, cli, summary_of

PLAIN = gtid_flags.TRANSACTIONAL | gtid_flags.ALLOW_PARALLEL
WAITED = PLAIN | gtid_flags.WAITED
MYISAM = gtid_flags.ALLOW_PARALLEL
SKIPS = gtid_flags.TRANSACTIONAL
DDL = gtid_flags.DDL | gtid_flags.ALLOW_PARALLEL

ONE_CLIENT = RUNS / "tuning/first-30/binlog.000001.xz"
FALLING = RUNS / "held-out/anywhere-50/binlog.000001.xz"
MYSQL = SAMPLES / "before"


def applier(mode, flags, **given):
    count = len(flags)
    columns = {"domain": [0] * count, "commit_id": [-1] * count, "size": [100] * count, "rival": [-1] * count}
    ints = {name: np.array(given.get(name, usual)) for name, usual in columns.items()}
    lock_at = np.array(given.get("lock_at", [0] * count), float)
    logged = Logged(place=np.arange(len(flags)), flags=np.array(flags), lock_at=lock_at, rival_at=lock_at, **ints)
    return Batches(logged, mode, 1000, repeated=1.0)


def applied(mariadb, work, workers=4):
    """When each has committed with all before it, and the retries."""
    none = np.empty(0)
    load = Load(np.full(len(work), -1), np.array(work, float), none, none, np.array([len(work)]), none, none, none)
    limits = Limits(workers, 512, np.inf, np.inf, 0.0, 0.0)
    settled = np.zeros(len(work) + 1)
    mariadb.settle(load, limits, settled)
    return settled[1:].tolist(), mariadb.retries(load, limits)


@pytest.mark.parametrize(
    ("mode", "roles"),
    [
        ("optimistic", [OPENS, SPECULATES, WAITS, WAITS, WAITS, OPENS, OPENS, SPECULATES]),
        ("aggressive", [OPENS, SPECULATES, SPECULATES, SPECULATES, WAITS, OPENS, OPENS, SPECULATES]),
        ("conservative", [OPENS] * 8),
        ("minimal", [OPENS] * 8),
    ],
)
def test_the_flags_decide_each_role(mode, roles):
    assert applier(mode, [PLAIN, PLAIN, WAITED, SKIPS, MYISAM, DDL, PLAIN, PLAIN]).plan.role.tolist() == roles


def test_a_commit_group_excuses_a_wait_only_until_its_batch_is_mixed():
    flags = [PLAIN, WAITED, PLAIN, WAITED]
    assert applier("optimistic", flags, commit_id=[7, 7, 9, 9]).plan.role.tolist() == [OPENS, JOINS, SPECULATES, WAITS]
    assert applier("conservative", flags, commit_id=[7, 7, 9, 9]).plan.role.tolist() == [OPENS, JOINS, OPENS, JOINS]
    assert applier("minimal", flags, commit_id=[7, 7, 9, 9]).plan.role.tolist() == [OPENS] * 4


def test_later_ones_overtake_one_that_waits_but_not_ddl():
    assert applied(applier("optimistic", [PLAIN, WAITED, PLAIN]), [2, 1, 3]) == ([2, 3, 3], 0)
    assert applied(applier("optimistic", [PLAIN, DDL, PLAIN]), [2, 1, 3]) == ([2, 3, 6], 0)


def test_a_worker_is_held_until_its_transaction_commits_in_order():
    assert applied(applier("optimistic", [PLAIN] * 3), [5, 1, 1], workers=2)[0] == [5, 5, 6]


def test_domains_are_independent_but_in_minimal_mode():
    assert applied(applier("conservative", [PLAIN] * 4, domain=[0, 1, 0, 1]), [1] * 4) == ([1, 1, 2, 2], None)
    assert applied(applier("minimal", [PLAIN] * 4, domain=[0, 1, 0, 1]), [1] * 4)[0] == [1, 2, 3, 4]


def test_a_transaction_beyond_the_queue_holds_up_the_reader():
    assert applied(applier("optimistic", [PLAIN] * 2, size=[4000, 100]), [4, 4])[0] == [4, 7]


def test_who_comes_second_to_a_lock_waits_and_who_comes_first_is_retried():
    rivals = applier("optimistic", [PLAIN] * 2, rival=[-1, 0], lock_at=[0, 0.5])
    assert applied(rivals, [4, 6]) == ([4, 4 + 3], 0)
    assert applied(rivals, [10, 2]) == ([10, 10 + 2], 1)
    assert applied(rivals, [10, 2], workers=1) == ([10, 12], 0)


def test_the_error_on_workloads_that_were_set_aside():
    points = [point for folder in sorted((RUNS / "held-out").iterdir()) for point in accuracy.points_of(folder)]
    errors = [point.error for point in points]
    assert statistics.median(errors) <= 0.08
    assert max(errors) <= 0.25
    many = [point for point in points if point.retries >= 20]
    assert many
    assert all(0.5 < point.predicted_retries / point.retries < 2 for point in many)


def test_a_filtered_table_has_no_conflicts():
    piece = accuracy.piece_of(ONE_CLIENT)
    assert simulation_of(piece, Replica(), Costs()).retries(32) > 50
    assert simulation_of(piece, Replica(filters=Filters(ignore_table=["s0.counter"])), Costs()).retries(32) == 0


@pytest.mark.parametrize(
    ("replica", "mode"),
    [
        (Replica(), "optimistic"),
        (Replica(version="10.4-MariaDB"), "conservative"),
        (Replica(version="10.4-MariaDB", parallel_mode="aggressive"), "aggressive"),
    ],
)
def test_the_default_mode_is_that_of_the_replicas_version(replica, mode):
    tally = measure(accuracy.piece_of(ONE_CLIENT), Model(replica), KnownSource())
    assert tally.census.appliers == {f"mariadb-{mode}": 400}


def test_an_old_server_defaults_to_conservative():
    versions = ("10.4.32-MariaDB-log", "10.5.8-MariaDB", "11.4.2-MariaDB", "")
    assert list(map(appliers.default_parallel_mode, versions)) == ["conservative", *["optimistic"] * 3]


def test_the_recommendation_heeds_a_curve_that_falls():
    """The real replica was quickest with 8 and 16 workers, and a tenth slower with 32."""
    summary = summary_of(FALLING)
    (stream,) = summary.streams
    assert stream.recommended_workers <= 8 < stream.slower_from <= 32
    assert stream.recommended_speedup > 1.05 * stream.speedup_at(32)
    assert not any("skip this" in step.text for step in stream.steps)
    assert (summary.applier, stream.causes[0].cause, stream.causes[0].table) == (
        "mariadb-optimistic",
        "hot-row",
        "s0.counter",
    )


def test_whatif_sets_the_modes_side_by_side():
    scenarios = mtsanalyze.whatif(ONE_CLIENT).scenarios
    modes = {each.name: each.speedups[32] for each in scenarios if each.group == "mode"}
    assert modes == {
        "minimal": 1,
        "conservative": 1,
        "optimistic": modes["aggressive"],
        "aggressive": pytest.approx(2.8, 0.15),
    }


def test_every_output_names_its_applier():
    options = ("--parallel-mode", "aggressive")
    cli("analyze", ONE_CLIENT, "--out", "saved", "--html", "report.html", *options)
    assert "aggressive mode" in Path("report.html").read_text()
    for command in (
        ("analyze", "saved"),
        ("whatif", ONE_CLIENT),
        ("forecast", "saved", "--workers", 8, "--measured", "1=3"),
        ("gate", "saved", "--min-speedup", 1, "--min-transactions", 1),
        ("explain", ONE_CLIENT, "--gtid", "0-1-50"),
    ):
        assert "MariaDB's aggressive mode" in " ".join(cli(*command, *options).out.split())
        assert cli(*command, *options, "--format", "json").json["applier"] == "mariadb-aggressive"


def test_the_forecast_follows_the_mode():
    def peak(mode):
        replica = Replica(parallel_mode=mode, measured=[Measurement(1, 300)])
        return mtsanalyze.forecast(ONE_CLIENT, workers=8, replica=replica).peak_lag_seconds

    assert peak("conservative") / peak("optimistic") == pytest.approx(2.8, 0.15)


def test_explain_names_the_rival():
    piece = accuracy.piece_of(ONE_CLIENT)
    earlier, later = [row for row in range(len(piece)) if "s0.counter" in piece.value("tables", row)][10:12]
    found = mtsanalyze.explain(ONE_CLIENT, gtid=piece.value("gtid", later))
    assert (found.reason.cause, found.reason.table) == ("hot-row", "s0.counter")
    assert found.waited_for["gtid"] == piece.value("gtid", earlier)
    assert found.replica_parallelism == later - earlier - 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("analyze", MYSQL, "--parallel-mode", "optimistic"), "these are MySQL's"),
        (("analyze", MYSQL, "--parallel-max-queued", "1M"), "these are MySQL's"),
        (("explain", MYSQL, "--time", "2000-01-01", "--parallel-mode", "minimal"), "these are MySQL's"),
        (("analyze", ONE_CLIENT, "--parallel-mode", "eager"), "minimal, conservative, optimistic, aggressive"),
        (("analyze", ONE_CLIENT, "--parallel-mode", "minimal", "--scheduler", "database"), "no DATABASE"),
        (("analyze", ONE_CLIENT, "--parallel-mode", "minimal", "--no-preserve-commit-order"), "commits in order"),
        (("analyze", ONE_CLIENT, "--parallel-mode", "minimal", "--as-if", "writeset"), "different appliers"),
        (("analyze", ONE_CLIENT, "--parallel-mode", "minimal", "--replica-version", "8.4"), "names MySQL"),
    ],
)
def test_a_flag_that_does_not_fit_is_refused(arguments, words):
    cli(*arguments).refused(words)


def test_a_baseline_of_the_first_release_is_judged_by_its_commit_groups():
    baseline = Path("baseline.json")
    baseline.write_bytes(lzma.decompress((DATA / "mariadb/first-baseline.json.xz").read_bytes()))
    same = RUNS / "held-out/waited-first-15/binlog.000001.xz"
    limits = Thresholds(min_transactions=100)
    verdict = mtsanalyze.gate(same, baseline=baseline, thresholds=limits)
    assert (verdict.verdict, verdict.checks[0].value) == ("pass", pytest.approx(0, abs=0.01))
    assert "--update-baseline" in verdict.notes[0]
    assert mtsanalyze.gate(ONE_CLIENT, baseline=baseline, thresholds=limits).verdict == "regression"
    assert mtsanalyze.gate(summary_of(same), baseline=baseline, thresholds=limits).verdict == "pass"


def test_a_version_with_the_change_stream_applier_gets_a_note():
    assert not caveats.on_change_stream_applier(["9.7.0", "12.1.2-MariaDB"])
    assert any("Change Stream Applier" in note for note in summary_of(MYSQL, replica=Replica(version="26.7")).notes)
