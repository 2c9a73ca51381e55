import itertools

import mtsanalyze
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
