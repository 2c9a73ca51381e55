"""Tells what kind of statement a query is, and which tables it changes.

This reads a statement's first words and table names, never its values. It is not a full SQL parser: it has to run
compiled, once for each statement of a statement-format log.
"""

import numpy as np

from mtsanalyze.binlog.buffers.dictionary import CREATED, IN_STATEMENT, REMOVED, Codes, Dictionary, add_once, code_of
from mtsanalyze.binlog.buffers.wire import byte, copy, has, literal, uint
from mtsanalyze.support.compiled import Bytes, helper, inlined

BEGIN, END, XA_START, XA_DECISION, MARKER, DML, TEMPORARY_DDL, DDL = range(8)

_MASK = 2**48 - 1
_MAX_IDENTIFIER = 256
_DOT, _COMMA, _OPEN, _CLOSE, _BACKTICK, _DOUBLE_QUOTE, _QUOTE, _BACKSLASH, _NEWLINE = b".,()`\"'\\\n"
_NOTHING = -1
_QUOTED = -2
_STRING = -3
_NAME = 256  # A word that cannot be a keyword.
_BEGIN_LENGTH = len("BEGIN")
_BEGIN_BYTES = int.from_bytes(b"BEGIN", "little")
_VERSIONED, _MARIADB_VERSIONED, _COMMENT, _COMMENT_END = map(literal, ("/*!", "/*M!", "/*", "*/"))
_DASHES = literal("-- ")
_HASH = literal("#")


def _word(text: str) -> int:
    digest = 1
    for letter in text.encode():
        digest = (digest * 131 + (letter & 0xDF)) & _MASK
    return digest + 256  # below that are the punctuation marks


def _words(text: str) -> tuple[int, ...]:
    return tuple(map(_word, text.split()))


_COMMIT, _ROLLBACK, _XA, _START, _END, _TO, _ON, _FROM, _JOIN = _words("COMMIT ROLLBACK XA START END TO ON FROM JOIN")
_UPDATE, _DELETE, _LOAD, _WITH, _INDEX, _TRUNCATE, _SET, _FOR = _words("UPDATE DELETE LOAD WITH INDEX TRUNCATE SET FOR")
_TEMPORARY, _STATEMENT, _BEGIN, _CREATE, _DROP, _RENAME = _words("TEMPORARY STATEMENT BEGIN CREATE DROP RENAME")
_SAVEPOINTS = _words("SAVEPOINT RELEASE")
_INSERTS = _words("INSERT REPLACE")
_CALLS = _words("SELECT DO CALL")
_TABLE = _words("TABLE TABLES")
_ONE_TABLE_DDL = _words("CREATE ALTER")
_MANY_TABLE_DDL = _words("DROP RENAME ANALYZE OPTIMIZE REPAIR")
# These are reserved words (sql/lex.h, sql/sql_yacc.yy), which may stand right before a table's name.
_MODIFIERS = _words("LOW_PRIORITY DELAYED HIGH_PRIORITY IGNORE INTO IF NOT EXISTS")
# These stand before TABLE or INDEX. ONLINE, LOCAL and TEMPORARY are not reserved, and anywhere else they are names.
_DDL_MODIFIERS = _words("OR REPLACE ONLINE IGNORE TEMPORARY UNIQUE FULLTEXT SPATIAL LOCAL NO_WRITE_TO_BINLOG")
_TABLE_LIST_ENDS = _words("SET WHERE ORDER LIMIT")


@helper
def classify(text: Bytes) -> int:
    if len(text) == _BEGIN_LENGTH and uint(text, 0, _BEGIN_LENGTH) == _BEGIN_BYTES:
        return BEGIN
    verb, at = _verb(text)
    second = _token(text, at)[0]
    if verb == _BEGIN and second == _NOTHING:
        return BEGIN
    if verb == _COMMIT or (verb == _ROLLBACK and second != _TO):
        return END
    if verb == _ROLLBACK or verb in _SAVEPOINTS:
        return MARKER
    if verb == _XA:
        return XA_START if second == _START else MARKER if second == _END else XA_DECISION
    if verb in _INSERTS or verb in _CALLS or verb in (_UPDATE, _DELETE, _LOAD):
        return DML
    return TEMPORARY_DDL if verb in (_CREATE, _DROP) and second == _TEMPORARY else DDL


@helper
def add_tables(
    text: Bytes, database: Bytes, names: Dictionary, tables: Codes, counts: np.ndarray, since: int, scratch: Bytes
) -> None:
    """Adds `schema.table` for each table that is changed, or that a multi-table UPDATE or DELETE joins."""
    verb, at = _verb(text)
    is_ddl = verb in _ONE_TABLE_DDL or verb in _MANY_TABLE_DDL
    at = _skip_modifiers(text, at, is_ddl)
    word, _, after = _token(text, at)
    many = verb in _MANY_TABLE_DDL or verb in (_UPDATE, _DELETE)
    mark = IN_STATEMENT
    if word in _TABLE and verb == _CREATE:
        mark |= CREATED
    elif word in _TABLE and verb in (_DROP, _RENAME):
        mark |= REMOVED
    if verb == _DELETE:
        at = _skip_past(text, at, _FROM)
    elif verb == _LOAD:
        at = _skip_past(text, at, _TABLE[0])
    elif verb == _TRUNCATE:
        at = after if word == _TABLE[0] else at
    elif is_ddl and word in _TABLE:
        at = _skip_modifiers(text, after, False)
    elif is_ddl and word == _INDEX:
        at = _skip_past(text, after, _ON)
        many = False
    elif verb != _UPDATE and verb not in _INSERTS:
        return
    while at < len(text):
        size, at = table_name(text, at, database, scratch)
        if size >= 0:
            code = code_of(names, scratch[:size])
            names.marks[code] |= mark
            counts[since + add_once(tables, code, since)].hidden = True
        at = _next_table(text, at) if many else len(text)


@helper
def _verb(text: Bytes) -> tuple[int, int]:
    verb, _, at = _token(text, 0)
    if verb == _SET and _token(text, at)[0] == _STATEMENT:  # MariaDB's SET STATEMENT ... FOR
        verb, _, at = _token(text, _skip_past(text, at, _FOR))
    if verb == _WITH:
        while verb not in (_UPDATE, _DELETE, _NOTHING):
            verb, at = _outer_token(text, at)
    return verb, at


@helper
def _next_table(text: Bytes, at: int) -> int:
    while True:
        word, at = _outer_token(text, at)
        if word in (_COMMA, _JOIN, _TO):
            return at
        if word == _NOTHING or word in _TABLE_LIST_ENDS:
            return len(text)


@helper
def table_name(text: Bytes, at: int, database: Bytes, scratch: Bytes) -> tuple[int, int]:
    """Writes it to `scratch`. Returns its size, or -1 if no name stands at `at`, and the offset after it."""
    word, start, end = _token(text, at)
    if word < 256 and word != _QUOTED:
        return -1, at
    following, _, after = _token(text, end)
    if following == _DOT:
        size = unquote(text[start:end], scratch, 0)
        _, start, end = _token(text, after)
    else:
        size = copy(scratch, 0, database)
    if size:
        scratch[size] = _DOT
        size += 1
    return unquote(text[start:end], scratch, size), end


@helper
def unquote(identifier: Bytes, target: Bytes, at: int) -> int:
    """Writes the identifier at `at`, without its quotes, and returns the offset after it."""
    identifier = identifier[:_MAX_IDENTIFIER]
    if len(identifier) == 0 or byte(identifier, 0) not in (_BACKTICK, _DOUBLE_QUOTE):
        return copy(target, at, identifier)
    i = 1
    while i < len(identifier) - 1:
        target[at] = identifier[i]
        at += 1
        i += 2 if identifier[i] == identifier[0] else 1
    return at


@helper
def is_whole(text: Bytes) -> bool:
    """Says whether the text ends outside quotes."""
    word = 0
    start = 0
    at = 0
    while at < len(text):
        word, start, at = _token(text, at)
    return word not in (_QUOTED, _STRING) or (at - start > 1 and text[at - 1] == text[start])


@helper
def _skip_modifiers(text: Bytes, at: int, of_ddl: bool) -> int:
    while True:
        word, _, after = _token(text, at)
        if not (word in _DDL_MODIFIERS if of_ddl else word in _MODIFIERS):
            return at
        at = after


@helper
def _skip_past(text: Bytes, at: int, wanted: int) -> int:
    while True:
        word, at = _outer_token(text, at)
        if word in (wanted, _NOTHING):
            return at


@helper
def _outer_token(text: Bytes, at: int) -> tuple[int, int]:
    """Returns the next token, taking all that stands in parentheses as one."""
    word, _, at = _token(text, at)
    depth = 1 if word == _OPEN else 0
    while depth and word != _NOTHING:
        word, _, at = _token(text, at)
        depth += (word == _OPEN) - (word == _CLOSE)
    return word, at


@helper
def _token(text: Bytes, at: int) -> tuple[int, int, int]:
    """Returns a word's hash, a punctuation mark or a kind of quoted text, and then its start and its end."""
    start = at = _skip_blanks(text, at)
    if at >= len(text):
        return _NOTHING, len(text), len(text)
    first = byte(text, at)
    if first in (_BACKTICK, _DOUBLE_QUOTE, _QUOTE):
        at += 1
        while at < len(text) and (text[at] != first or (at + 1 < len(text) and text[at + 1] == first)):
            at += 2 if text[at] == first or (text[at] == _BACKSLASH and first != _BACKTICK) else 1
        return _STRING if first == _QUOTE else _QUOTED, start, min(at + 1, len(text))
    digest = 1
    while at < len(text) and _in_word(byte(text, at)):
        digest = (digest * 131 + (byte(text, at) & 0xDF)) & _MASK
        at += 1
    if at == start:
        return first, start, at + 1
    # The server's lexer takes a word that touches a dot for a name, even a reserved word (sql/sql_lex.cc).
    is_qualified = (start > 0 and text[start - 1] == _DOT) or (at < len(text) and text[at] == _DOT)
    return _NAME if is_qualified else digest + 256, start, at


@inlined
def _in_word(letter: int) -> bool:
    return 65 <= letter & 0xDF <= 90 or 48 <= letter <= 57 or letter in (36, 95) or letter >= 128


@helper
def _skip_blanks(text: Bytes, at: int) -> int:
    while at < len(text) and not _in_word(byte(text, at)):
        if text[at] <= 32:
            at += 1
        elif has(text, at, _VERSIONED) or has(text, at, _MARIADB_VERSIONED):  # its contents are SQL
            at += len(_VERSIONED) + has(text, at, _MARIADB_VERSIONED)
            while at < len(text) and 48 <= text[at] <= 57:
                at += 1
        elif has(text, at, _COMMENT):
            at += 2
            while at < len(text) and not has(text, at, _COMMENT_END):
                at += 1
        elif has(text, at, _COMMENT_END):
            at += 2
        elif has(text, at, _DASHES) or has(text, at, _HASH):
            while at < len(text) and text[at] != _NEWLINE:
                at += 1
        else:
            break
    return at
