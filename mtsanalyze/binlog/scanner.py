"""Reads logs one after another, and hands on their transactions in batches."""

from collections.abc import Iterator

import pyarrow as pa

from mtsanalyze.binlog import boundaries, columns, workspace
from mtsanalyze.binlog.decoder import Decoder
from mtsanalyze.binlog.event_reader import Damage, EventReader
from mtsanalyze.binlog.notes import Notes
from mtsanalyze.binlog.text.reader import TextReader
from mtsanalyze.binlog.text.sniff import TextStyle
from mtsanalyze.binlog.window import Readable
from mtsanalyze.errors import MtsError

BATCH_ROWS = 1 << 15
_COUNTERS = ("abandoned", "orphans", "resent", "incidents", "undecodable")


class Scanner:
    """One scanner reads a chain of relay logs, since a transaction may be split between two of them."""

    def __init__(self, verify_checksums: bool = True, batch_rows: int = BATCH_ROWS, mid_chain: bool = False) -> None:
        self._decoder = Decoder()
        self._decoder.space.state["source_file"] = boundaries.UNSEEN_SOURCE_FILE if mid_chain else 0
        self._verify, self._batch_rows = verify_checksums, batch_rows
        self._files: list[str] = []
        self._notes: list[Notes] = []

    def scan(self, stream: Readable, name: str, notes: Notes, text: TextStyle | None = None) -> Iterator[pa.RecordBatch]:
        """The transactions that end in this log. `name` goes into the `file` column."""
        self._decoder.space.state["file"] = len(self._files)
        self._files.append(name)
        self._notes.append(notes)
        steps = TextReader(text, self._decoder, notes).read(stream) if text else self._read_events(stream, notes)
        try:
            for _ in steps:
                # The last one waits: in old logs an XID may yet be added to it.
                if self._decoder.count > self._batch_rows:
                    yield self._take(self._decoder.count - 1)
        except MtsError:
            yield from self._rest()  # what came before the damage is sound
            raise
        yield from self._rest()
        self._remark(notes)

    def close(self) -> None:
        """No log continues the last one, so a transaction that is still open was cut short."""
        if (start := self._open_at()) is not None:
            self._notes[self._decoder.space.transactions["file"][self._decoder.count]].cut_at = start
        self._decoder.space.state["phase"] = workspace.IDLE

    def _read_events(self, stream: Readable, notes: Notes) -> Iterator[None]:
        reader = EventReader(stream, notes, self._verify)
        state = self._decoder.space.state
        joined_files = 0
        while found := reader.read():
            if reader.joined_files > joined_files and not reader.relay:
                joined_files, state["rotated"] = reader.joined_files, True
            damage = found if isinstance(found, Damage) else self._decoder.decode(found, reader.relay_server_id)
            if damage:
                notes.damaged(damage.offset, damage.problem)
                start, end = self._open_at(), reader.resume_after(damage.offset)
                notes.left_out(damage.offset if start is None else start, end)
                state["phase"] = workspace.SKIPPING
                if end is None:
                    return
            yield

    def _open_at(self) -> int | None:
        space = self._decoder.space
        if space.state["phase"][0] not in (workspace.OPENED, workspace.INSIDE):
            return None
        return max(0, int(space.transactions["start_pos"][self._decoder.count]))

    def _rest(self) -> Iterator[pa.RecordBatch]:
        if self._decoder.count:
            yield self._take(self._decoder.count)

    def _take(self, count: int) -> pa.RecordBatch:
        batch = columns.to_batch(self._decoder.space, count, self._files)
        workspace.drop_first(self._decoder.space, count)
        return batch

    def _remark(self, notes: Notes) -> None:
        state = self._decoder.space.state[0]
        remarks = {
            "abandoned": f"transactions that break off before their end, the first at offset {state['first_abandoned']}"
            ", are left out",
            "orphans": "transactions whose beginning is in a relay log that was not given are left out",
            "resent": "transactions that the source sent a second time count once",
            "incidents": f"incidents, the first at offset {state['first_incident']}, say that the source lost events; "
            "a replica stops there",
            "undecodable": "rows events with column types whose size the log does not give have no row count",
        }
        for counter in _COUNTERS:
            if state[counter]:
                notes.remarks.append(f"{notes.file}: {remarks[counter]} ({state[counter]}).")
                state[counter] = 0
