"""This finds the single transactions that held the replica up, and what in each explains that."""

from dataclasses import dataclass

import numpy as np

from mtsanalyze.model.causes.facts import is_wide
from mtsanalyze.model.clocks import write_sets
from mtsanalyze.model.constants import BIG_ROWS
from mtsanalyze.model.lag import constants
from mtsanalyze.model.lag.constants import EXPENSIVE_ROW, LEAST_SCAN, LEAST_STALL, OUTLIER, RECENT, SLOWER
from mtsanalyze.model.lag.timing import ApplierTiming
from mtsanalyze.model.piece import NOTHING, look_up
from mtsanalyze.model.replica import costs
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.mysql.server_versions import UNKNOWN, default_history_size
from mtsanalyze.records.causes import BIG_TRANSACTION, DDL, TABLE_SCAN
from mtsanalyze.records.lag import BATCH_JOB, REPLICA_STALL
from mtsanalyze.records.settings import Filters
from mtsanalyze.support.compiled import Flags, Floats, Ints

REASONS = (DDL, TABLE_SCAN, BIG_TRANSACTION, REPLICA_STALL, BATCH_JOB)


@dataclass(frozen=True)
class Holdups:
    """Each array has an entry for each row."""

    reason: Ints  # a place in REASONS, or NOTHING for an ordinary transaction
    table: Ints  # a place in the piece's names
    certain: Flags
    seconds: Floats
    is_keyless: Flags  # it searches a table that is known or likely to have no key


@dataclass(frozen=True)
class _Searches:
    """Each row has here the table in which it has most rows to find, of those that may have no index."""

    table: Ints
    rows: Ints
    events: Ints
    certain: Flags  # that it has none
    likely: Flags


def holdups_of(timing: ApplierTiming, max_lag: float, schema: Schema | None, by_write_sets: bool) -> Holdups:
    piece = timing.piece
    seconds = np.where(timing.overtaken & (timing.took >= max_lag / 2), timing.took, timing.held)
    on_source = np.nan_to_num(piece.floats("duration")) - 1  # at least: its start is logged in whole seconds
    is_as_on_source = seconds <= SLOWER * on_source
    is_outlier = seconds >= max(LEAST_STALL, OUTLIER * float(np.median(timing.took)))
    is_long = is_outlier | (seconds >= max_lag / 2)
    table = piece.codes("main_table", piece.tables[2])
    table = np.where(table == NOTHING, piece.first_table, table)

    size = costs.effort_of(piece, Filters()).rows
    is_big = (size >= BIG_ROWS) & (is_long | (size >= constants.BIG_OVER_MEDIAN * np.median(size)))
    is_big &= (seconds <= size * constants.COLD_ROW) & ~_far_above_peers(is_big, table, size, seconds, timing.took)
    is_surely_big = (is_big | (piece.ints("exec_time", 0) > 0)) & is_as_on_source | (seconds < size * EXPENSIVE_ROW)
    # The log does not show the rows of a statement or a cascade, but it does show how long they took on the source.
    is_big |= is_long & is_as_on_source

    searches = _searches(timing, schema, by_write_sets)
    is_scan, is_surely_scan = _scans(timing, searches, seconds, is_as_on_source)
    follows_restart = np.isin(np.arange(len(piece)), timing.restarts)

    reason = np.full(len(piece), NOTHING)
    certain = np.zeros(len(piece), np.bool_)
    # Each rule overrides those before it.
    for applies, name, is_certain, blamed in (
        (is_long, REPLICA_STALL, False, NOTHING),
        (is_big, BIG_TRANSACTION, is_surely_big, table.copy()),
        (is_scan, TABLE_SCAN, is_surely_scan, searches.table),
        (piece.kinds == write_sets.DDL, DDL, is_as_on_source | ~is_long, table.copy()),
        (follows_restart & is_long & ~is_as_on_source, REPLICA_STALL, False, NOTHING),
    ):
        reason[applies] = REASONS.index(name)
        np.copyto(certain, is_certain, where=applies)
        np.copyto(table, blamed, where=applies)
    # A commit time is taken before the binary log is written, so the next transaction shows what that took.
    is_written = is_big & is_wide(piece.ints("bytes", 0), piece.ints("rows", 0))
    is_after = (is_long & (size < BIG_ROWS) & (piece.kinds == write_sets.ROW))[1:] & (seconds[1:] < seconds[:-1])
    written = np.flatnonzero(is_written[:-1] & is_after)
    seconds[written] += seconds[written + 1]
    seconds[written + 1] = 0
    reason[written + 1] = REASONS.index(REPLICA_STALL)  # which is charged nothing
    return Holdups(reason, table, certain, seconds, searches.likely)


def _scans(timing: ApplierTiming, searches: _Searches, seconds: Floats, is_as_on_source: Flags) -> tuple[Flags, Flags]:
    """Say which transactions scanned a table, and of which that is certain."""
    is_expensive = (seconds >= searches.rows * EXPENSIVE_ROW) & ~is_as_on_source
    may_scan = searches.likely | (is_expensive & (searches.rows >= BIG_ROWS))
    # A scan takes well above what the transactions take that scan nothing.
    others = timing.took[~may_scan]
    least = max(LEAST_SCAN, SLOWER * float(np.quantile(others, 0.25))) if len(others) else LEAST_SCAN
    is_scan = may_scan & (seconds >= np.maximum(least, searches.rows * constants.SCANNED_ROW))
    is_scan &= ~_far_above_peers(may_scan, searches.table, searches.events, seconds, timing.took)
    # A single search that took long may as well have waited for a lock.
    counted = is_scan & (searches.table != NOTHING)
    slow_searches = np.bincount(searches.table[counted], searches.events[counted], len(timing.piece.tables[2]))
    return is_scan, searches.certain & (look_up(slow_searches, searches.table, 0) > 1)


def _far_above_peers(alike: Flags, table: Ints, units: Floats | Ints, seconds: Floats, took: Floats) -> Flags:
    """Where the same work on the same table usually goes far more quickly, the work does not explain the time."""
    found = np.zeros(len(alike), np.bool_)
    slow = alike & (seconds >= LEAST_STALL)
    for code in np.unique(table[slow]).tolist():
        peers = np.flatnonzero(alike & (table == code))
        if len(peers) > constants.LEAST_PEERS:
            usual = np.quantile(took[peers] / units[peers], 0.75, method="lower")
            found[peers] = slow[peers] & (seconds[peers] > OUTLIER * usual * units[peers])
    return found


def _searches(timing: ApplierTiming, schema: Schema | None, by_write_sets: bool) -> _Searches:
    piece = timing.piece
    codes, _, names = piece.tables
    owners = piece.table_owners
    rows = piece.int_lists("table_searched_rows")[0]
    events = piece.int_lists("table_searched_events")[0]

    keyless = np.isin(names, piece.labels("keyless_table")[1])
    unindexed = np.zeros(len(names), np.bool_)
    unknown = ~keyless
    for code, name in enumerate(names):
        if found := schema and schema.find_joined(name):
            keyless[code] |= found[1].primary_key is None
            unindexed[code] = not found[1].has_index
    # One transaction whose keys are all known shows that its tables have some.
    unknown[codes[(piece.codes("key_doubt", ["unknown"]) != 0)[owners]]] = False
    likely = keyless.copy()
    if by_write_sets:
        likely |= unknown & _fall_back(timing)
        unknown[:] = False

    items = np.flatnonzero((rows > 0) & (likely | unknown)[codes])
    items = items[np.argsort(rows[items], kind="stable")]
    chosen = np.full(len(piece), NOTHING)
    chosen[owners[items]] = items
    table = look_up(codes, chosen, NOTHING)
    return _Searches(
        table=table,
        rows=look_up(rows, chosen, 0),
        events=np.maximum(1, look_up(events, chosen, 0)),
        certain=look_up(unindexed, table, False),
        likely=look_up(likely, table, False),
    )


def _fall_back(timing: ApplierTiming) -> Flags:
    """Say for each table whether its transactions wait for whatever committed last, as they do when it has no key."""
    piece = timing.piece
    codes, _, names = piece.tables
    owners = piece.table_owners
    written = owners * len(names) + codes
    parent = piece.row_of("last_committed")[owners]
    # A foreign key's parent and a very large write set make the tracker fall back too.
    is_plain = ~piece.flags("barrier") & ~piece.known("parent_table") & (piece.kinds == write_sets.ROW)
    is_plain &= 2 * piece.ints("rows", 0) < default_history_size(UNKNOWN)
    tells = is_plain[owners] & (owners > 0) & ~np.isin(written - len(names), written)
    is_foreign = (owners - parent <= RECENT) & (parent > 0) & ~np.isin(parent * len(names) + codes, written)
    is_far = is_plain[owners] & (owners - parent > RECENT) & (parent > NOTHING)
    signs = np.bincount(codes, tells & is_foreign, len(names))
    return (2 * signs > np.bincount(codes, tells, len(names))) & (np.bincount(codes, is_far, len(names)) == 0)
