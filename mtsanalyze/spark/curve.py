"""The curve of a DataFrame of transactions: tasks simulate each epoch, and Spark SQL adds the times up."""

import functools
import itertools
import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from mtsanalyze.model import appliers
from mtsanalyze.model.piece import pieces
from mtsanalyze.model.replica import simulation
from mtsanalyze.records.appliers import GALERA
from mtsanalyze.records.columns import SCHEMA
from mtsanalyze.records.settings import Replica
from mtsanalyze.records.summary import Costs
from mtsanalyze.saved import documents
from mtsanalyze.spark import formula, frames
from mtsanalyze.spark.shipping import shipped
from mtsanalyze.spark.totals import speedup_curve
from mtsanalyze.support.errors import MtsError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_RESULTS = ("workers", "speedup", "utilization")
# A replica's coordinator also waits on behalf of the transactions that it skips. Where none are, this changes nothing.
# Galera has no coordinator.
_AWAITED = f"""
    CASE WHEN certifier = '{GALERA}' THEN last_committed
         WHEN serialization_point AND NOT barrier THEN sequence_number - 1 ELSE waits_for END
"""


def worker_curve(
    transactions: "DataFrame",
    workers: Sequence[int] | None = None,
    by: str | Sequence[str] = (),
    replica: Replica = Replica(),
) -> "DataFrame":
    """Simulate the replica on each group's rows, and give the `by` columns, `workers`, `speedup` and `utilization`.

    Rows that are not in a group take none of the replica's time, but the waits that pass through them still hold.
    """
    by = frames.listed(by)
    if workers is not None:
        replica = replace(replica, workers=[int(count) for count in workers])
    if taken := set(by) & set(_RESULTS):
        raise MtsError(f"the curve has a column {taken.pop()} of its own. Rename the one in `by`.")
    keys = [f"_key{at}" for at in range(len(by))]
    times = _simulated(_in_groups(transactions, dict(zip(keys, by, strict=True)), replica), keys, replica)
    curve = speedup_curve(times, keys).where(f"workers IN ({', '.join(map(str, replica.workers))})")
    return curve.drop("seconds").orderBy(*keys, "workers").toDF(*by, *_RESULTS)


def _in_groups(transactions: "DataFrame", keys: dict[str, str], replica: Replica) -> "DataFrame":
    """Sort the rows so that those of one group in one epoch follow each other, in the order of the log."""
    frames.check_has(transactions, keys.values())
    columns = appliers.columns_for(replica)
    frames.check_has(
        transactions, [name for name in ("tables", "databases") if name in simulation.columns_read(replica)]
    )
    if replica.mariadb_option:
        _check_is_mariadb(transactions, replica.mariadb_option)
    rows = frames.with_columns(transactions, **{key: frames.quoted(name) for key, name in keys.items()})
    rows = formula.with_waits(rows)  # leaves each epoch in one partition
    rows = frames.with_nulls_for_missing(rows, columns)
    group = f"dense_rank() OVER (PARTITION BY stream, epoch ORDER BY {', '.join(['epoch', *keys])})"
    rows = frames.with_columns(rows, last_committed=_AWAITED, _group=group)
    rows = rows.sortWithinPartitions("stream", "epoch", "_group", *formula.LOG_ORDER)
    typed = [f"CAST({frames.quoted(name)} AS {frames.sql_type(name)}) AS {frames.quoted(name)}" for name in columns]
    return rows.selectExpr("CAST(stream AS STRING) AS stream", "_group", *keys, *typed)


def _check_is_mariadb(transactions: "DataFrame", option: str) -> None:
    frames.check_has(transactions, ["domain_id", "gtid_flags", "default_parallel_mode"])
    if transactions.where("gtid_flags IS NOT NULL").isEmpty() and not transactions.isEmpty():
        raise MtsError(f"{option} is for MariaDB's logs, and none of these rows has MariaDB's flags. Drop it.")


def _simulated(rows: "DataFrame", keys: Sequence[str], replica: Replica) -> "DataFrame":
    from pyspark.sql.types import DoubleType, IntegerType, StructType

    if replica.was_timed:
        raise MtsError(
            "worker_curve does not calibrate. Run analyze with --save-calibration, "
            "and give that file as Replica(calibration=...)."
        )
    costs = documents.load_calibration(replica.calibration).costs if replica.calibration else Costs()
    schema = StructType([rows.schema[key] for key in keys])
    schema.add("workers", IntegerType()).add("seconds", DoubleType())
    return rows.mapInArrow(shipped(functools.partial(_simulate, keys, replica, costs)), schema)


def _simulate(
    keys: Sequence[str], replica: Replica, costs: Costs, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """This task holds one piece at a time. A replica drains at the end of an epoch, so their times add up."""
    schema = pa.schema([SCHEMA.field(name) for name in appliers.columns_for(replica)])
    for _, labelled in itertools.groupby(_cut_at_groups(batches), operator.itemgetter(0)):
        parts = map(operator.itemgetter(1), labelled)
        first = next(parts)
        seconds: Counter[int] = Counter()
        for piece in pieces(part.select(schema.names).cast(schema) for part in itertools.chain([first], parts)):
            prepared = appliers.simulation_of(piece, replica, costs)
            seconds.update({workers: prepared.seconds(workers) for workers in {1, *replica.workers}})
        times = {key: first[key].take([0] * len(seconds)) for key in keys}
        yield pa.record_batch(
            times | {"workers": pa.array(seconds.keys(), pa.int32()), "seconds": pa.array(seconds.values())}
        )


def _cut_at_groups(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[list[object], pa.RecordBatch]]:
    """Yield slices that hold one group in one epoch, each with what tells it from the others."""
    for batch in filter(len, batches):
        labels = batch.select(["stream", "epoch", "_group"])
        changes = np.zeros(len(batch) - 1, np.bool_)
        for column in labels.columns:
            codes = column.dictionary_encode(null_encoding="encode").indices.to_numpy()
            changes |= codes[1:] != codes[:-1]
        for start, end in itertools.pairwise([0, *(np.flatnonzero(changes) + 1), len(batch)]):
            yield [column[start].as_py() for column in labels.columns], batch.slice(start, end - start)
