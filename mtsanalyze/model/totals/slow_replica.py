"""Would even a slow replica keep up? That bounds the risk where nothing is known of the real one's speed.

The slow replica has one worker, and the worst storage that the benchmarks' rig was run with. It gets the writes half
again as fast as they came, since "no risk" means that they can grow by that much.
"""

import msgspec
import numpy as np

from mtsanalyze.model.clocks.write_sets import DDL, MIXED, STATEMENT
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica.costs import Effort
from mtsanalyze.records.summary import ENOUGH_HEADROOM, SlowReplica, rounded
from mtsanalyze.support.compiled import Flags, Floats

_ROW_SECONDS = 0.010  # every row reads a page from storage
_COMMIT_SECONDS = 0.009  # two fsyncs of 4 ms, and the transaction's own work
_DDL_SECONDS = 0.1  # beside its time on the source, for the files that it makes and syncs
_SLOWER_THAN_SOURCE = 5  # for DDL, and for what took the source long, such as a delete that cascades
_MINUTE = 60


class Queue(msgspec.Struct):
    """This is how the slow replica fares on a run of transactions, if it is idle before them. Times are seconds."""

    work: float = 0.0
    end: float = 0.0  # when it has applied the last
    peak_lag: float = 0.0
    reach: float = 0.0  # if it can begin only at time T, its lag peaks at T + reach at least
    busiest_minute: float = 0.0

    def then(self, later: "Queue") -> "Queue":
        if not (self.work and later.work):
            return later if later.work else self
        return Queue(
            work=self.work + later.work,
            end=max(later.end, self.end + later.work),
            peak_lag=max(self.peak_lag, later.peak_lag, self.end + later.reach),
            reach=max(self.reach, self.work + later.reach),
            busiest_minute=max(self.busiest_minute, later.busiest_minute),
        )


class Unbounded(msgspec.Struct):
    """No bound holds for these, since a replica may read a whole table for each."""

    statements: int = 0
    searched: dict[str, int] = {}  # the transactions that update or delete there, and do not show it to have a key
    keyed: dict[str, int] = {}  # those that show a table to have a primary key


def queue_of(piece: Piece, effort: Effort) -> Queue:
    times = np.maximum.accumulate(piece.ints("commit_time")) / 1e6
    if times[0] <= 0:
        return Queue()
    is_ddl = piece.kinds == DDL
    # exec_time counts the ticks of a clock, so over many short DDL it adds up to their true time.
    on_source = np.where(is_ddl, np.maximum(piece.ints("exec_time", 0), 0), effort.seconds)
    work = _COMMIT_SECONDS + _ROW_SECONDS * effort.rows + _DDL_SECONDS * is_ddl + _SLOWER_THAN_SOURCE * on_source
    done = np.cumsum(work)
    arrival = times / ENOUGH_HEADROOM
    finish = done + np.maximum.accumulate(arrival - (done - work))
    return Queue(
        work=float(done[-1]),
        end=float(finish[-1]),
        peak_lag=float((finish - arrival).max()),
        reach=float((done - arrival).max()),
        busiest_minute=_busiest_minute(times, work, done),
    )


def _busiest_minute(times: Floats, work: Floats, done: Floats) -> float:
    firsts = np.searchsorted(times, np.arange(times[0], times[-1] + 1, max(1, (times[-1] - times[0]) / len(times))))
    firsts = firsts[firsts < len(times)]
    lasts = np.searchsorted(times, times[firsts] + _MINUTE) - 1
    return float((done[lasts] - done[firsts] + work[firsts]).max())


def unbounded_in(piece: Piece) -> Unbounded:
    codes, _, names = piece.tables
    shows_keys = _shows_keys(piece)[piece.table_owners]
    # A part that was saved without this column gives -1, and so may search too.
    searches = (piece.by_table("table_searched_rows") != 0) & (piece.kinds != DDL)[piece.table_owners]

    def counted(chosen: Flags) -> dict[str, int]:
        counts = np.bincount(codes[chosen], minlength=len(names))
        return {names[code]: int(counts[code]) for code in np.flatnonzero(counts).tolist()}

    statements = int(np.isin(piece.kinds, (STATEMENT, MIXED)).sum())
    return Unbounded(statements, counted(searches & ~shows_keys), counted(shows_keys))


def _shows_keys(piece: Piece) -> Flags:
    """Its keys are known, or it may pass its own connection's last transaction, which takes a whole write set."""
    are_known = (piece.ints("keys", 0) > 0) & ~piece.is_any_of("key_doubt", "unknown")
    last_committed = piece.ints("last_committed")
    passes_own = piece.has_clock & (last_committed > 0) & (piece.ints("session_parent") > last_committed)
    shows: Flags = (are_known | passes_own) & ~piece.known("keyless_table")
    return shows


def figures(queue: Queue, unbounded: Unbounded, seconds: float) -> SlowReplica | None:
    """`seconds` is the time that the logs cover."""
    if not (queue.work and seconds):
        return None
    unkeyed = sorted(unbounded.searched.keys() - unbounded.keyed.keys(), key=lambda n: (-unbounded.searched[n], n))
    return SlowReplica(
        busy=rounded(max(queue.busiest_minute / _MINUTE, queue.work / seconds), 3),
        peak_lag_seconds=rounded(queue.peak_lag, 3),
        statements=unbounded.statements,
        may_scan=unkeyed[0] if unkeyed else None,
    )
