"""From a tally to the figures of a summary."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from mtsanalyze.model.replica.simulation import worker_counts
from mtsanalyze.model.totals import slow_replica
from mtsanalyze.model.totals import tally as tallies
from mtsanalyze.model.totals.counted import COMMIT_GROUPS, LOGICAL_CLOCK, commonest
from mtsanalyze.model.totals.findings import Findings
from mtsanalyze.model.totals.measure import UNSEEN, Model
from mtsanalyze.model.totals.periods import Periods, Sums, width_for
from mtsanalyze.model.totals.tally import CEILING, MAIN, OTHER_ORDER, Tally
from mtsanalyze.mysql.gtid_set import GtidSet, Interval, joined
from mtsanalyze.records.settings import MEASURED_WORKERS
from mtsanalyze.records.summary import (
    CurvePoint,
    Distribution,
    FileFigures,
    Origin,
    Period,
    StreamFigures,
    TableFigures,
    iso_time,
    rounded,
)

ENOUGH = 0.95  # of the best speedup up to max_workers
_TIMELINE_PERIODS = 100
_DAYS = 90
_TABLES = 15  # for each of the four ways in which tables are ranked
_ORIGINS = 100
_NOISE_BLOCKS = 20
_COUNTS = ("files", "bytes", "transactions", "serialization_points", "barriers", "filtered_out")
_BUSY_TRANSACTIONS = 200  # fewer say little about a period's speedup


class Total(msgspec.Struct):
    """A total is the tally of a stream or of a fleet, with what the transforms of `spark/totals.py` make of it."""

    tally: Tally
    speedups: dict[str, dict[int, float | None]] = {}  # by scenario and workers
    percentiles: tuple[int, int, int, int] | None = None  # of max_parallelism: p50, p90, p99 and the largest

    @classmethod
    def without_spark(cls, tally: Tally) -> "Total":
        """This is for the one piece that `watch` has at a time, where there is nothing to add up."""
        total = cls(tally)
        for scenario, seconds in tally.seconds.items():
            total.speedups[scenario] = {n: _ratio(seconds[1], seconds[n]) if 1 in seconds else None for n in seconds}
        if values := sorted(tally.histogram):
            reached = np.cumsum([tally.histogram[value] for value in values])
            p50, p90, p99 = (values[np.searchsorted(reached * 100, reached[-1] * percent)] for percent in (50, 90, 99))
            total.percentiles = p50, p90, p99, values[-1]
        return total

    def speedup(self, scenario: str, workers: int) -> float:
        """Without transactions, it is 1."""
        return self.speedups.get(scenario, {}).get(workers) or 1.0


def shared_figures(total: Total, model: Model, findings: Findings) -> dict[str, Any]:
    """Return the fields of `Figures`."""
    tally = total.tally
    counts = {*worker_counts(model.replica.max_workers), *model.curve_workers}
    seconds = tally.seconds.get(MAIN) or dict.fromkeys(counts, 0.0)
    speedups = {workers: total.speedup(MAIN, workers) for workers in sorted(seconds)}
    best = max(speedup for count, speedup in speedups.items() if count <= model.replica.max_workers)
    recommended = next(count for count in speedups if speedups[count] >= ENOUGH * best)
    slower = [count for count in speedups if count > recommended and speedups[count] < ENOUGH * speedups[recommended]]
    return {
        **{name: tally.count(name) for name in _COUNTS},
        "max_parallelism": _distribution(total),
        "curve": _curve(total, model, seconds),
        "recommended_workers": recommended,
        "recommended_speedup": speedups[recommended],
        "ceiling": max(_ratio(seconds[1], tally.seconds.get(CEILING, {0: 0})[0]), *speedups.values()),
        "causes": findings.causes(),
        "gains_are_sampled": bool(tally.census.sampled),
        "fix_order": findings.fix_order(),
        "replica_limits": findings.replica_limits(),
        "speedup_by_workers": speedups,
        "histogram": _coarse(tally.histogram),
        "kinds": dict(sorted(tally.census.kinds.items())),
        "tables": _tables(tally, findings.time_lost_by_table()),
        "origins": [_origin(server_id, tally) for server_id in sorted(tally.origins)[:_ORIGINS]],
        "first_time": tally.first_time and iso_time(tally.first_time),
        "last_time": tally.last_time and iso_time(tally.last_time),
        "scenarios": findings.scenarios(),
        "applier": commonest(tally.census.appliers) or model.replica.scheduler,
        "slower_from": slower[0] if slower and tally.retries else None,
    }


def stream_figures(
    name: str, server_id: int | None, version: str, history_size: int | None, total: Total, model: Model
) -> StreamFigures:
    tally = total.tally
    findings = Findings(tally, model, version)
    span = (tally.last_time or 0) - (tally.first_time or 0)
    applying = tally.seconds.get(MAIN, {}).get(model.replica.max_workers, 0)
    # A period needs enough transactions to keep the workers busy, or its speedup means nothing.
    most = min(tallies.MOST_PERIODS, max(2, tally.count("transactions") // _BUSY_TRANSACTIONS + 2))
    drawn = min(_TIMELINE_PERIODS, max(10, tally.count("transactions") // 25))
    return StreamFigures(
        **shared_figures(total, model, findings),
        name=name,
        server_id=server_id,
        server_version=version,
        clock=commonest(tally.census.clocks) or LOGICAL_CLOCK,
        tracking=findings.tracking(history_size),
        member_of=min(tally.census.member_of, default=None),
        need=rounded(applying * 1e6 / span, 4) if span else None,
        worst_period=_worst(_periods(_coarsened(tally.timeline, span, most), model)),
        stretches=[
            replace(each, time_share=rounded(min(1, each.time_share / applying), 4)) for each in tally.stretches
        ],
        timeline=_periods(_coarsened(tally.timeline, span, drawn), model),
        days=_periods(tally.days, model)[-_DAYS:],
        per_file=[_file(key, Sums(*sums)) for key, sums in tallies.slowest_files(tally.files).items()],
        lanes=tally.lanes,
        slow_replica=slow_replica.figures(tally.queue, tally.unbounded, span / 1e6),
    )


def distinct_transactions(streams: Sequence[Tally], whole: Tally) -> int:
    """What several streams hold counts once: by its GTID or, without one, by its origin's fullest stream."""
    runs: dict[str, list[Interval]] = {}
    for sources in whole.gtids.values():
        for source, intervals in sources.items():
            runs.setdefault(source, []).extend(intervals)
    has_all_runs = all(len(intervals) < tallies.MOST_GTID_RUNS for intervals in runs.values())
    by_gtid = len(streams) > 1 and has_all_runs

    def others(stream: Tally, origin: int) -> int:
        identified = stream.count(f"identified:{origin}") if by_gtid else 0
        return _transactions_from(origin, stream) - identified

    count = GtidSet({source: joined(intervals) for source, intervals in runs.items()}).count if by_gtid else 0
    count += sum(max(others(stream, origin) for stream in streams) for origin in whole.origins)
    without_origin = whole.count("transactions") - sum(_transactions_from(origin, whole) for origin in whole.origins)
    return count + without_origin


def _transactions_from(origin: int, tally: Tally) -> int:
    return round(Sums(*tally.origins.get(origin, ())).transactions)


def _ratio(one_worker: float, more: float) -> float:
    return rounded(one_worker / more) if more > 0 else 1.0


def _curve(total: Total, model: Model, seconds: dict[int, float]) -> list[CurvePoint]:
    tally = total.tally
    unseen = [name for name in tally.seconds if name.startswith(UNSEEN)]
    has_order = OTHER_ORDER in tally.seconds and COMMIT_GROUPS not in tally.census.clocks
    points = []
    for workers in model.replica.workers:
        speedup = total.speedup(MAIN, workers)
        possible = [speedup, *(total.speedup(name, workers) for name in unseen)]
        points.append(
            CurvePoint(
                workers,
                speedup,
                utilization=rounded(speedup / workers, 4),
                seconds=rounded(seconds[workers]) if model.calibrated else None,
                beyond_measured=workers > MEASURED_WORKERS,
                speedup_low=min(possible) if model.has_range else None,
                speedup_high=max(possible) if model.has_range else None,
                speedup_other_order=_ratio(seconds[1], tally.seconds[OTHER_ORDER][workers]) if has_order else None,
                noise=_noise(tally.blocks, 1 + model.curve_workers.index(workers)),
                retries=round(tally.retries[workers]) if tally.retries else None,
            )
        )
    return points


def _noise(blocks: list[list[float]], column: int) -> float:
    """Return the standard error of a ratio of sums. Differences between neighbours keep slow drift out of it."""
    table = np.array(tallies.regrouped(blocks, _NOISE_BLOCKS) if blocks else [])
    if len(table) < 2:
        return 0.0
    alone = table[:, 1]
    together = table[:, column]
    residuals = alone - together * alone.sum() / together.sum()
    variance = np.mean(np.diff(residuals) ** 2) / 2
    return round(rounded(np.sqrt(variance * len(table)) / together.sum(), 3), 6)


def _distribution(total: Total) -> Distribution:
    """The mean is not the histogram's, whose large values keep only three digits."""
    if total.percentiles is None:
        return Distribution(None, None, None, None, None)
    mean = total.tally.counts["parallelism"] / sum(total.tally.histogram.values())
    return Distribution(rounded(mean, 10), *total.percentiles)


def _coarse(histogram: dict[int, int]) -> dict[int, int]:
    """Keep each value below 32, and count the rest by the power of two at or below it."""
    coarse: dict[int, int] = {}
    for value in sorted(histogram):
        low = value if value < MEASURED_WORKERS else 1 << (value.bit_length() - 1)
        coarse[low] = coarse.get(low, 0) + histogram[value]
    return coarse


def _tables(tally: Tally, lost: dict[str, float]) -> list[TableFigures]:
    figures = []
    for name, (count, serial, rows, hidden) in sorted(tally.tables.items()):
        share = rounded(lost.get(name, 0), 3)
        first = tally.first_serial.get(name)
        figures.append(TableFigures(name, round(count), round(serial), share, first, None if hidden else round(rows)))
    kept = set()
    for figure in map(operator.attrgetter, ("transactions", "rows", "serialization_points", "time_lost_share")):
        leading = sorted(filter(figure, figures), key=figure, reverse=True)[:_TABLES]
        kept |= {table.table for table in leading}
    shown = [table for table in figures if table.table in kept]
    return sorted(shown, key=lambda table: (-table.serialization_points, -table.transactions))


def _mean(total: float, count: float) -> float | None:
    return rounded(total / count, 4) if count else None


def _origin(server_id: int, tally: Tally) -> Origin:
    sums = Sums(*tally.origins[server_id])
    sources = sorted(tally.gtids.get(server_id, {}).items())[:5]
    return Origin(
        server_id,
        transactions=round(sums.transactions),
        bytes=round(sums.bytes),
        serialization_points=round(sums.serial),
        mean_max_parallelism=_mean(sums.parallelism, sums.clocked),
        gtids={source: (runs[0][0], runs[-1][1]) for source, runs in sources},
    )


def _file(key: str, sums: Sums) -> FileFigures:
    return FileFigures(
        file=key.partition("/")[2],
        bytes=round(sums.bytes),
        transactions=round(sums.transactions),
        speedup=_mean(sums.one_worker, sums.max_workers),
        mean_max_parallelism=_mean(sums.parallelism, sums.clocked),
        serialization_points=round(sums.serial),
    )


def _coarsened(periods: Periods, span: int, most: int) -> Periods:
    return periods.at_least(width_for(span, most))


def _periods(periods: Periods, model: Model) -> list[Period]:
    found = []
    for start, sums in periods.by_start().items():
        # Work that began in the period before can make a short one look faster than its workers allow.
        elapsed = max(sums.max_workers, sums.one_worker / model.replica.max_workers, 1e-12)
        period = Period(
            start=iso_time(start),
            seconds=periods.width / 1e6,
            transactions=round(sums.transactions),
            bytes=round(sums.bytes),
            speedup=rounded(max(1, sums.one_worker / elapsed), 4),
            mean_max_parallelism=_mean(sums.parallelism, sums.clocked),
            serialization_points=round(sums.serial),
            ddl=round(sums.ddl),
            rotations=round(sums.rotations),
        )
        found.append(period)
    return found


def _worst(periods: list[Period]) -> Period | None:
    """Only the busier half counts: an idle period is not a serial one."""
    median = np.median([period.transactions for period in periods]) if periods else 0
    return min((period for period in periods if period.transactions >= median), key=lambda p: p.speedup, default=None)
