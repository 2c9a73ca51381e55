"""The rules by which a group's or a Galera cluster's certifier orders transactions.

They follow `Certifier::certify` in MySQL's plugin/group_replication/src/certifier.cc, and `Certification::do_test` in
Galera's galera/src/certification.cpp. --as-if and the gain of every fix both come from here.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.clocks.write_sets import DDL, EMPTY, MIXED, STATEMENT, WrittenKeys
from mtsanalyze.mysql.server_versions import GROUP_OVERLAPS_EMPTY, Version
from mtsanalyze.records.appliers import GALERA
from mtsanalyze.records.keys import KeyLabel
from mtsanalyze.support.compiled import Flags, Ints, kernel

FIRST_NUMBER = 2  # as a group numbers them: a last_committed of 0 would make a barrier
COLLECTION_PERIOD = 60_000_000  # of a group's garbage collection, in microseconds

_FLOOR, _COLLECTED_AT = range(2)


class Candidates(NamedTuple):
    """This is what the certifier knows of each transaction."""

    starts_epoch: Flags
    sequence_number: Ints
    commit_time: Ints  # 0 where no garbage is to be collected
    conflict: Ints  # the last writer of any of its keys
    runs_alone: Flags  # it waits for all before it, and all after it wait for it
    isolated: Flags  # Galera's DDL: it waits for all before it, and only later writes to its tables wait for it


def without_keys(cluster: str, version: Version, kind: Ints, keys: Ints, keyless: Flags) -> tuple[Flags, Flags]:
    """Say which transactions run alone for what they are, and which are isolated."""
    has_statements = (kind == STATEMENT) | (kind == MIXED)
    if cluster == GALERA:
        keys_unseen = (keys == 0) & ~keyless & (kind != DDL) & (kind != EMPTY)
        return has_statements | keys_unseen, kind == DDL
    is_harmless = (kind == EMPTY) & (version >= GROUP_OVERLAPS_EMPTY)
    return has_statements | (kind == DDL) | ((keys == 0) & ~is_harmless), np.zeros(len(kind), np.bool_)


def unsafe_keys(labels: Sequence[KeyLabel], keys: WrittenKeys) -> Ints:
    """Find the keys that MariaDB applies alone: of deletes that cascade, and searches without a primary key."""
    is_unsafe = np.array([each.deleted or (each.surrogate and each.latent and not each.fresh) for each in labels], bool)
    return np.flatnonzero(is_unsafe[keys.labels])


class Certifier:
    """It is fed a stream's batches in order."""

    def __init__(self) -> None:
        self._state = np.array([FIRST_NUMBER - 1, 0])
        self._places: dict[str, int] = {}
        self._altered_by = np.zeros(0, np.int64)  # by table, its latest isolated transaction

    def last_committed(self, writesets: Candidates, tables: Ints, ends: Ints, names: Sequence[str]) -> Ints:
        """Transaction i changes tables[ends[i]:ends[i + 1]], which are places in `names`."""
        places = np.array([self._places.setdefault(name, len(self._places)) for name in names], np.int64)
        self._altered_by = np.pad(self._altered_by, (0, len(self._places) - len(self._altered_by)))
        parents = np.empty_like(writesets.sequence_number)
        _certify(writesets, places[tables], ends, self._altered_by, self._state, parents)
        return parents


@kernel
def _certify(writesets: Candidates, tables: Ints, ends: Ints, altered_by: Ints, state: Ints, parents: Ints) -> None:
    floor = state[_FLOOR]
    collected_at = state[_COLLECTED_AT]
    for i in range(len(parents)):
        number = writesets.sequence_number[i]
        time = writesets.commit_time[i]
        if writesets.starts_epoch[i]:
            floor = FIRST_NUMBER - 1
            collected_at = 0
            altered_by[:] = 0
        # No binary log shows when the group collected its garbage, so the minutes count from the log's beginning.
        if collected_at == 0:
            collected_at = time
        elif time - collected_at >= COLLECTION_PERIOD:
            collected_at = time - (time - collected_at) % COLLECTION_PERIOD
            floor = number - 1

        parent = max(floor, writesets.conflict[i])
        for at in range(ends[i], ends[i + 1]):
            parent = max(parent, altered_by[tables[at]])
            if writesets.isolated[i]:
                altered_by[tables[at]] = number
        parents[i] = number - 1 if writesets.runs_alone[i] or writesets.isolated[i] else parent
        if writesets.runs_alone[i]:
            floor = number
    state[_FLOOR] = floor
    state[_COLLECTED_AT] = collected_at
