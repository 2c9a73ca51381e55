"""How long a worker takes over each transaction, from what the log shows of it."""

import functools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.clocks.write_sets import DDL
from mtsanalyze.model.constants import BYTES_AS_ONE_ROW
from mtsanalyze.model.piece import NOTHING, Piece, look_up, previous_alike
from mtsanalyze.model.replica import filters, table_costs
from mtsanalyze.model.replica.table_costs import Changes
from mtsanalyze.records.causes import HOT_ROW
from mtsanalyze.records.settings import Filters
from mtsanalyze.records.summary import Costs
from mtsanalyze.support.compiled import Floats

_DDL_AS_ROWS = 2
# These two guess the rows where only a size is known.
_EMPTY_BYTES = 250
_BYTES_PER_ROW = 100
_FILTERED_SHARE = 0.02  # of the fixed cost: the coordinator still reads it, and its GTID is committed
_LONGEST_STATEMENT = 7 * 86400  # more than that is SET TIMESTAMP's doing
_QUANTILES = 4096


class Effort(NamedTuple):
    """This is the part of a transaction's cost that does not depend on the replica."""

    fixed: Floats | float
    rows: Floats
    seconds: Floats
    # These two count the rows that need no page from storage.
    inserted: Floats
    repeated: Floats
    changes: Changes | None = None  # only for costs that tell tables apart


def effort_of(piece: Piece, rules: Filters, by_table: bool = False) -> Effort:
    rows = piece.ints("rows")
    size = piece.ints("bytes", 0)
    statements = piece.ints("statements", 0)
    counted = np.maximum(rows, 0) + statements + size / BYTES_AS_ONE_ROW
    counted[piece.kinds == DDL] += _DDL_AS_ROWS - 1
    unknown = (rows < 0) & (statements == 0)
    if unknown.any():
        counted = np.where(unknown, np.maximum(1, (size - _EMPTY_BYTES) / _BYTES_PER_ROW), counted)
    seconds = _statement_seconds(piece)
    inserted = np.minimum(table_costs.inserted_rows(piece), counted)
    repeated = np.minimum(_repeats_a_row(piece), counted - inserted)
    changes = table_costs.changes_of(piece, rules) if by_table else None
    if not rules:
        return Effort(1.0, counted, seconds, inserted, repeated, changes)
    share = filters.applied_share(piece, rules)
    fixed = np.where(share > 0, 1.0, _FILTERED_SHARE)
    return Effort(fixed, counted * share, seconds * share, inserted * share, repeated * share, changes)


def _statement_seconds(piece: Piece) -> Floats:
    # exec_time counts clock ticks, so a 1 may be a statement of a millisecond.
    ticks = piece.ints("exec_time", 0)
    seconds = np.where(ticks <= _LONGEST_STATEMENT, np.maximum(ticks - 1.0, 0), 0)
    if not seconds.any():
        return seconds
    # SET TIMESTAMP adds to it, but no statement began before its own connection last committed.
    committed = piece.ints("original_commit_time")
    earlier = look_up(committed, previous_alike(piece.ints("connection")), NOTHING)
    is_bounded = piece.known("connection") & (earlier != NOTHING) & (earlier <= committed)
    return np.where(is_bounded, np.minimum(seconds, (committed - earlier) // 1_000_000), seconds)


def _repeats_a_row(piece: Piece) -> Floats:
    """Return 1 where it changes a row that a recent transaction changed. The columns do not say how many."""
    repeats = piece.is_any_of("conflict_cause", HOT_ROW) | piece.is_any_of("next_conflict_cause", HOT_ROW)
    return repeats.astype(np.float64)


def work_of(effort: Effort, costs: Costs) -> Floats:
    """Return the seconds that each transaction takes before its commit."""
    if costs.tables and effort.changes:
        work = table_costs.work_of(effort.changes, effort.rows, costs.transaction * effort.fixed, costs)
        return work + costs.duration * effort.seconds
    rows = effort.rows - (1 - costs.cached) * (effort.inserted + effort.repeated)
    work = costs.transaction * effort.fixed + costs.row * rows
    if costs.spread:  # each row draws its own luck, so large transactions vary less
        work *= 1 + (np.resize(_luck(costs.spread), len(work)) - 1) / np.sqrt(np.maximum(effort.rows, 1))
    return work + costs.duration * effort.seconds


def scaled(costs: Costs, factor: float) -> Costs:
    """Scale all but the statements' own durations, which the log gives in seconds."""
    return replace(
        costs,
        transaction=costs.transaction * factor,
        row=costs.row * factor,
        fsync=costs.fsync * factor,
        tables={name: table_costs.scaled(table, factor) for name, table in costs.tables.items()},
    )


def unseen(costs: Costs) -> dict[str, Costs]:
    """Return the costs of replicas that the log alone cannot tell from this one."""
    typical = costs.transaction + costs.row
    return {
        "equal": replace(costs, transaction=typical, row=costs.row / 100),
        "random": replace(costs, spread=1.0),
        "fsync": replace(costs, fsync=5 * typical),
    }


@functools.lru_cache(4)
def _luck(spread: float) -> Floats:
    """Return Weibull factors with mean 1, in a fixed order. A spread of 1 is the exponential distribution."""
    shares = (np.random.RandomState(0).permutation(_QUANTILES) + 0.5) / _QUANTILES
    return (-np.log(shares)) ** spread / math.gamma(1 + spread)
