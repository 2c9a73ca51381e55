"""LOGICAL_CLOCK's coordinator hands out transactions in log order, each once all that it awaits have committed.

It follows `Mts_submode_logical_clock::wait_for_last_committed_trx` in MySQL's sql/rpl_mta_submode.cc.

A commit that waits for storage passes two stages, the redo log's fsync and the binary log's. Each stage takes all
that have queued for it as one group.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from mtsanalyze.model.replica.scheduler import (
    UNLIMITED,
    Limits,
    Load,
    Scheduler,
    earliest_start,
    hand_over,
    idle_workers,
    note_start,
    occupy_first,
)
from mtsanalyze.support.compiled import Floats, Ints, inlined, kernel


@dataclass(frozen=True)
class Coordinator(Scheduler):
    follows_clock: ClassVar[bool] = True
    most_workers: ClassVar[int] = UNLIMITED

    preserves_commit_order: bool = True

    @property
    def commits_in_order(self) -> bool:
        return self.preserves_commit_order

    def with_commit_order(self, preserved: bool) -> Self:
        return replace(self, preserves_commit_order=preserved)

    def enough_workers(self, load: Load, limits: Limits) -> int:
        has_queues_to_fill = len(load.heavy) > 1
        if has_queues_to_fill or (limits.fsync and not self.preserves_commit_order):
            return super().enough_workers(load, limits)
        return min(limits.window, _most_in_flight(load.awaits))

    def settle(self, load: Load, limits: Limits, settled: Floats) -> None:
        starts = np.empty(len(load.heavy))
        window_binds_first = limits.workers >= limits.window and not limits.fsync
        if self.preserves_commit_order or limits.workers == 1 or window_binds_first:
            in_order(load, limits, settled, starts)
        elif limits.fsync:
            heap = np.empty(min(limits.workers, len(settled)), np.int64)
            any_order_in_groups(load, limits, settled, starts, np.empty_like(load.work), heap)
        else:
            any_order(load, limits, settled, starts, idle_workers(load, limits.workers, settled[0]))


@kernel
def _most_in_flight(awaits: Ints) -> int:
    """None starts before those that an earlier one awaits have committed."""
    awaited = -1
    most = 1
    for i in range(len(awaits)):
        awaited = max(awaited, awaits[i])
        most = max(most, i - awaited)
    return most


@inlined
def group_for(ready: float, group: float, fsync: float) -> float:
    """Return when the commit group begins that a transaction joins, given when the latest does."""
    return group if ready < group else max(ready, group + fsync)


@kernel
def in_order(load: Load, limits: Limits, settled: Floats, starts: Floats) -> None:
    """With commit order preserved, a worker is free once the transaction `workers` places back has committed."""
    if len(load.arrival) or len(load.trace) or len(load.heavy) > 1 or limits.core_share or limits.fsync:
        _in_order(load, limits, settled, starts, False)
    else:  # the usual case, for which the compiler makes a copy of the loop without the rest
        _in_order(load, limits, settled, starts, True)


@inlined
def _in_order(load: Load, limits: Limits, settled: Floats, starts: Floats, plain: bool) -> None:
    reach = min(limits.workers, limits.window)
    which = 0
    now = cpu = ready = committed = settled[0]
    group = now - limits.fsync
    next_heavy = load.heavy[0]
    for i in range(len(load.work)):
        start = now = max(now, settled[np.uint64(max(load.awaits[i], i - reach) + 1)])
        if not plain:
            start = now = earliest_start(load, i, now)
            if i == next_heavy:
                start, now = hand_over(load, limits, which, start, committed, starts)
                which += 1
                next_heavy = load.heavy[which]
            note_start(load, i, start)
        committed = ready = max(ready, start + load.work[i])
        if not plain and limits.core_share:
            cpu = max(cpu, start) + load.work[i] * limits.core_share
            committed = ready = max(ready, cpu)
        if not plain and limits.fsync:
            group = group_for(ready, group, limits.fsync)
            committed = group + 2 * limits.fsync
        settled[i + 1] = committed


@kernel
def any_order(load: Load, limits: Limits, settled: Floats, starts: Floats, free_at: Floats) -> None:
    """This is for commits that do not wait for storage."""
    now = cpu = committed = settled[0]
    which = 0
    next_heavy = load.heavy[0]
    for i in range(len(load.work)):
        awaited = settled[np.uint64(max(load.awaits[i], i - limits.window) + 1)]
        start = now = max(earliest_start(load, i, now), awaited, free_at[i])
        if i == next_heavy:
            start, now = hand_over(load, limits, which, start, committed, starts)
            which += 1
            next_heavy = load.heavy[which]
        note_start(load, i, start)
        cpu = max(cpu, start) + load.work[i] * limits.core_share
        done = max(start + load.work[i], cpu)
        occupy_first(free_at, i, limits.workers, done)
        settled[i + 1] = committed = max(committed, done)


@kernel
def any_order_in_groups(load: Load, limits: Limits, settled: Floats, starts: Floats, times: Floats, heap: Ints) -> None:
    """A commit's group depends on all that are ready before it, so commits are worked out only when awaited.

    `times` has when each transaction is ready and then, negated, when it commits. `heap` has those in between.
    """
    now = cpu = settled[0]
    group = now - limits.fsync
    which = size = low_water = 0
    count = len(load.work)
    for i in range(count + 1):
        awaits = max(load.awaits[i], i - limits.window) if i < count else i - 1
        if i < count and i == load.heavy[which] and load.largest_event[which] > limits.pending_bytes:
            awaits = i - 1
        while low_water <= awaits or size == limits.workers:
            first = _pop(heap, size, times)
            size -= 1
            group = group_for(times[first], group, limits.fsync)
            times[first] = -(group + 2 * limits.fsync)
            now = max(now, -times[first])
            while low_water < i and times[low_water] < 0:
                settled[low_water + 1] = max(settled[low_water], -times[low_water])
                low_water += 1
        if i == count:
            return
        start = now = earliest_start(load, i, now)
        if i == load.heavy[which]:
            start, now = hand_over(load, limits, which, start, start, starts)
            which += 1
        note_start(load, i, start)
        cpu = max(cpu, start) + load.work[i] * limits.core_share
        times[i] = max(start + load.work[i], cpu)
        at = size
        size += 1
        while at and times[heap[(at - 1) >> 1]] > times[i]:
            heap[at] = heap[(at - 1) >> 1]
            at = (at - 1) >> 1
        heap[at] = i


@inlined
def _pop(heap: Ints, size: int, times: Floats) -> int:
    first = heap[0]
    last = heap[size - 1]
    at = 0
    while 2 * at + 2 < size:
        child = 2 * at + 1
        child += child + 2 < size and times[heap[child + 1]] < times[heap[child]]
        if times[heap[child]] >= times[last]:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = last
    return first
