"""Which writes a cause's lost time is put down to: those on either side of the waits that its fix ends."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.causes import blames
from mtsanalyze.model.causes.blames import Blames, Fixed
from mtsanalyze.model.causes.facts import CAUSE_BY_KIND, Facts
from mtsanalyze.model.causes.grouping import Group, Trials
from mtsanalyze.model.piece import NOTHING, look_up
from mtsanalyze.records import causes
from mtsanalyze.support.compiled import Flags, Floats, Ints

_BETWEEN_TWO = (causes.HOT_ROW, causes.UNIQUE_KEY)


class Stakes(NamedTuple):
    """A write, which is what one transaction does to one table, has an entry for each fix and side, in blame order."""

    blames: Blames  # the heads of families
    items: Ints  # places in the piece's `tables`
    seconds: Floats  # roughly; only their proportions count
    awaited: Flags  # it is the one that is waited for, and not the one that waits


def stakes_of(trials: Trials, groups: list[Group]) -> Stakes:
    parts = [part for group in groups for part in _of_group(trials, group)]
    joined = Stakes._make(map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(joined.blames, kind="stable")
    return Stakes._make(column[order] for column in joined)


def _of_group(trials: Trials, group: Group) -> Iterator[Stakes]:
    facts = trials.found.facts
    owners = facts.piece.table_owners
    cause = next(iter(group)).cause
    fixed = Fixed(group, facts.codebook)

    def side(blamed: Blames, by_row: Floats, is_awaited: bool) -> Stakes:
        items = np.flatnonzero(fixed.cures(blamed) & (by_row[owners] > 0))
        rows = owners[items]
        seconds = by_row[rows] / np.bincount(rows)[rows]
        return Stakes(facts.codebook.heads[blamed[items]], items, seconds, np.full(len(items), is_awaited))

    on_waiters = on_awaited = _blames_on_writes(facts, cause)
    if cause == causes.BIG_TRANSACTION:
        yield side(on_awaited, trials.simulation.load.work, True)
        return
    relief, awaited = _relief(trials, group)
    if cause == causes.FOREIGN_KEY:
        on_waiters, on_awaited = _with_children(trials, fixed, on_waiters, np.where(relief > 0, awaited, NOTHING))
    yield side(on_waiters, relief, False)
    if cause in _BETWEEN_TWO or not causes.CAUSES[cause].is_waiters_own:
        caused = np.bincount(awaited[relief > 0], relief[relief > 0], len(relief)).astype(np.float64)
        yield side(on_awaited, caused, True)


def _blames_on_writes(facts: Facts, cause: str) -> Blames:
    """Return that cause's blame on each write that can bring it about. The others are at most its victims."""
    piece = facts.piece
    blamed = blames.blame(cause, piece.tables[0])
    if cause == causes.BIG_TRANSACTION:
        return np.where(blamed == facts.big[piece.table_owners], blamed, NOTHING)
    if kinds := [kind for kind, its_cause in CAUSE_BY_KIND.items() if its_cause == cause]:
        is_own = np.isin(piece.kinds, kinds) | (facts.without_write_set != NOTHING)
        return np.where(is_own[piece.table_owners], blamed, NOTHING)
    return blamed


def _with_children(trials: Trials, fixed: Fixed, on_parents: Blames, awaited: Ints) -> Iterator[Blames]:
    """Yield the blames on the writes that wait, and on those that are waited for.

    A child's write counts for its parent only in a wait whose other side has the same parent row.
    """
    facts = trials.found.facts
    piece = facts.piece
    near = trials.at_stake.near_keys
    on_key = facts.label_blames()[near.labels]
    rivals = piece.row_at(near.distances, near.owners)
    keys = np.flatnonzero(fixed.cures(on_key) & (rivals != NOTHING) & (rivals == awaited[near.owners]))
    children = blames.table_codes(facts.label_blames(causes.FOREIGN_KEY))
    references = facts.label_blames() * len(facts.names) + children
    for rows in near.owners[keys], rivals[keys]:
        by_row = np.full(len(piece), NOTHING)
        by_row[rows] = on_key[keys]
        blamed = by_row[piece.table_owners]
        refers = np.isin(blamed * len(facts.names) + piece.tables[0], references)
        yield np.where(refers & ~fixed.cures(on_parents), blamed, on_parents)


def _relief(trials: Trials, group: Group) -> tuple[Floats, Ints]:
    """Return the seconds by which the fix shortens each transaction's wait, and the row that it waited for.

    A wait for the transaction so many places back lets only so many run at once.
    """
    # Splitting a transaction would move the rows.
    before = frozenset(one for one in trials.hidden_by[group] if one.cause != causes.BIG_TRANSACTION)
    awaited, still_awaited = (
        simulation.scheduler.awaited(simulation.load) for simulation in map(trials.after, (before, before | group))
    )

    def cost(awaits: Ints) -> Floats:
        distance = np.where(awaits == NOTHING, trials.workers, np.arange(len(awaits)) - awaits)
        return look_up(trials.simulation.load.work, awaited, 0) / np.minimum(distance, trials.workers)

    is_new = np.diff(np.maximum.accumulate(awaited), prepend=NOTHING) > 0
    return np.maximum(cost(awaited) - cost(still_awaited), 0) * is_new, awaited
