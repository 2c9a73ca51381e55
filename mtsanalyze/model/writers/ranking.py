"""Ranks a cause's writers from its tallies, and says what would tell more about them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from mtsanalyze.model.writers import sums
from mtsanalyze.model.writers.sums import WriterTally
from mtsanalyze.mysql.server_versions import is_mariadb
from mtsanalyze.records.summary import rounded
from mtsanalyze.records.writers import CUT, Writer

_MOST_LISTED = 5
_MOST_COMPARED = 200
_LEAST_SHARE = 0.01
_OFTEN = 0.2  # of a writer's time; a table that is beside it less often is left out

Tallies = Iterable[Mapping[str, WriterTally]]  # one for each of the cause's tables


class _Identity(NamedTuple):
    table: str
    operation: str
    tags: tuple[tuple[str, str], ...]
    columns: tuple[str, ...]  # empty with a statement, since that may set a column to the value it had
    statement: str


@dataclass
class _Sum:
    seconds: float = 0.0
    columns: dict[str, None] = field(default_factory=dict)
    beside: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, seconds: float, columns: Iterable[str], beside: Mapping[str, float]) -> None:
        self.seconds += seconds
        self.columns |= dict.fromkeys(columns)
        for table, part in beside.items():
            self.beside[table] += part


def writers_of(tallies: Tallies) -> list[Writer]:
    """The largest share comes first."""
    entries = [entry for by_key in tallies for entry in by_key.items()]
    total = sum(counted.seconds for _, counted in entries)
    found: defaultdict[_Identity, _Sum] = defaultdict(_Sum)
    for key, counted in sorted(entries, key=lambda entry: (-rounded(entry[1].seconds), entry[0])):
        if key != sums.UNLISTED and counted.seconds:
            table, write = sums.writer_of(key)
            columns = () if write.statement else write.columns
            identity = _Identity(table, write.operation, write.tags, columns, write.statement or "")
            found[identity].add(counted.seconds, write.columns, counted.beside)
    _join_cut_statements(found)
    writers = [_writer(identity, summed, total) for identity, summed in found.items()]
    writers.sort(key=lambda writer: -writer.share)
    return [writer for writer in writers[:_MOST_LISTED] if writer.share >= _LEAST_SHARE]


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
    leading = sorted(list(found)[:_MOST_COMPARED], key=lambda identity: len(identity.statement.removesuffix(CUT)))
    for short in leading:
        if not short.statement.endswith(CUT):
            continue
        longer = [other for other in leading if other in found and other != short and _begins(short, other)]
        if longer and all(other == longer[-1] or _begins(other, longer[-1]) for other in longer):
            summed = found.pop(short)
            found[longer[-1]].add(summed.seconds, summed.columns, summed.beside)


def _begins(cut: _Identity, other: _Identity) -> bool:
    if not cut.statement.endswith(CUT) or cut._replace(statement=other.statement) != other:
        return False
    return other.statement.startswith(cut.statement.removesuffix(CUT))


def _writer(identity: _Identity, summed: _Sum, total: float) -> Writer:
    parts = {table: round(seconds / summed.seconds, 3) for table, seconds in summed.beside.items()}
    beside = sorted((table for table in parts if parts[table] >= _OFTEN), key=lambda table: (-parts[table], table))
    return Writer(
        share=round(rounded(summed.seconds / total), 3),
        table=identity.table,
        operation=identity.operation,
        columns=list(summed.columns),
        beside=beside[: sums.MOST_BESIDE],
        statement=identity.statement or None,
        tags=dict(identity.tags),
    )
