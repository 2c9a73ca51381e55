"""From a range as it was typed to the logs and the transactions that it selects in a stream."""

import os
from collections.abc import Sequence
from dataclasses import replace

from mtsanalyze.logs.find.catalogue import listing
from mtsanalyze.logs.find.streams import Stream
from mtsanalyze.logs.live import replica_status
from mtsanalyze.logs.live.replica_status import LogPosition
from mtsanalyze.logs.live.source import Wanted
from mtsanalyze.logs.read import compression
from mtsanalyze.logs.read.log_file import split_name
from mtsanalyze.logs.read.series import Series
from mtsanalyze.model.selection import NO_LIMIT, Selection
from mtsanalyze.mysql.gtid_set import GtidSet
from mtsanalyze.records.settings import Range
from mtsanalyze.records.summary import iso_time, microseconds_of
from mtsanalyze.support.errors import MtsError

Outline = tuple[Sequence[str], int | None]  # a stream's files in order, and the server that wrote them
_LEFT_OUT = (0, 0)  # the offsets of a file outside the range
_CLOCK_SLACK = 3600  # seconds by which a commit time may lie after the next log's creation, as clocks are set back


def parse_position(given: int | str, option: str) -> LogPosition:
    file, _, offset = str(given).strip().rpartition(":")
    digits = offset.strip().replace(",", "").replace("_", "")
    if not digits.isdecimal() or int(digits) >= NO_LIMIT:
        raise MtsError(f"{option} cannot be {given}. Give an offset, or FILE:POS such as binlog.000042:1234.")
    return LogPosition(compression.without_suffix(os.path.basename(file)) or None, int(digits))


def outline(stream: Stream) -> Outline:
    return [log.name for log in stream.logs], stream.logs[0].server_id


def places_in(places: Sequence[LogPosition], streams: Sequence[Outline]) -> list[LogPosition | None]:
    """Find the first of the places that each stream has. Servers name their logs alike, so server_id decides."""

    def first(files: Sequence[str], server_id: int | None) -> LogPosition | None:
        for place in places:
            at = place_of(place.file, files) if place.file else 0
            if at is not None and (server_id is None or place.server_id in (None, server_id)):
                return place._replace(file=place.file and files[at])
        return None

    found = [first(files, server_id) for files, server_id in streams]
    return found if any(found) else [first(files, None) for files, _ in streams]


class Bounds:
    """This is a `Range` that has been parsed."""

    def __init__(self, given: Range) -> None:
        self._starts: list[LogPosition] = []  # the first whose file a stream has is the one that counts
        self._is_from_status = given.replica_status is not None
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
        times = self._selection
        described = {
            "start_datetime": None if times.start_time is None else iso_time(times.start_time),
            "stop_datetime": None if times.stop_time is None else iso_time(times.stop_time),
            "start_position": _spelled(self._starts[0]) if self._starts else None,
            "stop_position": _spelled(self._stops[0]) if self._stops else None,
            "include_gtids": given.include_gtids,
            "exclude_gtids": given.exclude_gtids,
            "stream": given.stream,
            "server_ids": ",".join(map(str, given.server_ids)) or None,
            "exclude_server_ids": ",".join(map(str, given.exclude_server_ids)) or None,
        }
        self.described = {name: value for name, value in described.items() if value is not None}

    def described_for(self, streams: Sequence[Outline]) -> dict[str, str]:
        """Describe the range with the position of each stream's own channel, since a status may have several."""
        if not self._is_from_status:
            return self.described
        starts = filter(None, places_in(self._starts, streams))
        return self.described | {"start_position": ",".join(map(_spelled, starts))}

    @property
    def wanted(self) -> Wanted:
        """Say which logs to ask a server for. One that a position names is read, whatever else is left out."""
        selection = self._selection
        return Wanted(
            first_file=self._starts[0].file if self._starts else None,
            last_file=self._stops[0].file if self._stops else None,
            start_time=None if self._starts else _seconds(selection.start_time),
            stop_time=None if self._stops else _seconds(selection.stop_time),
            executed=None if self._starts else selection.exclude_gtids,
            starts=tuple(self._starts),
        )

    def selections(self, streams: Sequence[Stream]) -> list[tuple[Stream, Selection]]:
        """Return the streams that have the files that the range names, each with its selection."""
        found = self.for_each([outline(stream) for stream in streams])
        return [(stream, selection) for stream, selection in zip(streams, found, strict=True) if selection]

    def selected(self, streams: Sequence[Stream], follows_ddl: bool) -> list[tuple[Stream, Selection, list[Series]]]:
        """Return the same with the series that have to be read for it."""
        return [(each, chosen, needed(each.series(), chosen, follows_ddl)) for each, chosen in self.selections(streams)]

    def for_each(self, streams: Sequence[Outline]) -> list[Selection | None]:
        """Return each stream's selection, or None where it lacks a file that the range names."""
        starts = places_in(self._starts or [LogPosition(None, 0)], streams)
        stops = places_in(self._stops or [LogPosition(None, NO_LIMIT)], streams)
        found = [
            start and stop and self._between(start, stop, files)
            for start, stop, (files, _) in zip(starts, stops, streams, strict=True)
        ]
        if not any(found):
            raise self._missing_file([name for files, _ in streams for name in files])
        return found

    def _between(self, start: LogPosition, stop: LogPosition, files: Sequence[str]) -> Selection:
        first = files.index(start.file or files[0])
        last = files.index(stop.file or files[-1])
        if (first, start.offset) > (last, stop.offset):
            raise MtsError("the start position is after --stop-position. Swap them.")
        limits = dict.fromkeys([*files[:first], *files[last + 1 :]], _LEFT_OUT)
        if self._starts or self._stops:
            limits[files[first]] = start.offset, NO_LIMIT
            limits[files[last]] = start.offset if first == last else 0, stop.offset
        return replace(self._selection, positions=limits)

    def _missing_file(self, files: Sequence[str]) -> MtsError:
        named = [place.file for place in self._starts[:1] + self._stops if place.file]
        name = next((name for name in named if place_of(name, files) is None), "one end of the range")
        return MtsError(f"{name} is not among the logs, which are: {listing(files)}. Give the path that holds it.")


def needed(series: Sequence[Series], selection: Selection, from_the_start: bool = False) -> list[Series]:
    """Leave out the logs that hold nothing of the range. `from_the_start` keeps earlier ones, for their DDL."""

    def is_wanted(at: int) -> bool:
        following = series[at + 1].logs[0].created if at + 1 < len(series) else 0
        too_early = following and selection.start_time and (following + _CLOCK_SLACK) * 1e6 < selection.start_time
        return not too_early and any(selection.positions.get(log.name) != _LEFT_OUT for log in series[at].logs)

    wanted = [at for at in range(len(series)) if is_wanted(at)] or [0]
    return list(series[0 if from_the_start else wanted[0] : wanted[-1] + 1])


def _seconds(microseconds: int | None) -> float | None:
    return None if microseconds is None else microseconds / 1e6


def _gtid_set(text: str | None, option: str) -> GtidSet | None:
    return None if text is None else GtidSet.parse(text, option)


def _spelled(position: LogPosition) -> str:
    return f"{position.file}:{position.offset}" if position.file else str(position.offset)


def place_of(name: str, files: Sequence[str]) -> int | None:
    if name in files:
        return files.index(name)
    base, number = split_name(name)
    if number is None:
        return None
    return next((at for at, file in enumerate(files) if split_name(file) == (base, number)), None)
