"""Decides which strings a collation holds equal. That is exact only for ASCII and for binary collations."""

import unicodedata

import numpy as np

from mtsanalyze.binlog.buffers.digests import mix
from mtsanalyze.binlog.buffers.wire import byte
from mtsanalyze.support.compiled import Bytes, helper

PADS = 1
IGNORES_CASE = 2
IGNORES_ACCENTS = 4
UTF8 = 8
UNSURE = 16

_NAMES = {
    8: "latin1_swedish_ci",
    11: "ascii_general_ci",
    33: "utf8_general_ci",
    45: "utf8mb4_general_ci",
    46: "utf8mb4_bin",
    47: "latin1_bin",
    48: "latin1_general_ci",
    49: "latin1_general_cs",
    63: "binary",
    65: "ascii_bin",
    83: "utf8_bin",
    192: "utf8_unicode_ci",
    224: "utf8mb4_unicode_ci",
    246: "utf8mb4_unicode_520_ci",
    255: "utf8mb4_0900_ai_ci",
    278: "utf8mb4_0900_as_cs",
    305: "utf8mb4_0900_as_ci",
    309: "utf8mb4_0900_bin",
}
_LETTERS = [chr(point) for point in range(0x530)]  # Latin, Greek and Cyrillic
_UPPER = np.array([ord(letter.upper()[0]) for letter in _LETTERS])
_PLAIN = np.array([ord(unicodedata.normalize("NFD", letter)[0].upper()[0]) for letter in _LETTERS])
_SPACE = ord(" ")


def name_of(number: int | None, in_schema: str) -> str:
    """Goes by the log's number for the collation, or else by the schema's name for it or for its character set."""
    return _NAMES.get(number or 0, in_schema)


def rules(name: str) -> int:
    if name == "binary":
        return 0
    found = 0
    if "0900" not in name and "nopad" not in name:
        found |= PADS
    if name.startswith("utf8") or not name:
        found |= UTF8
    if not name.endswith(("_bin", "_cs")):
        found |= IGNORES_CASE
        if "_as_" not in name:
            found |= IGNORES_ACCENTS
    if not name.startswith(("utf8", "latin", "ascii")):
        found |= UNSURE
    return found


def hashed_characters(name: str, length_bytes: int) -> int:
    """Returns how much of a TEXT or BLOB value the source hashes, whatever the key's prefix, or 0 for all of it.

    It makes a sort key for as many bytes as the column takes in a record, which holds only a length and a pointer.
    """
    size = length_bytes + 8
    if not name or "_as_" in name:
        return 0
    if not name.startswith("utf8") or name.endswith("0900_bin"):
        return size
    if "0900" in name:
        return 24
    if "_" not in name or name.endswith(("general_ci", "_bin")):
        return 3 if name.startswith("utf8mb4") else (size + 2) // 3
    return 4 * size


@helper
def mix_text(digest: int, text: Bytes, how: int, prefix: int) -> tuple[int, bool]:
    """Folds in the first `prefix` characters, or all if that is 0, and says whether that was an approximation."""
    at = count = spaces = 0
    unsure = how & UNSURE != 0
    while at < len(text) and (count < prefix or not prefix):
        point = byte(text, at)
        at += 1
        count += 1
        if point >= 0x80:
            unsure |= how & IGNORES_CASE != 0
            if how & UTF8:
                point &= 0x1F
                while at < len(text) and byte(text, at) & 0xC0 == 0x80:
                    point = (point << 6 | byte(text, at) & 0x3F) & 0x1FFFFF
                    at += 1
        if point == _SPACE and how & PADS:
            spaces += 1
            continue
        if how & IGNORES_CASE and point < len(_UPPER):
            point = _PLAIN[point] if how & IGNORES_ACCENTS else _UPPER[point]
        digest = mix(digest, spaces << 32 | point + 1)
        spaces = 0
    return mix(digest, 0), unsure
