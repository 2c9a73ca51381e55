"""Finds and opens files, on disk or in an object store. Everything is opened read-only."""

import contextlib
import glob
import os
import stat
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from mtsanalyze.binlog.buffers.window import Readable
from mtsanalyze.logs.read.host import uncached
from mtsanalyze.logs.read.pipes import ChunkStream
from mtsanalyze.support import object_store
from mtsanalyze.support.errors import ArchivedObjectError, MtsError, reason
from mtsanalyze.support.object_store import is_url

_HEAD = 1 << 14
_RANGE = 1 << 24
_ATTEMPTS = 4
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


def cannot_spool(path: str, temp_dir: str | os.PathLike[str] | None, problem: OSError) -> MtsError:
    return MtsError(
        f"cannot read {path} into {temp_dir or tempfile.gettempdir()}: {reason(problem)}. "
        "Check the source, or give --temp-dir a folder with room."
    )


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
    """Yields the regular files below a folder. Links are followed, each folder once."""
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
            return replace(entry, head=read_range(entry, 0, min(entry.size, _HEAD)))
        return entry

    if not entries or not is_url(entries[0].location):
        yield from entries
        return
    with ThreadPoolExecutor(_HEADS_AT_ONCE) as pool:
        for first in range(0, len(entries), _HEADS_AHEAD):
            yield from pool.map(fetched, entries[first : first + _HEADS_AHEAD])


def open_file(entry: Entry, page_cache: bool = True) -> contextlib.AbstractContextManager[Readable]:
    if is_url(entry.location):
        return contextlib.nullcontext(ChunkStream(_ranges(entry)))
    if page_cache or entry.is_pipe:
        return open(entry.location, "rb", buffering=0)
    return uncached(entry.location)


def _ranges(entry: Entry) -> Iterator[bytes]:
    """Read an object in ranges that grow, since the catalogue wants only its beginning. Large ones are read ahead."""
    fetcher = ThreadPoolExecutor(1)  # its thread ends when it is dropped
    chunk = read_range(entry, 0, min(entry.size, _HEAD)) if entry.head is None else entry.head
    start = len(chunk)
    while start < entry.size:
        end = min(entry.size, start + min(_RANGE, 31 * start))
        coming = fetcher.submit(read_range, entry, start, end) if start > _RANGE else None
        yield chunk
        chunk = coming.result() if coming else read_range(entry, start, end)
        start = end
    yield chunk


def read_range(entry: Entry, start: int, end: int) -> bytes:
    """A dropped connection costs one range of an object, which is asked for again."""
    if not is_url(entry.location):
        with open(entry.location, "rb") as file:
            return os.pread(file.fileno(), end - start, start)
    for attempt in range(1, _ATTEMPTS):
        try:
            return _fetch(entry.location, start, end)
        except (FileNotFoundError, PermissionError):
            raise
        except OSError:
            time.sleep(0.1 * 3**attempt)
    return _fetch(entry.location, start, end)


def _fetch(url: str, start: int, end: int) -> bytes:
    if end <= start:
        return b""
    with object_store.as_os_errors():
        content: bytes = object_store.file_system(url).cat_file(url, start=start, end=end)
    if len(content) != end - start:
        raise ConnectionError(f"it broke off or changed at offset {start + len(content)}")
    return content
