"""Where files are. Everything is opened read-only."""

import glob
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from mtsanalyze.errors import MtsError, reason


@dataclass(frozen=True)
class Entry:
    path: str  # as the user would write it
    location: str  # absolute, for a task with another working directory
    size: int = 0
    version: str = ""  # changes when the file does
    is_folder: bool = False
    is_pipe: bool = False


def unreadable(path: str, problem: OSError) -> MtsError:
    denied = isinstance(problem, PermissionError)
    remedy = "Run as a user who may read it, such as one in the mysql group" if denied else "Check the path"
    return MtsError(f"cannot read {path}: {reason(problem)}. {remedy}.")


def look_up(path: str) -> Entry:
    status = os.stat(path)
    is_folder = stat.S_ISDIR(status.st_mode)
    is_pipe = not is_folder and not stat.S_ISREG(status.st_mode)
    return Entry(path, os.path.abspath(path), status.st_size, str(status.st_mtime_ns), is_folder, is_pipe)


def matches(pattern: str) -> list[str]:
    return sorted(glob.glob(pattern, recursive=True))


def walk(folder: str, on_error: Callable[[str, OSError], None], seen: set[str] | None = None) -> Iterator[Entry]:
    """The regular files below a folder. Links are followed, each folder once."""
    seen = set() if seen is None else seen
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        try:
            entry = look_up(path)
            if entry.is_folder:
                yield from walk(path, on_error, seen)
            elif not entry.is_pipe:
                yield entry
        except OSError as problem:
            on_error(path, problem)


def open_file(location: str) -> BinaryIO:
    return open(location, "rb", buffering=0)


def read_tail(entry: Entry, size: int) -> bytes:
    with open_file(entry.location) as file:
        file.seek(max(0, entry.size - size))
        return file.read(size)
