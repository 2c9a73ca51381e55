"""Cut, joined and damaged streams, in each format."""

import bz2
import contextlib
import gzip
import io
import lzma
import random
import zlib

import pytest
import zstandard

from mtsanalyze.logs.read.compression import BrokenCompression, decompress, whole
from mtsanalyze.logs.read.pipes import ByteStream
from mtsanalyze.support.errors import MtsError

PLAIN = random.Random(1).randbytes(150_000).hex().encode()
# Each with a compressor, and a decompressor that gives all that a cut stream holds.
FORMATS = {
    "gzip": (gzip.compress, lambda: zlib.decompressobj(31)),
    "zstd": (zstandard.compress, lambda: zstandard.ZstdDecompressor().decompressobj()),
    "xz": (lambda plain: lzma.compress(plain, preset=0), lzma.LZMADecompressor),
    "bzip2": (lambda plain: bz2.compress(plain, 1), bz2.BZ2Decompressor),
}
each_format = pytest.mark.parametrize("name", FORMATS)


def read(name, packed):
    cuts = []
    plain = b"".join(decompress(ByteStream(io.BytesIO(packed)), name, lambda: cuts.append(True)))
    return plain, bool(cuts)


@each_format
def test_joined_streams_with_padding(name):
    packed = FORMATS[name][0](PLAIN)
    assert read(name, packed + packed + bytes(200_000) + packed + bytes(4)) == (PLAIN * 3, False)


@each_format
def test_a_cut_stream_gives_what_it_holds_and_says_so(name):
    compress, reference = FORMATS[name]
    packed = compress(PLAIN)
    cut = packed[: len(packed) * 3 // 4]
    plain, is_cut = read(name, cut)
    assert is_cut
    assert PLAIN.startswith(plain)
    assert len(plain) >= len(reference().decompress(cut)) > 0
    with pytest.raises(MtsError, match="cut short"):
        whole(cut, "schema.sql")


@each_format
def test_a_damaged_later_stream_is_met_at_its_offset(name):
    packed = FORMATS[name][0](PLAIN)
    got = 0
    with pytest.raises(BrokenCompression):
        for chunk in decompress(ByteStream(io.BytesIO(packed + b"??" + packed[2:])), name, contextlib.nullcontext):
            got += len(chunk)
    assert got == len(PLAIN)


def test_skippable_zstd_frames():
    skippable = b"\x50\x2a\x4d\x18\x04\0\0\0size"
    assert whole((skippable + zstandard.compress(PLAIN)) * 2, "dump") == PLAIN * 2


def test_a_dump_that_inflates_past_the_limit():
    with pytest.raises(MtsError, match="over 2 MiB"):
        whole(gzip.compress(bytes(3 << 20)), "dump", limit=2 << 20)
