"""TABLE_MAP (19): a table's name and column types, for the rows events of the same statement.

table id 6 (4 if the post-header has 6 bytes), flags 2
database and table, each: length 1, name, NUL
column count (packed), a type per column, metadata length (packed), metadata, nullable bitmap
optional metadata, from 8.0
"""

from typing import NamedTuple

import numpy as np

from mtsanalyze.binlog import names
from mtsanalyze.binlog.names import Full, Names
from mtsanalyze.binlog.wire import Malformed, byte, copy, packed, take, uint
from mtsanalyze.compiled import Bytes, Ints, Record, helper, inlined

POST_HEADER_LENGTH = 8
REFERRED_FOREIGN_KEY_FLAG = 0x2
MAX_COLUMNS = 4096

FLOAT, DOUBLE, VARCHAR, BIT, TIMESTAMP2, DATETIME2, TIME2, TYPED_ARRAY = 4, 5, 15, 16, 17, 18, 19, 20
MARIADB_COMPRESSED_BLOB, MARIADB_COMPRESSED_VARCHAR = 140, 141
VECTOR, JSON, NEWDECIMAL, ENUM, SET, TINY_BLOB, BLOB, STRING, GEOMETRY = 242, 245, 246, 247, 248, 249, 252, 254, 255

# A column's width is its size in a row, or minus the size of its length prefix.
UNKNOWN_WIDTH = -100
_FIXED_WIDTHS = np.full(256, UNKNOWN_WIDTH)
_FIXED_WIDTHS[[1, 2, 3, 6, 7, 8, 9, 10, 11, 12, 13, 14]] = [1, 2, 4, 0, 4, 8, 3, 3, 3, 8, 1, 3]
_DECIMAL_LEFTOVER = np.array([0, 1, 1, 2, 2, 3, 3, 4, 4])
_TWO_METADATA_BYTES = (VARCHAR, MARIADB_COMPRESSED_VARCHAR, STRING, NEWDECIMAL, BIT)
_DOT = ord(".")

TABLE = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("table_id", "flags", "database_length", "first_column", "columns", "json_columns", "decodable"),
            "plan",  # where its keys' plan begins; 0 if there is none
        )
    ]
)


class TableMaps(NamedTuple):
    """The tables that the current statement has mapped."""

    names: Names
    tables: np.ndarray
    widths: Ints


def no_table_maps() -> TableMaps:
    return TableMaps(names.empty(), np.zeros(64, TABLE), np.zeros(4 * MAX_COLUMNS, np.int64))


def grown(maps: TableMaps) -> TableMaps:
    count = maps.names.used[0]
    tables = np.resize(maps.tables, max(len(maps.tables), 2 * count + 2))
    room = 2 * (int(tables["columns"][:count].sum()) + MAX_COLUMNS)
    return TableMaps(names.grown(maps.names), tables, np.resize(maps.widths, max(len(maps.widths), room)))


def metadata_size(column_type: int) -> int:
    return 0 if _FIXED_WIDTHS[column_type] != UNKNOWN_WIDTH else 2 if column_type in _TWO_METADATA_BYTES else 1


@inlined
def table_id_and_flags(body: Bytes, post_header_length: int) -> tuple[int, int]:
    """Both table maps and rows events begin so."""
    size = 4 if post_header_length == 6 else 6
    return uint(body, 0, size), uint(body, size, 2)


@inlined
def find_table(maps: TableMaps, table_id: int) -> int:
    for index in range(maps.names.used[0] - 1, -1, -1):
        if maps.tables[index].table_id == table_id:
            return index
    return -1


@inlined
def add_table(maps: TableMaps, table_id: int, database: Bytes, name: Bytes) -> Record:
    """Map a table whose columns are not known yet."""
    index = maps.names.used[0]
    first_column = maps.tables[index - 1].first_column + maps.tables[index - 1].columns if index else 0
    if index == len(maps.tables) or first_column + MAX_COLUMNS > len(maps.widths):
        raise Full
    at = copy(maps.names.text, names.reserve(maps.names, len(database) + 1 + len(name)), database)
    maps.names.text[at] = _DOT
    names.append(maps.names, copy(maps.names.text, at + 1, name))
    table = maps.tables[index]
    table.table_id, table.database_length, table.first_column = table_id, len(database), first_column
    table.flags = table.columns = table.json_columns = table.decodable = table.plan = 0
    return table


@helper
def read_table_map(body: Bytes, post_header_length: int, maps: TableMaps, plan: int) -> None:
    table_id, flags = table_id_and_flags(body, post_header_length)
    database = take(body, post_header_length + 1, byte(body, post_header_length))
    at = post_header_length + len(database) + 2
    name = take(body, at + 1, byte(body, at))
    columns, at = packed(body, at + len(name) + 2)
    if columns > MAX_COLUMNS:
        raise Malformed
    types = take(body, at, columns)
    at += columns
    size, at = packed(body, at) if at < len(body) else (0, at)  # early 5.1 has no metadata
    metadata = take(body, at, size)
    table = add_table(maps, table_id, database, name)
    table.flags, table.columns, table.plan = flags, columns, plan
    used = 0
    for i in range(columns):
        column_type = byte(types, i)
        width = _FIXED_WIDTHS[column_type]
        if width == UNKNOWN_WIDTH and size:
            width, used = _variable_width(column_type, metadata, used)
        if width == UNKNOWN_WIDTH:
            return
        maps.widths[table.first_column + i] = width
        table.json_columns += column_type == JSON
    table.decodable = True


@inlined
def _variable_width(column_type: int, metadata: Bytes, at: int) -> tuple[int, int]:
    """The width of a type that has metadata, and the offset of the next column's."""
    if column_type in (VARCHAR, MARIADB_COMPRESSED_VARCHAR):
        return -2 if uint(metadata, at, 2) > 255 else -1, at + 2
    if column_type == STRING:
        real_type, length = byte(metadata, at), byte(metadata, at + 1)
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
