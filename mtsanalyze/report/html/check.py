"""This makes the page of `check`, and its charts."""

from typing import Any

from matplotlib.figure import Figure

from mtsanalyze.records.check import Check, Headroom, ReplicaCheck
from mtsanalyze.records.lag import Lag
from mtsanalyze.report import checkup, incidents
from mtsanalyze.report import wording as say
from mtsanalyze.report.html import charts, lag, pages
from mtsanalyze.report.html.canvas import MAIN, SECOND, Draw


def check_page(found: Check) -> str:
    def lag_chart(replica: ReplicaCheck) -> Draw:
        return lag.lag_chart(
            Lag(max_lag_seconds=found.max_lag_seconds, lag=replica.lag, incidents=replica.incidents or [])
        )

    drawn = {"lag_chart": lag_chart, "headroom_chart": _headroom_chart}
    return pages.render("check.html", found=found, checkup=checkup, tell=incidents, **drawn)


def _headroom_chart(points: list[Headroom]) -> Draw:
    times: Any = [say.parsed(point.time) for point in points]

    def draw(figure: Figure, narrow: bool) -> None:
        figure.subplots_adjust(top=0.84)
        axes = figure.subplots()
        axes.plot(times, [point.headroom for point in points], ".", color=MAIN, label="times the writes")
        axes.axhline(1, color=SECOND, linestyle="--", linewidth=1, label="falls behind")
        axes.set_yscale("log", base=2)
        axes.yaxis.set_major_formatter(charts.short)
        charts.legend(axes, narrow)
        charts.time_axis(axes, narrow)
        axes.set_xlabel("")

    return draw
