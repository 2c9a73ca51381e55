"""Who last wrote each key, as a cluster's certifier sees it, and as InnoDB's locks on a MariaDB replica do.

A foreign key has the hash of the parent row's key. Unlike a source's tracker, a certifier is not emptied by a write to
a parent, so the two meet: each hash keeps its row's last writer and its last child's.
"""

import numpy as np

from mtsanalyze.model.clocks.conflicts import (
    DELETED,
    FOREIGN,
    FRESH,
    LATENT,
    OF_PARENT,
    PRIMARY,
    ConflictFinder,
    Conflicts,
    Labels,
    note_conflict,
    note_key,
)
from mtsanalyze.model.clocks.history import BASE, HIGHEST, STAMP, KeyTable, next_stamp, slot_for
from mtsanalyze.model.clocks.write_sets import WriteSets, WrittenKeys
from mtsanalyze.support.compiled import Flags, Ints, kernel

# Galera notes a dependency in 16 bits, and a group forgets its keys every minute. Neither waits for one further back.
REACH = 1 << 16

_ROW_STAMP, _CHILD_STAMP, _CHILD_LABEL, _NUMBER = range(STAMP + 1, STAMP + 5)


class CertifiedKeys(ConflictFinder):
    """With `shares_parents`, the children of one row do not conflict."""

    def __init__(self, shares_parents: bool) -> None:
        self._shares_parents = shares_parents
        self._table = KeyTable(more=4)
        self._rows = np.zeros(1, np.int64)  # how many have been numbered in this epoch

    def _find(
        self, sets: WriteSets, labels: Labels, place: Ints, numbers: Ints, found: Conflicts, noted: WrittenKeys
    ) -> None:
        table = self._table
        ignored = np.zeros(len(sets.pairs) // 2, np.bool_)
        if self._shares_parents:
            _mark_unchanged_references(sets, labels.traits, ignored)
        table.make_room(len(ignored), max(table.state[BASE], table.state[HIGHEST] - REACH))
        _find(
            sets,
            labels,
            ignored,
            place,
            numbers,
            self._shares_parents,
            table.slots,
            table.state,
            self._rows,
            found,
            noted,
        )


@kernel
def _find(
    sets: WriteSets,
    labels: Labels,
    ignored: Flags,
    place: Ints,
    numbers: Ints,
    shares_parents: bool,
    slots: Ints,
    state: Ints,
    rows: Ints,
    found: Conflicts,
    noted: WrittenKeys,
) -> None:
    for i in range(len(place)):
        if place[i] == 1:
            rows[0] = 0
        stamp = next_stamp(state, place[i], numbers[i])
        base = state[BASE]
        oldest = max(base, stamp - REACH)
        noted.ends[i + 1] = noted.ends[i]
        row_label = row_written = 0
        for key in range(sets.ends[i] // 2, sets.ends[i + 1] // 2):
            label = sets.pairs[2 * key + 1]
            traits = labels.traits[label]
            found.latent_keys[i] += traits & LATENT != 0
            if ignored[key]:
                continue
            slot = slots[slot_for(slots, state, sets.pairs[2 * key])]
            slot[STAMP] = stamp
            written = slot[_ROW_STAMP] - base if slot[_ROW_STAMP] > oldest and not traits & FRESH else 0
            by_child = slot[_CHILD_STAMP] - base if slot[_CHILD_STAMP] > oldest else 0
            if not (written or by_child):
                slot[_NUMBER] = rows[0] & 0x7FFFFFFF
                rows[0] += 1
            found.distinct_keys[i] += max(written, by_child) != stamp - base and not traits & LATENT

            if traits & FOREIGN:
                slot[_CHILD_STAMP] = stamp
                slot[_CHILD_LABEL] = label
                if not shares_parents:
                    written = max(written, by_child)
            else:
                slot[_ROW_STAMP] = stamp
                if written <= by_child < stamp - base and by_child:
                    note_key(noted, i, slot[_CHILD_LABEL], by_child)
                    note_conflict(found, labels, i, key, slot[_CHILD_LABEL], by_child, slot[_NUMBER])
                if traits & DELETED and by_child == stamp - base:  # it has seen to the children itself
                    label -= 1
                if traits & PRIMARY:
                    row_label = label
                    row_written = written
                elif written == row_written > 0:  # it conflicts only because its row does
                    label = row_label
            if 0 < written < stamp - base:
                note_key(noted, i, label, written)
                note_conflict(found, labels, i, key, label, written, slot[_NUMBER])
            elif traits & (LATENT | OF_PARENT):
                note_key(noted, i, label, 0)


@kernel
def _mark_unchanged_references(sets: WriteSets, traits: Ints, unchanged: np.ndarray) -> None:
    """Galera takes a parent's key only when InnoDB checks it, which an update that keeps the reference does not.

    An update shows as two images in a row, each of which begins with the same primary key.
    """
    pairs = sets.pairs
    for i in range(len(sets.ends) - 1):
        end = sets.ends[i + 1] // 2
        before = -1  # where the image before this one begins
        for key in range(sets.ends[i] // 2, end):
            label = pairs[2 * key + 1]
            if not traits[label] & PRIMARY or (before >= 0 and pairs[2 * key - 1] == label):
                continue
            if before < 0 or pairs[2 * before] != pairs[2 * key]:
                before = key
                continue
            for offset in range(min(key - before, end - key)):
                old = before + offset
                new = key + offset
                if traits[pairs[2 * old + 1]] & FOREIGN and pairs[2 * old] == pairs[2 * new]:
                    unchanged[old] = unchanged[new] = True
            before = -1
