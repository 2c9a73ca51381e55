"""PREVIOUS_GTIDS (35) holds the GTIDs of all earlier logs (control_events.h).

    entry count 8; per entry: UUID 16, interval count 8, then (start 8, exclusive end 8) pairs

With tags, the first 8 bytes are 01, a 6-byte count, 01; and each UUID is followed by a tag's varint length and text.
"""

from mtsanalyze.binlog.events.header import field


def count_gtids(body: bytes) -> int:
    """The count orders a server's logs. In a body that is cut short, it covers those that are there."""
    tagged = body[7:8] == b"\x01"
    entries = field(body, 1, 6) if tagged else field(body, 0, 8)
    at = 8
    total = 0
    for _ in range(min(entries, len(body))):
        at += 16
        if tagged:
            at += 1 + field(body, at, 1) // 2
        intervals = field(body, at, 8)
        at += 8
        for _ in range(min(intervals, (len(body) - at) // 16)):
            total += field(body, at + 8, 8) - field(body, at, 8)
            at += 16
    return total
