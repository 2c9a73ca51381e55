"""How long a replica takes over an ALTER TABLE. benchmarks/migrations.py measures the error."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from mtsanalyze.mysql.schema import ddl
from mtsanalyze.mysql.schema.algorithm import Work, method_of
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.mysql.schema.tables import Column, Table, TableName
from mtsanalyze.preflight.production import Production, is_named
from mtsanalyze.records.inventory import TableUse, TimedDdl
from mtsanalyze.records.summary import rounded
from mtsanalyze.support.amounts import duration

SAME_TABLE = "same-table"
OTHER_TABLES = "other-tables"
ASSUMED = "assumed"

# Microseconds for each row, for each kilobyte of it, and for each index that it enters.
_MICROSECONDS = {Work.INDEX: (0.5, 5.0, 2.0), Work.REBUILD: (2.0, 20.0, 2.0), Work.COPY: (5.0, 30.0, 5.0)}
_LONG_VALUE = 300  # bytes that a TEXT, BLOB or JSON is taken to have
_USUAL_ROW = 200
_SECONDS_A_ROW = 0.00002


class Estimate(NamedTuple):
    seconds: float
    low: float
    high: float
    basis: str

    @classmethod
    def around(cls, seconds: float, factor: float, basis: str) -> "Estimate":
        return cls(rounded(seconds, 3), rounded(seconds / factor, 3), rounded(seconds * factor, 3), basis)

    def __str__(self) -> str:
        seconds, low, high = (duration(rounded(each, 2)) for each in (self.seconds, self.low, self.high))
        return f"about {seconds} ({low} to {high})"


def of_rows(rows: int, kind: str, name: TableName, production: Production) -> Estimate:
    """One statement takes its rows in order, which is cheaper than the scattered writes that costs are learned from."""
    known = production.costs.tables if production.costs else {}
    usual = [each.insert if kind == "insert" else each.search for table, each in known.items() if is_named(name, table)]
    estimate = Estimate.around(rows * _SECONDS_A_ROW, 10, ASSUMED)
    return estimate._replace(high=max([estimate.high, *(rounded(rows * cost, 3) for cost in usual)]))


def of_ddl(
    work: Work, new_indexes: int, name: TableName, table: Table | None, use: TableUse, production: Production
) -> Estimate | None:
    """Scale the earlier DDL that is most like it. Any on the same table needs no size."""
    sized = use if use.rows else TableUse(rows=1)
    own = [
        (each, _reference(Work[each.work.upper()], each.new_indexes, table, sized))
        for each in production.ddl
        if is_named(name, each.table)
    ]
    earlier = own or list(_on_sized_tables(production))
    if use.rows == 0 or (use.rows is None and not own):
        return None if use.rows is None else Estimate(0.0, 0.0, 0.0, ASSUMED)
    seconds = _reference(work, new_indexes, table, sized)
    if not earlier:
        return Estimate.around(seconds, 10, ASSUMED)
    alike = [pair for pair in earlier if pair[0].work == work.name.lower()]
    seconds *= statistics.median(each.seconds / reference for each, reference in alike or earlier)
    return Estimate.around(seconds, 2 if own and alike else 3, SAME_TABLE if own else OTHER_TABLES)


def _on_sized_tables(production: Production) -> Iterator[tuple[TimedDdl, float]]:
    for each in production.ddl:
        database, _, rest = each.table.partition(".")
        name, table = production.schema.find_joined(each.table) or ((database, rest), None)
        if (use := production.use_of(name)).rows:
            yield each, _reference(Work[each.work.upper()], each.new_indexes, table, use)


def _reference(work: Work, new_indexes: int, table: Table | None, use: TableUse) -> float:
    """Give the seconds on the replica that the proportions were measured on."""
    rows = use.rows or 0
    width = sum(map(_width, table.columns)) if table else _USUAL_ROW
    indexes = new_indexes
    if work > Work.INDEX:
        indexes += len(table.unique_keys[1:] + table.indexes) if table else 2
    for_row, for_kilobyte, for_index = _MICROSECONDS[work]
    return (rows * (for_row + for_index * indexes) + for_kilobyte * (use.bytes or rows * width) / 1000) / 1e6


def _width(column: Column) -> int:
    if column.type.endswith(("text", "blob", "json")):
        return _LONG_VALUE
    return 8 + min(column.length // 2 if column.type.startswith("var") else column.length, _LONG_VALUE)


def timed(table: str, fingerprint: str, seconds: float, schema: Schema, server: Dialect) -> Iterator[TimedDdl]:
    """Tell from a logged statement, whose literals are gone, what work took that long."""
    for change in ddl.logged_changes(fingerprint.replace("?", "1"), table.partition(".")[0], server)[:1]:
        method = method_of(schema.find(change.table), change, server)
        verbs = [clause.verb for clause in change.clauses]
        work = method.work
        # The schema may lack the table, or show the change already.
        if work is None or work < Work.INDEX:
            if {"change-column", "convert", "add-foreign-key", "add-check"} & set(verbs):
                work = Work.COPY
            elif ("option", "force") in [(each.verb, each.name) for each in change.clauses] or "engine" in verbs:
                work = Work.REBUILD
            elif "add-key" in verbs:
                work = Work.REBUILD if "add-column" in verbs else Work.INDEX
            else:
                return  # it waited for a lock
        yield TimedDdl(table, work.name.lower(), verbs.count("add-key"), rounded(seconds, 3))
