"""The writes of a piece that the scanner has described."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.piece import Piece
from mtsanalyze.records.redaction import changing_tags, cleaned, without_tags
from mtsanalyze.records.writers import Write
from mtsanalyze.support import arrays
from mtsanalyze.support.compiled import Ints


class Sample(NamedTuple):
    """Each field has one entry for each write, in the order of the log."""

    items: Ints  # places in the piece's `tables`
    rows: Ints
    tables: Ints  # places in the piece's names
    weights: Ints  # how many writes it stands for
    writes: list[Write]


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
