"""What each transaction does to each of its tables, against what mysqlbinlog prints."""

import re
import struct
from collections import Counter

import pytest

from mtsanalyze import Input, Source
from mtsanalyze.logs.find.catalogue import catalogue
from mtsanalyze.scan.rows import Remarks, Scan, in_order
from tests.binlogs import TABLE_MAP, Log
from tests.conftest import cli, column

_COUNTS = ("tables", "table_rows", "table_searched_rows", "table_searched_events")


def saved_batches(path):
    """With the columns that only Parquet has."""
    scan = Scan.of(Input(), Source())
    with catalogue(path, scan.reading) as found:
        [stream] = found.streams
        return list(in_order(stream.name, stream.series(), scan, Remarks([])))


def saved_rows(path):
    return [row for batch in saved_batches(path) for row in batch.to_pylist()]


def printed_counts(text):
    """For each transaction that has rows, the three counts by table."""
    for part in re.split(r"\t(?:Anonymous_)?GTID\t", text)[1:]:
        changed = re.findall(r"^### (INSERT INTO|UPDATE|DELETE FROM) `(.*?)`\.`(.*?)`$", part, re.M | re.S)
        changed = [(verb, database, table.replace("``", "`")) for verb, database, table in changed]
        mapped = re.findall(r"\tTable_map: `(.*?)`\.`(.*?)` mapped to number (\d+)", part, re.S)
        names = {number: f"{database}.{table}" for database, table, number in mapped}
        events = Counter(names[n] for n in re.findall(r"\t(?:Update|Delete)_rows\w*: table id (\d+)", part))
        rows = Counter(f"{database}.{table}" for _, database, table in changed)
        searched = Counter(f"{database}.{table}" for verb, database, table in changed if verb != "INSERT INTO")
        if rows:
            yield {table: (rows[table], searched[table], events[table]) for table in rows}


def counts_of(rows):
    tables = [zip(*(row[name] for name in _COUNTS), strict=True) for row in rows if row["kind"] == "row"]
    return [{table: tuple(counts) for table, *counts in each} for each in tables]


@pytest.mark.parametrize("case", ["5.7-no-checksum", "8.4-rows-query"])
def test_counts_equal_mysqlbinlogs(corpus, tmp_path, case):
    text = (corpus / f"text/{case}-verbose/mysqlbinlog.txt").read_text(errors="replace")
    wanted = list(printed_counts(text))
    assert any(searched for counts in wanted for _, searched, _ in counts.values())
    assert counts_of(saved_rows(corpus / "formats" / case)) == wanted
    assert counts_of(saved_rows(corpus / f"text/{case}-verbose")) == wanted
    (tmp_path / "decoded.txt").write_text(re.sub(r"(?s)\nBINLOG '.*?'/\*!\*/;", "", text))
    assert counts_of(saved_rows(tmp_path / "decoded.txt")) == wanted


def test_compressed_transactions_have_their_counts(corpus):
    rows = [row for row in saved_rows(corpus / "formats/8.0-compressed") if row["kind"] == "row"]
    assert [sum(row["table_rows"]) for row in rows] == column(rows, "rows")
    assert any(sum(row["table_searched_events"]) for row in rows)
    assert None not in column(rows, "thread_id")
    assert column(rows, "original_commit_time") == column(rows, "commit_time")


def test_a_table_that_a_statement_changed_has_no_count(tmp_path):
    log = Log().gtid(0, 1).query("BEGIN").rows([1, 2], "shop.a").rows([1], "shop.b").rows([1, 2, 3], "shop.c")
    log.query("UPDATE b SET n = 1").query("DELETE FROM d").xid()
    log.gtid(1, 2).query("BEGIN").rows([7], "shop.a")  # breaks off
    log.transaction(1, 3, rows=4, tables=["shop.a"])
    path = log.write(tmp_path / "binlog.000001")
    rows = saved_rows(path)
    assert column(rows, "table_rows") == [[2, None, 3, None], [4]]
    assert [(row["main_table"], row["main_table_rows"]) for row in rows] == [("shop.c", 3), ("shop.a", 4)]
    assert '"table_rows": [2,null,3,null]' in cli("transactions", path, "--format", "jsonl").out
    assert '"2,,3,"' in cli("transactions", path, "--format", "csv").out


@pytest.mark.parametrize(("error", "is_dropped"), [(0, True), (1051, True), (1217, False)])
def test_a_drop_that_was_refused_is_not_followed(tmp_path, error, is_dropped):
    (tmp_path / "schema.sql").write_text("CREATE TABLE shop.t (id INT PRIMARY KEY)")
    log = Log("5.7.20").gtid(0, 1).query("DROP TABLE t", error=error).transaction(1, 2)
    ran = cli("transactions", log.write(tmp_path / "binlog.000001"), "--schema", "schema.sql")
    assert ("shop.t is not in the schema" in ran.err) == is_dropped


def test_a_replicas_log_without_original_times_has_its_headers_lag(tmp_path):
    log = Log("5.5.62", server_id=2).query("BEGIN").rows([1]).xid()
    log.server_id = 1
    log.query("BEGIN", exec_time=40).rows([2]).xid()
    assert column(saved_rows(log.write(tmp_path / "binlog.000001")), "header_lag") == [None, 40]


def test_a_rows_event_that_mariadb_logged_in_fragments(tmp_path):
    log = Log("12.3.1-MariaDB")
    for number in 1, 2:
        log.event(162, struct.pack("<QIB", number, 0, 0) + bytes(6)).rows([1], "shop.small")
        log.event(TABLE_MAP, b"\2\0\0\0\0\0\1\0\4shop\0\3big\0\1\3\0\0")
        whole = log.encoded(23, b"\2\0\0\0\0\0\1\0\1\1" + bytes(500))
        log.event(172, struct.pack("<IIBQ", 2, 1, 1, len(whole)) + whole[:300])
        log.event(172, struct.pack("<IIB", 2, 2, 0) + whole[300:]).xid()
    path = log.write(tmp_path / "binlog.000001")
    found = [(row["tables"], row["table_rows"], row["rows"]) for row in saved_rows(path)]
    assert found == [(["shop.small", "shop.big"], [1, None], None)] * 2
    assert "in fragments" in cli("transactions", path).err
