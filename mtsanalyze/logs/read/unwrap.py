"""Peeling a file down to what it holds: a binary log, mysqlbinlog's text, a tar archive or something else."""

import codecs
import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from mtsanalyze.binlog.events.header import MAGIC
from mtsanalyze.binlog.text.sniff import TextStyle, sniff
from mtsanalyze.logs.read import compression, encryption
from mtsanalyze.logs.read.encryption import Keyring
from mtsanalyze.logs.read.pipes import ByteStream, ChunkStream, read_ahead
from mtsanalyze.support import files

HEAD = 1 << 12
_TEXT_HEAD = 1 << 14
_MOST_LAYERS = 3
_TAR_MAGIC_AT = 257


@dataclass
class Contents:
    source: ByteStream
    compression: str | None = None
    encrypted: bool = False
    text: TextStyle | None = None
    cut: bool = False  # the compressed stream has no proper end

    @property
    def is_binlog(self) -> bool:
        return self.source.peek(len(MAGIC)) == MAGIC

    @property
    def is_tar(self) -> bool:
        return not self.is_binlog and self.source.peek(HEAD).startswith(b"ustar", _TAR_MAGIC_AT)


@contextlib.contextmanager
def unwrap(source: ByteStream, label: str, keyring: Keyring | None) -> Iterator[Contents]:
    if source.peek(HEAD).startswith(MAGIC):
        yield Contents(source)
        return
    contents = Contents(source)
    done = threading.Event()

    def on_cut() -> None:
        contents.cut = True

    def stack(chunks: Iterator[bytes]) -> None:
        contents.source = ByteStream(ChunkStream(read_ahead(chunks, done)))

    try:
        for _ in range(_MOST_LAYERS):
            if layer := compression.compression_of(contents.source.peek(HEAD)):
                contents.compression = layer
                stack(compression.decompress(contents.source, layer, on_cut))
        if contents.source.peek(HEAD).startswith(encryption.ENCRYPTED_MAGIC):
            contents.encrypted = True
            stack(encryption.decrypt(contents.source, label, keyring))
        if not contents.is_binlog and not contents.is_tar:
            if chunks := _as_plain_text(contents.source):
                stack(chunks)
            contents.text = sniff(contents.source.peek(_TEXT_HEAD))
        yield contents
    finally:
        done.set()


def _as_plain_text(source: ByteStream) -> Iterator[bytes] | None:
    """Returns the text as UTF-8 with LF line ends, or None if it is that already."""
    head = source.peek(HEAD)
    encoding = files.encoding_of(head)
    if encoding != "utf-8-sig":
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        return _with_lf(decoder.decode(chunk).encode() for chunk in source.chunks())
    if head.startswith(codecs.BOM_UTF8):
        source.read(len(codecs.BOM_UTF8))
    return _with_lf(source.chunks()) if b"\r" in head.partition(b"\n")[0] else None


def _with_lf(chunks: Iterator[bytes]) -> Iterator[bytes]:
    after_cr = False
    for chunk in filter(None, chunks):
        rest = chunk.removeprefix(b"\n") if after_cr else chunk
        after_cr = chunk.endswith(b"\r")
        yield rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
