"""The flat tables that tasks return, and the queries that make each stream's total of them.

A task has one result, so the tables share a schema, and the column `table` tells them apart:

    times        stream, scenario, workers, seconds
    parallelism  stream, max_parallelism, transactions
    counts       stream, transactions, serialization_points, barriers
    units        stream, unit, record, tally, lost

The public transforms make the curve, the percentiles and the counts from the first three. The rest of each unit's
tally has causes, examples and periods in it, and is merged by `Tally.add`, in a task for each stream.
"""

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import pyarrow as pa

from mtsanalyze.model.totals import tally as tallies
from mtsanalyze.model.totals.figures import Total
from mtsanalyze.model.totals.tally import Tally
from mtsanalyze.saved.state import packed, unpacked
from mtsanalyze.spark.shipping import shipped
from mtsanalyze.spark.totals import parallelism_percentiles, speedup_curve, transaction_counts

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, Row

SCHEMA = pa.schema(
    {
        "table": pa.string(),
        "stream": pa.int32(),  # its place among the streams
        "scenario": pa.string(),
        "workers": pa.int32(),
        "seconds": pa.float64(),
        "max_parallelism": pa.int64(),
        "transactions": pa.int64(),
        "serialization_points": pa.int64(),
        "barriers": pa.int64(),
        "unit": pa.int32(),  # its place in its stream
        "record": pa.binary(),  # a packed UnitRecord, unless the unit's tally was only loaded
        "tally": pa.binary(),
        "lost": pa.string(),  # the path of a saved file that cannot be read
    }
)
_COUNTS = ("transactions", "serialization_points", "barriers")
_ALL_STREAMS = -1


def flat_rows(stream: int, tally: Tally) -> Iterator[dict[str, Any]]:
    for scenario, by_workers in tally.seconds.items():
        for workers, seconds in by_workers.items():
            yield {"table": "times", "stream": stream, "scenario": scenario, "workers": workers, "seconds": seconds}
    for value, count in tally.histogram.items():
        yield {"table": "parallelism", "stream": stream, "max_parallelism": value, "transactions": count}
    yield {"table": "counts", "stream": stream, **{name: tally.count(name) for name in _COUNTS}}


def units_done(rows: "DataFrame", with_tallies: bool) -> list["Row"]:
    """Collect what the driver must know of each unit that was made, or could not be."""
    news = rows.where("record IS NOT NULL OR lost IS NOT NULL")
    return news.selectExpr("stream", "unit", "record", "lost", "tally" if with_tallies else "NULL AS tally").collect()


def totals(rows: "DataFrame", units: Sequence[int], cores: int) -> list[Total]:
    """Return the total of each stream, and after those the total of all. `units` has each stream's count of units."""
    merged, curve, percentiles, counts = _queried(rows, units, cores)
    found = [Total(unpacked(row.tally, Tally) or Tally()) for row in sorted(merged, key=lambda row: row.stream)]
    whole = Tally()
    for total in found:
        whole.add(msgspec.structs.replace(total.tally, files={}))
    found.append(Total(whole))
    for row in sorted(curve, key=lambda row: (row.scenario, row.workers)):
        found[row.stream].tally.seconds.setdefault(row.scenario, {})[row.workers] = row.seconds
        found[row.stream].speedups.setdefault(row.scenario, {})[row.workers] = row.speedup
    for row in percentiles:
        found[row.stream].tally.histogram = dict(sorted(row.histogram.items()))
        found[row.stream].percentiles = row.p50, row.p90, row.p99, row.max
    for row in counts:
        found[row.stream].tally.counts |= {name: getattr(row, name) for name in _COUNTS}
    return found


def _queried(rows: "DataFrame", units: Sequence[int], cores: int) -> list[list["Row"]]:
    def table(name: str, *columns: str) -> "DataFrame":
        """Each row counts for its own stream, and for all streams together."""
        return rows.where(f"table = '{name}'").selectExpr(f"explode(array(stream, {_ALL_STREAMS})) AS stream", *columns)

    of_units = rows.where("table = 'units'").select("stream", "unit", "tally")
    in_log_order = of_units.repartition(min(cores, len(units)), "stream").sortWithinPartitions("stream", "unit")
    queries = (
        in_log_order.mapInArrow(shipped(functools.partial(_merged, units)), "stream INT, tally BINARY"),
        speedup_curve(table("times", "scenario", "workers", "seconds"), by=["stream", "scenario"]),
        parallelism_percentiles(table("parallelism", "max_parallelism", "transactions"), by="stream"),
        transaction_counts(table("counts", *_COUNTS), by="stream"),
    )
    return [query.collect() for query in queries]


def _merged(units: Sequence[int], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """This runs in a task, which gets whole streams in the order of their logs and holds one tally at a time."""
    rows = (row for batch in batches for row in batch.to_pylist())
    for stream, own in itertools.groupby(rows, operator.itemgetter("stream")):
        total = tallies.of_stream((_without_flat_tables(row["tally"]) for row in own), units[stream])
        yield pa.record_batch({"stream": pa.array([stream], pa.int32()), "tally": [packed(total)]})


def _without_flat_tables(content: bytes) -> Tally:
    tally = unpacked(content, Tally)
    assert tally
    counts = {name: count for name, count in tally.counts.items() if name not in _COUNTS}
    return msgspec.structs.replace(tally, seconds={}, histogram={}, counts=counts)
