"""Reading logs in order, as batches of transactions."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mtsanalyze.binlog.notes import Notes
from mtsanalyze.binlog.scanner import Scanner
from mtsanalyze.logs.read import storage
from mtsanalyze.logs.read.compression import BrokenCompression
from mtsanalyze.logs.read.host import Throttle
from mtsanalyze.logs.read.log_file import LogFile, printable
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.logs.read.pipes import ByteStream, ChunkStream
from mtsanalyze.logs.read.unwrap import Contents, unwrap
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.mysql.server_versions import mysql_version
from mtsanalyze.support import arrays
from mtsanalyze.support.errors import ArchivedObjectError, MtsError

OnRead = Callable[[int], None]

_SMALL_LOG = 1 << 16


@dataclass(frozen=True)
class Series:
    """A series has to be read in one pass: one binary log, or a chain of relay logs."""

    number: int  # orders it in its stream
    logs: tuple[LogFile, ...]

    @property
    def size(self) -> int:
        return sum(log.size for log in self.logs)

    @property
    def source_version(self) -> str:
        """Gives the version whose tracker wrote the timestamps, which for relay logs is the source's."""
        versions = [log.source_version for log in self.logs] + [log.server_version for log in self.logs]
        return next(filter(None, versions), "")


class Reader:
    """It yields batches with a `series` column. What it has to tell besides is complete after the last."""

    def __init__(
        self, series: Sequence[Series], reading: Reading, schema: Schema | None = None, on_read: OnRead | None = None
    ) -> None:
        """`schema` is what the earlier logs have made of the given one."""
        self._series = series
        self._reading = reading
        self._on_read = on_read
        self.planner = reading.planner(mysql_version(series[0].source_version), () if schema is None else schema)
        self.notes = [
            [log.spooled.notes if log.spooled else new_notes(log, reading) for log in each.logs] for each in series
        ]
        self.not_opened: set[str] = set()  # purged or archived logs, as their notes name them

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        scanner = Scanner(self.planner, self._reading.verify_checksums)
        numbers: list[int] = []  # of each scanned log's series
        throttle = Throttle(self._reading.max_read_rate, self._on_read)
        for series, all_notes in zip(self._series, self.notes, strict=True):
            scanner.begin_series()
            for log, notes in zip(series.logs, all_notes, strict=True):
                if log.spooled:
                    yield from _numbered(scanner.rest(), numbers)
                    yield from _spooled(log.spooled.path, series.number)
                    continue
                try:
                    with open_log(log, self._reading, throttle) as contents:
                        numbers.append(series.number)
                        yield from _numbered(scan_contents(scanner, log, contents, notes), numbers)
                except OSError as problem:
                    self._leave_out(notes, problem)
        scanner.close()
        yield from _numbered(scanner.rest(), numbers)

    def _leave_out(self, notes: Notes, problem: OSError) -> None:
        if isinstance(problem, FileNotFoundError):
            notes.remarks.append(f"{notes.file} was purged before it could be read, and is left out.")
        elif isinstance(problem, ArchivedObjectError) and self._reading.skip_damaged:
            notes.remarks.append(storage.archived_warning(notes.file))
        else:
            raise storage.unreadable(notes.file, problem) from None
        self.not_opened.add(notes.file)

    @property
    def schema_warnings(self) -> list[str]:
        return list(self.planner.warnings.values())

    @property
    def warnings(self) -> list[str]:
        return [warning for each in self.notes for notes in each for warning in notes.warnings] + self.schema_warnings


def _numbered(batches: Iterator[pa.RecordBatch], numbers: list[int]) -> Iterator[pa.RecordBatch]:
    def with_series(batch: pa.RecordBatch) -> pa.RecordBatch:
        series = np.array(numbers)[arrays.ints_of(batch["file"].indices)]
        return arrays.with_columns(batch, series=arrays.to_arrow(series))

    return map(with_series, batches)


def _spooled(path: str, number: int) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(path) as file:
        if not file.size():
            return
        for batch in pa.ipc.open_stream(file):
            yield arrays.with_columns(batch, series=arrays.to_arrow(np.full(len(batch), number)))


def new_notes(log: LogFile, reading: Reading) -> Notes:
    not_read = log.part.start - log.part.head if log.part else 0
    return Notes(printable(log.entry.path), reading.skip_damaged, not_read)


@contextlib.contextmanager
def open_log(log: LogFile, reading: Reading, on_read: OnRead | None = None) -> Iterator[Contents]:
    if log.pipe:
        yield log.pipe
        return
    if part := log.part:
        chunks = storage.read_range(log.entry, 0, part.head), storage.read_range(log.entry, part.start, part.end)
        yield Contents(ByteStream(ChunkStream(iter(chunks))))
        return
    with storage.open_file(log.entry, reading.page_cache) as file:
        source = ByteStream(file, on_read)
        source.peek(min(log.size, _SMALL_LOG))  # so that a small log reaches the scanner in one piece
        with unwrap(source, log.entry.path, reading.keys) as contents:
            yield contents


def scan_contents(scanner: Scanner, log: LogFile, contents: Contents, notes: Notes) -> Iterator[pa.RecordBatch]:
    if not contents.is_binlog and not contents.text:
        raise MtsError(f"{notes.file} was replaced during the run, and is not a binary log now. Run again.")

    def count_bytes(count: int) -> None:
        notes.size += count

    counted = ByteStream(contents.source, count_bytes)
    try:
        yield from scanner.scan(counted, log.name, notes, contents.text)
    except BrokenCompression as problem:
        notes.damaged(notes.size, str(problem))
        notes.left_out(notes.size, None)
    if contents.cut:
        notes.remarks.append(f"{notes.file}: the {contents.compression} data is cut short. What it holds counts.")
