"""What each chart shows. Lines differ in dash and marker as well as in colour."""

import math
from datetime import timedelta
from typing import Any

from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mtsanalyze.records.results import Comparison
from mtsanalyze.records.settings import MEASURED_WORKERS
from mtsanalyze.records.summary import Forecast, Period, Settings, StreamFigures
from mtsanalyze.report import wording as say
from mtsanalyze.report.html.canvas import CARD, GRID, INK, MAIN, MUTED, SECOND, THIRD, Draw

_TIME_FORMS = {4: "%Y-%m-%d", 0.9: "%d %b %H:%M", 0.01: "%H:%M"}  # by the days that an axis must span


def _worker_axes(figure: Figure, counts: list[int], top: float, narrow: bool) -> Axes:
    axes: Axes = figure.subplots()
    axes.set_xscale("log", base=2)
    axes.set_yscale("log", base=2)
    axes.set_xlim(counts[0] / 1.15, counts[-1] * 1.15)
    axes.set_ylim(0.9, top * 1.6)
    powers = [2**power for power in range(11)]
    spaced = powers[::2] if narrow and counts[-1] > 128 else powers
    worker_ticks = [power for power in spaced if counts[0] <= power <= counts[-1]]
    speedup_ticks = [power for power in powers if power <= top * 1.6]
    axes.set_xticks(worker_ticks, [str(tick) for tick in worker_ticks])
    axes.set_yticks(speedup_ticks, [f"{tick}x" for tick in speedup_ticks])
    axes.minorticks_off()
    axes.set_xlabel("applier workers")
    axes.plot(counts, counts, color=MUTED, linewidth=1, linestyle=":", label="ideal")
    if counts[-1] > MEASURED_WORKERS:
        axes.axvspan(max(counts[0], MEASURED_WORKERS), counts[-1] * 1.15, color=GRID, alpha=0.35, linewidth=0)
        note = "what the log allows" if narrow else "what the log allows, not what a server will do"
        axes.text(0.99, 0.03, note, transform=axes.transAxes, ha="right", color=MUTED, fontsize=8.5)
    return axes


def legend(axes: Axes, narrow: bool) -> None:
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (-0.12 if narrow else 0, 1), "borderaxespad": 0.1}
    axes.legend(**place, ncols=2 if narrow else 5, fontsize=8.5 if narrow else 9.5, columnspacing=1.2)


def curve(stream: StreamFigures, settings: Settings) -> Draw:
    points = stream.curve
    counts = [point.workers for point in points]
    speedups = stream.speedup_by_workers
    top = max(
        value or 0 for point in points for value in (point.speedup, point.speedup_other_order, point.speedup_high)
    )
    orders = ["commit order on", "commit order off"]  # the one that was modelled first
    if not settings.preserve_commit_order:
        orders.reverse()

    def draw(figure: Figure, narrow: bool) -> None:
        figure.subplots_adjust(top=0.86 if narrow else 0.9)
        axes = _worker_axes(figure, sorted({*counts, *speedups}), max(top, stream.recommended_speedup), narrow)
        has_other = points[0].speedup_other_order is not None
        axes.plot(
            list(speedups), list(speedups.values()), color=MAIN, label=orders[0] if has_other else "speedup", zorder=3
        )
        if has_other:
            axes.plot(
                counts,
                [p.speedup_other_order or 0 for p in points],
                color=SECOND,
                linestyle="--",
                linewidth=1.6,
                label=orders[1],
            )
        if points[0].speedup_low is not None:
            low = [point.speedup_low or point.speedup for point in points]
            high = [point.speedup_high or point.speedup for point in points]
            axes.fill_between(counts, low, high, color=MAIN, alpha=0.15, linewidth=0, label="range")
        best = stream.recommended_workers, stream.recommended_speedup
        axes.plot(*best, "o", color=MAIN, markeredgecolor=CARD, markersize=10, markeredgewidth=2, zorder=4)
        box = {"facecolor": CARD, "edgecolor": GRID, "boxstyle": "round,pad=0.3"}
        offset = (8, 10) if best[1] < 1.5 else (8, -18)
        axes.annotate(
            f"{say.counted(best[0], 'worker')}: {say.times(best[1])}",
            best,
            offset,
            textcoords="offset points",
            weight="bold",
            bbox=box,
            zorder=5,
        )
        legend(axes, narrow)

    return draw


def both_curves(compared: Comparison) -> Draw:
    counts = [point.workers for point in compared.curve] or [compared.workers]

    def draw(figure: Figure, narrow: bool) -> None:
        figure.subplots_adjust(top=0.86 if narrow else 0.9)
        axes = _worker_axes(figure, counts, max((max(p.before, p.after) for p in compared.curve), default=1), narrow)
        for name, style, colour in ("before", "o--", MAIN), ("after", "s-", SECOND):
            speedups = [getattr(point, name) for point in compared.curve]
            axes.plot(
                [point.workers for point in compared.curve], speedups, style, color=colour, markersize=4, label=name
            )
        legend(axes, narrow)

    return draw


def time_axis(axes: Axes, narrow: bool) -> None:
    locator = dates.AutoDateLocator(minticks=2 if narrow else 3, maxticks=4 if narrow else 9)
    axes.xaxis.set_major_locator(locator)
    start, end = axes.get_xlim()
    days = end - start
    form = next((form for least, form in _TIME_FORMS.items() if days > least), "%H:%M:%S")
    axes.xaxis.set_major_formatter(dates.DateFormatter(form))
    if days < 4 / 86400:
        axes.xaxis.set_major_formatter(lambda day, _: dates.num2date(day).strftime("%M:%S.%f")[:-4])
    axes.set_xlabel("commit time, UTC")


def short(value: float, _: object = None) -> str:
    if value >= 1e6:
        return f"{value / 1e6:g}M"
    return f"{value / 1e3:g}k" if value >= 1e3 else f"{value:g}"


def timeline(periods: list[Period], workers: int) -> Draw:
    width = timedelta(seconds=periods[0].seconds)
    starts: Any = [say.parsed(period.start) for period in periods]
    bars: dict[str, Any] = {"width": width * 0.88, "align": "edge", "linewidth": 0}

    def draw(figure: Figure, narrow: bool) -> None:
        figure.subplots_adjust(hspace=0.75 if narrow else 0.45)
        upper, lower = figure.subplots(2, sharex=True)
        top = max(period.speedup for period in periods)
        upper.bar(starts, [period.speedup for period in periods], color=MAIN, **bars)
        upper.set_ylim(0, top * 1.35)
        upper.set_title(f"Parallelism: speedup at {workers} workers")
        upper.yaxis.set_major_formatter(lambda value, _: f"{value:g}x")
        rates = [
            [getattr(period, name) / period.seconds for period in periods]
            for name in ("transactions", "serialization_points")
        ]
        lower.bar(starts, rates[0], color=MUTED, alpha=0.5, label="writes a second", **bars)
        lower.bar(starts, rates[1], color=SECOND, label="serialization points", **bars)
        lower.yaxis.set_major_formatter(short)
        lower.set_ylim(0, max(rates[0]) * 1.35)
        for name, label, marker, colour, level in (
            ("ddl", "DDL", "v", THIRD, 1.25),
            ("rotations", "new log", "|", INK, 1.1),
        ):
            if marked := [
                start + width * 0.44 for start, period in zip(starts, periods, strict=True) if getattr(period, name)
            ]:
                lower.plot(
                    marked,
                    [max(rates[0]) * level] * len(marked),
                    marker,
                    color=colour,
                    markersize=6,
                    markeredgewidth=1.3,
                    label=label,
                )
        legend(lower, narrow)
        time_axis(lower, narrow)

    return draw


def histogram_bins(histogram: dict[int, int]) -> list[tuple[str, int]]:
    """Counts 0, 1, 2-3, 4-7 and so on, with all from 1,024 up as one."""
    counts = [0] * (min(11, max(histogram).bit_length()) + 1)
    for value, count in histogram.items():
        counts[min(11, value.bit_length())] += count
    labels = ["0", "1", *(f"{2**bits}-{2 ** (bits + 1) - 1}" for bits in range(1, 10)), "1024+"]
    return list(zip(labels, counts, strict=False))


def histogram(stream: StreamFigures) -> Draw:
    bins = histogram_bins(stream.histogram)
    total = sum(count for _, count in bins)

    def draw(figure: Figure, narrow: bool) -> None:
        axes = figure.subplots()
        drawn = axes.bar(
            range(len(bins)), [count / total for _, count in bins], 0.8, color=[SECOND] + [MAIN] * (len(bins) - 1)
        )
        axes.set_xticks(
            range(len(bins)),
            [label.partition("-")[0].replace("1024", "1k") if narrow else label for label, _ in bins],
            fontsize=8 if narrow else 9.5,
        )
        axes.set_xlim(-0.6, max(len(bins), 4) - 0.4)
        tallest = max(count for _, count in bins) / total
        axes.set_yticks(
            [tick for tick in ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, tallest) if tick <= 1]
        )
        axes.set_ylim(0, tallest * 1.18)  # room for its label, under the title
        if not narrow:
            axes.bar_label(
                drawn, [say.share(count / total) if count else "" for _, count in bins], padding=2, color=MUTED
            )
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1, 0))
        axes.set_xlabel("earlier transactions that it can run beside")
        axes.set_title("Share of transactions")

    return draw


def lanes(stream: StreamFigures, workers: int) -> Draw:
    entries = stream.lanes

    def draw(figure: Figure, narrow: bool) -> None:
        figure.subplots_adjust(top=0.85 if narrow else 0.9, bottom=0.12)
        axes = figure.subplots()
        seen: set[str] = set()
        awaited = {entry.waited_for for entry in entries}

        def block(worker: int, start: float, end: float, label: str, **style: Any) -> None:
            axes.barh(
                worker,
                max(end - start, 0.002),
                0.66,
                start,
                edgecolor=CARD,
                linewidth=0.8,
                label="" if label in seen else label,
                **style,
            )
            seen.add(label)

        for at, entry in enumerate(entries):
            block(
                entry.worker,
                entry.start,
                entry.done,
                "holds others up" if at in awaited else "applying",
                color=SECOND if at in awaited else MAIN,
            )
            if entry.commit - entry.done > 0.002:
                block(entry.worker, entry.done, entry.commit, "waiting to commit", color=MUTED, alpha=0.3)
            if entry.waited_for is not None:
                other = entries[entry.waited_for]
                arrow = {
                    "arrowstyle": "-|>",
                    "color": INK,
                    "linewidth": 0.9,
                    "shrinkA": 0,
                    "shrinkB": 0,
                    "mutation_scale": 8,
                    "connectionstyle": "arc3,rad=-0.3",
                }
                ends = (
                    (entry.start + min(entry.done - entry.start, 0.02) / 2, entry.worker),
                    (other.done - min(other.done - other.start, 0.02) / 2, other.worker),
                )
                axes.annotate("", *ends, arrowprops=arrow)
        axes.set_yticks(range(workers), [f"#{number + 1}" for number in range(workers)])
        axes.set(xlim=(0, 1.005), ylim=(workers - 0.5, -0.7), xticks=[], xlabel="time")
        legend(axes, narrow)

    return draw


def lag(made: Forecast) -> Draw:
    times: Any = [say.parsed(point.time) for point in made.lag]
    lags = [point.lag_seconds for point in made.lag]

    def draw(figure: Figure, narrow: bool) -> None:
        axes = figure.subplots()
        axes.fill_between(times, lags, color=MAIN, alpha=0.15, linewidth=0, step="post")
        axes.plot(times, lags, color=MAIN, drawstyle="steps-post", linewidth=1.5)
        if made.max_lag_seconds < 3 * made.peak_lag_seconds:
            axes.axhline(made.max_lag_seconds, color=SECOND, linestyle="--", linewidth=1.2)
            axes.annotate(
                "acceptable",
                (0.005, made.max_lag_seconds),
                (0, -11),
                ("axes fraction", "data"),
                "offset points",
                color=SECOND,
            )
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(short)
        axes.set_title(f"Lag in seconds with {say.counted(made.workers, 'worker')}")
        time_axis(axes, narrow)

    return draw


def trend(days: list[Period], workers: int) -> str:
    """Gives the points of a sparkline, 100 by 20, on a logarithmic scale up to `workers`."""
    heights = [19 - 18 * math.log(day.speedup) / math.log(max(2, workers)) for day in days]
    if len(heights) == 1:
        heights.append(heights[0])
    return " ".join(f"{100 * at / (len(heights) - 1):.0f},{height:.0f}" for at, height in enumerate(heights))
