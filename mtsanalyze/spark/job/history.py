"""What an earlier run saved: which of it still stands for today's logs, and what is kept of purged ones."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from mtsanalyze.logs.find.catalogue import check_stream
from mtsanalyze.logs.find.streams import missing_between, natural
from mtsanalyze.logs.read.log_file import split_name
from mtsanalyze.model.selection import Selection
from mtsanalyze.saved import TALLIES, TRANSACTIONS, documents
from mtsanalyze.saved.state import FileRecord, SeriesRecord, State, StreamRecord, UnitRecord
from mtsanalyze.scan.ranges import Bounds
from mtsanalyze.spark.job.plan import PlannedSeries, Stored, StreamPlan
from mtsanalyze.support.errors import MtsError


class History:
    """A saved analysis. Its folders are listed once, and a file that is missing or has another size is not used."""

    def __init__(self, state: State, folder: str, is_in_place: bool = True) -> None:
        self.state = state
        self._folder = folder
        self._is_in_place = is_in_place
        self._sizes = {name: documents.sizes_in(os.path.join(folder, name)) for name in (TRANSACTIONS, TALLIES)}

    def plans(self, bounds: Bounds) -> list[StreamPlan]:
        """For modelling it again, without the logs."""
        streams = self.state.streams
        if bounds.stream is not None:
            check_stream(bounds.stream, [stream.name for stream in streams])
            streams = [stream for stream in streams if stream.name == bounds.stream]
        plans = [self._whole_plan(stream) for stream in streams]
        selections = bounds.for_each([plan.outline() for plan in plans])
        return [replace(plan, selection=chosen) for plan, chosen in zip(plans, selections, strict=True) if chosen]

    def carry_over(self, plans: list[StreamPlan], scan_key: dict[str, str], keeps_purged: bool) -> None:
        """Gives today's plans what is stored of their series, and the purged series if those are to be kept."""
        saved_key = self.state.scan_key
        changed = sorted(option for option in scan_key | saved_key if scan_key.get(option) != saved_key.get(option))
        holders = {file.beginning: plan for plan in plans for file in plan.files()}
        for stream in self.state.streams:
            plan = _successor(stream, plans, holders)
            series = self._merged(stream, plan, changed, keeps_purged)
            if plan:
                plan.series = series
                plan.total = stream.total
            elif series:
                plans.append(StreamPlan(_free_name(stream, plans), stream.server_id, Selection(), series, stream.total))
        plans.sort(key=lambda plan: natural(plan.name))

    def let_go(self, plans: Sequence[StreamPlan]) -> int:
        """How many purged logs it kept that these plans do not."""
        if not self.state.keeps_history:
            return 0
        kept = {file.beginning for plan in plans for file in plan.files()}
        return sum(file.beginning not in kept for _, file in self.state.files())

    def _stored(self, unit: UnitRecord) -> Stored | None:
        part = self._intact(TRANSACTIONS, unit.part, unit.part_size)
        if unit.part and not part:
            return None
        return Stored(unit, part, self._intact(TALLIES, unit.tally, unit.tally_size), self._is_in_place)

    def _intact(self, folder: str, name: str | None, size: int | None) -> str | None:
        """The file's path. Format 1 kept no sizes."""
        sizes = self._sizes[folder]
        if name is None or name not in sizes or size not in (None, sizes[name]):
            return None
        return os.path.join(self._folder, folder, name)

    def _whole_plan(self, stream: StreamRecord) -> StreamPlan:
        series = []
        for unit in stream.units:
            stored = self._stored(unit)
            if stored is None:
                raise MtsError(
                    f"cannot read {os.path.join(self._folder, TRANSACTIONS, unit.part or '')}: it is missing or cut "
                    "short. Analyze the logs again with the same --out, which mends it."
                )
            series += [PlannedSeries(record, stored=stored) for record in unit.series]
        return StreamPlan(stream.name, stream.server_id, Selection(), series, stream.total)

    def _merged(
        self, stream: StreamRecord, plan: StreamPlan | None, changed: list[str], keeps_purged: bool
    ) -> list[PlannedSeries]:
        by_number = {each.record.number: each for each in plan.series} if plan else {}
        present = {file.name for file in plan.files()} if plan else set()
        _note_if_cut_off(stream, present)
        for unit in stream.units:
            stored = None if changed else self._stored(unit)
            for saved in unit.series:
                today = by_number.get(saved.number)
                if today and stored and _identities(today.record) == _identities(saved):
                    by_number[saved.number] = PlannedSeries(_relocated(saved, today.record), today.logs, stored)
                    continue
                purged = [file for file in saved.files if file.name not in present]
                if not (purged and keeps_purged):
                    continue
                # A chain of relay logs can be parted only where it has lost its oldest.
                if today or not stored or purged != saved.files[: len(purged)]:
                    raise self._at_stake(purged[0].name, changed)
                kept = PlannedSeries(msgspec.structs.replace(saved, files=purged), stored=stored)
                rest = by_number.get((split_name(purged[-1].name)[1] or 0) + 1)
                if rest and rest.logs and rest.logs.logs[0].relay:
                    kept = _rejoined(saved, purged, stored, by_number.pop(rest.record.number))
                by_number[saved.number] = kept
        return [by_number[number] for number in sorted(by_number)]

    def _at_stake(self, log: str, changed: list[str]) -> MtsError:
        why = "its saved figures cannot be carried over without"
        if changed:
            why = f"changing {', '.join(changed)} would need"
        return MtsError(
            f"{log} has been purged, and {why} it. {self._folder} is unchanged: "
            "keep the earlier settings, give another --out, or add --no-keep-history to let that history go."
        )


def gaps(plans: Sequence[StreamPlan]) -> Iterator[str]:
    """Warnings about logs that were written and purged between two runs."""
    for plan in plans:
        for before, after in itertools.pairwise(plan.series):
            if before.logs is None:
                yield from missing_between(before.record.files[-1].name, after.record.files[0].name, plan.name)


def _rejoined(saved: SeriesRecord, purged: list[FileRecord], stored: Stored, rest: PlannedSeries) -> PlannedSeries:
    """Join a saved chain of relay logs with those of its logs that are left, and with any new ones."""
    assert rest.logs
    if _identities(saved)[len(purged) :] == _identities(rest.record):
        return PlannedSeries(saved, stored=stored)
    size = rest.record.size + sum(file.bytes for file in purged)
    record = msgspec.structs.replace(saved, size=size, files=purged + rest.record.files)
    return PlannedSeries(record, replace(rest.logs, number=saved.number), begun_in=stored)


def _note_if_cut_off(stream: StreamRecord, present: set[str]) -> None:
    """Give the stream's last log a lasting warning, if it was read while open and has been purged since."""
    last = stream.units[-1].series[-1].files[-1]
    if last.is_closed or last.name in present:
        return
    last.is_closed = True
    last.warnings.append(
        f"{last.path} was still open when it was read, and was purged before the next run. Whatever was written to it "
        f"after offset {last.bytes} is missing from stream {stream.name}. Analyze more often than logs are purged."
    )


def _successor(stream: StreamRecord, plans: list[StreamPlan], holders: dict[str, StreamPlan]) -> StreamPlan | None:
    """A stream's name changes when another with the same base name comes or goes. A reset begins a new stream."""
    saved = [series for unit in stream.units for series in unit.series]
    holding = [holders[file.beginning] for series in saved for file in series.files if file.beginning in holders]
    if holding:
        return next((plan for plan in holding if plan.name == stream.name), holding[0])
    later = [plan for plan in plans if plan.server_id == stream.server_id and _begins_after(plan, saved[-1])]
    by_name = [plan for plan in later if plan.name == stream.name]
    by_path = [plan for plan in later if _stem(plan.series[0].record) == _stem(saved[-1])]
    return next(iter(by_name + by_path), None)


def _begins_after(plan: StreamPlan, saved: SeriesRecord) -> bool:
    first = next((each for each in plan.series if each.logs), None)
    return first is not None and first.record.number > saved.number


def _stem(record: SeriesRecord) -> tuple[str, str]:
    first = record.files[0]
    return os.path.dirname(first.path), split_name(first.name)[0]


def _free_name(stream: StreamRecord, plans: Sequence[StreamPlan]) -> str:
    taken = {plan.name for plan in plans}
    names = itertools.chain([stream.name], (f"{stream.name} (purged {count})" for count in itertools.count(1)))
    return next(name for name in names if name not in taken)


def _identities(record: SeriesRecord) -> list[str]:
    return [file.identity for file in record.files]


def _relocated(saved: SeriesRecord, today: SeriesRecord) -> SeriesRecord:
    """The same logs may have been given by another path."""
    if all(was.path == now.path for was, now in zip(saved.files, today.files, strict=True)):
        return saved
    files = []
    for was, now in zip(saved.files, today.files, strict=True):
        warnings = [warning.replace(was.path, now.path, 1) for warning in was.warnings]
        files.append(msgspec.structs.replace(was, path=now.path, warnings=warnings))
    return msgspec.structs.replace(saved, files=files)
