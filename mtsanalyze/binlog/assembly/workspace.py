"""The workspace holds the arrays that compiled code fills, and its state between two batches of events."""

from typing import NamedTuple

import numpy as np

from mtsanalyze.binlog.assembly import charsets, excerpts
from mtsanalyze.binlog.assembly.charsets import Charsets
from mtsanalyze.binlog.assembly.excerpts import Excerpts
from mtsanalyze.binlog.buffers import dictionary, names
from mtsanalyze.binlog.buffers.dictionary import Codes, Dictionary
from mtsanalyze.binlog.buffers.names import Names
from mtsanalyze.binlog.buffers.room import at_least, new_record
from mtsanalyze.binlog.buffers.wire import view
from mtsanalyze.binlog.events import gtid, table_map
from mtsanalyze.binlog.events.table_map import TableMaps
from mtsanalyze.binlog.keys import store
from mtsanalyze.binlog.keys.store import Keys
from mtsanalyze.support.compiled import Bytes, Ints, Record, helper, inlined, record_type

TRANSACTION = record_type(
    "file",
    "start_pos",
    "end_pos",
    "bytes",
    "server_id",
    "commit_time",
    "original_commit_time",  # on the server where it began; 0 if that did not say, NULL if the log has no such times
    "began",  # the header time of its first statement, in seconds
    "last_committed",
    "sequence_number",
    "rows",
    "statements",
    "events",
    "largest_event",
    "connection",
    "exec_time",
    "first_exec_time",  # of its BEGIN, or else of its first statement
    "domain_id",
    "commit_id",
    "gtid_flags",
    "traits",
    "keys",  # the length of its write set
    "doubts",  # why that may differ from the source's
    # Places among its tables; -1 for none.
    "keyless_table",
    "parent_table",
    # Where its items begin in each list.
    "first_key",
    "first_table",
    "first_database",
    "first_default_database",
    "first_gtid",
)
FIELDS = {name: place for place, name in enumerate(TRANSACTION.names or ())}
_FIELD_COUNT = len(FIELDS)
_FIRST_OF_LISTS = FIELDS["first_key"]
_PER_CACHE_LINE = 8  # integers
_SPARE = 1024  # transactions

# Traits of a transaction.
HAS_ROWS = 1 << 0
HAS_STATEMENTS = 1 << 1
HAS_DDL = 1 << 2
IS_XA = 1 << 3
ROWS_UNKNOWN = 1 << 4
CONTENT_UNKNOWN = 1 << 5
STARTS_EPOCH = 1 << 6
IS_INCIDENT = 1 << 7
OVER_MAX_DATABASES = 1 << 8
KNOWN_PARENT = 1 << 9
OTHER_SERVER_ID = 1 << 10  # than that of the server which wrote the log
ONE_START_TIME = 1 << 11  # its first statement and its commit began in the same second, as under autocommit
IS_VIEW_CHANGE = 1 << 12  # of a Group Replication group

# What a transaction does to each of its tables. The records that no table uses are always 0.
COUNTS = record_type(
    "rows",
    "searched_rows",  # of UPDATE and DELETE, which a replica has to find
    "searched_events",
    "hidden",  # a statement changed it, or its rows could not be counted
    "write",  # its code, if it is in the sample; negative while its excerpt waits
    "write_weight",  # how many writes that one stands for; -1 if it was passed over, 0 if none was offered
)

STATE = record_type(
    "count",  # of finished transactions
    "phase",
    "cursor",  # the event or line being read, to resume from or to blame
    "file",
    "writer",  # the server_id of the log, or of a relay log's source; 0 if it is not known
    "mariadb",
    "statement_ended",  # the table maps are spent
    "rotated",  # the source has begun a new file since the last transaction
    "source_file",  # in a relay log: a hash of the source file's name
    "source_pos",  # and how far into that file the transactions have come
    "source_time",
    "payloads_used",
    "settled_keys",  # of the open transaction, without those of a rows event that will be fed again
    "keys_wanted",  # when room ran out
    "folded",  # names have been put in lower case, so a transaction may list a table twice
    # What the scanner remarks on.
    "abandoned",
    "first_abandoned",
    "orphans",
    "resent",
    "incidents",
    "first_incident",
    "undecodable",
    "fragmented",
)

# Phases. Between transactions; in one that its next statement ends; after BEGIN; waiting for the next GTID event.
IDLE, OPENED, INSIDE, SKIPPING = range(4)


class Workspace(NamedTuple):
    state: Record
    transaction: Record  # the open one
    recalled: Record  # a copy of a finished one
    words: Ints  # the memory of those two
    finished: Ints  # field after field, so that a column of the batch is one copy away
    dictionary: Dictionary
    tables: Codes
    counts: np.ndarray  # for each of `tables`
    databases: Codes
    default_databases: Codes
    gtids: Names
    last_uuid: Bytes
    maps: TableMaps
    keys: Keys
    charsets: Charsets
    excerpts: Excerpts
    scratch: np.ndarray


def new_workspace(keys: Keys) -> Workspace:
    tables = dictionary.no_codes()
    records = np.zeros(2, TRANSACTION)
    return Workspace(
        state=new_record(STATE),
        transaction=records[0],
        recalled=records[1],
        words=records.view(np.int64),
        finished=_with_room(np.zeros((len(FIELDS), 1), np.int64), 0),
        dictionary=dictionary.empty(),
        tables=tables,
        counts=np.zeros(len(tables.items), COUNTS),
        databases=dictionary.no_codes(),
        default_databases=dictionary.no_codes(),
        gtids=names.empty(),
        last_uuid=gtid.no_uuid(),
        maps=table_map.no_table_maps(),
        keys=keys,
        charsets=charsets.empty(),
        excerpts=excerpts.empty(),
        scratch=np.empty(1 << 10, np.uint8),
    )


def grown(space: Workspace) -> Workspace:
    """Returns the workspace with room in whatever was running out of it."""
    count = int(space.state["count"])
    finished = space.finished
    if 2 * count > capacity(space):
        finished = _with_room(by_field(space), 2 * count)
    tables = dictionary.grown_codes(space.tables)
    return space._replace(
        finished=finished,
        dictionary=dictionary.grown(space.dictionary),
        tables=tables,
        counts=at_least(space.counts, len(tables.items)),
        databases=dictionary.grown_codes(space.databases),
        default_databases=dictionary.grown_codes(space.default_databases),
        gtids=names.grown(space.gtids),
        maps=table_map.grown(space.maps),
        keys=store.grown(space.keys, int(space.state["keys_wanted"])),
    )


def _with_room(finished: Ints, count: int) -> Ints:
    """Returns a flat copy of these rows, with room for `count` transactions and some more."""
    # Rows that lie a power of two apart would compete for one place in the processor's cache.
    size = (max(count, finished.shape[1]) + _SPARE) | _PER_CACHE_LINE | 1
    larger = np.empty((len(finished), size), np.int64)
    larger[:, : finished.shape[1]] = finished
    return larger.reshape(-1)


def by_field(space: Workspace) -> Ints:
    """Returns a row for each field. After the finished transactions, it says where the open one's items begin."""
    return space.finished.reshape(_FIELD_COUNT, -1)[:, : space.state["count"] + 1]


def drop_first(space: Workspace, count: int) -> None:
    """Forgets transactions that have been handed on."""
    kept = by_field(space)[:, count:].copy()
    first = dict(zip(FIELDS, kept[:, 0].tolist(), strict=True))
    counts = space.counts[: space.tables.used[0]]
    kept_counts = counts[first["first_table"] :].copy()
    counts.view(np.int64)[:] = 0
    counts[: len(kept_counts)] = kept_counts
    dictionary.drop_first(space.tables, first["first_table"])
    dictionary.drop_first(space.databases, first["first_database"])
    dictionary.drop_first(space.default_databases, first["first_default_database"])
    names.drop_first(space.gtids, first["first_gtid"])
    keys_end = space.transaction["first_key"] + min(space.transaction["keys"], space.keys.head["most_keys"])
    store.keep_only(space.keys, first["first_key"], int(keys_end))
    kept[_FIRST_OF_LISTS:] -= kept[_FIRST_OF_LISTS:, :1].copy()
    space.words[_FIRST_OF_LISTS:_FIELD_COUNT] = kept[_FIRST_OF_LISTS:, -1]
    space.state["count"] -= count
    by_field(space)[:] = kept


@inlined
def capacity(space: Workspace) -> int:
    return len(space.finished) // _FIELD_COUNT


@inlined
def keep(space: Workspace, index: int) -> None:
    """Adds the open transaction to the finished ones. Its lists have moved on already, to those of the next."""
    words = view(space.words, 0, _FIELD_COUNT)
    field = 0
    while field < _FIRST_OF_LISTS:
        space.finished[np.uint64(field * capacity(space) + index)] = words[field]
        field += 1
    while field < _FIELD_COUNT:
        space.finished[np.uint64(field * capacity(space) + index + 1)] = words[field]
        field += 1


@helper
def recall(space: Workspace, index: int) -> Record:
    """Returns a copy of a finished transaction, which lasts until the next call."""
    for field in range(_FIELD_COUNT):
        space.words[_FIELD_COUNT + field] = space.finished[field * capacity(space) + index]
    return space.recalled


@helper
def keep_recalled(space: Workspace, index: int) -> None:
    for field in range(_FIELD_COUNT):
        space.finished[field * capacity(space) + index] = space.words[_FIELD_COUNT + field]
