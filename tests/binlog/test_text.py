"""mysqlbinlog's text, cut down or printed with other options, is read right or refused by name."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.binlog.test_table_rows import saved_rows
from tests.conftest import SAMPLES, cli, column, rows_of, without


@pytest.fixture
def text(corpus):
    return corpus / "text/8.4-rows-query-plain/mysqlbinlog.txt"


def grepped(text, *options):
    Path("grepped.txt").write_bytes(subprocess.run(["grep", "-a", *options, text], capture_output=True).stdout)
    return "grepped.txt"


@pytest.mark.parametrize("lines", [4, 8, 10])
def test_grep_with_context(corpus, lines):
    text = corpus / "text/5.7-no-checksum-verbose/mysqlbinlog.txt"
    rows, whole = rows_of(grepped(text, "-B1", f"-A{lines}", "last_committed")), rows_of(text)
    assert all(column(rows, name) == column(whole, name) for name in ("start_pos", "last_committed"))


def test_a_later_mysqlbinlog_prints_length_0_for_5_7(corpus):
    text = corpus / "text/5.7-no-checksum-verbose/mysqlbinlog.txt"
    Path("later.txt").write_bytes(text.read_bytes().replace(b"\trbr_only=", b"\ttransaction_length=0\trbr_only="))
    assert b"transaction_length=0" in Path("later.txt").read_bytes()
    assert column(rows_of("later.txt"), "bytes") == column(rows_of(text), "bytes")


def test_forms_that_lack_too_much(text):
    cli("transactions", grepped(text, "--color=always", "last_committed")).refused("--color=never")
    cli("transactions", grepped(text, "-oE", "last_committed=[0-9]+|sequence_number=[0-9]+")).refused("separate lines")
    cli("transactions", grepped(text, "-v", "^#")).refused("--short-form")
    assert "--skip-gtids" in cli("transactions", grepped(text, "-vE", "last_committed=|GTID_NEXT")).err
    Path("hex.txt").write_text("DELIMITER /*!*/;\n# at 4\n# Position  Timestamp   Type   Source ID\n")
    cli("transactions", "hex.txt").refused("--hexdump")


def test_ranges_that_the_text_cannot_serve(corpus, text):
    lines = corpus / "text/8.0-commit-order-grep/mysqlbinlog.txt"
    cli("transactions", lines, "--stop-position", 1000).refused("no start_pos")
    cli("transactions", lines, "--exclude-gtids", "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee:1").refused("no gtid")
    Path("two.txt").write_bytes(text.read_bytes() * 2)
    cli("transactions", "two.txt", "--start-position", 1000).refused("several logs")
    cli("explain", "two.txt", "--position", "binlog.000002:5000").refused("several logs")
    swapped = ("--start-position", "binlog.000003:4", "--stop-position", "binlog.000002:500")
    cli("transactions", SAMPLES / "after", *swapped).refused("Swap them")


@pytest.mark.parametrize("case", ["cases/mariadb-text-xa/binlog.txt", "printed/mariadb-10.11.txt"])
@pytest.mark.parametrize("placed", [b"GTID|Xid", b"GTID"])
def test_mariadb_11_4_gives_no_end_log_pos_inside_a_transaction(corpus, case, placed):
    inside = rb"end_log_pos \d+(?= [^\t]*\t(?!%s|Start|Gtid list|Binlog checkpoint|Rotate|Stop))" % placed
    later, changed = re.subn(inside, b"end_log_pos 0", (corpus / case).read_bytes())
    Path("later.txt").write_bytes(later)
    wanted = without(saved_rows(corpus / case), "stream", "file")
    found = without(saved_rows("later.txt"), "stream", "file")
    assert changed and found[:-1] == wanted[:-1]
    assert found[-1]["end_pos"] in (wanted[-1]["end_pos"], None)  # No `# at` need follow the last.
