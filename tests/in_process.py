"""Runs a job's tasks in the tests' own process, which saves a JVM and a second or so for each analysis.

The tasks are the real ones. Only Spark is left out: its queries are written out here in plain Python.
tests/spark/test_job.py holds that both ways give the same bytes.
"""

import contextlib
import pickle
from collections import Counter, defaultdict
from decimal import Decimal
from types import SimpleNamespace

import pyarrow as pa
import pytest

from mtsanalyze.model.totals.figures import Total
from mtsanalyze.model.totals.tally import Tally
from mtsanalyze.spark.job import tables
from mtsanalyze.spark.job.runner import Runner

_SEAMS = (Runner, "rows"), (tables, "units_done"), (tables, "_queried")
_ON_SPARK = [getattr(owner, name) for owner, name in _SEAMS]
_COUNTS = ("transactions", "serialization_points", "barriers")


def without_spark():
    """Returns a context in which no analysis starts a JVM."""
    return _patched([_rows, _units_done, _queried])


def with_spark():
    """Returns a context in which analyses run on Spark, also inside `without_spark`."""
    return _patched(_ON_SPARK)


@contextlib.contextmanager
def _patched(functions):
    with pytest.MonkeyPatch.context() as patch:
        for (owner, name), function in zip(_SEAMS, functions, strict=True):
            patch.setattr(owner, name, function)
        yield


def _as_rows(batches):
    return [SimpleNamespace(**row) for batch in batches for row in batch.to_pylist()]


@contextlib.contextmanager
def _rows(self, tasks, schema, most_at_once=None):
    runs = [pickle.loads(pickle.dumps(task.run)) for task in tasks]
    rows = _as_rows(pa.RecordBatch.from_pylist(some, schema) for run in runs for some in run(lambda _: None))
    yield SimpleNamespace(collect=lambda: rows)


def _units_done(rows, with_tallies):
    news = [vars(row) for row in rows.collect() if row.record or row.lost]
    return [SimpleNamespace(**row if with_tallies else row | {"tally": None}) for row in news]


def _queried(rows, units, cores):
    groups = defaultdict(list)
    for row in rows.collect():
        groups[row.stream].append(row)
        groups[-1].append(row)
    of_units = sorted((row for row in groups[-1] if row.table == "units"), key=lambda row: (row.stream, row.unit))
    merged = _as_rows(tables._merged(units, [pa.RecordBatch.from_pylist(list(map(vars, of_units)), tables.SCHEMA)]))
    curve, percentiles, counts = [], [], []
    for stream, own in groups.items():
        total = Total.without_spark(_added_up(own))
        for scenario, by_workers in total.tally.seconds.items():
            for workers, seconds in by_workers.items():
                point = {"workers": workers, "seconds": seconds, "speedup": total.speedups[scenario][workers]}
                curve.append(SimpleNamespace(stream=stream, scenario=scenario, **point))
        if total.percentiles:
            named = dict(zip(("p50", "p90", "p99", "max"), total.percentiles, strict=True))
            percentiles.append(SimpleNamespace(stream=stream, histogram=total.tally.histogram, **named))
        counts.append(SimpleNamespace(stream=stream, **total.tally.counts))
    return merged, curve, percentiles, counts


def _added_up(rows):
    seconds = defaultdict(Counter)
    tally = Tally(counts=Counter(), histogram=Counter())
    for row in rows:
        if row.table == "times":
            seconds[row.scenario][row.workers] += round(Decimal(repr(row.seconds)).scaleb(15))
        elif row.table == "parallelism":
            tally.histogram[row.max_parallelism] += row.transactions
        elif row.table == "counts":
            tally.counts.update({name: getattr(row, name) for name in _COUNTS})
    tally.seconds = {name: {workers: total / 10**15 for workers, total in by.items()} for name, by in seconds.items()}
    return tally
