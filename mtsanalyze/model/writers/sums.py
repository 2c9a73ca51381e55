"""Tallies the writers of what is at stake in one piece. The tally stays short, however many statements there are."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec
import numpy as np

from mtsanalyze.model.causes.stakes import Stakes
from mtsanalyze.model.piece import NOTHING, Piece, spread
from mtsanalyze.model.writers.sample import Sample, sample_of
from mtsanalyze.mysql import fingerprint
from mtsanalyze.mysql.families import families
from mtsanalyze.mysql.family_names import FamilyNames
from mtsanalyze.records.writers import Write
from mtsanalyze.support.compiled import Flags, Floats, Ints

UNLISTED = ""  # the key of all that have no place

MOST_BESIDE = 8
_MOST_KEPT = 12

TableWrite = tuple[str, Write]
_Groups = dict[TableWrite, list[int]]  # places among the sampled stakes


class WriterTally(msgspec.Struct):
    seconds: float = 0.0
    beside: dict[str, float] = {}  # of those seconds, by another table that the transactions write
    waiting: float = 0.0  # these two are of those seconds too, where they are lost in waits
    awaited: float = 0.0


def key_of(writer: TableWrite) -> str:
    return msgspec.json.encode(writer).decode()


def writer_of(key: str) -> TableWrite:
    return msgspec.json.decode(key, type=TableWrite)


def of_stakes(piece: Piece, stakes: Stakes) -> dict[int, dict[str, WriterTally]]:
    """Tally the writers of each blame."""
    if not len(stakes.blames):
        return {}
    tallier = Tallier(piece, sample_of(piece))
    blames, firsts = np.unique(stakes.blames, return_index=True)
    parts = map(slice, firsts, [*firsts[1:], None])
    return {
        blame: tallier.tally(stakes.items[part], stakes.seconds[part], stakes.awaited[part])
        for blame, part in zip(blames.tolist(), parts, strict=True)
    }


def of_searches(piece: Piece, sample: Sample, table: str, rows: Ints, searched: Floats) -> dict[str, WriterTally]:
    """Tallies a table that the replica scans. Each of `rows`, which are in order, searches for so many of its rows."""
    codes, ends, names = piece.tables
    owners, items = spread(ends, rows)
    in_table = codes[items] == names.index(table)
    return Tallier(piece, sample).tally(items[in_table], searched[owners[in_table]].astype(float))


class Tallier:
    """A family's part of the seconds is exact. The sample only says how its statements share that."""

    def __init__(self, piece: Piece, sample: Sample, most: int = _MOST_KEPT) -> None:
        self._most = most
        self._piece = piece
        self._sample = sample
        self._tables, _, self._names = piece.tables
        self._families = families(self._names)
        self.family_names, self.family_codes = np.unique(
            [self._families[name] for name in self._names], return_inverse=True
        )
        self._places = np.full(len(self._tables), NOTHING)
        self._places[sample.items] = np.arange(len(sample.items))

    def tally(self, items: Ints, seconds: Floats, awaited: Flags | None = None) -> dict[str, WriterTally]:
        """`items` are places in the piece's `tables`, and each has so many seconds at stake."""
        total = float(seconds.sum())
        naming = self._naming(items)
        sampled, seconds = self._sampled(items, seconds)
        items = items[sampled]
        tallies = {}
        for writer, places in _leading(self._grouped(items, naming), seconds.tolist(), self._most).items():
            own = seconds[places]
            counted = WriterTally(float(own.sum()), self._beside(writer[0], items[places], own, naming))
            if awaited is not None:
                counted.awaited = float(own[awaited[sampled[places]]].sum())
                counted.waiting = counted.seconds - counted.awaited
            tallies[key_of(writer)] = counted
        tallies[UNLISTED] = WriterTally(max(0.0, total - sum(counted.seconds for counted in tallies.values())))
        return tallies

    def _naming(self, items: Ints) -> FamilyNames:
        """Tables keep their own names where no two of one family have a stake."""
        at_stake = [self._names[code] for code in np.flatnonzero(np.bincount(self._tables[items])).tolist()]
        members = Counter(self._families[name] for name in at_stake)
        is_shared = max(members.values(), default=0) > 1
        return FamilyNames(self._families if is_shared else {})

    def _sampled(self, items: Ints, seconds: Floats) -> tuple[Ints, Floats]:
        """Return the places of the stakes that are in the sample, and the seconds that each stands for."""
        family = self.family_codes[self._tables[items]]
        sampled = np.flatnonzero((self._places[items] != NOTHING) & (seconds > 0))
        weighed = seconds[sampled] * self._sample.weights[self._places[items[sampled]]]
        own = family[sampled]
        return sampled, weighed * np.bincount(family, seconds)[own] / np.bincount(own, weighed)[own]

    def _grouped(self, items: Ints, naming: FamilyNames) -> _Groups:
        """The spellings of one statement go by the first of them."""
        as_logged: defaultdict[tuple[int, Write], list[int]] = defaultdict(list)
        pairs = zip(self._tables[items].tolist(), self._places[items].tolist(), strict=True)
        for place, (table, write) in enumerate(pairs):
            as_logged[table, self._sample.writes[write]].append(place)
        spellings: dict[str, str] = {}
        groups = []
        for (code, write), places in as_logged.items():
            if statement := naming.statement(self._names[code], write.statement):
                spelling = spellings.setdefault(fingerprint.digest(statement), statement)
                write = msgspec.structs.replace(write, statement=spelling)
            groups.append(((naming.table(self._names[code]), write), places))
        return _joined(groups)

    def _beside(self, own: str, items: Ints, seconds: Floats, naming: FamilyNames) -> dict[str, float]:
        owners, others = spread(self._piece.tables[1], self._piece.table_owners[items])
        sums = np.bincount(self._tables[others], seconds[owners])
        beside: defaultdict[str, float] = defaultdict(float)
        for code in np.flatnonzero(sums).tolist():
            beside[naming.table(self._names[code])] += float(sums[code])
        beside.pop(own, None)
        return {name: beside[name] for name in sorted(beside, key=lambda name: -beside[name])[:MOST_BESIDE]}


def _leading(groups: _Groups, stakes: list[float], most: int) -> _Groups:
    """The lesser statements still count for what their row events have in common."""
    kept, rest = _largest(groups, stakes, most)
    plain = _joined(((table, Write(write.operation, write.columns)), rest[table, write]) for table, write in rest)
    return _joined([*kept.items(), *_largest(plain, stakes, most)[0].items()])


def _joined(groups: Iterable[tuple[TableWrite, list[int]]]) -> _Groups:
    joined: _Groups = {}
    for writer, places in groups:
        joined.setdefault(writer, []).extend(places)
    return joined


def _largest(groups: _Groups, stakes: list[float], most: int) -> tuple[_Groups, _Groups]:
    """Returns the groups with the largest stakes, and then the rest."""
    ranked = sorted(groups.items(), key=lambda group: -sum(stakes[place] for place in group[1]))
    return dict(ranked[:most]), dict(ranked[most:])
