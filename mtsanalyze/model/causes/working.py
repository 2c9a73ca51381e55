"""The working behind one transaction's parallelism."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from mtsanalyze.model.causes.attribution import Attribution
from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.records.causes import FOREIGN_KEY
from mtsanalyze.records.columns import COLUMNS
from mtsanalyze.records.results import Explanation, Reason
from mtsanalyze.records.summary import iso_time
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Ints

MOST_BETWEEN = 1000
# These are the values of `key_doubt` under which a conflict may be missed. The words follow "N transactions".
HIDDEN_KEYS = {
    "minimal-image": "have row images that omit a key's columns. binlog_row_image = FULL logs them",
    "primary-key-only": "change tables whose unique and foreign keys are unknown. Pass --schema, which gives all "
    "but those of functional indexes",
    "unknown": "change tables whose keys are unknown, so only writes to the very same row were seen. Pass --schema",
}


def records(rows: pa.Table | pa.RecordBatch) -> list[dict[str, Any]]:
    """Return rows as JSON has them."""
    table = rows.select(COLUMNS)
    times = table["commit_time"]
    microseconds = [time for chunk in getattr(times, "chunks", [times]) for time in arrays.ints_of(chunk).tolist()]
    found = table.drop_columns("commit_time").to_pylist()
    return [
        {name: row.get(name, iso_time(time) if time else None) for name in COLUMNS}
        for row, time in zip(found, microseconds, strict=True)
    ]


def record_at(piece: Piece, row: int) -> dict[str, Any]:
    return records(piece.table.slice(row, 1))[0]


def as_logged(piece: Piece, row: int, set_by: pa.RecordBatch | None) -> Explanation:
    """Return what the log itself says. `set_by` is the transaction whose last_committed is this one's `waits_for`."""
    own = record_at(piece, row)
    between = _since_its_parent(piece, row)
    first = max(between[0], row + 1 - MOST_BETWEEN) if len(between) else row + 1
    in_epoch = piece.ints("epoch")[:row] == piece.ints("epoch")[row]
    parent = np.flatnonzero(in_epoch & (piece.ints("sequence_number")[:row] == (own["last_committed"] or None)))
    setter = None
    if own["waits_for"] is not None and own["waits_for"] == own["last_committed"]:
        setter = own
    elif own["waits_for"] is not None and set_by is not None:
        setter = records(set_by)[0]
    return Explanation(
        transaction=own,
        between=records(piece.table.slice(first, row + 1 - first)),
        set_by=setter,
        waited_for=record_at(piece, parent[0]) if len(parent) else None,
        barrier_reason=piece.value("barrier_reason", row),
        follows_barrier=bool(row and not own["barrier"] and piece.value("barrier", row - 1)),
        replica_parallelism=0,
        replica_difference=None,
        reason=None,
        set_by_reason=None,
        notes=[],
        warnings=[],
    )


def with_reasons(plain: Explanation, found: Attribution | None, row: int) -> Explanation:
    """Add why it waits, and why the transaction that holds up the coordinator does."""
    if not found or plain.transaction["waits_for"] is None:
        return plain
    piece = found.facts.piece
    earlier = _since_its_parent(piece, row)[:-1]
    holding = earlier[piece.ints("sequence_number")[earlier] == (plain.set_by or plain.transaction)["sequence_number"]]
    set_by_reason = reason_for(found, holding[0]) if len(holding) else None
    return replace(plain, reason=reason_for(found, row), set_by_reason=set_by_reason)


def _since_its_parent(piece: Piece, row: int) -> Ints:
    """Return the rows that the formula looks at: those after its last_committed, up to itself."""
    in_epoch = piece.ints("epoch")[: row + 1] == piece.ints("epoch")[row]
    is_later = piece.ints("sequence_number")[: row + 1] > piece.ints("last_committed", 0)[row]
    return np.flatnonzero(in_epoch & is_later & piece.known("waits_for")[row])


def reason_for(found: Attribution, row: int) -> Reason | None:
    facts = found.facts
    piece = facts.piece
    is_big = facts.big[row] != NOTHING
    packed = facts.big[row] if is_big else found.blames[row]
    if packed == NOTHING:
        return None
    cause, table = found.subject(row, packed)
    reason = Reason(cause, table, certain=bool(is_big or found.certain[row]), index=None, value=None)
    if cause == FOREIGN_KEY and table and facts.codebook.unpack(packed).table in facts.parents:
        return replace(reason, parents=[table])
    if packed == facts.conflict[row] and facts.waits_for_conflict[row]:
        reason = replace(reason, index=piece.value("conflict_index", row), value=piece.value("conflict_value", row))
        if cause == FOREIGN_KEY and table and reason.index:
            reason = replace(reason, foreign_keys={table: [reason.index]})
    return reason
