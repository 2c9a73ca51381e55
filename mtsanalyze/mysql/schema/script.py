"""Follows a file of SQL that no server has run, as a migration tool or a person writes it, on a copy of the schema."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from mtsanalyze.mysql.schema.changes import Change, Schema, folded, suppose
from mtsanalyze.mysql.schema.clauses import Clause
from mtsanalyze.mysql.schema.ddl import Statement
from mtsanalyze.mysql.schema.definitions import if_not_exists
from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.mysql.schema.tables import Column, ForeignKey, Table, TableName, shown
from mtsanalyze.mysql.schema.words import BadSql, Words, statements

_DDL = ("CREATE", "ALTER", "DROP", "RENAME")
_DML = ("DELETE", "INSERT", "REPLACE", "UPDATE", "WITH")
_PASSED_OVER = (
    "ANALYZE", "BEGIN", "CHANGE", "CHECK", "CHECKSUM", "COMMIT", "DEALLOCATE", "DESC", "DESCRIBE", "DO", "EXPLAIN",
    "FLUSH", "GRANT", "LOAD", "LOCK", "PREPARE", "RELEASE", "REPAIR", "REVOKE", "ROLLBACK", "SAVEPOINT", "SELECT",
    "SHOW", "START", "STOP", "TRUNCATE", "UNLOCK",
)  # fmt: skip
_OBJECTS = (
    "AGGREGATE", "ALGORITHM", "DATABASE", "DEFINER", "EVENT", "FULLTEXT", "FUNCTION", "IGNORE", "INDEX", "ONLINE", "OR",
    "PREPARE", "PROCEDURE", "ROLE", "SCHEMA", "SEQUENCE", "SPATIAL", "SQL", "TABLE", "TABLES", "TABLESPACE",
    "TEMPORARY", "TRIGGER", "UNIQUE", "USER", "VECTOR", "VIEW",
)  # fmt: skip
# Each replacement keeps the number of lines.
_OF_TOOLS = (
    (r"^--\s*changeset\b.*\bendDelimiter:\\?n?\"?([^\s\"]+).*$", r"DELIMITER \1"),  # Liquibase
    (r"^--\s*changeset\b.*$", "DELIMITER ;"),
    (r"^[ \t]*--(?=[a-z-])", "-- "),
    (r"^-- (?:THIS|MIGRATION NOW PERFORMS) OPERATION (?:THAT )?CANNOT BE WRITTEN AS SQL.*$", "PYTHON;"),  # Django
    (r"`?\$\{[\w:.]+\}`?\.", ""),  # a placeholder of Flyway's or Liquibase's for the database
)


@dataclass(frozen=True)
class Ran:
    """A statement of the file has one of these for each change that it makes, and for the rows that it writes."""

    line: int
    lines: range  # of the file's own statement, which may be a CALL
    change: Change | None = None
    before: Table | None = None
    new_parents: tuple[TableName, ...] = ()  # to which no foreign key referred before
    referred: frozenset[str] = frozenset()  # its columns that foreign keys referred to
    checks_keys: bool = True  # foreign_key_checks
    writes: Words | None = None  # a statement that changes rows
    unseen: str = ""  # why what it does is not known


class Script:
    def __init__(self, schema: Schema, dialect: Dialect) -> None:
        """DDL on a table that a partial schema lacks is no error."""
        self.schema = schema.copy()
        self.previous_end = 0  # the last line of the statement before the present one
        self._checks_keys = True
        self._dialect = dialect
        self._database = ""
        self._procedures: dict[str, Words] = {}
        self._lines = range(1)

    def run(self, text: str) -> Iterator[Ran]:
        for pattern, replacement in _OF_TOOLS:
            text = re.sub(pattern, replacement, text, flags=re.MULTILINE | re.IGNORECASE)
        self._lines = range(1)
        for words in statements(text, self._dialect):
            self.previous_end = self._lines.stop - 1
            self._lines = range(words.line, words.rest[-1].line + 1)
            for part in [words] if _is_compound(words) else words.items(";"):
                yield from self._statement(part)

    def table_named(self, words: Words) -> TableName:
        database, table = words.table_name(self._database)
        if database or self.is_temporary((database, table)):
            return database, table
        return self._database_of(table, words.line), table

    def is_temporary(self, name: TableName) -> bool:
        return self.schema.is_temporary(Change("alter", name))

    def _statement(self, words: Words, is_guarded: bool = False) -> Iterator[Ran]:
        if words.take("SET", "STATEMENT"):
            words.skip_to("FOR")
            words.take("FOR")
        if words.take("USE"):
            self._database = words.name()
        elif words.take("SET"):
            self._set(words)
        elif words.take("BEGIN", "NOT", "ATOMIC"):
            yield from self._body(words)
        elif words.take("CALL"):
            yield from self._call(words.table_name("")[1], words.line)
        elif words.take("EXECUTE"):
            yield Ran(words.line, self._lines, unseen="it runs SQL that is put together at run time")
        elif words.take("PYTHON"):
            yield Ran(words.line, self._lines, unseen="it runs Python code, whose SQL is not in the file")
        elif words.take("OPTIMIZE"):
            words.skip_to("TABLE", "TABLES")
            words.skip()
            for item in words.items():
                rebuilt = Change("alter", self.table_named(item), clauses=(Clause("option", "force"),))
                yield from self._apply(rebuilt, words.line, is_guarded)
        elif words.peek() in _DML:
            yield Ran(words.line, self._lines, writes=words)
        elif words.peek() in _DDL and words.peek(1) in _OBJECTS:
            yield from self._ddl(words, is_guarded)
        elif words and words.peek() not in _PASSED_OVER:
            raise BadSql(words.line, "this statement is not understood")

    def _set(self, words: Words) -> None:
        for item in words.items():
            assignment = "".join(token.text for token in item.rest).upper()
            if found := re.fullmatch(r"(?:@@)?(?:SESSION|LOCAL)?\.?FOREIGN_KEY_CHECKS:?=(.*)", assignment):
                self._checks_keys = found[1] not in ("0", "OFF", "FALSE")

    def _call(self, procedure: str, line: int) -> Iterator[Ran]:
        body = self._procedures.pop(procedure.lower(), None)  # so that it cannot call itself
        if body is None:
            yield Ran(line, self._lines, unseen=f"it calls {procedure}, whose definition is not in the file")
        else:
            yield from self._body(Words(body.rest))
            self._procedures[procedure.lower()] = body

    def _body(self, words: Words) -> Iterator[Ran]:
        """Conditions are not evaluated. Where there are any, DDL is taken to run if it fits the schema."""
        is_guarded = any(token.keyword in ("THEN", "HANDLER") for token in words.rest)
        for part in words.items(";"):
            part.skip_to(*_DDL, *_DML, "CALL", "EXECUTE", "OPTIMIZE", "SELECT", "SET")
            yield from self._statement(Words(part.rest), is_guarded)

    def _ddl(self, words: Words, is_guarded: bool) -> Iterator[Ran]:
        line = words.line
        keywords = [token.keyword for token in words.rest]
        kind = next((word for word in keywords if word in ("TABLE", "PROCEDURE", "VIEW", "TRIGGER", "EVENT")), "")
        selected: list[Column] = []
        if (keywords[0], kind) == ("CREATE", "PROCEDURE"):
            words.skip_to("PROCEDURE")
            words.skip()
            if_not_exists(words)
            self._procedures[words.table_name("")[1].lower()] = words
            return
        if (keywords[0], kind) == ("CREATE", "TABLE") and "SELECT" in keywords and keywords[1] != "TEMPORARY":
            at = keywords.index("SELECT")
            yield Ran(line, self._lines, writes=Words(words.rest[at:], line))
            selected = self._selected(Words(words.rest[at + 1 :]))
            words = Words(words.rest[: at - (keywords[at - 1] == "(")])
        statement = Statement(words, self._database, self._dialect, selected)
        changes = statement.changes()
        if statement.unknown_clauses:
            raise BadSql(statement.unknown_clauses[0].line, "a clause of ALTER TABLE is not understood")
        for change in changes:
            yield from self._apply(self._qualified(change, line), line, is_guarded)

    def _selected(self, words: Words) -> list[Column]:
        """CREATE TABLE ... SELECT takes its columns, without their keys, from the tables that it reads."""
        tokens = words.rest
        read: dict[str, Column] = {}
        for at, token in enumerate(tokens[:-1]):
            if token.keyword in ("FROM", "JOIN") and tokens[at + 1].keyword != "(":
                table = self.schema.find(self.table_named(Words(tokens[at + 1 :]))) or Table()
                read |= {each.name: replace(each, auto_increment=False, generated=False) for each in table.columns}
        columns: list[Column] = []
        for item in filter(None, words.until("FROM").items()):
            name = item.rest[-1].text.lower()
            columns += read.values() if name == "*" else [read.get(name, Column(name, "unknown"))]
        return columns or [Column("", "unknown")]

    def _apply(self, change: Change, line: int, is_guarded: bool) -> Iterator[Ran]:
        schema = self.schema.copy() if is_guarded else self.schema
        before = schema.find(change.table)
        keys = [clause.foreign_key for clause in change.clauses if clause.foreign_key]
        keys += change.definition.foreign_keys if change.definition else ()
        new_parents = tuple(dict.fromkeys(key.parent for key in keys if not schema.is_parent(key.parent)))
        referred = frozenset(name for _, key in schema.children_of(change.table) for name in key.parent_columns)
        is_temporary = schema.is_temporary(change)
        problems = schema.apply(suppose([change])).problems
        problems += [problem for key in keys for problem in _problems_of(key, schema)]
        problems = [each for each in problems if not (schema.is_partial and each.startswith("the schema has no table"))]
        if problems and not is_guarded:
            raise BadSql(line, problems[0])
        if not problems:
            self.schema = schema
            if not is_temporary:
                yield Ran(line, self._lines, change, before, new_parents, referred, self._checks_keys)

    def _qualified(self, change: Change, line: int) -> Change:
        """Without USE, a statement's database is the one that holds the table which it reads."""
        if not change.table[1] or self.schema.is_temporary(change):
            return change
        read = change.other if change.action == "create-like" and change.other else change.table
        database = read[0] or self._database_of(read[1], line)
        if change.action == "create" and not database and len(databases := {db for db, _ in self.schema.tables}) == 1:
            database = databases.pop()

        def qualified(name: TableName) -> TableName:
            return name[0] or database, name[1]

        def with_parent(key: ForeignKey) -> ForeignKey:
            return replace(
                key, parent=(key.parent[0] or database or self._database_of(key.parent[1], line), key.parent[1])
            )

        table = change.definition
        clauses = [
            replace(each, foreign_key=each.foreign_key and with_parent(each.foreign_key)) for each in change.clauses
        ]
        return replace(
            change,
            table=qualified(change.table),
            other=change.other and qualified(change.other),
            definition=table and replace(table, foreign_keys=tuple(map(with_parent, table.foreign_keys))),
            clauses=tuple(clauses),
        )

    def _database_of(self, table: str, line: int) -> str:
        having = {name[0] for name in self.schema.tables if folded(name)[1] == table.lower()}
        databases = sorted(having - {""})
        if len(databases) > 1:
            raise BadSql(line, f"{table} could be in {databases[0]} or {databases[1]}, and no USE says which")
        return databases[0] if databases else ""


def _is_compound(words: Words) -> bool:
    """Under another delimiter, only a routine or a block has semicolons that do not end it."""
    first = itertools.takewhile(lambda token: token.keyword != ";", words.rest)
    return any(token.keyword in ("ATOMIC", "PROCEDURE", "FUNCTION", "TRIGGER", "EVENT") for token in first)


def _problems_of(key: ForeignKey, schema: Schema) -> Iterator[str]:
    parent = schema.find(key.parent)
    if parent is None:
        yield f"the schema has no table {shown(key.parent)}"
    elif missing := set(key.parent_columns) - {column.name for column in parent.columns}:
        yield f"{shown(key.parent)} has no column {min(missing)}"
