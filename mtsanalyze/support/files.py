"""Reads the small files that people write by hand, and makes output appear whole or not at all."""

import codecs
import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from mtsanalyze.support.errors import MtsError, reason

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


def as_list(paths: Paths) -> list[str]:
    return [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]


def encoding_of(head: bytes) -> str:
    """Tells UTF-8 from the UTF-16 that PowerShell and Notepad write, with or without a byte order mark."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even = head[0:16:2]
    odd = head[1:16:2]
    if len(head) >= 16 and all(even) and not any(odd):
        return "utf-16-le"
    if len(head) >= 16 and all(odd) and not any(even):
        return "utf-16-be"
    return "utf-8-sig"


def to_text(content: bytes) -> str:
    encoding = encoding_of(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        text = content.decode("cp1252" if encoding == "utf-8-sig" else encoding, "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")


def read_small(path: PathLike, what: str, limit: int = 1 << 28) -> bytes:
    """`-` is standard input."""
    try:
        if os.fspath(path) != "-":
            with open(path, "rb") as file:
                content = file.read(limit + 1)
        elif sys.stdin is None:
            raise MtsError(f"cannot read {what}: standard input is closed. Give a file.")
        else:
            content = sys.stdin.buffer.read(limit + 1)
    except OSError as problem:
        raise MtsError(f"cannot read {what} {path}: {reason(problem)}. Check the path and its permissions.") from None
    if len(content) > limit:
        raise MtsError(f"{path} is over {limit >> 20} MiB, too large for {what}. Check the path.")
    return content


def check_writable(path: PathLike) -> None:
    """Fails before the slow work, not after it."""
    target = Path(path)
    if target.is_dir():
        raise MtsError(f"{path} is a folder. Give a file name.")
    if target.is_file():
        with contextlib.suppress(OSError), target.open("rb") as file:
            if file.read(4)[1:] == b"bin":
                raise MtsError(f"{path} is a binary log, which will not be overwritten. Give another file name.")
    parent = next(folder for folder in target.absolute().parents if folder.exists())
    if not _is_special(target) and not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise MtsError(f"cannot write {path}: {parent} is not a writable folder. Give another path.")


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Gives a hidden name to write to. That file becomes `path` if the block ends well, and is deleted if not."""
    target = Path(path)
    partial = target.with_name(f".{target.name[:50]}.{os.urandom(8).hex()}.partial")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: PathLike, text: str) -> None:
    target = Path(path)
    content = text.encode("utf-8", "backslashreplace")
    try:
        if _is_special(target):  # such as /dev/stdout, which a rename would replace
            target.write_bytes(content)
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as partial:
            partial.write_bytes(content)
    except OSError as problem:
        raise MtsError(f"cannot write {path}: {reason(problem)}. Free some space or give another path.") from None


def _is_special(path: Path) -> bool:
    return path.exists() and not path.is_file()


def writable_folder(path: PathLike) -> str:
    if not (os.path.isdir(path) and os.access(path, os.W_OK)):
        raise MtsError(f"{path} is not a writable folder. Create it, or give another.")
    return os.path.abspath(path)
