"""A transaction's columns, each declared once. Users script against these names; docs/reference.md explains them."""

import pyarrow as pa

KINDS = ("row", "statement", "mixed", "ddl", "xa", "empty")
DOUBTS = ("collation", "minimal-image", "primary-key-only", "unknown")  # of `key_doubt`, from the least
EPOCHS_PER_SERIES = 1_000_000  # `epoch` is its series' number times this, plus its place in that series

LABEL = pa.dictionary(pa.int32(), pa.string())  # text with few distinct values
_INTEGER = pa.int64()
_FLAG = pa.bool_()

# What `transactions` and `explain` print.
_PRINTED = {
    "stream": LABEL,
    "file": LABEL,
    "start_pos": _INTEGER,
    "end_pos": _INTEGER,
    "gtid": pa.string(),
    "server_id": _INTEGER,
    "commit_time": pa.timestamp("us", "UTC"),
    "last_committed": _INTEGER,
    "sequence_number": _INTEGER,
    "waits_for": _INTEGER,
    "max_parallelism": _INTEGER,
    "barrier": _FLAG,
    "serialization_point": _FLAG,
    "kind": LABEL,
    "bytes": _INTEGER,
    "rows": _INTEGER,
    "tables": pa.list_(LABEL),
    "domain_id": _INTEGER,
    "commit_id": _INTEGER,
    "table_rows": pa.list_(_INTEGER),
}

# Parquet also keeps what the model needs to run again without the logs. A part that lacks a column reads as null.
_FOR_THE_MODEL = {
    "epoch": _INTEGER,
    "barrier_reason": LABEL,
    "events": _INTEGER,
    "largest_event": _INTEGER,
    "statements": _INTEGER,
    "duration": pa.float64(),
    "exec_time": _INTEGER,
    "connection": _INTEGER,
    "databases": pa.list_(LABEL),
    "default_databases": pa.list_(LABEL),
    "over_max_databases": _FLAG,
    "session_parent": _INTEGER,
    "keys": _INTEGER,
    "distinct_keys": _INTEGER,
    "key_doubt": LABEL,
    "keyless_table": LABEL,
    "parent_table": LABEL,
    "parent_certain": _FLAG,
    "main_table": LABEL,
    "main_table_rows": _INTEGER,
    "conflict": _INTEGER,
    "conflict_cause": LABEL,
    "conflict_table": LABEL,
    "conflict_index": LABEL,
    "conflict_row": _INTEGER,
    "conflict_value": pa.string(),
    "next_conflict": _INTEGER,
    "next_conflict_cause": LABEL,
    "next_conflict_table": LABEL,
    "key_names": pa.list_(LABEL),
    "key_writers": pa.list_(_INTEGER),
    "original_commit_time": pa.timestamp("us", "UTC"),
    "thread_id": _INTEGER,
    "table_searched_rows": pa.list_(_INTEGER),
    "table_searched_events": pa.list_(_INTEGER),
    "table_writes": pa.list_(LABEL),
    "table_write_weights": pa.list_(_INTEGER),
    "header_lag": _INTEGER,
    "gtid_flags": _INTEGER,
    "place": _INTEGER,
    "default_parallel_mode": LABEL,
    "keys_before_conflict": _INTEGER,
    "scanned_table": LABEL,
    "certifier": LABEL,
    "member_of": LABEL,
    "last_seen": _INTEGER,
}

SCHEMA = pa.schema(_PRINTED | _FOR_THE_MODEL)
COLUMNS = tuple(_PRINTED)
SAVED_COLUMNS = tuple(SCHEMA.names)
LABELS = tuple(field.name for field in SCHEMA if field.type == LABEL)
LABEL_LISTS = tuple(field.name for field in SCHEMA if field.type == pa.list_(LABEL))
