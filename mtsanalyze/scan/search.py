"""Finding one transaction in a stream, with its neighbours."""

import bisect
import contextlib
import itertools
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from mtsanalyze.logs.read import seeking
from mtsanalyze.logs.read.series import Series
from mtsanalyze.model import gtids
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.selection import with_unique_offsets
from mtsanalyze.mysql.gtid_set import GtidSet
from mtsanalyze.scan import rows
from mtsanalyze.scan.rows import Remarks, Scan
from mtsanalyze.support import arrays
from mtsanalyze.support.errors import MtsError

# Causes are told from the transactions around one.
_NEIGHBOURS = 30_000
_AHEAD = 2000
_NEIGHBOURING_BYTES = 16 << 20
_STRIDE = 8 << 20
SEEKS_ABOVE = 64 << 20


@dataclass(frozen=True)
class Target:
    """A target is a place in a file, a GTID, a sequence number, or a time in microseconds."""

    file: str | None = None
    offset: int | None = None
    or_next: bool = False  # where a replica stands is the start of a transaction, or just before one
    later: frozenset[str] = frozenset()  # the files after `file`
    gtid: GtidSet | None = None
    sequence_number: int | None = None
    time: int | None = None

    def matches(self, batch: pa.RecordBatch) -> np.ndarray:
        if self.gtid is not None:
            return gtids.are_in(batch["gtid"], self.gtid)
        if self.sequence_number is not None:
            return arrays.ints_of(batch["sequence_number"], -1) == self.sequence_number
        if self.time is not None:
            return arrays.ints_of(batch["commit_time"], -1) >= self.time
        codes, names = arrays.codes_of(batch["file"])
        here = codes == (names.index(self.file) if self.file in names else -1)
        start = arrays.ints_of(batch["start_pos"], 2**62)
        end = arrays.ints_of(batch["end_pos"], -1)
        offset = self.offset or 0
        ends_later = (end > offset) | (end < start)  # a transaction split between relay logs ends in the next
        if not self.or_next:
            return here & (start <= offset) & ends_later
        return (here & ends_later) | np.array([name in self.later for name in names])[codes]

    def is_after(self, batch: pa.RecordBatch) -> bool:
        """Say whether it seems to come after the batch's first transaction."""
        if self.gtid is not None:
            sources, _, numbers = gtids.split([batch["gtid"][:1]])
            return sources[0] in self.gtid.intervals and bool(numbers[0] < self.gtid.intervals[sources[0]][0][0])
        column, wanted = (
            ("commit_time", self.time) if self.time is not None else ("sequence_number", self.sequence_number)
        )
        return bool(arrays.ints_of(batch[column][:1])[0] < wanted)


@dataclass(frozen=True)
class Found:
    piece: Piece
    row: int
    series: Series
    set_by: pa.RecordBatch | None  # the first transaction whose last_committed is this one's waits_for


def search(
    stream: str, series: Sequence[Series], scan: Scan, target: Target, remarks: Remarks
) -> Generator[Found, None, None]:
    """Yield the first match of each epoch."""
    if len(series) == 1 and (found := _by_seeking(stream, series[0], scan, target)):
        yield found
        return
    with contextlib.closing(rows.in_order(stream, series, scan, remarks)) as batches:
        yield from _matches(batches if target.file is None else with_unique_offsets(batches), series, target)


def among_neighbours(stream: str, series: Sequence[Series], scan: Scan, found: Found) -> Found | None:
    """Find the same transaction among the small logs around its own, if there are any and they can be read."""
    if any(log.pipe or log.spooled or log.text for each in series for log in each.logs):
        return None
    at = next(at for at, each in enumerate(series) if each.number == found.series.number)
    before = _small(series[:at][::-1])[::-1]
    after = _small(series[at + 1 :])
    if scan.reading.follows_ddl or found.series.size > _NEIGHBOURING_BYTES or not (before or after):
        return None
    target = Target(file=found.piece.value("file", found.row), offset=found.piece.value("start_pos", found.row))
    wider = [*before, series[at], *after]
    with contextlib.suppress(MtsError), contextlib.closing(search(stream, wider, scan, target, Remarks([]))) as matches:
        return next(matches, None)
    return None


def _small(series: Sequence[Series]) -> list[Series]:
    sizes = list(itertools.accumulate(each.size for each in series))
    return list(series[: bisect.bisect(sizes, _NEIGHBOURING_BYTES)])


def _matches(batches: Iterable[pa.RecordBatch], series: Sequence[Series], target: Target) -> Iterator[Found]:
    recent: deque[pa.RecordBatch] = deque()
    coming = iter(batches)
    set_by = None
    matched_epoch = -1
    ahead: list[pa.RecordBatch] = []  # the next batch, if it was read early
    while True:
        batch = ahead.pop() if ahead else next(coming, None)
        if batch is None:
            return
        recent.append(batch)
        while sum(map(len, recent)) - len(recent[0]) - len(batch) > _NEIGHBOURS:
            recent.popleft()
        epoch = arrays.ints_of(batch["epoch"])
        hits = np.flatnonzero(target.matches(batch))
        for row in hits[np.diff(epoch[hits], prepend=matched_epoch) != 0].tolist():
            if len(batch) - row < _AHEAD and not ahead:
                with contextlib.suppress(MtsError):  # damage further on is no reason not to answer
                    ahead += itertools.islice(coming, 1)
            matched_epoch = epoch[row]
            before = sum(map(len, recent)) - len(batch)
            own = next(each for each in series if any(log.name == batch["file"][row].as_py() for log in each.logs))
            yield Found(
                Piece(pa.Table.from_batches([*recent, *ahead])), before + row, own, _setter(batch[: row + 1], set_by)
            )
        set_by = _setter(batch, set_by)


def _setter(batch: pa.RecordBatch, earlier: pa.RecordBatch | None) -> pa.RecordBatch | None:
    """Return the first transaction whose last_committed is the waits_for of the batch's last row."""
    epoch = arrays.ints_of(batch["epoch"])
    waits_for = arrays.ints_of(batch["waits_for"], -1)
    in_epoch = epoch == epoch[-1]
    z = waits_for[in_epoch].max()
    if earlier is not None and (earlier["epoch"][0].as_py(), earlier["waits_for"][0].as_py()) >= (epoch[-1], z):
        return earlier
    return batch.slice(int((in_epoch & (waits_for == z)).argmax()), 1) if z >= 0 else None


def _by_seeking(stream: str, series: Series, scan: Scan, target: Target) -> Found | None:
    """In a large plain log, read only the part before the target, if that is sure to give the same answer."""
    log = series.logs[0]
    if log.size < SEEKS_ABOVE or scan.reading.follows_ddl or not seeking.is_seekable(log):
        return None

    def read_from(offset: int, length: int) -> Iterator[pa.RecordBatch]:
        part = seeking.part_of(log, offset, length)
        return rows.in_order(stream, [replace(series, logs=(part,))], scan, Remarks([])) if part else iter(())

    def is_past(offset: int) -> bool:
        first = next(read_from(offset, 1 << 16), None)
        return first is None or not target.is_after(first)

    with contextlib.suppress(MtsError):
        strides = range(_STRIDE, log.size, _STRIDE)
        near = bisect.bisect_left(strides, True, key=is_past) * _STRIDE if target.offset is None else target.offset
        if near >= 2 * _STRIDE and (
            found := next(_matches(read_from(near - _STRIDE, 3 * _STRIDE), [series], target), None)
        ):
            first = found.piece.value("sequence_number", 0)
            waits_for = found.piece.value("waits_for", found.row)
            # What was not read has only smaller timestamps than the first number that was.
            if waits_for is not None and waits_for > first and found.row >= _AHEAD // 2:
                return found
    return None
