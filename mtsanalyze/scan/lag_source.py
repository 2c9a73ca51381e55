"""This finds a replica's transactions in its sources' logs, which are read once, and only as far as an incident."""

from collections.abc import Generator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mtsanalyze.logs.find.streams import Stream
from mtsanalyze.model.lag.waits import Upstream
from mtsanalyze.model.piece import MOST_ROWS, Piece
from mtsanalyze.model.selection import Selection
from mtsanalyze.scan import ranges, rows
from mtsanalyze.scan.rows import Remarks, Scan, Server
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Ints

_MOST_HELD = 2 * MOST_ROWS


class SourceLogs:
    def __init__(self, streams: Sequence[Stream], scan: Scan) -> None:
        self.remarks = Remarks([])
        self._cursors = [_Cursor(stream, scan, self.remarks) for stream in streams]

    def matching(self, piece: Piece, needed: Ints) -> Upstream | None:
        """Take the source that has the `needed` rows. A transaction is known by its original commit time."""
        original = piece.ints("original_commit_time")
        for cursor in self._cursors:
            if found := cursor.matching(original, needed):
                return found
        return None

    def close(self) -> None:
        for cursor in self._cursors:
            cursor.close()


class _Cursor:
    def __init__(self, stream: Stream, scan: Scan, remarks: Remarks) -> None:
        self._stream = stream
        self._scan = scan
        self._remarks = remarks
        self._batches: Generator[pa.RecordBatch, None, None] | None = None
        self._held: list[pa.RecordBatch] = []

    def matching(self, original: Ints, needed: Ints) -> Upstream | None:
        self._advance(int(original.min()), int(original.max()))
        if not self._held:
            return None
        piece = Piece(pa.Table.from_batches(self._held))
        theirs = piece.ints("original_commit_time")
        order = np.argsort(theirs, kind="stable")
        places = order[np.minimum(np.searchsorted(theirs[order], original), len(order) - 1)]
        is_there = theirs[places] == original
        if not is_there[needed].all():
            return None
        server = Server.of(self._stream.series()[-1])
        known = replace(self._scan.known_source(server), policy_certain=False)
        return Upstream(piece, places, is_there, known, server.version)

    def close(self) -> None:
        if self._batches:
            self._batches.close()

    def _advance(self, first: int, last: int) -> None:
        """Read on until the batches that are held span those times."""
        if self._batches is None:
            series = ranges.needed(self._stream.series(), Selection(start_time=first), self._scan.reading.follows_ddl)
            self._batches = rows.in_order(self._stream.name, series, self._scan, self._remarks)
        self._held = [batch for batch in self._held if _latest(batch) >= first]
        while not self._held or (_latest(self._held[-1]) < last and sum(map(len, self._held)) < _MOST_HELD):
            batch = next(self._batches, None)
            if batch is None:
                return
            if _latest(batch) >= first:
                self._held.append(batch)


def _latest(batch: pa.RecordBatch) -> int:
    return int(arrays.ints_of(batch["original_commit_time"], copy=False).max(initial=0))
