"""Tallies a cause's writers in one piece. The tally stays short, however many statements there are."""

from collections.abc import Collection, Iterable

import msgspec
import numpy as np

from mtsanalyze.model.causes.attribution import Attribution
from mtsanalyze.model.piece import Piece, spread
from mtsanalyze.model.writers.sample import Sample, sample_of, stakes_of
from mtsanalyze.records.writers import Write
from mtsanalyze.support.compiled import Floats, Ints

UNLISTED = ""  # the key of all that have no place

MOST_BESIDE = 8
_MOST_KEPT = 12

TableWrite = tuple[str, Write]
_Groups = dict[TableWrite, list[int]]  # places among a blame's stakes


class WriterTally(msgspec.Struct):
    seconds: float = 0.0
    beside: dict[str, float] = {}  # of those seconds, by another table that the transactions write


def key_of(writer: TableWrite) -> str:
    return msgspec.json.encode(writer).decode()


def writer_of(key: str) -> TableWrite:
    return msgspec.json.decode(key, type=TableWrite)


def by_blame(
    found: Attribution, wanted: Collection[int], work: Floats, workers: int
) -> dict[int, dict[str, WriterTally]]:
    piece = found.facts.piece
    if not wanted or not (sample := sample_of(piece)).writes:
        return {}
    stakes = stakes_of(sample, found, work, workers)
    tallies: dict[int, dict[str, WriterTally]] = {one: {} for one in wanted}
    for one in wanted:
        first, end = np.searchsorted(stakes.blames, [one, one + 1])
        if first < end:
            tallies[one] = _tallied(piece, sample, stakes.writes[first:end], stakes.seconds[first:end])
    return tallies


def of_searches(piece: Piece, sample: Sample, table: str, rows: Ints, searched: Floats) -> dict[str, WriterTally]:
    """Tallies a table that the replica scans. Each of `rows`, which are in order, searches for so many of its rows."""
    in_table = sample.tables == piece.tables[2].index(table)
    writes = np.flatnonzero(in_table & np.isin(sample.rows, rows))
    stakes = searched[np.searchsorted(rows, sample.rows[writes])] * sample.weights[writes]
    return _tallied(piece, sample, writes, stakes.astype(float))


def _tallied(piece: Piece, sample: Sample, writes: Ints, seconds: Floats) -> dict[str, WriterTally]:
    names = piece.tables[2]
    groups: _Groups = {}
    for place, (write, table) in enumerate(zip(writes.tolist(), sample.tables[writes].tolist(), strict=True)):
        groups.setdefault((names[table], sample.writes[write]), []).append(place)

    # The lesser statements still count for what their row events have in common.
    stakes = seconds.tolist()
    kept, rest = _largest(groups, stakes)
    plain = _joined(((table, Write(write.operation, write.columns)), rest[table, write]) for table, write in rest)
    kept_plain, rest = _largest(plain, stakes)

    tallies = {}
    for writer, places in _joined([*kept.items(), *kept_plain.items()]).items():
        beside = _beside(piece, writer[0], sample.rows[writes[places]], seconds[places])
        tallies[key_of(writer)] = WriterTally(float(seconds[places].sum()), beside)
    if rest:
        tallies[UNLISTED] = WriterTally(sum(stakes[place] for places in rest.values() for place in places))
    return tallies


def _joined(groups: Iterable[tuple[TableWrite, list[int]]]) -> _Groups:
    joined: _Groups = {}
    for writer, places in groups:
        joined.setdefault(writer, []).extend(places)
    return joined


def _largest(groups: _Groups, stakes: list[float]) -> tuple[_Groups, _Groups]:
    """Returns the groups with the largest stakes, and then the rest."""
    ranked = sorted(groups.items(), key=lambda group: -sum(stakes[place] for place in group[1]))
    return dict(ranked[:_MOST_KEPT]), dict(ranked[_MOST_KEPT:])


def _beside(piece: Piece, own: str, rows: Ints, seconds: Floats) -> dict[str, float]:
    codes, ends, names = piece.tables
    owners, items = spread(ends, rows)
    tables, places = np.unique(codes[items], return_inverse=True)
    sums = np.bincount(places, seconds[owners])
    leading = np.argsort(-sums, kind="stable")[: MOST_BESIDE + 1]
    return {names[tables[at]]: float(sums[at]) for at in leading if names[tables[at]] != own}
