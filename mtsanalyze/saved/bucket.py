"""Saving to an object store, which has no rename.

A part's name stands for its contents, new parts are moved in only at the end, and old ones are deleted last. So
`state.json` and `summary.json` always describe parts that exist. A lease object keeps two runs apart.
"""

import contextlib
import json
import os
import socket
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import msgspec
import psutil

from mtsanalyze.saved import SUMMARY, is_ours
from mtsanalyze.support import object_store
from mtsanalyze.support.errors import MtsError

LEASE = "_lease"
STAGING = "_partial"
UNFINISHED = "_unfinished"  # marks the prefix as ours until its first summary is there
_RENEWAL_SECONDS = 20
_LEASE_SECONDS = 120


class _Holder(NamedTuple):
    host: str
    pid: int


class _Lease(NamedTuple):
    holder: _Holder
    renewed: float


class Bucket:
    def __init__(self, url: str) -> None:
        self.path = url.rstrip("/")
        self.label = self.path
        self.staging = self._url(STAGING)
        self._store = object_store.file_system(url)
        self._holder = _Holder(socket.gethostname(), os.getpid())

    def names(self) -> set[str]:
        """What a first run left when it failed or was killed does not count."""
        found = self._listed(self.path)
        if UNFINISHED in found and SUMMARY not in found:
            return set()
        return found - {LEASE, STAGING, UNFINISHED}

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with object_store.as_os_errors():
            self._acquire()
        done = threading.Event()
        renewer = threading.Thread(target=self._renew, args=[done], daemon=True)
        renewer.start()
        try:
            yield
        finally:
            done.set()
            renewer.join()
            with contextlib.suppress(OSError), object_store.as_os_errors():
                self._release()

    def commit(self, files: Mapping[str, bytes], folders: Mapping[str, Collection[str]]) -> None:
        """The files are written in their order."""
        with object_store.as_os_errors():
            if not self._holds_lease():
                raise self._taken()
            present = self._listed(self.path)
            if SUMMARY not in present:
                self._store.pipe_file(self._url(UNFINISHED), b"")
            for folder, wanted in folders.items():
                self._move_in(folder, set(wanted))
            for name, content in files.items():
                self._store.pipe_file(self._url(name), content)
            for folder, wanted in folders.items():
                if unwanted := set(filter(is_ours, self._listed(self._url(folder)))) - set(wanted):
                    self._store.rm([self._url(folder, name) for name in sorted(unwanted)])
            if SUMMARY not in present or UNFINISHED in present:
                self._store.rm_file(self._url(UNFINISHED))

    def _url(self, *names: str) -> str:
        return "/".join((self.path, *names))

    def _listed(self, folder: str) -> set[str]:
        try:
            with object_store.as_os_errors():
                paths = self._store.ls(folder + "/", detail=False)
        except FileNotFoundError:
            return set()
        return {path.rpartition("/")[2] for path in paths if not path.endswith("/")}

    def _move_in(self, folder: str, wanted: set[str]) -> None:
        if written := sorted(self._listed(self._url(STAGING, folder)) & wanted):
            sources = [self._url(STAGING, folder, name) for name in written]
            targets = [self._url(folder, name) for name in written]
            self._store.copy(sources, targets)

    def _acquire(self) -> None:
        lease = self._read_lease()
        if lease and self._is_alive(lease):
            raise self._taken()
        if lease:
            self._store.rm_file(self._url(LEASE))
        with contextlib.suppress(FileExistsError):
            self._write_lease("create")
        if not self._holds_lease():
            raise self._taken()

    def _is_alive(self, lease: _Lease) -> bool:
        if lease.holder.host == self._holder.host and not psutil.pid_exists(lease.holder.pid):
            return False
        return time.time() - lease.renewed < _LEASE_SECONDS

    def _renew(self, done: threading.Event) -> None:
        while not done.wait(_RENEWAL_SECONDS):
            with contextlib.suppress(OSError), object_store.as_os_errors():
                if self._holds_lease():
                    self._write_lease("overwrite")

    def _release(self) -> None:
        if self._holds_lease():
            with contextlib.suppress(FileNotFoundError):
                self._store.rm(self.staging, recursive=True)
            self._store.rm_file(self._url(LEASE))

    def _holds_lease(self) -> bool:
        lease = self._read_lease()
        return lease is not None and lease.holder == self._holder

    def _write_lease(self, mode: str) -> None:
        lease = _Lease(self._holder, time.time())
        self._store.pipe_file(self._url(LEASE), json.dumps(lease).encode(), mode=mode)

    def _read_lease(self) -> _Lease | None:
        try:
            return msgspec.json.decode(self._store.cat_file(self._url(LEASE)), type=_Lease)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError:  # its writer died in the middle, so it has lapsed
            return _Lease(_Holder("", 0), renewed=0)

    def _taken(self) -> MtsError:
        return MtsError(
            f"another run is writing {self.label}. Wait for it to end; a dead one's lease lapses in 2 minutes."
        )
