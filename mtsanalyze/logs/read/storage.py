"""Where files are: on disk, or in an object store. Everything is opened read-only."""

import contextlib
import glob
import io
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from mtsanalyze.logs.read import remote_file
from mtsanalyze.logs.read.host import UncachedFile
from mtsanalyze.support import object_store
from mtsanalyze.support.errors import ArchivedObjectError, MtsError, reason
from mtsanalyze.support.object_store import is_url

_HEADS_AT_ONCE = 16
_HEADS_AHEAD = 512


@dataclass(frozen=True)
class Entry:
    path: str  # as the user would write it
    location: str  # absolute, for a task with another working directory
    size: int = 0
    version: str = ""  # changes when the file does
    is_folder: bool = False
    is_pipe: bool = False
    touched: int = 0  # a local file's ctime, which no copy can preserve
    head: bytes | None = field(default=None, repr=False)  # of an object, if it was fetched ahead


def unreadable(path: str, problem: OSError) -> MtsError:
    if isinstance(problem, ArchivedObjectError):
        remedy = "Restore it, or pass --skip-damaged to leave it out"
    elif isinstance(problem, PermissionError) and is_url(path):
        remedy = "Check the credentials and what they may read"
    elif isinstance(problem, PermissionError):
        remedy = "Run as a user who may read it, such as one in the mysql group"
    elif is_url(path):
        remedy = "Check the URL and the endpoint"
    else:
        remedy = "Check the path"
    return MtsError(f"cannot read {path}: {reason(problem)}. {remedy}.")


def archived_warning(path: str) -> str:
    return f"{path} is in an archive tier, and is left out. Restore it to have it read."


def look_up(path: str) -> Entry:
    if is_url(path):
        with object_store.as_os_errors():
            return _object(path, object_store.file_system(path).info(path))
    status = os.stat(path)
    is_folder = stat.S_ISDIR(status.st_mode)
    is_pipe = not is_folder and not stat.S_ISREG(status.st_mode)
    version = str(status.st_mtime_ns)
    return Entry(path, os.path.abspath(path), status.st_size, version, is_folder, is_pipe, status.st_ctime_ns)


def _object(url: str, facts: dict[str, Any]) -> Entry:
    version = str(facts.get("ETag") or facts.get("etag") or facts.get("mtime") or "")
    return Entry(url, url, facts.get("size") or 0, version, facts["type"] == "directory")


def matches(pattern: str) -> list[str]:
    if not is_url(pattern):
        return sorted(glob.glob(pattern, recursive=True))
    with object_store.as_os_errors():
        return [object_store.url_of(name, pattern) for name in object_store.file_system(pattern).glob(pattern)]


def walk(folder: str, on_error: Callable[[str, OSError], None], seen: set[str] | None = None) -> Iterator[Entry]:
    """The regular files below a folder. Links are followed, each folder once."""
    if is_url(folder):
        with object_store.as_os_errors():
            listed = object_store.file_system(folder).find(folder, detail=True)
        for name in sorted(listed):
            if not name.endswith("/"):
                yield _object(object_store.url_of(name, folder), listed[name])
        return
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


def with_heads(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Objects' first bytes are fetched many at a time, since each takes a round trip."""

    def fetched(entry: Entry) -> Entry:
        with contextlib.suppress(OSError):  # opening it will meet the error again, and report it
            return replace(entry, head=remote_file.read_range(entry.location, 0, min(entry.size, remote_file.HEAD)))
        return entry

    if not entries or not is_url(entries[0].location):
        yield from entries
        return
    with ThreadPoolExecutor(_HEADS_AT_ONCE) as pool:
        for first in range(0, len(entries), _HEADS_AHEAD):
            yield from pool.map(fetched, entries[first : first + _HEADS_AHEAD])


def open_file(entry: Entry, page_cache: bool = True) -> io.RawIOBase:
    if is_url(entry.location):
        return remote_file.RemoteFile(entry.location, entry.size, entry.head)
    if page_cache or entry.is_pipe:
        return open(entry.location, "rb", buffering=0)
    return UncachedFile(entry.location)


def read_range(entry: Entry, start: int, end: int) -> bytes:
    if is_url(entry.location):
        return remote_file.read_range(entry.location, start, end)
    with open(entry.location, "rb") as file:
        return os.pread(file.fileno(), end - start, start)
