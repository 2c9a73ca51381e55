"""Which transactions a range reports."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from mtsanalyze import arrays
from mtsanalyze.compiled import Flags
from mtsanalyze.gtid_set import GtidSet
from mtsanalyze.model import gtids

NO_LIMIT = 2**62


@dataclass(frozen=True)
class Selection:
    """A range, resolved for one stream. Times are in microseconds; each start counts, and no stop does."""

    start_time: int | None = None
    stop_time: int | None = None
    positions: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # by file; others are whole
    include_gtids: GtidSet | None = None
    exclude_gtids: GtidSet | None = None
    server_ids: tuple[int, ...] = ()
    exclude_server_ids: tuple[int, ...] = ()

    def apply(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            kept = self._kept(batch)
            if kept.all():
                yield batch
            elif kept.any():
                yield batch.filter(arrays.to_arrow(kept))

    def _kept(self, batch: pa.RecordBatch) -> Flags:
        kept = np.ones(len(batch), np.bool_)
        if self.start_time is not None:
            kept &= arrays.ints_of(batch["commit_time"], -NO_LIMIT) >= self.start_time
        if self.stop_time is not None:
            kept &= arrays.ints_of(batch["commit_time"], NO_LIMIT) < self.stop_time
        if self.positions:
            codes, names = arrays.codes_of(batch["file"])
            start, stop = np.array([self.positions.get(name, (0, NO_LIMIT)) for name in names])[codes].T
            position = arrays.ints_of(batch["start_pos"])
            kept &= (start <= position) & (position < stop)
        if self.include_gtids is not None:
            kept &= gtids.are_in(batch["gtid"], self.include_gtids)
        if self.exclude_gtids is not None:
            kept &= ~gtids.are_in(batch["gtid"], self.exclude_gtids)
        if self.server_ids:
            kept &= np.isin(arrays.ints_of(batch["server_id"], -1), self.server_ids)
        if self.exclude_server_ids:
            kept &= ~np.isin(arrays.ints_of(batch["server_id"], -1), self.exclude_server_ids)
        return kept
