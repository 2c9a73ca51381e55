"""What `check --out` keeps of each replica from day to day, and the trend in that."""

import math
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

import msgspec
import numpy as np

from mtsanalyze.model.replica.forecast import MOST_HEADROOM
from mtsanalyze.records.check import Headroom, NewWriter, Recurring, ReplicaCheck, Trend
from mtsanalyze.records.lag import Incident
from mtsanalyze.records.summary import iso_time, microseconds_of, rounded
from mtsanalyze.records.writers import Writer
from mtsanalyze.saved import documents
from mtsanalyze.support import files
from mtsanalyze.support.errors import MtsError

_DAY = timedelta(days=1) // timedelta(microseconds=1)
_FEWEST_DAYS = 7
_SHORTEST_SPAN = 14  # days: within less, the week's own rise and fall passes for growth
_RECENT_DAYS = 90  # the trend, the hours and the incidents go back this far
_HORIZON_DAYS = 365
_NEW_FOR_DAYS = 14
_LEAST_SHARE = 0.01  # writers come from a sample, in which a rarer one comes and goes


@dataclass
class Kept:
    days: dict[str, Headroom] = field(default_factory=dict)  # by date
    hours: dict[str, Headroom] = field(default_factory=dict)
    incidents: list[Incident] = field(default_factory=list)
    writers: set[tuple[str, str, str]] = field(default_factory=set)
    new_writers: list[NewWriter] = field(default_factory=list)

    def add(self, found: ReplicaCheck, writers: list[Writer], now: float) -> ReplicaCheck:
        """Take in today's check, and return it with the days."""
        recent = iso_time(int(now * 1e6) - _RECENT_DAYS * _DAY)
        if found.headroom is not None and found.last_time and found.workers:
            self.days[found.last_time[:10]] = Headroom(found.last_time, found.headroom, found.workers)
        for hour in found.hours:
            earlier = self.hours.get(hour.time)
            is_part = hour.time < (found.first_time or "")
            if not (earlier and is_part and earlier.headroom < hour.headroom):
                self.hours[hour.time] = hour
        self.hours = {time: hour for time, hour in sorted(self.hours.items()) if time >= recent}
        self._add_incidents(found, recent)
        self._add_writers(writers, now)
        days = [self.days[date] for date in sorted(self.days)]
        return replace(
            found,
            days=days,
            hours=list(self.hours.values()),
            trend=trend([day for day in days if day.time >= recent]),
            new_writers=self.new_writers,
            recurring=self._recurring(),
        )

    def _add_incidents(self, found: ReplicaCheck, recent: str) -> None:
        """Those of the time that was read again are replaced."""
        read_from = found.lag[0].time if found.lag else None
        earlier = [each for each in self.incidents if read_from is None or (each.end or "") < read_from]
        today = [
            Incident(start=each.start, end=each.end, peak_lag_seconds=each.peak_lag_seconds, title=each.title)
            for each in found.incidents or ()
        ]
        self.incidents = [each for each in earlier + today if (each.end or "") >= recent]

    def _add_writers(self, writers: list[Writer], now: float) -> None:
        seen = {(each.table, each.operation, each.statement or ""): each for each in writers}
        new = [each for key, each in seen.items() if self.writers and key not in self.writers]
        self.writers |= seen.keys()
        shown_from = iso_time(int(now * 1e6) - _NEW_FOR_DAYS * _DAY)
        today = [NewWriter(iso_time(int(now * 1e6)), each) for each in new if each.share >= _LEAST_SHARE]
        self.new_writers = today + [each for each in self.new_writers if each.first_seen >= shown_from]

    def _recurring(self) -> list[Recurring]:
        kinds: dict[str, list[Incident]] = {}
        for incident in self.incidents:
            kinds.setdefault(incident.title, []).append(incident)
        return [
            Recurring(title, [each.start or "" for each in alike], max(each.peak_lag_seconds or 0 for each in alike))
            for title, alike in sorted(kinds.items(), key=lambda kind: -len(kind[1]))
            if len(alike) > 1
        ]


@dataclass
class Days:
    format_version: int = 1
    replicas: dict[str, Kept] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Days":
        if not path.exists():
            return cls()
        try:
            days = msgspec.json.decode(documents.read_bytes(str(path), "the days"), type=cls)
        except msgspec.DecodeError as problem:
            raise MtsError(f"{path} is damaged ({problem}). Restore it, or move it away to begin anew.") from None
        if days.format_version > cls().format_version:
            raise MtsError(f"{path} was written by a later mtsanalyze. Upgrade, or give another --out.")
        return days

    def save(self, path: Path) -> None:
        files.write_whole(path, documents.to_json(self))


def trend(days: list[Headroom]) -> Trend | None:
    """Fit steady growth to the days with the replica's present workers. The range is two standard errors of it."""
    days = [day for day in days if day.workers == days[-1].workers and 0 < day.headroom < MOST_HEADROOM]
    if len(days) < _FEWEST_DAYS:
        return None
    last = microseconds_of(days[-1].time)
    ages = np.array([microseconds_of(day.time) - last for day in days]) / _DAY
    if round(-ages[0]) + 1 < _SHORTEST_SPAN:
        return None
    (slope, level), covariance = np.polyfit(ages, np.log([day.headroom for day in days]), 1, cov=True)
    slope_error, level_error = 2 * np.sqrt(np.diag(covariance))

    def end(side: int) -> str | None:
        left = level + side * level_error
        daily = -(slope + side * slope_error)
        if left <= 0:
            return iso_time(last)[:10]
        return iso_time(last + int(left / daily * _DAY))[:10] if left < daily * _HORIZON_DAYS else None

    return Trend(len(days), rounded(math.expm1(-30 * slope), 3), end(0), end(-1), end(1))
