"""What all schedulers share: their interface, the coordinator's queues, and the line of free workers."""

import sys
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

import numpy as np

from mtsanalyze.records.settings import MOST_WORKERS
from mtsanalyze.support.compiled import Floats, Ints, helper, inlined

WORKER_QUEUE_EVENTS = 16384  # mts_slave_worker_queue_len_max in MySQL's sql/rpl_replica.cc
UNLIMITED = 1 << 40
_BISECTIONS = 30


class Load(NamedTuple):
    awaits: Ints  # the last transaction that must have committed before this one starts; or NOTHING
    work: Floats
    arrival: Floats  # empty if the whole log is there from the start
    trace: Floats  # gets each start, unless it is empty
    # The rest is about the few transactions that may fill a queue. `heavy` has their rows, then the count of all.
    heavy: Ints
    events: Floats
    size: Floats
    largest_event: Floats


class Limits(NamedTuple):
    workers: int
    window: int
    queue_events: float
    pending_bytes: float
    fsync: float
    core_share: float  # 1 / cores, or 0


class Scheduler(ABC):
    """This is one way of handing transactions to workers, with what it needs to know of a piece."""

    follows_clock: ClassVar[bool] = False  # it waits as `Load.awaits` says
    most_workers: ClassVar[int] = MOST_WORKERS  # that it can be simulated with

    def retries(self, load: Load, limits: Limits) -> int | None:
        """Count the transactions that it rolls back and runs again. Return None if that is not how it works."""
        return None

    def enough_workers(self, load: Load, limits: Limits) -> int:
        """Return a count beyond which more workers give the same times to the last bit."""
        return sys.maxsize

    def awaited(self, load: Load) -> Ints:
        """Return the row that each waits for, or -1."""
        return load.awaits

    @abstractmethod
    def settle(self, load: Load, limits: Limits, settled: Floats) -> None:
        """Fill `settled[i]`, which is when the first i transactions have all committed. `settled[0]` is given."""

    @property
    def commits_in_order(self) -> bool:
        return True

    def with_commit_order(self, preserved: bool) -> Self:
        """A scheduler that has no such setting stays as it is."""
        return self


@inlined
def earliest_start(load: Load, i: int, now: float) -> float:
    return max(now, load.arrival[i]) if len(load.arrival) else now


@inlined
def note_start(load: Load, i: int, start: float) -> None:
    if len(load.trace):
        load.trace[i] = start


@helper
def hand_over(
    load: Load, limits: Limits, which: int, start: float, settled_before: float, starts: Floats
) -> tuple[float, float]:
    """Return when heavy transaction `which` can begin, and when the coordinator has queued the last of its events."""
    work = load.work[load.heavy[which]]
    if load.largest_event[which] > limits.pending_bytes:  # it waits for empty queues, and has them to itself
        starts[which] = max(start, settled_before)
        return starts[which], starts[which] + work
    starts[which] = start
    early = start + work * max(0.0, 1 - limits.queue_events / load.events[which])
    late = start + work
    if _pending(load, limits, which, starts, early) <= limits.pending_bytes:
        return start, early
    for _ in range(_BISECTIONS):
        middle = (early + late) / 2
        if _pending(load, limits, which, starts, middle) > limits.pending_bytes:
            early = middle
        else:
            late = middle
    return start, late


@helper
def _pending(load: Load, limits: Limits, which: int, starts: Floats, time: float) -> float:
    """Count the bytes that the latest heavy transactions have yet to apply, each at an even pace."""
    total = 0.0
    for other in range(max(0, which + 1 - limits.workers), which + 1):
        done = (time - starts[other]) / max(load.work[load.heavy[other]], 1e-12)
        total += load.size[other] * min(1.0, max(0.0, 1 - done))
    return total


def idle_workers(load: Load, workers: int, start: float) -> Floats:
    """Return when each worker is free, in order. Before transaction i, they stand at `[i : i + workers]`."""
    free_at = np.empty(len(load.work) + workers)
    free_at[:workers] = start
    return free_at


@inlined
def occupy_first(free_at: Floats, i: int, workers: int, until: float) -> None:
    """It rejoins the line from the back. Work that begins later mostly ends later, so that is quicker than a heap."""
    at = i + workers
    while at > i + 1 and free_at[np.uint64(at - 1)] > until:
        free_at[np.uint64(at)] = free_at[np.uint64(at - 1)]
        at -= 1
    free_at[np.uint64(at)] = until
