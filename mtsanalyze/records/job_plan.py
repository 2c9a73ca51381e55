"""A batch job, and what it will do to the lag. docs/plan.md explains each key."""

from dataclasses import dataclass
from datetime import datetime

from mtsanalyze.records.settings import check_between, check_choice
from mtsanalyze.records.summary import Costs, Settings, Step, rounded
from mtsanalyze.records.writers import DELETE, INSERT, UPDATE

OPERATIONS = (INSERT, UPDATE, DELETE)
# Where the cost of a row comes from.
PILOT = "pilot"
TABLE = "table"
ASSUMED = "assumed"
# What a batch waits for: nothing, the batch before it, or every transaction before it.
PARALLEL = "parallel"
SERIAL = "serial"
ALONE = "alone"

BATCHES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000)  # among which a plan chooses
SHORTEST_INTERVAL = 0.02  # between batches, in seconds: one connection must send and commit each in that time
QUIET_HOURS = 6
_ROWS_PER_BATCH = 100  # unless a calibration says what a row costs
MARGIN = 1.15  # a chosen pace still holds if rows cost so many times what was measured


@dataclass(frozen=True)
class BatchJob:
    """A plan chooses `batch` and `rate` if they are None."""

    table: str
    operation: str
    rows: int
    batch: int | None = None
    rate: float | None = None  # rows a second
    start: datetime | None = None  # now if None

    def __post_init__(self) -> None:
        check_choice("--operation", self.operation, OPERATIONS)
        check_between("--rows", self.rows, 1, 1e13)
        check_between("--batch", self.batch, 1, 1e13)
        check_between("--rate", self.rate, 0.01, 1e9)


@dataclass(frozen=True)
class Pilot:
    batches: int
    batch: int  # the rows of the median one
    first_time: str
    last_time: str
    source_rows_per_second_low: float | None  # of one connection; a log has a batch's start only to the second
    source_rows_per_second_high: float | None


@dataclass(frozen=True)
class QuietHours:
    first_hour: int  # of the day, in UTC
    hours: int
    rows_per_second: float  # that holds during them, in the plan's batches
    finish_time: str  # at that pace during them, and at the plan's otherwise


@dataclass(frozen=True, kw_only=True)
class JobPlan:
    table: str
    operation: str
    rows: int
    batch: int
    rows_per_second: float
    seconds: float
    start_time: str
    finish_time: str
    peak_lag_seconds: float
    peak_lag_low: float
    peak_lag_high: float
    max_lag_seconds: float
    basis: str
    seconds_per_row: float
    overlap: str
    binlog_bytes: int | None
    pilot: Pilot | None
    quiet_hours: QuietHours | None
    archiver_limit: int | None  # the largest batch that holds at one a second, for a job that deletes
    workers: int
    applier: str
    settings: Settings
    steps: list[Step]
    notes: list[str]
    warnings: list[str]


def serial_pace(seconds_per_row: float, busy: float = 0.0) -> tuple[int, float]:
    """Return a batch, and the rows a second that hold even if no batch overlaps anything.

    This is for advice that has a row's cost and no simulation. `busy` is the share of the time that the load takes.
    """
    rate = rounded(max(0.05, 1 - busy) / (MARGIN * max(seconds_per_row, 1e-9)), 2)
    return next((batch for batch in BATCHES if batch >= SHORTEST_INTERVAL * rate), BATCHES[-1]), rate


def batch_rows(calibrated: Costs | None, table: str | None) -> int:
    """Return the batch that a big transaction is split into, in its advice and so in its gain."""
    if calibrated is None:
        return _ROWS_PER_BATCH
    own = calibrated.tables.get(table or "")
    return serial_pace(max(own.insert, own.search) if own else calibrated.row)[0]
