"""Who last wrote each key, exactly. `conflicts` is quicker, but may forget a key that the source still knows."""

import numpy as np

from mtsanalyze.model.clocks.tracker import FOREIGN, HASHED
from mtsanalyze.model.clocks.write_sets import WriteSets, WrittenKeys
from mtsanalyze.support.compiled import Ints, inlined, kernel

# A stamp is a sequence_number that goes on rising over epochs: BASE is added to it. A slot without a stamp is free.
_HASH, STAMP = range(2)
BASE, HIGHEST, _USED = range(3)


class KeyTable:
    """This hash table has a slot for each key: its hash, its latest stamp, and `more` columns for its user."""

    def __init__(self, more: int = 0) -> None:
        self.slots = np.zeros((1 << 10, 2 + more), np.int64)
        self.state = np.zeros(3, np.int64)

    def make_room(self, count: int, stale_stamp: int) -> None:
        """Keys that were last written up to that stamp may be forgotten."""
        if 2 * (self.state[_USED] + count) > len(self.slots):
            kept = self.slots[self.slots[:, STAMP] > stale_stamp]
            self.slots = np.zeros((1 << (3 * (len(kept) + count)).bit_length(), kept.shape[1]), np.int64)
            self.state[_USED] = 0
            _enter(kept, self.slots, self.state)


@inlined
def next_stamp(state: Ints, place: int, sequence_number: int) -> int:
    if place == 1:
        state[BASE] = state[HIGHEST]
    stamp: int = state[BASE] + max(1, sequence_number)
    state[HIGHEST] = max(state[HIGHEST], stamp)
    return stamp


@inlined
def slot_for(slots: Ints, state: Ints, digest: int) -> int:
    """The caller must give the slot a stamp."""
    slot = digest & (len(slots) - 1)
    while slots[slot, STAMP] and slots[slot, _HASH] != digest:
        slot = (slot + 1) & (len(slots) - 1)
    state[_USED] += slots[slot, STAMP] == 0
    slots[slot, _HASH] = digest
    return slot


@kernel
def _enter(entries: Ints, slots: Ints, state: Ints) -> None:
    for at in range(len(entries)):
        slot = slot_for(slots, state, entries[at, _HASH])
        for column in range(slots.shape[1]):
            slots[slot, column] = entries[at, column]


def written_keys(table: KeyTable, sets: WriteSets, roles: Ints, place: Ints, numbers: Ints) -> WrittenKeys:
    """Look up and enter the keys that a source hashes. The table must have room for them."""
    writers = np.zeros(len(sets.pairs) // 2, np.int64)
    _record(sets, roles, place, numbers, table.slots, table.state, writers)
    return WrittenKeys(sets.pairs[1::2].copy(), writers, sets.ends // 2)


@kernel
def _record(sets: WriteSets, roles: Ints, place: Ints, numbers: Ints, slots: Ints, state: Ints, out: Ints) -> None:
    for i in range(len(place)):
        stamp = next_stamp(state, place[i], numbers[i])
        for at in range(sets.ends[i], sets.ends[i + 1], 2):
            role = roles[sets.pairs[at + 1]]
            if role & HASHED:
                # A parent's own key need not meet its children's, since a write to it empties the history anyway.
                slot = slot_for(slots, state, sets.pairs[at] ^ (role & FOREIGN))
                out[at >> 1] = max(0, slots[slot, STAMP] - state[BASE])
                slots[slot, STAMP] = stamp
