"""Which earlier transaction needs a lock that a later one needs too, and how far into its work that one asks for it."""

import numpy as np

from mtsanalyze.model.constants import CONTENDED_ROW
from mtsanalyze.model.piece import NOTHING, Piece, look_up, previous_alike
from mtsanalyze.model.replica import filters
from mtsanalyze.records.causes import HOT_ROW, UNIQUE_KEY
from mtsanalyze.records.settings import Filters
from mtsanalyze.records.summary import Costs
from mtsanalyze.support.compiled import Flags, Floats, Ints

# The children of one parent row share their lock on it, so a foreign key is not among these.
EXCLUSIVE = (HOT_ROW, UNIQUE_KEY)
COLUMNS = (
    *("place", "keys", "keys_before_conflict", "scanned_table"),
    *("conflict", "conflict_table", "next_conflict", "next_conflict_table"),
)


def on_keys(piece: Piece, rules: Filters) -> Ints:
    """Return the latest transaction that wrote the same row or unique value, or NOTHING."""
    rival = np.full(len(piece), NOTHING)
    for column in "next_conflict", "conflict":
        locks = piece.codes(f"{column}_cause", EXCLUSIVE) != NOTHING
        if locks.any():
            locks &= _is_applied(piece, f"{column}_table", rules)
            rival = np.where(locks, piece.row_of(column), rival)
    return rival


def on_scans(piece: Piece, rules: Filters) -> Ints:
    """Return the latest that searched the same table without a key. A scan locks each row that it passes."""
    rival = np.full(len(piece), NOTHING)
    rows = np.flatnonzero(piece.known("scanned_table") & _is_applied(piece, "scanned_table", rules))
    rival[rows] = look_up(rows, previous_alike(piece.labels("scanned_table")[0][rows]), NOTHING)
    return rival


def share_before(piece: Piece) -> Floats:
    """Row events are in the order in which their locks were taken."""
    costs = Costs()
    rows = np.maximum(piece.ints("rows", 0), 1)
    rows_before = rows * piece.ints("keys_before_conflict", 0) // np.maximum(piece.ints("keys", 0), 1)
    rows_before = np.minimum(rows_before, rows - 1)
    before = costs.transaction + costs.row * rows_before
    after = costs.row * (rows - 1 - rows_before + CONTENDED_ROW)
    share: Floats = before / (before + after)
    return share


def _is_applied(piece: Piece, column: str, rules: Filters) -> Flags:
    if not rules:
        return np.ones(len(piece), np.bool_)
    codes, names = piece.labels(column)
    return look_up(np.array([filters.keeps_table(name, rules) for name in names], np.bool_), codes, False)
