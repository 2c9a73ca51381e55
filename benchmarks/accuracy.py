"""Predicted against measured speedups: `python -m benchmarks.accuracy [tuning|held-out] [CHART.svg]`."""

import csv
import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import mtsanalyze
from mtsanalyze import Measurement, Replica

RUNS = Path(__file__).with_name("runs")
MODELS = ("formula", "uncalibrated", "calibrated")
CALIBRATED_AT = (1, 8)


class Point(NamedTuple):
    workload: str
    cost_visible: bool
    model: str
    measured: float
    predicted: float

    @property
    def error(self) -> float:
        return abs(self.predicted / self.measured - 1)


def measured_seconds(folder: Path) -> dict[tuple[int, bool], float]:
    """By workers and commit order, the median of the runs."""
    runs = defaultdict(list)
    with (folder / "measured.csv").open() as file:
        for row in csv.DictReader(file):
            runs[int(row["workers"]), row["preserve_commit_order"] == "on"].append(float(row["seconds"]))
    return {point: statistics.median(seconds) for point, seconds in runs.items()}


def points_of(folder: Path) -> Iterator[Point]:
    """Calibrated once, with commit order on where that was run. The fitted point is not scored."""
    about, seconds = json.loads((folder / "about.json").read_text()), measured_seconds(folder)
    orders = sorted({ordered for _, ordered in seconds}, reverse=True)
    workers = sorted({count for count, _ in seconds})
    measured = [Measurement(count, seconds[count, orders[0]]) for count in CALIBRATED_AT]
    first = {"workers": workers, "scheduler": about["scheduler"], "preserve_commit_order": orders[0]}
    summaries = {
        "uncalibrated": mtsanalyze.analyze(folder, replica=Replica(**first)).summary,
        "calibrated": mtsanalyze.analyze(folder, replica=Replica(**first, measured=measured)).summary,
    }
    formula = (summaries["uncalibrated"].max_parallelism.mean or 0) + 1
    for ordered in orders:
        alone = seconds.get((1, ordered), seconds[1, orders[0]])
        for model in MODELS:
            for point in summaries.get(model, summaries["calibrated"]).curve[1:]:
                predicted = point.speedup if ordered == orders[0] else point.speedup_other_order or 0
                predicted = min(point.workers, formula) if model == "formula" else predicted
                if (model, point.workers, ordered) != ("calibrated", CALIBRATED_AT[1], orders[0]):
                    real = alone / seconds[point.workers, ordered]
                    yield Point(folder.name, about["cost_visible_in_log"], model, real, predicted)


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


def main(group: str = "held-out", chart: str | None = None) -> None:
    points = [point for folder in sorted((RUNS / group).iterdir()) for point in points_of(folder)]
    rows = {
        name: [point for point in points if point.workload == name]
        for name in dict.fromkeys(p.workload for p in points)
    }
    rows |= {"cost shows in the log": [point for point in points if point.cost_visible], "all": points}
    print(f"| Median / worst error | {' | '.join(MODELS)} |\n|---|---|---|---|")
    for name, own in rows.items():
        print(f"| {name} | " + " | ".join("{:.1%} / {:.0%}".format(*errors(own, model)) for model in MODELS) + " |")
    if group == "held-out":
        print("\nPeak lag in the burst: measured {:.2f} s, forecast {:.2f} s".format(*burst()))
    if chart:
        draw(points, chart)


if __name__ == "__main__":
    main(*sys.argv[1:])
