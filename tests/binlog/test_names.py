"""A statement's tables get the names that the server's own events give them."""

import struct

import pytest

from mtsanalyze import Input
from tests.binlogs import Log
from tests.conftest import column, rows_of


def log_with(steps):
    """A step is a statement, or the name of a table that gets a row."""
    log = Log()
    for number, step in enumerate(steps, 1):
        if " " in step:
            log.gtid(number - 1, number).query(step)
        else:
            log.transaction(number - 1, number, tables=[f"shop.{step}"])
    return log


def tables_of(paths, **options):
    return [" ".join(tables).replace("shop.", "") for tables in column(rows_of(paths, **options), "tables")]


@pytest.mark.parametrize(
    ("collation", "codec", "name"),
    [
        (8, "cp1252", "prêts€"),
        (1032, "cp1252", "prêts"),
        (51, "cp1251", "заказы"),
        (13, "shift_jis", "表チｱ"),  # whose second bytes are a backslash and a backtick
        (12, "euc_jp", "注文é"),
        (28, "gbk", "订单"),
        (248, "gb18030", "订单ñ"),
        (255, "utf-8", "prêts"),
    ],
)
def test_the_clients_character_set(tmp_path, collation, codec, name):
    status = b"\0" + bytes(4) + b"\6\3std" + struct.pack("<B3H", 4, collation, collation, 255)
    log = Log()
    log.gtid(0, 1).query(f"CREATE TABLE `{name}` (n INT)".encode(codec), status=status)
    log.gtid(1, 2).query("BEGIN").query(f"UPDATE {name}, b SET n = 1".encode(codec), status=status).xid()
    assert tables_of(log.write(tmp_path / "binlog.000001")) == [name, f"{name} b"]


@pytest.mark.parametrize(
    ("steps", "schema", "wanted"),
    [
        (["TRUNCATE STAGE", "TRUNCATE Stage", "a"], [], ["stage", "stage", "a"]),
        (["CREATE TABLE Stage (id INT)", "stage"], [], ["stage", "stage"]),
        (["DROP TABLE Stage, a, STAGE"], [], ["stage a"]),
        (["TRUNCATE STAGE"], ["stage"], ["stage"]),
        (["TRUNCATE Stage", "a"], [], ["Stage", "a"]),
        # Tables that differ in case.
        (["TRUNCATE Stage", "stage", "Stage"], [], ["Stage", "stage", "Stage"]),
        (["TRUNCATE Stage", "TRUNCATE stage", "Other"], [], ["Stage", "stage", "Other"]),
        (["CREATE TABLE Stage (id INT)", "CREATE TABLE stage (id INT)"], [], ["Stage", "stage"]),
        (["TRUNCATE Stage", "stage"], ["Stage", "stage"], ["Stage", "stage"]),
    ],
)
def test_letter_case(tmp_path, steps, schema, wanted):
    path = tmp_path / "schema.sql"
    path.write_text("".join(f"CREATE TABLE shop.{name} (id INT PRIMARY KEY);\n" for name in schema))
    log = log_with(steps).write(tmp_path / "binlog.000001")
    assert tables_of(log, input=Input(schema=path if schema else None)) == wanted


def test_letter_case_is_decided_for_each_log_alone(tmp_path):
    log_with(["Other", "TRUNCATE Stage"]).write(tmp_path / "binlog.000001")
    log_with(["TRUNCATE Stage", "stage"]).write(tmp_path / "binlog.000002")
    assert tables_of(tmp_path) == ["Other", "Stage", "stage", "stage"]


@pytest.mark.parametrize("name", ["online", "quick", "local", "temporary", "tables", "end", "start"])
def test_a_table_that_is_named_like_a_keyword(tmp_path, name):
    statements = [
        "INSERT LOW_PRIORITY IGNORE INTO {} VALUES (1)",
        "REPLACE {} VALUES (1)",
        "UPDATE IGNORE {} SET n = 1",
        "DELETE QUICK FROM {} WHERE n = 1",
        "LOAD DATA LOCAL INFILE 'f' INTO TABLE {}",
        "ALTER ONLINE IGNORE TABLE {} ADD n INT",
        "CREATE OR REPLACE TABLE {} (n INT)",
        "CREATE UNIQUE INDEX i ON {} (n)",
        "DROP TABLE IF EXISTS {}",
        "OPTIMIZE LOCAL TABLE {}",
        "TRUNCATE {}",
    ]
    path = log_with([statement.format(name) for statement in statements]).write(tmp_path / "binlog.000001")
    assert tables_of(path) == [name] * len(statements)


def test_a_reserved_word_beside_a_dot_is_a_name(tmp_path):
    statements = ["INSERT INTO ignore.t VALUES (1)", "UPDATE a JOIN b ON a.order = b.to JOIN local.set SET n = 1"]
    assert tables_of(log_with(statements).write(tmp_path / "binlog.000001")) == ["ignore.t", "a b local.set"]
