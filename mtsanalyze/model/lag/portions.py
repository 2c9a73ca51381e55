"""This shares out a piece's lag among its reasons."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.causes import working
from mtsanalyze.model.causes.blames import nearness
from mtsanalyze.model.lag import holdups, pace
from mtsanalyze.model.lag.constants import LEAST_SLICE, MOST_TABLES, SECOND, STARVED
from mtsanalyze.model.lag.holdups import Holdups
from mtsanalyze.model.lag.pace import Usual
from mtsanalyze.model.lag.timing import ApplierTiming
from mtsanalyze.model.lag.waits import CoordinatorWaits
from mtsanalyze.model.piece import NOTHING
from mtsanalyze.records.findings import Example, Pace, Portion
from mtsanalyze.records.lag import SLOW_APPLY, TOO_FEW_WORKERS, UNSEEN_WAITS, UPSTREAM
from mtsanalyze.records.settings import Replica
from mtsanalyze.support.compiled import Flags, Floats, Ints


class _Charge(NamedTuple):
    """One kind of reason accounts for so many seconds at each row."""

    rise: Floats  # of the lag
    busy: Floats  # of the applier's time


class Charged(NamedTuple):
    portion: Portion
    row: int  # of its example
    rows: Ints


class Portions:
    def __init__(
        self,
        timing: ApplierTiming,
        held_up: Holdups,
        waits: CoordinatorWaits,
        usual: Usual | None,
        replica: Replica,
        workers: Ints,
        slice_of: Ints,
    ) -> None:
        self._timing = timing
        self._held_up = held_up
        self._waits = waits
        self._blames = waits.found.blames[waits.rows]
        self._usual = usual
        self._workers = workers
        self._ordinary = held_up.reason == NOTHING
        self._slice_of = slice_of
        self._slices = pace.slices_of(timing, waits.awaits, replica, workers, self._ordinary, slice_of)

        self._singles = np.where(self._ordinary, 0, held_up.seconds)
        self._waiting = self._lost_by_waiting(replica.max_workers)
        self._risen = _highest_rise(timing.rise, slice_of)
        risen = self._shared_out(self._risen)
        busy = self._shared_out(self._by_slice(self._singles + timing.late) + self._slices.held)
        self._charges = [_Charge(*pair) for pair in zip(risen, busy, strict=True)]

    def between(self, first: int, end: int) -> list[Charged]:
        late, singles, slow, workers, waits, unseen = self._charges
        rows = np.arange(first, end)
        held_up = self._held_up
        found = []
        for code, reason in enumerate(holdups.REASONS):
            for group in _groups(rows[held_up.reason[rows] == code], held_up.table, singles):
                longest = int(group[singles.busy[group].argmax()])
                found.append(self._charged(reason, group, singles, held_up.certain[group], longest, with_table=True))
        ordinary = rows[self._ordinary[rows]]
        for group in _groups(ordinary, held_up.table, slow):
            found.append(self._charged(SLOW_APPLY, group, slow, certain=True, with_table=True))
        found += [self._of_waits(group, waits) for group in _groups(ordinary, self._blames, waits)]
        is_sure = self._waits.are_the_sources or bool(self._workers[first] > 1)
        whole = (UPSTREAM, late, True), (TOO_FEW_WORKERS, workers, is_sure), (UNSEEN_WAITS, unseen, False)
        for reason, charge, certain in whole:
            if len(group := rows[charge.busy[rows] > 0]):
                found.append(self._charged(reason, group, charge, certain))
        return found

    def pace(self, first: int, end: int, only_rising: bool) -> Pace:
        slices = self._slices
        chosen = np.arange(self._slice_of[first], self._slice_of[end - 1] + 1)
        if only_rising:
            # The slice with the peak may hold the catching up too, which would cancel the rest.
            lost_ground = chosen[slices.held[chosen] > slices.source_seconds[chosen]]
            chosen = lost_ground if len(lost_ground) else chosen[self._risen[chosen] > 0]
        present = float(slices.present[chosen].sum())
        return Pace(
            transactions=int(slices.transactions[chosen].sum()),
            seconds=float(slices.held[chosen].sum()),
            source_seconds=float(slices.source_seconds[chosen].sum()),
            usual_seconds=present * self._usual.cost if self._usual else 0.0,
            present=present,
            most=float(slices.most[chosen].sum()),
            workers=int(self._workers[first:end].max()),
        )

    def _by_slice(self, values: Floats) -> Floats:
        return np.bincount(self._slice_of, values).astype(np.float64)

    def _spread(self, seconds: Floats, weights: Floats) -> Floats:
        """Spread each slice's seconds over its rows."""
        totals = self._by_slice(weights)
        return weights * (seconds / np.where(totals > 0, totals, 1))[self._slice_of]

    def _shared_out(self, seconds: Floats) -> list[Floats]:
        """Lateness and single transactions take theirs first, since those are measured and not modelled."""
        idle = self._by_slice(self._timing.late)
        singles = np.clip(seconds - idle, 0, self._by_slice(self._singles))
        # An applier that keeps running out of work is not what the lag comes from.
        late = np.where(idle > STARVED * self._slices.held, seconds - singles, np.minimum(seconds, idle))
        left = np.clip(seconds - late - singles, 0, self._slices.held)
        parts = pace.parts_of(left, self._slices, self._usual)
        held = np.where(self._ordinary, self._timing.held, 0)
        return [
            self._spread(late, self._timing.late),
            self._spread(singles, self._singles),
            self._spread(parts.slow, held),
            self._spread(parts.workers, held),
            self._spread(parts.waits, self._waiting),
            self._spread(parts.unseen, held),
        ]

    def _lost_by_waiting(self, most_workers: int) -> Floats:
        """Weigh each row that makes the coordinator wait: the nearer what it waits for, the more."""
        awaits = self._waits.awaits
        is_new = awaits > np.concatenate([[NOTHING], np.maximum.accumulate(awaits)[:-1]])
        weights = nearness(np.arange(len(awaits)) - awaits, most_workers)
        return np.where(is_new & (self._blames != NOTHING) & self._ordinary, weights, 0)

    def _charged(
        self,
        reason: str,
        rows: Ints,
        charge: _Charge,
        certain: Flags | bool,
        row: int = NOTHING,
        with_table: bool = False,
    ) -> Charged:
        """Unless `row` is given, the example is the one that took most of the time or, of many alike, the first."""
        busy = charge.busy[rows]
        if row == NOTHING:
            row = int(rows[busy.argmax()] if 2 * busy.max() > busy.sum() else rows[0])
        table = self._held_up.table[row] if with_table else NOTHING
        portion = Portion(
            reason=reason,
            table=None if table == NOTHING else self._timing.piece.tables[2][table],
            rise=float(charge.rise[rows].sum()),
            seconds=float(busy.sum()),
            certain_seconds=float((busy * certain).sum()),
            transactions=len(rows),
            example=self._example(row),
        )
        return Charged(portion, row, rows)

    def _of_waits(self, rows: Ints, charge: _Charge) -> Charged:
        found = self._waits.found
        theirs = self._waits.rows[rows]
        middle = int(theirs[len(theirs) // 2])
        cause, table = found.subject(middle, found.blames[middle])
        portion, row, _ = self._charged(cause, rows, charge, found.certain[theirs])
        detail = working.reason_for(found, middle)
        if detail and (detail.cause, detail.table) != (cause, table):
            detail = None
        return Charged(replace(portion, table=table, waits=True, detail=detail), row, rows)

    def _example(self, row: int) -> Example:
        piece = self._timing.piece
        seconds = float(self._held_up.seconds[row])
        return Example(
            gtid=piece.value("gtid", row),
            file=piece.value("file", row),
            start_pos=piece.value("start_pos", row),
            tables=piece.value("tables", row) or [],
            rows=piece.value("rows", row),
            bytes=piece.value("bytes", row) or 0,
            seconds=seconds,
            source_seconds=piece.value("duration", row),
            began=int(self._timing.applied.commit[row] - seconds * SECOND),
            follows_restart=row in self._timing.restarts,
        )


def slice_of_each(timing: ApplierTiming, held_up: Holdups, edges: Ints, max_lag: float) -> Ints:
    """A slice of time begins at each edge. A long hold-up has its own, or the catching up after it would cancel it."""
    seconds = max(LEAST_SLICE, max_lag / 2)
    is_long = np.maximum(held_up.seconds, timing.late) >= seconds / 2
    is_new = np.isin(np.arange(len(timing)), edges) | is_long
    is_new[1:] |= is_long[:-1] | (np.diff(timing.applied.commit // round(seconds * SECOND)) != 0)
    is_new[0] = False
    return is_new.cumsum()


def _highest_rise(rise: Floats, slice_of: Ints) -> Floats:
    """Say for each slice how far the lag got above where it began."""
    firsts = np.flatnonzero(np.diff(slice_of, prepend=NOTHING))
    climbed = rise.cumsum()
    return np.maximum(0, np.maximum.reduceat(climbed, firsts) - (climbed - rise)[firsts])


def _groups(rows: Ints, codes: Ints, charge: _Charge) -> list[Ints]:
    """Group the charged rows by their code, for the codes that account for most."""
    rows = rows[charge.busy[rows] > 0]
    distinct, places = np.unique(codes[rows], return_inverse=True)
    totals = np.bincount(places, charge.busy[rows], len(distinct))
    return [rows[places == place] for place in np.argsort(-totals, kind="stable")[:MOST_TABLES]]
