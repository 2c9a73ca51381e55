"""Simulating one piece in all the ways that a summary reports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mtsanalyze.model import appliers
from mtsanalyze.model.appliers.coordinator import Coordinator
from mtsanalyze.model.appliers.interface import Applier
from mtsanalyze.model.causes.facts import KnownSource
from mtsanalyze.model.causes.grouping import Trials
from mtsanalyze.model.clocks.annotate import VARIANT
from mtsanalyze.model.clocks.dependencies import BARRIER_REASONS
from mtsanalyze.model.constants import GAIN_WORKERS, WORTH_A_RANGE
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica import costs
from mtsanalyze.model.replica.simulation import Simulation, awaited_rows_at, prepared, worker_counts
from mtsanalyze.model.totals import breakdowns, cause_sums, counted, remedies, slow_replica, stalls
from mtsanalyze.model.totals.counted import ByWorkers, Census
from mtsanalyze.model.totals.tally import CEILING, MAIN, OTHER_ORDER, Tally
from mtsanalyze.model.writers import workload
from mtsanalyze.records.appliers import CLUSTERS
from mtsanalyze.records.columns import DOUBTS, KINDS
from mtsanalyze.records.settings import Replica
from mtsanalyze.records.summary import Costs

UNSEEN = "unseen:"  # begins the name of a scenario with costs that no log shows
_BLOCKS = 20  # of a piece, whose spread gives the curve's noise
_LEAST_BLOCK = 25


@dataclass(frozen=True)
class Model:
    replica: Replica
    costs: Costs = Costs()
    calibrated: bool = False
    whole_curves: bool = False  # for fixes and lifted limits too, not only their speedup at max_workers
    is_rough: bool = False  # as a calibration may be

    @property
    def has_range(self) -> bool:
        """Say whether costs that the log cannot show may still change the curve."""
        return self.is_rough or not self.calibrated

    @property
    def fix_workers(self) -> list[int]:
        return sorted({self.replica.max_workers, *(self.replica.workers if self.whole_curves else ())})

    @property
    def gain_workers(self) -> list[int]:
        """These are the counts with which each cause's own fix is timed."""
        fewer = (count for count in (*GAIN_WORKERS, *self.replica.workers) if count < self.replica.max_workers)
        return sorted({*fewer, *self.fix_workers})

    @property
    def curve_workers(self) -> list[int]:
        return sorted({1, self.replica.max_workers, *self.replica.workers})


def measure(piece: Piece, model: Model, source: KnownSource) -> Tally:
    most = model.replica.max_workers
    applier = appliers.applier_for(piece, model.replica)
    simulation = prepared(piece, model.replica, model.costs, applier.name, applier.scheduler)
    simulation = replace(simulation, calibrated=model.costs if model.calibrated else None)
    unseen = _unseen(applier, simulation, model)

    tally = Tally(census=_census(piece, applier))
    tally.counts["transactions"] = len(piece)
    tally.counts["barriers"] = int(piece.flags("barrier").sum())
    tally.counts["filtered_out"] = int(np.count_nonzero(np.less(simulation.effort.fixed, 1)))
    _add_curves(tally, applier, simulation, unseen, model)
    _add_limits(tally, applier, simulation, unseen, model)
    _add_alternatives(tally, applier, simulation, model)
    remedies.add_remedies(tally, piece, simulation, model.costs, model.gain_workers)
    found = applier.attribute(source)
    if found:
        trials = Trials(found, simulation, applier.fixer(found, simulation), most)
        cause_sums.add_causes(tally, trials, model.gain_workers, model.fix_workers)

    tally.queue = slow_replica.queue_of(piece, simulation.effort)
    tally.unbounded = slow_replica.unbounded_in(piece)
    alone = simulation.load.work + 2 * model.costs.fsync
    breakdowns.add_breakdowns(tally, piece, alone, np.diff(simulation.settled(most)))
    tally.workload = workload.tally_of(piece, alone)
    tally.stretches = stalls.longest_stretches(piece, alone, found)
    tally.lanes, tally.lanes_idle = stalls.worst_lanes(piece, simulation, alone, found, most)
    return tally


def _unseen(applier: Applier, simulation: Simulation, model: Model) -> dict[str, Simulation]:
    """Return the replicas that the log alone cannot tell from the modelled one."""
    if not model.has_range:
        return {}
    others = {UNSEEN + name: simulation.with_costs(each) for name, each in costs.unseen(model.costs).items()}
    return others | {UNSEEN + name: replace(simulation, scheduler=each) for name, each in applier.unseen().items()}


def _census(piece: Piece, applier: Applier) -> Census:
    def by_label(column: str, names: Sequence[str]) -> dict[str, int]:
        counts = {name: int(np.count_nonzero(piece.is_any_of(column, name))) for name in sorted(names)}
        return {name: count for name, count in counts.items() if count}

    clock = counted.NO_CLOCK
    if piece.has_clock:
        clock = counted.LOGICAL_CLOCK
    elif piece.has_commit_groups:
        clock = counted.COMMIT_GROUPS
    return Census(
        clocks={clock: len(piece)},
        kinds=by_label("kind", KINDS),
        appliers={applier.name: len(piece)},
        member_of=by_label("member_of", CLUSTERS),
        doubts=by_label("key_doubt", DOUBTS),
        barriers=by_label("barrier_reason", BARRIER_REASONS),
        notes=applier.notes(),
    )


def _add_curves(
    tally: Tally, applier: Applier, simulation: Simulation, unseen: dict[str, Simulation], model: Model
) -> None:
    size = len(simulation.load.work)
    marks = np.linspace(0, size, min(_BLOCKS, max(1, size // _LEAST_BLOCK)) + 1).astype(np.int64)
    counts = {*worker_counts(model.replica.max_workers), *model.curve_workers}
    at_marks = simulation.settled_at(marks, sorted(counts))
    tally.seconds[MAIN] = {workers: float(times[-1]) for workers, times in at_marks.items()}
    tally.blocks = np.diff([marks, *(at_marks[workers] for workers in model.curve_workers)]).T.tolist()
    for workers in model.curve_workers:
        if (retries := simulation.retries(workers)) is not None:
            tally.retries[workers] = retries
    for name, other in unseen.items():
        tally.seconds[name] = other.curve(model.curve_workers)
    if applier.can_reorder:
        other = simulation.with_commit_order(not simulation.scheduler.commits_in_order)
        tally.seconds[OTHER_ORDER] = other.curve(model.curve_workers)
    tally.seconds[CEILING] = {0: simulation.least_seconds()}


def _saved(tally: Tally, other: Simulation, model: Model) -> ByWorkers:
    return {workers: tally.seconds[MAIN][workers] - other.seconds(workers) for workers in model.fix_workers}


def _add_limits(
    tally: Tally, applier: Applier, simulation: Simulation, unseen: dict[str, Simulation], model: Model
) -> None:
    most = model.replica.max_workers
    for limit, lifted in applier.lifts(simulation, max(model.fix_workers)):
        saved = tally.would_save.by_limit[limit] = _saved(tally, lifted(simulation), model)
        if saved[most] > WORTH_A_RANGE * tally.seconds[MAIN][most]:
            tally.would_save.by_limit_if_unseen[limit] = {
                name: tally.seconds[name][most] - lifted(other).seconds(most) for name, other in unseen.items()
            }


def _add_alternatives(tally: Tally, applier: Applier, simulation: Simulation, model: Model) -> None:
    """Add what `whatif` sets side by side: the applier's modes, and the timestamps of other trackers."""
    for mode, scheduler in applier.modes().items() if model.whole_curves else ():
        tally.would_save.by_mode[mode] = _saved(tally, replace(simulation, scheduler=scheduler), model)
    if not simulation.scheduler.follows_clock:
        simulation = replace(simulation, scheduler=Coordinator(simulation.scheduler.commits_in_order))
    piece = applier.piece
    for name in piece.table.column_names:
        if name.startswith(VARIANT):
            other = simulation.with_load(awaits=awaited_rows_at(piece, piece.ints(name)))
            tally.would_save.by_variant[name.removeprefix(VARIANT)] = _saved(tally, other, model)
