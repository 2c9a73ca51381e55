"""Reads logs one after another, and hands on their transactions in batches."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from mtsanalyze.binlog import columns
from mtsanalyze.binlog.assembly import boundaries, letter_case, workspace
from mtsanalyze.binlog.buffers import dictionary
from mtsanalyze.binlog.buffers.window import Readable
from mtsanalyze.binlog.decoder import Decoder
from mtsanalyze.binlog.event_reader import Damage, EventReader
from mtsanalyze.binlog.keys.planner import Planner
from mtsanalyze.binlog.notes import Notes
from mtsanalyze.binlog.text.sniff import TextStyle
from mtsanalyze.binlog.text_reader import TextReader
from mtsanalyze.support.errors import MtsError

BATCH_ROWS = 1 << 15
_BATCH_KEYS = 1 << 19
_FILE = workspace.FIELDS["file"]
_FIRST_KEY = workspace.FIELDS["first_key"]
_FIRST_TABLE = workspace.FIELDS["first_table"]

# What to say when a counter of the workspace's state is not 0.
_REMARKS = {
    "abandoned": "transactions that break off before their end are left out ({count}), the first at offset "
    "{first_abandoned}.",
    "orphans": "transactions whose beginning is missing are left out ({count}). Give the relay log before this one "
    "too, in the same folder or archive.",
    "resent": "transactions that the source sent a second time count once ({count}).",
    "incidents": "the source logged incidents ({count}), the first at offset {first_incident}. They say that it lost "
    "events, and a replica stops there.",
    "undecodable": "some row events have no row count ({count}), since the log does not give the size of a column.",
    "fragmented": "some row events have no row count ({count}), since MariaDB logged them in fragments.",
}


class Scanner:
    """One scanner reads many logs: a transaction may be split between relay logs, and small logs share a batch."""

    def __init__(self, planner: Planner, verify_checksums: bool = True, batch_rows: int = BATCH_ROWS) -> None:
        self._decoder = Decoder(planner)
        self._verify = verify_checksums
        self._batch_rows = batch_rows
        self._files: list[str] = []
        self._notes: list[Notes] = []
        self._earlier = 0  # how many of the transactions at hand are of earlier series

    def begin_series(self, mid_chain: bool = False) -> None:
        """The next log does not continue the last. `mid_chain` says that it may continue one read elsewhere."""
        self.close()
        self._fold_letter_case()
        self._earlier = self._decoder.count
        dictionary.clear_marks(self._decoder.space.dictionary)
        state = self._decoder.space.state
        state["source_file"] = boundaries.UNSEEN_SOURCE_FILE if mid_chain else 0
        state["source_pos"] = 0
        state["rotated"] = not mid_chain

    def scan(
        self, stream: Readable, name: str, notes: Notes, text: TextStyle | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Yields full batches, and `rest` gives what is left. `name` goes into the `file` column."""
        self._decoder.space.state["file"] = len(self._files)
        self._decoder.start_sample()  # with each file, since a series may be read in parts
        self._files.append(name)
        self._notes.append(notes)
        if self._fill_a_batch(0, self._earlier):
            yield self._take(self._earlier)
        steps = TextReader(text, self._decoder, notes).read(stream) if text else self._read_events(stream, notes)
        try:
            for last_may_grow in steps:
                count = self._decoder.count
                if last_may_grow:  # in old logs an XID may yet be added to it
                    count -= 1
                # Where a series is cut must not depend on those before it, since letter case is decided there.
                if self._fill_a_batch(self._earlier, count):
                    yield self._take(count)
        except MtsError:
            yield from self.rest()  # what came before the damage is sound
            raise
        self._remark(notes)

    def rest(self) -> Iterator[pa.RecordBatch]:
        if self._decoder.count:
            yield self._take(self._decoder.count)

    def close(self) -> None:
        """No log continues the last one, so a transaction that is still open was cut short."""
        start = self._open_at()
        if start is not None:
            self._notes[self._decoder.space.transaction["file"]].cut_at = start
        self._decoder.space.state["phase"] = workspace.IDLE

    def _read_events(self, stream: Readable, notes: Notes) -> Iterator[bool]:
        """Yields after each batch of events: whether the last transaction may still grow."""
        reader = EventReader(stream, notes, self._verify)
        state = self._decoder.space.state
        joined_files = 0
        while found := reader.read():
            if reader.joined_files > joined_files and not reader.relay:
                joined_files = reader.joined_files
                state["rotated"] = True
            damage = found if isinstance(found, Damage) else self._decoder.decode(found, reader.relay_server_id)
            if damage:
                notes.damaged(damage.offset, damage.problem)
                start = self._open_at()
                end = reader.resume_after(damage.offset)
                notes.left_out(damage.offset if start is None else start, end)
                state["phase"] = workspace.SKIPPING
                if end is None:
                    return
            yield isinstance(found, Damage) or not found.format.always_has_gtids

    def _open_at(self) -> int | None:
        """Returns where the open transaction begins, if there is one."""
        space = self._decoder.space
        if space.state["phase"] not in (workspace.OPENED, workspace.INSIDE):
            return None
        return max(0, int(space.transaction["start_pos"]))

    def _fill_a_batch(self, first: int, end: int) -> bool:
        if end <= first:
            return False
        first_keys = workspace.by_field(self._decoder.space)[_FIRST_KEY]
        return bool(end - first >= self._batch_rows or first_keys[end] - first_keys[first] > _BATCH_KEYS)

    def _take(self, count: int) -> pa.RecordBatch:
        self._fold_letter_case()
        self._decoder.describe()
        space = self._decoder.space
        describer = self._decoder.describer
        fields = workspace.by_field(space)
        writes = space.counts["write"][: space.tables.used[0]]
        describer.drop_changing_tags(writes, fields[_FILE, :count], fields[_FIRST_TABLE])
        describer.keep_only(writes)
        batch = columns.to_batch(space, count, self._files, list(self._decoder.planner.labels), describer.texts())
        workspace.drop_first(space, count)
        self._earlier = 0
        return batch

    def _fold_letter_case(self) -> None:
        """Joins the spellings of each table in the current series' transactions."""
        known = self._decoder.space.dictionary
        if not dictionary.has_marked(known, dictionary.IN_STATEMENT):
            return
        codes = dictionary.marked_names(known)
        marks = {name: int(known.marks[code]) for name, code in codes.items()}
        folded = letter_case.to_fold(marks, self._decoder.planner.schema.tables)
        if not folded:
            return
        new_codes = np.arange(known.names.used[0])
        for name in folded:
            new_codes[codes[name]] = self._code_of(name.lower())
        space = self._decoder.space
        tables = space.tables.items[workspace.by_field(space)[_FIRST_TABLE, self._earlier] : space.tables.used[0]]
        tables[:] = new_codes[tables]
        space.state["folded"] = True

    def _code_of(self, name: str) -> int:
        encoded = np.frombuffer(bytearray(name.encode("utf-8", "surrogateescape")), np.uint8)
        self._decoder.run(lambda _: dictionary.enter(self._decoder.space.dictionary, encoded))
        return dictionary.enter(self._decoder.space.dictionary, encoded)

    def _remark(self, notes: Notes) -> None:
        state = self._decoder.space.state
        for counter, remark in _REMARKS.items():
            if state[counter]:
                said = remark.format(
                    count=state[counter],
                    first_abandoned=state["first_abandoned"],
                    first_incident=state["first_incident"],
                )
                notes.remarks.append(f"{notes.file}: {said}")
                state[counter] = 0
