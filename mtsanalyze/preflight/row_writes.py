"""Reads which table a statement writes, and what bounds its rows."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mtsanalyze.mysql.schema.script import Script
from mtsanalyze.mysql.schema.tables import Table, TableName
from mtsanalyze.mysql.schema.words import Token, Words

_VALUE = r"(?:-?\d+|\?|@ \w+)"
_ENDS = ("ORDER", "GROUP", "LIMIT", "RETURNING", "ON")


class RowWrite(NamedTuple):
    kind: str
    table: TableName | None  # None for the table of a CREATE TABLE ... SELECT
    read: TableName  # the one whose rows it goes through
    has_where: bool
    is_bounded: bool
    most_rows: int | None  # if the bound says


def row_write(words: Words, script: Script) -> RowWrite | None:
    """Return None for an INSERT that reads no table."""
    words.skip_to("UPDATE", "DELETE", "INSERT", "REPLACE", "SELECT")
    verb = words.name().lower()
    while words.peek() in ("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO"):
        words.skip()
    table = script.table_named(words) if verb in ("insert", "replace") else None
    if verb != "update":
        keywords = [token.keyword for token in words.rest]
        start = keywords.index("SELECT") if table and "SELECT" in keywords else 0
        if table and "VALUES" in keywords[:start]:
            return None
        words = Words(words.rest[start:])
        words.skip_to("FROM")
        while words.take("FROM", "("):  # a derived table
            words.skip_to("FROM")
        if not words.take("FROM") or words.take("DUAL"):
            return None
    read = script.table_named(words)
    words.skip_to("WHERE", "LIMIT")
    has_where = words.take("WHERE")
    condition = words.rest
    words.skip_to(*_ENDS)
    condition = condition[: len(condition) - len(words.rest)]
    words.skip_to("LIMIT")
    if words.take("LIMIT"):
        limit = words.name()
        is_bounded, most = True, int(limit[:20]) if limit.isdecimal() and words.peek() != "," else None
    else:
        is_bounded, most = _bound(condition, script.schema.find(read) or Table())
    if verb in ("update", "delete"):
        return RowWrite(verb, read, read, has_where, is_bounded, most)
    return RowWrite("insert", table, read, has_where, is_bounded, most)


def _bound(condition: Sequence[Token], table: Table) -> tuple[bool, int | None]:
    """Only values for all of a unique key bound the rows, or both ends of a range of one."""
    if any(len(Words(condition).items(either)) > 1 for either in ("OR", "XOR", "|")):
        return False, None
    columns = {column.name for column in table.columns}
    text = " ".join(_word(token, columns) for token in condition)
    terms = " & ".join(re.sub(r"\S+ \. ", "", f"& {text} &").split(" and ")).replace("- ", "-")
    for key in table.unique_keys:
        names = [re.escape(name) for name, _ in key.parts]
        lists = [re.search(rf"& {name} (= {_VALUE}|in \( (?:{_VALUE} , )*{_VALUE} \)) &", terms) for name in names]
        if all(lists):
            return True, max(found[1].count(",") + 1 for found in lists if found)
        low = re.search(rf"& {names[0]} (?:between|> =|>) ([^&]+) &", terms)
        high = re.search(rf"& {names[0]} (?:between [^&]+ &|< =|<) ([^&]+) &", terms)
        if low and high and len(names) == 1:
            is_plain = all(re.fullmatch(r"-?\d{1,20}", end[1]) for end in (low, high))
            return True, max(0, int(high[1]) - int(low[1]) + 1) if is_plain else None
    return False, None


def _word(token: Token, columns: set[str]) -> str:
    return token.text.lower() if token.keyword or token.text.lower() in columns else "?"
