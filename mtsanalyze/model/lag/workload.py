"""This sorts transactions into kinds, and adds up each kind's work in an incident and in the calm time before it."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.clocks import write_sets
from mtsanalyze.model.lag import constants
from mtsanalyze.model.lag.constants import CALM_ROWS, CALM_SECONDS, SECOND
from mtsanalyze.model.lag.timing import ApplierTiming
from mtsanalyze.model.piece import NOTHING, look_up
from mtsanalyze.mysql.families import families
from mtsanalyze.records.findings import Work
from mtsanalyze.support.compiled import Floats, Ints


class Kind(NamedTuple):
    """Every row log shows these of every transaction. Its statement is known only for a sample."""

    family: str  # of the table in which it changes most rows
    searches: bool  # it updates or deletes there
    is_batch: bool


@dataclass(frozen=True)
class Calm:
    seconds: float = 0.0
    work: dict[Kind, Work] = field(default_factory=dict)
    is_whole: bool = False  # earlier logs would add nothing

    @cached_property
    def busy(self) -> float:
        """The applier had work for this share of the time."""
        return sum(work.seconds for work in self.work.values()) / max(self.seconds, constants.TINY)


class Workload:
    def __init__(self, timing: ApplierTiming, max_lag: float, earlier: Calm) -> None:
        self.timing = timing
        self._earlier = earlier
        piece = timing.piece
        codes, _, names = piece.tables
        rows = np.maximum(0, piece.by_table("table_rows"))
        item = _largest_item(piece.table_owners, rows, len(piece))
        self.table = np.where(piece.kinds == write_sets.DDL, NOTHING, look_up(codes, item, NOTHING))
        self.rows = look_up(rows, item, 0)

        family_of = families(names)
        self._families, family = np.unique([family_of[name] for name in names], return_inverse=True)
        searches = look_up(piece.by_table("table_searched_rows"), item, 0) > 0
        kind = 4 * look_up(family, self.table, 0) + 2 * searches + (self.rows >= constants.BATCH_ROWS)
        self.kinds = np.where(self.table == NOTHING, NOTHING, kind)

        # The lag of an episode begins low. All of one in which it got high is left out, since that is when it rose.
        begins = timing.caught_up.copy()
        begins[1:] |= timing.lag[:-1] <= constants.LOW_LAG * max_lag
        self._episodes = begins.cumsum()
        is_troubled = np.bincount(self._episodes, timing.lag > max_lag / 2) > 0
        self._calm_rows = np.flatnonzero(~is_troubled[self._episodes])
        self._gaps = np.diff(np.maximum.accumulate(timing.due), prepend=timing.due[0]) / SECOND
        self._calm_time = np.concatenate([[0], self._gaps[self._calm_rows].cumsum()])

    def kind(self, code: int) -> Kind:
        return Kind(str(self._families[code // 4]), bool(code & 2), bool(code & 1))

    def onset(self, row: int) -> int:
        return int(np.searchsorted(self._episodes, self._episodes[row]))

    def calm_before(self, onset: int, ramp: float = 0.0) -> Calm:
        """A job may have run for a while before the lag showed it, so the last `ramp` seconds are left out."""
        end = int(np.searchsorted(self._calm_rows, onset))
        waited = self._gaps[onset : onset + 1].sum()
        if (ramp := min(ramp, self._calm_time[end] / 2)) > waited:
            end = int(np.searchsorted(self._calm_time, self._calm_time[end] + waited - ramp, "right")) - 1
            waited = 0
        reached = int(np.searchsorted(self._calm_time, self._calm_time[end] - CALM_SECONDS, "right")) - 1
        first = max(0, reached, end - CALM_ROWS)
        seconds = self._calm_time[end] - self._calm_time[first] + waited
        work = {self.kind(code): each for code, each in self.work_of(self._calm_rows[first:end]).items()}
        if reached >= 0 or end >= CALM_ROWS:
            return Calm(float(seconds), work, is_whole=True)
        joined = defaultdict(Work, self._earlier.work)
        for kind, each in work.items():
            joined[kind] = joined[kind].joined(each)
        return Calm(float(seconds) + self._earlier.seconds, dict(joined), self._earlier.is_whole)

    def work_of(self, rows: Ints, seconds: Floats | None = None) -> dict[int, Work]:
        """Add up the work by the code of its kind."""
        rows = rows[self.kinds[rows] != NOTHING]
        seconds = self.timing.held if seconds is None else seconds
        amounts = None, self.rows[rows], self.timing.piece.ints("bytes", 0)[rows], seconds[rows]
        sums = np.array([np.bincount(self.kinds[rows], amount) for amount in amounts])
        return {code: Work(*sums[:, code].tolist()) for code in np.flatnonzero(sums[0]).tolist()}


def _largest_item(owners: Ints, rows: Ints, count: int) -> Ints:
    """Give each transaction's place in its list of tables that has most rows; of equals, the first."""
    most = np.zeros(count, np.int64)
    np.maximum.at(most, owners, rows)
    items = np.flatnonzero(rows == most[owners])[::-1]
    found = np.full(count, NOTHING)
    found[owners[items]] = items
    return found
