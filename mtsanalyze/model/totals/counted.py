"""The parts of a tally that the model fills and `findings` reads. Each merges by its shape, as the tally does."""

from collections import Counter

import msgspec
import numpy as np

from mtsanalyze.model.piece import NOTHING, Piece
from mtsanalyze.model.writers.sums import WriterTally
from mtsanalyze.records.summary import Position
from mtsanalyze.support.compiled import Ints

ByWorkers = dict[int, float]

# These are the values of a stream's `clock`.
LOGICAL_CLOCK = "logical-clock"
COMMIT_GROUPS = "commit-groups"
NO_CLOCK = "none"

NO_TABLE = ""
_HOUR = 3_600_000_000


class Census(msgspec.Struct):
    """This counts the transactions of each sort."""

    clocks: dict[str, int] = {}
    kinds: dict[str, int] = {}
    appliers: dict[str, int] = {}
    member_of: dict[str, int] = {}  # by the kind of cluster that their writer is seen to be in
    doubts: dict[str, int] = {}  # by `key_doubt`
    barriers: dict[str, int] = {}  # by `barrier_reason`
    policies: dict[str, int] = {}  # by the source's tracking policy
    policy_guessed: int = 0
    sampled: int = 0  # those of the pieces whose fixes were priced on windows
    notes: dict[str, int] = {}  # by an applier's note on them, which may hold {count}
    overflows: int = 0  # of the source's history
    overflow_keys: int = 0  # the keys that the history held at those overflows, in sum


class Savings(msgspec.Struct):
    """These are the seconds that each change would save."""

    by_limit: dict[str, ByWorkers] = {}
    by_limit_if_unseen: dict[str, dict[str, float]] = {}  # at max_workers, by the limit and then the unseen costs
    by_mode: dict[str, ByWorkers] = {}
    by_variant: dict[str, ByWorkers] = {}  # of the source's tracker
    by_index: dict[str, ByWorkers] = {}  # by the family of tables that get one
    by_relaxed_durability: ByWorkers = {}
    by_fixes: dict[str, list[float]] = {}  # by the ids of some cures, with each of `Model.gain_workers`; see `gains`
    cures: dict[str, list[str]] = {}  # by id, the cause and then the families of tables


class Occurrences(msgspec.Struct):
    """This says how many transactions bring a cause about, and when. Times are in microseconds."""

    count: int = 0
    first_time: int | None = None
    last_time: int | None = None
    by_hour: dict[int, int] = {}  # of the day, in UTC

    @classmethod
    def at(cls, times: Ints) -> "Occurrences":
        known = times[times != NOTHING]
        if not len(known):
            return cls(len(times))
        hours, counts = np.unique(known // _HOUR % 24, return_counts=True)
        by_hour = dict(zip(hours.tolist(), counts.tolist(), strict=True))
        return cls(len(times), int(known.min()), int(known.max()), by_hour)

    def joined(self, other: "Occurrences") -> "Occurrences":
        ends = (self.first_time, self.last_time, other.first_time, other.last_time)
        times = [time for time in ends if time is not None]
        by_hour = dict(Counter(self.by_hour) + Counter(other.by_hour))
        return Occurrences(self.count + other.count, min(times, default=None), max(times, default=None), by_hour)


class CauseTally(msgspec.Struct):
    """This is what there is to show for one cause on one table."""

    waits: int = 0
    certain: int = 0
    first: Position | None = None
    indexes: dict[str, int] = {}
    on_hottest_row: int = 0
    values: dict[str, int] = {}
    # These three count pairs of its conflicts in one epoch, those pairs that are on one row, and single conflicts.
    pairs: int = 0
    pairs_on_one_row: int = 0
    within_a_session: int = 0
    wide: list[int] = []  # of its big transactions with wide rows: how many, their rows and their bytes
    # One table of a family has these two for them all.
    occurrences: Occurrences | None = None
    writers: dict[str, WriterTally] = {}
    written_as_parent: int = 0  # the pieces that write the table, if foreign keys refer to it
    constraints: dict[str, dict[str, int]] = {}  # the rows that refer to it, by child table and then by constraint


class Evidence(msgspec.Struct):
    causes: dict[str, dict[str, CauseTally]] = {}  # by cause, and then by table or NO_TABLE
    scans: dict[str, dict[str, CauseTally]] = {}  # by the family, and then by the table that the replica scans


def position_of(piece: Piece, row: int) -> Position:
    return Position(piece.value("stream", row), piece.value("file", row), piece.value("start_pos", row))


def commonest(counts: dict[str, int]) -> str | None:
    """Return the name with the highest count. A tie goes to the first in the alphabet."""
    return max(sorted(counts), key=counts.__getitem__, default=None)
