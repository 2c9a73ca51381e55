"""The floor is the part of the lag that is not the applier's doing: SOURCE_DELAY, or a difference between two clocks.

A replica that is merely behind gains or loses ground. Only those two keep its lag coming back to one level.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.lag import constants
from mtsanalyze.model.lag.constants import CLOCK_STEP, CREEP, DELAY_ROUNDING, LEAST_LASTING, SECOND
from mtsanalyze.model.lag.figures import Extremes
from mtsanalyze.support.compiled import Flags, Ints


class Floor(NamedTuple):
    """Its times are in microseconds."""

    level: int = 0
    rounding: int = 0  # by which a delay lets the lag rise above its level
    is_explained: bool = True  # the log shows it to be a delay or a clock, and not just steady
    first: int = 0  # it holds from this one of its origin's transactions on


@dataclass
class FloorSigns:
    """These signs are of the transactions that began on one server, between two steps of a clock."""

    first: int = 0
    jump: int = 0  # of the lag, at the step with which they begin
    lowest: Extremes = field(default_factory=lambda: Extremes(np.minimum))
    # Each of these has two counts: within one of the source's seconds, and from one second to another.
    steps: Ints = field(default_factory=lambda: np.zeros(2, np.int64))
    pauses: Ints = field(default_factory=lambda: np.zeros(2, np.int64))
    whole_seconds: int = 0  # of the gaps between the replica's commits

    def add(self, commit: Ints, original: Ints) -> None:
        lag = commit - original
        self.lowest.add(commit, lag)
        gaps = np.diff(commit)
        self.whole_seconds += int(np.count_nonzero((gaps >= SECOND // 2) & ((gaps + CREEP) % SECOND <= 3 * CREEP)))
        is_new_second = np.diff(original // SECOND) != 0
        self.steps += np.bincount(is_new_second, minlength=2)
        self.pauses += np.bincount(is_new_second[np.diff(lag) > constants.PAUSE], minlength=2)

    @property
    def least(self) -> int:
        return int(self.lowest.values.min())

    def floor(self) -> Floor:
        if (self._goes_second_by_second() or self._creeps()) and self._keeps_within(DELAY_ROUNDING):
            return Floor(self.least, DELAY_ROUNDING)
        if self.least < 0 or self._keeps_within(constants.ONE_LEVEL):
            return Floor(self.least, is_explained=self.least < 0)
        return Floor()

    def _goes_second_by_second(self) -> bool:
        within, between = self.pauses / np.maximum(1, self.steps)
        is_often = between > max(constants.PAUSING_SECONDS, constants.FAR_MORE_PAUSES * within)
        return bool(is_often and self.pauses[1] >= LEAST_LASTING // SECOND and abs(self.least) >= SECOND)

    def _creeps(self) -> bool:
        """With a transaction a second or fewer, a delayed replica's commits keep its own beat and not the source's."""
        keeps_the_beat = self.whole_seconds >= max(constants.LEAST_HEALTHY, constants.MOSTLY * self.steps.sum())
        return bool(keeps_the_beat and self.least >= SECOND and np.median(self.lowest.values) - self.least > CREEP)

    def _keeps_within(self, margin: int) -> bool:
        starts = self.lowest.starts
        near = starts[self.lowest.values <= self.least + margin]
        needed = max(LEAST_LASTING, margin * 2, min(constants.LONG_LASTING, int(np.ptp(starts)) // 4))
        return bool(np.ptp(near) >= needed and len(near) >= constants.OFTEN * len(starts))


class Floors:
    """This finds the floors of the transactions that began on one server. Each step of a clock begins a new one."""

    def __init__(self) -> None:
        self.count = 0
        self._eras = [FloorSigns()]
        self._last: tuple[int, int] | None = None

    def add(self, commit: Ints, original: Ints, overtaken: Flags) -> None:
        last_commit, last_original = self._last or (commit[0], original[0])
        lag = commit - original
        jumps = np.diff(lag, prepend=last_commit - last_original)
        is_step = np.diff(commit, prepend=last_commit) < -CLOCK_STEP
        is_step |= (np.diff(original, prepend=last_original) < -CLOCK_STEP) & ~overtaken
        for row in np.flatnonzero(jumps > CLOCK_STEP).tolist():
            is_step[row] |= _stays_level(commit[row:], original[row:], int(jumps[row]))
        added = 0  # the rows before this one are in their eras
        for row in np.flatnonzero(is_step | (jumps < -CLOCK_STEP)).tolist():
            era = self._eras[-1]
            era.add(commit[added:row], original[added:row])
            added = row
            # A lag also drops when a backlog ends, but not below zero, nor below the level that a step gave it.
            is_set_forward = lag[row] < era.least - CLOCK_STEP and (lag[row] < 0 or era.jump > 0)
            if is_step[row] or is_set_forward:
                self._eras.append(FloorSigns(self.count + row, int(jumps[row])))
        self._eras[-1].add(commit[added:], original[added:])
        self.count += len(commit)
        self._last = int(commit[-1]), int(original[-1])

    def found(self, max_lag: float) -> list[Floor]:
        """The list is empty where no floor matters."""
        floors = [self._eras[0].floor()]
        for era in self._eras[1:]:
            stepped = Floor(min(era.least, max(0, floors[-1].level + era.jump)), floors[-1].rounding)
            floors.append(stepped._replace(is_explained=floors[-1].is_explained, first=era.first))
        least = constants.MATERIAL_FLOOR * max_lag * SECOND
        floors = [floor if abs(floor.level) > least else floor._replace(level=0) for floor in floors]
        return floors if any(floor.level for floor in floors) else []


def _stays_level(commit: Ints, original: Ints, jump: int) -> bool:
    """After a pause the backlog shrinks. After the replica's clock is set forward, there is no backlog."""
    end = np.searchsorted(original, original[0] + max(jump, LEAST_LASTING))
    if end < constants.LEAST_LEVEL_RUN or original[end - 1] - original[0] < max(jump, LEAST_LASTING) // 2:
        return False
    lag = commit[:end] - original[:end]
    return bool(np.quantile(np.abs(lag - lag[0]), constants.MOSTLY) <= constants.ONE_LEVEL)
