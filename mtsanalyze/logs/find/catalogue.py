"""The first stage of every command: which logs there are, in which streams and order."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mtsanalyze.logs.find import streams
from mtsanalyze.logs.find.discovery import Discovery
from mtsanalyze.logs.find.known import KnownLogs
from mtsanalyze.logs.find.streams import Stream
from mtsanalyze.logs.live.source import Wanted
from mtsanalyze.logs.read import encryption
from mtsanalyze.logs.read.compression import BrokenCompression
from mtsanalyze.logs.read.log_file import LogFile, printable
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.logs.read.series import OnRead, open_log
from mtsanalyze.logs.read.storage import Entry
from mtsanalyze.mysql.schema.changes import Change
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.files import Paths, as_list


@dataclass(frozen=True)
class Catalogue:
    streams: list[Stream]
    warnings: list[str]
    locked: list[Entry]  # encrypted logs without a keyring, where those are only to be listed
    problems: list[tuple[str, MtsError]]  # the warnings that stand for a refusal, each with that refusal
    live_schemas: dict[str, tuple[Change, ...]]  # by stream, the tables as its server has them now


@contextlib.contextmanager
def catalogue(
    paths: Paths,
    reading: Reading,
    stream: str | None = None,
    wanted: Wanted | None = None,
    spool_pipes: bool = False,
    on_read: OnRead | None = None,
    with_schema: bool = True,
    known: KnownLogs | None = None,
) -> Iterator[Catalogue]:
    """Logs that `known` has are not opened, and it learns of the others."""
    known = known or KnownLogs()
    if not as_list(paths):
        raise MtsError("no path was given. Name a log or a folder of logs.")
    with contextlib.ExitStack() as resources:
        found = Discovery(reading, resources, spool_pipes, on_read, known)
        found.find(as_list(paths), wanted or Wanted(), with_schema)
        measure = functools.partial(_length, reading=reading)
        grouped, gaps = streams.group(found.logs, lambda log: known.length(log, measure))
        if stream is not None:
            check_stream(stream, [each.name for each in grouped])
            grouped = [each for each in grouped if each.name == stream]
            gaps = streams.gaps(grouped[0])
        warnings = [printable(warning) for warning in found.warnings + gaps]
        problems = [(printable(warning), problem) for warning, problem in found.problems]
        servers = {each.name: each.logs[-1].folder for each in grouped}
        schemas = {name: found.schemas[server] for name, server in servers.items() if server in found.schemas}
        yield Catalogue(grouped, warnings, found.locked, problems, schemas)


def check_stream(wanted: str, names: Sequence[str]) -> None:
    if wanted not in names:
        raise MtsError(f"there is no stream {wanted}. Give --stream one of: {listing(names)}.")


def listing(names: Sequence[str], most: int = 8) -> str:
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most} more"


def _length(log: LogFile, reading: Reading) -> int:
    if log.spooled:
        return log.spooled.notes.size
    if not log.compression or log.pipe:
        return log.entry.size - (encryption.HEADER_LENGTH if log.encrypted else 0)
    try:
        with open_log(log, reading) as contents:
            return sum(map(len, contents.source.chunks()))
    except (OSError, BrokenCompression):
        return 0  # the other copy is the better one
