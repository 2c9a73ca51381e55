"""The Parquet files under `transactions/`: one for each unit, with a row group for each piece."""

import contextlib
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from mtsanalyze.records.columns import LABEL, LABEL_LISTS, LABELS, SAVED_COLUMNS, SCHEMA
from mtsanalyze.support import files, object_store
from mtsanalyze.support.errors import MtsError, reason

_PLAIN_TYPES = {LABEL: pa.string(), pa.list_(LABEL): pa.list_(pa.string())}
# These are the columns without the dictionaries, which Spark does not take.
READERS_SCHEMA = pa.schema([(field.name, _PLAIN_TYPES.get(field.type, field.type)) for field in SCHEMA])

_DICTIONARIES = [*LABELS, *(f"{name}.list.element" for name in LABEL_LISTS)]
_INTEGERS = [
    *(field.name for field in SCHEMA if field.type in (pa.int64(), pa.timestamp("us", "UTC"))),
    *(f"{field.name}.list.element" for field in SCHEMA if field.type == pa.list_(pa.int64())),
]
_BATCH_ROWS = 1 << 15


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


class PartWriter(contextlib.ExitStack):
    """The file appears whole when the block ends well. Without a path or without a table, nothing is written."""

    def __init__(self, path: str | None) -> None:
        super().__init__()
        self._path = path
        self._writer: pq.ParquetWriter | None = None
        self.size: int | None = None  # it is set when the block ends

    def write(self, table: pa.Table) -> None:
        if self._path is None:
            return
        if self._writer is None:
            self._writer = self.enter_context(self._opened(self._path))
        self._writer.write_table(table.select(SAVED_COLUMNS), row_group_size=max(1, table.num_rows))

    @contextlib.contextmanager
    def _opened(self, path: str) -> Iterator[pq.ParquetWriter]:
        with _new_file(path) as file:
            with pq.ParquetWriter(
                file,
                SCHEMA,
                column_encoding=dict.fromkeys(_INTEGERS, "DELTA_BINARY_PACKED"),
                use_dictionary=_DICTIONARIES,
                write_statistics=["commit_time", "epoch"],
                write_batch_size=1 << 14,
                write_page_checksum=True,
                store_schema=False,  # so that every reader sees plain strings
            ) as writer:
                yield writer
            self.size = file.tell()


def write_file(path: str, content: bytes) -> int:
    """Write another of a task's files, and return its size."""
    with _new_file(path) as file:
        file.write(content)
    return len(content)


def read_file(path: str) -> bytes:
    """Return nothing for a file that cannot be read, since it can be made again."""
    with contextlib.suppress(OSError), _opened(path) as file:
        return bytes(file.read())
    return b""


@contextlib.contextmanager
def _new_file(path: str) -> Iterator[pa.NativeFile]:
    """It gets its name only once it is whole, so a task that is run twice does no harm."""
    try:
        if object_store.is_url(path):
            buffer = pa.BufferOutputStream()
            yield buffer
            with object_store.as_os_errors():
                object_store.file_system(path).pipe_file(path, buffer.getvalue().to_pybytes())
        else:
            with files.replacing(path) as partial, pa.OSFile(str(partial), "wb") as file:
                yield file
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
                for batch in file.iter_batches(_BATCH_ROWS, [group], list(columns), use_threads=False):
                    for name in set(columns) - set(batch.column_names):
                        batch = batch.append_column(name, pa.nulls(len(batch), SCHEMA.field(name).type))
                    yield batch.select(columns).cast(schema)
    except (OSError, ValueError, pa.ArrowException) as problem:
        raise UnreadablePartError(path, " ".join(str(problem).split())[:120].rstrip(".")) from None


def _opened(path: str) -> pa.NativeFile:
    if not object_store.is_url(path):
        return pa.OSFile(path)
    with object_store.as_os_errors():
        return pa.BufferReader(object_store.file_system(path).cat_file(path))
