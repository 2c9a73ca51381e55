"""What an earlier run saved: which of it still stands for today's logs, and what is kept of purged ones."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from mtsanalyze.logs.find.streams import missing_between
from mtsanalyze.logs.read.log_file import split_name
from mtsanalyze.model.selection import Selection
from mtsanalyze.records.versions import ROWS_VERSION
from mtsanalyze.saved import TALLIES, TRANSACTIONS, documents
from mtsanalyze.saved.migration import FIRST_ROWS
from mtsanalyze.saved.plan import PlannedSeries, StreamPlan
from mtsanalyze.saved.state import SeriesRecord, State, StreamRecord, UnitRecord
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.natural_order import natural


class History:
    """A saved analysis's folders are listed once, and a file that is missing or has another size is not used."""

    def __init__(self, state: State, folder: str) -> None:
        self.state = state
        self._folder = folder
        self._sizes = {name: documents.sizes_in(os.path.join(folder, name)) for name in (TRANSACTIONS, TALLIES)}

    def plan(self, stream: StreamRecord) -> StreamPlan:
        """Plan to model one of its streams again, without the logs."""
        series = []
        for unit in stream.units:
            saved = self._usable(unit)
            if saved is None:
                raise MtsError(
                    f"cannot read {os.path.join(self._folder, TRANSACTIONS, unit.part or '')}: it is missing or cut "
                    "short. Analyze the logs again with the same --out, which mends it."
                )
            series += [PlannedSeries(record, None, saved, self._folder) for record in unit.series]
        return StreamPlan(stream.name, stream.server_id, Selection(), series)

    def carry_over(self, plans: list[StreamPlan], scan_key: dict[str, str], keeps_purged: bool) -> None:
        """Give today's plans what is saved of their series, and the purged series if those are to be kept."""
        saved_key = self.state.scan_key
        changed = sorted(option for option in scan_key | saved_key if scan_key.get(option) != saved_key.get(option))
        holders = {file.beginning: plan for plan in plans for file in plan.files()}
        for stream in self.state.streams:
            plan = _successor(stream, plans, holders)
            series = self._merged(stream, plan, changed, keeps_purged)
            if plan:
                plan.series = series
            elif series:
                plans.append(StreamPlan(_free_name(stream, plans), stream.server_id, Selection(), series))
        plans.sort(key=lambda plan: natural(plan.name))

    def let_go(self, plans: Sequence[StreamPlan]) -> int:
        """Return how many purged logs it kept that these plans do not."""
        kept = {file.beginning for plan in plans for file in plan.files()}
        return sum(file.beginning not in kept for _, file in self.state.files())

    def check_nothing_is_lost(self, new: State) -> None:
        """A kept log that was to be read again may have been purged or archived before its task opened it."""
        had_rows = {file.beginning for _, file in self.state.files() if file.bytes}
        for _, file in new.files():
            if not file.identity and file.beginning in had_rows:
                raise MtsError(
                    f"{file.path} could not be read again, so its saved figures would be lost. {self._folder} is "
                    "unchanged: restore that log if it is archived, and run again."
                )

    def _usable(self, unit: UnitRecord) -> UnitRecord | None:
        """Return the unit as `PlannedSeries` has it, or None if its part is lost."""
        if unit.part and not self._is_intact(TRANSACTIONS, unit.part, unit.part_size):
            return None
        has_tally = unit.tally and self._is_intact(TALLIES, unit.tally, unit.tally_size)
        return msgspec.structs.replace(unit, series=[], tally=unit.tally if has_tally else None)

    def _is_intact(self, folder: str, name: str, size: int | None) -> bool:
        return name in self._sizes[folder] and size in (None, self._sizes[folder][name])

    def _merged(
        self, stream: StreamRecord, plan: StreamPlan | None, changed: list[str], keeps_purged: bool
    ) -> list[PlannedSeries]:
        by_number = {each.record.number: each for each in plan.series} if plan else {}
        present = {file.name for file in plan.files()} if plan else set()
        _note_if_cut_off(stream, present)
        for unit in stream.units:
            saved = None if changed else self._usable(unit)
            for record in unit.series:
                today = by_number.get(record.number)
                is_unchanged = today and _identities(today.record) == _identities(record)
                if today and saved and is_unchanged and record.rows_version == ROWS_VERSION:
                    relocated = _relocated(record, today.record)
                    by_number[record.number] = PlannedSeries(relocated, today.logs, saved, self._folder)
                purged = [file for file in record.files if file.name not in present]
                if not (purged and keeps_purged):
                    continue
                # A chain of relay logs can be kept only where it has lost its oldest.
                if today or not saved or purged != record.files[: len(purged)]:
                    raise self._at_stake(purged[0].name, changed)
                kept = PlannedSeries(msgspec.structs.replace(record, files=purged), None, saved, self._folder)
                rest = by_number.get((split_name(purged[-1].name)[1] or 0) + 1)
                if rest and rest.logs and rest.logs.logs[0].relay and record.rows_version != FIRST_ROWS:
                    kept = _rejoined(record, kept, by_number.pop(rest.record.number))
                by_number[record.number] = kept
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
    """Yield warnings about logs that were written and purged between two runs."""
    for plan in plans:
        for before, after in itertools.pairwise(plan.series):
            if before.logs is None:
                yield from missing_between(before.record.files[-1].name, after.record.files[0].name, plan.name)


def _rejoined(saved: SeriesRecord, purged: PlannedSeries, rest: PlannedSeries) -> PlannedSeries:
    """Join the purged beginning of a saved chain of relay logs with those that are left, and with any new ones."""
    assert rest.logs
    files = purged.record.files
    if _identities(saved)[len(files) :] == _identities(rest.record):
        return msgspec.structs.replace(purged, record=saved)
    size = rest.record.size + sum(file.bytes for file in files)
    record = msgspec.structs.replace(saved, size=size, files=files + rest.record.files)
    return msgspec.structs.replace(purged, record=record, logs=replace(rest.logs, number=saved.number))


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
