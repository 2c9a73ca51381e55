"""What the replica's `--replicate-*` rules leave of each transaction.

The database rules judge a row by its table's database, and a statement by its connection's default database.
"""

import functools
import re
from collections.abc import Sequence

import numpy as np

from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.records.settings import Filters
from mtsanalyze.support.compiled import Flags, Floats, Ints

_WILDCARDS = {"%": ".*", "_": "."}


def applied_share(piece: Piece, filters: Filters) -> Floats:
    """Return how much of each transaction is applied, from 0 to 1."""
    of_rows = _share_of_rows(piece, filters)
    statements = piece.ints("statements", 0)
    if not statements.any():
        return of_rows
    codes, ends, names = piece.lists("default_databases")
    # A statement without a default database passes the database rules.
    kept = np.array([not name or keeps_database(name, filters) for name in names], np.bool_)
    of_statements = _means(kept[codes], ends) * _share_by_table_rules(piece, filters)
    # An analysis saved without the default databases has its statements judged like rows.
    statements = np.where(np.diff(ends) > 0, statements, 0)
    weight = statements / np.maximum(statements + piece.ints("rows", 0), 1)
    share: Floats = weight * of_statements + (1 - weight) * of_rows
    return share


def keeps_database(name: str, filters: Filters) -> bool:
    if filters.do_db:
        return name in filters.do_db
    return name not in filters.ignore_db


def keeps_table(name: str, filters: Filters, database: str | None = None) -> bool:
    """Say whether the rows of `database.table` are applied. Give `database` if the name has several dots."""
    if database is None:
        database = name.partition(".")[0]
    return keeps_database(database, filters) and _passes_table_rules(name, filters)


def _passes_table_rules(name: str, filters: Filters) -> bool:
    verdict = _table_rule(name, filters)
    if verdict is None:
        return not (filters.do_table or filters.wild_do_table)
    return verdict


def _table_rule(name: str, filters: Filters) -> bool | None:
    """Return what the first rule that matches says, in the order in which the server asks them, or None."""
    if name in filters.do_table:
        return True
    if name in filters.ignore_table:
        return False
    if _matches(name, filters.wild_do_table):
        return True
    if _matches(name, filters.wild_ignore_table):
        return False
    return None


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(_like(pattern).fullmatch(name) for pattern in patterns)


@functools.cache
def _like(pattern: str) -> re.Pattern[str]:
    parts = re.findall(r"\\.|%+|.", pattern, re.DOTALL)
    return re.compile("".join(_WILDCARDS.get(part[0]) or re.escape(part[-1]) for part in parts), re.DOTALL)


def _share_of_rows(piece: Piece, filters: Filters) -> Floats:
    """Each table counts by its rows. Where the log shows none, a transaction's tables count evenly."""
    ends = piece.tables[1]
    kept = kept_tables(piece, filters)
    rows = np.maximum(piece.by_table("table_rows"), 0)
    all_rows = _sums(rows, ends)
    by_table = np.where(all_rows > 0, _sums(rows * kept, ends) / np.maximum(all_rows, 1), _means(kept, ends))

    database_codes, database_ends, databases = piece.lists("databases")
    kept_databases = np.array([keeps_database(name, filters) for name in databases], np.bool_)
    return np.where(np.diff(ends) > 0, by_table, _means(kept_databases[database_codes], database_ends))


def kept_tables(piece: Piece, filters: Filters) -> Flags:
    """Judge each item of `tables`. A name may hold dots, so the transaction's `databases` say where it divides."""
    codes, _, names = piece.tables
    kept: Flags = np.array([keeps_table(name, filters) for name in names], np.bool_)[codes]
    most_dots = max((name.count(".") for name in names), default=0)
    if most_dots < 2:
        return kept
    database_codes, database_ends, databases = piece.lists("databases")
    code_of = {name: code for code, name in enumerate(databases)}
    owners = np.repeat(np.arange(len(piece)), np.diff(database_ends))
    listed = owners * len(databases) + database_codes  # one number for each pair of transaction and database
    for words in range(2, most_dots + 1):
        guesses = [".".join(name.split(".")[:-1][:words]) for name in names]
        guess = np.array([code_of.get(database, NOTHING) for database in guesses])[codes]
        is_right = (guess != NOTHING) & np.isin(piece.table_owners * len(databases) + guess, listed)
        kept_if_right = [keeps_table(name, filters, database) for name, database in zip(names, guesses, strict=True)]
        kept = np.where(is_right, np.array(kept_if_right)[codes], kept)
    return kept


def _share_by_table_rules(piece: Piece, filters: Filters) -> Floats:
    """A statement is applied whole or not at all: the first of its tables that a rule matches decides.

    Of several statements, the columns do not say which has which table, so their tables count evenly.
    """
    codes, ends, names = piece.tables
    passes = np.array([_passes_table_rules(name, filters) for name in names], np.bool_)[codes]
    share = _means(passes, ends)
    matches = np.array([_table_rule(name, filters) is not None for name in names], np.bool_)[codes]
    deciding = np.flatnonzero(matches & (piece.ints("statements", 0) == 1)[piece.table_owners])
    transactions, firsts = np.unique(piece.table_owners[deciding], return_index=True)
    share[transactions] = passes[deciding[firsts]]
    return share


def _sums(values: Flags | Ints, ends: Ints) -> Ints:
    """Add up each transaction's items."""
    return np.diff(np.r_[0, values.cumsum()][ends])


def _means(flags: Flags, ends: Ints) -> Floats:
    """A transaction without items gets 1."""
    counts = np.diff(ends)
    return np.where(counts > 0, _sums(flags, ends) / np.maximum(counts, 1), 1.0)
