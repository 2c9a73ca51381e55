"""A stretch lasts from where the lag passes half of what is acceptable until it falls below that.

So a wobble makes no second incident. A stretch may run on from one piece into the next. It is judged whole, whatever
part of it the range selects.
"""

import functools
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from mtsanalyze.model.lag.constants import DRAWN_AFTER, DRAWN_BEFORE, MOSTLY, SECOND, SEEN_RISING
from mtsanalyze.model.lag.portions import Portions
from mtsanalyze.model.lag.timing import ApplierTiming
from mtsanalyze.model.lag.workload import Calm, Kind
from mtsanalyze.model.piece import NOTHING
from mtsanalyze.records.causes import NO_PRIMARY_KEY, TABLE_SCAN
from mtsanalyze.records.findings import Change, Pace, Portion
from mtsanalyze.records.lag import SLOW_APPLY, Applied, WorkerTimeline
from mtsanalyze.records.summary import iso_time
from mtsanalyze.support.compiled import Ints

_Key = tuple[str, str | None]  # a portion's reason and table


@dataclass(eq=False)
class LagStretch:
    lag_before: float  # this and the peak are above the floor
    calm: Calm
    is_cut_after: bool = False
    peak: float = -np.inf
    # These five are of its transactions that are in the range, and have too high a lag.
    start: int | None = None
    end: int = 0
    peak_lag: float = -np.inf  # as logged
    transactions: int = 0
    ongoing: bool = False
    whole: Pace = Pace()
    rising: Pace = Pace()  # while the lag rose
    portions: dict[_Key, Portion] = field(default_factory=dict)
    changes: dict[Kind, Change] = field(default_factory=dict)
    busy_seconds: float = 0.0  # of the applier, since the lag began to rise
    timelines: dict[_Key, WorkerTimeline] = field(default_factory=dict)

    def report(self, timing: ApplierTiming, late: Ints, max_lag: float) -> None:
        log = timing.applied
        passed = timing.due[late[0]] + round(max_lag * SECOND)
        self.start = self.start or int(max(passed, timing.previous_commit[late[0]]))
        self.end = int(log.commit[late[-1]])
        self.transactions += len(late)
        self.peak_lag = max(self.peak_lag, int((log.commit[late] - log.original[late]).max()) / SECOND)

    def add_changes(self, changes: dict[Kind, Change], busy_seconds: float) -> None:
        self.busy_seconds += busy_seconds
        for kind, change in changes.items():
            self.changes[kind] = self.changes[kind].joined(change) if kind in self.changes else change

    def explain(self, timing: ApplierTiming, portions: Portions, first: int, end: int, draw: bool) -> None:
        self.peak = max(self.peak, float(timing.lag[first:end].max()))
        self.whole = self.whole.joined(portions.pace(first, end, only_rising=False))
        self.rising = self.rising.joined(portions.pace(first, end, only_rising=True))
        charged = portions.between(first, end)
        for portion, _, _ in charged:
            earlier = self.portions.get((portion.reason, portion.table))
            self.portions[portion.reason, portion.table] = earlier.joined(portion) if earlier else portion
        if draw and charged:
            by_rise = max(charged, key=lambda each: each.portion.rise)
            by_time = max(charged, key=lambda each: each.portion.seconds)
            for portion, row, blamed in by_rise, by_time:
                if (portion.reason, portion.table) not in self.timelines:
                    self.timelines[portion.reason, portion.table] = _timeline_at(timing, row, blamed)

    @property
    def was_seen_rising(self) -> bool:
        return self.peak - self.lag_before >= SEEN_RISING * self.peak

    def weight(self, portion: Portion) -> float:
        return portion.rise if self.was_seen_rising else portion.seconds

    def ranked(self) -> list[Portion]:
        """Rank by reason, and within one by table: one reason on many tables may outweigh another on one."""
        by_reason: dict[str, list[Portion]] = defaultdict(list)
        for portion in sorted(self.portions.values(), key=self.weight, reverse=True):
            # The scans of a table and the waits for it come of one missing key, and count together.
            is_scanned = portion.reason == NO_PRIMARY_KEY and (TABLE_SCAN, portion.table) in self.portions
            if self.weight(portion) > 0:
                by_reason[TABLE_SCAN if is_scanned else portion.reason].append(portion)
        if slow := by_reason.get(SLOW_APPLY):
            whole = functools.reduce(Portion.joined, slow)
            stands_out = len(slow) > 1 and self.weight(slow[0]) >= MOSTLY * self.weight(whole)
            by_reason[SLOW_APPLY] = [replace(whole, table=slow[0].table if stands_out else None)]
        reasons = sorted(by_reason.values(), key=lambda alike: sum(map(self.weight, alike)), reverse=True)
        return [portion for alike in reasons for portion in alike]

    def timeline_of(self, portion: Portion) -> WorkerTimeline | None:
        alike = [timeline for (reason, _), timeline in self.timelines.items() if reason == portion.reason]
        return self.timelines.get((portion.reason, portion.table)) or next(iter(alike or self.timelines.values()), None)


def runs_of(timing: ApplierTiming, max_lag: float) -> tuple[Ints, Ints]:
    """Give the first row of each stretch in a piece, and the row after its last."""
    raised = timing.lag > max_lag / 2
    goes_on = np.concatenate([[False], raised[:-1] & raised[1:] & ~timing.caught_up[1:]])
    return np.flatnonzero(raised & ~goes_on), np.flatnonzero(raised & ~np.append(goes_on[1:], False)) + 1


def _timeline_at(timing: ApplierTiming, row: int, blamed: Ints) -> WorkerTimeline:
    """Show what each worker did around one transaction."""
    piece = timing.piece
    commit = timing.applied.commit
    end = min(len(timing), row + DRAWN_AFTER)
    # Earlier ones only as far back as leaves most of the width to the incident.
    reach = (commit[end - 1] - timing.starts[row]) // 4
    rows = np.arange(max(0, row - DRAWN_BEFORE), end)
    rows = rows[(rows >= row) | (timing.starts[rows] >= timing.starts[row] - reach)]
    starts = timing.starts[rows]
    if not timing.overtaken[rows].any():  # the coordinator hands them out in this order
        starts = np.minimum(np.maximum.accumulate(starts), commit[rows])
    zero = int(starts.min())
    lanes = _lanes(timing.applied.thread[rows], starts, commit[rows])
    transactions = [
        Applied(
            worker=lane,
            start=(start - zero) / SECOND,
            commit=(int(commit[each]) - zero) / SECOND,
            gtid=piece.value("gtid", each),
            table=piece.value("main_table", each) or next(iter(piece.value("tables", each) or []), None),
            rows=piece.value("rows", each),
            blamed=each in blamed,
        )
        for each, lane, start in zip(rows.tolist(), lanes, starts.tolist(), strict=True)
    ]
    workers = max(timing.applied.workers or 0, max(lanes) + 1)
    return WorkerTimeline(iso_time(zero), max(each.commit for each in transactions), transactions, workers)


def _lanes(threads: Ints, starts: Ints, commits: Ints) -> list[int]:
    """A thread keeps its lane. A new one takes over the lane of one that is never seen again, as after a restart."""
    last_seen = {thread: at for at, thread in enumerate(threads.tolist())}
    owners: list[int] = []  # each lane's thread
    free_at: list[int] = []
    lanes = []
    for at, thread in enumerate(threads.tolist()):
        if thread != NOTHING and thread in owners:
            lane = owners.index(thread)
        else:
            free = [lane for lane, time in enumerate(free_at) if time <= starts[at]]
            vacant = [lane for lane in free if owners[lane] == NOTHING or last_seen[owners[lane]] < at]
            usable = free if thread == NOTHING else vacant
            lane = usable[0] if usable else len(owners)
        if lane == len(owners):
            owners.append(NOTHING)
            free_at.append(0)
        if thread != NOTHING:
            owners[lane] = thread
        free_at[lane] = commits[at]
        lanes.append(lane)
    return lanes
