"""TABLE_MAP (19) gives a table's name and column types to the rows events of the same statement (rows_event.h).

table id 6 (4 if the post-header has 6 bytes), flags 2
database and table, each: length 1, name, NUL
column count (packed), a type per column, metadata length (packed), metadata, nullable bitmap
optional metadata, from 8.0
"""

from typing import NamedTuple

import numpy as np

from mtsanalyze.binlog.buffers import digests
from mtsanalyze.binlog.buffers.dictionary import Dictionary, code_of
from mtsanalyze.binlog.buffers.room import Full, at_least, new_record
from mtsanalyze.binlog.buffers.wire import Malformed, byte, copy, packed, take, uint, view
from mtsanalyze.binlog.events.rows import MOST_IN_A_WORD
from mtsanalyze.support.compiled import Bytes, Ints, Record, helper, inlined, record_type

POST_HEADER_LENGTH = 8
REFERRED_FOREIGN_KEY_FLAG = 0x2
MAX_COLUMNS = 4096

FLOAT = 4
DOUBLE = 5
VARCHAR = 15
BIT = 16
TIMESTAMP2 = 17
DATETIME2 = 18
TIME2 = 19
TYPED_ARRAY = 20
# TIMESTAMP, TIME and DATETIME from before 5.6. In MariaDB they may have fractions, of which its table maps say nothing.
OLD_TEMPORAL = (7, 11, 12)
MARIADB_COMPRESSED_BLOB = 140
MARIADB_COMPRESSED_VARCHAR = 141
VECTOR = 242
JSON = 245
NEWDECIMAL = 246
ENUM = 247
SET = 248
TINY_BLOB = 249
BLOB = 252
STRING = 254
GEOMETRY = 255

# A column's width is its size in a row, or minus the size of its length prefix.
UNKNOWN_WIDTH = -100
_FIXED_WIDTHS = np.full(256, UNKNOWN_WIDTH)
_FIXED_WIDTHS[[1, 2, 3, 6, 7, 8, 9, 10, 11, 12, 13, 14]] = [1, 2, 4, 0, 4, 8, 3, 3, 3, 8, 1, 3]
_DECIMAL_LEFTOVER = np.array([0, 1, 1, 2, 2, 3, 3, 4, 4])
_TWO_METADATA_BYTES = (VARCHAR, MARIADB_COMPRESSED_VARCHAR, STRING, NEWDECIMAL, BIT)
_DOT = ord(".")

TABLE = record_type(
    "name",  # codes in the dictionary
    "database",
    "first_column",  # in `TableMaps.widths`
    "columns",
    "fixed_size",  # of the columns whose width is fixed, together
    "stops",  # a bit for each of the first columns whose width varies or that is part of a key
    "json_columns",
    "decodable",  # every column's width is known
    "has_old_temporal",
    "digest",  # of its table map
    # Of its keys.
    "plan",  # where that begins; 0 if there is none
    "plan_version",
    "traits",
    "keys_per_image",
    # Of one mapping.
    "table_id",
    "flags",
)
_USED = record_type("mapped", "known", "widths")


class TableMaps(NamedTuple):
    """Every statement maps its tables again, so each distinct table map is read only once."""

    mapped: np.ndarray  # by the current statement
    known: np.ndarray
    slots: Ints  # a table map's place in `known`, by its digest
    widths: Ints
    fixed_before: Ints  # for each of those: the fixed widths before it in its table, together
    used: Record


def no_table_maps() -> TableMaps:
    mapped, known = np.zeros((2, 64), TABLE)
    widths, fixed_before = np.zeros((2, 2 * MAX_COLUMNS), np.int64)
    return TableMaps(mapped, known, digests.new_slots(), widths, fixed_before, new_record(_USED))


def grown(maps: TableMaps) -> TableMaps:
    mapped, known, widths = maps.used.tolist()
    return TableMaps(
        mapped=at_least(maps.mapped, 2 * mapped),
        known=at_least(maps.known, 2 * known),
        slots=digests.with_room(maps.slots, known),
        widths=at_least(maps.widths, 2 * widths + MAX_COLUMNS),
        fixed_before=at_least(maps.fixed_before, 2 * widths + MAX_COLUMNS),
        used=maps.used,
    )


def metadata_size(column_type: int) -> int:
    if _FIXED_WIDTHS[column_type] != UNKNOWN_WIDTH:
        return 0
    return 2 if column_type in _TWO_METADATA_BYTES else 1


@inlined
def table_id_and_flags(body: Bytes, post_header_length: int) -> tuple[int, int]:
    """Both table maps and rows events begin so."""
    if post_header_length == 6:
        return uint(body, 0, 4), uint(body, 4, 2)
    return uint(body, 0, 6), uint(body, 6, 2)


@inlined
def find_table(maps: TableMaps, table_id: int) -> int:
    """Returns its place in `mapped`, or -1."""
    mapped = view(maps.mapped, 0, maps.used.mapped)
    index = len(mapped) - 1
    while index >= 0 and mapped[np.uint64(index)].table_id != table_id:
        index -= 1
    return index


@inlined
def unmap_all(maps: TableMaps) -> None:
    maps.used.mapped = 0


@inlined
def map_table(maps: TableMaps, table_id: int, table: Record) -> Record:
    if maps.used.mapped == len(maps.mapped):
        raise Full
    mapped = view(maps.mapped, maps.used.mapped, 1)
    maps.used.mapped += 1
    mapped[0] = table
    mapped[0].table_id = table_id
    return mapped[0]


@inlined
def place_of(description: Bytes, digest: int, maps: TableMaps, names: Dictionary, scratch: Bytes) -> int:
    """Returns the table's place in `known`. `description` is the event after its post-header."""
    index = digests.look_up(maps.slots, digest)
    if index < 0:
        maps.used.widths += _read_table_map(description, maps, names, scratch).columns
        index = maps.used.known
        maps.used.known += 1
        digests.enter(maps.slots, digest, index)
    return index


@helper
def named_table(database: Bytes, name: Bytes, maps: TableMaps, names: Dictionary, scratch: Bytes) -> Record:
    """Returns a table whose columns are not known yet, in the next free place of `known`."""
    index = maps.used.known
    if index == len(maps.known) or digests.is_full(maps.slots, index):
        raise Full
    at = copy(scratch, 0, database)
    scratch[at] = _DOT
    table = maps.known[index]
    table.name = code_of(names, scratch[: copy(scratch, at + 1, name)])
    table.database = code_of(names, database)
    table.first_column = maps.used.widths
    table.fixed_size = table.stops = 0
    table.columns = table.json_columns = table.decodable = table.has_old_temporal = 0
    return table


@helper
def _read_table_map(description: Bytes, maps: TableMaps, names: Dictionary, scratch: Bytes) -> Record:
    database = take(description, 1, byte(description, 0))
    name = take(description, len(database) + 3, byte(description, len(database) + 2))
    columns, at = packed(description, len(database) + len(name) + 4)
    if columns > MAX_COLUMNS:
        raise Malformed
    if maps.used.widths + columns > len(maps.widths):
        raise Full
    types = take(description, at, columns)
    at += columns
    size, at = packed(description, at) if at < len(description) else (0, at)  # early 5.1 has no metadata
    metadata = take(description, at, size)
    table = named_table(database, name, maps, names, scratch)
    table.columns = columns
    used = 0
    for i in range(columns):
        column_type = byte(types, i)
        width = _FIXED_WIDTHS[column_type]
        if width == UNKNOWN_WIDTH and size:
            width, used = _variable_width(column_type, metadata, used)
        if width == UNKNOWN_WIDTH:
            return table
        maps.widths[table.first_column + i] = width
        maps.fixed_before[table.first_column + i] = table.fixed_size
        table.fixed_size += max(width, 0)
        if width < 0 and i < MOST_IN_A_WORD:
            table.stops |= 1 << i
        table.json_columns += column_type == JSON
        table.has_old_temporal |= column_type in OLD_TEMPORAL
    table.decodable = True
    return table


@inlined
def _variable_width(column_type: int, metadata: Bytes, at: int) -> tuple[int, int]:
    """Returns a type's width, as the server's calc_field_size has it, and the offset of the next metadata."""
    if column_type in (VARCHAR, MARIADB_COMPRESSED_VARCHAR):
        return -2 if uint(metadata, at, 2) > 255 else -1, at + 2
    if column_type == STRING:
        real_type = byte(metadata, at)
        length = byte(metadata, at + 1)
        if real_type in (ENUM, SET):
            return length, at + 2
        return -1 if real_type & 0x30 == 0x30 else -2, at + 2
    if column_type in (FLOAT, DOUBLE):
        return 4 if column_type == FLOAT else 8, at + 1
    if column_type in (TIMESTAMP2, DATETIME2, TIME2):
        whole = 4 if column_type == TIMESTAMP2 else 5 if column_type == DATETIME2 else 3
        return whole + (byte(metadata, at) + 1) // 2, at + 1
    if column_type == NEWDECIMAL:
        scale = byte(metadata, at + 1)
        digits = max(0, byte(metadata, at) - scale)
        return 4 * (digits // 9 + scale // 9) + _DECIMAL_LEFTOVER[digits % 9] + _DECIMAL_LEFTOVER[scale % 9], at + 2
    if column_type == BIT:
        return byte(metadata, at + 1) + (byte(metadata, at) > 0), at + 2
    if TINY_BLOB <= column_type <= BLOB or column_type in (JSON, GEOMETRY, VECTOR, MARIADB_COMPRESSED_BLOB):
        if not 1 <= byte(metadata, at) <= 4:
            raise Malformed
        return -byte(metadata, at), at + 1
    if column_type == TYPED_ARRAY:  # stored as JSON; the metadata is the element's type and that type's own
        element = byte(metadata, at)
        size = 3 if element == VARCHAR else 2 if element == NEWDECIMAL else 1 if TIMESTAMP2 <= element <= TIME2 else 0
        return -4, at + 1 + size
    return UNKNOWN_WIDTH, at
