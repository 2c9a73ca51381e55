"""This finds what the coordinator waited for. It follows the source's timestamps, which the replica's only resemble."""

from dataclasses import dataclass, replace

import numpy as np

from mtsanalyze.model.appliers import applier_for
from mtsanalyze.model.causes import attribution
from mtsanalyze.model.causes.attribution import Attribution
from mtsanalyze.model.causes.blames import blame
from mtsanalyze.model.causes.facts import KnownSource
from mtsanalyze.model.constants import HARDLY
from mtsanalyze.model.lag.constants import FEW_WORKERS
from mtsanalyze.model.lag.timing import ApplierTiming
from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.model.replica.simulation import awaited_rows, drained_before
from mtsanalyze.mysql.server_versions import ONLY_WRITESET, Version
from mtsanalyze.records.causes import SOURCE_CONCURRENCY
from mtsanalyze.records.settings import WRITESET, Replica
from mtsanalyze.support.compiled import Flags, Ints


@dataclass(frozen=True)
class CoordinatorWaits:
    found: Attribution  # of the source's piece, or else of the replica's
    rows: Ints  # where each of the replica's rows is in that piece
    awaits: Ints  # among the replica's rows
    are_the_sources: bool


@dataclass(frozen=True)
class Upstream:
    """These are the same transactions in the source's log."""

    piece: Piece
    rows: Ints  # for each of the replica's; a neighbour's where it is not there
    is_there: Flags
    known: KnownSource
    server_version: str


def as_the_source_logged(upstream: Upstream) -> CoordinatorWaits:
    piece = upstream.piece
    certified = applier_for(piece, Replica()).attribute(upstream.known) if piece.certifier else None
    found = _with_conflicts_first(certified or attribution.attribute(piece, awaited_rows(piece), upstream.known))
    rows = upstream.rows
    awaits = np.searchsorted(np.maximum.accumulate(rows), found.awaits[rows], "right") - 1
    return CoordinatorWaits(found, rows, np.minimum(awaits, np.arange(len(rows)) - 1), are_the_sources=True)


def as_the_replica_logged(timing: ApplierTiming, version: Version) -> CoordinatorWaits:
    piece = timing.piece
    found = attribution.attribute(piece, timing.applied.awaits, KnownSource(version, WRITESET))
    if not tracks_write_sets(timing, version):
        found = _from_the_keys(found)
    return CoordinatorWaits(found, np.arange(len(piece)), found.awaits, are_the_sources=False)


def tracks_write_sets(timing: ApplierTiming, version: Version) -> bool:
    """Under COMMIT_ORDER, a replica's timestamps let no more run together than it has workers."""
    if version >= ONLY_WRITESET:
        return True
    reach = np.arange(len(timing)) - timing.applied.awaits
    return bool((reach > 2 * max(FEW_WORKERS, timing.applied.workers or 0)).mean() > HARDLY)


def _with_conflicts_first(found: Attribution) -> Attribution:
    """COMMIT_ORDER is not to blame for a wait that the keys would ask for under any tracker."""
    piece = found.facts.piece
    rows = np.arange(len(piece))
    is_as_near = rows - piece.row_of("conflict") <= 2 * (rows - found.awaits)
    conflicts = (found.blames == blame(SOURCE_CONCURRENCY)) & (found.facts.conflict != NOTHING) & is_as_near
    return replace(
        found,
        blames=np.where(conflicts, found.facts.conflict, found.blames),
        certain=np.where(conflicts, piece.known("conflict_index"), found.certain),
    )


def _from_the_keys(found: Attribution) -> Attribution:
    """Give the waits that any tracker would ask for, where the replica's timestamps show only what overlapped on it."""
    facts = found.facts
    piece = facts.piece
    before = np.arange(NOTHING, len(piece) - 1)
    falls_back = np.where(facts.empties == NOTHING, facts.keyless, facts.empties)
    is_serial = drained_before(piece) | (falls_back != NOTHING)
    blames = np.where(falls_back == NOTHING, facts.conflict, falls_back)
    return replace(
        found,
        awaits=np.where(is_serial, before, piece.row_of("conflict")),
        blames=np.where(drained_before(piece), found.blames, blames),
        certain=piece.known("conflict_index") & ~is_serial,
    )
