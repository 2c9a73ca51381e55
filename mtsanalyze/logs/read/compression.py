"""gzip, zstd, xz and bzip2: known by content, and streamed in bounded memory.

The libraries' own file readers lose data. zlib-ng's drops what it has decoded when it meets a cut, and lzma's and bz2's
end in silence at padding, or at a later stream whose beginning is damaged. So one loop drives their decompressors.
"""

import bz2
import io
import itertools
import lzma
import sys
from collections.abc import Callable, Iterator
from typing import Protocol

from zlib_ng import zlib_ng

from mtsanalyze.binlog.buffers.window import CHUNK
from mtsanalyze.logs.read.pipes import ByteStream
from mtsanalyze.support.errors import MtsError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".xz", ".bz2")
_MAGICS = {
    "gzip": (b"\x1f\x8b",),
    "zstd": (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"),  # the second is the skippable frame that pzstd begins with
    "xz": (b"\xfd7zXZ\0",),
    "bzip2": tuple(b"BZh%d" % level for level in range(1, 10)),
}
_UNSUPPORTED = {"zip": b"PK\x03\x04", "lz4": b"\x04\x22\x4d\x18", "7z": b"7z\xbc\xaf", "xbstream": b"XBSTCK01"}
_MEMORY_BITS = 29
_INPUT = 1 << 17
_FIRST_OUTPUT = 1 << 14  # small, since most readers only want to know what the file is


class BrokenCompression(Exception):
    """A decompressor has refused its input."""


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Gzip:
    """This gives zlib's decompressor the interface of the other three."""

    def __init__(self) -> None:
        self._zlib = zlib_ng.decompressobj(31)
        self.eof = False
        self.needs_input = True
        self.unused_data = b""

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        plain = self._zlib.decompress(data or self._zlib.unconsumed_tail, max_length)
        self.eof = self._zlib.eof
        self.unused_data = self._zlib.unused_data
        self.needs_input = not self._zlib.unconsumed_tail and len(plain) < max_length
        return plain


_DECOMPRESSORS: dict[str, Callable[[], _Decompressor]] = {
    "gzip": _Gzip,
    "zstd": lambda: zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: _MEMORY_BITS}),
    "xz": lambda: lzma.LZMADecompressor(memlimit=1 << _MEMORY_BITS),
    "bzip2": bz2.BZ2Decompressor,
}


def compression_of(head: bytes) -> str | None:
    return next((name for name, magics in _MAGICS.items() if head.startswith(magics)), None)


def unsupported_format(head: bytes) -> str | None:
    return next((name for name, magic in _UNSUPPORTED.items() if head.startswith(magic)), None)


def without_suffix(name: str) -> str:
    while name.lower().endswith(SUFFIXES) and name.rfind(".") > 0:
        name = name.rpartition(".")[0]
    return name


def decompress(source: ByteStream, compression: str, on_cut: Callable[[], None]) -> Iterator[bytes]:
    """A stream that is cut short gives what it holds."""
    decompressor = _DECOMPRESSORS[compression]()
    inputs = source.chunks(_INPUT)
    size = _FIRST_OUTPUT
    while True:
        data = b""
        if decompressor.eof:  # parallel compressors and `cat` join several streams
            data = _after_padding(decompressor.unused_data, inputs)
            if not data:
                return
            decompressor = _DECOMPRESSORS[compression]()
        elif decompressor.needs_input:
            data = next(inputs, b"")
            if not data:
                on_cut()
                return
        try:
            plain = decompressor.decompress(data, size)
        except (zlib_ng.error, zstd.ZstdError, lzma.LZMAError, OSError) as problem:  # bz2 raises OSError
            raise BrokenCompression(f"its {compression} data is broken ({problem})") from None
        yield plain
        size = CHUNK


def _after_padding(unused: bytes, inputs: Iterator[bytes]) -> bytes:
    for chunk in itertools.chain([unused], inputs):
        if data := chunk.lstrip(b"\0"):
            return data
    return b""


def whole(content: bytes, label: str, limit: int = 1 << 28) -> bytes:
    """Returns a small file, such as a dump, decompressed if it needs that."""
    compression = compression_of(content)
    if not compression:
        return content

    def refuse_cut() -> None:
        raise BrokenCompression(f"its {compression} data is cut short")

    plain = bytearray()
    try:
        for chunk in decompress(ByteStream(io.BytesIO(content)), compression, refuse_cut):
            plain += chunk
            if len(plain) >= limit:
                raise MtsError(f"{label} inflates to over {limit >> 20} MiB. Dump it with --no-data.")
    except BrokenCompression as problem:
        raise MtsError(f"cannot read {label}: {problem}. Copy it again.") from None
    return bytes(plain)
