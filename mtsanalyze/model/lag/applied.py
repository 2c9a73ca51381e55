"""A replica's own binary log shows when each transaction committed, and on which worker."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mtsanalyze.model import gtids
from mtsanalyze.model.lag.constants import OVERTAKEN
from mtsanalyze.model.piece import NOTHING, Piece, look_up, previous_alike
from mtsanalyze.model.replica.simulation import awaited_rows
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Flags, Ints

ORIGIN = "origin"  # this column tells servers apart by their server_id and, since two may share that, their UUID
_UUID_BITS = 31


@dataclass(frozen=True)
class AppliedLog:
    """Times are microseconds since 1970."""

    commit: Ints  # on the replica: after the wait for its turn, before the binary log's fsync
    original: Ints  # on the server where it began, by that server's clock
    awaits: Ints  # the last row that had to commit before it, as the replica's own tracker has it
    thread: Ints  # NOTHING where the log does not show the worker's
    previous: Ints  # the row that the same thread committed before it, or NOTHING
    workers: int | None

    def starts(self, arrival: Ints) -> Ints:
        """Each can start once it has arrived, what it awaits has committed, and its worker is free."""
        awaited = look_up(np.maximum.accumulate(self.commit), self.awaits, 0)
        worker_free = look_up(self.commit, self.previous, 0)
        return np.minimum(np.maximum.reduce([arrival, awaited, worker_free]), self.commit)


def applied_of(piece: Piece, workers: int | None = None) -> AppliedLog:
    """The piece holds only what one channel applied."""
    thread = worker_threads(piece)
    return AppliedLog(
        commit=piece.ints("commit_time"),
        original=piece.ints("original_commit_time"),
        awaits=awaited_rows(piece),
        thread=thread,
        previous=np.where(thread == NOTHING, NOTHING, previous_alike(thread)),
        workers=workers or count_workers(piece),
    )


def is_applied(commit: Ints, original: Ints) -> Flags:
    """A server's own transaction has one time for both. An unknown time is 0 or less."""
    return (original > 0) & (commit > 0) & (original != commit)


def applied_only(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Leave out the replica's own writes, and what has no original commit time."""
    for batch in batches:
        kept = is_applied(arrays.ints_of(batch["commit_time"]), arrays.ints_of(batch["original_commit_time"]))
        if kept.all():
            yield batch
        elif kept.any():
            yield batch.filter(arrays.to_arrow(kept))


def with_origins(piece: Piece) -> Piece:
    sources, codes, _ = gtids.split([piece.column("gtid")])
    uuids = np.array([zlib.crc32(source.partition(":")[0].encode()) >> 1 for source in sources], np.int64)
    origins = piece.ints("server_id", 0) << _UUID_BITS | look_up(uuids, codes, 0)
    return Piece(piece.table.append_column(ORIGIN, arrays.to_arrow(origins)))


def server_id_of(origin: int) -> int:
    return origin >> _UUID_BITS


def worker_threads(piece: Piece) -> Ints:
    """A worker logs its own thread id with rows, but the client's with a statement, and keeps that from then on."""
    return np.where(piece.ints("statements", 0) > 0, NOTHING, piece.ints("thread_id"))


def count_workers(piece: Piece) -> int | None:
    """Count the most threads that were in use at one time. A worker that never got work leaves no trace.

    A restarted applier has new threads, and a statement changes its worker's id. So a thread counts only from its
    first transaction to its last, and afresh after each statement.
    """
    thread = worker_threads(piece)
    rows = np.flatnonzero(thread != NOTHING)
    if not len(rows):
        return None
    statements_before = np.cumsum(piece.ints("statements", 0) > 0)[rows]
    threads = statements_before << 32 | thread[rows]
    firsts = np.unique(threads, return_index=True)[1]
    lasts = len(threads) - 1 - np.unique(threads[::-1], return_index=True)[1]
    begun = np.arange(1, len(firsts) + 1)
    ended = np.searchsorted(np.sort(lasts), np.sort(firsts))
    return int((begun - ended).max())


def channels(piece: Piece) -> list[Flags]:
    """Give the rows of each replication channel. Origins that share a worker came through one, as in a chain.

    Workers of two channels can log the same thread id, that of a client on each source. So origins of which one
    goes on while the other waits are kept apart even then.
    """
    origin = piece.ints(ORIGIN)
    if origin.min() == origin.max():
        return [np.ones(len(piece), np.bool_)]
    thread = worker_threads(piece)
    found: list[tuple[set[int], set[int]]] = []  # origins and threads
    for each in np.unique(origin).tolist():
        origins = {each}
        threads = set(np.unique(thread[origin == each]).tolist()) - {NOTHING}
        for joined in [channel for channel in found if channel[1] & threads]:
            if _overtake(piece, origin == each, np.isin(origin, list(joined[0]))):
                continue
            found.remove(joined)
            origins |= joined[0]
            threads |= joined[1]
        found.append((origins, threads))
    return [np.isin(origin, list(origins)) for origins, _ in found]


def _overtake(piece: Piece, some: Flags, others: Flags) -> bool:
    """Say whether one of either kind commits right after a much younger one of the other, skew or no skew."""
    original = piece.ints("original_commit_time")
    lag = piece.ints("commit_time") - original
    skew = np.where(some, lag[some].min(), lag[others].min())
    rows = np.flatnonzero(some | others)
    older_by = -np.maximum(np.diff(original[rows]), np.diff((original + skew)[rows]))
    return bool(((older_by > OVERTAKEN) & np.diff(some[rows])).any())
