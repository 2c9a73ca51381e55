"""What changed between two analyses, and which tables account for it."""

import math

from mtsanalyze.gate.writers import grown_writers
from mtsanalyze.records import appliers
from mtsanalyze.records.causes import FOREIGN_KEY, WRITER_CONCURRENCY
from mtsanalyze.records.results import Change, Comparison, CurveChange, TableChange
from mtsanalyze.records.summary import Cause, Figures, Summary, TableFigures, rounded
from mtsanalyze.support.errors import MtsError

# Two runs of one workload differ by more than so many standard errors about once in a hundred times.
STANDARD_ERRORS = 2.5
_MOST_UNSTEADIER = 1.5  # than the baseline, by chance alone
_LEAST_TIME_CHANGE = 0.02
_LEAST_SERIAL_CHANGE = 0.005
_MOST_TABLES = 8


def compare(before: Summary, after: Summary, workers: int | None = None) -> Comparison:
    shared = sorted(before.speedup_by_workers.keys() & after.speedup_by_workers.keys())
    workers = workers or min(before.settings.max_workers, after.settings.max_workers)
    if workers not in shared:
        raise MtsError(
            f"the analyses do not both have a speedup at {workers} workers. Give a count that both curves have."
        )
    listed = {point.workers for summary in (before, after) for point in summary.curve}
    notes = []
    if different := differences(before, after):
        notes.append(f"They were made with different settings: {', '.join(different)}.")
    if before.applier != after.applier:
        first, second = (appliers.named(summary.applier).title for summary in (before, after))
        notes.append(f"The first models {first}, the second {second}.")
    if not share_a_model(before, after):
        notes.append("They were made by different versions of the model, which may itself move the curve.")
    return Comparison(
        workers=workers,
        speedup=curve_change(before, after, workers),
        curve=[curve_change(before, after, count) for count in shared if count in listed],
        figures={name: Change(old, _figures(after)[name]) for name, old in _figures(before).items()},
        tables=table_changes(before, after),
        new_causes=new_causes(before, after),
        gone_causes=new_causes(after, before),
        hop=_is_hop(before, after),
        notes=notes,
        before=before,
        after=after,
        writers=grown_writers(before, after),
    )


def share_a_model(before: Summary, after: Summary) -> bool:
    """Say whether the earlier one's version of the model would have given the later one's logs the same curve."""
    if (before.model_version, after.model_version) != (2, 3):
        return before.model_version == after.model_version
    # The third weighs filtered transactions anew, and knows more waits of MariaDB and Galera.
    return not after.settings.filters and not any(
        cause.cause in (FOREIGN_KEY, WRITER_CONCURRENCY)
        for stream in after.streams
        if not appliers.named(stream.applier).has_coordinator
        for cause in stream.causes
    )


def differences(one: Summary, other: Summary) -> list[str]:
    """Return how they differ in what was modelled, as opposed to what was read."""
    found = one.settings.differences(other.settings)
    modes = [appliers.named(summary.applier).parallel_mode for summary in (one, other)]
    # Across versions of the model only the commit groups are compared, and no mode changes those.
    if all(modes) and modes[0] != modes[1] and share_a_model(one, other):
        found.append("--parallel-mode")
    sources = [summary.settings.source for summary in (one, other)]
    if any(source.recomputes for source in sources) and sources[0] != sources[1]:
        found.append("--as-if" if sources[0].alter == sources[1].alter else "--alter")
    if _shape(one) != _shape(other):
        found.append("the calibration, which --save-calibration and --calibration carry over")
    return found


def _shape(summary: Summary) -> list[object] | None:
    return summary.calibration.costs.shape() if summary.calibration else None


def curve_change(before: Figures, after: Figures, workers: int) -> CurveChange:
    old = before.speedup_by_workers[workers]
    new = after.speedup_by_workers[workers]
    # A new burst of serial work makes a log uneven, which must not excuse it.
    expected = _noise(before, workers) * math.sqrt(before.transactions / max(1, after.transactions))
    unsteadiness = min(_noise(after, workers), _MOST_UNSTEADIER * expected)
    noise = STANDARD_ERRORS * math.hypot(_noise(before, workers) * old, unsteadiness * new) / old
    return CurveChange(workers, old, new, rounded(new / old - 1, 4), rounded(noise, 3))


def serialization_share(figures: Figures) -> float:
    return rounded(figures.serialization_points / max(1, figures.transactions), 4)


def table_changes(before: Figures | None, after: Figures) -> list[TableChange]:
    """Time lost to a table's causes counts first. Serialization points alone often fall on innocent successors."""
    earlier = {table.table: table for table in before.tables} if before else {}
    later = {table.table: table for table in after.tables}
    changes = []
    for name in sorted(earlier.keys() | later.keys()):
        absent = TableFigures(name, 0, 0, 0, None)
        old = earlier.get(name, absent)
        new = later.get(name, absent)
        first_wait = next((cause.first for cause in after.causes if cause.table == name), None)
        time_lost = Change(old.time_lost_share, new.time_lost_share)
        serial = Change(_serial_share(old, before), _serial_share(new, after))
        changes.append(TableChange(name, time_lost, serial, first_wait or new.first_serialization_point))
    by_time = [change for change in changes if abs(growth(change.time_lost_share)) >= _LEAST_TIME_CHANGE]
    by_points = [change for change in changes if abs(growth(change.serialization_share)) >= _LEAST_SERIAL_CHANGE]
    by_time.sort(key=lambda change: -abs(growth(change.time_lost_share)))
    by_points.sort(key=lambda change: -abs(growth(change.serialization_share)))
    return (by_time or by_points)[:_MOST_TABLES]


def _serial_share(table: TableFigures, whole: Figures | None) -> float:
    return rounded(table.serialization_points / max(1, whole.transactions if whole else 0), 4)


def growth(change: Change) -> float:
    return (change.after or 0) - (change.before or 0)


def new_causes(before: Figures | None, after: Figures) -> list[Cause]:
    """Return the causes that were absent, or cost less than half as much."""
    earlier = {(cause.cause, cause.table): cause.time_lost_share for cause in before.causes} if before else {}
    return [cause for cause in after.causes if cause.time_lost_share > 2 * earlier.get((cause.cause, cause.table), 0)]


def _noise(figures: Figures, workers: int) -> float:
    nearest = min(figures.curve, key=lambda point: (abs(math.log(point.workers / workers)), -point.workers))
    return nearest.noise / nearest.speedup


def _figures(summary: Summary) -> dict[str, float | None]:
    return {
        "transactions": summary.transactions,
        "recommended_workers": summary.recommended_workers,
        "ceiling": summary.ceiling,
        "median_max_parallelism": summary.max_parallelism.p50,
        "serialization_share": serialization_share(summary),
    }


def _is_hop(before: Summary, after: Summary) -> bool:
    """Other servers wrote the two logs, yet they hold mostly the same transactions."""
    if {stream.server_id for stream in before.streams} & {stream.server_id for stream in after.streams}:
        return False
    earlier = _gtid_ranges(before)
    later = _gtid_ranges(after)
    shared = sum(_overlap(earlier[source], later[source]) for source in earlier.keys() & later.keys())
    if not (earlier or later):  # without GTIDs, by where they began
        writers = {stream.server_id for stream in before.streams}
        shared = sum(origin.transactions for origin in after.origins if origin.server_id in writers)
    return shared > min(before.transactions, after.transactions) / 2


def _gtid_ranges(summary: Summary) -> dict[str, tuple[int, int]]:
    return {source: ends for origin in summary.origins for source, ends in origin.gtids.items()}


def _overlap(one: tuple[int, int], other: tuple[int, int]) -> int:
    return max(0, min(one[1], other[1]) - max(one[0], other[0]) + 1)
