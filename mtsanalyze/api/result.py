"""What `analyze` returns, and `load` opens again."""

import os
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mtsanalyze.records.settings import Cluster
from mtsanalyze.records.summary import Summary
from mtsanalyze.saved import EMPTY_PART, STATE, TRANSACTIONS, documents
from mtsanalyze.saved.state import State
from mtsanalyze.support import object_store
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.files import PathLike

if TYPE_CHECKING:
    import pandas
    from pyspark.sql import DataFrame, SparkSession

_GLOB = re.compile(r"[\\{}[\]*?]")
_READ_BY_SPARK: list[object] = []  # temporary folders that stay until exit, since DataFrames are lazy


@dataclass(frozen=True)
class Analysis:
    summary: Summary
    folder: str | None = None  # where its transactions are
    log_paths: dict[tuple[str, str], str] = field(default_factory=dict, repr=False)  # by stream and file name
    logs_read: int = 0
    history_let_go: int = 0  # purged logs that an earlier run had kept
    _parts: list[str] = field(default_factory=list, repr=False)  # the folder may hold other files too
    _temporary: object = field(default=None, repr=False)

    @classmethod
    def of(cls, summary: Summary, state: State, folder: str | None, logs_read: int = 0, let_go: int = 0) -> "Analysis":
        if folder and not object_store.is_url(folder):
            folder = os.path.abspath(folder)
        log_paths = {(stream, file.name): file.path for stream, file in state.files()}
        return cls(summary, folder, log_paths, logs_read, let_go, state.parts)

    def to_json(self) -> str:
        return documents.to_json(self.summary)

    def curve(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(map(vars, self.summary.curve))

    def to_pandas(self, columns: list[str] | None = None) -> "pandas.DataFrame":
        """Return a row per transaction, all in this process's memory."""
        import pandas

        from mtsanalyze.saved.parts import READERS_SCHEMA

        paths = self._part_paths()
        store = object_store.file_system(paths[0]) if object_store.is_url(paths[0]) else None
        return pandas.read_parquet(
            paths, columns=columns, dtype_backend="numpy_nullable", schema=READERS_SCHEMA, filesystem=store
        )

    def to_spark(self, spark: "SparkSession | None" = None) -> "DataFrame":
        from mtsanalyze.spark.session import Spark

        paths = [_GLOB.sub(r"\\\g<0>", path).replace("s3://", "s3a://", 1) for path in self._part_paths()]
        _READ_BY_SPARK.append(self._temporary)
        return Spark(Cluster(), spark).session().read.parquet(*paths)

    def _part_paths(self) -> list[str]:
        if self.folder is None:
            raise MtsError("this analysis kept no transactions. Pass out= a folder that Spark's executors can write.")
        return [os.path.join(self.folder, TRANSACTIONS, part) for part in sorted(self._parts or [EMPTY_PART])]


def load(path: PathLike) -> Analysis:
    """Open a saved analysis, or its `summary.json` alone. This needs no Java."""
    path = os.fspath(path)
    summary = documents.load_summary(path)
    if not documents.exists(os.path.join(path, STATE)):
        return Analysis(summary)
    return Analysis.of(summary, documents.load_state(path), path)
