"""Reads what CREATE TABLE and ALTER TABLE ... ADD have in common: columns, keys, constraints and table options."""

import zlib
from collections.abc import Iterator
from dataclasses import replace

from mtsanalyze.mysql.schema.alteration import BINARY_OF_TABLE
from mtsanalyze.mysql.schema.clauses import FIRST, Clause, Verb
from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.mysql.schema.tables import EXPRESSION, PRIMARY, Column, ForeignKey, Form, Index, KeyParts, UniqueKey
from mtsanalyze.mysql.schema.words import BadSql, Words

_CONSTRAINTS = ("PRIMARY", "UNIQUE", "FOREIGN", "CHECK")
_WITH_LENGTH = ("char", "varchar", "binary", "varbinary", "character", "nchar", "nvarchar")
_ACTIONS = ("CASCADE", "SET NULL", "SET DEFAULT")
_LONGEST = 1 << 16
_WITH_KEYWORD: dict[str, Verb] = {
    "ENGINE": "engine",
    "ROW_FORMAT": "row-format",
    "ALGORITHM": "algorithm",
    "LOCK": "lock",
}
_ALTER_OPTIONS = (
    "AUTO_INCREMENT", "AVG_ROW_LENGTH", "CHECKSUM", "COMMENT", "COMPRESSION", "DISABLE", "DISCARD", "ENABLE",
    "ENCRYPTION", "FORCE", "IMPORT", "MAX_ROWS", "MIN_ROWS", "PACK_KEYS", "PAGE_COMPRESSED", "STATS_AUTO_RECALC",
    "STATS_PERSISTENT", "STATS_SAMPLE_PAGES", "TABLESPACE",
)  # fmt: skip


def definition(words: Words, database: str, dialect: Dialect) -> list[Clause]:
    """Reads one item of CREATE TABLE's list, or what follows ADD. `database` is the table's."""
    symbol = ""
    if words.take("CONSTRAINT"):
        if_not_exists(words)
        symbol = "" if words.peek() in _CONSTRAINTS else words.name()
    if words.take("PRIMARY", "KEY"):
        added = key(words, unique=True, dialect=dialect)
        return [replace(added, unique_key=added.unique_key and UniqueKey(PRIMARY, added.unique_key.parts))]
    if words.take("UNIQUE"):
        words.take_any("KEY", "INDEX")
        return [key(words, unique=True, dialect=dialect, default_name=symbol)]
    if words.take("FOREIGN", "KEY"):
        return [_foreign_key(words, symbol, database, dialect)]
    if words.take("CHECK"):
        return [Clause("add-check", symbol)]
    if words.take("PERIOD", "FOR") or words.take("PERIOD", "IF"):
        return []
    is_vector_index = words.peek() == "VECTOR" and words.peek(1) in ("KEY", "INDEX", "(")
    if words.peek() in ("KEY", "INDEX", "FULLTEXT", "SPATIAL") or is_vector_index:
        kind = words.name().lower()
        words.take_any("KEY", "INDEX")
        return [of_kind(key(words, unique=False, dialect=dialect), kind)]
    return column(words, database, dialect)


def of_kind(clause: Clause, kind: str) -> Clause:
    if clause.index is None or kind in ("key", "index"):
        return clause
    return replace(clause, index=replace(clause.index, kind=kind))


def if_exists(words: Words) -> bool:
    return words.take("IF", "EXISTS")


def if_not_exists(words: Words) -> bool:
    return words.take("IF", "NOT", "EXISTS")


def key(words: Words, unique: bool, dialect: Dialect, default_name: str = "") -> Clause:
    """Reads a key from its name on."""
    optional = if_not_exists(words)
    name = default_name if words.peek() in ("(", "USING") else words.name()
    return key_from_type(words, name, unique, dialect, optional)


def key_from_type(words: Words, name: str, unique: bool, dialect: Dialect, optional: bool) -> Clause:
    uses_hash = words.take("USING", "HASH")
    words.skip_to("(")
    kind = "descending" if any(token.keyword == "DESC" for token in Words(words.rest).group().rest) else ""
    parts = _key_parts(words)
    uses_hash |= words.take("USING", "HASH")
    if unique:
        return Clause(
            "add-key",
            unique_key=UniqueKey(name, parts, kind=kind, hashed=uses_hash and dialect.mariadb),
            optional=optional,
        )
    return Clause("add-key", index=Index(name, parts, kind=kind), optional=optional)


def _key_parts(words: Words) -> KeyParts:
    parts = []
    for part in words.group().items():
        name = EXPRESSION if part.peek() == "(" else part.name().lower()
        has_prefix = name != EXPRESSION and part.peek() == "("
        parts.append((name, _length(part, name) if has_prefix else 0))
    return tuple(parts)


def _length(words: Words, name: str) -> int:
    digits = words.group().name()
    if not digits.isdecimal() or len(digits) > 10:
        raise BadSql(words.line, f"the length of {name} is not a number")
    return min(int(digits), _LONGEST)


def _foreign_key(words: Words, symbol: str, database: str, dialect: Dialect) -> Clause:
    optional = if_not_exists(words)
    index_name = "" if words.peek() == "(" else words.name()
    columns = tuple(name for name, _ in _key_parts(words))
    if not words.take("REFERENCES"):
        raise BadSql(words.line, "a foreign key lacks REFERENCES")
    name = symbol or (index_name if dialect.names_foreign_key_after_index else "")
    return replace(_references(words, name, symbol or index_name, columns, database, dialect), optional=optional)


def _references(
    words: Words, name: str, index_name: str, columns: tuple[str, ...], database: str, dialect: Dialect
) -> Clause:
    parent = words.table_name(database)
    parent_columns = columns if dialect.mariadb else ()
    if words.peek() == "(":
        parent_columns = tuple(each for each, _ in _key_parts(words))
    made = ForeignKey(name, columns, parent, parent_columns)
    if words.take("MATCH"):
        words.skip()
    while True:
        if words.take("ON", "DELETE"):
            made = replace(made, on_delete=_action(words))
        elif words.take("ON", "UPDATE"):
            made = replace(made, on_update=_action(words))
        else:
            break
    index = Index(index_name, tuple((each, 0) for each in columns), implicit=True)
    return Clause("add-foreign-key", foreign_key=made, index=index)


def _action(words: Words) -> str:
    for action in _ACTIONS:
        if words.take(*action.split()):
            return action
    if not words.take("NO", "ACTION"):
        words.take("RESTRICT")
    return ""


def column(words: Words, database: str, dialect: Dialect) -> list[Clause]:
    """Returns the clause that adds it, and then those for the keys and constraints in its definition."""
    made, form = _name_and_type(words)
    form = replace(form, unsigned=made.type == "serial")
    is_unique = made.type == "serial"
    is_primary = False
    is_binary = False
    after = None
    symbol = ""
    others = []
    while words and words.peek() not in ("PARTITION", "REMOVE"):
        if words.take("NOT", "NULL"):
            made = replace(made, nullable=False)
        elif words.take("SERIAL", "DEFAULT", "VALUE"):
            made = replace(made, nullable=False, auto_increment=True)
            is_unique = True
        elif words.take("AUTO_INCREMENT"):
            made = replace(made, nullable=False, auto_increment=True)
        elif words.take("AS"):
            made = replace(made, generated=True)
            if words.take("ROW"):
                others.append(Clause("declare-period"))
        elif words.take_any("UNSIGNED", "ZEROFILL"):
            form = replace(form, unsigned=True)
        elif words.take_any("STORED", "PERSISTENT"):
            form = replace(form, stored=True)
        elif words.take("DEFAULT"):
            form = replace(form, computed_default=words.peek() == "(")
        elif words.take("INVISIBLE"):
            made = replace(made, invisible=True)
        elif words.take("BINARY"):
            is_binary = True
        elif words.take("UNIQUE"):
            words.take("KEY")
            is_unique = True
        elif words.take("PRIMARY", "KEY") or words.take("KEY"):
            made = replace(made, nullable=False)
            is_primary = True
        elif words.take("CONSTRAINT"):
            symbol = "" if words.peek() in ("CHECK", "REFERENCES") else words.name()
        elif words.take("CHECK"):
            others.append(Clause("add-check", symbol or made.name))
        elif words.take("REFERENCES"):
            foreign_key = _references(words, symbol, symbol, (made.name,), database, dialect)
            if dialect.honours_inline_references:
                others.append(foreign_key)
        elif words.take("WITH", "SYSTEM", "VERSIONING"):
            others.append(Clause("add-versioning"))
        elif words.take("FIRST"):
            after = FIRST
        elif words.take("AFTER"):
            after = words.name().lower()
        else:
            made = replace(made, collation=_take_collation(words, made.collation))
    if is_binary and "_" not in made.collation:
        made = replace(made, collation=made.collation + BINARY_OF_TABLE)

    clauses = [Clause("add-column", column=replace(made, form=form), after=after)]
    if is_primary:
        clauses.append(Clause("add-key", unique_key=UniqueKey(PRIMARY, ((made.name, 0),))))
    if is_unique and not (is_primary and dialect.mariadb):
        clauses.append(Clause("add-key", unique_key=UniqueKey("", ((made.name, 0),))))
    return clauses + others


def _name_and_type(words: Words) -> tuple[Column, Form]:
    written = words.name()
    name = written.lower()
    if not words.peek().isidentifier():
        raise BadSql(words.line, f"column {name} has no type")
    words.take("NATIONAL")
    kind = words.name().lower()
    if words.take("VARYING"):
        kind = "varchar"
    form = Form(_arguments(Words(words.rest), kind))
    made = Column(
        name,
        kind,
        nullable=kind != "serial",
        auto_increment=kind == "serial",
        written="" if written == name else written,
        length=_length(words, name) if kind in _WITH_LENGTH and words.peek() == "(" else 0,
    )
    return made, form


def _arguments(words: Words, kind: str) -> tuple[int, ...]:
    texts = [item.rest[-1].text for item in words.group().items() if item] if words.peek() == "(" else []
    if kind in ("enum", "set"):
        return tuple(zlib.crc32(ascii(text).encode()) & 0xFFFF for text in texts)
    return tuple(int(text[:10]) for text in texts if text.isdecimal())


def options(words: Words) -> Iterator[Clause]:
    """Reads the table options and the partitioning in the rest of the words."""
    collated = ""
    while words:
        if verb := _WITH_KEYWORD.get(words.peek()):
            words.skip()
            words.take("=")
            yield Clause(verb, words.name().lower())
        elif words.take("SEQUENCE", "=", "1"):  # as SHOW CREATE TABLE shows one of MariaDB's
            yield Clause("engine", "sequence")
        elif words.take("KEY_BLOCK_SIZE"):
            words.take("=")
            yield Clause("option", "force") if words.take("0") else Clause("row-format", "compressed")
        elif words.peek() in _ALTER_OPTIONS:
            yield Clause("option", words.name().lower())
        elif words.take("PARTITION", "BY"):
            yield Clause("partition")
        elif words.take("REMOVE", "PARTITIONING"):
            yield Clause("remove-partitioning")
        elif words.take("WITH", "SYSTEM", "VERSIONING"):
            yield Clause("add-versioning")
        elif "SELECT" in (words.peek(), words.peek(1)):
            raise BadSql(words.line, "the columns of CREATE TABLE ... SELECT are not known")
        else:
            collated = _take_collation(words, collated)
    if collated:
        yield Clause("collate", collated)


def collation(words: Words) -> str:
    """Returns the one that the rest of the words name. A character set stands for its default."""
    found = ""
    while words and words.peek() not in ("PARTITION", "REMOVE"):
        found = _take_collation(words, found)
    return found


def _take_collation(words: Words, so_far: str) -> str:
    """Takes at least one word."""
    if words.take("COLLATE"):
        words.take("=")
        return so_far if words.take("DEFAULT") else words.name().lower()
    if words.take("CHARSET") or words.take("CHARACTER", "SET") or words.take("CHAR", "SET"):
        words.take("=")
        character_set = "" if words.take("DEFAULT") else words.name().lower()
        return so_far or character_set
    words.skip()
    return so_far
