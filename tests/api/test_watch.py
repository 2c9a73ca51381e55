import itertools
import time
from dataclasses import replace
from datetime import datetime

import pytest

import mtsanalyze
from mtsanalyze import Input, Replica, Source
from mtsanalyze.logs.find.catalogue import catalogue
from mtsanalyze.model.causes.facts import KnownSource
from mtsanalyze.report.terminal import live
from mtsanalyze.scan.rows import Remarks, Scan, in_order
from mtsanalyze.scan.window import Window
from tests.conftest import SAMPLES, cli, rows_of


def test_a_growing_folder_is_followed_through_a_rotation(tmp_path):
    first, second = ((SAMPLES / "after" / name).read_bytes() for name in ("binlog.000002", "binlog.000003"))
    rows = rows_of(SAMPLES / "after")
    (tmp_path / "binlog.000002").write_bytes(first[: rows[100]["start_pos"] + 30])
    snapshots = mtsanalyze.watch(tmp_path, interval=0.05)

    def after(count):
        return next(snapshot for snapshot in itertools.islice(snapshots, 4000) if snapshot.transactions >= count)

    assert after(100).transactions == 100
    with open("binlog.000002", "ab") as log:
        log.write(first[rows[100]["start_pos"] + 30 :])
    (tmp_path / "binlog.000003").write_bytes(second)
    last = after(len(rows))
    snapshots.close()
    assert (last.transactions, last.file, last.position) == (len(rows), "binlog.000003", rows[-1]["end_pos"])
    assert last.top_cause.table == "shop.invoice_numbers"


def test_output_that_is_no_terminal_gets_lines():
    assert len(cli("watch", SAMPLES / "after", "--count", 2, "--interval", "50ms").out.splitlines()) == 2
    cli("watch", SAMPLES).refused("--stream")


def test_old_figures_are_shown_under_their_own_time():
    last = rows_of(SAMPLES / "after")[-1]
    snapshots = itertools.islice(mtsanalyze.watch(SAMPLES / "after", interval=0.05), 4000)
    found = next(snapshot for snapshot in snapshots if snapshot.position == last["end_pos"])
    assert found.last_time == last["commit_time"]
    assert found.age_seconds == pytest.approx(time.time() - datetime.fromisoformat(found.last_time).timestamp(), abs=60)
    assert live.line(found).startswith(f"as of {found.last_time[:10]} {found.last_time[11:19]} UTC, ")
    assert not live.line(replace(found, age_seconds=1)).startswith("as of")


def test_catching_up_is_not_taken_for_the_write_rate():
    scan = Scan.of(Input(), Source())
    with catalogue(SAMPLES / "after/binlog.000002", scan.reading) as found:
        (batch,) = in_order("binlog", found.streams[0].series(), scan, Remarks([]))
    window = Window(Replica(), KnownSource(), "8.4.2")
    for second, start in enumerate((0, 1000)):
        window.add(batch.slice(start, 1000))
        rate = window.snapshot(second, None).transactions_per_second
        assert 10 < rate < 70  # the shop's slowest and fastest seconds
    assert window.snapshot(2, None).transactions_per_second == 0
