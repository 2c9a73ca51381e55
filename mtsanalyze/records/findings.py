"""These records carry what was found of a replica's lag from the model to its words and its advice."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mtsanalyze.records.results import Reason
from mtsanalyze.records.samples import LockWait


@dataclass(frozen=True)
class Example:
    """A portion of the lag points to this transaction."""

    gtid: str | None
    file: str
    start_pos: int | None
    tables: list[str]
    rows: int | None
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
    wait: LockWait | None = None
    error_number: int | None = None
    workers: int | None = None  # that would have helped
