"""What a piece adds to the tally about its causes. `gains` and `evidence` read it back.

One limit hides the next, so gains do not add up. A piece tries every combination of its leading fixes, and keeps what
a combination saves beyond its parts. Those terms do add up over pieces, and give the time for any set.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from mtsanalyze.model.causes import grouping
from mtsanalyze.model.causes.attribution import Attribution
from mtsanalyze.model.causes.fixes import Fixer
from mtsanalyze.model.causes.grouping import NOTHING_FIXED, Group, Trials
from mtsanalyze.model.constants import COMBINED
from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.model.replica.simulation import Simulation
from mtsanalyze.model.totals import gains
from mtsanalyze.model.totals.counted import NO_TABLE, CauseTally, Census, Savings, position_of
from mtsanalyze.model.totals.tally import Tally
from mtsanalyze.model.writers import sums as writer_sums
from mtsanalyze.records.causes import BIG_TRANSACTION, CAUSES, FOREIGN_KEY, FixedBy
from mtsanalyze.support.compiled import Floats, Ints


def add_causes(
    tally: Tally, found: Attribution, simulation: Simulation, fixer: Fixer, most: int, workers: Sequence[int]
) -> None:
    """Fixes are chosen with the `most` workers, and timed with each count of `workers`."""
    if found.policy:
        _add_tracking(tally.census, found, found.policy)
    trials = Trials(found, simulation, fixer, most)
    groups = trials.groups(grouping.suspects_by_cause(found, simulation.load.work, most))
    _add_gains(tally.would_save, trials, groups, workers)

    codebook = found.facts.codebook
    blames = {codebook.pack(one): one for group in groups for one in group}
    counted = _counted(found, list(blames), most)
    with_table = [packed for packed, one in blames.items() if one.table]
    for packed, writers in writer_sums.by_blame(found, with_table, simulation.load.work, most).items():
        counted[packed].writers = writers
    for packed, one in sorted(blames.items()):
        tally.evidence.causes.setdefault(one.cause, {})[one.table or NO_TABLE] = counted[packed]


def _add_tracking(census: Census, found: Attribution, policy: str) -> None:
    census.policies[policy] = len(found.blames)
    census.policy_guessed = 0 if found.policy_certain else len(found.blames)
    if len(found.history_sizes):
        # The median goes by keys, since the commit group of an overflow can pass for another, just before it.
        sizes = np.sort(found.history_sizes)
        median = sizes[(sizes.cumsum() >= sizes.sum() / 2).argmax()]
        census.overflows = len(sizes)
        census.overflow_keys = int(median) * len(sizes)


def _add_gains(savings: Savings, trials: Trials, groups: list[Group], workers: Sequence[int]) -> None:
    ids = {group: gains.entered(savings, _target(group)) for group in groups}
    combinations: list[tuple[Group, ...]] = [(group,) for group in groups]
    for size in range(2, COMBINED + 1):
        combinations += itertools.combinations(groups[:COMBINED], size)
    terms: dict[frozenset[Group], Floats] = {}
    for combination in combinations:
        saved = trials.curve(NOTHING_FIXED, workers) - trials.curve(NOTHING_FIXED.union(*combination), workers)
        term = saved - sum(term for part, term in terms.items() if part < set(combination))
        terms[frozenset(combination)] = term
        savings.by_fixes[" ".join(sorted(ids[group] for group in combination))] = term.tolist()


def _target(group: Group) -> gains.Cure:
    cause = next(iter(group)).cause
    if CAUSES[cause].fixed_by is FixedBy.SETTING:
        return gains.Cure(cause, ())
    return gains.Cure(cause, tuple(sorted(one.table or NO_TABLE for one in group)))


def _counted(found: Attribution, blames: list[int], workers: int) -> dict[int, CauseTally]:
    """Gather what there is to show for each of these packed blames."""
    facts = found.facts
    piece = facts.piece
    waiting = _by_blame(found.blames, grouping.costly_rows(found, workers))
    big = _by_blame(facts.big, np.flatnonzero(facts.big != NOTHING))
    labels = _by_blame(facts.label_blames(), np.arange(len(facts.labels)))
    uses = np.bincount(facts.keys.labels, minlength=len(facts.labels)).tolist()
    is_on_its_key = facts.waits_for_conflict & piece.known("conflict_index")
    keys_are_known = not piece.known("key_doubt").any()
    none = np.empty(0, np.int64)
    tallies = {}
    for packed in blames:
        cause, table = facts.codebook.unpack(packed)
        rows = (big if cause == BIG_TRANSACTION else waiting).get(packed, none)
        counted = tallies[packed] = CauseTally(waits=len(rows))
        if len(rows):
            counted.certain = len(rows) if cause == BIG_TRANSACTION else int(found.certain[rows].sum())
            counted.first = position_of(piece, rows[0])
        elif cause != BIG_TRANSACTION:  # wholly hidden, it has no waits of its own, and is as certain as the keys are
            counted.certain = int(keys_are_known)
        if cause == FOREIGN_KEY and table in facts.parents:
            counted.written_as_parent = 1
            continue
        for code in labels.get(packed, none) if cause == FOREIGN_KEY else ():
            if (label := facts.labels[code]).index:
                constraints = counted.constraints.setdefault(label.table, {})
                constraints[label.index] = constraints.get(label.index, 0) + uses[code]
        if len(on_its_key := rows[is_on_its_key[rows] & (facts.conflict[rows] == packed)]):
            _add_keys(counted, piece, on_its_key)
    return tallies


def _by_blame(blames: Ints, places: Ints) -> dict[int, Ints]:
    places = places[np.argsort(blames[places], kind="stable")]
    distinct, firsts = np.unique(blames[places], return_index=True)
    return dict(zip(distinct.tolist(), np.split(places, firsts[1:]), strict=False))


def _add_keys(counted: CauseTally, piece: Piece, rows: Ints) -> None:
    codes, indexes = piece.labels("conflict_index")
    counted.indexes = {indexes[code]: count for code, count in enumerate(np.bincount(codes[rows]).tolist()) if count}
    # A key's number has 31 bits and holds within an epoch, so each epoch has its own hottest.
    keys = (piece.ints("epoch")[rows] - piece.ints("epoch")[0]) << 31 | piece.ints("conflict_row")[rows]
    keys, places, counts = np.unique(keys, return_index=True, return_counts=True)
    epoch_starts = np.unique(keys >> 31, return_index=True)[1]
    counted.on_hottest_row = int(np.maximum.reduceat(counts, epoch_starts).sum())
    value = piece.value("conflict_value", rows[places[counts.argmax()]])
    if value is not None:
        counted.values = {value: int(counts.max())}
