"""This fetches the most recent part of a server's logs, within a limit of bytes and of time."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from mtsanalyze.binlog.events import header
from mtsanalyze.logs.live import source
from mtsanalyze.logs.live.account import Account
from mtsanalyze.logs.live.connection import Connection
from mtsanalyze.logs.live.dump import Dump, first_event
from mtsanalyze.logs.read import log_file
from mtsanalyze.logs.read.host import Throttle
from mtsanalyze.logs.read.log_file import ByteRange, LogFile
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.logs.read.pipes import ByteStream, ChunkStream
from mtsanalyze.logs.read.spool import Spool
from mtsanalyze.logs.read.storage import Entry
from mtsanalyze.logs.read.unwrap import Contents
from mtsanalyze.mysql.gtid_set import GtidSet
from mtsanalyze.support.errors import MtsError

MOST_BYTES = 64 << 20
_MOST_LOGS = 50
_BEGINNING = len(header.MAGIC)
_CHUNK = 1 << 18


@dataclass(frozen=True)
class Tail:
    logs: tuple[LogFile, ...]
    is_whole: bool  # it is all that the server has
    ran_out_of_time: bool


@contextlib.contextmanager
def tail_of(account: Account, reading: Reading, deadline: float) -> Iterator[Tail]:
    """`deadline` is by time.monotonic. The logs can be read for as long as the context lasts."""
    facts = source.facts_of(account, with_schema=False)
    if not facts.sizes:
        raise MtsError(f"{account.label} does not list its logs to this account, which needs REPLICATION CLIENT.")
    names, wanted = _last_logs(facts.sizes)
    start = _BEGINNING
    if wanted < facts.sizes[names[0]] and facts.has_gtids:
        start = _offset_near_the_end(account, names, wanted / facts.sizes[names[0]], deadline)
    if start == _BEGINNING and facts.sizes[names[0]] > MOST_BYTES and len(names) > 1:
        names = names[1:]
    spool = Spool()
    try:
        logs = list(_fetched(account, names, start, reading, spool, deadline))
        spool.end_chain()
        is_whole = start == _BEGINNING and len(names) == len(facts.sizes)
        yield Tail(tuple(logs), is_whole, time.monotonic() > deadline)
    finally:
        spool.remove()


def _last_logs(sizes: dict[str, int]) -> tuple[list[str], int]:
    """Name the logs that hold the last bytes, and say how many of those bytes the first of them has to give."""
    names = list(sizes)[-_MOST_LOGS:]
    left = MOST_BYTES
    for first in range(len(names) - 1, 0, -1):
        if sizes[names[first]] >= left:
            return names[first:], left
        left -= sizes[names[first]]
    return names, left


def _offset_near_the_end(account: Account, names: list[str], share: float, deadline: float) -> int:
    """Find a transaction with about that share of the first log after it, or else give the beginning.

    Only the server knows where an event begins. Asked for all but some GTIDs, it passes over those by itself.
    """

    def give_up_if_late(_: str | None) -> None:
        if time.monotonic() > halfway:
            raise MtsError("out of time")

    halfway = (time.monotonic() + deadline) / 2
    dump = Dump(account, on_idle=give_up_if_late)
    with contextlib.suppress(MtsError):
        skipped = source.encoded(_all_but_the_last(account, names, share))
        with contextlib.closing(dump.files(skipped)) as files:
            events = ByteStream(dump)
            if skipped and next(files, None) == names[0] and events.read(_BEGINNING):
                while len(head := events.read(header.HEADER_LENGTH)) == header.HEADER_LENGTH:
                    length = header.field(head, header.LENGTH_AT)
                    if head[header.TYPE_AT] in header.GTID_EVENTS:
                        return header.field(head, header.LOG_POS_AT) - length
                    events.read(length - header.HEADER_LENGTH)
    return _BEGINNING


def _all_but_the_last(account: Account, names: list[str], share: float) -> GtidSet:
    with contextlib.closing(Connection(account)) as connection:
        before = _gtids_before(connection, names[0])
        if len(names) > 1:
            after = _gtids_before(connection, names[1])
        else:
            after = GtidSet.parse(connection.query("SELECT @@global.gtid_executed AS gtids")[0]["gtids"], "a GTID set")
    kept = {}
    for origin, intervals in after.intervals.items():
        earlier = before.intervals[origin][-1][1] if origin in before.intervals else intervals[0][0] - 1
        cut = intervals[-1][1] - max(1, round(share * (intervals[-1][1] - earlier)))
        cut = max(cut, earlier)
        if shortened := [(first, min(last, cut)) for first, last in intervals if first <= cut]:
            kept[origin] = shortened
    return GtidSet(kept)


def _gtids_before(connection: Connection, name: str) -> GtidSet:
    """A log's second event has them."""
    escaped = name.replace("\\", "\\\\").replace("'", "''")
    events = connection.query(f"SHOW BINLOG EVENTS IN '{escaped}' LIMIT 1, 1")
    return GtidSet.parse(events[0]["Info"] if events else "", "a GTID set")


def _fetched(
    account: Account, names: list[str], start: int, reading: Reading, spool: Spool, deadline: float
) -> Iterator[LogFile]:
    description = first_event(account, names[0])[1] if start > _BEGINNING else b""
    throttle = Throttle(reading.max_read_rate, None)
    dump = Dump(account, names[0])
    with contextlib.closing(dump.files(start=start)) as files:
        for name in files:
            url = f"{account.label}/{name}"
            contents = Contents(ByteStream(ChunkStream(_chunks(ByteStream(dump, throttle), description, deadline))))
            log = log_file.describe(Entry(url, url), contents)
            if description:
                log = replace(log, part=ByteRange(_BEGINNING + len(description), start, start + MOST_BYTES))
                description = b""
            yield spool.add(log, contents, reading)
            if name == names[-1] or time.monotonic() > deadline:
                return


def _chunks(log: ByteStream, description: bytes, deadline: float) -> Iterator[bytes]:
    yield log.read(_BEGINNING) + description
    for chunk in log.chunks(_CHUNK):
        yield chunk
        if time.monotonic() > deadline:
            return
