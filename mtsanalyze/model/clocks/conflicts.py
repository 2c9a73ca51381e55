"""Which earlier transaction last wrote each of a transaction's keys: the evidence for why it waits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.clocks.write_sets import WriteSets, WrittenKeys
from mtsanalyze.records.causes import FOREIGN_KEY, HOT_ROW, UNIQUE_KEY
from mtsanalyze.records.keys import KeyLabel
from mtsanalyze.support.compiled import Ints, inlined, kernel

# The latest 131,072 keys or so are kept, in buckets the size of a cache line. A wait for an older one costs no time.
_BUCKETS = 1 << 15
_WAYS = 4
_NEAR = 2048  # twice the most workers
_ONE = np.uint64(1)
_BASE, _HIGHEST, _ROWS = range(3)

# These are a label's traits. The last two can be mixed into a hash, so they have bits that no bucket goes by.
PRIMARY, UNIQUE, FRESH, OF_PARENT, INDEXED, DELETED = (1 << bit for bit in range(6))
FOREIGN = 1 << 62
LATENT = 1 << 61


class Labels(NamedTuple):
    traits: Ints
    groups: Ints  # equal for those of one cause and table

    @classmethod
    def of(cls, labels: Sequence[KeyLabel]) -> "Labels":
        numbers: dict[tuple[str, str], int] = {}
        groups = [numbers.setdefault((label.cause, label.table), len(numbers)) for label in labels]
        return cls(np.array([_traits(label) for label in labels], np.int64), np.array(groups, np.int64))


def _traits(label: KeyLabel) -> int:
    of_cause = {HOT_ROW: PRIMARY, UNIQUE_KEY: UNIQUE, FOREIGN_KEY: FOREIGN}.get(label.cause, 0)
    others = {
        LATENT: label.latent,
        OF_PARENT: label.of_parent,
        FRESH: label.fresh,
        INDEXED: label.index,
        DELETED: label.deleted,
    }
    return of_cause | sum(trait for trait, applies in others.items() if applies)


class Conflicts(NamedTuple):
    """`conflict` is a sequence_number, or 0. `next_conflict` is the latest on a key of another table or cause."""

    distinct_keys: Ints
    latent_keys: Ints
    conflict: Ints
    key: Ints  # its index among the batch's keys
    row: Ints  # a number that stands for the key's value within the epoch
    next_conflict: Ints
    label: Ints  # that the conflict is put down to
    next_label: Ints


class ConflictFinder(ABC):
    """It is fed a stream's batches in order."""

    def of(self, sets: WriteSets, labels: Labels, place: Ints, numbers: Ints) -> tuple[Conflicts, WrittenKeys]:
        """Also return the keys that a fix could change. The others conflict with nothing, whatever is fixed."""
        found = Conflicts(*(np.zeros(len(place), np.int64) for _ in Conflicts._fields))  # apart, as only some are kept
        room = len(sets.pairs)  # a certifier may note a key twice
        noted = WrittenKeys(np.empty(room, np.int64), np.empty(room, np.int64), np.zeros(len(place) + 1, np.int64))
        self._find(sets, labels, place, numbers, found, noted)
        count = noted.ends[-1]
        return found, WrittenKeys(noted.labels[:count], noted.writers[:count].copy(), noted.ends)

    @abstractmethod
    def _find(
        self, sets: WriteSets, labels: Labels, place: Ints, numbers: Ints, found: Conflicts, noted: WrittenKeys
    ) -> None: ...


@inlined
def note_key(noted: WrittenKeys, i: int, label: int, writer: int) -> None:
    at = noted.ends[i + 1]
    noted.labels[at] = label
    noted.writers[at] = writer
    noted.ends[i + 1] = at + 1


@inlined
def note_conflict(found: Conflicts, labels: Labels, i: int, key: int, label: int, writer: int, row: int) -> None:
    is_other = found.conflict[i] == 0 or labels.groups[label] != labels.groups[found.label[i]]
    if writer > found.conflict[i]:
        if is_other:
            found.next_conflict[i] = found.conflict[i]
            found.next_label[i] = found.label[i]
        found.conflict[i] = writer
        found.key[i] = key
        found.label[i] = label
        found.row[i] = row
    elif writer > found.next_conflict[i] and is_other:
        found.next_conflict[i] = writer
        found.next_label[i] = label


class RecentKeys(ConflictFinder):
    """This sees keys as a source's tracker does."""

    def __init__(self) -> None:
        self._recent = np.zeros(2 * _WAYS * _BUCKETS, np.int64)  # each entry is a hash and its stamp
        self._rows = np.zeros(_WAYS * _BUCKETS, np.int32)
        self._state = np.zeros(3, np.int64)

    def _find(
        self, sets: WriteSets, labels: Labels, place: Ints, numbers: Ints, found: Conflicts, noted: WrittenKeys
    ) -> None:
        _find(sets, labels, place, numbers, self._recent, self._rows, self._state, found, noted)


@kernel
def _find(
    sets: WriteSets,
    labels: Labels,
    place: Ints,
    numbers: Ints,
    recent: Ints,
    rows: np.ndarray,
    state: Ints,
    found: Conflicts,
    noted: WrittenKeys,
) -> None:
    for i in range(len(place)):
        if place[i] == 1:  # stamps go on rising, so that those of earlier epochs are stale
            state[_BASE] = state[_HIGHEST]
            state[_ROWS] = 0
        base = row_written = state[_BASE]
        stamp = base + max(0, numbers[i])
        state[_HIGHEST] = max(state[_HIGHEST], stamp)
        noted.ends[i + 1] = noted.ends[i]
        distinct = row_label = 0
        for at in range(sets.ends[i], sets.ends[i + 1], 2):
            label = sets.pairs[at + 1]
            traits = labels.traits[label]
            digest = sets.pairs[at] ^ (traits & (FOREIGN | LATENT))  # a fix drops or adds these, so they meet no others
            slot = _own_or_oldest(recent, digest, stamp)
            written = max(base, recent[slot + _ONE]) if recent[slot] == digest and not traits & FRESH else base
            recent[slot] = digest
            recent[slot + _ONE] = stamp
            if written == base:
                rows[slot >> _ONE] = state[_ROWS] & 0x7FFFFFFF
                state[_ROWS] += 1
            if traits & PRIMARY:
                row_label = label
                row_written = written
            elif traits & UNIQUE and written == row_written > base:  # it conflicts only because its row does
                label = row_label
            conflicts = base < written < stamp
            # A far writer matters only for when the history is full, and only known keys can tell that.
            if traits & (FOREIGN | LATENT | OF_PARENT) or (
                conflicts and (traits & INDEXED or stamp - written <= _NEAR)
            ):
                note_key(noted, i, label, written - base)
            if traits & LATENT:
                found.latent_keys[i] += 1
                continue
            distinct += written != stamp
            if conflicts:
                note_conflict(found, labels, i, at >> 1, label, written - base, rows[slot >> _ONE])
        found.distinct_keys[i] = distinct


@inlined
def _own_or_oldest(recent: Ints, digest: int, stamp: int) -> np.uint64:
    """Choose an entry of the key's bucket without a branch, which would be mispredicted."""
    slot = bucket = np.uint64((digest & (_BUCKETS - 1)) * 2 * _WAYS)
    least = stamp + 1
    for way in range(0, 2 * _WAYS, 2):
        entry = bucket + np.uint64(way)
        age = -1 if recent[entry] == digest else recent[entry + _ONE]
        slot = entry if age < least else slot
        least = min(age, least)
    return slot
