"""What a piece adds to the tally about its causes. `gains` and `evidence` read it back.

One limit hides the next, so gains do not add up. A piece tries every combination of its leading fixes, and keeps what
a combination saves beyond its parts. Those terms do add up over pieces, and give the time for any set.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from mtsanalyze.model.causes import stakes
from mtsanalyze.model.causes.at_stake import costly_rows
from mtsanalyze.model.causes.attribution import Attribution
from mtsanalyze.model.causes.blames import Codebook, Fixed, blame
from mtsanalyze.model.causes.grouping import NOTHING_FIXED, Group, Trials
from mtsanalyze.model.clocks import write_sets
from mtsanalyze.model.constants import COMBINED
from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.model.totals import gains
from mtsanalyze.model.totals.counted import NO_TABLE, CauseTally, Census, Occurrences, Savings, position_of
from mtsanalyze.model.totals.tally import Tally
from mtsanalyze.model.writers import sums as writer_sums
from mtsanalyze.records.causes import BIG_TRANSACTION, CAUSES, DDL, FOREIGN_KEY, FixedBy
from mtsanalyze.support.compiled import Floats, Ints


def add_causes(tally: Tally, trials: Trials, workers: Sequence[int], workers_together: Sequence[int]) -> None:
    """A cause's fix is timed with each count of `workers`, and those of several causes with `workers_together`."""
    found = trials.found
    codebook = found.facts.codebook
    if found.policy:
        _add_tracking(tally.census, found, found.policy)
    groups = trials.groups()
    if not groups:
        return
    tally.census.sampled = len(found.blames) if trials.on_windows else 0
    _add_gains(tally.would_save, trials, groups, workers, workers_together)

    blames = np.flatnonzero(Fixed(NOTHING_FIXED.union(*groups), codebook).cures(np.arange(codebook.size)))
    blames = blames[trials.at_stake.by_blame[blames] > 0]
    counted = _counted(found, blames.tolist(), trials.workers)
    writers = writer_sums.of_stakes(found.facts.piece, stakes.stakes_of(trials, groups))
    times = _times_by_family(found, trials.workers)
    heads, firsts = np.unique(codebook.heads[blames], return_index=True)
    for head, packed in zip(heads.tolist(), blames[firsts].tolist(), strict=True):
        counted[packed].writers = writers.get(head, {})
        counted[packed].occurrences = Occurrences.at(times[head]) if head in times else None
    for packed, one in counted.items():
        cause, table = codebook.unpack(packed)
        tally.evidence.causes.setdefault(cause, {})[table or NO_TABLE] = one


def _add_tracking(census: Census, found: Attribution, policy: str) -> None:
    census.policies[policy] = len(found.blames)
    census.policy_guessed = 0 if found.policy_certain else len(found.blames)
    if len(found.history_sizes):
        # The median goes by keys, since the commit group of an overflow can pass for another, just before it.
        sizes = np.sort(found.history_sizes)
        median = sizes[(sizes.cumsum() >= sizes.sum() / 2).argmax()]
        census.overflows = len(sizes)
        census.overflow_keys = int(median) * len(sizes)


def _add_gains(
    savings: Savings, trials: Trials, groups: list[Group], workers: Sequence[int], workers_together: Sequence[int]
) -> None:
    ids = {group: gains.entered(savings, _target(group, trials.found.facts.codebook)) for group in groups}
    combinations: list[tuple[Group, ...]] = [(group,) for group in groups]
    for size in range(2, COMBINED + 1):
        combinations += itertools.combinations(groups[:COMBINED], size)
    combinations += [tuple(groups[:size]) for size in range(COMBINED + 1, len(groups) + 1)]
    terms: dict[frozenset[Group], Floats] = {}
    for combination in combinations:
        fixed = NOTHING_FIXED.union(*combination)
        counts = workers if len({one.cause for one in fixed}) == 1 else workers_together
        timed = np.isin(workers, counts)
        term = np.zeros(len(workers))
        term[timed] = trials.curve(NOTHING_FIXED, counts) - trials.curve(fixed, counts)
        term -= timed * sum(term for part, term in terms.items() if part < set(combination))
        terms[frozenset(combination)] = term
        savings.by_fixes[" ".join(sorted(ids[group] for group in combination))] = term.tolist()


def _target(group: Group, codebook: Codebook) -> gains.Cure:
    cause = next(iter(group)).cause
    if CAUSES[cause].fixed_by is FixedBy.SETTING:
        return gains.Cure(cause, ())
    return gains.Cure(cause, tuple(sorted(codebook.families[one.table] if one.table else NO_TABLE for one in group)))


def _times_by_family(found: Attribution, workers: int) -> dict[int, Ints]:
    """Return when the transactions committed that bring each blame about. Failing those, its waits stand in."""
    facts = found.facts
    ddl = np.where(facts.piece.kinds == write_sets.DDL, blame(DDL, facts.piece.first_table), NOTHING)
    sources = [(found.blames, costly_rows(found, workers))]
    for blames in facts.keyless, facts.parent, facts.without_write_set, ddl, facts.big:
        sources.append((blames, np.flatnonzero(blames != NOTHING)))
    rows: dict[int, Ints] = {}
    for blames, blamed in sources:
        rows |= _by_blame(facts.codebook.heads[blames], blamed)
    return {head: facts.piece.ints("commit_time")[own] for head, own in rows.items()}


def _counted(found: Attribution, blames: list[int], workers: int) -> dict[int, CauseTally]:
    """Gather what there is to show for each of these packed blames."""
    facts = found.facts
    piece = facts.piece
    waiting = _by_blame(found.blames, costly_rows(found, workers))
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
        if cause == BIG_TRANSACTION and len(wide := rows[facts.is_wide[rows]]):
            counted.wide = [len(wide), *(int(piece.ints(name, 0)[wide].sum()) for name in ("rows", "bytes"))]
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
    by_epoch = np.add.reduceat(counts, epoch_starts)
    counted.pairs = int(by_epoch @ (by_epoch - 1))
    counted.pairs_on_one_row = int(counts @ (counts - 1))
    connection = piece.ints("connection")
    is_own = connection[rows] == connection[piece.row_of("conflict")[rows]]
    counted.within_a_session = int(np.count_nonzero(is_own & (connection[rows] != NOTHING)))
    value = piece.value("conflict_value", rows[places[counts.argmax()]])
    if value is not None:
        counted.values = {value: int(counts.max())}
