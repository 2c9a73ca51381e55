"""Cuts a stream into batches of whole, verified events."""

from dataclasses import dataclass

import numpy as np

from mtsanalyze.binlog import framing
from mtsanalyze.binlog.buffers.window import CHUNK, Readable, StreamWindow
from mtsanalyze.binlog.events import format_description, header
from mtsanalyze.binlog.events.batch import Events
from mtsanalyze.binlog.events.format_description import BadDescription, Format, UnknownVersion
from mtsanalyze.binlog.events.header import field
from mtsanalyze.binlog.notes import Notes
from mtsanalyze.support.errors import MtsError

_MOST_EVENTS = 1 << 15


@dataclass(frozen=True)
class Damage:
    offset: int
    problem: str


def unknown_version(file: str, version: object) -> MtsError:
    return MtsError(
        f"{file} has binlog version {version} at offset 4, and only versions 1 to 4 are known. "
        "If it is not damaged, pipe it through its own server's mysqlbinlog and read the text."
    )


def _may_be_description(length: int) -> bool:
    return header.HEADER_LENGTH <= length <= format_description.MAX_LENGTH


class EventReader:
    def __init__(self, stream: Readable, notes: Notes, verify: bool, headless: Format | None = None) -> None:
        """`headless` is the format of a stream that has neither magic number nor format description."""
        self._window = StreamWindow(stream)
        self._notes = notes
        self._verify = verify
        self._format = headless
        self._file_start = 0  # in the stream
        self._log_pos = 0  # of the last event; 0 if it says nothing of the next
        self._starts = np.empty(_MOST_EVENTS + 1, np.int64)
        self._types = np.empty(_MOST_EVENTS, np.uint8)
        self._unreleased = 0  # the bytes of the last batch, which its reader still uses
        self._chained = 0  # how many of its events have their checksums chained
        self.relay_server_id = -1  # of the replica that wrote this relay log
        self.joined_files = 0  # logs that follow the first in the same stream, as `cat` joins them

    @property
    def position(self) -> int:
        return self._window.offset - self._file_start

    @property
    def relay(self) -> bool:
        return self.relay_server_id >= 0

    def read(self) -> Events | Damage | None:
        """Returns the next events, which last until the next call, or None at the end."""
        window = self._window
        window.advance(self._unreleased)
        self._unreleased = self._chained = 0
        while True:
            if not window.fill(header.V1_HEADER_LENGTH):
                return self._end()
            if self._format is None:
                if damage := self._first_event():
                    return damage
                if self._format is None:
                    return self._end()
                continue
            count, stop = self._frame(self._format)
            if count:
                return self._verified(count, self._format)
            if stop == framing.NEW_FILE:
                self._format = None
                self._file_start = window.offset
                self.joined_files += 1
                continue
            length = field(window.data[: header.V1_HEADER_LENGTH].tobytes(), header.LENGTH_AT)
            bad_description = stop == framing.NEW_FORMAT and not _may_be_description(length)
            if bad_description or stop in (framing.BAD_LENGTH, framing.MISPLACED):
                return self._bad_length(length, stop)
            # The header first: a damaged length is then found before its gigabyte is read.
            least = self._format.header_length + self._format.checksum_length
            needs_header = stop == framing.NEEDS_BYTES and len(window.data) < least
            if not window.fill(least if needs_header else length):
                return self._end()
            if stop == framing.NEW_FORMAT and (damage := self._describe(length)):
                return damage

    def resume_after(self, offset: int) -> int | None:
        """Goes to the first transaction past the damage at `offset`, and returns its position if there is one."""
        window = self._window
        framing.unchain(window.data, self._starts[: self._chained + 1])
        self._unreleased = self._chained = self._log_pos = 0
        if window.fill(1):
            window.advance(min(max(0, offset + 1 - self.position), len(window.data)))
        while self._format:
            more = window.fill(CHUNK // 2)
            at = framing.find_transaction(window.data, self.position, self._format.always_has_gtids, self.relay)
            if at >= 0:
                window.advance(at)
                return self.position
            if not more:
                break
            window.advance(len(window.data) - 256)
        while window.fill(1):
            window.advance(len(window.data))
        return None

    def _frame(self, form: Format) -> tuple[int, int]:
        verified = self._verify and form.checksums
        count, stop, self._log_pos = framing.frame(
            self._window.data,
            self.position,
            form.header_length + form.checksum_length,
            self._log_pos,
            form.has_true_positions,
            self.relay,
            verified,
            self._starts,
            self._types,
        )
        return count, stop

    def _verified(self, count: int, form: Format) -> Events | Damage:
        data = self._window.data
        if self._types[0] == header.MARIADB_START_ENCRYPTION and form.mariadb:
            raise MtsError(
                f"{self._notes.file} is encrypted by MariaDB from offset {self.position}, which --keyring cannot undo. "
                "Fetch a plain copy with `mariadb-binlog --read-from-remote-server --raw`."
            )
        if self._verify and form.checksums:
            bad = framing.first_bad_event(data, self._starts[: count + 1])
            if bad is not None:
                framing.unchain(data, self._starts[bad : count + 1])
                if bad == 0:
                    return Damage(self.position, "the event's checksum is wrong")
                count = bad
                self._log_pos = 0
            self._chained = count
        starts = self._starts[: count + 1]
        self._unreleased = int(starts[-1])
        self._notes.closed = self._types[count - 1] in (header.ROTATE, header.STOP)
        return Events(data, starts, starts + self.position, self._types[:count], form)

    def _first_event(self) -> Damage | None:
        """Learns the format. It stays unknown if the log ends here."""
        window = self._window
        window.advance(len(header.MAGIC))
        if not window.fill(header.HEADER_LENGTH):
            return None
        head = window.data[: header.HEADER_LENGTH].tobytes()
        length = field(head, header.LENGTH_AT)
        described = head[header.TYPE_AT] in (header.FORMAT_DESCRIPTION, header.START_V3)
        if described and not _may_be_description(length):
            return self._bad_length(length, framing.BAD_LENGTH)
        window.fill(length + header.HEADER_LENGTH if described else format_description.MAX_LENGTH)
        if described and len(window.data) < length:
            truncated = field(head, header.LOG_POS_AT) in (0, len(header.MAGIC) + length)
            return None if truncated else self._bad_length(length, framing.MISPLACED)
        head = window.data[: 2 * format_description.MAX_LENGTH].tobytes()
        damage = self._describe(length if described else header.HEADER_LENGTH, advance=described)
        self._file_start -= self._notes.not_read
        if self._format and format_description.is_relay_log(self._format, head):
            self.relay_server_id = self._format.server_id
            self._log_pos = 0
        return damage

    def _describe(self, length: int, advance: bool = True) -> Damage | None:
        event = self._window.data[:length].tobytes()
        try:
            self._format = format_description.parse_first_event(event, self._verify)
        except BadDescription as problem:
            return Damage(self.position, str(problem))
        except UnknownVersion as version:
            raise unknown_version(self._notes.file, version) from None
        self._notes.source_version = self._format.server_version
        has_own_positions = not self.relay and self._format.binlog_version >= 4
        self._log_pos = field(event, header.LOG_POS_AT) if has_own_positions else 0
        if advance:
            self._window.advance(length)
        return None

    def _bad_length(self, length: int, stop: int) -> Damage | None:
        position = self.position
        if length == 0 and self._window.skip_zeros():  # a crash can leave blocks that were never written
            self._notes.cut_at = position
            return None
        if stop == framing.MISPLACED:
            return Damage(position, f"the event's length, {length}, contradicts its end position")
        limit = " (the limit is 1 GiB)" if length > header.MAX_EVENT_LENGTH else ""
        return Damage(position, f"an event cannot be {length} bytes long{limit}")

    def _end(self) -> Damage | None:
        if len(self._window.data):
            self._notes.cut_at = self.position
            self._notes.closed = False
        return None
