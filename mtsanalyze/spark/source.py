"""The `binlog` data source. Its logs are divided into tasks on Spark's driver, and each task reads its own."""

import contextlib
import json
import os
import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from mtsanalyze.logs.find.catalogue import catalogue
from mtsanalyze.logs.read.series import Series
from mtsanalyze.model.selection import Selection
from mtsanalyze.records import options
from mtsanalyze.records.columns import SCHEMA
from mtsanalyze.records.settings import Input, Range, Source
from mtsanalyze.saved import documents
from mtsanalyze.saved.parts import READERS_SCHEMA
from mtsanalyze.saved.plan import PlannedSeries, in_units
from mtsanalyze.scan import rows
from mtsanalyze.scan.ranges import Bounds
from mtsanalyze.scan.rows import Remarks, Scan
from mtsanalyze.spark import frames
from mtsanalyze.spark.launch import secrecy
from mtsanalyze.spark.shipping import shipped
from mtsanalyze.support import values
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.plain_text import plain

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@dataclass(frozen=True)
class _Request:
    paths: list[str]
    range: Range
    input: Input
    source: Source


_SETTINGS = options.Group(dict, range=options.RANGE, input=options.INPUT, source=options.SOURCE)
# The commands' own options, but for the one that would ask at a terminal.
OPTIONS = {option.key: option for option in _SETTINGS.options() if option.name != "password"}
OPTIONS["schema_file"] = OPTIONS["schema"]  # to Spark's users, a schema is that of the rows
OPTIONS |= {f"no_{key}": option for key, option in OPTIONS.items() if option.negatable}


@dataclass(frozen=True)
class _Logs:
    """This task reads consecutive series of one stream."""

    stream: str
    series: Sequence[Series]
    selection: Selection
    scan: Scan
    warnings: Sequence[str] = ()  # from finding the logs; only the first task has them

    def batches(self, remarks: Remarks) -> Iterator[pa.RecordBatch]:
        remarks.warnings += self.warnings
        yield from self.selection.apply(rows.in_order(self.stream, self.series, self.scan, remarks))
        if remarks.not_opened and not self.scan.reading.skip_damaged:  # or two actions would differ in silence
            raise MtsError(f"{min(remarks.not_opened)} has been purged since `load`. Load the logs again.")


@dataclass(frozen=True)
class _Everything:
    """One task reads archives and servers, which have only their own order, and any input with a limit on its rate."""

    request: _Request
    folder: str

    def batches(self, remarks: Remarks) -> Iterator[pa.RecordBatch]:
        with _working_in(self.folder), _found(self.request) as streams:
            for logs in streams:
                yield from logs.batches(remarks)


def register(spark: "SparkSession") -> None:
    """Make the formats `binlog` and `binlog_warnings` work in this session.

    Relative paths start at the present working folder.
    """
    from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition

    plan = shipped(_plan)
    exposure = secrecy.exposure_on_cluster(spark)
    read = shipped(_read)
    read_warnings = shipped(_read_warnings)
    columns = ", ".join(f"{frames.quoted(name)} {frames.sql_type(name)}" for name in SCHEMA.names)
    folder = os.getcwd()

    # Local classes are pickled by value. They reach this package only through `plan` and `read`, which bring it along.
    class BinlogReader(DataSourceReader):
        def __init__(self, tasks: list[bytes], schema: Any, read: Any) -> None:
            self._tasks = tasks
            self._types = {field.name: field.dataType.simpleString().upper() for field in schema}
            self._read = read

        def partitions(self) -> list[InputPartition]:
            return [InputPartition(task) for task in self._tasks]

        def read(self, partition: InputPartition) -> Iterator[Any]:
            return self._read(partition.value, self._types)

    class BinlogSource(DataSource):
        def __init__(self, options: Any) -> None:
            super().__init__(options)
            self._tasks = plan(dict(options), folder, exposure)  # so that `load` itself refuses bad input

        @classmethod
        def name(cls) -> str:
            return "binlog"

        def schema(self) -> str:
            return columns

        def reader(self, schema: Any) -> BinlogReader:
            return BinlogReader(self._tasks, schema, read)

    class WarningsSource(BinlogSource):
        @classmethod
        def name(cls) -> str:
            return "binlog_warnings"

        def schema(self) -> str:
            return "warning STRING"

        def reader(self, schema: Any) -> BinlogReader:
            return BinlogReader(self._tasks, schema, read_warnings)

    spark.dataSource.register(BinlogSource)
    spark.dataSource.register(WarningsSource)


def _plan(given: Mapping[str, str], folder: str, exposure: str | None = None) -> list[bytes]:
    """Return the tasks, pickled so that Spark can hand them to an executor that has yet to get this package.

    `exposure` is the refusal for a cluster on which keys would travel in the clear.
    """
    with _without_traceback(), _working_in(folder):
        request = _parsed(given)
        _check_paths(request.paths)
        if exposure and request.input.keyring:
            raise MtsError(exposure)
        if request.input.max_read_rate or any(path.startswith("mysql://") for path in request.paths):
            return [pickle.dumps(_Everything(request, folder))]
        with _found(request) as streams:
            if any(log.spooled for logs in streams for series in logs.series for log in series.logs):
                return [pickle.dumps(_Everything(request, folder))]
            return [pickle.dumps(task) for logs in streams for task in _divided(logs)]


def _read(task: bytes, types: Mapping[str, str]) -> Iterator[pa.RecordBatch]:
    """Yield a task's rows with these columns and SQL types, which the user may have given."""
    remarks = Remarks([])
    with _without_traceback():
        if unknown := [name for name in types if name not in SCHEMA.names]:
            raise MtsError(f"the binlog source has no column {unknown[0]}. Leave it out of the schema.")
        for batch in pickle.loads(task).batches(remarks):
            yield pa.record_batch({name: _as_type(batch[name], name, types[name]) for name in types})
    for warning in remarks.warnings:
        print(f"warning: {plain(warning)}", file=sys.stderr)


def _read_warnings(task: bytes, _: Mapping[str, str]) -> Iterator[tuple[str]]:
    remarks = Remarks([])
    with _without_traceback():
        for _batch in pickle.loads(task).batches(remarks):
            pass
    yield from ((plain(warning),) for warning in remarks.warnings)


def _as_type(column: pa.Array, name: str, sql_type: str) -> pa.Array:
    column = column.cast(READERS_SCHEMA.field(name).type)
    try:
        return column if sql_type == frames.sql_type(name) else column.cast(frames.ARROW_TYPES[sql_type])
    except (KeyError, pa.ArrowException):
        raise MtsError(
            f"the column {name} does not fit its type in the schema. Give it as {frames.sql_type(name)}."
        ) from None


def _parsed(given: Mapping[str, str]) -> _Request:
    """Spark passes what `load` was given as `path`, or as a JSON list in `paths`."""
    paths = [given["path"]] if "path" in given else json.loads(given.get("paths", "[]"))
    found: dict[str, Any] = {}
    for name in given.keys() - {"path", "paths"}:
        key = _known_name(name)
        option = OPTIONS[key]
        value = values.parsed(option.parse, given[name], f"the option {name}")
        if key.startswith("no_"):
            value = not value
        found[option.key] = [value] if option.repeatable else value
    return _Request(paths, **_SETTINGS.value(found))


def _known_name(name: str) -> str:
    """Spark has put it in lower case, so `skipDamaged` and `skip-damaged` are both `skip_damaged`."""
    for key in OPTIONS:
        if key.replace("_", "") == name.replace("_", "").replace("-", ""):
            return key
    raise MtsError(f"the binlog source has no option {name}. Give one of: {', '.join(OPTIONS)}.")


def _check_paths(paths: Sequence[str]) -> None:
    for path in paths:
        if path in ("-", "/dev/stdin") or Path(path).is_fifo():
            raise MtsError(f"{path} is a pipe, and Spark reads its input more than once. Save it to a file.")
        if not path.startswith("mysql://") and documents.is_saved_analysis(path):
            raise MtsError(f"{path} is a saved analysis. Read its transactions folder with spark.read.parquet.")


@contextlib.contextmanager
def _found(request: _Request) -> Iterator[list[_Logs]]:
    bounds = Bounds(request.range)
    scan = Scan.of(request.input, request.source)
    with catalogue(request.paths, scan.reading, bounds.stream, bounds.wanted) as found:
        selected = bounds.selected(found.streams, scan.reading.follows_ddl)
        streams = [_Logs(stream.name, series, selection, scan) for stream, selection, series in selected]
        yield [replace(streams[0], warnings=found.warnings), *streams[1:]]


def _divided(logs: _Logs) -> Iterator[_Logs]:
    if logs.scan.reading.follows_ddl:  # each log needs the DDL and the sessions of all before it
        yield logs
        return
    for unit in in_units(list(map(PlannedSeries.of, logs.series)), follows_ddl=False):
        yield replace(logs, series=[each.logs for each in unit if each.logs])
        logs = replace(logs, warnings=())


def _working_in(folder: str) -> contextlib.AbstractContextManager[object]:
    """A Connect server on another machine may lack the caller's folder, and then keeps its own."""
    return contextlib.chdir(folder) if os.path.isdir(folder) else contextlib.nullcontext()


@contextlib.contextmanager
def _without_traceback() -> Iterator[None]:
    """Spark shows the user all that a worker raises, and our frames would only bury the message."""
    try:
        yield
    except MtsError as problem:
        raise MtsError(plain(str(problem))) from None
