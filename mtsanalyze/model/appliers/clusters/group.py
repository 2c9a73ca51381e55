"""A Group Replication secondary: LOGICAL_CLOCK, on the certifier's timestamps and always in commit order."""

from typing import ClassVar

from mtsanalyze.model.appliers.clusters import waits
from mtsanalyze.model.appliers.logical_clock import LogicalClock
from mtsanalyze.model.causes.attribution import Attribution, KnownSource
from mtsanalyze.model.causes.fixes import Fixer
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.records.appliers import GROUP_REPLICATION
from mtsanalyze.records.settings import Replica


class GroupSecondary(LogicalClock):
    columns: ClassVar[tuple[str, ...]] = ("certifier",)
    can_reorder: ClassVar[bool] = False

    def __init__(self, piece: Piece, replica: Replica) -> None:
        replica.check_fits_cluster(GROUP_REPLICATION)
        super().__init__(piece, replica, GROUP_REPLICATION)

    @classmethod
    def fits(cls, piece: Piece, replica: Replica) -> bool:
        return piece.certifier == GROUP_REPLICATION

    def attribute(self, source: KnownSource) -> Attribution:
        return waits.attribute(self.piece, source)

    def fixer(self, found: Attribution, simulation: Simulation) -> Fixer:
        return waits.CertifierFixer(found, simulation)
