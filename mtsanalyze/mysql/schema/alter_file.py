"""Reads the DDL of --alter. No server has run it, so what does not fit the schema is an error."""

from mtsanalyze.mysql.schema.changes import Change, Schema, suppose
from mtsanalyze.mysql.schema.dialect import ANY_SERVER, Dialect
from mtsanalyze.mysql.schema.script import Script
from mtsanalyze.mysql.schema.tables import TableName
from mtsanalyze.mysql.schema.words import BadSql
from mtsanalyze.support.errors import MtsError


def parse_alter(text: str, label: str, schema: Schema, dialect: Dialect = ANY_SERVER) -> Change:
    """Returns one change that supposes all of the file's DDL. `schema` is left as it is."""
    script = Script(schema, dialect)
    changes = []
    try:
        for ran in script.run(text):
            if ran.unseen:
                raise BadSql(ran.line, ran.unseen)
            if ran.change:
                changes.append(ran.change)
    except BadSql as problem:
        raise MtsError(
            f"{label}, line {problem.line}: {problem.problem}. Give DDL that would run on the tables of --schema."
        ) from None
    if not changes:
        raise MtsError(f"{label} has no DDL from line 1 to its end. Give statements such as ALTER TABLE.")
    # The log knows a renamed table by its old name, unless another table has taken that.
    for present, logged in _first_names(changes).items():
        if schema.find(logged) and script.schema.find(present) and not script.schema.find(logged):
            changes.append(Change("rename", present, other=(logged[0], schema.resolve(logged)[1])))
    return suppose(changes)


def _first_names(changes: list[Change]) -> dict[TableName, TableName]:
    names: dict[TableName, TableName] = {}
    for change in changes:
        if change.action in ("rename", "drop"):
            first = names.pop(change.table, change.table)
            if change.other:
                names[change.other] = first
    return names
