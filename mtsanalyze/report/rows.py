"""Transactions as a table, CSV or JSON lines. Each batch is formatted by Arrow, a column at a time."""

import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtsanalyze.records.columns import COLUMNS
from mtsanalyze.support import arrays
from mtsanalyze.support.plain_text import plain, plain_json

Escape = Callable[[str], str]

# The table's columns, with their widths.
_TABLE = {
    "file": 14,
    "start_pos": 10,
    "commit_time": 27,
    "last_committed": 14,
    "sequence_number": 15,
    "waits_for": 9,
    "max_parallelism": 15,
    "note": 7,
    "kind": 9,
    "rows": 6,
    "bytes": 8,
    "gtid": 44,
    "tables": 0,
}
_LEFT_ALIGNED = ("file", "commit_time", "note", "kind", "gtid", "tables")
_NEEDS_NO_ESCAPE = r"^\w[\w:-]*$"
# Where a spreadsheet would see a formula begin. In many locales it also starts a new cell at a semicolon.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


@functools.cache
def _text(text: str) -> pa.Scalar:
    return arrays.strings([text])[0]


def _joined(separator: str, *parts: pa.Array | str) -> pa.Array:
    operands = [_text(part) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*operands, _text(separator))


def _as_text(column: pa.Array, escape: Escape, quote: str = "", null_item: str = "") -> pa.Array:
    """`escape` is called once for each distinct text that may need it, and adds the quotes itself."""
    if pa.types.is_dictionary(column.type):
        escaped = [escape(text) for text in column.dictionary.to_pylist()]
        return arrays.strings(escaped).take(column.indices)
    if pa.types.is_list(column.type):
        items, ends = arrays.items_of(column)
        texts = pc.fill_null(_as_text(items, escape), _text(null_item))
        return pc.binary_join(arrays.lists(texts, ends, arrays.known_of(column)), _text(","))
    if pa.types.is_timestamp(column.type):
        stamps = pc.utf8_replace_slice(column.view(pa.timestamp("us")).cast(pa.string()), 10, 11, "T")
        return _joined("", quote, stamps, "Z" + quote)
    if not pa.types.is_string(column.type):
        return column.cast(pa.string())
    if pc.all(pc.match_substring_regex(column, _NEEDS_NO_ESCAPE), min_count=0).as_py():
        return _joined("", quote, column, quote) if quote else column
    return _as_text(pc.dictionary_encode(column), escape)


def _lines(rows: pa.Array) -> bytes:
    lines = _joined("", rows, "\n")
    return lines.buffers()[2][: lines.view(pa.binary()).total_values_length].to_pybytes()


def _with_heading(heading: str, texts: Iterable[bytes]) -> Iterator[bytes]:
    """The heading waits for the first rows, so that bad input leaves the output empty."""
    coming = iter(texts)
    yield heading.encode() + b"\n" + next(coming, b"")
    yield from coming


def _csv_text(text: str) -> str:
    return _FORMULA.sub("'", plain(text))


def _csv_cells(column: pa.Array) -> pa.Array:
    cells = pc.fill_null(_as_text(column, _csv_text), _text(""))
    if pa.types.is_primitive(column.type):
        return cells
    needs_quotes = pc.match_substring_regex(cells, '[",]')
    if not needs_quotes.true_count:
        return cells
    quoted = _joined("", '"', pc.replace_substring(cells, '"', '""'), '"')
    return pc.if_else(needs_quotes, quoted, cells)


def _csv_lines(batch: pa.RecordBatch) -> bytes:
    return _lines(_joined(",", *map(_csv_cells, batch.columns)))


def _json_text(text: str) -> str:
    return plain_json(json.dumps(text))


def _json_lines(batch: pa.RecordBatch) -> bytes:
    parts: list[pa.Array | str] = []
    for name in COLUMNS:
        values = _as_text(batch[name], _json_text, quote='"', null_item="null")
        if pa.types.is_list(batch[name].type):
            values = _joined("", "[", values, "]")
        before = ", " if parts else "{"
        parts += [f'{before}"{name}": ', pc.fill_null(values, _text("null"))]
    return _lines(_joined("", *parts, "}"))


def _table_lines(batch: pa.RecordBatch) -> bytes:
    marks = arrays.flags_of(batch["serialization_point"]).astype(np.int32) + arrays.flags_of(batch["barrier"])
    batch = arrays.with_columns(batch, note=arrays.labels(marks, ["", "serial", "barrier"]))
    columns = []
    for name, width in _TABLE.items():
        cells = pc.fill_null(_as_text(batch[name], plain), _text("-"))
        columns.append(pc.utf8_rpad(cells, width) if name in _LEFT_ALIGNED else pc.utf8_lpad(cells, width))
    return _lines(_joined("  ", *columns))


def as_csv(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    return _with_heading(",".join(COLUMNS), map(_csv_lines, batches))


def as_jsonl(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    return map(_json_lines, batches)


def as_table(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    titles = [name.ljust(width) if name in _LEFT_ALIGNED else name.rjust(width) for name, width in _TABLE.items()]
    return _with_heading("  ".join(titles), map(_table_lines, batches))


FORMATS = {"table": as_table, "csv": as_csv, "jsonl": as_jsonl}
