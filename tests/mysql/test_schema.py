"""Schemas as people save them, and as DDL changes them."""

import gzip
import json
from dataclasses import replace

import msgspec
import pytest

from mtsanalyze import Input, MtsError
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.mysql.schema import ddl
from mtsanalyze.mysql.schema.changes import Change, Schema
from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.mysql.schema.schema_file import parse_schema
from mtsanalyze.saved import migration
from tests.conftest import DATA, SAMPLES, cli, summary_of

TABLE = """CREATE TABLE `a b` (
  `id` int unsigned zerofill NOT NULL COMMENT 'key; (not) PRIMARY KEY',
  `key` varchar(30) COLLATE utf8mb4_bin DEFAULT 'it''s',
  `place` point NOT NULL /*!80003 SRID 4326 */,
  PRIMARY KEY (`id`) USING BTREE,
  UNIQUE KEY `short` (`key`(3) DESC,`id`),
  SPATIAL KEY `place` (`place`),
  CONSTRAINT `up` FOREIGN KEY (`id`) REFERENCES `p` (`id`) ON DELETE CASCADE
) ENGINE=InnoDB DEFAULT CHARSET=latin1"""
BORDER = "+-------+------+"
SAVED_AS = {
    "dump": f"-- Host: localhost    Database: shop\nDROP TABLE IF EXISTS x;\n{TABLE};\nINSERT INTO x VALUES ('\\'');\n"
    "DELIMITER ;;\nCREATE PROCEDURE p() BEGIN DROP TABLE x; DROP TABLE `a b`; END ;;\nDELIMITER ;\n",
    "vertical": (
        f"mysql> SHOW CREATE TABLE `a b`\\G\n{'*' * 27} 1. row {'*' * 27}\n       Table: a b\nCreate Table: "
        f"{TABLE}\n1 row in set (0.00 sec)\n"
    ),
    "boxed": f"{BORDER}\n| Table | Create Table |\n{BORDER}\n| a b   | {TABLE} |\n{BORDER}\n",
    "batch": "Table\tCreate Table\na b\t" + TABLE.replace("\n", "\\n") + "\n",
    "pasted": f"CREATE TABLE p (id INT KEY)\n{TABLE}",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_each_form_gives_the_same_table(form):
    table = Schema(parse_schema(SAVED_AS[form], "schema.sql")).find(("shop", "a b"))
    assert [(column.name, column.collation) for column in table.columns] == [
        ("id", ""),
        ("key", "utf8mb4_bin"),
        ("place", ""),
    ]
    assert [(key.name, key.parts) for key in table.unique_keys] == [
        ("PRIMARY", (("id", 0),)),
        ("short", (("key", 3), ("id", 0))),
    ]
    assert (table.foreign_keys[0].parent[1], table.collation) == ("p", "latin1")


@pytest.mark.parametrize(
    ("statement", "columns", "keys"),
    [
        ("ALTER TABLE t ADD c INT UNIQUE FIRST, DROP INDEX u", "cab", {"PRIMARY": "a", "c": "c"}),
        ("alter table shop.t change b z int after a, algorithm=inplace", "az", {"PRIMARY": "a", "u": "z"}),
        ("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (b, a)", "ab", {"PRIMARY": "ba", "u": "b"}),
        ("ALTER TABLE t DROP COLUMN b, ADD (x INT, y INT)", "axy", {"PRIMARY": "a"}),
        (
            "ALTER TABLE t RENAME COLUMN a TO k, RENAME INDEX u TO v, MODIFY b INT FIRST",
            "bk",
            {"PRIMARY": "k", "v": "b"},
        ),
        ("CREATE UNIQUE INDEX w ON t (a, b)", "ab", {"PRIMARY": "a", "u": "b", "w": "ab"}),
        ("RENAME TABLE t TO old, other TO t", "z", {}),
        ("CREATE TEMPORARY TABLE t (q INT)", "ab", {"PRIMARY": "a", "u": "b"}),
        ("DROP /*!40005 TEMPORARY */ TABLE IF EXISTS t", "ab", {"PRIMARY": "a", "u": "b"}),
        ("ALTER TABLE t ADD PRIMARY KEY (a, b), DROP PRIMARY KEY", "ab", {"PRIMARY": "ab", "u": "b"}),
        ("ALTER TABLE t ADD n INT AFTER z, CHANGE a z INT", "znb", {"PRIMARY": "z", "u": "b"}),
        ("ALTER TABLE t CHANGE a b INT, CHANGE b a INT", "ba", {"PRIMARY": "b", "u": "a"}),
        ("ALTER TABLE t ADD KEY (b), ADD UNIQUE (b, a)", "ab", {"PRIMARY": "a", "u": "b", "b_2": "ba"}),
        ("ALTER TABLE SHOP.T DROP INDEX U", "ab", {"PRIMARY": "a"}),
        ("/*!50100 ALTER TABLE t DROP b */ /* , DROP a */ -- , DROP a", "a", {"PRIMARY": "a"}),
        ("SET STATEMENT lock_wait_timeout=1 FOR ALTER TABLE t NOWAIT DROP b", "a", {"PRIMARY": "a"}),
        ("ALTER TABLE t ADD c TEXT COMMENT 'C:\\', DROP b", "ac", {"PRIMARY": "a"}),
        ('ALTER TABLE "t" CHANGE "b" 2b INT', "a2b", {"PRIMARY": "a", "u": "2b"}),
        ("ALTER TABLE t DROP PARTITION a, b", "ab", {"PRIMARY": "a", "u": "b"}),
        ("CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO ALTER TABLE t DROP b", "ab", {"PRIMARY": "a", "u": "b"}),
    ],
)
def test_the_logs_ddl_keeps_it_current(statement, columns, keys):
    schema = Schema(
        parse_schema(
            "USE shop; CREATE TABLE t (a INT PRIMARY KEY, b INT, UNIQUE u (b)); CREATE TABLE other (z INT)", ""
        )
    )
    for change in ddl.logged_changes(statement, "shop"):
        schema.apply(change)
    table = schema.find(("shop", "t"))
    assert "".join(column.name for column in table.columns) == columns
    assert {key.name: "".join(name for name, _ in key.parts) for key in table.unique_keys} == keys


@pytest.mark.parametrize(
    "broken",
    [
        "CREATE TABLE b (id INT, PRIMARY KEY (id);",
        "CREATE TABLE b (id INT,, x INT);",
        "CREATE TABLE b (n INT DEFAULT 'open);",
        "CREATE TABLE b (n INT, PRIMARY KEY (m));",
    ],
)
def test_an_error_names_its_line(broken):
    with pytest.raises(MtsError, match=r"schema\.sql, line 3"):
        parse_schema(f"CREATE TABLE a (id INT);\n\n{broken}\n", "schema.sql")


def test_a_schema_that_does_not_match_is_a_warning(tmp_path):
    text = (
        (SAMPLES / "schema.sql")
        .read_text()
        .replace("`audit`", "`other`")
        .replace("`stock` int", "`extra` int, `stock` int")
    )
    (tmp_path / "schema.sql.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-16")))
    summary = summary_of(SAMPLES / "after", input=Input(schema="schema.sql.gz"))
    assert sorted(warning.split()[0] for warning in summary.warnings) == ["shop.audit", "shop.products"]
    without_schema = summary_of(SAMPLES / "after")
    assert [replace(cause, steps=[]) for cause in summary.causes] == [
        replace(cause, steps=[]) for cause in without_schema.causes
    ]
    cli("analyze", SAMPLES / "after", "--schema", SAMPLES / "after/binlog.000003").refused("binlog.000003", "line")


def followed(*statements, server=""):
    changes = [change for sql in statements for change in ddl.logged_changes(sql, "shop", Dialect.of(server))]
    return Schema(changes)


@pytest.mark.parametrize(("server", "is_parent"), [("8.4.2", False), ("9.0.0", True), ("10.11.6-MariaDB", True)])
def test_inline_references_count_where_the_server_honours_them(server, is_parent):
    schema = followed("CREATE TABLE p (id INT KEY)", "CREATE TABLE c (id INT REFERENCES p)", server=server)
    assert [key.parent_columns for _, key in schema.children_of(("shop", "p"))] == ([("id",)] if is_parent else [])


def test_tables_that_differ_by_case_stay_apart():
    schema = followed("CREATE TABLE t (a INT)", "CREATE TABLE T (b INT)", "ALTER TABLE T ADD c INT")
    assert [len(schema.find(("shop", name)).columns) for name in ("t", "T")] == [1, 2]


def test_text_columns_keep_the_collation_that_they_were_made_with():
    table = followed(
        "CREATE DATABASE shop CHARACTER SET latin1",
        "CREATE TABLE t (a CHAR(2), b CHAR(2) BINARY)",
        "ALTER TABLE t DEFAULT CHARSET=utf8mb4 COLLATE utf8mb4_bin, ADD c CHAR(2)",
    ).find(("shop", "t"))
    assert [column.collation or table.collation for column in table.columns] == ["latin1", "latin1_bin", "utf8mb4_bin"]


def test_a_table_whose_columns_come_from_a_query_is_unknown():
    assert followed("CREATE TABLE t (a INT KEY) SELECT * FROM u", "CREATE TABLE v AS SELECT 1").tables == {}


def test_triggers_follow_their_table():
    schema = followed(
        "CREATE TABLE t (a INT)",
        "CREATE DEFINER=`root`@`%` TRIGGER one BEFORE INSERT ON t FOR EACH ROW DO 1",
        "CREATE TRIGGER shop.two AFTER DELETE ON shop.t FOR EACH ROW DO 1",
        "RENAME TABLE t TO u",
        "DROP TRIGGER one",
    )
    assert schema.find(("shop", "u")).triggers == ("two",)


def test_a_joined_name_is_found_unless_it_is_ambiguous():
    schema = followed("CREATE TABLE `a.b`.c (x INT)", "CREATE TABLE `a.b`.d (x INT)", "CREATE TABLE a.`b.d` (x INT)")
    assert schema.find_joined("a.b.c")[0] == ("a.b", "c")
    assert schema.find_joined("a.b.d") is None


def test_changes_hold_no_literal():
    sql = "ALTER TABLE t ADD c ENUM('secret') DEFAULT 'secret' COMMENT 'secret' CHECK (c <> 'secret'), COMMENT 'secret'"
    (change,) = ddl.logged_changes(sql, "shop")
    assert "secret" not in repr(change)
    assert msgspec.json.decode(msgspec.json.encode(change), type=Change) == change


def test_changes_of_format_1_still_apply():
    """The file holds what format 1 saved for eleven statements, and these are the tables that it made of them."""
    saved = json.loads((DATA / "schema/format-1-changes.json").read_bytes(), object_hook=migration.of_change)
    schema = Schema(msgspec.convert(saved, list[Change]))
    assert sorted(name for _, name in schema.tables) == ["c", "copy", "parent"]
    parent = schema.find(("shop", "parent"))
    assert ([column.name for column in parent.columns], parent.collation) == (["z", "id", "m"], "latin1")
    assert {key.name: key.parts[0][0] for key in parent.unique_keys} == {"PRIMARY": "id", "v": "z", "n": "m"}
    assert [(child, key.name) for child, key in schema.children_of(("shop", "parent"))] == [(("shop", "c"), "f")]


def from_dump(dump, *statements):
    """Each statement comes with its database and its connection."""
    schema = Schema(parse_schema(dump, ""))
    for database, connection, sql in statements:
        for change in ddl.logged_changes(sql, database, connection=connection):
            schema.apply(change)
    return schema


def test_a_tenants_ddl_leaves_the_other_tenants_tables_alone():
    schema = from_dump(
        "CREATE TABLE p (id INT KEY); CREATE TABLE c (p INT, CONSTRAINT up FOREIGN KEY (p) REFERENCES p (id))",
        ("a", 1, "ALTER TABLE c DROP FOREIGN KEY up, ADD PRIMARY KEY (p)"),
        ("b", 1, "DROP TABLE c"),
        ("d", 1, "RENAME TABLE p TO q"),
        ("e", 1, "CREATE TABLE other (id INT)"),
    )
    for each in schema, schema.copy(), Schema(schema.as_changes()):
        assert [tenant for tenant in "abdez" if each.is_parent((tenant, "p"))] == ["e", "z"]
        assert [tenant for tenant in "abdez" if each.is_parent((tenant, "q"))] == ["d"]
        assert [tenant for tenant in "adez" if each.find((tenant, "c")).primary_key] == ["a"]
        assert (each.find(("b", "c")), each.find(("d", "p"))) == (None, None)


@pytest.mark.parametrize(
    ("statements", "columns"),
    [
        ([(1, "ALTER TABLE t ADD b INT"), (1, "CREATE INDEX k ON t (b)"), (1, "DROP TABLE t")], "a"),
        ([(2, "ALTER TABLE t ADD b INT")], "ab"),
        ([(1, "DROP /*!40005 TEMPORARY */ TABLE IF EXISTS `t`"), (1, "ALTER TABLE t ADD b INT")], "ab"),
        ([(2, "DROP TEMPORARY TABLE IF EXISTS t"), (1, "ALTER TABLE t ADD b INT")], "a"),
        ([(1, "ALTER TABLE t ADD b INT, RENAME TO u"), (1, "ALTER TABLE t ADD c INT")], "ac"),
        ([(2, "ALTER TABLE unseen RENAME TO t"), (2, "ALTER TABLE t ADD c INT")], "a"),
    ],
)
def test_a_temporary_table_hides_the_real_one_from_its_connection_alone(statements, columns):
    statements = [(1, "CREATE TEMPORARY TABLE t AS SELECT 1 AS x"), *statements]
    schema = from_dump("CREATE TABLE shop.t (a INT)", *(("shop", *each) for each in statements))
    assert "".join(column.name for column in schema.find(("shop", "t")).columns) == columns


def test_a_sequence_is_a_table_without_keys():
    schema = from_dump("CREATE SEQUENCE s START WITH 5; CREATE SEQUENCE gone", ("shop", 1, "DROP SEQUENCE gone"))
    sequence = schema.find(("shop", "s"))
    assert (sequence.engine, len(sequence.columns), sequence.primary_key) == ("sequence", 8, None)
    assert schema.find(("shop", "gone")) is None


def test_a_dump_keeps_tables_that_differ_by_case():
    dump = "".join(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} (id INT);" for name in "TtT")
    assert sorted(Schema(parse_schema(dump, "")).tables) == [("", "T"), ("", "t")]


def test_a_mydumper_folder(tmp_path):
    files = {
        "mydumper_0-schema-create.sql": "CREATE DATABASE /*!32312 IF NOT EXISTS*/ `my shop`;",
        "mydumper_0.t-schema.sql": "/*!40101 SET NAMES binary*/;\nCREATE TABLE `t` (id INT KEY);",
        "mydumper_0.t.00000.sql": "INSERT INTO t VALUES ('",
        "mydumper_0-schema-triggers.sql": "CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW BEGIN DO 1; \nEND;",
        "app.u-schema.sql": "CREATE TABLE `u` (id INT);",
        "app.v-schema.sql": "CREATE TABLE IF NOT EXISTS `v` (id INT);",
        "app.v-schema-view.sql": "DROP TABLE IF EXISTS `v`;",
    }
    with pytest.raises(MtsError, match=r"has no file named DATABASE\.TABLE-schema\.sql"):
        Reading.of(Input(schema=tmp_path))
    for name, text in files.items():
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.encode()))
    tables = Reading.of(Input(schema=tmp_path)).first_schema().tables
    assert {name: table.triggers for name, table in tables.items()} == {("my shop", "t"): ("g",), ("app", "u"): ()}
    (tmp_path / "app.cut-schema.sql").write_text("\nCREATE TABLE `cut` (id INT")
    with pytest.raises(MtsError, match=r"app\.cut-schema\.sql, line 2"):
        Reading.of(Input(schema=tmp_path))
