"""Decides where compiled code and Java's class archive are kept. Losing them only makes the next run slower."""

import contextlib
import functools
import os
import stat
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

VARIABLE = "NUMBA_CACHE_DIR"
_UNUSED_SECONDS = 30 * 24 * 3600


def _wanted_folder() -> Path:
    of_user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get(VARIABLE) or Path(of_user, "mtsanalyze"))


def _spare_folder() -> Path:
    """Returns the folder for an account that has no home, as in many containers."""
    return Path(tempfile.gettempdir(), f"mtsanalyze-cache-{os.getuid()}")


def _is_private(folder: Path) -> bool:
    """The cache holds code that we run, and anyone can make a folder among the temporary files."""
    status = folder.lstat()
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077


@functools.cache
def cache_folder() -> Path | None:
    """Returns the folder to write to, or None if there is none."""
    with contextlib.suppress(OSError):
        wanted = _wanted_folder()
        if not str(wanted).startswith("~"):  # which stays as it is where there is no home
            wanted.mkdir(0o700, parents=True, exist_ok=True)
            if os.access(wanted, os.W_OK):
                return wanted.absolute()
    with contextlib.suppress(OSError):
        spare = _spare_folder()
        spare.mkdir(0o700, exist_ok=True)
        if _is_private(spare) and os.access(spare, os.W_OK):
            return spare
    return None


def folders_to_read() -> list[Path]:
    """A read-only image may come with a cache that was filled when the image was built."""
    return [folder for folder in (cache_folder(), _wanted_folder()) if folder and folder.is_absolute()]


def mark_as_used(entry: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(entry)


def remove_unused(entries: Iterable[Path], most: int) -> None:
    """Keeps the `most` entries that were used last, unless they have not been used for a month."""
    used = {}
    for entry in entries:
        with contextlib.suppress(OSError):
            used[entry] = entry.stat().st_mtime
    for rank, entry in enumerate(sorted(used, key=used.__getitem__, reverse=True)):
        if rank >= most or time.time() - used[entry] > _UNUSED_SECONDS:
            with contextlib.suppress(OSError):
                entry.unlink()


_has_warned = False


def warn_of_no_cache(why: str = "it is not writable") -> None:
    global _has_warned
    if not _has_warned:
        _has_warned = True
        say(
            f"warning: cannot keep compiled code in {cache_folder() or _wanted_folder()}: {why}. "
            f"Every run compiles it again until there is room, or {VARIABLE} names a writable folder."
        )


def say(line: str) -> None:
    """A remark on the cache is no part of a result, so it goes straight to standard error."""
    if sys.stderr:
        with contextlib.suppress(OSError):
            print(line, file=sys.stderr, flush=True)
