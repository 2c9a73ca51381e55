"""The GTID column as numbers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from mtsanalyze.mysql.gtid_set import GtidSet
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Bytes, Flags, Ints, kernel

_ZERO = ord("0")


def split(chunks: Sequence[pa.Array]) -> tuple[list[str], Ints, Ints]:
    """Return the distinct sources, and each GTID's source among them and its number. Both are -1 if it has none."""
    sources: dict[str, int] = {}
    codes = []
    numbers = []
    for gtids in chunks:
        text, ends = arrays.bytes_of(gtids)
        source_ends, chunk_numbers, groups = np.empty((3, len(gtids)), np.int64)
        _split(text, ends, source_ends, chunk_numbers, groups)
        # Neighbours mostly share their source, so only the first of each such group is looked up.
        firsts = np.flatnonzero(np.diff(groups, prepend=-1))
        found, names = _distinct(text, ends[firsts], source_ends[firsts])
        places = np.array([sources.setdefault(name.lower(), len(sources)) for name in names], np.int64)
        codes.append(np.where(chunk_numbers >= 0, places[found][groups], -1))
        numbers.append(chunk_numbers)
    return list(sources), np.concatenate(codes), np.concatenate(numbers)


def _distinct(text: Bytes, starts: Ints, ends: Ints) -> tuple[Ints, list[str]]:
    """Return the parts text[start:end], as places among the distinct ones."""
    cuts = np.append(np.column_stack([starts, ends]), len(text))
    parts_and_gaps = arrays.binary(text, cuts)
    parts = parts_and_gaps.take(arrays.to_arrow(2 * np.arange(len(starts))))
    return arrays.codes_of(arrays.decoded(parts))


def are_in(gtids: pa.Array, wanted: GtidSet) -> Flags:
    sources, codes, numbers = split([gtids])
    found = np.zeros(len(gtids), np.bool_)
    for code, source in enumerate(sources):
        if source in wanted.intervals:
            first, last = np.array(wanted.intervals[source]).T
            at = np.searchsorted(first, numbers, "right") - 1
            found |= (codes == code) & (at >= 0) & (numbers <= last[at])
    return found


@kernel
def _split(text: Bytes, ends: Ints, source_ends: Ints, numbers: Ints, groups: Ints) -> None:
    """Fill the last three for each GTID. Its group is the one before it has, unless their sources differ."""
    group = -1
    previous = text[:0]
    for i in range(len(numbers)):
        gtid = text[ends[i] : ends[i + 1]]
        at = len(gtid)
        number = 0
        unit = 1
        while at > 0 and _ZERO <= gtid[np.uint64(at - 1)] <= _ZERO + 9:
            at -= 1
            number += unit * (int(gtid[np.uint64(at)]) - _ZERO)
            unit *= 10
        source = gtid[: max(0, at - 1)]
        numbers[i] = number if at < len(gtid) else -1
        source_ends[i] = ends[i] + len(source)
        differs = np.uint8(i == 0 or len(source) != len(previous))
        for j in range(min(len(source), len(previous))):
            differs |= source[j] ^ previous[j]
        if differs:
            group += 1
        groups[i] = group
        previous = source
