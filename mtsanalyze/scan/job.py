"""Passes over a stream's saved rows for `plan`: the writes to the job's table, and the load that the job will meet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtsanalyze.model.appliers import simulation_of
from mtsanalyze.model.job import batches
from mtsanalyze.model.job.batches import Seen
from mtsanalyze.model.job.merging import MOST_TRANSACTIONS, UsualLoad, Writes, writes_of
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica import table_costs
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.records.job_plan import QUIET_HOURS
from mtsanalyze.records.settings import Replica
from mtsanalyze.records.summary import Costs
from mtsanalyze.scan.replay import SavedStream
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Floats, Ints
from mtsanalyze.support.errors import MtsError

_NO_TIMES = "stream {} has no transactions with commit times to plan beside. Give its binary logs, and check the range."


def full_name(stream: SavedStream, table: str) -> str:
    """A name without its schema will do, if the logs have one such table."""
    if "." in table:
        return table
    names = {name for piece in stream.pieces(Replica(), more=["tables"]) for name in piece.tables[2]}
    found = [name for name in names if name.endswith(f".{table}")]
    if len(found) != 1:
        raise MtsError(f"the logs write to {len(found) or 'no'} tables named {table}. Give --table as schema.table.")
    return found[0]


def writes_to(stream: SavedStream, table: str, operation: str) -> Seen:
    found = [batches.seen_in(piece, table, operation) for piece in stream.pieces(Replica(), more=batches.COLUMNS)]
    if not found:
        raise MtsError(_NO_TIMES.format(stream.name))
    return Seen(*map(np.concatenate, zip(*found, strict=True)))


@dataclass(frozen=True)
class LoggedLoad:
    stream: SavedStream
    replica: Replica
    costs: Costs
    workers: int
    history_size: int
    left_out: Sequence[int] = ()  # the original commit times of a pilot
    doubled: str | None = None  # a table whose writes are also made to a copy of it

    @cached_property
    def _by_minute(self) -> tuple[Ints, Floats, Floats]:
        """Return each minute since 1970 that has transactions, their count, and the replica's seconds for them."""
        parts = []
        for _, writes in self._writes():
            minutes, places = np.unique(writes.arrival.astype(np.int64) // 60, return_inverse=True)
            parts.append((minutes, np.bincount(places), np.bincount(places, writes.need)))
        if not parts:
            raise MtsError(_NO_TIMES.format(self.stream.name))
        minute, counts, needs = map(np.concatenate, zip(*parts, strict=True))
        minutes, places = np.unique(minute, return_inverse=True)
        return minutes, np.bincount(places, counts).astype(float), np.bincount(places, needs).astype(float)

    @property
    def transactions(self) -> int:
        return int(self._by_minute[1].sum())

    def first_quiet_hour(self) -> int | None:
        """Return where the quietest hours of the day begin, in UTC, if the logs cover every hour."""
        minutes, _, needs = self._by_minute
        if minutes[-1] - minutes[0] < 23.5 * 60:
            return None
        covered = np.bincount(np.arange(minutes[0], minutes[-1] + 1) // 60 % 24, minlength=24)
        by_hour = np.bincount(minutes // 60 % 24, needs, 24) / covered
        return int(np.convolve(np.tile(by_hour, 2), np.ones(QUIET_HOURS), "valid")[:24].argmin())

    def busiest(self, quiet_from: int | None = None) -> UsualLoad:
        """Return as much as a simulation takes, around the busiest minute of the logs or of their quiet hours."""
        minutes, counts, needs = self._by_minute
        if quiet_from is None:
            is_open = np.ones(len(minutes), np.bool_)
        else:
            day, minute = np.divmod(minutes - 60 * quiet_from, 24 * 60)
            is_quiet = minute < 60 * QUIET_HOURS
            is_open = is_quiet & (day == day[np.argmax(needs * is_quiet)])
        peak = int(np.argmax(needs * is_open))
        places = np.cumsum(counts)
        near = is_open & (np.abs(places - places[peak]) <= MOST_TRANSACTIONS / 2)
        near[peak] = True  # quiet hours may have no transaction at all
        first, last = minutes[near][[0, -1]]
        parts = []
        for simulation, writes in self._writes():  # noqa: B007 (any piece's settings will do)
            parts.append(writes.only((60 * first <= writes.arrival) & (writes.arrival < 60 * (last + 1))))
        writes = Writes(*map(np.concatenate, zip(*parts, strict=True)))
        count = len(writes.arrival)
        seconds = max(1.0, float(np.ptp(writes.arrival)) * (count + 1) / count)
        load = UsualLoad(writes, seconds, simulation, self.workers, self.costs.transaction, self.history_size)
        return load.with_a_coordinator()

    def _writes(self) -> Iterator[tuple[Simulation, Writes]]:
        latest = 0
        for piece in self.stream.pieces(self.replica, more=["tables", "original_commit_time"]):
            kept = (piece.ints("commit_time") > 0) & ~np.isin(piece.ints("original_commit_time"), self.left_out)
            if kept.any():
                piece = piece if kept.all() else Piece(piece.table.filter(arrays.to_arrow(kept)))
                times = np.maximum.accumulate(np.maximum(piece.ints("commit_time"), latest))
                latest = int(times[-1])
                simulation = self._with_the_copy(piece, simulation_of(piece, self.replica, self.costs))
                yield simulation, writes_of(simulation, self.workers, times / 1e6)

    def _with_the_copy(self, piece: Piece, simulation: Simulation) -> Simulation:
        if self.doubled not in piece.tables[2]:
            return simulation
        changes = table_costs.changes_of(piece, self.replica.filters)
        again = table_costs.item_seconds(changes, self.costs) * (changes.table == changes.names.index(self.doubled))
        return simulation.with_load(work=simulation.load.work + np.bincount(changes.owner, again, len(piece)))
