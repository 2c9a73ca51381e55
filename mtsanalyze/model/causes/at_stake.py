"""A rough count of the seconds that each blame could cost, now or after another fix. It needs no trial."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mtsanalyze.model.causes.attribution import Attribution
from mtsanalyze.model.causes.blames import Blame, Blames, blame, nearness
from mtsanalyze.model.causes.facts import Facts
from mtsanalyze.model.constants import NEGLIGIBLE_GAIN
from mtsanalyze.model.piece import NOTHING
from mtsanalyze.records import causes
from mtsanalyze.support.compiled import Floats, Ints


def costly_rows(found: Attribution, workers: int) -> Ints:
    """Return the rows whose wait can keep one of so many workers idle, and is not implied by the row before."""
    awaits = found.awaits
    is_new = np.concatenate([[False], awaits[1:] != awaits[:-1]])
    is_near = awaits > np.maximum(np.arange(len(awaits)) - workers, NOTHING)
    return np.flatnonzero(is_new & is_near & (found.blames != NOTHING))


class NearKeys(NamedTuple):
    """These keys were last written by a transaction so near their own that waiting for it leaves workers idle."""

    owners: Ints
    labels: Ints
    distances: Ints

    @classmethod
    def of(cls, facts: Facts, workers: int) -> "NearKeys":
        distances = facts.key_distances
        keys = np.flatnonzero((distances > 0) & (distances <= workers))
        return cls(facts.key_owners[keys], facts.keys.labels[keys], distances[keys])


class AtStake:
    """`rows`, `families` and `seconds` have an entry for each time that a transaction meets a blame."""

    def __init__(self, found: Attribution, work: Floats, workers: int) -> None:
        facts = found.facts
        self._codebook = facts.codebook
        self._least = NEGLIGIBLE_GAIN * work.sum() / workers
        self.near_keys = NearKeys.of(facts, workers)
        entries = _entries(found, self.near_keys, work, workers)
        self.rows, blames, self.seconds = map(np.concatenate, zip(*entries, strict=True))
        self.families = facts.codebook.heads[blames]
        self.by_blame = np.bincount(blames, self.seconds, facts.codebook.size).astype(np.float64)
        overflows = facts.piece.ints("distinct_keys", 0).sum() // facts.history_size
        self.by_blame[blame(causes.HISTORY_OVERFLOW)] += overflows * work.mean()

    @cached_property
    def by_family(self) -> Floats:
        return np.bincount(self._codebook.heads, self.by_blame, self._codebook.size).astype(np.float64)

    def suspects(self) -> dict[str, list[Blame]]:
        """Return, by cause, the families that could cost a part of the time. Those with most at stake come first."""
        stakes = self.by_family
        suspects = np.flatnonzero(stakes)
        by_cause: dict[str, list[Blame]] = {}
        seconds: dict[str, float] = {}
        for packed in suspects[np.argsort(-stakes[suspects], kind="stable")].tolist():
            one = self._codebook.unpack(packed)
            by_cause.setdefault(one.cause, []).append(one)
            seconds[one.cause] = seconds.get(one.cause, 0) + stakes[packed]
        return {cause: blames for cause, blames in by_cause.items() if seconds[cause] > self._least}


def _entries(found: Attribution, near: NearKeys, work: Floats, workers: int) -> Iterator[tuple[Ints, Blames, Floats]]:
    facts = found.facts
    # First come the waits that there are, and the transactions that make others wait.
    rows = costly_rows(found, workers)
    yield rows, found.blames[rows], work[found.awaits[rows]] * nearness(rows - found.awaits[rows], workers)
    for blames in facts.big, facts.keyless, facts.parent, facts.without_write_set:
        rows = np.flatnonzero(blames != NOTHING)
        yield rows, blames[rows], work[rows]

    # Then come those that a fix would uncover.
    labels = facts.keys.labels
    yield near.owners, facts.label_blames()[near.labels], work[near.owners] * nearness(near.distances, workers)
    for cause, applies in (
        (causes.NO_PRIMARY_KEY, [label.latent for label in facts.labels]),
        (causes.FOREIGN_KEY, [label.of_parent for label in facts.labels]),
    ):
        if any(applies):
            keys = np.flatnonzero(np.array(applies)[labels])
            rows = facts.key_owners[keys]
            yield rows, facts.label_blames(cause)[labels[keys]], work[rows]
