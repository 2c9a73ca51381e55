"""This gives what `watch` and `lag` found as Prometheus metrics. docs/monitoring.md explains each.

A label's values come from a fixed list or name a replication channel, so no workload makes the number of series grow.
A figure that is not known has no sample.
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
        yield from self._of_channels(found)
        yield from self._gauges(
            ("peak_lag_seconds", "The highest lag in the logs read.", found.peak_lag_seconds),
            ("replica_workers", "The replica's applier workers.", found.workers),
            ("last_applied_timestamp_seconds", "When the last transaction was applied.", _seconds_of(found.last_time)),
        )
        if found.transactions:
            lasted = _summed(REPORTED_NAMES, ((each.reason or UNKNOWN, each.seconds) for each in found.incidents))
            yield self._by("reason", "incident_seconds", "The time above the acceptable lag in the logs read.", lasted)

    def _of_channels(self, found: Lag) -> Iterator[Metric]:
        """All four have the same labels, so that a rule compares each channel with itself."""
        lag = GaugeMetricFamily(_PREFIX + "lag_seconds", "The lag now or, from logs, of the last transaction.")
        limit = GaugeMetricFamily(_PREFIX + "acceptable_lag_seconds", "The value of --max-lag.")
        baseline = GaugeMetricFamily(_PREFIX + "baseline_lag_seconds", "The lag that a delay or a clock explains.")
        reason = GaugeMetricFamily(_PREFIX + "lag_reason", "1 for the reason why the replica is behind.")
        # The worst comes last, for a script that keeps one sample of each name.
        for channel in reversed(found.channels):
            labels = self._labels | ({"channel": channel.name} if channel.name else {})
            limit.add_sample(limit.name, labels, found.max_lag_seconds)
            baseline.add_sample(baseline.name, labels, channel.explained_lag_seconds)
            if channel.lag_seconds is not None:
                lag.add_sample(lag.name, labels, channel.lag_seconds)
            for name, value in _summed(REPORTED_NAMES, [(channel.reason, 1)] if channel.reason else []).items():
                reason.add_sample(reason.name, labels | {"reason": name}, value)
        if not found.channels:
            limit.add_sample(limit.name, self._labels, found.max_lag_seconds)
        return (family for family in (lag, limit, baseline, reason) if family.samples)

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
