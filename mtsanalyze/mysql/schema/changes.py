"""DDL changes a schema. A change holds names only, so it can be saved where the statement could not."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from mtsanalyze.mysql.schema.alteration import Alteration, generated_suffix, with_collations
from mtsanalyze.mysql.schema.clauses import Clause, renamed_columns
from mtsanalyze.mysql.schema.tables import ForeignKey, Table, TableName, shown

Action = Literal[
    "create", "create-like", "alter", "rename", "drop", "drop-trigger",
    "create-database", "alter-database", "drop-database", "suppose",
    "create-temporary", "drop-temporary", "partial", "as-of-now", "caught-up",
]  # fmt: skip


@dataclass(frozen=True)
class Change:
    action: Action
    table: TableName  # without the second part for a database or a trigger
    definition: Table | None = None
    other: TableName | None = None  # the model of a copy, or a new name
    name: str = ""  # of a trigger, or of a database's collation
    if_missing: bool = False  # IF NOT EXISTS
    if_present: bool = False  # IF EXISTS
    replaces: bool = False  # OR REPLACE
    clauses: tuple[Clause, ...] = ()
    mariadb: bool = False  # whose rules the clauses follow
    supposed: tuple["Change", ...] = ()  # those of --alter, which the server has not run
    connection: int = 0  # that ran it, and whose temporary tables it sees


# These mark a schema that was read from a live server.
PARTIAL = Change("partial", ("", ""))  # the server may have tables that the account cannot see
AS_OF_NOW = Change("as-of-now", ("", ""))  # its tables already show the DDL that follows in the logs
CAUGHT_UP = Change("caught-up", ("", ""))  # the DDL from here on came after it was read


@dataclass
class Effect:
    """One change has this effect."""

    touched: set[TableName] = field(default_factory=set)  # folded; redefined, or became or ceased to be a parent
    problems: list[str] = field(default_factory=list)  # why a server with this schema would have refused it


class _Groups:
    """This holds tables under keys, in the order that they came."""

    def __init__(self) -> None:
        self._members: dict[tuple[str, ...], dict[TableName, None]] = {}

    def __getitem__(self, key: tuple[str, ...]) -> Iterator[TableName]:
        return iter(self._members.get(key, ()))

    def add(self, key: tuple[str, ...], name: TableName) -> None:
        self._members.setdefault(key, {})[name] = None

    def remove(self, key: tuple[str, ...], name: TableName) -> None:
        del self._members[key][name]
        if not self._members[key]:
            del self._members[key]

    def copy(self) -> "_Groups":
        copy = _Groups()
        copy._members = {key: members.copy() for key, members in self._members.items()}
        return copy


class Schema:
    """A change takes time for the tables that it touches, however many others there are."""

    def __init__(self, changes: Iterable[Change] = ()) -> None:
        self.tables: dict[TableName, Table] = {}
        self.unaltered: Schema | None = None  # under --alter, the tables as the log's rows have them
        self.is_partial = False
        self._ahead: set[TableName] = set()  # the tables whose definitions are later than the DDL being followed
        self._collations: dict[str, str] = {}  # of databases
        self._tenants: set[str] = set()  # the databases with their own copy of the tables that name none
        self._hidden_from: dict[TableName, frozenset[int]] = {}  # connections with a temporary table of that name
        self._groups = _Groups()
        self._effect = Effect()
        for change in changes:
            self.apply(change)

    def copy(self) -> "Schema":
        copy = Schema()
        copy.tables = self.tables.copy()
        copy.unaltered = self.unaltered and self.unaltered.copy()
        copy.is_partial = self.is_partial
        copy._ahead = self._ahead.copy()
        copy._collations = self._collations.copy()
        copy._tenants = self._tenants.copy()
        copy._hidden_from = self._hidden_from.copy()
        copy._groups = self._groups.copy()
        return copy

    def as_changes(self) -> tuple[Change, ...]:
        """Give the changes that make this schema from nothing, without its history."""
        if self.unaltered is None:
            tables = [Change("create", name, table) for name, table in self.tables.items()]
            databases = [Change("create-database", (db, ""), name=name) for db, name in self._collations.items()]
            return (*tables, *self._tenants_drops(), *databases, *([PARTIAL] if self.is_partial else []))
        before = self.unaltered.tables
        dropped = [Change("drop", name) for name in before if name not in self.tables]
        altered = [Change("create", name, table) for name, table in self.tables.items() if before.get(name) != table]
        return (*self.unaltered.as_changes(), suppose([*dropped, *altered, *self._tenants_drops()]))

    def _tenants_drops(self) -> list[Change]:
        names = [(tenant, table) for tenant in sorted(self._tenants) for _, table in self._groups["database", ""]]
        return [Change("drop", name) for name in names if self.find(name) is None]

    def resolve(self, name: TableName) -> TableName:
        """Give the name in `tables`. Under lower_case_table_names, DDL, dumps and row events differ in case."""
        for spelling in [name] if name[0].lower() in self._tenants else [name, ("", name[1])]:
            if spelling in self.tables:
                return spelling
            if alike := list(self._groups["spelling", *folded(spelling)]):
                return min(alike, key=lambda each: (each != folded(each), each))
        return name

    def find(self, name: TableName) -> Table | None:
        return self.tables.get(self.resolve(name))

    def find_joined(self, joined: str) -> tuple[TableName, Table] | None:
        """Find `database.table`. Either name may hold dots, so None also stands for more than one match."""
        found = []
        for at, letter in enumerate(joined):
            name = (joined[:at], joined[at + 1 :])
            if letter == "." and (table := self.find(name)):
                found.append((name, table))
        return found[0] if len(found) == 1 else None

    def children_of(self, name: TableName) -> list[tuple[TableName, ForeignKey]]:
        """List the foreign keys that refer to a table, each with the table that has it."""
        return sorted(self._references_to(name), key=lambda reference: reference[0])

    def is_parent(self, name: TableName) -> bool:
        return any(self._references_to(name))

    def depends_on(self, name: TableName) -> set[TableName]:
        """A table's rows are hashed the same way while no change has touched any of these."""
        parents = [key.parent for key in (self.find(name) or Table()).foreign_keys]
        found = set()
        for database, table in map(folded, [name, *parents]):
            found |= {(database, table), ("", table)}
        return found | self.unaltered.depends_on(name) if self.unaltered else found

    def fingerprint(self, name: TableName) -> str:
        """It covers all that decides how a table's rows are hashed, now and after DDL on it or on its children."""
        table = self.find(name)
        children = [(child, key.name) for child, key in self.children_of(name)]
        facts: list[object] = [self.resolve(name), table, children, self._collations.get(name[0].lower(), "")]
        for key in table.foreign_keys if table else ():
            parent = self.find(key.parent)
            facts += [self.resolve(key.parent), parent and parent.unique_keys]
        facts += sorted(self._hidden_from.get(folded(name), ()))
        if self.unaltered:
            facts.append(self.unaltered.fingerprint(name))
        return hashlib.blake2b(ascii(facts).encode(), digest_size=8).hexdigest()

    def apply(self, change: Change) -> Effect:
        effect = self._effect = Effect()
        if change.action == "suppose":
            self.unaltered = self.unaltered or self.copy()
            for supposed in change.supposed:
                self._run(supposed, supposed=True)
        elif change == PARTIAL:
            self.is_partial = True
        elif change in (AS_OF_NOW, CAUGHT_UP):
            self._ahead = set(self.tables) if change == AS_OF_NOW else set()
        elif not self._already_shows(change):
            self._run(change, supposed=False)
            if self.unaltered:
                effect.touched |= self.unaltered.apply(change).touched
        return effect

    def _already_shows(self, change: Change) -> bool:
        """Old DDL must not be run again on today's tables. One that the log defines is followed from there."""
        name = self.resolve(change.table)
        if change.action == "create" and not change.if_missing:
            self._ahead.discard(name)
        if change.action == "drop-database":
            return any(database.lower() == name[0].lower() for database, _ in self._ahead)
        if change.action == "rename" and change.other and self.resolve(change.other) in self._ahead:
            if name not in self._ahead:
                self._put(name, None)
            return True
        return name in self._ahead

    def _references_to(self, name: TableName) -> Iterator[tuple[TableName, ForeignKey]]:
        parent = self.resolve(name)
        for child in self._groups["children", *folded(parent)]:
            for key in self.tables[child].foreign_keys:
                if self.resolve(key.parent) == parent:
                    yield child, key

    def is_temporary(self, change: Change) -> bool:
        """Say whether it acts on a temporary table, which hides any other of its name from its connection alone."""
        if change.connection and change.action == "rename" and change.other and not self.find(change.table):
            return self.find(change.other) is not None  # no other kind of table could take a name that is in use
        is_hidden = change.connection in self._hidden_from.get(folded(change.table), ())
        return change.action.endswith("-temporary") or (is_hidden and change.action in ("alter", "rename", "drop"))

    def _hide(self, name: TableName, connection: int, is_hidden: bool) -> None:
        others = self._hidden_from.pop(folded(name), frozenset()) - {connection}
        if connections := others | {connection} if is_hidden else others:
            self._hidden_from[folded(name)] = connections

    def _separate(self, database: str) -> None:
        """Tables that name no database stand for every tenant's, until one tenant's DDL makes its own differ."""
        if not database or database.lower() in self._tenants:
            return
        for _, name in list(self._groups["database", ""]):
            self._tenants.add(database.lower())
            if self.find((database, name)) is None:
                table = self.tables["", name]
                keys = [replace(key, parent=(key.parent[0] or database, key.parent[1])) for key in table.foreign_keys]
                self._put((database, name), replace(table, foreign_keys=tuple(keys)))

    def _run(self, change: Change, supposed: bool) -> None:
        if self.is_temporary(change):
            self._hide(change.table, change.connection, change.action in ("create-temporary", "alter"))
            if change.other:
                self._hide(change.other, change.connection, True)
            return
        if change.action not in ("create-database", "alter-database"):
            self._separate(change.table[0])
        if change.action == "rename" and change.other:
            self._separate(change.other[0])
        name = self.resolve(change.table)
        if change.action in ("create-database", "alter-database", "drop-database"):
            self._change_database(change)
        elif change.action == "drop-trigger":
            self._drop_trigger(change.table[0], change.name)
        elif change.action in ("create", "create-like"):
            self._create(change)
        elif name not in self.tables:
            if not change.if_present:
                self._effect.problems.append(f"the schema has no table {shown(name)}")
        elif change.action == "drop":
            self._put(name, None)
        elif change.action == "rename" and change.other:
            self._rename(name, change.other)
        else:
            self._alter(name, change, supposed)

    def _change_database(self, change: Change) -> None:
        database = change.table[0]
        names = list(self._groups["database", database.lower()])
        if change.action == "drop-database":
            self._collations.pop(database.lower(), None)
            # Where case counts, another database may differ from this one by case alone.
            for name in [name for name in names if name[0] == database] or names:
                self._put(name, None)
        elif not (change.if_missing and (names or database.lower() in self._collations)):
            self._collations[database.lower()] = change.name

    def _drop_trigger(self, database: str, trigger: str) -> None:
        for name in [*self._groups["trigger", database.lower(), trigger], *self._groups["trigger", "", trigger]]:
            table = self.tables[name]
            self._put(name, replace(table, triggers=tuple(each for each in table.triggers if each != trigger)))

    def _create(self, change: Change) -> None:
        if self.find(change.table) and change.if_missing:
            return
        if change.table in self.tables and not change.replaces:
            self._effect.problems.append(f"the schema already has a table {shown(change.table)}")
        name = self.resolve(change.table) if change.replaces else change.table
        table = change.definition
        if table:
            table = with_collations(table, self._collations.get(name[0].lower(), ""))
        elif change.other and (model := self.find(change.other)):
            table = replace(model, foreign_keys=(), triggers=())
        elif change.other:
            self._effect.problems.append(f"the schema has no table {shown(change.other)}")
        self._put(name, table)

    def _alter(self, name: TableName, change: Change, supposed: bool) -> None:
        clauses = change.clauses
        if renamed := renamed_columns(clauses):
            for child, key in self.children_of(name):
                columns = tuple(renamed.get(column, column) for column in key.parent_columns)
                self._replace_key(child, key, replace(key, parent_columns=columns))
        alteration = Alteration(name[1], self.tables[name], clauses, change.mariadb, supposed)
        self._effect.problems += [f"{shown(name)} {problem}" for problem in alteration.problems]
        self._put(name, with_collations(alteration.table))

    def _rename(self, old: TableName, new: TableName) -> None:
        if new == old:
            return
        if new in self.tables:
            self._effect.problems.append(f"the schema already has a table {shown(new)}")
        for child, key in self.children_of(old):
            self._replace_key(child, key, replace(key, parent=new))
        table = self.tables[old]
        keys = []
        for key in table.foreign_keys:
            suffix = generated_suffix(key.name, old[1])
            keys.append(replace(key, name=f"{new[1]}_ibfk_{suffix}") if suffix else key)
        self._put(old, None)
        self._put(new, replace(table, foreign_keys=tuple(keys)))

    def _replace_key(self, child: TableName, old: ForeignKey, new: ForeignKey) -> None:
        table = self.tables[child]
        keys = tuple(new if key.name == old.name else key for key in table.foreign_keys)
        self._put(child, replace(table, foreign_keys=keys))

    def _put(self, name: TableName, table: Table | None) -> None:
        """This is the one place that changes `tables`, so that the groups stay true."""
        old = self.tables.get(name)
        parents = {key.parent for each in (old, table) if each for key in each.foreign_keys}
        were_parents = {parent for parent in parents if self.is_parent(parent)}

        old_groups = _groups_of(name, old)
        new_groups = _groups_of(name, table)
        for key in old_groups - new_groups:
            self._groups.remove(key, name)
        for key in new_groups - old_groups:
            self._groups.add(key, name)
        if table is None:
            self.tables.pop(name, None)
        else:
            self.tables[name] = table
            self.tables[name] = replace(table, foreign_keys=tuple(map(self._with_parent_columns, table.foreign_keys)))

        are_parents = {parent for parent in parents if self.is_parent(parent)}
        self._effect.touched.add(folded(name))
        self._effect.touched.update(folded(self.resolve(parent)) for parent in were_parents ^ are_parents)

    def _with_parent_columns(self, key: ForeignKey) -> ForeignKey:
        """REFERENCES without columns means the parent's primary key."""
        if key.parent_columns:
            return key
        primary = (self.find(key.parent) or Table()).primary_key
        return replace(key, parent_columns=tuple(name for name, _ in primary.parts)) if primary else key


def suppose(changes: Iterable[Change]) -> Change:
    """Act as if these had been run, while the log's rows keep the columns that they had."""
    return Change("suppose", ("", ""), supposed=tuple(changes))


def folded(name: TableName) -> TableName:
    return name[0].lower(), name[1].lower()


def _groups_of(name: TableName, table: Table | None) -> set[tuple[str, ...]]:
    if table is None:
        return set()
    database, table_name = folded(name)
    groups: set[tuple[str, ...]] = {("spelling", database, table_name), ("database", database)}
    for key in table.foreign_keys:
        parent_database, parent = folded(key.parent)
        groups |= {("children", parent_database, parent), ("children", "", parent)}
    return groups | {("trigger", database, trigger) for trigger in table.triggers}
