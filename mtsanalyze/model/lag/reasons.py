"""Sharing out a piece's lag among its reasons."""

import itertools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mtsanalyze.advice.incidents import UNSEEN_WAITS, UPSTREAM, Example, Finding, Pace
from mtsanalyze.model.causes import working
from mtsanalyze.model.lag import holdups, pace
from mtsanalyze.model.lag.applied import count_workers
from mtsanalyze.model.lag.holdups import Holdups
from mtsanalyze.model.lag.pace import Usual
from mtsanalyze.model.lag.timing import SECOND, Timing
from mtsanalyze.model.lag.waits import Waits
from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.records.lag import SLOW_APPLY, TOO_FEW_WORKERS
from mtsanalyze.records.settings import Replica
from mtsanalyze.support.compiled import Flags, Floats, Ints

_MOST_TABLES = 20  # of one reason in one stretch
_LEAST_SLICE = 0.5  # seconds
_MOST_RESTARTS = 50
_STARVED = 0.25  # seconds without work, for each second of work


@dataclass(frozen=True)
class Charge:
    """What one reason accounts for, by row."""

    rise: Floats  # of the lag
    busy: Floats  # of the applier's time


class Charged(NamedTuple):
    finding: Finding
    row: int  # of its example
    rows: Ints


class Reasons:
    def __init__(
        self,
        timing: Timing,
        held_up: Holdups,
        waits: Waits,
        usual: Usual | None,
        replica: Replica,
        workers: Ints,
        begins: Flags,
        max_lag: float,
    ) -> None:
        """`begins` marks where a stretch of high lag begins or has ended."""
        self._timing = timing
        self._held_up = held_up
        self._waits = waits
        self._blames = waits.found.blames[waits.rows]
        self._usual = usual
        self._ordinary = held_up.reason == NOTHING
        self._model = pace.model_of(timing, waits, replica, self._ordinary, workers)
        self._slice_of = _slices(timing, held_up, begins, max(_LEAST_SLICE, max_lag / 2))
        self._slices = pace.slices_of(timing, self._model, self._ordinary, self._slice_of)

        self._singles = np.where(self._ordinary, 0, held_up.seconds)
        self._waiting = self._lost_by_waiting(replica.max_workers)
        self._risen = _highest_rise(timing.rise, self._slice_of)
        risen = self._shared_out(self._risen)
        busy = self._shared_out(self._by_slice(self._singles + timing.late) + self._slices.held)
        self._charges = [Charge(*pair) for pair in zip(risen, busy, strict=True)]

    def findings(self, first: int, end: int) -> list[Charged]:
        late, singles, slow, workers, waits, unseen = self._charges
        rows = np.arange(first, end)
        held_up = self._held_up
        found = []
        for code in np.unique(held_up.reason[rows]).tolist():
            if code != NOTHING:
                of_reason = rows[held_up.reason[rows] == code]
                for group in _groups(of_reason, held_up.table, singles):
                    found.append(self._of_holdups(holdups.REASONS[code], group, singles))
        ordinary = rows[self._ordinary[rows]]
        for group in _groups(ordinary, held_up.table, slow):
            finding, row, _ = self._finding(SLOW_APPLY, group, slow, certain=True)
            found.append(Charged(replace(finding, table=self._table(row)), row, group))
        for group in _groups(ordinary, self._blames, waits):
            found.append(self._of_waits(group, waits))
        is_sure = self._waits.are_the_sources or self._model.workers[first] > 1
        for kind, charge, certain in (
            (UPSTREAM, late, True),
            (TOO_FEW_WORKERS, workers, bool(is_sure)),
            (UNSEEN_WAITS, unseen, False),
        ):
            if (charge.busy[rows] > 0).any():
                found.append(self._finding(kind, rows[charge.busy[rows] > 0], charge, certain))
        return found

    def pace(self, first: int, end: int, only_rising: bool) -> Pace:
        slices = self._slices
        chosen = np.arange(self._slice_of[first], self._slice_of[end - 1] + 1)
        if only_rising:
            chosen = chosen[self._risen[chosen] > 0]
        present = float(slices.present[chosen].sum())
        return Pace(
            transactions=int(slices.transactions[chosen].sum()),
            seconds=float(slices.held[chosen].sum()),
            source_seconds=float(slices.source_seconds[chosen].sum()),
            usual_seconds=present * self._usual.cost if self._usual else 0.0,
            alone=float(slices.alone[chosen].sum()),
            present=present,
            most=float(slices.most[chosen].sum()),
            workers=int(self._model.workers[first:end].max()),
        )

    def _by_slice(self, values: Floats) -> Floats:
        return np.bincount(self._slice_of, values).astype(np.float64)

    def _spread(self, seconds: Floats, weights: Floats) -> Floats:
        """Each slice's seconds over its rows."""
        totals = self._by_slice(weights)
        return weights * (seconds / np.where(totals > 0, totals, 1))[self._slice_of]

    def _shared_out(self, seconds: Floats) -> list[Floats]:
        """Lateness and single transactions take theirs first, since those are measured and not modelled."""
        idle = self._by_slice(self._timing.late)
        singles = np.clip(seconds - idle, 0, self._by_slice(self._singles))
        # An applier that keeps running out of work is not what the lag comes from.
        late = np.where(idle > _STARVED * self._slices.held, seconds - singles, np.minimum(seconds, idle))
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
        """A weight for each row that makes the coordinator wait: the nearer what it waits for, the more."""
        awaits = self._waits.awaits
        is_new = awaits > np.concatenate([[NOTHING], np.maximum.accumulate(awaits)[:-1]])
        nearness = np.maximum(0, 1 - (np.arange(len(awaits)) - awaits - 1) / most_workers)
        is_blamed = self._blames != NOTHING
        return np.where(is_new & is_blamed & self._ordinary, nearness, 0)

    def _finding(self, kind: str, rows: Ints, charge: Charge, certain: bool) -> Charged:
        """Its example is the transaction that held the replica longest or, of many alike, the first."""
        busy = charge.busy[rows]
        row = int(rows[busy.argmax()] if 2 * busy.max() > busy.sum() else rows[(busy > 0).argmax()])
        seconds = float(busy.sum())
        finding = Finding(
            kind=kind,
            table=None,
            rise=float(charge.rise[rows].sum()),
            seconds=seconds,
            certain_seconds=seconds if certain else 0.0,
            transactions=len(rows),
            example=self._example(row),
        )
        return Charged(finding, row, rows)

    def _of_holdups(self, kind: str, rows: Ints, charge: Charge) -> Charged:
        finding = self._finding(kind, rows, charge, certain=False).finding
        row = int(rows[charge.busy[rows].argmax()])
        certain = float(charge.busy[rows] @ self._held_up.certain[rows])
        finding = replace(finding, table=self._table(row), certain_seconds=certain, example=self._example(row))
        return Charged(finding, row, rows)

    def _of_waits(self, rows: Ints, charge: Charge) -> Charged:
        found = self._waits.found
        theirs = self._waits.rows[rows]
        middle = int(theirs[len(theirs) // 2])
        cause, table = found.subject(middle, found.blames[middle])
        finding, row, _ = self._finding(cause, rows, charge, certain=False)
        detail = working.reason_of(found.facts.piece, middle, found, "")
        certain = float(charge.busy[rows] @ found.certain[theirs])
        if detail and (detail.cause, detail.table) != (cause, table):
            detail = None
        return Charged(replace(finding, table=table, certain_seconds=certain, waits=True, detail=detail), row, rows)

    def _table(self, row: int) -> str | None:
        code = self._held_up.table[row]
        return None if code == NOTHING else self._timing.piece.tables[2][code]

    def _example(self, row: int) -> Example:
        timing = self._timing
        piece = timing.piece
        seconds = float(self._held_up.seconds[row])
        return Example(
            gtid=piece.value("gtid", row),
            file=piece.value("file", row),
            start_pos=piece.value("start_pos", row),
            tables=piece.value("tables", row) or [],
            rows=piece.value("rows", row),
            seconds=seconds,
            source_seconds=piece.value("duration", row),
            began=int(timing.applied.commit[row] - seconds * SECOND),
            follows_restart=row in timing.restarts,
        )


def workers_by_row(timing: Timing, otherwise: int) -> Ints:
    """An applier that is restarted may come back with another number of them."""
    edges = [0, *timing.restarts[:_MOST_RESTARTS].tolist(), len(timing)]
    workers = np.full(len(timing), timing.applied.workers or otherwise)
    if len(edges) > 2:
        for first, end in itertools.pairwise(edges):
            workers[first:end] = count_workers(Piece(timing.piece.table.slice(first, end - first))) or otherwise
    return workers


def _slices(timing: Timing, held_up: Holdups, begins: Flags, seconds: float) -> Ints:
    """Each row's slice of time. A long hold-up has its own, or the catching up after it would cancel it."""
    is_long = np.maximum(held_up.seconds, timing.late) >= seconds / 2
    is_new = begins | is_long
    is_new[1:] |= is_long[:-1] | (np.diff(timing.applied.commit // round(seconds * SECOND)) != 0)
    is_new[0] = False
    return is_new.cumsum()


def _highest_rise(rise: Floats, slice_of: Ints) -> Floats:
    """By slice: how far the lag got above where it began."""
    firsts = np.flatnonzero(np.diff(slice_of, prepend=-1))
    climbed = rise.cumsum()
    return np.maximum(0, np.maximum.reduceat(climbed, firsts) - (climbed - rise)[firsts])


def _groups(rows: Ints, codes: Ints, charge: Charge) -> list[Ints]:
    """The charged rows by their code, for the codes that account for most."""
    rows = rows[charge.busy[rows] > 0]
    distinct, places = np.unique(codes[rows], return_inverse=True)
    totals = np.bincount(places, charge.busy[rows], len(distinct))
    return [rows[places == place] for place in np.argsort(-totals, kind="stable")[:_MOST_TABLES]]
