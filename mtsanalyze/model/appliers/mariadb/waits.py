"""Why a transaction waits in MariaDB's optimistic and aggressive modes, and the log as it would be after a fix."""

from dataclasses import replace

import numpy as np

from mtsanalyze.model.appliers.mariadb import row_locks
from mtsanalyze.model.appliers.mariadb.scheduler import JOINS, OPENS, WAITS, Batches, Logged
from mtsanalyze.model.causes import fixes
from mtsanalyze.model.causes.attribution import Attribution
from mtsanalyze.model.causes.blames import Blames, Fixed, blame, first_that_applies, have_cause
from mtsanalyze.model.causes.facts import Facts, KnownSource
from mtsanalyze.model.constants import LOCK_REACH
from mtsanalyze.model.piece import NOTHING, Piece, look_up, previous_alike
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.mysql.gtid_flags import ALLOW_PARALLEL, DDL, TRANSACTIONAL, WAITED
from mtsanalyze.records import causes
from mtsanalyze.records.settings import Filters
from mtsanalyze.support.compiled import Flags, Ints


def attribute(piece: Piece, scheduler: Batches, source: KnownSource) -> Attribution:
    facts = Facts(piece, source)
    plan = scheduler.plan
    flags = scheduler.logged.flags
    previous = previous_alike(plan.domain)
    ddl = np.where(flags & DDL, blame(causes.DDL, piece.first_table), NOTHING)
    earlier_ddl = look_up(ddl, previous, NOTHING)
    on_lock, lock_is_known = _lock_blames(facts, scheduler.logged)
    on_source = _waited_blames(piece, scheduler.logged, on_lock)
    suspect = _not_seen_to_be_transactional(piece, flags)
    opens = plan.role == OPENS
    waits = plan.role == WAITS
    blames, certain = first_that_applies(
        len(piece),
        (opens & (ddl != NOTHING), ddl, True),
        (opens & (earlier_ddl != NOTHING), earlier_ddl, True),
        (waits & (flags & TRANSACTIONAL == 0), blame(causes.NON_TRANSACTIONAL, suspect), suspect == NOTHING),
        (waits & (flags & ALLOW_PARALLEL == 0), blame(causes.SKIP_PARALLEL, piece.first_table), True),
        (waits & (flags & WAITED != 0), on_source, lock_is_known | (on_source != on_lock)),
        ((plan.rival != NOTHING) & (plan.role != JOINS), on_lock, lock_is_known),
    )
    awaits = scheduler.awaited()
    blames[awaits == NOTHING] = NOTHING
    return Attribution(facts, awaits, blames, certain)


def _not_seen_to_be_transactional(piece: Piece, flags: Ints) -> Ints:
    """Return the one table that may be why a transaction cannot be rolled back, or NOTHING if none or several may.

    The flag does not say which it is. A temporary table clears it too, and row format does not log those, so even the
    only table of a transaction is a guess.
    """
    codes, _, names = piece.tables
    owners = piece.table_owners
    shows_engine = (flags & TRANSACTIONAL != 0) & piece.is_any_of("kind", "row")
    is_transactional = np.bincount(codes[shows_engine[owners]], minlength=len(names)) > 0
    suspects = np.flatnonzero(~is_transactional[codes])
    table = np.full(len(piece), NOTHING)
    table[owners[suspects]] = codes[suspects]
    return np.where(np.bincount(owners[suspects], minlength=len(piece)) == 1, table, NOTHING)


def _lock_blames(facts: Facts, logged: Logged) -> tuple[Blames, Flags]:
    """Return the blame for each row's rival, and whether the keys that show it are known."""
    piece = facts.piece
    on_key = facts.conflict.copy()
    # Where children share the lock on their parent row, the rival is the conflict before.
    is_shared = have_cause(on_key, causes.FOREIGN_KEY) & (logged.rival != piece.row_of("conflict"))
    table = piece.codes("next_conflict_table", facts.names)
    for cause in row_locks.EXCLUSIVE:
        rows = is_shared & piece.is_any_of("next_conflict_cause", cause)
        on_key[rows] = blame(cause, table[rows])
    scans = (logged.rival != NOTHING) & (logged.rival == row_locks.on_scans(piece, Filters()))
    blames = np.select([logged.rival == NOTHING, scans], [NOTHING, _scan_blames(facts)], on_key)
    return blames, (piece.known("conflict_index") | is_shared) & ~scans


def _scan_blames(facts: Facts) -> Blames:
    return blame(causes.NO_PRIMARY_KEY, facts.piece.codes("scanned_table", facts.names))


def _waited_blames(piece: Piece, logged: Logged, on_lock: Blames) -> Blames:
    """The flag does not say for which lock. It is put down to the conflict that the log shows, if there is one."""
    is_shown = (on_lock != NOTHING) & (np.arange(len(piece)) - logged.rival <= LOCK_REACH)
    return np.where(is_shown, on_lock, blame(causes.LOCK_WAIT, piece.first_table))


class LockFixer:
    """A fix takes away a transaction's rival, and the flags that the source gave it for that cause."""

    def __init__(self, found: Attribution, simulation: Simulation, scheduler: Batches) -> None:
        facts = found.facts
        self._facts = facts
        self._simulation = simulation
        self._scheduler = scheduler
        self._on_lock = _lock_blames(facts, scheduler.logged)[0]
        self._on_source = _waited_blames(facts.piece, scheduler.logged, self._on_lock)
        self._scan_rivals = row_locks.on_scans(facts.piece, Filters())
        self._scan_blames = _scan_blames(facts)
        suspect = _not_seen_to_be_transactional(facts.piece, scheduler.logged.flags)
        self._engine_blames = blame(causes.NON_TRANSACTIONAL, suspect)

        # Every key's last writer is kept, since the fix of one conflict brings out the next.
        is_locked = np.array([not label.latent for label in facts.labels], np.bool_)
        keys = np.flatnonzero(is_locked[facts.keys.labels] & (facts.key_distances > 0))
        owners = facts.key_owners[keys]
        blames = facts.label_blames()[facts.keys.labels[keys]]
        rivals = facts.piece.row_at(facts.key_distances[keys], owners)
        meet = ~have_cause(blames, causes.FOREIGN_KEY) | row_locks.meet_at_a_parent(facts.piece, owners, rivals)
        self._key_owners = owners[meet]
        self._key_blames = blames[meet]
        self._key_rivals = rivals[meet]

    def __call__(self, fixed: Fixed) -> Simulation:
        logged = self._scheduler.logged._replace(flags=self._flags_after(fixed), rival=self._rivals_after(fixed))
        simulation, batches = fixes.made_small(self._simulation, self._facts, fixed)
        if batches is not None:
            narrowed = fixed.cures(self._facts.big) & self._facts.is_wide
            logged = _in_batches(logged._replace(size=np.where(narrowed, 0, logged.size)), batches)
        return replace(simulation, scheduler=replace(self._scheduler, logged=logged))

    def _flags_after(self, fixed: Fixed) -> Ints:
        flags = self._scheduler.logged.flags.copy()
        rows = np.flatnonzero(flags != TRANSACTIONAL | ALLOW_PARALLEL)
        table = self._facts.piece.first_table[rows]
        is_ddl = flags[rows] & DDL != 0
        flags[rows[fixed.cures(self._on_source[rows])]] &= ~WAITED
        flags[rows[fixed.cures(blame(causes.SKIP_PARALLEL, table))]] |= ALLOW_PARALLEL
        flags[rows[~is_ddl & fixed.cures(self._engine_blames[rows])]] |= TRANSACTIONAL
        flags[rows[is_ddl & fixed.cures(blame(causes.DDL, table))]] = TRANSACTIONAL | ALLOW_PARALLEL
        return flags

    def _rivals_after(self, fixed: Fixed) -> Ints:
        freed = fixed.cures(self._on_lock)
        if not freed.any():
            return self._scheduler.logged.rival
        others = np.where(fixed.cures(self._scan_blames), NOTHING, self._scan_rivals)
        remains = fixed.leaves(self._key_blames)
        np.maximum.at(others, self._key_owners[remains], self._key_rivals[remains])
        return np.where(freed, others, self._scheduler.logged.rival)


def _in_batches(logged: Logged, batches: Ints) -> Logged:
    last_batch = batches.cumsum() - 1
    repeated = Logged._make(np.repeat(column, batches) for column in logged)
    rival = np.full(len(repeated.rival), NOTHING)
    rival[last_batch] = look_up(last_batch, logged.rival, NOTHING)
    return repeated._replace(rival=rival, size=np.repeat(logged.size // batches, batches))
