"""This makes the page of `lag`, and its two charts."""

from datetime import timedelta
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mtsanalyze.advice.lag import see_more
from mtsanalyze.records.lag import Lag, WorkerTimeline, WriteRates
from mtsanalyze.report import incidents as tell
from mtsanalyze.report import wording as say
from mtsanalyze.report.html import charts, pages
from mtsanalyze.report.html.canvas import CARD, INK, MAIN, MUTED, SECOND, THIRD, Draw
from mtsanalyze.support.plain_text import plain

_MOST_NUMBERED = 12
_THINNEST = 0.003  # of the timeline's width


def lag_page(found: Lag) -> str:
    return pages.render(
        "lag.html", found=found, tell=tell, lag_chart=lag_chart, worker_chart=worker_chart, see_more=see_more
    )


def lag_chart(found: Lag) -> Draw:
    times: Any = [say.parsed(point.time) for point in found.lag]
    lags = [point.lag_seconds for point in found.lag]
    times.append(say.parsed(found.last_time or found.lag[-1].time))
    lags.append(lags[-1])
    bottom = min(0.0, *lags)
    limit = found.max_lag_seconds + (found.baseline_lag_seconds or 0)
    spans: Any = [(say.parsed(each.start or ""), timedelta(seconds=each.seconds)) for each in found.incidents]
    numbered = sorted(range(len(spans)), key=lambda at: -(found.incidents[at].peak_lag_seconds or 0))[:_MOST_NUMBERED]

    def draw(figure: Figure, narrow: bool) -> None:
        figure.subplots_adjust(top=1 - 0.5 / figure.get_figheight(), hspace=0.55 if narrow else 0.3)
        panels = figure.subplots(2 if found.writes else 1, sharex=True, squeeze=False)[:, 0]
        axes = panels[0]
        axes.fill_between(times, lags, bottom, color=MAIN, alpha=0.15, linewidth=0, step="post")
        axes.plot(times, lags, color=MAIN, drawstyle="steps-post", linewidth=1.5, label="lag in seconds")
        if limit - bottom < 3 * (max(lags) - bottom):
            axes.axhline(limit, color=MUTED, linestyle="--", linewidth=1, label="acceptable")
        place = axes.get_xaxis_transform()
        if spans:
            axes.broken_barh(spans, (0, 1), transform=place, color=SECOND, alpha=0.16, linewidth=0.8, label="incident")
        for at in numbered:
            start, length = spans[at]
            axes.text(
                start + length / 2, 0.98, str(at + 1), transform=place, ha="center", va="top", color=INK, weight="bold"
            )
        axes.set_ylim(bottom, bottom + 1.15 * (axes.get_ylim()[1] - bottom))
        axes.yaxis.set_major_formatter(charts.short)
        charts.legend(axes, narrow)
        if found.writes:
            _draw_writes(panels[1], found.writes, narrow)
        charts.time_axis(panels[-1], narrow)

    return draw


def _draw_writes(axes: Axes, writes: WriteRates, narrow: bool) -> None:
    period = timedelta(seconds=writes.period_seconds)
    edges: Any = [say.parsed(writes.start) + at * period for at in range(len(writes.other_tables) + 1)]
    styles = zip(writes.tables.items(), (SECOND, MAIN, THIRD), ("-", "--", "-."), strict=False)
    lines = [(name, rates, colour, dashes) for (name, rates), colour, dashes in styles]
    if any(writes.other_tables):
        lines.append(("other tables", writes.other_tables, MUTED, ":"))
    for name, rates, colour, dashes in lines:
        # matplotlib leaves a label out of the legend if it begins with an underscore.
        label = f" {plain(name)[-24 if narrow else -32 :]}"
        axes.plot(edges, [*rates, rates[-1]], dashes, color=colour, drawstyle="steps-post", linewidth=1.5, label=label)
    axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
    axes.text(0.005, 0.98, "rows a second", transform=axes.transAxes, va="top", color=MUTED)
    axes.yaxis.set_major_formatter(charts.short)
    charts.legend(axes, narrow)


def worker_chart(timeline: WorkerTimeline, is_stall: bool) -> Draw:
    workers = timeline.workers
    marked = "next to commit" if is_stall else "to blame"
    thinnest = _THINNEST * timeline.seconds

    def draw(figure: Figure, narrow: bool) -> None:
        figure.subplots_adjust(top=1 - 0.35 / figure.get_figheight())
        axes = figure.subplots()
        for blamed, colour, label in (False, MAIN, "applying or waiting"), (True, SECOND, marked):
            if shown := [each for each in timeline.transactions if each.blamed == blamed]:
                axes.barh(
                    [each.worker for each in shown],
                    [max(each.commit - each.start, thinnest) for each in shown],
                    0.66,
                    [each.start for each in shown],
                    color=colour,
                    edgecolor=CARD,
                    linewidth=0.5,
                    label=label,
                )
        axes.set_yticks(range(workers), [f"#{number + 1}" for number in range(workers)])
        axes.set(xlim=(0, 1.01 * timeline.seconds + 1e-6), ylim=(workers - 0.5, -0.6))
        axes.set_xlabel(f"seconds from {timeline.start[11:23]} UTC")
        charts.legend(axes, narrow)

    return draw
