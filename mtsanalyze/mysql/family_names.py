"""Puts a family's name in place of its tables' names, so that each tenant's copy of a statement reads the same."""

import re
from collections.abc import Mapping

_NAME = re.compile(r"(?<=`)\w[\w$-]*(?=`)|[\w$]+")
_BEFORE_TABLE = re.compile(r"`? ?\.")


class FamilyNames:
    def __init__(self, families: Mapping[str, str]) -> None:
        self._families = {table: family for table, family in families.items() if table != family}
        self._databases: dict[str, str] = {}
        self._tables: dict[str, str] = {}
        for name, family in sorted(self._families.items()):
            database, _, table = name.partition(".")
            self._databases[database], _, self._tables[table] = family.partition(".")

    def table(self, name: str) -> str:
        return self._families.get(name, name)

    def statement(self, table: str, statement: str | None) -> str | None:
        """`table` is the one that it writes."""
        if not statement or table not in self._families:
            return statement
        return _NAME.sub(self._renamed, statement)

    def _renamed(self, name: re.Match[str]) -> str:
        if name[0] in self._databases and _BEFORE_TABLE.match(name.string, name.end()):
            return self._databases[name[0]]
        return self._tables.get(name[0], name[0])
