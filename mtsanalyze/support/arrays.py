"""Columns as NumPy arrays, in which a chosen value stands for null, and the way back to Arrow."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]


def to_arrow(values: NDArray[Any], known: Flags | None = None, arrow_type: pa.DataType | None = None) -> pa.Array:
    """Return an array that is null where `known` is false."""
    return pa.array(values, arrow_type, mask=None if known is None or known.all() else ~known)


def binary(text: NDArray[np.uint8] | bytes, ends: Ints | list[int], known: Flags | None = None) -> pa.Array:
    """Return the values that lie between these offsets of the text, without a copy."""
    validity = None if known is None else pa.array(known).buffers()[1]
    buffers = [validity, pa.py_buffer(np.array(ends, np.int32)), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.binary(), len(ends) - 1, buffers)


def strings(texts: Sequence[str]) -> pa.Array:
    return pa.array([text.encode("utf-8", "backslashreplace") for text in texts], pa.string())


def decoded(texts: pa.Array) -> pa.Array:
    """Return binary as text. Bytes that are not UTF-8 stay visible, as escapes."""
    try:
        return texts.cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array([text and text.decode("utf-8", "backslashreplace") for text in texts.to_pylist()], pa.string())


def labels(codes: NDArray[Any], names: Sequence[str] | pa.Array, known: Flags | None = None) -> pa.Array:
    """Return a text column of few distinct values."""
    texts = names if isinstance(names, pa.Array) else strings(names)
    return pa.DictionaryArray.from_arrays(to_arrow(codes.astype(np.int32), known), texts, safe=False)


def lists(items: pa.Array, ends: Ints, known: Flags | None = None) -> pa.Array:
    nulls = None if known is None or known.all() else to_arrow(~known)
    return pa.ListArray.from_arrays(to_arrow(ends.astype(np.int32)), items, mask=nulls)


def nulls(count: int, arrow_type: pa.DataType) -> pa.Array:
    """Columns that are all null share their buffers."""
    return _shared_nulls(1 << count.bit_length(), arrow_type)[:count]


_shared_nulls = functools.lru_cache(12)(pa.nulls)


def known_of(array: pa.Array) -> Flags:
    return flags_of(array.is_valid()) if array.null_count else np.ones(len(array), np.bool_)


def flags_of(array: pa.Array) -> Flags:
    """A null counts as false."""
    flags: Flags = (array.fill_null(False) if array.null_count else array).to_numpy(zero_copy_only=False, writable=True)
    return flags


def stored_of(array: pa.Array) -> NDArray[Any]:
    """Return a column's own buffer as integers. It is not to be changed, and is arbitrary where the column is null."""
    return np.frombuffer(array.buffers()[1], f"i{array.type.byte_width}", array.offset + len(array))[array.offset :]


def ints_of(array: pa.Array, null: int = 0, copy: bool = True) -> Ints:
    """Return the integers or timestamps of a column. Without `copy` the result is not to be changed."""
    stored = stored_of(array.fill_null(pa.scalar(null, array.type)) if array.null_count else array)
    # A read-only array would make each kernel compile a second time.
    return stored.astype(np.int64, copy=copy or not stored.flags.writeable)


def floats_of(array: pa.Array) -> NDArray[np.float64]:
    """A null becomes NaN."""
    return np.array(array)


def bytes_of(texts: pa.Array) -> tuple[NDArray[np.uint8], Ints]:
    """Return a text column's bytes, read-only, and where each value begins and ends among them."""
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(data or b"", np.uint8), ends.astype(np.int64)


def codes_of(array: pa.Array) -> tuple[Ints, list[str]]:
    """Return a text column as indexes into its distinct values, with -1 where it is null."""
    encoded = array if pa.types.is_dictionary(array.type) else pc.dictionary_encode(array)
    return ints_of(encoded.indices, -1), encoded.dictionary.to_pylist()


def items_of(array: pa.Array) -> tuple[pa.Array, Ints]:
    """Return a list column's items, and where each row's begin and end among them."""
    ends = ints_of(array.offsets)
    first = ends[0]
    if first:
        ends -= first
    return array.values.slice(first, ends[-1]), ends


def whole(column: pa.ChunkedArray) -> pa.Array:
    """Join its chunks into one array. Labels get one dictionary."""
    if column.num_chunks == 1:
        return column.chunk(0)
    if column.null_count == len(column):
        return nulls(len(column), column.type)
    return pa.concat_arrays(column.chunks)


def with_columns(batch: pa.RecordBatch, **columns: pa.Array) -> pa.RecordBatch:
    """Return the batch with these columns added or replaced."""
    for name, column in columns.items():
        place = batch.schema.get_field_index(name)
        batch = batch.append_column(name, column) if place < 0 else batch.set_column(place, name, column)
    return batch
