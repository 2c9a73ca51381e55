"""A piece and a replica's settings, made ready to be applied with any number of workers."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.model.replica import costs as cost_model
from mtsanalyze.model.replica import table_costs
from mtsanalyze.model.replica.costs import Effort
from mtsanalyze.model.replica.scheduler import UNLIMITED, WORKER_QUEUE_EVENTS, Limits, Load, Scheduler
from mtsanalyze.records.settings import DATABASE, MEASURED_WORKERS, Replica
from mtsanalyze.records.summary import Costs
from mtsanalyze.support.compiled import Flags, Floats, Ints

_HEAVY_SHARE = 64  # a transaction below this part of replica_pending_jobs_size_max is taken never to fill it

_COLUMNS = (
    *("epoch", "last_committed", "sequence_number", "barrier", "serialization_point", "commit_time"),
    *("kind", "rows", "bytes", "statements", "exec_time", "events", "largest_event"),
    *("connection", "original_commit_time"),
    *("conflict_cause", "next_conflict_cause", *table_costs.COLUMNS),
)
_COLUMNS_FOR_FILTERS = ("tables", "databases", "default_databases")


@dataclass(frozen=True)
class Simulation:
    applier: str
    scheduler: Scheduler
    load: Load
    limits: Limits
    effort: Effort
    calibrated: Costs | None = None  # the costs, if they are a real replica's
    _seconds: dict[int, float] = field(default_factory=dict, init=False, repr=False, compare=False)  # by workers

    def settled(self, workers: int, start: float = 0.0, into: Floats | None = None) -> Floats:
        """Element i is when the first i transactions have all committed."""
        settled = np.empty(len(self.load.work) + 1) if into is None else into
        settled[0] = start
        self.scheduler.settle(self.load, self.limits._replace(workers=workers), settled)
        return settled

    def seconds(self, workers: int) -> float:
        if workers not in self._seconds:
            self._seconds[workers] = float(self.settled(workers)[-1])
        return self._seconds[workers]

    def curve(self, workers: Iterable[int]) -> dict[int, float]:
        """Return the seconds with each count. Where the curve is flat, it is simulated once."""
        return {count: self.seconds(min(count, self._enough_workers)) for count in workers}

    def settled_at(self, rows: Ints, workers: Iterable[int]) -> dict[int, Floats]:
        """Return those elements of `settled`, with each count."""
        in_use = {count: min(count, self._enough_workers) for count in workers}
        settled = np.empty(len(self.load.work) + 1)
        times = {count: self.settled(count, into=settled)[rows] for count in set(in_use.values())}
        return {count: times[used] for count, used in in_use.items()}

    @cached_property
    def _enough_workers(self) -> int:
        return self.scheduler.enough_workers(self.load, self.limits)

    def retries(self, workers: int) -> int | None:
        return self.scheduler.retries(self.load, self.limits._replace(workers=workers))

    def least_seconds(self) -> float:
        """Return the time with as many workers as it likes, and none of the replica's limits."""
        free = self.with_limits(window=UNLIMITED, queue_events=np.inf, pending_bytes=np.inf, core_share=0.0)
        return free.with_commit_order(True).seconds(self.scheduler.most_workers)

    def only(self, rows: Ints) -> "Simulation":
        """Put these rows next to each other. Each waits for one as many places back as before."""
        load = self.load
        _, places, kept = np.intersect1d(rows, load.heavy[:-1], assume_unique=True, return_indices=True)
        return self.with_load(
            awaits=closed_up(load.awaits[rows], rows),
            work=load.work[rows],
            heavy=np.append(places, len(rows)),
            events=load.events[kept],
            size=load.size[kept],
            largest_event=load.largest_event[kept],
        )

    def with_costs(self, costs: Costs) -> "Simulation":
        return self.with_load(work=cost_model.work_of(self.effort, costs)).with_limits(fsync=costs.fsync)

    def with_load(self, **fields: np.ndarray) -> "Simulation":
        return replace(self, load=self.load._replace(**fields))

    def with_limits(self, **fields: float) -> "Simulation":
        return replace(self, limits=self.limits._replace(**fields))  # type: ignore[arg-type]

    def with_commit_order(self, preserved: bool) -> "Simulation":
        return self if preserved == self.scheduler.commits_in_order else self._in_the_other_order

    @cached_property
    def _in_the_other_order(self) -> "Simulation":
        return replace(self, scheduler=self.scheduler.with_commit_order(not self.scheduler.commits_in_order))


def closed_up(awaits: Ints, rows: Ints) -> Ints:
    return np.maximum(awaits - rows + np.arange(len(rows)), NOTHING)


def columns_read(replica: Replica) -> tuple[str, ...]:
    columns = [*_COLUMNS]
    if replica.filters:
        columns += _COLUMNS_FOR_FILTERS
    if replica.calibration:
        columns.append("tables")
    if replica.scheduler == DATABASE:
        columns += ("databases", "over_max_databases")
    return tuple(columns)


def prepared(piece: Piece, replica: Replica, costs: Costs, applier: str, scheduler: Scheduler) -> Simulation:
    effort = cost_model.effort_of(piece, replica.filters, by_table=bool(costs.tables))
    events = piece.ints("events", 0)
    size = piece.ints("bytes", 0)
    heavy = np.flatnonzero((events > WORKER_QUEUE_EVENTS) | (size > replica.pending_jobs_size_max // _HEAVY_SHARE))
    load = Load(
        awaits=awaited_rows(piece),
        work=cost_model.work_of(effort, costs),
        arrival=np.empty(0),
        trace=np.empty(0),
        heavy=np.append(heavy, len(piece)),
        events=np.maximum(1.0, events[heavy]),
        size=np.maximum(1.0, size[heavy]),
        largest_event=np.maximum(1.0, piece.ints("largest_event", 0)[heavy]),
    )
    limits = Limits(
        workers=1,
        window=replica.checkpoint_group,
        queue_events=float(WORKER_QUEUE_EVENTS),
        pending_bytes=float(replica.pending_jobs_size_max),
        fsync=costs.fsync,
        core_share=1 / replica.cores if replica.cores else 0.0,
    )
    return Simulation(applier, scheduler, load, limits, effort)


def drained_before(piece: Piece, barrier: Flags | None = None) -> Flags:
    """A barrier runs alone, so its successor waits for everything too."""
    barrier = piece.flags("barrier") if barrier is None else barrier
    return piece.starts_epoch | barrier | np.concatenate([[False], barrier[:-1]])


def awaited_rows(piece: Piece) -> Ints:
    return _with_drains(piece.row_of("last_committed").copy(), drained_before(piece))


def awaited_rows_at(piece: Piece, distance: Ints) -> Ints:
    """Do the same under other timestamps, given as sequence_number less last_committed, or 0 for a barrier."""
    return _with_drains(piece.row_at(distance), drained_before(piece, distance <= 0))


def _with_drains(awaits: Ints, drained: Flags) -> Ints:
    rows = np.flatnonzero(drained)
    awaits[rows] = rows - 1
    return awaits


def worker_counts(most: int) -> list[int]:
    """Return the counts among which a recommendation is sought: each up to 32, then steps of about 9%."""
    larger = (round(MEASURED_WORKERS * 2 ** (step / 8)) for step in range(1, 41))
    return sorted({workers for workers in (*range(1, MEASURED_WORKERS + 1), *larger) if workers < most} | {most})
