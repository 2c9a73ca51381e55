"""What a job's batches are like, from a pilot or from the other writes to its table."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.piece import Piece, look_up
from mtsanalyze.model.replica.simulation import awaited_rows
from mtsanalyze.model.writers.sample import sample_of
from mtsanalyze.records.job_plan import ALONE, ASSUMED, MARGIN, PARALLEL, PILOT, SERIAL, TABLE, BatchJob, Pilot
from mtsanalyze.records.summary import Costs, TableCosts, iso_time, rounded
from mtsanalyze.records.writers import DELETE, INSERT
from mtsanalyze.support.compiled import Flags, Floats, Ints

COLUMNS = (
    *("tables", "original_commit_time", "connection", "keys", "distinct_keys", "duration", "conflict"),
    *("table_writes", "table_write_weights"),
)
LEAST_BATCHES = 8
MOST_BATCHES = 100  # the latest count
_LEAST_ROWS = 10  # of a pilot's batch
_OWN_CONNECTION = 0.3  # the share of its connection's transactions that a pilot has; an application's writes have less
_JUST_BEFORE = 50_000  # microseconds
_HELD_UP = 3  # times the median
_UNUSUAL = 5  # times the median deviation
_WIDE = 3  # the factor by which a cost may be off without a pilot
_COLD_ROW = 0.002  # two reads from network storage
EMPTY_BYTES = 250
_PAGE_BYTES = 15360  # InnoDB fills 15/16 of a page
_ROW_HEADER = 18
_SLOW_SPLIT = 0.05  # seconds to read a page and both its neighbours from a slow disk
USUALLY_SPARED = 0.1  # the most that was measured
_MOST_SPARED = 0.5


class Seen(NamedTuple):
    """These are transactions that change the job's table in the job's way."""

    original_time: Ints
    commit_time: Ints
    rows: Ints
    size: Ints
    keys: Ints
    distinct_keys: Ints
    duration: Floats
    is_batch: Flags
    waits_for_all: Flags
    waits_for_last_batch: Flags

    def only(self, chosen: np.ndarray) -> "Seen":
        return Seen(*(column[chosen] for column in self))


@dataclass(frozen=True)
class BatchProfile:
    """Each figure but `luck` and `page_wait` is for one row."""

    basis: str
    seconds: float
    low: float
    high: float
    overlap: str = ALONE
    size: float | None = None
    keys: float = 1.0
    distinct_keys: float = 1.0
    luck: Floats = field(default_factory=lambda: np.zeros(1))  # how far batches of one row stray, as shares of it
    page_wait: float = 0.0  # the seconds for which a batch waits for a page that the one before it is reading

    def at_best(self) -> "BatchProfile":
        return replace(self, seconds=self.low)

    def at_worst(self) -> "BatchProfile":
        """Only a pilot shows whether the batches share a row, such as one that keeps their progress."""
        if self.basis != PILOT:
            return replace(self, seconds=self.high, overlap=ALONE)
        if self.overlap != PARALLEL:
            return replace(self, seconds=self.high)
        # No log shows whether neighbouring batches share a page, since a pilot's batches never run together.
        rows_per_page = _PAGE_BYTES / ((self.size or 0) + _ROW_HEADER)
        return replace(self, seconds=self.high, page_wait=min(rows_per_page * self.seconds, _SLOW_SPLIT))


def seen_in(piece: Piece, table: str, operation: str) -> Seen:
    """Return the piece's latest batches, and its latest other writes."""
    codes, _, names = piece.tables
    code = names.index(table) if table in names else len(names)
    searched = piece.by_table("table_searched_rows")
    changed = piece.by_table("table_rows") - searched if operation == INSERT else searched
    items = np.flatnonzero((codes == code) & (changed > 0) & (searched >= 0))
    rows = piece.table_owners[items]

    _, connection, traffic = np.unique(piece.ints("connection"), return_inverse=True, return_counts=True)
    is_large = changed[items] >= _LEAST_ROWS
    is_job = np.bincount(connection[rows[is_large]], minlength=len(traffic)) >= _OWN_CONNECTION * traffic
    # Only the sampled writes tell an update from a delete.
    sample = sample_of(piece)
    differs = np.array([write.operation != operation for write in sample.writes], np.bool_) & (sample.tables == code)
    is_job[connection[np.intersect1d(sample.rows[differs], rows[is_large])]] = False
    is_batch = is_large & is_job[connection[rows]]

    time = piece.ints("commit_time")
    awaited = awaited_rows(piece)[rows]
    batch_before = look_up(rows[is_batch], np.searchsorted(rows[is_batch], rows) - 1, len(piece))
    seen = Seen(
        original_time=piece.ints("original_commit_time")[rows],
        commit_time=time[rows],
        rows=changed[items],
        size=piece.ints("bytes", 0)[rows],
        keys=piece.ints("keys", 0)[rows],
        distinct_keys=piece.ints("distinct_keys", 0)[rows],
        duration=piece.floats("duration")[rows],
        is_batch=is_batch,
        waits_for_all=time[rows] - time[awaited + 1] < _JUST_BEFORE,
        waits_for_last_batch=(awaited == batch_before) | (piece.row_of("conflict")[rows] >= batch_before),
    )
    return seen.only(np.union1d(np.flatnonzero(is_batch)[-MOST_BATCHES:], np.arange(len(rows))[-MOST_BATCHES:]))


def pilot_among(seen: Seen) -> Seen | None:
    """A pilot's batches are of much the same size."""
    found = seen.only(np.flatnonzero(seen.is_batch)[-MOST_BATCHES:])
    if len(found.rows) >= LEAST_BATCHES:
        found = found.only(np.abs(np.log2(found.rows / np.median(found.rows))) <= 1)
    return found if len(found.rows) >= LEAST_BATCHES else None


def described(pilot: Seen) -> Pilot:
    """A `duration` is up to a second too long, so the source's time for a batch lies between two bounds."""
    batch = round(np.median(pilot.rows))
    most, least = np.quantile(pilot.duration, [0, 0.75]) - [0, 1]
    low, high = (rounded(batch / seconds, 3) if seconds > 0 else None for seconds in (most, min(least, most)))
    return Pilot(len(pilot.rows), batch, iso_time(pilot.commit_time[0]), iso_time(pilot.commit_time[-1]), low, high)


def from_pilot(pilot: Seen, work: Floats, operation: str, costs: Costs) -> BatchProfile | None:
    """`work` has what each batch took on the replica, or NaN. The first also reads the upper pages of each index."""
    each = np.maximum(work - costs.transaction, work / 2) / pilot.rows
    rows = np.flatnonzero(each > 0)
    if len(rows) < LEAST_BATCHES:
        return None
    rows = rows[1:][each[rows[1:]] < _HELD_UP * np.median(each[rows])]
    average = float(np.average(each[rows], weights=pilot.rows[rows]))
    strays = each[rows] / average - 1
    # A server's chores come by the clock, so they hit more of a slow pilot's rows than of the job's.
    above = each[rows] - np.median(each[rows])
    plain = rows[above <= _UNUSUAL * np.median(np.abs(above))]
    seconds = float(np.average(each[plain], weights=pilot.rows[plain]))
    doubt = MARGIN + float(strays.std() / np.sqrt(len(rows)))
    spared = spared_share(pilot, operation)
    likely, most = seconds / (1 - min(spared, USUALLY_SPARED)), average / (1 - min(spared, _MOST_SPARED))
    batches = BatchProfile(PILOT, likely, seconds / doubt, most * doubt, luck=strays * np.sqrt(pilot.rows[rows]))
    batches = _shaped_like(pilot, batches)
    # An index splits one page at a time, so inserts that may spend all their time on that do not overlap.
    splits = float(np.median(pilot.size / pilot.rows)) / _PAGE_BYTES
    if operation == INSERT and batches.overlap == PARALLEL and seconds <= splits * _SLOW_SPLIT:
        return replace(batches, overlap=SERIAL)
    return batches


def spared_share(pilot: Seen, operation: str) -> float:
    """Between a pilot's deletes, InnoDB's purge reads the next page, to merge it. A real job leaves it no time to.

    This is that page's share of a batch. It is an upper bound, since a log may hold less of a row than a page does.
    """
    return _PAGE_BYTES / float(np.median(pilot.size + _ROW_HEADER * pilot.rows)) if operation == DELETE else 0.0


def from_costs(job: BatchJob, seen: Seen, costs: Costs, reads_pages: bool) -> BatchProfile:
    """The usual writes find their pages cached, and a job may not."""
    table = costs.tables.get(job.table, TableCosts(insert=costs.row * costs.cached, search=costs.row))
    seconds = table.insert if job.operation == INSERT else table.search + table.scan
    high = seconds * _WIDE + (_COLD_ROW if reads_pages else 0)
    batches = BatchProfile(TABLE if job.table in costs.tables else ASSUMED, seconds, seconds / _WIDE, high)
    return _shaped_like(seen, batches) if len(seen.rows) else batches


def _shaped_like(seen: Seen, batches: BatchProfile) -> BatchProfile:
    overlap = PARALLEL
    if seen.waits_for_all.mean() > 0.5:
        overlap = ALONE
    elif seen.waits_for_last_batch.mean() > 0.5:
        overlap = SERIAL
    size, keys, distinct_keys = (
        max(1.0, float(np.median(each / seen.rows)))
        for each in (seen.size - EMPTY_BYTES, seen.keys, seen.distinct_keys)
    )
    return replace(batches, overlap=overlap, size=size, keys=keys, distinct_keys=distinct_keys)
