"""Replaying a stream at its real commit times, with the backlog carried from each piece to the next."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mtsanalyze.model.replica.simulation import Simulation, worker_counts
from mtsanalyze.records.settings import MOST_WORKERS
from mtsanalyze.records.summary import Forecast, LagPoint, iso_time, rounded
from mtsanalyze.support.compiled import Floats, Ints

MOST_HEADROOM = 1000.0
_POINTS = 120
_FACTORS = MOST_HEADROOM / 2.0 ** np.arange(20)[::-1]
_REFINEMENTS = 2
_STEPS = 9

# Gives a stream's pieces in order, each with its commit times in microseconds, as often as it is called.
Replay = Callable[[], Iterable[tuple[Simulation, Ints]]]


@dataclass
class _Attempt:
    workers: int
    rate: float = 1.0  # of the writes, over the real one
    gives_up_at: float = np.inf
    now: float = 0.0
    peak: float = 0.0

    def apply(self, simulation: Simulation, arrival: Floats, into: Floats) -> Floats:
        arrival = arrival if self.rate == 1 else arrival / self.rate
        settled = simulation.with_load(arrival=arrival).settled(self.workers, self.now, into)
        self.now = float(settled[-1])
        lag = np.subtract(settled[1:], arrival, out=settled[1:])
        self.peak = max(self.peak, float(lag.max()))
        return lag


def forecast(
    stream: str,
    replay: Replay,
    span: tuple[int, int],
    workers: int,
    counts: Sequence[int],
    max_lag: float,
    backlog: float | None,
) -> Forecast:
    """`span` has the first and the last commit time."""
    seconds = (span[1] - span[0]) / 1e6
    by_workers = {count: _Attempt(count) for count in sorted({*worker_counts(32), *counts, workers, MOST_WORKERS})}
    by_rate = [_Attempt(workers, float(factor), max_lag) for factor in _FACTORS]
    lags = np.zeros(_POINTS)
    peak_time = span[0]
    busy = dict.fromkeys(by_workers, 0.0)  # the seconds that all the work takes, by workers
    longest = 0.0
    applier = ""
    for simulation, arrival, scratch in _arrivals(replay, span[0]):
        earlier_peak = by_workers[workers].peak
        lag = by_workers[workers].apply(simulation, arrival, scratch)
        np.maximum.at(lags, np.minimum(arrival * (_POINTS / max(seconds, 1e-6)), _POINTS - 1).astype(np.int64), lag)
        if by_workers[workers].peak > earlier_peak:
            peak_time = span[0] + round(arrival[lag.argmax()] * 1e6)
        _advance([run for run in by_workers.values() if run.workers != workers] + by_rate, simulation, arrival, scratch)
        applier = simulation.applier
        busy = {count: busy[count] + more for count, more in simulation.curve(by_workers).items()}
        longest = max(longest, float(simulation.load.work.max()))
    load = busy[workers] / seconds if seconds else None
    peak = by_workers[workers].peak
    backlog = by_workers[workers].peak if backlog is None else backlog
    # A short log ends before the lag of a load that cannot be sustained has grown.
    enough = (count for count, run in by_workers.items() if run.peak <= max_lag and busy[count] <= (seconds or np.inf))
    fewest = next(enough, None)
    return Forecast(
        stream=stream,
        applier=applier,
        workers=workers,
        max_lag_seconds=max_lag,
        peak_lag_seconds=rounded(peak),
        peak_lag_time=iso_time(peak_time),
        headroom=rounded(_headroom(replay, span[0], by_rate), 3),
        sustained_headroom=rounded(1 / load, 3) if load else None,
        backlog_seconds=rounded(backlog),
        catch_up_seconds=catch_up_seconds(backlog * load, load) if load else None,
        fewest_workers=fewest,
        obstacle=None if fewest else _obstacle(by_workers[MOST_WORKERS].peak, longest, max_lag),
        peak_lag_by_workers={count: rounded(run.peak) for count, run in by_workers.items()},
        lag=[
            LagPoint(iso_time(span[0] + round(i * seconds * 1e6 / _POINTS)), rounded(lags[i], 4))
            for i in np.flatnonzero(lags)
        ],
    )


def catch_up_seconds(backlog_work: float, load: float) -> float | None:
    """While the replica works off a backlog, new writes take `load` of its time. None if they take it all."""
    return rounded(backlog_work / (1 - load), 4) if load < 1 else None


def _arrivals(replay: Replay, first_time: int) -> Iterable[tuple[Simulation, Floats, Floats]]:
    latest = first_time
    for simulation, times in replay():
        times = np.maximum.accumulate(np.maximum(times, latest))  # nothing arrives before what precedes it in the log
        latest = int(times[-1])
        yield simulation, (times - first_time) / 1e6, np.empty(len(times) + 1)


def _advance(runs: Iterable[_Attempt], simulation: Simulation, arrival: Floats, scratch: Floats) -> None:
    for run in runs:
        if run.peak <= run.gives_up_at:
            run.apply(simulation, arrival, scratch)


def _headroom(replay: Replay, first_time: int, runs: list[_Attempt]) -> float:
    low = 0.0
    high = np.inf
    for refinement in range(_REFINEMENTS + 1):
        high = min([run.rate for run in runs if run.peak > run.gives_up_at], default=high)
        low = max([run.rate for run in runs if run.rate < high], default=low)
        if low in (0, MOST_HEADROOM) or refinement == _REFINEMENTS:
            break
        runs = [
            _Attempt(runs[0].workers, rate, runs[0].gives_up_at)
            for rate in np.geomspace(low, high, _STEPS + 1)[1:-1].tolist()
        ]
        for simulation, arrival, scratch in _arrivals(replay, first_time):
            _advance(runs, simulation, arrival, scratch)
    return low


def _obstacle(least_peak: float, longest: float, max_lag: float) -> str:
    if longest > max_lag:
        return f"one transaction alone takes {longest:.3g} s"
    if least_peak <= max_lag:
        return f"even {MOST_WORKERS} workers apply less than is written"
    return f"even {MOST_WORKERS} workers reach {least_peak:.3g} s, because transactions wait for each other"
