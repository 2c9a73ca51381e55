"""Every input that changes the result is in the key of an incremental run."""

import os
import shutil
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path

import pandas
import pytest

import mtsanalyze
from mtsanalyze import Filters, Input, Measurement, Range, Replica, Source
from tests.binlogs import SOURCE, START, Log, independent, log_of
from tests.conftest import DATA, summary_of


def at(seconds):
    return datetime.fromtimestamp(START + seconds, UTC)


def status(offset):
    """Return the status of two channels, of which only the second follows our logs."""
    channels = ("other.000009", 4, 9), ("binlog.000001", offset, 1)
    form = "Relay_Source_Log_File: {}\nExec_Source_Log_Pos: {}\nSource_Server_Id: {}\n"
    return "".join(form.format(*channel) for channel in channels)


# By group and field, the values that are tried one after another.
CHANGES = {
    Range: {
        "start_datetime": [at(5), at(15)],
        "stop_datetime": [at(5), at(-START)],
        "start_position": [1000, "binlog.000001:2000"],
        "stop_position": [1000, "binlog.000001:2000"],
        "include_gtids": [f"{SOURCE}:1-9", ""],
        "exclude_gtids": [f"{SOURCE}:1-9", f"{SOURCE}:1-19"],
        "server_ids": [[1], [2]],
        "exclude_server_ids": [[1], [2]],
        "stream": ["binlog"],
        "replica_status": [status(1000), status(2000)],
    },
    Input: {
        "schema": ["keyed.sql", "keyless.sql"],
        "skip_damaged": [True],
        "verify_checksums": [False],
        "show_values": [True],
    },
    Source: {
        "as_if": ["writeset", "writeset-session", "galera"],
        "history_size": [3, 30],
        "version": ["5.7", "8.4"],
        "alter": ["add.sql", "drop.sql"],
    },
    Replica: {
        "workers": [[3]],
        "max_workers": [3],
        "scheduler": ["database"],
        "preserve_commit_order": [False],
        "checkpoint_group": [32],
        "pending_jobs_size_max": [1024],
        "cores": [1],
        "filters": [Filters(ignore_db="shop")],
        "measured": [[Measurement(1, 2)], [Measurement(1, 3)]],
        "calibration": [DATA / "saved/1/calibration.json", DATA / "saved/2/calibration.json"],
        "version": ["10.4-MariaDB"],
        "platform": ["rds"],
        "parallel_mode": ["minimal", "aggressive"],
        "usual_parallel_mode": ["minimal"],
        "parallel_max_queued": [100],
    },
}
NOT_TRIED = {
    Input: {"keyring", "max_read_rate", "page_cache", "temp_dir", "login"},  # they decide only how bytes are fetched
    Replica: {"log", "log_workers"},  # they act through the costs, as `measured` does
}
# What a setting is tried beside, since it does little or nothing alone.
BESIDE = {
    (Source, "history_size"): [{}, {"source": {"as_if": "writeset"}}],
    (Source, "version"): [{}, {"input": {"schema": "keyed.sql"}}, {"source": {"as_if": "writeset"}}],
    (Source, "alter"): [{"input": {"schema": "keyed.sql"}}],
}


@pytest.fixture
def logs(corpus):
    log = Log()
    for last_committed, number in independent(60):
        log.time += 1
        log.server_id = 1 + number % 2
        log.gtid(number - 1 if number % 3 else last_committed, number).query("BEGIN")
        log.update((number % 4, number, 0), (number % 4, number, 1), "shop.t").xid()
    log.write(Path("logs/binlog.000001"))
    shutil.copytree(corpus / "formats/mariadb-10.11", "mariadb")
    Path("keyed.sql").write_text("USE shop; CREATE TABLE t (id INT PRIMARY KEY, n INT, m INT);")
    Path("keyless.sql").write_text("USE shop; CREATE TABLE t (id INT, n INT, m INT);")
    Path("add.sql").write_text("ALTER TABLE shop.t ADD UNIQUE KEY (m);")
    Path("drop.sql").write_text("ALTER TABLE shop.t DROP PRIMARY KEY;")


def test_every_setting_is_tried():
    for group, changes in CHANGES.items():
        assert {field.name for field in fields(group)} == changes.keys() | NOT_TRIED.get(group, set())


@pytest.mark.parametrize(("group", "name"), [(group, name) for group in CHANGES for name in CHANGES[group]])
def test_a_run_with_one_setting_changed_equals_a_fresh_one(logs, group, name):
    path = "mariadb" if group is Replica and ("parallel" in name or name == "version") else "logs"
    for beside in BESIDE.get((group, name), [{}]):
        for change in [{}, *({name: value} for value in CHANGES[group][name]), {}]:
            options = {
                kind.__name__.lower(): kind(**beside.get(kind.__name__.lower(), {}), **change if kind is group else {})
                for kind in CHANGES
            }
            continued = mtsanalyze.analyze(path, out="out", **options)
            fresh = mtsanalyze.analyze(path, **options)
            assert continued.summary == fresh.summary
            pandas.testing.assert_frame_equal(continued.to_pandas(), fresh.to_pandas())


def test_the_range_names_the_channel_that_follows_these_logs(logs):
    summary = summary_of("logs", range=Range(replica_status=status(2000)))
    assert summary.settings.range == {"start_position": "binlog.000001:2000"}


def test_another_log_with_the_same_size_and_time_is_read():
    path = log_of(independent(9)).write(Path("binlog.000001"))
    mtsanalyze.analyze(path, out="out")
    before = path.stat()
    log_of([(number, number + 1) for number in range(9)], created=START + 1).write(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert mtsanalyze.analyze(path, out="out").summary.serialization_points == 9
    path.chmod(0o600)
    assert mtsanalyze.analyze(path, out="out").logs_read == 0
