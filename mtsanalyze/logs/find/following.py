"""Logs that are still growing come one after another, each as a stream that waits until the server moves on."""

import os
import time
from collections.abc import Callable, Iterator

from mtsanalyze.binlog.buffers.window import Readable
from mtsanalyze.logs.live.account import Account
from mtsanalyze.logs.live.dump import Dump
from mtsanalyze.logs.read import encryption, storage
from mtsanalyze.logs.read.log_file import LogFile, split_name
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.logs.read.pipes import ByteStream, ChunkStream
from mtsanalyze.support.errors import MtsError

_PAUSE = 0.1
_COARSEST_CLOCK = 2e9  # nanoseconds within which a folder may change again and keep its time of change


def from_server(
    account: Account,
    first: str,
    on_idle: Callable[[str | None], None],
    size: int | None = None,
    on_present: Callable[[], None] = lambda: None,
) -> Iterator[tuple[str, Readable]]:
    """`on_present` is called when all has been read that the server had at the start: `size` bytes of `first`."""
    dump = Dump(account, first, follow=True, on_idle=on_idle)
    stream = _UpToThePresent(dump, size, on_present)
    for name in dump.files():
        yield name, stream


class _UpToThePresent:
    """No read reaches past the present, so the reader has dealt with all before it when it asks for more."""

    def __init__(self, dump: Dump, size: int | None, on_present: Callable[[], None]) -> None:
        self._dump = dump
        self._left = size  # None if the account may not list the logs
        self._on_present: Callable[[], None] | None = on_present

    def readinto(self, buffer: memoryview, /) -> int:
        count = self._dump.readinto(buffer[: self._left or None])
        if self._on_present and (self._left == 0 or self._dump.has_caught_up):
            self._on_present()
            self._on_present = None
        if self._left:
            self._left = max(0, self._left - count)
        return count


def from_folder(newest: LogFile, reading: Reading, on_idle: Callable[[], None]) -> Iterator[tuple[str, Readable]]:
    if newest.compression or newest.text or newest.spooled or newest.number is None or not os.path.isdir(newest.folder):
        raise MtsError(f"{newest.entry.path} is not being written by a server. Give its data folder, or mysql://.")
    path: str | None = newest.entry.location
    while path:
        try:
            with open(path, "rb", buffering=0) as file:
                growing = _Growing(file, path, on_idle)
                source = ByteStream(growing)
                if source.peek(len(encryption.ENCRYPTED_MAGIC)) == encryption.ENCRYPTED_MAGIC:
                    source = ByteStream(ChunkStream(encryption.decrypt(source, path, reading.keys)))
                yield os.path.basename(path), source
                while source.read():
                    pass
        except OSError as problem:
            raise storage.unreadable(path, problem) from None
        path = growing.successor


class _Growing:
    def __init__(self, file: Readable, path: str, on_idle: Callable[[], None]) -> None:
        self._file = file
        self._path = path
        self._on_idle = on_idle
        self._inode = os.stat(path).st_ino
        self._folder_changed = 0
        self.successor: str | None = None

    def readinto(self, buffer: memoryview, /) -> int:
        while not (count := self._file.readinto(buffer)) and not self.successor:
            self.successor = self._find_successor()  # then once more: the log may have grown just before it appeared
            if not self.successor:
                self._on_idle()
                time.sleep(_PAUSE)
        return count or 0

    def _find_successor(self) -> str | None:
        folder, name = os.path.split(self._path)
        changed = os.stat(folder).st_mtime_ns
        if changed == self._folder_changed and time.time_ns() - changed > _COARSEST_CLOCK:
            return None
        self._folder_changed = changed
        base, number = split_name(name)
        logs = _logs_in(folder, base)
        later = [other for other in logs if other > (number or 0)]
        if later:
            return logs[min(later)]
        was_reset = not os.path.exists(self._path) or os.stat(self._path).st_ino != self._inode
        return logs[min(logs)] if was_reset and logs else None


def _logs_in(folder: str, base: str) -> dict[int, str]:
    """Give the paths of the logs with this base name, by number."""
    logs: dict[int, str] = {}
    for name in sorted(os.listdir(folder)):
        its_base, number = split_name(name)
        if name[-1].isdigit() and its_base == base and number:
            logs.setdefault(number, os.path.join(folder, name))
    return logs
