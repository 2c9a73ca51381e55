"""Sorting logs into streams: the logs that one server wrote, in order."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mtsanalyze.logs.read.log_file import LogFile, printable, split_name
from mtsanalyze.logs.read.series import Series
from mtsanalyze.support.natural_order import natural

Length = Callable[[LogFile], int]
Logs = list[LogFile]  # of one stream, in order


@dataclass(frozen=True)
class Stream:
    name: str
    logs: tuple[LogFile, ...]

    def series(self) -> list[Series]:
        chains: list[Logs] = []
        for log in self.logs:
            if chains and log.continues(chains[-1][-1]):
                chains[-1].append(log)
            else:
                chains.append([log])
        numbers = [chain[0].number or 0 for chain in chains]
        if any(earlier >= later for earlier, later in itertools.pairwise(numbers)):
            numbers = list(range(1, len(chains) + 1))
        return [Series(number, tuple(chain)) for number, chain in zip(numbers, chains, strict=True)]


class _Writer(NamedTuple):
    base: str
    server_id: int | None
    is_text: bool


def group(logs: Sequence[LogFile], length: Length) -> tuple[list[Stream], list[str]]:
    """Gives the streams, and warnings about gaps. `length` is asked only of logs that are there twice."""
    by_writer: dict[_Writer, list[Logs]] = defaultdict(list)
    for (_, writer), members in _by_folder(logs).items():
        by_writer[writer] += _split_clashes(members, length)
    joined: list[Logs] = []
    between: list[str] = []
    for in_folders in by_writer.values():
        own = _join_folders(in_folders, length)
        joined += own
        between += _gaps_between(own)
    streams = [Stream(name, tuple(members)) for name, members in zip(_names(joined), joined, strict=True)]
    streams.sort(key=lambda stream: natural(stream.name))
    return streams, [warning for stream in streams for warning in gaps(stream)] + between


def _gaps_between(streams: list[Logs]) -> Iterator[str]:
    for before, after in itertools.pairwise(streams):
        missing = _missing(before[-1].name, after[0].name)
        if missing and before[-1].created <= after[0].created:
            yield (
                f"{missing} missing between {printable(before[-1].entry.path)} and {printable(after[0].entry.path)}, "
                "so those are taken for two streams."
            )


def _by_folder(logs: Sequence[LogFile]) -> dict[tuple[str, _Writer], Logs]:
    bases: dict[tuple[str, int | None, bool], set[str]] = defaultdict(set)
    server_ids: dict[tuple[str, str], int | None] = {}
    in_folders = [(log.folder, log) for log in logs]
    for folder, log in sorted(in_folders, key=lambda each: (each[1].number or 0, each[1].entry.location)):
        if log.format and log.number is not None:
            bases[folder, log.server_id, log.relay].add(log.base)
            server_ids[folder, log.base] = log.server_id
    groups: dict[tuple[str, _Writer], Logs] = defaultdict(list)
    for folder, log in sorted(in_folders, key=lambda each: _by_age(each[1])):
        writer = _Writer(log.base, log.server_id, bool(log.text))
        if not log.format and not log.text:  # too short yet to say who writes it
            writer = writer._replace(server_id=server_ids.get((folder, log.base)))
        elif log.format and log.number is None:  # renamed: it belongs with its server's other logs
            known = bases[folder, log.server_id, log.relay]
            if not known:
                known.add(log.base)
            if len(known) == 1:
                writer = writer._replace(base=min(known))
        groups[folder, writer].append(log)
    return groups


def _by_age(log: LogFile) -> tuple[bool, int, list[str]]:
    return log.number is None, log.created, natural(log.entry.location)


def _split_clashes(logs: Logs, length: Length) -> list[Logs]:
    """Copies count once. Different logs with one number, as from before and after a RESET, go to two streams."""
    numbers = {log.number for log in logs}
    if len(numbers) == len(logs) and None not in numbers:
        return [_in_order(logs)]
    streams: list[dict[object, LogFile]] = []  # each by number or, for a renamed log, by location
    by_creation: dict[int, list[tuple[dict[object, LogFile], object]]] = defaultdict(list)
    for log in sorted(logs, key=lambda log: (log.number is None, len(log.name))):
        key: object = log.number
        rivals = [(stream, key) for stream in streams if key in stream]
        if log.number is None:
            key = log.entry.location
            rivals = by_creation[log.created]
        twin = next(((stream, place) for stream, place in rivals if stream[place].is_copy_of(log)), None)
        if twin:
            stream, place = twin
            stream[place] = _longer(stream[place], log, length)
            continue
        if all(key in stream for stream in streams):
            streams.append({})
        free = next(stream for stream in streams if key not in stream)
        free[key] = log
        by_creation[log.created].append((free, key))
    return [_in_order(list(stream.values())) for stream in streams]


def _longer(first: LogFile, second: LogFile, length: Length) -> LogFile:
    longer = second if length(second) > length(first) else first
    return longer.numbered_as(first)


def _in_order(logs: Logs) -> Logs:
    if all(log.number is not None for log in logs):
        return sorted(logs, key=lambda log: log.number or 0)
    return sorted(logs, key=lambda log: (log.created, log.earlier_gtids, log.number or 2**63, natural(log.name)))


def _join_folders(in_folders: list[Logs], length: Length) -> list[Logs]:
    joined: list[Logs] = []
    for logs in sorted(in_folders, key=lambda logs: (logs[0].number or 0, logs[0].created, logs[0].entry.location)):
        candidates = [earlier for earlier in joined if _fits(earlier, logs)]
        if not candidates:
            joined.append(logs)
            continue
        # Servers that share a server_id are told apart by the likeness of their folders' paths.
        target = max(candidates, key=lambda earlier: _likeness(earlier[-1].folder, logs[0].folder))
        if _overlaps(target, logs):
            target[:] = _split_clashes(target + logs, length)[0]
        else:
            target += logs
    return joined


def _likeness(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 (by letters, so that db1-monday is like db1-tuesday)


def _overlaps(earlier: Logs, later: Logs) -> bool:
    return (later[0].number or 0) <= (earlier[-1].number or 0)


def _fits(earlier: Logs, later: Logs) -> bool:
    last = earlier[-1]
    first = later[0]
    if last.number is None or first.number is None:
        return len(earlier) == len(later) == 1 and last.is_copy_of(first)
    if not _overlaps(earlier, later):
        return first.number == last.number + 1 and (first.created >= last.created or not first.format)
    by_number = {log.number: log for log in earlier}
    return all(log.is_copy_of(by_number[log.number]) for log in later if log.number in by_number)


def _names(streams: list[Logs]) -> list[str]:
    """Names each stream by its base name, with as much else as tells it from the others."""
    firsts = [logs[0] for logs in streams]
    folders: dict[str, set[str]] = defaultdict(set)
    for log in firsts:
        folders[log.base].add(log.folder)
    depths = {base: _telling_depth(folders[base]) for base in folders}
    names = ["/".join([*_last_steps(log.folder, depths[log.base]), log.base]) for log in firsts]
    names = _told_apart(names, [f"server {log.server_id}" for log in firsts])
    names = _told_apart(names, [log.name for log in firsts])
    return _told_apart(names, [str(place) for place in range(len(firsts))])


def _last_steps(folder: str, count: int) -> tuple[str, ...]:
    return tuple(printable(folder).split(os.sep)[-count:]) if count else ()


def _telling_depth(folders: set[str]) -> int:
    """Counts how many of their last steps tell them all apart."""
    distinct = len(set(map(printable, folders)))
    return next(depth for depth in itertools.count() if len({_last_steps(each, depth) for each in folders}) == distinct)


def _told_apart(names: list[str], details: list[str]) -> list[str]:
    """Adds its detail to each name that several have, unless they all have the same detail too."""
    pairs = list(zip(names, details, strict=True))
    kinds = Counter(name for name, _ in set(pairs))
    return [f"{name} ({detail})" if kinds[name] > 1 else name for name, detail in pairs]


def gaps(stream: Stream) -> list[str]:
    return [
        warning
        for before, after in itertools.pairwise(stream.logs)
        if before.number is not None and after.number is not None and after.number > before.number + 1
        for warning in missing_between(_numbered_name(before), _numbered_name(after), stream.name)
    ]


def _numbered_name(log: LogFile) -> str:
    return f"{log.base}.{log.number:06}"


def missing_between(before: str, after: str, stream: str) -> Iterator[str]:
    if missing := _missing(before, after):
        yield f"{missing} missing from stream {stream}; the figures cover the other files."


def _missing(before: str, after: str) -> str | None:
    base, low = split_name(before)
    _, high = split_name(after)
    if low is None or high is None or high <= low + 1:
        return None
    first = f"{base}.{low + 1:06}"
    last = f"{base}.{high - 1:06}"
    return f"{first} is" if first == last else f"{first} to {last} are"
