"""Generated DDL runs on a real server, and the schema that follows it must equal the server's information_schema.

MTS_TEST_VERSIONS=5.7.20,8.0.33,8.4.2,9.6.0,mariadb widens the servers, and MTS_TEST_STATEMENTS lengthens the test.
"""

import os
import random
import subprocess
from collections import defaultdict

import pymysql
import pytest
from pymysql.constants import ER

import mtsanalyze
from benchmarks import tools
from benchmarks.servers import MARIADB, Server, versions
from mtsanalyze import Input, Source
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.mysql.schema import ddl
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.mysql.schema.dialect import Dialect

VERSIONS = versions("8.4.2", MARIADB)
STATEMENTS = int(os.environ.get("MTS_TEST_STATEMENTS", "400"))
TABLES = ["t", "u", "v", "w x"]
COLUMNS = ["a", "b", "c", "d", "E", "a_2", "primary"]
KEYS = ["a", "a_2", "b", "k", "K2"]
FAILED_LATE = (ER.ERROR_ON_RENAME, ER.NO_SUCH_TABLE)
ACTIONS = ["", "", "ON DELETE CASCADE", "ON UPDATE CASCADE ON DELETE SET NULL", "ON DELETE NO ACTION"]


@pytest.fixture(scope="module", params=VERSIONS)
def server(request):
    with Server(request.param, innodb_file_per_table=0) as server:
        yield server


class Generator:
    """Statements over so few names that they collide. The server refuses many, and those do not count."""

    def __init__(self, seed, dialect):
        self.random = random.Random(seed)
        self.mariadb = dialect.mariadb
        self.swaps_damage_foreign_keys = dialect.mariadb or dialect.version < (8, 0, 0)
        self.tables = {}

    def pick(self, *choices):
        return self.random.choice(choices)

    def name(self, names):
        return f"`{self.random.choice(list(names) or ['none'])}`"

    def maybe(self, text, chance=0.3):
        return text if self.random.random() < chance else ""

    def if_(self, condition):
        return self.maybe(f"IF {condition}") if self.mariadb else ""

    def parts(self, columns):
        chosen = self.random.sample(columns, min(len(columns), self.pick(1, 1, 2)))
        return ", ".join(f"`{name}`{self.maybe('(4)', 0.1)}" for name in chosen)

    def reference(self):
        parent = self.random.choice(list(self.tables) or TABLES)
        keys = self.tables[parent]["unique"] if parent in self.tables else []
        column = self.name(parts[0][0] for _, parts in keys)
        return f"REFERENCES `{parent}` ({column}) {self.pick(*ACTIONS)}"

    def column_type(self):
        kind = self.pick("INT", "INT", "INT", "INT", "INT", "VARCHAR(8)", "CHAR(4)")
        null = self.maybe("NOT NULL", 0.4)
        key = self.maybe(self.pick("UNIQUE", "UNIQUE KEY", "/*!50100 UNIQUE */", "/*!99998 UNIQUE */", "KEY"), 0.2)
        return self.maybe("SERIAL", 0.02) or f"{kind} {null} {key} {self.maybe(self.reference(), 0.05)}"

    def key(self, columns):
        symbol = self.maybe(f"CONSTRAINT {self.name(['f', 'g', 'k', 't_ibfk_7'])}")
        name = self.maybe(self.name(KEYS))
        foreign = f"{symbol} FOREIGN KEY {name} ({self.name(columns)}) {self.reference()}"
        return self.pick(
            f"PRIMARY KEY ({self.parts(columns)})",
            f"{symbol} UNIQUE {name} ({self.parts(columns)})",
            f"UNIQUE {self.if_('NOT EXISTS')} ({self.parts(columns)})",
            f"INDEX {self.if_('NOT EXISTS')} {name} ({self.parts(columns)})",
            foreign,
            foreign,
        )

    def clause(self, table):
        columns = [name for name, _, _ in table["columns"]]
        keys = [name for name, _ in table["unique"] + table["indexes"]]
        foreign_keys = [key[0] for key in table["foreign"]]
        unused = [name for name in COLUMNS if name not in columns]
        old = self.name(columns).upper()
        other = self.name(columns)
        new = self.name(self.pick(unused, unused, COLUMNS))
        place = self.pick("", "", "FIRST", f"AFTER {other}")
        swap = f"CHANGE {old} {other} INT, CHANGE {other} {old} INT NOT NULL {place}"
        if self.swaps_damage_foreign_keys and any(each["foreign"] for each in self.tables.values()):
            swap = "FORCE"
        return self.pick(
            f"ADD COLUMN {self.if_('NOT EXISTS')} {new} {self.column_type()} {place}",
            f"ADD ({new} {self.column_type()})",
            f"DROP COLUMN {self.if_('EXISTS')} {old}",
            f"DROP {old}, ADD {old} INT",
            f"DROP {old}, CHANGE {other} {old} INT",
            f"CHANGE {self.if_('EXISTS')} {old} {new} {self.column_type()} {place}",
            swap,
            f"ADD {self.name(unused)} INT AFTER {new}, CHANGE {old} {new} INT",
            f"MODIFY {old} {self.column_type()} {place}",
            f"RENAME COLUMN {old} TO {new}",
            f"ADD {self.key(columns)}",
            f"ADD {self.key(columns)}",
            f"ADD {self.key(columns)}",
            f"ADD PRIMARY KEY ({self.parts(columns)}), DROP PRIMARY KEY",
            f"DROP INDEX {self.if_('EXISTS')} {self.name(keys)}",
            f"DROP FOREIGN KEY {self.if_('EXISTS')} {self.name(foreign_keys)}",
            f"DROP CONSTRAINT {self.name(keys + foreign_keys)}",
            f"RENAME INDEX {self.name(keys)} TO {self.name(KEYS)}",
            self.pick("ENGINE=InnoDB", "CONVERT TO CHARACTER SET latin1", f"RENAME TO {self.name(TABLES)}"),
        )

    def statement(self):
        free = [name for name in TABLES if name not in self.tables]
        if len(free) > 1:
            columns = self.random.sample(COLUMNS, 4)
            items = [f"`{name}` {self.column_type()}" for name in columns]
            items += [self.key(columns) for _ in range(self.pick(1, 2, 3))]
            self.random.shuffle(items)
            return f"CREATE TABLE {self.name(free)} ({', '.join(items)})"
        name = self.random.choice(list(self.tables))
        table = self.tables[name]
        if self.random.random() < 0.8:
            return f"ALTER TABLE `{name}` " + ", ".join(self.clause(table) for _ in range(self.pick(1, 1, 2, 3)))
        other = self.name(self.tables)
        parts = self.parts([column for column, _, _ in table["columns"]])
        return self.pick(
            f"DROP TABLE `{name}`",
            f"DROP TABLE IF EXISTS {self.name(free)}, `{name}`",
            f"CREATE TABLE IF NOT EXISTS {self.name(TABLES)} LIKE `{name}`",
            f"RENAME TABLE `{name}` TO {self.name(TABLES)}",
            f"RENAME TABLE `{name}` TO spare, {other} TO `{name}`, spare TO {other}",
            f"CREATE {self.maybe('UNIQUE')} INDEX {self.name(KEYS)} ON `{name}` ({parts})",
            f"DROP INDEX {self.name(KEYS)} ON `{name}`",
        )


def on_server(cursor, database):
    def rows(columns, view, where="table_schema", order=""):
        cursor.execute(f"SELECT {columns} FROM information_schema.{view} WHERE {where} = %s {order}", [database])
        return cursor.fetchall()

    tables = defaultdict(lambda: {"columns": [], "unique": [], "indexes": [], "foreign": []})
    columns = rows("table_name, column_name, is_nullable, extra", "columns", order="ORDER BY ordinal_position")
    for table, name, nullable, extra in columns:
        tables[table]["columns"].append((name, nullable == "YES", "auto_increment" in extra))
    for table, facts in tables.items():
        keys = defaultdict(list)
        cursor.execute(f"SHOW INDEX FROM `{database}`.`{table}`")  # in the server's order
        for _, non_unique, name, _, column, _, _, prefix, *_ in cursor.fetchall():
            keys[name, int(non_unique)].append((column.lower(), prefix or 0))
        unique = [(name, parts) for (name, non_unique), parts in keys.items() if not non_unique]
        facts["unique"] = unique[:1] + sorted(unique[1:])  # the first stands in for a missing primary key
        facts["indexes"] = sorted((name, parts) for (name, non_unique), parts in keys.items() if non_unique)
    actions = {}
    for name, *rules in rows(
        "constraint_name, delete_rule, update_rule", "referential_constraints", "constraint_schema"
    ):
        actions[name] = ["" if rule in ("RESTRICT", "NO ACTION") else rule for rule in rules]
    usage = "table_name, constraint_name, column_name, referenced_table_name, referenced_column_name"
    for table, name, column, parent, parent_column in sorted(row for row in rows(usage, "key_column_usage") if row[3]):
        tables[table]["foreign"].append((name, column.lower(), parent, parent_column.lower(), *actions[name]))
    return dict(sorted(tables.items()))


def as_followed(schema, database):
    def listed(keys):
        return sorted((key.name, list(key.parts)) for key in keys)

    return {
        name: {
            "columns": [(table.spelling(each.name), each.nullable, each.auto_increment) for each in table.columns],
            "unique": listed(table.unique_keys[:1]) + listed(table.unique_keys[1:]),
            "indexes": listed(table.indexes),
            "foreign": sorted(
                (key.name, *key.columns, key.parent[1], *key.parent_columns, key.on_delete, key.on_update)
                for key in table.foreign_keys
            ),
        }
        for (owner, name), table in schema.tables.items()
        if owner == database
    }


def generated(cursor, database, dialect, seed, count):
    """Runs statements, and gives each that the server took with the tables that it left."""
    generator = Generator(seed, dialect)
    cursor.execute(f"CREATE DATABASE `{database}`")
    cursor.execute(f"USE `{database}`")
    for _ in range(count):
        statement = generator.statement()
        try:
            cursor.execute(statement)
        except pymysql.MySQLError as refusal:
            if "RENAME INDEX" in statement:  # even when refused, it has changed the server's cached copy of the key
                cursor.execute(f"FLUSH LOCAL TABLES `{statement.split('`')[1]}`")
            # Servers now and then damage a table in a statement that fails late, and log nothing.
            if refusal.args[0] not in FAILED_LATE or on_server(cursor, database) == generator.tables:
                continue
            statement = "DROP TABLE " + ", ".join(f"`{name}`" for name in generator.tables)
            cursor.execute("SET foreign_key_checks = 0")
            cursor.execute(statement)
            cursor.execute("SET foreign_key_checks = 1")
        generator.tables = on_server(cursor, database)
        yield statement, generator.tables


def dialect_of(server):
    return Dialect.of(server.run("SELECT VERSION() AS version")[0]["version"])


def test_generated_ddl_is_followed_as_the_server_runs_it(server):
    dialect = dialect_of(server)
    schema = Schema()
    taken = 0
    with server.connect() as connection, connection.cursor() as cursor:
        for statement, tables in generated(cursor, "made", dialect, seed=1, count=STATEMENTS):
            for change in ddl.logged_changes(statement, "made", dialect):
                assert schema.apply(change).problems == [], statement
            assert as_followed(schema, "made") == tables, statement
            taken += 1
    assert taken > STATEMENTS / 5


def test_dumps_give_the_tables_of_the_server(server, tmp_path):
    database = "example.com"
    with server.connect() as connection, connection.cursor() as cursor:
        list(generated(cursor, database, dialect_of(server), seed=2, count=40))
        cursor.execute("CREATE TABLE parted (Id INT AUTO_INCREMENT KEY, n INT AS (1)) PARTITION BY HASH (Id)")
        cursor.execute("CREATE TRIGGER `on` BEFORE INSERT ON parted FOR EACH ROW BEGIN\nDO 1;\nDO ';';\nEND")
        tables = on_server(cursor, database)
    address = ["--host=127.0.0.1", f"--port={server.port}", "--user=root"]
    dump = [server.program("mysqldump"), "--no-defaults", *address, "--no-data", f"--result-file={tmp_path}/dump.sql"]
    subprocess.run([*dump, database], check=True, capture_output=True)
    paths = [tmp_path / "dump.sql"]
    if server.version == MARIADB:  # Debian's mydumper predates the statements of MySQL 8.4
        paths.append(tmp_path / "folder")
        options = ["--no-data", "--compress", "--triggers", f"--database={database}", f"--outputdir={paths[-1]}"]
        subprocess.run([tools.system_program("mydumper", "mydumper"), *address, *options], check=True)
    for path in paths:
        schema = Reading.of(Input(schema=path)).first_schema()
        assert as_followed(schema, database) == tables
        _, parted = schema.find_joined(f"{database}.parted")
        assert (parted.engine, parted.partitioned, parted.triggers) == ("innodb", True, ("on",))
        assert parted.columns[1].generated


def test_a_logs_rows_fit_the_tables_that_its_ddl_made(server, tmp_path):
    (tmp_path / "schema.sql").write_text("CREATE TABLE other.unused (id INT)")
    first = server.rotate()
    with server.connect() as connection, connection.cursor() as cursor:
        for _, tables in generated(cursor, "written", dialect_of(server), seed=3, count=60):
            for name in tables:
                cursor.execute("SET foreign_key_checks = 0")
                cursor.execute(f"INSERT IGNORE INTO `{name}` () VALUES ()")
                cursor.execute(f"DELETE FROM `{name}`")
                cursor.execute("SET foreign_key_checks = 1")
    logs = server.logs_since(first)
    rows = mtsanalyze.transactions(logs, input=Input(schema=tmp_path / "schema.sql"), source=Source(as_if="writeset"))
    assert rows.to_arrow()["kind"].to_pylist().count("row") > 20
    assert [warning for warning in rows.warnings if "written." in warning] == []
