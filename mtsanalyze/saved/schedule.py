"""Which units of a stream are left to do, wave by wave.

Most runs have one wave. Where DDL is followed, a log's keys depend on the logs before it. One task then reads a chain
of logs in order, and other cores read the next chains on the guess that the tables stay as they are. A log is read
again only if that guess was wrong about a table that it used.
"""

import os
from dataclasses import dataclass, replace

from msgspec import structs

from mtsanalyze.logs.read.log_file import LogFile
from mtsanalyze.records.columns import SAVED_COLUMNS
from mtsanalyze.records.versions import ROWS_VERSION
from mtsanalyze.saved import TALLIES
from mtsanalyze.saved.inherited import Inherited
from mtsanalyze.saved.parts import UnreadablePartError
from mtsanalyze.saved.plan import PlannedSeries, StreamPlan, in_units
from mtsanalyze.saved.state import FOLLOWING_DDL, Handover, StreamRecord, UnitRecord, digest

# A weight is about the bytes of log that would take as long to read.
_OPENING_A_LOG = 200_000
_LOADING_A_TALLY = 1_000_000
_COMPRESSION_RATIO = 8
_CHAIN_WEIGHT = 256 << 20  # enough work to make a wave's own cost small
_CHAINS_PER_CORE = 8

# A change here renames every part, so a folder never mixes kinds: readers take its columns from one of its parts.
_KIND_OF_PART = digest(SAVED_COLUMNS, ROWS_VERSION)


@dataclass(slots=True)
class Unit:
    place: int  # in its stream
    name: str
    series: list[PlannedSeries]
    record: UnitRecord | None = None  # it is set once the unit has its part
    tally: str | bytes | None = None  # a path, or the packed tally itself where there is no folder for it
    handover: Handover | None = None  # it outlives `read_again`: what a log leaves does not depend on what it inherits

    def tally_name(self, model_key: str) -> str:
        return f"{self.name}-{model_key}.tally"

    def to_read(self) -> list[LogFile]:
        return [] if self.record else [log for each in self.series for log in each.to_read]

    @property
    def weight(self) -> int:
        if self.tally:
            return _LOADING_A_TALLY
        weight = sum(each.record.size // 2 for each in self.series if each.saved)
        for log in self.to_read():
            weight += _OPENING_A_LOG + log.size * (_COMPRESSION_RATIO if log.compression else 1)
        return weight

    def for_task(self) -> "Unit":
        """Return it without what its task will not need, since the records of many logs take long to pickle."""
        if self.tally:
            return Unit(self.place, self.name, [], tally=self.tally)
        series = [each if each.to_read else structs.replace(each, logs=None) for each in self.series]
        return replace(self, series=series, record=self.record and structs.replace(self.record, series=[]))

    def accept(self, record: UnitRecord, folder: str | None, tally: bytes | None) -> None:
        """Take what a task has made of it. `folder` is where that task wrote, if anywhere."""
        if folder and self.record is None:
            saved = structs.replace(record, series=[])
            self.series = [
                PlannedSeries(read, planned.logs if planned.has_all_logs else None, saved, folder)
                for read, planned in zip(record.series, self.series, strict=True)
            ]
        self.record = record
        self.handover = record.handover
        self.tally = os.path.join(folder, TALLIES, record.tally) if folder and record.tally else tally

    def stands_after(self, inherited: Inherited) -> bool:
        """Say whether it was read with what it really inherits. A purged log has to stay as it is."""
        return self.handover is None or not self.series[0].has_all_logs or inherited.agrees_with(self.handover)

    def read_again(self, part: str | None = None) -> None:
        """Forget its saved rows, or only those in one part, which has turned out to be damaged."""
        self.record = None
        self.tally = None
        for at, each in enumerate(self.series):
            if part in (None, each.part):
                if not each.has_all_logs:
                    raise UnreadablePartError(each.part or "", "it is damaged")
                self.series[at] = PlannedSeries.of(each.logs)  # type: ignore[arg-type]


Chain = tuple[Inherited, list[Unit]]  # one task does these units in order, and the first inherits that


class Schedule:
    def __init__(self, plan: StreamPlan, scan_key: dict[str, str], first: Inherited, out: str | None) -> None:
        """`first` is what the stream's first log inherits. A saved part stays only if it lies in `out` already."""
        self.plan = plan
        self.units = []
        for place, series in enumerate(in_units(plan.series, FOLLOWING_DDL in scan_key)):
            logs = [(each.record.number, file.identity) for each in series for file in each.record.files]
            name = f"{digest(plan.name)[:8]}-{series[0].record.number:010}-{digest(scan_key, _KIND_OF_PART, logs)}"
            self.units.append(_as_saved(Unit(place, name, series), out))
        self.has_later_wave = False
        self._first = first
        self._read_without_guess: Unit | None = None  # the first of the latest wave, so that every wave gets further
        self._settled = 0
        self.inherited = first  # by the first unsettled unit; at the end, what the whole stream leaves
        self.settle()

    @property
    def unsettled(self) -> int:
        """Return how many units are not yet known to have been read with what they inherit."""
        return len(self.units) - self._settled

    def record(self) -> StreamRecord:
        return StreamRecord(self.plan.name, self.plan.server_id, [unit.record for unit in self.units if unit.record])

    def settle(self) -> None:
        while self.unsettled and not (unit := self.units[self._settled]).to_read():
            if unit is not self._read_without_guess and not unit.stands_after(self.inherited):
                unit.read_again()
                return
            self.inherited = self.inherited.after(unit.handover)
            self._settled += 1

    def do_without(self, unit: Unit, path: str) -> None:
        """A task has found that this tally or part cannot be read."""
        if path == unit.tally:
            unit.tally = None
        else:
            unit.read_again(path)
            self._settled = 0
            self.inherited = self._first

    def next_in_order(self, cores: int) -> list[Chain]:
        """Return the chains to read next where DDL is followed. Others may have to wait for a later wave."""
        chains: list[Chain] = []
        inherited = self.inherited
        is_guess = False
        weight = _CHAIN_WEIGHT  # of the last chain; a full one takes no more units
        self._read_without_guess = self.units[self._settled] if self.unsettled else None
        for unit in self.units[self._settled :]:
            if not (unit.to_read() or is_guess or unit.stands_after(inherited)):
                unit.read_again()
            if unit.to_read():
                if weight >= _CHAIN_WEIGHT:
                    if is_guess and len(chains) >= cores:
                        self.has_later_wave = True
                        return chains
                    chains.append((inherited, []))
                    weight = 0
                chains[-1][1].append(unit)
                weight += unit.weight
                is_guess = is_guess or unit.handover is None
            else:
                weight = _CHAIN_WEIGHT
            inherited = inherited.after(unit.handover)
        self.has_later_wave = False
        return chains


def _as_saved(unit: Unit, out: str | None) -> Unit:
    """Give the unit what an earlier run saved of it."""
    first = unit.series[0]
    if first.saved is None or first.to_read:
        return unit
    unit.handover = first.saved.handover
    is_whole = first.saved.name == unit.name and all(each.saved is first.saved for each in unit.series)
    if is_whole and out in (None, first.folder):
        unit.record = structs.replace(first.saved, series=[each.record for each in unit.series])
        unit.tally = first.saved.tally and os.path.join(first.folder, TALLIES, first.saved.tally)
    return unit


def in_any_order(units: list[Unit], cores: int) -> list[Chain]:
    """Chain units that inherit nothing. Light ones go together, as long as each core is left with several chains."""
    most_weight = min(_CHAIN_WEIGHT, sum(unit.weight for unit in units) // (_CHAINS_PER_CORE * cores))
    chains: list[Chain] = []
    weight = 0
    for unit in units:
        weight += unit.weight
        if not chains or weight > most_weight:
            chains.append((Inherited(), []))
            weight = unit.weight
        chains[-1][1].append(unit)
    return chains
