"""The parts of a statement that come from outside: names, numbers and keywords. Each is checked, or refused."""

from collections.abc import Collection, Iterable

from mtsanalyze.support.plain_text import plain

LONGEST_NAME = 64


class UnsafeSql(ValueError):
    """A value that cannot stand in a statement that someone will paste."""


def quoted(*names: str) -> str:
    """Gives `db`.`table` for ("db", "table")."""
    return ".".join(_quoted(name) for name in names)


def _quoted(name: str) -> str:
    in_quotes = "`" + name.replace("`", "``") + "`"
    # What must be escaped to be shown would be pasted as another name. Some clients take a backslash for a command.
    is_plain = name.isprintable() and "\\" not in name and plain(in_quotes) == in_quotes
    if not is_plain or not 0 < len(name) <= LONGEST_NAME:
        raise UnsafeSql(f"the name {name[:LONGEST_NAME]!r} is not safe to paste")
    return in_quotes


def literal(name: str) -> str:
    """Quotes a name that stands as a string, as a channel's does."""
    _quoted(name)
    return "'" + name.replace("'", "''") + "'"


def quoted_list(names: Iterable[str]) -> str:
    listed = ", ".join(quoted(name) for name in names)
    if not listed:
        raise UnsafeSql("a list of columns is empty")
    return listed


def number(value: int, least: int, most: int) -> str:
    if type(value) is not int or not least <= value <= most:
        raise UnsafeSql(f"{value!r} is not a number from {least:,} to {most:,}")
    return str(value)


def keyword(value: str, allowed: Collection[str]) -> str:
    if value not in allowed:
        raise UnsafeSql(f"{value[:LONGEST_NAME]!r} is not one of {', '.join(allowed)}")
    return value
