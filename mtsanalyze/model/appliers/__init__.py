"""The ways in which a replica applies a log.

To add one, write a subclass of `Applier` in a file or folder here, and list it below. Its name and its words are a row
in `records/appliers.py`.
"""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa

from mtsanalyze.model.appliers.clusters.galera import Galera
from mtsanalyze.model.appliers.clusters.group import GroupSecondary
from mtsanalyze.model.appliers.database import ByDatabase
from mtsanalyze.model.appliers.interface import Applier
from mtsanalyze.model.appliers.logical_clock import LogicalClock
from mtsanalyze.model.appliers.mariadb.applier import MariaDb
from mtsanalyze.model.causes import working
from mtsanalyze.model.causes.facts import KnownSource
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica import simulation
from mtsanalyze.records.appliers import LOGICAL_CLOCK
from mtsanalyze.records.results import Explanation
from mtsanalyze.records.settings import Replica
from mtsanalyze.records.summary import Costs

# The first that fits counts. The last fits any log.
APPLIERS = (Galera, GroupSecondary, ByDatabase, MariaDb, LogicalClock)


def applier_for(piece: Piece, replica: Replica) -> Applier:
    kind: Callable[[Piece, Replica], Applier] = next(kind for kind in APPLIERS if kind.fits(piece, replica))
    return kind(piece, replica)


def simulation_of(piece: Piece, replica: Replica, costs: Costs) -> simulation.Simulation:
    applier = applier_for(piece, replica)
    return simulation.prepared(piece, replica, costs, applier.name, applier.scheduler)


def columns_for(replica: Replica) -> tuple[str, ...]:
    """Return all that a simulation of that replica reads of a piece."""
    own = [column for applier in APPLIERS for column in applier.columns]
    return tuple(dict.fromkeys([*simulation.columns_read(replica), *own]))


def explanation(
    piece: Piece, row: int, set_by: pa.RecordBatch | None, source: KnownSource, replica: Replica
) -> Explanation:
    """Show the working behind one transaction's parallelism, which is the log's under any --scheduler."""
    applier = applier_for(piece, replace(replica, scheduler=LOGICAL_CLOCK))
    return replace(applier.explained(working.as_logged(piece, row, set_by), row, source), applier=applier.name)
