"""Reads mysqlbinlog's text line by line, in one compiled loop.

A line counts only in its place. Inside a statement nothing is a header, whatever it looks like.
"""

import numpy as np

from mtsanalyze.binlog.assembly import boundaries, charsets, statement
from mtsanalyze.binlog.assembly import workspace as w
from mtsanalyze.binlog.assembly.boundaries import MICROSECONDS, is_open
from mtsanalyze.binlog.assembly.workspace import Workspace
from mtsanalyze.binlog.buffers import digests, names
from mtsanalyze.binlog.buffers.wire import NULL, Malformed, byte, copy, literal, take, uint
from mtsanalyze.binlog.events import gtid, header, rows, table_map
from mtsanalyze.binlog.text.fields import (
    decode_base64,
    ends_with,
    event_header,
    find_after,
    number,
    number_after,
    skip_blanks,
    starts,
)
from mtsanalyze.mysql import gtid_flags
from mtsanalyze.support.compiled import Bytes, Record, helper, kernel, record_type

# How much of the text has been kept: all, the event headers that grep left, or the two timestamps alone.
FULL, HEADERS, CLOCKS = range(3)

LOOKAHEAD = 1024  # a table's name may hold line ends
STATEMENT_PREFIX = 1 << 20  # of a longer statement, only so much is kept
_MOST_BEFORE_A_STATEMENT = 1024  # An event's header and status variables take no more bytes than this.

READING = record_type(
    "kept",  # how much of the text grep has left
    "mode",
    "zone",
    "zone_assumed",
    "relay_server_id",
    "held",  # the bytes of the statement or event so far
    "database_length",
    "collation",  # that stands for character_set_client
    "skips_parallel",  # MariaDB's skip_parallel_replication, which is printed only when it changes
    # Of the last header.
    "time",
    "server_id",
    "end_log_pos",
    "checksum",
    "thread_id",
    "exec_time",
    "error_code",
    "position",  # the first `# at` since that header
    "last_position",  # The latest `# at`.
    "awaits_end",  # The last transaction ends at the next `# at`.
    "shift",  # from end_log_pos to `# at`, which differ in a relay log and past 4 GiB
    # Of the open transaction.
    "gtid_time",
    "length",
    "rows_from_base64",
)
BETWEEN, QUERY_SETTINGS, STATEMENT, BASE64 = range(4)

_NEWLINE, _SPACE, _HASH, _QUOTE, _COLON = b"\n #':"
_DELIMITER, _AT, _BINLOG, _USE, _SET = map(literal, ("/*!*/;", "# at ", "BINLOG '", "use ", "SET "))
_TIMESTAMP = literal("SET TIMESTAMP=")
_GTID_NEXT = literal("SET @@SESSION.GTID_NEXT= '")
_VERSIONED = literal("/*!")
_RELAY = literal("# This Format_description_event appears in a relay log")
_ROW, _INSERT, _UPDATE, _DELETE = map(literal, ("### ", "INSERT INTO ", "UPDATE ", "DELETE FROM "))
_GTID, _ANONYMOUS_GTID, _START_TRANSACTION = map(literal, ("GTID", "Anonymous_GTID", "START TRANSACTION"))
_QUERY, _LOAD_QUERY, _XID, _XA, _INCIDENT = map(literal, ("Query", "Execute_load_query", "Xid", "XA ", "# Incident"))
_TABLE_MAP, _NAME_BREAK, _MAPPED = map(literal, ("Table_map: `", "`.`", "` mapped to number "))
_TABLE_ID, _STATEMENT_END, _ROTATE, _POS = map(literal, (": table id ", "STMT_END_F", "Rotate to ", " pos: "))
_WRITE, _UPDATE_ROWS, _DELETE_ROWS = map(literal, ("Write_", "Update_", "Delete_"))
_MARIADB_XA_PREPARE = literal("XID = ")
_INTVAR, _RAND, _USER_VAR, _START = map(literal, ("Intvar", "Rand", "User_var", "Start: "))
_DDL, _TRANSACTIONAL, _WAITED = map(literal, (" ddl", " trans", " waited"))
_SKIP_PARALLEL = literal("/*M!100101 SET @@session.skip_parallel_replication=")
_OLD_SKIP_PARALLEL = literal("/*!100101 SET @@session.skip_parallel_replication=")
_LAST_COMMITTED, _SEQUENCE_NUMBER, _CID = map(literal, ("last_committed=", "sequence_number=", "cid="))
_COMMIT_TIME = literal("immediate_commit_timestamp=")
_LENGTH = literal("transaction_length=")
_ORIGINAL_TIME = literal("original_committed_timestamp=")
_CHARSET = literal("/*!\\C ")
_CHARSET_END = literal(" *//*!*/;")
_THREAD_ID = literal("thread_id=")
_EXEC_TIME = literal("exec_time=")
_ANNOTATE_ROWS = literal("Annotate_rows")
_ANNOTATION = literal("#Q>")
_ERROR_CODE = literal("error_code=")


class NeedsRoom(Exception):
    """The event being decoded from base64 outgrows its buffer."""


@kernel
def parse(data: Bytes, is_last: bool, readings: np.ndarray, held: Bytes, database: Bytes, space: Workspace) -> None:
    """Reads whole lines from `state.cursor` on. `held` collects a statement, or an event from base64."""
    state = space.state
    reading = readings[0]
    limit = len(data) if is_last else len(data) - LOOKAHEAD
    while state.cursor < limit:
        start = end = state.cursor
        while end < limit and byte(data, end) != _NEWLINE:
            end += 1
        if end == limit and not is_last:
            return
        after = min(end + 1, len(data))
        while end > start and data[end - 1] <= _SPACE:
            end -= 1
        line = data[start:end]
        if reading.kept != FULL:
            _on_grepped_line(space, reading, line)
        elif reading.mode == BASE64:
            _on_base64(space, reading, line, held)
        elif reading.mode != BETWEEN:
            _on_query_line(space, reading, line, data[after:], held, database)
        elif starts(line, 0, _ANNOTATION):
            _on_annotation(space, reading, line[len(_ANNOTATION) + 1 :], held)
        elif len(line) and line[0] == _HASH:
            after = max(after, start + _on_comment(space, reading, line, data[start : start + LOOKAHEAD]))
        else:
            _on_command(space, reading, line)
        state.cursor = after


@helper
def _on_grepped_line(space: Workspace, reading: Record, line: Bytes) -> None:
    line = line[skip_blanks(line, 0) :]
    if reading.kept == CLOCKS:
        if starts(line, 0, _LAST_COMMITTED) and number_after(line, _SEQUENCE_NUMBER) != NULL:
            reading.time = 0
            reading.server_id = NULL
            _on_gtid(space, reading, line)
    else:
        prefix = 0  # grep's file name or line number
        while prefix < len(line) and line[prefix] not in (_HASH, _SPACE):
            prefix += 1
        line = line[prefix:] if prefix and line[prefix - 1] == _COLON else line
        if starts(line, 0, _AT):
            reading.position = number(line, len(_AT))[0]
            return
        reading.time, reading.server_id, _, _, at = event_header(line)
        if at >= 0 and (starts(line, at, _GTID) or starts(line, at, _ANONYMOUS_GTID)):
            _on_gtid(space, reading, line[at:])
    if is_open(space):
        transaction = space.transaction
        transaction.traits |= w.CONTENT_UNKNOWN
        transaction.events = transaction.largest_event = NULL
        reading.zone_assumed |= transaction.commit_time == NULL and reading.time != 0
        _finish(space, reading)
    reading.position = NULL


@helper
def _on_comment(space: Workspace, reading: Record, line: Bytes, ahead: Bytes) -> int:
    """Returns how far into `ahead` it has read, if that is past the line."""
    if starts(line, 0, _ROW):
        if is_open(space) and not reading.rows_from_base64:
            _on_decoded_row(space, line[len(_ROW) :], ahead[len(_ROW) :])
        return 0
    if starts(line, 0, _AT):
        _on_position(space, reading, number(line, len(_AT))[0])
        return 0
    if starts(line, 0, _RELAY):
        reading.relay_server_id = reading.server_id
        space.state.writer = 0
    time, server_id, end_log_pos, checksum, at = event_header(line)
    if at < 0:
        return 0
    size = 0
    if reading.end_log_pos:
        size = max(0, end_log_pos - reading.end_log_pos)
    elif is_open(space) and reading.position != NULL:
        size = max(0, end_log_pos + reading.shift - reading.last_position)
    reading.time = time
    reading.server_id = server_id
    reading.checksum = checksum
    read, ends = _on_event(space, reading, line[at:], ahead[min(at, len(ahead)) :])
    reading.position = NULL
    reading.end_log_pos = end_log_pos
    if is_open(space):
        boundaries.count_event(space.transaction, size, end_log_pos + reading.shift if end_log_pos else NULL)
        if ends:
            _finish(space, reading)
    elif starts(line, at, _XID):
        boundaries.add_to_previous(space, end_log_pos + reading.shift - size, end_log_pos + reading.shift)
    return at + read


@helper
def _on_position(space: Workspace, reading: Record, position: int) -> None:
    """From 11.4, MariaDB gives end_log_pos 0 to the events that pass its caches. Only `# at` shows their ends."""
    state = space.state
    transaction = space.transaction
    if is_open(space) and transaction.gtid_flags != NULL and position != NULL and reading.last_position != NULL:
        transaction.largest_event = max(transaction.largest_event, position - reading.last_position)
    if reading.position == NULL:
        if state.phase == w.OPENED and state.statement_ended and transaction.traits & w.HAS_ROWS:
            _finish(space, reading)  # 5.1 may leave out BEGIN and COMMIT.
        reading.position = position
        if reading.end_log_pos or not is_open(space):
            reading.shift = position - reading.end_log_pos if reading.end_log_pos else 0
    if reading.awaits_end and state.count and NULL < reading.last_position < position:
        finished = w.recall(space, state.count - 1)
        finished.end_pos = position
        finished.bytes = position - finished.start_pos
        finished.largest_event = max(finished.largest_event, position - reading.last_position)
        w.keep_recalled(space, state.count - 1)
    reading.awaits_end = False
    reading.last_position = position


@helper
def _on_annotation(space: Workspace, reading: Record, line: Bytes, held: Bytes) -> None:
    """Takes a line of the statement in MariaDB's Annotate_rows."""
    end = _hold(reading, line, held)
    boundaries.on_rows_query(space, held[:end])
    held[end] = _NEWLINE
    reading.held = min(end + 1, STATEMENT_PREFIX)


@helper
def _hold(reading: Record, line: Bytes, held: Bytes) -> int:
    """Adds a line to the statement, and returns its size."""
    end = copy(held, reading.held, line[: max(0, STATEMENT_PREFIX - reading.held)])
    if end >= STATEMENT_PREFIX:
        held[end - 1] = _HASH  # so that a cut inside a string cannot pass for the end of a comment with tags
    return end


@helper
def _on_decoded_row(space: Workspace, line: Bytes, ahead: Bytes) -> None:
    """--verbose prints a statement's rows after all its headers, so only the name tells their table."""
    if starts(line, 0, _INSERT):
        at = len(_INSERT)
    elif starts(line, 0, _UPDATE):
        at = len(_UPDATE)
    elif starts(line, 0, _DELETE):
        at = len(_DELETE)
    else:
        return
    transaction = space.transaction
    size = statement.table_name(ahead, at, ahead[:0], space.scratch)[0]
    code = digests.look_up(space.dictionary.slots, digests.digest_of(space.scratch[: max(0, size)]))
    transaction.rows += 1
    for index in range(transaction.first_table, space.tables.used[0]):
        if space.tables.items[index] == code:
            space.counts[index].rows += 1
            space.counts[index].searched_rows += not starts(line, 0, _INSERT)


@helper
def _on_event(space: Workspace, reading: Record, text: Bytes, ahead: Bytes) -> tuple[int, bool]:
    """Returns how much of `ahead` the description took, and whether the event ends the transaction."""
    if starts(text, 0, _GTID) or starts(text, 0, _ANONYMOUS_GTID):
        _on_gtid(space, reading, text)
    elif starts(text, 0, _QUERY) or starts(text, 0, _LOAD_QUERY):
        _join(space, reading)
        reading.thread_id = number_after(text, _THREAD_ID)
        reading.exec_time = number_after(text, _EXEC_TIME)
        reading.error_code = number_after(text, _ERROR_CODE)
        reading.mode = QUERY_SETTINGS
        reading.held = 0
    elif starts(text, 0, _ANNOTATE_ROWS):
        reading.held = 0
    elif starts(text, 0, _TABLE_MAP):
        _join(space, reading)
        return _on_table_map(space, ahead), False
    elif starts(text, 0, _WRITE) or starts(text, 0, _UPDATE_ROWS) or starts(text, 0, _DELETE_ROWS):
        index = table_map.find_table(space.maps, number_after(text, _TABLE_ID))
        if index >= 0 and is_open(space):
            place = boundaries.on_changed_table(space, space.maps.mapped[index])
            space.counts[space.transaction.first_table + place].searched_events += not starts(text, 0, _WRITE)
        space.state.statement_ended = find_after(text, 0, _STATEMENT_END) >= 0
    elif starts(text, 0, _INTVAR) or starts(text, 0, _RAND) or starts(text, 0, _USER_VAR):
        _join(space, reading)
    elif starts(text, 0, _ROTATE) and reading.server_id != reading.relay_server_id:
        boundaries.source_moved_to(space, text[len(_ROTATE) : max(0, find_after(text, 0, _POS))])
    elif starts(text, 0, _START):
        space.state.writer = reading.server_id
        if reading.position == len(header.MAGIC) and reading.relay_server_id < 0:
            space.state.rotated = True
    elif starts(ahead, skip_blanks(ahead, 0), _INCIDENT):  # on a line of its own
        return 0, boundaries.note_incident(space, reading.position)
    return 0, starts(text, 0, _XID) or starts(text, 0, _XA) or starts(text, 0, _MARIADB_XA_PREPARE)


@helper
def _on_gtid(space: Workspace, reading: Record, text: Bytes) -> None:
    transaction = _begin(space, reading)
    # 0 for a 5.7 log.
    reading.gtid_time = reading.time
    reading.length = number_after(text, _LENGTH) or NULL
    transaction.last_committed = number_after(text, _LAST_COMMITTED)
    transaction.sequence_number = number_after(text, _SEQUENCE_NUMBER)
    if (transaction.last_committed == NULL) != (transaction.sequence_number == NULL):
        raise Malformed
    microseconds = number_after(text, _COMMIT_TIME)
    domain_id = number(text, len(_GTID))[0]
    if 0 < microseconds < boundaries.LAST_TIME:
        transaction.commit_time = microseconds
        transaction.original_commit_time = number_after(text, _ORIGINAL_TIME)
    if starts(text, 0, _ANONYMOUS_GTID):
        names.add(space.gtids, gtid.ANONYMOUS)
    elif starts(text, 0, _GTID) and domain_id != NULL:  # MariaDB: GTID 0-1-5 cid=9
        start = end = skip_blanks(text, len(_GTID))
        while end < len(text) and text[end] > _SPACE:
            end += 1
        names.add(space.gtids, text[start:end][: gtid.MAX_TEXT_LENGTH])
        transaction.domain_id = domain_id
        transaction.commit_id = number_after(text, _CID)
        transaction.gtid_flags = _gtid_flags(text, end, reading)


@helper
def _gtid_flags(text: Bytes, at: int, reading: Record) -> int:
    flags = 0 if reading.skips_parallel else gtid_flags.ALLOW_PARALLEL
    if find_after(text, at, _DDL) >= 0:
        flags |= gtid_flags.DDL
    if find_after(text, at, _TRANSACTIONAL) >= 0:
        flags |= gtid_flags.TRANSACTIONAL
    if find_after(text, at, _WAITED) >= 0:
        flags |= gtid_flags.WAITED
    return flags


@helper
def _on_skip_parallel(space: Workspace, reading: Record, line: Bytes) -> None:
    reading.skips_parallel = max(number_after(line, _SKIP_PARALLEL), number_after(line, _OLD_SKIP_PARALLEL)) > 0
    transaction = space.transaction
    if is_open(space) and transaction.gtid_flags != NULL:
        transaction.gtid_flags &= ~gtid_flags.ALLOW_PARALLEL
        if not reading.skips_parallel:
            transaction.gtid_flags |= gtid_flags.ALLOW_PARALLEL


@helper
def _on_table_map(space: Workspace, ahead: Bytes) -> int:
    name_at = find_after(ahead, len(_TABLE_MAP), _NAME_BREAK)
    number_at = find_after(ahead, max(name_at, 0), _MAPPED)
    if name_at < 0 or number_at < 0:
        raise Malformed
    table_id, end = number(ahead, number_at)
    boundaries.before_table_map(space)
    database = ahead[len(_TABLE_MAP) : name_at - len(_NAME_BREAK)]
    name = ahead[name_at : number_at - len(_MAPPED)]
    table = table_map.named_table(database, name, space.maps, space.dictionary, space.scratch)
    table_map.map_table(space.maps, table_id, table)
    return end


@helper
def _on_command(space: Workspace, reading: Record, line: Bytes) -> None:
    """Takes a line that is neither a comment nor part of a query."""
    if starts(line, 0, _BINLOG):
        reading.mode = BASE64
        reading.held = 0
    elif starts(line, 0, _SKIP_PARALLEL) or starts(line, 0, _OLD_SKIP_PARALLEL):
        _on_skip_parallel(space, reading, line)
    elif is_open(space) and starts(line, 0, _GTID_NEXT) and space.gtids.used[0] == space.transaction.first_gtid:
        text = line[len(_GTID_NEXT) : len(line) - len(_DELIMITER) - 1]
        if space.transaction.events == 1:
            names.add(space.gtids, text[: gtid.MAX_TEXT_LENGTH])
    elif space.state.phase == w.OPENED and space.transaction.events == 1:  # MariaDB's GTID stands for BEGIN
        is_xa = starts(line, 0, _XA)
        if is_xa or starts(line, 0, _START_TRANSACTION) or statement.classify(line) == statement.BEGIN:
            space.state.phase = w.INSIDE
            space.transaction.traits |= w.IS_XA if is_xa else 0


@helper
def _on_query_line(space: Workspace, reading: Record, line: Bytes, rest: Bytes, held: Bytes, database: Bytes) -> None:
    delimited = ends_with(line, _DELIMITER)
    if reading.mode == QUERY_SETTINGS and delimited:
        if starts(line, 0, _USE):
            reading.database_length = statement.unquote(line[len(_USE) : len(line) - len(_DELIMITER)], database, 0)
            return
        utc = number(line, len(_TIMESTAMP))[0]
        if starts(line, 0, _TIMESTAMP) and 0 <= utc < 2**33:
            reading.zone = reading.time - utc  # headers are in the local time of wherever mysqlbinlog ran
        if starts(line, 0, _CHARSET):
            reading.collation = charsets.collation_of(line[len(_CHARSET) : len(line) - len(_CHARSET_END)])
        if starts(line, 0, _SET) or starts(line, 0, _VERSIONED):
            return
    kept = line[: len(line) - len(_DELIMITER)] if delimited else line
    end = _hold(reading, kept, held)
    is_last = delimited and (end >= STATEMENT_PREFIX or _next_event_follows(reading, rest, end))
    if is_last or (delimited and statement.is_whole(held[:end])):
        while end and held[end - 1] <= _SPACE:
            end -= 1
        _on_statement(space, reading, held[:end], database[: reading.database_length])
        reading.mode = BETWEEN
    else:
        held[end] = _NEWLINE
        reading.mode = STATEMENT
        reading.held = min(end + 1, STATEMENT_PREFIX)


@helper
def _next_event_follows(reading: Record, rest: Bytes, statement_size: int) -> bool:
    """Without end_log_pos, the next event must begin about where a statement of this size would end."""
    position = number(rest, len(_AT))[0] if starts(rest, 0, _AT) else NULL
    if reading.end_log_pos or position == NULL:
        return bool(position == reading.end_log_pos + reading.shift)
    return bool(0 < position - reading.last_position - statement_size <= _MOST_BEFORE_A_STATEMENT)


@helper
def _on_statement(space: Workspace, reading: Record, text: Bytes, database: Bytes) -> None:
    kind = statement.classify(text)
    if not is_open(space):
        return
    if kind == statement.END and space.transaction.events == 1:  # of a transaction that began before the text did
        boundaries.drop(space)
        return
    status = text[:0]
    exec_time = max(0, reading.exec_time)
    error = max(0, reading.error_code)
    collation = reading.collation
    if boundaries.on_statement(space, kind, text, database, status, collation, reading.thread_id, exec_time, error):
        _finish(space, reading)


@helper
def _on_base64(space: Workspace, reading: Record, line: Bytes, held: Bytes) -> None:
    if len(line) and line[0] == _QUOTE:
        reading.mode = BETWEEN
        return
    if reading.held + len(line) > len(held):
        raise NeedsRoom
    end = decode_base64(line, held, reading.held)
    length = uint(held, header.LENGTH_AT, 4)
    if end >= header.HEADER_LENGTH and end >= length:
        event_type = byte(held, header.TYPE_AT)
        body = take(held, header.HEADER_LENGTH, length - header.HEADER_LENGTH)
        body = body[: len(body) - header.CHECKSUM_LENGTH * reading.checksum]
        if is_open(space) and event_type == header.TABLE_MAP:
            boundaries.on_table_map(space, body, table_map.POST_HEADER_LENGTH)
        elif event_type == header.ROWS_QUERY:
            boundaries.on_rows_query(space, body[1:])
        elif is_open(space) and event_type == header.MARIADB_PARTIAL_ROW_DATA:
            boundaries.on_rows_fragment(space, body)
        elif is_open(space) and rows.is_rows_event(event_type):
            boundaries.on_rows(space, body, event_type, table_map.POST_HEADER_LENGTH, False)
            reading.rows_from_base64 = True
        end = 0
    reading.held = end


@helper
def _begin(space: Workspace, reading: Record) -> Record:
    transaction = boundaries.begin(space, reading.position, reading.server_id)
    reading.gtid_time = 0
    reading.length = NULL
    reading.rows_from_base64 = False
    return transaction


@helper
def _join(space: Workspace, reading: Record) -> None:
    if space.state.phase == w.IDLE:
        _begin(space, reading)
    if is_open(space) and space.transaction.began == NULL:
        space.transaction.began = reading.time


@helper
def _finish(space: Workspace, reading: Record) -> None:
    transaction = space.transaction
    if reading.length != NULL:
        transaction.end_pos = NULL if transaction.start_pos == NULL else transaction.start_pos + reading.length
    placed = transaction.start_pos != NULL and transaction.end_pos > transaction.start_pos
    transaction.bytes = transaction.end_pos - transaction.start_pos if placed else reading.length
    reading.awaits_end = transaction.end_pos == NULL and transaction.start_pos != NULL
    if transaction.traits & w.HAS_ROWS and not transaction.rows:  # DECODE-ROWS without --verbose
        transaction.traits |= w.ROWS_UNKNOWN
    if transaction.began != NULL:
        transaction.began -= reading.zone
    if transaction.commit_time == NULL and reading.gtid_time > reading.zone:
        transaction.commit_time = (reading.gtid_time - reading.zone) * MICROSECONDS
    boundaries.finish(space, reading.time - reading.zone if reading.time else 0)
