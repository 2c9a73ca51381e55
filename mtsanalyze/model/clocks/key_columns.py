"""From write sets to the columns that say what a transaction conflicts on. The hashes themselves are not kept."""

import numpy as np
import pyarrow as pa

from mtsanalyze.model.clocks import conflicts, tracker
from mtsanalyze.model.clocks.conflicts import Conflicts
from mtsanalyze.model.clocks.write_sets import WriteSets, WrittenKeys
from mtsanalyze.model.piece import Piece
from mtsanalyze.records.columns import LABEL, SCHEMA
from mtsanalyze.records.keys import KeyLabel
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Flags, Ints

_MARIADB_COLUMNS = ("place", "default_parallel_mode", "keys_before_conflict", "scanned_table")


class KeyColumns:
    """This serves the labels that a scanner has met so far."""

    def __init__(self, names: pa.Array) -> None:
        labels = [KeyLabel.from_text(text) for text in names.to_pylist()]
        self.names = names
        self.labels = conflicts.Labels.of(labels)
        self.key_labels = labels
        self.roles = tracker.roles_of(labels)
        self._has_index = np.array([bool(label.index) for label in labels], np.bool_)
        self._causes = _Texts([label.cause for label in labels])
        self._tables = _Texts([label.table for label in labels])
        self._indexes = _Texts([label.index for label in labels])

    def of(self, sets: WriteSets, found: Conflicts, noted: WrittenKeys, values: pa.Array) -> dict[str, pa.Array]:
        first = found.label
        second = found.next_label
        has_first = found.conflict > 0
        has_second = found.next_conflict > 0
        indexed = has_first & self._has_index[first]
        return {
            "distinct_keys": arrays.to_arrow(found.distinct_keys),
            "conflict": arrays.to_arrow(found.conflict, has_first),
            "conflict_cause": self._causes.column(first, has_first),
            "conflict_table": self._tables.column(first, has_first),
            "conflict_index": self._indexes.column(first, indexed),
            "conflict_row": arrays.to_arrow(found.row, indexed),
            "conflict_value": _values(values, len(sets.pairs) // 2, found.key, indexed),
            "next_conflict": arrays.to_arrow(found.next_conflict, has_second),
            "next_conflict_cause": self._causes.column(second, has_second),
            "next_conflict_table": self._tables.column(second, has_second),
            "key_names": arrays.lists(arrays.labels(noted.labels, self.names), noted.ends),
            "key_writers": arrays.lists(arrays.to_arrow(noted.writers), noted.ends),
        }


class _Texts:
    """This holds one field of every label."""

    def __init__(self, texts: list[str]) -> None:
        places: dict[str, int] = {}
        self._codes = np.array([places.setdefault(text, len(places)) for text in texts], np.int32)
        self._distinct = arrays.strings(list(places))

    def column(self, labels: Ints, known: Flags) -> pa.Array:
        if not known.any():
            return arrays.nulls(len(known), LABEL)
        return arrays.labels(self._codes[labels], self._distinct, known)


def _values(values: pa.Array, count: int, key: Ints, known: Flags) -> pa.Array:
    """`values` has the same number of bytes for each of `count` keys, padded with NUL; or none at all."""
    if not values.total_values_length:
        return arrays.nulls(len(key), pa.string())
    chosen = np.frombuffer(values.buffers()[2], np.uint8, values.total_values_length).reshape(count, -1)[key]
    used = (chosen != 0) & known[:, None]
    return arrays.decoded(arrays.binary(chosen[used], np.r_[0, np.cumsum(used.sum(axis=1))], known))


def for_mariadb(
    batch: pa.RecordBatch, place: Ints, sets: WriteSets, found: Conflicts, parallel_mode: str
) -> dict[str, pa.Array]:
    """Return the columns from which a MariaDB replica's lock waits are modelled. They are null in MySQL's logs."""
    if batch["domain_id"].null_count == len(batch):
        return {name: arrays.nulls(len(batch), SCHEMA.field(name).type) for name in _MARIADB_COLUMNS}
    is_mariadb = arrays.known_of(batch["domain_id"])
    keys_before = found.key - sets.ends[:-1] // 2
    return {
        "place": arrays.to_arrow(place, is_mariadb),
        "default_parallel_mode": arrays.labels(np.zeros(len(batch), np.int32), [parallel_mode], is_mariadb),
        "keys_before_conflict": arrays.to_arrow(keys_before, is_mariadb & (found.conflict > 0)),
        "scanned_table": _scanned_table(batch),
    }


def _scanned_table(batch: pa.RecordBatch) -> pa.Array:
    """Return each transaction's table without a key, if it updates or deletes there."""
    if batch["keyless_table"].null_count == len(batch):
        return batch["keyless_table"]
    piece = Piece(pa.Table.from_batches([batch]))
    codes, _, names = piece.tables
    keyless = piece.codes("keyless_table", names)
    searches = (piece.int_lists("table_searched_rows")[0] > 0) & (codes == keyless[piece.table_owners])
    scans = np.bincount(piece.table_owners[searches], minlength=len(piece)) > 0
    return arrays.labels(np.maximum(keyless, 0), names, scans)
