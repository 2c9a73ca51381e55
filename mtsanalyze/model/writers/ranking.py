"""Ranks a cause's writers from its tallies, and says what would tell more about them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from mtsanalyze.model.writers import sums
from mtsanalyze.model.writers.sums import WriterTally
from mtsanalyze.mysql import fingerprint
from mtsanalyze.mysql.families import families
from mtsanalyze.mysql.family_names import FamilyNames
from mtsanalyze.mysql.server_versions import is_mariadb
from mtsanalyze.records.summary import rounded
from mtsanalyze.records.writers import AWAITED, BOTH, CUT, WAITS, Writer

_MOST_LISTED = 8
_MOST_COMPARED = 200
_LEAST_SHARE = 0.01
_OFTEN = 0.2  # of a writer's time; a table that is beside it less often is left out, and so is a side

Tallies = Iterable[Mapping[str, WriterTally]]  # one for each of the cause's tables


class _Identity(NamedTuple):
    table: str
    operation: str  # empty with a statement, since an upsert both inserts and updates
    tags: tuple[tuple[str, str], ...]
    columns: tuple[str, ...]  # empty with a statement, since that may set a column to the value it had
    digest: str


@dataclass
class _Sum:
    operation: str  # that it most often has
    statement: str | None  # as it is most often spelt
    seconds: float = 0.0
    waiting: float = 0.0
    awaited: float = 0.0
    columns: dict[str, None] = field(default_factory=dict)
    beside: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, more: "WriterTally | _Sum", columns: Iterable[str], beside: Iterable[tuple[str, float]]) -> None:
        self.seconds += more.seconds
        self.waiting += more.waiting
        self.awaited += more.awaited
        self.columns |= dict.fromkeys(columns)
        for table, part in beside:
            self.beside[table] += part


def writers_of(tallies: Tallies, most: int = _MOST_LISTED) -> list[Writer]:
    """The largest share comes first."""
    entries = [entry for by_key in tallies for entry in by_key.items()]
    total = sum(counted.seconds for _, counted in entries)
    entries.sort(key=lambda entry: (-rounded(entry[1].seconds), entry[0]))
    listed = [(*sums.writer_of(key), counted) for key, counted in entries if key != sums.UNLISTED and counted.seconds]
    # Pieces may have written different tables of one family.
    naming = FamilyNames(families(name for table, _, counted in listed for name in (table, *counted.beside)))
    found: dict[_Identity, _Sum] = {}
    for table, write, counted in listed:
        statement = naming.statement(table, write.statement)
        identity = _Identity(naming.table(table), write.operation, write.tags, write.columns, "")
        if statement:
            identity = identity._replace(operation="", columns=(), digest=fingerprint.digest(statement))
        beside = ((naming.table(name), seconds) for name, seconds in counted.beside.items())
        found.setdefault(identity, _Sum(write.operation, statement)).add(counted, write.columns, beside)
    _join_cut_statements(found)
    writers = [_writer(identity, summed, total) for identity, summed in found.items()]
    writers.sort(key=lambda writer: -writer.share)
    return [writer for writer in writers[:most] if writer.share >= _LEAST_SHARE]


def note_on(writers: list[Writer], tallies: Tallies, server_version: str) -> str:
    notes = []
    keys = (key for by_key in tallies for key in by_key if key != sums.UNLISTED)
    if writers and not any(sums.writer_of(key)[1].statement for key in keys):
        setting = "binlog_annotate_row_events" if is_mariadb(server_version) else "binlog_rows_query_log_events"
        notes.append(
            f"The log lacks the statements. With {setting}=ON, the source logs them for new connections, "
            "literals included, which makes the log larger."
        )
    if any(column.startswith("@") for writer in writers if not writer.statement for column in writer.columns):
        notes.append("A column is shown by its place in the table; --schema gives its name.")
    return " ".join(notes)


def _join_cut_statements(found: dict[_Identity, _Sum]) -> None:
    """One that was cut counts for the statement that it begins, if there is only one."""
    leading = sorted(list(found)[:_MOST_COMPARED], key=lambda identity: identity.digest.removesuffix(CUT))
    for short in leading:
        if not short.digest.endswith(CUT):
            continue
        longer = [other for other in leading if other in found and other != short and _begins(short, other)]
        if longer and all(_begins(other, longer[-1]) for other in longer):
            summed = found.pop(short)
            found[longer[-1]].add(summed, summed.columns, summed.beside.items())


def _begins(cut: _Identity, other: _Identity) -> bool:
    return cut._replace(digest=other.digest) == other and fingerprint.begins(cut.digest, other.digest)


def _writer(identity: _Identity, summed: _Sum, total: float) -> Writer:
    parts = {table: round(seconds / summed.seconds, 3) for table, seconds in summed.beside.items()}
    parts.pop(identity.table, None)
    beside = sorted((table for table in parts if parts[table] >= _OFTEN), key=lambda table: (-parts[table], table))
    return Writer(
        share=round(rounded(summed.seconds / total), 3),
        table=identity.table,
        operation=summed.operation,
        columns=list(summed.columns),
        beside=beside[: sums.MOST_BESIDE],
        statement=summed.statement,
        tags=dict(identity.tags),
        side=_side(summed),
    )


def _side(summed: _Sum) -> str | None:
    sides = [
        side for side, part in ((WAITS, summed.waiting), (AWAITED, summed.awaited)) if part >= _OFTEN * summed.seconds
    ]
    return BOTH if len(sides) > 1 else next(iter(sides), None)
