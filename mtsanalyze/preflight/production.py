"""What is known of the servers that a migration is to run on."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from mtsanalyze.mysql.schema.changes import PARTIAL, Change, Schema, folded
from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.mysql.schema.tables import TableName, shown
from mtsanalyze.records.inventory import Inventory, TableUse, TimedDdl
from mtsanalyze.records.summary import Costs
from mtsanalyze.support.errors import MtsError

_MOST_DEFINITIONS = 2000  # so that a summary of many tenants stays small enough to commit


@dataclass(frozen=True)
class Production:
    schema: Schema
    server: Dialect
    tables: Mapping[str, TableUse]  # by `database.table`
    given_rows: Mapping[str, int]
    max_lag: float
    knows_load: bool = False
    tracks_write_sets: bool = True
    ddl: Sequence[TimedDdl] = ()
    costs: Costs | None = None

    def joined(self, name: TableName) -> list[str]:
        """Name the tables that it stands for: without a database, the one in each."""
        if name[0]:
            return [each for each in self.tables if each.lower() == shown(folded(name))]
        return [each for each in self.tables if each.lower().endswith(f".{name[1].lower()}")]

    def use_of(self, name: TableName) -> TableUse:
        use = highest([self.tables[each] for each in self.joined(name)])
        given = [rows for each, rows in self.given_rows.items() if is_named(name, each)]
        if not given:
            return use
        return replace(
            use, rows=max(given), bytes=use.bytes * max(given) // use.rows if use.bytes and use.rows else None
        )


def is_named(name: TableName, given: str) -> bool:
    """Either may leave out the database."""
    database, table = folded(name)
    return given.lower() in (table, f"{database}.{table}") or (not database and given.lower().endswith(f".{table}"))


def highest(uses: Sequence[TableUse]) -> TableUse:
    figures = {name: [vars(use)[name] for use in uses if vars(use)[name] is not None] for name in vars(TableUse())}
    return TableUse(**{name: max(values) for name, values in figures.items() if values})


def inventory_of(tables: Mapping[str, TableUse], schemas: Sequence[Schema]) -> Inventory:
    """Where there are too many definitions to keep, those of the largest and busiest tables stay."""

    def weight(name: TableName) -> tuple[int, float]:
        use = tables.get(shown(name), TableUse())
        return use.rows or 0, use.rows_per_second

    defined = {name: table for schema in schemas for name, table in (schema.unaltered or schema).tables.items()}
    kept = sorted(sorted(defined, key=weight, reverse=True)[:_MOST_DEFINITIONS])
    changes = [Change("create", name, defined[name]) for name in kept]
    if len(kept) < len(defined) or any(schema.is_partial for schema in schemas):
        changes.append(PARTIAL)
    return Inventory(dict(sorted(tables.items())), [_without_defaults(change) for change in changes])


def _without_defaults(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_without_defaults(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    differing = [field.name for field in dataclasses.fields(value) if getattr(value, field.name) != field.default]
    return {name: _without_defaults(getattr(value, name)) for name in differing}


def schema_of(inventory: Inventory) -> Schema:
    try:
        return Schema(msgspec.convert(inventory.schema, list[Change]))
    except msgspec.ValidationError as problem:
        raise MtsError(f"the analysis's inventory is damaged ({problem}). Analyze the logs again.") from None
