"""The driver's view of one unit: what is stored of it, what a task must do, and what the task's receipt says."""

import os
from dataclasses import replace

import msgspec

from mtsanalyze.logs.read.log_file import LogFile
from mtsanalyze.model.selection import Selection
from mtsanalyze.saved.state import Handover, SeriesRecord, UnitRecord
from mtsanalyze.scan.rows import Inherited
from mtsanalyze.spark.job.plan import PlannedSeries, Stored
from mtsanalyze.spark.job.task import LogRead, Origin, Origins, Receipt, ToLoad, ToMake, Work
from mtsanalyze.support.errors import MtsError

# What takes about as long as reading so many bytes of log.
_OPENING_A_LOG = 200_000
_LOADING_A_TALLY = 1_000_000
_COMPRESSION_RATIO = 8


class Unit:
    def __init__(self, place: int, name: str, series: list[PlannedSeries], work: Work, model_key: str) -> None:
        self.place = place
        self.series = series
        self._name = name
        self._work = work
        self._tally_name = f"{name}-{model_key}.tally"
        first = series[0].stored
        # It outlives `read_again`, since what a log leaves to later ones does not depend on what it inherits.
        self.handover: Handover | None = first.record.handover if first else None
        self.result = self._as_stored(first) if first else None

    def _as_stored(self, stored: Stored) -> Stored | None:
        """None unless its part can stay as it is."""
        is_whole = all(each.stored is stored for each in self.series)
        if not (is_whole and stored.is_in_place and stored.record.name == self._name):
            return None
        record = msgspec.structs.replace(stored.record, series=[each.record for each in self.series])
        return Stored(record, stored.part, stored.tally if record.tally == self._tally_name else None)

    @property
    def is_read(self) -> bool:
        return self.result is not None or all(each.stored for each in self.series)

    @property
    def is_finished(self) -> bool:
        return self.result is not None and (self.result.tally is not None or self._work.model is None)

    def logs_to_read(self) -> list[LogFile]:
        if self.result:
            return []
        return [log for each in self.series if each.logs and not each.stored for log in each.logs.logs]

    @property
    def weight(self) -> int:
        if self.is_finished:
            return _LOADING_A_TALLY
        weight = sum(each.record.size // 2 for each in self.series if each.stored)
        for log in self.logs_to_read():
            weight += _OPENING_A_LOG + log.size * (_COMPRESSION_RATIO if log.compression else 1)
        return weight

    def stands_after(self, inherited: Inherited) -> bool:
        """Whether it was read with what it really inherits. A purged log has to stay as it is."""
        first = self.series[0]
        is_purged = first.logs is None or len(first.logs.logs) < len(first.record.files)
        return self.handover is None or is_purged or inherited.agrees_with(self.handover)

    def read_again(self) -> None:
        self.result = None
        self.series = [replace(each, stored=None) for each in self.series]

    def order(self, selection: Selection) -> ToMake | ToLoad:
        """What its task is to do. `selection` is its stream's."""
        if self.result and self.result.tally is not None:
            return ToLoad(self.place, self.result.tally)
        names = [file.name for each in self.series for file in each.record.files]
        positions = {name: selection.positions[name] for name in names if name in selection.positions}
        return ToMake(
            self.place,
            origins=Origins(map(_origin, self.series)),
            selection=replace(selection, positions=positions),
            part=None if self.result else f"{self._name}.parquet",
            tally=self._tally_name,
        )

    def accept(self, receipt: Receipt) -> None:
        if receipt.lost_part:
            self._do_without(*receipt.lost_part)
            return
        if self.result is None:
            self._take_rows(receipt)
        assert self.result
        self.result.tally = receipt.tally
        if receipt.tally_size is not None and self._work.tallies_folder:
            self.result.tally = os.path.join(self._work.tallies_folder, self._tally_name)
        self.result.record.tally = self._tally_name if self._work.model else None
        self.result.record.tally_size = receipt.tally_size

    def _do_without(self, part: str, refusal: str) -> None:
        self.result = None
        for each in self.series:
            if each.begun_in and each.begun_in.part == part:
                raise MtsError(refusal)
            if each.stored and each.stored.part == part:
                if each.logs is None:
                    raise MtsError(refusal)
                each.stored = None

    def _take_rows(self, receipt: Receipt) -> None:
        self.handover = receipt.handover or self.handover
        record = UnitRecord(
            name=self._name,
            series=[],
            transactions=receipt.transactions,
            part_size=receipt.part_size,
            handover=self.handover,
            schema_warnings=receipt.schema_warnings,
            assumed_one_client=receipt.assumed_one_client,
        )
        just_read = iter(receipt.logs)
        for each in self.series:
            if each.stored:
                record.series.append(each.record)
                record.schema_warnings += each.stored.record.schema_warnings
                record.assumed_one_client |= each.stored.record.assumed_one_client
            else:
                record.series.append(
                    _as_read(each.record, [next(just_read) for _ in (each.logs.logs if each.logs else ())])
                )
        folder = self._work.parts_folder
        self.result = Stored(record, os.path.join(folder, record.part) if folder and record.part else None, None)
        if folder:
            pairs = zip(record.series, self.series, strict=True)
            self.series = [PlannedSeries(read, planned.logs, self.result) for read, planned in pairs]


def _origin(series: PlannedSeries) -> Origin:
    if series.stored:
        return Origin(series.record, None, series.stored.part)
    if series.begun_in:
        return Origin(series.record, series.logs, series.begun_in.part, series.begun_in.record.handover)
    return Origin(series.record, series.logs, None)


def _as_read(record: SeriesRecord, logs: list[LogRead]) -> SeriesRecord:
    files = record.files[: -len(logs)]  # the purged beginning of a chain of relay logs
    for file, log in zip(record.files[-len(logs) :], logs, strict=True):
        # An archived object looks the same once it is restored, so it must not count as seen.
        identity = file.identity if log.was_opened else ""
        files.append(
            msgspec.structs.replace(
                file, identity=identity, bytes=log.bytes, warnings=log.warnings, is_closed=log.is_closed
            )
        )
    return msgspec.structs.replace(record, files=files)
