"""`forecast`."""

import math
from collections.abc import Iterator

from mtsanalyze.records.settings import DEFAULT_WORKERS, MEASURED_WORKERS
from mtsanalyze.records.summary import Forecast, Settings
from mtsanalyze.report import wording as say
from mtsanalyze.report.terminal.pieces import bar, table, text

_ROWS = 12
_BAR = 40


def render(made: Forecast, settings: Settings) -> Iterator[object]:
    first, *rest = say.forecast(made)
    yield text(first, "bold green" if made.least_headroom >= 1 else "bold red")
    yield from map(text, rest)
    step = max(1, math.ceil(len(made.lag) / _ROWS))
    peaks = [
        (made.lag[at].time, max(point.lag_seconds for point in made.lag[at : at + step]))
        for at in range(0, len(made.lag), step)
    ]
    rows = [
        (
            say.moment(time),
            say.duration(lag),
            bar(lag / made.peak_lag_seconds, _BAR, "cyan" if lag <= made.max_lag_seconds else "red"),
        )
        for time, lag in peaks
    ]
    yield from ("", table(("from", ">lag", ""), rows), "")
    counts = sorted({made.workers, *(count for count in DEFAULT_WORKERS if count <= MEASURED_WORKERS)})
    yield table(
        ("workers", *(f">{count}" for count in counts)),
        [("peak lag", *(say.duration(made.peak_lag_by_workers[count]) for count in counts))],
    )
    modelled = say.modelled(settings, made.applier)
    yield from ("", text(f"Estimates for stream {made.stream}: {modelled}. Network delay is not included.", "dim"))
