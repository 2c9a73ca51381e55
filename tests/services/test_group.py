"""A real group, for each version in MTS_TEST_VERSIONS whose group can keep to loopback. Each takes two minutes."""

import os
import subprocess
import time

import pyarrow as pa
import pytest

import mtsanalyze
from benchmarks.clusters import shop
from benchmarks.clusters.group import group
from mtsanalyze import Input, Source
from tests import certified
from tests.conftest import summary_of
from tests.services.pasting import paste

VERSIONS = [each for each in os.environ.get("MTS_TEST_VERSIONS", "").split(",") if each.startswith(("8", "9"))]
GROUP = Source("group-replication")
COLLECTED = (
    "SELECT transactions_committed_all_members AS gtids FROM performance_schema.replication_group_member_stats "
    "WHERE member_id = @@server_uuid"
)
ODD_ONES = {
    30: ["CREATE TABLE shop.copied (id INT PRIMARY KEY) SELECT id FROM shop.counters"],
    40: ["XA START 'a'", "INSERT INTO shop.events VALUES (-1, 0)", "XA END 'a'", "XA PREPARE 'a'", "XA COMMIT 'a'"],
    50: ["SET gtid_next = 'bbbbbbbb-bbbb-cccc-dddd-eeeeeeeeeeee:1'", "BEGIN", "COMMIT"],
}


@pytest.fixture(scope="module", params=VERSIONS)
def members(request):
    with group(request.param) as found:
        yield found


@pytest.fixture(scope="module")
def logs(members):
    """They go on until the group has collected its garbage, and for over a minute."""
    primary = members.primary
    first = primary.rotate()
    primary.run(*shop.SCHEMA)
    end = time.monotonic() + 62
    collected = members.secondary.run(COLLECTED)
    after_collection = 0
    for place, statement in enumerate(shop.transactions(1, 5000)):
        primary.run(statement, *ODD_ONES.get(place, ()))
        time.sleep(0.05)
        if time.monotonic() > end and members.secondary.run(COLLECTED) != collected:
            after_collection += 1
        if after_collection == 40:
            break
    members.secondary.catch_up(primary)
    return primary.logs_since(first)


def test_the_timestamps_are_the_certifiers(members, logs):
    rows = pa.Table.from_batches(list(mtsanalyze.transactions(logs, source=GROUP))).to_pylist()
    certified.check_group(rows, members.certified())


def test_each_log_and_server_shows_the_group(members, logs):
    for paths in logs, f"mysql://root@127.0.0.1:{members.secondary.port}":
        summary = summary_of(paths)
        assert summary.streams[0].member_of == "group-replication"
        assert any("--as-if group-replication" in note for note in summary.notes)
    assert summary_of(members.relay_logs()).applier == "group-replication"


def test_dropping_a_foreign_key_gains_what_was_promised(members, logs, tmp_path):
    primary = members.primary
    login = ["--no-defaults", "-h127.0.0.1", f"-P{primary.port}", "-uroot"]
    dump = [primary.program("mysqldump"), *login, "--no-data", "--set-gtid-purged=OFF", "--databases", "shop"]

    def analyzed(first_id):
        (tmp_path / "schema.sql").write_bytes(subprocess.run(dump, check=True, capture_output=True).stdout)
        first = primary.rotate()
        primary.run(*(f"INSERT INTO shop.orders VALUES ({first_id + at}, {at % 2}, 0)" for at in range(400)))
        return summary_of(primary.logs_since(first), input=Input(schema=tmp_path / "schema.sql"), source=GROUP)

    cause = analyzed(10_000).causes[0]
    assert paste(cause.steps, source=primary) == []
    assert (cause.cause, analyzed(20_000).speedup_at(32)) == (
        "foreign-key",
        pytest.approx(cause.speedup_if_fixed, rel=0.1),
    )
    members.secondary.catch_up(primary)
