"""Finds how long a replica took over each ALTER TABLE in its own logs."""

from dataclasses import replace

import numpy as np

from mtsanalyze.logs.find.streams import Stream
from mtsanalyze.model.clocks.write_sets import DDL
from mtsanalyze.model.lag import applied
from mtsanalyze.model.piece import pieces
from mtsanalyze.mysql.schema.dialect import Dialect
from mtsanalyze.preflight import durations
from mtsanalyze.records.inventory import TimedDdl
from mtsanalyze.records.writers import Write
from mtsanalyze.scan import rows
from mtsanalyze.scan.rows import Remarks, Scan

_LEAST_SECONDS = 0.3  # a shorter time says more of commits and files than of the rows
_MOST_KEPT = 200
_MOST_LOGS = 32


def timed_ddl(stream: Stream, scan: Scan) -> list[TimedDdl]:
    """DDL runs alone, so it begins once it has arrived and all before it has committed."""
    server = Dialect.of(stream.logs[-1].server_version)
    without_keys = Scan(replace(scan.reading, schema=None))
    schema = scan.reading.first_schema()
    found: list[TimedDdl] = []
    latest = 0
    series = [each for each in stream.series()[-_MOST_LOGS:] if not each.logs[0].pipe]  # a pipe can be read only once
    if not series:
        return []
    batches = rows.in_order(stream.name, series, without_keys, Remarks([]), conflicts=False)
    for piece in pieces(applied.applied_only(batches)):
        commit = piece.ints("commit_time")
        original = piece.ints("original_commit_time")
        settled = np.maximum.accumulate(np.concatenate([[latest], commit]))
        skew = min(0, (commit - original).min())
        seconds = (commit - np.maximum(settled[:-1], original + skew)) / 1e6
        # What came before the first transaction is not known, so that one may have stood in a queue.
        for row in np.flatnonzero((piece.kinds == DDL) & (seconds >= _LEAST_SECONDS) & (settled[:-1] > 0)).tolist():
            for table, write in zip(piece.value("tables", row), piece.value("table_writes", row) or (), strict=False):
                statement = (write and Write.from_text(write).statement) or ""
                found += durations.timed(table, statement, float(seconds[row]), schema, server)
        latest = settled[-1]
    return found[-_MOST_KEPT:]
