"""Keeps each name of a table or a database once, so that a transaction need list only their codes."""

from typing import NamedTuple

import numpy as np

from mtsanalyze.binlog.buffers import digests, names
from mtsanalyze.binlog.buffers.names import Names
from mtsanalyze.binlog.buffers.room import Full, at_least
from mtsanalyze.binlog.buffers.wire import view
from mtsanalyze.support.compiled import Bytes, Ints, helper, inlined, kernel

# How a name has been used: written by the server itself, as in a table map; or spelled by a client in a statement,
# which may have created the table, or dropped or renamed it.
BY_SERVER = 1
IN_STATEMENT = 2
CREATED = 4
REMOVED = 8


class Dictionary(NamedTuple):
    names: Names  # a name's code is its index here
    slots: Ints
    marks: Bytes  # by code


class Codes(NamedTuple):
    items: Ints
    used: Ints  # one element: how many items there are


def empty() -> Dictionary:
    no_names = names.empty()
    return Dictionary(no_names, digests.new_slots(), np.zeros(len(no_names.ends), np.uint8))


def no_codes() -> Codes:
    return Codes(np.zeros(1 << 12, np.int64), np.zeros(1, np.int64))


def grown(known: Dictionary) -> Dictionary:
    larger = names.grown(known.names)
    slots = digests.with_room(known.slots, int(known.names.used[0]))
    return Dictionary(larger, slots, at_least(known.marks, len(larger.ends)))


def grown_codes(codes: Codes) -> Codes:
    return Codes(at_least(codes.items, 2 * int(codes.used[0])), codes.used)


def drop_first(codes: Codes, count: int) -> None:
    codes.items[: codes.used[0] - count] = codes.items[count : codes.used[0]]
    codes.used[0] -= count


def clear_marks(known: Dictionary) -> None:
    known.marks[:] = 0


def has_marked(known: Dictionary, mark: int) -> bool:
    return bool((known.marks & mark).any())


def marked_names(known: Dictionary) -> dict[str, int]:
    """Returns the code of each name that has a mark."""
    ends = known.names.ends
    found = {}
    for code in np.flatnonzero(known.marks).tolist():
        name = known.names.text[ends[code] : ends[code + 1]].tobytes()
        found[name.decode("utf-8", "surrogateescape")] = code
    return found


@kernel
def enter(known: Dictionary, name: Bytes) -> int:
    """Lets Python call `code_of`."""
    return code_of(known, name)


@helper
def code_of(known: Dictionary, name: Bytes) -> int:
    digest = digests.digest_of(name)
    code = digests.look_up(known.slots, digest)
    if code < 0:
        code = known.names.used[0]
        if digests.is_full(known.slots, code):
            raise Full
        names.add(known.names, name)
        digests.enter(known.slots, digest, code)
    return code


@inlined
def add_once(codes: Codes, code: int, since: int) -> int:
    """Appends `code`, unless it is among the items from index `since` on. Returns its place among those."""
    used = codes.used[0]
    own = view(codes.items, since, used - since)
    place = 0
    while place < len(own):
        if own[place] == code:
            return place
        place += 1
    if used == len(codes.items):
        raise Full
    codes.items[np.uint64(used)] = code
    codes.used[0] = used + 1
    return place
