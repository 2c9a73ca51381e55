"""A MariaDB replica: its mode, its limits and its words."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, cast

import numpy as np

from mtsanalyze.model.appliers.interface import Applier, Lift
from mtsanalyze.model.appliers.mariadb import row_locks, waits
from mtsanalyze.model.appliers.mariadb.scheduler import JOINS, OPENS, SPECULATES, WAITS, Batches, Logged
from mtsanalyze.model.causes import working
from mtsanalyze.model.causes.attribution import Attribution, KnownSource
from mtsanalyze.model.causes.fixes import Fixer
from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.model.replica.scheduler import Scheduler
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.mysql.gtid_flags import ALLOW_PARALLEL, DDL, TRANSACTIONAL
from mtsanalyze.mysql.server_versions import advised_max_queued
from mtsanalyze.records import appliers, causes
from mtsanalyze.records.appliers import MINIMAL, OPTIMISTIC, PARALLEL_MODES
from mtsanalyze.records.results import Explanation
from mtsanalyze.records.settings import MOST_WORKERS, Replica

_OVERTAKEN = "so it starts only once all before it have committed. Later transactions overtake it."
_STATEMENTS = (
    "The speedup is an upper bound: {count} transactions are logged as statements, which do not show what they "
    "conflict on. binlog_format = ROW logs that."
)


class MariaDb(Applier):
    columns: ClassVar[tuple[str, ...]] = (
        *("domain_id", "commit_id", "gtid_flags", "default_parallel_mode"),
        *row_locks.COLUMNS,
    )
    scheduler: Batches

    def __init__(self, piece: Piece, replica: Replica) -> None:
        rows = np.arange(len(piece))
        rival = np.maximum(row_locks.on_keys(piece, replica.filters), row_locks.on_scans(piece, replica.filters))
        lock_at = row_locks.share_before(piece)
        logged = Logged(
            place=rows - np.maximum.accumulate(rows * piece.starts_epoch),
            domain=np.searchsorted(np.unique(piece.ints("domain_id")), piece.ints("domain_id")),
            commit_id=piece.ints("commit_id"),
            flags=piece.ints("gtid_flags", 0),
            size=piece.ints("bytes", 0),
            rival=rival,
            lock_at=lock_at,
            rival_at=row_locks.rivals_share(piece, rival, lock_at),
        )
        default = piece.value("default_parallel_mode", len(piece) - 1) or appliers.CONSERVATIVE
        mode = replica.parallel_mode or replica.usual_parallel_mode or default
        self._can_speculate = bool(piece.known("gtid_flags").any())  # rows that lack the flags show only commit groups
        if mode in appliers.SPECULATIVE_MODES and not self._can_speculate:
            mode = appliers.CONSERVATIVE
        super().__init__(piece, replica, appliers.of_mariadb(mode), Batches(logged, mode, replica.parallel_max_queued))

    @classmethod
    def fits(cls, piece: Piece, replica: Replica) -> bool:
        return piece.has_commit_groups

    def attribute(self, source: KnownSource) -> Attribution | None:
        return waits.attribute(self.piece, self.scheduler, source) if self.scheduler.speculates else None

    def fixer(self, found: Attribution, simulation: Simulation) -> Fixer:
        return waits.LockFixer(found, simulation, self.scheduler)

    def lifts(self, simulation: Simulation, workers: int) -> Iterator[Lift]:
        def with_settings(each: Simulation, mode: str, max_queued: int) -> Simulation:
            return replace(each, scheduler=replace(cast(Batches, each.scheduler), mode=mode, max_queued=max_queued))

        yield from super().lifts(simulation, workers)
        now = self.scheduler
        if self._can_speculate and not now.speculates:
            yield Lift(causes.PARALLEL_MODE_LIMIT, lambda each: with_settings(each, OPTIMISTIC, now.max_queued))
        if now.plan.unqueued.any():
            raised = advised_max_queued(now.max_queued)
            yield Lift(causes.MAX_QUEUED_LIMIT, lambda each: with_settings(each, now.mode, raised))

    def modes(self) -> dict[str, Scheduler]:
        return {mode: replace(self.scheduler, mode=mode) for mode in PARALLEL_MODES if self._can_speculate}

    def unseen(self) -> dict[str, Scheduler]:
        """On a replica that has everything in its cache, a retry takes all the work again."""
        return {"retries": replace(self.scheduler, repeated=1.0)} if self.scheduler.speculates else {}

    def notes(self) -> dict[str, int]:
        if not self.scheduler.speculates:
            return {}
        notes = {_STATEMENTS: int(self.piece.is_any_of("kind", "statement", "mixed").sum())}
        for doubt, words in working.HIDDEN_KEYS.items():
            count = int(self.piece.is_any_of("key_doubt", doubt).sum())
            notes["Conflicts may be missed: {count} transactions " + words + "."] = count
        return notes

    def explained(self, plain: Explanation, row: int, source: KnownSource) -> Explanation:
        plan = self.scheduler.plan
        role = plan.role[row]
        earlier = np.flatnonzero(plan.domain[:row] == plan.domain[row])
        first_of_batch = earlier[plan.role[earlier] == OPENS].max(initial=0)
        meets_rival = bool(role == SPECULATES and plan.rival[row] >= max(first_of_batch, row - MOST_WORKERS))
        beside = 0
        if role in (JOINS, SPECULATES):
            beside = int(np.count_nonzero(earlier >= (plan.rival[row] + 1 if meets_rival else first_of_batch)))
        rule = self._rule(row, len(earlier) == 0, meets_rival)
        plain = replace(plain, replica_parallelism=min(beside, MOST_WORKERS - 1), replica_difference=rule)
        found = self.attribute(source) if meets_rival or role in (OPENS, WAITS) else None
        if not found:
            return plain
        waited_for = None if found.awaits[row] == NOTHING else working.record_at(self.piece, found.awaits[row])
        return replace(plain, reason=working.reason_for(found, row), waited_for=waited_for)

    def _rule(self, row: int, is_first: bool, meets_rival: bool) -> str:
        role = self.scheduler.plan.role[row]
        flags = self.scheduler.logged.flags[row]
        if self.scheduler.mode == MINIMAL:
            return "Each transaction starts once the one before it has begun to commit."
        if role == JOINS:
            return "It runs together with the rest of its commit group."
        if meets_rival:
            return (
                "It is started at once, but needs a lock that an earlier transaction needs too. It waits for that one, "
                "or is rolled back and retried if it gets there first."
            )
        if role == SPECULATES:
            return "It is started at once, and the log shows no conflict with the transactions just before it."
        if role == WAITS and not flags & TRANSACTIONAL:
            return f"It cannot be rolled back, {_OVERTAKEN}"
        if role == WAITS and not flags & ALLOW_PARALLEL:
            return f"Its session had skip_parallel_replication on, {_OVERTAKEN}"
        if role == WAITS:
            return f"It waited for a lock on the source, {_OVERTAKEN}"
        if is_first:
            return "It is the first of its domain in what was read."
        if not self.scheduler.speculates:
            return "It begins a commit group, and so starts once the group before it has begun to commit."
        if flags & DDL:
            return "It is DDL, which waits for all before it and holds up all after it."
        return "It follows DDL, and starts once that has finished."
