"""What is said of a migration's statements. tests/services/test_algorithms.py holds the algorithms to real servers."""

import msgspec
import pytest

from mtsanalyze import Input, MtsError, Replica
from mtsanalyze.api.plan_migration import plan_migration
from mtsanalyze.records.inventory import TimedDdl
from mtsanalyze.records.summary import Calibration, Costs
from mtsanalyze.saved import documents

SCHEMA = """-- Server version 8.4.2
USE shop;
CREATE TABLE users (id INT PRIMARY KEY, mail VARCHAR(50), UNIQUE KEY mail (mail)) CHARSET utf8mb4;
CREATE TABLE orders (id BIGINT PRIMARY KEY, user INT, state VARCHAR(10), total INT) CHARSET utf8mb4;
CREATE TABLE items (orders BIGINT, n INT, PRIMARY KEY (orders, n), FOREIGN KEY (orders) REFERENCES orders (id));
CREATE TABLE alembic_version (version_num VARCHAR(32));
USE other;
CREATE TABLE things (id INT PRIMARY KEY);
"""
ROWS = {"shop.orders": 50_000_000, "items": 100_000_000, "users": 1000}


@pytest.fixture
def planned(tmp_path):
    def planned(*texts, rows=ROWS, ddl=(), version=None, **options):
        (tmp_path / "schema.sql").write_text(SCHEMA)
        (tmp_path / "costs.json").write_text(documents.to_json(Calibration(Costs(), ddl=list(ddl))))
        files = [tmp_path / f"V{number}.sql" for number in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text)
        replica = Replica(calibration=tmp_path / "costs.json", version=version)
        return plan_migration(
            files, table_rows=rows, input=Input(schema=tmp_path / "schema.sql"), replica=replica, **options
        )

    return planned


def open_findings(plan):
    return [(each.line, finding.finding) for each in plan.statements for finding in each.open_findings]


@pytest.mark.parametrize(
    ("version", "clauses", "expected"),
    [
        ("8.4", "ADD note TEXT", ("instant", False, False)),
        ("5.7", "ADD note TEXT", ("inplace", True, False)),
        ("8.0.20", "ADD note TEXT", ("instant", False, False)),
        ("8.0.20", "ADD note TEXT AFTER id", ("inplace", True, False)),
        ("8.4", "ADD note TEXT, ALGORITHM=INPLACE", ("inplace", True, False)),
        ("8.4", "ADD note TEXT, ALGORITHM=COPY", ("copy", True, True)),
        ("8.4", "ADD INDEX (total), LOCK=SHARED", ("inplace", False, True)),
        ("8.4", "MODIFY state VARCHAR(63)", ("inplace", False, False)),
        ("8.4", "MODIFY state VARCHAR(64)", ("copy", True, True)),
        ("8.4", "DROP PARTITION p1", ("unknown", None, None)),
        ("5.6", "ADD note TEXT", ("unknown", None, None)),
    ],
)
def test_the_algorithm_depends_on_the_server_and_on_what_is_asked(planned, version, clauses, expected):
    (statement,) = planned(f"ALTER TABLE orders {clauses}", version=version).statements
    assert (statement.algorithm, statement.rebuilds, statement.blocks_writes) == expected
    assert (statement.lag_seconds is None) == (expected[0] == "unknown")


def test_the_time_scales_the_earlier_ddl_that_is_most_like_it(planned):
    sql = "CREATE INDEX k ON orders (total)"
    own = [TimedDdl("shop.orders", "index", 1, seconds) for seconds in (50, 60, 900)]
    other = [TimedDdl("shop.orders", "copy", 0, 5), TimedDdl("shop.items", "index", 1, 1)]
    (statement,) = planned(sql, rows={}, ddl=own + other).statements
    assert (statement.lag_low, statement.lag_seconds, statement.lag_high) == (30, 60, 120)
    assert statement.basis == "same-table"
    small, large = (planned(sql, rows={"items": 1000, "orders": rows}, ddl=other[1:]) for rows in (1000, 10_000))
    assert large.statements[0].lag_seconds == pytest.approx(10 * small.statements[0].lag_seconds, rel=0.01)
    unsized = planned(sql, rows={})
    assert (unsized.statements[0].lag_seconds, open_findings(unsized)) == (None, [(1, "unknown")])


@pytest.mark.parametrize(
    ("sql", "finding"),
    [
        ("UPDATE orders SET total = 0", "unbounded-write"),
        ("UPDATE `orders` SET `total` = 0 WHERE `total` IS NULL", "unbounded-write"),
        ("UPDATE orders SET total = 0 WHERE id = 5 OR total = 1", "unbounded-write"),
        ("UPDATE orders SET total = 0 WHERE id > 5", "unbounded-write"),
        ("UPDATE orders SET total = 0 WHERE id BETWEEN 1 AND 40000000", "unbounded-write"),
        ("UPDATE orders SET total = (SELECT 1 FROM users WHERE id = 5 LIMIT 1)", "unbounded-write"),
        ("UPDATE orders o JOIN users u ON u.id = o.user SET total = 0 WHERE u.id = 5", "unbounded-write"),
        ("UPDATE users u JOIN orders o ON u.id = o.user SET o.total = 0", "unbounded-write"),
        ("DELETE FROM orders WHERE id IN (SELECT orders FROM items)", "unbounded-write"),
        ("DELETE FROM items WHERE n = 1", "unbounded-write"),
        ("DELETE o FROM orders o WHERE o.id = o.user", "unbounded-write"),
        ("INSERT INTO users (id) SELECT id FROM orders", "unbounded-write"),
        ("UPDATE users SET mail = NULL", None),
        ("UPDATE orders SET total = 0 WHERE orders.id = 5 AND (total = 1 OR total = 2)", None),
        ("UPDATE orders SET total = 0 WHERE id >= 100 AND id < 2000", None),
        ("DELETE FROM orders WHERE id IN (1, '2', -3)", None),
        ("DELETE FROM items WHERE n = 1 AND `orders` = 7", None),
        ("DELETE QUICK FROM orders WHERE total = 0 ORDER BY id LIMIT 1000", None),
        ("INSERT INTO orders (id) VALUES (1), ((SELECT MAX(n) FROM items))", None),
        ("UPDATE alembic_version SET version_num = 'a'", None),
        ("CREATE TABLE audit (what INT)", "no-primary-key"),
        ("CREATE TABLE audit (what INT); RENAME TABLE audit TO log", "no-primary-key"),
        ("CREATE TABLE audit AS SELECT * FROM users", "no-primary-key"),
        ("CREATE TABLE audit (what INT NOT NULL UNIQUE)", None),
        ("CREATE TABLE audit (what INT); ALTER TABLE audit ADD PRIMARY KEY (what)", None),
        ("CREATE TABLE audit (what INT); DROP TABLE audit", None),
        ("CREATE TEMPORARY TABLE orders (what INT); ALTER TABLE orders MODIFY what BIGINT; DELETE FROM orders", None),
        ("CREATE TABLE n (id INT KEY, o BIGINT); ALTER TABLE n ADD FOREIGN KEY (o) REFERENCES orders (id)", None),
        ("RENAME TABLE orders TO sales; ALTER TABLE sales MODIFY total BIGINT", "long-ddl"),
        ("OPTIMIZE TABLE orders", "long-ddl"),
        ("SET foreign_key_checks = 0; ALTER TABLE items ADD FOREIGN KEY (orders) REFERENCES orders (id)", None),
        ("ALTER TABLE items ADD FOREIGN KEY (orders) REFERENCES orders (id)", "long-ddl"),
        ("ALTER TABLE users MODIFY id BIGINT, ALGORITHM=INPLACE", "refused"),
        ("PREPARE s FROM @sql; EXECUTE s", "unknown"),
    ],
)
def test_findings(planned, sql, finding):
    assert open_findings(planned(sql)) == ([(1, finding)] if finding else [])


def test_a_comment_accepts_one_finding_of_one_statement(planned):
    plan = planned(
        """-- mtsanalyze: accept long-ddl because the replicas are idle at night
        -- More words.
        ALTER TABLE orders FORCE;
        ALTER TABLE orders FORCE;
        ALTER TABLE orders
            FORCE;  -- mtsanalyze: accept unknown, long-ddl
        ALTER TABLE orders FORCE;
        /* mtsanalyze: accept unbounded-write */
        ALTER TABLE orders FORCE;
        DELETE FROM orders"""
    )
    assert open_findings(plan) == [(4, "long-ddl"), (7, "long-ddl"), (9, "long-ddl"), (10, "unbounded-write")]
    with pytest.raises(MtsError, match=r"V0\.sql, line 1: name what it accepts"):
        planned("-- mtsanalyze: accept it\nALTER TABLE orders FORCE")


LIQUIBASE = """--liquibase formatted sql
--changeset ann:1 labels:x
--comment: it's quick
ALTER TABLE ${database.name}.orders ADD note TEXT;
--rollback ALTER TABLE orders DROP note;
--changeset ann:2 endDelimiter://
CREATE PROCEDURE up() BEGIN
  ALTER TABLE orders FORCE;
END//
--changeset ann:3 splitStatements:false
CALL up()
--changeset ann:4
UPDATE DATABASECHANGELOGLOCK SET `LOCKED` = 0, LOCKEDBY = NULL WHERE ID = 1;
CREATE TABLE shop.DATABASECHANGELOG (ID VARCHAR(255) NOT NULL);
CREATE INDEX k ON shop.users(mail)
"""


def test_the_forms_of_liquibase_and_flyway(planned):
    plan = planned(LIQUIBASE, "ALTER TABLE `${flyway:defaultSchema}`.orders DROP note, COMMENT '${who}';")
    found = [(each.file[-6:], each.line, each.table) for each in plan.statements]
    assert found == [
        ("V0.sql", 4, "shop.orders"),
        ("V0.sql", 8, "shop.orders"),
        ("V0.sql", 15, "shop.users"),
        ("V1.sql", 1, "shop.orders"),
    ]


@pytest.mark.parametrize("clauses", ["ADD UNIQUE (total)", "CHANGE total sum BIGINT", "DROP PRIMARY KEY"])
def test_no_chunked_copy_is_offered_where_it_would_fail_or_lose_rows(planned, clauses):
    (statement,) = planned(f"ALTER TABLE orders {clauses}").statements
    assert (statement.findings[0].finding, statement.online_copy) == ("long-ddl", None)


def test_no_literal_comes_out(planned):
    plan = planned(
        """ALTER TABLE orders ADD kind ENUM('secret') DEFAULT 'secret' COMMENT 'secret', MODIFY total BIGINT;
        UPDATE orders SET state = 'secret' WHERE state = "secret" AND total = 987654; -- secret"""
    )
    assert len(open_findings(plan)) == 2
    assert b"secret" not in msgspec.json.encode(plan)
    assert b"987654" not in msgspec.json.encode(plan)


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        (" \n", "is empty"),
        ("\nALTER TABLE orders ADD total INT", "line 2: shop.orders already has a column total"),
        ("\nALTER TABLE nothing ADD a INT", "line 2: the schema has no table nothing"),
        ("\nTraceback (most recent call last):", "line 2: this statement is not understood"),
        ("\nUPDATE", "line 2: a name is missing"),
    ],
)
def test_bad_input_is_refused_with_its_place(planned, sql, problem):
    with pytest.raises(MtsError, match=rf"V0\.sql,? {problem}"):
        planned(sql)
