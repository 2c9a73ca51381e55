"""`inspect`: what each file is, and what it holds."""

import os
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mtsanalyze.binlog.notes import Notes
from mtsanalyze.logs.find.catalogue import Catalogue, catalogue
from mtsanalyze.logs.read.encryption import NoKeyring
from mtsanalyze.logs.read.log_file import LogFile, printable, split_name
from mtsanalyze.logs.read.options import Reading
from mtsanalyze.logs.read.series import Reader
from mtsanalyze.logs.read.storage import Entry
from mtsanalyze.records.columns import KINDS
from mtsanalyze.records.results import InspectedFile, Inspection, SeenOrigin
from mtsanalyze.records.settings import Input, Range
from mtsanalyze.records.summary import iso_time, rounded
from mtsanalyze.scan import ranges
from mtsanalyze.scan.ranges import Bounds
from mtsanalyze.support import arrays
from mtsanalyze.support.errors import DamagedLogError, MtsError
from mtsanalyze.support.files import Paths


class Obstacle(NamedTuple):
    """This is a warning at which any other command would have stopped."""

    warning: str
    refusal: MtsError


def inspect(paths: Paths, *, range: Range = Range(), input: Input = Input()) -> Inspection:
    """Say what the files are. Damage and a missing keyring are listed, not raised. This needs no Java."""
    return examine(paths, range, input)[0]


def examine(paths: Paths, range: Range, input: Input) -> tuple[Inspection, Obstacle | None]:
    reading = replace(Reading.of(input), skip_damaged=True, lists_locked=True)
    bounds = Bounds(range)
    files = []
    with catalogue(paths, reading, bounds.stream, bounds.wanted, with_schema=False) as found:
        warnings = list(found.warnings)
        selections = bounds.selections(found.streams) if found.streams else []
        for stream, selection in selections:
            for series in ranges.needed(stream.series(), selection):
                described = {log.name: _described(stream.name, log) for log in series.logs}
                reader = Reader([series], reading)
                for batch in selection.apply(reader):
                    codes, names = arrays.codes_of(batch["file"])
                    for code in np.unique(codes):
                        _add(described[names[code]], batch, np.flatnonzero(codes == code))
                for log, notes in zip(series.logs, reader.notes[0], strict=True):
                    files.append(_finished(described[log.name], notes))
                warnings += reader.warnings
    files += map(_locked, found.locked)
    return Inspection(files, warnings), _first_obstacle(found, files, input.skip_damaged)


def _first_obstacle(found: Catalogue, files: list[InspectedFile], skip_damaged: bool) -> Obstacle | None:
    for warning, problem in found.problems:
        if isinstance(problem, NoKeyring):
            return Obstacle(warning, problem)
    damage = [warning for warning, problem in found.problems if isinstance(problem, DamagedLogError)]
    for file in files:
        damage += file.damage
    if skip_damaged or not damage:
        return None
    return Obstacle(damage[0], MtsError(f"{damage[0]} Copy it again, or pass --skip-damaged to accept that."))


def _locked(entry: Entry) -> InspectedFile:
    path = printable(entry.path)
    name = os.path.basename(path)
    return InspectedFile(split_name(name)[0], name, path, "locked", None, None, None, None, True, None, entry.size)


def _described(stream: str, log: LogFile) -> InspectedFile:
    file = InspectedFile(
        stream=stream,
        file=log.name,
        path=printable(log.entry.path),
        format="relay-log" if log.relay else "binlog",
        server_id=log.server_id,
        server_version=log.server_version or None,
        binlog_version=None,
        checksum=None,
        encrypted=log.encrypted,
        compression=log.compression,
    )
    if log.text:
        file.format = "text"
        file.binlog_version = log.text.binlog_version
    if log.format:
        file.binlog_version = log.format.binlog_version
        file.checksum = "CRC32" if log.format.checksums else "NONE"
    return file


def _add(file: InspectedFile, batch: pa.RecordBatch, rows: np.ndarray) -> None:
    """`rows` are those of the batch that come from this file."""
    file.transactions += len(rows)
    file.first_gtid = file.first_gtid or batch["gtid"][int(rows[0])].as_py()
    file.last_gtid = batch["gtid"][int(rows[-1])].as_py()
    _add_times(file, arrays.ints_of(batch["commit_time"])[rows])
    _add_kinds(file, arrays.ints_of(batch["kind"].indices, -1)[rows])
    _add_origins(file, batch, rows)


def _add_times(file: InspectedFile, times: np.ndarray) -> None:
    known = times[times > 0]
    if len(known):
        first = iso_time(known.min())
        last = iso_time(known.max())
        file.first_time = min(file.first_time or first, first)
        file.last_time = max(file.last_time or last, last)


def _add_kinds(file: InspectedFile, codes: np.ndarray) -> None:
    counts = np.bincount(codes[codes >= 0], minlength=len(KINDS)).tolist()
    totals = {kind: file.kinds.get(kind, 0) + count for kind, count in zip(KINDS, counts, strict=True)}
    file.kinds = {kind: total for kind, total in totals.items() if total}


def _add_origins(file: InspectedFile, batch: pa.RecordBatch, rows: np.ndarray) -> None:
    server_ids = arrays.ints_of(batch["server_id"], -1)[rows]
    origins = {origin.server_id: origin for origin in file.origins}
    for server_id in np.unique(server_ids[server_ids >= 0]).tolist():
        own = rows[server_ids == server_id]
        earlier = origins[server_id].transactions if server_id in origins else 0
        last = int(own[-1])
        end_pos = batch["end_pos"][last].as_py()
        origins[server_id] = SeenOrigin(server_id, earlier + len(own), end_pos, batch["gtid"][last].as_py())
    file.origins = [origins[server_id] for server_id in sorted(origins)]


def _finished(file: InspectedFile, notes: Notes) -> InspectedFile:
    row = file.kinds.get("row", 0)
    statement = file.kinds.get("statement", 0)
    if changes := row + statement + file.kinds.get("mixed", 0):
        file.row_share = rounded(row / changes, 4)
        file.statement_share = rounded(statement / changes, 4)
    file.bytes = notes.size
    file.damage = notes.damage
    file.closed_cleanly = None if file.format == "text" else bool(notes.closed)
    return file
