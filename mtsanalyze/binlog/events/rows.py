"""Reads the rows events (rows_event.h): WRITE, UPDATE and DELETE in three versions, and PARTIAL_UPDATE_ROWS.

    table id 6, flags 2; version 2: extra length 2 (it counts itself), extra data
    column count (packed), a bitmap of the columns present; for updates from version 1, a second one
    images to the end of the event; an update has two for each row

An image is a null bitmap over the columns present, then the values that are not null.

From 12.3, MariaDB logs a rows event that passes binlog_row_event_fragment_threshold as PARTIAL_ROW_DATA events (172):

    fragments 4, this one's number 4 (from 1), flags 1, the whole event's size 8 if flag 1 is set, a part of that event
"""

import numpy as np

from mtsanalyze.binlog.buffers.wire import Malformed, byte, packed, sized_uint, uint
from mtsanalyze.binlog.events import header
from mtsanalyze.support.compiled import Bytes, Ints, Record, helper, inlined
from mtsanalyze.support.compiled.intrinsics import lowest_bit, word

STATEMENT_END_FLAG = 0x1
NO_FOREIGN_KEY_CHECKS_FLAG = 0x2
V2_POST_HEADER_LENGTH = 10
PARTIAL_JSON = 1
FRAGMENT_NUMBER_AT = 4
FRAGMENT_FLAGS_AT = 8
FRAGMENT_HAS_SIZE_FLAG = 0x1
# In place of where a value begins.
IS_NULL = -1
ABSENT = -2
MOST_IN_A_WORD = 56  # columns, of which one integer holds a bit each
_BITS_SET = np.array([value.bit_count() for value in range(256)])


@inlined
def is_rows_event(event_type: int) -> bool:
    return header.WRITE_ROWS_V0 <= event_type <= header.DELETE_ROWS_V1 or is_version_2(event_type)


@inlined
def is_version_2(event_type: int) -> bool:
    return header.WRITE_ROWS <= event_type <= header.DELETE_ROWS or event_type == header.PARTIAL_UPDATE_ROWS


@inlined
def is_insert(event_type: int) -> bool:
    return event_type in (header.WRITE_ROWS, header.WRITE_ROWS_V1, header.WRITE_ROWS_V0)


@inlined
def is_update(event_type: int) -> bool:
    return event_type in (header.UPDATE_ROWS, header.UPDATE_ROWS_V1, header.UPDATE_ROWS_V0, header.PARTIAL_UPDATE_ROWS)


@inlined
def split_rows(body: Bytes, event_type: int, post_header_length: int) -> tuple[int, int, int, int]:
    """Returns the column count, and where the first image's bitmap, the second's and the images begin."""
    at = post_header_length
    if is_version_2(event_type):
        at = V2_POST_HEADER_LENGTH - 2 + max(2, uint(body, V2_POST_HEADER_LENGTH - 2, 2))
    columns, first = packed(body, at)
    size = (columns + 7) >> 3
    second = first + size if is_update(event_type) and event_type != header.UPDATE_ROWS_V0 else first
    if second + size > len(body):
        raise Malformed
    return columns, first, second, second + size


@helper
def mariadb_rows_fit(body: Bytes, event_type: int, post_header_length: int, widths: Ints) -> bool:
    """Says whether the images can be read with these widths, which are a guess.

    They must end where the event does, and each null bitmap must have its spare bits set, as MariaDB leaves them.
    """
    columns, first, second, at = split_rows(body, event_type, post_header_length)
    if columns > len(widths):
        raise Malformed
    is_second = False
    while at < len(body):
        present = second if is_second else first
        count = count_bits(body, present, columns)
        nulls_at = at
        at += (count + 7) >> 3
        if count == 0 or at > len(body):
            return False
        if count & 7 and byte(body, at - 1) >> (count & 7) != 0xFF >> (count & 7):
            return False
        seen = 0
        for column in range(columns):
            if not _bit(body, 8 * present + column):
                continue
            if not _bit(body, 8 * nulls_at + seen):
                width = widths[column]
                if at + abs(width) > len(body):
                    return False
                at += width if width >= 0 else variable_size(body, at, width)
            seen += 1
        is_second = is_update(event_type) and not is_second
    return at == len(body) and not is_second


@inlined
def _bit(data: Bytes, index: int) -> int:
    return (byte(data, index >> 3) >> (index & 7)) & 1


@helper
def count_bits(body: Bytes, present: int, columns: int) -> int:
    count = at = 0
    while 8 * at < columns:
        count += _BITS_SET[byte(body, present + at) & (1 << min(8, columns - 8 * at)) - 1 & 0xFF]
        at += 1
    return count


@inlined
def bitmap(body: Bytes, at: int, columns: int) -> int:
    """Reads a bitmap of at most MOST_IN_A_WORD columns."""
    bits = word(body, at) if 0 <= at <= len(body) - 8 else sized_uint(body, at, (columns + 7) >> 3)
    return bits & ((1 << columns) - 1)


@inlined
def variable_size(body: Bytes, at: int, width: int) -> int:
    """Returns a value's size with its length prefix. The two usual prefixes are read more quickly by themselves."""
    if width == -1:
        return 1 + byte(body, at)
    return 2 + uint(body, at, 2) if width == -2 else sized_uint(body, at, -width) - width


@helper
def locate_values(body: Bytes, nulls_at: int, present: int, count: int, widths: Ints, starts: Ints) -> int:
    """Returns where the image ends. A column that an after image leaves out keeps the before image's value."""
    at = nulls_at + ((count + 7) >> 3)
    column = seen = nulls = 0
    while column < len(widths):
        if count == len(widths) or _bit(body, 8 * present + column):
            if not seen & 7:
                nulls = byte(body, nulls_at + (seen >> 3))
            if nulls & 1:
                starts[column] = IS_NULL
            else:
                starts[column] = at
                at += widths[column] if widths[column] >= 0 else variable_size(body, at, widths[column])
            seen += 1
            nulls = nulls >> 1
        column += 1
    return at


@inlined
def locate_stops(body: Bytes, nulls_at: int, table: Record, widths: Ints, fixed_before: Ints, starts: Ints) -> int:
    """Does the same for an image with all columns. It visits only the nulls and the table's stops."""
    nulls = bitmap(body, nulls_at, len(widths))
    shift = nulls_at + ((len(widths) + 7) >> 3)  # from the fixed widths before a column to where it begins
    stops = table.stops | nulls
    while stops:
        column = lowest_bit(stops)
        width = widths[column]
        if nulls & stops & -stops:
            starts[column] = IS_NULL
            shift -= max(width, 0)
        else:
            starts[column] = start = shift + fixed_before[column]
            if width < 0:
                shift += variable_size(body, start, width)
        stops &= stops - 1
    end: int = shift + table.fixed_size
    return end
