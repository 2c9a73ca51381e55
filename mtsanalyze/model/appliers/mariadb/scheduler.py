"""How MariaDB schedules. It follows `rpl_parallel::do_event` in MariaDB's sql/rpl_parallel.cc.

Transactions are put in batches, and a batch starts once all before it in its domain have begun to commit. Every wait
happens on a worker, and each domain commits in the order of the log.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.constants import LOCK_UNEVENNESS, REPEATED_ON_RETRY
from mtsanalyze.model.piece import NOTHING, look_up, previous_alike
from mtsanalyze.model.replica.scheduler import (
    Limits,
    Load,
    Scheduler,
    earliest_start,
    idle_workers,
    note_start,
    occupy_first,
)
from mtsanalyze.mysql.gtid_flags import ALLOW_PARALLEL, DDL, TRANSACTIONAL, WAITED
from mtsanalyze.records.appliers import MINIMAL, OPTIMISTIC, SPECULATIVE_MODES
from mtsanalyze.support.compiled import Floats, Ints, inlined, kernel

# These are a transaction's roles.
OPENS = 0  # a batch
JOINS = 1  # its commit group's batch, which the source has shown to be free of conflicts
SPECULATES = 2
WAITS = 3  # until all before it have committed, while later ones overtake it


class Logged(NamedTuple):
    """Each array has an entry for each transaction."""

    place: Ints  # in its epoch, from 0
    domain: Ints  # numbered from 0
    commit_id: Ints  # NOTHING for one that committed alone
    flags: Ints
    size: Ints
    rival: Ints  # the latest earlier one that needs a lock of its own; or NOTHING
    lock_at: Floats  # the share of its work that comes before that lock
    rival_at: Floats  # the same of its rival


class _Plan(NamedTuple):
    place: Ints
    domain: Ints
    role: Ints
    rival: Ints
    lock_at: Floats
    rival_at: Floats
    unqueued: Floats  # the share that must be applied before the rest fits its worker's queue
    repeated: float


class _Times(NamedTuple):
    free_at: Floats
    # These go by transaction.
    asked: Floats  # for its contended lock, in its last attempt
    committed: Floats
    # These go by domain.
    opens: Floats  # the current batch
    ready: Floats  # the last transaction, to commit


@dataclass(frozen=True)
class Batches(Scheduler):
    logged: Logged
    mode: str
    max_queued: int
    repeated: float = REPEATED_ON_RETRY

    @property
    def speculates(self) -> bool:
        return self.mode in SPECULATIVE_MODES

    @cached_property
    def plan(self) -> _Plan:
        logged = self.logged
        count = len(logged.domain)
        domain = logged.domain
        role = np.full(count, OPENS)
        if self.mode == MINIMAL:
            domain = np.zeros_like(domain)
        else:
            batches = np.zeros((3, int(domain.max()) + 1), np.int64)
            _assign_roles(logged, self.speculates, self.mode == OPTIMISTIC, batches, role)
        rival = np.where(look_up(domain, logged.rival, NOTHING) == domain, logged.rival, NOTHING)
        unqueued = np.maximum(0, 1 - self.max_queued / np.maximum(logged.size, 1))
        return _Plan(logged.place, domain, role, rival, logged.lock_at, logged.rival_at, unqueued, self.repeated)

    def awaited(self, load: Load | None = None) -> Ints:
        plan = self.plan
        return np.where((plan.role == WAITS) | (plan.role == OPENS), previous_alike(plan.domain), plan.rival)

    def settle(self, load: Load, limits: Limits, settled: Floats) -> None:
        self._apply(load, limits, settled)

    def retries(self, load: Load, limits: Limits) -> int | None:
        return self._apply(load, limits, np.zeros(len(load.work) + 1)) if self.speculates else None

    def _apply(self, load: Load, limits: Limits, settled: Floats) -> int:
        count = len(load.work)
        limits = limits._replace(workers=min(limits.workers, count))
        domains = int(self.logged.domain.max()) + 1
        times = _Times(
            free_at=idle_workers(load, limits.workers, settled[0]),
            asked=np.empty(count),
            committed=np.empty(count),
            opens=np.zeros(domains),
            ready=np.zeros(domains),
        )
        return _run(load, limits, settled, self.plan, times)


_LAST_COMMIT_ID, _MIXED, _OPEN = range(3)


@kernel
def _assign_roles(logged: Logged, speculates: bool, is_cautious: bool, batches: Ints, role: Ints) -> None:
    """`batches` has, by domain, what is known of the current batch. It is `_MIXED` once it spans commit groups."""
    for i in range(len(role)):
        domain = logged.domain[i]
        flags = logged.flags[i]
        same_group = logged.commit_id[i] > 0 and logged.commit_id[i] == batches[_LAST_COMMIT_ID, domain]
        batches[_LAST_COMMIT_ID, domain] = logged.commit_id[i]
        if not same_group:
            batches[_MIXED, domain] = True
        if flags & DDL:
            batches[_OPEN, domain] = False
        if not batches[_MIXED, domain]:
            role[i] = JOINS
        elif not (speculates and batches[_OPEN, domain]):
            role[i] = OPENS
            batches[_MIXED, domain] = False
            batches[_OPEN, domain] = not flags & DDL
        elif not flags & TRANSACTIONAL or (is_cautious and (flags & WAITED or not flags & ALLOW_PARALLEL)):
            role[i] = WAITS
        else:
            role[i] = SPECULATES


@kernel
def _run(load: Load, limits: Limits, settled: Floats, plan: _Plan, times: _Times) -> int:
    """Return the number of retries."""
    retries = 0
    now = cpu = settled[0]
    for i in range(len(load.work)):
        domain = np.uint64(plan.domain[i])
        role = plan.role[i]
        work = load.work[i]
        earlier_ready = times.ready[domain]
        earlier_committed = earlier_ready + 2 * limits.fsync if earlier_ready else 0.0
        if role == OPENS:
            times.opens[domain] = earlier_ready
        if plan.place[i] == 0:  # MariaDB need not drain here, but epochs must add up however they are grouped
            now = max(now, settled[i])
        now = max(earliest_start(load, i, now), times.free_at[i])
        start = max(now, earlier_committed if role == WAITS else times.opens[domain])
        done = start + work
        spent = work
        asked = start
        rival = plan.rival[i]
        if rival >= 0:
            before = plan.lock_at[i] * work
            asked = start + before
            if times.committed[rival] > asked:
                offset = _luck(plan.place[i]) * LOCK_UNEVENNESS * before
                is_first = asked + offset < _asked_by(rival, plan.rival_at[i], load, plan, times)
                if is_first and role == SPECULATES:  # it is killed, and runs again once all before it have committed
                    retries += 1
                    spent += plan.repeated * before
                    asked = earlier_committed + plan.repeated * before
                    done = asked + work - before
                else:
                    done = times.committed[rival] + work - before
        times.asked[i] = asked
        note_start(load, i, done - work)
        cpu = max(cpu, now) + spent * limits.core_share
        if plan.unqueued[i]:
            now = max(now, start + plan.unqueued[i] * work)
        ready = times.ready[domain] = max(earlier_ready, done, cpu)
        committed = times.committed[i] = ready + 2 * limits.fsync
        occupy_first(times.free_at, i, limits.workers, committed)
        settled[i + 1] = max(settled[i], committed)
    return retries


@inlined
def _asked_by(rival: int, lock_at: float, load: Load, plan: _Plan, times: _Times) -> float:
    """A rival that met no conflict of its own writes that row at this share of its work."""
    asked: float = times.asked[rival]
    return asked if plan.rival[rival] >= 0 else asked + lock_at * load.work[rival]


@inlined
def _luck(place: int) -> float:
    """The values are spread evenly from -1 to 1, and are the same in every run."""
    mixed = np.uint64(place) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return float(np.int64(mixed)) / 2.0**63
