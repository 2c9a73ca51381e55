"""TRANSACTION_PAYLOAD (40) holds a transaction's events, compressed and without checksums (control_events.h).

(field, length, value) triples, each part packed, ended by a lone field 0; then the data
"""

from mtsanalyze.binlog.buffers.wire import Malformed, byte, copy, packed
from mtsanalyze.binlog.events import header
from mtsanalyze.support.compiled import Bytes, Ints, kernel

COMPRESSION_FIELD = 2
UNCOMPRESSED_SIZE_FIELD = 3
ZSTD = 0
NO_COMPRESSION = 255


@kernel
def gather_payloads(
    data: Bytes, starts: Ints, header_length: int, checksum_length: int, joined: Bytes, sizes: Ints
) -> tuple[int, int]:
    """Copies the payloads among these events into `joined`, and the size that each announces into `sizes`.

    Returns the bytes copied, and the compression, which all must share.
    """
    end = count = 0
    shared = ZSTD
    for i in range(len(starts) - 1):
        if byte(data, starts[i] + header.TYPE_AT) != header.TRANSACTION_PAYLOAD:
            continue
        body = data[starts[i] + header_length : starts[i + 1] - checksum_length]
        compression = ZSTD
        size = -1
        field, at = packed(body, 0)
        while field:
            length, at = packed(body, at)
            if field == COMPRESSION_FIELD:
                compression = packed(body, at)[0]
            elif field == UNCOMPRESSED_SIZE_FIELD:
                size = packed(body, at)[0]
            field, at = packed(body, at + length)
        if compression not in (ZSTD, NO_COMPRESSION) or (count and compression != shared):
            raise Malformed
        shared = compression
        sizes[count] = len(body) - at if compression == NO_COMPRESSION else size
        end = copy(joined, end, body[at:])
        count += 1
    return end, shared
