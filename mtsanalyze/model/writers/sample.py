"""Weighs the writes that the scanner has described by how much of each cause's lost time they account for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.causes import blames
from mtsanalyze.model.causes.attribution import Attribution
from mtsanalyze.model.piece import NOTHING, Piece, spread
from mtsanalyze.records.causes import FOREIGN_KEY, NO_PRIMARY_KEY
from mtsanalyze.records.redaction import changing_tags, cleaned, without_tags
from mtsanalyze.records.writers import Write
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Floats, Ints


class Sample(NamedTuple):
    """Each field has one entry for each write, in the order of the log."""

    items: Ints  # places in the piece's `tables`
    rows: Ints
    tables: Ints  # places in the piece's names
    weights: Ints  # how many writes it stands for
    writes: list[Write]


class Stakes(NamedTuple):
    """A write has an entry for each blame that falls on it."""

    blames: Ints
    writes: Ints  # places in the sample
    seconds: Floats  # roughly; only their proportions count


def sample_of(piece: Piece) -> Sample:
    items, ends = arrays.items_of(piece.column("table_writes"))
    taken = np.flatnonzero(arrays.known_of(items))
    rows = np.searchsorted(ends, taken, "right") - 1
    indices = arrays.to_arrow(taken)
    weights = arrays.ints_of(arrays.items_of(piece.column("table_write_weights"))[0].take(indices))
    codes, distinct = arrays.codes_of(items.take(indices))
    table_codes, table_ends, _ = piece.tables
    places = table_ends[rows] + taken - ends[rows]
    return Sample(places, rows, table_codes[places], weights, _as_shown(codes, distinct))


def _as_shown(codes: Ints, texts: Sequence[str]) -> list[Write]:
    """The rows of a log that was purged after format 2 saved them may hold more than the scanner now lets through."""
    used, places, counts = np.unique(codes, return_inverse=True, return_counts=True)
    writes = [cleaned(Write.from_text(texts[code])) for code in used.tolist()]
    changing = changing_tags(zip(writes, counts.tolist(), strict=True))
    shown = [without_tags(write, changing) for write in writes]
    return [shown[place] for place in places.tolist()]


def stakes_of(sample: Sample, found: Attribution, work: Floats, workers: int) -> Stakes:
    """A write is at stake for its transaction's work, as far as that cannot be done beside other work."""
    parts = [*_by_what_it_is(sample, found), *_by_its_keys(sample, found, workers)]
    blamed, writes, parts_of_work = map(np.concatenate, zip(*parts, strict=True))
    pairs, places = np.unique(blamed * len(sample.rows) + writes, return_inverse=True)
    largest = np.zeros(len(pairs))
    np.maximum.at(largest, places, parts_of_work)
    blamed, writes = np.divmod(pairs[largest > 0], len(sample.rows))
    return Stakes(blamed, writes, largest[largest > 0] * work[sample.rows[writes]])


def _by_what_it_is(sample: Sample, found: Attribution) -> Iterator[tuple[Ints, Ints, Floats]]:
    """The transactions that wait after such a one are its victims, so it alone is to blame."""
    facts = found.facts
    for by_row in facts.big, facts.keyless, facts.parent, facts.without_write_set:
        blamed = by_row[sample.rows]
        writes = np.flatnonzero((blamed != NOTHING) & (blames.table_codes(blamed) == sample.tables))
        yield blamed[writes], writes, np.ones(len(writes))


def _by_its_keys(sample: Sample, found: Attribution, workers: int) -> Iterator[tuple[Ints, Ints, Floats]]:
    facts = found.facts
    # Its own wait, which covers keys that the log does not show and that were guessed.
    blamed = found.blames[sample.rows]
    is_own = (blamed != NOTHING) & (blames.table_codes(blamed) == sample.tables)
    writes = np.flatnonzero(is_own & np.isin(blames.cause_codes(blamed), blames.OF_KEYS))
    rows = sample.rows[writes]
    yield blamed[writes], writes, blames.nearness(rows - found.awaits[rows], workers)

    # Each key in its table, since one conflict may hide another.
    writes, keys = spread(facts.keys.ends, sample.rows)
    labels = facts.keys.labels[keys]
    keyless = facts.label_blames(NO_PRIMARY_KEY)
    in_table = blames.table_codes(keyless)[labels] == sample.tables[writes]
    writes = writes[in_table]
    labels = labels[in_table]
    distance = facts.key_distances[keys[in_table]]
    yield facts.label_blames()[labels], writes, blames.nearness(distance, workers) * (distance > 0)
    yield keyless[labels], writes, np.array([label.latent for label in facts.labels], float)[labels]
    of_parent = np.array([label.of_parent for label in facts.labels], float)
    yield facts.label_blames(FOREIGN_KEY)[labels], writes, of_parent[labels]
