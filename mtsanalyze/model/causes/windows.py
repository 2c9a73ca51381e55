"""A large piece's fixes are priced on some of its windows, each of which stands for those that are like it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.causes.at_stake import AtStake
from mtsanalyze.model.causes.blames import Fixed
from mtsanalyze.model.causes.fixes import TrackerFixer
from mtsanalyze.model.constants import LARGE_EVENT, LEAST_WINDOW, MOST_SAMPLED, STRATA, WINDOW_PER_WORKER
from mtsanalyze.model.piece import spread
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.support.compiled import Floats, Ints

_MOST_TRAITS = 16  # the blames by which windows are told apart; all others count as one


class Windows(NamedTuple):
    rows: Ints
    marks: Ints  # where each begins among `rows`, and where the last ends
    weights: Floats


def chosen(simulation: Simulation, at_stake: AtStake, workers: int) -> Windows | None:
    """Return None where too little would be left out. The choice goes by the piece's content alone."""
    work = simulation.load.work
    size = max(LEAST_WINDOW, WINDOW_PER_WORKER * workers)
    if STRATA * size > MOST_SAMPLED * len(work):
        return None
    edges = np.append(np.arange(0, len(work) - size + 1, size), len(work))
    least_seconds = work.sum() / workers
    has_event = np.maximum.reduceat(work, edges[:-1]) > LARGE_EVENT * least_seconds
    if (STRATA + has_event.sum()) * size > MOST_SAMPLED * len(work):
        return None

    # An error in a cause's time counts against the time that is left when it is the last cause.
    own_work = np.add.reduceat(work, edges[:-1])
    traits = np.column_stack(
        [own_work / workers, np.diff(simulation.settled(workers)[edges]), _stakes(at_stake, edges)]
    )
    traits /= traits.sum(axis=0) + least_seconds
    weights = has_event.astype(np.float64)
    for members in _strata(traits, np.flatnonzero(~has_event)):
        typical = members[_deviations(traits[members]).sum(axis=1).argmin()]
        weights[typical] = own_work[members].sum() / own_work[typical]
    taken = np.flatnonzero(weights)
    return Windows(spread(edges, taken)[1], np.append(0, np.diff(edges)[taken].cumsum()), weights[taken])


def _stakes(at_stake: AtStake, edges: Ints) -> Floats:
    """Return each window's seconds at stake, for each of the leading blames."""
    leading = np.argsort(-at_stake.by_family, kind="stable")[:_MOST_TRAITS]
    columns = np.full(len(at_stake.by_family), _MOST_TRAITS)
    columns[leading] = np.arange(len(leading))
    window = np.minimum(at_stake.rows // edges[1], len(edges) - 2)
    cells = window * (_MOST_TRAITS + 1) + columns[at_stake.families]
    seconds = np.bincount(cells, at_stake.seconds, (len(edges) - 1) * (_MOST_TRAITS + 1))
    return seconds.astype(np.float64).reshape(len(edges) - 1, -1)


def _deviations(traits: Floats) -> Floats:
    return (traits - traits.mean(axis=0)) ** 2


def _strata(traits: Floats, windows: Ints) -> list[Ints]:
    """Again and again, halve the stratum whose windows differ most, by the trait in which they do."""
    strata = [windows]
    spreads = [_deviations(traits[windows]).sum(axis=0)]
    while len(strata) < STRATA:
        widest = max(range(len(strata)), key=lambda place: (spreads[place].max(), len(strata[place])))
        members = strata.pop(widest)
        values = traits[members, spreads.pop(widest).argmax()]
        members = members[np.argsort(values, kind="stable")]
        cut = np.clip(np.count_nonzero(values < values.mean()) or len(members) // 2, 1, len(members) - 1)
        for half in filter(len, np.split(members, [cut])):
            strata.append(half)
            spreads.append(_deviations(traits[half]).sum(axis=0))
    return strata


class WindowTimer:
    """The windows' time is scaled so that, with nothing fixed, it is the whole piece's."""

    def __init__(self, windows: Windows, simulation: Simulation, fixer: TrackerFixer) -> None:
        self._windows = windows
        self._whole = simulation
        self._as_logged = simulation.only(windows.rows)
        self._fixer = fixer.only(windows.rows, self._as_logged)
        self._scales: dict[int, float] = {}

    def curve(self, fixed: Fixed, workers: Sequence[int]) -> dict[int, float]:
        marks = self._windows.marks
        if missing := [count for count in workers if count not in self._scales]:
            exact = self._whole.curve(missing)
            self._scales |= {count: exact[count] / each for count, each in self._timed(self._as_logged, marks, missing)}
        simulation, batches = self._fixer.in_batches(fixed)
        if batches is not None:
            marks = np.append(0, batches.cumsum())[marks]
        return {count: seconds * self._scales[count] for count, seconds in self._timed(simulation, marks, workers)}

    def _timed(self, simulation: Simulation, marks: Ints, workers: Sequence[int]) -> list[tuple[int, float]]:
        at_marks = simulation.settled_at(marks, workers)
        return [(count, float((np.diff(times) * self._windows.weights).sum())) for count, times in at_marks.items()]
