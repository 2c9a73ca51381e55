"""This turns the dump's packets back into the bytes of the log.

packet: length 3, sequence 1, payload. A payload is 00 and an event, ff and an error, or fe for the end.
One of 0xffffff bytes continues in the next packet, which has no marker.
"""

from mtsanalyze.binlog.buffers.wire import byte, copy, uint
from mtsanalyze.binlog.events import header
from mtsanalyze.support.compiled import Bytes, Ints, kernel

HEADER = 4
EVENT = 0x00
END = 0xFE
ERROR = 0xFF
FULL = 0xFFFFFF

# The slots of `state`.
LEFT = 0  # bytes of the present packet that are still to come
CONTINUES = 1  # whether the next packet goes on with the same event
POSITION = 2  # in the log
EVENT_START = 3
STATE_SIZE = 4


@kernel
def unpack(packets: Bytes, state: Ints, log: Bytes) -> tuple[int, int, bool]:
    """Return the bytes used, the bytes of log made, and whether a packet that is about the dump itself comes next."""
    at = 0
    made = 0
    while made < len(log):
        if not state[LEFT]:
            if len(packets) - at < HEADER:
                break
            length = uint(packets, at, 3)
            if not state[CONTINUES]:
                if len(packets) - at < HEADER + min(length, 1 + header.HEADER_LENGTH):
                    break
                if length <= header.HEADER_LENGTH or byte(packets, at + HEADER) != EVENT:
                    return at, made, True
                event = packets[at + HEADER + 1 :]
                kind = byte(event, header.TYPE_AT)
                if kind in (header.HEARTBEAT, header.HEARTBEAT_V2) or (
                    kind in (header.ROTATE, header.FORMAT_DESCRIPTION) and uint(event, header.LOG_POS_AT, 4) == 0
                ):
                    return at, made, True
                state[EVENT_START] = state[POSITION]
            marker = 1 - state[CONTINUES]
            at += HEADER + marker
            state[LEFT] = length - marker
            state[CONTINUES] = length == FULL
        count = min(state[LEFT], len(packets) - at, len(log) - made)
        if state[LEFT] and not count:
            break
        made = copy(log, made, packets[at : at + count])
        at += count
        state[LEFT] -= count
        state[POSITION] += count
    return at, made, False
