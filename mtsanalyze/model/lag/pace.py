"""Ordinary transactions fall behind because they cost more than usual, workers are short, or they have to wait."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.appliers import simulation_of
from mtsanalyze.model.clocks import write_sets
from mtsanalyze.model.lag import constants
from mtsanalyze.model.lag.constants import SECOND, TINY
from mtsanalyze.model.lag.timing import ApplierTiming
from mtsanalyze.model.piece import NOTHING, look_up
from mtsanalyze.records.settings import Replica
from mtsanalyze.records.summary import Costs
from mtsanalyze.support.compiled import Flags, Floats, Ints


class Usual(NamedTuple):
    """The replica was like this while it kept up. Work is in the model's seconds."""

    cost: float  # seconds for a second of work
    load: float  # work for each of the source's seconds


@dataclass(frozen=True)
class Slices:
    """These are sums over the ordinary transactions of each slice of time."""

    transactions: Floats
    held: Floats
    source_seconds: Floats
    alone: Floats  # the model's time with one worker
    present: Floats  # with those that the replica had
    most: Floats  # with --max-workers
    unhindered: Floats  # the same, if nothing had to wait
    used: Floats  # the workers that were busy at a time; NaN if that cannot be told


class Parts(NamedTuple):
    """Each reason has so many seconds of each slice."""

    slow: Floats
    workers: Floats
    waits: Floats
    unseen: Floats  # workers stood idle, and the timestamps do not show why


def usual_of(timing: ApplierTiming, work: Floats, healthy: Flags) -> Usual | None:
    """Go by the transactions that found the applier idle, since only their time is all their own."""
    alone = np.flatnonzero(healthy & timing.caught_up)
    if len(alone) < constants.LEAST_HEALTHY:
        return None
    seconds = np.maximum(timing.held[alone], constants.LEAST_USUAL) + _fsync(timing, alone[alone > 0])
    cost = np.median(seconds / work[alone])
    # The median second, so that the first moments of a burst do not count as usual.
    _, second_of = np.unique(timing.due[healthy] // SECOND, return_inverse=True)
    return Usual(float(cost), float(np.median(np.bincount(second_of, work[healthy]))))


def _fsync(timing: ApplierTiming, alone: Ints) -> float:
    """A commit time is logged before the fsync, which therefore shows only in the transaction that comes next.

    The first worker gets whatever arrives while it is free. So the shortest gaps after its commits send the next
    transaction to another worker, and the longest such gap is the fsync. With one worker, the next one waits.
    """
    thread = timing.applied.thread
    gaps = (timing.arrival[alone] - timing.previous_commit[alone]) / SECOND
    threads, uses = np.unique(thread[alone], return_counts=True)
    follows_first = thread[alone - 1] == threads[uses.argmax()]
    passed_on = np.count_nonzero(follows_first & (thread[alone] != thread[alone - 1]))
    if passed_on:
        return float(np.sort(gaps[follows_first])[passed_on - 1])
    soon = gaps <= np.quantile(gaps, constants.SOON)
    return max(0.0, float(np.median(timing.held[alone][soon]) - np.median(timing.held[alone])))


def slices_of(
    timing: ApplierTiming, awaits: Ints, replica: Replica, workers: Ints, ordinary: Flags, slice_of: Ints
) -> Slices:
    """Simulate the replica, and add up what each ordinary transaction adds to the model's time and to the real one."""

    def total(values: Floats) -> Floats:
        return np.bincount(slice_of, np.where(ordinary, values, 0)).astype(np.float64)

    simulation = simulation_of(timing.piece, replica, Costs())
    work = simulation.load.work
    work = np.where(ordinary, work, np.median(work))  # or one huge transaction would hide the rest
    none = np.empty(0)
    simulation = simulation.with_load(
        awaits=awaits, work=work, heavy=np.array([len(work)]), events=none, size=none, largest_event=none
    )
    present = np.empty(len(work))
    for count in np.unique(workers).tolist():
        np.copyto(present, np.diff(simulation.settled(count)), where=workers == count)
    most = max(replica.max_workers, int(workers.max()))
    without_waits = simulation.with_load(awaits=np.full(len(work), NOTHING))
    return Slices(
        transactions=total(np.ones(len(timing))),
        held=total(timing.held),
        source_seconds=np.maximum(0, total(timing.held + timing.late - timing.rise)),
        alone=total(work),
        present=total(present),
        most=total(np.diff(simulation.settled(most))),
        unhindered=total(np.diff(without_waits.settled(most))),
        used=_workers_used(timing, ordinary, slice_of),
    )


def _workers_used(timing: ApplierTiming, ordinary: Flags, slice_of: Ints) -> Floats:
    """With n workers busy, each gets every nth transaction. Two turns are measured, as their order may shuffle."""
    previous = look_up(timing.applied.previous, timing.applied.previous, NOTHING)
    seen = ordinary & (previous != NOTHING)
    # A worker that has applied a statement goes on under the client's thread id, which others may have too.
    seen &= not np.isin(timing.piece.kinds, (write_sets.STATEMENT, write_sets.MIXED)).any()
    judged = np.bincount(slice_of, seen)
    rounds = np.bincount(slice_of, 2 * seen / (np.arange(len(timing)) - previous))
    return np.where(judged >= constants.LEAST_TO_JUDGE, judged / np.maximum(rounds, TINY), np.nan)


def parts_of(seconds: Floats, slices: Slices, usual: Usual | None) -> Parts:
    """Share out so many seconds of each slice, each part taking what its cure would have saved."""
    present = np.maximum(slices.present, TINY)
    allowed = slices.alone / present
    idle_seconds = np.minimum(seconds, slices.held * (1 - slices.used / allowed))
    unseen = np.where(slices.used < constants.IDLE * allowed, idle_seconds, 0)
    left = seconds - unseen
    were_idle = unseen > 0
    slow = np.where(_is_slow(slices, usual) & ~were_idle, left, 0)
    left = left - slow
    beyond_workers = np.maximum(0, left - slices.held * (1 - slices.most / present))
    has_waits = slices.most - slices.unhindered > constants.LEAST_WAITING * slices.most
    waits = np.where(has_waits, beyond_workers, 0)
    # Where workers stood idle, more of them cure nothing.
    return Parts(slow, np.where(were_idle, 0, left - waits), waits, np.where(were_idle, unseen + left - waits, 0))


def _is_slow(slices: Slices, usual: Usual | None) -> Flags:
    """The cost rose by more than the load did, and at the usual cost the replica would have kept up."""
    if usual is None:
        return np.zeros(len(slices.held), np.bool_)
    at_usual_cost = slices.present * usual.cost
    costlier = slices.held / np.maximum(at_usual_cost, TINY)
    busier = slices.alone / np.maximum(slices.source_seconds * usual.load, TINY)
    return (costlier >= constants.SLOW) & (costlier > busier) & (at_usual_cost <= slices.source_seconds)
