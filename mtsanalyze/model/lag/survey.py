"""This is the one pass over a replica's log, a piece at a time. `Survey._add_channel` names its steps."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.lag import applied, holdups, pace, waits
from mtsanalyze.model.lag.applied import ORIGIN
from mtsanalyze.model.lag.changes import Changes
from mtsanalyze.model.lag.constants import FINISHED, SECOND
from mtsanalyze.model.lag.figures import LagFigures
from mtsanalyze.model.lag.floor import Floor, Floors
from mtsanalyze.model.lag.holdups import Holdups
from mtsanalyze.model.lag.pace import Usual
from mtsanalyze.model.lag.portions import Portions, slice_of_each
from mtsanalyze.model.lag.stretches import LagStretch, runs_of
from mtsanalyze.model.lag.timing import ApplierTiming
from mtsanalyze.model.lag.waits import Upstream
from mtsanalyze.model.lag.workload import Calm, Workload
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica import costs
from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.records.settings import Replica
from mtsanalyze.records.summary import Costs
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Ints

REPORTED = "reported"  # this column says that the range selects a row. The others still explain its lag.


@dataclass(frozen=True)
class Setup:
    max_lag: float
    replica: Replica
    server_version: str
    workers: int | None = None  # as the user gave them
    schema: Schema | None = None
    begun: int | None = None  # when the first log was created, to the second
    floors: Mapping[int, Sequence[Floor]] = field(default_factory=dict)  # by origin
    sources: Sequence[Callable[[Piece, Ints], Upstream | None]] = ()  # each looks some rows up in one source's log


@dataclass(eq=False)
class _Carried:
    """One piece hands this on to the next, for each channel."""

    commit: int | None = None
    lag: float = 0.0
    ends_late: bool = False  # its last transaction is in the range, and has too high a lag
    workers: int = 0
    usual: Usual | None = None
    calm: Calm = field(default_factory=Calm)
    stretch: LagStretch | None = None
    last: "ChannelEnd | None" = None  # of the transactions in the range


class ChannelEnd(NamedTuple):
    origin: int
    commit: int
    lag: int  # as logged
    stretch: LagStretch | None


class Survey:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.figures = LagFigures()
        self.stretches: list[LagStretch] = []
        self.most_channels = 0
        self.source_version: str | None = None
        self.lacks_upstream = False  # for some high lag
        self._floors: dict[int, Floors] = defaultdict(Floors)  # by origin
        self._channels: dict[int, _Carried] = {}  # by origin
        self._begun = setup.begun

    @property
    def workers(self) -> int | None:
        return max((each.workers for each in self._channels.values()), default=0) or None

    def channel_ends(self) -> dict[str, ChannelEnd]:
        """Name each of several by its lowest server_id. One that has long been silent may be from before a failover."""
        ends: dict[str, ChannelEnd] = {}
        for origin, channel in sorted(self._channels.items()):
            if channel.last and channel.last not in ends.values():
                name = str(applied.server_id_of(origin))
                ends[f"{name}-{len(ends) + 1}" if name in ends else name] = channel.last
        latest = max((end.commit for end in ends.values()), default=0)
        current = {name: end for name, end in ends.items() if latest - end.commit <= max(FINISHED, end.lag)}
        return {name if len(ends) > 1 else "": end for name, end in current.items()}

    def floors(self) -> dict[int, list[Floor]]:
        """Only the whole log shows these, so a second survey must be set up with them."""
        found = {origin: floors.found(self.setup.max_lag) for origin, floors in self._floors.items()}
        return {origin: floors for origin, floors in found.items() if floors}

    def add(self, piece: Piece) -> None:
        """The piece holds only what the replica applied."""
        piece = applied.with_origins(piece)
        channels = applied.channels(piece)
        self.most_channels = max(self.most_channels, len(channels))
        before = dict(self._channels)
        taken: list[_Carried] = []
        for rows in channels:
            own = piece if len(channels) == 1 else Piece(piece.table.filter(arrays.to_arrow(rows)))
            origins = np.unique(own.ints(ORIGIN)).tolist()
            channel = next((before[each] for each in origins if each in before), _Carried())
            if channel in taken:  # these origins seemed to share it until now
                channel = _Carried(usual=channel.usual, calm=channel.calm)
            taken.append(channel)
            self._channels |= dict.fromkeys(origins, channel)
            self._add_channel(own, channel)
        for channel in before.values():
            if channel not in self._channels.values():
                self._end_stretch(channel)

    def finish(self, is_last: bool) -> None:
        """The logs end here, or some are missing before the next piece."""
        current = self.channel_ends().values()
        for channel in self._channels.values():
            if channel.stretch and is_last:
                channel.stretch.is_cut_after = True
                channel.stretch.ongoing = channel.ends_late and channel.last in current
            self._end_stretch(channel)
            channel.commit = None
        self._begun = None

    def _add_channel(self, piece: Piece, channel: _Carried) -> None:
        max_lag = self.setup.max_lag
        # 1. Take the floor off, and count the lag.
        floor, is_delayed = self._floor_by_row(piece)
        timing = self._timing(piece, channel, floor, None)
        self._look_for_floors(timing)
        self.figures.add(timing, piece.flags(REPORTED))

        # 2. Find the stretches of high lag, and those of them that the range shows.
        firsts, ends = runs_of(timing, max_lag)
        late = np.flatnonzero(piece.flags(REPORTED) & (timing.lag > max_lag))
        shown = np.unique(np.searchsorted(firsts, late, "right") - 1)
        if not (len(firsts) and firsts[0] == 0) or timing.caught_up[0]:
            self._end_stretch(channel)

        # 3. Learn from the source's log when they could arrive, and from the calm time what work usually costs.
        needed = firsts[shown] if len(shown) else firsts
        upstream = next((found for find in self.setup.sources if len(needed) and (found := find(piece, needed))), None)
        self.lacks_upstream |= upstream is None and bool(len(shown))
        if upstream:
            self.source_version = upstream.server_version
            timing = self._timing(piece, channel, floor, upstream)
        if not is_delayed:  # a delay's rounding hides when a transaction could start
            work = costs.work_of(costs.effort_of(piece, self.setup.replica.filters), Costs())
            channel.usual = pace.usual_of(timing, work, timing.lag <= max_lag / 2) or channel.usual
        channel.workers = max(channel.workers, timing.applied.workers or 0)

        # 4. Explain the stretches that are shown, and those that reach into another piece and may be shown there.
        chosen = set(shown.tolist())
        if channel.stretch:
            chosen.add(0)
        if len(ends) and ends[-1] == len(timing):
            chosen.add(len(ends) - 1)
        workload = Workload(timing, max_lag, channel.calm)
        if chosen:
            held_up = self._holdups(timing)
            changes = Changes(workload, held_up, upstream, self.setup.schema)
            runs = []
            for run in sorted(chosen):
                first, end = int(firsts[run]), int(ends[run])
                stretch = self._compared(channel, changes, first, end, after=int(ends[run - 1]) if run else 0)
                runs.append((stretch, first, end))
            portions = self._portions(timing, held_up, channel, upstream, np.concatenate([firsts, ends]))
            self._extend(channel, timing, portions, runs, late)
        if len(reported := np.flatnonzero(piece.flags(REPORTED))):
            row = reported[-1]
            lag = int(timing.applied.commit[row] - timing.applied.original[row])
            channel.last = ChannelEnd(piece.value(ORIGIN, row), int(timing.applied.commit[row]), lag, channel.stretch)
        channel.calm = workload.calm_before(len(timing))
        channel.commit = int(timing.applied.commit[-1])
        channel.lag = float(timing.lag[-1])
        channel.ends_late = len(timing) - 1 in late

    def _floor_by_row(self, piece: Piece) -> tuple[Ints, bool]:
        """Also say whether any of it is a delay that goes by whole seconds."""
        origins = piece.ints(ORIGIN)
        by_row = np.zeros(len(piece), np.int64)
        is_delayed = False
        for origin in self.setup.floors.keys() & np.unique(origins).tolist():
            floors = self.setup.floors[origin]
            rows = np.flatnonzero(origins == origin)
            numbers = self._floors[origin].count + np.arange(len(rows))
            eras = np.searchsorted([floor.first for floor in floors], numbers, "right") - 1
            by_row[rows] = np.array([floor.level + floor.rounding for floor in floors])[eras]
            is_delayed |= any(floor.rounding for floor in floors)
        return by_row, is_delayed

    def _look_for_floors(self, timing: ApplierTiming) -> None:
        origins = timing.piece.ints(ORIGIN)
        for origin in np.unique(origins).tolist():
            own = origins == origin
            self._floors[origin].add(timing.applied.commit[own], timing.applied.original[own], timing.overtaken[own])

    def _timing(self, piece: Piece, channel: _Carried, floor: Ints, upstream: Upstream | None) -> ApplierTiming:
        log = applied.applied_of(piece, self.setup.workers)
        due = log.original + floor
        arrival = due
        if upstream:
            arrival = np.where(upstream.is_there, upstream.piece.ints("commit_time")[upstream.rows] + floor, due)
        arrival = np.clip(arrival, np.minimum(due, log.commit), log.commit)
        if channel.commit is not None:
            return ApplierTiming(piece, log, due, arrival, channel.commit, channel.lag)
        # Of the time before the first log, nothing is known: the lag that it begins with is nobody's doing.
        before = int(log.commit[0])
        if self._begun is not None:
            before = min(before, self._begun if self._begun <= due[0] else self._begun + SECOND)
        return ApplierTiming(piece, log, due, arrival, before, (before - int(due[0])) / SECOND)

    def _holdups(self, timing: ApplierTiming) -> Holdups:
        by_write_sets = waits.tracks_write_sets(timing, server_versions.mysql_version(self.setup.server_version))
        return holdups.holdups_of(timing, self.setup.max_lag, self.setup.schema, by_write_sets)

    def _compared(self, channel: _Carried, changes: Changes, first: int, end: int, after: int) -> LagStretch:
        """Give the stretch of these rows, with what changed from where its lag began to rise."""
        timing = changes.workload.timing
        onset = changes.workload.onset(first)
        stretch = channel.stretch if first == 0 else None
        if stretch is None:
            calm = changes.workload.calm_before(onset, ramp=float(timing.due[first] - timing.due[onset]) / SECOND)
            stretch = LagStretch(float(timing.lag[first] - timing.rise[first]), calm)
        onset = max(onset, after)
        stretch.add_changes(changes.between(onset, end, stretch.calm), float(timing.held[onset:end].sum()))
        return stretch

    def _portions(
        self, timing: ApplierTiming, held_up: Holdups, channel: _Carried, upstream: Upstream | None, edges: Ints
    ) -> Portions:
        setup = self.setup
        version = server_versions.mysql_version(setup.server_version)
        waited = waits.as_the_source_logged(upstream) if upstream else waits.as_the_replica_logged(timing, version)
        workers = timing.workers_by_row(channel.workers or server_versions.default_workers(version) or 1)
        if setup.workers:
            workers[:] = setup.workers
        slice_of = slice_of_each(timing, held_up, edges, setup.max_lag)
        return Portions(timing, held_up, waited, channel.usual, setup.replica, workers, slice_of)

    def _extend(
        self,
        channel: _Carried,
        timing: ApplierTiming,
        portions: Portions,
        runs: list[tuple[LagStretch, int, int]],
        late: Ints,
    ) -> None:
        logged_lag = timing.applied.commit[late] - timing.applied.original[late]
        worst = late[logged_lag.argmax()] if len(late) else 0
        for stretch, first, end in runs:
            channel.stretch = stretch
            if len(own := late[np.searchsorted(late, first) : np.searchsorted(late, end)]):
                channel.stretch.report(timing, own, self.setup.max_lag)
            may_be_the_worst = first <= worst < end or first == 0 or end == len(timing)
            channel.stretch.explain(timing, portions, first, end, draw=bool(may_be_the_worst))
            if end < len(timing):
                self._end_stretch(channel)

    def _end_stretch(self, channel: _Carried) -> None:
        if channel.stretch and channel.stretch.start is not None:
            self.stretches.append(channel.stretch)
        channel.stretch = None
