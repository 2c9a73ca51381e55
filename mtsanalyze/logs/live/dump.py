"""A dump gives the bytes of a server's logs as streams. After a lost connection they go on at the very byte."""

import contextlib
import secrets
import select
import socket
import struct
import time
import uuid
import zlib
from collections.abc import Callable, Generator

import numpy as np

from mtsanalyze.binlog.buffers.window import StreamWindow
from mtsanalyze.binlog.events import header
from mtsanalyze.logs.live import packets
from mtsanalyze.logs.live.account import Account
from mtsanalyze.logs.live.connection import (
    READS_LOGS,
    CannotDump,
    Connection,
    ConnectionLost,
    Denied,
    Silence,
    lost,
    refusal,
    silence,
)
from mtsanalyze.logs.read.pipes import ByteStream, fill
from mtsanalyze.mysql.server_versions import is_mariadb
from mtsanalyze.support.errors import MtsError

COM_BINLOG_DUMP = 0x12
COM_BINLOG_DUMP_GTID = 0x1E
_NON_BLOCKING = 0x1
_MARIADB_SEND_ANNOTATE_ROWS = 0x2
_FIRST_POSITION = len(header.MAGIC)
_RETRIES = 2
_PAUSE = 0.5
_POLLING_PAUSE = 10  # MariaDB writes a line in its error log for each dump
_LARGEST_NOTICE = 1 << 16
_TIME_LENGTH = 4  # an event begins with its time
_PURGE_GUARD = "slave_connections_needed_for_purge"
_PURGE_LIMITS = ("binlog_expire_logs_seconds", "max_binlog_total_size")


class _Receiver:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)

    def readinto(self, buffer: memoryview, /) -> int:
        """Take all that has arrived: over TLS, one call gives only one record."""
        count = self._connection.recv_into(buffer)
        while 0 < count < len(buffer) and self._poll.poll(0):
            more = self._connection.recv_into(buffer[count:])
            if not more:
                break
            count += more
        return count


def _rotates_to(event: bytes) -> str:
    has_checksum = zlib.crc32(event[:-4]) == header.field(event, len(event) - 4)
    if has_checksum:
        event = event[:-4]
    return event[header.HEADER_LENGTH + 8 :].decode("utf-8", "surrogateescape")


def _dump_variables(timeout: float) -> str:
    """A replica sets these before it asks for a dump, under the old names and the new."""
    heartbeat_nanoseconds = int(min(1, timeout / 4) * 1e9)
    ours = uuid.uuid4()
    return (
        "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "
        f"@master_heartbeat_period = {heartbeat_nanoseconds}, @source_heartbeat_period = {heartbeat_nanoseconds}, "
        f"@slave_uuid = '{ours}', @replica_uuid = '{ours}', @mariadb_slave_capability = 4"
    )


def _would_pass_for_a_replica(connection: Connection) -> bool:
    """From 11.4, MariaDB purges logs only while enough dumps run. Ours must not stand in for a replica that is down."""
    variables = connection.variables(_PURGE_GUARD, *_PURGE_LIMITS)
    purges = any(int(variables.get(name, 0)) for name in _PURGE_LIMITS)
    return purges and int(variables.get(_PURGE_GUARD, 0)) > 0


def first_event(account: Account, name: str) -> tuple[str, bytes]:
    """Give a log's name and its format description, whose time is the log's creation. No name asks for the oldest."""
    dump = Dump(account, name)
    with contextlib.closing(dump.files()) as files:
        found = next(files, name)
        log = ByteStream(dump)
        log.read(_FIRST_POSITION)
        return found, log.read(header.field(log.peek(header.HEADER_LENGTH), header.LENGTH_AT))


class Dump:
    """Read it once for each name of `files()`. An empty `file` is the oldest. With `follow` it waits for more.

    `on_idle` is called while nothing arrives, with the reason if the connection is lost. A dump that follows also
    outlasts a log that was reset, purged or cut short by a crash: that log ends, and the next that exists follows.
    """

    def __init__(
        self,
        account: Account,
        file: str = "",
        follow: bool = False,
        on_idle: Callable[[str | None], None] = lambda _: None,
    ) -> None:
        self._account = account
        self._file = file
        self._follow = follow
        self._on_idle = on_idle
        self._connection: Connection | None = None
        self._state = np.zeros(packets.STATE_SIZE, np.int64)
        self._next_file: str | None = None
        self._magic = b""
        self._repeated = 0  # bytes that a new connection sends again
        self._failures = 0
        self._begun = False
        self._ended = False
        self._is_fresh = False  # this connection has brought nothing new yet
        self._pause = _PAUSE  # before a server that has sent all is asked again
        self._created = b""  # the time of this log's first event, which tells it from a later log of its name
        self.repeated_description = b""  # the log's first event, which comes with a dump that begins past it
        self.has_caught_up = False  # the server has said at least once that it has no more

    def files(self, executed_gtids: bytes | None = None, start: int = _FIRST_POSITION) -> Generator[str, None, None]:
        """With a GTID set only the first name is of use: the server leaves holes in what follows.

        `start` is an event's offset in the first file. The magic number is then followed by that event.
        """
        self._restart_at(start)
        self._open(executed_gtids)
        try:
            while True:
                while self.readinto(memoryview(bytearray(1 << 16))):
                    pass
                if self._next_file is None:
                    return
                self._file = self._next_file
                self._next_file = None
                self._magic = header.MAGIC
                self._created = b""
                self._restart_at(_FIRST_POSITION if self._begun else start)
                self._begun = True
                yield self._file
        finally:
            self._close()

    def readinto(self, buffer: memoryview, /) -> int:
        if self._magic:
            count = fill(buffer, memoryview(self._magic))
            self._magic = self._magic[count:]
            return count
        while self._next_file is None and not self._ended:
            try:
                count = self._receive_or_move_on(buffer[: self._repeated] if self._repeated else buffer)
            except ConnectionLost as problem:
                self._lost(problem)
                continue
            if self._repeated:
                self._repeated -= count
            elif count:
                self._failures = 0
                self._is_fresh = False
                self._created += bytes(buffer[: min(count, _TIME_LENGTH - len(self._created))])
                return count
        return 0

    def _receive_or_move_on(self, buffer: memoryview) -> int:
        try:
            if self._connection is None:
                self._open()
            return self._receive(buffer)
        except CannotDump as problem:
            if not (self._follow and self._begun):
                raise
            if not self._is_fresh:  # only a new connection shows whether the place is gone
                raise lost(self._account, str(problem)) from None
            self._rewind()
            self._next_file = self._successor(problem)
            self._repeated = 0
            return 0

    def _successor(self, problem: CannotDump) -> str:
        """After a reset or a purge, even the oldest log is newer than this one. After a crash, the next one follows."""
        oldest, event = first_event(self._account, "")
        if header.field(event, 0) > int.from_bytes(self._created, "little"):
            return oldest
        stem, _, digits = self._file.rpartition(".")
        try:
            return first_event(self._account, f"{stem}.{int(digits) + 1:0{len(digits)}}")[0]
        except CannotDump:
            raise problem from None

    def _receive(self, buffer: memoryview) -> int:
        window = self._window
        used, made, is_notice = packets.unpack(window.data, self._state, np.frombuffer(buffer, np.uint8))
        window.advance(used)
        if made:
            return made
        if not is_notice:
            self._fill(len(window.data) + 1)
            return 0
        size = packets.HEADER + header.field(window.data[:3].tobytes(), 0, 3)
        if size > _LARGEST_NOTICE:
            raise MtsError(f"{self._account.label} sent a packet that is not an event. Check the address.")
        self._fill(size)
        notice = window.data[packets.HEADER : size].tobytes()
        window.advance(size)
        self._on_notice(notice)
        return 0

    def _fill(self, size: int) -> None:
        try:
            if not self._window.fill(size):
                raise ConnectionResetError("it closed the connection")
        except TimeoutError:
            raise silence(self._account) from None
        except OSError as problem:
            offset = self._state[packets.POSITION]
            raise lost(self._account, f"{problem} in {self._file} at offset {offset}") from None

    def _on_notice(self, notice: bytes) -> None:
        marker = notice[0] if notice else packets.END
        event = notice[1:]
        if marker == packets.ERROR:
            problem = refusal(self._account, header.field(event, 0, 2), event[8:].decode("utf-8", "replace"))
            if isinstance(problem, Denied):
                with contextlib.closing(Connection(self._account)) as connection:
                    raise Denied(f"{problem} {connection.how_to_get(READS_LOGS)}")
            raise problem
        self._on_idle(None)
        if marker == packets.EVENT:
            self._on_event_of_the_dump(event)
        elif self._follow:  # the server was not asked to wait, or is shutting down
            self.has_caught_up = True
            self._rewind()
            time.sleep(self._pause)
        else:
            self._ended = True

    def _on_event_of_the_dump(self, event: bytes) -> None:
        """These events are in no log: a heartbeat, the name of the next log, or a repeat of its first event."""
        kind = header.field(event, header.TYPE_AT, 1)
        if kind == header.ROTATE:
            name = _rotates_to(event)
            if name != self._file or not self._begun:
                self._next_file = name
        elif kind != header.FORMAT_DESCRIPTION:
            self.has_caught_up = True
        elif self._follow and not event.startswith(self._created):
            raise CannotDump(f"{self._account.label} has replaced {self._file} with another log. Run again.")
        else:
            self.repeated_description = event

    def _open(self, executed_gtids: bytes | None = None) -> None:
        connection = Connection(self._account)
        self._connection = connection
        mariadb = is_mariadb(connection.server_version)
        # A dump ends an older one with the same UUID or, on MariaDB, the same server_id. With server_id 0 it ends
        # none, but cannot wait for more either.
        waits = self._follow and not (mariadb and _would_pass_for_a_replica(connection))
        self._pause = _PAUSE if waits else _POLLING_PAUSE
        self._is_fresh = True
        server_id = 2**31 + secrets.randbelow(2**31) if waits else 0
        connection.query(_dump_variables(self._account.timeout))
        flags = 0 if waits else _NON_BLOCKING
        if mariadb:
            flags |= _MARIADB_SEND_ANNOTATE_ROWS
        if executed_gtids is None:
            position = int(self._state[packets.POSITION])
            name = self._file.encode("utf-8", "surrogateescape")
            if position >> 32:
                raise MtsError(f"the connection to {self._account.label} broke past 4 GiB of {self._file}. Run again.")
            reply = connection.command(COM_BINLOG_DUMP, struct.pack("<IHI", position, flags, server_id) + name)
        else:
            head = struct.pack("<HIIQI", flags, server_id, 0, _FIRST_POSITION, len(executed_gtids))
            reply = connection.command(COM_BINLOG_DUMP_GTID, head + executed_gtids)
        self._window = StreamWindow(_Receiver(reply))

    def _lost(self, problem: ConnectionLost) -> None:
        self._failures += 1
        is_hopeless = self._failures > _RETRIES or isinstance(problem, Silence)
        if not self._begun or (is_hopeless and not self._follow):
            raise problem
        self._on_idle(problem.args[0])
        self._rewind()
        time.sleep(_PAUSE * min(self._failures, 4))

    def _rewind(self) -> None:
        """A dump can only begin at an event, so part of one that was cut is passed over when it comes again."""
        self._close()
        state = self._state
        inside_event = state[packets.LEFT] or state[packets.CONTINUES]
        start = int(state[packets.EVENT_START if inside_event else packets.POSITION])
        self._repeated += int(state[packets.POSITION]) - start
        self._restart_at(start)

    def _restart_at(self, position: int) -> None:
        self._state[:] = 0
        self._state[[packets.POSITION, packets.EVENT_START]] = position

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
