"""Which earlier transaction last wrote each of a transaction's keys: the evidence for why it waits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.clocks.write_sets import Keys, WriteSets
from mtsanalyze.records.keys import FOREIGN_KEY, HOT_ROW, UNIQUE_KEY, KeyLabel
from mtsanalyze.support.compiled import Ints, kernel

# The latest 131,072 keys or so, in buckets of a cache line. A wait for an older one costs no time.
_BUCKETS = 1 << 15
_WAYS = 4
_CACHE_LINE = 64
_NEAR = 2048  # twice the most workers
_ONE = np.uint64(1)
_BASE, _HIGHEST, _ROWS = range(3)

# A label's traits. The first two are mixed into the hash: a fix can drop or add such keys, so they meet no others.
_FOREIGN = 1 << 62
_LATENT = 1 << 61
_PRIMARY, _UNIQUE, _FRESH, _ALWAYS_NOTED, _NOTED_WHEN_FAR = (1 << bit for bit in range(5))


class Labels(NamedTuple):
    traits: Ints
    groups: Ints  # equal for those of one cause and table

    @classmethod
    def of(cls, labels: Sequence[KeyLabel]) -> "Labels":
        numbers: dict[tuple[str, str], int] = {}
        groups = [numbers.setdefault((label.cause, label.table), len(numbers)) for label in labels]
        return cls(np.array([_traits(label) for label in labels], np.int64), np.array(groups, np.int64))


class Found(NamedTuple):
    """`conflict` is a sequence_number, or 0. `next_conflict` is the latest on a key of another table or cause."""

    distinct_keys: Ints
    latent_keys: Ints
    conflict: Ints
    key: Ints  # its index among the batch's keys
    row: Ints  # a number that stands for the key's value within the epoch
    next_conflict: Ints
    label: Ints  # that the conflict is put down to
    next_label: Ints


class Conflicts:
    """Fed a stream's batches in order."""

    def __init__(self) -> None:
        self._recent = _in_cache_lines(2 * _WAYS * _BUCKETS)
        self._rows = np.zeros(_WAYS * _BUCKETS, np.int32)
        self._state = np.zeros(3, np.int64)

    def of(self, sets: WriteSets, labels: Labels, place: Ints, sequence_number: Ints) -> tuple[Found, Keys]:
        """Also gives the keys that a fix could change. The others are new to the history, whatever is fixed."""
        found = Found(*(np.zeros(len(place), np.int64) for _ in Found._fields))  # apart, since only some are kept
        room = len(sets.pairs) // 2
        noted = Keys(np.empty(room, np.int64), np.empty(room, np.int64), np.zeros(len(place) + 1, np.int64))
        _find(sets, labels, place, sequence_number, self._recent, self._rows, self._state, found, noted)
        count = noted.ends[-1]
        return found, Keys(noted.labels[:count], noted.writers[:count].copy(), noted.ends)


def _in_cache_lines(count: int) -> Ints:
    """Zeros that begin where a cache line does."""
    room = np.zeros(count + _CACHE_LINE // 8, np.int64)
    return room[-room.ctypes.data % _CACHE_LINE // 8 :][:count]


def _traits(label: KeyLabel) -> int:
    traits = {HOT_ROW: _PRIMARY, UNIQUE_KEY: _UNIQUE, FOREIGN_KEY: _FOREIGN | _ALWAYS_NOTED}.get(label.cause, 0)
    if label.latent:
        traits |= _LATENT | _ALWAYS_NOTED
    if label.of_parent:
        traits |= _ALWAYS_NOTED
    if label.fresh:
        traits |= _FRESH
    if label.index:  # only known keys tell when the history is full, which is all that a far writer matters for
        traits |= _NOTED_WHEN_FAR
    return traits


@kernel
def _find(
    sets: WriteSets,
    labels: Labels,
    place: Ints,
    numbers: Ints,
    recent: Ints,
    rows: np.ndarray,
    state: Ints,
    found: Found,
    noted: Keys,
) -> None:
    base = state[_BASE]
    highest = state[_HIGHEST]
    new_rows = state[_ROWS]
    count = 0
    for i in range(len(place)):
        if place[i] == 1:  # stamps go on rising, so that those of earlier epochs are stale
            base = highest
            new_rows = 0
        stamp = base + max(0, numbers[i])
        highest = max(highest, stamp)
        latest = second = row_written = base
        group = -1
        distinct = latent = row_label = 0
        for at in range(sets.ends[i], sets.ends[i + 1], 2):
            label = sets.pairs[at + 1]
            traits = labels.traits[label]
            digest = sets.pairs[at] ^ (traits & (_FOREIGN | _LATENT))
            slot = bucket = np.uint64((digest & (_BUCKETS - 1)) * 2 * _WAYS)
            least = stamp + 1
            for way in range(0, 2 * _WAYS, 2):  # without a branch, which would be mispredicted
                entry = bucket + np.uint64(way)
                age = -1 if recent[entry] == digest else recent[entry + _ONE]
                slot = entry if age < least else slot
                least = min(age, least)
            written = max(base, recent[slot + _ONE]) if recent[slot] == digest and not traits & _FRESH else base
            recent[slot] = digest
            recent[slot + _ONE] = stamp
            if written == base:
                rows[slot >> _ONE] = new_rows & 0x7FFFFFFF
                new_rows += 1
            if traits & _PRIMARY:
                row_label = label
                row_written = written
            elif traits & _UNIQUE and written == row_written > base:  # it conflicts only because its row does
                label = row_label
            conflicts = base < written < stamp
            if traits & _ALWAYS_NOTED or (conflicts and (traits & _NOTED_WHEN_FAR or stamp - written <= _NEAR)):
                noted.labels[count] = label
                noted.writers[count] = written - base
                count += 1
            if traits & _LATENT:
                latent += 1
                continue
            distinct += written != stamp
            if conflicts and written > latest:
                if labels.groups[label] != group:
                    second = latest
                    found.next_label[i] = found.label[i]
                latest = written
                group = labels.groups[label]
                found.key[i] = at >> 1
                found.label[i] = sets.pairs[at + 1]
                found.row[i] = rows[slot >> _ONE]
            elif conflicts and written > second and labels.groups[label] != group:
                second = written
                found.next_label[i] = sets.pairs[at + 1]
        found.distinct_keys[i] = distinct
        found.latent_keys[i] = latent
        found.conflict[i] = latest - base
        found.next_conflict[i] = second - base
        noted.ends[i + 1] = count
    state[_BASE] = base
    state[_HIGHEST] = highest
    state[_ROWS] = new_rows
