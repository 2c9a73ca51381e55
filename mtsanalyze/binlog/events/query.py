"""QUERY (2) and EXECUTE_LOAD_QUERY (18) each hold one SQL statement (statement_events.h).

thread_id 4, exec_time 4, database length 1, error code 2, status length 2 (version 4), [more post-header]
status variables, database, NUL, statement
"""

import numpy as np

from mtsanalyze.binlog.buffers.dictionary import Codes, Dictionary, add_once, code_of
from mtsanalyze.binlog.buffers.wire import byte, take, uint
from mtsanalyze.support.compiled import Bytes, helper, inlined

THREAD_ID_AT = 0
EXEC_TIME_AT = 4
DATABASE_LENGTH_AT = 8
ERROR_CODE_AT = 9
STATUS_LENGTH_AT = 11
POST_HEADER_LENGTH = 13
LOAD_POST_HEADER_LENGTH = 26

CATALOG = 2
CHARSET = 4
TIME_ZONE = 5
CATALOG_NZ = 6
INVOKER = 11
UPDATED_DB_NAMES = 12
OVER_MAX_DBS = 254
# Status variables carry no length. These are the sizes of those before UPDATED_DB_NAMES; 0 where it varies.
_STATUS_SIZES = np.array([4, 8, 0, 4, 6, 0, 0, 2, 2, 8, 4, 0])
_ER_BAD_TABLE_ERROR = 1051


@inlined
def took_effect(error_code: int) -> bool:
    """5.7 logs a DROP TABLE that failed. If it only named a missing table, it has dropped the others."""
    return error_code in (0, _ER_BAD_TABLE_ERROR)


@inlined
def split_query(body: Bytes, post_header_length: int) -> tuple[Bytes, Bytes, Bytes]:
    """Returns the status variables, the default database and the statement."""
    has_status = post_header_length >= POST_HEADER_LENGTH
    status = take(body, post_header_length, uint(body, STATUS_LENGTH_AT, 2) if has_status else 0)
    database = take(body, post_header_length + len(status), byte(body, DATABASE_LENGTH_AT))
    at = post_header_length + len(status) + len(database) + 1
    return status, database, take(body, at, len(body) - at)


@inlined
def _find_status(status: Bytes, wanted: int) -> int:
    """Returns where a status variable's value begins, or -1."""
    at = 0
    while at < len(status) and status[at] != wanted and status[at] < UPDATED_DB_NAMES:
        code = byte(status, at)
        at += 1 + _STATUS_SIZES[code]
        if code in (CATALOG, TIME_ZONE, CATALOG_NZ, INVOKER):
            at += 1 + byte(status, at) + (code == CATALOG)
        if code == INVOKER:
            at += 1 + byte(status, at)
    return at + 1 if at < len(status) and status[at] == wanted else -1


@helper
def client_collation(status: Bytes) -> int:
    """Returns the number that stands for character_set_client, or 0 if the event does not give it."""
    at = _find_status(status, CHARSET)
    return uint(status, at, 2) if at >= 0 else 0


@helper
def add_updated_databases(status: Bytes, names: Dictionary, databases: Codes, since: int) -> bool:
    """Returns False if the event does not list them: the DATABASE scheduler then runs it alone."""
    at = _find_status(status, UPDATED_DB_NAMES)
    if at < 0 or byte(status, at) == OVER_MAX_DBS:
        return False
    count = byte(status, at)
    at += 1
    for _ in range(count):
        end = at
        while byte(status, end):
            end += 1
        if end > at:
            add_once(databases, code_of(names, status[at:end][:255]), since)
        at = end + 1
    return True
