"""How long each transaction kept its worker, from the commit times in a replica's log.

A transaction commits in two stages, each with an fsync, and its commit time is taken between them. So from the commit
time of whatever let it start to its own, there pass its work and two fsyncs, and any wait for its turn.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.lag import applied
from mtsanalyze.model.piece import NOTHING, Piece, look_up
from mtsanalyze.model.replica.simulation import awaited_rows
from mtsanalyze.support.compiled import Flags, Floats, Ints

_QUICKEST = 0.01  # the share of the transactions that stands for the least time, without resting on one of them
_ENOUGH_WAITS = 30
_SAME_GROUP = 0.0002  # commit times of one group lie closer than this, and a quicker fsync cannot be told from them
_PEAK = 1.25  # the factor within which gaps count as the same
_OUT_OF_ORDER = 0.05  # more than the clocks of a source's commits are


@dataclass(frozen=True)
class Excerpt:
    """These are consecutive transactions of one channel, in the source's order."""

    piece: Piece
    awaits: Ints  # the last row that had to commit before each could start
    in_order: bool  # the replica preserved commit order


class CommitTimes(NamedTuple):
    """These are seconds, for each transaction of an excerpt."""

    commit: Floats
    released: Floats  # the commit time of what it had to wait for, or of its worker's last transaction
    original: Floats


class Observed(NamedTuple):
    work: Floats
    exact: Flags  # otherwise it may have waited for its turn, and `work` is an upper bound
    queued: Flags  # it was on the replica before it could start


def excerpt_of(piece: Piece) -> Excerpt:
    """Take the waits that the replica's own tracker logged. A COMMIT_ORDER tracker's say nothing of a start."""
    original = piece.ints("original_commit_time")
    same_origin = np.diff(piece.ints("server_id")) == 0
    if np.count_nonzero((np.diff(original) < 0) & same_origin) > _OUT_OF_ORDER * len(piece):
        order = np.argsort(original, kind="stable")
        awaited = look_up(np.argsort(order), _own_waits(piece)[order], NOTHING)
        awaits = np.minimum(awaited, np.arange(len(piece)) - 1)
        return Excerpt(Piece(piece.table.take(order)), awaits, in_order=False)
    return Excerpt(piece, _own_waits(piece), in_order=True)


def tracks_write_sets(piece: Piece) -> bool:
    """Under COMMIT_ORDER, a replica's transactions overlap with no more others than it has workers."""
    distance = piece.ints("sequence_number") - piece.ints("last_committed")
    return bool(np.quantile(distance, 0.99) > 2 * (applied.count_workers(piece) or 1))


def _own_waits(piece: Piece) -> Ints:
    if tracks_write_sets(piece):
        return awaited_rows(piece)
    return piece.row_of("conflict")


def timing_of(excerpt: Excerpt) -> CommitTimes:
    piece = excerpt.piece
    commit = piece.ints("commit_time")
    first = commit.min()
    log = applied.applied_of(piece)
    settled = look_up(np.maximum.accumulate(commit), excerpt.awaits, first)
    worker_free = look_up(commit, log.previous, first)
    # The coordinator hands out in order, so nothing starts before its predecessor.
    released = np.maximum.accumulate(np.maximum(settled, worker_free))
    original = piece.ints("original_commit_time")
    return CommitTimes((commit - first) / 1e6, (np.minimum(released, commit) - first) / 1e6, (original - first) / 1e6)


def quickest_turn(timings: list[CommitTimes]) -> tuple[float, bool]:
    """Return the least work and two fsyncs, and whether the replica was busy enough to show it by its own clock."""
    turns = np.concatenate([each.commit - each.released for each in timings])
    waited = np.concatenate([each.released > each.original + _least_lag(each) for each in timings])
    waited &= turns > 0
    if np.count_nonzero(waited) >= _ENOUGH_WAITS:
        return float(np.quantile(turns[waited], _QUICKEST)), True
    # A lag ends before the second fsync, so it is at least half a turn.
    lags = [lag for lag in map(_least_lag, timings) if lag > 0]
    seen = [turn for turn in [float(np.quantile(turns, _QUICKEST))] if turn > 0]
    fsync = fsync_of(timings, min([*seen, *(2 * lag for lag in lags)], default=_SAME_GROUP))
    return min([*seen, *(lag + fsync for lag in lags)], default=_SAME_GROUP), False


def fsync_of(timings: list[CommitTimes], turn: float) -> float:
    """Commit groups follow each other no faster than an fsync, so many gaps are just that long, and few are shorter."""
    gaps = np.sort(np.concatenate([np.diff(np.sort(each.commit)) for each in timings]))
    candidates = np.geomspace(_SAME_GROUP, max(_SAME_GROUP, 0.55 * turn), 64)

    def between(low: float, high: float) -> Ints:
        return np.searchsorted(gaps, candidates * high) - np.searchsorted(gaps, candidates * low)

    excess = between(1 / _PEAK, _PEAK) - 3 * between(0.4, 0.65)
    if turn < 2 * _SAME_GROUP or excess.max() < max(10, 0.005 * len(gaps)):
        return 0.0
    best = candidates[excess.argmax()]
    at_peak = gaps[(gaps >= best / _PEAK) & (gaps <= best * _PEAK)]
    return min(float(np.median(at_peak)), turn / 2)


def observed(excerpt: Excerpt, timing: CommitTimes, turn: float, fsync: float) -> Observed:
    # The least lag holds the network and the clocks' skew, and one quickest turn.
    arrived = timing.original + _least_lag(timing) - turn
    work = np.maximum(0, timing.commit - np.maximum(timing.released, arrived) - 2 * fsync)
    exact = np.ones(len(work), np.bool_)
    if excerpt.in_order:
        exact[1:] = np.diff(timing.commit) > max(min(_SAME_GROUP, turn / 2), fsync * _PEAK)
        exact[1:] |= timing.released[1:] >= timing.commit[:-1]
    return Observed(work, exact, timing.released >= arrived)


def _least_lag(timing: CommitTimes) -> float:
    return float(np.quantile(timing.commit - timing.original, _QUICKEST / 2))
