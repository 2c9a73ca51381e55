"""Logs as people keep them give the same rows as clean ones."""

import bz2
import gzip
import lzma
import shutil
import subprocess
import sys
import tarfile
from types import SimpleNamespace

import pytest
import zstandard

import mtsanalyze
from mtsanalyze import Input, Source
from tests.binlogs import START, Log, independent, log_of
from tests.conftest import SAMPLES, cli, column, rows_of, summary_of, without

LOGS = sorted((SAMPLES / "after").iterdir())
COMPRESSORS = {"gz": gzip.compress, "zst": zstandard.compress, "xz": lzma.compress, "bz2": bz2.compress}


@pytest.fixture(scope="module")
def clean():
    return rows_of(SAMPLES / "after")


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_logs_are_known_by_content(tmp_path, clean, suffix):
    first, second = (log.read_bytes() for log in LOGS)
    (tmp_path / f"{LOGS[0].name}.{suffix}").write_bytes(
        COMPRESSORS[suffix](first[:5000]) + COMPRESSORS[suffix](first[5000:])
    )
    (tmp_path / LOGS[1].name).write_bytes(COMPRESSORS[suffix](second))
    assert rows_of(tmp_path) == clean


@pytest.mark.parametrize("case", ["8.4-relay", "8.0-commit-order"])
def test_a_tar_archive_in_any_order(corpus, case):
    folder = corpus / "formats" / case
    with tarfile.open("backup.tgz", "w:gz") as archive:
        for path in sorted(folder.iterdir(), reverse=True):
            archive.add(path, f"var/lib/mysql/{path.name}")
    assert rows_of("backup.tgz") == rows_of(folder)
    assert summary_of("backup.tgz") == summary_of(folder)


def archived_in_reverse(paths):
    with tarfile.open("backup.tar", "w") as archive:
        for path in reversed(paths):
            archive.add(path, path.name)
    return "backup.tar"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_transaction_that_spans_two_relay_logs_of_an_unsorted_archive(corpus, tmp_path, pack):
    whole = corpus / "formats/8.4-relay/relay.000002"
    content, expected = whole.read_bytes(), rows_of(whole)

    def end_of_event(start):
        return start + int.from_bytes(content[start + 9 : start + 13], "little")

    cut = end_of_event(expected[len(expected) // 2]["start_pos"])
    halves = [tmp_path / "relay.000002", tmp_path / "relay.000003"]
    halves[0].write_bytes(pack(content[:cut]))
    halves[1].write_bytes(pack(content[: end_of_event(4)] + content[cut:]))
    found = mtsanalyze.transactions(archived_in_reverse(halves))
    assert found.to_arrow()["gtid"].to_pylist() == column(expected, "gtid")
    assert found.warnings == []
    assert rows_of("backup.tar") == rows_of(halves)


def test_ddl_is_followed_in_the_order_of_the_logs_in_an_unsorted_archive(tmp_path):
    first = Log().gtid(0, 1).query("CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, UNIQUE KEY (n))")
    second = Log(created=START + 1)
    for number, row in enumerate([(1, 10), (2, 20), (3, 30), (4, 20)], start=1):
        second.gtid(number - 1, number).query("BEGIN").pairs([row], "shop.t").xid()
    logs = [first.write(tmp_path / "binlog.000001"), second.write(tmp_path / "binlog.000002")]
    rows = rows_of(archived_in_reverse(logs), source=Source(as_if="writeset"))
    assert column(rows, "last_committed")[1:] == [0, 1, 1, 2]
    assert rows == rows_of(logs, source=Source(as_if="writeset"))


def test_a_data_directory_with_copies_and_an_odd_name(tmp_path, clean):
    folder = shutil.copytree(SAMPLES / "after", tmp_path / "my [logs] *,%20 ü{a}")
    (folder / "ibdata1").write_bytes(bytes(50_000))
    (folder / "binlog.index").write_text("./binlog.000002\n")
    (folder / f"{LOGS[0].name}.gz").write_bytes(gzip.compress(LOGS[0].read_bytes()))
    (folder / "old").mkdir()
    (folder / "old" / LOGS[1].name).write_bytes(LOGS[1].read_bytes()[:9000])
    assert rows_of(folder) == clean
    assert mtsanalyze.analyze(folder, out=folder / "a [b]").to_spark().count() == len(clean)


def test_renamed_logs(tmp_path, clean):
    for log, name in zip(LOGS, ("tuesday", "a later one.bak"), strict=True):
        shutil.copy(log, tmp_path / name)
    assert without(rows_of(tmp_path), "file") == without(clean, "file")


def test_an_index_from_another_machine(tmp_path, clean):
    shutil.copytree(SAMPLES / "after", tmp_path, dirs_exist_ok=True)
    (tmp_path / "binlog.index").write_bytes("".join(f"D:\\mysql\\{log.name}\r\n" for log in LOGS).encode("utf-16"))
    assert rows_of("binlog.index") == clean


def test_dated_folders_join_and_servers_stay_apart(tmp_path):
    for path, server_id in (
        ("mon/binlog.000009", 1),
        ("tue/binlog.000010", 1),
        ("other/binlog.000009", 2),
        ("tue/binlog.000013", 1),
    ):
        log_of(independent(2), server_id=server_id).write(tmp_path / path)
    summary = summary_of(tmp_path)
    assert [(stream.name, stream.files) for stream in summary.streams] == [("mon/binlog", 3), ("other/binlog", 1)]
    assert summary.warnings == [
        "binlog.000011 to binlog.000012 are missing from stream mon/binlog; the figures cover the other files."
    ]
    assert set(column(rows_of(tmp_path, range=mtsanalyze.Range(stream="other/binlog")), "server_id")) == {2}
    cli("transactions", tmp_path, "--stream", "binlog").refused("mon/binlog", "other/binlog")


def test_standard_input_and_a_closed_pipe():
    command = (
        f"gzip -c {LOGS[0]} | {sys.executable} -m mtsanalyze transactions - --format csv | head -2; "
        f"exit ${{PIPESTATUS[1]}}"
    )
    ran = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr, len(ran.stdout.splitlines())) == (0, "", 2)


def test_reading_past_the_page_cache(clean):
    assert rows_of(SAMPLES / "after", input=Input(page_cache=False)) == clean


def test_the_read_rate_is_held(monkeypatch):
    now = [0.0]
    clock = SimpleNamespace(monotonic=lambda: now[0], sleep=lambda seconds: now.append(now.pop() + seconds))
    monkeypatch.setattr("mtsanalyze.logs.read.host.time", clock)
    rows_of(LOGS[0], input=Input(max_read_rate=100_000))
    assert now[0] == pytest.approx(LOGS[0].stat().st_size / 100_000, rel=0.02)


def test_a_date_after_the_number(tmp_path, clean):
    for log in LOGS:
        shutil.copy(log, f"{log.name}.20261225")
    assert without(rows_of(tmp_path), "file") == without(clean, "file")


def test_a_gap_between_folders_is_named(tmp_path):
    for number in 1, 3:
        log_of(independent(3)).write(tmp_path / f"day{number}/binlog.00000{number}")
    assert "binlog.000002 is missing between" in mtsanalyze.inspect(tmp_path).warnings[0]


def test_a_broken_archive_that_is_no_log_is_passed_over(tmp_path, clean):
    logs = shutil.copytree(SAMPLES / "after", tmp_path / "logs")
    (logs / "error.log.1.gz").write_bytes(gzip.compress(b"text")[:10] + b"\xff" * 50)
    (logs / "binlog.index").write_text("".join(f"./{log.name}\n" for log in LOGS))
    assert rows_of(logs) == rows_of("logs/*.index") == clean


def test_inspect_lists_what_it_cannot_decrypt(corpus):
    paths = [corpus / "formats/8.4-encrypted", LOGS[0]]
    assert [file.encrypted for file in mtsanalyze.inspect(paths).files] == [False, True, True, True]
    ran = cli("inspect", *paths)
    ran.refused("--keyring", "--read-from-remote-server")
    assert ran.out.count("the rest needs --keyring") == 3
