"""Compiled code appends byte strings to these lists, which are laid out as Arrow wants them."""

from typing import NamedTuple

import numpy as np

from mtsanalyze.binlog.buffers.room import Full, at_least
from mtsanalyze.binlog.buffers.wire import copy
from mtsanalyze.support.compiled import Bytes, Ints, inlined


class Names(NamedTuple):
    text: Bytes
    ends: Ints  # name i is text[ends[i]:ends[i + 1]]
    used: Ints  # one element: how many names there are


def empty() -> Names:
    return Names(text=np.empty(1 << 16, np.uint8), ends=np.zeros(1 << 12, np.int64), used=np.zeros(1, np.int64))


def grown(names: Names) -> Names:
    """Returns the same names, with at least half of the room free."""
    count = int(names.used[0])
    text = names.text
    ends = names.ends
    if 2 * (ends[count] + 2048) > len(text):
        text = at_least(text, 2 * len(text))
    if 2 * count > len(ends):
        ends = at_least(ends, 2 * len(ends))
    return Names(text, ends, names.used)


def drop_first(names: Names, count: int) -> None:
    kept = names.ends[count : names.used[0] + 1].copy()
    names.text[: kept[-1] - kept[0]] = names.text[kept[0] : kept[-1]]
    names.ends[: len(kept)] = kept - kept[0]
    names.used[0] -= count


@inlined
def span(names: Names, index: int) -> tuple[Bytes, int, int]:
    """Returns the arguments with which `view` gives a name."""
    return names.text, names.ends[index], names.ends[index + 1] - names.ends[index]


@inlined
def reserve(names: Names, size: int) -> int:
    """Returns where to write the next name, of at most `size` bytes (2048 or fewer)."""
    at: int = names.ends[names.used[0]]
    if at + size > len(names.text) or names.used[0] + 2 > len(names.ends):
        raise Full
    return at


@inlined
def append(names: Names, end: int) -> None:
    """Keeps the name that was written up to `end`."""
    names.used[0] += 1
    names.ends[names.used[0]] = end


@inlined
def add(names: Names, name: Bytes) -> None:
    append(names, copy(names.text, reserve(names, len(name)), name))
