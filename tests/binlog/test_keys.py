"""Hashes are saved, so they must be those of the formula, whichever way a row is walked."""

import struct

import pytest

from mtsanalyze.binlog.keys.planner import Planner
from mtsanalyze.binlog.notes import Notes
from mtsanalyze.binlog.scanner import Scanner
from mtsanalyze.logs.read.pipes import ChunkStream
from tests.binlogs import TABLE_MAP, WRITE_ROWS, Log

MASK = 2**64 - 1


def scanned(log):
    scanner = Scanner(Planner())
    (batch,) = [*scanner.scan(ChunkStream(iter([bytes(log.data)])), "log", Notes("log")), *scanner.rest()]
    return scanner, batch


def digest_of(data):
    """Of eight bytes or more."""
    pairs = [(at, at + 8) for at in range(0, len(data) - 16, 16)] + [(max(0, len(data) - 16), len(data) - 8)]
    total = len(data)
    for places in pairs:
        left, right = (int.from_bytes(data[at : at + 8], "little") for at in places)
        product = (left ^ 0x2D358DCCAA6C78A5) * (right ^ 0x4B33A62ED433D4A3)
        total = (total * 0x9E3779B97F4A7C15 + (product ^ product >> 64)) & MASK
    mixed = (total ^ 1) * 0x9E3779B97F4A7C15 & MASK
    return mixed ^ mixed >> 32 | 1


def test_the_digest_of_a_table_map_wraps_around():
    log = Log().gtid(0, 1).query("BEGIN")
    descriptions = [b"\4shop\0" + bytes([size]) + b"t" * size + b"\0\1\3\0\0" for size in range(1, 200)]
    for description in descriptions:
        log.event(TABLE_MAP, bytes(8) + description)
    known = scanned(log.xid())[0]._decoder.space.maps.known
    assert [digest & MASK for digest in known["digest"][:199].tolist()] == list(map(digest_of, descriptions))


@pytest.mark.parametrize("columns", [2, 8, 9, 56, 57, 64, 65])
def test_a_key_is_found_behind_nulls_and_strings(columns):
    """INT and VARCHAR columns take turns, and the last, an INT, is the primary key."""
    is_text = [column % 2 == 1 for column in range(columns - 1)]
    size = (columns + 7) // 8
    metadata = b"\x10\0" * sum(is_text)
    names = b"\1c" * columns
    description = b"\4shop\0\1t\0" + bytes([columns, *(15 if text else 3 for text in is_text), 3, len(metadata)])
    description += metadata + bytes(size) + bytes([4, len(names)]) + names + bytes([8, 1, columns - 1])

    def image(key, null_step):
        nulls = range(0, columns - 1, null_step)
        values = [bytes([at % 4]) + b"x" * (at % 4) if text else b"1234" for at, text in enumerate(is_text)]
        kept = b"".join(value for at, value in enumerate(values) if at not in nulls)
        return sum(1 << at for at in nulls).to_bytes(size, "little") + kept + struct.pack("<i", key)

    images = b"".join(image(key, null_step) for key in (1, 2) for null_step in (1, 2, 3, 100))
    log = Log().gtid(0, 1).query("BEGIN").event(TABLE_MAP, b"\1\0\0\0\0\0\1\0" + description)
    log.event(WRITE_ROWS, b"\1\0\0\0\0\0\1\0\2\0" + bytes([columns]) + b"\xff" * size + images).xid()
    plain = Log().gtid(0, 1).query("BEGIN").rows([1] * 4 + [2] * 4).xid()
    assert scanned(log)[1]["write_set"].to_pylist() == scanned(plain)[1]["write_set"].to_pylist()
