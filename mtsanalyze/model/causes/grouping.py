"""Which fixes are worth making in a piece, and which tables have to be fixed together to gain anything."""

import bisect
import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from mtsanalyze.model import constants
from mtsanalyze.model.causes import windows
from mtsanalyze.model.causes.at_stake import AtStake
from mtsanalyze.model.causes.attribution import Attribution
from mtsanalyze.model.causes.blames import Blame, Fixed
from mtsanalyze.model.causes.fixes import Fixer, TrackerFixer
from mtsanalyze.model.constants import NEGLIGIBLE_GAIN, TRIED_SINGLY
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.records.causes import CAUSES, FixedBy
from mtsanalyze.support.compiled import Floats

Group = frozenset[Blame]  # the heads of some families, which have one cause and are fixed as one

NOTHING_FIXED: Group = frozenset()


class Trials:
    """This simulates the piece with sets of blames fixed, each set once."""

    def __init__(self, found: Attribution, simulation: Simulation, fixer: Fixer, workers: int) -> None:
        self.found = found
        self.simulation = simulation
        self._fixer = fixer
        self.workers = workers
        self.at_stake = AtStake(found, simulation.load.work, workers)
        self._seconds: dict[tuple[Group, int], float] = {}
        self.hidden_by: dict[Group, Group] = {}  # for each of `groups`, what must be fixed before its gain shows

    @cached_property
    def on_windows(self) -> windows.WindowTimer | None:
        """Only a fixer that runs the tracker again is slow enough to need them."""
        if not isinstance(self._fixer, TrackerFixer):
            return None
        chosen = windows.chosen(self.simulation, self.at_stake, self.workers)
        return windows.WindowTimer(chosen, self.simulation, self._fixer) if chosen else None

    def curve(self, fixed: Group, workers: Sequence[int]) -> Floats:
        if missing := [count for count in workers if (fixed, count) not in self._seconds]:
            if fixed and self.on_windows:
                timed = self.on_windows.curve(Fixed(fixed, self.found.facts.codebook), missing)
            else:
                timed = self.after(fixed).curve(missing)
            self._seconds |= {(fixed, count): seconds for count, seconds in timed.items()}
        return np.array([self._seconds[fixed, count] for count in workers])

    def after(self, fixed: Group) -> Simulation:
        return self._fixer(Fixed(fixed, self.found.facts.codebook)) if fixed else self.simulation

    def groups(self) -> list[Group]:
        """Return the fixes that gain something, the most telling first."""
        suspects = self.at_stake.suspects()
        everything = NOTHING_FIXED.union(*suspects.values())
        if self._gain(NOTHING_FIXED, everything) < NEGLIGIBLE_GAIN:
            return []
        groups = [group for cause in suspects for group in self._groups_of(cause, suspects[cause], everything)]
        everything = NOTHING_FIXED.union(*groups)

        def weight(group: Group) -> float:
            """Add its gain as the first fix to its gain as the last."""
            return self._gain(NOTHING_FIXED, group) + self._gain(everything - group, group)

        for group in groups:
            is_clear = self._gain(NOTHING_FIXED, group) >= constants.LEAST_SHARE
            self.hidden_by[group] = NOTHING_FIXED if is_clear else everything - group
        return sorted((group for group in groups if weight(group) > NEGLIGIBLE_GAIN), key=weight, reverse=True)

    def _gain(self, before: Group, more: Group) -> float:
        """Return the logarithm of the factor by which fixing more speeds it up, so that gains can be added."""
        workers = [self.workers]
        return math.log(self.curve(before, workers)[0] / self.curve(before | more, workers)[0])

    def _groups_of(self, cause: str, suspects: list[Blame], everything: Group) -> Iterator[Group]:
        fixed_by = CAUSES[cause].fixed_by
        whole = frozenset(suspects)
        if fixed_by is FixedBy.SETTING or len(suspects) == 1:
            yield whole
            return
        # A cause that others hide is judged as it would be without them.
        before = NOTHING_FIXED if self._gain(NOTHING_FIXED, whole) >= constants.CLEAR_GAIN else everything - whole
        needed = self._fewest(suspects, before)
        gains = {one: self._gain(before, frozenset([one])) for one in needed[:TRIED_SINGLY]}
        apart = sorted((one for one in gains if gains[one] >= constants.LEAST_SHARE), key=lambda one: -gains[one])
        gain_apart = sum(gains[one] for one in apart) > self._gain(before, frozenset(needed)) / 2
        is_work_of_its_own = fixed_by is FixedBy.APPLICATION and max(gains.values(), default=0) >= constants.LARGE_GAIN
        if not apart or not (gain_apart or is_work_of_its_own):
            groups = [frozenset(needed)]
        else:
            groups = [frozenset([one]) for one in apart]
            if fixed_by is FixedBy.MIGRATION:  # one migration may as well take in the tables that gain only with it
                groups[0] |= set(needed) - set(apart)
        rest = [one for one in suspects if not any(one in group for group in groups)]
        groups.append(frozenset(self._fewest(rest, everything - frozenset(rest))))
        yield from filter(None, groups)

    def _fewest(self, suspects: list[Blame], before: Group) -> list[Blame]:
        """Return those without which a good part of the suspects' gain would be lost."""
        possible = self._gain(before, frozenset(suspects))
        if possible < NEGLIGIBLE_GAIN:
            return []
        wanted = possible - min(constants.NOT_WORTH_A_TABLE, possible / 4)

        def suffice(chosen: Sequence[Blame]) -> bool:
            return self._gain(before, frozenset(chosen)) >= wanted

        needed = suspects[: bisect.bisect_left(range(len(suspects)), True, key=lambda count: suffice(suspects[:count]))]
        if len(needed) <= TRIED_SINGLY:
            for one in reversed(needed[:-1]):
                if suffice(without := [other for other in needed if other != one]):
                    needed = without
        return needed
