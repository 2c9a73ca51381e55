"""Saving to a folder, whole or not at all: the new analysis is built beside the old, and the two trade places.

A lease file beside the folder keeps two runs apart. Unlike flock, it holds between the hosts that share a file system.
"""

import contextlib
import ctypes
import errno
import functools
import os
import secrets
import shutil
import time
from collections.abc import Collection, Iterator, Mapping

import filelock

from mtsanalyze.saved import TALLIES, TRANSACTIONS, is_ours
from mtsanalyze.support.errors import MtsError

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_CANNOT_EXCHANGE = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EXDEV)
_LEASE_SECONDS = 60.0
_GRACE_SECONDS = 0.5  # to clear away the lease of a run that died on this host


class Folder:
    def __init__(self, path: str) -> None:
        self.label = path
        self.path = os.path.realpath(path)
        self._lease = filelock.SoftFileLease(self._beside("lease"), lease_duration=_LEASE_SECONDS)
        self._replaced = self._beside("replaced")
        self._all_staging = self._beside("partial")
        # Each run has its own, so that one that was stopped and lost its lease cannot disturb the next.
        self.staging = os.path.join(self._all_staging, secrets.token_hex(4))

    def names(self) -> set[str]:
        if os.path.exists(self.path) and not os.path.isdir(self.path):
            raise MtsError(f"{self.label} is a file. Give --out a folder.")
        return _listed(self.path)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        if os.path.ismount(self.path) or self.path == os.getcwd():
            raise MtsError(f"{self.label} cannot be replaced as a whole. Give --out a folder inside it.")
        with self._acquire():
            self._clear_up_after_killed_run()
            try:
                for folder in TRANSACTIONS, TALLIES:
                    os.makedirs(os.path.join(self.staging, folder))
                yield
            finally:
                shutil.rmtree(self.staging, ignore_errors=True)
                with contextlib.suppress(OSError):
                    os.rmdir(self._all_staging)

    def commit(self, files: Mapping[str, bytes], folders: Mapping[str, Collection[str]]) -> None:
        if self._lease.compromise:
            raise self._taken()
        for folder, wanted in folders.items():
            self._complete(folder, set(wanted))
        for name, content in files.items():
            with open(os.path.join(self.staging, name), "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if not os.path.exists(self.path):
            os.rename(self.staging, self.path)
            return
        self._keep_users_files(files, folders)
        if not _exchange(self.staging, self.path):
            os.rename(self.path, self._replaced)
            os.rename(self.staging, self.path)
            shutil.rmtree(self._replaced, ignore_errors=True)

    def _beside(self, ending: str) -> str:
        parent, name = os.path.split(self.path)
        return os.path.join(parent, f".{name[:150]}.{ending}")

    def _acquire(self) -> contextlib.AbstractContextManager[object]:
        """Another host's lease lapses only once it has been watched for its whole term. A fresh one is not watched."""
        wait = _GRACE_SECONDS
        with contextlib.suppress(FileNotFoundError):
            if time.time() - os.path.getmtime(self._lease.lock_file) > _LEASE_SECONDS:
                wait += _LEASE_SECONDS
        try:
            return self._lease.acquire(timeout=wait)
        except filelock.Timeout:
            raise self._taken() from None

    def _taken(self) -> MtsError:
        return MtsError(f"another run is writing {self.label}. Wait for it to end, or give another --out.")

    def _clear_up_after_killed_run(self) -> None:
        if os.path.isdir(self._replaced) and not os.path.exists(self.path):
            os.rename(self._replaced, self.path)
        shutil.rmtree(self._replaced, ignore_errors=True)
        shutil.rmtree(self._all_staging, ignore_errors=True)

    def _complete(self, folder: str, wanted: set[str]) -> None:
        """Leave just the wanted files in a staged folder: those that were not written anew are the old ones."""
        staged = os.path.join(self.staging, folder)
        written = _listed(staged)
        for name in written - wanted:
            os.unlink(os.path.join(staged, name))
        for name in wanted - written:
            _link(os.path.join(self.path, folder, name), os.path.join(staged, name))

    def _keep_users_files(self, files: Collection[str], folders: Collection[str]) -> None:
        """Link all that no run wrote, such as a report, into the new analysis."""
        copy = functools.partial(shutil.copytree, symlinks=True, copy_function=_link, dirs_exist_ok=True)
        copy(self.path, self.staging, ignore=lambda folder, _: [*files, *folders] if folder == self.path else [])
        for name in _listed(self.path) & set(folders):
            old = os.path.join(self.path, name)
            copy(old, os.path.join(self.staging, name), ignore=lambda _, names: list(filter(is_ours, names)))


def _listed(folder: str) -> set[str]:
    return set(os.listdir(folder)) if os.path.isdir(folder) else set()


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _exchange(one: str, other: str) -> bool:
    """Swap two folders. Return False where the system or the file system, such as NFS, cannot do that in one step."""
    libc = ctypes.CDLL(None, use_errno=True)
    if hasattr(libc, "renameat2"):  # Linux
        failed = libc.renameat2(_AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other), _RENAME_EXCHANGE)
    elif hasattr(libc, "renamex_np"):  # macOS
        failed = libc.renamex_np(os.fsencode(one), os.fsencode(other), _RENAME_EXCHANGE)
    else:
        return False
    code = ctypes.get_errno()
    if failed and code not in _CANNOT_EXCHANGE:
        raise OSError(code, os.strerror(code))
    return not failed
