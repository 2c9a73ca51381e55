"""Running tasks on Spark, as one DataFrame of the rows that they return. No log's bytes pass through the JVM."""

import contextlib
import functools
import heapq
import os
import pickle
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import zstandard

from mtsanalyze.binlog.assembler import assemble
from mtsanalyze.logs.read.series import OnRead
from mtsanalyze.spark import shipping
from mtsanalyze.spark.session import Spark
from mtsanalyze.support import compiled
from mtsanalyze.support.errors import MtsError
from mtsanalyze.support.progress import Progress, silent

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Rows = list[dict[str, Any]]

_LEAST_PER_CORE = 8 << 20  # less weight is not worth a second core
_LEAST_PER_PARTITION = 64 << 20
_PARTITIONS_PER_CORE = 8
_MOST_PARTITIONS = 20_000
_SECONDS_BETWEEN_REPORTS = 0.2

_REFUSAL = pa.field("refusal", pa.string())
# A refusal ends the job at once: nobody should wait for the rest of an archive to hear that its first log is damaged.
_UNLESS_REFUSED = "CASE WHEN refusal IS NULL THEN true ELSE raise_error(refusal) END"


@dataclass(frozen=True, slots=True)
class Task:
    run: Callable[[OnRead], Iterable[Rows]]
    weight: int  # about the bytes of log that would take as long
    bytes_to_read: int = 0
    needs_driver_disk: bool = False


class Runner:
    def __init__(self, spark: Spark, progress: Progress = silent, temp_dir: str | None = None) -> None:
        self.spark = spark
        self._progress = progress
        self._temp_dir = temp_dir

    @contextlib.contextmanager
    def rows(self, tasks: Sequence[Task], schema: pa.Schema, most_at_once: int | None = None) -> Iterator["DataFrame"]:
        """Give the rows of all the tasks. The first query runs them, and later ones in the block reuse their rows."""
        if not self.spark.is_local:
            tasks = [_done_on_driver(task) if task.needs_driver_disk else task for task in tasks]
        self._progress("Starting Spark")
        plans = [
            zstandard.compress(pickle.dumps([tasks[place].run for place in places]))
            for places in partitioned([task.weight for task in tasks], self.spark.cores_to_plan_for, most_at_once)
        ]
        session = self.spark.session()
        from pyspark.errors import PySparkException
        from pyspark.sql.pandas.types import from_arrow_schema

        schema = schema.append(_REFUSAL)
        total = sum(task.bytes_to_read for task in tasks)
        with (
            _watching(self.spark, self._progress, total, self._temp_dir) as meters,
            self.spark.reporting_failures(),
        ):
            # A range keeps the partitions in their order, and the join gives each of them its own plan and no other.
            by_number = session.createDataFrame(pa.table({"id": range(len(plans)), "plan": plans})).hint("broadcast")
            partitions = session.range(0, len(plans), numPartitions=len(plans)).join(by_number, "id", how="left")
            run = shipping.shipped(functools.partial(_run_plans, schema, meters))
            rows = partitions.mapInArrow(run, from_arrow_schema(schema)).where(_UNLESS_REFUSED).persist()
            try:
                yield rows
            except PySparkException as problem:
                if problem.getCondition() != "USER_RAISED_EXCEPTION":
                    raise
                raise MtsError((problem.getMessageParameters() or {})["errorMessage"]) from None
            finally:
                with contextlib.suppress(Exception):  # Spark may be what has failed
                    rows.unpersist()


def partitioned(weights: Sequence[int], cores: int, most: int | None = None) -> list[list[int]]:
    """Divide the tasks' places into even partitions. The heaviest come first, so that none finishes last alone."""
    total = sum(weights)
    to_use_the_cores = min(cores, total // _LEAST_PER_CORE)
    to_even_out = min(_PARTITIONS_PER_CORE * cores, total // _LEAST_PER_PARTITION)
    count = min(max(1, to_use_the_cores, to_even_out), len(weights), most or _MOST_PARTITIONS)
    members: list[list[int]] = [[] for _ in range(count)]
    loads = [(0, number) for number in range(count)]
    for place in sorted(range(len(weights)), key=lambda place: -weights[place]):
        load, lightest = loads[0]
        members[lightest].append(place)
        heapq.heapreplace(loads, (load + weights[place], lightest))
    return [members[number] for _, number in sorted(loads, reverse=True) if members[number]]


def _done_on_driver(task: Task) -> Task:
    """Its rows then travel to an executor, and are added up with the others."""
    return Task(functools.partial(_given, list(task.run(lambda _: None))), weight=1)


def _given(made: list[Rows], _: OnRead) -> list[Rows]:
    return made


def _run_plans(schema: pa.Schema, meters: str | None, plans: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """This runs on an executor. A plan is a packed list of tasks."""
    with _counting(meters) as on_read:
        try:
            for plan in [plan for batch in plans for plan in batch["plan"].to_pylist()]:
                for run in pickle.loads(zstandard.decompress(plan)):
                    for rows in run(on_read):
                        yield pa.RecordBatch.from_pylist(rows, schema)
        except MtsError as problem:
            refusal = str(problem).encode("utf-8", "backslashreplace").decode()
            yield pa.RecordBatch.from_pylist([{_REFUSAL.name: refusal}], schema)


@contextlib.contextmanager
def _watching(spark: Spark, progress: Progress, total: int, temp_dir: str | None) -> Iterator[str | None]:
    """Show how far a job has got. Local tasks count their bytes in files, in the folder that this gives."""
    if progress is silent:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="mtsanalyze-", dir=temp_dir) as folder:
        finished = threading.Event()

        def report() -> None:
            while not finished.wait(_SECONDS_BETWEEN_REPORTS):
                if not total:
                    progress("Simulating")
                elif spark.is_local and not compiled.is_cached(assemble):
                    progress(compiled.FIRST_RUN)
                else:
                    done = _counted(folder) or round(total * spark.share_done())
                    progress("Reading", min(done, total), total)

        reporter = threading.Thread(target=report, daemon=True)
        reporter.start()
        try:
            yield os.path.abspath(folder) if spark.is_local else None
        finally:
            finished.set()
            reporter.join()


@contextlib.contextmanager
def _counting(folder: str | None) -> Iterator[OnRead]:
    """Give a task the function that counts what it reads."""
    if folder is None:
        yield lambda _: None
        return
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as counter:
        read = 0

        def on_read(count: int) -> None:
            nonlocal read
            read += count
            with contextlib.suppress(OSError):  # a full disk is no reason to stop for a progress bar
                os.pwrite(counter.fileno(), read.to_bytes(8), 0)

        yield on_read


def _counted(folder: str) -> int:
    return sum(int.from_bytes(counter.read_bytes()) for counter in Path(folder).iterdir())
