"""Tables of one shape, such as each tenant's copy of one table, are a family. Only their names can show that."""

import re
from collections import defaultdict
from collections.abc import Iterable

ANY = "*"

# With fewer, the names may well be those of different things, such as `address1` and `address2`.
_LEAST_NUMBERS = 3
_LEAST_DATABASES = 5
_UUID = r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}"
_HASH = r"(?<![a-z])(?=[a-f]*\d)[0-9a-f]{6,}(?![a-z])"
_ID = re.compile(rf"(\*|{_UUID}|{_HASH}|\d+)")


def families(tables: Iterable[str]) -> dict[str, str]:
    """Give each `database.table` its family's name, such as `tenant_*.orders`, or its own if it has no like.

    A family's name may be among the tables, and takes in its members. So the names that were found for parts of a log
    can be joined by calling this again.
    """
    numbered = _by_numbers(set(tables))
    named = _by_databases(set(numbered.values()))
    return {table: named[family] for table, family in numbered.items()}


def _by_numbers(tables: set[str]) -> dict[str, str]:
    by_words: defaultdict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
    for table in tables:
        parts = _ID.split(table)  # words and ids take turns
        by_words[tuple(parts[::2])][table] = parts
    found = {}
    for members in by_words.values():
        varies = [ANY in seen or len(seen) >= _LEAST_NUMBERS for seen in map(set, zip(*members.values(), strict=True))]
        for table, parts in members.items():
            found[table] = "".join(ANY if differs else part for part, differs in zip(parts, varies, strict=True))
    return found


def _by_databases(tables: set[str]) -> dict[str, str]:
    """Join the tables of one name in databases that are named after their tenants, and not numbered."""
    by_table: defaultdict[str, list[str]] = defaultdict(list)
    for name in tables:
        database, _, table = name.partition(".")
        by_table[table].append(database)
    found = {name: name for name in tables}
    for table, databases in by_table.items():
        shared = _shared_beginning(databases) + ANY
        if table and (len(databases) >= _LEAST_DATABASES or shared in databases or ANY in databases):
            found |= {f"{database}.{table}": f"{shared}.{table}" for database in databases}
    return found


def _shared_beginning(names: list[str]) -> str:
    first = min(names)
    cuts = [0, *(at + 1 for at, letter in enumerate(first) if letter in "-_")]
    return next(first[:cut] for cut in reversed(cuts) if all(name.startswith(first[:cut]) for name in names))
