"""These are the plain figures of the transactions in the range: their counts, their peak, and the lag over time."""

import math
from collections.abc import Iterable

import numpy as np

from mtsanalyze.model.lag.applied import ORIGIN, server_id_of
from mtsanalyze.model.lag.constants import MOST_CHARTED, MOST_POINTS, MOST_RATES, SECOND
from mtsanalyze.model.lag.timing import ApplierTiming
from mtsanalyze.model.piece import spread
from mtsanalyze.model.totals.periods import WIDTHS, width_for
from mtsanalyze.records.columns import KINDS
from mtsanalyze.records.lag import Lag, OriginLag, WriteRates
from mtsanalyze.records.summary import LagPoint, iso_time, rounded
from mtsanalyze.support.compiled import Flags, Ints


class Extremes:
    """This keeps the highest value of each period, or the lowest. Periods are joined as the span grows."""

    def __init__(self, extreme: np.ufunc) -> None:
        self._extreme = extreme
        self.width = WIDTHS[0]
        self.starts: Ints = np.empty(0, np.int64)
        self.values: Ints = np.empty(0, np.int64)

    def add(self, times: Ints, values: Ints) -> None:
        times = np.concatenate([self.starts, times])
        values = np.concatenate([self.values, values])
        if not len(times):
            return
        self.width = max(self.width, width_for(int(np.ptp(times)), MOST_POINTS))
        order = np.argsort(times, kind="stable")
        starts = times[order] // self.width * self.width
        firsts = np.flatnonzero(np.diff(starts, prepend=-1))
        self.starts = starts[firsts]
        self.values = self._extreme.reduceat(values[order], firsts)


class Writes:
    """This adds up each table's rows in each period. Periods are joined as the span grows."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = {}
        self._width = WIDTHS[0]
        self._starts, self._tables, self._rows = np.empty((3, 0), np.int64)

    def add(self, timing: ApplierTiming, reported: Flags) -> None:
        piece = timing.piece
        codes, _, names = piece.tables
        items = np.flatnonzero(reported[piece.table_owners])
        if not len(items):
            return
        known = np.array([self._codes.setdefault(name, len(self._codes)) for name in names])
        times = np.concatenate([self._starts, timing.due[piece.table_owners[items]]])
        tables = np.concatenate([self._tables, known[codes[items]]])
        rows = np.concatenate([self._rows, np.maximum(0, piece.by_table("table_rows")[items])])
        self._width = max(self._width, width_for(int(np.ptp(times)), MOST_RATES))
        first = times.min() // self._width
        sums = np.bincount((times // self._width - first) * len(self._codes) + tables, rows)
        periods, self._tables = np.divmod(np.flatnonzero(sums), len(self._codes))
        self._starts = (first + periods) * self._width
        self._rows = sums[sums > 0]

    def rates(self, wanted: Iterable[str]) -> WriteRates | None:
        """The tables that are wanted come first, and then those with most rows."""
        if not len(self._starts):
            return None
        names = list(self._codes)
        largest = [names[code] for code in np.argsort(-np.bincount(self._tables, self._rows))[:MOST_CHARTED]]
        shown = [name for name in dict.fromkeys([*wanted, *largest]) if name in self._codes][:MOST_CHARTED]
        periods = (self._starts - self._starts.min()) // self._width

        def of(chosen: Flags) -> list[float]:
            return [rounded(rows * SECOND / self._width, 3) for rows in np.bincount(periods, self._rows * chosen)]

        tables = {name: of(self._tables == self._codes[name]) for name in shown}
        others = of(~np.isin(self._tables, [self._codes[name] for name in shown]))
        return WriteRates(iso_time(int(self._starts.min())), self._width / SECOND, tables, others)


class LagFigures:
    def __init__(self) -> None:
        self.last_origin = 0
        self.overtaking: set[str] = set()  # the tables of transactions that committed before earlier ones
        self.writes = Writes()
        self.origins: dict[int, OriginLag] = {}
        self._empty = 0
        self._highest = Extremes(np.maximum)
        self._first_time = math.inf
        self._peak: tuple[int, int, str | None] | None = None  # its lag, its commit time and its GTID
        self._last = 0, 0  # its lag and its commit time

    def add(self, timing: ApplierTiming, reported: Flags) -> None:
        rows = np.flatnonzero(reported)
        if not len(rows):
            return
        piece = timing.piece
        commit = timing.applied.commit[rows]
        original = timing.applied.original[rows]
        lag = commit - original
        origins = piece.ints(ORIGIN)[rows]
        self._chart(commit, original, np.maximum(timing.previous_commit, timing.due)[rows])
        self._empty += int(np.count_nonzero(piece.kinds[rows] == KINDS.index("empty")))
        codes, ends, names = piece.tables
        overtakers = spread(ends, np.flatnonzero(timing.overtaken) - 1)[1]
        self.overtaking |= {names[code] for code in np.unique(codes[overtakers]).tolist()}
        self.writes.add(timing, reported)
        self._first_time = min(self._first_time, int(commit[0]))
        at = int(lag.argmax())
        if self._peak is None or lag[at] > self._peak[0]:
            self._peak = int(lag[at]), int(commit[at]), piece.value("gtid", rows[at])
        if commit[-1] >= self._last[1]:
            self._last = int(lag[-1]), int(commit[-1])
            self.last_origin = int(origins[-1])
        for origin in np.unique(origins).tolist():
            own = lag[origins == origin] / SECOND
            before = self.origins.get(origin, OriginLag(server_id_of(origin), 0, math.inf, -math.inf))
            least = min(before.least_lag_seconds, float(own.min()))
            peak = max(before.peak_lag_seconds, float(own.max()))
            self.origins[origin] = OriginLag(before.server_id, before.transactions + len(own), least, peak)

    def as_lag(self, max_lag: float) -> Lag:
        if self._peak is None:
            return Lag(max_lag_seconds=max_lag)
        peak_lag, peak_time, peak_gtid = self._peak
        last_lag, last_time = self._last
        periods = zip(self._highest.starts.tolist(), self._highest.values.tolist(), strict=True)
        return Lag(
            max_lag_seconds=max_lag,
            peak_lag_seconds=peak_lag / SECOND,
            peak_lag_gtid=peak_gtid,
            peak_lag_time=iso_time(peak_time),
            last_lag_seconds=last_lag / SECOND,
            first_time=iso_time(int(self._first_time)),
            last_time=iso_time(last_time),
            transactions=sum(origin.transactions for origin in self.origins.values()),
            empty_transactions=self._empty,
            lag=[LagPoint(iso_time(start), lag / SECOND) for start, lag in periods],
        )

    def _chart(self, commit: Ints, original: Ints, waiting_since: Ints) -> None:
        """While nothing commits, the lag is the age of the transaction that is waiting."""
        self._highest.add(commit, commit - original)
        waits = np.flatnonzero(commit - waiting_since > self._highest.width)
        if not len(waits):
            return
        self._highest.add(waiting_since[waits], waiting_since[waits] - original[waits])
        width = self._highest.width
        ends = np.arange(waiting_since[waits].min() // width + 1, commit[waits].max() // width + 1) * width - 1
        waiting = waits[np.searchsorted(np.maximum.accumulate(commit[waits]), ends)]
        is_waiting = waiting_since[waiting] <= ends
        self._highest.add(ends[is_waiting], (ends - original[waiting])[is_waiting])
