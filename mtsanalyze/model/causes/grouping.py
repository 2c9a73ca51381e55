"""Which fixes are worth making in a piece, and which tables have to be fixed together to gain anything."""

import bisect
import math
from collections.abc import Iterator, Sequence

import numpy as np

from mtsanalyze.model import constants
from mtsanalyze.model.causes.attribution import Attribution
from mtsanalyze.model.causes.blames import Blame, Blames, Codebook, Fixed, blame, nearness
from mtsanalyze.model.causes.fixes import Fixer
from mtsanalyze.model.constants import NEGLIGIBLE_GAIN, TRIED_SINGLY
from mtsanalyze.model.piece import NOTHING
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.records import causes
from mtsanalyze.records.causes import CAUSES, FixedBy
from mtsanalyze.support.compiled import Floats, Ints

Group = frozenset[Blame]  # the heads of some families, which have one cause and are fixed as one

NOTHING_FIXED: Group = frozenset()


def costly_rows(found: Attribution, workers: int) -> Ints:
    """Return the rows whose wait can keep one of so many workers idle, and is not implied by the row before."""
    awaits = found.awaits
    is_new = np.concatenate([[False], awaits[1:] != awaits[:-1]])
    is_near = awaits > np.maximum(np.arange(len(awaits)) - workers, NOTHING)
    return np.flatnonzero(is_new & is_near & (found.blames != NOTHING))


def suspects_by_cause(codebook: Codebook, by_blame: Floats, seconds: float) -> dict[str, list[Blame]]:
    """Return the families that could cost a part of so many seconds. Those with the most at stake come first."""
    stakes = np.bincount(codebook.heads, by_blame)
    suspects = np.flatnonzero(stakes)
    by_cause: dict[str, list[Blame]] = {}
    at_stake: dict[str, float] = {}
    for packed in suspects[np.argsort(-stakes[suspects], kind="stable")].tolist():
        one = codebook.unpack(packed)
        by_cause.setdefault(one.cause, []).append(one)
        at_stake[one.cause] = at_stake.get(one.cause, 0) + stakes[packed]
    least = NEGLIGIBLE_GAIN * seconds
    return {cause: blames for cause, blames in by_cause.items() if at_stake[cause] > least}


def seconds_at_stake(found: Attribution, work: Floats, workers: int) -> Floats:
    """Return, by packed blame, a rough count of the seconds that it could cost, now or after another fix."""
    facts = found.facts
    stakes = np.zeros(facts.codebook.size)

    def add(blames: Blames, seconds: Floats) -> None:
        is_blamed = blames != NOTHING
        stakes[:] += np.bincount(blames[is_blamed], seconds[is_blamed], len(stakes))

    # First come the waits that there are, and the transactions that make others wait.
    rows = costly_rows(found, workers)
    add(found.blames[rows], work[found.awaits[rows]] * nearness(rows - found.awaits[rows], workers))
    for blames in facts.big, facts.keyless, facts.parent, facts.without_write_set:
        add(blames, work)

    # Then come those that a fix would uncover.
    labels = facts.keys.labels
    distance = facts.key_distances
    add(facts.label_blames()[labels], work[facts.key_owners] * nearness(distance, workers) * (distance > 0))
    work_by_label = np.bincount(labels, work[facts.key_owners], len(facts.labels)).astype(np.float64)
    add(facts.label_blames(causes.NO_PRIMARY_KEY), work_by_label * [label.latent for label in facts.labels])
    add(facts.label_blames(causes.FOREIGN_KEY), work_by_label * [label.of_parent for label in facts.labels])
    overflows = facts.piece.ints("distinct_keys", 0).sum() // facts.history_size
    stakes[blame(causes.HISTORY_OVERFLOW)] += overflows * work.mean()
    return stakes


class Trials:
    """This simulates the piece with sets of blames fixed, each set once."""

    def __init__(self, found: Attribution, simulation: Simulation, fixer: Fixer, workers: int) -> None:
        self.found = found
        self.simulation = simulation
        self._fixer = fixer
        self.workers = workers
        self._seconds: dict[tuple[Group, int], float] = {}
        self.hidden_by: dict[Group, Group] = {}  # for each of `groups`, what must be fixed before its gain shows

    def curve(self, fixed: Group, workers: Sequence[int]) -> Floats:
        if missing := [count for count in workers if (fixed, count) not in self._seconds]:
            for count, seconds in self.after(fixed).curve(missing).items():
                self._seconds[fixed, count] = seconds
        return np.array([self._seconds[fixed, count] for count in workers])

    def after(self, fixed: Group) -> Simulation:
        return self._fixer(Fixed(fixed, self.found.facts.codebook)) if fixed else self.simulation

    def groups(self, suspects: dict[str, list[Blame]]) -> list[Group]:
        """Return the fixes that gain something, the most telling first."""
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
