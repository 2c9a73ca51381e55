"""Causes for the waits that no known key explains. Each is a guess from how the timestamps behave."""

import numpy as np

from mtsanalyze.model.causes.blames import Blames, blame
from mtsanalyze.model.causes.facts import Facts
from mtsanalyze.model.clocks import write_sets
from mtsanalyze.model.constants import ALIKE, HARDLY, LEAST_OF_A_SESSION, LONG_FLOOR
from mtsanalyze.model.piece import NOTHING, Piece, look_up, spread
from mtsanalyze.model.replica.simulation import drained_before
from mtsanalyze.mysql import server_versions
from mtsanalyze.records import causes
from mtsanalyze.support.compiled import Flags, Floats, Ints


def mixed_format(facts: Facts, explained: Flags) -> tuple[Flags, Flags]:
    """Find the row transactions of sessions in MIXED format, which have no write set from 8.3, and the sure ones.

    Such a session never gets ahead of its own previous transaction. Either it logs statements too, or most of its
    waits have no other reason although all its keys are known.
    """
    piece = facts.piece
    has_statements = piece.is_any_of("kind", "statement", "mixed")
    last_committed = piece.ints("last_committed")
    is_near = piece.ints("sequence_number") - last_committed < LONG_FLOOR
    is_odd = ~explained & is_near & ~piece.is_any_of("key_doubt", "minimal-image", "primary-key-only", "unknown")
    could_be = has_statements.any() or np.count_nonzero(is_odd) >= LEAST_OF_A_SESSION
    if facts.source.version < server_versions.ONLY_WRITESET or not could_be:
        return np.zeros(len(piece), np.bool_), np.zeros(len(piece), np.bool_)
    _, sessions, sizes = np.unique(piece.ints("connection"), return_inverse=True, return_counts=True)
    is_long = (sizes[sessions] >= LEAST_OF_A_SESSION) & piece.known("connection")
    family = look_up(piece.table_families, piece.first_table, NOTHING)
    groups = np.where(is_long, sessions, len(sizes) + 1 + family)  # short sessions count by their table
    is_row = piece.kinds == write_sets.ROW

    def share(flags: Flags) -> Floats:
        return (np.bincount(groups, flags & is_row) / np.maximum(1, np.bincount(groups, is_row)))[groups]

    passes_own = piece.ints("session_parent") > last_committed
    passes_finished = facts.signs.passes_finished > HARDLY
    logs_statements = is_long & (np.bincount(groups, has_statements)[groups] > 0)
    is_mostly_odd = (share(is_odd) > 0.5) & (np.bincount(groups)[groups] >= LEAST_OF_A_SESSION)
    is_mostly_odd &= is_long | (not passes_finished)
    return is_row & (share(passes_own) < HARDLY) & (logs_statements | is_mostly_odd), logs_statements


def floors(facts: Facts, parent: Ints, explained: Flags) -> Flags:
    """Find where the history was emptied: several wait for that row for no other reason, and none later for less."""
    piece = facts.piece
    lowest_to_come = np.minimum.accumulate(np.where(drained_before(piece), len(piece), parent)[::-1])[::-1]
    waiting = np.bincount(parent[(parent == lowest_to_come) & ~explained & (parent > NOTHING)], minlength=len(piece))
    return waiting >= (2 if facts.signs.of_write_sets else LONG_FLOOR)


def blame_unseen_keys(facts: Facts, blames: Blames, certain: Flags) -> None:
    """Fill in a guess for each wait that has no blame yet."""
    piece = facts.piece
    is_left = (blames == NOTHING) & (piece.row_of("last_committed") != NOTHING)
    blames[is_left] = blame(causes.UNKNOWN)
    certain[is_left] = False
    if len(rows := np.flatnonzero(is_left & (piece.first_table != NOTHING))):
        blames[rows] = _unseen_keys(facts, rows)


def _unseen_keys(facts: Facts, rows: Ints) -> Blames:
    """The table to blame is the one whose transactions most often wait so.

    If they wait for that same table's, far more than chance would have it, they share a key. If they wait for
    whatever committed last, the table has none. None is named of tables that are always written together, nor
    where an unseen foreign key would explain as much.
    """
    piece = facts.piece
    codes, ends, _ = piece.tables
    owners, items = spread(ends, rows)
    rate = _in_family(piece, codes[items]) / (_in_family(piece, codes) + 2)
    table = _table_with_highest(rate, codes[items], owners)
    stands_out = np.bincount(owners, rate[codes[items]] >= ALIKE * rate[table][owners]) == 1

    owners, items = spread(ends, piece.row_of("last_committed")[rows])
    waits_for_own_table = np.bincount(owners, codes[items] == table[owners], len(rows)) > 0
    waits = np.maximum(1, _in_family(piece, table))
    chance = piece.table_traffic / len(piece)
    on_a_key = (_in_family(piece, table[waits_for_own_table]) / waits > (1 + chance) / 2)[table]
    may_be_keyless = facts.keys_unknown[rows] & (rate > 0.5)[table]
    if may_be_keyless.any():
        may_be_keyless &= _waits_for_the_latest(facts)[table]
    may_share_a_key = piece.known("key_doubt")[rows] & waits_for_own_table & (on_a_key | ~may_be_keyless)
    if (facts.parent != NOTHING).any():  # children of one parent row would look just the same
        follows_own = piece.ints("session_parent")[rows] == piece.ints("last_committed")[rows]
        may_be_keyless &= ~may_share_a_key & (_in_family(piece, table[follows_own]) / waits < 0.5)[table]
        may_share_a_key[:] = False

    table = np.where(stands_out, table, NOTHING)
    guesses = [blame(causes.UNIQUE_KEY, table), blame(causes.NO_PRIMARY_KEY, table)]
    return np.select([may_share_a_key, may_be_keyless], guesses, blame(causes.UNKNOWN))


def _in_family(piece: Piece, tables: Ints) -> Ints:
    """Count these for each table's whole family, since one tenant's table may be written too seldom to show a habit."""
    family = piece.table_families
    return np.bincount(family[tables], minlength=len(family))[family]


def _table_with_highest(rate: Floats, tables: Ints, owners: Ints) -> Ints:
    """Choose one of each owner's tables. An owner's tables follow each other."""
    by_rate = np.argsort(rate, kind="stable")
    ranks = np.argsort(by_rate)
    firsts = np.flatnonzero(np.diff(owners, prepend=NOTHING))
    return by_rate[np.maximum.reduceat(ranks[tables], firsts)]


def _waits_for_the_latest(facts: Facts) -> Flags:
    """Say of each table whether its transactions could all have COMMIT_ORDER's timestamps.

    Those never pass their own session's previous transaction, and seldom wait for just that one when others have
    committed since.
    """
    piece = facts.piece
    codes = piece.tables[0]
    own = piece.ints("session_parent")
    last_committed = piece.ints("last_committed")
    is_apart = (own > 0) & (own < piece.ints("sequence_number") - 2)

    def count(flags: Flags) -> Ints:
        return _in_family(piece, codes[flags[piece.table_owners]])

    passes_own = count(own > last_committed) > HARDLY * _in_family(piece, codes)
    follows_own = count(is_apart & (own == last_committed)) > np.maximum(LEAST_OF_A_SESSION, count(is_apart) / 2)
    return ~passes_own & ~follows_own
