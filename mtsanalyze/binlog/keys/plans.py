"""Plans which hashes a row of a table gives, from its table map and, if there is one, its definition."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from msgspec import structs

from mtsanalyze.binlog.events.rows import MOST_IN_A_WORD
from mtsanalyze.binlog.events.table_map import BLOB, VARCHAR
from mtsanalyze.binlog.keys import collations, store
from mtsanalyze.binlog.keys.logged_table import INTEGERS, LoggedTable
from mtsanalyze.binlog.keys.store import KEYLESS, NO_PARENT, PARENT
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.mysql.schema.tables import PRIMARY, Column, ForeignKey, Table
from mtsanalyze.mysql.server_versions import HASHES_VARCHAR_TWICE
from mtsanalyze.records.causes import FOREIGN_KEY, HOT_ROW, UNIQUE_KEY
from mtsanalyze.records.keys import KeyLabel

_TEXT_TYPES = ("char", "binary", "text", "blob")
_INTEGER_TYPES = ("tinyint", "smallint", "mediumint", "int", "bigint")


class Part(NamedTuple):
    column: int
    kind: int
    rules: int = 0  # of its collation
    prefix: int = 0  # in characters; 0 for all of them
    old_prefix: int = 0  # the same for a server that ignores the key's own


@dataclass(frozen=True)
class PlannedKey:
    label: KeyLabel
    identity: str  # equal for a foreign key and the key that it refers to
    parts: tuple[Part, ...]  # none if the whole row stands in for it


@dataclass(frozen=True)
class Plan:
    traits: int
    keys: tuple[PlannedKey, ...]


def with_hidden_columns(table: Table, logged: LoggedTable) -> Table:
    """Returns the table as its rows are logged, with the columns that the server adds to its definition."""
    extra = len(logged.types) - len(table.columns)
    if extra <= 0:
        return table
    declares_key = any(key.name == PRIMARY for key in table.unique_keys)
    if not declares_key and not table.hidden_columns and logged.may_have_generated_key:
        table = table.with_generated_primary_key()
    hidden = [Column(name, "", invisible=True) for name in table.hidden_columns]
    for place in range(len(table.columns) + len(hidden), len(logged.types)):
        if not logged.serves_an_index(place):
            break
        hidden.append(Column(logged.column_names[place] if logged.column_names else f"!hidden!{place}", ""))
    return replace(table, columns=(*table.columns, *hidden))


def mismatch(logged: LoggedTable, table: Table) -> str | None:
    """Says why the definition cannot be that of the logged table, if it cannot."""
    columns = with_hidden_columns(table, logged).columns
    if len(columns) != len(logged.types):
        return f"has {len(table.columns)} columns in the schema and {len(logged.types)} in the log"
    if logged.column_names and logged.column_names != [column.name for column in columns]:
        return "has other column names in the schema than in the log"
    for column, logged_type in zip(columns, logged.types, strict=True):
        text_became_integer = column.type.endswith(_TEXT_TYPES) and logged_type in INTEGERS
        integer_became_other = column.type in _INTEGER_TYPES and logged_type not in INTEGERS
        if text_became_integer or integer_became_other:
            return f"has another type for column {column.name} in the schema than in the log"
    return None


def from_log(logged: LoggedTable, version: tuple[int, ...]) -> Plan:
    name = ".".join(logged.name)
    if not (logged.column_names or logged.all_nullable):
        return Plan(store.UNKNOWN, (PlannedKey(KeyLabel(HOT_ROW, name), name, ()),))
    if not logged.primary_key:
        return Plan(KEYLESS, _labelled([_surrogate(name)], latent=True, fell_back=True))
    parts = tuple(_part(logged, column, prefix, "") for column, prefix in logged.primary_key)
    key = PlannedKey(KeyLabel(HOT_ROW, name, PRIMARY), name, parts)
    return Plan(store.PRIMARY_ONLY, _as_hashed(key, logged, version))


def from_schema(
    logged: LoggedTable,
    table: Table,
    schema: Schema,
    version: tuple[int, ...],
    places: Mapping[str, int] | None = None,
) -> Plan:
    """`places` has each column's place in the logged row, where --alter has made the two differ."""
    name = ".".join(logged.name)
    if places is None:
        table = with_hidden_columns(table, logged)
        places = {column.name: place for place, column in enumerate(table.columns)}
    columns = {column.name: column for column in table.columns}

    def parts(named: Iterable[tuple[str, int]]) -> tuple[Part, ...]:
        return tuple(
            _part(logged, places[column], prefix, columns[column].collation or table.collation)
            for column, prefix in named
        )

    primary = table.primary_key
    doubts = 0
    keys = [] if primary else [_surrogate(name)]
    for key in sorted(table.unique_keys, key=lambda key: key != primary):
        if all(column in places for column, _ in key.parts):
            label = KeyLabel(UNIQUE_KEY, name, key.name)
            if key == primary:
                cascades = any(foreign.on_delete for _, foreign in schema.children_of(logged.name))
                label = KeyLabel(HOT_ROW, name, key.name, cascades=cascades)
            identity = f"{schema.resolve(logged.name)}{logged.name[0].lower()}{key.name}"
            keys.append(PlannedKey(label, identity, parts(key.parts)))
        elif key == primary:
            keys.append(_surrogate(name))
        else:  # the log lacks the values of a functional index
            doubts |= store.PRIMARY_ONLY
    for foreign in table.foreign_keys:
        identity = _referenced(foreign, schema, logged.name[0])
        if identity and places.keys() >= set(foreign.columns):
            database, parent = schema.resolve(foreign.parent)
            label = KeyLabel(FOREIGN_KEY, name, foreign.name, parent=f"{database or logged.name[0]}.{parent}")
            keys.append(PlannedKey(label, identity, parts((column, 0) for column in foreign.columns)))
    hashed = [each for key in keys for each in _as_hashed(key, logged, version)]
    is_parent = schema.is_parent(logged.name)
    if primary is None:
        return Plan(KEYLESS | NO_PARENT, _labelled(hashed, latent=True, of_parent=is_parent, fell_back=True))
    traits = 0
    if is_parent:
        traits = PARENT
    elif any(other.foreign_keys for other in schema.tables.values()):
        # A table map's hint also marks a table whose statement only reads a parent. But where the schema has no
        # foreign key to explain a hint, it must have left a child out, and the hint counts.
        traits = NO_PARENT
    return Plan(traits | doubts, _labelled(hashed, of_parent=is_parent, fell_back=is_parent))


def as_altered(altered: Plan, as_written: Plan) -> Plan:
    """Returns the plan under --alter, marked with what the log's own timestamps rest on."""
    fell_back = bool(as_written.traits & (KEYLESS | PARENT))
    hashed = {(key.label.parent, key.parts) for key in as_written.keys if not key.label.latent}
    keys: list[PlannedKey] = []
    for key in altered.keys:
        keys += _labelled([key], fell_back=fell_back, added=(key.label.parent, key.parts) not in hashed)
    traits = altered.traits
    if as_written.traits & (PARENT | NO_PARENT) and not traits & PARENT:
        traits |= NO_PARENT  # the log's hints are those of the foreign keys that --alter has dropped
    return Plan(traits, tuple(keys))


def encoded(plan: Plan, labels: dict[str, int]) -> list[int]:
    """Returns the plan as `store` lays it out. New labels get their numbers in `labels`."""
    whole_row = store.WHOLE_ROW if any(not key.parts for key in plan.keys) else 0
    columns = {part.column for key in plan.keys for part in key.parts if part.column < MOST_IN_A_WORD}
    words = [plan.traits | whole_row, len(plan.keys), sum(1 << column for column in columns)]
    for key in plan.keys:
        label = labels.setdefault(key.label.to_text(), len(labels))
        flags = 0
        if key.label.cause == FOREIGN_KEY:
            flags |= store.FOREIGN
        if key.label.latent:
            flags |= store.LATENT
        if key.label.surrogate:
            flags |= store.SURROGATE
            labels.setdefault(structs.replace(key.label, fresh=True).to_text(), len(labels))
        if key.label.cascades:
            flags |= store.CASCADES
            labels.setdefault(structs.replace(key.label, deleted=True).to_text(), len(labels))
        seed = int.from_bytes(hashlib.blake2b(key.identity.encode(), digest_size=8).digest(), signed=True)
        words += [label, seed, flags, len(key.parts)]
        for part in key.parts:
            words += [part.column, part.kind, part.rules, part.prefix]
    return words


def _surrogate(table: str) -> PlannedKey:
    return PlannedKey(KeyLabel(HOT_ROW, table, PRIMARY, surrogate=True), table, ())


def _labelled(keys: Iterable[PlannedKey], **traits: bool) -> tuple[PlannedKey, ...]:
    return tuple(replace(key, label=structs.replace(key.label, **traits)) for key in keys)


def _referenced(foreign: ForeignKey, schema: Schema, database: str) -> str:
    """Returns the identity of the index that it refers to, or no text if that is not unique."""
    parent = schema.find(foreign.parent)
    unique = {PRIMARY: foreign.parent_columns}
    if parent:
        unique = {key.name: tuple(name for name, _ in key.parts) for key in parent.unique_keys}
    matches = [name for name, columns in unique.items() if columns[: len(foreign.columns)] == foreign.parent_columns]
    if not matches:
        return ""
    return f"{schema.resolve(foreign.parent)}{(foreign.parent[0] or database).lower()}{matches[0]}"


def _part(logged: LoggedTable, column: int, prefix: int, collation: str) -> Part:
    if logged.is_text(column):
        name = collations.name_of(logged.collations.get(column), collation)
        if logged.types[column] != BLOB:
            return Part(column, store.TEXT, collations.rules(name), prefix)
        hashed = collations.hashed_characters(name, length_bytes=logged.metadata[column])
        return Part(column, store.TEXT, collations.rules(name), prefix, hashed)
    if logged.types[column] in INTEGERS:
        return Part(column, store.UNSIGNED if column in logged.unsigned else store.SIGNED)
    return Part(column, store.OPAQUE)


def _as_hashed(key: PlannedKey, logged: LoggedTable, version: tuple[int, ...]) -> tuple[PlannedKey, ...]:
    """Older servers ignore a key's prefix lengths. Newer ones heed them, and hash some keys the old way as well."""
    old_way = replace(key, parts=tuple(part._replace(prefix=part.old_prefix) for part in key.parts))
    varying = [part for part in key.parts if logged.types[part.column] == VARCHAR]
    if version < HASHES_VARCHAR_TWICE or (key == old_way and not varying):
        return (old_way,)
    if key != old_way or any(part.rules & collations.PADS for part in varying):
        old_way = replace(old_way, identity=f"{key.identity} again")
    return key, old_way
