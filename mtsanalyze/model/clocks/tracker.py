"""The source's dependency tracker, run again. --as-if, --alter and the gain of every fix all come from here.

It follows `Writeset_trx_dependency_tracker::get_dependency` in MySQL's sql/rpl_trx_tracking.cc.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from mtsanalyze.model.clocks.write_sets import WrittenKeys
from mtsanalyze.mysql.server_versions import Version
from mtsanalyze.records.causes import FOREIGN_KEY
from mtsanalyze.records.keys import KeyLabel
from mtsanalyze.records.settings import COMMIT_ORDER, OLD_COMMIT_ORDER, WRITESET_SESSION
from mtsanalyze.support.compiled import Flags, Ints, kernel

# A key's role is a set of these, and goes by its label.
HASHED = 1  # it is in the write set
REPEATS = 2  # an earlier transaction may have written the same value
FOREIGN = 4  # it is a child's reference to its parent row
OF_PARENT = 8  # a foreign key refers to its table, so the write set is unusable
KEYLESS = 16  # its table has no primary key, so the transaction falls back on COMMIT_ORDER
WAS_HASHED = 32  # as the log was written, it was in the write set
FELL_BACK = 64  # as the log was written, a write to its table fell back

_FLOOR, _EMPTIED_AT, _ENTRIES, _LOGGED_FLOOR = range(4)


class Commits(NamedTuple):
    """This is what the tracker knows of each transaction, besides its keys."""

    starts_epoch: Flags
    sequence_number: Ints
    session_parent: Ints
    unusable: Flags
    keyless: Flags
    other_keys: Ints  # how many more it has than are listed
    other_entries: Ints  # how many of those are distinct
    # A timestamp is never above COMMIT_ORDER's, which a WRITESET log shows only where it won.
    logged: Ints
    fell_back: Flags  # `logged` is COMMIT_ORDER's
    emptied: Flags  # as logged, it emptied the history


def roles_of(labels: Sequence[KeyLabel]) -> Ints:
    roles = np.array([_role(label) for label in labels], np.int64)
    # Once a parent has a new child, a conflict among its children need not be one that the source saw.
    with_new_children = {label.parent for label in labels if label.added and label.parent}
    roles[[label.parent in with_new_children for label in labels]] &= ~WAS_HASHED
    return roles


def roles_with_primary_keys(labels: Sequence[KeyLabel]) -> Ints:
    """Return each label's role if its table, which may have no primary key, were given one."""
    keyed = [structs.replace(label, latent=False, added=True) if label.latent else label for label in labels]
    return np.array([_role(label) for label in keyed], np.int64)


def _role(label: KeyLabel) -> int:
    role = FELL_BACK if label.fell_back else 0
    if label.cause == FOREIGN_KEY:
        role |= FOREIGN
    if label.latent:
        return role | KEYLESS
    role |= HASHED
    if not label.fresh:
        role |= REPEATS
    if label.of_parent:
        role |= OF_PARENT
    if not label.added:
        role |= WAS_HASHED
    return role


class Tracker:
    """It is fed a stream's batches in order."""

    def __init__(self, policy: str, history_size: int, version: Version) -> None:
        self._policy = policy
        self._history_size = history_size
        self._counts_duplicates = version >= (8,)  # 5.7 keeps the write set as a set
        self._state = np.array([1, 0, 0, 0])

    @property
    def has_history(self) -> bool:
        return self._policy not in (COMMIT_ORDER, OLD_COMMIT_ORDER)

    @property
    def emptied_at(self) -> int:
        return int(self._state[_EMPTIED_AT])

    def last_committed(self, commits: Commits, keys: WrittenKeys, roles: Ints) -> Ints:
        if self._policy == COMMIT_ORDER:
            return commits.logged
        parents = np.empty_like(commits.logged)
        if self._policy == OLD_COMMIT_ORDER:
            _commit_groups(commits, self._state, parents)
            return parents
        _track(commits, keys, roles, self._history_size, self._counts_duplicates, self._state, parents)
        if self._policy == WRITESET_SESSION:
            is_earlier = commits.session_parent < commits.sequence_number
            return np.maximum(parents, np.where(is_earlier, commits.session_parent, 0))
        return parents


def listed(keys: WrittenKeys, roles: Ints, numbers: Ints) -> Ints:
    """Count each transaction's hashed keys among `keys`, and then the distinct ones of those."""
    counts = np.zeros((2, len(numbers)), np.int64)
    _count_listed(keys, roles, numbers, counts[0], counts[1])
    return counts


@kernel
def _count_listed(keys: WrittenKeys, roles: Ints, numbers: Ints, hashed: Ints, distinct: Ints) -> None:
    for i in range(len(numbers)):
        for at in range(keys.ends[i], keys.ends[i + 1]):
            if roles[keys.labels[at]] & HASHED:
                hashed[i] += 1
                distinct[i] += keys.writers[at] != numbers[i]


@kernel
def _track(
    commits: Commits,
    keys: WrittenKeys,
    roles: Ints,
    history_size: int,
    counts_duplicates: bool,
    state: Ints,
    parents: Ints,
) -> None:
    floor = state[_FLOOR]
    emptied_at = state[_EMPTIED_AT]
    entries = state[_ENTRIES]
    logged_floor = state[_LOGGED_FLOOR]
    for i in range(len(parents)):
        if commits.starts_epoch[i]:
            floor = 1
            emptied_at = entries = logged_floor = 0
        number = commits.sequence_number[i]
        size = commits.other_keys[i]
        distinct = new = commits.other_entries[i]
        latest = floor
        latest_as_logged = logged_floor
        emptied = commits.emptied[i]
        seen = 0
        for at in range(keys.ends[i], keys.ends[i + 1]):
            role = roles[keys.labels[at]]
            seen |= role
            if not role & HASHED:
                continue
            writer = keys.writers[at]
            size += 1
            emptied |= role & (OF_PARENT | FELL_BACK | WAS_HASHED) == OF_PARENT | FELL_BACK | WAS_HASHED
            if writer == number and role & REPEATS:
                continue
            distinct += 1
            if not role & REPEATS:
                writer = 0
            new += writer <= emptied_at
            latest = max(latest, writer)
            if role & WAS_HASHED:
                latest_as_logged = max(latest_as_logged, writer)
        if not counts_duplicates:
            size = distinct

        logged = commits.logged[i]
        is_shown = commits.fell_back[i] or seen & FELL_BACK or logged < max(1, latest_as_logged)
        commit_parent = logged if is_shown else number - 1
        unusable = commits.unusable[i] or seen & OF_PARENT or size > history_size
        falls_back = unusable or commits.keyless[i] or seen & KEYLESS
        parents[i] = commit_parent if falls_back else min(latest, commit_parent)

        if unusable or entries + size > history_size:
            floor = emptied_at = max(1, number)
            entries = 0
        else:
            entries += new
        if unusable and emptied:
            logged_floor = number
    state[_FLOOR] = floor
    state[_EMPTIED_AT] = emptied_at
    state[_ENTRIES] = entries
    state[_LOGGED_FLOOR] = logged_floor


@kernel
def _commit_groups(commits: Commits, state: Ints, parents: Ints) -> None:
    """The log does not mark commit groups. One has ended, at the latest, when a transaction depends on a member."""
    for i in range(len(parents)):
        number = commits.sequence_number[i]
        commit_parent = commits.logged[i] if commits.fell_back[i] else number - 1
        if commits.starts_epoch[i] or commit_parent > state[_FLOOR]:
            state[_FLOOR] = max(0, number - 1)
        parents[i] = state[_FLOOR]
