"""Reading logs in order, as batches of transactions."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from mtsanalyze.binlog.notes import Notes
from mtsanalyze.binlog.scanner import Scanner
from mtsanalyze.errors import MtsError
from mtsanalyze.logs import storage
from mtsanalyze.logs.compression import BrokenCompression
from mtsanalyze.logs.log_file import LogFile, printable
from mtsanalyze.logs.options import Input
from mtsanalyze.logs.pipes import Source
from mtsanalyze.logs.unwrap import Contents, unwrap

OnRead = Callable[[int], None]


class Series:
    """One binary log, or a chain of relay logs: what has to be read in one pass. `notes` is complete after it."""

    def __init__(self, logs: Sequence[LogFile], options: Input, on_read: OnRead | None = None) -> None:
        self._logs, self._options, self._on_read = logs, options, on_read
        self.notes = [log.spooled.notes if log.spooled else new_notes(log, options) for log in logs]

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        scanner = Scanner(self._options.verify_checksums)
        for log, notes in zip(self._logs, self.notes, strict=True):
            try:
                if log.spooled:
                    with pa.OSFile(log.spooled.path) as file:
                        yield from pa.ipc.open_stream(file) if file.size() else ()
                else:
                    with open_log(log, self._options, self._on_read) as contents:
                        yield from scan_contents(scanner, log, contents, notes)
            except FileNotFoundError:
                if log.spooled:
                    raise
                notes.remarks.append(f"{notes.file} was purged before it could be read, and is left out.")
            except OSError as problem:
                raise storage.unreadable(notes.file, problem) from None
        scanner.close()

    @property
    def warnings(self) -> list[str]:
        return [warning for notes in self.notes for warning in notes.warnings]


def new_notes(log: LogFile, options: Input) -> Notes:
    return Notes(printable(log.entry.path), options.skip_damaged)


@contextlib.contextmanager
def open_log(log: LogFile, options: Input, on_read: OnRead | None = None) -> Iterator[Contents]:
    if log.pipe:
        yield log.pipe
        return
    with (
        storage.open_file(log.entry.location) as file,
        unwrap(Source(file, on_read), log.entry.path, options.keys) as contents,  # type: ignore[arg-type]
    ):
        yield contents


def scan_contents(scanner: Scanner, log: LogFile, contents: Contents, notes: Notes) -> Iterator[pa.RecordBatch]:
    if not contents.is_binlog and not contents.text:
        raise MtsError(f"{notes.file} was replaced by something that is no log while it was being read. Run again.")
    counted = Source(contents.source, lambda count: setattr(notes, "size", notes.size + count))
    try:
        yield from scanner.scan(counted, log.name, notes, contents.text)
    except BrokenCompression as problem:
        notes.damaged(notes.size, str(problem))
        notes.left_out(notes.size, None)
    if contents.cut:
        notes.remarks.append(f"{notes.file}: the {contents.compression} data is cut short. What it holds counts.")
