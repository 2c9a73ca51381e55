"""A tar archive holds its members in any order, and is read once. Logs that must be read in order wait for that."""

import contextlib
import io
import posixpath
import tarfile
import tempfile
from collections.abc import Iterator
from typing import IO

from mtsanalyze.logs.read.compression import BrokenCompression
from mtsanalyze.logs.read.log_file import LogFile, describe
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.logs.read.pipes import ByteStream, ChunkStream
from mtsanalyze.logs.read.storage import Entry, cannot_spool
from mtsanalyze.logs.read.unwrap import unwrap
from mtsanalyze.support.errors import MtsError

_CHUNK = 1 << 16
_HEAD = 1 << 20  # holds a whole block of bzip2

Member = tuple[Entry, ByteStream]


def members(archive: Entry, source: ByteStream, reading: Reading, warnings: list[str]) -> Iterator[Member]:
    """Yield the regular files. Logs that depend on those before them come last, in the order of their numbers.

    Until then they wait in a temporary file that has no name, still compressed or encrypted if they were.
    """
    waiting: list[tuple[LogFile, int, int]] = []  # each with its offset and size in that file
    broken = None
    with contextlib.ExitStack() as resources:
        try:
            for member, stream in _as_stored(archive, source, warnings):
                log = _log_in(member, stream, reading)
                if not (log and (log.relay or reading.follows_ddl)):
                    yield member, stream
                    continue
                if not waiting:
                    file = resources.enter_context(tempfile.TemporaryFile(dir=reading.temp_dir))
                start = file.tell()
                file.writelines(stream.chunks(_CHUNK))
                file.flush()
                waiting.append((log, start, file.tell() - start))
        except BrokenCompression as problem:  # under --skip-damaged, the logs before the damage count
            broken = problem
        except OSError as problem:
            raise cannot_spool(archive.path, reading.temp_dir, problem) from None
        for log, start, size in sorted(waiting, key=lambda each: _place_of(each[0])):
            file.seek(start)
            yield log.entry, ByteStream(ChunkStream(_chunks(file, size)))
    if broken:
        raise broken


def _as_stored(archive: Entry, source: ByteStream, warnings: list[str]) -> Iterator[Member]:
    """The members' names are only labels: nothing is written under them."""
    cut = f"{archive.path} is cut short or broken; later members, if there were any, are left out. Copy it again."
    try:
        with tarfile.open(fileobj=source, mode="r|", bufsize=_CHUNK) as tar:  # type: ignore[call-overload]
            while member := tar.next():
                tar.members.clear()  # or it would remember them all
                if member.isreg():
                    name = posixpath.normpath("/" + member.name)
                    chunks = _chunks(tar.extractfile(member) if member.issparse() else tar.fileobj, member.size)
                    entry = Entry(archive.path + name, archive.location + name, member.size)
                    yield entry, ByteStream(ChunkStream(chunks))
            if tar.fileobj.tell() < tar.offset + tarfile.BLOCKSIZE or any(tar.fileobj.read(tarfile.BLOCKSIZE)):
                warnings.append(cut)  # tarfile takes a bad header for the end
    except tarfile.TarError:
        warnings.append(cut)


def _log_in(member: Entry, stream: ByteStream, reading: Reading) -> LogFile | None:
    """Describe the member without consuming it. Whatever is wrong with it is reported when it is read."""
    head = ByteStream(io.BytesIO(stream.peek(min(member.size, _HEAD))))
    with contextlib.suppress(MtsError, BrokenCompression), unwrap(head, member.path, reading.keys) as contents:
        if contents.is_binlog or contents.text:
            return describe(member, contents)
    return None


def _place_of(log: LogFile) -> tuple[str, str, int, int]:
    return log.folder, log.base, log.number or 0, log.created


def _chunks(file: IO[bytes], size: int) -> Iterator[bytes]:
    while size and (chunk := file.read(min(size, _CHUNK))):
        size -= len(chunk)
        yield chunk
