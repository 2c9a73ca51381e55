"""Every command gives the same figures for the same logs, under each applier."""

import itertools
import shutil
from pathlib import Path

import pytest

import mtsanalyze
import mtsanalyze.spark as mts
from mtsanalyze import Cluster, Measurement, Replica, Source, Thresholds
from mtsanalyze.records.appliers import APPLIERS
from mtsanalyze.spark.session import Spark
from tests.binlogs import GTID, Log
from tests.conftest import rows_of, summary_of

WORKERS = 8
MARIADB_GTID = 162
TRANSACTIONAL_AND_PARALLEL = 12


def write_log(name="binlog.000001", version="8.4.2"):
    """Write one second of a load in which every third transaction updates one hot row."""
    log = Log(version)
    for number in range(1, 301):
        log.time += 0.003
        is_hot = number % 3 == 0
        if "MariaDB" in version:
            flags = TRANSACTIONAL_AND_PARALLEL | 2  # and it has a commit id
            log.event(
                MARIADB_GTID, number.to_bytes(12, "little") + bytes([flags]) + (number // 4).to_bytes(8, "little")
            )
        else:
            log.event(GTID, log.gtid_body(max(number - 3 if is_hot else 1, 0) * (number > 1), number))
            log.query("BEGIN", database=f"shop{number % 3}")
        row = 0 if is_hot else number
        log.update((row, number, 0), (row, number + 1, 0), f"shop{number % 3}.t").xid()
    return log.write(Path("logs", name))


# By case: how the log is written, the replica's settings, and the applier that they lead to.
CASES = {
    "mysql": ({}, {}, "logical-clock"),
    "by database": ({}, {"scheduler": "database"}, "database"),
    "a group's relay log": ({"name": "relay-group_replication_applier.000001"}, {}, "group-replication"),
    "mariadb 10.4": ({"version": "10.4.34-MariaDB-log"}, {}, "mariadb-conservative"),
    "mariadb 10.11": ({"version": "10.11.6-MariaDB-log"}, {}, "mariadb-optimistic"),
    "minimal": ({"version": "10.11.6-MariaDB-log"}, {"parallel_mode": "minimal"}, "mariadb-minimal"),
    "aggressive": ({"version": "10.4.34-MariaDB-log"}, {"parallel_mode": "aggressive"}, "mariadb-aggressive"),
    "galera": ({}, {}, "galera"),
}


def prepared(case):
    written, settings, applier = CASES[case]
    shutil.rmtree("logs", ignore_errors=True)
    write_log(**written)
    source = Source("galera" if applier == "galera" else None)
    options = {"replica": Replica(workers=[1, WORKERS], max_workers=WORKERS, **settings), "source": source}
    summary = summary_of("logs", **options)
    assert summary.applier == applier
    return summary, options


def test_every_applier_has_a_case():
    assert {applier for *_, applier in CASES.values()} == APPLIERS.keys()


@pytest.mark.parametrize("case", CASES)
def test_the_commands_agree(case):
    summary, options = prepared(case)
    speedup = summary.speedup_by_workers[WORKERS]

    rows = rows_of("logs", source=options["source"])
    assert len(rows) == summary.transactions == mtsanalyze.inspect("logs").files[0].transactions
    assert sum(row["serialization_point"] for row in rows) == summary.serialization_points

    explained = mtsanalyze.explain("logs", position=rows[200]["start_pos"], **options)
    assert explained.transaction == rows[200]
    assert explained.applier == summary.applier or summary.applier == "database"  # it explains the log's own clock

    assert mtsanalyze.whatif("logs", **options).curve == summary.curve
    thresholds = Thresholds(workers=WORKERS, min_speedup=0, min_transactions=1)
    assert mtsanalyze.gate("logs", thresholds=thresholds, **options).checks[0].value == speedup

    timed = options | {"replica": Replica(**vars(options["replica"]) | {"measured": [Measurement(1, 2.0)]})}
    planned = summary_of("logs", **timed).streams[0].forecast
    alone = mtsanalyze.forecast("logs", workers=planned.workers, **timed)
    assert {name: getattr(alone, name) for name in vars(planned)} == vars(planned)

    if not options["source"].as_if:  # `watch` has no --as-if
        snapshots = mtsanalyze.watch("logs", interval=0.05, replica=options["replica"])
        seen = next(each for each in itertools.islice(snapshots, 4000) if each.transactions == len(rows))
        snapshots.close()
        assert (seen.speedup, seen.recommended_workers) == (speedup, summary.recommended_workers)
        assert seen.median_max_parallelism == summary.max_parallelism.p50
        assert (seen.top_cause and seen.top_cause.cause) == next((each.cause for each in summary.causes), None)


@pytest.mark.spark
def test_the_dataframes_agree():
    spark = Spark(Cluster()).session()
    mts.register(spark)
    for case in "a group's relay log", "mariadb 10.4", "galera":  # tests/spark has the others
        summary, options = prepared(case)
        as_if = {"as_if": options["source"].as_if} if options["source"].as_if else {}
        transactions = spark.read.format("binlog").options(**as_if).load(str(Path("logs").absolute()))
        curve = mts.worker_curve(transactions, replica=options["replica"]).collect()
        assert [point.speedup for point in curve] == [point.speedup for point in summary.curve]
