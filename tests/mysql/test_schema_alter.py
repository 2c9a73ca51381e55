"""--alter: DDL that no server has run."""

import pytest

from mtsanalyze import Input, MtsError
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.mysql.schema import ddl
from mtsanalyze.mysql.schema.alter_file import parse_alter
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.mysql.schema.schema_file import parse_schema

DUMP = """
USE shop;
CREATE TABLE users (id INT PRIMARY KEY, mail VARCHAR(50), UNIQUE KEY mail (mail));
CREATE TABLE audit (who INT, what INT, KEY what (what), CONSTRAINT by_user FOREIGN KEY (who) REFERENCES users (id));
USE other;
CREATE TABLE users (id INT PRIMARY KEY);
"""
AUDIT = ("shop", "audit")


@pytest.fixture
def altered(tmp_path):
    def altered(sql):
        (tmp_path / "schema.sql").write_text(DUMP)
        (tmp_path / "alter.sql").write_text(sql)
        return Reading.of(Input(schema=tmp_path / "schema.sql")).altered(tmp_path / "alter.sql").first_schema()

    return altered


@pytest.mark.parametrize(
    ("sql", "places"),
    [
        ("ALTER TABLE audit ADD id SERIAL FIRST", {"who": 0, "what": 1}),
        ("ALTER TABLE audit CHANGE who what INT, CHANGE what who INT", {"what": 0, "who": 1}),
        ("ALTER TABLE audit DROP what\nALTER TABLE audit ADD what SERIAL", {"who": 0}),
        ("ALTER TABLE audit RENAME COLUMN what TO x; ALTER TABLE audit CHANGE x y INT FIRST", {"y": 1, "who": 0}),
        ("ALTER TABLE audit RENAME COLUMN what TO x, RENAME TO history", {"who": 0, "x": 1}),
        (
            """SET foreign_key_checks = 0; CREATE TABLE copy LIKE audit;
            ALTER TABLE copy ADD COLUMN row_id BIGINT AUTO_INCREMENT PRIMARY KEY FIRST, RENAME COLUMN what TO x;
            LOCK TABLES audit WRITE, copy WRITE; INSERT INTO copy (who, x) SELECT who, what FROM audit;
            RENAME TABLE audit TO old, copy TO audit; UNLOCK TABLES; DROP TABLE old""",
            {"who": 0, "x": 1},
        ),
        (
            "USE shop; CREATE TABLE copy (n SERIAL, what INT, who INT); DROP TABLE audit; RENAME TABLE copy TO audit",
            {"what": 1, "who": 0},
        ),
        (
            """USE shop; CREATE TABLE copy (n SERIAL) AS SELECT a.* FROM audit a; ALTER TABLE copy DROP what;
            DROP TABLE audit; RENAME TABLE copy TO audit""",
            {"who": 0},
        ),
        (
            "USE shop; CREATE TABLE n AS (SELECT what, 1 AS x FROM audit); DROP TABLE audit; RENAME TABLE n TO audit",
            {"what": 1},
        ),
        (
            """DELIMITER $$
            CREATE PROCEDURE never() ALTER TABLE audit DROP who$$
            CREATE PROCEDURE inner_one() BEGIN ALTER TABLE audit RENAME COLUMN what TO x; END$$
            CREATE DEFINER = 'a'@'b' PROCEDURE up(IN n INT) BEGIN
              IF NOT EXISTS (SELECT 1) THEN ALTER TABLE audit ADD who INT FIRST; END IF;
              CALL inner_one();
            END$$
            DELIMITER ;
            CALL up(1); DROP PROCEDURE up""",
            {"who": 0, "x": 1},
        ),
        ("DELIMITER //\nBEGIN NOT ATOMIC ALTER TABLE audit DROP what; END//", {"who": 0}),
    ],
)
def test_columns_keep_their_places_in_the_logged_row(altered, sql, places):
    schema = altered(sql)
    for each in schema, schema.copy(), Schema(schema.as_changes()):
        assert each.find(AUDIT).places_in(each.unaltered.find(AUDIT)) == places
        assert each.fingerprint(AUDIT) == schema.fingerprint(AUDIT) != schema.unaltered.fingerprint(AUDIT)


def test_the_logs_ddl_applies_with_and_without_it(altered):
    schema = altered("ALTER TABLE audit DROP FOREIGN KEY by_user, ADD id SERIAL")
    for change in ddl.logged_changes("ALTER TABLE audit ADD at INT FIRST, RENAME COLUMN what TO x", "shop"):
        schema.apply(change)
    assert schema.find(AUDIT).places_in(schema.unaltered.find(AUDIT)) == {"at": 0, "who": 1, "x": 2}
    assert schema.unaltered.is_parent(("shop", "users"))
    assert not schema.is_parent(("shop", "users"))


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        ("ALTER TABLE nothing ADD a INT", "no table nothing"),
        ("CREATE TABLE copy LIKE shop.nothing", "no table shop.nothing"),
        ("ALTER TABLE users DROP INDEX mail", "users could be in other or shop"),
        ("USE other; ALTER TABLE users DROP INDEX mail", "other.users has no index mail"),
        ("ALTER TABLE audit DROP FOREIGN KEY what", "no foreign key what"),
        ("ALTER TABLE audit DROP CONSTRAINT x", "no constraint x"),
        ("ALTER TABLE audit DROP PRIMARY KEY", "no primary key"),
        ("ALTER TABLE audit DROP x", "no column x"),
        ("ALTER TABLE audit MODIFY x INT", "no column x"),
        ("ALTER TABLE audit ALTER x SET DEFAULT 1", "no column x"),
        ("ALTER TABLE audit ADD UNIQUE (x)", "no column x"),
        ("ALTER TABLE audit ADD y INT AFTER x", "no column x"),
        ("ALTER TABLE audit ADD who INT", "already has a column who"),
        ("ALTER TABLE audit DROP who", "needs the column who"),
        ("ALTER TABLE audit ADD FOREIGN KEY (what) REFERENCES users (x)", "shop.users has no column x"),
        ("ALTER TABLE shop.users ADD PRIMARY KEY (mail)", "already has a primary key"),
        ("RENAME TABLE audit TO users", "already has a table shop.users"),
        ("ALTER TABLE audit DORP what", "not understood"),
        ("ALTER TABLE audit ALTER INDEX x INVISIBLE", "no index x"),
        ("CALL up()", "calls up, whose definition is not in the file"),
        ("PREPARE s FROM @sql; EXECUTE s", "put together at run time"),
        ("ALTR TABLE audit DROP what", "not understood"),
        ("ALTER TABLE audit ADD x INT DEFAULT 'open", "not closed"),
    ],
)
def test_what_would_not_run_is_refused_with_its_line(altered, sql, problem):
    with pytest.raises(MtsError, match=rf"alter\.sql, line 3: .*{problem}"):
        altered(f"-- a migration\nSET NAMES utf8mb4;\n{sql};\n")


def test_one_tenants_renamed_table_keeps_its_logged_name():
    schema = Schema(parse_schema("CREATE TABLE t (id INT); CREATE TABLE gone (id INT)", ""))
    schema.apply(parse_alter("ALTER TABLE a.t ADD PRIMARY KEY (id), RENAME TO a.u; DROP TABLE gone", "", schema))
    for each in schema, Schema(schema.as_changes()):
        assert [tenant for tenant in "ab" if each.find((tenant, "t")).primary_key] == ["a"]
        assert [tenant for tenant in "ab" if each.find((tenant, "gone"))] == ["b"]


def test_it_needs_ddl_and_a_schema(altered):
    with pytest.raises(MtsError, match=r"alter\.sql has no DDL"):
        altered("SET GLOBAL replica_parallel_workers = 8;")
    with pytest.raises(MtsError, match=r"alter\.sql .*--schema"):
        Reading().altered("alter.sql")
