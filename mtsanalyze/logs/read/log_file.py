"""A log's name and its first events say these things about it."""

import contextlib
import hashlib
import os
import re
from dataclasses import dataclass, replace

from mtsanalyze.binlog.event_reader import unknown_version
from mtsanalyze.binlog.events import format_description, header, previous_gtids
from mtsanalyze.binlog.events.format_description import BadDescription, Format, UnknownVersion
from mtsanalyze.binlog.events.header import field
from mtsanalyze.binlog.notes import Notes
from mtsanalyze.binlog.text.sniff import TextStyle
from mtsanalyze.logs.read import compression
from mtsanalyze.logs.read.storage import Entry
from mtsanalyze.logs.read.unwrap import HEAD, Contents
from mtsanalyze.support.errors import DamagedLogError

TAIL = 600  # holds a Rotate event
_BEGINNING = 512
_FINGERPRINT_STEP = 64
_PADDED = re.compile(r"(.*)\.(0\d{5})(\D.*)?", re.DOTALL)  # tells the number from a date that follows it
_NUMBERED = re.compile(r"(.*)\.(\d{6,10})(?!\d)(\D.*)?", re.DOTALL)


@dataclass(frozen=True)
class Spooled:
    """This log could be read only once, and was: its columns wait in a temporary file."""

    path: str
    notes: Notes


@dataclass(frozen=True)
class ByteRange:
    """Only the format description, which ends at `head`, and the bytes from `start` to `end` are to be read."""

    head: int
    start: int
    end: int


@dataclass(frozen=True)
class TrackerSettings:
    """These are the source's settings, where a live server told them."""

    policy: str | None = None
    history_size: int | None = None
    member_of: str | None = None
    optimistic_pa: bool | None = None  # Galera's cert.optimistic_pa


@dataclass(frozen=True, slots=True)
class LogFile:
    entry: Entry
    name: str  # without folder and compression suffix
    base: str
    number: int | None
    format: Format | None  # None for text, and for a log that ends before its first event does
    text: TextStyle | None
    compression: str | None
    encrypted: bool
    beginning: bytes  # empty where an earlier run's description is used
    fingerprint: bytes = b""  # of the beginning; that of a shorter copy is a prefix of it
    relay: bool = False
    source_version: str = ""  # of a relay log's source
    earlier_gtids: int = 0
    spooled: Spooled | None = None
    pipe: Contents | None = None  # open, and not read yet
    tracking: TrackerSettings = TrackerSettings()
    part: ByteRange | None = None

    @property
    def size(self) -> int:
        return self.spooled.notes.size if self.spooled else self.entry.size

    @property
    def folder(self) -> str:
        return os.path.dirname(self.entry.location)

    @property
    def server_id(self) -> int | None:
        writer = self.format or self.text
        return writer.server_id if writer else None

    @property
    def server_version(self) -> str:
        writer = self.format or self.text
        return writer.server_version if writer else ""

    @property
    def created(self) -> int:
        return self.format.created if self.format else 0

    @property
    def is_certified(self) -> bool:
        """Only the channel's name, which the server puts in the file's, tells that a group's certifier wrote it."""
        return self.base.endswith("group_replication_applier")

    def continues(self, previous: "LogFile") -> bool:
        """Say whether this is the next relay log, into which numbering and transactions may run on."""
        consecutive = self.number is None or previous.number is None or self.number == previous.number + 1
        return self.relay and previous.relay and consecutive and self.server_id == previous.server_id

    def numbered_as(self, copy: "LogFile") -> "LogFile":
        return self if self.number is not None else replace(self, base=copy.base, number=copy.number)

    def is_copy_of(self, other: "LogFile") -> bool:
        if self.text or other.text:
            return _one_begins_the_other(self.beginning, other.beginning)
        return _one_begins_the_other(self.fingerprint, other.fingerprint)


def _one_begins_the_other(one: bytes, other: bytes) -> bool:
    return one.startswith(other) or other.startswith(one)


def split_name(name: str) -> tuple[str, int | None]:
    """Give `binlog` and 42 for `binlog.000042` or `binlog.000042.bak`."""
    found = _PADDED.fullmatch(name) or _NUMBERED.fullmatch(name)
    return (found[1], int(found[2])) if found else (os.path.splitext(name)[0], None)


def describe(entry: Entry, contents: Contents) -> LogFile:
    """`contents` is a binary log or mysqlbinlog's text."""
    name = compression.without_suffix(printable(os.path.basename(entry.path)))
    base, number = split_name(name)
    head = contents.source.peek(HEAD)
    beginning = bytearray(head[: HEAD if contents.text else _BEGINNING])
    events = head[len(header.MAGIC) :]
    form = None if contents.text else _first_format(events, entry.path)
    if form:  # the server clears this flag when it closes the log
        beginning[len(header.MAGIC) + header.FLAGS_AT] &= ~header.IN_USE_FLAG
    relay = form is not None and format_description.is_relay_log(form, events)
    return LogFile(
        entry=entry if entry.head is None else replace(entry, head=None),
        name=name,
        base=base,
        number=number,
        format=form,
        text=contents.text,
        compression=contents.compression,
        encrypted=contents.encrypted,
        beginning=bytes(beginning),
        fingerprint=_fingerprint(bytes(beginning[:_BEGINNING])),
        relay=relay,
        source_version=_source_version(events) if relay else "",
        earlier_gtids=_earlier_gtids(form, events) if form else 0,
    )


def _fingerprint(beginning: bytes) -> bytes:
    """It can be saved where the bytes cannot, since they may hold a statement or a row."""
    ends = range(_FINGERPRINT_STEP, len(beginning) + 1, _FINGERPRINT_STEP)
    return b"".join(hashlib.blake2b(beginning[:end], digest_size=4).digest() for end in ends)


def _earlier_gtids(form: Format, events: bytes) -> int:
    second = events[field(events, header.LENGTH_AT) :]
    has_gtids = field(second, header.TYPE_AT, 1) == header.PREVIOUS_GTIDS
    return previous_gtids.count_gtids(second[form.header_length :]) if has_gtids else 0


def _source_version(events: bytes) -> str:
    at = field(events, header.LENGTH_AT)
    while (length := field(events, at + header.LENGTH_AT)) >= header.HEADER_LENGTH and at + length <= len(events):
        if events[at + header.TYPE_AT] == header.FORMAT_DESCRIPTION:
            with contextlib.suppress(BadDescription, UnknownVersion):
                return format_description.parse_first_event(events[at : at + length], verify=False).server_version
        at += length
    return ""


def printable(path: str) -> str:
    """Give a path as valid Unicode, whatever bytes the file system holds."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def named_by_rotation(log: LogFile, tail: bytes) -> LogFile:
    """A renamed log still ends with the name of its successor."""
    if log.format is None or log.format.binlog_version < 4:
        return log
    name_at = log.format.header_length + 8
    end = len(tail) - log.format.checksum_length
    for at in range(end - name_at):
        if tail[at + header.TYPE_AT] == header.ROTATE and field(tail, at + header.LENGTH_AT) == len(tail) - at:
            base, following = split_name(os.path.basename(tail[at + name_at : end].decode("utf-8", "backslashreplace")))
            if following:
                return replace(log, base=base, number=following - 1)
    return log


def _first_format(events: bytes, path: str) -> Format | None:
    length = field(events, header.LENGTH_AT)
    if len(events) < header.HEADER_LENGTH or len(events) < length <= format_description.MAX_LENGTH:
        return None
    try:
        if length < header.HEADER_LENGTH:
            raise BadDescription(f"no event can be {length} bytes long")
        return format_description.parse_first_event(events[:length], verify=False)
    except UnknownVersion as version:
        raise unknown_version(path, version) from None
    except BadDescription as problem:
        raise DamagedLogError(path, len(header.MAGIC), str(problem)) from None
