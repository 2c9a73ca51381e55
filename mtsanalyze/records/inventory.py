"""What a summary keeps of production's tables, so that a migration can be judged without a server or a log."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TimedDdl:
    """A replica's log shows that it ran this ALTER TABLE."""

    table: str
    work: str  # index, rebuild or copy
    new_indexes: int
    seconds: float


@dataclass(frozen=True)
class TableUse:
    transactions_per_second: float = 0.0
    rows_per_second: float = 0.0
    share: float = 0.0  # of its stream's transactions
    rows: int | None = None  # these two as a live server estimates them
    bytes: int | None = None  # without its secondary indexes


@dataclass(frozen=True)
class Inventory:
    """A table that several streams have gets the highest of each figure."""

    tables: dict[str, TableUse]
    schema: list[dict[str, Any]]  # the changes that make it, with names and types only; empty if it is not known
