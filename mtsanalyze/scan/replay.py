"""Passes over a stream's saved rows in order, a piece at a time: for calibration, and for the forecast."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from mtsanalyze.model.appliers import columns_for, simulation_of
from mtsanalyze.model.learning import learn
from mtsanalyze.model.piece import MOST_ROWS, Piece, pieces
from mtsanalyze.model.replica import calibration, costs, forecast, simulation
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.model.selection import Selection
from mtsanalyze.records.settings import Measurement, Replica
from mtsanalyze.records.summary import Calibration, Costs, FittedPoint, Forecast, rounded
from mtsanalyze.saved import parts
from mtsanalyze.saved.plan import PlannedSeries
from mtsanalyze.support.compiled import Ints
from mtsanalyze.support.errors import MtsError

_SAMPLES = 16
_KEPT_ROWS = 2 << 20  # up to so many, a pass leaves its arrays in memory for the next


@dataclass(frozen=True)
class SavedStream:
    name: str
    parts: tuple[str, ...]
    transactions: int
    selection: Selection = Selection()

    @classmethod
    def of(cls, name: str, series: Iterable[PlannedSeries], selection: Selection | None = None) -> "SavedStream":
        counts = {each.part: each.saved.transactions for each in series if each.saved and each.part}
        return cls(name, tuple(counts), sum(counts.values()), selection or Selection())

    def pieces(self, replica: Replica, paths: Sequence[str] | None = None, more: Sequence[str] = ()) -> Iterator[Piece]:
        """Yield pieces with the columns that a simulation reads, and `more`."""
        columns = [*columns_for(replica), *more]
        if self.selection != Selection():
            columns += ["file", "start_pos", "gtid", "server_id"]
        for path in self.parts if paths is None else paths:
            yield from pieces(self.selection.apply(parts.read_part(path, list(dict.fromkeys(columns)))))


def calibrate(stream: SavedStream, replica: Replica) -> Calibration:
    """The shape of the costs is fitted on a sample if the stream is long, and their scale on all of it."""
    sample = [simulation_of(piece, replica, Costs()) for piece in _sample(stream, replica)]
    if not sample:
        raise MtsError("there are no transactions to calibrate on. Widen the range, or drop --measured.")
    measured = sorted(replica.measured, key=lambda point: point.workers)
    sampled = sum(len(each.load.work) for each in sample)
    count = stream.transactions if stream.selection == Selection() else sum(map(len, stream.pieces(replica)))
    points = [(point.workers, point.seconds_for(count) * sampled / count) for point in measured]
    fitted = calibration.fit(sample, points, Costs())
    simulated = [0.0] * len(measured)
    for piece in stream.pieces(replica):
        whole = simulation_of(piece, replica, fitted)
        simulated = [total + whole.seconds(point.workers) for total, point in zip(simulated, measured, strict=True)]
    return _scaled_to(fitted, measured, simulated, count)


def _sample(stream: SavedStream, replica: Replica) -> Iterator[Piece]:
    """Yield the beginnings of pieces from all over the stream."""
    if not stream.transactions:
        return
    paths = stream.parts
    if stream.transactions > MOST_ROWS:
        paths = paths[:: max(1, len(paths) // _SAMPLES)]
    rows = max(MOST_ROWS * MOST_ROWS // stream.transactions, MOST_ROWS // _SAMPLES)
    for path in paths:
        for piece in itertools.islice(stream.pieces(replica, [path]), max(1, _SAMPLES // len(paths))):
            yield Piece(piece.table.slice(0, rows))


def _scaled_to(fitted: Costs, measured: list[Measurement], simulated: list[float], count: int) -> Calibration:
    seconds = [point.seconds_for(count) for point in measured]
    factor = calibration.common_factor(simulated, seconds)
    fits = all(
        abs(math.log(factor * ours / theirs)) <= math.log(1 + calibration.TOLERANCE)
        for ours, theirs in zip(simulated, seconds, strict=True)
    )
    factor = factor if fits else seconds[0] / simulated[0]
    final = replace(costs.scaled(fitted, factor), duration=fitted.duration * factor)
    points = [
        FittedPoint(point.workers, rounded(theirs), rounded(ours * factor))
        for point, ours, theirs in zip(measured, simulated, seconds, strict=True)
    ]
    numbers = {name: rounded(value, 9) for name, value in vars(final).items() if name != "tables"}
    return Calibration(Costs(**numbers, tables={}), measured, points, fits)


def doubts(fitted: Calibration) -> Iterator[str]:
    """Yield the warnings that go with a calibration."""
    if fitted.replica_log:
        yield from learn.doubts(fitted, fitted.replica_log)
    elif not fitted.fits:
        yield _misfit(fitted)


def _misfit(fitted: Calibration) -> str:
    worst = max(fitted.points, key=lambda point: abs(math.log(point.model_seconds / point.measured_seconds)))
    return (
        "no setting of the model meets all of --measured: "
        f"with {worst.workers} workers it gives {worst.model_seconds:.3g} s, not {worst.measured_seconds:.3g} s. "
        "Only the point with the fewest workers is used. "
        "Check that the runs applied the same logs with the same settings, or give --replica-cores."
    )


@dataclass(frozen=True)
class Forecaster:
    replica: Replica
    costs: Costs
    max_lag: float
    backlog: float | None = None

    def forecast(self, stream: SavedStream, workers: int) -> Forecast | None:
        """Return None if the stream has no commit times."""
        kept = []
        first = None
        last = 0
        for simulated, times in self._simulations(stream):
            if stream.transactions <= _KEPT_ROWS:
                kept.append((simulated, times))
            known = times[times > 0]
            if len(known):
                first = first or int(known[0])
                last = max(last, int(known.max()))
        if first is None:
            return None

        def passes() -> Iterable[tuple[Simulation, Ints]]:
            return kept or self._simulations(stream)

        counts = [*simulation.worker_counts(self.replica.max_workers), *self.replica.workers]
        return forecast.forecast(stream.name, passes, (first, last), workers, counts, self.max_lag, self.backlog)

    def _simulations(self, stream: SavedStream) -> Iterator[tuple[Simulation, Ints]]:
        """Yield each piece's simulation, with its commit times."""
        for piece in stream.pieces(self.replica, more=["tables"] if self.costs.tables else []):
            made = simulation_of(piece, self.replica, self.costs)
            # A forecast does not use the effort's arrays, so they need not stay in memory.
            work = made.load.work
            effort = costs.Effort(fixed=1.0, rows=work, seconds=work, inserted=work, repeated=work)
            yield replace(made, effort=effort), piece.ints("commit_time")
