"""Runs a job's tasks in the tests' own process, which saves a JVM and a second or so for each analysis.

The tasks are the real ones. Only Spark is left out: the SQL that adds up their rows is written out here in plain
Python. tests/spark/test_job.py holds that both ways give the same bytes.
"""

import contextlib
import pickle
from collections import defaultdict
from types import SimpleNamespace

import pytest

from mtsanalyze.model.totals.periods import WIDTHS
from mtsanalyze.model.totals.tally import MOST_PERIODS
from mtsanalyze.spark.job.runner import Runner

_ON_SPARK = [(Runner, "collect", Runner.collect)]


def without_spark():
    """Returns a context in which no analysis starts a JVM."""
    return _patched([(Runner, "collect", _collect)])


def with_spark():
    """Returns a context in which analyses run on Spark, also inside `without_spark`."""
    return _patched(_ON_SPARK)


@contextlib.contextmanager
def _patched(methods):
    with pytest.MonkeyPatch.context() as patch:
        for owner, name, method in methods:
            patch.setattr(owner, name, method)
        yield


def _collect(self, tasks, schema, query=None, most_at_once=None):
    rows = []
    for task in tasks:
        run = task.run if task.needs_driver_disk else pickle.loads(pickle.dumps(task.run))
        rows += [SimpleNamespace(**row) for batch in run(lambda _: None) for row in batch.to_pylist()]
    if query is None:
        return rows
    streams = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.place):
        streams[row.stream].append(row)
    return [SimpleNamespace(stream=stream, entries=_added_up(rows)) for stream, rows in streams.items()]


def _added_up(rows):
    times = [row.number for row in rows if row.figure in ("first_time", "last_time")]
    span = max(times, default=0) - min(times, default=0)
    width = next(width for width in WIDTHS if span < width * (MOST_PERIODS - 1))
    groups = defaultdict(list)
    for row in rows:
        number = row.number - row.number % width if row.figure == "timeline" else row.number
        groups[row.figure, row.key, number, row.record, row.rank, row.keep].append(row)
    standings = defaultdict(int)
    entries = []
    for (figure, key, number, record, rank, keep), alike in sorted(groups.items(), key=lambda group: group[0][4]):
        places = range(max(len(row.amounts) for row in alike))
        amounts = [float(sum(row.amounts[at] for row in alike if at < len(row.amounts))) for at in places]
        if figure == "gtids" and not amounts[0]:
            continue
        standings[figure, key] += 1
        if keep is None or standings[figure, key] <= keep:
            entries.append((alike[0].place, figure, key, number, amounts, record, rank))
    return entries
