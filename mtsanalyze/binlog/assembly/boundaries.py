"""Decides where a transaction begins and ends, and what each part adds to it, for binary logs and their text alike.

The boundaries are those of the server's Transaction_boundary_parser (libs/mysql/binlog/event/trx_boundary_parser.h).

A step may raise `Full`, `Crowded`, `Question` or `NeedsCharset` and then be repeated. So each adds its names, which
it cannot add twice, before it counts.
"""

import numpy as np

from mtsanalyze.binlog.assembly import charsets, excerpts, statement
from mtsanalyze.binlog.assembly import workspace as w
from mtsanalyze.binlog.assembly.workspace import Workspace
from mtsanalyze.binlog.buffers import digests, names
from mtsanalyze.binlog.buffers.dictionary import BY_SERVER, add_once, code_of
from mtsanalyze.binlog.buffers.room import Full
from mtsanalyze.binlog.buffers.wire import NULL, Malformed, byte, take, uint, view
from mtsanalyze.binlog.events import header, query, rows, table_map
from mtsanalyze.binlog.keys import images, store
from mtsanalyze.support.compiled import Bytes, Record, helper, inlined

MICROSECONDS = 1_000_000
LAST_TIME = 2**33 * MICROSECONDS  # the year 2242; anything later is not a real time
UNSEEN_SOURCE_FILE = -1  # in the middle of a chain of relay logs whose earlier ones were read apart
_DUMMY_TABLE_IDS = (0xFFFFFF, 2**32 - 1, 2**48 - 1)  # a rows event that only ends its statement


@inlined
def is_open(space: Workspace) -> bool:
    return space.state.phase in (w.OPENED, w.INSIDE)


@helper
def begin(space: Workspace, position: int, server_id: int) -> Record:
    """Opens a transaction. One that is still open was cut short, and is dropped."""
    state = space.state
    transaction = space.transaction
    if state.count + 2 >= w.capacity(space):
        raise Full
    if is_open(space) and transaction.events:
        if not state.abandoned:
            state.first_abandoned = transaction.start_pos
        state.abandoned += 1
    drop(space)
    excerpts.forget_statement(space.excerpts.state)
    state.phase = w.OPENED
    state.statement_ended = True
    state.settled_keys = 0
    transaction.file = state.file
    transaction.start_pos = position
    transaction.server_id = server_id
    transaction.end_pos = transaction.commit_time = transaction.began = transaction.connection = NULL
    transaction.last_committed = transaction.sequence_number = transaction.domain_id = transaction.commit_id = NULL
    transaction.bytes = transaction.rows = transaction.statements = transaction.events = 0
    transaction.largest_event = transaction.exec_time = transaction.traits = transaction.keys = transaction.doubts = 0
    transaction.keyless_table = transaction.parent_table = -1
    transaction.original_commit_time = NULL
    transaction.first_exec_time = NULL
    transaction.gtid_flags = NULL
    if state.writer and server_id != state.writer:
        transaction.traits = w.OTHER_SERVER_ID
    return transaction


@inlined
def drop(space: Workspace) -> None:
    transaction = space.transaction
    while space.tables.used[0] > transaction.first_table:
        space.tables.used[0] -= 1
        counts = space.counts[space.tables.used[0]]
        counts.rows = counts.searched_rows = counts.searched_events = 0
        counts.hidden = counts.write = counts.write_weight = 0
    space.databases.used[0] = transaction.first_database
    space.default_databases.used[0] = transaction.first_default_database
    space.gtids.used[0] = transaction.first_gtid
    space.state.phase = w.IDLE


@inlined
def count_event(transaction: Record, size: int, end_pos: int) -> None:
    transaction.events += 1
    transaction.bytes += size
    transaction.largest_event = max(transaction.largest_event, size)
    transaction.end_pos = end_pos


@helper
def finish(space: Workspace, timestamp: int) -> None:
    """`timestamp` is the last event's, which dates a transaction that has no GTID event."""
    state = space.state
    transaction = space.transaction
    if transaction.commit_time == NULL and timestamp > 0:
        transaction.commit_time = timestamp * MICROSECONDS
    if timestamp == transaction.began:
        transaction.traits |= w.ONE_START_TIME
    if state.rotated:
        transaction.traits |= w.STARTS_EPOCH
    transaction.first_table = space.tables.used[0]
    transaction.first_database = space.databases.used[0]
    transaction.first_default_database = space.default_databases.used[0]
    transaction.first_gtid = space.gtids.used[0]
    transaction.first_key += min(transaction.keys, space.keys.head.most_keys)
    w.keep(space, state.count)
    transaction.keys = 0
    state.count += 1
    state.phase = w.IDLE
    state.rotated = False


@helper
def source_moved_to(space: Workspace, file_name: Bytes) -> None:
    """Takes a source's Rotate. After a reconnection it names the same file again, which is no rotation."""
    state = space.state
    name = digests.digest_of(file_name)
    if name != state.source_file:
        state.rotated |= state.source_file != UNSEEN_SOURCE_FILE
        state.source_file = name
        state.source_pos = 0


@helper
def note_incident(space: Workspace, position: int) -> bool:
    state = space.state
    if not state.incidents:
        state.first_incident = position
    state.incidents += 1
    if is_open(space):
        space.transaction.traits |= w.IS_INCIDENT
    return is_open(space)


@helper
def add_to_previous(space: Workspace, position: int, end_pos: int) -> None:
    """Servers before 5.5 may log an autocommitted statement without BEGIN, yet with an XID."""
    count = space.state.count
    if count and w.recall(space, count - 1).end_pos == position:
        count_event(space.recalled, end_pos - position, end_pos)
        w.keep_recalled(space, count - 1)


@helper
def on_statement(
    space: Workspace,
    kind: int,
    text: Bytes,
    database: Bytes,
    status: Bytes,
    collation: int,
    thread_id: int,
    exec_time: int,
    error: int,
) -> bool:
    """Returns whether the statement ends the open transaction."""
    state = space.state
    transaction = space.transaction
    if transaction.connection == NULL:
        transaction.connection = thread_id
        transaction.first_exec_time = exec_time
    if kind in (statement.BEGIN, statement.XA_START):
        state.phase = w.INSIDE
        transaction.traits |= w.IS_XA if kind == statement.XA_START else 0
        return False
    if kind == statement.END:
        return True
    if kind == statement.XA_DECISION:
        transaction.traits |= w.IS_XA | w.OVER_MAX_DATABASES
        return True
    _add_statement(space, kind, text, database, status, collation, exec_time, error)
    return bool(state.phase != w.INSIDE)


@helper
def _add_statement(
    space: Workspace, kind: int, text: Bytes, database: Bytes, status: Bytes, collation: int, exec_time: int, error: int
) -> None:
    state = space.state
    transaction = space.transaction
    as_logged = text
    converted = charsets.to_utf8(space.charsets, collation, text)
    if converted >= 0:
        text = space.charsets.text[:converted]
    changes_schema = kind in (statement.DDL, statement.TEMPORARY_DDL) and query.took_effect(error)
    if changes_schema and space.keys.head.follows_ddl and not space.keys.head.answered:
        space.keys.head.asked_connection = transaction.connection
        store.ask(space.keys, store.DDL_QUESTION, database, text)
    if kind != statement.MARKER:
        first_table = transaction.first_table
        statement.add_tables(text, database, space.dictionary, space.tables, space.counts, first_table, space.scratch)
        default_database = code_of(space.dictionary, database)
        space.dictionary.marks[default_database] |= BY_SERVER
        add_once(space.default_databases, default_database, transaction.first_default_database)
        if not query.add_updated_databases(status, space.dictionary, space.databases, transaction.first_database):
            transaction.traits |= w.OVER_MAX_DATABASES
            if len(database):
                add_once(space.databases, default_database, transaction.first_database)
        is_ddl = kind == statement.DDL or (kind == statement.TEMPORARY_DDL and state.phase != w.INSIDE)
        # The conversion leaves out the end of a very long statement.
        _sample_statement(space, text if len(as_logged) <= charsets.LONGEST_TEXT else as_logged, is_ddl)
        transaction.traits |= w.HAS_DDL if is_ddl else w.HAS_STATEMENTS
        transaction.statements += 1
        transaction.exec_time += exec_time
        space.keys.head.answered = False


@helper
def _sample_statement(space: Workspace, text: Bytes, is_ddl: bool) -> None:
    """Offers the statement to the sample for each table that it is the first to change."""
    state = space.excerpts.state
    for index in range(space.transaction.first_table, space.tables.used[0]):
        counts = space.counts[index]
        if counts.write_weight or not counts.hidden:
            continue
        excerpts.check_room(space.excerpts)
        digest = digests.digest_of(view(*names.span(space.dictionary.names, space.tables.items[index])))
        weight = excerpts.offer(state, space.excerpts.seen, digest, int(is_ddl), is_ddl)
        counts.write_weight = weight or -1
        if weight:
            on_rows_query(space, text)
            counts.write = excerpts.add(space.excerpts, header.QUERY, 0, 0, index)
    excerpts.forget_statement(state)


@helper
def on_rows_query(space: Workspace, text: Bytes) -> None:
    """Keeps the statement that made the rows events which follow."""
    excerpts.keep_statement(space.excerpts.state, space.excerpts.statement, text)


@inlined
def before_table_map(space: Workspace) -> None:
    if space.state.statement_ended:
        space.state.statement_ended = False
        table_map.unmap_all(space.maps)


@inlined
def on_table_map(space: Workspace, body: Bytes, post_header_length: int) -> None:
    table_id, flags = table_map.table_id_and_flags(body, post_header_length)
    description = take(body, post_header_length, len(body) - post_header_length)
    digest = digests.digest_of(description)
    index = digests.look_up(space.maps.slots, digest)
    if index < 0 or space.maps.known[np.uint64(index)].plan_version != space.keys.head.version:
        index = _learn_table(space, description, digest)
    before_table_map(space)
    table_map.map_table(space.maps, table_id, space.maps.known[np.uint64(index)]).flags = flags


@helper
def _learn_table(space: Workspace, description: Bytes, digest: int) -> int:
    """Returns its place among the known ones."""
    plan = store.plan_of(space.keys, description, digest)
    index = table_map.place_of(description, digest, space.maps, space.dictionary, space.scratch)
    table = space.maps.known[index]
    table.digest = digest
    table.plan = plan
    table.plan_version = space.keys.head.version
    table.traits = space.keys.program[plan + store.TRAITS]
    table.keys_per_image = space.keys.program[plan + store.KEY_COUNT]
    table.stops |= space.keys.program[plan + store.KEY_COLUMNS]
    return index


@inlined
def on_changed_table(space: Workspace, table: Record) -> int:
    """Returns its place among the transaction's. A table counts once it has rows: a statement maps others too."""
    transaction = space.transaction
    place = add_once(space.tables, table.name, transaction.first_table)
    space.dictionary.marks[np.uint64(table.name)] |= BY_SERVER
    add_once(space.databases, table.database, transaction.first_database)
    traits = table.traits
    hinted = table.flags & table_map.REFERRED_FOREIGN_KEY_FLAG
    transaction.traits |= w.HAS_ROWS | (w.OVER_MAX_DATABASES if hinted else 0)
    transaction.doubts |= traits & store.DOUBTS
    if traits & store.KEYLESS:
        transaction.keyless_table = place
    elif traits & store.PARENT:
        transaction.parent_table = place
        transaction.traits = transaction.traits | w.KNOWN_PARENT
    elif hinted and not traits & store.NO_PARENT and transaction.parent_table < 0:
        transaction.parent_table = place
    return place


@inlined
def reserve_keys(space: Workspace, count: int) -> None:
    transaction = space.transaction
    wanted = transaction.first_key + min(transaction.keys + count, space.keys.head.most_keys)
    if 2 * wanted > len(space.keys.found):
        space.state.keys_wanted = wanted
        raise Full


@helper
def on_rows(space: Workspace, body: Bytes, event_type: int, post_header_length: int, is_new: bool) -> bool:
    """Returns whether the event ends the open transaction, as it can in 5.1, which may leave out BEGIN.

    It is not new if mysqlbinlog's text has had its header, and it was counted then.
    """
    state = space.state
    transaction = space.transaction
    table_id, flags = table_map.table_id_and_flags(body, post_header_length)
    index = table_map.find_table(space.maps, table_id)
    if index >= 0:
        table = space.maps.mapped[np.uint64(index)]
        excerpts.check_room(space.excerpts)
        owner = transaction.first_table + on_changed_table(space, table)
        counts = space.counts[np.uint64(owner)]
        earlier_rows = counts.rows
        is_first = not counts.write_weight
        searched = not rows.is_insert(event_type)
        decodable = bool(table.decodable)
        if decodable and table.has_old_temporal and state.mariadb:
            widths = view(space.maps.widths, table.first_column, table.columns)
            decodable = rows.mariadb_rows_fit(body, event_type, post_header_length, widths)
        if decodable:
            transaction.keys = state.settled_keys
            reserve_keys(space, 2 * len(body) * table.keys_per_image)  # a row takes a byte or more
            count = images.read_rows(
                body, event_type, post_header_length, flags, table, space.maps, space.keys, transaction
            )
            state.settled_keys = transaction.keys
            transaction.rows += count
            is_first |= searched and not counts.searched_rows
            counts.rows += count
            counts.searched_rows += count if searched else 0
        else:
            counts.hidden = True
            transaction.traits |= w.ROWS_UNKNOWN
            state.undecodable += 1
        counts.searched_events += searched and is_new
        # One write speaks for a table: the one that makes its rows many, else the first that searches, else the first.
        has_many = counts.rows >= excerpts.MANY_ROWS
        if earlier_rows < excerpts.MANY_ROWS and (is_first or has_many):
            kind = 2 * event_type + has_many
            weight = excerpts.offer(space.excerpts.state, space.excerpts.seen, table.digest, kind, has_many)
            counts.write = 0
            counts.write_weight = weight or -1
            if weight:
                size = 0
                if decodable and rows.is_update(event_type):
                    widths = view(space.maps.widths, table.first_column, table.columns)
                    jsons = table.json_columns
                    size = excerpts.note_changes(space.excerpts, body, event_type, post_header_length, widths, jsons)
                counts.write = excerpts.add(space.excerpts, event_type, table.plan, size, owner)
    elif table_id not in _DUMMY_TABLE_IDS:
        raise Malformed
    state.statement_ended = flags & rows.STATEMENT_END_FLAG
    if state.statement_ended:
        excerpts.forget_statement(space.excerpts.state)
    return bool(state.statement_ended and state.phase != w.INSIDE)


@helper
def on_rows_fragment(space: Workspace, body: Bytes) -> None:
    """The first fragment names the table. The rows are not counted, since the whole event may pass 1 GiB."""
    if uint(body, rows.FRAGMENT_NUMBER_AT, 4) != 1:
        return
    has_size = byte(body, rows.FRAGMENT_FLAGS_AT) & rows.FRAGMENT_HAS_SIZE_FLAG
    at = rows.FRAGMENT_FLAGS_AT + 1 + 8 * has_size + header.HEADER_LENGTH
    table_id, flags = table_map.table_id_and_flags(body[at:], table_map.POST_HEADER_LENGTH)
    index = table_map.find_table(space.maps, table_id)
    if index < 0:
        raise Malformed
    transaction = space.transaction
    space.counts[transaction.first_table + on_changed_table(space, space.maps.mapped[index])].hidden = True
    transaction.traits |= w.ROWS_UNKNOWN
    space.state.fragmented += 1
    space.state.statement_ended = flags & rows.STATEMENT_END_FLAG
