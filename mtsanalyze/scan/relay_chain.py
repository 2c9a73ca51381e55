"""A chain of relay logs whose oldest have been purged, read as the one chain that it was."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from mtsanalyze.logs.read.log_file import split_name
from mtsanalyze.model.clocks.dependencies import BARRIER_REASONS, ROTATION
from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.support import arrays


def continued(saved: Iterable[pa.RecordBatch], read: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield the saved rows, and then the rows after them from the logs that are left.

    Those logs were read as if their first transaction began an epoch. Where its number goes on from the last saved
    one, it does not.
    """
    last = None
    for batch in filter(len, saved):
        last = Piece(pa.Table.from_batches([batch[-1:]]))
        yield batch
    if last is None:
        yield from read
        return
    epoch_shift = None
    follows_barrier = last.value("barrier", 0)
    for batch in filter(len, (_after(last, each) for each in read)):
        epoch = arrays.ints_of(batch["epoch"])
        if epoch_shift is None:
            goes_on = last.has_clock and batch["sequence_number"][0].as_py() == last.value("sequence_number", 0) + 1
            epoch_shift = last.value("epoch", 0) + (0 if goes_on else 1) - epoch[0]
        batch = arrays.with_columns(batch, epoch=arrays.to_arrow(epoch + epoch_shift))
        batch = _with_waits_since(last, batch, follows_barrier)
        follows_barrier = batch["barrier"][-1].as_py()
        yield batch


def _after(last: Piece, batch: pa.RecordBatch) -> pa.RecordBatch:
    codes, names = arrays.codes_of(batch["file"])
    files_on = np.array([split_name(name)[1] for name in names])[codes] - split_name(last.value("file", 0))[1]
    is_further = arrays.ints_of(batch["start_pos"]) > last.value("start_pos", 0)
    return batch.filter(arrays.to_arrow((files_on > 0) | ((files_on == 0) & is_further)))


def _with_waits_since(last: Piece, batch: pa.RecordBatch, follows_barrier: bool) -> pa.RecordBatch:
    """Carry `waits_for` on through the rest of the last saved row's epoch, and take its false beginning away."""
    piece = Piece(pa.Table.from_batches([batch]))
    has_clock = piece.known("waits_for")
    goes_on = (piece.ints("epoch") == last.value("epoch", 0)) & has_clock
    waits_for = np.maximum(piece.ints("waits_for"), goes_on * last.ints("waits_for"))
    parallelism = piece.ints("sequence_number") - waits_for - 1
    reason = piece.codes("barrier_reason", BARRIER_REASONS)
    barrier = (reason != NOTHING) & ~(goes_on & (reason == ROTATION) & (piece.ints("last_committed") > 0))
    waits_for_all = barrier | np.append(follows_barrier, barrier[:-1]) | (parallelism == 0)
    return arrays.with_columns(
        batch,
        waits_for=arrays.to_arrow(waits_for, has_clock),
        max_parallelism=arrays.to_arrow(parallelism, has_clock),
        barrier=arrays.to_arrow(barrier),
        barrier_reason=arrays.labels(np.maximum(reason, 0), BARRIER_REASONS, barrier),
        serialization_point=arrays.to_arrow(np.where(goes_on, waits_for_all, piece.flags("serialization_point"))),
    )
