"""Why each transaction waits under a MySQL source's timestamps.

The source remembers who last wrote each key, in its *history*. When that is emptied, no later last_committed is below
the transaction that emptied it, which is the *floor*. A transaction without a usable write set *falls back* on
COMMIT_ORDER's timestamp.
"""

from dataclasses import dataclass, field

import numpy as np

from mtsanalyze.model.causes import guesses
from mtsanalyze.model.causes.blames import Blame, Blames, blame, first_that_applies
from mtsanalyze.model.causes.facts import Facts, KnownSource
from mtsanalyze.model.clocks import dependencies, policy
from mtsanalyze.model.piece import NOTHING, Piece, look_up
from mtsanalyze.records import causes
from mtsanalyze.records.settings import COMMIT_ORDER, WRITESET, WRITESET_SESSION
from mtsanalyze.support.compiled import Flags, Ints

__all__ = ["Attribution", "KnownSource", "attribute"]


@dataclass(frozen=True)
class Attribution:
    facts: Facts
    awaits: Ints  # the row that each waits for
    blames: Blames  # for that wait
    certain: Flags
    # Only a MySQL source has the rest.
    policy: str | None = None
    policy_certain: bool = True
    history_sizes: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # its keys at each overflow

    def subject(self, row: int, packed: int) -> Blame:
        """Return a blame as people read it: a parent that nothing writes gives way to the child that waits."""
        one = self.facts.codebook.unpack(packed)
        if one.cause == causes.FOREIGN_KEY and one.table not in self.facts.parents:
            return Blame(one.cause, self.facts.piece.value("conflict_table", row))
        return one


def attribute(piece: Piece, awaits: Ints, source: KnownSource) -> Attribution:
    facts = Facts(piece, source)
    tracking, is_certain = _policy(facts)
    if tracking in (WRITESET, WRITESET_SESSION):
        found = _under_write_sets(facts, awaits, tracking, is_certain)
    else:
        blames = np.full(len(piece), blame(causes.SOURCE_CONCURRENCY))
        found = Attribution(facts, awaits, blames, np.full(len(piece), is_certain), tracking, is_certain)
    _blame_barriers(found)
    return found


def _policy(facts: Facts) -> tuple[str, bool]:
    """Return the tracking policy, and whether that is certain."""
    source = facts.source
    if source.policy and source.policy_certain:
        return source.policy, True
    if by_version := policy.by_version(source.version):
        return by_version, True
    likely = policy.likely(facts.signs)
    # A serial WRITESET log shows no sign of its policy. The server's word counts if the keys bear it out.
    if likely == COMMIT_ORDER and source.policy and _explained(facts, source.policy).mean() > 0.5:
        return source.policy, False
    return likely, False


def _waits_for_session(piece: Piece, tracking: str) -> Flags:
    return (piece.ints("session_parent") == piece.ints("last_committed")) & (tracking == WRITESET_SESSION)


def _explained(facts: Facts, tracking: str) -> Flags:
    """Say which waits the known keys and the known floors account for."""
    piece = facts.piece
    empties = facts.empties != NOTHING
    at_known_floor = _last_before(empties) >= piece.row_of("last_committed")
    falls_back = empties | (facts.keyless != NOTHING)
    for_its_session = _waits_for_session(piece, tracking)
    return facts.waits_for_conflict | for_its_session | falls_back | at_known_floor | piece.flags("barrier")


def _under_write_sets(facts: Facts, awaits: Ints, tracking: str, tracking_certain: bool) -> Attribution:
    piece = facts.piece
    explained = _explained(facts, tracking)
    mixed, surely_mixed = guesses.mixed_format(facts, explained)
    if mixed.any():
        facts.take_as_mixed(mixed, surely_mixed)
        explained = _explained(facts, tracking)

    parent = piece.row_of("last_committed")
    floor_blames, floor_is_certain = _floors(facts, parent, explained)
    floor = _last_before(floor_blames != NOTHING)
    at_floor = (floor >= parent) & (floor != NOTHING)
    falls_back = np.where(facts.empties == NOTHING, facts.keyless, facts.empties)
    blames, certain = first_that_applies(
        len(piece),
        (falls_back != NOTHING, falls_back, facts.is_certain),
        (facts.waits_for_conflict, facts.conflict, piece.known("conflict_index")),
        (_waits_for_session(piece, tracking), blame(causes.SESSION), tracking_certain),
        (at_floor, look_up(floor_blames, floor, NOTHING), look_up(floor_is_certain, floor, False)),
    )
    guesses.blame_unseen_keys(facts, blames, certain)
    overflows = np.flatnonzero((floor_blames == blame(causes.HISTORY_OVERFLOW)) & (floor > 0))
    history_sizes = _entries_between(facts, floor[overflows], overflows)
    return Attribution(facts, awaits, blames, certain, tracking, tracking_certain, history_sizes)


def _floors(facts: Facts, parent: Ints, explained: Flags) -> tuple[Blames, Flags]:
    """Return why each transaction that became a floor did so, and whether that is certain."""
    piece = facts.piece
    overflowed = guesses.floors(facts, parent, explained) & (facts.empties == NOTHING) & ~piece.flags("barrier")
    for_overflow = np.where(facts.big == NOTHING, blame(causes.HISTORY_OVERFLOW), facts.big)
    blames = np.where(overflowed, for_overflow, facts.empties)
    blames[piece.starts_epoch & (blames == NOTHING)] = blame(causes.ROTATION)
    size_is_certain = facts.source.history_size is not None and facts.source.policy_certain
    return blames, facts.is_certain & (~overflowed | size_is_certain)


def _entries_between(facts: Facts, firsts: Ints, lasts: Ints) -> Ints:
    """Count the keys that the history gained between each pair of rows."""
    if not len(lasts):
        return lasts
    keys = np.where(facts.keys_unknown, facts.piece.ints("rows", 0), facts.piece.ints("distinct_keys", 0))
    entries = (keys - facts.waits_for_conflict).cumsum()
    return entries[lasts] - entries[firsts]


def _blame_barriers(found: Attribution) -> None:
    """A barrier is to blame for its own wait and for its successor's, whatever the timestamps say."""
    piece = found.facts.piece
    blames = found.blames
    reason = piece.codes("barrier_reason", dependencies.BARRIER_REASONS)
    barriers = np.flatnonzero((reason != NOTHING) | piece.starts_epoch)
    rotated = np.isin(reason[barriers], (NOTHING, dependencies.ROTATION, dependencies.LAST_COMMITTED_ZERO))
    own = np.where(rotated, blame(causes.ROTATION), blame(causes.UNKNOWN))
    holds_next = (reason[barriers] != NOTHING) & (barriers + 1 < len(piece))
    blames[barriers[holds_next] + 1] = own[holds_next]
    found.certain[barriers[holds_next] + 1] = rotated[holds_next]
    blames[barriers] = own
    found.certain[barriers] = rotated
    # Where we began to read is not the workload's doing.
    in_first_epoch = piece.ints("epoch") == piece.ints("epoch")[0]
    blames[(found.awaits == NOTHING) | (in_first_epoch & (blames == blame(causes.ROTATION)))] = NOTHING


def _last_before(flags: Flags) -> Ints:
    """Return, for each row, the last flagged one before it, or NOTHING."""
    flagged = np.where(flags, np.arange(len(flags)), NOTHING)
    return np.concatenate([[NOTHING], np.maximum.accumulate(flagged[:-1])])
