"""Works out what the clauses of one statement make of a table. CREATE TABLE alters an empty one.

The server does not run the clauses one by one. DROP, CHANGE and RENAME name things as they were before the statement,
and AFTER and new keys name columns as they are after it. See mysql_prepare_alter_table and mysql_prepare_create_table
in sql/sql_table.cc.
"""

import itertools
import re
from collections.abc import Iterable
from dataclasses import replace

from mtsanalyze.mysql.schema.clauses import FIRST, Clause, Verb, renamed_columns
from mtsanalyze.mysql.schema.tables import EXPRESSION, PRIMARY, Column, ForeignKey, Index, Table, UniqueKey

BINARY_OF_TABLE = "_bin"  # the collation of a column declared BINARY, until its table is known

_WITHOUT_FOREIGN_KEYS = ("myisam", "mrg_myisam", "merge", "aria", "memory", "heap", "csv", "archive", "blackhole")
_LONG_TYPES = ("text", "blob", "json")
_STRING_TYPES = ("char", "binary", "character", "national", "long", *_LONG_TYPES)
_GENERATED_CHECK = re.compile(r".*_chk_\d+|constraint_\d+")


class Alteration:
    """`table` is the outcome. `problems` says what a server would have refused.

    A log holds only statements that ran, so there a problem means that the schema is of another time, and the outcome
    is the nearest that makes sense. `supposed` is for DDL that has not run: its columns remember their logged names.
    """

    def __init__(
        self, name: str, old: Table, clauses: tuple[Clause, ...], mariadb: bool, supposed: bool = False
    ) -> None:
        self._mariadb = mariadb
        self._name = name
        self._old = old
        self._supposed = supposed
        self.clauses = tuple(clause for clause in clauses if not (clause.optional and self._is_needless(clause)))
        self._renamed = renamed_columns(self.clauses)
        self.problems: list[str] = []
        self.table = old
        self._set_options()
        self._set_columns()
        dropped_keys, dropped_foreign_keys = self._drop_constraints()
        self._set_keys(dropped_keys)
        self._set_foreign_keys(dropped_foreign_keys)

    def _of(self, *verbs: Verb) -> list[Clause]:
        return [clause for clause in self.clauses if clause.verb in verbs]

    def _is_needless(self, clause: Clause) -> bool:
        """MariaDB holds IF EXISTS and IF NOT EXISTS against the table as it was."""
        columns = _names(self._old.columns)
        keys = _names(self._old.unique_keys + self._old.indexes)
        foreign_keys = _names(self._old.foreign_keys)
        if clause.verb == "add-column" and clause.column:
            return clause.column.name in columns
        if clause.verb == "add-foreign-key" and clause.foreign_key:
            return clause.foreign_key.name.lower() in foreign_keys
        if key := clause.unique_key or clause.index:
            return (key.name or key.parts[0][0]).lower() in keys
        if clause.verb in ("drop-key", "rename-key", "alter-key"):
            return clause.name.lower() not in keys
        if clause.verb == "drop-foreign-key":
            return clause.name.lower() not in foreign_keys
        return clause.verb.endswith("column") and clause.name not in columns

    def _set_options(self) -> None:
        table = self.table
        for clause in self.clauses:
            if clause.verb in ("collate", "convert"):
                table = replace(table, collation=clause.name)
            elif clause.verb == "engine":
                table = replace(table, engine=clause.name)
            elif clause.verb == "row-format":
                table = replace(table, row_format=clause.name)
            elif clause.verb in ("partition", "remove-partitioning"):
                table = replace(table, partitioned=clause.verb == "partition")
            elif clause.verb == "add-versioning":
                table = replace(table, versioned=True)
            elif clause.verb == "declare-period":
                table = replace(table, declares_period=True)
            elif clause.verb == "drop-versioning":
                table = replace(table, versioned=False, declares_period=False)
            elif clause.verb == "add-check" and clause.name:
                table = replace(table, checks=(*table.checks, clause.name))
            elif clause.verb == "add-trigger" and clause.name not in table.triggers:
                table = replace(table, triggers=(*table.triggers, clause.name))
        self.table = table

    def _set_columns(self) -> None:
        known = _names(self._old.columns)
        dropped = {clause.name for clause in self._of("drop-column")}
        changes = {clause.name: clause for clause in self._of("change-column", "rename-column")}
        self.problems += [f"has no column {name}" for name in sorted((dropped | changes.keys()) - known)]

        columns = [self._kept(old, changes.get(old.name)) for old in self._old.columns if old.name not in dropped]
        for clause in self._of("add-column", "change-column"):
            if clause.column:
                self._place(columns, clause, clause.column, is_new=clause.verb == "add-column")
        if len(_names(columns)) < len(columns):
            self.problems.append("would have two columns of one name")
        for clause in self._of("alter-column", "hide-column", "show-column"):
            if clause.name not in known | _names(columns):
                self.problems.append(f"has no column {clause.name}")
        self.table = replace(self.table, columns=tuple(self._finished(column) for column in columns))

    def _kept(self, old: Column, change: Clause | None) -> Column:
        if change is None or change.column is None:
            # A new default of the table is for new columns only.
            pinned = not old.collation and self.table.collation != self._old.collation
            column = replace(old, collation=self._old.collation) if pinned else old
        else:
            column = replace(change.column, logged_as=old.logged_as)
        if change and change.verb == "rename-column":
            name = change.new_name.lower()
            column = replace(column, name=name, written="" if change.new_name == name else change.new_name)
        if self._supposed and column.logged_as is None and column.name != old.name:
            column = replace(column, logged_as=old.name)
        return column

    def _place(self, columns: list[Column], clause: Clause, column: Column, is_new: bool) -> None:
        names = [each.name for each in columns]
        at = len(columns)
        if column.name in names:
            at = names.index(column.name)
            present = columns.pop(at)
            names.pop(at)
            if is_new and not clause.optional:
                self.problems.append(f"already has a column {column.name}")
            column = present if is_new and clause.optional else replace(column, logged_as=present.logged_as)
        elif not is_new:
            return
        elif self._supposed and self._old.columns:
            column = replace(column, logged_as="")

        if clause.after == FIRST:
            at = 0
        elif clause.after in names:
            at = names.index(clause.after) + 1
        elif clause.after:
            self.problems.append(f"has no column {clause.after}")
        columns.insert(at, column)

    def _finished(self, column: Column) -> Column:
        if self._of("convert"):
            column = replace(column, collation="")
        for clause in self._of("hide-column", "show-column"):
            if clause.name == column.name:
                column = replace(column, invisible=clause.verb == "hide-column")
        return column

    def _drop_constraints(self) -> tuple[set[str], set[str]]:
        """Drops the checks, and returns the names of the keys and of the foreign keys that go."""
        keys = set()
        foreign_keys = set()
        for clause in self._of("drop-key", "drop-foreign-key", "drop-constraint"):
            name = clause.name.lower()
            if clause.verb != "drop-key" and name in _names(self._old.foreign_keys):
                foreign_keys.add(name)
            elif clause.verb == "drop-foreign-key":
                self.problems.append(f"has no foreign key {clause.name}")
            elif name in _names(self._old.unique_keys):
                keys.add(name)
            elif clause.verb == "drop-constraint":
                self._drop_check(clause)
            elif name in _names(self._old.indexes):
                keys.add(name)
            else:
                self.problems.append("has no primary key" if clause.name == PRIMARY else f"has no index {clause.name}")
        return keys, foreign_keys

    def _drop_check(self, clause: Clause) -> None:
        name = clause.name.lower()
        checks = list(self.table.checks)
        lowered = [check.lower() for check in checks]
        if name in lowered:
            del checks[lowered.index(name)]
            self.table = replace(self.table, checks=tuple(checks))
        elif not clause.optional and not _GENERATED_CHECK.fullmatch(name):
            self.problems.append(f"has no constraint {clause.name}")

    def _set_keys(self, dropped: set[str]) -> None:
        columns = {column.name: column for column in self.table.columns}
        keys = self._kept_keys(dropped, columns)
        for clause in self._of("add-key", "add-foreign-key"):
            if key := clause.unique_key or clause.index:
                missing = [name for name, _ in key.parts if name != EXPRESSION and name not in columns]
                self.problems += [f"has no column {name} for a key" for name in missing]
                if not missing:
                    keys.append(key)
        if self._mariadb:  # MariaDB fits the prefixes before it compares keys, and MySQL afterwards
            keys = [_fitted(key, columns) for key in keys]
        keys = self._named([_fitted(key, columns) for key in _without_needless(keys)])

        unique_keys = [key for key in keys if isinstance(key, UniqueKey)]
        ranks = {}
        for key in unique_keys:
            if key.name == PRIMARY:
                columns |= {name: replace(columns[name], nullable=False) for name, _ in key.parts if name in columns}
            ranks[key] = _rank(key, columns)
        if not self._mariadb:  # MariaDB overlooks that a later primary key makes an earlier key NOT NULL
            ranks = {key: _rank(key, columns) for key in unique_keys}
        self.table = replace(
            self.table,
            columns=tuple(columns.values()),
            unique_keys=tuple(sorted(unique_keys, key=lambda key: ranks[key])),
            indexes=tuple(key for key in keys if not isinstance(key, UniqueKey)),
        )

    def _kept_keys(self, dropped: set[str], columns: dict[str, Column]) -> list[Index]:
        old_keys = self._old.unique_keys + self._old.indexes
        new_names = {clause.name.lower(): clause.new_name for clause in self._of("rename-key")}
        named = {clause.name.lower() for clause in self._of("rename-key", "alter-key")}
        self.problems += [f"has no index {name}" for name in sorted(named - _names(old_keys))]
        # A key part goes to the first column that was renamed from its name, or that has it without being renamed.
        known = _names(self._old.columns)
        old_names = {new: old for old, new in self._renamed.items() if old in known}
        heirs = {EXPRESSION: EXPRESSION}
        for name in columns:
            heirs.setdefault(old_names.get(name, name), name)
        kept = []
        for key in old_keys:
            parts = [(heirs[name], size) for name, size in key.parts if name in heirs]
            if key.name.lower() in dropped or not parts:
                continue
            if key.name.lower() in new_names:
                kept.append(replace(key, name=new_names[key.name.lower()], parts=tuple(parts), implicit=False))
            else:
                kept.append(replace(key, parts=tuple(parts)))
        return kept

    def _named(self, keys: list[Index]) -> list[Index]:
        """A key without a name takes that of its first column, with _2, _3 and so on if that is in use."""
        named: dict[str, Index] = {}
        for key in keys:
            name = key.name
            if not name:
                stem = self.table.spelling(key.parts[0][0]) or "functional_index"
                candidates = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
                name = next(each for each in candidates if each.lower() not in named and each.upper() != PRIMARY)
            elif name.lower() in named:
                self.problems.append("already has a primary key" if name == PRIMARY else f"already has an index {name}")
            named[name.lower()] = replace(key, name=name)
        return list(named.values())

    def _set_foreign_keys(self, dropped: set[str]) -> None:
        keys: dict[str, ForeignKey] = {}
        for key in self._old.foreign_keys:
            if key.name.lower() not in dropped:
                columns = tuple(self._renamed.get(name, name) for name in key.columns)
                keys[key.name.lower()] = replace(key, columns=columns)

        # Generated names go on from the highest that the table had, even if this statement drops it.
        suffixes = [generated_suffix(key.name, self._name) for key in self._old.foreign_keys]
        number = max((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=0)
        for clause in self._of("add-foreign-key"):
            if clause.foreign_key and self.table.engine not in _WITHOUT_FOREIGN_KEYS:
                name = clause.foreign_key.name
                if not name:
                    number += 1
                    name = f"{self._name}_ibfk_{number}"
                if name.lower() in keys:
                    self.problems.append(f"already has a foreign key {name}")
                keys[name.lower()] = replace(clause.foreign_key, name=name)

        for key in keys.values():
            missing = set(key.columns) - _names(self.table.columns)
            self.problems += [f"needs the column {name} for the foreign key {key.name}" for name in sorted(missing)]
        self.table = replace(self.table, foreign_keys=tuple(keys.values()))


def with_collations(table: Table, of_database: str = "") -> Table:
    """Returns the table with the collations that its statement left to the database's default."""
    collation = table.collation or of_database
    character_set = collation.partition("_")[0] or "utf8mb4"
    columns = tuple(
        replace(column, collation=f"{character_set}_bin") if column.collation == BINARY_OF_TABLE else column
        for column in table.columns
    )
    return replace(table, columns=columns, collation=collation)


def generated_suffix(foreign_key: str, table: str) -> str:
    """Returns the N of `table_ibfk_N`, or no text for any other name."""
    prefix = f"{table}_ibfk_"
    return foreign_key[len(prefix) :] if foreign_key.lower().startswith(prefix.lower()) else ""


def _names(things: Iterable[Column | Index | ForeignKey]) -> set[str]:
    return {thing.name.lower() for thing in things}


def _without_needless(keys: list[Index]) -> list[Index]:
    """An index made for a foreign key goes if another begins with its columns. Of two equal ones, the later stays."""
    kept: list[Index] = []
    for key in keys:
        for at, earlier in enumerate(kept):
            if earlier.implicit and key.parts[: len(earlier.parts)] == earlier.parts:
                del kept[at]
                kept.append(key)
                break
            if key.implicit and earlier.parts[: len(key.parts)] == key.parts:
                break
        else:
            kept.append(key)
    return kept


def _fitted(key: Index, columns: dict[str, Column]) -> Index:
    """A prefix goes if it covers its column, or if that is no longer a string."""
    parts = []
    is_long = False
    for name, prefix in key.parts:
        column = columns.get(name)
        if column and (0 < column.length <= prefix or not column.type.endswith(_STRING_TYPES)):
            parts.append((name, 0))
        else:
            parts.append((name, prefix))
        if column and not prefix and column.type.endswith(_LONG_TYPES):
            is_long = True
    key = replace(key, parts=tuple(parts))
    return replace(key, hashed=True) if is_long and isinstance(key, UniqueKey) else key


def _rank(key: UniqueKey, columns: dict[str, Column]) -> tuple[bool, ...]:
    """The server's order lasts, and so decides which key stands in for a missing primary key."""
    nullable = any(name not in columns or columns[name].nullable for name, _ in key.parts)
    has_prefix = any(prefix for _, prefix in key.parts)
    return key.name != PRIMARY, key.hashed, nullable, has_prefix
