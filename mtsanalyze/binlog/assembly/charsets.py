"""A statement is logged in its client's character set, and a table map in UTF-8. Names must agree between the two.

Python's codecs fill a table for each character set when it is first met, and compiled code converts with it.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mtsanalyze.binlog.buffers.wire import byte, sized_uint, view
from mtsanalyze.support.compiled import Bytes, Ints, helper, inlined
from mtsanalyze.support.compiled.intrinsics import word


class Charset(NamedTuple):
    name: str
    codec: str
    collations: tuple[int, ...]


# UTF-8, ascii and binary need no codec. For armscii8, geostd8, keybcs2 and swe7 Python has none.
CHARSETS = (
    Charset("big5", "big5", (1, 84)),
    Charset("cp850", "cp850", (4, 80)),
    Charset("cp852", "cp852", (40, 81)),
    Charset("cp866", "cp866", (36, 68)),
    Charset("cp932", "cp932", (95, 96)),
    Charset("cp1250", "cp1250", (26, 34, 44, 66, 99)),
    Charset("cp1251", "cp1251", (14, 23, 50, 51, 52)),
    Charset("cp1256", "cp1256", (57, 67)),
    Charset("cp1257", "cp1257", (29, 58, 59)),
    Charset("dec8", "iso8859_1", (3, 69)),  # nearly the same letters
    Charset("eucjpms", "euc_jp", (97, 98)),
    Charset("euckr", "cp949", (19, 85)),
    Charset("gb2312", "gb2312", (24, 86)),
    Charset("gb18030", "gb18030", (248, 249, 250)),
    Charset("gbk", "gbk", (28, 87)),
    Charset("greek", "iso8859_7", (25, 70)),
    Charset("hebrew", "iso8859_8", (16, 71)),
    Charset("hp8", "hp_roman8", (6, 72)),
    Charset("koi8r", "koi8_r", (7, 74)),
    Charset("koi8u", "koi8_u", (22, 75)),
    Charset("latin1", "cp1252", (5, 8, 15, 31, 47, 48, 49, 94)),
    Charset("latin2", "iso8859_2", (2, 9, 21, 27, 77)),
    Charset("latin5", "iso8859_9", (30, 78)),
    Charset("latin7", "iso8859_13", (20, 41, 42, 79)),
    Charset("macce", "mac_latin2", (38, 43)),
    Charset("macroman", "mac_roman", (39, 53)),
    Charset("sjis", "shift_jis", (13, 88)),
    Charset("tis620", "tis_620", (18, 89)),
    Charset("ujis", "euc_jp", (12, 91)),
)
_TWO_BYTE_CODECS = ("big5", "cp932", "cp949", "euc_jp", "gb2312", "gb18030", "gbk", "shift_jis")
_NO_PAD = 1024  # MariaDB adds this to a collation's number for its NO PAD twin

# A character's place in a table is its one or two bytes as a number. EUC-JP's three-byte characters take places that
# those leave free, and GB18030's four-byte ones follow them.
_TABLE_SIZE = 1 << 17
_FOUR_BYTE_PLACES = 1 << 16
_EUC_THREE_BYTES = 0x8F
_LOADED = 0  # the place that says whether a table is filled

LONGEST_TEXT = 1 << 20  # the rest of a statement is not converted
_HIGH_BITS = 0x8080808080808080 - 2**64


class NeedsCharset(Exception):
    """Compiled code needs a table. The caller calls `load`, and feeds the same event again."""


class Charsets(NamedTuple):
    tables: Ints  # for each character of each character set, its UTF-8 bytes as a number; 0 for none
    wanted: Ints  # one element: the character set whose table is missing
    text: Bytes  # the last statement that was converted


def _charset_of_each_collation() -> Ints:
    places = np.full(2 * _NO_PAD, -1)
    for place, charset in enumerate(CHARSETS):
        for collation in charset.collations:
            places[[collation, collation + _NO_PAD]] = place
    return places


_CHARSET_OF = _charset_of_each_collation()
_NAMES = np.array([int.from_bytes(charset.name.encode(), "little") for charset in CHARSETS])  # none has over 8 letters
_FIRST_COLLATIONS = np.array([charset.collations[0] for charset in CHARSETS])


def empty() -> Charsets:
    return Charsets(_shared_tables(), wanted=np.zeros(1, np.int64), text=np.empty(3 * LONGEST_TEXT, np.uint8))


@functools.cache
def _shared_tables() -> Ints:
    """They take no memory until they are filled."""
    return np.zeros(len(CHARSETS) * _TABLE_SIZE, np.int64)


def load(charsets: Charsets) -> None:
    wanted = int(charsets.wanted[0])
    table = charsets.tables[wanted * _TABLE_SIZE : (wanted + 1) * _TABLE_SIZE]
    table[1:] = _table(CHARSETS[wanted].codec)[1:]
    table[_LOADED] = 1  # last, since another thread may be reading


def _table(codec: str) -> Ints:
    table = np.zeros(_TABLE_SIZE, np.int64)
    if codec == "cp1252":  # MySQL's latin1 fills the gaps of cp1252 with control characters
        table[0x80:0xA0] = [_as_number(chr(point)) for point in range(0x80, 0xA0)]
    for place, encoded in _possible_characters(codec):
        with contextlib.suppress(UnicodeDecodeError):
            if len(decoded := encoded.decode(codec)) == 1:
                table[place] = _as_number(decoded)
    return table


def _as_number(character: str) -> int:
    return int.from_bytes(character.encode(), "little")


def _possible_characters(codec: str) -> Iterator[tuple[int, bytes]]:
    leads = range(0x81, 0xFF)
    for first in range(0x80, 0x100):
        yield first, bytes([first])
    if codec in _TWO_BYTE_CODECS:
        for first, second in itertools.product(leads, range(0x40, 0xFF)):
            yield first << 8 | second, bytes([first, second])
    if codec == "euc_jp":
        for second, third in itertools.product(range(0xA1, 0xFF), repeat=2):
            yield _three_byte_place(second, third), bytes([_EUC_THREE_BYTES, second, third])
    if codec == "gb18030":  # as far as the Basic Multilingual Plane goes, outside which no name can be
        for four in itertools.product(range(0x81, 0x85), b"0123456789", leads, b"0123456789"):
            yield _four_byte_place(*four), bytes(four)


@inlined
def _three_byte_place(second: int, third: int) -> int:
    return (second & 0x7F) << 8 | third


@inlined
def _four_byte_place(first: int, second: int, third: int, fourth: int) -> int:
    return _FOUR_BYTE_PLACES + (((first - 0x81) * 10 + second - 0x30) * 126 + third - 0x81) * 10 + fourth - 0x30


@helper
def collation_of(name: Bytes) -> int:
    """Returns the number of a collation of the character set with this name, or 0 if that needs no converting."""
    if len(name) <= 8:
        for place in range(len(_NAMES)):
            if _NAMES[place] == sized_uint(name, 0, len(name)):
                return int(_FIRST_COLLATIONS[place])
    return 0


@helper
def to_utf8(charsets: Charsets, collation: int, statement: Bytes) -> int:
    """Writes the statement to `charsets.text`, and returns its size there, or -1 if it is right as it is."""
    statement = statement[:LONGEST_TEXT]
    if not 0 <= collation < len(_CHARSET_OF) or _CHARSET_OF[collation] < 0 or _is_ascii(statement):
        return -1
    return _convert(charsets, collation, statement)


@helper
def _convert(charsets: Charsets, collation: int, statement: Bytes) -> int:
    table = view(charsets.tables, _CHARSET_OF[collation] * _TABLE_SIZE, _TABLE_SIZE)
    if not table[_LOADED]:
        charsets.wanted[0] = _CHARSET_OF[collation]
        raise NeedsCharset
    at = size = 0
    while at < len(statement):
        converted, length = _character(table, statement, at)
        at += length
        while True:
            charsets.text[size] = converted & 0xFF
            size += 1
            converted >>= 8
            if not converted:
                break
    return size


@inlined
def _is_ascii(text: Bytes) -> bool:
    seen = at = 0
    while at + 8 <= len(text):
        seen |= word(text, at)
        at += 8
    while at < len(text):
        seen |= byte(text, at)
        at += 1
    return not seen & _HIGH_BITS


@inlined
def _character(table: Ints, text: Bytes, at: int) -> tuple[int, int]:
    """Returns its UTF-8 bytes as a number, and its length in `text`. A byte that begins no character stays."""
    first = byte(text, at)
    left = len(text) - at
    if first < 0x80:
        return first, 1
    if table[first] or left == 1:
        return table[first] or first, 1
    second = byte(text, at + 1)
    place = first << 8 | second
    length = 2
    if not table[place] and left >= 3 and first == _EUC_THREE_BYTES and second > 0xA0:
        place = _three_byte_place(second, byte(text, at + 2))
        length = 3
    elif not table[place] and left >= 4 and 0x30 <= second <= 0x39:
        place = _four_byte_place(first, second, byte(text, at + 2), byte(text, at + 3))
        length = 4
    if 0xFF < place < len(table) and table[place]:
        return table[place], length
    return first, 1
