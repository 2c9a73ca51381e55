"""Turns the compiled code's arrays into Arrow columns, in which what the log does not say is null."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from mtsanalyze.binlog.assembly import workspace as w
from mtsanalyze.binlog.assembly.boundaries import MICROSECONDS
from mtsanalyze.binlog.assembly.workspace import Workspace
from mtsanalyze.binlog.buffers.dictionary import Codes
from mtsanalyze.binlog.buffers.names import Names
from mtsanalyze.binlog.buffers.wire import NULL
from mtsanalyze.binlog.keys import store
from mtsanalyze.records.columns import DOUBTS, KINDS
from mtsanalyze.records.keys import KeyLabel
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Flags, Ints, kernel

Columns = dict[str, pa.Array]

_AS_LOGGED = (
    "start_pos",
    "end_pos",
    "server_id",
    "last_committed",
    "sequence_number",
    "bytes",
    "events",
    "largest_event",
    "domain_id",
    "commit_id",
    "gtid_flags",
)
_WORST_DOUBT = np.array([max(0, doubts.bit_length() - 1) for doubts in range(1 << len(DOUBTS))], np.int32)
_KIND_TRAITS = w.IS_XA | w.HAS_DDL | w.HAS_ROWS | w.HAS_STATEMENTS


def _kind_of(traits: int) -> str:
    if traits & w.IS_XA:
        return "xa"
    if traits & w.HAS_DDL:
        return "ddl"
    if traits & w.HAS_ROWS:
        return "mixed" if traits & w.HAS_STATEMENTS else "row"
    return "statement" if traits & w.HAS_STATEMENTS else "empty"


_KIND_CODES = np.array([KINDS.index(_kind_of(traits)) for traits in range(_KIND_TRAITS + 1)], np.int32)


class _Fields:
    """Gives the fields of `workspace.TRANSACTION` for the first transactions of a workspace."""

    def __init__(self, space: Workspace, count: int) -> None:
        self._with_next = dict(zip(w.FIELDS, w.by_field(space)[:, : count + 1], strict=True))
        self.content_known = ~self.has(w.CONTENT_UNKNOWN)

    def __getitem__(self, name: str) -> Ints:
        return self._with_next[name][:-1]

    def column(self, name: str, known: Flags, arrow_type: pa.DataType | None = None) -> pa.Array:
        """Returns a copy, since the next batch is assembled in the same memory."""
        if not known.any():
            return arrays.nulls(len(known), arrow_type or pa.int64())
        return arrays.to_arrow(self[name].copy(), known, arrow_type)

    def bounds(self, name: str) -> Ints:
        """Returns where each transaction's items begin in a list, and where the last one's end."""
        return self._with_next[name]

    def has(self, traits: int) -> Flags:
        return (self["traits"] & traits) != 0


def to_batch(
    space: Workspace, count: int, files: Sequence[str], labels: Sequence[str], writes: Sequence[str]
) -> pa.RecordBatch:
    """Returns the first `count` transactions."""
    fields = _Fields(space, count)
    columns = {name: fields.column(name, fields[name] != NULL) for name in _AS_LOGGED}
    columns["file"] = arrays.labels(fields["file"], files)
    columns["gtid"] = _gtids(space.gtids, fields.bounds("first_gtid"))
    columns["starts_epoch"] = arrays.to_arrow(fields.has(w.STARTS_EPOCH))
    columns["incident"] = arrays.to_arrow(fields.has(w.IS_INCIDENT))
    columns["view_change"] = arrays.to_arrow(fields.has(w.IS_VIEW_CHANGE))
    columns |= _contents(fields)
    columns |= _times(fields)
    columns |= _tables(space, fields, writes)
    columns |= _databases(space, fields)
    columns |= _write_sets(space, fields.bounds("first_key"), labels)
    return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))


def _contents(fields: _Fields) -> Columns:
    has_rows = fields.has(w.HAS_ROWS)
    only_statements = ~has_rows & fields.has(w.HAS_STATEMENTS | w.HAS_DDL)
    rows_known = fields.content_known & ~fields.has(w.ROWS_UNKNOWN) & ~only_statements
    keys_known = rows_known & ((fields["keys"] > 0) | (fields["keyless_table"] >= 0) | ~has_rows)
    return {
        "kind": arrays.labels(_KIND_CODES.take(fields["traits"] & _KIND_TRAITS), KINDS, fields.content_known),
        "rows": fields.column("rows", rows_known),
        "statements": fields.column("statements", fields.content_known),
        "keys": fields.column("keys", keys_known),
        "key_doubt": arrays.labels(_WORST_DOUBT.take(fields["doubts"]), DOUBTS, fields["doubts"] > 0),
    }


def _times(fields: _Fields) -> Columns:
    """A replica logs a transaction with the source's start times and its own end times, so its lag is in between.

    Such a transaction is timed as on the server where it began, if the log says when it committed there.
    """
    committed = fields["commit_time"]
    original = fields["original_commit_time"]
    has_original = original != NULL
    replicated = np.where(has_original, original != committed, fields.has(w.OTHER_SERVER_ID))
    ended = np.where(replicated, original, committed)
    timed = (ended > 0) & (fields["began"] > 0)
    seconds = np.where(timed, ended - fields["began"] * MICROSECONDS, 0) / MICROSECONDS

    exec_time = fields["exec_time"]
    exec_time_known = fields.content_known & (fields["statements"] > 0)
    if replicated.any():
        # Only a statement that commits by itself takes as long as its transaction.
        is_whole = timed & (fields["statements"] == 1) & fields.has(w.ONE_START_TIME)
        on_source = np.where(is_whole, np.clip(seconds.astype(np.int64), 0, exec_time), 0)
        exec_time = np.where(replicated, on_source, exec_time)
        exec_time_known &= ~replicated | is_whole
    # Several of an applier's workers log one thread id, which says nothing of any session.
    connection_known = (fields["connection"] != NULL) & ~(replicated & has_original)
    has_both_times = (original == 0) & (fields["began"] > 0)
    header_lag = np.where(has_both_times, committed // MICROSECONDS - fields["began"], fields["first_exec_time"])
    return {
        "header_lag": arrays.to_arrow(header_lag, replicated & (original <= 0) & (header_lag != NULL)),
        "commit_time": fields.column("commit_time", committed != NULL, pa.timestamp("us", "UTC")),
        "original_commit_time": fields.column("original_commit_time", original > 0, pa.timestamp("us", "UTC")),
        "thread_id": fields.column("connection", fields["connection"] != NULL),
        "duration": arrays.to_arrow(np.maximum(seconds, exec_time), timed),
        "exec_time": arrays.to_arrow(exec_time.copy(), exec_time_known),
        "connection": fields.column("connection", connection_known),
    }


def _tables(space: Workspace, fields: _Fields, writes: Sequence[str]) -> Columns:
    bounds = fields.bounds("first_table")
    known = fields.content_known & ((np.diff(bounds) > 0) | ~fields.has(w.HAS_STATEMENTS))
    names = _names(space, space.tables, bounds)
    counts = {name: space.counts[name][: bounds[-1]].copy() for name in w.COUNTS.names or ()}

    def one_table(field: str) -> pa.Array:
        place = fields[field]
        return names.take(arrays.to_arrow(fields["first_table"] + place, place >= 0))

    columns = {
        "keyless_table": one_table("keyless_table"),
        "parent_table": one_table("parent_table"),
        "parent_certain": arrays.to_arrow(fields.has(w.KNOWN_PARENT)),
    }
    if space.state["folded"]:
        names, counts, bounds = _each_once(names, counts, bounds)
    # A table that no statement changed has rows, unless mysqlbinlog did not print them.
    shown = (counts["hidden"] == 0) & (counts["rows"] > 0)
    main, main_rows = np.empty((2, len(bounds) - 1), np.int64)
    _find_most(counts["rows"], bounds, main, main_rows)
    has_main = main >= 0
    sampled = counts["write"] > 0
    return columns | {
        "tables": arrays.lists(names, bounds, known),
        "table_rows": arrays.lists(arrays.to_arrow(counts["rows"], shown), bounds, known),
        "table_searched_rows": arrays.lists(arrays.to_arrow(counts["searched_rows"], shown), bounds, known),
        "table_searched_events": arrays.lists(arrays.to_arrow(counts["searched_events"]), bounds, known),
        "table_writes": arrays.lists(_writes(counts["write"], writes), bounds, known),
        "table_write_weights": arrays.lists(arrays.to_arrow(counts["write_weight"], sampled), bounds, known),
        "main_table": names.take(arrays.to_arrow(main, has_main)),
        "main_table_rows": arrays.to_arrow(main_rows, has_main),
    }


def _writes(codes: Ints, texts: Sequence[str]) -> pa.Array:
    """Only the texts that the batch has go with it, since Parquet would keep the others too."""
    sampled = codes > 0
    used = np.unique(codes[sampled])
    places = np.zeros(len(codes), np.int32)
    places[sampled] = np.searchsorted(used, codes[sampled])
    return arrays.labels(places, [texts[code - 1] for code in used.tolist()], sampled)


@kernel
def _find_most(rows: Ints, bounds: Ints, places: Ints, most: Ints) -> None:
    """Finds each transaction's first item with the most rows, and their number. Without rows, they are -1 and 0."""
    item = 0
    for transaction in range(len(places)):
        place = -1
        largest = 0
        while item < bounds[transaction + 1]:
            place = item if rows[item] > largest else place
            largest = max(largest, rows[item])
            item += 1
        places[transaction] = place
        most[transaction] = largest


def _each_once(names: pa.Array, counts: dict[str, Ints], bounds: Ints) -> tuple[pa.Array, dict[str, Ints], Ints]:
    """Returns the same lists, with the items of one name added up."""
    owners = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    pairs = owners * len(names.dictionary) + arrays.ints_of(names.indices)
    _, firsts, groups = np.unique(pairs, return_index=True, return_inverse=True)
    kept = np.sort(firsts)
    sums = {name: np.bincount(groups, column).astype(np.int64)[groups[kept]] for name, column in counts.items()}
    sums |= {name: counts[name][kept] for name in ("write", "write_weight")}  # of these, the first stays
    return names.take(arrays.to_arrow(kept)), sums, np.searchsorted(kept, bounds)


def _databases(space: Workspace, fields: _Fields) -> Columns:
    bounds = fields.bounds("first_database")
    default_bounds = fields.bounds("first_default_database")
    defaults = _names(space, space.default_databases, default_bounds)
    return {
        "databases": arrays.lists(_names(space, space.databases, bounds), bounds, fields.content_known),
        "default_databases": arrays.lists(defaults, default_bounds, np.diff(default_bounds) > 0),
        "over_max_databases": arrays.to_arrow(fields.has(w.OVER_MAX_DATABASES), fields.content_known),
    }


def _write_sets(space: Workspace, firsts: Ints, labels: Sequence[str]) -> Columns:
    """The model consumes and drops these: (hash, label) pairs, what each label stands for, and the values."""
    found = space.keys.found[: 2 * firsts[-1]].copy()
    values = space.keys.values[: store.VALUE_SIZE * firsts[-1]].copy()
    return {
        "write_set": arrays.lists(arrays.to_arrow(found), 2 * firsts),
        "key_labels": arrays.labels(np.zeros(len(firsts) - 1, np.int32), labels or [KeyLabel("", "").to_text()]),
        "key_values": arrays.binary(values, firsts * (store.VALUE_SIZE if len(values) else 0)),
    }


def _gtids(gtids: Names, firsts: Ints) -> pa.Array:
    ends = gtids.ends.take(firsts)
    return arrays.decoded(arrays.binary(gtids.text[: ends[-1]].copy(), ends, np.diff(firsts) > 0))


def _names(space: Workspace, codes: Codes, bounds: Ints) -> pa.Array:
    """Returns the items of a list, as labels. Only the names that the batch has go with it."""
    names = space.dictionary.names
    items = codes.items[: bounds[-1]]
    used = np.zeros(names.used[0], np.bool_)
    used[items] = True
    every_name = arrays.binary(names.text, names.ends[: len(used) + 1])
    used_names = arrays.decoded(every_name.take(arrays.to_arrow(np.flatnonzero(used))))
    new_codes = used.cumsum(dtype=np.int32) - 1
    return arrays.labels(new_codes.take(items), used_names)
