"""From a range as it was typed to the logs and the transactions that it selects in a stream."""

import os
from collections.abc import Sequence
from dataclasses import replace

from mtsanalyze.errors import MtsError
from mtsanalyze.gtid_set import GtidSet
from mtsanalyze.logs import compression, replica_status
from mtsanalyze.logs.catalogue import listing
from mtsanalyze.logs.live.source import Wanted
from mtsanalyze.logs.log_file import split_name
from mtsanalyze.logs.series import Series
from mtsanalyze.logs.streams import Stream
from mtsanalyze.model.selection import NO_LIMIT, Selection
from mtsanalyze.settings import Range
from mtsanalyze.summary import iso_time, microseconds_of

Position = tuple[str | None, int]
_CLOCK_SLACK = 3600  # seconds by which a commit time may lie after the next log's creation, as clocks are set back


def parse_position(given: int | str, option: str) -> Position:
    file, _, offset = str(given).strip().rpartition(":")
    digits = offset.strip().replace(",", "").replace("_", "")
    if not digits.isdecimal() or int(digits) >= NO_LIMIT:
        raise MtsError(f"{option} cannot be {given}. Give an offset, or FILE:POS such as binlog.000042:1234.")
    return compression.without_suffix(os.path.basename(file)) or None, int(digits)


class Bounds:
    """A range, parsed."""

    def __init__(self, given: Range) -> None:
        self._starts: list[Position] = []  # the first whose file a stream has is the one that counts
        if given.replica_status is not None:
            self._starts += replica_status.positions(given.replica_status)
        elif given.start_position is not None:
            self._starts.append(parse_position(given.start_position, "--start-position"))
        self._stops = [] if given.stop_position is None else [parse_position(given.stop_position, "--stop-position")]
        self.stream = given.stream
        self._selection = Selection(
            start_time=microseconds_of(given.start_datetime) if given.start_datetime else None,
            stop_time=microseconds_of(given.stop_datetime) if given.stop_datetime else None,
            include_gtids=_gtid_set(given.include_gtids, "--include-gtids"),
            exclude_gtids=_gtid_set(given.exclude_gtids, "--exclude-gtids"),
            server_ids=tuple(given.server_ids),
            exclude_server_ids=tuple(given.exclude_server_ids),
        )
        times = {"start_datetime": self._selection.start_time, "stop_datetime": self._selection.stop_time}
        described = {
            **{name: time and iso_time(time) for name, time in times.items()},
            "start_position": self._starts and _spelled(self._starts[0]),
            "stop_position": self._stops and _spelled(self._stops[0]),
            **{name: getattr(given, name) for name in ("include_gtids", "exclude_gtids", "stream")},
            **{name: ",".join(map(str, getattr(given, name))) for name in ("server_ids", "exclude_server_ids")},
        }
        self.described = {name: str(value) for name, value in described.items() if value}

    @property
    def wanted(self) -> Wanted:
        selection = self._selection
        start, stop = (None if time is None else time / 1e6 for time in (selection.start_time, selection.stop_time))
        first, last = (ends[0][0] if ends else None for ends in (self._starts, self._stops))
        # A position refers to a log that has to be read, whatever the rest of the range leaves out.
        start, executed = (None, None) if self._starts else (start, selection.exclude_gtids)
        return Wanted(first, last, start, None if self._stops else stop, executed)

    def selection(self, files: Sequence[str]) -> Selection | None:
        """For a stream with these files, in order. None if it lacks a file that the range names."""
        ends = []
        for candidates, default in (self._starts, (0, 0)), (self._stops, (len(files) - 1, NO_LIMIT)):
            places = ((default[0] if name is None else place_of(name, files), offset) for name, offset in candidates)
            found = next(((at, offset) for at, offset in places if at is not None), None) if candidates else default
            if found is None:
                return None
            ends.append(found)
        (first, start), (last, stop) = ends
        limits = {name: (0, 0) for at, name in enumerate(files) if not first <= at <= last}
        for at in {first, last} if first <= last and (self._starts or self._stops) else ():
            limits[files[at]] = start if at == first else 0, stop if at == last else NO_LIMIT
        return replace(self._selection, positions=limits)

    def selections(self, streams: Sequence[Stream]) -> list[tuple[Stream, Selection]]:
        """For the streams that have the files that the range names."""
        found = [
            (stream, selection)
            for stream in streams
            if (selection := self.selection([log.name for log in stream.logs]))
        ]
        if not found:
            raise self.missing_file([log.name for stream in streams for log in stream.logs])
        return found

    def missing_file(self, files: Sequence[str]) -> MtsError:
        name = next(
            (name for name, _ in self._starts[:1] + self._stops if name and place_of(name, files) is None),
            "one end of the range",
        )
        return MtsError(f"{name} is not among the logs, which are: {listing(files)}. Give the path that holds it.")


def needed(series: Sequence[Series], selection: Selection, from_the_start: bool = False) -> list[Series]:
    """Without the logs that hold nothing of the range. `from_the_start` keeps earlier ones, for their DDL."""

    def is_wanted(at: int) -> bool:
        following = series[at + 1].logs[0].created if at + 1 < len(series) else 0
        too_early = following and selection.start_time and (following + _CLOCK_SLACK) * 1e6 < selection.start_time
        return not too_early and any(selection.positions.get(log.name) != (0, 0) for log in series[at].logs)

    wanted = [at for at in range(len(series)) if is_wanted(at)] or [0]
    return list(series[0 if from_the_start else wanted[0] : wanted[-1] + 1])


def _gtid_set(text: str | None, option: str) -> GtidSet | None:
    return None if text is None else GtidSet.parse(text, option)


def _spelled(position: Position) -> str:
    return f"{position[0]}:{position[1]}" if position[0] else str(position[1])


def place_of(name: str, files: Sequence[str]) -> int | None:
    if name in files:
        return files.index(name)
    return next((at for at, file in enumerate(files) if split_name(file) == split_name(name) != (name, None)), None)
