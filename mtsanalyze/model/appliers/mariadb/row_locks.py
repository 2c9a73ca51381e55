"""Which earlier transaction needs a lock that a later one needs too, and how far into its work that one asks for it."""

import numpy as np

from mtsanalyze.model.constants import CONTENDED_ROW
from mtsanalyze.model.piece import NOTHING, Piece, look_up, previous_alike
from mtsanalyze.model.replica import filters
from mtsanalyze.records.causes import FOREIGN_KEY, HOT_ROW, UNIQUE_KEY
from mtsanalyze.records.settings import Filters
from mtsanalyze.records.summary import Costs
from mtsanalyze.support.compiled import Flags, Floats, Ints

EXCLUSIVE = (HOT_ROW, UNIQUE_KEY)
COLUMNS = (
    *("place", "keys", "keys_before_conflict", "scanned_table", "parent_table", "tables", "table_rows"),
    *("conflict", "conflict_table", "next_conflict", "next_conflict_table"),
)


def on_keys(piece: Piece, rules: Filters) -> Ints:
    """Return the latest transaction that wrote the same row or unique value, or its parent or child; or NOTHING."""
    rival = np.full(len(piece), NOTHING)
    for column in "next_conflict", "conflict":
        locks = piece.codes(f"{column}_cause", EXCLUSIVE) != NOTHING
        if (refers := piece.is_any_of(f"{column}_cause", FOREIGN_KEY)).any():
            locks |= refers & meet_at_a_parent(piece, np.arange(len(piece)), piece.row_of(column))
        if locks.any():
            locks &= _is_applied(piece, f"{column}_table", rules)
            rival = np.where(locks, piece.row_of(column), rival)
    return rival


def meet_at_a_parent(piece: Piece, rows: Ints, rivals: Ints) -> Flags:
    """The children of one row share their lock on it, so a foreign key makes rivals only if one writes a parent."""
    writes_parent = piece.known("parent_table")
    return writes_parent[rows] | look_up(writes_parent, rivals, False)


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


def rivals_share(piece: Piece, rival: Ints, lock_at: Floats) -> Floats:
    """A rival is taken to write the row at the same point of its work, but a parent row is there only once written."""
    refers = piece.is_any_of("conflict_cause", FOREIGN_KEY) & (rival != NOTHING)
    if not refers.any():
        return lock_at
    codes, ends, names = piece.tables
    owners = piece.table_owners
    written = np.concatenate([[0], np.maximum(piece.by_table("table_rows"), 1).cumsum()])
    items = np.flatnonzero(codes == piece.codes("parent_table", names)[owners])
    rows = owners[items]
    has_parent_at = np.zeros(len(piece))
    has_parent_at[rows] = (written[items + 1] - written[ends[rows]]) / np.diff(written[ends])[rows]
    return np.where(refers & (has_parent_at[rival] > 0), has_parent_at[rival], lock_at)


def _is_applied(piece: Piece, column: str, rules: Filters) -> Flags:
    if not rules:
        return np.ones(len(piece), np.bool_)
    codes, names = piece.labels(column)
    return look_up(np.array([filters.keeps_table(name, rules) for name in names], np.bool_), codes, False)
