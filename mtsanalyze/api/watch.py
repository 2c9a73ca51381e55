"""`watch`: a thread follows the newest log, and the caller takes snapshots of what it has seen."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import replace

from mtsanalyze.records.results import Snapshot
from mtsanalyze.records.settings import Input, Replica, Source, check_between
from mtsanalyze.records.summary import iso_time
from mtsanalyze.saved import documents
from mtsanalyze.scan.following import GrowingRows
from mtsanalyze.scan.rows import Scan
from mtsanalyze.scan.window import SECONDS, Window
from mtsanalyze.support import arrays
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.files import PathLike

_SMALL_BATCH = 1000
_GATHER_SECONDS = 0.05  # after a small batch, so that the next is larger


def watch(
    path: PathLike,
    *,
    interval: float = 1.0,
    stream: str | None = None,
    input: Input = Input(),
    replica: Replica = Replica(),
) -> Iterator[Snapshot]:
    """Yield a snapshot every `interval` seconds, without end, from the start of the newest log. This needs no Java."""
    check_between("--interval", interval, 0.05, 3600)
    follower = _Follower(os.fspath(path), Scan.of(input, Source()), stream, replica)
    threading.Thread(target=follower.run, daemon=True).start()
    try:
        while not follower.stopped.wait(interval):
            yield follower.snapshot()
        raise follower.problem or MtsError(f"{path} has no more logs.")
    finally:
        follower.stopped.set()


class _Stopped(Exception):
    pass


class _Follower:
    def __init__(self, path: str, scan: Scan, stream: str | None, replica: Replica) -> None:
        self.stopped = threading.Event()
        self.problem: BaseException | None = None
        self._lock = threading.Lock()
        self._warning: str | None = None
        self._is_at_end = False
        self._last_time = 0  # the latest commit time, in microseconds
        self._has_shown = False
        costs = documents.load_calibration(replica.calibration).costs if replica.calibration else None
        self._rows = GrowingRows(path, stream, scan, self._on_idle)
        server = self._rows.server
        replica.check_fits([server.version], scan.source)
        self._window = Window(replica, scan.known_source(server), server.version, costs)

    def _on_idle(self, lost: str | None = None) -> None:
        if self.stopped.is_set():
            raise _Stopped
        self._is_at_end = True
        self._warning = f"{lost}; reconnecting." if lost else None

    def run(self) -> None:
        try:
            with contextlib.closing(iter(self._rows)) as batches:  # type: ignore[type-var]
                for batch in batches:
                    self._on_idle()
                    with self._lock:
                        self._window.add(batch)
                        self._is_at_end = False
                        self._last_time = int(arrays.ints_of(batch["commit_time"]).max()) or self._last_time
                    if len(batch) < _SMALL_BATCH:
                        time.sleep(_GATHER_SECONDS)
        except BaseException as problem:
            self.problem = problem
        finally:
            self.stopped.set()

    def snapshot(self) -> Snapshot:
        with self._lock:
            found = self._window.snapshot(time.monotonic(), self._warning)
            if not self._last_time:
                return found
            age = max(0, time.time() - self._last_time / 1e6)
            # The first rate is that of the log's last minute, however long ago that was.
            if not self._has_shown and self._is_at_end and age > SECONDS:
                found = replace(found, transactions_per_second=0, bytes_per_second=0, headroom=None)
            self._has_shown = True
            return replace(found, last_time=iso_time(self._last_time), age_seconds=round(age, 3))
