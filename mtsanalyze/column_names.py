"""The names that users script against: a transaction's columns. docs/reference.md explains each."""

KINDS = ("row", "statement", "mixed", "ddl", "xa", "empty")

# What `transactions` and `explain` print.
COLUMNS = (
    *("stream", "file", "start_pos", "end_pos", "gtid", "server_id", "commit_time"),
    *("last_committed", "sequence_number", "waits_for", "max_parallelism", "barrier", "serialization_point"),
    *("kind", "bytes", "rows", "tables", "domain_id", "commit_id"),
)

# Parquet also keeps what the model needs to run again without the logs.
SAVED_COLUMNS = (
    *COLUMNS,
    *("epoch", "ordinal", "overlap", "barrier_reason", "events", "largest_event", "statements", "duration"),
    *("exec_time", "connection", "databases", "over_max_databases"),
)
