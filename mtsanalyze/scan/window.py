"""The latest transactions of a growing stream, and their figures."""

from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from mtsanalyze.advice import steps
from mtsanalyze.model.causes.facts import KnownSource
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.totals import caveats, figures
from mtsanalyze.model.totals.findings import Findings
from mtsanalyze.model.totals.measure import Model, measure
from mtsanalyze.model.totals.tally import MAIN
from mtsanalyze.records.appliers import unseen_conflicts_share
from mtsanalyze.records.results import Snapshot
from mtsanalyze.records.settings import Replica, Source
from mtsanalyze.records.summary import Cause, Costs, rounded
from mtsanalyze.support import arrays

MOST_ROWS = 20_000
SECONDS = 60
_LEAST_ROWS = 200
_MOST_BATCHES = 32


class _Written(NamedTuple):
    transactions: int = 0
    bytes: int = 0


def _shares_by_name(causes: list[Cause]) -> dict[str, float]:
    """Causes that hide each other lose the same time, so their sum is capped."""
    shares: dict[str, float] = {}
    for cause in causes:
        shares[cause.cause] = rounded(min(1, shares.get(cause.cause, 0) + cause.time_lost_share))
    return shares


class Window:
    def __init__(self, replica: Replica, source: KnownSource, server_version: str, costs: Costs | None = None) -> None:
        """`costs` are those of a calibration."""
        modelled = replace(replica, workers=[replica.max_workers])
        self._model = Model(modelled, costs or Costs(), calibrated=costs is not None)
        self._source = source
        self._version = server_version
        self._batches: list[pa.RecordBatch] = []
        self._total = _Written()
        self._shown = _Written()  # the total at the last snapshot
        self._shown_at = 0.0
        self._first_added = 0  # the commit time of the first transaction since then

    def add(self, batch: pa.RecordBatch) -> None:
        if self._total == self._shown:
            self._first_added = int(arrays.ints_of(batch["commit_time"])[0])
        size = int(arrays.ints_of(batch["bytes"]).sum())
        self._total = _Written(self._total.transactions + len(batch), self._total.bytes + size)
        self._batches.append(batch)
        if len(self._batches) > _MOST_BATCHES or sum(map(len, self._batches)) > 2 * MOST_ROWS:
            table = pa.Table.from_batches(self._batches)
            self._batches = table.slice(max(0, table.num_rows - MOST_ROWS)).combine_chunks().to_batches()

    def snapshot(self, now: float, warning: str | None) -> Snapshot:
        workers = self._model.replica.max_workers
        if not self._batches:
            return Snapshot(None, None, 0, 0, 0, 0, workers, None, None, None, None, None, warning)
        piece = self._latest()
        tally = measure(piece, self._model, self._source)
        findings = Findings(tally, self._model, self._version)
        found = figures.shared_figures(figures.Total.without_spark(tally), self._model, findings)
        added, seconds = self._written_lately(piece, now)
        self._shown = self._total
        self._shown_at = now
        top_cause = next(iter(found["causes"]), None)
        rate = added.transactions / seconds
        applying = tally.seconds[MAIN][workers]
        capacity = len(piece) / applying if self._model.calibrated and applying else None
        return Snapshot(
            file=piece.value("file", len(piece) - 1),
            position=piece.value("end_pos", len(piece) - 1),
            transactions=self._total.transactions,
            transactions_per_second=rounded(rate, 4),
            bytes_per_second=rounded(added.bytes / seconds, 4),
            window_transactions=len(piece),
            workers=workers,
            speedup=found["speedup_by_workers"][workers],
            recommended_workers=found["recommended_workers"],
            median_max_parallelism=found["max_parallelism"].p50,
            serialization_share=rounded(found["serialization_points"] / len(piece), 4),
            top_cause=top_cause and steps.with_advice(top_cause, self._version, self._model.replica),
            warning=warning,
            time_lost_shares=_shares_by_name(found["causes"]),
            capacity=rounded(capacity, 4) if capacity else None,
            headroom=rounded(capacity / rate, 4) if capacity and rate else None,
            notes=[
                *caveats.notes(tally, self._model, Source(), assumed_one_client=False),
                *caveats.on_change_stream_applier([self._version]),
            ],
            unseen_conflicts_share=rounded(unseen_conflicts_share(found["applier"], found["kinds"]), 4),
        )

    def _written_lately(self, piece: Piece, now: float) -> tuple[_Written, float]:
        """Return what was written, and in how many seconds. While we catch up, only the commit times tell that."""
        added = _Written(self._total.transactions - self._shown.transactions, self._total.bytes - self._shown.bytes)
        seconds = now - self._shown_at
        times = piece.ints("commit_time", 0)
        is_catching_up = added.transactions and times.max() - self._first_added > (seconds + 1) * 1e6
        if self._shown.transactions and not is_catching_up:
            return added, seconds
        span = times.max() - times[times > 0].min(initial=times.max())
        return _Written(len(piece), int(piece.ints("bytes", 0).sum())), max(1, float(span) / 1e6)

    def _latest(self) -> Piece:
        whole = Piece(pa.Table.from_batches(self._batches))
        times = whole.ints("commit_time")
        recent = int((times >= times[-1] - SECONDS * 1e6).sum())
        return Piece(whole.table.slice(max(0, len(whole) - min(MOST_ROWS, max(recent, _LEAST_ROWS)))))
