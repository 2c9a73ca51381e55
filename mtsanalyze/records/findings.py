"""These records carry what was found of a replica's lag from the model to its words and its advice."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mtsanalyze.mysql.dba_tools import ToolUse
from mtsanalyze.records.results import Reason
from mtsanalyze.records.samples import LockWait
from mtsanalyze.records.writers import Write

_DEVIATIONS = 3  # of a count, within which it may have risen by chance


@dataclass(frozen=True)
class Example:
    """A portion of the lag points to this transaction."""

    gtid: str | None
    file: str
    start_pos: int | None
    tables: list[str]
    rows: int | None
    bytes: int
    seconds: float  # for which it was the oldest one outstanding
    source_seconds: float | None  # at most
    began: int  # microseconds since 1970
    follows_restart: bool


@dataclass(frozen=True)
class Portion:
    """One reason, on one table, accounts for this much of a stretch of lag."""

    reason: str
    table: str | None
    rise: float  # seconds of lag
    seconds: float  # of the applier's time
    certain_seconds: float  # of those
    transactions: int
    example: Example
    waits: bool = False  # the time went in waiting for earlier transactions, not in applying these
    detail: Reason | None = None

    @property
    def certain(self) -> bool:
        return 2 * self.certain_seconds > self.seconds

    def joined(self, later: "Portion") -> "Portion":
        is_better = later.example.seconds > 2 * self.example.seconds and not later.waits
        return replace(
            later if is_better else self,
            rise=self.rise + later.rise,
            seconds=self.seconds + later.seconds,
            certain_seconds=self.certain_seconds + later.certain_seconds,
            transactions=self.transactions + later.transactions,
        )


class Work(NamedTuple):
    transactions: float = 0
    rows: float = 0
    bytes: float = 0
    seconds: float = 0  # of the applier's time

    def joined(self, other: "Work") -> "Work":
        return Work(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def per_second(self, seconds: float) -> "Work":
        return Work(*(amount / seconds for amount in self))


@dataclass(frozen=True)
class Change:
    """This is one kind of transaction in a stretch of lag, and in the calm time before it."""

    table: str
    family: str | None  # where it writes several tables of one
    write: Write
    beside: list[str]
    work: Work
    rising: Work  # of that, until the lag peaked
    rising_seconds: float  # in which the source committed it
    before: Work | None  # None where there is no calm time
    calm_seconds: float
    calm_busy: float  # the share of that time in which the applier had work of any kind
    tool: ToolUse | None
    is_statement: bool  # as the source logged it
    cascades: list[str]  # the tables in which it deletes or changes rows that are not logged
    is_job: bool = False

    @property
    def rate(self) -> Work:
        return self.rising.per_second(max(1.0, self.rising_seconds))

    @property
    def real_table(self) -> str:
        return self.tool.table if self.tool and not self.tool.tool.reruns else self.family or self.table

    def has_risen(self, times: float, span: float) -> bool:
        """Its rows or bytes came so many times as fast, and more came in `span` seconds than chance would bring."""
        if self.before is None:
            return False
        usual = self.before.per_second(self.calm_seconds)
        expected = usual.transactions * span
        margin = (expected + _DEVIATIONS * math.sqrt(expected) + 1) / max(usual.transactions, 1e-12)  # in seconds
        by_rows = self.rate.rows > times * usual.rows and self.rising.rows > margin * usual.rows
        return by_rows or (self.rate.bytes > times * usual.bytes and self.rising.bytes > margin * usual.bytes)

    def joined(self, later: "Change") -> "Change":
        chief = later if later.work.seconds > self.work.seconds else self
        return replace(
            chief,
            work=self.work.joined(later.work),
            rising=self.rising.joined(later.rising),
            rising_seconds=self.rising_seconds + later.rising_seconds,
            is_job=self.is_job or later.is_job,
        )


class Pace(NamedTuple):
    """These are sums over a stretch's ordinary transactions."""

    transactions: int = 0
    seconds: float = 0.0  # that the replica took
    source_seconds: float = 0.0  # in which the source committed them
    usual_seconds: float = 0.0  # that they would have taken at the usual cost
    present: float = 0.0  # the model's time with the workers that it had
    most: float = 0.0  # and with --max-workers
    workers: int = 0

    @property
    def gain(self) -> float:
        return self.present / max(self.most, 1e-12)

    def joined(self, other: "Pace") -> "Pace":
        sums = Pace(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))  # type: ignore[arg-type]
        return sums._replace(workers=max(self.workers, other.workers))


@dataclass(frozen=True)
class Finding:
    """This says in words why a replica was behind, or is. The rest is what its advice needs."""

    reason: str
    title: str
    evidence: list[str]
    certain: bool = True
    could_be: list[str] = field(default_factory=list)
    table: str | None = None
    gtid: str | None = None
    also: tuple[str, ...] = ()  # further reasons, whose steps follow its own
    portion: Portion | None = None
    change: Change | None = None
    row_bytes: int | None = None  # where its rows are wide
    wait: LockWait | None = None
    error_number: int | None = None
    workers: int | None = None  # that would have helped
