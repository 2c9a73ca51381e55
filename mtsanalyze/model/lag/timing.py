"""This shows how the applier got on with the transactions of one channel in one piece."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtsanalyze.model import gtids
from mtsanalyze.model.lag.applied import ORIGIN, AppliedLog, count_workers
from mtsanalyze.model.lag.constants import MOST_RESTARTS, ROUNDS_AFTER_RESTART, SECOND
from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.support.compiled import Flags, Floats, Ints


@dataclass(frozen=True)
class ApplierTiming:
    """Moments are microseconds by the replica's clock, and lengths of time are seconds."""

    piece: Piece
    applied: AppliedLog
    due: Ints  # its original commit time, plus any delay or skew
    arrival: Ints  # later than `due` where a server in between is known to have been behind
    commit_before: int  # of the transaction before the first; the first one's own if that is not known
    lag_before: float

    def __len__(self) -> int:
        return len(self.piece)

    @cached_property
    def lag(self) -> Floats:
        return (self.applied.commit - self.due) / SECOND

    @cached_property
    def previous_commit(self) -> Ints:
        return np.concatenate([[self.commit_before], self.applied.commit[:-1]])

    @cached_property
    def caught_up(self) -> Flags:
        """Nothing was outstanding when it became due."""
        return self.previous_commit <= self.due

    @cached_property
    def rise(self) -> Floats:
        """It added this much to the lag."""
        before = np.concatenate([[self.lag_before], self.lag[:-1]])
        return self.lag - np.where(self.caught_up, 0, before)

    @cached_property
    def late(self) -> Floats:
        """The applier had nothing to do for this long, because it had not arrived."""
        return np.maximum(0, self.arrival - np.maximum(self.previous_commit, self.due)) / SECOND

    @cached_property
    def held(self) -> Floats:
        """It was the oldest transaction outstanding for this long. These add up to the applier's busy time."""
        return np.maximum(0, self.applied.commit - np.maximum(self.previous_commit, self.arrival)) / SECOND

    @cached_property
    def starts(self) -> Ints:
        """A worker's first transaction may have waited for another worker, so it begins no sooner than it must."""
        is_first = self.applied.previous == NOTHING
        workers = self.applied.workers or 1
        freed = np.concatenate([np.full(workers, self.commit_before), self.applied.commit])[: len(self)]
        return self.applied.starts(np.where(is_first, np.maximum(self.arrival, freed), self.arrival))

    @cached_property
    def took(self) -> Floats:
        """It spent at most this long on its worker, with the wait for its turn to commit."""
        return (self.applied.commit - self.starts) / SECOND

    @cached_property
    def overtaken(self) -> Flags:
        """One that came later on the same server committed first. A clock or a group can make times step back too."""
        origin = self.piece.ints(ORIGIN)
        steps_back = (np.diff(self.applied.original) < 0) & (np.diff(origin) == 0)
        if steps_back.any():
            _, sources, numbers = gtids.split([self.piece.column("gtid")])
            steps_back &= (np.diff(sources) == 0) & (np.diff(numbers) <= 0)  # anonymous ones have one number
        return np.concatenate([[False], steps_back])

    @cached_property
    def restarts(self) -> Ints:
        """From each of these rows on, no earlier worker thread is seen again."""
        rows = np.flatnonzero(self.applied.thread != NOTHING)
        previous = self.applied.previous[rows]
        reaches_back = np.where(previous == NOTHING, rows, previous)
        earliest_to_come = np.minimum.accumulate(reaches_back[::-1])[::-1]
        # An idle applier gives its first worker everything, and after a restart threads have higher ids.
        thread = self.applied.thread[rows]
        is_new = (earliest_to_come == rows)[1:] & (thread[1:] > np.maximum.accumulate(thread)[:-1])
        return rows[1:][is_new & (rows[1:] < len(self) - ROUNDS_AFTER_RESTART * (self.applied.workers or 1))]

    def workers_by_row(self, otherwise: int) -> Ints:
        """An applier that is restarted may come back with another number of them."""
        edges = [0, *self.restarts[:MOST_RESTARTS].tolist(), len(self)]
        workers = np.full(len(self), self.applied.workers or otherwise)
        for first, end in itertools.pairwise(edges) if len(self.restarts) else ():
            workers[first:end] = count_workers(Piece(self.piece.table.slice(first, end - first))) or otherwise
        return workers
