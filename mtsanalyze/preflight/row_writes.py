"""Reads which table a statement writes, and what bounds its rows."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mtsanalyze.mysql.schema.script import Script
from mtsanalyze.mysql.schema.tables import Table, TableName
from mtsanalyze.mysql.schema.words import Token, Words

_VALUE = r"(?:-?\d+|\?|@ \w+)"
_JOINS = (",", "JOIN", "STRAIGHT_JOIN")
_AFTER_CONDITION = ("ORDER", "GROUP", "LIMIT", "RETURNING", "UNION", "ON")
_AFTER_TABLES = ("SET", "WHERE", *_AFTER_CONDITION[:-1], "DUPLICATE")
_NO_ALIAS = ("ON", "USING", "INNER", "LEFT", "RIGHT", "CROSS", "NATURAL", "USE", "FORCE", "IGNORE", "PARTITION")


class RowWrite(NamedTuple):
    kind: str
    table: TableName | None  # None for the table of a CREATE TABLE ... SELECT
    read: TableName  # the one whose rows it goes through
    has_where: bool
    is_bounded: bool
    most_rows: int | None  # if the bound says


def row_write(words: Words, script: Script, rows_of: Callable[[TableName], int | None]) -> RowWrite | None:
    """Return None for an INSERT that reads no table. Of several tables, the largest counts."""
    words.skip_to("UPDATE", "DELETE", "INSERT", "REPLACE", "SELECT")
    verb = words.name().lower()
    while words.peek() in ("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO"):
        words.skip()
    table = script.table_named(words) if verb in ("insert", "replace") else None
    if table:
        keywords = [token.keyword for token in words.rest]
        if "SELECT" not in keywords or "VALUES" in keywords[: keywords.index("SELECT")]:
            return None
        words = Words(words.rest[keywords.index("SELECT") :])
    targets = words.until("FROM") if verb != "update" else Words(())
    if verb != "update" and (not words.take("FROM") or words.take("DUAL")):
        return None
    tables = _tables(words.until(*_AFTER_TABLES), script)
    if words.take("SET"):
        targets = words.until("WHERE", *_AFTER_CONDITION)
    if not tables:
        return None
    written = _written(targets, tables, script) if verb in ("update", "delete") else []
    sizes = {alias: rows_of(tables[alias]) for alias in written or tables}
    alias = max(sizes, key=lambda each: math.inf if sizes[each] is None else sizes[each] or 0)
    read = tables[alias]

    has_where = words.take("WHERE")
    condition = words.until(*_AFTER_CONDITION).rest
    words.skip_to("LIMIT")
    if words.take("LIMIT"):
        limit = words.name()
        is_bounded, most = True, int(limit[:20]) if limit.isdecimal() and words.peek() != "," else None
    else:
        is_bounded, most = _bound(condition, alias, script.schema.find(read) or Table())
    if verb in ("update", "delete"):
        return RowWrite(verb, read, read, has_where, is_bounded, most)
    return RowWrite("insert", table, read, has_where, is_bounded, most)


def _tables(words: Words, script: Script) -> dict[str, TableName]:
    """Give them by alias, with those of derived tables."""
    tables: dict[str, TableName] = {}
    while True:
        joined = words.until(*_JOINS)
        if joined.peek() == "(":
            inner = joined.group()
            if inner.peek() == "SELECT":
                inner.skip_to("FROM")
            if inner.take("FROM") or (inner and not inner.take("DUAL")):
                tables |= _tables(inner.until(*_AFTER_TABLES), script)
        else:
            name = script.table_named(joined)
            joined.take("AS")
            has_alias = joined and joined.peek() not in (*_NO_ALIAS, "(", ")")
            tables[(joined.name() if has_alias else name[1]).lower()] = name
        if not words.take_any(*_JOINS):
            return tables


def _written(targets: Words, tables: dict[str, TableName], script: Script) -> list[str]:
    """`targets` are the assignments of an UPDATE, or the tables that a DELETE names before FROM."""
    names = {token.text.lower() for item in targets.items() for token in item.until("=").rest}
    columns = {alias: (script.schema.find(name) or Table()).columns for alias, name in tables.items()}
    by_alias = [alias for alias in tables if alias in names]
    return by_alias or [alias for alias in tables if any(column.name in names for column in columns[alias])]


def _bound(condition: Sequence[Token], alias: str, table: Table) -> tuple[bool, int | None]:
    """Only values for all of a unique key bound the rows, or both ends of a range of one."""
    if any(len(Words(condition).items(either)) > 1 for either in ("OR", "XOR", "|")):
        return False, None
    names = {alias, *(column.name for column in table.columns)}
    text = " ".join(token.text.lower() if token.keyword or token.text.lower() in names else "?" for token in condition)
    text = re.sub(rf"(?<= )(?:\S+ \. )?{re.escape(alias)} \. ", "", f"& {text} &")
    terms = text.replace(" and ", " & ").replace("- ", "-")
    for key in table.unique_keys:
        parts = [re.escape(name) for name, _ in key.parts]
        lists = [re.search(rf"& {part} (= {_VALUE}|in \( (?:{_VALUE} , )*{_VALUE} \)) &", terms) for part in parts]
        if all(lists):
            return True, math.prod(found[1].count(",") + 1 for found in lists if found)
        # An end is a number, or a sum of numbers and variables, as a loop over batches has it.
        low = re.search(rf"& {parts[0]} (?:between|> =|>) ([\w@+ -]+) &", terms)
        high = re.search(rf"& {parts[0]} (?:between [^&]+ &|< =|<) ([\w@+ -]+) &", terms)
        if low and high and len(parts) == 1:
            is_plain = all(re.fullmatch(r"-?\d{1,20}", end[1]) for end in (low, high))
            return True, max(0, int(high[1]) - int(low[1]) + 1) if is_plain else None
    return False, None
