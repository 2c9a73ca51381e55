"""Predicted against measured: `python -m benchmarks.accuracy [tuning|held-out|FOLDER] [CHART.svg]`."""

import csv
import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

import mtsanalyze
from mtsanalyze import Input, Measurement, Replica, Source, Summary
from mtsanalyze.logs.find.catalogue import catalogue
from mtsanalyze.model.appliers import simulation_of
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica import calibration
from mtsanalyze.records.summary import Costs
from mtsanalyze.scan import rows
from mtsanalyze.scan.rows import Remarks, Scan

RUNS = Path(__file__).with_name("runs")
MODELS = ("formula", "uncalibrated", "calibrated")
CALIBRATED_AT = (1, 8)
LEARNED = "learned"
REMEDIES = {"index": "an index on", "relaxed": "sync_binlog=0"}  # how their scenarios' names begin


class Point(NamedTuple):
    workload: str
    cost_visible: bool
    model: str
    measured: float
    predicted: float

    @property
    def error(self) -> float:
        return abs(self.predicted / self.measured - 1)


class Ranged(NamedTuple):
    workload: str
    workers: int
    measured: float
    low: float
    high: float


def measured_seconds(folder: Path, remedy: str = "") -> dict[tuple[int, bool], float]:
    """By workers and commit order, the median of the runs."""
    runs = defaultdict(list)
    with (folder / "measured.csv").open() as file:
        for row in csv.DictReader(file):
            if row.get("remedy", "") == remedy:
                runs[int(row["workers"]), row["preserve_commit_order"] == "on"].append(float(row["seconds"]))
    return {point: statistics.median(seconds) for point, seconds in runs.items()}


def source_logs(folder: Path) -> list[Path]:
    return sorted([*folder.glob("binlog.*"), *folder.glob("source/binlog.*")])


def folders(group: str, with_replica_log: bool) -> list[Path]:
    """`group` is one of ours, or any folder of runs."""
    found = sorted(path.parent for path in (RUNS / group).glob("*/measured.csv"))
    return [folder for folder in found if (folder / "replica").is_dir() == with_replica_log]


def learned(folder: Path) -> Summary:
    """With every scenario, from the replica's log alone: no measured time is given."""
    workers = sorted({count for count, _ in measured_seconds(folder)})
    return mtsanalyze.whatif(source_logs(folder), replica=Replica(workers=workers, log=folder / "replica"))


def learned_points(folder: Path, summary: Summary) -> Iterator[Point]:
    """Of seconds, not of speedups."""
    seconds = measured_seconds(folder)
    for point in summary.curve:
        yield Point(folder.name, False, LEARNED, seconds[point.workers, True], point.seconds or 0)


def remedy_points(folder: Path, summary: Summary) -> Iterator[Point]:
    alone = summary.curve[0].seconds or 0
    for remedy, name in REMEDIES.items():
        for (workers, _), seconds in measured_seconds(folder, remedy).items():
            (scenario,) = (each for each in summary.scenarios if each.name.startswith(name))
            predicted = alone / scenario.speedups[workers]
            yield Point(f"{folder.name}, {remedy}, {workers} workers", False, LEARNED, seconds, predicted)


def piece_of(logs: list[Path]) -> Piece:
    """These logs are short, so they are read and simulated whole, without Spark."""
    scan = Scan.of(Input(), Source())
    with catalogue(logs, scan.reading) as found:
        (stream,) = found.streams
        return Piece(pa.Table.from_batches(list(rows.in_order(stream.name, stream.series(), scan, Remarks([])))))


def points_of(folder: Path) -> Iterator[Point]:
    """Calibrated once, with commit order on where that was run. The fitted point is not scored."""
    about = json.loads((folder / "about.json").read_text())
    seconds = measured_seconds(folder)
    first_order = max(ordered for _, ordered in seconds)
    piece = piece_of(source_logs(folder))
    replica = Replica(scheduler=about["scheduler"], preserve_commit_order=first_order)
    uncalibrated = simulation_of(piece, replica, Costs())
    fitted = calibration.fit([uncalibrated], [(count, seconds[count, first_order]) for count in CALIBRATED_AT], Costs())
    simulations = {"uncalibrated": uncalibrated, "calibrated": uncalibrated.with_costs(fitted)}
    formula = piece.ints("max_parallelism")[piece.known("max_parallelism")].mean() + 1
    for (workers, ordered), taken in seconds.items():
        if workers == 1:
            continue
        predicted = {"formula": min(workers, float(formula))}
        for model, simulation in simulations.items():
            predicted[model] = simulation.seconds(1) / simulation.with_commit_order(ordered).seconds(workers)
        if (workers, ordered) == (CALIBRATED_AT[1], first_order):
            del predicted["calibrated"]
        real = seconds.get((1, ordered), seconds[1, first_order]) / taken
        for model, speedup in predicted.items():
            yield Point(folder.name, about["cost_visible_in_log"], model, real, speedup)


def ranges_of(folder: Path) -> Iterator[Ranged]:
    """As `analyze` gives them, with commit order as it was calibrated. A point that was fitted to is not scored."""
    seconds = measured_seconds(folder)
    order = max(ordered for _, ordered in seconds)
    replica = Replica(workers=sorted({count for count, _ in seconds}), preserve_commit_order=order)
    if (folder / "replica").is_dir():
        fitted_at: tuple[int, ...] = (1,)
        replica = replace(replica, log=folder / "replica")
    else:
        fitted_at = CALIBRATED_AT
        scheduler = json.loads((folder / "about.json").read_text())["scheduler"]
        measured = [Measurement(count, seconds[count, order]) for count in fitted_at]
        replica = replace(replica, scheduler=scheduler, measured=measured)
    for point in mtsanalyze.analyze(source_logs(folder), replica=replica, keep_transactions=False).summary.curve:
        if point.workers not in fitted_at and point.speedup_low and point.speedup_high:
            real = seconds[1, order] / seconds[point.workers, order]
            yield Ranged(folder.name, point.workers, real, point.speedup_low, point.speedup_high)


def print_ranges(group: str) -> None:
    found = [point for has_log in (False, True) for folder in folders(group, has_log) for point in ranges_of(folder)]
    missed = [point for point in found if not point.low <= point.measured <= point.high]
    span = statistics.median(point.high / point.low for point in found)
    print(f"\nThe calibrated range holds {len(found) - len(missed)} of {len(found)} points; median span {span:.2f}")
    for point in missed:
        print("{} at {} workers: measured {:.2f}x, range {:.2f}x to {:.2f}x".format(*point))


def errors(points: list[Point], model: str) -> tuple[float, float]:
    """The median and the worst."""
    found = [point.error for point in points if point.model == model]
    return statistics.median(found), max(found)


def burst() -> tuple[float, float]:
    """The measured and the forecast peak lag."""
    folder = RUNS / "burst"
    about = json.loads((folder / "about.json").read_text())
    measured = [Measurement(workers, seconds) for (workers, _), seconds in measured_seconds(folder).items()]
    made = mtsanalyze.forecast(folder, workers=about["workers"], replica=Replica(measured=measured))
    return about["peak_lag_seconds"], made.peak_lag_seconds


def draw(points: list[Point], path: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "accuracy"}
    figure, ticks = Figure((9.6, 3.4), layout="constrained"), [1, 2, 4, 8, 16, 32]
    for axes, model in zip(figure.subplots(1, 3, sharey=True), MODELS, strict=True):
        axes.plot([1, 36], [1, 36], color="0.6", linewidth=1)
        for visible, style, label in (True, "o", "cost shows in the log"), (False, "x", "random or all fsync"):
            own = [point for point in points if (point.model, point.cost_visible) == (model, visible)]
            axes.loglog([p.measured for p in own], [p.predicted for p in own], style, markersize=4, label=label)
        axes.set(
            title=model, xlabel="measured speedup", xticks=ticks, yticks=ticks, xticklabels=ticks, yticklabels=ticks
        )
        axes.minorticks_off()
    figure.axes[0].set_ylabel("predicted speedup")
    figure.axes[-1].legend(frameon=False, fontsize=8)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def print_speedups(points: list[Point]) -> None:
    names = dict.fromkeys(point.workload for point in points)
    lines = {name: [point for point in points if point.workload == name] for name in names}
    lines |= {"cost shows in the log": [point for point in points if point.cost_visible], "all": points}
    print(f"| Median / worst error | {' | '.join(MODELS)} |\n|---|---|---|---|")
    for name, own in lines.items():
        print(f"| {name} | " + " | ".join("{:.1%} / {:.0%}".format(*errors(own, model)) for model in MODELS) + " |")


def print_learned(group: str) -> None:
    points = []
    remedied = []
    print("\n| Error of the seconds | 1 | 2 | 4 | 8 | 16 | 32 | Most expensive table |\n" + "|---" * 8 + "|")
    for folder in folders(group, with_replica_log=True):
        summary = learned(folder)
        assert summary.calibration
        own = list(learned_points(folder, summary))
        cells = " | ".join(f"{point.predicted / point.measured - 1:+.0%}" for point in own)
        print(f"| {folder.name} | {cells} | {summary.calibration.tables[0].table} |")
        points += own
        remedied += remedy_points(folder, summary)
    print("\nMedian {:.1%}, worst {:.0%}".format(*errors(points, LEARNED)))
    for point in remedied:
        print(f"{point.workload}: measured {point.measured:.2f} s, predicted {point.predicted:.2f} s")


def main(group: str = "held-out", chart: str | None = None) -> None:
    points = [point for folder in folders(group, with_replica_log=False) for point in points_of(folder)]
    if points:
        print_speedups(points)
    if folders(group, with_replica_log=True):
        print_learned(group)
    print_ranges(group)
    if group == "held-out":
        print("\nPeak lag in the burst: measured {:.2f} s, forecast {:.2f} s".format(*burst()))
    if chart:
        draw(points, chart)


if __name__ == "__main__":
    main(*sys.argv[1:])
