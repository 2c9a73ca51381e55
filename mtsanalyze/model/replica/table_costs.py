"""A transaction's work where each table has its own costs, as a replica's log teaches them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.model.replica import filters
from mtsanalyze.records.settings import Filters
from mtsanalyze.records.summary import Costs, TableCosts
from mtsanalyze.support.compiled import Floats, Ints

COLUMNS = ("table_rows", "table_searched_rows", "table_searched_events")

# The shares of the transactions, from the quickest, between which `TableCosts.variation` has its means. They narrow
# at the top, because the slowest transaction in flight holds up the rest.
VARIATION_EDGES = np.array([*np.linspace(0, 0.9, 19), 0.94, 0.97, 0.99, 0.997, 1])


class Changes(NamedTuple):
    """There is one item for each table of each transaction."""

    names: list[str]
    table: Ints
    owner: Ints
    inserted: Floats
    searched: Floats
    scans: Floats  # how often the whole table is read, if it has no index


def inserted_rows(piece: Piece) -> Floats:
    """Count them by transaction, with 0 where the columns do not say."""
    rows, ends = piece.int_lists("table_rows", NOTHING)
    searched, searched_ends = piece.int_lists("table_searched_rows", NOTHING)
    if not np.array_equal(ends, searched_ends):
        return np.zeros(len(piece))
    sums = np.concatenate([[0], np.cumsum(rows - searched)])
    return np.diff(sums[ends]).astype(np.float64)


def changes_of(piece: Piece, rules: Filters) -> Changes:
    """A table whose rows the log does not show gets an even share of the transaction's, and at least one."""
    table, _, names = piece.tables
    rows, searched, events = (piece.by_table(name) for name in COLUMNS)
    is_counted = (rows != NOTHING) & (searched != NOTHING)
    inserted = np.where(is_counted, rows - searched, 0.0)
    even_share = np.maximum(1, piece.ints("rows", 0) / np.maximum(1, np.diff(piece.tables[1])))
    searched_rows = np.where(is_counted, searched, even_share[piece.table_owners])
    # Each event has a scan, which stops at the last of its k rows: after k / (k + 1) of the table.
    scans = searched_rows / (searched_rows / np.maximum(events, 1) + 1)
    kept = filters.kept_tables(piece, rules) if rules else 1.0
    return Changes(names, table, piece.table_owners, inserted * kept, searched_rows * kept, scans * kept)


def item_seconds(changes: Changes, costs: Costs) -> Floats:
    """These are averages. A table that the replica's log did not show costs as the average row does."""
    unknown = TableCosts(insert=costs.row * costs.cached, search=costs.row)
    tables = [costs.tables.get(name, unknown) for name in changes.names]
    insert = np.array([table.insert for table in tables])[changes.table]
    search = np.array([table.search for table in tables])[changes.table]
    scan = np.array([table.scan for table in tables])[changes.table]
    seconds: Floats = insert * changes.inserted + search * changes.searched + scan * changes.scans
    return seconds


def work_of(changes: Changes, rows: Floats, fixed: Floats | float, costs: Costs) -> Floats:
    """`rows` prices what changes no table that the log names."""
    seconds = item_seconds(changes, costs)
    has_tables = np.bincount(changes.owner, minlength=len(rows)) > 0
    work: Floats = fixed + np.where(has_tables, np.bincount(changes.owner, seconds, len(rows)), costs.row * rows)
    costliest = costliest_items(changes.owner, seconds)
    luck = _luck(changes, costliest, costs)
    is_scanned = np.array([name in costs.tables and costs.tables[name].scan > 0 for name in changes.names], np.bool_)
    work[changes.owner[costliest]] *= np.maximum(0, 1 + (luck - 1) / np.sqrt(draws(changes, is_scanned)[costliest]))
    return work


def costliest_items(owner: Ints, seconds: Floats) -> Ints:
    """Choose one for each transaction that has any. Its table says how the transaction's time varies."""
    starts = np.flatnonzero(np.diff(owner, prepend=NOTHING))
    if not len(starts):
        return starts
    most = np.repeat(np.maximum.reduceat(seconds, starts), np.diff(starts, append=len(owner)))
    at_most = np.flatnonzero(seconds == most)
    return at_most[np.diff(owner[at_most], prepend=NOTHING) > 0]


def draws(changes: Changes, is_scanned: np.ndarray) -> Floats:
    """Say how often an item tries its luck: with each row, or with each scan. More draws vary less."""
    searches = np.where(is_scanned[changes.table], changes.scans, changes.searched)
    return np.maximum(1, np.where(searches > 0, searches, changes.inserted))


def scaled(table: TableCosts, factor: float) -> TableCosts:
    return replace(table, insert=table.insert * factor, search=table.search * factor, scan=table.scan * factor)


def with_index(costs: Costs, name: str) -> Costs:
    """The table's rows are then looked up, and cost what those of other tables do."""
    indexed = TableCosts(insert=max(costs.tables[name].insert, costs.row), search=costs.row)
    return replace(costs, tables=costs.tables | {name: indexed})


def _luck(changes: Changes, costliest: Ints, costs: Costs) -> Floats:
    """Each table's transactions share its variation out evenly, in a fixed order that looks random."""
    table = changes.table[costliest]
    order = np.lexsort((np.random.RandomState(0).random_sample(len(table)), table))
    ends = np.cumsum(np.bincount(table, minlength=len(changes.names)))
    luck = np.ones(len(table))
    for name, own in zip(changes.names, np.split(order, ends[:-1]), strict=False):
        if len(own) and name in costs.tables and costs.tables[name].variation:
            luck[own] = means_between(
                np.linspace(0, 1, len(own) + 1), VARIATION_EDGES, np.array(costs.tables[name].variation)
            )
    return luck


def means_between(wanted: Floats, edges: Floats, values: Floats) -> Floats:
    """A distribution has `values` between its shares `edges`. This gives its means between other shares."""
    sums = np.concatenate([[0], np.cumsum(values * np.diff(edges))])
    return np.diff(np.interp(wanted, edges, sums)) / np.diff(wanted)
