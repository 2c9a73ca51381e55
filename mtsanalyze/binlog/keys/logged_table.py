"""Reads what a TABLE_MAP says about keys. From 8.0 it ends with optional fields: type 1, length (packed), value."""

from dataclasses import dataclass, field, replace

import numpy as np

from mtsanalyze.binlog.buffers.wire import Malformed
from mtsanalyze.binlog.events import table_map as types
from mtsanalyze.mysql.schema.tables import TableName

# The optional fields.
SIGNEDNESS = 1
DEFAULT_CHARSET = 2
COLUMN_CHARSET = 3
COLUMN_NAME = 4
SIMPLE_PRIMARY_KEY = 8
PRIMARY_KEY_WITH_PREFIX = 9

_BIGINT = 8
_YEAR = 13
INTEGERS = (1, 2, 3, _BIGINT, 9)
_NUMERIC = (*INTEGERS, types.FLOAT, types.DOUBLE, types.NEWDECIMAL, _YEAR)
_TEXT = (types.VARCHAR, types.STRING, types.BLOB)


@dataclass(frozen=True)
class LoggedTable:
    name: TableName
    types: list[int]  # ENUM and SET under their own codes, not as STRING
    metadata: list[int]  # the first byte of each column's; 0 if it has none
    nullable: set[int] = field(default_factory=set)
    unsigned: set[int] = field(default_factory=set)
    collations: dict[int, int] = field(default_factory=dict)
    column_names: list[str] = field(default_factory=list)  # empty unless binlog_row_metadata is FULL
    primary_key: list[tuple[int, int]] = field(default_factory=list)  # column and prefix length

    @property
    def all_nullable(self) -> bool:
        """Then it can have no primary key."""
        return len(self.nullable) == len(self.types)

    @property
    def may_have_generated_key(self) -> bool:
        """Under sql_generate_invisible_primary_key, a table begins with my_row_id BIGINT UNSIGNED NOT NULL."""
        if self.column_names:
            return self.column_names[0] == "my_row_id"
        return self.types[:1] == [_BIGINT] and 0 in self.unsigned and 0 not in self.nullable

    def serves_an_index(self, column: int) -> bool:
        """Says whether it is the hidden column of a functional index, which early releases of 8.0 log."""
        is_named_hidden = bool(self.column_names) and self.column_names[column].startswith("!hidden!")
        return is_named_hidden or self.types[column] == types.TYPED_ARRAY

    def is_text(self, column: int) -> bool:
        return self.types[column] in _TEXT


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def __bool__(self) -> bool:
        return self._at < len(self._data)

    def take(self, size: int) -> bytes:
        if self._at + size > len(self._data):
            raise Malformed
        self._at += size
        return self._data[self._at - size : self._at]

    def packed(self) -> int:
        first = self.take(1)[0]
        if first < 251:
            return first
        size = {252: 2, 253: 3}.get(first, 8)
        return int.from_bytes(self.take(size), "little")

    def text(self, size: int) -> str:
        return self.take(size).decode("utf-8", "backslashreplace")

    def name(self) -> str:
        """Reads a length, the text, and a NUL."""
        text = self.text(self.take(1)[0])
        self.take(1)
        return text

    def numbers(self) -> list[int]:
        found = []
        while self:
            found.append(self.packed())
        return found


def read_logged_table(event: bytes) -> LoggedTable:
    """`event` begins after the post-header."""
    reader = _Reader(event)
    name = (reader.name(), reader.name())
    column_types = list(reader.take(reader.packed()))
    metadata = reader.take(reader.packed()) if reader else b""
    table = _with_metadata(name, column_types, metadata)
    try:
        return _with_optional_fields(table, reader)
    except Malformed:  # a fork's own fields; the rows can be read without them
        return table


def _with_metadata(name: TableName, column_types: list[int], metadata: bytes) -> LoggedTable:
    real_types = []
    first_bytes = []
    at = 0
    for column_type in column_types:
        size = types.metadata_size(column_type)
        first = metadata[at] if size and at < len(metadata) else 0
        is_disguised = column_type == types.STRING and first in (types.ENUM, types.SET)
        real_types.append(first if is_disguised else column_type)
        first_bytes.append(first)
        at += size
    return LoggedTable(name, real_types, first_bytes)


def _with_optional_fields(table: LoggedTable, reader: _Reader) -> LoggedTable:
    count = len(table.types)
    nullable = int.from_bytes(reader.take((count + 7) // 8), "little")
    fields: dict[int, bytes] = {}
    while reader:
        kind = reader.take(1)[0]
        fields[kind] = reader.take(reader.packed())
    return replace(
        table,
        nullable={column for column in range(count) if nullable >> column & 1},
        unsigned=_unsigned(table, fields),
        collations=_collations(table, fields),
        column_names=_column_names(fields, count),
        primary_key=_primary_key(fields, count),
    )


def _numbers(fields: dict[int, bytes], kind: int) -> list[int]:
    return _Reader(fields.get(kind, b"")).numbers()


def _pairs(numbers: list[int]) -> list[tuple[int, int]]:
    return list(zip(numbers[::2], numbers[1::2], strict=False))


def _unsigned(table: LoggedTable, fields: dict[int, bytes]) -> set[int]:
    numeric = [column for column, kind in enumerate(table.types) if kind in _NUMERIC]
    bits = np.unpackbits(np.frombuffer(fields.get(SIGNEDNESS, b""), np.uint8))
    return {column for column, bit in zip(numeric, bits, strict=False) if bit}


def _collations(table: LoggedTable, fields: dict[int, bytes]) -> dict[int, int]:
    """They are listed for each text column, or as a default followed by the exceptions."""
    textual = [column for column, kind in enumerate(table.types) if kind in (*_TEXT, types.VECTOR)]
    listed = _numbers(fields, DEFAULT_CHARSET)
    if not listed:
        return dict(zip(textual, _numbers(fields, COLUMN_CHARSET), strict=False))
    collations = dict.fromkeys(textual, listed[0])
    for index, collation in _pairs(listed[1:]):
        if index >= len(textual):
            raise Malformed
        collations[textual[index]] = collation
    return collations


def _column_names(fields: dict[int, bytes], count: int) -> list[str]:
    reader = _Reader(fields.get(COLUMN_NAME, b""))
    names = []
    while reader:
        names.append(reader.text(reader.packed()).lower())
    if len(names) not in (0, count):
        raise Malformed
    return names


def _primary_key(fields: dict[int, bytes], count: int) -> list[tuple[int, int]]:
    key = [(column, 0) for column in _numbers(fields, SIMPLE_PRIMARY_KEY)]
    key += _pairs(_numbers(fields, PRIMARY_KEY_WITH_PREFIX))
    if any(column >= count or prefix >> 16 for column, prefix in key):
        raise Malformed
    return key
