"""Walks the row images of a rows event, to count them and hash their keys."""

from mtsanalyze.binlog.buffers.wire import Malformed, fill, packed, view
from mtsanalyze.binlog.events import header, rows
from mtsanalyze.binlog.events.table_map import TableMaps
from mtsanalyze.binlog.keys import hashing, store
from mtsanalyze.binlog.keys.store import Keys
from mtsanalyze.support.compiled import Bytes, Record, helper, inlined


@inlined
def read_rows(
    body: Bytes,
    event_type: int,
    post_header: int,
    flags: int,
    table: Record,
    maps: TableMaps,
    keys: Keys,
    transaction: Record,
) -> int:
    """Adds each image's keys to the transaction, and returns the number of rows."""
    columns, first, second, at = rows.split_rows(body, event_type, post_header)
    if columns > table.columns:
        raise Malformed
    how = 0
    if not rows.is_update(event_type):
        how = hashing.INSERTED if rows.is_insert(event_type) else hashing.DELETED
    if flags & rows.NO_FOREIGN_KEY_CHECKS_FLAG:
        how |= hashing.UNCHECKED
    are_full = 0 < columns == table.columns <= rows.MOST_IN_A_WORD and event_type != header.PARTIAL_UPDATE_ROWS
    if are_full:
        are_full = rows.bitmap(body, first, columns) & rows.bitmap(body, second, columns) == (1 << columns) - 1
    if not are_full:
        return _read_any_rows(body, at, event_type, columns, first, second, how, table, maps, keys, transaction)
    images = _read_full_images(body, at, how, table, maps, keys, transaction)
    if not rows.is_update(event_type):
        return images
    if images & 1:
        raise Malformed
    return images >> 1


@inlined
def _read_full_images(
    body: Bytes, at: int, how: int, table: Record, maps: TableMaps, keys: Keys, transaction: Record
) -> int:
    """Reads images with every column of a table that is not very wide, as in most logs, and returns their number."""
    images = 0
    while at < len(body):
        widths = view(maps.widths, table.first_column, table.columns)
        fixed_before = view(maps.fixed_before, table.first_column, len(widths))
        start = at + ((len(widths) + 7) >> 3)
        at = rows.locate_stops(body, at, table, widths, fixed_before, view(keys.columns, 0, len(widths)))
        hashing.add_keys(keys, transaction, table, maps, body, start, at, how)
        images += 1
    return images


@helper
def _read_any_rows(
    body: Bytes,
    at: int,
    event_type: int,
    columns: int,
    first: int,
    second: int,
    how: int,
    table: Record,
    maps: TableMaps,
    keys: Keys,
    transaction: Record,
) -> int:
    first_count = rows.count_bits(body, first, columns)
    second_count = rows.count_bits(body, second, columns)
    if first_count < table.columns:
        fill(view(keys.columns, 0, table.columns), rows.ABSENT)
    logged = view(maps.widths, table.first_column, columns)
    starts = view(keys.columns, 0, columns)
    images_per_row = 2 if rows.is_update(event_type) else 1
    # Where the keys are unknown, a minimal after image says nothing about which row it is.
    hashes_second = second_count == columns or not table.traits & store.WHOLE_ROW
    row_count = image = 0
    while at < len(body) or image:
        if image and event_type == header.PARTIAL_UPDATE_ROWS:
            options, at = packed(body, at)
            if options & rows.PARTIAL_JSON:
                at += (table.json_columns + 7) // 8
        elif row_count and not image and first_count < columns:
            fill(starts, rows.ABSENT)
        present = second if image else first
        count = second_count if image else first_count
        start = at
        at = rows.locate_values(body, at, present, count, logged, starts)
        if at > len(body) or (at == start and not image):
            raise Malformed
        if hashes_second or not image:
            hashing.add_keys(keys, transaction, table, maps, body, start + ((count + 7) >> 3), at, how)
        row_count += not image
        image = 0 if image + 1 == images_per_row else 1
    # INSERT INTO t VALUES () with a minimal image is a row of no bytes.
    return max(row_count, 1) if first_count == 0 else row_count
