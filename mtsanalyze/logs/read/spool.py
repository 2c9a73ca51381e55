"""Sources that can be read only once or in their own order. One reader scans them, and keeps the columns."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from mtsanalyze.binlog.keys.planner import Planner
from mtsanalyze.binlog.scanner import Scanner
from mtsanalyze.logs.read.log_file import LogFile, Spooled
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.logs.read.series import new_notes, scan_contents
from mtsanalyze.logs.read.storage import cannot_spool
from mtsanalyze.logs.read.unwrap import Contents
from mtsanalyze.mysql.server_versions import mysql_version


class Spool:
    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._last: LogFile | None = None
        self._scanner: Scanner | None = None
        self._planners: dict[tuple[str, str], Planner] = {}
        self._count = 0

    def add(self, log: LogFile, contents: Contents, reading: Reading) -> LogFile:
        notes = new_notes(log, reading)
        scanner = self._scanner_for(log, reading)
        self._count += 1
        try:
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="mtsanalyze-", dir=reading.temp_dir)
            path = os.path.join(self._folder.name, f"{self._count}.arrows")
            _write(path, itertools.chain(scan_contents(scanner, log, contents, notes), scanner.rest()))
        except OSError as problem:
            raise cannot_spool(notes.file, reading.temp_dir, problem) from None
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


def _write(path: str, batches: Iterator[pa.RecordBatch]) -> None:
    """The file stays empty without batches."""
    with pa.OSFile(path, "wb") as file:
        first = next(batches, None)
        if first is None:
            return
        with pa.ipc.new_stream(file, first.schema) as writer:
            for batch in itertools.chain([first], batches):
                writer.write_batch(batch)
