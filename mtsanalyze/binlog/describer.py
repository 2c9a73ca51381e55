"""Puts the compiled code's excerpts into words. Nothing of a statement leaves here but its fingerprint and its tags."""

import functools
import itertools
from collections.abc import Mapping

import numpy as np

from mtsanalyze.binlog.assembly import excerpts
from mtsanalyze.binlog.assembly.workspace import Workspace
from mtsanalyze.binlog.events import header, rows
from mtsanalyze.binlog.events.header import field
from mtsanalyze.mysql import fingerprint, query_tags
from mtsanalyze.records import writers
from mtsanalyze.records.redaction import StatementTag, changing_tags, without_tags
from mtsanalyze.records.writers import Write
from mtsanalyze.support.compiled import Ints

ColumnNames = Mapping[int, tuple[str, ...]]  # by plan

_MOST_COLUMNS = 32
_OPERATIONS = {
    "INSERT": writers.INSERT,
    "REPLACE": writers.INSERT,
    "LOAD": writers.INSERT,
    "UPDATE": writers.UPDATE,
    "DELETE": writers.DELETE,
    **dict.fromkeys(("CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE", "ANALYZE", "OPTIMIZE", "REPAIR"), writers.DDL),
}


class Describer:
    """Gives each distinct write a code, from 1 up."""

    def __init__(self) -> None:
        self._codes: dict[Write, int] = {}
        self._file = -1
        self._changing: set[StatementTag] = set()  # These have been found in that file.

    def describe(self, space: Workspace, column_names: ColumnNames) -> None:
        """Empties the waiting excerpts into the counts of their tables."""
        waiting = space.excerpts.waiting
        count = int(waiting.used[0])
        if not count:
            return
        text = waiting.text[: waiting.ends[count]].tobytes()
        found = [text[start:end] for start, end in itertools.pairwise(waiting.ends[: count + 1].tolist())]
        by_excerpt = {}
        for excerpt in dict.fromkeys(found):
            write = _described(excerpt, column_names.get(field(excerpt, excerpts.PLAN_AT), ()))
            by_excerpt[excerpt] = self._code_of(write)
        codes = np.array([by_excerpt[excerpt] for excerpt in found])
        owners = space.excerpts.owners[:count]
        marks = space.counts["write"]
        # A transaction may have been dropped since, or a later write to the table may have taken this one's place.
        still_wanted = marks[owners] == -np.arange(1, count + 1)
        marks[owners[still_wanted]] = codes[still_wanted]
        waiting.used[0] = 0

    def _code_of(self, write: Write) -> int:
        return self._codes.setdefault(write, len(self._codes) + 1)

    def drop_changing_tags(self, codes: Ints, files: Ints, bounds: Ints) -> None:
        """Gives new codes in place. Transaction i is in the log files[i], and has codes[bounds[i]:bounds[i + 1]].

        Each log is judged alone, so that the result does not depend on which logs share a batch.
        """
        writes = list(self._codes)
        if not any(write.tags for write in writes):
            return
        firsts = np.flatnonzero(np.diff(files, prepend=-1)).tolist()
        for first, end in itertools.pairwise([*firsts, len(files)]):
            of_file = codes[bounds[first] : bounds[end]]
            sampled = of_file > 0
            distinct, places, counts = np.unique(of_file[sampled], return_inverse=True, return_counts=True)
            found = [writes[code - 1] for code in distinct.tolist()]
            if files[first] != self._file:
                self._file = int(files[first])
                self._changing = set()
            self._changing |= changing_tags(zip(found, counts.tolist(), strict=True))
            if self._changing:
                steady = [self._code_of(without_tags(write, self._changing)) for write in found]
                of_file[sampled] = np.array(steady, np.int64)[places]

    def texts(self) -> list[str]:
        return [write.to_text() for write in self._codes]

    def keep_only(self, codes: Ints) -> None:
        """Forgets all other writes, so that memory does not grow with the log. The codes are renumbered in place."""
        writes = list(self._codes)
        kept = np.unique(codes[codes > 0])
        self._codes = {writes[old - 1]: new for new, old in enumerate(kept.tolist(), 1)}
        codes[:] = np.searchsorted(kept, codes, "right")


@functools.lru_cache(maxsize=1024)  # without statements, the same few excerpts come again and again
def _described(excerpt: bytes, names: tuple[str, ...]) -> Write:
    text_at = excerpts.BITMAP_AT + field(excerpt, excerpts.BITMAP_SIZE_AT, 2)
    columns = _changed(excerpt[excerpts.BITMAP_AT : text_at], names)
    text = excerpt[text_at:]
    if not text:
        return Write(_operation(excerpt[excerpts.TYPE_AT], ""), columns)
    if excerpt[excerpts.IS_LONG_AT]:
        read = fingerprint.read(text[: excerpts.HEAD], end=text[excerpts.HEAD :])
    else:
        read = fingerprint.read(text)
    statement = read.statement + writers.CUT if read.is_cut else read.statement
    operation = _operation(excerpt[excerpts.TYPE_AT], statement)
    return Write(operation, columns, statement if read.statement else None, query_tags.tags_of(read.comments))


@functools.lru_cache(maxsize=1024)
def _changed(bitmap: bytes, names: tuple[str, ...]) -> tuple[str, ...]:
    """Without a name, a column has its number, as in mysqlbinlog's text."""
    places = np.flatnonzero(np.unpackbits(np.frombuffer(bitmap, np.uint8), bitorder="little"))[:_MOST_COLUMNS]
    return tuple(names[place] if place < len(names) else f"@{place + 1}" for place in places.tolist())


def _operation(event_type: int, statement: str) -> str:
    if event_type == header.QUERY:
        return _OPERATIONS.get(statement.partition(" ")[0].upper(), writers.OTHER)
    if rows.is_insert(event_type):
        return writers.INSERT
    return writers.UPDATE if rows.is_update(event_type) else writers.DELETE
