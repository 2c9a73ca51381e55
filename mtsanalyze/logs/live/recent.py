"""This fetches a server's recent logs once, for several analyses, and goes on from what an earlier run fetched."""

import contextlib
import hashlib
import itertools
import os
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from mtsanalyze.binlog.events import header
from mtsanalyze.logs.live import source
from mtsanalyze.logs.live.account import Account
from mtsanalyze.logs.live.connection import READS_LOGS, CannotDump, Connection, Denied
from mtsanalyze.logs.live.dump import Dump
from mtsanalyze.logs.read import log_file
from mtsanalyze.logs.read.host import Throttle
from mtsanalyze.logs.read.log_file import ByteRange, LogFile
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.logs.read.pipes import ByteStream, ChunkStream
from mtsanalyze.logs.read.spool import Spool
from mtsanalyze.logs.read.storage import Entry
from mtsanalyze.logs.read.unwrap import Contents
from mtsanalyze.mysql.schema.changes import Change
from mtsanalyze.records.versions import ROWS_VERSION
from mtsanalyze.support import files
from mtsanalyze.support.errors import MtsError
from mtsanalyze.version import __version__

_BEGINNING = len(header.MAGIC)


class Fetched(str):
    """Given as a path, it stands for these logs, whose columns are on our disk."""

    logs: list[LogFile]
    schema: tuple[Change, ...] | None
    is_limited: bool  # the limit on bytes left some out


@dataclass(frozen=True)
class Fetcher:
    account: Account
    reading: Reading
    folder: Path  # of this server alone

    def since(self, time: float, most_bytes: float) -> Fetched:
        facts = source.facts_of(self.account, with_schema=True)
        if not facts.sizes:
            with contextlib.closing(Connection(self.account)) as connection:
                raise Denied(f"The account may not list them. {connection.how_to_get(READS_LOGS)}")
        self.folder.mkdir(exist_ok=True)
        reading = self.reading.with_schema(facts.schema)
        # The columns depend on all of these, so a change to one has the logs fetched again.
        key = [__version__, ROWS_VERSION, facts.server_id, facts.schema, reading.show_values]
        index = self.folder / hashlib.sha256(msgspec.json.encode(key, order="deterministic")).hexdigest()
        try:
            logs, is_limited = self._logs(facts, reading, time, most_bytes, _kept(index))
        except CannotDump:  # they were reset or purged
            logs, is_limited = self._logs(facts, reading, time, most_bytes, [])
        sizes = {log.spooled.path: os.path.getsize(log.spooled.path) for log in logs if log.spooled}
        files.write_whole(index, msgspec.json.encode((logs, sizes)).decode())
        for path in set(self.folder.iterdir()) - {index, *map(Path, sizes)}:
            path.unlink()
        fetched = Fetched(f"the logs of {self.account.label}")
        fetched.logs, fetched.schema, fetched.is_limited = logs, facts.schema, is_limited
        return fetched

    def _logs(
        self, facts: source.SourceFacts, reading: Reading, time: float, most_bytes: float, kept: list[LogFile]
    ) -> tuple[list[LogFile], bool]:
        """Only whole logs are read, the newest first to count against the limit."""
        recent = source.logs_since(self.account, facts.logs, time, {log.name: log.created for log in kept})
        sums = itertools.accumulate(facts.sizes[name] for name in reversed(recent))
        names = recent[len(recent) - sum(total <= most_bytes for total in sums) :]
        if not names:
            raise MtsError(f"The newest alone has {facts.sizes[recent[-1]]:,} bytes. Raise --max-bytes.")
        kept = [log for log in kept if log.name in names]
        if kept and kept[0].name != names[0]:
            kept = []
        logs = self._after(kept, names, reading)
        return [replace(log, tracking=facts.tracking) for log in logs], len(names) < len(recent)

    def _after(self, kept: list[LogFile], names: list[str], reading: Reading) -> list[LogFile]:
        """The last of the kept logs may have grown, so the dump begins where it ended."""
        logs = list(kept)
        last = logs.pop() if logs else None
        dump = Dump(self.account, last.name if last else names[0])
        throttle = Throttle(reading.max_read_rate, None)
        spool = Spool(self.folder)
        with contextlib.closing(dump.files(start=last.size if last else _BEGINNING)) as coming:
            for name in coming:
                stream = ByteStream(dump, throttle)
                if last:
                    stream.read(_BEGINNING)
                    contents = Contents(ByteStream(ChunkStream(itertools.chain([last.beginning], stream.chunks()))))
                    log = spool.add(replace(last, part=ByteRange(len(last.beginning), last.size, 0)), contents, reading)
                    if header.field(dump.repeated_description, 0) != last.created:
                        raise CannotDump(f"{self.account.label} has replaced {name} with another log. Run again.")
                    last = None
                else:
                    contents = Contents(stream)
                    url = f"{self.account.label}/{name}"
                    log = spool.add(log_file.describe(Entry(url, url), contents), contents, reading)
                # Past its first event, a log's beginning may hold a statement or a row.
                described = _BEGINNING + header.field(log.beginning, _BEGINNING + header.LENGTH_AT)
                logs.append(replace(log, beginning=log.beginning[:described], part=None))
                if name == names[-1]:
                    break
        spool.end_chain()
        return logs


def _kept(index: Path) -> list[LogFile]:
    """Whatever is not whole is fetched again."""
    with contextlib.suppress(OSError, msgspec.DecodeError):
        logs, sizes = msgspec.json.decode(index.read_bytes(), type=tuple[list[LogFile], dict[str, int]])
        if sizes.items() <= {str(path): path.stat().st_size for path in index.parent.iterdir()}.items():
            return list(itertools.takewhile(lambda log: log.spooled and log.spooled.notes.cut_at is None, logs))
    return []
