"""What real servers log of a statement, and what is made of it."""

import itertools
import re
import subprocess

import pytest

from benchmarks.servers import MARIADB, Server, versions
from mtsanalyze.model.writers.ranking import note_on
from mtsanalyze.mysql import fingerprint
from mtsanalyze.records.writers import Write, Writer
from tests.binlog.test_table_rows import saved_rows
from tests.mysql.spellings import SHAPES, spelt

VERSIONS = versions("8.4.2", MARIADB)
UPDATE = "UPDATE t SET n = n + 1,\n note = 'secret' WHERE id = 1 /*route='%2Fcheckout',traceparent='00-1'*/"
FINGERPRINT = "UPDATE t SET n = n + ?, note = ? WHERE id = ?"
TAGS = (("route", "/checkout"),)


@pytest.fixture(scope="module", params=VERSIONS)
def server(request):
    with Server(request.param, loose_binlog_annotate_row_events=0, performance_schema=0) as server:
        server.run(
            "CREATE DATABASE app",
            "CREATE TABLE app.t (id INT PRIMARY KEY, note LONGTEXT, j JSON, same VARCHAR(300), n INT)",
            "CREATE TABLE app.audit (n INT)",
            "CREATE TRIGGER app.audited AFTER DELETE ON app.t FOR EACH ROW INSERT INTO audit VALUES (OLD.n)",
        )
        yield server


def logged(server, *statements):
    row = f"""(1, NULL, '{{"a": 1, "b": "{"x" * 99}"}}', 'same', 0)"""
    server.run("USE app", "TRUNCATE t", f"INSERT INTO t VALUES {row}")
    first = server.rotate()
    server.run("USE app", *statements)
    return server.logs_since(first)[0]


def writes(path):
    return [Write.from_text(text) for row in saved_rows(path) for text in row["table_writes"]]


def test_the_setting_that_is_named_gives_the_statements(server, tmp_path):
    assert writes(logged(server, UPDATE)) == [Write("update", ("@2", "@5"))]
    note = note_on([Writer(1, "app.t", "update")], [], server.variable("version"))
    server.run(f"SET GLOBAL {re.search(r'[a-z_]+=ON', note)[0]}")

    log = logged(server, UPDATE, "DELETE FROM t WHERE id IN (1, 2)")
    deletion = "DELETE FROM t WHERE id IN (...)"
    wanted = [Write("update", ("@2", "@5"), FINGERPRINT, TAGS), Write("delete", (), deletion)]
    assert set(writes(log)) == {*wanted, Write("insert", (), deletion)}
    printed = subprocess.run([server.program("mysqlbinlog"), "-vv", log], check=True, capture_output=True).stdout
    (tmp_path / "printed.txt").write_bytes(printed)
    assert writes(tmp_path / "printed.txt") == writes(log)

    settings = ["binlog_row_image = MINIMAL", "sql_mode = 'NO_BACKSLASH_ESCAPES'"]
    if server.version[0] in "89":
        settings.append("binlog_transaction_compression = ON")
        partial = "SET binlog_row_value_options = PARTIAL_JSON"
        [write] = writes(logged(server, partial, "UPDATE t SET j = JSON_SET(j, '$.a', 2), n = 5"))
        assert write.columns == ("@3", "@5")
    for setting in settings:
        assert writes(logged(server, f"SET {setting}", UPDATE)) == wanted[:1]
    assert writes(logged(server, "SET binlog_format = STATEMENT", UPDATE)) == [Write("update", (), FINGERPRINT, TAGS)]
    [long] = writes(logged(server, UPDATE.replace("secret", "secret" * 500_000)))
    assert (long.statement, long.tags) == ("UPDATE t SET n = n + ?, note = ...", TAGS)


def test_statements_are_one_writer_where_the_server_gives_them_one_digest(server):
    if server.version[0] not in "89":
        pytest.skip("STATEMENT_DIGEST() came with MySQL 8.0")
    found = set()
    with server.connect() as connection, connection.cursor() as cursor:
        cursor.execute("USE app")
        for shape, length, seed in itertools.product(SHAPES, (1, 2, 3, 9), range(6)):
            text = spelt(shape, length, seed)
            cursor.execute("SELECT STATEMENT_DIGEST(%s)", [text])
            found.add((shape, cursor.fetchone()[0], fingerprint.digest(fingerprint.read(text.encode()).statement)))

    # The server tells every shape apart, and so do we. It also counts the terms of a chain, which we do not.
    shapes, theirs, ours = map(set, zip(*found, strict=True))
    assert len(found) == len(theirs)
    assert len({(shape, digest) for shape, _, digest in found}) == len(shapes) == len(ours)
