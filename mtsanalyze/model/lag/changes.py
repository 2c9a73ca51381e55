"""This finds the kinds of transaction whose work rose in an incident, and charges a job with its transactions' time."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mtsanalyze.model.clocks import write_sets
from mtsanalyze.model.lag import constants
from mtsanalyze.model.lag.constants import LEAST_RUN, RECENT, SECOND
from mtsanalyze.model.lag.holdups import REASONS, Holdups
from mtsanalyze.model.lag.waits import Upstream
from mtsanalyze.model.lag.workload import Calm, Kind, Workload
from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.model.writers.sample import Sample, sample_of
from mtsanalyze.mysql.dba_tools import tool_of
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.records import writers
from mtsanalyze.records.causes import BIG_TRANSACTION, TABLE_SCAN
from mtsanalyze.records.findings import Change, Work
from mtsanalyze.records.lag import BATCH_JOB, REPLICA_STALL
from mtsanalyze.records.writers import Write
from mtsanalyze.support.compiled import Flags, Ints

_STALL, _BIG, _SCAN, _JOB = map(REASONS.index, (REPLICA_STALL, BIG_TRANSACTION, TABLE_SCAN, BATCH_JOB))


@dataclass(frozen=True)
class Changes:
    """Each transaction has been judged alone. This revises `held_up` in place, by what the others of its kind show."""

    workload: Workload
    held_up: Holdups
    upstream: Upstream | None
    schema: Schema | None

    def between(self, first: int, end: int, calm: Calm) -> dict[Kind, Change]:
        workload = self.workload
        stretch = np.arange(first, end)
        peak = first + int(workload.timing.lag[stretch].argmax())
        pauses = np.count_nonzero(self.held_up.reason[stretch] == _STALL)
        by_code = workload.work_of(stretch, self.held_up.seconds)
        found = {}
        for code in sorted(by_code, key=lambda code: -by_code[code].seconds)[: constants.MOST_KINDS]:
            kind = workload.kind(code)
            rows = stretch[workload.kinds[stretch] == code]
            # Those that came while the replica was catching up would water its rate down.
            last = peak if rows[0] <= peak else end - 1
            span = max(1.0, float(workload.timing.due[last] - workload.timing.due[first]) / SECOND)
            change = self._change(rows, rows[rows <= last], kind, by_code[code], calm)
            paused = rows[self.held_up.reason[rows] == _STALL]
            is_no_chance = (len(rows) / len(stretch)) ** len(paused) < constants.CHANCE
            ends_pauses = len(paused) >= max(LEAST_RUN, constants.MOSTLY * pauses) and is_no_chance
            is_new = change.has_risen(constants.NEW, span)
            if self._is_job(change, rows, kind, is_new, ends_pauses):
                change = replace(change, is_job=True)
                self._charge_job(change, rows, is_certain=is_new and (kind.is_batch or not len(paused)))
            elif change.cascades or (change.is_statement and is_new):
                self._charge(paused, _BIG, change)
            elif ends_pauses:
                self._charge(paused, _STALL, change)
            if change.has_risen(constants.RISEN, span) or np.isin(self.held_up.reason[rows], (_BIG, _SCAN, _JOB)).any():
                found[kind] = change
        return found

    def _is_job(self, change: Change, rows: Ints, kind: Kind, is_new: bool, ends_pauses: bool) -> bool:
        if change.tool and (is_new or ends_pauses or (self.held_up.reason[rows] == _BIG).any()):
            return True
        if not is_new or len(rows) < LEAST_RUN:
            return False
        if kind.is_batch or ends_pauses:
            return True
        # Small transactions are a job only if there were none before, and no cause makes them wait for each other.
        is_unheard_of = change.before == Work() and len(rows) >= constants.LEAST_SMALL_RUN
        return is_unheard_of and not self._must_wait[rows].mean() > constants.LEAST_WAITING

    def _charge_job(self, change: Change, rows: Ints, is_certain: bool) -> None:
        """A scan of a table without a key keeps its reason. So does a pause that is unlike the job's others."""
        held_up = self.held_up
        seconds = held_up.seconds[rows]
        is_own = ~((held_up.reason[rows] == _SCAN) & held_up.is_keyless[rows])
        is_own &= ~(np.isin(rows, self.workload.timing.restarts) & (held_up.reason[rows] == _STALL))
        if not (change.tool and change.tool.tool.reruns):  # what its statements read differs from one to the next
            usual = np.sort(seconds)[-LEAST_RUN:][0]
            is_own &= (held_up.reason[rows] != _STALL) | (seconds <= constants.SLOWER * usual)
        self._charge(rows[is_own], _JOB, change, is_certain)

    def _charge(self, rows: Ints, reason: int, change: Change, is_certain: bool = False) -> None:
        self.held_up.reason[rows] = reason
        self.held_up.table[rows] = self.workload.timing.piece.tables[2].index(change.table)
        self.held_up.certain[rows] = is_certain

    def _change(self, rows: Ints, rising: Ints, kind: Kind, work: Work, calm: Calm) -> Change:
        workload = self.workload
        piece = workload.timing.piece
        names = piece.tables[2]
        longest = int(rows[self.held_up.seconds[rows].argmax()])
        table = names[workload.table[longest]]
        write = self._write(rows, table) or Write(writers.OTHER if kind.searches else writers.INSERT)
        logged, places = self._as_logged
        return Change(
            table=table,
            family=kind.family if np.ptp(workload.table[rows]) else None,
            write=write,
            beside=[name for name in piece.value("tables", longest) if name != table],
            work=work,
            rising=workload.work_of(rising)[workload.kinds[longest]],
            rising_seconds=float(np.ptp(workload.timing.due[rising])) / SECOND,
            before=calm.work.get(kind, Work()) if calm.seconds >= constants.LEAST_CALM else None,
            calm_seconds=calm.seconds,
            calm_busy=calm.busy,
            tool=tool_of(table, write.statement, names),
            is_statement=logged.kinds[places[longest]] in (write_sets.STATEMENT, write_sets.MIXED),
            cascades=self._cascades(table) if write.operation == writers.DELETE else [],
        )

    def _write(self, rows: Ints, table: str) -> Write | None:
        """Pick, of these transactions' sampled writes to the table, the one that took most of the applier's time."""
        logged, places = self._as_logged
        sample = self._sample
        if table not in logged.tables[2]:
            return None
        seconds = dict(zip(places[rows].tolist(), self.held_up.seconds[rows].tolist(), strict=True))
        is_theirs = np.isin(sample.rows, places[rows]) & (sample.tables == logged.tables[2].index(table))
        stakes: dict[Write, float] = defaultdict(float)
        for at in np.flatnonzero(is_theirs).tolist():
            stakes[sample.writes[at]] += seconds[sample.rows[at]] * sample.weights[at]
        return max(stakes, key=stakes.__getitem__, default=None)

    def _cascades(self, table: str) -> list[str]:
        if not (self.schema and (found := self.schema.find_joined(table))):
            return []
        children = [child for child, key in self.schema.children_of(found[0]) if key.on_delete]
        return [f"{database or table.partition('.')[0]}.{name}" for database, name in dict.fromkeys(children)]

    @cached_property
    def _as_logged(self) -> tuple[Piece, Ints]:
        """The source's log has the statements as they were sent, which a replica mostly does not log again."""
        piece = self.workload.timing.piece
        return (self.upstream.piece, self.upstream.rows) if self.upstream else (piece, np.arange(len(piece)))

    @cached_property
    def _sample(self) -> Sample:
        return sample_of(self._as_logged[0])

    @cached_property
    def _must_wait(self) -> Flags:
        piece = self.workload.timing.piece
        conflict = piece.row_of("conflict")
        is_near = (conflict != NOTHING) & (np.arange(len(piece)) - conflict <= RECENT)
        return is_near | piece.known("keyless_table") | piece.known("parent_table")
