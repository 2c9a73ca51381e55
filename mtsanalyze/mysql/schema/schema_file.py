"""Reads a `mysqldump --no-data` file, or SHOW CREATE TABLE from the client: boxed, with \\G, or tab-separated."""

import re
from collections.abc import Iterator

from mtsanalyze.mysql.schema.changes import Change
from mtsanalyze.mysql.schema.ddl import Statement
from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.mysql.schema.tables import TableName
from mtsanalyze.mysql.schema.words import BadSql, statements
from mtsanalyze.support.errors import MtsError

_REMEDY = "Give the output of `mysqldump --no-data` or of SHOW CREATE TABLE, or a mydumper folder."
_FLAGS = re.MULTILINE | re.IGNORECASE
_SERVER = re.compile(r"^-- Server version\s+(?:5\.5\.5-)?(\S+)", _FLAGS)
_CLIENT_LINES = (
    r"\*+ \d+\. row \*+",
    r"\+[-+]+\+",
    r"\d+ rows? in set.*",
    r"Database changed",
    r" *Table: .*",
    r"\|? *Table\s*\|?\s*Create Table.*",
)
# Each replacement keeps the number of lines, so that an error names the right one.
_DECORATION = (
    (r"^-- Host: .*Database: (\S+)[ \t]*$", r"USE `\1`;"),
    (r"^(?:mysql|MariaDB)[^>\n]*> *(USE [^;\n]+)?.*$", r";\1;"),
    (r"^(?:INSERT|REPLACE) .*\);$|^mysqldump: .*$|^mysql: .*$", ""),
    (rf"^(?:{'|'.join(_CLIENT_LINES)})$", ";"),
    (r"^(?: *Create Table: |\| .*? \| |[^\t\n]+\t)(?=CREATE TABLE)", ";"),
)


def parse_schema(text: str, label: str) -> tuple[Change, ...]:
    found = []
    named: set[TableName | None] = set()
    for change in changes_in(_as_sql(text), label, dialect_of(text)):
        # A dump drops each table before it creates it, and that must not hit one whose name differs only by case.
        if change.action != "drop" or change.table in named:
            found.append(change)
        named.update((change.table, change.other))
    if not any(change.action == "create" for change in found):
        raise MtsError(f"{label} has no CREATE TABLE statement from line 1 to its end. {_REMEDY}")
    return tuple(found)


def dialect_of(dump: str) -> Dialect:
    """Returns the dialect of the server that the dump's heading names."""
    heading = _SERVER.search(dump, 0, 4096)
    return Dialect.of(heading[1]) if heading else Dialect()


def changes_in(sql: str, label: str, dialect: Dialect, database: str = "") -> Iterator[Change]:
    try:
        for words in statements(sql, dialect):
            if words.take("USE"):
                database = words.name()
            else:
                yield from Statement(words, database, dialect).changes()
    except BadSql as problem:
        raise MtsError(f"{label}, line {problem.line}: {problem.problem}. {_REMEDY}") from None


def _as_sql(text: str) -> str:
    text = re.sub(r"^[^\t\n]+\tCREATE TABLE .*$", lambda row: _unescaped(row[0]), text, flags=_FLAGS)
    for pattern, replacement in _DECORATION:
        text = re.sub(pattern, replacement, text, flags=_FLAGS)
    return text


def _unescaped(row: str) -> str:
    """The client's tab-separated output has each definition on one line."""
    if "(\\n" not in row:
        return row
    return re.sub(r"\\([\\nt0])", lambda escape: "\\" if escape[1] == "\\" else " ", row)
