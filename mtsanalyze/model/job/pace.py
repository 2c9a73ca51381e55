"""The batch and the pace with the earliest finish."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mtsanalyze.model.job.batches import BatchProfile
from mtsanalyze.model.job.merging import UsualLoad
from mtsanalyze.records.job_plan import BATCHES, QUIET_HOURS, SHORTEST_INTERVAL
from mtsanalyze.records.summary import rounded

_RATES = [rounded(rate, 3) for rate in np.geomspace(1, 1e6, 700)]  # 2% apart
_DAY = 86400
_WORTH_A_LARGER_BATCH = 1.05  # which holds its locks longer

T = TypeVar("T")


@dataclass(frozen=True)
class Search:
    """A pace holds if the lag stays within `max_lag` at the high end of the batches' cost."""

    load: UsualLoad
    batches: BatchProfile
    rows: int
    max_lag: float
    source_rate: float  # the most that the source can do

    def worst_lag(self, batch: int, rate: float) -> float:
        return self.load.peak_lag(self.batches.at_worst(), self.rows, batch, rate)

    def chosen(self, batch: int | None, rate: float | None) -> tuple[int, float] | None:
        """Fill in what is left out. Return None if no pace holds."""
        sizes = [batch] if batch else sorted({min(size, self.rows) for size in BATCHES})
        if rate:
            possible = [size for size in sizes if size >= rate * SHORTEST_INTERVAL] or sizes[-1:]
            return min(possible, key=lambda size: self.worst_lag(size, rate)), rate
        best = None
        for size in sizes:
            if faster := self.fastest(size, above=best[1] * _WORTH_A_LARGER_BATCH if best else 0):
                best = size, faster
        return best

    def fastest(self, batch: int, above: float = 0) -> float | None:
        rates = [rate for rate in _RATES if above < rate <= min(batch / SHORTEST_INTERVAL, self.source_rate)]
        return self._last_that_holds(rates, lambda rate: self.worst_lag(batch, rate))

    def largest_each_second(self, most: float | None) -> int | None:
        """pt-archiver sleeps in whole seconds, so its batch is its pace."""
        sizes = sorted(
            {min(round(rate), self.rows) for rate in _RATES if rate <= min(most or BATCHES[-1], BATCHES[-1])}
        )
        return self._last_that_holds(sizes, lambda size: self.worst_lag(size, size))

    def _last_that_holds(self, rising: Sequence[T], lag: Callable[[T], float]) -> T | None:
        if not rising or lag(rising[0]) > self.max_lag:
            return None
        return rising[bisect.bisect_right(rising, self.max_lag, lo=1, key=lag) - 1]


def seconds_with_quiet_hours(rows: int, rate: float, quiet_rate: float, start: float) -> float:
    """`start` is in seconds since a beginning of the quiet hours."""
    quiet = QUIET_HOURS * 3600
    times = [0, quiet, _DAY]
    done = [0, quiet * quiet_rate, quiet * quiet_rate + (_DAY - quiet) * rate]  # since the quiet hours began
    days, rest = divmod(rows + float(np.interp(start % _DAY, times, done)), done[-1])
    return days * _DAY + float(np.interp(rest, done, times)) - start % _DAY
