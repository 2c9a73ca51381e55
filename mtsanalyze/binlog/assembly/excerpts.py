"""Sets aside a sample of what transactions do to their tables, for Python to put into words.

An excerpt is: event type 1, plan 4, is_long 1, size of the bitmap 2, a bitmap of the changed columns, the statement.
Of a long statement it has the first HEAD bytes and the last TAIL.

Writes of one kind to one table form a stratum. The first of a stratum are all taken, and then ever fewer, so a rare
write is seen and a common one costs little. The choice depends only on the log so far, never on how it is read.
"""

from typing import NamedTuple

import numpy as np

from mtsanalyze.binlog.buffers import digests, names
from mtsanalyze.binlog.buffers.names import Names
from mtsanalyze.binlog.buffers.room import new_record
from mtsanalyze.binlog.buffers.wire import byte, copy, fill, has, packed, take, view
from mtsanalyze.binlog.events import header, rows
from mtsanalyze.binlog.events.table_map import MAX_COLUMNS
from mtsanalyze.support.compiled import Bytes, Ints, Record, helper, inlined, record_type

HEAD = 2048
TAIL = 1024
TYPE_AT = 0
PLAN_AT = 1
IS_LONG_AT = 5
BITMAP_SIZE_AT = 6
BITMAP_AT = 8
MANY_ROWS = 100  # from so many in one table, a transaction is of another stratum

_LONGEST = BITMAP_AT + MAX_COLUMNS // 8 + HEAD + TAIL
_MOST_WAITING = 1024
_STRATA = 4096
_TAKEN_PER_STEP = 32  # of a stratum, before one more is passed over between two
_LONGEST_STRIDE = 256
# With thousands of tables all strata are young, so the log's sample as a whole thins them too. It does that by degrees,
# and never faster than a stratum grows, so that no write stands for most of its stratum.
_TAKEN_PER_STEP_OF_ALL = 128
_GOLDEN_RATIO = 40503  # of 2**16: its multiples spread evenly, and keep step with no pattern in the workload

STATE = record_type("taken", "statement_size", "is_long")


class Crowded(Exception):
    """There is no room for another excerpt. The caller takes them away, and feeds the same event again."""


class Excerpts(NamedTuple):
    state: Record
    seen: Ints  # the writes so far, by stratum
    statement: Bytes  # that the next rows events belong to
    starts: Ints  # of the values in a row's two images
    waiting: Names
    owners: Ints  # of each that is waiting, the place of its table's counts


def empty() -> Excerpts:
    text = np.empty(_MOST_WAITING * _LONGEST, np.uint8)
    waiting = Names(text, np.zeros(_MOST_WAITING + 1, np.int64), np.zeros(1, np.int64))
    return Excerpts(
        state=new_record(STATE),
        seen=np.zeros(_STRATA, np.int64),
        statement=np.empty(HEAD + TAIL, np.uint8),
        starts=np.zeros(2 * MAX_COLUMNS, np.int64),
        waiting=waiting,
        owners=np.zeros(_MOST_WAITING, np.int64),
    )


def start_again(excerpts: Excerpts) -> None:
    excerpts.state["taken"] = 0
    excerpts.seen[:] = 0


@inlined
def check_room(excerpts: Excerpts) -> None:
    if excerpts.waiting.used[0] == _MOST_WAITING:
        raise Crowded


@inlined
def keep_statement(state: Record, kept: Bytes, text: Bytes) -> None:
    state.is_long = len(text) > HEAD + TAIL
    end = copy(kept, 0, text[:HEAD])
    state.statement_size = copy(kept, end, text[max(end, len(text) - TAIL) :])


@inlined
def forget_statement(state: Record) -> None:
    state.statement_size = 0
    state.is_long = False


@inlined
def offer(state: Record, seen: Ints, table_digest: int, kind: int, is_rare: bool) -> int:
    """Returns how many writes this one is to stand for, or 0 if it is passed over."""
    digest = digests.mix(table_digest, kind)
    stratum = np.uint64(digest & (_STRATA - 1))
    count = seen[stratum]
    seen[stratum] = count + 1
    steps = count // _TAKEN_PER_STEP
    if not is_rare:
        steps = max(steps, min(state.taken // _TAKEN_PER_STEP_OF_ALL, count // 2))
    stride = min(1 + steps, _LONGEST_STRIDE)
    draw = ((count + (digest >> 48)) * _GOLDEN_RATIO) & 0xFFFF
    return stride if draw * stride <= 0xFFFF else 0


@helper
def add(excerpts: Excerpts, event_type: int, plan: int, bitmap_size: int, owner: int) -> int:
    """Completes an excerpt whose bitmap is in place. Returns what marks its owner until it is described."""
    state = excerpts.state
    waiting = excerpts.waiting
    start = waiting.ends[waiting.used[0]]
    fields = event_type | plan << 8 * PLAN_AT | state.is_long << 8 * IS_LONG_AT | bitmap_size << 8 * BITMAP_SIZE_AT
    for at in range(BITMAP_AT):
        waiting.text[start + at] = (fields >> 8 * at) & 0xFF
    excerpts.owners[waiting.used[0]] = owner
    names.append(
        waiting, copy(waiting.text, start + BITMAP_AT + bitmap_size, excerpts.statement[: state.statement_size])
    )
    state.taken += 1
    mark: int = -waiting.used[0]
    return mark


@helper
def note_changes(excerpts: Excerpts, body: Bytes, event_type: int, post_header: int, widths: Ints, jsons: int) -> int:
    """Writes the bitmap of the columns that an update changes in its first row, and returns its size."""
    columns, first, second, at = rows.split_rows(body, event_type, post_header)
    if at >= len(body):
        return 0
    for image in range(2):
        if image and event_type == header.PARTIAL_UPDATE_ROWS:
            options, at = packed(body, at)
            if options & rows.PARTIAL_JSON:
                at += (jsons + 7) // 8
        present = second if image else first
        starts = view(excerpts.starts, image * MAX_COLUMNS, columns)
        fill(starts, rows.ABSENT)
        at = rows.locate_values(body, at, present, rows.count_bits(body, present, columns), widths[:columns], starts)
    waiting = excerpts.waiting
    bitmap = view(waiting.text, waiting.ends[waiting.used[0]] + BITMAP_AT, (columns + 7) // 8)
    fill(bitmap, 0)
    for column in range(columns):
        if _differs(body, excerpts.starts[column], excerpts.starts[MAX_COLUMNS + column], widths[column]):
            bitmap[column >> 3] = byte(bitmap, column >> 3) | 1 << (column & 7)
    return len(bitmap)


@inlined
def _differs(body: Bytes, before: int, after: int, width: int) -> bool:
    """A minimal after image has only the columns that were set, and the before image may lack those."""
    if after == rows.ABSENT:
        return False
    if before < 0 or after < 0:
        return before != after
    size = width if width >= 0 else rows.variable_size(body, before, width)
    return not has(body, after, take(body, before, size))
