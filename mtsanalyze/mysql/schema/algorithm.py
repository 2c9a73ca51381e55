"""How a server runs an ALTER TABLE.

Like the server (fill_alter_inplace_info in sql/sql_table.cc), this compares the table before and after, names each
difference, and takes the costliest. tests/services/test_algorithms.py holds it to real servers.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from mtsanalyze.mysql.schema import column_changes
from mtsanalyze.mysql.schema.alteration import Alteration, with_collations
from mtsanalyze.mysql.schema.changes import Change
from mtsanalyze.mysql.schema.clauses import Clause
from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.mysql.schema.tables import EXPRESSION, PRIMARY, Index, Table, UniqueKey
from mtsanalyze.mysql.server_versions import UNKNOWN, Version


class Work(IntEnum):
    INSTANT = 0
    METADATA = 1  # in place, and it reads no row
    INDEX = 2
    REBUILD = 3
    COPY = 4


Works = dict[str, Work | None]

_INSTANT_ANYWHERE: tuple[int, ...] = (8, 0, 29)
_MOST_WORK = {"instant": Work.INSTANT, "nocopy": Work.INDEX, "inplace": Work.REBUILD}
_0, _M, _I, _R, _C = Work
# For each difference, its work on MySQL 5.7, on MySQL 8.0.29 and later, and on MariaDB. None cannot be known.
_WORK: dict[str, tuple[Work | None, Work | None, Work | None]] = {
    "a new column": (_R, _0, _0),
    "a dropped column": (_R, _0, _0),
    "a new order of columns": (_R, _R, _0),
    "a renamed column": (_M, _0, _0),
    "a renamed column that a foreign key refers to": (_M, _M, _0),
    "a new or dropped virtual column": (_M, _0, _0),
    "a new stored column": (_C, _C, _C),
    "a new AUTO_INCREMENT column": (_R, _R, _R),
    "a default that is computed for each row": (_C, _C, None),
    "a change of a generated column": (None, None, None),
    "a column whose definition is not known": (None, None, None),
    "a new type": (_C, _C, _C),
    "an end to AUTO_INCREMENT": (_C, _C, _0),
    "a new collation": (_C, _M, _0),
    "a new collation under an index": (_C, _C, _I),
    "a longer VARCHAR": (_M, _M, _0),
    "a VARCHAR that passes 255 bytes": (_C, _C, _C),
    "a short VARCHAR that passes 255 bytes": (_C, _C, _0),
    "new members at the end of an ENUM or SET": (_M, _0, _0),
    "a column that becomes NULL or NOT NULL": (_R, _R, _R),
    "a new index": (_I, _I, _I),
    "a new FULLTEXT index": (_I, _I, _I),
    "the first FULLTEXT index": (_R, _R, _R),
    "a new SPATIAL index": (_I, _I, _I),
    "a new index on an expression": (_I, _I, _I),
    "an index on an expression beside other changes": (None, None, None),
    "an index that is hidden or shown": (_M, _M, _0),
    "a dropped index": (_M, _M, _M),
    "a renamed index": (_M, _M, _0),
    "a new primary key": (_R, _R, _R),
    "a primary key that is dropped and not replaced": (_C, _C, _C),
    "a change of the unique key that serves as the primary key": (None, None, None),
    "a new foreign key, with foreign_key_checks on": (_C, _C, _C),
    "a new foreign key": (_M, _M, _0),
    "a dropped foreign key": (_M, _M, _0),
    "a new CHECK constraint": (_M, _C, _C),
    "a rebuild": (_R, _R, _R),
    "a table option": (_M, _M, _0),
    "a new engine or partitioning": (_C, _C, _C),
    "ORDER BY": (_C, _C, _C),
    "a change of partitions": (None, None, None),
    "a clause that is not modelled": (None, None, None),
}
_FUNCTIONAL = "a new index on an expression"
_BLOCKING = {
    "a new FULLTEXT index",
    "the first FULLTEXT index",
    "a new SPATIAL index",
    "a new AUTO_INCREMENT column",
    _FUNCTIONAL,
}
MOVE_ROWS = {"a new column", "a dropped column", "a new order of columns"}  # unless they are instant
_NOTHING_ELSE = "a change of the definition alone"
_VIRTUAL = "a new or dropped virtual column"
_OF_OPTIONS = {
    "force": "a rebuild",
    "order": "ORDER BY",
    **dict.fromkeys(("check", "discard", "import", "tablespace", "page_compressed"), "a clause that is not modelled"),
    "encryption": "a clause that is not modelled",
}


@dataclass(frozen=True)
class Method:
    work: Work | None  # None if that depends on what cannot be seen
    blocks_writes: bool | None
    why: str  # the difference that decides it
    new_indexes: int = 0
    is_refused: bool = False  # the statement asks for an ALGORITHM or a LOCK that cannot be had

    @property
    def algorithm(self) -> str:
        return {None: "unknown", Work.INSTANT: "instant", Work.COPY: "copy"}.get(self.work, "inplace")

    @property
    def rebuilds(self) -> bool | None:
        return None if self.work is None else self.work >= Work.REBUILD


def method_of(
    old: Table | None, change: Change, server: Dialect, checks_keys: bool = True, referred: Collection[str] = ()
) -> Method:
    """Gives the cheapest that the server takes. `referred` are the columns that foreign keys refer to."""
    version = {UNKNOWN: (8, 4, 0), (8, 0, 0): _INSTANT_ANYWHERE}.get(server.version, server.version)
    if old is None:
        return Method(None, None, "a table whose definition is not known")
    if version < ((10, 5, 0) if server.mariadb else (5, 7, 0)) or old.engine not in ("", "innodb") or old.versioned:
        return Method(None, None, "a server or an engine that is not modelled")
    old = replace(old, columns=tuple(replace(column, logged_as=None) for column in old.columns))
    alteration = Alteration(change.table[1], old, change.clauses, server.mariadb, supposed=True)
    clauses = alteration.clauses
    new = with_collations(alteration.table)
    indexes = list(_of_indexes(old, new, clauses, server.mariadb, ignores_desc=version < (8, 0, 0)))
    found = {*indexes, *column_changes.differences(old, new, server.mariadb, referred)}
    found.update(_of_clauses(old, clauses, checks_keys, server.mariadb))
    if _FUNCTIONAL in found and len(clauses) > 1 + sum(clause.verb in ("algorithm", "lock") for clause in clauses):
        found.add("an index on an expression beside other changes")

    works = {each: _WORK[each][2 if server.mariadb else int(version >= (8, 0, 0))] for each in sorted(found)}
    asked = {clause.verb: clause.name for clause in clauses if clause.verb in ("algorithm", "lock")}
    if not server.mariadb and (version < (8, 0, 12) or asked.get("algorithm") == "inplace"):
        works[_NOTHING_ELSE] = Work.METADATA
    elif not server.mariadb and version < _INSTANT_ANYWHERE and _needs_8_0_29(found, clauses, version):
        works["this early release of 8.0"] = Work.METADATA
    if asked.get("algorithm") == "copy":
        works = {"ALGORITHM=COPY": Work.COPY} | works
    has_fulltext = any(key.kind == "fulltext" for key in old.indexes)
    works |= _together(works, old, new, has_fulltext, server.mariadb)

    known = {each: work for each, work in works.items() if work is not None}
    why = max(known, key=known.__getitem__, default=_NOTHING_ELSE)
    work = known.get(why, Work.INSTANT)
    if work < Work.COPY and len(known) < len(works):
        return Method(None, None, min(works.keys() - known.keys()))
    has_special_index = any(key.kind in ("fulltext", "spatial") for key in new.indexes)
    blocks = work == Work.COPY or bool(found & _BLOCKING) or (work == Work.REBUILD and has_special_index)
    is_refused = work > _MOST_WORK.get(asked.get("algorithm", ""), Work.COPY) or (
        blocks and asked.get("lock") == "none"
    )
    blocks |= work >= Work.INDEX and asked.get("lock") in ("shared", "exclusive")
    return Method(work, blocks, why, indexes.count("a new index"), is_refused)


def _needs_8_0_29(found: set[str], clauses: tuple[Clause, ...], version: Version) -> bool:
    is_placed = any(clause.verb == "add-column" and clause.after is not None for clause in clauses)
    return is_placed or "a dropped column" in found or ("a renamed column" in found and version < (8, 0, 28))


def _together(works: Works, old: Table, new: Table, has_fulltext: bool, mariadb: bool) -> Works:
    """Gives the differences that cost more beside others, or on such a table."""
    costlier: Works = {}
    most = max((work for work in works.values() if work is not None), default=Work.INSTANT)
    if has_fulltext or old.row_format == "compressed" or most > (Work.METADATA if mariadb else Work.INSTANT):
        costlier |= dict.fromkeys(sorted(works.keys() & MOVE_ROWS), Work.REBUILD)
    others = works.keys() - {"a table option", _NOTHING_ELSE}
    if "a table option" in works and others and not mariadb:
        costlier["a table option"] = Work.REBUILD
    if mariadb and old.foreign_keys and {"a table option", "a renamed column"} <= works.keys():
        costlier["a renamed column beside a table option"] = None
    rebuilds = Work.REBUILD in (most, *costlier.values())
    if rebuilds and has_fulltext and not mariadb:
        costlier["a rebuild of a table with a FULLTEXT index"] = Work.COPY
    is_virtual = any(each.generated and not (each.form and each.form.stored) for each in old.columns + new.columns)
    # An index on an expression has a hidden virtual column.
    is_functional = any(map(_is_functional, old.unique_keys + old.indexes))
    if (is_functional and (rebuilds or _VIRTUAL in works)) or (
        is_virtual
        and (rebuilds or (_VIRTUAL in works and others != {_VIRTUAL}) or (mariadb and works.keys() & MOVE_ROWS))
    ):
        costlier["the table's virtual columns"] = None
    return costlier


def _is_functional(key: Index) -> bool:
    return any(name == EXPRESSION for name, _ in key.parts)


def _of_clauses(old: Table, clauses: tuple[Clause, ...], checks_keys: bool, mariadb: bool) -> Iterator[str]:
    added = {clause.column.name for clause in clauses if clause.verb == "add-column" and clause.column}
    for clause in clauses:
        if clause.verb == "add-foreign-key":
            yield "a new foreign key, with foreign_key_checks on" if checks_keys else "a new foreign key"
        elif clause.verb in ("drop-foreign-key", "drop-constraint"):
            if any(key.name.lower() == clause.name.lower() for key in old.foreign_keys):
                yield "a dropped foreign key"
        elif clause.verb == "add-check" and not (mariadb and clause.name in added):
            yield "a new CHECK constraint"
        elif clause.verb == "row-format" or (clause.verb, clause.name) == ("engine", "innodb"):
            yield "a rebuild"
        elif clause.verb in ("engine", "partition", "remove-partitioning"):
            yield "a new engine or partitioning"
        elif clause.verb == "change-partitions":
            yield "a change of partitions"
        elif clause.verb == "option":
            yield _OF_OPTIONS.get(clause.name, "a table option")
        elif clause.verb == "alter-key":
            yield "an index that is hidden or shown"
        elif clause.verb in ("collate", "convert"):
            yield "a table option"
        elif clause.verb.endswith("versioning"):
            yield "a clause that is not modelled"


def _of_indexes(
    old: Table, new: Table, clauses: tuple[Clause, ...], mariadb: bool, ignores_desc: bool
) -> Iterator[str]:
    def shape(key: Index | None, table: Table) -> object:
        first_names = {each.name: each.name if each.logged_as is None else each.logged_as for each in table.columns}
        kind = key and ("" if ignores_desc and key.kind == "descending" else key.kind)
        return key and (type(key), kind, [(first_names.get(name), prefix) for name, prefix in key.parts])

    before = {key.name.lower(): shape(key, old) for key in old.unique_keys + old.indexes}
    for clause in clauses:
        if clause.verb == "rename-key" and clause.name.lower() in before:
            before[clause.new_name.lower()] = before.pop(clause.name.lower())
            yield "a renamed index"
    added = []
    for key in new.unique_keys + new.indexes:
        if before.get(key.name.lower()) == shape(key, new):
            del before[key.name.lower()]
        else:
            added.append(key)
    for key in added:
        if mariadb and (twins := [name for name in before if before[name] == shape(key, new)]):
            del before[twins[0]]
            yield "a renamed index"
        elif key.kind == "vector" or (isinstance(key, UniqueKey) and key.hashed):
            yield "a clause that is not modelled"
        elif key.kind == "fulltext":
            has_one = any(each.kind == "fulltext" for each in old.indexes)
            yield "a new FULLTEXT index" if has_one else "the first FULLTEXT index"
        elif _is_functional(key):
            yield _FUNCTIONAL
        else:
            yield "a new SPATIAL index" if key.kind == "spatial" else "a new index"
    if before:
        yield "a dropped index"
    was, now = old.primary_key, new.primary_key
    is_same = shape(was, old) == shape(now, new) and (was and was.name) == (now and now.name)
    if is_same:
        return
    if not mariadb and was and was.name != PRIMARY:
        yield "a change of the unique key that serves as the primary key"
    # MySQL does not take a unique key that was there before for a replacement, even one on the same columns.
    elif was and not (now and (mariadb or now in added)):
        yield "a primary key that is dropped and not replaced"
    elif shape(was, old) != shape(now, new):
        yield "a new primary key"
