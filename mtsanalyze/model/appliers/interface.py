"""What the rest of the model may ask of an applier."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

from mtsanalyze.model.causes.attribution import Attribution, KnownSource
from mtsanalyze.model.causes.fixes import Fixer
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica.scheduler import Scheduler
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.records import causes
from mtsanalyze.records.results import Explanation
from mtsanalyze.records.settings import Replica


class Lift(NamedTuple):
    limit: str
    lifted: Callable[[Simulation], Simulation]  # as far as its steps lift it


class Applier(ABC):
    """This is one product's way of applying one piece. A new one needs only `fits` and `__init__`."""

    columns: ClassVar[tuple[str, ...]] = ()  # those that its scheduler reads, beyond what every simulation does
    can_reorder: ClassVar[bool] = False  # it has a setting for whether commits keep their order

    def __init__(self, piece: Piece, replica: Replica, name: str, scheduler: Scheduler) -> None:
        self.piece = piece
        self.replica = replica
        self.name = name  # of a row in `records.appliers`
        self.scheduler = scheduler

    @classmethod
    @abstractmethod
    def fits(cls, piece: Piece, replica: Replica) -> bool: ...

    def attribute(self, source: KnownSource) -> Attribution | None:
        """Blame each wait on a cause. An applier that returns None gets no causes."""
        return None

    def fixer(self, found: Attribution, simulation: Simulation) -> Fixer:
        """Return what prices the fixes for the causes of `attribute`."""
        return lambda _: simulation

    def lifts(self, simulation: Simulation, workers: int) -> Iterator[Lift]:
        """Yield the replica's own limits that may cost time with up to so many workers."""
        if simulation.limits.core_share:
            yield Lift(causes.CORES_LIMIT, lambda each: each.with_limits(core_share=0.0))

    def modes(self) -> dict[str, Scheduler]:
        """Return the settings that `whatif` puts side by side."""
        return {}

    def unseen(self) -> dict[str, Scheduler]:
        """Return the other ways in which it may behave, which no log shows. They widen the curve's range."""
        return {}

    def notes(self) -> dict[str, int]:
        """Return sentences that qualify its figures, each with the transactions that its {count} stands for."""
        return {}

    def explained(self, plain: Explanation, row: int, source: KnownSource) -> Explanation:
        """Add to what the log says of a transaction how this applier runs it, and why."""
        return plain
