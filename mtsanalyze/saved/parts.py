"""The Parquet files under `transactions/`: one for each unit, with a row group for each piece."""

import contextlib
from collections.abc import Iterator, Sequence
from types import TracebackType

import pyarrow as pa
import pyarrow.parquet as pq

from mtsanalyze.records.columns import LABEL, LABEL_LISTS, LABELS, SAVED_COLUMNS, SCHEMA
from mtsanalyze.saved.parquet.writer import Writer
from mtsanalyze.support import files, object_store
from mtsanalyze.support.errors import MtsError, reason

_PLAIN_TYPES = {LABEL: pa.string(), pa.list_(LABEL): pa.list_(pa.string())}
READERS_SCHEMA = pa.schema([(field.name, _PLAIN_TYPES.get(field.type, field.type)) for field in SCHEMA])

_DICTIONARIES = [*LABELS, *(f"{name}.list.element" for name in LABEL_LISTS)]
_WITH_STATISTICS = ("commit_time", "epoch")
_BATCH_ROWS = 1 << 16


class UnreadablePartError(MtsError):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(path, problem)
        self.path = path
        self.problem = problem

    def __str__(self) -> str:
        return (
            f"cannot read {self.path}: {self.problem}. "
            "Delete that file and analyze the logs again with the same --out, which mends it."
        )


def cannot_write(folder: str, problem: OSError) -> MtsError:
    remedy = "Free some space or give another path"
    if object_store.is_url(folder):
        remedy = "Check the URL and the credentials"
    return MtsError(f"cannot write {folder}: {reason(problem)}. {remedy}; what was saved there before is unchanged.")


class PartWriter:
    """The file appears with the first table, whole, at `finish`. Without a path, nothing is written."""

    def __init__(self, path: str | None) -> None:
        self._path = path
        self._open = contextlib.ExitStack()
        self._writer: Writer | None = None
        self.size: int | None = None  # once it is finished

    def __enter__(self) -> "PartWriter":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, at: TracebackType | None) -> None:
        if error is None:
            self.finish()
        else:
            self._abandon(error)

    def write(self, table: pa.Table) -> None:
        if self._path is None:
            return
        with _writing(self._path):
            if self._writer is None:
                self._writer = Writer(self._open.enter_context(_new_file(self._path)), SCHEMA, _WITH_STATISTICS)
            self._writer.write(table)

    def finish(self) -> None:
        if self._path is None or self._writer is None:
            return
        with _writing(self._path), self._open:
            self._writer.finish()
        self.size = self._writer.size

    def _abandon(self, error: BaseException) -> None:
        with contextlib.suppress(OSError):
            self._open.__exit__(type(error), error, error.__traceback__)


def write_file(path: str, content: bytes) -> int:
    """Another file of a task's. Gives its size."""
    with _writing(path), _new_file(path) as file:
        file.write(content)
    return len(content)


@contextlib.contextmanager
def _new_file(path: str) -> Iterator[pa.NativeFile]:
    """It gets its name only once it is whole, so a task that is run twice does no harm."""
    if object_store.is_url(path):
        buffer = pa.BufferOutputStream()
        yield buffer
        with object_store.as_os_errors():
            object_store.file_system(path).pipe_file(path, buffer.getvalue().to_pybytes())
    else:
        with files.replacing(path) as partial, pa.OSFile(str(partial), "wb") as file:
            yield file


@contextlib.contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        if isinstance(problem, FileNotFoundError) and not object_store.is_url(path):
            raise MtsError(
                "a task cannot see the --out folder. Give one that every executor shares, or a URL."
            ) from None
        raise cannot_write("the analysis", problem) from None


def read_part(path: str, columns: Sequence[str] = SAVED_COLUMNS) -> Iterator[pa.RecordBatch]:
    """A column that the part lacks, since an earlier version wrote it, is null."""
    schema = pa.schema([SCHEMA.field(name) for name in columns])
    try:
        with _opened(path) as source:
            metadata = pq.read_metadata(source)
            labels = [column.path for column in metadata.schema if column.path in _DICTIONARIES]
            file = pq.ParquetFile(source, metadata=metadata, read_dictionary=labels, page_checksum_verification=True)
            for group in range(file.num_row_groups):
                table = file.read_row_group(group, columns=list(columns), use_threads=False)
                for name in set(columns) - set(table.column_names):
                    table = table.append_column(name, pa.nulls(len(table), SCHEMA.field(name).type))
                yield from table.select(columns).cast(schema).to_batches(_BATCH_ROWS)
    except (OSError, ValueError, pa.ArrowException) as problem:
        raise UnreadablePartError(path, " ".join(str(problem).split())[:120].rstrip(".")) from None


def _opened(path: str) -> pa.NativeFile:
    if not object_store.is_url(path):
        return pa.OSFile(path)
    with object_store.as_os_errors():
        return pa.BufferReader(object_store.file_system(path).cat_file(path))
