"""DATABASE: a database with unfinished work belongs to one worker, and its transactions queue there.

It follows `map_db_to_worker` in MySQL's sql/rpl_rli_pdb.cc.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.appliers.coordinator import Coordinator
from mtsanalyze.model.appliers.interface import Applier, Lift
from mtsanalyze.model.appliers.logical_clock import coordinator_lifts
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica.scheduler import Limits, Load, Scheduler, earliest_start, hand_over, note_start
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.records.causes import SCHEDULER_LIMIT
from mtsanalyze.records.settings import DATABASE, Replica
from mtsanalyze.support.compiled import Flags, Floats, Ints, inlined, kernel


class ByDatabase(Applier):
    def __init__(self, piece: Piece, replica: Replica) -> None:
        codes, ends, names = piece.lists("databases")
        alone = piece.flags("over_max_databases") | (np.diff(ends) == 0)
        super().__init__(
            piece, replica, DATABASE, Queues(Databases(codes, ends, alone, piece.starts_epoch, len(names)))
        )

    @classmethod
    def fits(cls, piece: Piece, replica: Replica) -> bool:
        return replica.scheduler == DATABASE

    def lifts(self, simulation: Simulation, workers: int) -> Iterator[Lift]:
        yield from super().lifts(simulation, workers)
        yield from coordinator_lifts(simulation, workers)
        if self.piece.has_clock:
            yield Lift(SCHEDULER_LIMIT, lambda each: replace(each, scheduler=Coordinator()))


class Databases(NamedTuple):
    codes: Ints
    ends: Ints  # transaction i changes codes[ends[i]:ends[i + 1]]
    alone: Flags  # the workers drain before and after it
    after_rotation: Flags
    total: int


class _Owners(NamedTuple):
    worker: Ints  # by database; -1 for none
    until: Floats
    owned: Ints  # the databases that have a worker
    counts: Ints  # by worker
    free_at: Floats


@dataclass(frozen=True)
class Queues(Scheduler):
    databases: Databases

    @property
    def commits_in_order(self) -> bool:
        return False

    def settle(self, load: Load, limits: Limits, settled: Floats) -> None:
        count = self.databases.total
        workers = max(1, min(limits.workers, count))
        owners = _Owners(
            worker=np.full(count, -1),
            until=np.zeros(count),
            owned=np.zeros(count, np.int64),
            counts=np.zeros(workers, np.int64),
            free_at=np.zeros(workers),
        )
        _run(load, limits, settled, np.empty(len(load.heavy)), self.databases, owners)


@kernel
def _run(load: Load, limits: Limits, settled: Floats, starts: Floats, databases: Databases, owners: _Owners) -> None:
    now = cpu = settled[0]
    # Commit groups are not simulated here: from the third worker on, a commit also waits for the group ahead.
    commit = limits.fsync * (2 if len(owners.free_at) < 3 else 3)
    which = active = 0
    for i in range(len(load.work)):
        now = max(earliest_start(load, i, now), settled[max(0, i + 1 - limits.window)])
        if databases.alone[i] or databases.after_rotation[i]:
            now = max(now, settled[i])
        worker = -1
        for at in range(databases.ends[i], databases.ends[i + 1]):
            database = databases.codes[at]
            busy = owners.worker[database] >= 0 and owners.until[database] > now
            if worker < 0 and busy:
                worker = owners.worker[database]
            elif worker < 0:
                active = _release(owners, active, now)
                worker = _least_occupied(owners.counts)
            elif busy and owners.worker[database] != worker:
                now = owners.until[database]
            if owners.worker[database] < 0:
                owners.owned[active] = database
                active += 1
            else:
                owners.counts[owners.worker[database]] -= 1
            owners.worker[database] = worker
            owners.counts[worker] += 1
        start = max(now, owners.free_at[max(worker, 0)])
        if i == load.heavy[which]:
            start, queued = hand_over(load, limits, which, start, settled[i], starts)
            which += 1
            if queued > start:
                now = queued
        note_start(load, i, start)
        cpu = max(cpu, now) + load.work[i] * limits.core_share
        done = owners.free_at[max(worker, 0)] = max(start + load.work[i], cpu) + commit
        for at in range(databases.ends[i], databases.ends[i + 1]):
            owners.until[databases.codes[at]] = done
        settled[i + 1] = max(settled[i], done)
        if databases.alone[i]:
            now = done


@inlined
def _release(owners: _Owners, active: int, now: float) -> int:
    kept = 0
    for at in range(active):
        database = owners.owned[at]
        if owners.until[database] > now:
            owners.owned[kept] = database
            kept += 1
        else:
            owners.counts[owners.worker[database]] -= 1
            owners.worker[database] = -1
    return kept


@inlined
def _least_occupied(counts: Ints) -> int:
    best = len(counts) - 1
    for worker in range(best - 1, -1, -1):
        if not counts[best]:
            break
        if counts[worker] < counts[best]:
            best = worker
    return best
