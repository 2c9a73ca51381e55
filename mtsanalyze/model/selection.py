"""Which transactions a range reports."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from mtsanalyze.model import gtids
from mtsanalyze.mysql.gtid_set import GtidSet
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Flags
from mtsanalyze.support.errors import MtsError

NO_LIMIT = 2**62


@dataclass(frozen=True)
class Selection:
    """This is a range, resolved for one stream. Times are in microseconds; each start counts, and no stop does."""

    start_time: int | None = None
    stop_time: int | None = None
    positions: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # by file; others are whole
    include_gtids: GtidSet | None = None
    exclude_gtids: GtidSet | None = None
    server_ids: tuple[int, ...] = ()
    exclude_server_ids: tuple[int, ...] = ()

    def apply(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in with_unique_offsets(batches) if self.positions else batches:
            self._check_is_known(batch)
            kept = self.kept(batch)
            if kept.all():
                yield batch
            elif kept.any():
                yield batch.filter(arrays.to_arrow(kept))

    def _check_is_known(self, batch: pa.RecordBatch) -> None:
        """Grepped text may lack what the range goes by."""
        needed = {
            "commit_time": (self.start_time, self.stop_time) != (None, None),
            "start_pos": self.positions,
            "gtid": (self.include_gtids, self.exclude_gtids) != (None, None),
            "server_id": self.server_ids or self.exclude_server_ids,
        }
        for name in filter(needed.__getitem__, needed):
            if (~arrays.known_of(batch[name]) & ~arrays.known_of(batch["kind"])).any():
                raise MtsError(f"{batch['file'][0]} has no {name}, which the range needs. Give the binary logs.")

    def kept(self, batch: pa.RecordBatch) -> Flags:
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


def with_unique_offsets(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Refuse a file that holds several logs, as mysqlbinlog's text may, since an offset in it names no one place."""
    last = "", 0
    for batch in filter(len, batches):
        codes, names = arrays.codes_of(batch["file"])
        offsets = arrays.ints_of(batch["start_pos"])
        steps_back = np.diff(offsets, prepend=last[1] * (names[codes[0]] == last[0])) < 0
        if len(rows := np.flatnonzero(steps_back & (np.diff(codes, prepend=codes[0]) == 0))):
            raise MtsError(
                f"{names[codes[rows[0]]]} holds several logs, so an offset in it is ambiguous. "
                "Give the logs themselves, or a GTID or a time."
            )
        last = names[codes[-1]], offsets[-1]
        yield batch
