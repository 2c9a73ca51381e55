"""Galera: each applier thread takes the next writeset and waits with it, so one that waits holds up no later one.

There is no coordinator and no queue to fill. A writeset starts once all up to its depends_seqno have been applied, as
`ApplyOrder::condition` in Galera's galera/src/replicator_smm.hpp has it. Commits keep the cluster's order.
"""

from dataclasses import replace
from typing import ClassVar

from mtsanalyze.model.appliers.clusters import waits
from mtsanalyze.model.appliers.coordinator import group_for
from mtsanalyze.model.appliers.interface import Applier
from mtsanalyze.model.appliers.logical_clock import beside_on_a_replica
from mtsanalyze.model.causes import working
from mtsanalyze.model.causes.attribution import Attribution, KnownSource
from mtsanalyze.model.causes.fixes import Fixer
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica.scheduler import UNLIMITED, Limits, Load, Scheduler, earliest_start, note_start
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.records.appliers import GALERA
from mtsanalyze.records.results import Explanation
from mtsanalyze.records.settings import Replica
from mtsanalyze.support.compiled import Floats, kernel

_NO_COORDINATOR = "Galera has no coordinator, so it waits only for X, and not for what those before it wait for."
_CAUTIOUS = (
    "This is with cert.optimistic_pa = no, so a node applies together only what was committing together on the writer. "
    "Only a COMMIT_ORDER log shows that; from any other, the figures are an upper bound."
)
_OPTIMISTIC = (
    "This is with cert.optimistic_pa = yes in wsrep_provider_options. Percona XtraDB Cluster's default is no, and its "
    "nodes then apply together only what was committing together on the writer."
)
_CASCADES = (
    "{count} transactions delete a row whose foreign keys cascade, and are taken to be applied alone. A node does that "
    "only if the row had children, which the log does not show, so the speedup may be higher."
)


class Galera(Applier):
    columns: ClassVar[tuple[str, ...]] = ("certifier",)

    def __init__(self, piece: Piece, replica: Replica) -> None:
        replica.check_fits_cluster(GALERA)
        super().__init__(piece, replica, GALERA, Threads())

    @classmethod
    def fits(cls, piece: Piece, replica: Replica) -> bool:
        return piece.certifier == GALERA

    def attribute(self, source: KnownSource) -> Attribution:
        return waits.attribute(self.piece, source)

    def fixer(self, found: Attribution, simulation: Simulation) -> Fixer:
        return waits.CertifierFixer(found, simulation)

    def notes(self) -> dict[str, int]:
        cautious = self.piece.known("last_seen")
        is_mysqls = ~self.piece.known("domain_id")
        return {
            _CAUTIOUS: int(cautious.sum()),
            _OPTIMISTIC: int((is_mysqls & ~cautious).sum()),
            _CASCADES: waits.cascading_deletes(self.piece),
        }

    def explained(self, plain: Explanation, row: int, source: KnownSource) -> Explanation:
        own = plain.transaction
        if own["barrier"]:
            possible, difference = beside_on_a_replica(self.piece, row, UNLIMITED)
        else:
            possible = own["sequence_number"] - own["last_committed"] - 1
            difference = None if possible == own["max_parallelism"] else _NO_COORDINATOR
        reason = working.reason_for(self.attribute(source), row)
        return replace(plain, replica_parallelism=possible, replica_difference=difference, reason=reason)


class Threads(Scheduler):
    follows_clock: ClassVar[bool] = True
    most_workers: ClassVar[int] = UNLIMITED

    def settle(self, load: Load, limits: Limits, settled: Floats) -> None:
        _run(load, limits, settled)


@kernel
def _run(load: Load, limits: Limits, settled: Floats) -> None:
    taken = cpu = ready = settled[0]
    group = ready - limits.fsync
    for i in range(len(load.work)):
        taken = earliest_start(load, i, max(taken, settled[max(0, i + 1 - limits.workers)]))
        start = max(taken, settled[load.awaits[i] + 1])
        note_start(load, i, start)
        cpu = max(cpu, taken) + load.work[i] * limits.core_share
        ready = max(ready, start + load.work[i], cpu)
        group = group_for(ready, group, limits.fsync)
        settled[i + 1] = group + 2 * limits.fsync
