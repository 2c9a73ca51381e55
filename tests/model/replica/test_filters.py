"""Filters judge a row by its table, and a statement by its default database."""

import pytest

from mtsanalyze import Filters, Input, Source
from mtsanalyze.logs.find.catalogue import catalogue
from mtsanalyze.model import piece
from mtsanalyze.model.replica.filters import applied_share
from mtsanalyze.scan import rows
from tests.binlogs import Log


def shares(path, **rules):
    scan = rows.Scan.of(Input(), Source())
    with catalogue(path, scan.reading) as found:
        (whole,) = piece.pieces(rows.in_order("", found.streams[0].series(), scan, rows.Remarks([])))
    return applied_share(whole, Filters(**rules)).tolist()


@pytest.mark.parametrize(
    ("rules", "wanted"),
    [
        ({"do_db": "app"}, [1, 0, 1, 1]),
        ({"ignore_db": "app"}, [0, 1, 1, 0]),
        ({"wild_do_table": "app.%"}, [0, 1, 0, 1]),
        ({"do_db": "app", "ignore_table": "rpt.r"}, [0, 0, 0, 0]),
    ],
)
def test_statements(tmp_path, rules, wanted):
    log = Log()
    statements = [
        ("app", "INSERT INTO rpt.r VALUES (1)"),
        ("rpt", "INSERT INTO app.a VALUES (1)"),
        ("", "INSERT INTO rpt.r VALUES (2)"),
        ("app", "DROP TABLE a, rpt.r"),
    ]
    for number, (database, sql) in enumerate(statements, 1):
        log.gtid(number - 1, number).query(sql, database)
    assert shares(log.write(tmp_path / "binlog.000001"), **rules) == wanted


def test_names_with_dots(tmp_path):
    log = Log()
    for number, table in enumerate([("example.com", "audit"), ("example", "com.audit"), ("example", "t")], 1):
        log.transaction(number - 1, number, tables=[table])
    path = log.write(tmp_path / "binlog.000001")
    assert shares(path, do_db="example.com") == [1, 0, 0]
    assert shares(path, do_db="example") == [0, 1, 1]


def test_each_table_counts_by_its_rows(tmp_path):
    log = Log().gtid(0, 1).query("BEGIN")
    for table, count in ("shop.a", 6), ("shop.b", 3), ("shop.c", 1):
        log.rows(range(count), table)
    assert shares(log.xid().write(tmp_path / "binlog.000001"), ignore_table="shop.b") == [0.7]
