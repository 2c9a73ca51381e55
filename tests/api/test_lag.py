"""`lag` on the logs of real replicas. The planted reasons and mysqlbinlog's peaks are in `planted.json`."""

import json
import lzma
import re
from datetime import datetime
from pathlib import Path

import pytest

import mtsanalyze
from tests import manual
from tests.binlogs import GTID, Log
from tests.conftest import DATA, ROOT, SAMPLES, cli
from tests.model.lag.replicas import Change, applied, steady, write
from tests.test_docs import keys_of

PLANTED = sorted(path.parent.name for path in DATA.glob("lag/*/planted.json"))


@pytest.mark.parametrize("case", PLANTED)
@pytest.mark.parametrize("helped", [False, True], ids=["alone", "with-schema-and-source"])
def test_a_planted_incident_gets_its_reason_and_table(corpus, case, helped):
    folder = corpus / "lag" / case
    planted = json.loads((folder / "planted.json").read_text())
    more = ["--schema", folder / "schema.sql"] if helped else []
    if helped and (folder / "source").exists():
        more += ["--source-log", folder / "source"]
    found = cli("lag", folder / "replica", "--max-lag", 1, "--format", "json", *more).json
    for key in "transactions", "peak_lag_seconds", "peak_lag_gtid":
        assert found[key] == planted[key]
    assert found["workers"] == planted["replica_log_workers"]
    expected = [(planted["reason"], planted["table"])] if planted["reason"] else []
    assert [(each["reason"], each["table"]) for each in found["incidents"]] == expected
    assert all(each["steps"] and each["evidence"] for each in found["incidents"])
    assert (found["now"], found["warnings"]) == (None, [])


@pytest.mark.parametrize("case", [case for case in PLANTED if case != "none"])
def test_a_range_that_begins_inside_an_incident_changes_no_reason(corpus, case):
    logs = corpus / "lag" / case / "replica"
    whole = mtsanalyze.lag(logs, max_lag=1).worst
    start, end = map(datetime.fromisoformat, (whole.start, whole.end))
    for begins in start + (end - start) / 2, end:
        (part,) = mtsanalyze.lag(logs, max_lag=1, range=mtsanalyze.Range(start_datetime=begins)).incidents
        assert (part.reason, part.table, part.evidence) == (whole.reason, whole.table, whole.evidence)


def test_the_rates_are_those_of_the_rise_and_not_of_the_catching_up():
    sale = SAMPLES / "sale"
    worst = mtsanalyze.lag(sale / "replica", source_log=sale / "source").worst
    written, applied_in = map(float, re.findall(r"([\d.]+) s\b", worst.evidence[0]))
    assert applied_in - written > worst.peak_lag_seconds / 2


def test_a_scan_is_a_guess_until_the_schema_shows_no_index(corpus):
    folder = corpus / "lag/table-scan"
    guessed = mtsanalyze.lag(folder / "replica", max_lag=1).worst
    known = mtsanalyze.lag(folder / "replica", max_lag=1, input=mtsanalyze.Input(schema=folder / "schema.sql")).worst
    assert (guessed.certain, known.certain, known.could_be) == (False, True, [])
    assert not any(step.sql for step in guessed.steps)
    assert any(re.match(r"Index .* of app_store\.stock", step.text) for step in known.steps)


def test_the_manual_shows_what_is_printed(corpus):
    example = manual.blocks(ROOT / "docs/lag.md", "text")[0]
    folder = corpus / "lag/table-scan"
    printed = cli("lag", folder / "replica", "--schema", folder / "schema.sql", "--max-lag", 1).out
    assert printed.startswith(example.partition("\n")[2].removesuffix("...\n"))


def test_every_key_is_documented():
    documented = set(re.findall(r"`(\w+)", "".join(page.read_text() for page in manual.PAGES)))
    assert set(keys_of(mtsanalyze.Lag)) - documented == set()


def test_new_thread_ids_point_to_a_restart(corpus):
    stopped = mtsanalyze.lag(corpus / "lag/applier-stopped/replica", max_lag=1).worst
    locked = mtsanalyze.lag(corpus / "lag/reader-holds-lock/replica", max_lag=1).worst
    assert (stopped.could_be[0], locked.could_be[0]) == ("applier-stopped", "lock")
    assert {each.worker for each in stopped.timeline.transactions} == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("path", "instead"),
    [
        ("lag/table-scan/source", "mtsanalyze forecast"),
        ("formats/mariadb-10.11", "mtsanalyze forecast"),
        ("formats/5.7-multi-schema", "mtsanalyze forecast"),
        ("formats/8.4-relay", "relay log"),
    ],
)
def test_a_log_without_lag_never_says_0(corpus, path, instead):
    found = cli("lag", corpus / path, "--format", "json", "--html", "lag.html").json
    assert (found["peak_lag_seconds"], found["workers"], found["lag"], found["incidents"]) == (None, None, [], [])
    assert instead in found["notes"][0]
    assert "do not show the replica's lag" in cli("lag", corpus / path).out


@pytest.mark.parametrize("version", ["5.7.44", "8.0.36"])
def test_a_replica_of_an_old_source_is_told_what_to_use(version):
    log = Log(version, server_id=2)
    log.server_id = 1
    log.event(GTID, log.gtid_body(0, 1)[:-7]).query("BEGIN", exec_time=42).rows([1]).xid()
    found = mtsanalyze.lag(log.write(Path("binlog.000001")))
    assert (found.untimed_transactions, found.own_transactions, found.peak_lag_seconds) == (1, 0, None)
    assert "mysql://" in found.notes[0]
    assert "reached about 42 s" in found.notes[1]


def test_a_compressed_log_gives_the_same(corpus):
    packed = DATA / "lag/ddl/replica/binlog.000001.xz"
    Path("binlog.000001").write_bytes(lzma.decompress(packed.read_bytes()))
    assert mtsanalyze.lag(packed, max_lag=1) == mtsanalyze.lag("binlog.000001", max_lag=1)


def test_two_servers_logs_and_a_bad_limit_are_refused(corpus):
    cli("lag", corpus / "lag/table-scan").refused("2 streams", "--stream")
    cli("lag", corpus / "lag/none/replica", "--max-lag", 0).refused("--max-lag")


def test_the_terminal_and_the_page_show_the_answer_and_keep_a_name_as_text():
    name = "shop.<script>[bold]\x1b[2J"
    troubles = [Change(3.001, cost=2), Change(8.001, cost=4, table=name, rows=9000)]
    log = write(Path("binlog.000001"), applied(steady(0, 20) + troubles))
    shown = cli("lag", log, "--max-lag", 1, "--html", "lag.html").out
    assert shown.startswith("The replica fell 4 s behind, because of a big transaction on shop.<script>[bold]")
    assert "2 incidents above 1 s" in shown
    assert "\x1b" not in shown
    page = Path("lag.html").read_text()
    assert "shop.&lt;script&gt;" in page
    assert "shop.<script>" not in page
    assert page.index("Lag over time") < page.index("Incident 2") < page.index("What each worker did")
    assert page.index("What each worker did") < page.index("Incident 1")
