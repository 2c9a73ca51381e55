"""This gives what `watch` and `lag` found as Prometheus metrics. docs/monitoring.md explains each.

A label's values come from a fixed list and never from a log, so the number of series cannot grow. A figure that is not
known has no sample.
"""

from collections.abc import Iterable, Iterator, Mapping

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from mtsanalyze.advice.lag import REPORTED_NAMES
from mtsanalyze.records.causes import CAUSES, UNKNOWN
from mtsanalyze.records.lag import Lag
from mtsanalyze.records.results import Snapshot
from mtsanalyze.records.summary import microseconds_of

_PREFIX = "mtsanalyze_"


class Families:
    """This makes the metrics of one command on one target. Those two labels keep the text files of one host apart."""

    def __init__(self, command: str, target: str) -> None:
        self._labels = {"command": command, "target": target}

    def health(self, is_up: bool, updated: float | None) -> Iterator[Metric]:
        return self._gauges(
            ("up", "1 if the last attempt to read the target worked.", int(is_up)),
            ("last_update_timestamp_seconds", "When the figures were last made.", updated),
        )

    def of_snapshot(self, seen: Snapshot) -> Iterator[Metric]:
        written = CounterMetricFamily(_PREFIX + "transactions", "Transactions read.", labels=list(self._labels))
        written.add_metric(list(self._labels.values()), seen.transactions)
        yield written
        yield from self._gauges(
            ("last_commit_timestamp_seconds", "When the latest transaction committed.", _seconds_of(seen.last_time)),
            ("modelled_workers", "The workers that the estimates are for.", seen.workers),
            ("speedup_ratio", "Estimated speedup over one worker.", seen.speedup),
            ("unseen_conflicts_ratio", "Above 0, the speedup is only an upper bound.", seen.unseen_conflicts_share),
            ("notes", "How many notes qualify the estimates. `watch` prints them.", len(seen.notes)),
            ("recommended_workers", "The workers that the load can use.", seen.recommended_workers),
            ("serialization_points_ratio", "The share that wait for all before them.", seen.serialization_share),
            ("capacity_transactions_per_second", "What the calibrated replica can apply of this load.", seen.capacity),
            ("headroom_ratio", "The replica's capacity over the write rate.", seen.headroom),
        )
        if seen.window_transactions:
            lost = _summed(CAUSES, seen.time_lost_shares.items())
            yield self._by("cause", "time_lost_ratio", "The estimated share of apply time that a cause costs.", lost)

    def of_lag(self, found: Lag) -> Iterator[Metric]:
        latest = found.now.lag_seconds if found.now else found.last_lag_seconds
        yield from self._gauges(
            ("lag_seconds", "The lag now or, from logs, of the last transaction.", latest),
            ("acceptable_lag_seconds", "The value of --max-lag.", found.max_lag_seconds),
            ("baseline_lag_seconds", "The lag that a delay or a clock's skew explains.", found.explained_lag_seconds),
            ("peak_lag_seconds", "The highest lag in the logs read.", found.peak_lag_seconds),
            ("replica_workers", "The replica's applier workers.", found.workers),
            ("last_applied_timestamp_seconds", "When the last transaction was applied.", _seconds_of(found.last_time)),
        )
        if found.now or found.transactions:
            ongoing = [found.now] if found.now else [each for each in found.incidents if each.ongoing]
            present = _summed(REPORTED_NAMES, ((each.reason, 1) for each in ongoing if each.reason))
            yield self._by("reason", "lag_reason", "1 for the reason why the replica is behind.", present)
        if found.transactions:
            lasted = _summed(REPORTED_NAMES, ((each.reason or UNKNOWN, each.seconds) for each in found.incidents))
            yield self._by("reason", "incident_seconds", "The time above the acceptable lag in the logs read.", lasted)

    def _gauges(self, *rows: tuple[str, str, float | None]) -> Iterator[Metric]:
        for name, help, value in rows:
            if value is not None:
                family = GaugeMetricFamily(_PREFIX + name, help, labels=list(self._labels))
                family.add_metric(list(self._labels.values()), value)
                yield family

    def _by(self, label: str, name: str, help: str, values: Mapping[str, float]) -> Metric:
        family = GaugeMetricFamily(_PREFIX + name, help, labels=[*self._labels, label])
        for key, value in values.items():
            family.add_metric([*self._labels.values(), key], value)
        return family


def _summed(names: Iterable[str], values: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Every name is there, so that a series does not vanish when its cause does."""
    sums = dict.fromkeys(names, 0.0)
    for name, value in values:
        sums[name if name in sums else UNKNOWN] += value
    return sums


def _seconds_of(time: str | None) -> float | None:
    return microseconds_of(time) / 1e6 if time else None
