"""Feeds a stream of mysqlbinlog's text, in UTF-8 with LF line ends, to the compiled parser."""

from collections.abc import Iterator

import numpy as np

from mtsanalyze.binlog.assembly import workspace
from mtsanalyze.binlog.buffers.window import CHUNK, Readable, StreamWindow
from mtsanalyze.binlog.buffers.wire import NULL, Malformed
from mtsanalyze.binlog.decoder import Decoder
from mtsanalyze.binlog.events.header import MAX_EVENT_LENGTH
from mtsanalyze.binlog.notes import Notes
from mtsanalyze.binlog.text import parser
from mtsanalyze.binlog.text.sniff import TextStyle
from mtsanalyze.mysql.server_versions import is_mariadb
from mtsanalyze.support.compiled import Bytes
from mtsanalyze.support.errors import MtsError


class TextReader:
    def __init__(self, style: TextStyle, decoder: Decoder, notes: Notes) -> None:
        if style.refusal:
            raise MtsError(f"{notes.file} {style.refusal}, or give the binary log itself.")
        if style.skips_gtids:
            notes.remarks.append(
                f"{notes.file} has no GTID lines, and so no timestamps. Print it without --skip-gtids."
            )
        self._decoder = decoder
        self._notes = notes
        self._reading = np.zeros(1, parser.READING)
        self._reading["kept"] = style.kept
        self._reading["zone"] = style.zone
        self._reading["relay_server_id"] = -1
        self._reading["position"] = NULL
        self._held = np.empty(2 * parser.STATEMENT_PREFIX, np.uint8)
        self._database = np.empty(256, np.uint8)
        notes.source_version = style.server_version
        decoder.use_server(style.server_version)
        decoder.space.state["mariadb"] = is_mariadb(style.server_version)
        decoder.space.state["writer"] = 0

    def read(self, stream: Readable) -> Iterator[bool]:
        """Yields whenever the decoder may hold more transactions."""
        window = StreamWindow(stream)
        more = True
        wanted = CHUNK // 2
        while more:
            more = window.fill(wanted)
            used = self._parse(window.data, is_last=not more, offset=window.offset)
            window.advance(used)
            wanted = max(CHUNK // 2, 2 * len(window.data))  # a line may be longer than the buffer
            self._check_size(len(window.data), window.offset)
            yield True
        if self._reading["kept"][0] != parser.FULL:
            self._notes.remarks.append(
                f"{self._notes.file} has only the GTID lines: kinds, rows and tables are unknown, and costs follow "
                "transaction_length where it is printed. The binary logs give a better curve."
            )
        if self._reading["zone_assumed"][0]:
            self._notes.remarks.append(f"{self._notes.file} gives times without a zone; they are read as local time.")

    def _parse(self, data: Bytes, is_last: bool, offset: int) -> int:
        state = self._decoder.space.state
        state["cursor"] = 0
        while True:
            try:
                self._decoder.run(
                    lambda space: parser.parse(data, is_last, self._reading, self._held, self._database, space)
                )
                return int(state["cursor"])
            except parser.NeedsRoom:
                self._check_size(len(self._held), offset)
                self._held = np.resize(self._held, 2 * len(self._held))
            except Malformed:
                state["cursor"] = self._skip_line(data, int(state["cursor"]), offset)

    def _skip_line(self, data: Bytes, at: int, offset: int) -> int:
        """Reports the line at `at`, and returns where the next begins."""
        line_ends = np.flatnonzero(data[at:] == ord("\n"))
        if not len(line_ends):
            self._notes.cut_at = offset + at
            return len(data)
        self._notes.damaged(offset + at, "the line is not as mysqlbinlog prints it")
        self._notes.damage[-1] += " Its transaction is left out."
        self._decoder.space.state["phase"] = workspace.SKIPPING
        self._reading["mode"] = parser.BETWEEN
        return at + int(line_ends[0]) + 1

    def _check_size(self, size: int, offset: int) -> None:
        if size > MAX_EVENT_LENGTH:
            raise MtsError(
                f"{self._notes.file} has a line or event of over 1 GiB at offset {offset}. Read the log itself."
            )
