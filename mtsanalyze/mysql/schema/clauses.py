"""A clause is one thing that CREATE TABLE or ALTER TABLE says of a table."""

from dataclasses import dataclass
from typing import Literal

from mtsanalyze.mysql.schema.tables import Column, ForeignKey, Index, UniqueKey

Verb = Literal[
    "add-column", "change-column", "rename-column", "drop-column", "alter-column", "hide-column", "show-column",
    "add-key", "alter-key", "rename-key", "drop-key", "add-foreign-key", "drop-foreign-key", "add-check",
    "drop-constraint", "convert", "collate", "engine", "partition", "remove-partitioning",
    "add-versioning", "declare-period", "drop-versioning", "add-trigger",
    "row-format", "option", "algorithm", "lock", "change-partitions",
]  # fmt: skip
FIRST = ""


@dataclass(frozen=True)
class Clause:
    verb: Verb
    name: str = ""  # of what it acts on, or the value of an option
    new_name: str = ""  # as written
    column: Column | None = None
    after: str | None = None  # the column that `column` goes after, or FIRST
    unique_key: UniqueKey | None = None  # a key's name is empty if the server is to choose it
    index: Index | None = None
    foreign_key: ForeignKey | None = None
    optional: bool = False  # IF EXISTS, or IF NOT EXISTS


def renamed_columns(clauses: tuple[Clause, ...]) -> dict[str, str]:
    """Returns the new name for each old one."""
    renamed = {}
    for clause in clauses:
        if clause.verb in ("change-column", "rename-column"):
            new_name = clause.column.name if clause.column else clause.new_name.lower()
            if new_name != clause.name:
                renamed[clause.name] = new_name
    return renamed
