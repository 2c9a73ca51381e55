"""Reads the DDL of --alter. No server has run it, so what does not fit the schema is an error."""

from dataclasses import replace

from mtsanalyze.mysql.schema.changes import Change, Schema, suppose
from mtsanalyze.mysql.schema.ddl import Statement
from mtsanalyze.mysql.schema.dialect import ANY_SERVER, Dialect
from mtsanalyze.mysql.schema.tables import ForeignKey, Table, TableName, shown
from mtsanalyze.mysql.schema.words import BadSql, Words, statements
from mtsanalyze.support.errors import MtsError

# How the statements begin that a migration may hold, though they change no key.
_PASSED_OVER = (
    "ANALYZE", "BEGIN", "CALL", "CHANGE", "CHECK", "CHECKSUM", "COMMIT", "DEALLOCATE", "DELETE", "DESC", "DESCRIBE",
    "DO", "EXPLAIN", "FLUSH", "GRANT", "INSERT", "LOAD", "LOCK", "OPTIMIZE", "RELEASE", "REPAIR", "REPLACE", "REVOKE",
    "ROLLBACK", "SAVEPOINT", "SELECT", "SET", "SHOW", "START", "STOP", "TRUNCATE", "UNLOCK", "UPDATE", "WITH",
)  # fmt: skip
_OBJECTS = (
    "AGGREGATE", "ALGORITHM", "DATABASE", "DEFINER", "EVENT", "FULLTEXT", "FUNCTION", "IGNORE", "INDEX", "ONLINE", "OR",
    "PREPARE", "PROCEDURE", "ROLE", "SCHEMA", "SEQUENCE", "SPATIAL", "SQL", "TABLE", "TABLES", "TABLESPACE",
    "TEMPORARY", "TRIGGER", "UNIQUE", "USER", "VECTOR", "VIEW",
)  # fmt: skip


def parse_alter(text: str, label: str, schema: Schema, dialect: Dialect = ANY_SERVER) -> Change:
    """Returns one change that supposes all of the file's DDL. `schema` is left as it is."""
    migration = _Migration(schema, dialect)
    try:
        for words in statements(text, dialect):
            migration.run(words)
    except BadSql as problem:
        raise MtsError(
            f"{label}, line {problem.line}: {problem.problem}. Give DDL that would run on the tables of --schema."
        ) from None
    if not migration.changes:
        raise MtsError(f"{label} has no DDL from line 1 to its end. Give statements such as ALTER TABLE.")
    migration.restore_names()
    return suppose(migration.changes)


class _Migration:
    def __init__(self, schema: Schema, dialect: Dialect) -> None:
        self._schema = schema.copy()
        self._dialect = dialect
        self._database = ""
        self._logged_names = {name: name for name in schema.tables}  # by each table's present name
        self.changes: list[Change] = []

    def run(self, words: Words) -> None:
        if words.take("USE"):
            self._database = words.name()
            return
        if words.take("SET", "STATEMENT"):
            words.skip_to("FOR")
            words.take("FOR")
        if not words or words.peek() in _PASSED_OVER:
            return
        if words.peek() not in ("CREATE", "ALTER", "DROP", "RENAME") or words.peek(1) not in _OBJECTS:
            raise BadSql(words.line, "this statement is not understood")
        statement = Statement(words, self._database, self._dialect)
        changes = statement.changes()
        if statement.unknown_clauses:
            raise BadSql(statement.unknown_clauses[0].line, "a clause of ALTER TABLE is not understood")
        for change in changes:
            self._apply(self._qualified(change, words.line), words.line)

    def restore_names(self) -> None:
        """The log knows a renamed table by its old name, unless another table has taken that."""
        for present, logged in self._logged_names.items():
            if self._schema.find(logged) is None:
                self.changes.append(Change("rename", present, other=logged))

    def _apply(self, change: Change, line: int) -> None:
        name = self._schema.resolve(change.table)
        known_keys = (self._schema.find(name) or Table()).foreign_keys
        problems = self._schema.apply(suppose([change])).problems
        if problems:
            raise BadSql(line, problems[0])
        for key in (self._schema.find(name) or Table()).foreign_keys:
            if key.name not in {known.name for known in known_keys}:
                self._check_parent(key, line)
        if change.action in ("rename", "drop") and name in self._logged_names:
            logged = self._logged_names.pop(name)
            if change.other:
                self._logged_names[change.other] = logged
        self.changes.append(change)

    def _check_parent(self, key: ForeignKey, line: int) -> None:
        parent = self._schema.find(key.parent)
        if parent is None:
            raise BadSql(line, f"the schema has no table {shown(key.parent)}")
        if missing := set(key.parent_columns) - {column.name for column in parent.columns}:
            raise BadSql(line, f"{shown(key.parent)} has no column {min(missing)}")

    def _qualified(self, change: Change, line: int) -> Change:
        """Without USE, a statement's database is the one that holds the table which it reads."""
        if not change.table[1]:
            return change
        read = change.other if change.action == "create-like" and change.other else change.table
        database = read[0] or self._database_of(read[1], change.action == "create", line)

        def qualified(name: TableName) -> TableName:
            return name[0] or database, name[1]

        def with_parent(key: ForeignKey) -> ForeignKey:
            return replace(key, parent=qualified(key.parent))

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

    def _database_of(self, table: str, is_new: bool, line: int) -> str:
        names = list(self._schema.tables)
        databases = sorted({database for database, name in names if is_new or name.lower() == table.lower()})
        if len(databases) > 1:
            raise BadSql(line, f"{table} could be in {databases[0]} or {databases[1]}, and no USE says which")
        return databases[0] if databases else ""
