"""The transactions of one stream that are simulated in one go, as NumPy arrays."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mtsanalyze.mysql.families import families
from mtsanalyze.records.columns import KINDS
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Flags, Floats, Ints

# Bounds a task's memory. A piece ends at a serialization point, where the replica drains anyway, if one is near.
MOST_ROWS = 100_000
NOTHING = -1  # in place of a row, a table or a blame. Use `look_up` where such an array is an index.

V = TypeVar("V", bound=np.generic)


class Piece:
    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self._columns: dict[str, pa.Array] = {}
        self._ints: dict[tuple[str, int], Ints] = {}
        self._rows: dict[str, Ints] = {}
        self._labels: dict[str, tuple[Ints, list[str]]] = {}

    def __len__(self) -> int:
        return int(self.table.num_rows)

    def column(self, name: str) -> pa.Array:
        if name not in self._columns:
            self._columns[name] = arrays.whole(self.table[name])
        return self._columns[name]

    def ints(self, name: str, null: int = NOTHING) -> Ints:
        """Callers share the array, and must not change it."""
        if (name, null) not in self._ints:
            self._ints[name, null] = arrays.ints_of(self.column(name), null, copy=False)
        return self._ints[name, null]

    def flags(self, name: str) -> Flags:
        return arrays.flags_of(self.column(name))

    def known(self, name: str) -> Flags:
        return arrays.known_of(self.column(name))

    def floats(self, name: str) -> Floats:
        return arrays.floats_of(self.column(name))

    def value(self, name: str, row: int) -> Any:
        return self.table[name][int(row)].as_py()

    def is_any_of(self, name: str, *texts: str) -> Flags:
        """Say where a label is one of these few."""
        column = self.column(name)
        found = np.zeros(len(self), np.bool_)
        if column.null_count == len(self):
            return found
        for code, text in enumerate(column.dictionary.to_pylist()):
            if text in texts:
                found |= arrays.stored_of(column.indices) == code
        return found & self.known(name)

    def codes(self, name: str, names: Sequence[str]) -> Ints:
        """Return a text column as places in `names`, with NOTHING for null or another text."""
        if self.column(name).null_count == len(self):
            return np.full(len(self), NOTHING)
        return _places_in(names, *arrays.codes_of(self.column(name)))

    def labels(self, name: str) -> tuple[Ints, list[str]]:
        """Return codes, and their texts in order. Callers share them, and must not change them."""
        if name not in self._labels:
            self._labels[name] = _labels(self.column(name))
        return self._labels[name]

    def lists(self, name: str) -> tuple[Ints, Ints, list[str]]:
        """Return a list column's items as codes, where each row's items end, and the codes' texts in order."""
        items, ends = arrays.items_of(self.column(name))
        codes, names = _labels(items)
        return codes, ends, names

    def int_lists(self, name: str, null: int = 0) -> tuple[Ints, Ints]:
        """Do the same for lists of integers. Callers must not change them."""
        items, ends = arrays.items_of(self.column(name))
        return arrays.ints_of(items, null, copy=False), ends

    @cached_property
    def tables(self) -> tuple[Ints, Ints, list[str]]:
        return self.lists("tables")

    def by_table(self, name: str) -> Ints:
        """Return a list column's value for each item of `tables`, or NOTHING where it has none."""
        numbers, ends = self.int_lists(name, NOTHING)
        is_whole = np.diff(ends) == np.diff(self.tables[1])
        found = np.full(len(self.table_owners), NOTHING)
        found[is_whole[self.table_owners]] = numbers[np.repeat(is_whole, np.diff(ends))]
        return found

    @cached_property
    def table_owners(self) -> Ints:
        """This is the row of each item of `tables`."""
        return np.repeat(np.arange(len(self)), np.diff(self.tables[1]))

    @cached_property
    def table_traffic(self) -> Ints:
        """This counts the transactions that change each table."""
        codes, _, names = self.tables
        return np.bincount(codes, minlength=len(names))

    @cached_property
    def table_families(self) -> Ints:
        """This numbers the family of each name in `tables`."""
        names = self.tables[2]
        by_name = families(names)
        return np.unique([by_name[name] for name in names], return_inverse=True)[1]

    @cached_property
    def first_table(self) -> Ints:
        """This is each transaction's first table, or NOTHING."""
        codes, ends, _ = self.tables
        return look_up(codes, np.where(np.diff(ends) > 0, ends[:-1], NOTHING), NOTHING)

    @cached_property
    def kinds(self) -> Ints:
        return self.codes("kind", KINDS)

    @cached_property
    def starts_epoch(self) -> Flags:
        epoch = self.ints("epoch")
        return np.concatenate([[True], epoch[1:] != epoch[:-1]])

    @cached_property
    def has_clock(self) -> bool:
        return bool(self.table["sequence_number"].null_count < len(self))

    @cached_property
    def certifier(self) -> str | None:
        """This is the kind of cluster whose certifier gave the timestamps."""
        return self.value("certifier", 0) if len(self) and "certifier" in self.table.column_names else None

    @cached_property
    def has_commit_groups(self) -> bool:
        return not self.has_clock and self.table["domain_id"].null_count < len(self)

    @property
    def numbers(self) -> Ints:
        """Conflicts name a transaction by its sequence_number or, in MariaDB's logs, by its place."""
        return self.ints("place" if self.has_commit_groups else "sequence_number")

    @cached_property
    def _places(self) -> Ints | None:
        """Say where each row stands among all that were logged, or None if a range has left none out."""
        if not ((np.diff(self.numbers) > 1) & ~self.starts_epoch[1:]).any():
            return None
        steps = np.where(self.starts_epoch, 1, np.clip(np.diff(self.numbers, prepend=0), 1, 1 << 30))
        return steps.cumsum()

    def row_at(self, distance: Ints, rows: Ints | None = None) -> Ints:
        """Return the last row that is at least `distance` numbers before each row, or each of `rows`; or NOTHING."""
        distance = np.clip(distance, 1, 1 << 40)
        if self._places is None:
            found = np.subtract(np.arange(len(self)) if rows is None else rows, distance, out=distance)
            return np.maximum(found, NOTHING, out=found)
        places = self._places if rows is None else self._places[rows]
        return np.searchsorted(self._places, places - distance, "right") - 1

    def row_of(self, name: str) -> Ints:
        """Do the same for a column of sequence numbers. Callers share the array, and must not change it."""
        if name not in self._rows:
            number = self.ints(name)
            self._rows[name] = self.row_at(self.numbers - number)
            self._rows[name][number <= 0] = NOTHING
        return self._rows[name]


def look_up(values: NDArray[V], places: Ints, otherwise: int | bool) -> NDArray[V]:
    """Return `values[places]`, with `otherwise` where a place is NOTHING."""
    return np.append(values, np.array(otherwise, values.dtype))[places]  # to NumPy, NOTHING is the last place


def previous_alike(values: Ints) -> Ints:
    """Return, for each row, the last one before it with the same value, or NOTHING."""
    order = np.argsort(values, kind="stable")
    follows = values[order[1:]] == values[order[:-1]]
    previous = np.full(len(values), NOTHING)
    previous[order[1:][follows]] = order[:-1][follows]
    return previous


def spread(ends: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """List these rows' items in a list column. Return each item's row, as a place in `rows`, and its own place."""
    counts = ends[rows + 1] - ends[rows]
    owners = np.repeat(np.arange(len(rows)), counts)
    return owners, np.arange(len(owners)) + (ends[rows] - (counts.cumsum() - counts))[owners]


def _places_in(names: Sequence[str], codes: Ints, texts: Sequence[str]) -> Ints:
    places = {name: place for place, name in enumerate(names)}
    by_code = [places.get(text, NOTHING) for text in texts]
    return codes if by_code == list(range(len(texts))) else look_up(np.array(by_code, np.int64), codes, NOTHING)


def _labels(column: pa.Array) -> tuple[Ints, list[str]]:
    """The texts are sorted, and only those in use count, so that no result depends on how the rows were batched."""
    codes, texts = arrays.codes_of(column)
    used = np.zeros(len(texts) + 1, np.bool_)
    used[codes] = True
    names = sorted(set(itertools.compress(texts, used)))
    return _places_in(names, codes, texts), names


def pieces(batches: Iterable[pa.RecordBatch]) -> Iterator[Piece]:
    held: list[pa.RecordBatch] = []
    rows = 0
    for batch in filter(len, batches):
        held.append(batch)
        rows += len(batch)
        while rows > MOST_ROWS:
            cut = _last_drain(Piece(pa.Table.from_batches(held).slice(0, MOST_ROWS + 1)))
            rows -= cut
            yield _taken(held, cut)
    if held:
        yield _taken(held, rows)


def _taken(held: list[pa.RecordBatch], count: int) -> Piece:
    """Take the first rows out of `held`. Each column is joined once, for the model and for Parquet."""
    table = pa.Table.from_batches(held)
    held[:] = table.slice(count).to_batches()
    columns = dict(zip(table.column_names, table.slice(0, count).columns, strict=True))
    del table  # so that each column's chunks are freed as it is joined
    return Piece(pa.table({name: arrays.whole(columns.pop(name)) for name in list(columns)}))


def _last_drain(piece: Piece) -> int:
    for drains in piece.starts_epoch, piece.flags("serialization_point"):
        if len(found := np.flatnonzero(drains[MOST_ROWS // 2 :])):
            return int(found[-1]) + MOST_ROWS // 2
    return MOST_ROWS
