"""What is kept of a piece: sums and short lists that merge, so that nothing grows with the number of transactions."""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
import numpy as np

from mtsanalyze.model.totals.counted import Census, Evidence, Occurrences, Savings
from mtsanalyze.model.totals.periods import DAY, Periods, Sums, width_for
from mtsanalyze.model.totals.slow_replica import Queue, Unbounded
from mtsanalyze.model.writers.workload import WorkloadTally
from mtsanalyze.mysql.gtid_set import Interval, joined
from mtsanalyze.records.summary import LaneEntry, Position, Stretch

K = TypeVar("K")
SumsBy = dict[K, list[float]]

MAIN = "main"
OTHER_ORDER = "other-order"
CEILING = "ceiling"

MOST_STRETCHES = 10
MOST_FILES = 200
MOST_PERIODS = 720
MOST_GTID_RUNS = 10_000
_MOST_BLOCKS = 400
_BLOCKS_PER_STREAM = 2000
_MAX_WORKERS = Sums._fields.index("max_workers")


class Tally(msgspec.Struct):
    """To add a figure, add a field here and fill it. `add` then merges it by its shape.

    Numbers and lists of numbers are summed, through any depth of dicts and structs. Of the rest, the earliest stays.
    """

    counts: dict[str, float] = {}
    seconds: dict[str, dict[int, float]] = {}  # by scenario and workers
    retries: dict[int, int] = {}  # by workers
    histogram: dict[int, int] = {}
    tables: SumsBy[str] = {}  # transactions, serialization points, rows, transactions that do not show their rows
    first_serial: dict[str, Position] = {}
    origins: SumsBy[int] = {}  # the Sums, by server_id
    census: Census = msgspec.field(default_factory=Census)
    would_save: Savings = msgspec.field(default_factory=Savings)
    evidence: Evidence = msgspec.field(default_factory=Evidence)
    workload: WorkloadTally = msgspec.field(default_factory=WorkloadTally)
    unbounded: Unbounded = msgspec.field(default_factory=Unbounded)

    # These would grow with the log, so each has a rule of its own.
    first_time: int | None = None
    last_time: int | None = None
    timeline: Periods = msgspec.field(default_factory=Periods)
    days: Periods = msgspec.field(default_factory=Periods)
    blocks: list[list[float]] = []  # transactions, then the seconds with one worker and at each point of the curve
    files: SumsBy[str] = {}  # the Sums by series and name, with the file's own size as `bytes`
    gtids: dict[int, dict[str, list[Interval]]] = {}
    stretches: list[Stretch] = []  # with seconds in `time_share`
    lanes: list[LaneEntry] = []
    lanes_idle: float = -1.0
    queue: Queue = msgspec.field(default_factory=Queue)

    def count(self, name: str) -> int:
        return round(self.counts.get(name, 0))

    def add(self, later: "Tally") -> None:
        """The same order of merging gives the same figures to the last bit."""
        for name in _SUMMED:
            setattr(self, name, _added(getattr(self, name), getattr(later, name)))
        self._add_times(later)
        self._add_gtids(later)
        self.queue = self.queue.then(later.queue)
        self.blocks = self.blocks + later.blocks
        if len(self.blocks) > _MOST_BLOCKS:
            self.blocks = regrouped(self.blocks, _MOST_BLOCKS // 2)
        self.stretches = sorted(self.stretches + later.stretches, key=lambda each: -each.time_share)[:MOST_STRETCHES]
        if later.lanes_idle > self.lanes_idle:
            self.lanes = later.lanes
            self.lanes_idle = later.lanes_idle

    def _add_times(self, later: "Tally") -> None:
        if later.first_time is None or later.last_time is None:
            return
        self.first_time = min(later.first_time, self.first_time or later.first_time)
        self.last_time = max(later.last_time, self.last_time or 0)
        width = width_for(self.last_time - self.first_time, MOST_PERIODS)
        self.timeline = self.timeline.joined(later.timeline, width)
        self.days = self.days.joined(later.days, DAY)

    def _add_gtids(self, later: "Tally") -> None:
        for server_id, sources in later.gtids.items():
            runs = self.gtids.setdefault(server_id, {})
            for source, more in sources.items():
                runs[source] = joined([*runs.get(source, ()), *more])[:MOST_GTID_RUNS]


# `add` has a rule for each of these, and merges all others by their shape.
_BOUNDED = (
    "first_time",
    "last_time",
    "timeline",
    "days",
    "blocks",
    "gtids",
    "stretches",
    "lanes",
    "lanes_idle",
    "queue",
)
_SUMMED = tuple(name for name in Tally.__struct_fields__ if name not in _BOUNDED)


def of_stream(tallies: Iterable[Tally], units: int) -> Tally:
    """Merge the tallies of a stream's units, of which there are so many, in the order of the logs."""
    total = Tally()
    blocks = []
    share = max(1, _BLOCKS_PER_STREAM // units)
    for tally in tallies:
        # Blocks are joined only at the end, since joining them again and again would leave them uneven.
        blocks += regrouped(tally.blocks, share) if len(tally.blocks) > share else tally.blocks
        total.add(msgspec.structs.replace(tally, blocks=[]))
        total.files = slowest_files(total.files)  # no file is in two units, so none that goes can come back
    total.add(Tally(blocks=blocks))
    return total


def _added(ours: Any, theirs: Any) -> Any:
    """`ours` is None where we have nothing yet. It may be changed in place, and `theirs` never is."""
    if isinstance(theirs, int | float):
        return (ours or 0) + theirs
    if isinstance(theirs, dict):
        merged = ours or {}
        for key, value in theirs.items():
            merged[key] = _added(merged.get(key), value)
        return merged
    if isinstance(theirs, Occurrences):
        return theirs.joined(ours or Occurrences())
    if isinstance(theirs, msgspec.Struct):
        fields = {name: _added(getattr(ours, name, None), getattr(theirs, name)) for name in theirs.__struct_fields__}
        return type(theirs)(**fields)
    if ours and theirs and isinstance(theirs, list) and all(isinstance(item, int | float) for item in theirs):
        return [one + other for one, other in zip(ours, theirs, strict=True)]
    return ours or theirs


def slowest_files(files: SumsBy[str]) -> SumsBy[str]:
    """Return those that take longest to apply, in the order of the logs."""
    slowest = sorted(files, key=lambda name: (-files[name][_MAX_WORKERS], name))[:MOST_FILES]
    return {name: files[name] for name in sorted(slowest)}


def regrouped(blocks: list[list[float]], count: int) -> list[list[float]]:
    """Join neighbours into at most `count` blocks of about equally many transactions."""
    table = np.array(blocks)
    transactions = table[:, 0]
    middles = transactions.cumsum() - transactions / 2
    groups = (middles * count // transactions.sum()).astype(np.int64)
    return np.add.reduceat(table, np.flatnonzero(np.diff(groups, prepend=-1))).tolist()
