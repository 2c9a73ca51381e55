"""The saved analysis: whole or absent, incremental, and readable for ever."""

import dataclasses
import gzip
import json
import os
import shutil
from pathlib import Path

import fsspec
import pandas
import pytest
import zstandard

import mtsanalyze
from mtsanalyze import Cluster, Input, MtsError, Replica, Source
from mtsanalyze.advice import steps
from mtsanalyze.logs.read import storage
from mtsanalyze.records.columns import COLUMNS
from mtsanalyze.saved import folder as local_folder
from mtsanalyze.saved import plan
from mtsanalyze.saved.destination import Destination
from mtsanalyze.saved.documents import load_state
from mtsanalyze.spark.job.runner import Runner
from tests.binlogs import START, independent, log_of
from tests.conftest import SAMPLES, cli, summary_of


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_log(folder, number, count=40):
    clocks = [(max(0, at - number % 7), at + 1) for at in range(count)]
    return log_of(clocks, created=START + 100 * number).write(folder / f"binlog.{number:06}")


@pytest.fixture(params=[1, 30_000, 32 << 20], ids=["a unit per log", "a few logs per unit", "one unit"])
def logs(request, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "_UNIT_BYTES", request.param)
    for number in range(1, 7):
        write_log(tmp_path / "logs", number)
    return tmp_path / "logs"


def assert_as_fresh(analysis, logs, **options):
    fresh = mtsanalyze.analyze(logs, **options)
    assert analysis.summary == fresh.summary
    pandas.testing.assert_frame_equal(analysis.to_pandas(), fresh.to_pandas())


def test_the_summary_and_the_parquet(saved):
    summary = json.loads((saved / "after/summary.json").read_text())
    assert cli("analyze", SAMPLES / "after", "--format", "json").json == summary
    assert [point["workers"] for point in summary["curve"]] == [2**power for power in range(11)]
    assert summary["bytes"] == sum(path.stat().st_size for path in (SAMPLES / "after").iterdir())
    frame = pandas.read_parquet(saved / "after/transactions")
    assert (len(frame), frame["serialization_point"].sum()) == (
        summary["transactions"],
        summary["serialization_points"],
    )
    assert str(frame["commit_time"].dtype) == "datetime64[us, UTC]"


def test_only_new_grown_and_replaced_logs_are_read(logs):
    assert mtsanalyze.analyze(logs, out="out").logs_read == 6
    assert mtsanalyze.analyze(logs, out="out").logs_read == 0
    write_log(logs, 7)
    write_log(logs, 6, count=60)
    log_of(independent(40), created=START + 200).write(logs / "binlog.000002")
    (logs / "binlog.000001").unlink()
    again = mtsanalyze.analyze(logs, out="out")
    assert again.logs_read == 3
    assert_as_fresh(again, logs)


def test_other_replica_settings_need_no_logs(logs):
    replica = Replica(preserve_commit_order=False, checkpoint_group=32, workers=[3, 5])
    fresh = mtsanalyze.analyze(logs, replica=replica).summary
    mtsanalyze.analyze(logs, out="out")
    assert mtsanalyze.analyze(logs, out="out", replica=Replica(scheduler="database")).logs_read == 0
    shutil.rmtree(logs)
    assert summary_of("out", replica=replica) == fresh
    assert mtsanalyze.analyze("out", out="copy", replica=replica).summary == mtsanalyze.load("copy").summary == fresh
    assert len(mtsanalyze.analyze("out", out="out", replica=replica).to_pandas()) == 240
    cli("analyze", "out", "--as-if", "writeset").refused("Give the logs")


def test_keep_history(logs, tmp_path):
    mtsanalyze.analyze(logs, out="out", keep_history=True)
    write_log(logs, 7)
    whole = shutil.copytree(logs, tmp_path / "whole")
    for number in 1, 2, 3:
        (logs / f"binlog.00000{number}").unlink()
    assert_as_fresh(mtsanalyze.analyze(logs, out="out", keep_history=True), whole)
    assert_as_fresh(
        mtsanalyze.analyze(logs, out="out", keep_history=True, replica=Replica(max_workers=4)),
        whole,
        replica=Replica(max_workers=4),
    )
    before = contents(tmp_path / "out")
    cli("analyze", logs, "--out", "out", "--keep-history", "--as-if", "writeset").refused(
        "binlog.000001", "purged", "--as-if"
    )
    cli("analyze", "out", "--out", "out", "--stop-datetime", "2000-01-01").refused("would lose", "another --out")
    assert contents(tmp_path / "out") == before
    assert_as_fresh(mtsanalyze.analyze(logs, out="out"), whole)
    cli("analyze", logs, "--out", "out", "--as-if", "writeset").refused("purged", "--no-keep-history")
    assert "purged logs (3) were let go" in cli("analyze", logs, "--out", "out", "--no-keep-history").err
    assert_as_fresh(mtsanalyze.load("out"), logs)
    (logs / "binlog.000004").unlink()
    assert mtsanalyze.analyze(logs, out="out").summary.files == 3


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_log_that_was_read_while_open_and_then_purged_leaves_a_named_gap(is_closed):
    log = log_of(independent(40))
    first = (log.rotate("binlog.000002") if is_closed else log).write(Path("logs/binlog.000001"))
    mtsanalyze.analyze("logs", out="out", keep_history=True)
    first.unlink()
    for number in 2, 3:
        write_log(Path("logs"), number)
        warnings = mtsanalyze.analyze("logs", out="out").summary.warnings
        named = [each for each in warnings if "binlog.000001" in each and f"after offset {len(log.data)}" in each]
        assert len(named) == len(warnings) == (0 if is_closed else 1)


def test_a_log_that_is_purged_before_it_is_read_again_keeps_its_figures():
    log = write_log(Path("logs"), 1)
    mtsanalyze.analyze("logs", out="out", keep_history=True)
    write_log(Path("logs"), 1, count=50)
    write_log(Path("logs"), 2)
    rows = Runner.rows
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Runner, "rows", lambda *given: log.unlink() or rows(*given))
        cli("analyze", "logs", "--out", "out").refused("binlog.000001", "would be lost")
    assert mtsanalyze.analyze("logs", out="out").summary.transactions == 80


def kept_streams(logs):
    summary = mtsanalyze.analyze(logs, out="out", keep_history=True).summary
    return {stream.name: stream.transactions for stream in summary.streams}


def test_history_outlives_resets(logs):
    kept_streams(logs)
    for count in 10, 20:
        shutil.rmtree(logs)
        log_of(independent(count), created=START + 1000 * count).write(logs / "binlog.000001")
        streams = kept_streams(logs)
    assert (streams.pop("binlog"), sorted(streams.values())) == (20, [10, 240])


def test_history_follows_a_stream_that_is_renamed(tmp_path):
    write_log(tmp_path / "fleet/db1", 1)
    kept_streams("fleet")
    (tmp_path / "fleet/db1/binlog.000001").unlink()
    write_log(tmp_path / "fleet/db1", 2)
    log_of(independent(7), server_id=2).write(tmp_path / "fleet/db2/binlog.000001")
    assert kept_streams("fleet") == {"db1/binlog": 80, "db2/binlog": 7}


def test_history_of_relay_logs(corpus):
    relay = shutil.copytree(corpus / "formats/8.4-relay", Path("relay"))
    whole = mtsanalyze.analyze(relay, out="out", keep_history=True)
    rows = whole.to_pandas()
    for log in sorted(relay.glob("relay.0*"))[:7]:
        log.unlink()
        kept = mtsanalyze.analyze(relay, out="out")
        assert kept.summary == whole.summary
        pandas.testing.assert_frame_equal(kept.to_pandas(), rows)


@pytest.mark.parametrize("left", [0, 2])
@pytest.mark.parametrize("schema", [None, "schema.sql"])
def test_relay_logs_that_come_and_go_stay_one_chain(corpus, left, schema):
    """Each run finds two new relay logs, and so many of the earlier ones."""
    Path("schema.sql").write_text("USE shop; CREATE TABLE t (id INT);")
    logs = sorted((corpus / "formats/8.4-relay").glob("relay.0*"))
    for count in range(2, len(logs) + 2, 2):
        shutil.rmtree("relay", ignore_errors=True)
        Path("relay").mkdir()
        for log in logs[max(0, count - 2 - left) : count]:
            shutil.copy2(log, "relay")
        kept = mtsanalyze.analyze("relay", out="out", keep_history=True, input=Input(schema=schema))
    fresh = mtsanalyze.analyze(logs, input=Input(schema=schema))
    columns = [*COLUMNS, "epoch", "barrier_reason"]
    pandas.testing.assert_frame_equal(kept.to_pandas(columns), fresh.to_pandas(columns))
    assert (kept.summary.bytes, kept.summary.warnings) == (fresh.summary.bytes, fresh.summary.warnings)
    assert kept.summary.max_parallelism == fresh.summary.max_parallelism


def test_a_run_that_follows_ddl_is_incremental_too(corpus, tmp_path):
    twin = corpus / "twins/mixed"
    options = {"input": Input(schema=twin / "schema.sql"), "source": Source("writeset-session", 60)}
    (tmp_path / "logs").mkdir()
    for name in "binlog.000002", "binlog.000003":
        shutil.copy(twin / "commit-order" / name, "logs")
        analysis = mtsanalyze.analyze("logs", out="out", **options)
        assert analysis.logs_read == 1
    assert_as_fresh(analysis, "logs", **options)


def test_a_folder_that_is_not_ours_is_left_alone(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/summary.json").write_text("{}")
    cli("analyze", SAMPLES / "after", "--out", "mine").refused("mine", "left alone")
    assert contents(tmp_path) == {"mine/summary.json": b"{}"}


@pytest.mark.parametrize("out", ["out", "memory://bucket/with-a-copy"])
def test_other_files_beside_the_parts_stay_and_are_not_taken_for_transactions(out):
    write_log(Path("logs"), 1)
    mtsanalyze.analyze("logs", out=out)
    store, folder = fsspec.url_to_fs(f"{out}/transactions")
    (part,) = store.ls(folder, detail=False)
    store.copy(part, f"{folder}/copy.parquet")
    write_log(Path("logs"), 2)
    assert len(mtsanalyze.analyze("logs", out=out).to_pandas()) == len(mtsanalyze.load(out).to_pandas()) == 80
    assert store.exists(f"{folder}/copy.parquet")
    assert not store.exists(part)


def test_a_failed_run_leaves_the_earlier_analysis(logs, tmp_path, monkeypatch):
    mtsanalyze.analyze(logs, out="out", html="out/report.html")
    before = contents(tmp_path / "out")
    damaged = write_log(logs, 7)
    damaged.write_bytes(damaged.read_bytes().replace(b"BEGIN", b"BEGAN", 1))
    cli("analyze", logs, "--out", "out").refused("binlog.000007")
    write_log(logs, 7)
    with monkeypatch.context() as full_disk:
        full_disk.setattr(
            local_folder.os, "fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space left on device"))
        )
        cli("analyze", logs, "--out", "out").refused("No space left")
    assert contents(tmp_path / "out") == before
    assert sorted(os.listdir()) == ["logs", "out"]
    assert mtsanalyze.analyze(logs, out="out").summary.files == 7
    assert contents(tmp_path / "out")["report.html"] == before["report.html"]


def test_two_runs_cannot_share_a_folder():
    with Destination("out").opened(must_keep=False), pytest.raises(MtsError, match="another run"):
        mtsanalyze.analyze(SAMPLES / "after", out="out")


def test_a_damaged_state_or_part_is_made_again(logs, tmp_path):
    first = mtsanalyze.analyze(logs, out="out").summary
    next((tmp_path / "out/transactions").iterdir()).unlink()
    assert mtsanalyze.analyze(logs, out="out").summary == first
    for lose in (lambda state: state.write_text("{")), Path.unlink:
        lose(tmp_path / "out/state.json")
        cli("analyze", logs, "--out", "out").refused("state.json", "--no-keep-history")
        assert mtsanalyze.analyze(logs, out="out", keep_history=False).summary == first


def cut(content):
    return content[: len(content) // 2]


def garbled(content):
    return content[:20] + bytes(byte ^ 0xFF for byte in content[20:60]) + content[60:]


@pytest.mark.parametrize(
    ("folder", "damage", "logs_read"),
    [("transactions", cut, 1), ("transactions", garbled, 1), ("tallies", cut, 0), ("tallies", garbled, 0)],
)
def test_the_next_run_mends_a_damaged_file(tmp_path, monkeypatch, folder, damage, logs_read):
    monkeypatch.setattr(plan, "_UNIT_BYTES", 1)
    write_log(tmp_path / "logs", 1)
    write_log(tmp_path / "logs", 2)
    mtsanalyze.analyze("logs", out="out")
    damaged = min(Path("out", folder).iterdir())
    damaged.write_bytes(damage(damaged.read_bytes()))
    # Damage that leaves the size alone shows only when the file is needed.
    replica = Replica(max_workers=4) if (folder, damage) == ("transactions", garbled) else Replica()
    if damage is garbled:
        write_log(tmp_path / "logs", 3)
        logs_read += 1
    assert mtsanalyze.analyze("logs", out="out", replica=replica).logs_read == logs_read
    mtsanalyze.analyze("logs", out="fresh", replica=replica)
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")


def test_a_cut_part_is_named_when_the_logs_are_not_given(tmp_path):
    mtsanalyze.analyze(write_log(tmp_path / "logs", 1), out="out")
    (part,) = Path("out/transactions").iterdir()
    part.write_bytes(cut(part.read_bytes()))
    cli("analyze", "out").refused(part.name, "same --out")


def test_a_run_with_nothing_new_opens_no_log_and_needs_no_spark(tmp_path, monkeypatch):
    for number in 1, 2:
        log = write_log(tmp_path / "logs", number)
    Path("logs/binlog.000002.gz").write_bytes(gzip.compress(log.read_bytes()))
    first = mtsanalyze.analyze("logs", out="out").summary
    for holder, name in (storage, "open_file"), (Runner, "rows"):
        monkeypatch.setattr(holder, name, None)
    assert mtsanalyze.analyze("logs", out="out").summary == first
    assert mtsanalyze.analyze("logs", out="out", replica=Replica(version="8.0.33")).summary.curve == first.curve


def test_the_state_holds_no_bytes_of_a_log(tmp_path):
    log_of([]).gtid(0, 1).query("CREATE USER app IDENTIFIED BY 'hunter2'").write(tmp_path / "logs/binlog.000001")
    mtsanalyze.analyze("logs", out="out")
    known = zstandard.decompress(load_state("out").known_logs)
    assert b"binlog.000001" in known
    assert b"hunter2" not in known


def test_a_saved_analysis_gives_the_advice_its_schema_again(tmp_path, monkeypatch):
    Path("schema.sql").write_text("USE shop; CREATE TABLE t (id INT NOT NULL);")
    log = log_of(independent(5)).gtid(5, 6).query("ALTER TABLE t ADD PRIMARY KEY (id)")
    log.write(tmp_path / "logs/binlog.000001")
    given = []
    monkeypatch.setattr(steps, "with_steps", lambda summary, schemas, earlier: given.append(schemas) or summary)
    mtsanalyze.analyze("logs", out="out", input=Input(schema="schema.sql"))
    mtsanalyze.analyze("out")
    first, again = (schemas["binlog"].find(("shop", "t")) for schemas in given)
    assert first.primary_key
    assert again == first


@pytest.mark.spark
def test_a_callers_own_session(saved):
    spark = mtsanalyze.load(saved / "after").to_spark().sparkSession
    analysis = mtsanalyze.analyze(SAMPLES / "after", spark=spark, cluster=Cluster())
    assert analysis.summary == mtsanalyze.load(saved / "after").summary
    assert analysis.to_spark(spark).count() == len(analysis.to_pandas()) == 3000
    assert mtsanalyze.analyze(SAMPLES / "after").to_spark().count() == 3000
    assert list(analysis.curve()["workers"])[:2] == [1, 2]


def test_a_newer_format_is_refused(saved, tmp_path):
    newer = dataclasses.replace(mtsanalyze.load(saved / "after").summary, format_version=99)
    (tmp_path / "newer.json").write_text(mtsanalyze.Analysis(newer).to_json())
    cli("report", "newer.json", "--html", "r.html").refused("format_version 99", "Upgrade")


def test_the_state_may_be_larger_than_any_summary(saved, monkeypatch):
    monkeypatch.setattr("mtsanalyze.saved.documents._LARGEST", 10)
    assert load_state(saved / "after").parts


def test_another_schema_is_not_passed_over_in_silence():
    cli("analyze", SAMPLES / "after", "--schema", SAMPLES / "schema.sql", "--out", "out")
    Path("other.sql").write_text("CREATE TABLE t (id INT PRIMARY KEY);")
    cli("analyze", "out", "--schema", "other.sql").refused("Give the logs")
    cli("forecast", "out", "--schema", "other.sql", "--workers", 4, "--measured", "1=9").refused("Give the logs")
