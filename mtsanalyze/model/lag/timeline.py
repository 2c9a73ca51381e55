"""This shows what each worker did around one transaction."""

import numpy as np

from mtsanalyze.model.lag.constants import SECOND
from mtsanalyze.model.lag.timing import ApplierTiming
from mtsanalyze.model.piece import NOTHING
from mtsanalyze.records.lag import Applied, WorkerTimeline
from mtsanalyze.records.summary import iso_time
from mtsanalyze.support.compiled import Ints

_BEFORE = 8  # so many bars fit across a page
_AFTER = 56


def timeline_at(timing: ApplierTiming, row: int, blamed: Ints) -> WorkerTimeline:
    piece = timing.piece
    commit = timing.applied.commit
    end = min(len(timing), row + _AFTER)
    # Earlier ones only as far back as leaves most of the width to the incident.
    reach = (commit[end - 1] - timing.starts[row]) // 4
    rows = np.arange(max(0, row - _BEFORE), end)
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
