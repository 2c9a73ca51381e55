"""`check` returns these records. Its JSON has the same keys, which docs/check.md explains."""

from dataclasses import dataclass, field

from mtsanalyze.records.lag import Incident, Now
from mtsanalyze.records.summary import UNKNOWN, LagPoint, Step
from mtsanalyze.records.writers import Writer


@dataclass(frozen=True)
class Headroom:
    time: str  # the start of an hour, or the end of the logs that a check read
    headroom: float
    workers: int


@dataclass(frozen=True)
class Trend:
    """A date is None if the headroom does not end within a year."""

    days: int
    growth_per_month: float  # of the share of the replica's capacity that is in use
    ends: str | None
    ends_earliest: str | None
    ends_latest: str | None


@dataclass(frozen=True)
class Recurring:
    title: str
    starts: list[str]
    peak_lag_seconds: float


@dataclass(frozen=True)
class NewWriter:
    first_seen: str
    writer: Writer  # its share is of the writes in the logs of that check


@dataclass(frozen=True, kw_only=True)
class ReplicaCheck:
    """What could not be seen is None or empty, and `notes` says what would show it."""

    name: str
    source: str | None = None
    risk: str = UNKNOWN
    why: str = ""
    lag_seconds: float | None = None
    workers: int | None = None
    headroom: float | None = None
    busiest_time: str | None = None
    first_time: str | None = None  # of the source's logs that were read
    last_time: str | None = None
    incidents: list[Incident] | None = None
    action: str = ""
    action_why: str = ""
    finding: str | None = None  # the id of the one that the action deals with
    writers: list[Writer] = field(default_factory=list)  # of that finding
    steps: list[Step] = field(default_factory=list)
    undo: list[Step] = field(default_factory=list)
    now: Now | None = None
    lag: list[LagPoint] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)  # what makes its figures less sure
    # The rest needs --out.
    days: list[Headroom] = field(default_factory=list)
    hours: list[Headroom] = field(default_factory=list)
    trend: Trend | None = None
    new_writers: list[NewWriter] = field(default_factory=list)
    recurring: list[Recurring] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Check:
    risk: str
    max_lag_seconds: float
    replicas: list[ReplicaCheck]  # the most urgent first
    others: list[str]  # servers that the given ones named, and that were not contacted
    notes: list[str]
    warnings: list[str]
