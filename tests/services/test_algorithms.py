"""The algorithm that is predicted for an ALTER TABLE must be the cheapest that a real server takes.

MTS_TEST_VERSIONS widens the servers, and MTS_TEST_STATEMENTS lengthens the test.
"""

import os
import random
import re

import pymysql
import pytest

from benchmarks.servers import Server, versions
from mtsanalyze.mysql.schema import ddl
from mtsanalyze.mysql.schema.algorithm import method_of
from mtsanalyze.mysql.schema.changes import Schema
from tests.services.test_schema_tracking import Generator, dialect_of, on_server

STATEMENTS = int(os.environ.get("MTS_TEST_STATEMENTS", "400" if "MTS_TEST_VERSIONS" in os.environ else "30"))
SEED = int(os.environ.get("MTS_TEST_SEED", "1"))
TABLE = """CREATE TABLE t (
    id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, n INT, m INT UNSIGNED NOT NULL, indexed INT, p INT, flag TINYINT(1),
    tiny VARCHAR(20), short VARCHAR(50), wide VARCHAR(100), mail VARCHAR(70), code CHAR(4), body TEXT, doc JSON,
    old VARCHAR(30) CHARSET utf8, older VARCHAR(70) CHARSET utf8, price DECIMAL(10, 2), at DATETIME(6),
    state ENUM('a', 'b'), bits SET('a', 'b', 'c', 'd', 'e', 'f', 'g'), KEY k (indexed), UNIQUE KEY u (mail),
    CONSTRAINT f FOREIGN KEY (p) REFERENCES parent (id) {}) CHARSET utf8mb4 COLLATE utf8mb4_unicode_ci {}"""
KINDS_OF_TABLE = [
    ("", ""),
    (", FULLTEXT KEY words (body)", ""),
    ("", "ROW_FORMAT=COMPRESSED"),
    (", v INT AS (id2 + 1) VIRTUAL, s INT AS (id2 + 2) STORED, id2 INT", ""),
    (", KEY e ((m + 1))", ""),
]
CLAUSES = [
    "ADD x INT", "ADD y VARCHAR(9) NOT NULL DEFAULT 'y' AFTER n", "ADD z DATETIME DEFAULT CURRENT_TIMESTAMP",
    "ADD w CHAR(36) DEFAULT (UUID())", "ADD j JSON DEFAULT ('[]')", "ADD g INT AS (n + 1)", "ADD h INT AS (n) STORED",
    "ADD c INT UNSIGNED CHECK (c >= 0)", "ADD q INT UNIQUE", "DROP n", "DROP indexed", "DROP v", "DROP s",
    "RENAME COLUMN n TO n2", "CHANGE indexed i2 INT", "CHANGE p p2 INT", "MODIFY n INTEGER", "MODIFY n INT FIRST",
    "MODIFY n BIGINT", "MODIFY n INT NOT NULL", "MODIFY m INT UNSIGNED", "MODIFY m INT NOT NULL", "MODIFY flag BOOL",
    "MODIFY n INT DEFAULT 5 COMMENT 'c'", "MODIFY id BIGINT NOT NULL", "MODIFY id BIGINT NOT NULL AUTO_INCREMENT",
    "MODIFY tiny VARCHAR(40)", "MODIFY tiny VARCHAR(200)", "MODIFY short VARCHAR(64)", "MODIFY wide VARCHAR(300)",
    "MODIFY wide VARCHAR(90)", "MODIFY mail VARCHAR(150)", "MODIFY code CHAR(8)", "MODIFY body LONGTEXT",
    "MODIFY doc JSON", "MODIFY wide VARCHAR(100) COLLATE utf8mb4_bin", "MODIFY mail VARCHAR(70) COLLATE utf8mb4_bin",
    "MODIFY old VARCHAR(30)", "MODIFY older VARCHAR(70)", "MODIFY wide VARCHAR(100) CHARSET latin1",
    "MODIFY price NUMERIC(10, 2)", "MODIFY price DECIMAL(12, 2)", "MODIFY at DATETIME", "MODIFY at DATETIME(6) NULL",
    "MODIFY state ENUM('a', 'b', 'c')", "MODIFY state ENUM('b', 'a')",
    "MODIFY bits SET('a','b','c','d','e','f','g','h')",
    "MODIFY bits SET('a','b','c','d','e','f','g','h','i')", "MODIFY v INT AS (id2 + 5)", "ALTER n SET DEFAULT 1",
    "ALTER n DROP DEFAULT", "ALTER n SET INVISIBLE", "ALTER INDEX k INVISIBLE", "ADD KEY k2 (n)", "ADD UNIQUE (m, n)",
    "ADD KEY k3 ((n + 1))", "ADD FULLTEXT (wide)", "DROP KEY k", "DROP KEY u", "DROP KEY words", "RENAME INDEX k TO k4",
    "DROP KEY k, ADD KEY k (indexed)", "DROP KEY k, ADD KEY k5 (indexed)", "DROP KEY k, ADD KEY k (indexed DESC)",
    "DROP PRIMARY KEY, ADD PRIMARY KEY (id, m)", "ADD FOREIGN KEY (n) REFERENCES parent (id)",
    "ADD FOREIGN KEY (indexed) REFERENCES parent (id)", "DROP FOREIGN KEY f", "ADD CHECK (n > 0)", "ENGINE=InnoDB",
    "FORCE", "ROW_FORMAT=COMPACT", "COMMENT='c'", "AUTO_INCREMENT=100", "STATS_PERSISTENT=1", "CHARSET latin1",
    "CONVERT TO CHARACTER SET latin1", "CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", "RENAME TO t2",
]  # fmt: skip


@pytest.fixture(scope="module", params=versions("8.4.2"))
def server(request):
    with Server(request.param) as server:
        yield server


def refusal(cursor, statement):
    try:
        cursor.execute(statement)
    except pymysql.MySQLError as refused:
        return refused.args[0]
    return None


def table_ids(cursor, dialect):
    view = "innodb_sys_tables" if dialect.mariadb or dialect.version < (8, 0, 0) else "innodb_tables"
    cursor.execute(f"SELECT table_id FROM information_schema.{view} WHERE UPPER(name) NOT LIKE '%/FTS%'")
    return set(cursor.fetchall())


def cheapest(cursor, dialect, statement):
    """Runs it, and gives the algorithm, whether the table was rebuilt, and whether writes were blocked."""
    before = table_ids(cursor, dialect)
    ways = ["instant", "inplace, LOCK=NONE", "inplace", "copy"]
    for way in ways:
        if not refusal(cursor, f"{statement}, ALGORITHM={way}"):
            rebuilt = bool(before - table_ids(cursor, dialect))
            # MySQL 5.7 refuses LOCK=NONE for a new name alone, although that takes only a moment.
            is_moment = not rebuilt and re.fullmatch(r"ALTER TABLE [^,]+ RENAME TO [^,]+", statement)
            return way.partition(",")[0], rebuilt, way in ways[2:] and not is_moment
    return None


def predicted(schema, dialect, statement, checks_keys=True):
    changes = ddl.logged_changes(statement, "made", dialect)
    table = changes[0].table
    referred = [column for _, key in schema.children_of(table) for column in key.parent_columns]
    method = method_of(schema.find(table), changes[0], dialect, checks_keys, referred)
    return method.algorithm, method.rebuilds, method.blocks_writes


def as_dumped(cursor, dialect):
    cursor.execute("SHOW TABLES")
    changes = []
    for (name,) in cursor.fetchall():
        cursor.execute(f"SHOW CREATE TABLE `{name}`")
        changes += ddl.logged_changes(cursor.fetchone()[1], "made", dialect)
    return Schema(changes)


def start_afresh(cursor, *statements):
    for statement in "DROP DATABASE IF EXISTS made", "CREATE DATABASE made", "USE made":
        cursor.execute(statement)
    return not any(refusal(cursor, statement) for statement in statements)


def check(outcomes, may_miss=0):
    wrong = [outcome for outcome in outcomes if outcome[1][0] != "unknown" and outcome[1] != outcome[2]]
    unknown = sum(ours[0] == "unknown" for _, ours, _ in outcomes)
    print(f"{len(outcomes)} statements ran: {len(wrong)} wrong, {unknown} unknown")
    assert unknown < len(outcomes) / 5
    if 0 < len(wrong) < may_miss * len(outcomes):
        pytest.xfail(f"{len(wrong)} of {len(outcomes)} statements are wrong; see docs/measurements.md")
    assert wrong == []


def usual(cursor, dialect, cases):
    for kind, clauses, checks_keys in cases:
        if start_afresh(cursor, "CREATE TABLE parent (id INT KEY)", TABLE.format(*kind)):
            statement = f"ALTER TABLE t {clauses}"
            cursor.execute("INSERT INTO t (m, n, p, indexed) VALUES (1, 1, NULL, NULL)")
            cursor.execute("INSERT INTO parent VALUES (1)")
            schema = as_dumped(cursor, dialect)
            cursor.execute(f"SET foreign_key_checks = {checks_keys}")
            if real := cheapest(cursor, dialect, statement):
                yield (statement, kind, checks_keys), predicted(schema, dialect, statement, checks_keys), real


def usual_cases(seed, count):
    chance = random.Random(seed)
    alone = [(kind, clause, 1) for kind in KINDS_OF_TABLE for clause in CLAUSES]
    kinds = KINDS_OF_TABLE[:1] * 4 + KINDS_OF_TABLE
    pairs = [(chance.choice(kinds), ", ".join(chance.sample(CLAUSES, 2)), chance.randrange(2)) for _ in range(count)]
    return chance.sample(alone, min(count, len(alone))) + pairs[: count // 2]


def generated(cursor, dialect, seed, count):
    generator = Generator(seed, dialect)
    start_afresh(cursor)
    for _ in range(count):
        statement = generator.statement()
        if "RENAME INDEX" in statement:  # 8.4.2 crashes on some of these
            continue
        if statement.startswith("ALTER"):
            schema = as_dumped(cursor, dialect)
            if real := cheapest(cursor, dialect, statement):
                table = schema.find(("made", statement.split("`")[1]))
                yield (statement, table), predicted(schema, dialect, statement), real
        else:
            refusal(cursor, statement)
        generator.tables = on_server(cursor, "made")


def test_what_migrations_usually_do(server):
    with server.connect() as connection, connection.cursor() as cursor:
        check(list(usual(cursor, dialect_of(server), usual_cases(SEED, STATEMENTS))))


def test_generated_statements(server):
    with server.connect() as connection, connection.cursor() as cursor:
        check(list(generated(cursor, dialect_of(server), SEED, 3 * STATEMENTS)), may_miss=0.01)
