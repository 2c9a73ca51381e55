"""Hashes the keys of one row image, as the source's add_pke does (sql/rpl_write_set_handler.cc).

Only equality matters, so the hash is our own.
"""

import numpy as np

from mtsanalyze.binlog.buffers.digests import mix, mix_bytes
from mtsanalyze.binlog.buffers.wire import byte, copy, fill, literal, sized_uint, take, view
from mtsanalyze.binlog.events import gtid
from mtsanalyze.binlog.events.rows import ABSENT, IS_NULL
from mtsanalyze.binlog.events.table_map import TableMaps
from mtsanalyze.binlog.keys import collations, store
from mtsanalyze.binlog.keys.store import Keys
from mtsanalyze.support.compiled import Bytes, Record, helper, inlined

_HEX = literal("0123456789abcdef")
_SEPARATOR = literal(", ")
_MINUS = ord("-")

# How a row was written.
INSERTED = 1
UNCHECKED = 2  # with foreign_key_checks off
DELETED = 4


@inlined
def add_keys(
    keys: Keys, transaction: Record, table: Record, maps: TableMaps, body: Bytes, start: int, end: int, how: int
) -> None:
    """The image's values are body[start:end], and `keys.columns` says where those of its keys begin."""
    image = take(body, start, end - start)
    at = table.plan + store.PLAN_HEAD
    previous = 0
    left = table.keys_per_image
    while left:
        left -= 1
        head = view(keys.program, at, store.KEY_HEAD)
        label = head[0]
        digest = head[1]
        flags = head[2]
        first = at + store.KEY_HEAD
        at = first + store.PART_SIZE * head[3]
        counts = True
        if flags:
            counts = not (flags & store.FOREIGN and how & UNCHECKED)
            if flags & store.SURROGATE and how & INSERTED:
                label += 1
            if flags & store.CASCADES and how == DELETED:
                label += 1
            if flags & store.LATENT and 2 * transaction.keys >= keys.head.most_keys:
                counts = False
        if at == first:  # the keys are unknown, but a row's next before image is its last after image
            digest = mix_bytes(digest, image)
        part_at = first
        while part_at < at:
            part = view(keys.program, part_at, store.PART_SIZE)
            part_at += store.PART_SIZE
            value_at = keys.columns[np.uint64(part[0])]
            if value_at == IS_NULL:
                counts = counts and flags & store.FOREIGN != 0
            elif value_at == ABSENT:  # the value is unknown; the row's previous key stands in for it
                digest = mix(digest, previous or transaction.start_pos)
                transaction.doubts |= store.MINIMAL_IMAGE
            else:
                value = take(*_value(body, value_at, maps.widths[np.uint64(table.first_column + part[0])]))
                if part[1] == store.TEXT:
                    digest, unsure = collations.mix_text(digest, value, part[2], part[3])
                    if unsure:
                        transaction.doubts |= store.COLLATION
                else:
                    digest = mix_bytes(digest, value)
        if counts and transaction.keys < keys.head.most_keys:
            index = transaction.first_key + transaction.keys
            pair = view(keys.found, 2 * index, 2)
            pair[0] = digest
            pair[1] = label
            if len(keys.values):
                _write_values(keys, index, first, at, table, maps, body)
        transaction.keys += counts
        previous = digest


@inlined
def _value(body: Bytes, start: int, width: int) -> tuple[Bytes, int, int]:
    return (body, start, width) if width >= 0 else (body, start - width, sized_uint(body, start, -width))


@helper
def _write_values(keys: Keys, index: int, first: int, end: int, table: Record, maps: TableMaps, body: Bytes) -> None:
    """Writes as many as fit, padded with NUL: integers and strings as they read, other types in hexadecimal."""
    text = view(keys.values, index * store.VALUE_SIZE, store.VALUE_SIZE)
    parts = view(keys.program, first, end - first)
    widths = view(maps.widths, table.first_column, table.columns)
    fill(text, 0)
    at = 0
    for part in range(0, len(parts), store.PART_SIZE):
        start = keys.columns[parts[part]]
        kind = parts[part + 1]
        if start < 0 or at > len(text) - 24:
            continue
        at = copy(text, at, _SEPARATOR) if at else 0
        value = take(*_value(body, start, widths[parts[part]]))
        number = sized_uint(value, 0, min(8, len(value)))
        if kind == store.SIGNED:
            number = number << 64 - 8 * len(value) >> 64 - 8 * len(value)
        if kind == store.TEXT and parts[part + 2]:
            at = copy(text, at, value[: len(text) - at])
        elif kind <= store.UNSIGNED and (abs(number) if kind == store.SIGNED else number) >= 0:
            at = gtid.write_number(text, at, _MINUS if number < 0 else 0, abs(number))
        else:
            for i in range(min(len(value), (len(text) - at) // 2)):
                text[at] = _HEX[byte(value, i) >> 4]
                text[at + 1] = _HEX[byte(value, i) & 15]
                at += 2
