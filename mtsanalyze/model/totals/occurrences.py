"""How often a cause occurs and when, and whether it is an event and no habit of the workload."""

import functools
from collections.abc import Iterable
from dataclasses import replace

from mtsanalyze.model.constants import EVENT_LEAST_SPAN, EVENT_SHARE, USUAL_HOURS, USUAL_SHARE
from mtsanalyze.model.totals.counted import CauseTally, Occurrences
from mtsanalyze.model.totals.periods import DAY
from mtsanalyze.model.totals.tally import Tally
from mtsanalyze.records.summary import Cause, iso_time


def with_times(cause: Cause, tallies: Iterable[CauseTally], tally: Tally) -> Cause:
    parts = (counted.occurrences for counted in tallies if counted.occurrences)
    seen = functools.reduce(Occurrences.joined, parts, Occurrences())
    cause = replace(cause, occurrences=seen.count, is_event=seen.count == 1)
    if seen.first_time is None or seen.last_time is None:
        return cause
    return replace(
        cause,
        first_time=iso_time(seen.first_time),
        last_time=iso_time(seen.last_time),
        is_event=cause.is_event or _is_short_stretch(seen.first_time, seen.last_time, tally),
        hours=_usual_hours(seen) if seen.last_time - seen.first_time > DAY else [],
    )


def _is_short_stretch(first_time: int, last_time: int, tally: Tally) -> bool:
    span = (tally.last_time or 0) - (tally.first_time or 0)
    if span < EVENT_LEAST_SPAN * 1e6 or last_time - first_time > EVENT_SHARE * span:
        return False
    # A short load test in a log that is otherwise idle is the workload itself.
    periods = tally.timeline.by_start().items()
    during = sum(sums.transactions for start, sums in periods if first_time - tally.timeline.width < start <= last_time)
    return 2 * during <= tally.count("transactions")


def _usual_hours(seen: Occurrences) -> list[int]:
    busiest = sorted(seen.by_hour, key=lambda hour: (-seen.by_hour[hour], hour))
    for count in range(1, USUAL_HOURS + 1):
        if sum(seen.by_hour[hour] for hour in busiest[:count]) >= USUAL_SHARE * seen.count:
            return sorted(busiest[:count])
    return []
