"""Which tables a replica scans for want of an index."""

import numpy as np

from mtsanalyze.model.learning import timing
from mtsanalyze.model.learning.timing import Window
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.records.summary import Costs

_EXPENSIVE_SECONDS = 0.001
_OVER_A_TRANSACTION = 5  # times a transaction's own cost; a lookup in a cached table is cheaper than that
_NEARLY_ALL = 0.9


def known_to_lack_an_index(names: list[str], schema: Schema | None) -> dict[str, bool]:
    """Only the tables that the schema has get an answer."""
    found = {name: schema.find_joined(name) for name in names} if schema else {}
    return {name: not entry[1].has_index for name, entry in found.items() if entry}


def likely_scanned(windows: list[Window], workers: int, costs: Costs) -> set[str]:
    """Find the tables whose rows are expensive to find, and that the replica's own tracker treats as keyless."""
    least = max(_EXPENSIVE_SECONDS, _OVER_A_TRANSACTION * costs.transaction)
    expensive = [name for name, table in costs.tables.items() if table.search >= least]
    pieces = [window.piece for window in windows if timing.tracks_write_sets(window.piece)]
    changed = dict.fromkeys(expensive, 0)
    unexplained = dict.fromkeys(expensive, 0)
    for piece in pieces:
        codes, _, names = piece.tables
        parent = piece.ints("last_committed")
        # Without a key there is no write set, and the transaction waits for whatever had committed when it ended.
        falls_back = (piece.ints("sequence_number") - parent <= workers + 1) & (piece.ints("conflict", 0) < parent)
        for name in set(expensive) & set(names):
            rows = piece.table_owners[codes == names.index(name)]
            changed[name] += len(rows)
            unexplained[name] += int(np.count_nonzero(falls_back[rows]))
    return {name for name in expensive if changed[name] and unexplained[name] >= _NEARLY_ALL * changed[name]}
