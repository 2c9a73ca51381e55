"""Predicted against measured on MariaDB: `python -m benchmarks.rig.mariadb_accuracy [tuning|held-out|FOLDER]`."""

import csv
import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from benchmarks.rig.mariadb import RUNS
from mtsanalyze.logs.find.catalogue import catalogue
from mtsanalyze.model.appliers import simulation_of
from mtsanalyze.model.piece import Piece
from mtsanalyze.records.settings import Input, Replica, Source
from mtsanalyze.records.summary import Costs
from mtsanalyze.scan import rows
from mtsanalyze.scan.rows import Remarks, Scan


class Point(NamedTuple):
    workload: str
    workers: int
    speedup: float
    predicted: float
    retries: float
    predicted_retries: int

    @property
    def error(self) -> float:
        return abs(self.predicted / self.speedup - 1)


def piece_of(log: Path) -> Piece:
    scan = Scan.of(Input(), Source())
    with catalogue([str(log)], scan.reading, None) as logs:
        (stream,) = logs.streams
        return Piece(pa.Table.from_batches(list(rows.in_order(stream.name, stream.series(), scan, Remarks([])))))


def points_of(folder: Path) -> Iterator[Point]:
    """Uncalibrated, against the median of the runs."""
    seconds = defaultdict(list)
    retries = defaultdict(list)
    with (folder / "measured.csv").open() as file:
        for row in csv.DictReader(file):
            seconds[int(row["workers"])].append(float(row["seconds"]))
            retries[int(row["workers"])].append(int(row["retried_transactions"]))
    mode = json.loads((folder / "about.json").read_text())["slave_parallel_mode"]
    simulation = simulation_of(piece_of(next(folder.glob("binlog.*"))), Replica(parallel_mode=mode), Costs())
    for workers in sorted(seconds)[1:]:
        yield Point(
            folder.name,
            workers,
            speedup=statistics.median(seconds[1]) / statistics.median(seconds[workers]),
            predicted=simulation.seconds(1) / simulation.seconds(workers),
            retries=statistics.median(retries[workers]),
            predicted_retries=simulation.retries(workers) or 0,
        )


def main(group: str = "held-out") -> None:
    errors = []
    print("workload: for 2 to 32 workers, the measured/predicted speedup (and retries)")
    for measured in sorted((RUNS / group).glob("*/measured.csv")):
        points = list(points_of(measured.parent))
        errors += [point.error for point in points]
        cells = [f"{p.speedup:4.1f}/{p.predicted:4.1f} ({p.retries:3.0f}/{p.predicted_retries:3})" for p in points]
        print(f"{measured.parent.name:20}", *cells, f"worst {max(point.error for point in points):.0%}", sep="  ")
    print(f"{len(errors)} points: median error {statistics.median(errors):.1%}, worst {max(errors):.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
