"""Changing tables' definitions: what the steps need from the schema, and the session that runs their DDL."""

from collections.abc import Iterable
from dataclasses import replace

from mtsanalyze.advice.situation import SOURCE, Situation, by_hand, table_names
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.mysql.schema.tables import ForeignKey, Table, TableName
from mtsanalyze.mysql.statements import quoted
from mtsanalyze.records.appliers import GALERA
from mtsanalyze.records.summary import Cause, ColumnDefinition, Constraint, Definition, Step

# All other statements on a table queue behind an ALTER that waits for it, so the wait must be short.
_LOCK_SECONDS = 2
# Five prefixes of 32 characters stay under 767 bytes, the least that InnoDB allows a key.
_MOST_KEY_COLUMNS = 5
_PREFIX = 32
_WHOLE_TYPES = {
    *("tinyint", "smallint", "mediumint", "int", "integer", "bigint", "decimal", "numeric"),
    *("date", "time", "datetime", "timestamp", "year"),
}
_STRING_TYPES = {"char", "varchar", "binary", "varbinary"}
_GALERA_DDL = (
    "Galera runs DDL on all nodes at once. It aborts open transactions on that table, and no node commits anything "
    "until it ends, so choose a quiet time."
)


def altering(alters: Iterable[tuple[TableName, str, str]], situation: Situation) -> list[Step]:
    """Gives the steps that run each (table, clauses, text) on the source, without ever blocking its writers."""
    wait = f"Wait at most {_LOCK_SECONDS} s for a table's lock, and repeat a statement that times out."
    steps = [Step(SOURCE, f"SET SESSION lock_wait_timeout = {_LOCK_SECONDS}", wait)]
    if situation.member_of == GALERA:
        steps.insert(0, by_hand(SOURCE, _GALERA_DDL))
    database = None
    for table, clauses, text in alters:
        if table[0] != database:
            database = table[0]
            # Without it, a replica with --replicate-do-db would skip the DDL and still get the rows.
            steps.append(Step(SOURCE, f"USE {quoted(database)}", "Select the database, by which filters judge DDL."))
        steps.append(Step(SOURCE, f"ALTER TABLE {quoted(*table)} {clauses}, ALGORITHM=INPLACE, LOCK=NONE", text))
    return steps


def needs_schema(what: str, situation: Situation) -> Step:
    if situation.settings.schema:
        missing = "This analysis does not have the definition of every table concerned"
    else:
        missing = "The log does not hold the tables' definitions"
    return by_hand(
        SOURCE, f"{missing}. To {what}, analyze the logs again with --schema and the output of mysqldump --no-data."
    )


def of_tables(causes: Iterable[Cause], schema: Schema) -> dict[str, Definition]:
    """Defines the causes' tables that the schema has, and has only once."""
    wanted = {name for cause in causes for name in (*table_names(cause), *cause.parents, *cause.foreign_keys)}
    definitions = {}
    for joined in sorted(wanted):
        if found := schema.find_joined(joined):
            name, table = found
            definitions[joined] = _definition(name, table, schema)
    return definitions


def _definition(name: TableName, table: Table, schema: Schema) -> Definition:
    definition = Definition(
        name=name,
        has_primary_key=table.primary_key is not None,
        may_have_unseen_children=schema.is_partial,
        constraints=[_constraint(name, key, name[0], schema) for key in table.foreign_keys],
        referenced_by=[_constraint(child, key, name[0], schema) for child, key in schema.children_of(name)],
        engine=table.engine,
    )
    if definition.has_primary_key:
        return definition
    columns = [
        ColumnDefinition(table.spelling(column.name), column.auto_increment, column.generated, column.invisible)
        for column in table.columns
    ]
    return replace(
        definition,
        columns=columns,
        partitioned=table.partitioned,
        triggers=list(table.triggers),
        has_index=table.has_index,
        lookup_key=_lookup_key(table),
    )


def _lookup_key(table: Table) -> list[tuple[str, int]]:
    """Picks the first columns that suit an index, each with its prefix, or 0 for all of it.

    A replica looks a row up by all the columns of an index, so one on several is at least as good as one on any.
    """
    parts = []
    for column in table.columns:
        if column.generated:
            continue
        if column.type in _WHOLE_TYPES:
            parts.append((table.spelling(column.name), 0))
        elif column.type in _STRING_TYPES and column.length:
            parts.append((table.spelling(column.name), _PREFIX if column.length > _PREFIX else 0))
    return parts[:_MOST_KEY_COLUMNS]


def _constraint(child: TableName, key: ForeignKey, database: str, schema: Schema) -> Constraint:
    """`database` stands in where the schema file names none."""
    child_table = schema.find(child) or Table()
    parent_table = schema.find(key.parent) or Table()
    referred = tuple((column, 0) for column in key.parent_columns)
    own = tuple((column, 0) for column in key.columns)
    return Constraint(
        name=key.name,
        child=(child[0] or database, child[1]),
        columns=list(key.columns),
        parent=(key.parent[0] or database, key.parent[1]),
        parent_columns=list(key.parent_columns),
        on_delete=key.on_delete,
        on_update=key.on_update,
        child_has_primary_key=child_table.primary_key is not None,
        refers_to_unique_key=any(unique.parts == referred for unique in parent_table.unique_keys),
        index=next((index.name for index in child_table.indexes if index.parts == own), ""),
    )
