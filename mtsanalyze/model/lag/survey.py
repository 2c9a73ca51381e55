"""One pass over a replica's log, a piece at a time. What it keeps does not grow with the log."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mtsanalyze.model.lag import applied, holdups, pace, reasons, stretches, timeline, waits
from mtsanalyze.model.lag.chart import Chart
from mtsanalyze.model.lag.floor import Floor, Floors
from mtsanalyze.model.lag.pace import Usual
from mtsanalyze.model.lag.reasons import Reasons
from mtsanalyze.model.lag.stretches import Runs, Stretch
from mtsanalyze.model.lag.timing import SECOND, Timing
from mtsanalyze.model.lag.waits import Upstream
from mtsanalyze.model.piece import Piece
from mtsanalyze.model.replica import costs
from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql.schema.changes import Schema
from mtsanalyze.records.columns import KINDS
from mtsanalyze.records.settings import Replica
from mtsanalyze.records.summary import Costs
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Flags, Ints

REPORTED = "reported"  # a column: the range selects it. The others still show when the applier was busy.


@dataclass(frozen=True)
class Setup:
    max_lag: float
    replica: Replica
    server_version: str
    workers: int | None = None  # as the user gave them
    schema: Schema | None = None
    begun: int | None = None  # when the first log was created, to the second
    delay: int = 0  # SOURCE_DELAY in seconds, where a live replica has said so
    floors: Mapping[int, Sequence[Floor]] = field(default_factory=dict)  # by origin
    upstream: Callable[[Piece, Ints], Upstream | None] = lambda piece, rows: None


@dataclass
class Origin:
    transactions: int = 0
    peak: int = -(2**62)
    least: int = 2**62


@dataclass(eq=False)
class _Channel:
    """What one piece hands on to the next."""

    commit: int | None = None
    lag: float = 0.0
    ends_late: bool = False  # its last transaction is in the range, and has too high a lag
    workers: int | None = None
    usual: Usual | None = None
    stretch: Stretch | None = None


@dataclass(frozen=True)
class Peak:
    lag: int
    time: int
    gtid: str | None
    server_id: int


class Survey:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.chart = Chart()
        self.origins: dict[int, Origin] = {}
        self.peak: Peak | None = None
        self.first_time: int | None = None
        self.last: Peak | None = None
        self.empty = 0
        self.most_channels = 0
        self.keeps_order = True
        self.source_version: str | None = None
        self.lacks_upstream = False  # for some high lag
        self.stretches: list[Stretch] = []
        self._floors: dict[int, Floors] = defaultdict(Floors)  # by origin
        self._channels: dict[int, _Channel] = {}  # by origin
        self._begun = setup.begun
        self._version = server_versions.mysql_version(setup.server_version)

    @property
    def workers(self) -> int | None:
        return max((each.workers for each in self._channels.values() if each.workers), default=None)

    def floors(self) -> dict[int, list[Floor]]:
        return {server_id: floors.found() for server_id, floors in self._floors.items()}

    def add(self, piece: Piece) -> None:
        """The piece holds only what the replica applied."""
        channels = applied.channels(piece)
        self.most_channels = max(self.most_channels, len(channels))
        before = dict(self._channels)
        taken: list[_Channel] = []
        for rows in channels:
            own = piece if len(channels) == 1 else Piece(piece.table.filter(arrays.to_arrow(rows)))
            server_ids = np.unique(own.ints("server_id", 0)).tolist()
            channel = next((before[each] for each in server_ids if each in before), _Channel())
            if channel in taken:  # these origins seemed to share it until now
                channel = _Channel(usual=channel.usual)
            taken.append(channel)
            self._channels |= dict.fromkeys(server_ids, channel)
            self._add_channel(own, channel)
        for channel in before.values():
            if channel.stretch and channel not in self._channels.values():
                self._close(channel.stretch)
                channel.stretch = None

    def finish(self, is_last: bool) -> None:
        """The logs end here, or some are missing before the next piece."""
        for channel in self._channels.values():
            if channel.stretch:
                channel.stretch.is_cut_after = is_last
                channel.stretch.ongoing = is_last and channel.ends_late
                self._close(channel.stretch)
                channel.stretch = None
        for channel in self._channels.values():
            channel.commit = None
        self._begun = None

    def _add_channel(self, piece: Piece, channel: _Channel) -> None:
        max_lag = self.setup.max_lag
        baseline, has_rounding = self._baseline(piece)
        reported = piece.flags(REPORTED)

        timing = self._timing(piece, channel, baseline, None)
        self._note_floors(timing)
        self._count(timing, reported)
        runs = stretches.runs_of(timing, max_lag)
        is_shown = reported & (timing.lag > max_lag)
        shown_before = np.concatenate([[0], is_shown.cumsum()])
        shown = np.flatnonzero(shown_before[runs.ends] > shown_before[runs.firsts])
        needed = runs.firsts[shown] if len(shown) else runs.firsts
        upstream = self.setup.upstream(piece, needed) if len(needed) else None
        self.lacks_upstream |= upstream is None and bool(len(shown))
        if upstream:
            self.source_version = upstream.server_version
            timing = self._timing(piece, channel, baseline, upstream)
        if not has_rounding:  # which hides when a transaction could start
            work = costs.work_of(costs.effort_of(piece, self.setup.replica.filters), Costs())
            channel.usual = pace.usual_of(timing, work, timing.lag <= max_lag / 2) or channel.usual
        channel.workers = max(channel.workers or 0, timing.applied.workers or 0) or None

        goes_on = len(runs.firsts) and runs.firsts[0] == 0 and not timing.caught_up[0]
        if channel.stretch and not goes_on:
            self._close(channel.stretch)
            channel.stretch = None
        if len(runs.firsts):
            self._explain(timing, runs, shown, channel, upstream)
        channel.commit = int(timing.applied.commit[-1])
        channel.lag = float(timing.lag[-1])
        channel.ends_late = bool(is_shown[-1])

    def _baseline(self, piece: Piece) -> tuple[Ints, bool]:
        origins = piece.ints("server_id", 0)
        baseline = np.zeros(len(piece), np.int64)
        has_rounding = False
        for server_id in self.setup.floors.keys() & np.unique(origins).tolist():
            floors = self.setup.floors[server_id]
            rows = np.flatnonzero(origins == server_id)
            numbers = self._floors[server_id].count + np.arange(len(rows))
            eras = np.searchsorted([floor.first for floor in floors], numbers, "right") - 1
            baseline[rows] = np.array([floor.level + floor.rounding for floor in floors])[eras]
            has_rounding |= any(floor.rounding for floor in floors)
        return baseline, has_rounding

    def _note_floors(self, timing: Timing) -> None:
        origins = timing.piece.ints("server_id", 0)
        for server_id in np.unique(origins).tolist():
            own = origins == server_id
            self._floors[server_id].add(timing.applied.commit[own], timing.applied.original[own], timing.overtaken[own])

    def _timing(self, piece: Piece, channel: _Channel, baseline: Ints, upstream: Upstream | None) -> Timing:
        log = applied.applied_of(piece, self.setup.workers)
        due = log.original + baseline
        arrival = due
        if upstream:
            arrival = np.where(upstream.is_there, upstream.piece.ints("commit_time")[upstream.rows] + baseline, due)
        arrival = np.clip(arrival, np.minimum(due, log.commit), log.commit)
        if channel.commit is not None:
            return Timing(piece, log, due, arrival, channel.commit, channel.lag)
        # Of the time before the first log, nothing is known: the lag that it begins with is nobody's doing.
        begun = self._begun
        before = int(log.commit[0])
        if begun is not None:
            before = min(before, begun if begun <= due[0] else begun + SECOND)
        return Timing(piece, log, due, arrival, before, (before - int(due[0])) / SECOND)

    def _count(self, timing: Timing, reported: Flags) -> None:
        rows = np.flatnonzero(reported)
        if not len(rows):
            return
        piece = timing.piece
        commit = timing.applied.commit[rows]
        original = timing.applied.original[rows]
        lag = commit - original
        self.chart.add(commit, original, np.maximum(timing.previous_commit, timing.due)[rows])
        self.empty += int(np.count_nonzero(piece.kinds[rows] == KINDS.index("empty")))
        self.keeps_order &= not timing.overtaken.any()
        self.first_time = min(self.first_time or int(commit[0]), int(commit[0]))
        server_ids = piece.ints("server_id", 0)[rows]
        at = int(lag.argmax())
        if self.peak is None or lag[at] > self.peak.lag:
            self.peak = Peak(int(lag[at]), int(commit[at]), piece.value("gtid", rows[at]), int(server_ids[at]))
        if self.last is None or commit[-1] >= self.last.time:
            self.last = Peak(int(lag[-1]), int(commit[-1]), piece.value("gtid", rows[-1]), int(server_ids[-1]))
        for server_id in np.unique(server_ids).tolist():
            own = server_ids == server_id
            origin = self.origins.setdefault(server_id, Origin())
            origin.transactions += int(own.sum())
            origin.peak = max(origin.peak, int(lag[own].max()))
            origin.least = min(origin.least, int(lag[own].min()))

    def _explain(self, timing: Timing, runs: Runs, shown: Ints, channel: _Channel, upstream: Upstream | None) -> None:
        setup = self.setup
        shown_lag = np.where(timing.piece.flags(REPORTED), timing.applied.commit - timing.applied.original, -np.inf)
        peaks = np.maximum.reduceat(np.append(shown_lag, 0), np.column_stack([runs.firsts, runs.ends]).ravel())[::2]
        chosen = set(shown.tolist())
        if channel.stretch:
            chosen.add(0)
        if runs.ends[-1] == len(timing):
            chosen.add(len(peaks) - 1)
        if not chosen:
            return
        by_write_sets = waits.tracks_write_sets(timing, self._version)
        held_up = holdups.holdups_of(timing, setup.max_lag, setup.schema, by_write_sets)
        if upstream:
            waited = waits.as_the_source_logged(upstream)
        else:
            waited = waits.as_the_replica_logged(timing, self._version)
        workers = reasons.workers_by_row(timing, channel.workers or server_versions.default_workers(self._version) or 1)
        if setup.workers:
            workers[:] = setup.workers
        found = Reasons(timing, held_up, waited, channel.usual, setup.replica, workers, runs.edges, setup.max_lag)
        self._reported = timing.piece.flags(REPORTED)
        for run in sorted(chosen):
            first = int(runs.firsts[run])
            end = int(runs.ends[run])
            stretch = channel.stretch or Stretch(float(timing.lag[first] - timing.rise[first]))
            stretch.is_cut_before |= first == 0 and channel.commit is None and not timing.caught_up[0]
            channel.stretch = None
            may_be_worst = run in (0, peaks.argmax(), len(peaks) - 1)
            self._extend(stretch, timing, found, first, end, may_be_worst)
            if end == len(timing):
                channel.stretch = stretch
            else:
                self._close(stretch)

    def _extend(self, stretch: Stretch, timing: Timing, found: Reasons, first: int, end: int, draw: bool) -> None:
        log = timing.applied
        high = first + np.flatnonzero((timing.lag[first:end] > self.setup.max_lag) & self._reported[first:end])
        if len(high):
            passed = timing.due[high[0]] + round(self.setup.max_lag * SECOND)
            stretch.start = stretch.start or int(max(passed, timing.previous_commit[high[0]]))
            stretch.end = int(log.commit[high[-1]])
            stretch.transactions += len(high)
            stretch.peak_lag = max(stretch.peak_lag, int((log.commit[high] - log.original[high]).max()) / SECOND)
        stretch.peak = max(stretch.peak, float(timing.lag[first:end].max()))
        stretch.whole = stretch.whole.joined(found.pace(first, end, only_rising=False))
        stretch.rising = stretch.rising.joined(found.pace(first, end, only_rising=True))
        charged = found.findings(first, end)
        for finding, _, _ in charged:
            stretch.add(finding)
        if draw and charged:
            by_rise = max(charged, key=lambda each: each.finding.rise)
            by_time = max(charged, key=lambda each: each.finding.seconds)
            for finding, row, blamed in by_rise, by_time:
                if (finding.kind, finding.table) not in stretch.timelines:
                    stretch.timelines[finding.kind, finding.table] = timeline.timeline_at(timing, row, blamed)

    def _close(self, stretch: Stretch) -> None:
        if stretch.start is not None:
            self.stretches.append(stretch)
