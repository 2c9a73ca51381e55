"""Where a piece runs worst: its longest serial stretches, and one stretch as worker lanes."""

import numpy as np

from mtsanalyze.model.causes import blames
from mtsanalyze.model.causes.attribution import Attribution
from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.model.totals.tally import MOST_STRETCHES
from mtsanalyze.records.summary import LaneEntry, Stretch, iso_time, rounded
from mtsanalyze.support.compiled import Floats

_LANES = 8
_LANE_ROWS = 48


def longest_stretches(piece: Piece, alone: Floats, found: Attribution | None) -> list[Stretch]:
    """Rank the runs of serialization points by the time that they take."""
    serial = piece.flags("serialization_point")
    if found and piece.has_commit_groups:  # there they mark commit groups, which a speculative mode does not wait for
        serial = (found.awaits != NOTHING) & (found.awaits == np.arange(len(piece)) - 1)
    edges = np.flatnonzero(np.diff(serial, prepend=False, append=False))
    if not len(edges):
        return []
    seconds = np.add.reduceat(np.append(alone, 0), edges)[::2]
    longest = np.argsort(-seconds.round(9), kind="stable")[:MOST_STRETCHES].tolist()
    return [_stretch(piece, int(edges[2 * at]), int(edges[2 * at + 1]), float(seconds[at]), found) for at in longest]


def _stretch(piece: Piece, first: int, end: int, seconds: float, found: Attribution | None) -> Stretch:
    codes, ends, names = piece.tables
    tables = np.bincount(codes[ends[first] : ends[end]])
    time = piece.ints("commit_time")[first]
    file = piece.value("file", first)
    return Stretch(
        file=file,
        start_pos=piece.value("start_pos", first),
        end_pos=piece.value("end_pos", end - 1) if piece.value("file", end - 1) == file else None,
        gtid=piece.value("gtid", first),
        time=iso_time(time) if time >= 0 else None,
        transactions=end - first,
        time_share=seconds,
        cause=blames.commonest_cause(found.blames[first:end]) if found else None,
        tables=[names[code] for code in np.argsort(-tables, kind="stable")[:3] if tables[code]],
    )


def worst_lanes(
    piece: Piece, simulation: Simulation, alone: Floats, found: Attribution | None, workers: int
) -> tuple[list[LaneEntry], float]:
    """Return the stretch in which most of the workers' time is idle, and that time."""
    workers = min(workers, _LANES)
    count = min(_LANE_ROWS, len(piece))
    starts = np.empty(len(piece))
    settled = simulation.with_load(trace=starts).settled(workers)
    idle = settled - np.concatenate([[0], alone.cumsum()]) / workers
    first = int((idle[count:] - idle[:-count]).round(9).argmax())
    rows = np.arange(first, first + count)
    done = starts[rows] + alone[rows]
    commits = np.maximum(done, settled[rows + 1]) if simulation.scheduler.commits_in_order else done
    lanes = _lanes(starts[rows], commits, workers)
    origin = starts[rows].min()
    length = max(commits.max() - origin, 1e-12)
    entries = []
    for at, row in enumerate(rows.tolist()):
        awaited = int((found or simulation.load).awaits[row])
        held = awaited >= first and settled[awaited + 1] >= starts[row] > starts[row - 1]
        held = held and (simulation.scheduler.follows_clock or found is not None)
        cause = table = None
        if held and found and found.blames[row] != NOTHING:
            cause, table = found.subject(row, found.blames[row])
        if table is None and piece.first_table[row] != NOTHING:
            table = piece.tables[2][piece.first_table[row]]
        entry = LaneEntry(
            worker=lanes[at],
            start=rounded((starts[row] - origin) / length, 4),
            done=rounded((done[at] - origin) / length, 4),
            commit=rounded((commits[at] - origin) / length, 4),
            waited_for=awaited - first if held else None,
            cause=cause,
            table=table,
            file=piece.value("file", row),
            start_pos=piece.value("start_pos", row),
        )
        entries.append(entry)
    return entries, float(idle[first + count] - idle[first])


def _lanes(starts: Floats, commits: Floats, workers: int) -> list[int]:
    """Each transaction takes the first worker that is free."""
    free_at = np.zeros(workers)
    lanes = [0] * len(starts)
    for at in np.argsort(starts, kind="stable").tolist():
        lanes[at] = int(np.maximum(free_at, starts[at] + 1e-12).argmin())
        free_at[lanes[at]] = commits[at]
    return lanes
