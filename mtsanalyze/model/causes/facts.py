"""What each transaction of a piece is, whatever it waits for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtsanalyze.model.causes.blames import Blame, Blames, Codebook, blame
from mtsanalyze.model.clocks import policy, write_sets
from mtsanalyze.model.constants import BIG_OVER_MEDIAN, BIG_ROWS, BYTES_AS_ONE_ROW
from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.mysql import server_versions
from mtsanalyze.mysql.server_versions import Version
from mtsanalyze.records import causes
from mtsanalyze.records.keys import KeyLabel
from mtsanalyze.support.compiled import Flags, Ints

# A transaction of these kinds may have no keys to go by.
CAUSE_BY_KIND = {
    write_sets.STATEMENT: causes.STATEMENT_FORMAT,
    write_sets.MIXED: causes.STATEMENT_FORMAT,
    write_sets.DDL: causes.DDL,
    write_sets.XA: causes.XA,
}


def is_wide(size: Ints | int, rows: Ints | int) -> Flags:
    """Say whether so many bytes of log are much in themselves, and cost more than their rows do."""
    return np.greater(rows, 0) & (size >= np.maximum(rows, BIG_ROWS) * BYTES_AS_ONE_ROW)


@dataclass(frozen=True)
class KnownSource:
    """This is what is known of the source without looking at its timestamps."""

    version: Version = server_versions.UNKNOWN
    policy: str | None = None
    history_size: int | None = None
    policy_certain: bool = True  # false for what a server says today, which need not hold for its older logs


class Facts:
    def __init__(self, piece: Piece, source: KnownSource) -> None:
        self.piece = piece
        self.source = source
        self.history_size = source.history_size or server_versions.default_history_size(source.version)

        # These are the keys that a fix could change. A label says which table and index a key belongs to.
        codes, ends, texts = piece.lists("key_names")
        self.labels = [KeyLabel.from_text(text) for text in texts]
        self.keys = write_sets.WrittenKeys(codes, piece.int_lists("key_writers")[0], ends)
        self.key_owners = np.repeat(np.arange(len(piece)), np.diff(ends))
        self.keys_unknown = piece.is_any_of("key_doubt", "unknown")  # those of one of its tables, at least

        # A parent may never be written, and in a cluster a child may have been written before the piece began.
        written = piece.tables[2]
        unwritten = {name for label in self.labels for name in (label.parent, label.table) if name} - set(written)
        self.names = [*written, *sorted(unwritten)]
        self.codebook = Codebook(self.names)
        places = self.codebook.places
        self._label_tables = np.array([places[label.table] for label in self.labels], np.int64)
        in_conflict = [Blame(label.cause, label.parent or label.table) for label in self.labels]
        self._label_conflicts = np.array([self.codebook.pack(one) for one in in_conflict], np.int64)

        # These are blames, by transaction.
        self.keyless = self._on_table(causes.NO_PRIMARY_KEY, "keyless_table")
        self.parent = self._on_table(causes.FOREIGN_KEY, "parent_table")
        self.overflows = piece.ints("keys", 0) > self.history_size
        self.is_wide = self._is_wide()
        self.big = self._big()
        self.without_write_set = self._without_write_set()
        self.is_certain = (self.parent == NOTHING) | piece.flags("parent_certain")
        self.conflict = self._latest_conflict()
        self.empties = self._why_it_empties_the_history()

    @cached_property
    def signs(self) -> policy.Signs:
        piece = self.piece
        return policy.signs(
            piece.ints("last_committed"),
            piece.ints("sequence_number"),
            piece.ints("session_parent"),
            piece.ints("commit_time"),
            piece.floats("duration"),
        )

    @cached_property
    def parents(self) -> set[str]:
        """These are the tables that foreign keys refer to, and that are written here."""
        return {*self.piece.labels("parent_table")[1], *(label.table for label in self.labels if label.of_parent)}

    @cached_property
    def waits_for_conflict(self) -> Flags:
        """Say where a known conflict accounts for last_committed."""
        return (self.conflict != NOTHING) & (self.piece.ints("conflict") >= self.piece.ints("last_committed"))

    @cached_property
    def key_distances(self) -> Ints:
        """Say how many transactions back each key was last written, or 0 if no earlier one wrote it."""
        distance = np.repeat(self.piece.numbers, np.diff(self.keys.ends))
        distance -= self.keys.writers
        distance[(self.keys.writers <= 0) | (distance < 0)] = 0
        return distance

    def label_blames(self, cause: str | None = None) -> Blames:
        """Return, for each label, `cause` on its table. Without one, return what a conflict on it is blamed on."""
        return blame(cause, self._label_tables) if cause else self._label_conflicts

    def take_as_mixed(self, rows: Flags, certain: Flags) -> None:
        """These were logged as rows, but by a session whose binlog_format is not ROW."""
        as_statements = blame(causes.STATEMENT_FORMAT, self.piece.first_table)
        self.without_write_set = np.where(rows, as_statements, self.without_write_set)
        self.is_certain = np.where(rows, certain, self.is_certain)
        self.empties = self._why_it_empties_the_history()

    def _why_it_empties_the_history(self) -> Blames:
        return np.select([self.overflows, self.parent != NOTHING], [self.big, self.parent], self.without_write_set)

    def _on_table(self, cause: str, column: str) -> Blames:
        table = self.piece.codes(column, self.names)
        return np.where(table == NOTHING, NOTHING, blame(cause, table)) if table.max() > NOTHING else table

    def _is_wide(self) -> Flags:
        size = self.piece.ints("bytes", 0)
        wide = is_wide(size, self.piece.ints("rows", 0))
        return wide & (size >= BIG_OVER_MEDIAN * float(np.median(size))) if wide.any() else wide

    def _big(self) -> Blames:
        rows = self.piece.ints("rows", 0)
        is_big = self.overflows | self.is_wide
        if rows.max() < BIG_ROWS and not is_big.any():
            return np.full(len(rows), NOTHING)
        is_big |= rows >= max(BIG_ROWS, BIG_OVER_MEDIAN * float(np.median(rows)))
        return np.where(is_big, blame(causes.BIG_TRANSACTION, self.piece.codes("main_table", self.names)), NOTHING)

    def _without_write_set(self) -> Blames:
        piece = self.piece
        keys = piece.ints("keys", 0)
        rows = np.flatnonzero(write_sets.is_unusable(piece.kinds, keys, self.keyless != NOTHING, self.source.version))
        blames = np.full(len(piece), NOTHING)
        for kind, cause in CAUSE_BY_KIND.items():
            if len(of_kind := rows[piece.kinds[rows] == kind]):
                blames[of_kind] = blame(cause, piece.first_table[of_kind])
        return blames

    def _latest_conflict(self) -> Blames:
        """Children of one parent row are blamed on the parent."""
        blames = np.full(len(self.piece), NOTHING)
        is_latest = self.keys.writers == self.piece.ints("conflict")[self.key_owners]
        by_label = self.label_blames()
        for cause in causes.FOREIGN_KEY, causes.UNIQUE_KEY, causes.HOT_ROW:  # of equally late ones, the last counts
            of_cause = np.array([label.cause == cause and not label.latent for label in self.labels], np.bool_)
            found = np.flatnonzero(is_latest & of_cause[self.keys.labels])
            blames[self.key_owners[found]] = by_label[self.keys.labels[found]]
        return blames
