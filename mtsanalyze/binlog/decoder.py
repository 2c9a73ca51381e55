"""Feeds events to the compiled assembler: it makes room, inflates what is compressed, and says what is wrong.

Compiled code raises `Malformed` for bad input. Anything else that it raises, IndexError above all, is a fault of ours.
"""

import io
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import zstandard

from mtsanalyze.binlog import assembler
from mtsanalyze.binlog.assembler import Layout
from mtsanalyze.binlog.assembly import charsets, excerpts, workspace
from mtsanalyze.binlog.assembly.workspace import Workspace
from mtsanalyze.binlog.buffers import dictionary
from mtsanalyze.binlog.buffers.room import Full
from mtsanalyze.binlog.buffers.window import Readable
from mtsanalyze.binlog.buffers.wire import Malformed
from mtsanalyze.binlog.describer import Describer
from mtsanalyze.binlog.event_reader import Damage, EventReader
from mtsanalyze.binlog.events import header, mariadb_compressed, payload, query, table_map
from mtsanalyze.binlog.events.batch import Events
from mtsanalyze.binlog.events.format_description import Format
from mtsanalyze.binlog.keys.planner import Planner
from mtsanalyze.binlog.keys.store import Question
from mtsanalyze.binlog.notes import Notes
from mtsanalyze.support.compiled import Ints
from mtsanalyze.support.compiled.borrowing import borrow

_MALFORMED = "the event's contents do not fit its length or its table map"
_BAD_PAYLOAD = "the compressed transaction does not inflate to one transaction of its stated size"
_BAD_COMPRESSED_EVENT = "the compressed event does not inflate to its stated size"


class Decoder:
    def __init__(self, planner: Planner, outer: "Decoder | None" = None) -> None:
        """With `outer`, it reads what that one's compressed transactions hold."""
        self.planner = planner
        self.describer: Describer = outer.describer if outer else Describer()
        self.space = workspace.new_workspace(planner.new_keys())
        self._lent = self.space
        self._borrowed = borrow(self.space)
        self._inside_payload = outer is not None
        self._payloads: Decoder | None = None
        self._layouts: dict[tuple[Format, int], Layout] = {}

    @property
    def count(self) -> int:
        """Returns how many finished transactions `space` has."""
        return int(self.space.state["count"])

    def run(self, step: Callable[[Workspace], object]) -> None:
        """Calls compiled code that works on `space`, and again whenever it has been given what it stopped for."""
        while True:
            keys = self.planner.refreshed(self.space.keys)
            if keys is not self.space.keys:
                self.space = self.space._replace(keys=keys)
            try:
                step(self._for_kernels())
                return
            except excerpts.Crowded:
                self.describe()
            except Question:
                self.describe()
                self.planner.answer()
            except Full:
                self.space = workspace.grown(self.space)
            except charsets.NeedsCharset:
                charsets.load(self.space.charsets)

    def _for_kernels(self) -> Workspace:
        if self._lent is not self.space:
            self._lent = self.space
            self._borrowed = borrow(self.space)
        return self._borrowed

    def describe(self) -> None:
        """Must run before the planner changes, while the columns have the names that the rows were written under."""
        self.describer.describe(self.space, self.planner.column_names)

    def use_server(self, server_version: str) -> None:
        if server_version != self.planner.server_version:
            self.describe()
            self.planner.use_server(server_version)

    def start_sample(self) -> None:
        """From here on, the sample of writes does not depend on what was read before."""
        excerpts.start_again(self.space.excerpts)
        if self._payloads:
            self._payloads.start_sample()

    def decode(self, events: Events, relay_server_id: int = -1) -> Damage | None:
        """Adds the events to `space`, up to the first that is damaged."""
        while mariadb_compressed.has_compressed(events):
            try:
                plain = mariadb_compressed.inflate_some(events)
            except Malformed:
                return Damage(int(events.positions[0]), _BAD_COMPRESSED_EVENT)
            if damage := self._assemble(plain, relay_server_id, None):
                return damage
            events = events.part(plain.count, events.count)
        if events.has(header.TRANSACTION_PAYLOAD):
            return self._decode_with_payloads(events, relay_server_id)
        return self._assemble(events, relay_server_id, None)

    def _decode_with_payloads(self, events: Events, relay_server_id: int) -> Damage | None:
        # Payloads are inflated ahead of the other events, but must not overtake DDL that changes their keys.
        may_overtake_ddl = self.planner.follows_ddl and events.has(header.QUERY)
        if not may_overtake_ddl and not self._inside_payload and (payloads := self._inflate(events)):
            return self._assemble(events, relay_server_id, payloads)
        if events.count == 1:
            return Damage(int(events.positions[0]), _BAD_PAYLOAD)
        # Halve the batch until the bad payload or the DDL stands alone.
        middle = events.count // 2
        damage = self.decode(events.part(0, middle), relay_server_id)
        return damage or self.decode(events.part(middle, events.count), relay_server_id)

    def _assemble(self, events: Events, relay_server_id: int, payloads: "Decoder | None") -> Damage | None:
        layout = self._layout(events.format, relay_server_id)
        self.use_server(events.format.server_version)
        state = self.space.state
        state["cursor"] = 0
        state["payloads_used"] = 0

        def assemble(space: Workspace) -> None:
            inner = payloads._for_kernels() if payloads else space
            assembler.assemble(events.data, events.starts, events.positions, layout, space, inner)

        try:
            self.run(assemble)
        except Malformed:
            return Damage(int(events.positions[state["cursor"]]), _MALFORMED)
        except assembler.UnknownEvent:
            cursor = state["cursor"]
            return Damage(int(events.positions[cursor]), f"event type {events.types[cursor]} is not known")
        return None

    def _layout(self, form: Format, relay_server_id: int) -> Layout:
        if (form, relay_server_id) not in self._layouts:
            layout = Layout(
                header_length=form.header_length,
                checksum_length=form.checksum_length,
                post_header_lengths=_post_header_lengths(form),
                mariadb=form.mariadb,
                always_has_gtids=form.always_has_gtids,
                server_id=form.server_id,
                relay_server_id=relay_server_id,
            )
            self._layouts[form, relay_server_id] = borrow(layout)
        return self._layouts[form, relay_server_id]

    def _inflate(self, events: Events) -> "Decoder | None":
        """Returns a decoder that holds the transactions inside the payloads, or None if any is damaged."""
        if self._payloads is None:
            self._payloads = Decoder(self.planner, outer=self)
        inner = self._payloads
        self.describe()  # the inner decoder shares the planner
        workspace.drop_first(inner.space, inner.count)
        dictionary.clear_marks(inner.space.dictionary)
        inner.space.state["phase"] = workspace.IDLE
        notes = Notes("")
        inner_format = replace(events.format, checksums=False, binlog_version=3)  # whose positions are not checked
        try:
            stream, sizes = _joined_payloads(events)
            reader = EventReader(stream, notes, verify=False, headless=inner_format)
            stated_size = int(sizes.sum())
            while batch := reader.read():
                if isinstance(batch, Damage) or batch.positions[-1] > stated_size:
                    return None
                if inner.decode(batch) or inner.count > len(sizes):
                    return None
        except (Malformed, zstandard.ZstdError):
            return None
        finally:
            inner.describe()
        ends = workspace.by_field(inner.space)[workspace.FIELDS["end_pos"], :-1]
        if notes.cut_at is None and np.array_equal(ends, np.cumsum(sizes)):
            return inner
        return None


def _joined_payloads(events: Events) -> tuple[Readable, Ints]:
    """Returns the contents of the payloads among these events as one stream, and the size that each states."""
    joined = np.empty(events.starts[-1] - events.starts[0], np.uint8)
    sizes = np.empty(np.count_nonzero(events.types == header.TRANSACTION_PAYLOAD), np.int64)
    end, compression = payload.gather_payloads(
        events.data, events.starts, events.format.header_length, events.format.checksum_length, joined, sizes
    )
    if compression == payload.ZSTD:
        return zstandard.ZstdDecompressor().stream_reader(joined[:end].data, read_across_frames=True), sizes
    return io.BytesIO(joined[:end].data), sizes


def _post_header_lengths(form: Format) -> Ints:
    """Returns the length for each event type whose post-header is read."""
    usual = dict.fromkeys(range(header.TABLE_MAP, header.INCIDENT), table_map.POST_HEADER_LENGTH)
    usual[header.QUERY] = query.POST_HEADER_LENGTH
    usual[header.EXECUTE_LOAD_QUERY] = query.LOAD_POST_HEADER_LENGTH
    lengths = np.full(256, table_map.POST_HEADER_LENGTH)
    for event_type, length in usual.items():
        # 8.4 gives 0 for the old rows events, which it cannot write but may have to relay.
        lengths[event_type] = form.post_header_length(event_type, length) or length
    lengths[header.ROTATE] = form.post_header_length(header.ROTATE, header.ROTATE_POST_HEADER_LENGTH)
    return lengths
