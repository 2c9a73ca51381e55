"""Sources that can be read only once or in their own order. One reader scans them, and keeps the columns."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mtsanalyze.binlog.keys.planner import Planner
from mtsanalyze.binlog.scanner import Scanner
from mtsanalyze.logs.read.log_file import LogFile, Spooled
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.logs.read.series import new_notes, scan_contents
from mtsanalyze.logs.read.storage import cannot_spool
from mtsanalyze.logs.read.unwrap import Contents
from mtsanalyze.mysql.server_versions import mysql_version
from mtsanalyze.support import arrays


class Spool:
    def __init__(self, lasting: os.PathLike[str] | None = None) -> None:
        """The columns go to that folder and stay there, or else to a temporary one."""
        self._lasting = lasting
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._last: LogFile | None = None
        self._scanner: Scanner | None = None
        self._planners: dict[tuple[str, str], Planner] = {}

    def add(self, log: LogFile, contents: Contents, reading: Reading) -> LogFile:
        """If the log is spooled already, `contents` has what was written to it since."""
        notes = new_notes(log, reading)
        scanner = self._scanner_for(log, reading)
        try:
            path = os.path.join(self._lasting or self._temporary(reading), f"{os.urandom(8).hex()}.arrows")
            batches = itertools.chain(scan_contents(scanner, log, contents, notes), scanner.rest())
            _write(path, _continued(log.spooled.path, batches) if log.spooled else batches)
        except OSError as problem:
            raise cannot_spool(notes.file, self._lasting or reading.temp_dir, problem) from None
        notes.size += notes.not_read if log.spooled else 0
        return replace(log, spooled=Spooled(path, notes), pipe=None)

    @property
    def schema_warnings(self) -> list[str]:
        return [warning for planner in self._planners.values() for warning in planner.warnings.values()]

    def end_chain(self) -> None:
        if self._scanner:
            self._scanner.close()
        self._last = None
        self._scanner = None

    def remove(self) -> None:
        if self._folder:
            self._folder.cleanup()

    def _temporary(self, reading: Reading) -> str:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="mtsanalyze-", dir=reading.temp_dir)
        return self._folder.name

    def _scanner_for(self, log: LogFile, reading: Reading) -> Scanner:
        if not (self._scanner and self._last and log.continues(self._last) and log.folder == self._last.folder):
            self.end_chain()
            key = (log.folder, log.base)
            if key not in self._planners:
                self._planners[key] = reading.planner(mysql_version(log.server_version))
            self._scanner = Scanner(self._planners[key], reading.verify_checksums)
            self._scanner.begin_series(mid_chain=log.relay)
        self._last = log
        return self._scanner


def _continued(path: str, later: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The scanner takes the first transaction that it sees for the beginning of an epoch."""
    if os.path.getsize(path):
        with pa.OSFile(path) as file:
            yield from pa.ipc.open_stream(file)
        for batch in itertools.islice(later, 1):
            starts = arrays.flags_of(batch["starts_epoch"]) & (np.arange(len(batch)) > 0)
            yield batch.set_column(
                batch.schema.get_field_index("starts_epoch"), "starts_epoch", arrays.to_arrow(starts)
            )
    yield from later


def _write(path: str, batches: Iterator[pa.RecordBatch]) -> None:
    """The file stays empty without batches."""
    with pa.OSFile(path, "wb") as file:
        first = next(batches, None)
        if first is None:
            return
        with pa.ipc.new_stream(file, first.schema) as writer:
            for batch in itertools.chain([first], batches):
                writer.write_batch(batch)
