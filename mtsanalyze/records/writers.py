"""Who wrote the transactions that a cause is blamed on. docs/reference.md explains each key."""

from dataclasses import dataclass, field

import msgspec

from mtsanalyze.mysql import fingerprint

INSERT = "insert"
UPDATE = "update"
DELETE = "delete"
DDL = "ddl"
OTHER = "other"

# These are the values of a writer's `side`.
WAITS = "waits"
AWAITED = "awaited"
BOTH = "both"

CUT = fingerprint.CUT


class Write(msgspec.Struct, frozen=True, omit_defaults=True):
    """What one transaction did to one table. The column `table_writes` holds it as JSON."""

    operation: str
    columns: tuple[str, ...] = ()
    statement: str | None = None
    tags: tuple[tuple[str, str], ...] = ()

    def to_text(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_text(cls, text: str) -> "Write":
        return msgspec.json.decode(text, type=cls)


@dataclass(frozen=True)
class Writer:
    share: float  # of the cause's lost time; an estimate from a sample
    table: str
    operation: str
    columns: list[str] = field(default_factory=list)  # that an update changed; `@3` where the name is unknown
    beside: list[str] = field(default_factory=list)  # the other tables of its transactions
    statement: str | None = None  # without literals and comments
    tags: dict[str, str] = field(default_factory=dict)
    side: str | None = None  # of the cause's waits


@dataclass(frozen=True)
class WriterChange:
    """A writer that costs clearly more than it did. The shares are of all the time, not of the cause's."""

    cause: str
    writer: Writer
    before: float  # 0 if no cause of the earlier analysis lists it
    after: float


@dataclass(frozen=True)
class WorkChange:
    """A writer that gives the replica clearly more to do. Both figures are in shares of a whole run's work."""

    writer: Writer
    before: float
    after: float  # for each request, if both runs counted theirs, and then in shares of the earlier run's work


@dataclass(frozen=True)
class Workload:
    """What a load asks of a replica, however parallel it is."""

    work: float  # one worker's time, in units of the time for one row, so that a calibration's scale does not move it
    clients: dict[str, float]  # by a busy table, how many connections that write it are in use at once, on average
    writers: list[Writer] = field(default_factory=list)  # with their shares of the work
    requests: int | None = None  # the units of work that a load test did
