"""Tallies all of a piece's work by its writers, and counts the clients that wrote it."""

import msgspec
import numpy as np

from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.model.writers import ranking
from mtsanalyze.model.writers.sample import sample_of
from mtsanalyze.model.writers.sums import Tallier, WriterTally
from mtsanalyze.records.summary import Costs, rounded
from mtsanalyze.records.writers import Workload
from mtsanalyze.support.compiled import Floats

_MOST_WRITERS = 30
_MOST_TABLES = 12


class WorkloadTally(msgspec.Struct):
    seconds: float = 0.0
    writers: dict[str, WriterTally] = {}
    # By a busy table: for how many transactions its writers' connections were in use, and how many there were in all.
    connections: dict[str, list[float]] = {}


def tally_of(piece: Piece, alone: Floats) -> WorkloadTally:
    """`alone` is each transaction's time with one worker, which its tables share by their rows."""
    owners = piece.table_owners
    rows = np.maximum(piece.by_table("table_rows"), 1)
    seconds = alone[owners] * rows / np.bincount(owners, rows)[owners]
    tallier = Tallier(piece, sample_of(piece), 2 * _MOST_WRITERS)
    writers = tallier.tally(np.arange(len(owners)), seconds)
    briefly = {key: WriterTally(counted.seconds) for key, counted in writers.items()}
    return WorkloadTally(float(alone.sum()), briefly, _connections(piece, tallier))


def _connections(piece: Piece, tallier: Tallier) -> dict[str, list[float]]:
    """A connection is in use from its first transaction to its last, so one for each request counts as a pool does."""
    ids, firsts, codes = np.unique(piece.ints("connection"), return_index=True, return_inverse=True)
    lasts = np.zeros(len(ids), np.int64)
    np.maximum.at(lasts, codes, np.arange(len(piece)))
    spans = np.where(ids == NOTHING, 0, lasts - firsts)
    family = tallier.family_codes[piece.tables[0]]
    found = {}
    for code in np.argsort(-np.bincount(family), kind="stable")[:_MOST_TABLES].tolist():
        writes_it = np.bincount(codes[piece.table_owners[family == code]], minlength=len(ids)) > 0
        found[str(tallier.family_names[code])] = [float(spans[writes_it].sum()), float(len(piece))]
    return found


def figures(tally: WorkloadTally, costs: Costs) -> Workload:
    busiest = sorted(tally.connections.items(), key=lambda entry: -entry[1][1])[:_MOST_TABLES]
    return Workload(
        work=rounded(tally.seconds / costs.row),
        clients={table: rounded(spans / count, 3) for table, (spans, count) in sorted(busiest) if spans},
        writers=ranking.writers_of([tally.writers], _MOST_WRITERS),
    )
