"""Bringing what earlier releases saved up to date, as it is opened. No other file knows how they differed.

Format 1 kept each unit's tally in `state.json`, made its digests of `repr()`, and saved fewer columns. A format 2 state
with `model_version` 1 was continued from such a one, and may hold the same rows.
"""

import functools
import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
import pyarrow as pa

from mtsanalyze.records import appliers
from mtsanalyze.records.columns import SCHEMA
from mtsanalyze.records.keys import KeyLabel
from mtsanalyze.records.redaction import cleaned
from mtsanalyze.records.settings import Replica, Source
from mtsanalyze.records.summary import Calibration, Figures, Summary
from mtsanalyze.records.versions import ROWS_VERSION
from mtsanalyze.records.writers import Write, Writer
from mtsanalyze.saved import state as states
from mtsanalyze.saved.state import State
from mtsanalyze.support import arrays
from mtsanalyze.support.errors import MtsError

if TYPE_CHECKING:
    from mtsanalyze.logs.read.log_file import LogFile

AnyFigures = TypeVar("AnyFigures", bound=Figures)

FIRST_ROWS = 1  # the `rows_version` of format 1


class Versions(msgspec.Struct):
    """These are the keys of any `state.json` that say how to read the rest."""

    format_version: int = 1
    model_version: int | None = None


class _FirstStream(msgspec.Struct):
    name: str
    server_id: int | None
    units: list[dict[str, Any]]


class _FirstState(msgspec.Struct):
    scan_key: dict[str, str]
    streams: list[_FirstStream]
    warnings: list[str]
    keeps_history: bool = False
    has_format_1_digests: bool = True


def of_state(content: bytes, versions: Versions) -> State:
    if versions.format_version == 1:
        first = msgspec.json.decode(content, type=_FirstState)
        for unit in (unit for stream in first.streams for unit in stream.units):
            unit["name"] = str(unit.get("part") or "").removesuffix(".parquet")
            unit["tally"] = None  # the next run makes it again
            if states.FOLLOWING_DDL in first.scan_key:
                unit["handover"] = {name: unit.get(name, []) for name in ("changes", "sessions")}
        content = msgspec.json.encode(first)
    has_first_rows = 1 in (versions.format_version, versions.model_version)
    state = msgspec.json.decode(_with_clauses(content) if has_first_rows else content, type=State)
    if has_first_rows:
        for series in state.series():
            series.rows_version = FIRST_ROWS
    if state.schema:  # the types that it is a digest of change from release to release
        state.scan_key[states.SCHEMA] = states.digest(ascii(tuple(state.schema)))
    return state


def _with_clauses(content: bytes) -> bytes:
    try:
        return json.dumps(json.loads(content, object_hook=of_change)).encode()
    except (ValueError, TypeError, AttributeError, RecursionError) as problem:
        raise msgspec.DecodeError(str(problem)) from None


def of_change(change: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has a change for each clause of an ALTER TABLE. Any other object is returned as it is."""
    action = change.get("action")
    names = {key: change.get(key) for key in ("name", "new_name", "after")}
    if action in ("rename-column", "drop-column", "drop-key", "rename-key", "drop-foreign-key", "convert"):
        clauses = [{"verb": action, **names}]
    elif action in ("add", "change-column"):
        added = change.get("definition") or {}
        verb = "add-column" if action == "add" else action
        clauses = [{"verb": verb, "column": column, **names} for column in added.get("columns", ())]
        clauses += [{"verb": "add-key", "unique_key": key} for key in added.get("unique_keys", ())]
        clauses += [{"verb": "add-foreign-key", "foreign_key": key} for key in added.get("foreign_keys", ())]
    else:
        return change
    return {"action": "alter", "table": change.get("table"), "clauses": clauses}


def renew_digests(
    state: State, scan_key: dict[str, str], source: Source, range: object, logs: Iterable["LogFile"]
) -> None:
    """Put today's digests in place of earlier ones, wherever those stand for today's settings and logs."""
    if states.AS_IF_VERSION in scan_key and all(series.rows_version < ROWS_VERSION for series in state.series()):
        state.scan_key[states.AS_IF_VERSION] = scan_key[states.AS_IF_VERSION]  # no release kept it
    if not state.has_format_1_digests:
        return
    spelled = f"(Source(as_if={source.as_if!r}, history_size={source.history_size!r}, version={source.version!r}),)"
    earlier = {
        states.AS_IF: _first_digest(spelled),
        states.RANGE: _first_digest(repr((range,))),
        states.SCHEMA: state.scan_key.get(states.SCHEMA),  # it was of what an earlier parser made of the file
    }
    for option in scan_key.keys() & state.scan_key.keys():
        if state.scan_key[option] == earlier.get(option, _first_digest("(True,)")):
            state.scan_key[option] = scan_key[option]
    beginnings = {_first_digest(repr((log.name, log.server_id, log.created))): states.beginning_of(log) for log in logs}
    for _, file in state.files():
        file.beginning = beginnings.get(file.beginning, file.beginning)


def _first_digest(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "backslashreplace"), digest_size=8).hexdigest()


def of_rows(batch: pa.RecordBatch, rows_version: int) -> pa.RecordBatch:
    """Fill in what can be known of today's columns. Rows that have been through this once do not change again."""
    if rows_version == ROWS_VERSION:
        return batch
    writes, ends = arrays.items_of(batch["table_writes"])
    texts = [cleaned(Write.from_text(text)).to_text() for text in writes.dictionary.to_pylist()]
    writes = pa.DictionaryArray.from_arrays(writes.indices, arrays.strings(texts))
    batch = arrays.with_columns(batch, table_writes=arrays.lists(writes, ends, arrays.known_of(batch["table_writes"])))
    if batch["key_names"].null_count < len(batch):
        return batch
    # Of a transaction's keys, format 1 kept only those of its two latest conflicts.
    conflicts = batch.select([name for name in SCHEMA.names if "conflict" in name]).to_pylist()
    names, writers = zip(*map(_keys_of, conflicts), strict=True)
    return arrays.with_columns(
        batch,
        key_names=pa.array(names, SCHEMA.field("key_names").type),
        key_writers=pa.array(writers, SCHEMA.field("key_writers").type),
    )


def _keys_of(row: dict[str, Any]) -> tuple[list[str], list[int]]:
    known = [name for name in ("conflict", "next_conflict") if row[name] is not None]
    labels = [_label(row[f"{name}_cause"], row[f"{name}_table"], row.get(f"{name}_index") or "") for name in known]
    return labels, [row[name] for name in known]


@functools.lru_cache(4096)
def _label(cause: str, table: str, index: str) -> str:
    return KeyLabel(cause, table, index).to_text()


def warnings(state: State) -> list[str]:
    count = sum(len(series.files) for series in state.series() if series.rows_version == FIRST_ROWS)
    if not count:
        return []
    return [
        f"some logs ({count:,}) were saved in format 1, which kept less of each transaction. Their curve and causes "
        "are less exact, and MariaDB's are modelled in conservative mode. Analyze any that are left into this folder."
    ]


def check_can_model(state: State, replica: Replica) -> None:
    is_speculative = replica.parallel_mode in appliers.SPECULATIVE_MODES
    if is_speculative and all(series.rows_version == FIRST_ROWS for series in state.series()):
        raise MtsError(
            f"this analysis was saved without the flags that {replica.parallel_mode} mode goes by. "
            "Analyze the logs again."
        )


def of_calibration(calibration: Calibration) -> Calibration:
    """The first model's costs were fitted with no row taken for cached, and mean the same only so."""
    if calibration.model_version != 1:
        return calibration
    return replace(calibration, costs=replace(calibration.costs, cached=1.0))


def of_summary(summary: Summary) -> Summary:
    streams = [_with_clean_writers(stream) for stream in summary.streams]
    if streams and not summary.applier:  # format 1 modelled MariaDB in conservative mode alone
        scheduler = summary.settings.scheduler
        of_mariadb = scheduler if scheduler == appliers.DATABASE else appliers.of_mariadb(appliers.CONSERVATIVE)
        streams = [replace(s, applier=of_mariadb if s.clock == "commit-groups" else scheduler) for s in streams]
        summary = replace(summary, applier=max(streams, key=lambda stream: stream.transactions).applier)
    calibration = summary.calibration and of_calibration(summary.calibration)
    return replace(_with_clean_writers(summary), streams=streams, calibration=calibration)


def _with_clean_writers(figures: AnyFigures) -> AnyFigures:
    """Format 2 let tags through that may hold a value."""

    def clean(writer: Writer) -> Writer:
        write = cleaned(Write(writer.operation, (), writer.statement, tuple(writer.tags.items())))
        return replace(writer, statement=write.statement, tags=dict(write.tags))

    return replace(figures, causes=[replace(each, writers=list(map(clean, each.writers))) for each in figures.causes])
