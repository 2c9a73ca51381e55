"""Assembles transactions from a batch of events, in one compiled loop."""

from typing import NamedTuple

from mtsanalyze.binlog.assembly import boundaries, statement
from mtsanalyze.binlog.assembly import workspace as w
from mtsanalyze.binlog.assembly.boundaries import MICROSECONDS, is_open
from mtsanalyze.binlog.assembly.workspace import Workspace
from mtsanalyze.binlog.buffers import names
from mtsanalyze.binlog.buffers.dictionary import add_once, code_of
from mtsanalyze.binlog.buffers.wire import NULL, Malformed, byte, copy, take, uint, view
from mtsanalyze.binlog.events import gtid, header, query, rows
from mtsanalyze.binlog.keys import store
from mtsanalyze.support.compiled import Bytes, Ints, helper, inlined, kernel

_LAST_SEQUENCE_NUMBER = 2**62


class UnknownEvent(Exception):
    pass


class Layout(NamedTuple):
    """Holds what compiled code needs of a format description."""

    header_length: int
    checksum_length: int
    post_header_lengths: Ints
    mariadb: bool
    always_has_gtids: bool
    server_id: int
    relay_server_id: int  # -1 unless this is a relay log


@kernel
def assemble(data: Bytes, starts: Ints, positions: Ints, layout: Layout, space: Workspace, payloads: Workspace) -> None:
    """Reads the events from `state.cursor` on. `payloads` has the contents of the compressed transactions."""
    state = space.state
    state.writer = 0 if layout.server_id == layout.relay_server_id else layout.server_id
    state.mariadb = layout.mariadb
    while state.cursor < len(starts) - 1:
        start, end = _pair(starts, state.cursor)
        position, end_pos = _pair(positions, state.cursor)
        event = view(data, start, end - start)
        event_type = byte(event, header.TYPE_AT)
        body = take(event, layout.header_length, len(event) - layout.header_length - layout.checksum_length)
        post_header_length = layout.post_header_lengths[event_type]
        ends = False
        if event_type == header.TABLE_MAP:
            if _join(space, layout, event, position):
                boundaries.on_table_map(space, body, post_header_length)
        elif rows.is_rows_event(event_type):
            if _join(space, layout, event, position):
                ends = boundaries.on_rows(space, body, event_type, post_header_length, True)
        elif event_type in header.GTID_EVENTS:
            _on_gtid(space, event, body, position)
        elif event_type in (header.QUERY, header.EXECUTE_LOAD_QUERY):
            ends = _on_query(space, layout, event, body, position)
        elif event_type == header.ROWS_QUERY or (event_type == header.MARIADB_ANNOTATE_ROWS and layout.mariadb):
            if _join(space, layout, event, position):  # MySQL's begins with a length byte, which wraps
                boundaries.on_rows_query(space, body[int(event_type == header.ROWS_QUERY) :])
        elif event_type == header.MARIADB_PARTIAL_ROW_DATA and layout.mariadb:
            if _join(space, layout, event, position):
                boundaries.on_rows_fragment(space, body)
        elif event_type in (header.XID, header.XA_PREPARE):
            ends = is_open(space)
            if not ends and not layout.always_has_gtids:
                boundaries.add_to_previous(space, position, end_pos)
        elif event_type in header.CONTROL_EVENTS:
            if event_type == header.ROTATE and uint(event, header.SERVER_ID_AT, 4) != layout.relay_server_id:
                boundaries.source_moved_to(space, body[post_header_length:])
            state.cursor += 1
            continue
        else:
            ends = _on_rare_event(space, payloads, layout, event, position)
        if is_open(space):
            boundaries.count_event(space.transaction, end_pos - position, end_pos)
            if ends and layout.relay_server_id >= 0 and _was_sent_before(space, event):
                boundaries.drop(space)
            elif ends:
                boundaries.finish(space, uint(event, header.TIMESTAMP_AT, 4))
        state.cursor += 1


@inlined
def _pair(values: Ints, index: int) -> tuple[int, int]:
    pair = view(values, index, 2)
    return pair[0], pair[1]


@helper
def _on_gtid(space: Workspace, event: Bytes, body: Bytes, position: int) -> None:
    event_type = byte(event, header.TYPE_AT)
    timestamp = uint(event, header.TIMESTAMP_AT, 4)
    transaction = boundaries.begin(space, position, uint(event, header.SERVER_ID_AT, 4))
    if timestamp:
        transaction.commit_time = timestamp * MICROSECONDS
    if event_type == header.MARIADB_GTID:
        flags = gtid.read_mariadb_gtid(body, transaction, space.gtids)
        if not flags & gtid.MARIADB_STANDALONE:  # it stands for BEGIN too
            space.state.phase = w.INSIDE
        if flags & gtid.MARIADB_XA:
            transaction.traits |= w.IS_XA
    elif event_type == header.GTID_TAGGED:
        gtid.read_tagged_gtid(body, transaction, space.gtids, space.last_uuid)
    else:
        gtid.read_gtid(body, event_type == header.ANONYMOUS_GTID, transaction, space.gtids, space.last_uuid)
    for clock in (transaction.last_committed, transaction.sequence_number):
        if transaction.sequence_number != NULL and not 0 <= clock < _LAST_SEQUENCE_NUMBER:
            raise Malformed
    if transaction.commit_time != NULL and not 0 < transaction.commit_time < boundaries.LAST_TIME:
        transaction.commit_time = transaction.original_commit_time = NULL


@helper
def _on_query(space: Workspace, layout: Layout, event: Bytes, body: Bytes, position: int) -> bool:
    state = space.state
    status, database, text = query.split_query(body, layout.post_header_lengths[byte(event, header.TYPE_AT)])
    kind = statement.classify(text)
    if kind == statement.BEGIN and state.phase in (w.INSIDE, w.SKIPPING) and not layout.always_has_gtids:
        boundaries.begin(space, position, uint(event, header.SERVER_ID_AT, 4))
    if (kind == statement.END and not is_open(space)) or not _join(space, layout, event, position):
        return False
    thread_id = uint(body, query.THREAD_ID_AT, 4)
    exec_time = uint(body, query.EXEC_TIME_AT, 4)
    collation = 0 if kind == statement.BEGIN else query.client_collation(status)
    error = uint(body, query.ERROR_CODE_AT, 2)
    return boundaries.on_statement(space, kind, text, database, status, collation, thread_id, exec_time, error)


@inlined
def _join(space: Workspace, layout: Layout, event: Bytes, position: int) -> bool:
    """Makes the event part of a transaction. Returns False if we have not seen that one's beginning."""
    state = space.state
    if state.phase == w.IDLE:
        if layout.relay_server_id >= 0 and layout.always_has_gtids:
            state.phase = w.SKIPPING
            state.orphans += 1
        else:
            boundaries.begin(space, position, uint(event, header.SERVER_ID_AT, 4))
    if state.phase == w.SKIPPING:
        return False
    if space.transaction.began == NULL:
        space.transaction.began = uint(event, header.TIMESTAMP_AT, 4)
    return True


@helper
def _on_rare_event(space: Workspace, payloads: Workspace, layout: Layout, event: Bytes, position: int) -> bool:
    event_type = byte(event, header.TYPE_AT)
    if event_type == header.TRANSACTION_PAYLOAD:
        joined = _join(space, layout, event, position)
        if joined:
            _add_payload(space, payloads, space.state.payloads_used)
        space.state.payloads_used += 1
        return joined
    if event_type == header.INCIDENT:
        return boundaries.note_incident(space, position)
    if event_type in header.OLD_LOAD_EVENTS:
        if not _join(space, layout, event, position):
            return False
        space.transaction.traits |= w.HAS_STATEMENTS | w.OVER_MAX_DATABASES
        space.transaction.statements += 1
        return bool(space.state.phase != w.INSIDE)
    if event_type in header.PREAMBLE_EVENTS:
        _join(space, layout, event, position)
    elif event_type == header.VIEW_CHANGE:
        if is_open(space):
            space.transaction.traits |= w.IS_VIEW_CHANGE
    elif event_type not in (header.TRANSACTION_CONTEXT, header.IGNORABLE):
        has_flags = layout.header_length >= header.HEADER_LENGTH
        if not (has_flags and uint(event, header.FLAGS_AT, 2) & header.IGNORABLE_FLAG):
            raise UnknownEvent
    return False


@helper
def _add_payload(space: Workspace, payloads: Workspace, index: int) -> None:
    transaction = space.transaction
    following = w.recall(payloads, index + 1)
    tables_end = following.first_table
    databases_end = following.first_database
    default_databases_end = following.first_default_database
    keys_end = following.first_key
    inner = w.recall(payloads, index)
    for i in range(inner.first_table, tables_end):
        code = _outer_code(space, payloads, payloads.tables.items[i])
        place = add_once(space.tables, code, transaction.first_table)
        space.counts[transaction.first_table + place] = payloads.counts[i]
    for i in range(inner.first_database, databases_end):
        add_once(space.databases, _outer_code(space, payloads, payloads.databases.items[i]), transaction.first_database)
    for i in range(inner.first_default_database, default_databases_end):
        code = _outer_code(space, payloads, payloads.default_databases.items[i])
        add_once(space.default_databases, code, transaction.first_default_database)
    first = inner.first_key
    count = keys_end - inner.first_key
    boundaries.reserve_keys(space, count)
    for i in range(2 * count):
        space.keys.found[2 * transaction.first_key + i] = payloads.keys.found[2 * first + i]
    values = payloads.keys.values[first * store.VALUE_SIZE : (first + count) * store.VALUE_SIZE]
    copy(space.keys.values, transaction.first_key * store.VALUE_SIZE if len(values) else 0, values)
    transaction.keys = inner.keys
    transaction.doubts = inner.doubts
    transaction.keyless_table = inner.keyless_table
    transaction.parent_table = inner.parent_table
    transaction.traits |= inner.traits & ~w.STARTS_EPOCH
    transaction.rows = inner.rows
    transaction.statements = inner.statements
    transaction.exec_time = inner.exec_time
    transaction.first_exec_time = inner.first_exec_time
    transaction.connection = inner.connection
    transaction.began = inner.began


@inlined
def _outer_code(space: Workspace, payloads: Workspace, inner_code: int) -> int:
    code = code_of(space.dictionary, view(*names.span(payloads.dictionary.names, inner_code)))
    space.dictionary.marks[code] |= payloads.dictionary.marks[inner_code]
    return code


@helper
def _was_sent_before(space: Workspace, last_event: Bytes) -> bool:
    """A receiver that reconnects at an earlier position fetches transactions a second time."""
    state = space.state
    transaction = space.transaction
    log_pos = uint(last_event, header.LOG_POS_AT, 4) if len(last_event) >= header.HEADER_LENGTH else 0
    time = max(transaction.commit_time, uint(last_event, header.TIMESTAMP_AT, 4) * MICROSECONDS)
    # A later time at an earlier position is a log that was reset, or one whose positions wrapped.
    if state.source_file and 0 < log_pos <= state.source_pos and time <= state.source_time:
        state.resent += 1
        return True
    state.source_pos = log_pos
    state.source_time = max(time, state.source_time)
    return False
