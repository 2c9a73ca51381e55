"""The rows of a stream that is still being written, from the beginning of its newest log on."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mtsanalyze.binlog.notes import Notes
from mtsanalyze.binlog.scanner import Scanner
from mtsanalyze.logs.find import following
from mtsanalyze.logs.find.catalogue import catalogue, listing
from mtsanalyze.logs.live import source as live
from mtsanalyze.logs.live.account import account_of, is_server
from mtsanalyze.model.clocks.annotate import Annotator
from mtsanalyze.mysql.schema.changes import CAUGHT_UP
from mtsanalyze.mysql.server_versions import mysql_version
from mtsanalyze.scan.rows import Scan, Server
from mtsanalyze.support import arrays
from mtsanalyze.support.errors import MtsError


class GrowingRows:
    """It yields batches without end. While there are none, `on_idle` is called with the reason if that is a failure."""

    def __init__(self, path: str, stream: str | None, scan: Scan, on_idle: Callable[..., None]) -> None:
        self._is_relay = False
        if is_server(path):
            account = account_of(path, scan.reading.login)
            facts = live.facts_of(account, with_schema=scan.reading.schema is None)
            scan = replace(scan, reading=scan.reading.with_schema(facts.schema))
            self.server = Server(facts.version, facts.tracking, facts.server_id)
            first = facts.logs[-1] if facts.logs else ""
            self._logs = following.from_server(account, first, on_idle, facts.sizes.get(first), self._reach_present)
        else:
            with catalogue(path, scan.reading, stream) as found:
                if len(found.streams) > 1:
                    names = listing([each.name for each in found.streams])
                    raise MtsError(f"{path} holds {len(found.streams)} streams. Give --stream one of: {names}.")
                newest = found.streams[0].series()[-1]
            self._is_relay = newest.logs[-1].relay
            self.server = Server.of(newest)
            self._logs = following.from_folder(newest.logs[-1], scan.reading, on_idle)
        self._scan = scan
        self._planner = scan.reading.planner(mysql_version(self.server.version))

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        with contextlib.closing(self._logs):  # type: ignore[type-var]
            yield from Annotator("", self._scan.tracking(self.server)).annotate(self._scanned())

    def _reach_present(self) -> None:
        """The server's tables already showed the DDL up to here. From now on it has to be followed."""
        self._planner.follow(CAUGHT_UP)

    def _scanned(self) -> Iterator[pa.RecordBatch]:
        reading = self._scan.reading
        scanner = None
        series = 0
        for name, stream in self._logs:
            if scanner is None or not self._is_relay:
                scanner = Scanner(self._planner, reading.verify_checksums, batch_rows=1)
                series += 1
            for batches in scanner.scan(stream, name, Notes(name, reading.skip_damaged)), scanner.rest():
                for batch in batches:
                    yield arrays.with_columns(batch, series=arrays.to_arrow(np.full(len(batch), series)))
            self._planner.changes.clear()
