"""MySQL's LOGICAL_CLOCK applier, which goes by the timestamps that the source's tracker logged."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np

from mtsanalyze.model.appliers.coordinator import Coordinator
from mtsanalyze.model.appliers.interface import Applier, Lift
from mtsanalyze.model.causes import attribution, working
from mtsanalyze.model.causes.attribution import Attribution, KnownSource
from mtsanalyze.model.causes.fixes import Fixer, TrackerFixer
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica.simulation import Simulation, awaited_rows
from mtsanalyze.mysql.server_versions import advised_checkpoint_group, advised_pending_jobs_size
from mtsanalyze.records import causes
from mtsanalyze.records.appliers import LOGICAL_CLOCK
from mtsanalyze.records.results import Explanation
from mtsanalyze.records.settings import Replica

_BARRIERS = {
    "rotation": "it is the first transaction of its log, and the replica drains its workers at a rotation",
    "last-committed-zero": 'to a replica, last_committed 0 means "wait for everything"',
    "sequence-number-zero": "its sequence_number is 0",
    "no-clock": "the log has no logical clock, so LOGICAL_CLOCK applies it serially",
    "gap": "there is a gap in sequence_number before it",
    "incident": "it is an incident",
    "invalid": "its last_committed is not below its sequence_number",
}


class LogicalClock(Applier):
    can_reorder: ClassVar[bool] = True

    def __init__(self, piece: Piece, replica: Replica, name: str = LOGICAL_CLOCK) -> None:
        super().__init__(piece, replica, name, Coordinator(replica.ordered))

    @classmethod
    def fits(cls, piece: Piece, replica: Replica) -> bool:
        return True

    def attribute(self, source: KnownSource) -> Attribution | None:
        return attribution.attribute(self.piece, awaited_rows(self.piece), source) if self.piece.has_clock else None

    def fixer(self, found: Attribution, simulation: Simulation) -> Fixer:
        return TrackerFixer(found, simulation)

    def lifts(self, simulation: Simulation, workers: int) -> Iterator[Lift]:
        yield from super().lifts(simulation, workers)
        yield from coordinator_lifts(simulation, workers)
        # A group needs commit order, on its members and on any replica that may join it.
        if self.can_reorder and self.replica.ordered and not self.piece.known("member_of").any():
            yield Lift(causes.COMMIT_ORDER_LIMIT, lambda each: each.with_commit_order(False))

    def explained(self, plain: Explanation, row: int, source: KnownSource) -> Explanation:
        possible, difference = beside_on_a_replica(self.piece, row, self.replica.checkpoint_group)
        plain = replace(plain, replica_parallelism=possible, replica_difference=difference)
        return working.with_reasons(plain, self.attribute(source), row)


def coordinator_lifts(simulation: Simulation, workers: int) -> Iterator[Lift]:
    """Yield the limits that MySQL's coordinator has under either scheduler."""
    limits = simulation.limits
    if not simulation.scheduler.commits_in_order or workers > limits.window:
        window = advised_checkpoint_group(limits.window)
        yield Lift(causes.CHECKPOINT_GROUP_LIMIT, lambda each: each.with_limits(window=window))
    if len(simulation.load.heavy) > 1:
        raised = float(advised_pending_jobs_size(int(limits.pending_bytes)))
        yield Lift(causes.PENDING_JOBS_LIMIT, lambda each: each.with_limits(pending_bytes=raised))
        yield Lift(causes.WORKER_QUEUE_LIMIT, lambda each: each.with_limits(queue_events=np.inf))


def beside_on_a_replica(piece: Piece, row: int, window: int) -> tuple[int, str | None]:
    """Return how many earlier transactions one can really run beside, and why that is fewer than the formula's."""
    if barrier := piece.value("barrier_reason", row):
        return 0, f"It is a barrier, and runs alone: {_BARRIERS[barrier]}."
    formula = piece.value("max_parallelism", row)
    if formula is None:
        return 0, None
    barriers = np.flatnonzero(piece.flags("barrier")[:row])
    if len(barriers) and (between := int(row - barriers[-1] - 1)) < min(formula, window):
        where = f"{between + 1} places before it is" if between else "The transaction before it is"
        return between, f"{where} a barrier, which runs alone."
    if formula >= window:
        reason = (
            f"The coordinator stays within replica_checkpoint_group, {window}, of the oldest unfinished transaction."
        )
        return window - 1, reason
    return formula, None
