"""Passes over a check's rows for what `--out` keeps: the headroom of each hour, and every kind of write."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from mtsanalyze.model.selection import Selection
from mtsanalyze.model.writers.sample import sample_of
from mtsanalyze.records.check import Headroom, ReplicaCheck
from mtsanalyze.records.settings import Replica
from mtsanalyze.records.summary import iso_time, microseconds_of, rounded
from mtsanalyze.records.writers import Writer
from mtsanalyze.scan.replay import Forecaster, SavedStream

_HOUR = 3_600_000_000  # microseconds


def hours(stream: SavedStream, forecaster: Forecaster, found: ReplicaCheck) -> Iterator[Headroom]:
    """An hour that holds one short burst looks like a load that never ends, so none counts for less than the whole."""
    if found.headroom is None or not (found.workers and found.first_time and found.last_time):
        return
    for start in range(microseconds_of(found.first_time) // _HOUR * _HOUR, microseconds_of(found.last_time), _HOUR):
        if made := forecaster.forecast(replace(stream, selection=Selection(start, start + _HOUR)), found.workers):
            yield Headroom(iso_time(start), max(made.least_headroom, found.headroom), found.workers)


def writers(stream: SavedStream) -> list[Writer]:
    """Each has its share of all the writes, as the scanner's sample shows it."""
    counts: Counter[tuple[str, str, str | None]] = Counter()
    for piece in stream.pieces(Replica(), more=["tables", "table_writes", "table_write_weights"]):
        sample = sample_of(piece)
        names = piece.tables[2]
        for table, write, weight in zip(sample.tables.tolist(), sample.writes, sample.weights.tolist(), strict=True):
            counts[names[table], write.operation, write.statement] += weight
    total = counts.total()
    return [
        Writer(rounded(count / total, 3), table, operation, statement=statement)
        for (table, operation, statement), count in counts.most_common()
    ]
