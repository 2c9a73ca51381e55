"""What runs on an executor: consecutive units of one stream, each of which becomes one Parquet part and one tally."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from mtsanalyze.logs.read.log_file import Tracking
from mtsanalyze.logs.read.series import OnRead, Series
from mtsanalyze.model.piece import pieces
from mtsanalyze.model.selection import Selection
from mtsanalyze.model.totals import breakdowns
from mtsanalyze.model.totals.measure import Model, measure
from mtsanalyze.model.totals.tally import Tally
from mtsanalyze.records.columns import EPOCHS_PER_SERIES
from mtsanalyze.saved import documents, parts, state
from mtsanalyze.saved.state import Handover, SeriesRecord
from mtsanalyze.scan import relay_chain
from mtsanalyze.scan.rows import Inherited, Rows, Scan, Server
from mtsanalyze.spark.job import sums, tally_rows
from mtsanalyze.spark.job.sums import Entry
from mtsanalyze.support import arrays

RECEIPT = "receipt"  # the figure of the entries that hold one
_HELD_TOGETHER = 64  # units, whose entries then share rows


@dataclass(frozen=True)
class Work:
    """What all tasks of a job share."""

    scan: Scan
    model: Model | None  # None to only save the rows
    parts_folder: str | None
    tallies_folder: str | None


class Origin(msgspec.Struct, frozen=True, gc=False):
    """Where a series' rows come from: its logs, or else a stored part. Without either, it has none."""

    record: SeriesRecord
    logs: Series | None
    part: str | None  # beside `logs`, it has the rows that those go on from
    handover: Handover | None = None  # what those rows left


class Origins(tuple[Origin, ...]):
    """A unit's. They travel as MessagePack where they can, since pickle takes long over the records of many logs."""

    def __reduce__(self) -> tuple[Any, ...]:
        if not any(log.spooled or log.pipe for origin in self if origin.logs for log in origin.logs.logs):
            with contextlib.suppress(UnicodeEncodeError, OverflowError):  # an odd path, or a damaged count
                return _unpacked_origins, (msgspec.msgpack.encode(tuple(self)),)
        return Origins, (tuple(self),)


def _unpacked_origins(packed: bytes) -> Origins:
    return Origins(msgspec.msgpack.decode(packed, type=list[Origin]))


@dataclass(frozen=True, slots=True)
class ToMake:
    """A unit whose part or tally has to be made."""

    place: int  # in its stream
    origins: Origins
    selection: Selection
    part: str | None  # the name to write it under; None if it exists already
    tally: str


@dataclass(frozen=True, slots=True)
class ToLoad:
    """A unit whose tally is stored, and only has to be added."""

    place: int
    tally: str | bytes


class LogRead(msgspec.Struct, array_like=True):
    bytes: int
    warnings: list[str]
    was_opened: bool
    is_closed: bool


class Receipt(msgspec.Struct, omit_defaults=True):
    """What the driver must know of a unit to write the state."""

    place: int
    transactions: int = 0
    part_size: int | None = None
    tally_size: int | None = None
    tally: bytes | None = None
    logs: list[LogRead] = []
    handover: Handover | None = None
    schema_warnings: list[str] = []
    assumed_one_client: bool = False
    lost_tally: bool = False
    lost_part: tuple[str, str] | None = None  # its path, and the refusal if its logs cannot be read again


@dataclass(frozen=True, slots=True)
class Chain:
    """Units that one task does in order, so that each inherits from the one before it."""

    work: Work
    stream: str
    stream_number: int
    units_in_stream: int
    adds_up: bool  # False in a wave that others will follow: then only the receipts are wanted
    inherited: Inherited
    units: Sequence[ToMake | ToLoad]

    def __call__(self, on_read: OnRead) -> Iterator[pa.RecordBatch]:
        done = self._done(on_read)
        while some := list(itertools.islice(done, _HELD_TOGETHER)):
            width = tally_rows.period_width(tally for _, tally, _ in some if tally)
            by_unit: dict[int, list[Entry]] = {}
            for place, tally, receipt in some:
                by_unit[place] = [Entry(RECEIPT, record=msgspec.json.encode(receipt).decode())] if receipt else []
                if tally and self.adds_up:
                    by_unit[place] += tally_rows.entries_of(tally, place, self.units_in_stream, width)
            yield sums.as_batch(self.stream_number, by_unit)

    def _done(self, on_read: OnRead) -> Iterator[tuple[int, Tally | None, Receipt | None]]:
        inherited = self.inherited
        for unit in self.units:
            if isinstance(unit, ToLoad):
                tally, receipt = _loaded(unit)
            else:
                tally, receipt = self._made(unit, inherited, on_read)
            if receipt:
                inherited = inherited.after(receipt.handover)
            yield unit.place, tally, receipt

    def _made(self, unit: ToMake, inherited: Inherited, on_read: OnRead) -> tuple[Tally | None, Receipt]:
        work = self.work
        receipt = Receipt(unit.place)
        tally = Tally()
        first = unit.origins[0].record
        known = work.scan.known_source(Server(first.server_version, Tracking(first.policy, first.history_size)))
        batches = unit.selection.apply(self._batches(unit, inherited, on_read, receipt))
        path = os.path.join(work.parts_folder, unit.part) if work.parts_folder and unit.part else None
        try:
            with parts.PartWriter(path) as writer:
                for piece in pieces(batches):
                    receipt.transactions += len(piece)
                    writer.write(piece.table)
                    if work.model:
                        tally.add(measure(piece, work.model, known))
                    del piece  # so that its memory serves the next one
        except parts.UnreadablePartError as problem:
            return None, Receipt(unit.place, lost_part=(problem.path, str(problem)))
        receipt.part_size = writer.size
        if not work.model:
            return None, receipt
        breakdowns.add_file_sizes(tally, _file_sizes(unit, receipt))
        if work.tallies_folder:
            receipt.tally_size = parts.write_file(os.path.join(work.tallies_folder, unit.tally), state.packed(tally))
        elif work.scan.reading.follows_ddl:  # a later wave may need it, and there is no folder for it
            receipt.tally = state.packed(tally)
        return tally, receipt

    def _batches(
        self, unit: ToMake, inherited: Inherited, on_read: OnRead, receipt: Receipt
    ) -> Iterator[pa.RecordBatch]:
        for (is_stored, part), group in itertools.groupby(unit.origins, lambda each: (not each.logs, each.part)):
            origins = list(group)
            stored = _stored_rows(self.stream, part, [each.record for each in origins])
            if is_stored:
                yield from stored
                continue
            earlier = origins[0].handover
            inherited = inherited.after(earlier)
            rows = Rows(self.stream, [each.logs for each in origins if each.logs], self.work.scan, inherited, on_read)
            yield from relay_chain.continued(stored, rows)
            for notes in itertools.chain.from_iterable(rows.reader.notes):
                was_opened = notes.file not in rows.reader.not_opened
                receipt.logs.append(LogRead(notes.size, notes.warnings, was_opened, bool(notes.closed)))
            receipt.handover = rows.handover()
            if earlier and receipt.handover:  # what the purged logs consulted cannot be read again
                receipt.handover = Handover(
                    [], "", earlier.changes + receipt.handover.changes, receipt.handover.sessions
                )
            receipt.schema_warnings += rows.reader.schema_warnings
            receipt.assumed_one_client |= rows.annotator.assumed_one_client


def _loaded(unit: ToLoad) -> tuple[Tally | None, Receipt | None]:
    content = unit.tally if isinstance(unit.tally, bytes) else documents.read_or_empty(unit.tally)
    tally = state.unpacked(content, Tally)
    if tally is None:
        return None, Receipt(unit.place, lost_tally=True)
    return tally, None


def _stored_rows(stream: str, part: str | None, series: Sequence[SeriesRecord]) -> Iterator[pa.RecordBatch]:
    """A part may also hold logs that have since been replaced or let go, and its stream may have had another name."""
    if part is None:
        return
    numbers = [each.number for each in series]
    files = {file.name for each in series for file in each.files}
    for batch in parts.read_part(part):
        codes, names = arrays.codes_of(batch["file"])
        kept = np.array([name in files for name in names])[codes]
        kept &= np.isin(arrays.ints_of(batch["epoch"]) // EPOCHS_PER_SERIES, numbers)
        renamed = arrays.with_columns(batch, stream=arrays.labels(np.zeros(len(batch)), [stream]))
        yield renamed if kept.all() else renamed.filter(arrays.to_arrow(kept))


def _file_sizes(unit: ToMake, receipt: Receipt) -> Iterator[tuple[int, str, int]]:
    """Each log's series, name and uncompressed size."""
    just_read = iter(receipt.logs)
    for origin in unit.origins:
        not_read = len(origin.record.files) - (len(origin.logs.logs) if origin.logs else 0)
        for at, file in enumerate(origin.record.files):
            yield origin.record.number, file.name, file.bytes if at < not_read else next(just_read).bytes
