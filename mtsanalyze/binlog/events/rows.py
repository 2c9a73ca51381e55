"""Rows events: WRITE, UPDATE and DELETE in three versions, and PARTIAL_UPDATE_ROWS.

    table id 6, flags 2; version 2: extra length 2 (it counts itself), extra data
    column count (packed), a bitmap of the columns present; for updates from version 1, a second one
    images to the end of the event; an update has two for each row

An image is a null bitmap over the columns present, then the values that are not null.
"""

from mtsanalyze.binlog.events import header
from mtsanalyze.binlog.wire import Malformed, byte, packed, take, uint
from mtsanalyze.compiled import Bytes, Ints, helper, inlined

STATEMENT_END_FLAG = 0x1
V2_POST_HEADER_LENGTH = 10
PARTIAL_JSON = 1


@inlined
def is_rows_event(event_type: int) -> bool:
    return header.WRITE_ROWS_V0 <= event_type <= header.DELETE_ROWS_V1 or is_version_2(event_type)


@inlined
def is_version_2(event_type: int) -> bool:
    return header.WRITE_ROWS <= event_type <= header.DELETE_ROWS or event_type == header.PARTIAL_UPDATE_ROWS


@inlined
def is_update(event_type: int) -> bool:
    return event_type in (header.UPDATE_ROWS, header.UPDATE_ROWS_V1, header.UPDATE_ROWS_V0, header.PARTIAL_UPDATE_ROWS)


@inlined
def split_rows(body: Bytes, event_type: int, post_header_length: int) -> tuple[int, Bytes, Bytes, int]:
    """The column count, the bitmaps of the first and of the second image, and where the images begin."""
    at = post_header_length
    if is_version_2(event_type):
        at = V2_POST_HEADER_LENGTH - 2 + max(2, uint(body, V2_POST_HEADER_LENGTH - 2, 2))
    columns, at = packed(body, at)
    first = second = take(body, at, (columns + 7) // 8)
    at += len(first)
    if is_update(event_type) and event_type != header.UPDATE_ROWS_V0:
        second = take(body, at, len(first))
        at += len(first)
    return columns, first, second, at


@helper
def count_rows(body: Bytes, event_type: int, post_header_length: int, widths: Ints, json_columns: int) -> int:
    columns, first, second, at = split_rows(body, event_type, post_header_length)
    if columns > len(widths):
        raise Malformed
    widths = widths[:columns]
    first_size, second_size = _null_bitmap_size(first, columns), _null_bitmap_size(second, columns)
    rows = 0
    while at < len(body):
        start = at
        at = _skip_image(body, at, first, first_size, widths)
        if event_type == header.PARTIAL_UPDATE_ROWS:
            options, at = packed(body, at)
            if options & PARTIAL_JSON:
                at += (json_columns + 7) // 8
        if is_update(event_type):
            at = _skip_image(body, at, second, second_size, widths)
        if at == start or at > len(body):
            raise Malformed
        rows += 1
    # INSERT INTO t VALUES () with a minimal image is a row of no bytes.
    return max(rows, 1) if first_size == 0 else rows


@inlined
def _bit(data: Bytes, at: int, index: int) -> int:
    return (byte(data, at + (index >> 3)) >> (index & 7)) & 1


@inlined
def _null_bitmap_size(present: Bytes, columns: int) -> int:
    count = 0
    for column in range(columns):
        count += _bit(present, 0, column)
    return (count + 7) // 8


@inlined
def _skip_image(body: Bytes, nulls_at: int, present: Bytes, nulls_size: int, widths: Ints) -> int:
    at, seen = nulls_at + nulls_size, 0
    for column in range(len(widths)):
        if _bit(present, 0, column):
            if not _bit(body, nulls_at, seen):
                width = widths[column]
                at += width if width >= 0 else uint(body, at, -width) - width
            seen += 1
    return at
