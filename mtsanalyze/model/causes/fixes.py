"""The log as a MySQL source would have written it after some fixes. A cause's promised gain comes from here.

A trial has four steps:

1. The keys and the transactions are changed as the fixes would change them.
2. The source's tracker runs over them again, so whatever a fix uncovers counts: the next conflict, or a full history.
3. A wait that the tracker never could reproduce stays as logged, unless what it is blamed on is fixed.
4. Big transactions that are fixed lose their wide columns, and are split into batches.
"""

import copy
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from mtsanalyze.model.causes.attribution import Attribution
from mtsanalyze.model.causes.blames import Fixed
from mtsanalyze.model.causes.facts import Facts
from mtsanalyze.model.clocks import tracker
from mtsanalyze.model.clocks.tracker import Commits, Tracker
from mtsanalyze.model.clocks.write_sets import WrittenKeys
from mtsanalyze.model.constants import MOSTLY_AGREES
from mtsanalyze.model.piece import NOTHING, look_up, spread
from mtsanalyze.model.replica.simulation import Simulation, closed_up, drained_before
from mtsanalyze.mysql.server_versions import advised_history_size
from mtsanalyze.records import causes
from mtsanalyze.records.job_plan import batch_rows
from mtsanalyze.records.settings import WRITESET, WRITESET_SESSION
from mtsanalyze.support.compiled import Flags, Ints

Fixer: TypeAlias = Callable[[Fixed], Simulation]

# These bound a task's memory. A transaction that is split into so many already keeps every worker busy.
_MOST_BATCHES = 1024
_MOST_NEW_ROWS = 1 << 21
_NEVER_FULL = 1 << 60
_ALL = slice(None)


class TrackerFixer:
    def __init__(self, found: Attribution, simulation: Simulation) -> None:
        facts = found.facts
        self._found = found
        self._facts = facts

        # These have an entry for each label.
        self._roles = tracker.roles_of(facts.labels)
        self._roles_with_primary_key = tracker.roles_with_primary_keys(facts.labels)
        self._conflict_blames = facts.label_blames()
        self._keyless_blames = facts.label_blames(causes.NO_PRIMARY_KEY)
        self._parent_blames = facts.label_blames(causes.FOREIGN_KEY)
        self._work_on(np.arange(len(facts.piece)), self._commits_as_logged(), facts.keys, simulation)

        # When the history is full can be told only from all the keys, and only if we know its size.
        self._counts_history = not facts.keys_unknown.any()
        nothing_fixed = Fixed((), facts.codebook)
        logged = self._commits.logged
        again = self._track(nothing_fixed)
        if self._counts_history and facts.source.history_size is None and np.mean(again <= logged) < MOSTLY_AGREES:
            self._counts_history = False
            again = self._track(nothing_fixed)
        self._unexplained = np.flatnonzero(again < logged)

    def _work_on(self, rows: Ints, commits: Commits, keys: WrittenKeys, simulation: Simulation) -> None:
        facts = self._facts
        self._rows = rows
        self._commits = commits
        self._keys = keys
        self._simulation = simulation
        # These are places among those rows.
        self._drained = np.flatnonzero(drained_before(facts.piece)[rows])
        self._big = np.flatnonzero(facts.big[rows] != NOTHING)
        self._falling_back = np.flatnonzero(((facts.empties != NOTHING) | (facts.keyless != NOTHING))[rows])

    def only(self, rows: Ints, simulation: Simulation) -> "TrackerFixer":
        """Return a fixer of the simulation that has only these rows."""
        commits = Commits._make(column[rows] for column in self._commits)
        starts_epoch = np.diff(self._commits.starts_epoch.cumsum()[rows], prepend=0) > 0
        items = spread(self._keys.ends, rows)[1]
        ends = np.append(0, np.diff(self._keys.ends)[rows].cumsum())
        keys = WrittenKeys(self._keys.labels[items], self._keys.writers[items], ends)
        part = copy.copy(self)
        part._work_on(rows, commits._replace(starts_epoch=starts_epoch), keys, simulation)
        part._unexplained = np.flatnonzero(np.isin(rows, self._unexplained))
        return part

    def __call__(self, fixed: Fixed) -> Simulation:
        return self.in_batches(fixed)[0]

    def in_batches(self, fixed: Fixed) -> tuple[Simulation, Ints | None]:
        """Also return what `made_small` does."""
        rows = self._rows
        blames = self._found.blames
        last_committed = self._track(fixed).copy()
        kept = self._unexplained[~fixed.cures(blames[rows[self._unexplained]])]
        last_committed[kept] = np.maximum(last_committed[kept], self._commits.logged[kept])

        awaits = closed_up(self._facts.piece.row_at(self._commits.sequence_number - last_committed, rows), rows)
        if fixed.has(causes.ROTATION):  # in one long log, no transaction is the first that all others wait for
            awaits[last_committed <= 1] = NOTHING
        drained = self._drained[~fixed.cures(blames[rows[self._drained]])]
        awaits[drained] = drained - 1
        simulation = self._simulation.with_load(awaits=awaits)
        return made_small(simulation, self._facts, fixed, rows) if len(self._big) else (simulation, None)

    def _track(self, fixed: Fixed) -> Ints:
        """Return each transaction's last_committed."""
        facts = self._facts
        policy = self._found.policy or WRITESET
        if fixed.has(causes.SOURCE_CONCURRENCY) or fixed.has(causes.SESSION):
            policy = WRITESET
        history_size = facts.history_size
        if fixed.has(causes.HISTORY_OVERFLOW):
            history_size = max(history_size, advised_history_size(facts.source.version))
        running = Tracker(policy, history_size if self._counts_history else _NEVER_FULL, facts.source.version)
        return running.last_committed(self._commits_after(fixed, history_size), self._keys, self._roles_after(fixed))

    def _roles_after(self, fixed: Fixed) -> Ints:
        """Apply the fixes that change what a table's keys are to the tracker."""
        # A table that is given a primary key has all its keys hashed.
        gets_primary_key = fixed.cures(self._keyless_blames)
        roles = np.where(gets_primary_key, self._roles_with_primary_key, self._roles)

        # Once the constraints that refer to a parent are dropped, a write to it no longer empties the history.
        is_no_parent = fixed.cures(self._parent_blames)
        roles[is_no_parent] &= ~tracker.OF_PARENT

        # A hot row or a unique key that is fixed still fills the history, but each write has a value of its own.
        conflicts_end = fixed.cures(self._conflict_blames)
        roles[conflicts_end] &= ~tracker.REPEATS

        # A child whose constraint is dropped does not hash its parent's key at all.
        is_dropped_reference = conflicts_end & (roles & tracker.FOREIGN != 0)
        roles[is_dropped_reference] &= ~tracker.HASHED
        return roles

    def _commits_after(self, fixed: Fixed, history_size: int) -> Commits:
        """Apply the fixes that change whether a transaction has a usable write set, and how large that is."""
        facts = self._facts
        places = self._falling_back
        rows = self._rows[places]
        unusable = np.zeros(len(self._rows), np.bool_)
        unusable[places] = fixed.leaves(facts.without_write_set[rows]) | fixed.leaves(facts.parent[rows])
        keyless = np.zeros(len(self._rows), np.bool_)
        keyless[places] = fixed.leaves(facts.keyless[rows])
        is_split = fixed.cures(facts.big[self._rows[self._big]])
        if not self._counts_history:  # the tracker then does not see for itself that one exceeds the history
            whole = self._big[~is_split]
            unusable[whole] |= facts.piece.ints("keys", 0)[self._rows[whole]] > history_size
        commits = self._commits._replace(unusable=unusable, keyless=keyless)
        if not is_split.any():
            return commits

        # What its batches add to the history is left out, and so is the overflow that they would cause now and then.
        split = self._big[is_split]
        other_keys = commits.other_keys.copy()
        other_entries = commits.other_entries.copy()
        other_keys[split] = other_entries[split] = -np.diff(self._keys.ends)[split]
        return commits._replace(other_keys=other_keys, other_entries=other_entries)

    def _commits_as_logged(self) -> Commits:
        facts = self._facts
        piece = facts.piece
        number = piece.ints("sequence_number")
        listed_keys, listed_entries = tracker.listed(facts.keys, self._roles, number)
        empties = facts.empties != NOTHING
        keyless = facts.keyless != NOTHING
        return Commits(
            starts_epoch=piece.starts_epoch,
            sequence_number=number,
            session_parent=piece.ints("session_parent", 0),
            unusable=empties,
            keyless=keyless,
            other_keys=piece.ints("keys", 0) - listed_keys,
            other_entries=piece.ints("distinct_keys", 0) - listed_entries,
            logged=piece.ints("last_committed", 0),
            fell_back=empties | keyless | (self._found.policy not in (WRITESET, WRITESET_SESSION)),
            emptied=empties,
        )


def made_small(
    simulation: Simulation, facts: Facts, fixed: Fixed, taken: Ints | slice = _ALL
) -> tuple[Simulation, Ints | None]:
    """Fix big transactions. Also return how many transactions each has become, or None if none is fixed."""
    big = facts.big[taken]
    split = fixed.cures(big)
    if not split.any():
        return simulation, None
    rows = simulation.effort.rows[taken]
    narrowed = np.where(split & facts.is_wide[taken], np.minimum(rows, facts.piece.ints("rows", 0)[taken]), rows)
    work = simulation.load.work * np.divide(narrowed, rows, out=np.ones(len(rows)), where=rows > 0)
    most = np.clip(_MOST_NEW_ROWS // np.count_nonzero(split), 2, _MOST_BATCHES)
    blames, places = np.unique(big[split], return_inverse=True)
    sizes = np.array([batch_rows(simulation.calibrated, facts.codebook.unpack(one).table) for one in blames.tolist()])
    batches = np.ones(len(rows), np.int64)
    batches[split] = np.clip(narrowed[split] // sizes[places], 1, most)
    return _in_batches(simulation.with_load(work=work), split, batches, facts.piece.starts_epoch[taken]), batches


def _in_batches(simulation: Simulation, split: Flags, batches: Ints, starts_epoch: Flags) -> Simulation:
    """Each of those transactions becomes independent ones. Whatever waited for it waits for its last batch."""
    load = simulation.load
    last_batch = batches.cumsum() - 1
    awaits = np.repeat(look_up(last_batch, load.awaits, NOTHING), batches)
    # Everything in a log waits for its first transaction, so the later batches of that one do.
    first_batch = np.repeat(last_batch - batches + 1, batches)
    follows_first = np.repeat(starts_epoch, batches) & (first_batch < np.arange(len(awaits)))
    heavy = load.heavy[:-1]
    stays_heavy = ~split[heavy]
    return simulation.with_load(
        awaits=np.where(follows_first, first_batch, awaits),
        work=np.repeat(load.work / batches, batches),
        heavy=np.append(last_batch[heavy[stays_heavy]], batches.sum()),
        events=load.events[stays_heavy],
        size=load.size[stays_heavy],
        largest_event=load.largest_event[stays_heavy],
    )
