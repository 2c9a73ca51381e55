"""Why a transaction waits on a cluster's member, and how it would wait after a fix."""

import numpy as np

from mtsanalyze.model.causes import fixes, guesses
from mtsanalyze.model.causes.attribution import Attribution
from mtsanalyze.model.causes.blames import Blames, Fixed, blame, first_that_applies
from mtsanalyze.model.causes.facts import CAUSE_BY_KIND, Facts, KnownSource
from mtsanalyze.model.clocks import certifier, dependencies, write_sets
from mtsanalyze.model.piece import NOTHING, Piece, look_up
from mtsanalyze.model.replica.simulation import Simulation, awaited_rows, drained_before
from mtsanalyze.records import causes
from mtsanalyze.records.appliers import GROUP_REPLICATION
from mtsanalyze.records.keys import KeyLabel
from mtsanalyze.support.compiled import Flags, Ints

_COLLECTION = blame(causes.GARBAGE_COLLECTION)


def cascading_deletes(piece: Piece) -> int:
    """Count MariaDB's transactions that are taken to cascade."""
    codes, ends, texts = piece.lists("key_names")
    is_deleted = np.array([KeyLabel.from_text(text).deleted for text in texts], np.bool_)
    rows = np.unique(np.searchsorted(ends, np.flatnonzero(is_deleted[codes]), "right") - 1)
    return int(piece.known("domain_id")[rows].sum())


def attribute(piece: Piece, source: KnownSource) -> Attribution:
    facts = Facts(piece, source)
    own = np.maximum(*_blames_for_its_kind(facts))
    unsafe_rows, unsafe_blames = _unsafe_writes(facts)
    is_first_reason = own[unsafe_rows] == NOTHING
    own[unsafe_rows[is_first_reason]] = unsafe_blames[is_first_reason]
    parent = piece.row_of("last_committed")
    behind = look_up(own, parent, NOTHING)
    blames, certain = first_that_applies(
        len(piece),
        (own != NOTHING, own, True),
        (facts.waits_for_conflict, facts.conflict, piece.known("conflict_index")),
        (behind != NOTHING, behind, True),
        (piece.ints("last_seen") >= piece.ints("last_committed"), blame(causes.WRITER_CONCURRENCY), True),
    )
    if piece.certifier == GROUP_REPLICATION:
        blames[_waits_for_a_collection(facts, (blames == NOTHING) & (parent != NOTHING))] = _COLLECTION
    guesses.blame_unseen_keys(facts, blames, certain)

    # A member does not drain when a log rotates. Before 8.4 or so, a collection leaves a gap in the numbers.
    reason = piece.codes("barrier_reason", dependencies.BARRIER_REASONS)
    after_gap = drained_before(piece, reason == dependencies.GAP) & ~piece.starts_epoch
    awaits = awaited_rows(piece)
    blames[drained_before(piece) & (own == NOTHING)] = NOTHING
    blames[after_gap & (own == NOTHING)] = _COLLECTION
    blames[awaits == NOTHING] = NOTHING
    return Attribution(facts, awaits, blames, certain | (blames == _COLLECTION))


def _waits_for_a_collection(facts: Facts, unexplained: Flags) -> Flags:
    if facts.source.policy == GROUP_REPLICATION:
        return unexplained
    # A relay log's waits may also be on keys that we cannot see.
    parent = facts.piece.row_of("last_committed")
    at_floor = look_up(guesses.floors(facts, parent, ~unexplained), parent, False)
    return unexplained & (at_floor | ~facts.piece.known("key_doubt"))


def _blames_for_its_kind(facts: Facts) -> tuple[Blames, Blames]:
    """Return why a transaction runs alone, and why it is isolated."""
    piece = facts.piece
    assert piece.certifier
    runs_alone, isolated = certifier.without_keys(
        piece.certifier, facts.source.version, piece.kinds, piece.ints("keys", 0), facts.keyless != NOTHING
    )
    blames = np.full(len(piece), blame(causes.UNKNOWN))
    for kind, cause in (CAUSE_BY_KIND | {write_sets.EMPTY: causes.EMPTY_TRANSACTION}).items():
        blames[piece.kinds == kind] = blame(cause, piece.first_table[piece.kinds == kind])
    return np.where(runs_alone, blames, NOTHING), np.where(isolated, blames, NOTHING)


def _unsafe_writes(facts: Facts) -> tuple[Ints, Blames]:
    """Return the row and the blame of each write that MariaDB applies alone."""
    keys = certifier.unsafe_keys(facts.labels, facts.keys)
    keys = keys[facts.piece.known("domain_id")[facts.key_owners[keys]]]
    cascades = [label.deleted for label in facts.labels]
    by_label = np.where(cascades, facts.label_blames(causes.FOREIGN_KEY), facts.label_blames(causes.NO_PRIMARY_KEY))
    return facts.key_owners[keys], by_label[facts.keys.labels[keys]]


class CertifierFixer:
    """This takes the steps of `causes.fixes`, with the certifier in place of a source's tracker."""

    def __init__(self, found: Attribution, simulation: Simulation) -> None:
        facts = found.facts
        piece = facts.piece
        self._facts = facts
        self._simulation = simulation
        self._alone, self._isolated = _blames_for_its_kind(facts)
        self._unsafe_rows, self._unsafe_blames = _unsafe_writes(facts)
        self._key_blames = facts.label_blames()[facts.keys.labels]
        self._logged = piece.ints("last_committed", 0)
        self._drained = np.flatnonzero(drained_before(piece))

        # No fix ends garbage collection. Where other waits hide it, it is placed as --as-if placed it.
        is_collected = found.blames == _COLLECTION
        self._blames = np.where(is_collected, NOTHING, found.blames)
        by_epoch = np.split(np.where(is_collected, self._logged, 0), np.flatnonzero(piece.starts_epoch)[1:])
        self._collected = np.concatenate([np.maximum.accumulate(shown) for shown in by_epoch])
        is_recomputed = facts.source.policy == GROUP_REPLICATION
        self._times = piece.ints("commit_time", 0) if is_recomputed else np.zeros(len(piece), np.int64)
        self._unexplained = np.flatnonzero(self._certify(Fixed((), facts.codebook)) < self._logged)

    def __call__(self, fixed: Fixed) -> Simulation:
        piece = self._facts.piece
        last_committed = self._certify(fixed)
        kept = self._unexplained[~fixed.cures(self._blames[self._unexplained])]
        last_committed[kept] = self._logged[kept]
        awaits = piece.row_at(piece.ints("sequence_number") - last_committed)
        awaits[self._drained] = self._drained - 1
        return fixes.made_small(self._simulation.with_load(awaits=awaits), self._facts, fixed)[0]

    def _certify(self, fixed: Fixed) -> Ints:
        """Return each transaction's last_committed, which no fix raises."""
        facts = self._facts
        piece = facts.piece
        conflict = self._collected.copy()
        if not fixed.has(causes.WRITER_CONCURRENCY):
            conflict = np.maximum(conflict, piece.ints("last_seen", 0))
        remains = fixed.leaves(self._key_blames)
        np.maximum.at(conflict, facts.key_owners[remains], facts.keys.writers[remains])
        runs_alone = fixed.leaves(self._alone)
        runs_alone[self._unsafe_rows[fixed.leaves(self._unsafe_blames)]] = True
        writesets = certifier.Candidates(
            starts_epoch=piece.starts_epoch,
            sequence_number=piece.ints("sequence_number"),
            commit_time=self._times,
            conflict=conflict,
            runs_alone=runs_alone,
            isolated=fixed.leaves(self._isolated),
        )
        return np.minimum(certifier.Certifier().last_committed(writesets, *piece.tables), self._logged)
