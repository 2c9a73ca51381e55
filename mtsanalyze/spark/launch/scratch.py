"""A private folder holds all the temporary files of one JVM."""

import contextlib
import fcntl
import os
import shutil
import socket
import tempfile
from pathlib import Path

from mtsanalyze.support.errors import MtsError, reason

_LEAST_ROOM = 8 << 20  # Java unpacks its native libraries here. Without any room it neither starts nor ends.
_SEPARATORS = ",:"  # They divide spark.local.dir and PYTHONPATH, neither of which can be quoted.


class Scratch:
    def __init__(self, temp_dir: str | None) -> None:
        self._parent = temp_dir or tempfile.gettempdir()
        prefix = f"mtsanalyze-spark-{socket.gethostname()}."  # A lock on a folder is not seen by other machines.
        try:
            self._folder = Path(tempfile.mkdtemp(prefix=prefix, dir=self._parent))
            self._lock = os.open(self._folder, os.O_RDONLY)
            self.path = self._folder
            if any(letter in _SEPARATORS for letter in str(self._folder)):
                self.path = Path("/tmp", self._folder.name)
                self.path.symlink_to(self._folder)
        except OSError as problem:
            raise MtsError(
                f"cannot write to the temporary folder {self._parent}: {reason(problem)}. Give --temp-dir another."
            ) from None
        with contextlib.suppress(OSError):  # Where there are no locks, no folder is taken for abandoned either.
            fcntl.flock(self._lock, fcntl.LOCK_EX)
            for folder in Path(self._parent).glob(f"{prefix}????????"):
                _remove_if_abandoned(folder)

    def lack_of_room(self) -> MtsError | None:
        if not self._folder.exists() or shutil.disk_usage(self._folder).free >= _LEAST_ROOM:
            return None
        return MtsError(f"the temporary folder {self._parent} is full. Free some space, or give --temp-dir another.")

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        if self.path != self._folder:
            self.path.unlink(missing_ok=True)
        os.close(self._lock)


def _remove_if_abandoned(folder: Path) -> None:
    """A run that was killed leaves its folder behind, unlocked. One that is still empty may be about to be locked."""
    with contextlib.suppress(OSError):
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            if os.fstat(handle).st_uid == os.getuid() and os.listdir(handle):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
        finally:
            os.close(handle)
