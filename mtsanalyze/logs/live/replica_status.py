"""This reads a pasted SHOW REPLICA STATUS or SHOW SLAVE STATUS: with \\G, as a table, or tab-separated."""

import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from mtsanalyze.mysql.gtid_set import GtidSet
from mtsanalyze.support.errors import MtsError


class LogPosition(NamedTuple):
    file: str | None  # None for the first or the last log
    offset: int
    server_id: int | None = None  # of the server that wrote the file, if that is known


_FIELD = re.compile(r"^[\s>]*(\w+): ?(.*?)\s*$", re.MULTILINE)
_BREAK_IN_GTID_SET = re.compile(r",[ \t\r]*\n[ \t>]*(?=[0-9a-fA-F-]{36}:)")
_PLACES = (
    ("relay_source_log_file", "exec_source_log_pos", "source_server_id"),
    ("relay_log_file", "relay_log_pos", None),
)


def positions(text: str) -> list[LogPosition]:
    """Say where each channel's applier stands: in the source's logs first, then in its relay logs."""
    rows = _rows(text)
    found = []
    for file, offset, writer in _PLACES:
        for row in rows:
            if row.get(file) and row.get(offset, "").isdecimal():
                name = re.split(r"[/\\]", row[file])[-1]
                server_id = int(row[writer]) if writer and row.get(writer, "").isdecimal() else None
                found.append(LogPosition(name, int(row[offset]), server_id))
    if not found:
        raise MtsError(
            "the replica status has no Relay_Source_Log_File and Exec_Source_Log_Pos. "
            "Give the whole output of SHOW REPLICA STATUS."
        )
    return found


def executed(text: str) -> GtidSet | None:
    """The position moves only at a checkpoint, so transactions after it may be among these."""
    for row in _rows(text):
        with contextlib.suppress(MtsError):  # a paste that was cut short still has its position
            if gtids := row.get("executed_gtid_set"):
                return GtidSet.parse(gtids, "Executed_Gtid_Set")
    return None


def _rows(text: str) -> list[dict[str, str]]:
    whole = _BREAK_IN_GTID_SET.sub(",", text)
    return list(_vertical(whole) if re.search(r"_Log_Pos:", text, re.IGNORECASE) else _tabular(whole))


def _key(name: str) -> str:
    return name.strip().strip('"').lower().replace("master", "source")


def _vertical(text: str) -> Iterator[dict[str, str]]:
    row: dict[str, str] = {}
    for name, value in _FIELD.findall(text):
        if _key(name) in row:
            yield row
            row = {}
        row[_key(name)] = value
    yield row


def _tabular(text: str) -> Iterator[dict[str, str]]:
    names: list[str] = []
    for line in text.split("\n"):
        separator = next((mark for mark in "\t|" if mark in line), ",")
        cells = [cell.strip().strip('"') for cell in line.split(separator)]
        if "relay_log_pos" in map(_key, cells):
            names = list(map(_key, cells))
        elif names and len(cells) > 1:  # a GTID set may break the row, but only after the fields that matter
            yield dict(zip(names, cells, strict=False))
