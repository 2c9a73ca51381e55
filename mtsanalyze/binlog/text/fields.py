"""Picks numbers, dates and base64 out of a line."""

import numpy as np

from mtsanalyze.binlog.buffers.wire import NULL, Malformed, byte, has, literal
from mtsanalyze.support.compiled import Bytes, helper, inlined

_SERVER_ID = literal("server id")
_END_LOG_POS = literal("end_log_pos")
_CRC32 = literal("CRC32 0x")
_HASH, _SPACE, _ZERO, _PADDING = b"# 0="
_BASE64 = np.full(256, -1)
_BASE64[literal("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")] = np.arange(64)


@inlined
def is_digit(line: Bytes, at: int) -> bool:
    return at < len(line) and 0 <= byte(line, at) - _ZERO <= 9


@helper
def skip_blanks(line: Bytes, at: int) -> int:
    while at < len(line) and line[at] <= _SPACE:
        at += 1
    return at


@helper
def number(line: Bytes, at: int) -> tuple[int, int]:
    """Returns the number that follows any blanks, or NULL, and the offset after it."""
    start = at = skip_blanks(line, at)
    value = 0
    while is_digit(line, at):
        value = value * 10 + byte(line, at) - _ZERO
        at += 1
    return value if 0 < at - start <= 18 else NULL, at


@helper
def starts(line: Bytes, at: int, text: Bytes) -> bool:
    """Calls `has` without inlining it, which at the parser's sixty calls would take long to compile."""
    return has(line, at, text)


@helper
def ends_with(line: Bytes, text: Bytes) -> bool:
    return len(line) >= len(text) and has(line, len(line) - len(text), text)


@helper
def find_after(line: Bytes, at: int, text: Bytes) -> int:
    """Returns the offset just past the next `text`, or -1."""
    for start in range(at, len(line) - len(text) + 1):
        if line[start] == text[0] and has(line, start, text):
            return start + len(text)
    return -1


@helper
def number_after(line: Bytes, text: Bytes) -> int:
    at = find_after(line, 0, text)
    return NULL if at < 0 else number(line, at)[0]


@helper
def event_header(line: Bytes) -> tuple[int, int, int, bool, int]:
    """Reads a line such as `#261225  3:21:07 server id 1  end_log_pos 235 CRC32 0x912d41e1  GTID ...`.

    Returns the local time in seconds, server_id, end_log_pos, whether there is a checksum, and where the description
    begins, which is -1 if the line is not a header.
    """
    if len(line) < 30 or line[0] != _HASH or not is_digit(line, 1):
        return 0, 0, 0, False, -1
    date, at = number(line, 1)
    hour, at = number(line, at)
    minute, at = number(line, at + 1)
    second, at = number(line, at + 1)
    at = skip_blanks(line, at)
    if min(date, hour, minute, second) < 0 or max(date, hour, minute, second) > 999999 or not has(line, at, _SERVER_ID):
        return 0, 0, 0, False, -1
    server_id, at = number(line, at + len(_SERVER_ID))
    at = skip_blanks(line, at)
    if not has(line, at, _END_LOG_POS):
        return 0, 0, 0, False, -1
    end_log_pos, at = number(line, at + len(_END_LOG_POS))
    at = skip_blanks(line, at)
    checksum = has(line, at, _CRC32)
    if checksum:
        at = skip_blanks(line, min(len(line), at + len(_CRC32) + 8))
    seconds = ((_days(date // 10000, date // 100 % 100, date % 100) * 24 + hour) * 60 + minute) * 60 + second
    return seconds, server_id, max(end_log_pos, 0), checksum, at


@inlined
def _days(short_year: int, month: int, day: int) -> int:
    """Returns the days since 1970. Years are counted from March, which puts the leap day last."""
    year = short_year + (2000 if short_year < 70 else 1900) - (month <= 2)
    return year * 365 + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day - 719469


@helper
def decode_base64(line: Bytes, target: Bytes, at: int) -> int:
    """Returns the offset after the decoded bytes."""
    bits = held = 0
    for letter in line:
        if letter == _PADDING:
            break
        if _BASE64[letter] < 0:
            raise Malformed
        bits = (bits << 6 | _BASE64[letter]) & 0xFFFF
        held += 6
        if held >= 8:
            held -= 8
            target[at] = (bits >> held) & 0xFF
            at += 1
    return at
