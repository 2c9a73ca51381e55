"""What runs on an executor: consecutive units of one stream, each of which becomes one Parquet part and one tally."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import structs

from mtsanalyze.logs.read.log_file import TrackerSettings
from mtsanalyze.logs.read.series import OnRead
from mtsanalyze.model.piece import pieces
from mtsanalyze.model.selection import Selection
from mtsanalyze.model.totals import breakdowns
from mtsanalyze.model.totals.measure import Model, measure
from mtsanalyze.model.totals.tally import Tally
from mtsanalyze.records.columns import EPOCHS_PER_SERIES
from mtsanalyze.saved import TALLIES, TRANSACTIONS, migration, parts
from mtsanalyze.saved.inherited import Inherited
from mtsanalyze.saved.plan import PlannedSeries
from mtsanalyze.saved.schedule import Unit
from mtsanalyze.saved.state import Handover, UnitRecord, packed, unpacked
from mtsanalyze.scan import relay_chain
from mtsanalyze.scan.rows import Rows, Scan, Server, one_ahead
from mtsanalyze.spark.job import tables
from mtsanalyze.support import arrays


@dataclass(frozen=True)
class Work:
    """This is what all tasks of a job share."""

    scan: Scan
    folder: str | None  # to write parts and tallies under
    model: Model | None = None  # None to only save the rows
    model_key: str = ""
    has_spare_core: bool = False  # for each task


@dataclass
class UnitsTask:
    """It does its units in order, so that each inherits from the one before it."""

    work: Work
    stream: str
    stream_number: int
    selection: Selection
    inherited: Inherited
    units: Sequence[Unit]

    def __call__(self, on_read: OnRead) -> Iterator[list[dict[str, Any]]]:
        """Yield the rows of `tables` for each unit."""
        for unit in self.units:
            row: dict[str, Any] = {"table": "units", "stream": self.stream_number, "unit": unit.place}
            try:
                if unit.tally:
                    tally, row["tally"] = _loaded(unit.tally)
                else:
                    record, tally = self._made(unit, on_read)
                    row["tally"] = self._saved(tally, record, unit)
                    row["record"] = packed(record)
                yield [row, *tables.flat_rows(self.stream_number, tally)]
            except parts.UnreadablePartError as problem:
                yield [row | {"lost": problem.path}]

    def _made(self, unit: Unit, on_read: OnRead) -> tuple[UnitRecord, Tally]:
        work = self.work
        record = UnitRecord(unit.name, series=[], transactions=0, handover=unit.handover)
        tally = Tally()
        first = unit.series[0].record
        known = work.scan.known_source(Server(first.server_version, TrackerSettings(first.policy, first.history_size)))
        path = os.path.join(work.folder, TRANSACTIONS, f"{unit.name}.parquet") if work.folder else None
        with parts.PartWriter(None if unit.record else path) as writer:
            coming = pieces(self.selection.apply(self._rows(unit, record, on_read)))
            for piece in one_ahead(coming) if work.has_spare_core else coming:
                record.transactions += len(piece)
                writer.write(piece.table)
                if work.model:
                    tally.add(measure(piece, work.model, known))
                del piece  # so that its memory serves the next one
        record.part_size = unit.record.part_size if unit.record else writer.size
        record.schema_warnings = list(dict.fromkeys(record.schema_warnings))
        sizes = ((series.number, file.name, file.bytes) for series in record.series for file in series.files)
        breakdowns.add_file_sizes(tally, sizes)
        return record, tally

    def _saved(self, tally: Tally, record: UnitRecord, unit: Unit) -> bytes | None:
        """Return the tally packed, and write it if there is a folder for it."""
        if not self.work.model:
            return None
        content = packed(tally)
        record.tally = unit.tally_name(self.work.model_key)
        if self.work.folder:
            record.tally_size = parts.write_file(os.path.join(self.work.folder, TALLIES, record.tally), content)
        return content

    def _rows(self, unit: Unit, record: UnitRecord, on_read: OnRead) -> Iterator[pa.RecordBatch]:
        """Yield the unit's rows, and note in `record` what was learnt of its logs."""
        for (has_logs, _), group in itertools.groupby(unit.series, lambda each: (bool(each.logs), each.saved)):
            series = list(group)
            rows = _saved_rows(self.stream, series)
            if saved := series[0].saved:
                record.schema_warnings += saved.schema_warnings
                record.assumed_one_client |= saved.assumed_one_client
            if has_logs:
                rows = relay_chain.continued(rows, self._read(series, record, on_read))
            else:
                record.series += [each.record for each in series]
            yield from rows

    def _read(self, series: list[PlannedSeries], record: UnitRecord, on_read: OnRead) -> Iterator[pa.RecordBatch]:
        of_purged = series[0].saved.handover if series[0].saved else None  # relay logs that these go on from
        inherited = self.inherited.after(of_purged)
        rows = Rows(self.stream, [each.logs for each in series if each.logs], self.work.scan, inherited, on_read)
        yield from rows
        record.handover = handover = rows.handover()
        self.inherited = inherited.after(handover)
        if of_purged and handover:
            record.handover = Handover(changes=of_purged.changes + handover.changes, sessions=handover.sessions)
        record.schema_warnings += rows.reader.schema_warnings
        record.assumed_one_client |= rows.annotator.assumed_one_client
        for each, all_notes in zip(series, rows.reader.notes, strict=True):
            files = [structs.replace(file) for file in each.record.files]
            for file, notes in zip(files[-len(all_notes) :], all_notes, strict=True):
                file.bytes = notes.size
                file.warnings = notes.warnings
                file.is_closed = bool(notes.closed)
                if notes.file in rows.reader.not_opened:  # an archived object looks the same once it is restored
                    file.identity = ""
            record.series.append(structs.replace(each.record, files=files))


def _loaded(source: str | bytes) -> tuple[Tally, bytes]:
    content = source if isinstance(source, bytes) else parts.read_file(source)
    tally = unpacked(content, Tally)
    if tally is None:
        raise parts.UnreadablePartError(str(source), "it is damaged")
    return tally, content


def _saved_rows(stream: str, series: Sequence[PlannedSeries]) -> Iterator[pa.RecordBatch]:
    """A part may also hold logs that have since been replaced or let go, and its stream may have had another name."""
    if series[0].part is None:
        return
    numbers = [each.record.number for each in series]
    files = {file.name for each in series for file in each.record.files}
    oldest = min(each.record.rows_version for each in series)
    for batch in parts.read_part(series[0].part):
        codes, names = arrays.codes_of(batch["file"])
        kept = np.array([name in files for name in names])[codes]
        kept &= np.isin(arrays.ints_of(batch["epoch"]) // EPOCHS_PER_SERIES, numbers)
        batch = migration.of_rows(batch, oldest)
        batch = arrays.with_columns(batch, stream=arrays.labels(np.zeros(len(batch)), [stream]))
        yield batch if kept.all() else batch.filter(arrays.to_arrow(kept))
