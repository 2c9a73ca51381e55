"""Merging a job's batches into the usual load, and applying both with the simulator of `forecast`."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.appliers.coordinator import Coordinator
from mtsanalyze.model.job.batches import BatchProfile
from mtsanalyze.model.piece import NOTHING
from mtsanalyze.model.replica.scheduler import UNLIMITED
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.records.job_plan import ALONE, ASSUMED, SERIAL
from mtsanalyze.support.compiled import Floats, Ints

MOST_TRANSACTIONS = 1 << 18  # in one simulation
_ENOUGH_SECONDS = 300  # for the lag to settle, or to show its slope
_ENOUGH_BATCHES = 50
_EVENT_BYTES = 8192.0  # binlog_row_event_max_size
_USUAL_ROW_BYTES = 200


class Writes(NamedTuple):
    """These are transactions in log order. The last three columns are 0 for one that cannot fill a queue."""

    arrival: Floats
    distance: Ints  # back to the one that it awaits
    work: Floats
    need: Floats  # the replica's seconds for it, when there is a backlog
    events: Floats
    size: Floats
    largest_event: Floats

    def only(self, chosen: np.ndarray) -> "Writes":
        return Writes(*(column[chosen] for column in self))


def writes_of(simulation: Simulation, workers: int, arrival: Floats) -> Writes:
    """For an applier without a coordinator, the load becomes one queue that moves at that applier's pace."""
    load = simulation.load
    need = np.diff(simulation.settled(workers))
    # The wait for a piece's first row is left out, or each repeat of a short log would drain the replica.
    distance = np.where(load.awaits > 0, np.arange(len(need)) - load.awaits, UNLIMITED)
    queued = np.zeros((3, len(need)))
    if not isinstance(simulation.scheduler, Coordinator):
        return Writes(arrival, distance, need, need, *queued)
    queued[:, load.heavy[:-1]] = load.events, load.size, load.largest_event
    return Writes(arrival, distance, load.work, need, *queued)


@dataclass(frozen=True)
class UsualLoad:
    """This is a stretch of the logs that repeats every `seconds`, on a replica with the settings of `simulation`."""

    writes: Writes
    seconds: float
    simulation: Simulation
    workers: int
    fixed: float  # a transaction's seconds, besides those of its rows
    history_size: int
    is_one_queue: bool = False

    def peak_lag(self, batches: BatchProfile, rows: int, batch: int, rate: float) -> float:
        """The job meets the busiest stretch. Past what is simulated, a backlog grows at an even pace."""
        lasts = rows / rate
        enough = max(2 * self.seconds, _ENOUGH_SECONDS, _ENOUGH_BATCHES * batch / rate)
        seconds = min(lasts, enough, MOST_TRANSACTIONS / (len(self.writes.work) / self.seconds + rate / batch))
        sizes = np.minimum(batch, rows - batch * np.arange(math.ceil(min(rows, seconds * rate) / batch)))
        merged = self._merged(self._busiest(seconds), batches, sizes, np.arange(len(sizes)) * batch / rate)
        peak = float((merged.settled(self.workers)[1:] - merged.load.arrival).max())
        if seconds < lasts:
            busy = merged.with_load(arrival=np.empty(0)).seconds(self.workers) / seconds
            peak += max(0.0, busy - 1) * (lasts - seconds)
        return peak

    def own_peak(self) -> tuple[float, float]:
        """Return the peak lag without a job, and its time."""
        nothing = BatchProfile(ASSUMED, 0.0, 0.0, 0.0)
        alone = self._merged(self.writes, nothing, np.ones(1, np.int64), self.writes.arrival[:1])
        lags = alone.settled(self.workers)[1:] - alone.load.arrival
        return float(lags.max()), float(alone.load.arrival[lags.argmax()])

    def _busiest(self, seconds: float) -> Writes:
        """Return so many seconds of the load, from the place at which they hold the most work."""
        count = len(self.writes.work)
        laps, rest = divmod(seconds, self.seconds)
        arrival = np.concatenate([self.writes.arrival, self.writes.arrival + self.seconds])
        needed = np.concatenate([[0], np.tile(self.writes.need, 2).cumsum()])
        ends = np.searchsorted(arrival, arrival[:count] + rest)
        first = int(np.argmax(needed[ends] - needed[:count]))
        lap, row = np.divmod(np.arange(first, ends[first] + int(laps) * count), count)
        return self.writes.only(row)._replace(arrival=arrival[row] + lap * self.seconds - arrival[first])

    def _merged(self, usual: Writes, batches: BatchProfile, sizes: Ints, arrival: Floats) -> Simulation:
        before = np.searchsorted(usual.arrival, arrival)
        ours = before + np.arange(len(sizes))
        theirs = np.delete(np.arange(len(usual.work) + len(sizes)), ours)
        awaits = np.full(len(theirs) + len(ours) + 1, NOTHING)
        awaited = np.arange(len(theirs)) - usual.distance
        awaits[theirs] = np.where(awaited >= 0, theirs[np.maximum(awaited, 0)], NOTHING)
        # The coordinator hands out in order, so if the next transaction waits for a batch, all the later ones do.
        if batches.overlap == ALONE or sizes[0] * batches.keys > self.history_size:
            awaits[ours] = ours - 1
            awaits[ours + 1] = ours
        else:
            if batches.overlap == SERIAL:
                awaits[ours[1:]] = ours[:-1]
            fitting = (self.history_size / sizes[0] - batches.keys) // batches.distinct_keys + 1
            overflows = ours[int(fitting) :: int(fitting) + 1]
            awaits[overflows + 1] = overflows

        luck = np.maximum(0, 1 + np.resize(batches.luck, len(sizes)) / np.sqrt(sizes))
        size = np.insert(usual.size, before, sizes * (batches.size or _USUAL_ROW_BYTES))
        heavy = np.flatnonzero(size)
        return self.simulation.with_load(
            awaits=awaits[:-1],
            work=np.insert(usual.work, before, self.fixed + batches.page_wait + sizes * batches.seconds * luck),
            arrival=np.insert(usual.arrival, before, arrival),
            heavy=np.append(heavy, len(size)),
            events=np.insert(usual.events, before, 1 + size[ours] / _EVENT_BYTES)[heavy],
            size=size[heavy],
            largest_event=np.insert(usual.largest_event, before, _EVENT_BYTES)[heavy],
        )

    def with_a_coordinator(self) -> "UsualLoad":
        """Under any other applier, the batches take their turns in the one queue that `writes_of` made."""
        if isinstance(self.simulation.scheduler, Coordinator):
            return self
        simulation = replace(self.simulation, scheduler=Coordinator()).with_limits(fsync=0.0, core_share=0.0)
        fixed = self.fixed + 2 * self.simulation.limits.fsync
        return replace(self, simulation=simulation, workers=1, fixed=fixed, is_one_queue=True)
