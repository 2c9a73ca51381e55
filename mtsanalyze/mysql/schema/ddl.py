"""Turns a DDL statement into the changes that it makes."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mtsanalyze.mysql.schema import definitions
from mtsanalyze.mysql.schema.alteration import Alteration
from mtsanalyze.mysql.schema.changes import Action, Change
from mtsanalyze.mysql.schema.clauses import Clause
from mtsanalyze.mysql.schema.definitions import if_exists, if_not_exists
from mtsanalyze.mysql.schema.dialect import ANY_SERVER, Dialect
from mtsanalyze.mysql.schema.tables import PRIMARY, Column, Table, TableName
from mtsanalyze.mysql.schema.words import BadSql, Words, statements

_MAY_CHANGE_TABLES = re.compile(r"\b(TABLES?|INDEX|DATABASE|SCHEMA|TRIGGER|SEQUENCE)\b", re.IGNORECASE)
# How the other clauses of ALTER TABLE begin, apart from `option = value`.
_OPTIONS = (
    "ALGORITHM", "AUTO_INCREMENT", "AVG_ROW_LENGTH", "CHAR", "CHARACTER", "CHARSET", "CHECKSUM", "COLLATE", "COMMENT",
    "COMPRESSION", "DEFAULT", "DISABLE", "DISCARD", "ENABLE", "ENCRYPTION", "ENGINE", "FORCE", "IMPORT",
    "KEY_BLOCK_SIZE", "LOCK", "MAX_ROWS", "MIN_ROWS", "PACK_KEYS", "PARTITION", "REMOVE", "ROW_FORMAT",
    "SECONDARY_LOAD", "SECONDARY_UNLOAD", "STATS_AUTO_RECALC", "STATS_PERSISTENT", "STATS_SAMPLE_PAGES", "STORAGE",
    "TABLESPACE", "UPGRADE", "WITH", "WITHOUT",
)  # fmt: skip
_SEQUENCE_COLUMNS = (
    "next_not_cached_value", "minimum_value", "maximum_value", "start_value", "increment", "cache_size", "cycle_option",
    "cycle_count",
)  # fmt: skip
_SEQUENCE = Table(
    tuple(Column(name, "tinyint" if name == "cycle_option" else "bigint", False) for name in _SEQUENCE_COLUMNS),
    engine="sequence",
)


def logged_changes(sql: str, database: str, dialect: Dialect = ANY_SERVER, connection: int = 0) -> list[Change]:
    """Reads a statement that a server has run. A table whose DDL cannot be followed becomes unknown."""
    words = _first_statement(sql, dialect) if _MAY_CHANGE_TABLES.search(sql) else None
    if words is None:
        return []
    statement = Statement(words, database, dialect)
    try:
        changes = statement.changes()
    except BadSql:
        changes = [Change("drop", statement.table)] if statement.table else []
    return [replace(change, connection=connection) for change in changes]


def _first_statement(sql: str, dialect: Dialect) -> Words | None:
    """Later ones are a routine's body."""
    for backslash_escapes in True, False:  # sql_mode may have had NO_BACKSLASH_ESCAPES
        with contextlib.suppress(BadSql):
            found = statements(sql, dialect, backslash_escapes)
            first = next(found, None)
            if first and first.take("SET", "STATEMENT"):  # MariaDB's SET STATEMENT variable = value FOR ...
                first.skip_to("FOR")
                first.take("FOR")
                return first or next(found, None)
            return first
    return None


class Statement:
    def __init__(self, words: Words, database: str, dialect: Dialect, selected: Sequence[Column] = ()) -> None:
        """`selected` are the columns of a CREATE TABLE ... SELECT, whose `words` end before the SELECT."""
        self._selected = selected
        self._words = words
        self._database = database
        self._dialect = dialect
        self.table: TableName | None = None  # that it defines or alters, once that has been read
        self.unknown_clauses: list[Words] = []

    def changes(self) -> list[Change]:
        words = self._words
        if words.take("CREATE"):
            return list(self._create(replaces=words.take("OR", "REPLACE")))
        if words.take("ALTER"):
            return list(self._alter())
        if words.take("DROP"):
            return list(self._drop())
        if words.take("RENAME") and words.take_any("TABLE", "TABLES"):
            return list(self._rename())
        return []

    def _create(self, replaces: bool) -> Iterator[Change]:
        words = self._words
        if words.take("DEFINER"):
            words.skip_to("TRIGGER", "VIEW", "PROCEDURE", "FUNCTION", "EVENT")
        if words.take("TABLE"):
            yield self._create_table(replaces)
        elif words.take("TEMPORARY", "TABLE"):
            if_not_exists(words)
            yield Change("create-temporary", words.table_name(self._database))
        elif words.take("SEQUENCE"):
            if_missing = if_not_exists(words)
            yield Change(
                "create", words.table_name(self._database), _SEQUENCE, if_missing=if_missing, replaces=replaces
            )
        elif words.take("TRIGGER"):
            if_not_exists(words)
            database, trigger = words.table_name(self._database)
            words.skip_to("ON")
            words.skip()
            yield Change("alter", words.table_name(database), clauses=(Clause("add-trigger", trigger),))
        elif words.take_any("DATABASE", "SCHEMA"):
            if_missing = if_not_exists(words)
            name = (words.name(), "")
            if replaces:
                yield Change("drop-database", name)
            yield Change("create-database", name, name=definitions.collation(words), if_missing=if_missing)
        elif words.take("UNIQUE", "INDEX"):
            yield self._create_index("unique", replaces)
        elif words.peek() in ("INDEX", "FULLTEXT", "SPATIAL", "VECTOR"):
            kind = words.name().lower()
            words.take("INDEX")
            yield self._create_index(kind, replaces)

    def _create_table(self, replaces: bool) -> Change:
        words = self._words
        if_missing = if_not_exists(words)
        name = self.table = words.table_name(self._database)
        if words.take("LIKE") or words.take("(", "LIKE"):
            model = words.table_name(self._database)
            return Change("create-like", name, other=model, if_missing=if_missing, replaces=replaces)
        clauses = []
        for item in words.group().items() if words.peek() == "(" or not self._selected else ():
            clauses += definitions.definition(item, name[0], self._dialect)
        clauses += [Clause("add-column", column=column, optional=True) for column in self._selected]
        clauses += definitions.options(words)
        made = Alteration(name[1], Table(), tuple(clauses), self._dialect.mariadb)
        if made.problems:
            raise BadSql(words.line, f"{name[1]} {made.problems[0]}")
        return Change("create", name, made.table, if_missing=if_missing, replaces=replaces)

    def _create_index(self, kind: str, replaces: bool) -> Change:
        words = self._words
        optional = if_not_exists(words)
        index = words.name()
        words.skip_to("ON")
        words.skip()
        name = self.table = words.table_name(self._database)
        added = definitions.key_from_type(words, index, kind == "unique", self._dialect, optional)
        clauses = [definitions.of_kind(added, kind), *_algorithm(words)]
        if replaces:
            clauses.append(Clause("drop-key", index, optional=True))
        return Change("alter", name, clauses=tuple(clauses), mariadb=self._dialect.mariadb)

    def _drop(self) -> Iterator[Change]:
        words = self._words
        action: Action = "drop-temporary" if words.take("TEMPORARY") else "drop"
        if words.take_any("TABLE", "TABLES", "SEQUENCE"):
            if_present = if_exists(words)
            for item in words.items():
                yield Change(action, item.table_name(self._database), if_present=if_present)
        elif words.take("INDEX"):
            optional = if_exists(words)
            clause = Clause("drop-key", words.name(), optional=optional)
            words.take("ON")
            name = words.table_name(self._database)
            yield Change("alter", name, clauses=(clause, *_algorithm(words)), mariadb=self._dialect.mariadb)
        elif words.take_any("DATABASE", "SCHEMA"):
            if_exists(words)
            yield Change("drop-database", (words.name(), ""))
        elif words.take("TRIGGER"):
            if_exists(words)
            database, trigger = words.table_name(self._database)
            yield Change("drop-trigger", (database, ""), name=trigger)

    def _rename(self) -> Iterator[Change]:
        if_present = if_exists(self._words)
        for item in self._words.items():
            old = item.table_name(self._database)
            item.skip_to("TO")
            item.skip()
            yield Change("rename", old, other=item.table_name(self._database), if_present=if_present)

    def _alter(self) -> Iterator[Change]:
        words = self._words
        words.take("ONLINE")
        words.take("IGNORE")
        if words.take("TABLE"):
            yield from self._alter_table()
        elif words.take_any("DATABASE", "SCHEMA"):
            is_named = words.peek() not in ("DEFAULT", "CHARACTER", "CHARSET", "COLLATE")
            database = words.name() if is_named else self._database
            if collation := definitions.collation(words):
                yield Change("alter-database", (database, ""), name=collation)

    def _alter_table(self) -> Iterator[Change]:
        words = self._words
        if_present = if_exists(words)
        name = self.table = words.table_name(self._database)
        if words.take("WAIT"):
            words.skip()
        words.take("NOWAIT")
        clauses: list[Clause] = []
        afterwards = []
        for item in words.items():
            if item.take("CONVERT", "PARTITION"):
                item.skip_to("TABLE")
                item.skip()
                copy = item.table_name(self._database)
                afterwards.append(Change("create-like", copy, other=name))
                afterwards.append(Change("alter", copy, clauses=(Clause("remove-partitioning"),)))
            elif item.take("CONVERT", "TABLE"):
                afterwards.append(Change("drop", item.table_name(self._database)))
            elif item.peek() == "RENAME" and item.peek(1) not in ("COLUMN", "INDEX", "KEY"):
                item.skip()
                item.take_any("TO", "AS", "=")
                afterwards = [Change("rename", name, other=item.table_name(self._database), if_present=if_present)]
            elif item.take("ORDER", "BY") or (item.peek(1) == "PARTITION" and item.peek(2) != "BY"):
                is_of_partitions = item.peek(1) == "PARTITION"
                clauses.append(
                    Clause("change-partitions", item.peek()) if is_of_partitions else Clause("option", "order")
                )
                break  # the items that follow are names of columns or of partitions
            else:
                clauses += self._clauses(item, name[0])
                clauses += definitions.options(item)
        yield Change("alter", name, clauses=tuple(clauses), mariadb=self._dialect.mariadb, if_present=if_present)
        yield from afterwards

    def _clauses(self, words: Words, database: str) -> list[Clause]:
        if words.take("ADD"):
            return self._additions(words, database)
        if words.take("DROP"):
            return _drops(words)
        if words.peek() in ("CHANGE", "MODIFY"):
            return self._changed_column(words, database)
        if words.take("RENAME"):
            return [_renaming(words)]
        if words.take("CONVERT", "TO"):
            return [Clause("convert", definitions.collation(words))]
        if words.take("ALTER"):
            return _attribute(words)
        if words and words.peek() not in _OPTIONS and words.peek(1) != "=":
            self.unknown_clauses.append(words)
        return []

    def _additions(self, words: Words, database: str) -> list[Clause]:
        if words.take("SYSTEM", "VERSIONING"):
            return [Clause("add-versioning")]
        words.take("COLUMN")
        optional = if_not_exists(words)
        clauses = []
        for item in words.group().items() if words.peek() == "(" else [words]:
            clauses += definitions.definition(item, database, self._dialect)
        return [replace(clause, optional=True) for clause in clauses] if optional else clauses

    def _changed_column(self, words: Words, database: str) -> list[Clause]:
        names_both = words.name().upper() == "CHANGE"
        words.take("COLUMN")
        optional = if_exists(words)
        old_name = words.name().lower() if names_both else None
        added, *others = definitions.column(words, database, self._dialect)
        assert added.column
        return [replace(added, verb="change-column", name=old_name or added.column.name, optional=optional), *others]


def _algorithm(words: Words) -> list[Clause]:
    return [clause for clause in definitions.options(words) if clause.verb in ("algorithm", "lock")]


def _drops(words: Words) -> list[Clause]:
    if words.take("PRIMARY", "KEY"):
        return [Clause("drop-key", PRIMARY)]
    if words.take("SYSTEM", "VERSIONING"):
        return [Clause("drop-versioning")]
    if words.take("PERIOD", "FOR") or words.take("PERIOD", "IF"):
        return []
    if words.take("FOREIGN", "KEY"):
        clause = Clause("drop-foreign-key")
    elif words.take_any("INDEX", "KEY"):
        clause = Clause("drop-key")
    elif words.take_any("CONSTRAINT", "CHECK"):
        clause = Clause("drop-constraint")
    else:
        words.take("COLUMN")
        clause = Clause("drop-column")
    optional = if_exists(words)
    name = words.name()
    return [replace(clause, name=name.lower() if clause.verb == "drop-column" else name, optional=optional)]


def _renaming(words: Words) -> Clause:
    is_column = words.name().upper() == "COLUMN"
    optional = if_exists(words)
    old = words.name()
    words.take("TO")
    if is_column:
        return Clause("rename-column", old.lower(), words.name(), optional=optional)
    return Clause("rename-key", old, words.name(), optional=optional)


def _attribute(words: Words) -> list[Clause]:
    """Reads the ALTER of a column's default or visibility, an index's visibility, or a check's enforcement."""
    if words.take_any("CHECK", "CONSTRAINT"):
        return [Clause("option", "check")]
    is_key = words.take_any("INDEX", "KEY")
    words.take("COLUMN")
    optional = if_exists(words)
    name = words.name().lower()
    if words.take("SET", "INVISIBLE"):
        return [Clause("hide-column", name)]
    if words.take("SET", "VISIBLE"):
        return [Clause("show-column", name)]
    return [Clause("alter-key" if is_key else "alter-column", name, optional=optional)]
