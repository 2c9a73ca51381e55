"""The `binlog` data source, as Spark sees it. source_tasks.py does its work."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from mtsanalyze.records.columns import SCHEMA
from mtsanalyze.spark import frames, source_tasks
from mtsanalyze.spark.launch import secrecy
from mtsanalyze.spark.shipping import shipped

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def register(spark: "SparkSession") -> None:
    """Make the formats `binlog` and `binlog_warnings` work in this session.

    Relative paths start at the present working folder.
    """
    from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition

    plan = shipped(source_tasks.plan)
    exposure = secrecy.exposure_on_cluster(spark)
    read = shipped(source_tasks.read)
    read_warnings = shipped(source_tasks.read_warnings)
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
